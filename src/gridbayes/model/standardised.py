"""The non-centred form of a space: each conditionally normal coordinate in units of its own sd about its own mean.

That takes the funnel out of a posterior whose coefficients spread and shift with a scale.
"""

import math
from copy import copy
from functools import lru_cache

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope
from gridbayes.algebra.functions import sqrt, square
from gridbayes.algebra.gaussian import degree, normals
from gridbayes.algebra.node import ONE, ZERO, Node, apply, in_order, node
from gridbayes.algebra.rows import addends
from gridbayes.algebra.substitute import substitute
from gridbayes.model.space import PLAIN_REACH, Space

LOG_NORMAL_AREA = 0.5 * math.log(2 * math.pi)
MOST_COORDINATES = 4  # The formulas grow several times over with each.


def _smooth(formula: Node) -> Node:
    return apply(ops.SMOOTH, formula) if formula.free else formula


@lru_cache(maxsize=64)
def standardised(space: Space) -> Space | None:
    """Return the same posterior in non-centred coordinates, if some of them are normal given the rest."""
    total, chosen = sum(space.terms, ZERO), list[Node]()
    for axis in space.axes:
        is_free = axis.reach == PLAIN_REACH and axis.coordinate not in space.allowed.free
        if is_free and degree(total, [*chosen, axis.coordinate]) == 2:
            chosen.append(axis.coordinate)
    if not 0 < len(chosen) <= MOST_COORDINATES or (joint := normals(space.terms, tuple(chosen))) is None:
        return None
    moved = {}
    for x, formula in joint.in_noise.items():  # Each noise takes the name of its coordinate.
        mean, rates = joint.moments(x)[0], (slope(formula, noise) for noise in joint.noises)
        moved[x] = sum((_smooth(rate) * z for rate, z in zip(rates, chosen, strict=True)), _smooth(mean))
    parts = [
        *addends(joint.log_mass),
        *(-0.5 * square(x) for x in chosen),
        node(-len(chosen) * LOG_NORMAL_AREA),
    ]
    other = copy(space)
    other.terms, other.prior_terms = tuple(part for part in parts if part.free), frozenset()
    other.constants = (*space.constants, *(part for part in parts if not part.free))
    other.places = {leaf: substitute(place, moved) for leaf, place in space.places.items()}
    other.axes, other.noises = [], frozenset(chosen)
    for axis in space.axes:
        start, stride = (ZERO, ONE) if axis.coordinate in moved else (axis.start, axis.stride)
        if not (start.free | stride.free).isdisjoint(moved):
            start, stride = ZERO, ONE
        other.axes.append(axis._replace(place=other.places[axis.parameter.leaf], start=start, stride=stride))
    return other


@lru_cache(maxsize=128)
def without_noises(space: Space, kept: frozenset[Node]) -> Space:
    """Return a non-centred space with its noises integrated out. Those that are `kept` become its last axes."""
    dropped, other = space.noises - kept, copy(space)
    other.terms, other.noises = tuple(term for term in space.terms if term.free.isdisjoint(dropped)), kept
    other.constants = (*space.constants, node(len(dropped) * LOG_NORMAL_AREA))
    other.axes = sorted((x for x in space.axes if x.coordinate not in dropped), key=lambda x: x.coordinate in kept)
    return other


@lru_cache(maxsize=256)
def normal_part(formula: Node, noises: frozenset[Node]) -> tuple[Node, Node, Node] | None:
    """Return the one linear combination through which a formula feels the noises, with its mean and its sd."""

    def is_linear(part: Node) -> bool:
        return degree(part, noises) <= 1

    parts = [
        part for part in in_order([formula], lambda part: not is_linear(part)) if is_linear(part) and part.free & noises
    ]
    if len(parts) != 1:
        return None
    variance = sum((square(slope(parts[0], x)) for x in sorted(noises, key=repr)), ZERO)
    return parts[0], substitute(parts[0], dict.fromkeys(noises, ZERO)), _smooth(sqrt(variance))
