"""Averages over a posterior, each by the cheapest rule that is exact enough for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.functions import exp
from gridbayes.algebra.node import ZERO, Node, node
from gridbayes.algebra.substitute import substitute
from gridbayes.engine.counts.cells import Cells
from gridbayes.engine.fields.collapsed import Collapsed
from gridbayes.engine.fields.joint import Joint
from gridbayes.engine.fields.netted import Netted
from gridbayes.engine.fields.several import on_a_lattice
from gridbayes.engine.formulas import placed
from gridbayes.engine.independent import Independent
from gridbayes.engine.lines.panels import Panels
from gridbayes.engine.lines.single import Single
from gridbayes.engine.solution import Masses, Solution
from gridbayes.errors import LimitError
from gridbayes.estimate import Array, Indices, Measured
from gridbayes.posterior.groups.cloud import Cloud, cloud_of, condensed
from gridbayes.posterior.laws import discrete, quantiles
from gridbayes.posterior.prediction.rules import (
    PICTURE,
    Aim,
    Cases,
    Integrand,
    Rule,
    across,
    along,
    cloud_along,
    merged,
    on_nodes,
    thinned,
)
from gridbayes.posterior.solver import Solver
from gridbayes.work import FIRST_BUDGET, REFINEMENT_BUDGET, Meter, OverBudgetError, TooManyNodesError, metered

MANY_CASES = 40
FEW_PANELS = 30
FEW_NODES = ((4, 6), (6, 9), (9, 13))  # along each axis of a condensed lattice, and of the one that it is judged by
# For each level of a lattice, how many times too large an error may be for it to be tried, and not lines at once.
REACHES = (math.inf, 3000.0, 100.0)
OBSTACLE = "the average over the posterior does no better within the work allowed"


class Attempt(NamedTuple):
    """A rule that is made when first needed, for the cases whose error is at most `reach` times too large."""

    rule: Callable[[], Rule | None]
    reach: float = math.inf


class Averager(ABC):
    """`alone` says that one parameter is integrated, so that even a tiny average can be right to a share of itself."""

    tolerance: float
    alone = False
    has_all_moments = False  # whether a formula's moments come for all groups at once
    _meter: Meter

    @abstractmethod
    def attempts(self, integrand: Integrand, cases: Cases, aim: Aim) -> Iterator[Attempt]: ...

    @abstractmethod
    def typical(self, group: Indices, count: int) -> dict[Node, Array]:
        """Return `count` values of each parameter that are spread like its posterior, in a row for each group."""

    @abstractmethod
    def solver_for(self, formula: Node, group: int) -> tuple[Solver, dict[Node, Node]]:
        """Return an ordinary model that has a group's posterior, and its names for the formula's parameters."""

    def moments(self, formula: Node, group: int, allowed: tuple[float, float]) -> Measured:
        """Return a formula's mean and sd with about the errors that are allowed. One that does not exist is NaN."""
        solver, names = self.solver_for(formula, group)
        return moments_of(solver, substitute(formula, names), allowed)

    def lowest(self, formula: Node, group: int) -> tuple[float, float]:
        """Return the lowest value that a formula can take, and its error, which is infinite if it is not known."""
        solver, names = self.solver_for(formula, group)
        formula = substitute(formula, names)
        law, level = solver.solution(formula).law(formula), np.zeros(1)
        (value,), (error,) = (
            discrete.quantiles(law, level)
            if isinstance(law, Masses)
            else quantiles.quantiles(law, np.zeros(1, dtype=np.intp), level)
        )
        return (0.0, math.inf) if math.isnan(value) else (float(value), float(error))

    def alike(self, group: Indices) -> Indices:
        """Return for each group one whose posterior is the same."""
        return group

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        """Count all the averages that one answer takes against one budget."""
        try:
            with np.errstate(all="ignore"), metered(what) as self._meter:
                yield
        except OverBudgetError:
            raise LimitError(
                f"Working out {what} takes more than the work allowed. Ask about fewer rows or groups at a time."
            ) from None

    def average(self, integrand: Integrand, cases: Cases, aim: Aim) -> Measured:
        value, (error, excess) = np.full(cases.size, np.nan), np.full((2, cases.size), np.inf)
        meter = self._meter
        for make, reach in self.attempts(integrand, cases, aim) if cases.size else ():
            answered = excess < np.inf
            if (excess <= 1).all() or (meter.spent > REFINEMENT_BUDGET and answered.all()):
                break
            if not len(short := np.flatnonzero((excess > 1) & (excess <= reach))):
                continue
            # What is left of the budget for a first answer is kept for the averages that are still to come.
            meter.limit = meter.spent + REFINEMENT_BUDGET if answered.all() else FIRST_BUDGET
            with suppress(OverBudgetError if answered.all() else TooManyNodesError):
                if (rule := make()) is not None:
                    found = rule(integrand, cases.take(short))
                    allowed = aim.share * np.maximum(np.abs(found.value), aim.floor * cases.unit[short])
                    share = found.error / (allowed + 1e-305)
                    kept = short[better := share < excess[short]]
                    value[kept], error[kept], excess[kept] = found.value[better], found.error[better], share[better]
            meter.limit = FIRST_BUDGET
        return Measured(value, error)


