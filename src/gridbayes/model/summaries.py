"""Summaries of a data column, such as `mean(x)`, as nodes of a graph."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gridbayes.algebra import functions
from gridbayes.algebra.node import NONNEGATIVE, ONE, Node, Op, apply, as_number
from gridbayes.algebra.rows import row_max, row_sum
from gridbayes.estimate import Array

# Computed values such as 0.1 + 0.2 and 0.3 differ in their last bits. Steps below this share of the largest are that.
NOISE = 1e-9
MOST_DIGITS = 10


def _mean(rows: Node, x: Node) -> Node:
    return row_sum(rows, x) / row_sum(rows, ONE)


def _tally(values: Array) -> tuple[Array, Array]:
    """Return the distinct values, and how often each occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    starts = np.flatnonzero(np.append(True, gaps >= NOISE * gaps.max(initial=0)))
    return distinct[starts], np.add.reduceat(counts, starts)


def _smallest_gap(values: Array) -> np.float64:
    gaps = np.diff(_tally(values)[0])
    return np.float64(gaps.min() if gaps.size else 0)


def _are_multiples(values: Array, step: float) -> bool:
    slack = min(1e-3 * step, 1e-12 * np.abs(values).max())
    return bool((np.abs(values - step * np.rint(values / step)) <= slack).all())


def _resolution(values: Array) -> np.float64:
    """Return the step to which values seem to be rounded.

    That is their smallest gap. But where half of them or more are equal, the gap may be an outlier's, as in
    5.1, 5.1, 5.1, 51. Unless the other values bear it out, the last decimal place is taken then.
    """
    distinct, counts = _tally(values)
    gap, size = _smallest_gap(distinct), np.abs(distinct).max()
    if not 0 < size < math.inf:
        return np.float64(size)
    if counts.max() < max(2, counts.sum() / 2):
        return gap or size / 10
    # The two values that make a gap prove nothing. A third mark on the same ruler does, and 0 may be that mark.
    marks = distinct if len(distinct) > 2 else np.union1d(distinct, 0)
    if gap and len(marks) > 2 and _are_multiples(marks - marks[0], gap):
        return gap
    places = 10.0 ** (math.floor(math.log10(size) + NOISE) - np.arange(MOST_DIGITS))
    tenth = abs(distinct[counts.argmax()]) / 10 or gap
    return np.float64(min(next((step for step in places if _are_multiples(distinct, step)), tenth), gap or tenth))


def _group_sums(codes: Array, values: Any) -> Array:
    return np.bincount(codes.astype(np.intp), np.broadcast_to(values, codes.shape))


_GAP = Op("gap", _smallest_gap, NONNEGATIVE, reduces=True)
_RESOLUTION = Op("resolution", _resolution, NONNEGATIVE, reduces=True)
# A list with an item for each label, which is no longer a column of rows.
GROUP_SUMS = Op("group_sums", _group_sums, reduces=True)
OVER_GROUPS = {"min": Op("least_of_groups", np.min, reduces=True), "max": Op("most_of_groups", np.max, reduces=True)}

# From the rows and a column to the summary.
SUMMARIES: dict[str, Callable[[Node, Node], Node]] = {
    "sum": row_sum,
    "mean": _mean,
    "sd": lambda rows, x: functions.sqrt(
        row_sum(rows, functions.square(x - _mean(rows, x))) / (row_sum(rows, ONE) - 1)
    ),
    "max": row_max,
    "min": lambda rows, x: -row_max(rows, -x),
    "gap": lambda _, x: apply(_GAP, as_number(x)),
    "resolution": lambda _, x: apply(_RESOLUTION, as_number(x)),
}


def of_one_number(name: str, x: Node) -> Node:
    """Return a summary of one number, which is a column of one row."""
    if name in ("gap", "resolution"):
        return SUMMARIES[name](ONE, x)
    return x * math.nan if name == "sd" else x
