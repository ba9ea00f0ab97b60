"""The rows of a sheet that are only its layout: empty rows, repeated headers and footnotes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gridbayes.data.table import Table


def drop_layout(table: Table, numeric: Sequence[int], text: Sequence[int], notes: list[str]) -> Table:
    """Return the table without its empty rows, its repeated headers and the notes below it."""
    used = [*numeric, *text]
    empty = table.blank([*used, *range(table.cells.width)])
    if empty.any():
        table = table[np.flatnonzero(~empty)]
    if len(table) and table[-1:].blank(numeric or text)[0]:
        end = len(table) - int(table.blank(numeric or text)[::-1].argmin())
        # A row that names someone and touches the table is an absence, not a footnote.
        apart = np.flatnonzero(np.diff(table.numbers[end - 1 :]) > 1)
        if end < len(table) and apart.size:
            end += int(apart[0])
            notes.append(f"{table.quote(end)} and any rows below it hold no values for the model, and were left out.")
            table = table[:end]
    if empty.any() and sum(map(bool, table.headers)) == 1 and (gaps := np.diff(table.numbers) > 1).any():
        first, count = table.numbers[gaps.argmax()] + 1, table.numbers[-1] - table.numbers[0] + 1 - len(table)
        notes.append(f"{table.source}: empty rows, the first being row {first}, were left out (such rows: {count:,}).")
    if numeric and all(table.cells.dtypes[at] == pl.String for at in used):
        again = np.flatnonzero(table.cells.to_series(used[0]).eq_missing(table.headers[used[0]]).to_numpy())
        for at in used:
            again = again[(table[again].text(at) == table.headers[at]).to_numpy()]
        table = table.without(again, "repeats the header", notes)
    return table
