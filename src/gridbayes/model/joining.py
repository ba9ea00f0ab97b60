"""A model's data with more of it: which names gain rows, and which stay as they were."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gridbayes.data import Column, Dataset
from gridbayes.data.appended import appended
from gridbayes.data.columns import Origin
from gridbayes.data.roster import Roster
from gridbayes.errors import DataError
from gridbayes.estimate import Mask
from gridbayes.language.source import listed
from gridbayes.language.syntax import Draw, Statement, Target
from gridbayes.model.inputs import given_rows
from gridbayes.model.outline import Outline
from gridbayes.model.uses import names_by_row, row_names


def joined(outline: Outline, old: Dataset, new: Dataset) -> Dataset:
    """Return the data of a fit to `old` and `new` at once.

    A single value that `new` leaves out or repeats is a constant. One that it changes, or that is observed, becomes a
    column, with each value beside the rows that it came with.
    """
    if again := [path.name for path in new.sources if path in old.sources]:
        raise DataError(
            f"{again[0]} was read before, so its rows would count twice. If it has grown, fit it again. "
            "If it holds only new rows, save it under another name, or give them as a table."
        )
    flags = set(map(given_rows, old.unobserved))  # These are made afresh from all the rows.
    old = replace(old, columns={name: column for name, column in old.columns.items() if name not in flags})
    columns = new.columns | old.columns
    likelihood = {s: row_names(outline, s) & columns.keys() for s in observing(outline, columns)}
    if not any(names & new.columns.keys() for names in likelihood.values()):
        found = f"It has {listed([*new.columns, *new.unused])}." if new.columns or new.unused else "It is empty."
        raise DataError(f"The new data has nothing that the model observes. {found}")
    if late := [name for name in new.columns if name in outline.defaults and name not in old.columns]:
        raise DataError(f"The earlier data used the model's default for {listed(late)}. Leave it out, or fit again.")
    growing = {name for name in new.columns if name in old.columns and _grows(name, outline, old, new)}
    for statement, names in likelihood.items():
        if names & growing:
            _check_complete(statement, names, growing, old, new)
        elif isinstance(statement, Target) and names and names <= new.columns.keys() and names <= old.columns.keys():
            raise statement.span.error(
                f"the new data repeats {listed(sorted(names))}, which may be a new observation or the same constants.",
                "Give an observation as a list of one value, and leave constants out.",
                DataError,
            )
    for statement in outline.statements:
        changed = isinstance(statement, Draw) and statement not in likelihood and names_by_row(outline, statement.value)
        if changed and (constants := [name for name in changed & growing if not old.columns[name].shape]):
            raise statement.span.error(
                f"this prior was set with another `{constants[0]}`, and an update cannot change it.",
                f"Leave `{constants[0]}` out of the new data, or fit again.",
                DataError,
            )
    for name in growing:
        together = {other for names in likelihood.values() if name in names for other in names}
        both = [part.columns[name] for part in (old, new)]
        if together or any(column.shape for column in both):
            columns[name] = appended(*(_as_rows(name, part, together) for part in (old, new)))
        else:  # Only questions use it, as with a threshold.
            columns[name] = new.columns[name]
    roster = None
    if outline.key is not None and (key := outline.key.name) in growing and (old.roster or new.roster):
        earlier, later = (x.roster or Roster.of(key, _as_rows(key, x, set(x.columns))) for x in (old, new))
        roster = earlier.followed_by(later)
        columns[key] = roster.column
    return Dataset(
        columns,
        _once(*old.unused, *new.unused),
        _once(*old.notes, *new.notes),
        old.sources + new.sources,
        roster or old.roster,
        new.day_zero,
        drop_missing=old.drop_missing,
        unobserved={name: _unobserved(name, columns[name], old, new) for name in {*old.unobserved, *new.unobserved}},
    )


def _unobserved(name: str, whole: Column, old: Dataset, new: Dataset) -> Mask:
    mask = np.zeros(whole.shape, bool)
    earlier, later = (part.unobserved.get(name, mask[:0]) for part in (old, new))
    mask[: len(earlier)], mask[len(mask) - len(later) :] = earlier, later
    return mask


def _once(*items: Any) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def joined_arrays(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Do as `joined` does for a Python function's arguments, whose first axis is the rows."""
    if not (shared := [name for name in old if name in new]):
        raise DataError(f"The new data has nothing that `log_likelihood` takes. Give more of {listed(old) or 'it'}.")
    changed = [name for name in shared if np.ndim(old[name]) or not np.array_equal(old[name], new[name])]
    if missing := [name for name, value in old.items() if np.ndim(value) and name not in new]:
        raise DataError(f"The new data has no {listed(missing)}. Give the new rows every array, or fit again.")
    joined = dict(old)
    try:
        for name in changed or shared:
            sizes = (max((len(x) for x in part.values() if np.ndim(x)), default=1) for part in (old, new))
            parts = zip((old[name], new[name]), sizes, strict=True)
            joined[name] = np.concatenate([x if np.ndim(x) else np.full(size, x) for x, size in parts])
    except ValueError:
        raise DataError(f"The new `{name}` does not fit below the old one. Give its rows the same shape.") from None
    return joined


def observing(outline: Outline, names: Iterable[str]) -> list[Statement]:
    """Return the statements that make up the likelihood, if the data has these names."""
    return [*(draw for name in names for draw in outline.draws.get(name, ())), *outline.targets]


def _grows(name: str, outline: Outline, old: Dataset, new: Dataset) -> bool:
    before, after = old.columns[name], new.columns[name]
    if name in outline.draws or before.shape or after.shape:
        return True
    if (key := outline.key) is not None and key.name == name:
        return True
    return list(before.labels or [before.values]) != list(after.labels or [after.values])


def _check_complete(statement: Statement, names: set[str], growing: set[str], old: Dataset, new: Dataset) -> None:
    needed = {name for name in names if name in old.columns and old.columns[name].shape}
    needed |= {statement.subject.name} if isinstance(statement, Draw) else set()
    if missing := sorted(needed - new.columns.keys()):
        raise statement.span.error(
            f"the new data has {listed(sorted(names & growing))} but not {listed(missing)}.",
            "Give the new rows every column that this statement uses.",
            DataError,
        )


def _as_rows(name: str, data: Dataset, together: set[str]) -> Column:
    """Return a column as it is, and a single value once for each row of the columns that it is used with."""
    column = data.columns[name]
    if column.shape:
        return column
    beside = [data.columns[other] for other in sorted(together) if other in data.columns]
    sizes = {other.shape[0]: other.origins for other in beside if other.shape} or {1: (Origin(1),)}
    if len(sizes) > 1:
        raise DataError(
            f"`{name}` changes in the new data, but it is used with columns of different lengths. "
            "Give each statement a name of its own for it."
        )
    ((size, origins),) = sizes.items()
    return Column(np.full(size, column.values), column.labels, origins)
