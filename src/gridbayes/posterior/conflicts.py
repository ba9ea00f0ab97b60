"""Notes on a prior that conflicts with the data, or whose hard limit shapes the answer.

They come with every summary, so they are read from what the fit has already worked out, and most priors are cleared
by a few comparisons.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import equal
from gridbayes.algebra.node import Node, apply, node
from gridbayes.algebra.program import compiled, evaluate
from gridbayes.algebra.substitute import substitute
from gridbayes.distributions import family_names
from gridbayes.distributions.base import REAL
from gridbayes.engine.solution import Masses
from gridbayes.model.angles import angles_of
from gridbayes.model.bound import BoundModel
from gridbayes.model.factors import Condition
from gridbayes.model.space import blocks_of
from gridbayes.model.structure import Parameter, Structure
from gridbayes.posterior.solver import Solver

LEVELS, NORMAL_WIDTH = (0.025, 0.5, 0.975), 3.92
CONFLICT, SUSPICIOUS = 3.0, 2.2  # in sds of how far the prior expects the data to move it
LEAST_LEARNT = 0.05  # of the prior's variance. Where the data says less, any move would pass for a large one.
# A limit is close if it cuts a normal within about 2 sds of its peak. Room is a share of the posterior's width.
CLOSE, ROOM = 0.2, 0.1
FEW_HYPOTHESES = 20
_LIMITS = {"uniform": ("lo", "hi"), "log_uniform": ("lo", "hi"), "discrete_range": ("lo", "hi"), "pareto": ("ymin", "")}
_LEVEL = {"uniform", "log_uniform", "discrete_range", "flat"}

Marks = tuple[float, float, float]


class _Watch(NamedTuple):
    """A parameter whose prior is fixed. `limits` has the sides, 0 or 1, on which it has a limit that was chosen."""

    parameter: Parameter
    has_a_peak: bool
    limits: tuple[int, ...]
    numbers: tuple[Node, ...]


def prior_notes(model: BoundModel, solver: Solver) -> list[str]:
    """Return the notes for the parameters that `solver` has. A model with groups has more."""
    notes, angles = [], angles_of(model.structure, model.inputs)
    for parameter, has_a_peak, limits, numbers in _watches(model.structure, solver.model.structure):
        known = [x.value for x in numbers if x.value is not None]
        low, high, centre, spread = known if len(known) == 4 else map(float, evaluate(numbers, model.inputs))
        marks, name, text = _marks(solver, parameter.leaf), parameter.name, parameter.prior.statement.value.span.text
        if name in angles:  # Its ends are no limits, and marks on both sides of them say nothing of where it lies.
            has_a_peak, limits = has_a_peak and marks[2] - marks[0] < (high - low) / 2, ()
        upward = marks[1] > centre
        suspect = has_a_peak and _may_conflict(marks, centre, spread or 1.0, high if upward else low)
        if suspect and _conflicts(solver, parameter, marks, upward):
            notes.append(
                f"The prior of `{name}` conflicts with the data, which points far {'above' if upward else 'below'} "
                f"what `{text}` expects. Check the prior and the data's units, and see `sensitivity`."
            )
        sides = limits if not parameter.discrete or high - low > FEW_HYPOTHESES else ()
        if cuts := [side for side in sides if _presses(model, solver, parameter, marks, side, (low, high)[side])]:
            ends = " and ".join(f"{('lower', 'upper')[side]} limit of {(low, high)[side]:g}" for side in cuts)
            notes.append(
                f"The prior's {ends} {'are' if len(cuts) > 1 else 'is'} shaping the answer: the posterior of `{name}` "
                "is cut off there. If it can lie beyond, widen the prior."
            )
    return notes


@lru_cache(maxsize=128)
def _watches(whole: Structure, structure: Structure) -> list[_Watch]:
    watches, heard = [], frozenset().union(*(factor.free for factor in structure.likelihood))
    for block in blocks_of(structure):
        for parameter in block.parameters if any(p.leaf in heard for p in block.parameters) else ():
            prior, ends = parameter.prior, parameter.prior.distribution.support()
            numbers = (*ends, *prior.distribution.typical())
            if prior.family == "choice" or any(x.free for x in (*numbers, *(x.node for x in prior.given.values()))):
                continue
            names = zip(("lower", "upper"), _LIMITS.get(prior.family, ("", "")), strict=True)
            limits = [side for side, pair in enumerate(names) if not prior.given.keys().isdisjoint(pair)]
            if not _is_a_location(whole, parameter.leaf):  # A scale or a rate ends at 0, and a probability at 1 too.
                limits = [side for side in limits if (ends[0].value, ends[side].value) != (0, side)]
            has_a_peak = prior.family in set(family_names()) - _LEVEL
            if has_a_peak or limits:
                watches.append(_Watch(parameter, has_a_peak, tuple(limits), numbers))
    return watches


def _is_a_location(structure: Structure, leaf: Node) -> bool:
    """Say whether a parameter goes only into arguments that may be any number."""
    for drawn in [*(p.prior for p in structure.parameters.values()), *(x.drawn for x in structure.observations)]:
        free = {x.name for x in getattr(drawn.distribution, "base", drawn.distribution).arguments if x.domain is REAL}
        if any(leaf in given.node.free for name, given in drawn.given.items() if name not in free):
            return False
    observed = {id(seen.factor) for seen in structure.observations}
    return not any(leaf in factor.free for factor in structure.likelihood if id(factor) not in observed)


def _marks(solver: Solver, leaf: Node) -> Marks:
    """Return about the posterior's quantiles at `LEVELS`."""
    if (law := solver.laws.get(leaf)) is not None:
        reach = 2 * sd if math.isfinite(sd := law.sd()) else 2 * law.width
        return law.centre - reach, law.centre, law.centre + reach
    from gridbayes.engine.lines.single import Single

    solution = solver.solution(leaf)
    if isinstance(solution, Single):
        panels, member = solution.panels, np.zeros(3, dtype=np.intp)
        t = _quantiles(panels.nodes.ravel(), (panels.density * panels.rule.weights).ravel())
        (found,) = panels.line.values((solution.space.places[leaf],), member, panels.frame.coordinate(member, t))
    elif solver.model.structure.parameters[str(leaf.name)].discrete:
        masses = solution.law(leaf)
        assert isinstance(masses, Masses)
        found = masses.values[np.searchsorted(np.cumsum(masses.probabilities)[:-1], LEVELS)]
    else:
        from gridbayes.engine.fields.joint import Joint

        assert isinstance(solution, Joint)
        (values,), weights = solution.sample((solution.space.places[leaf],))
        heavy = np.flatnonzero(weights > 0.02 * weights.mean())
        order = heavy[np.argsort(values[heavy])]
        found = _quantiles(values[order], weights[order])
    low, middle, high = sorted(found.tolist())
    return low, middle, high


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    running = np.cumsum(weights)
    return np.asarray(np.interp(LEVELS, (running - weights / 2) / running[-1], values))


