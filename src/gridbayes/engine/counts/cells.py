"""Discrete parameters: every combination of their values that matters, listed and summed."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra.calculus import rounding
from gridbayes.algebra.enclosure import can_enclose
from gridbayes.algebra.functions import log_size
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import Node, as_number
from gridbayes.algebra.program import compiled
from gridbayes.engine.counts.support import LAST_WHOLE, Survey, domains_of, may_have_gaps, survey
from gridbayes.engine.formulas import with_constants
from gridbayes.engine.lines.line import Line, cleaned, sum_and_size
from gridbayes.engine.lines.search import thinned
from gridbayes.engine.solution import ImproperError, Masses, NoMassError, Solution
from gridbayes.errors import LimitError
from gridbayes.estimate import EPSILON, Array, Measured
from gridbayes.language.source import listed
from gridbayes.model.inputs import Inputs
from gridbayes.model.space import Axis, Block, Space, space_of

MAX_CELLS = 20_000_000
WHOLE_RANGE = 2_000_000
CHUNK = 16_384
LEAST_GROWTH = 16
MOST_MARKS = 512
MAX_ZOOMS = 16
WIDEST_GAP = 1e6  # how far away the cells past a gap are taken to lie, for a moment
SURVEY_MARGIN = 10.0  # The boxes that a survey sets aside are many, so each must be lighter than the depth.
# Each finer solution lists values down to the next of these logs of a share of the mass.
DEPTHS = (50.0, 200.0, 760.0)
_OUTWARD = np.unique(np.round(1.1 ** np.arange(386)))  # up to 2^53
_REMOTE = _OUTWARD[_OUTWARD < 1e12][::4]
_AROUND = np.concatenate([-_OUTWARD, [0], _OUTWARD])

LogMass = Callable[[Sequence[Array]], tuple[Array, Array]]


class Listing(NamedTuple):
    """A box of values, flattened. `rims` has the two outermost bands of cells wherever values were left out.

    `log_rest` bounds the mass past gaps, which no rim shows. `log_mass` gives the heights of further cells.
    """

    values: list[Array]
    height: Array
    noise: Array
    rims: list[tuple[int, int, np.ndarray, np.ndarray]]
    limits: list[tuple[float, float]]
    log_mass: LogMass
    log_rest: float = -np.inf


def list_cells(
    space: Space,
    axes: Sequence[Axis],
    inputs: Inputs,
    log_mass: LogMass,
    depth: float,
    most: int = MAX_CELLS,
    marks: Callable[[], Array] = lambda: np.empty(0),
) -> Listing:
    """Return a box that holds every cell within `depth` of the highest, growing it as long as its rim is that high.

    `marks` gives places that a search for the mass must not pass over.
    """
    domains = domains_of(axes, inputs)
    limits, lists = [(x.low, x.high) for x in domains], [x.values for x in domains]
    sizes, gaps = _shape(limits, lists), may_have_gaps(space)
    if min(sizes) < 1:
        raise NoMassError
    box, log_rest, islands = [list(limit) for limit in limits], -np.inf, np.empty((len(axes), 0))
    if math.prod(sizes) > min(WHOLE_RANGE, most):
        found = Survey(np.empty((len(axes), 0)), -np.inf, False, False)
        if gaps or (1 < len(axes) == len(space.axes) and can_enclose(space.terms)):
            found = survey(space, domains, inputs, depth + SURVEY_MARGIN)
        if gaps and not found.complete and len(axes) == len(space.axes) > 1:
            raise _too_many(axes, most)
        cells = np.unique(found.cells, axis=1)
        height, noise = log_mass(list(cells)) if cells.size else np.empty((2, 0))
        if found.exhaustive:
            if not (height > -np.inf).any():
                raise NoMassError
            return Listing(list(cells), height, noise, [], limits, log_mass)
        # Beside continuous parameters no finer listing follows, so light cells past a gap are kept as they are.
        islands = cells[:, (height > -np.inf) & (len(axes) < len(space.axes))]
        cells = cells[:, np.argsort(-height)[: (height > height.max(initial=-np.inf) - depth - SURVEY_MARGIN).sum()]]
        box = _first_box(space, axes, inputs, limits, lists, log_mass, depth, marks(), cells)
        log_rest = found.log_rest if found.complete else log_rest
    while True:
        shape = _shape(box, lists)
        if math.prod(shape) > most or _past_counting(box, lists):
            raise _too_many(axes, most)
        ticks = [np.arange(low, high + 1) if v is None else v for (low, high), v in zip(box, lists, strict=True)]
        values = [grid.ravel() for grid in np.meshgrid(*ticks, indexing="ij", copy=False)]
        height, noise = log_mass(values)
        rims, grown = [], False
        for number, side in product(range(len(axes)), (0, 1)):
            if lists[number] is None and box[number][side] != limits[number][side]:
                outward = 2 * side - 1
                # The last value alone could lie in the trough of a wave.
                band = (box[number][side] - values[number]) * outward // max(shape[number] // (4 * len(axes)), 1)
                rim, inner = (np.flatnonzero(band == k) for k in (0, 1))
                rims.append((number, side, rim, inner))
                # Where a gap ends within the bands, their sums say nothing of how the tail falls.
                gap_ends = gaps and height[rim].max() > height[inner].max(initial=-np.inf)
                if gap_ends or height[rim].max() > height.max() - depth - math.log(shape[number]):
                    reached = box[number][side] + outward * max(shape[number], LEAST_GROWTH)
                    box[number][side], grown = min(max(reached, limits[number][0]), limits[number][1]), True
        if not grown:
            if height.max() == -np.inf:
                raise NoMassError
            outside = (islands < np.array(box)[:, :1]) | (islands > np.array(box)[:, 1:])
            if (islands := islands[:, outside.any(axis=0)]).size:
                values = [np.append(own, more) for own, more in zip(values, islands, strict=True)]
                height, noise = np.hstack([(height, noise), log_mass(list(islands))])
            return Listing(values, height, noise, rims, limits, log_mass, log_rest if rims else -np.inf)


def _too_many(axes: Sequence[Axis], most: int) -> LimitError:
    return LimitError(
        f"The posterior of {listed(axis.parameter.name for axis in axes)} is spread over more than {most:,} "
        "values, the most that are summed. Use a continuous prior, or a narrower range."
    )


def _past_counting(box: Sequence[Sequence[float]], lists: Sequence[Array | None]) -> bool:
    return any(values is None and max(map(abs, ends)) >= LAST_WHOLE for ends, values in zip(box, lists, strict=True))


def _shape(box: Sequence[Sequence[float]], lists: Sequence[Array | None]) -> list[float]:
    return [high - low + 1 if values is None else len(values) for (low, high), values in zip(box, lists, strict=True)]


def _first_box(
    space: Space,
    axes: Sequence[Axis],
    inputs: Inputs,
    limits: Sequence[tuple[float, float]],
    lists: Sequence[Array | None],
    log_mass: LogMass,
    depth: float,
    marks: Array,
    known: Array,
) -> list[list[float]]:
    """Return a box around the mass, from scans along each axis in turn through the best cell so far.

    It also holds the `known` cells, the best of which comes first.
    """
    best: list[Any] = list(known[:, 0]) if known.size else []
    for axis, limit in zip(axes[len(best) :], limits[len(best) :], strict=True):
        earlier = tuple(other.coordinate for other in axes[: len(best)])
        start = compiled((axis.start,), earlier).bind(inputs)(*best)[0] if axis.start.free <= set(earlier) else 0.0
        best.append(np.clip(np.round(np.nan_to_num(start)), *limit))
    box = [list(limit) for limit in limits]
    for number in list(range(len(axes))) * (1 if len(axes) == 1 else 4):
        own, (low, high) = lists[number], limits[number]
        for zoom in range(MAX_ZOOMS):
            ticks = _ticks(best[number], low, high, marks) if own is None else own
            height, noise = log_mass([ticks if k == number else np.full(len(ticks), x) for k, x in enumerate(best)])
            height = np.where(noise < 1e-3 * np.maximum(1, (height - 8 * noise).max() - height), height, -np.inf)
            previous, best[number] = best[number], ticks[height.argmax()] if height.max() > -np.inf else best[number]
            if own is not None or (previous == best[number] and (zoom or height.max() == -np.inf)):
                break
        box[number] = [best[number], best[number]]
        if len(seen := np.flatnonzero(height > height.max() - depth)):
            box[number] = [ticks[max(seen[0] - 1, 0)], ticks[min(seen[-1] + 1, len(ticks) - 1)]]
            if high == math.inf and space.block.may_be_improper and _never_falls(ticks, height):
                raise ImproperError(axes[number].parameter.name)
    return [[row.min(initial=low), row.max(initial=high)] for (low, high), row in zip(box, known, strict=True)]


def _ticks(best: float, low: float, high: float, marks: Array) -> Array:
    """Return whole numbers that crowd towards the best one so far and the bounds, and those beside each mark."""
    anchors = [best, *(end for end in (low, high) if math.isfinite(end))]
    ticks = np.append(np.add.outer(anchors, _AROUND), np.add.outer(np.round(marks), [-1, 0, 1]))
    return np.unique(np.clip(ticks[np.isfinite(ticks)], max(low, -LAST_WHOLE), min(high, LAST_WHOLE)))


def _never_falls(ticks: Array, height: Array) -> bool:
    """Say whether each further decade of values holds as much mass as the one before, as far as doubles count."""
    last = np.flatnonzero(height > -np.inf)[-2:]
    per_decade = height[last] + np.log(np.abs(ticks[last]) + 1)
    return bool(ticks[last[-1]] > 1e9 and per_decade[-1] > per_decade[0] - 1e-4)


def solve_cells(block: Block, inputs: Inputs, depth: float = DEPTHS[0]) -> Solution:
    space = space_of(block, inputs)
    variables = tuple(axis.coordinate for axis in space.axes)
    density = compiled((*sum_and_size(space.terms), space.allowed), variables).bind(inputs)

    def log_mass(values: Sequence[Array]) -> tuple[Array, Array]:
        height, noise = np.empty((2, len(values[0])))
        for start in range(0, len(height), CHUNK):
            part = slice(start, start + CHUNK)
            height[part], noise[part] = cleaned(*density(*(column[part] for column in values)))
        return height, noise

    if not _is_one_count(space):
        return Cells(space, inputs, list_cells(space, space.axes, inputs, log_mass, depth), depth)

    def marks() -> Array:
        line = _line(space, inputs)
        return thinned(np.hstack([line.breaks(), line.landmarks()]), MOST_MARKS).ravel()

    with suppress(LimitError, ImproperError):
        cells = Cells(space, inputs, list_cells(space, space.axes, inputs, log_mass, depth, WHOLE_RANGE, marks), depth)
        if cells.unlisted < EPSILON:
            return cells
    return _lumped(space, inputs)


def _is_one_count(space: Space) -> bool:
    """Say whether the only parameter takes every whole number in a range."""
    return len(space.axes) == 1 and not hasattr(space.axes[0].parameter.prior.distribution, "values")


def _line(space: Space, inputs: Inputs) -> Line:
    return Line(space.axes[0].coordinate, space.terms, space.allowed, inputs, space.axes[0].reach)


def _lumped(space: Space, inputs: Inputs) -> Solution:
    from gridbayes.engine.counts.lumps import Lumped

    return Lumped(space, _line(space, inputs), domains_of(space.axes, inputs)[0][:2])


class Cells(Solution):
    """A weighted list of cells. `listing.height` is each cell's log mass, less the space's constants."""

    def __init__(self, space: Space, inputs: Inputs, listing: Listing, depth: float) -> None:
        self.space, self.inputs, self.listing, self.depth = space, inputs, listing, depth
        self._variables = tuple(axis.coordinate for axis in space.axes if axis.parameter.discrete)
        top = listing.height.max()
        weights = np.exp(listing.height - top)
        self.log_total = top + np.log(weights.sum())
        self.weights = weights / weights.sum()
        # A cell that is possible but too light for a double has a probability of 0 that is not exact.
        self.errors = self.weights * (listing.noise + 4 * EPSILON) + np.where(listing.height > -np.inf, 5e-324, 0.0)
        self.unlisted = self._beyond(listing.height - self.log_total) + np.exp(listing.log_rest - self.log_total)

    def _beyond(self, height: Array) -> float:
        """Return a bound on the sum of exp(height) past the rims from how fast it falls there, or inf if it rises."""
        total = 0.0
        for _, _, rim, inner in self.listing.rims:
            outer = np.logaddexp.reduce(height[rim])
            if outer > -np.inf:
                fall = np.logaddexp.reduce(height[inner]) - outer if len(inner) else 0.0
                total += 100 * np.exp(outer) / min(fall, 1.0) + 5e-324 if fall > 0 else np.inf
        return total

    def values_of(self, *formulas: Node) -> list[Array]:
        found = compiled(tuple(map(as_number, formulas)), self._variables).bind(self.inputs)
        return [np.broadcast_to(x, self.weights.shape) for x in found(*self.listing.values)]

    @cached_property
    def log_mass(self) -> Measured:
        own = Measured(np.array([self.log_total]), np.array([self.errors.sum() + self.unlisted]))
        return with_constants(own, self.space, self.inputs)

    @cached_property
    def finer(self) -> Solution | None:
        if not self.listing.rims or self.depth not in DEPTHS[:-1]:
            return None
        try:
            if _is_one_count(self.space):
                return _lumped(self.space, self.inputs)
            return solve_cells(self.space.block, self.inputs, DEPTHS[DEPTHS.index(self.depth) + 1])
        except (LimitError, ImproperError):
            return None

    def probability(self, event: Node) -> Measured:
        holds = self.values_of(event)[0] != 0
        (inside, outside), (inside_error, outside_error) = (
            (x[holds].sum(), x[~holds].sum()) for x in (self.weights, self.errors)
        )
        error = inside_error * outside + outside_error * inside + self.unlisted
        error += 5e-324 * (inside_error > 0 and outside_error > 0) + 2 * EPSILON * inside * (outside > 0)
        return Measured(np.array([inside / (inside + outside)]), np.array([error]))

    def moments(self, formula: Node) -> list[Measured]:
        formula, possible = as_number(formula), self.listing.height > -np.inf
        values, rounded, log_values = self.values_of(formula, rounding(formula), log_size(formula))
        missing = Measured(np.array([np.nan]), np.array([np.nan]))
        if (log_values[possible] == np.inf).any():
            return [missing, missing]
        counted, pivot = self.weights > 0, values[self.weights.argmax()]
        weights, errors, deviations = self.weights[counted], self.errors[counted], values[counted] - pivot
        shift = weights @ deviations
        mean, gaps = pivot + shift, np.abs(deviations - shift)
        rounded = np.nan_to_num(rounded[counted]) if formula.op is not None and gaps.any() else np.zeros(len(gaps))
        far = self._far_moments(log_values, mean) + self._remote_moments(formula)
        if max(far) == np.inf and self.finer is not None:  # Terms that rise at the rim may yet fall beyond it.
            return self.finer.moments(formula)
        mean_error = errors @ gaps + weights @ rounded + far[0]
        mean_error += EPSILON * (abs(mean) + 8 * (weights @ gaps)) * gaps.any()
        unit = gaps.max() or 1.0  # In this unit the squares cannot overflow.
        squares = (gaps / unit) ** 2
        variance = weights @ squares
        slack = errors @ (squares + variance) + 2 * weights @ (gaps / unit * rounded / unit) + far[1] / unit**2
        slack += (mean_error / unit) ** 2 + 8 * EPSILON * variance
        sd, sd_error = unit * np.sqrt(variance), unit * np.fmin(slack / np.sqrt(variance), np.sqrt(slack))
        return [
            missing if far[0] == np.inf else Measured(np.array([mean]), np.array([mean_error])),
            missing if max(far) == np.inf else Measured(np.array([sd]), np.array([sd_error])),
        ]

    def _far_moments(self, log_values: Array, mean: float) -> Array:
        """Return bounds on what the cells past the rims add to the first two absolute moments about the mean."""
        if not self.listing.rims:
            return np.zeros(2)
        height, log_gaps = self.listing.height - self.log_total, np.logaddexp(log_values, np.log(abs(mean)))
        past_rims = [self._beyond(np.where(height > -np.inf, height + k * log_gaps, -np.inf)) for k in (1, 2)]
        return np.asarray(past_rims + np.exp(self.listing.log_rest - self.log_total) * WIDEST_GAP ** np.array([1, 2]))

    def _remote_moments(self, formula: Node) -> Array:
        """Return about what the values far past the rims add to those moments, or inf if their terms rise to the end.

        Terms that fall at a rim can rise again if the formula grows faster than any power, as exp(k^2 / 200) does.
        """
        listing, parts = self.listing, np.zeros(2)
        if degree(formula, self._variables) < math.inf or np.isfinite(formula.range[:2]).all():
            return parts
        best = np.array([values[listing.height.argmax()] for values in listing.values], dtype=float)
        size = compiled((log_size(formula),), self._variables).bind(self.inputs)
        for number, side, _, _ in listing.rims:
            edge = listing.values[number].max() if side else listing.values[number].min()
            ticks = np.unique(np.clip(edge + (2 * side - 1) * _REMOTE, *listing.limits[number]))[:: 2 * side - 1]
            cells = np.where(np.arange(len(best))[:, None] == number, np.append(best[number], ticks), best[:, None])
            height = listing.log_mass(list(cells))[0]
            spans = np.log(np.abs(np.diff(ticks, prepend=edge)))
            logs = height[1:] - height[0] + spans + np.outer([1, 2], np.broadcast_to(size(*cells)[0], height.shape)[1:])
            logs = np.where(height[1:] > -np.inf, logs, -np.inf)
            rises_to_the_end = np.isinf(listing.limits[number][side]) & (logs[:, -1] > logs[:, len(ticks) - 2])
            parts += np.where(rises_to_the_end, np.inf, np.exp(np.minimum(logs, 600)).sum(axis=1))
        return parts

    def law(self, formula: Node) -> Masses:
        (values,) = self.values_of(formula)
        weights, errors = self.weights, self.errors
        # An error in one cell moves the total too, which undoes it as far as that cell is the total.
        errors = errors * (1 - weights) + weights * (errors.sum() - errors + 4 * EPSILON)
        if not (values[1:] > values[:-1]).all():
            defined = ~np.isnan(values)
            values, group = np.unique(values[defined], return_inverse=True)
            weights, errors = np.bincount(group, weights[defined]), np.bincount(group, errors[defined])
        return Masses(
            values.astype(float), weights, errors, self.unlisted, self._ends(formula) if self.listing.rims else None
        )

    def _ends(self, formula: Node) -> tuple[float, float]:
        """Return the lowest and highest value of a formula, counting the corners of the box that was not listed."""
        corners = [grid.ravel() for grid in np.meshgrid(*self.listing.limits)]
        (at_corners,) = compiled((formula,), self._variables).bind(self.inputs)(*corners)
        values = np.append(at_corners, self.values_of(formula)[0][self.errors > 0])
        return float(np.nanmin(values)), float(np.nanmax(values))
