"""Sums over the rows on each side of a moving threshold, read from running totals instead of a pass over the rows.

A change point or a Laplace centre has a break at every row. Integrating between them takes more points than there
are rows, so a pass for each point would cost the square of their number.
"""

from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.node import Node, Op, apply
from gridbayes.estimate import Array


class _Totals(NamedTuple):
    """Sorted values, and for each gap between or beyond them the weight and the moment of the rows on each side."""

    values: Array
    below: Array
    above: Array
    moment_below: Array
    moment_above: Array


def _running(terms: Array) -> Array:
    """Return 0 and the running totals, compensated by what each addition rounds away (Knuth's TwoSum)."""
    totals = np.append(0.0, np.cumsum(terms, dtype=float))
    with np.errstate(invalid="ignore"):  # Past an infinite term there is nothing to mend.
        added = np.diff(totals)
        lost = (totals[:-1] - (totals[1:] - added)) + (terms - added)
    totals[1:] += np.cumsum(np.where(np.isfinite(lost), lost, 0.0))
    return totals


def _totals(weights: Any, values: Array) -> _Totals:
    weights = np.broadcast_to(weights, values.shape)
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    below, above, gaps = _running(weights), _running(weights[::-1])[::-1], np.diff(values)
    # Each moment is about the nearest value on its own side, so that no two large terms cancel.
    moment_below = np.append(0.0, _running(below[1:-1] * gaps))
    return _Totals(values, below, above, moment_below, np.append(_running((above[1:-1] * gaps)[::-1])[::-1], 0.0))


def _distances(totals: _Totals, x: Any) -> Any:
    values, gap = totals.values, np.searchsorted(totals.values, x)
    to_left, to_right = x - values[np.maximum(gap - 1, 0)], values[np.minimum(gap, len(values) - 1)] - x
    nearest = totals.below[gap] * to_left + totals.above[gap] * to_right
    return totals.moment_below[gap] + totals.moment_above[gap] + nearest


def _weight_on_side(totals: _Totals, x: Any, below: Any, inclusive: Any) -> Any:
    gap = np.searchsorted(totals.values, x, "right" if below == inclusive else "left")
    return (totals.below if below else totals.above)[gap]


def _anchor(values: Array) -> Any:
    """Return a number that can be taken from every value exactly: the least, if none is over twice that."""
    return values.min() if values.max() < 2 * values.min() else np.float64(0)


_TOTALS = Op("totals", _totals, reduces=True)
ANCHOR = Op("anchor", _anchor, reduces=True)
DISTANCES = Op("distances", _distances)
WEIGHT_ON_SIDE = Op("weight_on_side", _weight_on_side)


class Threshold(NamedTuple):
    """A margin that is `moving` less a column if `rises`, and the column less `moving` if not."""

    moving: Node
    column: Node
    rises: bool

    def distances(self, weights: Node) -> Node:
        """Return the sum over rows of weights × |margin|."""
        return apply(DISTANCES, *self._operands(weights))

    def weight(self, weights: Node, positive: bool, inclusive: bool) -> Node:
        """Return the sum of weights over the rows whose margin is positive, or else negative, or 0 if `inclusive`."""
        return apply(WEIGHT_ON_SIDE, *self._operands(weights), positive == self.rises, inclusive)

    def _operands(self, weights: Node) -> tuple[Node, Node]:
        anchor = apply(ANCHOR, self.column)  # Timestamps would otherwise round the threshold to their own last digit.
        return apply(_TOTALS, weights, self.column - anchor), self.moving - anchor


def threshold_of(margin: Node) -> Threshold | None:
    """Return a difference as a threshold, if it has data on one side and parameters on the other."""
    if margin.op is ops.SUBTRACT:
        for rises, (moving, column) in ((True, margin.args), (False, margin.args[::-1])):
            if moving.free and column.columns and not (moving.columns or column.free):
                return Threshold(moving, column, rises)
    return None


def margin_of(total: Node) -> Node:
    """Return the formula, with a value for each row, at whose zeros one of these sums jumps or bends."""
    totals, moving = total.args[:2]
    return moving - totals.args[1]
