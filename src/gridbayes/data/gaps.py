"""Missing values. A row with no outcome is unobserved, and one with no predictor is refused or left out on request."""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from gridbayes.data.columns import Column
from gridbayes.data.faults import Faults
from gridbayes.data.part import row_words
from gridbayes.data.request import Use, Wanted, listing
from gridbayes.errors import DataError
from gridbayes.estimate import Mask

FEW_PLACES = 3
DROP_MISSING = "--drop-missing (in Python, drop_missing=True)"


class LeftOut(NamedTuple):
    """Rows that were left out for want of `names`, which are outcomes if the rows are `unobserved`."""

    names: tuple[str, ...]
    unobserved: bool
    rows: int
    places: tuple[str, ...]

    def __str__(self) -> str:
        rows, verb = ("row has", "is") if self.rows == 1 else ("rows have", "are")
        fate = f"{verb} unobserved" if self.unobserved else f"{verb} left out"
        more = [f"and {self.rows - FEW_PLACES:,} more"] * (self.rows > FEW_PLACES)
        places = "; ".join([*self.places[:FEW_PLACES], *more])
        return f"{self.rows:,} {rows} no {' or '.join(f'`{name}`' for name in self.names)}, and {fate}: {places}."


class Gaps(NamedTuple):
    """`kept` has the rows to keep of each column that loses any, and `unobserved` those that need a stand-in."""

    kept: dict[str, Mask]
    unobserved: dict[str, Mask]
    left_out: list[LeftOut]
    faults: Faults


def find_gaps(columns: Mapping[str, Column], with_gaps: Collection[str], wanted: Wanted) -> Gaps:
    """Return what to do about the missing values. Columns that no statement ties together lose rows separately."""
    gaps = Gaps({}, {}, [], Faults())
    missing = {name: _missing(column) for name, column in columns.items() if name in with_gaps}
    for name in missing:
        if not columns[name].shape:
            gaps.faults.add(np.zeros(1, int), row_words(columns[name], f"`{name}` has no value."), "Fill it in.")
    for names in wanted.together([name for name, column in columns.items() if column.shape]):
        if holes := {name: mask for name, mask in missing.items() if name in names}:
            _settle({name: column for name, column in columns.items() if name in names}, holes, wanted, gaps)
    return gaps


def added_up(left_out: Iterable[LeftOut]) -> list[LeftOut]:
    """Return one count for each reason, from those of several runs of rows."""
    totals: dict[tuple[object, ...], LeftOut] = {}
    for some in left_out:
        if (earlier := totals.setdefault(some[:2], some)) is not some:
            totals[some[:2]] = some._replace(rows=earlier.rows + some.rows, places=earlier.places + some.places)
    return list(totals.values())


def refuse_empty(left_out: Collection[LeftOut]) -> DataError:
    names = list(dict.fromkeys(name for some in left_out for name in some.names))
    return DataError(f"No row is left to read, since each lacks {listing(names).replace(', ', ' or ')}. Fill some in.")


def _missing(column: Column) -> Mask:
    return np.isnan(column.values) if column.labels is None else np.asarray(column.values == column.labels.blank)


def _settle(columns: dict[str, Column], holes: dict[str, Mask], wanted: Wanted, gaps: Gaps) -> None:
    # Dropping rows from columns of unequal length could line them up by chance.
    is_table = len({column.shape for column in columns.values()}) == 1
    first = next(iter(holes.values()))
    terms = [use for use in wanted.uses if _is_observation(use, columns)]
    unobserved = np.zeros(len(first), bool)
    if is_table and terms and all(use.outcome in holes for use in terms):
        unobserved = reduce(np.logical_and, (holes[use.outcome or ""] for use in terms))
    outcomes = tuple(dict.fromkeys(use.outcome for use in terms if use.outcome))
    _count(gaps, columns, outcomes, unobserved, True)
    holes = {name: mask & ~unobserved if is_table else mask for name, mask in holes.items()}
    holes = {name: mask for name, mask in holes.items() if mask.any()}
    # Where another outcome is observed, the row must stay.
    alone = [name for name in holes if is_table and wanted.only_observes(name) and columns[name].labels is None]
    partial = {name: holes.pop(name) for name in alone if not (holes[name] | unobserved).all()}
    lost = unobserved
    if holes and is_table and wanted.drop_missing:
        lost = reduce(np.logical_or, holes.values())
        _count(gaps, columns, tuple(holes), lost, False)
        lost = lost | unobserved
    else:
        can_drop = is_table and (wanted.uses or any(origin.source for origin in next(iter(columns.values())).origins))
        advice = f"Fill it in, or {f'leave such rows out with {DROP_MISSING}' if can_drop else 'remove the row'}."
        for name, mask in holes.items():
            gaps.faults.add(np.flatnonzero(mask), row_words(columns[name], f"`{name}` has no value."), advice)
    for name, mask in partial.items():
        if (mask := mask & ~lost).any():
            _count(gaps, columns, (name,), mask, True)
            gaps.unobserved[name] = mask[~lost]
    if lost.any():
        gaps.kept.update(dict.fromkeys(columns, ~lost))


def _is_observation(use: Use, columns: Collection[str]) -> bool:
    """Say whether a statement is a term of the likelihood with a row for each of these columns' rows."""
    return use.in_density and (use.outcome in columns if use.outcome else not use.names.isdisjoint(columns))


def _count(gaps: Gaps, columns: dict[str, Column], names: tuple[str, ...], rows: Mask, unobserved: bool) -> None:
    if (found := np.flatnonzero(rows)).size:
        places = tuple(columns[names[0]].place(row) for row in found[:FEW_PLACES].tolist())
        gaps.left_out.append(LeftOut(names, unobserved, len(found), places))
