"""Integrating a variable out of a log density that is a parabola in it."""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope
from gridbayes.algebra.functions import log
from gridbayes.algebra.node import ZERO, Node, in_order
from gridbayes.algebra.substitute import substitute, substitute_all


class Parabola(NamedTuple):
    """`rest` adds up to the log of the integral. It also holds the terms that never had the variable."""

    peak: Node
    precision: Node
    rest: tuple[Node, ...]


def degree(formula: Node, variables: Collection[Node]) -> float:
    """Return a formula's degree as a polynomial in these variables, which is infinite if it is none."""
    degrees = dict.fromkeys(variables, 1.0)
    for part in in_order([formula], lambda part: not part.free.isdisjoint(variables)):
        if part.op is None or part.free.isdisjoint(variables):
            continue
        inner = [degrees.get(arg, 0.0) for arg in part.args]
        if part.op in (ops.ADD, ops.SUBTRACT, ops.NEGATE, ops.NEAR) or (part.op is ops.WHERE and not inner[0]):
            degrees[part] = max(inner)
        elif part.op in (ops.MULTIPLY, ops.WEIGH, ops.SQUARE) or (part.op is ops.DIVIDE and not inner[1]):
            degrees[part] = sum(inner) * (1 + (part.op is ops.SQUARE))
        else:
            degrees[part] = math.inf
    return degrees.get(formula, 0.0)


@lru_cache(maxsize=256)
def parabola(terms: tuple[Node, ...], x: Node) -> Parabola | None:
    """Return the sum of `terms` as a parabola in `x`, if it is one."""
    if degree(height := sum((term for term in terms if x in term.free), ZERO), [x]) != 2:
        return None
    rise = slope(height, x)
    precision = -slope(rise, x)
    peak = substitute(rise, {x: ZERO}) / precision
    return Parabola(
        peak, precision, (*substitute_all(terms, {x: peak}), 0.5 * (math.log(2 * math.pi) - log(precision)))
    )
