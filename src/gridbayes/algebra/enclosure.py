"""Interval arithmetic on formulas: bounds on a formula over a box, as two further formulas in the box's corners.

This is the natural interval extension (Moore, Interval Analysis, 1966). Its bounds are graphs like any other, so they
are compiled, summed over rows and cached in the same way, and a side that nobody asks for is never computed.
Rounding is not directed, and a bound may be NaN where doubles overflow, which callers read as "unknown".
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import maximum, minimum, opposite, weigh, where
from gridbayes.algebra.node import (
    AS_NUMBER,
    AS_TRUTH,
    INFINITY,
    ONE,
    ZERO,
    Node,
    Op,
    Range,
    apply,
    in_order,
    node,
)
from gridbayes.algebra.substitute import rebuilt

LGAMMA_LEAST_AT = 1.4616321449683623


class Interval(NamedTuple):
    """For a condition, `low` says that it holds throughout the box, and `high` that it may hold somewhere in it."""

    low: Node
    high: Node

    @property
    def is_point(self) -> bool:
        return self.low is self.high


# From an operation and intervals for its arguments, to an interval for its result.
Rule = Callable[..., Interval]


def monotone(*directions: int, floor: float = -math.inf) -> Rule:
    """Return the rule of a function that rises (1) or falls (-1) with each argument, which is `floor` or more."""

    def rule(op: Op, *arguments: Interval) -> Interval:
        sides = [x[::direction] for x, direction in zip(arguments, directions, strict=True)]
        return Interval(*(apply(op, *(maximum(x, floor) for x in side)) for side in zip(*sides, strict=True)))

    return rule


def distances(x: Interval, centre: float = 0.0) -> Interval:
    """Return the least and the greatest distance of an interval's points from a number."""
    low, high = x.low - centre, x.high - centre
    return Interval(maximum(maximum(low, -high), 0), maximum(-low, high))


def hull(*values: Node) -> Interval:
    return Interval(reduce(minimum, values), reduce(maximum, values))


def product(a: Interval, b: Interval) -> Interval:
    if b.is_point or (not a.is_point and _has_one_sign(b)):
        a, b = b, a
    if a.high.range.high <= 0 and a.low.range.low < 0:
        return _negative(product(_negative(a), b))
    if a.low.range.low >= 0:
        least = a.low if b.low.range.low >= 0 else a.high if b.low.range.high <= 0 else where(b.low > 0, *a)
        most = a.high if b.high.range.low >= 0 else a.low if b.high.range.high <= 0 else where(b.high < 0, *a)
        return Interval(weigh(least, b.low), weigh(most, b.high))
    if a.is_point:
        up, down = maximum(a.low, 0), minimum(a.low, 0)
        return Interval(weigh(up, b.low) + weigh(down, b.high), weigh(up, b.high) + weigh(down, b.low))
    return hull(*(weigh(x, y) for x in a for y in b))


def _has_one_sign(x: Interval) -> bool:
    return x.low.range.low >= 0 or x.high.range.high <= 0


def _negative(x: Interval) -> Interval:
    return Interval(-x.high, -x.low)


def _quotient(_: Op, a: Interval, b: Interval) -> Interval:
    if b.high.range.high <= 0 and b.low.range.low < 0:
        a, b = _negative(a), _negative(b)
    if b.is_point or b.low.range.low >= 0:
        return product(a, Interval(1 / b.high, 1 / b.low))
    apart = b.low * b.high > 0
    return product(a, Interval(where(apart, 1 / b.high, -INFINITY), where(apart, 1 / b.low, INFINITY)))


def _even(direction: int) -> Rule:
    """Return the rule of a function that rises (1) or falls (-1) with its argument's distance from 0."""
    return lambda op, x: monotone(direction)(op, distances(x))


def _power(op: Op, base: Interval, exponent: Interval) -> Interval:
    if exponent.low.value is not None and exponent.low.value % 2 == 1:
        return monotone(1, 1)(op, base, exponent)
    low, high = hull(*(apply(op, maximum(x, 0), y) for x in base for y in exponent))
    # A negative base has powers, of either sign, at whole exponents only.
    return Interval(where(base.low < 0, -INFINITY, low), where(base.low < 0, INFINITY, high))


def _lgamma(op: Op, x: Interval) -> Interval:
    least = apply(op, minimum(maximum(x.low, LGAMMA_LEAST_AT), x.high))
    most = maximum(apply(op, x.low), apply(op, x.high))
    return Interval(where(x.low < 0, -INFINITY, least), where(x.low < 0, INFINITY, most))


def _highest_cosine(low: Any, high: Any) -> Any:
    has_crest = 2 * math.pi * np.floor(high / (2 * math.pi)) >= low
    return np.where(has_crest, 1.0, np.maximum(np.cos(low), np.cos(high)))


