"""Python values, arrays and data-frame columns to a part.

Each is a copy, since the caller may refill an array while a posterior still reads it.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridbayes.data.clues import clue_positions
from gridbayes.data.columns import Column, Origin
from gridbayes.data.labels import Labels, encode_cells, encode_series, encode_texts, spell
from gridbayes.data.part import Part, role_of
from gridbayes.data.request import NO_OPTIONS, File, Wanted
from gridbayes.data.spellings import DATE, Cells, Reading, Role, read_cells
from gridbayes.errors import DataError
from gridbayes.forks import polars_would_hang


def read_values(
    keys: Sequence[str],
    values: Sequence[Any],
    wanted: Wanted,
    file: File = NO_OPTIONS,
    source: str = "",
    skipped: int = 0,
) -> Part:
    """Return the wanted ones among named scalars and columns, which may differ in length.

    Rows are numbered as if `skipped` others came before them.
    """
    found = wanted.locate(keys, file.columns, source or "The data")
    used = found.values()
    part = Part(source, file, unused=tuple([key for at, key in enumerate(keys) if at not in used]))
    given = {name: values[at] for name, at in found.items()}
    clues = {keys[at]: values[at] for at in clue_positions(keys, found, wanted)} if wanted.key else {}
    if "pandas" in sys.modules and sum([hasattr(value, "iloc") for value in (*given.values(), *clues.values())]) > 1:
        from gridbayes.data.frames import aligned

        given, clues = aligned(given, clues, wanted)
    names: Column | None = None
    # Labels come first, since messages about the other columns name each row by them.
    for name in filter(wanted.text.__contains__, given):
        codes, labels, has_gaps = _labels(cells := _cells(name, given[name], True))
        column = Column(codes.reshape(cells.shape), labels, _origins(cells.shape, source, names, skipped))
        part.add_labels(name, name, column, has_gaps)
        names = names or (part.columns[name] if cells.shape else None)
    out_of: dict[str, NDArray[Any]] = {}
    for name, value in given.items():
        if name in wanted.text:
            part.columns[name] = part.columns.pop(name)  # to its place in the model's order
        elif type(value) in (int, float) and abs(value) < 1e308:
            part.columns[name] = Column(np.array(value, float))
        elif (cells := _cells(name, value, False)).dtype.kind in "biuf" and file is NO_OPTIONS and _is_finite(cells):
            part.columns[name] = Column(cells.astype(float), None, _origins(cells.shape, source, names, skipped))
        else:
            reading = _numbers(cells.reshape(-1), role_of(name, wanted), file)
            column = Column(reading.values.reshape(cells.shape), None, _origins(cells.shape, source, names, skipped))
            part.add_numbers(name, column, reading.form)
            part.add_problems(name, name, column, reading, cells.reshape(-1))
            out_of |= {} if reading.out_of is None else {name: reading.out_of}
    for name, totals in out_of.items():
        part.add_totals(name, wanted.trials_of(name) or "", totals)
    for header, value in clues.items():
        with suppress(DataError):  # The model does not read it, so it may hold anything.
            if (cells := _cells(header, value, True)).shape == part.columns[wanted.key or ""].shape != ():
                part.clues[header] = Labels(cells.copy() if isinstance(cells, np.ndarray) else cells)
    part.round_part_marks(wanted)
    return part


def _origins(shape: tuple[int, ...], source: str, names: Column | None, skipped: int) -> tuple[Origin, ...]:
    return (
        (Origin(shape[0], source, None, names if names and names.shape == shape else None, skipped),) if shape else ()
    )


def _is_finite(cells: NDArray[Any]) -> bool:
    return cells.dtype.kind != "f" or bool(np.isfinite(cells).all())


def _cells(name: str, given: Any, is_text: bool) -> Any:
    """Return a scalar or a column as an array, or as it is if it is text in Polars. A missing cell is None or NaN."""
    if hasattr(given, "__array__") and not isinstance(given, np.generic | np.ndarray):
        if hasattr(given, "__dask_graph__"):
            raise DataError(
                f"`{name}` is a Dask collection, and would be collected whole. Give its Dask DataFrame as the data."
            )
        is_polars = type(given).__module__.startswith("polars")
        if is_text and is_polars and str(getattr(given, "dtype", "")) == "String" and not polars_would_hang():
            return given.clone() if len(given) else _cells(name, [], is_text)
        from gridbayes.data.frames import array_of

        given = array_of(given, is_text)
    # `np.ma` is slow to load, so it is asked only about what looks like one of its arrays.
    if hasattr(given, "fill_value") and (mask := np.ma.getmaskarray(given)).any():
        given = np.where(mask, np.array(None), np.ma.getdata(given).astype(object))
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.empty((1, 1))
    if array.ndim > 1:
        raise DataError(f"`{name}` has more than one dimension. Give one value or one flat column for each name.")
    if not array.size:
        raise DataError(f"`{name}` is empty. Give it at least one value, or leave it out.")
    # NumPy gives a mixed list one type: beside a string, NaN would become the label "nan".
    if isinstance(given, list | tuple) and array.dtype.kind in ("Uf" if is_text else "U"):
        return np.array(given, object)
    return array


def _labels(cells: Any) -> tuple[NDArray[Any], Labels, bool]:
    """Return the codes, the labels and whether any is missing."""
    if isinstance(cells, np.ndarray):
        codes, labels = encode_cells(cells.reshape(-1))
        return codes, labels, labels.blank >= 0
    blank = cells.str.strip_chars().fill_null("") == ""
    return *encode_series(cells.set(blank, "") if blank.any() else cells), blank.any()


def _numbers(cells: NDArray[Any], role: Role, file: File) -> Reading:
    if cells.dtype.kind in "biuf":
        return read_cells(Cells(cells.astype(float)), role, None, file)
    if cells.dtype.kind == "M" and not role.is_count:
        return Reading((cells.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"), form=DATE)
    # A number keeps its value under any decimal mark.
    numbers = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])
    rows = np.flatnonzero(np.isnan(numbers))
    codes, texts = encode_texts(list(map(spell, cells[rows])))
    return read_cells(Cells(numbers, rows, codes.astype(np.intp), list(texts)), role, file.decimal, file)
