"""Many smooth densities with one peak each, on one even grid that is centred and scaled for each.

Such a density, once it has died out at both ends of the grid, is a cosine series whose terms fall geometrically.
The last terms measure the error. This takes a tenth of the points that searching and panels do.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.node import Node
from gridbayes.engine.lines.line import Line, cleaned, sum_and_size
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured
from gridbayes.work import dot, product

MAX_STEPS = 40
BLOCK = 30_000
LAST_TERMS = 4
_AROUND = np.array([-1.0, 0.0, 1.0])
# A rule for a density that falls away from a cut, at a rate of about 1 (Takahasi and Mori's double exponential).
_OUTWARD_STEP = 1 / 6
_OUTWARD = np.arange(-3.2, 3.7, _OUTWARD_STEP)


class Grid(NamedTuple):
    """`size` points out to `reach` widths from the centre. Their steps start to grow at `knee` widths."""

    size: int
    reach: float
    knee: float

    def offset(self, angle: Array) -> Array:
        """Return distances from the centre, in widths, for angles from 0 to π."""
        offset: Array = self.knee * np.sinh((angle - np.pi / 2) * self._pace)
        return offset

    def rate(self, angle: Array) -> Array:
        rate: Array = self.knee * self._pace * np.cosh((angle - np.pi / 2) * self._pace)
        return rate

    def angle(self, offset: Array) -> Array:
        angle: Array = np.clip(np.arcsinh(offset / self.knee) / self._pace + np.pi / 2, 0, np.pi)
        return angle

    def roughness(self, weights: Array) -> Array:
        """Return the error in any running sum of each row of weights at the points."""
        return truncation(product(cosines(self.size)[-LAST_TERMS:], weights.T))

    def roughness_and_aliasing(self, weights: Array) -> tuple[Array, Array]:
        """Return the roughness of each row of weights, and the least error in its total.

        A total is disturbed only by terms of twice the last one's order. Those are as large as the last where the
        series has stopped falling, as it does under a spike that is narrower than a step.
        """
        terms = product(_late_cosines(self.size), weights.T)
        earlier, last = truncation(terms[:LAST_TERMS]), truncation(terms[LAST_TERMS:])
        # Two spikes beat against each other, so a fall by half is no sign of decay.
        return last, 10 * last * (last / np.maximum(0.5 * earlier, last + 1e-300)) ** 4

    @property
    def _pace(self) -> float:
        return float(np.arcsinh(self.reach / self.knee)) / (np.pi / 2)

    @property
    def angles(self) -> Array:
        return (np.arange(self.size) + 0.5) * np.pi / self.size


GRIDS = (Grid(48, 10.0, 5.0), Grid(96, 30.0, 3.0), Grid(320, 300.0, 1.5))


@cache
def cosines(size: int) -> Array:
    return np.asarray(np.cos(np.outer(np.arange(size), (np.arange(size) + 0.5) * np.pi / size)))


@cache
def _late_cosines(size: int) -> Array:
    return np.vstack([cosines(size)[-size // 8 - LAST_TERMS :][:LAST_TERMS], cosines(size)[-LAST_TERMS:]])


@cache
def _running(size: int) -> Array:
    """The matrix that takes a series to its mass below each of size + 1 even angles."""
    angle, order = np.arange(size + 1) * np.pi / size, np.arange(1, size)[:, None]
    return np.asarray(np.vstack([angle, 2 * np.sin(order * angle) / order]) / np.pi)


class Series:
    """Laws of an angle from 0 to π. Row k of `terms` is each one's mean of cos(k × angle).

    `error` is that of any probability. Of it, `rough` comes from the fastest terms, and `smooth` bends the whole law,
    which tells less in the tails.
    """

    def __init__(self, terms: Array, error: Array, rough: Array | float = 0.0, smooth: Array | float = 0.0) -> None:
        self.terms, self._smooth = terms, smooth + np.zeros(len(error))
        self._rough = np.maximum(rough, truncation(terms[-LAST_TERMS:]))
        self.error = error + self._rough + 0.5 * self._smooth + 4 * EPSILON * len(terms)

    @staticmethod
    def _from(arrays: dict[str, Array]) -> "Series":
        vars(series := object.__new__(Series)).update(arrays)
        return series

    @staticmethod
    def joined(parts: Sequence["Series"]) -> "Series":
        return Series._from({name: np.hstack([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def take(self, member: Indices) -> "Series":
        return Series._from({name: values[..., member] for name, values in vars(self).items()})

    def error_at(self, below: Array) -> Array:
        """Return the error of a probability of about this size."""
        return np.asarray(self.error - self._smooth * (0.5 - np.sqrt(below * (1 - below))))

    def density_error(self, density: Array) -> Array:
        """Return the error of a density of about this size. A law spans about a quarter of a radian."""
        rest = self.error - self._rough - 0.5 * self._smooth
        return np.asarray(0.5 * len(self.terms) * self._rough + 4 * rest + 3 * self._smooth * np.sqrt(np.abs(density)))

    @cached_property
    def _sines(self) -> Array:
        sines: Array = self.terms[1:] / np.arange(1, len(self.terms))[:, None]
        return sines

    def below(self, angle: Array) -> Array:
        """Return the mass below each angle. The last axis of `angle` is the members'."""
        mass: Array = (angle + 2 * np.sin(angle) * _clenshaw(self._sines, np.cos(angle))[0]) / np.pi
        return mass

    def density(self, angle: Array) -> Array:
        first, second = _clenshaw(self.terms[1:], cosine := np.cos(angle))
        density: Array = (1 + 2 * (first * cosine - second)) / np.pi
        return density

    def quantiles(self, levels: Array, precision: float) -> Measured:
        """Return a row of angles for each level, sought to `precision` of a step of the grid."""
        running, step = product(_running(len(self.terms)).T, self.terms), np.pi / len(self.terms)
        levels, members = levels[:, None], np.arange(len(self.error))
        cell = np.clip([np.count_nonzero(running < level, axis=0) - 1 for level in levels], 1, len(running) - 3)
        # On the scale of log-odds a cdf is nearly straight, so a cubic through four points starts close.
        masses = np.clip(running[cell + np.arange(-1, 3)[:, None, None], members], 1e-300, 1 - EPSILON)
        gaps = np.log(masses / (1 - masses)) - np.log(levels / (1 - levels))
        place = sum((k - 1) * math.prod(gaps[j] / (gaps[j] - gaps[k]) for j in range(4) if j != k) for k in (0, 2, 3))
        angle = step * (cell + np.clip(np.nan_to_num(place, nan=0.5), 0, 1))
        for _ in range(8):
            density = self.density(angle)
            move = np.clip((levels - self.below(angle)) / density, -step, step)
            angle = angle + move
            # Newton's method squares the error, in units of the distance over which the density changes.
            left = 2 * move * move / step
            if not (left > precision * step).any():
                break
        error = self.error_at(levels)
        sure = (density > 0) & (error < 0.1 * np.minimum(levels, 1 - levels))
        return Measured(angle, np.where(sure, left + 1.2 * error / density, np.inf))


