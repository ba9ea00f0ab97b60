"""`choice`: a distribution over a list of values. It takes lists where the other families take numbers."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from gridbayes.algebra.arithmetic import both, equal, maximum, minimum, weigh, where
from gridbayes.algebra.functions import log
from gridbayes.algebra.node import INFINITY, NONNEGATIVE, ZERO, Node, Op, apply
from gridbayes.distributions.base import Distribution, Rule
from gridbayes.errors import LimitError, ModelError
from gridbayes.estimate import Array

MAX_VALUES = 10_000_000


def _sequence(first: float, last: float, step: float) -> Array:
    shown = f"seq({first:g}, {last:g}, {step:g})"
    if not np.isfinite([first, last, step]).all() or step == 0 or np.sign(last - first) == -np.sign(step):
        raise ModelError(f"`{shown}` has no values. The step must lead from the first value to the last.")
    start, stop, stride = (Fraction(repr(float(number))) for number in (first, last, step))
    count = int((stop - start) / stride + Fraction(1, 10**9)) + 1
    if count > MAX_VALUES:
        many = f"{count:.3g}" if count < 1e300 else "countless"
        raise LimitError(f"`{shown}` has {many} values, and the limit is {MAX_VALUES:,}. Use a continuous prior.")
    # Whole multiples of one fraction, so that the fourth value of seq(0, 1, 0.1) is the 0.3 that users type.
    parts = math.lcm(start.denominator, stride.denominator)
    if parts > 10**22 or max(abs(start), abs(stop)) * parts > 2**53:
        return first + step * np.arange(count)
    return (float(start * parts) + float(stride * parts) * np.arange(count)) / float(parts)


def _tabulate(values: Array, weights: Any) -> tuple[Array, Array]:
    if np.ndim(weights) and len(weights) != len(values):
        raise ModelError(f"`choice` has {len(values)} values and {len(weights)} weights. Give one weight for each.")
    distinct, position = np.unique(values, return_inverse=True)
    return distinct, np.bincount(position, np.broadcast_to(weights, values.shape)).astype(float)


def _weight_at(table: tuple[Array, Array], x: Any) -> Any:
    values, weights = table
    position = np.minimum(np.searchsorted(values, x), len(values) - 1)
    return np.where(values[position] == x, weights[position], 0.0)


def _weight_within(table: tuple[Array, Array], low: Any, high: Any) -> Any:
    """Sum each window from a segment tree. A difference of running totals would lose 1e-19 that follows 1."""
    values, sums = table
    start, stop = np.broadcast_arrays(np.searchsorted(values, low), np.searchsorted(values, high, "right"))
    total = np.zeros(start.shape)
    while (is_open := start < stop).any():
        sums = np.append(sums, np.zeros(2 - len(sums) % 2))
        # An end that splits a pair is taken now, and whole pairs at the next level.
        total += np.where(is_open & (start % 2 == 1), sums[start], 0.0)
        total += np.where(is_open & (stop % 2 == 1), sums[stop - 1], 0.0)
        start, stop, sums = (start + 1) // 2, stop // 2, sums[::2] + sums[1::2]
    return total[()]


# These give a whole list, which is no longer a column of rows.
LIST = Op("list", lambda *items: np.hstack(items).astype(float), reduces=True)
SEQUENCE = Op("seq", _sequence, reduces=True)
_TABLE = Op("table", _tabulate, reduces=True)
_DISTINCT = Op("distinct", np.unique, reduces=True)
_LOWEST = Op("lowest", np.min, reduces=True)
_HIGHEST = Op("highest", np.max, reduces=True)
_ALL_FINITE = Op("all_finite", lambda values: np.float64(np.isfinite(values).all()), reduces=True)
_WEIGHT_AT = Op("weight_at", _weight_at, NONNEGATIVE)
_WEIGHT_WITHIN = Op("weight_within", _weight_within, NONNEGATIVE)


class Choice(Distribution):
    """One of `values`, a list, with the chances in `weights`, given that it lies from `lower` to `upper`.

    Fixed weights are a list like the values, or 1. Weights that vary are a node for each value.
    """

    arguments = ()
    discrete = True

    def __init__(self, values: Node, weights: Node | Sequence[Node], lower: Node, upper: Node) -> None:
        self.listed, self.weights, self.lower, self.upper = values, weights, lower, upper
        self.values = apply(_DISTINCT, values)

    def rules(self) -> list[Rule]:
        weights = [apply(_LOWEST, self.weights)] if isinstance(self.weights, Node) else self.weights
        fixed = [self.weights] if isinstance(self.weights, Node) else []
        return [
            Rule(apply(_ALL_FINITE, self.listed) > 0, "the values must be finite numbers"),
            Rule(both(*(weight >= 0 for weight in weights)), "the weights must be 0 or more"),
            Rule(both(*(apply(_ALL_FINITE, weight) > 0 for weight in fixed)), "the weights must be finite numbers"),
            Rule(self._within(self.lower, self.upper) > 0, "some value must have a weight above 0"),
        ]

    def support(self) -> tuple[Node, Node]:
        return maximum(apply(_LOWEST, self.listed), self.lower), minimum(apply(_HIGHEST, self.listed), self.upper)

    def typical(self) -> tuple[Node, Node]:
        low, high = self.support()
        return low, high - low

    def includes(self, x: Node) -> Node:
        return apply(_WEIGHT_AT, apply(_TABLE, self.listed, 1), x) > 0

    def log_density(self, x: Node) -> Node:
        total = log(self._within(self.lower, self.upper))
        if isinstance(self.weights, Node):
            return log(apply(_WEIGHT_AT, apply(_TABLE, self.listed, self.weights), x)) - total
        pairs = zip(self.listed.args, self.weights, strict=True)
        return sum((weigh(equal(x, value), log(weight)) for value, weight in pairs), ZERO) - total

    def log_cdf(self, x: Node) -> Node:
        return log(self._within(self.lower, x)) - log(self._within(self.lower, self.upper))

    def log_sf(self, x: Node) -> Node:
        above = apply(Op("next_up", lambda value: np.nextafter(value, np.inf)), x)
        return log(self._within(above, self.upper)) - log(self._within(self.lower, self.upper))

    def _within(self, low: Node, high: Node) -> Node:
        if isinstance(self.weights, Node):
            return apply(_WEIGHT_WITHIN, apply(_TABLE, self.listed, self.weights), low, high)
        if low is -INFINITY and high is INFINITY:
            return sum(self.weights, ZERO)
        pairs = zip(self.listed.args, self.weights, strict=True)
        return sum((where(both(low <= value, value <= high), weight, 0) for value, weight in pairs), ZERO)
