"""The coordinates in which a posterior is integrated.

Each continuous parameter becomes a coordinate on the whole real line: the log of its distance from its one bound,
or the log-odds of its place between two. Bounds come from the prior and from the data, so a cliff in the density
becomes an end of the line.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import between, both, maximum, minimum, near, where
from gridbayes.algebra.calculus import straight_line
from gridbayes.algebra.functions import exp, log, log_inv_logit
from gridbayes.algebra.node import INFINITY, ONE, ZERO, Node, Range, node, scalar, variable
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.rows import addends, row_max
from gridbayes.algebra.substitute import substitute, substitute_all
from gridbayes.model.factors import Condition, Factor
from gridbayes.model.inputs import Inputs
from gridbayes.model.structure import Parameter, Structure

# How far a coordinate is followed. A log coordinate gets so far because gamma(1e-6, 1) has mass at exp(-1e7).
PLAIN_REACH = 1e100
LOG_REACH = 1e9
NEARBY = 100.0


class Axis(NamedTuple):
    """One parameter's coordinate. `place` is the parameter as a formula in coordinates.

    `low` and `high` are its bounds, `start` and `stride` a typical coordinate and spread under the prior.
    A discrete parameter is its own coordinate.
    """

    parameter: Parameter
    coordinate: Node
    place: Node
    low: Node
    high: Node
    start: Node
    stride: Node
    reach: float


class Block(NamedTuple):
    """Parameters that must be integrated together, and the factors that involve them."""

    structure: Structure
    names: tuple[str, ...]

    @property
    def parameters(self) -> list[Parameter]:
        return [self.structure.parameters[name] for name in self.names]

    @property
    def may_be_improper(self) -> bool:
        return bool(self.structure.targets) or not all(p.prior.distribution.proper for p in self.parameters)

    @property
    def factors(self) -> list[Factor]:
        leaves = {parameter.leaf for parameter in self.parameters}
        own = [parameter.factor for parameter in self.parameters]
        return own + [factor for factor in self.structure.likelihood if factor.free & leaves]


@lru_cache(maxsize=128)
def blocks_of(structure: Structure) -> tuple[Block, ...]:
    """Return the sets of parameters that are independent of each other given the data."""
    linked = {parameter.leaf: {parameter.leaf} for parameter in structure.parameters.values()}
    ties = [parameter.factor.free | {parameter.leaf} for parameter in structure.parameters.values()]
    ties += [
        parameter.leaf.free.union(*(end.free for end in parameter.prior.distribution.support()))
        for parameter in structure.parameters.values()
    ]
    for tie in [*ties, *(factor.free for factor in structure.likelihood)]:
        joined = set().union(*(linked[leaf] for leaf in tie))
        linked |= dict.fromkeys(joined, joined)
    groups = {
        tuple(name for name, other in structure.parameters.items() if other.leaf in linked[parameter.leaf]): None
        for parameter in structure.parameters.values()
    }
    return tuple(Block(structure, names) for names in groups)


class Ends(NamedTuple):
    """A parameter's tightest fixed bounds, and those that move with earlier parameters."""

    low: Node
    high: Node
    moving_lows: tuple[Node, ...] = ()
    moving_highs: tuple[Node, ...] = ()


class Space:
    """A block's log density as a formula in coordinates.

    Attributes:
        terms: Their sum is the log density where `allowed` holds. It leaves out `constants`, which the data fixes.
        prior_terms: Those of the terms that the priors and the Jacobians give.
        noises: The coordinates that are standard normal whatever the others are, in a non-centred form.
        places: Each parameter's formula in coordinates.
    """

    def __init__(self, block: Block, ends: tuple[Ends, ...], centred: tuple[str, ...]) -> None:
        self.block = block
        self.axes: list[Axis] = []
        self.noises: frozenset[Node] = frozenset()
        self.places: dict[Node, Node] = {}
        limits = limits_of(block)
        stretches, kept_inside = [], []
        for parameter, (low, high, moving_lows, moving_highs) in zip(block.parameters, ends, strict=True):
            for end in [] if parameter.discrete else moving_lows:
                low = maximum(low, substitute(end, self.places))
            for end in [] if parameter.discrete else moving_highs:
                high = minimum(high, substitute(end, self.places))
            axis, stretch = self._axis(parameter, low, high, parameter.name in centred)
            self.axes.append(axis)
            self.places[parameter.leaf] = axis.place
            stretches.append(stretch)
            if parameter.name in centred:  # Its far bounds are no longer kept by its coordinate.
                lows, highs = (
                    substitute_all(limits.ends[parameter.name][0], self.places),
                    substitute_all(limits.ends[parameter.name][1], self.places),
                )
                kept_inside += [axis.place >= end for end in lows] + [axis.place <= end for end in highs]
        terms = substitute_all([term for factor in block.factors for term in factor.terms], self.places)
        parts = [part for term in [*terms, *stretches] for part in addends(term)]
        self.terms = tuple(part for part in parts if part.free)
        priors = terms[: sum(len(parameter.factor.terms) for parameter in block.parameters)]
        self.prior_terms = frozenset(part for term in [*priors, *stretches] for part in addends(term))
        self.constants = tuple(part for part in parts if not part.free)
        self.allowed = both(*substitute_all([c.in_all_rows for c in limits.conditions], self.places), *kept_inside)

    def _axis(self, parameter: Parameter, low: Node, high: Node, centred: bool) -> tuple[Axis, Node]:
        """Return a parameter's axis, and the log of the rate at which the parameter moves with its coordinate."""
        typical, spread = substitute_all(parameter.prior.distribution.typical(), self.places)
        if parameter.discrete:
            return Axis(parameter, parameter.leaf, parameter.leaf, low, high, typical, spread, 2.0**53), ZERO
        u = variable(f"coordinate\n{parameter.name}")
        centre = ZERO
        if centred:
            centre, spread = scalar(f"centre\n{parameter.name}"), scalar(f"spread\n{parameter.name}")
            typical = centre
        lowest, highest = (end if end in (INFINITY, -INFINITY) else end - centre for end in (low, high))
        typical, stride, reach = typical - centre, ONE, LOG_REACH
        if low is -INFINITY and high is INFINITY:
            offset, stretch, start, stride, reach = u, ZERO, typical, spread, PLAIN_REACH
        elif high is INFINITY:
            offset, stretch, start = near(lowest, exp(u)), u, log(maximum(typical - lowest, spread))
        elif low is -INFINITY:
            offset, stretch, start = near(highest, -exp(-u)), -u, -log(maximum(highest - typical, spread))
        else:
            offset, start = between(lowest, highest, u), log(typical - lowest) - log(highest - typical)
            stretch = log(highest - lowest) + log_inv_logit(u) + log_inv_logit(-u)
        return Axis(parameter, u, near(centre, offset), low, high, start, stride, reach), stretch