def _clenshaw(coefficients: Array, cosine: Array) -> tuple[Array, Array]:
    """Return the last two values of Clenshaw's recurrence, from which sums of sines and of cosines follow."""
    twice, (first, second, spare) = 2 * cosine, np.zeros((3, *cosine.shape))
    for coefficient in coefficients[::-1]:
        np.multiply(twice, first, out=spare)
        spare -= second
        spare += coefficient
        first, second, spare = spare, first, second
    return first, second


class Laws(NamedTuple):
    """For each member, the law of a number that is `centre` plus `width` times an offset on `grid`."""

    series: Series
    centre: Array
    width: Array
    grid: Grid

    def take(self, member: Indices) -> "Laws":
        return Laws(self.series.take(member), self.centre[member], self.width[member], self.grid)

    def quantiles(self, levels: Array, precision: float) -> Measured:
        angle, error = self.series.quantiles(levels, precision)
        return Measured(self.centre + self.width * self.grid.offset(angle), self.width * self.grid.rate(angle) * error)

    def below(self, u: Array) -> Array:
        """Return the mass below `u`, whose last axis is the members'."""
        return np.clip(self.series.below(self.grid.angle((u - self.centre) / self.width)), 0, 1)


def truncation(last_terms: Array) -> Array:
    """Return the error in a cdf from the terms that a series leaves out, given its last few."""
    error: Array = 0.5 * np.abs(last_terms).max(axis=0)
    return error


