"""The way in: whatever the user gave as data, read part by part, joined, and rid of its gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from gridbayes.data.columns import Column, Dataset
from gridbayes.data.faults import refuse
from gridbayes.data.memory import read_values
from gridbayes.data.part import Part
from gridbayes.data.request import File, Wanted, listing
from gridbayes.data.spellings import DATE
from gridbayes.data.stacking import as_one
from gridbayes.errors import DataError


def load(data: object, wanted: Wanted) -> Dataset:
    """Return the columns and scalars that a model wants from `data`.

    `data` is None, a mapping, a pandas, Polars, Arrow or Dask table, a path, a `File`, or a list of these.
    A `Dataset` has been read already.

    Raises:
        DataError: If a wanted value is ambiguous or no number, a predictor is missing, or the parts do not fit.
        LimitError: If a file is too large.

    Example:
        >>> load({"Y": ["yes", "no"], "id": [1, 2]}, Wanted((), ("p", "y"))).columns["y"].values
        array([1., 0.])
    """
    if isinstance(data, Dataset):
        return replace(data)
    if isinstance(data, list | tuple):
        parts = [part for item in data for part in _read(item, wanted, data)]
    else:
        parts = _read(data, wanted, ())
    part = parts[0] if len(parts) == 1 else as_one(parts)
    dataset = Dataset(part.columns, part.unused, tuple(part.notes), part.sources)
    dataset.day_zero, dataset.drop_missing = wanted.day_zero, wanted.drop_missing or part.file.drop_missing
    if wanted.key in part.columns and (len(parts) > 1 or part.clues or part.gaps):
        _tell_apart(dataset, parts, wanted.key or "")
    if part.gaps or part.faults.count:
        _close_gaps(dataset, part, wanted)
    if part.forms:
        _count_days(dataset, part, wanted)
    for name, column in dataset.columns.items():
        if column.labels and (twins := column.labels.lookalikes()):
            dataset.notes += (f"`{name}` has both {twins[0]!r} and {twins[1]!r}, which count as different labels.",)
    return dataset


def _read(data: Any, wanted: Wanted, everything: Sequence[object]) -> list[Part]:
    if isinstance(data, dict | Mapping):
        return [read_values(list(map(str, data)), list(data.values()), wanted)]
    if data is None:
        return []
    if isinstance(data, Part):
        return [replace(data, columns=dict(data.columns))]
    if isinstance(data, str | PathLike | File):
        # The readers of files need Polars, which a mapping should not have to wait for.
        from gridbayes.data.files import read_file

        files = [x if isinstance(x, File) else File(x) for x in everything if isinstance(x, str | PathLike | File)]
        return read_file(data if isinstance(data, File) else File(data), wanted, files)
    if hasattr(data, "npartitions") and hasattr(data, "iloc"):  # Dask
        from gridbayes.data.partitions import read_frame

        return [read_frame(data, wanted)]
    from gridbayes.data.frames import columns_of

    return [read_values(*columns_of(data), wanted)]


def _tell_apart(dataset: Dataset, parts: Sequence[Part], key: str) -> None:
    if not (column := dataset.columns[key]).shape or column.is_remote:
        return
    from gridbayes.data.namesakes import Register
    from gridbayes.data.roster import roster_of

    holders = [part for part in parts if key in part.columns]
    choice = next((part.file.namesakes for part in holders if part.file.namesakes), None)
    dataset.roster = roster_of(key, [Register(part.columns[key], part.clues) for part in holders], choice, column)
    dataset.columns[key] = dataset.roster.everyone


def _close_gaps(dataset: Dataset, part: Part, wanted: Wanted) -> None:
    """Leave out the unobserved rows, or refuse all the bad cells."""
    from gridbayes.data.gaps import find_gaps, refuse_empty

    columns = dataset.columns
    kept, dataset.unobserved, left_out, faults = find_gaps(
        columns, part.gaps, replace(wanted, drop_missing=dataset.drop_missing)
    )
    refuse([part.faults, faults])
    if not all(mask.any() for mask in kept.values()) or any(mask.all() for mask in dataset.unobserved.values()):
        raise refuse_empty(left_out)
    columns |= {name: columns[name].take(np.flatnonzero(mask)) for name, mask in kept.items()}
    for name, mask in dataset.unobserved.items():
        values = columns[name].values
        columns[name] = Column(np.where(mask, values[~mask][0], values), None, columns[name].origins)
    dataset.notes += tuple(map(str, left_out))
    if len({id(mask) for mask in kept.values()}) == 1:
        dataset.kept = next(iter(kept.values()))
    if dataset.roster is not None:
        dataset.roster = replace(dataset.roster, observed=kept.get(dataset.roster.key))


def _count_days(dataset: Dataset, part: Part, wanted: Wanted) -> None:
    """Put dates in days since the earliest of them all, so that an intercept is that of the data's own time."""
    if not (dated := [name for name, form in part.forms.items() if form == DATE]):
        return
    if wanted.follows and wanted.day_zero is None:
        raise DataError(f"{listing(dated)} has dates, and this fit has no day to count them from. Give numbers.")
    from gridbayes.data.dates import DAY, iso_of_seconds

    local = {name: column for name in dated if not (column := dataset.columns[name]).is_remote}
    known = [zero for zero in (part.day_zero, dataset.day_zero) if zero is not None]
    zero = dataset.day_zero = known[0] if known else min(float(column.values.min()) for column in local.values())
    dataset.columns |= {name: Column(np.asarray((x.values - zero) / DAY), None, x.origins) for name, x in local.items()}
    dataset.notes += (f"Dates in {listing(dated)} are read as days since {iso_of_seconds(zero)}.",)
