"""Several parameters on a lattice or on scattered points, in a chart around each peak."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.calculus import rounding, slope
from gridbayes.algebra.node import Node
from gridbayes.engine.counts.cells import Listing
from gridbayes.engine.fields.chart import MOST_BENT, Guide
from gridbayes.engine.fields.far_field import NO_FALL, REMOTE_SAFETY_FACTOR, UNSURE_FALL, FarField
from gridbayes.engine.fields.field import switches_among
from gridbayes.engine.fields.joint import Joint, Measure
from gridbayes.engine.fields.net import Net
from gridbayes.engine.fields.plan import CLOUD, GROWTH, LINES, Plan
from gridbayes.engine.fields.sheaf import Sheaf, heading_for, moving_for
from gridbayes.engine.fields.slices import BasinMarginal, sliced, through_a_combination
from gridbayes.engine.formulas import is_stepwise, placed, with_constants
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.laws import law_along
from gridbayes.engine.lines.moments import expected_powers
from gridbayes.engine.lines.panels import Panels
from gridbayes.engine.lines.refine import Effort, Integrals
from gridbayes.engine.solution import Masses, Shape, Solution
from gridbayes.estimate import Array, Measured
from gridbayes.work import TooManyNodesError

SHEAVES_KEPT = 3
CHANGE = 0.7  # An error is at least this share of the change since the level before.
MOST_GAIN = 0.02  # On a rugged density, one level is not trusted to do better than this share of the last.
POOR_SLICES = 10.0  # times the tolerance
# A lattice's outermost band holds this share of the next one's only if the tail falls like a low power.
HEAVY_TAIL = 0.2
# In two axes with few rows, nested panels are quicker than the lattices that would gain this factor.
FAR_SHORT, CHEAP_ROWS = 2e3, 200


class Levels(NamedTuple):
    """What all levels of refinement share. After `most` of them, `last_resort` takes over if there is one.

    Where the density itself is too rough for a finer rule to help, `sharper` starts again from a better one.
    """

    plan: Plan
    far: FarField
    listing: Listing | None
    most: int
    last_resort: Callable[[], Solution] | None
    sharper: Callable[[], Solution] | None = None


class Netted(Joint):
    """One level of refinement. `first` is the first level's cloud, which later ones fit their charts to."""

    obstacle = "the posterior is too curved, rough or heavy-tailed to do better within the work allowed"
    smooth_errors = True

    def __init__(self, levels: Levels, first: tuple[Net, Guide], coarser: "Netted | None" = None) -> None:
        super().__init__(levels.plan.basins.field, levels.listing, levels.plan.tolerance)
        self.levels, self.plan, self.first, self._coarser = levels, levels.plan, first, coarser
        self.level: int = 0 if coarser is None else coarser.level + 1
        self._guide = first[1] if self.plan.bends else None
        self._sheaves: dict[Node, Sheaf] = {}
        self._slices: dict[Node, Panels | None] = {}
        self._powers: dict[tuple[Node, float], Integrals] = {}
        self._too_large: set[object] = set()

    @cached_property
    def finer(self) -> Solution | None:
        if self.levels.sharper is not None:
            return self.levels.sharper()
        return Netted(self.levels, self.first, self) if self.level + 1 < self.levels.most else self.instead

    @property
    def instead(self) -> Solution | None:
        return self.levels.last_resort() if self.levels.last_resort else None

    def gives_way_at(self, error: float) -> bool:
        in_a_plane = len(self.field.axes) == 2 and self.field.size == 1 and self.levels.last_resort is not None
        return in_a_plane and error > FAR_SHORT * self.tolerance and self.field.rows < CHEAP_ROWS

    @contextmanager
    def _unless_too_large(self, what: object) -> Iterator[None]:
        """Remember what proved too large, so that each later question does not pay to learn it again."""
        if what in self._too_large:
            raise TooManyNodesError
        try:
            yield
        except TooManyNodesError:
            self._too_large.add(what)
            raise

    @cached_property
    def _cloud(self) -> tuple[Net, Guide]:
        if self.plan.on_lattice and len(self.first[0].weights) * GROWTH**self.level > self.plan.most(CLOUD):
            raise TooManyNodesError
        with self._unless_too_large(CLOUD):
            if self._coarser is None and not self.plan.has_ridges:
                return self.first
            net, guide = self.first if self._coarser is None else self._laid(self.level)
        if self.plan.safety_factor > 1:
            # All replicates can miss a thin ridge alike, but two spacings hardly can. One change may yet be small
            # by chance, so a share of the last level's error counts too.
            coarser = self._laid(-1)[0] if self._coarser is None else self._coarser.net
            factor = CHANGE if net.replicates > 2 else 3 * CHANGE
            change = max(factor * abs(net.log_total - coarser.log_total), MOST_GAIN * coarser.log_mass.error[0])
            net = Net(net.nodes._replace(noise=net.nodes.noise + change))
        return net, guide

    def _laid(self, level: int) -> tuple[Net, Guide]:
        return self.plan.cloud(self.plan.chart(self._guide), self.plan.layer(level, CLOUD))

    def _missed(self, log_total: float, error: float) -> float:
        """Return how far a mass is from the first cloud's, beyond their errors: a sign of mass overlooked."""
        net = self.first[0]
        return max(abs(log_total - net.log_total) - 2 * (error + net.log_mass.error[0]), 0.0)

    @property
    def net(self) -> Net:
        return self._cloud[0]

    @cached_property
    def log_mass(self) -> Measured:
        return with_constants(self.net.log_mass, self.space, self.field.inputs)

    def at_nodes(self, formulas: tuple[Node, ...]) -> list[Array]:
        return self.field.values(formulas, *self._cloud[1][:2])

    def sample(self, formulas: tuple[Node, ...]) -> tuple[list[Array], Array]:
        return self.field.values(formulas, *self.first[1][:2]), self.first[0].weights

    def cell_masses(self) -> Measured:
        assert self.listing is not None
        net, count = self.net, len(self.listing.height)
        cell = self.plan.basins.cell[net.nodes.basin]
        table = np.bincount(cell * net.replicates + net.nodes.replicate, net.weights, count * net.replicates).reshape(
            count, -1
        )
        masses = table.sum(axis=1)
        error = net.caution * net.replicates * table.std(axis=1, ddof=1) + masses * (net.roughness + net.left_out)
        error += np.bincount(cell, net.weights * net.nodes.noise, count) + net.left_out / count
        # A cell too light to be given nodes keeps Laplace's estimate, which may be out by a large factor.
        rough = self.listing.height - self.listing.height.max()
        return Measured(
            np.where(masses > 0, np.log(masses), rough), np.where(masses > 0, np.fmin(error / masses, 1e3), 10.0)
        )

    def _along_one_line(self, formula: Node) -> Course | None:
        """Return the formula's course through slices, if it depends on one linear combination and slices serve."""
        bent = len(self.plan.basins.cell) <= (MOST_BENT if self.plan.bends else 1)
        found = through_a_combination(formula, self.field.coordinates) if bent else None
        if found is None:
            return None
        combination, formula = found
        if self._coarser is not None and self._coarser._slices.get(combination, True) is None:
            self._slices[combination] = None
        if combination not in self._slices:
            with self._unless_too_large(combination):
                self._slices[combination] = self._sliced(combination)
        panels = self._slices[combination]
        return None if panels is None else Course(panels, formula)

    def _sliced(self, combination: Node) -> Panels | None:
        """Slices fail where the chart fits them poorly, as across a banana. Lines then do better, at every level."""
        poor = POOR_SLICES * self.tolerance / GROWTH**self.level + self.tolerance
        field, peaks, tolerance = self.field, self.plan.basins.peaks, self.tolerance / 2**self.level
        outputs = (combination, *(slope(combination, x) for x in field.coordinates))
        origins, *gradient = field.values(outputs, np.arange(field.size), peaks.centre.T)
        directions = np.einsum("ib,bij->bj", gradient, peaks.root)
        units = np.linalg.norm(directions, axis=1)
        chart, parts = self.plan.chart(self.first[1], first=directions / units[:, None]), []
        for basin, share in enumerate(np.exp(peaks.log_mass - peaks.log_mass.max())):
            precision = 0.1 * tolerance / share
            parts.append(BasinMarginal(self.plan, self.level, chart, basin, origins[basin], units[basin], precision))
            if not (parts[-1].misfit * share < tolerance and parts[-1].error * share < poor):
                return None
        panels = sliced(field, parts, tolerance)
        error = panels.total_error[0] + max(part.mass_error for part in parts)
        return panels if panels.total_error[0] < poor and self._missed(panels.log_total[0], error) == 0 else None

    def _sheaf(self, formula: Node) -> Sheaf:
        if formula not in self._sheaves:
            if len(self._sheaves) == SHEAVES_KEPT:  # Lines take much memory, and questions come one quantity at a time.
                self._sheaves.clear()
            with self._unless_too_large((formula, LINES)):
                chart = self.plan.chart(self._guide, last=heading_for(formula, self.plan.basins))
                lay = self.plan.layer(self.level, LINES)
                self._sheaves[formula] = Sheaf(
                    self.plan.basins, chart, self.tolerance / 2**self.level, lay, moving_for(formula, self.field)
                )
        return self._sheaves[formula]

    def probability(self, event: Node) -> Measured:
        course = self._along_one_line(placed(event, self.space))
        return super().probability(event) if course is None else course.probability(np.zeros(1, dtype=np.intp))

    def law(self, formula: Node) -> Shape | Masses:
        moving = placed(formula, self.space)
        course = None if is_stepwise(moving, self.space) else self._along_one_line(moving)
        return super().law(formula) if course is None else law_along(course, 0.03 * self.tolerance)

    def average(self, formula: Node, measure: Measure, count: int, unit: float | None = None) -> Measured:
        sheaf = self._sheaf(formula)
        value, error = sheaf.average(formula, measure, count)
        missed = self._missed(sheaf.net.log_total, sheaf.net.log_mass.error[0])
        # Far up a funnel, lines lose mass without knowing it, so they are trusted to reach no further than nodes do.
        left_out = max(sheaf.net.left_out, self.first[0].left_out / 8**self.level)
        return Measured(value, error + (left_out + missed if unit is None else missed * (value + 1 / unit)))

    def powers(self, formula: Node, pivot: float) -> Integrals:
        if (formula, pivot) not in self._powers:
            found, earlier = self._own_powers(formula, pivot), self._coarser._powers if self._coarser else {}
            if self.plan.on_lattice and (formula, pivot) in earlier:
                # A thin ridge in a tail can alias alike in all replicates, but not alike at two spacings.
                last = earlier[formula, pivot]
                scale = np.exp(last.log_size - found.log_size)
                error = np.fmax(found.error, CHANGE * np.abs(found.value - scale * last.value))
                if self.plan.safety_factor > 1:  # The replicates and the levels can both agree by chance.
                    error = error + MOST_GAIN * np.nan_to_num(scale * last.error, posinf=0.0)
                found = found._replace(error=error)
            self._powers[formula, pivot] = found
        return self._powers[formula, pivot]

    def _own_powers(self, formula: Node, pivot: float) -> Integrals:
        values, rounded = self.at_nodes((formula, rounding(formula)))
        gaps = values - pivot
        if not (usable := np.isfinite(gaps + rounded)).all():
            gaps, rounded = np.where(np.isfinite(gaps), gaps, 0.0), np.where(usable, rounded, 0.0)
        squares = self.net.weights * gaps**2
        heavy = (
            self.net.falloff(squares)[1] > HEAVY_TAIL if self.plan.on_lattice else squares.max() > 1e-3 * squares.sum()
        )
        falls = self.levels.far.least_falls(formula, follow_ridges=bool(heavy))[:, None]
        endless = falls < NO_FALL
        # Nodes say nothing of a tail that hardly falls, nor of a mode of the integrand's own that lies beyond them.
        unseen = np.where(falls < UNSURE_FALL, np.inf, 0.0)
        if not endless.all():
            unseen += REMOTE_SAFETY_FACTOR * self.levels.far.remote_parts(formula)[:, None]
        if endless.all() or not switches_among((formula,), self.field.coordinates):
            value, error = np.array(
                [self.net.average(gaps, rounded), self.net.average(gaps**2, 2 * np.abs(gaps) * rounded)]
            ).T
        elif (course := self._along_one_line(formula)) is not None:
            found = expected_powers(
                course.panels, course.formula, np.array([pivot]), 2, Effort(0.01 * self.tolerance, most_panels=64)
            )
            return found._replace(error=found.error + unseen * np.exp(-found.log_size), endless=endless)
        else:
            value, error = self._sheaf(formula).powers(formula, pivot)
        return Integrals(np.zeros((2, 1)), value[:, None], error[:, None] + unseen, endless)