def moments_of(solver: Solver, formula: Node, allowed: tuple[float, float]) -> Measured:
    """Return the engine's mean and sd of a formula, refined until their errors are those allowed or work runs out."""
    solution: Solution | None = solver.solution(formula)
    best, least = Measured(np.zeros(2), np.full(2, np.inf)), math.inf
    with metered("a moment") as meter, suppress(OverBudgetError):
        while solution is not None and least > 1:
            try:
                found = Measured(*np.hstack(solution.moments(formula)))
            except TooManyNodesError:
                solution = solution.instead
                continue
            if (share := np.where(np.isnan(found.value), 0.0, found.error / allowed).max()) <= least:
                best, least = found, share
            meter.limit, solution = REFINEMENT_BUDGET, solution.finer if least > 1 else None
    return best


class OverSolution(Averager):
    """For the parameters in `formula`, of a model with no groups. `heading` is what lines are laid across.

    If `solver` has a new group's parameters beside the model's own, `plain` is the same without them.
    """

    def __init__(self, solver: Solver, formula: Node, heading: Node, plain: Solver | None = None) -> None:
        self._plain = plain or solver
        self._solver, self._heading, self._block = solver, heading, solver.block_of(formula)
        self.tolerance, self.alone = solver.tolerance_of(self._block), len(self._block.names) <= 1
        self._leaves = [parameter.leaf for parameter in self._block.parameters if parameter.leaf in formula.free]
        self._clouds: dict[Solution, Cloud] = {}
        self._few: dict[tuple[int, int], Cloud | None] = {}

    @cached_property
    def _solution(self) -> Solution:
        solution = self._solver.solved(self._block)
        solution = solution._joint if isinstance(solution, Independent) else solution
        return solution.whole if isinstance(solution, Collapsed) else solution

    def solver_for(self, formula: Node, group: int) -> tuple[Solver, dict[Node, Node]]:
        known = all(x.name in self._plain.model.structure.parameters for x in formula.free)
        return self._plain if known else self._solver, {}

    def attempts(self, integrand: Integrand, cases: Cases, aim: Aim) -> Iterator[Attempt]:
        solution = self._solution
        smooth = all(map(integrand.is_smooth_in, self._leaves))
        if cases.size >= MANY_CASES and smooth:
            yield from (Attempt(partial(self._on_few_nodes, sizes)) for sizes in FEW_NODES)
        if isinstance(solution, Single):
            if smooth and len(solution.panels.density) <= FEW_PANELS:
                yield Attempt(lambda: self._on_panels)
            yield Attempt(lambda: partial(_along_single, solution, aim))
        elif isinstance(solution, Joint):
            yield from self._joint_attempts(solution, integrand.tilt is ZERO, aim)
        elif isinstance(solution, Cells) or not self._leaves:
            yield Attempt(lambda: self._on_cells(solution))
            yield Attempt(lambda: None if solution.finer is None else self._on_cells(solution.finer))
        elif integrand.tilt is ZERO:
            yield Attempt(lambda: partial(_one_by_one, solution))

    def _joint_attempts(self, solution: Joint, untilted: bool, aim: Aim) -> Iterator[Attempt]:
        def by_lines(finer: Solution | None) -> Rule | None:
            return across(finer, self._heading, aim) if isinstance(finer, Joint) else None

        def at(level: int, rule: Callable[[Solution | None], Rule | None]) -> Callable[[], Rule | None]:
            return lambda: rule(_finer(solution, level))

        if isinstance(solution, Netted):
            reaches = REACHES if untilted else (math.inf, 30.0)
            if aim is PICTURE:
                yield Attempt(lambda: self._on_lattice(solution, thinned))
            yield from (Attempt(at(level, self._on_lattice), reach) for level, reach in enumerate(reaches))
        elif not untilted:
            yield Attempt(lambda: self._on_lattice(self._lattice))
        if untilted:
            yield from (Attempt(at(level, by_lines)) for level in range(4))
            yield Attempt(lambda: by_lines(solution.instead))

    @cached_property
    def _on_panels(self) -> Rule:
        solution = self._solution
        assert isinstance(solution, Single)
        cloud = cloud_along(solution.panels, {leaf: solution.space.places[leaf] for leaf in self._leaves})
        return on_nodes(cloud, float(solution.panels.total_error[0]), self._solver.model.inputs)

    def _on_lattice(
        self, solution: Solution | None, change: Callable[[Cloud], Cloud] = lambda cloud: cloud
    ) -> Rule | None:
        if not isinstance(solution, Netted):
            return None
        if solution not in self._clouds:
            self._clouds[solution] = cloud_of(solution, self._leaves)
        return on_nodes(change(self._clouds[solution]), solution.net.left_out, self._solver.model.inputs)

    @cached_property
    def _lattice(self) -> Netted | None:
        """The posterior on a lattice, provided that this finds the same mass as the fit did."""
        solution = self._solution
        if isinstance(solution, Netted) or not self._leaves:
            return solution if isinstance(solution, Netted) else None
        found = on_a_lattice(self._block, self._solver.model.inputs, self.tolerance)
        if found is None:
            return None
        own, fitted = found.log_mass, solution.log_mass
        return found if abs(own.value - fitted.value)[0] <= (own.error + fitted.error)[0] else None

    def _on_few_nodes(self, sizes: tuple[int, int]) -> Rule | None:
        if (lattice := self._lattice) is None:
            return None
        if sizes not in self._few:
            coarse, fine = (condensed(lattice, self._leaves, size) for size in sizes)
            self._few[sizes] = merged(coarse, fine, caution=0.25)
        cloud = self._few[sizes]
        return None if cloud is None else on_nodes(cloud, lattice.net.left_out, self._solver.model.inputs)

    def _on_cells(self, solution: Solution) -> Rule:
        if not isinstance(solution, Cells) and self._leaves:
            return partial(_one_by_one, solution)
        return on_nodes(self._cells(solution), getattr(solution, "unlisted", 0.0), self._solver.model.inputs)

    def _cells(self, solution: Solution) -> Cloud:
        if not isinstance(solution, Cells):
            return Cloud({}, np.eye(5, 1))
        kept = np.flatnonzero(solution.weights)
        rows = np.vstack([solution.weights[kept], solution.errors[kept], np.zeros((3, len(kept)))])
        values = solution.values_of(*self._leaves)
        return Cloud({leaf: x[kept] for leaf, x in zip(self._leaves, values, strict=True)}, rows)

    def typical(self, group: Indices, count: int) -> dict[Node, Array]:
        solution = self._solution
        if isinstance(solution, Single):
            values = typical_along(solution.panels, [solution.space.places[x] for x in self._leaves], count)
        elif isinstance(solution, Joint):
            values, weights = solution.sample(tuple(solution.space.places[x] for x in self._leaves))
            values = [x[_evenly(weights, count)] for x in values]
        elif self._leaves:
            laws = [solution.law(leaf) for leaf in self._leaves]
            values = [law.values[_evenly(law.probabilities, count)] for law in laws if isinstance(law, Masses)]
        else:
            values = []
        return {x: np.broadcast_to(row, (len(group), count)) for x, row in zip(self._leaves, values, strict=True)}