class _Limits(NamedTuple):
    ends: dict[str, tuple[list[Node], list[Node]]]  # each parameter's lower bounds and upper bounds
    conditions: list[Condition]  # those that no bound takes care of


@lru_cache(maxsize=128)
def limits_of(block: Block) -> _Limits:
    ends: dict[str, tuple[list[Node], list[Node]]] = {}
    for parameter in block.parameters:
        low, high = parameter.prior.distribution.support()
        ends[parameter.name] = (_pieces(low, ops.MAXIMUM), _pieces(high, ops.MINIMUM))
    left = []
    for condition in (c for factor in block.factors for c in factor.conditions if c.holds.free):
        # The last of its parameters is bounded, so that a bound only ever depends on earlier ones.
        parameter = next(p for p in reversed(block.parameters) if p.leaf in condition.holds.free)
        lows, highs, settled = _bounds(condition, parameter.leaf)
        ends[parameter.name][0].extend(lows)
        ends[parameter.name][1].extend(highs)
        if not settled or parameter.discrete:
            left.append(condition)
    return _Limits(ends, left)


def _pieces(end: Node, joined_by: object) -> list[Node]:
    if end in (INFINITY, -INFINITY):
        return []
    return (
        [piece for arg in end.args for piece in _pieces(arg, joined_by)] if end.args and end.op is joined_by else [end]
    )


def _bounds(condition: Condition, x: Node) -> tuple[list[Node], list[Node], bool]:
    """Return the lower and upper bounds that a condition puts on `x`, and whether they say all that it says."""
    if condition.holds.op not in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE):
        return [], [], False
    margin = condition.holds.args[0]
    line = straight_line(margin, x)
    if line is None or line[0] is not x or line[1].free or (line[2].free and line[1].value is None):
        return [], [], False
    _, gradient, intercept = line
    if margin.range.low >= 0 and gradient.value is not None:
        return [], [], True
    root = -intercept / gradient
    low, high = where(gradient > 0, root, -INFINITY), where(gradient < 0, root, INFINITY)
    if condition.rows is not None:
        low, high = row_max(condition.rows, low), -row_max(condition.rows, -high)
    return _pieces(low, None), _pieces(high, None), gradient.value is not None or gradient.range.positive


def space_of(block: Block, inputs: Inputs) -> Space:
    """Return the space for this data."""
    ends, centred, ranges = [], [], dict[Node, Range]()
    for parameter in block.parameters:
        name, (lows, highs) = parameter.name, limits_of(block).ends[parameter.name]
        centre, distance = inputs.get(f"centre\n{name}", 0.0), NEARBY * inputs.get(f"spread\n{name}", math.inf)
        low, least = _tightest([end for end in lows if not end.free], inputs, 1, centre - distance)
        high, most = _tightest([end for end in highs if not end.free], inputs, -1, centre + distance)
        # A moving bound that never passes the fixed one would only make a smooth density look kinked.
        moving_lows = tuple(end for end in lows if end.free and not _range_of(end, ranges).high <= least)
        moving_highs = tuple(end for end in highs if end.free and not _range_of(end, ranges).low >= most)
        ends.append(Ends(low, high, moving_lows, moving_highs))
        ranges[parameter.leaf] = Range(least, most)
        centred += [name] * math.isfinite(distance)
    return _space(block, tuple(ends), tuple(centred))


def recentred(inputs: Inputs, name: str, centre: float, spread: float) -> Inputs:
    """Return inputs whose space carries a parameter as `centre` plus an offset, and sets its distant bounds aside.

    That is for a posterior so narrow, like 1e9 ± 0.001, that doubles can hardly tell its values apart.
    """
    return inputs.plus({f"centre\n{name}": np.float64(centre), f"spread\n{name}": np.float64(spread)})


def _range_of(end: Node, ranges: dict[Node, Range]) -> Range:
    return substitute(
        end, {leaf: variable(f"within\n{leaf.name}", ranges[leaf]) for leaf in end.free & ranges.keys()}
    ).range


def _tightest(ends: Sequence[Node], inputs: Inputs, side: int, beyond: float) -> tuple[Node, float]:
    """Return the tightest bound on one side that is nearer than `beyond`, and its value."""
    best, best_value = -side * INFINITY, side * beyond
    for end, value in zip(ends, evaluate(ends, inputs), strict=True):
        if side * value > best_value:
            best, best_value = end, side * value
    # A bound of exactly 0 or 1 is worth naming as such: logs of the parameter then stay exact.
    reached = float(side * best_value) if best is not -side * INFINITY else -side * math.inf
    return node(reached) if reached in (0, 1) else best, reached


_space = lru_cache(maxsize=128)(Space)