_HIGHEST_COSINE = Op("highest_cosine", _highest_cosine, Range(-1.0, 1.0))


def _wave(crest: float) -> Rule:
    def rule(_: Op, x: Interval) -> Interval:
        depth, height = (apply(_HIGHEST_COSINE, x.low - at, x.high - at) for at in (crest + math.pi, crest))
        return Interval(-depth, height)

    return rule


def _where(_: Op, condition: Interval, a: Interval, b: Interval) -> Interval:
    def chosen(if_true: Node, if_false: Node, if_unsure: Node) -> Node:
        return where(
            condition.low, if_true, if_false if condition.is_point else where(condition.high, if_unsure, if_false)
        )

    return Interval(chosen(a.low, b.low, minimum(a.low, b.low)), chosen(a.high, b.high, maximum(a.high, b.high)))


def _row_sum(op: Op, rows: Interval, weights: Interval, term: Interval) -> Interval:
    def total(weight: Node, side: Node) -> Node:
        return ZERO if weight is ZERO else rebuilt(op, rows.low, weight, side)

    up, down = maximum(weights.low, 0), minimum(weights.low, 0)
    return Interval(total(up, term.low) + total(down, term.high), total(up, term.high) + total(down, term.low))


_RISING = (ops.EXP, ops.EXPM1, ops.SINH, ops.INV_LOGIT, ops.PHI, ops.LOG_PHI, ops.FLOOR, ops.NEGATIVE_PART, AS_NUMBER)
_RULES: dict[Op, Rule] = {
    **dict.fromkeys(_RISING, monotone(1)),
    **dict.fromkeys((ops.ADD, ops.NEAR, ops.LOG_ADD_EXP, ops.MINIMUM, ops.MAXIMUM, ops.AND, ops.OR), monotone(1, 1)),
    **dict.fromkeys((ops.LOG, ops.SQRT), monotone(1, floor=0)),
    **dict.fromkeys((ops.NEGATE, ops.NOT), monotone(-1)),
    **dict.fromkeys((ops.MULTIPLY, ops.WEIGH), lambda _, a, b: product(a, b)),
    **dict.fromkeys((ops.SQUARE, ops.ABS), _even(1)),
    ops.SUBTRACT: monotone(1, -1),
    ops.LOG1P: monotone(1, floor=-1),
    ops.LOG1M_EXP: lambda op, x: Interval(apply(op, minimum(x.high, 0)), apply(op, minimum(x.low, 0))),
    ops.BETWEEN: lambda op, low, high, logit: Interval(
        minimum(*(apply(op, low.low, high.low, x) for x in logit)),
        maximum(*(apply(op, low.high, high.high, x) for x in logit)),
    ),
    ops.LOGISTIC_GAP: _even(-1),
    ops.DIVIDE: _quotient,
    ops.POWER: _power,
    ops.LGAMMA: _lgamma,
    ops.SIN: _wave(math.pi / 2),
    ops.COS: _wave(0.0),
    ops.WHERE: _where,
    ops.ROW_SUM: _row_sum,
    ops.ROW_MAX: lambda op, rows, term: Interval(*(rebuilt(op, rows.low, side) for side in term)),
    # What may hold is the opposite of what surely fails, so that a NaN counts as possible.
    ops.IS_POSITIVE: lambda op, x: Interval(apply(op, x.low), opposite(apply(ops.IS_NONNEGATIVE, -x.high))),
    ops.IS_NONNEGATIVE: lambda op, x: Interval(apply(op, x.low), opposite(apply(ops.IS_POSITIVE, -x.high))),
    AS_TRUTH: lambda op, x: monotone(1)(op, distances(x)),
}


def can_enclose(roots: Iterable[Node]) -> bool:
    """Say whether bounds on these formulas close in on their values as a box shrinks."""
    return all(part.op is None or part.op.enclosure or part.op in _RULES for part in in_order(roots) if part.free)


def enclose(roots: Iterable[Node], box: Mapping[Node, Interval]) -> list[Interval]:
    """Return bounds on formulas while variables stay in these intervals. An operation with no rule keeps its range."""
    roots, found = list(roots), dict(box)
    for part in in_order(roots, lambda candidate: not candidate.free.isdisjoint(box)):
        if part in found:
            continue
        if part.op is None or part.free.isdisjoint(box):
            found[part] = Interval(part, part)
        elif (rule := part.op.enclosure or _RULES.get(part.op)) is not None:
            found[part] = rule(part.op, *(found[arg] for arg in part.args))
        else:
            found[part] = Interval(ZERO, ONE) if part.logical else Interval(node(part.range.low), node(part.range.high))
    return [found[root] for root in roots]
