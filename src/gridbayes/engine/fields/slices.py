"""The marginal of one linear combination of coordinates, as a line whose density is an integral over each slice.

A question about one parameter, or about a sum or a difference, then becomes a one-parameter question.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.arithmetic import TRUE
from gridbayes.algebra.calculus import slope
from gridbayes.algebra.node import Node, in_order, variable
from gridbayes.algebra.substitute import substitute
from gridbayes.engine.fields.ascent import ascend
from gridbayes.engine.fields.chart import Chart
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.net import MANY_REPLICATES
from gridbayes.engine.fields.plan import LayEach, Plan
from gridbayes.engine.fields.starts import scattered
from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.panels import Panels
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.resolve import resolve
from gridbayes.engine.lines.rule import basis, rule_of
from gridbayes.engine.lines.search import expected_at
from gridbayes.estimate import EPSILON, Array, Indices
from gridbayes.model.space import PLAIN_REACH

COMBINATION = variable("combination\n")
BULK = 4.5
FURTHEST = 16.0
LARGEST_ERROR = 100.0
# Panels end here too, so that a tail's error is that of the tail alone.
SHOULDERS = (-1.6, -1.0, 1.0, 1.6)
QUICK_FLANK, FLANK_SLICES = 6, (17, 33)
_SLICES = (11, 21, 41, 81)
RUNGS = 7
STARTS = 64


@lru_cache(maxsize=256)
def through_a_combination(formula: Node, coordinates: tuple[Node, ...]) -> tuple[Node, Node] | None:
    """Return a linear combination of coordinates and the formula in terms of it, if it depends on nothing else."""

    def is_linear(part: Node) -> bool:
        return not part.logical and not any(slope(part, x).free for x in coordinates) and _is_plain_sum(part)

    parts = in_order([formula], lambda part: part.free and not is_linear(part))
    cores = [part for part in parts if part.free and is_linear(part)]
    if len(formula.free) == 1:
        cores = list(formula.free)
    elif len(cores) == 2 and cores[0] is -cores[1]:
        return cores[0], substitute(formula, {cores[0]: COMBINATION, cores[1]: -COMBINATION})
    if len(cores) != 1 or not formula.free <= set(coordinates):
        return None
    return cores[0], substitute(formula, {cores[0]: COMBINATION})


def _is_plain_sum(formula: Node) -> bool:
    """Say whether there is no condition in it: a step has a slope of 0 but is not linear."""
    return not any(part.logical for part in in_order([formula], lambda part: part.free) if part.free)


class Slices(NamedTuple):
    """For each slice: the log of its integral, each replicate's ratio to that, and its error apart from the rule's."""

    logs: Array
    ratios: Array
    errors: Array
    caution: float

    def interleaved(self, between: "Slices") -> "Slices":
        places = np.arange(1, len(self.logs))
        logs, ratios, errors = (
            np.insert(own, places, new, axis=0) for own, new in zip(self[:3], between[:3], strict=True)
        )
        return Slices(logs, ratios, errors, self.caution)


class _Slicer:
    """Integrates slices of one basin's chart across its first axis."""

    def __init__(self, field: Field, chart: Chart, basin: int, lay: LayEach) -> None:
        self.field, self.chart, self.basin, self.lay = field, chart, basin, lay

    def _heights(self, first: Array, rest: Array) -> tuple[Array, Array]:
        return self.chart.log_density(self.field, np.full(len(first), self.basin), np.vstack([first, rest]))[:2]

    def __call__(self, firsts: Array, recentre: bool = False) -> Slices:
        """Far out the chart is only a guess. With `recentre`, slices that it misplaces move to their peaks."""
        size = len(self.field.axes) - 1
        shifts, roots = np.zeros((len(firsts), size)), np.tile(np.eye(size), (len(firsts), 1, 1))
        moved = np.zeros(len(firsts), dtype=bool)
        if recentre:
            tries = np.sinh(scattered(STARTS, size) * np.linspace(0, 5, STARTS))
            heights = self._heights(np.repeat(firsts, STARTS), np.tile(tries, len(firsts)))[0]
            starts = tries.T[heights.reshape(-1, STARTS).argmax(axis=1)]
            found = ascend(lambda k, t: self._heights(firsts[k], t)[0], starts, roots, rounds=30)
            widths = np.linalg.svd(np.nan_to_num(found.root), compute_uv=False)
            moved = found.arrived & (
                (np.abs(found.centre).max(axis=1) > 2) | (widths.min(axis=1) < 0.6) | (widths.max(axis=1) > 2)
            )
            shifts[moved], roots[moved] = found.centre[moved], found.root[moved]

        def integrand(k: Indices, t: Array) -> tuple[Array, Array]:
            return self._heights(firsts[k], shifts[k].T + np.einsum("nij,jn->in", roots[k], t) if moved.any() else t)

        logs, ratios, errors, caution = self.lay(integrand, size, len(firsts))
        return Slices(logs + np.linalg.slogdet(roots)[1], ratios, np.fmin(errors, LARGEST_ERROR), caution)


