"""Questions about several parameters, as averages over lines.

A strategy supplies lines through the posterior and their weights. Each line is cut at the question's boundary, so
what is averaged is smooth.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from gridbayes.algebra.calculus import slope
from gridbayes.algebra.functions import absolute
from gridbayes.algebra.node import ZERO, Node
from gridbayes.algebra.program import evaluate
from gridbayes.engine.counts.cells import Cells, Listing
from gridbayes.engine.fields.field import Field, switches_among
from gridbayes.engine.formulas import anchored, is_stepwise, masses_of_steps, placed
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.moments import mean_and_sd
from gridbayes.engine.lines.refine import Integrals
from gridbayes.engine.lines.spread import Sample, Spread
from gridbayes.engine.solution import Masses, Shape, Solution
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured
from gridbayes.model.space import PLAIN_REACH
from gridbayes.work import dot

OUTLINE_STEPS = 25

# From a formula's course along some lines, the numbers of lines and a request for each, to what is to be averaged.
Measure = Callable[[Course, Indices, Indices], Measured]


class Joint(Solution):
    """A posterior with at least one continuous parameter. `listing` has its discrete cells, if any."""

    costly = True
    smooth_errors = False

    def __init__(self, field: Field, listing: Listing | None, tolerance: float) -> None:
        self.field, self.space, self.listing, self.tolerance = field, field.space, listing, tolerance

    @abstractmethod
    def average(self, formula: Node, measure: Measure, count: int, unit: float | None = None) -> Measured:
        """Return `count` averages over lines that cross the formula's contours.

        What is averaged is a probability, or else a density that is typically about 1 / `unit`.
        """

    @abstractmethod
    def sample(self, formulas: tuple[Node, ...]) -> tuple[list[Array], Array]:
        """Return formulas at weighted nodes, and the weights."""

    @abstractmethod
    def powers(self, formula: Node, pivot: float) -> Integrals:
        """Return the expected value of (formula - pivot) and of its square."""

    @abstractmethod
    def cell_masses(self) -> Measured:
        """Return the log mass of each cell of the listing."""

    def _only_discrete(self, formula: Node) -> bool:
        return not placed(formula, self.space).free.intersection(self.field.coordinates)

    def _discrete_part(self, formula: Node) -> Cells | None:
        """Return the posterior of the discrete parameters, if the formula involves no others."""
        if self.listing is None or not self._only_discrete(formula):
            return None
        height, noise = self.cell_masses()
        return Cells(self.space, self.field.inputs, self.listing._replace(height=height, noise=noise), 0.0)

    def probability(self, event: Node) -> Measured:
        if (cells := self._discrete_part(event)) is not None:
            return cells.probability(event)
        found = self.average(placed(event, self.space), lambda course, line, _: course.probability(line), 1)
        return Measured(np.clip(found.value, 0, 1), found.error)

    def moments(self, formula: Node) -> list[Measured]:
        if (cells := self._discrete_part(formula)) is not None:
            return cells.moments(formula)
        anchor, sign, rest = anchored(placed(formula, self.space), False)
        (values,), weights = self.sample((rest,))
        offset = np.array(evaluate((anchor,), self.field.inputs), dtype=float)
        # About the mean, so that its error does not leak into the sd's. Light nodes are left out: there may be none.
        heavy = np.flatnonzero(weights > 1e-3 * weights.max())
        heavy = heavy[np.isfinite(values[heavy])]
        pivot = float(np.nan_to_num(dot(weights[heavy], values[heavy]) / weights[heavy].sum()))
        mean, sd = mean_and_sd(self.powers(rest, pivot), np.array([pivot]))
        value = offset[0] + sign * mean.value
        return [Measured(value, mean.error + EPSILON * np.abs(value) * (offset[0] != 0)), sd]

    def rough_spread(self, formula: Node) -> Array | None:
        if self._only_discrete(formula):
            return None
        (values,), weights = self.sample((placed(formula, self.space),))
        heavy = np.flatnonzero(weights > 0.2 * weights.mean())
        heavy = heavy[:: 1 + 2 * (len(heavy) // 10_000)]
        order = heavy[np.argsort(values[heavy])]
        running = np.cumsum(weights[order])
        low, high = np.interp([0.25, 0.75], (running - weights[order] / 2) / running[-1], values[order])
        return np.array([(high - low) / 1.349])

    def law(self, formula: Node) -> Shape | Masses:
        if (cells := self._discrete_part(formula)) is not None:
            return cells.law(formula)
        original, formula = formula, placed(formula, self.space)
        (values,), weights = self.sample((formula,))
        if is_stepwise(formula, self.space):
            return masses_of_steps(original, values, self.probability)
        atoms = self._atoms(formula, values, weights)
        unit = float(np.abs(values - values[weights.argmax()])[weights > 0.1 * weights.max()].mean()) or 1e-300

        def averaged(measure: Measure, count: int, unit: float | None) -> Measured:
            return self.average(formula, measure, count, unit) if count else Measured(np.empty(0), np.empty(0))

        def tails(_: Indices, level: Array, upper: Mask) -> Measured:
            found = averaged(lambda course, line, k: course.tail(line, level[k], upper[k]), len(level), None)
            return Measured(np.clip(found.value, 0, 1), found.error)

        def densities(_: Indices, level: Array) -> Measured:
            return averaged(lambda course, line, k: course.density(line, level[k]), len(level), unit)

        bounds = [
            end for end in formula.range[:2] if np.isfinite(end) and np.nanmin(np.abs(values - end)) < 0.01 * unit
        ]
        corners = np.append(atoms, bounds)
        law = Spread(
            tails,
            densities,
            Sample(np.zeros(len(values), dtype=np.intp), values, weights),
            (np.zeros(len(corners), dtype=np.intp), corners),
            lambda: self._ends(formula, values),
            steps=OUTLINE_STEPS,
            precision=0.05 * self.tolerance,
            has_atoms=len(atoms) > 0,
        )
        law.smooth_errors = self.smooth_errors
        return law

    def _atoms(self, formula: Node, values: Array, weights: Array) -> Array:
        """Return the values at which the formula stands still over some of the posterior."""
        coordinates = self.field.coordinates
        if not self.field.cells and not switches_among((formula,), coordinates):
            return np.empty(0)
        (speed,), _ = self.sample((sum((absolute(slope(formula, x)) for x in coordinates), ZERO),))
        still = (speed == 0) & (weights > 1e-12 * weights.max())
        atoms, which = np.unique(values[still], return_inverse=True)
        return atoms[np.bincount(which) > 2][:100]

    def _ends(self, formula: Node, seen: Array) -> Array:
        """Return the ends of a formula's support, if they show where its coordinates run off, and otherwise NaN."""
        field, moving = self.field, [k for k, x in enumerate(self.field.coordinates) if x in formula.free]
        middle, weights = self.sample(field.coordinates)
        ways = np.zeros((len(middle), 3 ** len(moving)))
        ways[moving] = np.reshape(np.meshgrid(*[[-1.0, 0, 1]] * len(moving)), (len(moving), -1))
        ways = ways[:, ways.any(axis=0)] if moving else ways  # The heaviest node is no end, even if it is the lowest.
        cells = np.unique(np.linspace(0, field.size - 1, 16).astype(np.intp))
        cell, extremes = np.repeat(cells, ways.shape[1]), []
        # The two passes start apart, since a value that rests on where the other coordinates stayed is no end.
        heaviest = np.array(middle)[:, np.argsort(-weights)[:50]]
        starts = heaviest[:, :1], heaviest[:, :1] + 0.37 * heaviest.std(axis=1, keepdims=True)
        for start, log_distance, distance in zip(starts, (60.0, 120.0), (1e30, 1e60), strict=True):
            far = np.array([[distance if axis.reach == PLAIN_REACH else log_distance] for axis in field.axes])
            u = np.tile(start + ways * far, len(cells))
            values, allowed = field.values((formula, self.space.allowed), cell, u)
            values = values[(allowed != 0) & ~np.isnan(values)]
            extremes.append([values.min(initial=np.inf), values.max(initial=-np.inf)])
        (near, far), outward, size = np.array(extremes), np.array([-1.0, 1.0]), np.nanmax(np.abs(seen))
        past_all = far * outward >= [-np.nanmin(seen), np.nanmax(seen)]
        settled = np.where(np.abs(far) < 1e-20 * size, 0.0, far)
        settled = np.where(np.abs(far - near) <= 1e-14 * size, settled, np.nan)
        ends = np.where(far * outward > np.clip(1.5 * near * outward, 0, 1e300), outward * np.inf, settled)
        return np.where(past_all | np.isinf(ends), ends, np.nan)[None]