def typical_along(panels: Panels, formulas: list[Node], count: int) -> list[Array]:
    """Return formulas at nodes that share each member's mass about evenly."""
    running = np.cumsum((panels.density * panels.rule.weights).ravel())
    members = np.arange(panels.size)
    t = panels.nodes.ravel()[np.searchsorted(running, members[:, None] + (np.arange(count) + 0.5) / count)]
    return panels.line.values(tuple(formulas), members, panels.frame.coordinate(members, t))


def _evenly(weights: Array, count: int) -> Indices:
    running = np.cumsum(weights)
    return np.asarray(np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1]))


def _finer(solution: Solution | None, levels: int) -> Solution | None:
    for _ in range(levels):
        solution = solution and solution.finer
    return solution


def _along_single(solution: Single, aim: Aim, integrand: Integrand, cases: Cases) -> Measured:
    in_space = integrand.with_each(lambda formula: placed(formula, solution.space))
    return along(solution.panels, np.zeros(cases.size, dtype=np.intp), in_space, cases, aim.effort, aim.floor)


def _one_by_one(solution: Solution, integrand: Integrand, cases: Cases) -> Measured:
    """Return averages from a solution that has no nodes to lend, such as one of too many counts to list."""
    formula, found = integrand.factor * exp(integrand.log_size), np.empty((2, cases.size))
    for case in range(cases.size):
        numbers = {x: node(values[case]) for x, values in cases.held.items()}
        found[:, case] = np.ravel(solution.moments(substitute(formula, numbers))[0])
    return Measured(*found)