def _shape_errors(slices: Slices, masses: Array) -> tuple[Array, float]:
    """Return how far the replicates disagree on each slice's share of the mass, and on the whole mass."""
    totals = masses @ slices.ratios
    errors = slices.caution * (slices.ratios / totals).std(axis=1, ddof=1)
    whole = float(masses @ (slices.caution * slices.ratios.std(axis=1, ddof=1)))
    if len(totals) < MANY_REPLICATES:  # A few replicates cross here and there, and agree there by luck.
        beside = np.maximum(np.append(errors[1:], 0.0), np.append(0.0, errors[:-1]))
        errors = np.maximum(np.maximum(errors, 0.5 * beside), max(masses @ errors, 0.2 * whole))
    return errors + slices.errors + EPSILON, whole


def _roughness(series: Array, noise: float) -> float:
    """Return a polynomial's error in its values or, if that is more, a share of that in its slope, which moves a mode.

    Where its terms fall slowly, many of those that it lacks count.
    """
    earlier, last = np.abs(series[-2 * (len(series) // 5) :]).reshape(2, -1).sum(axis=1)
    fall = min(last / (earlier + 1e-300), 0.8)
    lacking = max(last - noise, 0.0) * fall / (1 - fall)
    return float(max(3 * np.abs(series[-2:]).sum(), len(series) / 9 * lacking))


class _Flank:
    """The log density for `width` past one end of the bulk, from slices at a rule's nodes, and its trend beyond."""

    def __init__(self, width: float, heights: Array, errors: Array) -> None:
        self._width, self._heights, self._rule = width, heights, rule_of(len(heights))
        self._series = heights @ self._rule.to_series
        self._errors, self._roughness = 2 * errors, 2 * np.abs(self._series[-2:]).sum()
        self._fall = -(self._series @ self._rule.differentiate).sum()

    def unseen(self, log_mass: float) -> float:
        """Return a generous bound on what lies past the last slice, as a share of a mass."""
        falls = self._fall > self._width
        return float(5 * self._width * np.exp(self._heights[-1] - log_mass) / self._fall) if falls else np.inf

    def doubts(self, log_mass: float) -> tuple[float, float]:
        """Return about how much of a mass the slices may misplace, and how much the curve through them may."""
        masses = np.exp(self._heights - log_mass) * self._width / 2 * self._rule.weights
        return masses @ self._errors, masses.sum() * self._roughness + self.unseen(log_mass)

    def __call__(self, distance: Array) -> tuple[Array, Array]:
        x = 2 * distance / self._width - 1
        height = self._series @ basis(np.clip(x, -1, 1), len(self._series)) - self._fall * np.maximum(x - 1, 0)
        return height, np.where(x > 1, 1.0, np.interp(x, self._rule.nodes, self._errors) + self._roughness)


class BasinMarginal:
    """One basin's share of the density of the combination that is `origin` + `unit` × its chart's first whitened axis.

    In the bulk the log density is nearly a parabola in t, so a few slices and a polynomial give all of it.

    Attributes:
        error: The typical relative error of the density in the bulk.
        misfit: The part of that which is the polynomial's fault, and which finer slices would not mend.
    """

    def __init__(
        self, plan: Plan, level: int, chart: Chart, basin: int, origin: float, unit: float, precision: float
    ) -> None:
        field = plan.basins.field
        centre, spread, self.stretch = chart.first_axis(basin)
        self.centre, self.spread = origin + unit * centre, unit * spread
        near = _Slicer(field, chart, basin, plan.slicer(level, basin))
        self._far = _Slicer(field, chart, basin, plan.slicer(level, basin, far=True))
        slices = None
        # Scattered points are too rough to tell many terms apart, and along one axis slices cost next to nothing.
        for count in _SLICES[plan.on_lattice + (len(field.axes) == 2) :]:
            rule = rule_of(count)
            fresh = near(BULK * (rule.nodes if slices is None else rule.nodes[1::2]))
            slices = fresh if slices is None else slices.interleaved(fresh)
            self.log_mass, self._nodes = np.fmax.reduce(slices.logs), BULK * rule.nodes
            masses = np.exp(slices.logs - self.log_mass) * rule.weights
            self._errors, self.mass_error = _shape_errors(slices, masses / masses.sum())
            self._series = slices.logs @ rule.to_series
            typical = np.median(self._errors[np.abs(self._nodes) < 0.5 * BULK])
            self._roughness = _roughness(self._series, typical)
            # Where doubling the slices hardly helps, the density has a feature that no polynomial will follow.
            if self._roughness < max(precision, typical) or (count > _SLICES[1] and self._roughness > 1e3 * precision):
                break
        assert slices is not None
        # Each flank reaches as far as the density, falling as it does at the end of the bulk, could still matter.
        falls = np.array([1, -1]) * (self._series @ rule.differentiate @ basis(np.array([-1.0, 1]), count)) / BULK
        depths = np.fmax(slices.logs[[0, -1]] - self.log_mass - np.log(1e-3 * precision / 30**level), 2.0)
        self._widths = np.fmin(depths / np.fmax(falls, 1e-3), FURTHEST - BULK)
        self._precision, self._flank_slices = precision, [QUICK_FLANK] * (level == 0) + list(FLANK_SLICES)
        self.error, self.misfit = typical + self._roughness, 0.0 if self._roughness < typical else self._roughness

    def edges(self) -> Array:
        first = [-BULK - self._widths[0], -BULK, *SHOULDERS, BULK, BULK + self._widths[1]]
        return self.centre + self.spread * self.stretch(np.array(first))[0]

    def _sliced_far(self, first: Array, recentre: bool = True) -> tuple[Array, Array]:
        height, ratios, errors, caution = self._far(first, recentre)
        return height, errors + caution * ratios.std(axis=1, ddof=1) + self.mass_error

    @cached_property
    def flanks(self) -> list[_Flank | None]:
        """A rough polynomial on each side of the bulk, if that is good enough for the little mass there."""
        flanks: list[_Flank | None] = [None, None]
        for count in self._flank_slices:
            sides = np.flatnonzero([flank is None for flank in flanks])
            if len(sides):
                distances = BULK + self._widths[sides, None] * (1 + rule_of(count).nodes) / 2
                found = self._sliced_far(((2 * sides[:, None] - 1) * distances).ravel(), count > QUICK_FLANK)
                for side, heights, errors in zip(sides, *(x.reshape(len(sides), -1) for x in found), strict=True):
                    flank = _Flank(self._widths[side], heights, errors)
                    # After the quick try, more slices would not mend the errors of the slices themselves.
                    own, misfit = flank.doubts(self.log_mass)
                    good = own * (count == QUICK_FLANK) + misfit < max(0.1 * self._precision, own * (own < 1e-3))
                    flanks[side] = flank if good else None
        return flanks

    def unseen(self, log_mass: float) -> list[float]:
        """Return for each side a generous bound on what lies past the last slice, as a share of a mass."""
        shares = [flank.unseen(log_mass) if flank else 0.0 for flank in self.flanks]
        for side in (side for side, flank in enumerate(self.flanks) if flank is None):
            before, last = self._sliced_far((2 * side - 1) * np.array([FURTHEST - 1, FURTHEST]))[0]
            shares[side] = float(5 * np.exp(last - log_mass) / np.fmax(before - last, 1e-2))
        return shares

    def log_density(self, places: Array, floor: Array | float) -> tuple[Array, Array]:
        """Return the log density and its error. Slices are skipped where a generous guess is below `floor`."""
        first = self.stretch.inverse((places - self.centre) / self.spread)
        log_rate, near = np.log(self.stretch(first)[1] * self.spread), np.abs(first) <= BULK
        height, error = np.full(len(first), -np.inf), np.zeros(len(first))
        needed = (self.log_mass - 2 * np.abs(first) - log_rate > floor) & (np.abs(first) < FURTHEST)
        height[near] = self._series @ basis(first[near] / BULK, len(self._series))
        error[near] = np.exp(np.interp(first[near], self._nodes, np.log(self._errors))) + self._roughness
        far = needed & ~near
        for side, flank in zip((first < 0, first > 0), self.flanks if far.any() else (), strict=False):
            if flank is not None:
                height[far & side], error[far & side] = flank(np.abs(first[far & side]) - BULK)
                far &= ~side
        if far.any():
            height[far], error[far] = self._sliced_far(first[far])
        return height - log_rate, error


class _SliceLine(Line):
    smooth_errors = True

    def __init__(self, field: Field, parts: list[BasinMarginal], precision: float) -> None:
        super().__init__(COMBINATION, (), TRUE, field.inputs, PLAIN_REACH)
        self.parts, self.precision = parts, precision

    def breaks(self) -> Array:
        return np.concatenate([part.edges() for part in self.parts])[None]

    def log_density(self, member: Indices, u: Array) -> tuple[Array, Array]:
        places, several = u.ravel(), len(self.parts) > 1
        floor = np.max([part.log_density(places, np.inf)[0] for part in self.parts], axis=0) + np.log(self.precision)
        heights, errors = np.stack([part.log_density(places, floor) for part in self.parts], axis=1)
        height = np.logaddexp.reduce(heights)
        errors = errors + several * (self.precision + np.array([[part.mass_error] for part in self.parts]))
        return height.reshape(u.shape), np.nan_to_num(np.exp(heights - height) * errors).sum(axis=0).reshape(u.shape)


def sliced(field: Field, parts: list[BasinMarginal], tolerance: float) -> Panels:
    """Return panels for the sum of the basins' marginals."""
    line = _SliceLine(field, parts, 1e-3 * tolerance)
    main = max(parts, key=lambda part: part.log_mass)
    located = expected_at(np.array([main.centre]), np.array([main.spread]))
    effort = Effort(0.01 * tolerance, most_panels=16 + 12 * len(parts))
    panels = resolve(line, located, line.breaks(), rule_of(17), effort, RUNGS)
    errors = panels.errors.copy()
    errors[[0, -1]] += np.sum([part.unseen(panels.log_total[0]) for part in parts], axis=0)
    return Panels(panels.frame, panels.rule, panels.pieces, panels.ladder, panels.log_total, errors, panels.improper)
