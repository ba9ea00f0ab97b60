"""The kinds of column that a table holds, and what each becomes for a reader and for a program."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridbayes.estimate import Estimate, Estimates, Mask
from gridbayes.show.characters import printable
from gridbayes.show.digits import UNDEFINED, format_number
from gridbayes.show.logs import LogEstimate, LogEstimates, beyond_a_double

if TYPE_CHECKING:
    import polars as pl

NO_DATA = "no data"

# None is a blank cell, and a NaN is an undefined one.
Cell = float | str | None
Column = NDArray[Any] | LogEstimates | tuple[Cell, ...]
ColumnLike = ArrayLike | LogEstimates | Sequence[Cell]
# A field is a flat array of numbers (NaN where there is none) or of text (None where there is none).
Fields = dict[str, NDArray[Any]]


def freeze(cells: ColumnLike) -> Column:
    """Return a read-only copy of `cells`: an array, unless they are logs or of mixed kinds."""
    if isinstance(cells, LogEstimates):
        return LogEstimates(_frozen_estimates(cells.log), _frozen_estimates(cells.numbers))
    if isinstance(cells, Estimates):
        return _frozen_estimates(cells)
    if isinstance(cells, list | tuple):
        if not all(issubclass(kind, str) for kind in set(map(type, cells))):
            return tuple(cells)
        array = np.array(cells, dtype=object)
    else:
        array = np.array(cells)
    array.flags.writeable = False
    return array


def _frozen_estimates(estimates: Estimates) -> Estimates:
    frozen = Estimates(np.array(estimates), np.array(estimates.error))
    frozen.flags.writeable = False
    return frozen


def is_text(column: Column) -> bool:
    """Tell whether `column` holds no number."""
    if isinstance(column, tuple):
        return all(cell is None or isinstance(cell, str) for cell in column)
    return isinstance(column, np.ndarray) and column.dtype.kind not in "iuf"


def cell_text(cell: Any, digits: int, spread: float | None = None) -> str:
    """Return what a reader sees of one cell."""
    if isinstance(cell, float | np.floating):
        return format_number(cell if isinstance(cell, float) else float(cell), digits, spread)
    return "" if cell is None else printable(str(cell))


def column_texts(column: Column, rows: Sequence[int], digits: int, spread: NDArray[Any] | None = None) -> list[str]:
    """Return what a reader sees of some rows. An array of plain numbers gets the digits that tell them apart."""
    if spread is None and type(column) is np.ndarray and column.dtype.kind == "f":
        gaps = np.diff(np.unique(column[rows][np.isfinite(column[rows])]))
        spread = np.broadcast_to(gaps.min(initial=np.inf), len(column))
    return [cell_text(column[row], digits, None if spread is None else spread[row]) for row in rows]


def flatten(columns: Mapping[str, Column], no_data: Mask | None = None) -> Fields:
    """Return each column followed by the companions that it needs.

    These are `_error` for estimates, `_log` and `_log_error` where a double cannot hold some number, and `_note`
    where some cell of a column of numbers is a word or undefined, or its row has `no_data`.
    """
    fields: Fields = {}
    for name, column in columns.items():
        own = _fields(column)
        if no_data is not None and "_note" in own:
            own["_note"] = np.where(no_data, NO_DATA, own["_note"])
        for suffix, field in own.items():
            key = name + suffix
            while suffix and (key in columns or key in fields):
                key += "_"
            fields[key] = field
    return fields


def _fields(column: Column) -> Fields:
    if isinstance(column, tuple):
        return _mixed_fields(column)
    if isinstance(column, LogEstimates):
        return _fields(column.numbers) | _log_fields(column.log)
    fields = {"": np.asarray(column)}
    if column.dtype.kind == "f":
        undefined = np.isnan(fields[""])
        if isinstance(column, Estimates):
            fields["_error"] = np.where(undefined, np.nan, column.error)
        if undefined.any():
            fields["_note"] = np.array([None, UNDEFINED])[undefined.astype(np.intp)]
    return fields


def _log_fields(log: Estimates) -> Fields:
    return {"_log": np.asarray(log), "_log_error": log.error} if beyond_a_double(log).any() else {}


def _mixed_fields(cells: tuple[Cell, ...]) -> Fields:
    if is_text(cells):
        return {"": np.array(cells, dtype=object)}
    fields = {"": np.array([np.nan if cell is None or isinstance(cell, str) else cell for cell in cells])}
    if fields[""].dtype == object:  # Fractions, or integers too long for NumPy
        fields[""] = fields[""].astype(np.float64)
    if any(isinstance(cell, Estimate) for cell in cells):
        fields["_error"] = np.where(np.isnan(fields[""]), np.nan, [getattr(cell, "error", np.nan) for cell in cells])
    logs = [cell.log if isinstance(cell, LogEstimate) else Estimate(np.nan, np.nan) for cell in cells]
    fields |= _log_fields(Estimates(logs, [log.error for log in logs]))
    notes = [cell if isinstance(cell, str) else UNDEFINED if cell != cell else None for cell in cells]
    if any(notes):
        fields["_note"] = np.array(notes, dtype=object)
    return fields


def records(fields: Fields) -> list[tuple[Any, ...]]:
    """Return the rows as Python values, with None for a missing number and "inf" or "-inf" for an infinite one."""
    lists = []
    for field in fields.values():
        cells = field.astype(object)
        if field.dtype.kind == "f":
            cells[np.isnan(field)], cells[field == np.inf], cells[field == -np.inf] = None, "inf", "-inf"
        lists.append(cells.tolist())
    return list(zip(*lists, strict=True))


def as_polars(fields: Fields) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(
        pl.Series(name, field, nan_to_null=True)
        if field.dtype.kind in "biuf"
        else pl.Series(name, field.tolist(), dtype=pl.String)
        for name, field in fields.items()
    )