class Bells:
    """The `members` of a line on one grid. Tables have a row for each of them, and a column for each point.

    Attributes:
        weights: The share of the mass at each point.
        outside: A bound on the share that lies beyond the grid.
        error: The error in any probability. It is infinite where the grid shows nothing.
    """

    def __init__(self, line: Line, members: Indices, centre: Array, width: Array, grid: Grid) -> None:
        self.line, self.members, self.centre, self.width, self.grid = line, members, centre, width, grid
        if line.smooth_errors:
            weights, doubts = line.log_density(members, self.u)
        else:
            weights, doubts = self._in_blocks(partial(_heights, line)), None
        top, rates = weights[:, grid.size // 2].copy(), grid.rate(grid.angles)
        np.exp(np.subtract(weights, top[:, None], out=weights), out=weights)
        total = dot(weights, rates)
        weights *= rates
        weights *= 1 / total[:, None]
        self.weights, self.log_total = weights, top + np.log(total * width * (np.pi / grid.size))
        noise = _rounding(line, members, centre, width) if doubts is None else np.einsum("mp,mp->m", weights, doubts)
        self.noise = noise + 4 * EPSILON * np.abs(centre) / width
        self._doubts = np.zeros((len(weights), 0)) if doubts is None else doubts
        self.outside = beyond(weights)
        rough, self._aliased = grid.roughness_and_aliasing(weights)
        error = np.maximum(rough, self._aliased) + self.outside + self.noise
        self.error = np.where(error < 1, error, np.inf)

    def _in_blocks(self, function: Callable[[Indices, Array], Array]) -> Array:
        """Return a function of members and their points. Large temporaries would each be fresh pages of memory."""
        table, step = self.u, max(BLOCK // self.grid.size, 1)
        for start in range(0, len(table), step):
            table[start : start + step] = function(self.members[start : start + step], table[start : start + step])
        return table

    def values(self, formula: Node) -> Array:
        return self._in_blocks(lambda members, u: self.line.values((formula,), members, u)[0])

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            for name in vars(self).keys() - {"line", "grid"}:
                setattr(self, name, getattr(self, name)[rows])

    @property
    def u(self) -> Array:
        """The points. Like `laws` they are not kept, because fresh memory costs more than the arithmetic."""
        u: Array = np.outer(self.width, self.grid.offset(self.grid.angles))
        u += self.centre[:, None]
        return u

    @property
    def laws(self) -> Laws:
        series = Series(product(cosines(self.grid.size), self.weights.T), self.outside + self.noise + self._aliased)
        return Laws(series, self.centre, self.width, self.grid)

    @property
    def log_mass(self) -> Measured:
        aliased = np.fmax(np.minimum(self.error, 1e4 * self.error**2), self._aliased)
        return Measured(self.log_total, aliased + self.outside + self.noise)

    def average(self, values: Array) -> Measured:
        """Return each member's mean of a smooth function, given at the points."""
        weighted, ones = self.weights * values, np.ones(self.grid.size)
        mean, (rough, aliased) = dot(weighted, ones), self.grid.roughness_and_aliasing(weighted)
        size = np.abs(weighted, out=weighted)
        error = np.maximum(0.1 * rough, aliased) + beyond(size)
        if self._doubts.size:  # An integral at a far point is rough, and the function may be large there.
            error += np.einsum("mp,mp->m", size, self._doubts)
        return Measured(mean, error + 2 * dot(size, ones) * (self.noise + self.outside + 8 * EPSILON))

    def far_side(self, u: Array) -> tuple[Measured, Mask]:
        """Return the mass beyond `u` as seen from the peak, right to a share of itself, and whether that is above."""
        upper = u > self.centre
        step = np.where(upper, 1, -1) * self.width / (1 + np.abs(u - self.centre) / self.width)
        start, next_to = self.line.log_density(self.members, u[:, None] + step[:, None] * np.array([0.0, 1.0]))[0].T
        step /= np.clip(start - next_to, 0.3, 1e6)
        distance = np.exp(_OUTWARD - np.exp(-_OUTWARD))
        height, noise = self.line.log_density(self.members, u[:, None] + step[:, None] * distance)
        weights = np.exp(height - self.log_total[:, None]) * (distance * (1 + np.exp(-_OUTWARD)) * _OUTWARD_STEP)
        weights *= np.abs(step)[:, None]
        mass = weights.sum(axis=1)
        error = np.abs(mass - 2 * weights[:, ::2].sum(axis=1)) + beyond(weights) + (weights * noise).sum(axis=1)
        blur = 16 * EPSILON * (1 + np.abs(u)) / np.abs(step)
        return Measured(mass, error + mass * (self.log_mass.error + blur) + 1e-310), upper


def _heights(line: Line, members: Indices, u: Array) -> Array:
    """Return the log density alone. Its rounding takes as long to bound as it does to compute."""
    if line.smooth_errors:
        return line.log_density(members, u)[0]
    height, allowed = line.run((sum_and_size(line.terms)[0], line.allowed), members, u)
    return np.broadcast_to(cleaned(height, 0.0, allowed)[0], u.shape)


def _around(line: Line, members: Indices, centre: Array, step: Array) -> Array:
    """Return rows of the log density a step below each centre, at it, and a step above."""
    if line.smooth_errors:
        return _heights(line, members, centre[:, None] + step[:, None] * _AROUND).T
    # NumPy is slow along a short last axis, and a line takes the last of three to be the members'.
    return _heights(line, members, centre + step * _AROUND[:, None, None])[:, 0]


def _rounding(line: Line, members: Indices, centre: Array, width: Array) -> Array:
    """Return the typical error of the log density across each peak. Beyond a cliff it is large, but has no weight."""
    height, noise = line.log_density(members, centre + 1.5 * width * _AROUND[:, None, None])
    return np.asarray((noise * np.exp(np.minimum(height - height[1] + 2, 0))).max(axis=(0, 1)))


def beyond(sizes: Array) -> Array:
    """Return a bound on the sum of what would follow each row at both ends, if it goes on falling as it does."""
    total = np.zeros(len(sizes))
    for last, before in ((sizes[:, 0], sizes[:, 1]), (sizes[:, -1], sizes[:, -2])):
        negligible = last <= 1e-30 * sizes[:, sizes.shape[1] // 2]
        total += np.where(negligible, last, last * before / np.maximum(before - last, 0))
    return total


def summits(line: Line, centre: Array, width: Array) -> tuple[Array, Array]:
    """Return each member's peak and its width, roughly, by parabolas through three points."""
    centre, width, active = centre.astype(float), width.astype(float), np.arange(line.size)
    moves = np.zeros(line.size)
    for _ in range(MAX_STEPS):
        left, middle, right = _around(line, active, centre[active], width[active])
        bend, slope = 2 * middle - left - right, 0.5 * (right - left)
        curved, held = (bend > 0) & (bend < np.inf), (middle >= left) & (middle >= right)
        step = np.where(curved, np.clip(slope / bend, -3, 3), np.where(held, 0.0, np.where(right > left, 3.0, -3.0)))
        # Beside a cliff, a parabola puts the peak half a width down the gentle side, and shows no width at all.
        cliff = ~(bend < 16) & (np.abs(np.abs(step) - 0.5) < 0.05)
        step = np.where(cliff, np.where(held, 0.0, np.sign(step)), step)
        scale = np.where(curved, np.clip(bend**-0.5, 0.1, 3), np.where(held & ~(bend <= 0), 0.1, 2))
        scale = np.where(np.abs(step) < 0.9, scale, np.where(np.abs(step) < 3, np.maximum(scale, 0.7), 2.0))
        # From a gentle slope a parabola leaps onto a cliff, and back again. Each turn therefore goes only half way.
        back = -moves[active] / width[active]
        turned = (step * back > 0) & (np.abs(step) > np.maximum(0.6 * np.abs(back), 0.5))
        step, scale = np.where(turned, 0.5 * back, step), np.where(turned, np.minimum(scale, 0.5), scale)
        moves[active] = step * width[active]
        centre[active] += moves[active]
        width[active] *= scale
        active = active[~((np.abs(step) < 0.5) & (scale > 0.55) & (scale < 1.6)) & (middle > -np.inf)]
        if not len(active):
            break
    return centre, width


def bells(
    line: Line,
    start: Array,
    stride: Array,
    precision: Array | float,
    grids: tuple[Grid, ...] = GRIDS,
    mass_only: bool = False,
    seek: bool = True,
) -> list[Bells]:
    """Return each member on the first grid that is within `precision` for it, or else on the last.

    Without `seek`, `start` and `stride` are already the peaks and their widths.
    """
    centre, width = summits(line, start, stride) if seek else (start, stride)
    members, found = np.arange(line.size), []
    for grid in grids:
        part = Bells(line, members, centre[members], width[members], grid)
        error = part.log_mass.error if mass_only else part.error + 100 * part.outside
        good = (error <= np.broadcast_to(precision, line.size)[members] + 2 * part.noise) | (grid is grids[-1])
        members = members[~good]
        part.keep(good)
        found += [part] * bool(good.any())
        if not len(members):
            break
    return found
