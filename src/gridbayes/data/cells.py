"""A table's columns to numbers, under the one decimal mark that suits them all."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gridbayes.data.labels import encode_series
from gridbayes.data.request import File, option
from gridbayes.data.spellings import DATE, Cells, Reading, Role, read_cells
from gridbayes.data.table import Table
from gridbayes.errors import DataError

FIRST_ROWS = 200


def read_numbers(table: Table, roles: Mapping[int, Role], file: File, notes: list[str]) -> dict[int, Reading]:
    """Return the columns at these positions as numbers."""
    if not file.decimal and len(table) > FIRST_ROWS:
        # Under the wrong mark each cell is a spelling to puzzle over, so the first rows say which to try.
        faults = _faults(_read_columns(first := table[:FIRST_ROWS], roles, ".", file)[0])
        suits_comma = faults > 0 and _faults(_read_columns(first, roles, ",", file)[0]) < faults
        if suits_comma and not _faults(by_comma := _read_columns(table, roles, ",", file)[0]):
            return by_comma
    by_point, has_commas = _read_columns(table, roles, file.decimal or ".", file)
    # Those who write 1.000 for a thousand save it between semicolons or tabs, or as text in a workbook.
    may_group = table.separator in (";", "\t") or (table.laid_out and table.stored is not None)
    if file.decimal or not (has_commas or may_group):
        return by_point
    by_comma, _ = _read_columns(table, roles, ",", file)
    point_faults, comma_faults = _faults(by_point), _faults(by_comma)
    if point_faults != comma_faults:
        return by_point if point_faults < comma_faults else by_comma
    for at in roles:
        point, comma = by_point[at].values, by_comma[at].values
        if (differs := np.isfinite(point) & np.isfinite(comma) & (point != comma)).any():
            row = int(differs.argmax())
            cell = f"{table.source}, row {table.numbers[row]}: `{table.text(at)[row]}` in column `{table.headers[at]}`"
            if has_commas or table.separator == ";":
                raise DataError(
                    f"{cell} may be {point[row]:.15g} or {comma[row]:.15g}. "
                    f"Give the decimal mark, `.` or `,`, with {option('decimal')}."
                )
            notes.append(f"{cell} was read with a decimal point. If it marks thousands, use {option('decimal')}.")
            break
    return by_point


def _faults(readings: Mapping[int, Reading]) -> int:
    return sum(len(problem.rows) for reading in readings.values() for problem in reading.problems)


def _read_columns(table: Table, roles: Mapping[int, Role], decimal: str, file: File) -> tuple[dict[int, Reading], bool]:
    """Return the columns under one decimal mark, and whether a cell has a comma that might be one."""
    columns, has_commas = {}, False
    for at, role in roles.items():
        cells = table.cells.to_series(at)
        if cells.dtype in (pl.Date, pl.Datetime) and not role.is_count:
            columns[at] = Reading(cells.dt.epoch("us").to_numpy() / 1e6, form=DATE)
            continue
        if not (cells.dtype == pl.String or cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            cells = table.text(at)
        plain = cells
        if decimal == "," and cells.dtype == pl.String:
            plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        is_spelt = numbers.is_null() & cells.is_not_null()
        if table.stored is not None and at < table.stored.width:
            stored = table.stored.to_series(at)
            numbers = stored.fill_null(numbers)
            is_spelt &= stored.is_null() | cells.str.ends_with("%")
        found = Cells(numbers.to_numpy())
        if is_spelt.any():  # Polars has read the plain numbers.
            codes, texts = encode_series(cells.filter(is_spelt))
            has_commas |= texts.to_polars().str.contains(r"\d,|,\d").any()
            found = Cells(
                found.numbers, is_spelt.arg_true().to_numpy().astype(np.intp), codes.astype(np.intp), list(texts)
            )
        columns[at] = read_cells(found, role, decimal, file)
    return columns, has_commas
