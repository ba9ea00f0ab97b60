"""Data frames and their columns, whichever library made them."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_like_dataframe, is_pandas_like_series

from gridbayes.data.request import Wanted, listing
from gridbayes.errors import DataError


def columns_of(frame: Any) -> tuple[list[str], list[Any]]:
    """Return a table's headers and its columns. A named level of a pandas index is a column too."""
    # Narwhals takes no table with a repeated header, which is no fault in a column that the model leaves alone.
    if is_pandas_like_dataframe(frame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        pairs = [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]
    elif (arrow := get_pyarrow()) and isinstance(frame, arrow.Table | arrow.RecordBatch):
        pairs = list(zip(frame.schema.names, frame.columns, strict=True))
    elif isinstance(table := nw.from_native(frame, eager_only=True, pass_through=True), nw.DataFrame):
        pairs = [(column.name, column.to_native()) for column in table.iter_columns()]
    else:
        raise DataError(
            f"Data of type {type(frame).__name__} has no named columns in memory. "
            'Give a mapping such as {"y": values}, a pandas, Polars, Arrow or Dask table, or a path.'
        )
    return [str(header) for header, _ in pairs], [column for _, column in pairs]


def array_of(column: Any, is_text: bool) -> Any:
    """Return a library's column as an array, with None or NaN for each null. Anything else is returned as it is."""
    if (arrow := get_pyarrow()) and isinstance(column, arrow.Array):
        column = arrow.chunked_array([column])
    if not isinstance(series := nw.from_native(column, series_only=True, pass_through=True), nw.Series):
        return column
    dtype = series.dtype
    # NumPy would turn a null among categories into the last category, and one among whole numbers makes them floats.
    is_number = dtype.is_float() or (dtype.is_integer() and not (is_text and series.null_count()))
    is_moment = dtype == nw.Date or (isinstance(dtype, nw.Datetime) and dtype.time_zone is None)
    if is_number or is_moment or dtype == nw.String or (dtype == nw.Boolean and not series.null_count()):
        return series.to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def aligned(
    given: Mapping[str, Any], clues: Mapping[str, Any], wanted: Wanted
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the model's columns and the clues, with the pandas series that go together in one order of rows."""
    columns, others = dict(given), dict(clues)
    for names in wanted.together(given):
        own = {name: value for name, value in given.items() if name in names}
        beside = clues if wanted.key in names else {}
        if (index := _shared_index(own)) is not None:
            columns |= {name: _in_order(value, index) for name, value in own.items()}
            others |= {header: _in_order(value, index) for header, value in beside.items()}
    return columns, others


def _shared_index(columns: Mapping[str, Any]) -> Any:
    """Return the order that the series must take, which is that of any plain column beside them."""
    indexes = {name: value.index for name, value in columns.items() if is_pandas_like_series(value)}
    if not indexes:
        return None
    (name, first), *_ = indexes.items()
    differing = {other: x for other, x in indexes.items() if len(x) == len(first) and not x.equals(first)}
    if not differing:
        return first
    both = listing([name, next(iter(differing))]).replace(", ", " and ")
    if not all(map(_has_same_labels, differing.values(), [first] * len(differing))):
        if all(_go_by_position(first, other) for other in differing.values()):
            return None
        raise DataError(
            f"The indexes of {both} differ, so their rows cannot be paired. "
            "Join them into one table, or to pair them by position, give their `.to_numpy()`."
        )
    plain = {other: x for other, x in columns.items() if other not in indexes and np.shape(x) == first.shape}
    for index in indexes.values():
        if all(list(values) == list(index) for values in plain.values()):
            return index
    raise DataError(
        f"{both} have their rows in different orders, and {listing(list(plain))} has no index to say which it follows. "
        "Join them into one table."
    )


def _go_by_position(index: Any, other: Any) -> bool:
    """Say whether two indexes with different labels still say nothing against pairing their rows in order."""
    if any((x == np.arange(len(x))).all() for x in (index, other) if x.dtype.kind in "iu"):
        return True
    # They share no label, or one is the other's past, as in y[1:] and y[:-1].
    shared = int(index.isin(other).sum())
    shifted = (a[len(a) - shared :].equals(b[:shared]) for a, b in ((index, other), (other, index)))
    return not shared or (index.dtype.kind in "iuM" and any(shifted))


def _has_same_labels(index: Any, other: Any) -> bool:
    return bool(len(index) == len(other) and index.is_unique and other.is_unique and index.isin(other).all())


def _in_order(value: Any, index: Any) -> Any:
    is_shuffled = is_pandas_like_series(value) and not value.index.equals(index)
    return value.reindex(index) if is_shuffled and _has_same_labels(value.index, index) else value
