"""A table to the columns that a model wants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gridbayes.data.cells import read_numbers
from gridbayes.data.clues import clue_positions
from gridbayes.data.columns import Column, Origin
from gridbayes.data.labels import BLOCK, Labels, encode_series
from gridbayes.data.margins import drop_layout
from gridbayes.data.part import Part, role_of, row_words
from gridbayes.data.questions import Questions, question_at, questions_in, split_wide
from gridbayes.data.request import QUESTION, File, Wanted, fold, listing, option
from gridbayes.data.spellings import WORKBOOK_FAULTS, Reading, Role
from gridbayes.data.summaries import drop_summaries
from gridbayes.data.table import Table
from gridbayes.data.wide import Marks, as_laid_out, out_of
from gridbayes.errors import DataError
from gridbayes.estimate import Array

SPREADSHEET_ERROR = r"^#(N/A|[A-Z/0_]+[!?])$"


def extract(table: Table, wanted: Wanted, file: File, notes: list[str]) -> Part:
    """Return the wanted columns of `table`, with `notes` and what else the user must be told."""
    if questions := _questions(table, wanted, file):
        layout = questions.layout
        file = replace(file, missing=[*file.each("missing"), *layout.missing, *layout.unanswered])
        table = as_laid_out(table, layout, wanted, file, notes)
    for header, label in table.about.items():
        if wanted.reading(header, file):
            table = table.with_column(header, pl.repeat(label, len(table), eager=True))
    found = _located(table, wanted, file, questions, notes)
    wide = [question.position for question in questions.each] if questions else []
    used = {*found.values(), *wide}
    unused = tuple(name for at, name in enumerate(table.headers) if name and at not in used)
    part = Part(table.source, file, unused=unused, notes=notes)
    if not used:
        return part

    text = {name: at for name, at in found.items() if name in wanted.text}
    numeric = {name: at for name, at in found.items() if name not in text}
    roles = {at: role_of(name, wanted) for name, at in numeric.items()}
    if questions:
        is_marked = bool(wanted.trials_of(questions.name)) or questions.name in wanted.binary
        roles |= dict.fromkeys(wide, Role(is_count=questions.name in wanted.counts, has_marks=is_marked))
    if table.laid_out:
        table = drop_layout(table, list(roles), list(text.values()), notes)
    table, points_row = drop_summaries(table, list(roles), list(text.values()), file, notes)
    if not len(table):
        raise DataError(f"{table.source} has a header and no rows. Add at least one row of values.")

    origin = Origin(len(table), table.source, table.numbers)
    for name, position in text.items():
        _add_labels(part, name, table, position, origin)
        origin.names = origin.names or replace(part.columns[name], origins=())
    readings = read_numbers(table, roles, file, notes)
    _add_numbers(part, table, numeric, readings, origin)
    for name, position in numeric.items():
        if trials := wanted.trials_of(name):
            stated = out_of(question_at(position, table.headers[position]), points_row, file.decimal)
            if (own := readings[position].out_of) is not None:
                part.add_totals(name, trials, np.nan_to_num(own, nan=stated))
            elif np.isfinite(stated) and trials not in found:
                part.add_totals(name, trials, np.full(len(table), stated))
    part.clues = _clues(table, clue_positions(table.headers, found, wanted))
    if questions:
        Marks(table, questions, readings, points_row, part).add_to_part(origin, wanted)
    part.round_part_marks(wanted)
    return part


def _questions(table: Table, wanted: Wanted, file: File) -> Questions | None:
    questions = questions_in(table.headers, wanted, file)
    if file.wide:
        first, last, name = split_wide(file.wide)
        if name not in wanted.required + wanted.optional or name in wanted.text:
            raise DataError(f"{table.source}: the model reads no numbers named `{name}`. Correct {option('wide')}.")
        if questions is None:
            absent = next((end for end in (first, last) if fold(end) not in map(fold, table.headers)), first)
            raise DataError(
                f"{table.source}: there is no column `{absent}` among {listing(table.headers)}. "
                f"Correct {option('wide')}."
            )
    return questions


def _located(table: Table, wanted: Wanted, file: File, questions: Questions | None, notes: list[str]) -> dict[str, int]:
    """Return the position of each name that has a column of its own."""
    if questions is None:
        return wanted.locate(table.headers, file.columns, table.source)
    wide = {question.position for question in questions.each}
    headers = ["" if at in wide else header for at, header in enumerate(table.headers)]
    filled = (questions.name, wanted.trials_of(questions.name))
    # The wide columns supply these, so the table need have no header for them.
    supplied = {*filled, *([] if QUESTION in map(fold, headers) else [wanted.reading(QUESTION, file)])}
    found = wanted.locate(headers, {x: y for x, y in file.columns.items() if x not in supplied}, table.source)
    for name in (name for name in filled if name in found):
        notes.append(f"{table.source}: `{name}` comes from the wide columns, not from the column of that name.")
    return {name: position for name, position in found.items() if name not in filled}


def _add_labels(part: Part, name: str, table: Table, position: int, origin: Origin) -> None:
    header = table.headers[position]
    column = Column(*_encoded(table, position), (origin,))
    assert column.labels is not None
    if (distinct := column.labels.to_polars()).str.starts_with("#").any():
        for error in distinct.filter(distinct.str.contains(SPREADSHEET_ERROR)):
            words, advice = WORKBOOK_FAULTS.get(error, (f"holds the spreadsheet error {error}", "Mend its formula."))
            place = Column(column.values, None, (replace(origin, names=None),))
            rows = (table.text(position) == error).arg_true().to_numpy()
            part.faults.add(rows, row_words(place, f"`{header}` {words}."), advice)
    part.add_labels(name, header, column, column.labels.blank >= 0)


def _encoded(table: Table, position: int) -> tuple[Array, Labels]:
    """Return a column's codes and labels. Outer spaces are rare, so they are sought among the distinct cells."""
    cells = table.cells.to_series(position)
    codes, labels = encode_series(cells.fill_null("") if cells.dtype == pl.String else table.text(position))
    distinct = labels.to_polars()
    blocks = (distinct[at : at + BLOCK].str for at in range(0, len(distinct), BLOCK))
    if all(block.strip_chars().str.len_bytes().equals(block.len_bytes()) for block in blocks):
        return codes, labels
    recoded, labels = encode_series(distinct.str.strip_chars())
    return recoded[codes.astype(np.intp)], labels


def _add_numbers(
    part: Part, table: Table, numeric: Mapping[str, int], readings: Mapping[int, Reading], origin: Origin
) -> None:
    for name, position in numeric.items():
        reading = readings[position]
        part.add_numbers(name, column := Column(reading.values, None, (origin,)), reading.form)
        if reading.problems:
            part.add_problems(name, table.headers[position], column, reading, table.text(position))
    if numeric and not part.notes and all(_ends_in_sum(part.columns[name].values) for name in numeric):
        part.notes.append(
            f"{origin.place(len(table) - 1)} is the sum of the rows above it. If it is a total, remove it."
        )


def _clues(table: Table, positions: Sequence[int]) -> dict[str, Labels]:
    dtypes = table.cells.dtypes
    return {
        table.headers[at]: Labels(table.cells.to_series(at) if dtypes[at] == pl.String else table.text(at))
        for at in positions
        if dtypes[at] in (pl.String, pl.Date, pl.Datetime) or dtypes[at].is_numeric()
    }


def _ends_in_sum(values: Array) -> bool:
    return len(values) > 3 and bool(
        values[-1] > np.nanmax(values[:-1], initial=0) and np.isclose(values[-1], np.nansum(values[:-1]), 1e-9, 0)
    )
