"""A non-centred posterior with several modes, on nested panels over as few axes as each question needs.

Its noises are independent standard normals, so they drop out of the mass, and any linear combination of them is one
normal. The modes then lie in one or two axes, where panels follow them however many there are.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.functions import normal_cdf
from gridbayes.algebra.node import Node
from gridbayes.algebra.substitute import substitute
from gridbayes.engine.counts.cells import Listing
from gridbayes.engine.fields.ascent import Climbers, cholesky_factor
from gridbayes.engine.fields.far_field import FarField
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.joint import Joint, Measure
from gridbayes.engine.fields.modes import Modes
from gridbayes.engine.fields.nested import Nested
from gridbayes.engine.fields.starts import scattered
from gridbayes.engine.formulas import placed
from gridbayes.engine.lines.refine import Integrals
from gridbayes.engine.solution import Masses, Shape, Solution
from gridbayes.estimate import Array, Measured
from gridbayes.model.standardised import normal_part, without_noises
from gridbayes.work import TooManyNodesError

MOST_OTHER_AXES = 2
FEWEST_NODES = 20_000


class Collapsed(Joint):
    """`whole` gives the posterior over all the axes, for a question that needs more noises than one."""

    obstacle = Nested.obstacle

    def __init__(
        self,
        field: Field,
        modes: Modes,
        listing: Listing | None,
        tolerance: float,
        whole: Callable[[], Solution | None],
        level: int = 0,
    ) -> None:
        super().__init__(field, listing, tolerance)
        self._modes, self._whole, self._level = modes, whole, level
        self._noise = next(x for x in field.coordinates if x in self.space.noises)

    def _nested(self, kept: frozenset[Node]) -> Nested:
        field = Field(without_noises(self.space, kept), self.field.inputs).over(self.field.cells)
        (cell, peaks), own = self._modes, [self.field.coordinates.index(x) for x in field.coordinates]
        root = cholesky_factor(peaks.root[:, own])
        modes = Modes(cell, Climbers(peaks.centre[:, own], root, peaks.height, peaks.arrived))
        return Nested(
            field.with_hints(modes.peaks), self.listing, self.tolerance, FarField(field, *modes.best), self._level
        )

    @cached_property
    def without_noise(self) -> Nested:
        return self._nested(frozenset())

    @cached_property
    def _with_one_noise(self) -> Nested:
        return self._nested(frozenset([self._noise]))

    @cached_property
    def whole(self) -> Joint:
        found = self._whole()
        if not isinstance(found, Joint):
            raise TooManyNodesError
        return found

    @cached_property
    def finer(self) -> Solution | None:
        if self._level:
            return self.instead
        return Collapsed(self.field, self._modes, self.listing, self.tolerance, lambda: self.whole.finer, 1)

    @property
    def instead(self) -> Solution | None:
        return self._whole()

    def _reduced(self, formula: Node) -> tuple[Joint, Node]:
        """Return the solution with the fewest axes that can answer for a formula, and the formula there."""
        if formula.free.isdisjoint(self.space.noises):
            return self.without_noise, formula
        if (found := normal_part(formula, self.space.noises)) is None:
            return self.whole, formula
        part, mean, sd = found
        return self._with_one_noise, substitute(formula, {part: mean + sd * self._noise})

    @property
    def log_mass(self) -> Measured:
        return self.without_noise.log_mass

    def cell_masses(self) -> Measured:
        return self.without_noise.cell_masses()

    def average(self, formula: Node, measure: Measure, count: int, unit: float | None = None) -> Measured:
        solution, formula = self._reduced(formula)
        return solution.average(formula, measure, count, unit)

    def probability(self, event: Node) -> Measured:
        moving = placed(event, self.space)
        found = normal_part(moving, self.space.noises)
        if found is None or moving.op not in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE) or moving.args[0] is not found[0]:
            return super().probability(event)
        chance = self.without_noise.powers(normal_cdf(found[1] / found[2]), 0.0)
        if np.isnan(chance.value[0] + chance.error[0]).any():  # Thousands of sds out, its log is mere rounding.
            return super().probability(event)
        return Measured(np.clip(chance.value[0], 0, 1), chance.error[0])

    def powers(self, formula: Node, pivot: float) -> Integrals:
        found = normal_part(formula, self.space.noises)
        if found is None or found[0] is not formula:
            solution, formula = self._reduced(formula)
            return solution.powers(formula, pivot)
        # The law of total variance. The mean of the sd exists exactly if that of the noise's share does.
        means, sds = self.without_noise.powers(found[1], pivot), self.without_noise.powers(found[2], 0.0)
        value, error = (np.array([own[0], own[1] + more[1]]) for own, more in zip(means[1:3], sds[1:3], strict=True))
        return Integrals(means.log_size, value, error, means.endless | sds.endless)

    def law(self, formula: Node) -> Shape | Masses:
        moving = placed(formula, self.space)
        return self.without_noise.law(formula) if moving.free.isdisjoint(self.space.noises) else super().law(formula)

    @cached_property
    def _nodes(self) -> tuple[dict[Node, Array], Array]:
        """The panels' nodes and their weights, each repeated with noises that spread evenly."""
        from scipy.special import ndtri

        own = self.without_noise.field
        names = (*own.cells, *own.coordinates)
        columns, weights = self.without_noise.sample(names)
        repeats, noises = -(-FEWEST_NODES // len(weights)), [x for x in self.field.coordinates if x not in names]
        values = dict(zip(names, (x.repeat(repeats) for x in columns), strict=True))
        values |= zip(noises, ndtri(0.5 + 0.5 * scattered(repeats * len(weights), len(noises), 1)), strict=True)
        return values, weights.repeat(repeats) / repeats

    def sample(self, formulas: tuple[Node, ...]) -> tuple[list[Array], Array]:
        values, weights = self._nodes
        found = self.field.bound(formulas)(*(values[x] for x in (*self.field.coordinates, *self.field.cells)))
        return [np.broadcast_to(x, weights.shape) for x in found], weights