def _surprise(low: float, middle: float, high: float) -> float:
    """Return how far a standard normal prior has moved, in sds of the move that it expects (exact for normal data)."""
    left = min((high - low) / NORMAL_WIDTH, 1)
    return abs(middle) / math.sqrt(max(1 - left * left, LEAST_LEARNT))


def _may_conflict(marks: Marks, centre: float, spread: float, end: float) -> bool:
    """Clear most priors without their cdf. Towards the `end` of a support, a cube root makes a prior nearly normal."""
    low, middle, high = ((x - centre) / spread for x in marks)
    if math.isfinite(room := end - centre) and room:
        if (left := (end - marks[1]) / room) < 0.02:
            return True
        middle = 3 * (1 - left ** (1 / 3)) * room / spread
    return _surprise(low, middle, high) > SUSPICIOUS


def _conflicts(solver: Solver, parameter: Parameter, marks: Marks, upward: bool) -> bool:
    """Say so on the scale that makes the prior a standard normal, unless it is level or rises towards the data."""
    from statistics import NormalDist

    distribution, leaf = parameter.prior.distribution, parameter.leaf

    def at(formula: Node, points: list[float]) -> np.ndarray:
        (values,) = compiled((formula,), (leaf,)).bind(solver.model.inputs)(np.array(points))
        return np.broadcast_to(values, len(points))

    # One step back from the middle towards the prior's own centre
    step = (marks[2] - marks[1] + parameter.discrete) * 0.01 + 1e-9 * abs(marks[1])
    back = marks[1] + (-1 if upward else 1) * (math.ceil(step) if parameter.discrete else step)
    here, before = at(distribution.log_density(leaf), [marks[1], back])
    if not here < before:
        return False
    from gridbayes.distributions.censoring import log_above, log_below

    law = solver.laws.get(leaf)
    exact = [law.quantile(level) for level in LEVELS] if law else marks
    points = [rough if x is None else float(x) for x, rough in zip(exact, marks, strict=True)]
    tails = np.exp(at((log_above if upward else log_below)(distribution, leaf), points))
    tails += 0.5 * np.exp(at(distribution.log_density(leaf), points)) if parameter.discrete else 0.0
    scores = sorted(map(NormalDist().inv_cdf, np.clip(np.nan_to_num(tails, nan=0.5), 1e-300, 1 - 1e-16).tolist()))
    return bool(scores[1] < 0 and _surprise(*scores) > CONFLICT)


def _presses(model: BoundModel, solver: Solver, parameter: Parameter, marks: Marks, side: int, limit: float) -> bool:
    """Say whether the posterior reaches a limit, and the rest of the model would let it go on past it."""
    in_logs = parameter.prior.family == "log_uniform"
    low, middle, high, end = (math.log(x) if in_logs else x for x in (*marks, limit))
    outer, outward = (high, 1) if side else (low, -1)
    if outward * (end - outer) > CLOSE * outward * (outer - middle):
        return False
    room = max(math.ceil(ROOM * (high - low)), 1) if parameter.discrete else ROOM * (high - low)
    beyond = float(np.exp(end + outward * room)) if in_logs else end + outward * room
    structure, leaf = model.structure, parameter.leaf
    others = {p.leaf for p in solver.model.structure.parameters.values()} - {leaf}

    def moved(formula: Node) -> Node:
        middles = {x: node(_marks(solver, x)[1]) for x in formula.free & others}
        return substitute(formula, middles | {leaf: node(beyond)})

    # What the prior's own limits ensure has been left out of the model's conditions, so the domains are asked again.
    conditions = []
    for drawn, factor in [*(p[1:] for p in structure.parameters.values()), *(x[1:] for x in structure.observations)]:
        if factor is parameter.factor:
            continue
        conditions += [c._replace(holds=moved(c.holds)) for c in factor.conditions if leaf in c.holds.free]
        for argument in getattr(drawn.distribution, "base", drawn.distribution).arguments:
            if leaf in (given := drawn.given[argument.name].node).free:
                demands = argument.domain.contains(moved(given)), equal(apply(ops.IS_NAN, moved(given)), 0)
                conditions += [Condition(holds, factor.span, "", rows=factor.rows) for holds in demands]
    asked = [c.in_all_rows for c in conditions if not c.holds.free and (c.rows is not None or not c.holds.columns)]
    return all(evaluate(asked, model.inputs)) if asked else True
