"""Integrating variables out of a log density that is a parabola in them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope
from gridbayes.algebra.functions import log, sqrt, square
from gridbayes.algebra.node import ZERO, Node, in_order, variable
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
        if part.op in (ops.ADD, ops.SUBTRACT, ops.NEGATE, ops.NEAR) or (
            part.op in (ops.WHERE, ops.ROW_SUM) and not inner[0]
        ):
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


@dataclass(frozen=True, eq=False)
class Normals:
    """Jointly normal coordinates. `in_noise` writes each as a formula in `noises`, independent normal(0, 1)."""

    log_mass: Node
    noises: tuple[Node, ...]
    in_noise: Mapping[Node, Node]

    def moments(self, formula: Node) -> tuple[Node, Node]:
        """Return the mean and the sd of a formula that is linear in the coordinates."""
        formula = substitute(formula, self.in_noise)
        variance = sum((square(slope(formula, noise)) for noise in self.noises), ZERO)
        return substitute(formula, dict.fromkeys(self.noises, ZERO)), sqrt(variance)


@lru_cache(maxsize=128)
def normals(terms: tuple[Node, ...], coordinates: tuple[Node, ...]) -> Normals | None:
    """Return the joint law of the coordinates, if the log density is a parabola in them."""
    noises, in_noise = tuple(variable(f"noise\n{x.name}") for x in coordinates), dict[Node, Node]()
    for x, noise in zip(coordinates, noises, strict=True):
        if (found := parabola(terms, x)) is None:
            return None
        value, terms = found.peak + noise / sqrt(found.precision), found.rest
        in_noise = {other: substitute(formula, {x: value}) for other, formula in in_noise.items()} | {x: value}
    return Normals(sum(terms, ZERO), noises, in_noise)
