"""Coordinates in which the shared parameters' posterior is about a product of one factor for each axis."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.node import INFINITY, ZERO
from gridbayes.engine.fields.ascent import Climbers
from gridbayes.estimate import Array, Indices, Mask
from gridbayes.model.space import Axis

RADIUS = 7.6  # The posterior is followed until it has fallen as far as a normal density has at this many sds.
_STEPS = np.array([0.7, 1.5, 2.3, 3.2, 4.3, 5.6, 7.2, 9.5, 13, 20, 40, 150])
SCAN = np.concatenate([-_STEPS[::-1], [0], _STEPS])
FAR = 1e15
LEVELLED = 7.0  # So far past its floor, in logs, a bent axis has all but reached its end.
ASIDE = 2.0  # how many sds along a scale the other axes' widths are measured

# From points with a row for each axis, to the groups' term of the log density and to the rest of it.
Heights = Callable[[Array], tuple[Array, Array]]


class NoContoursError(Exception):
    """The posterior is not of a shape that these coordinates suit."""


class Bend(NamedTuple):
    """Takes a scale's coordinate to log(scale^power + exp(floor)^power) / power, where the groups' term is simple.

    Groups feel an sd only beside their own noise, which is the floor. A precision has a power below 0. The coordinate
    is the scale's log, or its log-odds if it is `capped` by its prior.
    """

    floor: float = -np.inf
    power: float = 1.0
    capped: bool = False

    def forth(self, u: Array) -> Array:
        logs = -np.logaddexp(0, -u) if self.capped else u
        return np.asarray(np.logaddexp(self.power * logs, self.power * self.floor) / self.power)

    def back(self, w: Array) -> Array:
        logs = w + np.log(np.maximum(-np.expm1(self.power * (self.floor - w)), 1e-14)) / self.power
        return np.asarray(logs - np.log(np.maximum(-np.expm1(logs), 1e-14)) if self.capped else logs)

    @property
    def ends(self) -> tuple[float, float]:
        """The coordinates past which the axis is level."""
        level = self.floor - LEVELLED / self.power
        return (level, LEVELLED if self.capped else np.inf) if self.power > 0 else (-np.inf, level)

    @property
    def is_straight(self) -> bool:
        return self.floor == -np.inf and not self.capped


class Chart(NamedTuple):
    """Takes a field's coordinates to about standard normal ones. Its first axes are scales, which may be bent.

    The axes are made uncorrelated, and each is divided by how much it widens along the scales before it.

    Attributes:
        order: The field's number for each axis.
        flares: Row i holds the slopes of the log of axis i's width along the axes before it.
    """

    order: Indices
    bends: list[Bend]
    centre: Array
    root: Array
    flares: Array

    def forth(self, u: Array) -> Array:
        bent = [
            row if bend.is_straight else bend.forth(row) for bend, row in zip(self.bends, u[self.order], strict=True)
        ]
        z = np.linalg.inv(self.root) @ (bent - self.centre[:, None])
        for axis, flare in enumerate(self.flares):
            z[axis] *= np.exp(-flare @ z) if flare.any() else 1.0
        return np.asarray(z)

    def back(self, z: Array) -> Array:
        bent = self.centre[:, None] + self.root @ (z * np.exp(self.flares @ z))
        return np.array([bend.back(row) for bend, row in zip(self.bends, bent, strict=True)])[np.argsort(self.order)]

    def along(self, axis: int, peak: Climbers) -> Array:
        """Return a scan's places on an axis. A bent one is scanned in its own coordinate, and at its ends."""
        bend, number = self.bends[axis], self.order[axis]
        if bend.is_straight:
            return SCAN
        (low, high), u = bend.ends, peak.centre[number] + np.linalg.norm(peak.root[number]) * SCAN
        u = np.concatenate([[low - 3], u[((low < u) & (u < high)) | (SCAN == 0)], [high + 3]])
        return np.asarray((bend.forth(np.sort(u[np.isfinite(u)])) - self.centre[axis]) / self.root[axis, axis])


def _bend(u: Array, pooled: Array, weights: Array, peak: float, capped: bool) -> Bend:
    """Return the bend in which a scan of a scale is closest to a low polynomial."""
    seen, plain = weights > 1e-7, Bend(capped=capped)

    def misfit(bend: Bend) -> float:
        w = bend.forth(u[seen])
        terms = np.vander((w - w.mean()) / w.std(), 5) * weights[seen, None]
        wanted = (pooled[seen] - pooled[seen].max()) * weights[seen]
        return float(np.abs(terms @ np.linalg.lstsq(terms, wanted)[0] - wanted).max())

    if not seen.any() or np.ptp(u[seen]) < 1.5:  # A scale that is known so well has no need of a floor.
        return plain
    floors, powers = float(plain.forth(np.array(peak))) + np.arange(-2, 2.6, 0.25), (2.0, 1.0, *[-1.0] * (not capped))
    return min([plain, *(Bend(floor, power, capped) for power in powers for floor in floors.tolist())], key=misfit)


def chart_of(heights: Heights, peak: Climbers, axes: Sequence[Axis]) -> Chart:
    scales, size = [number for number, axis in enumerate(axes) if axis.low is ZERO], len(axes)
    order, bends = np.array([*scales, *np.delete(np.arange(size), scales)], dtype=np.intp), [Bend()] * size
    centre, root = peak.centre[order], peak.root[order]
    for axis, number in enumerate(scales):
        u = np.repeat(peak.centre[:, None], len(SCAN) - 4, axis=1)
        u[number] += np.linalg.norm(root[axis]) * SCAN[2:-2]
        pooled, rest = heights(u)
        weights = np.nan_to_num(np.exp(0.5 * (pooled + rest - np.nanmax(pooled + rest))))
        bends[axis] = _bend(u[number], pooled, weights, centre[axis], axes[number].high is not INFINITY)
        before, centre[axis], after = bends[axis].forth(centre[axis] + np.array([-1e-3, 0, 1e-3]))
        root[axis] *= (after - before) / 2e-3
    # A bent axis has an end, which a shear or a flare would cross.
    straight, lower = np.array([bend.is_straight for bend in bends]), np.linalg.cholesky(root @ root.T)
    lower[~straight] = np.diag(np.linalg.norm(root, axis=1))[~straight]
    chart = Chart(order, bends, centre, lower, np.zeros((size, size)))
    for axis in range(min(len(scales), size - 1)):
        later, places = np.eye(size)[:, axis + 1 :], chart.along(axis, peak)
        stencil = np.hstack([np.zeros((size, 1)), later, -later])
        step = np.clip(ASIDE * np.sign(bends[axis].power), 0.9 * places[0], 0.9 * places[-1])
        found = np.add(*heights(chart.back(np.hstack([stencil, stencil + step * np.eye(size)[:, [axis]]]))))
        here, there = (2 * part[0] - part[1:].reshape(2, -1).sum(axis=0) for part in np.split(found, 2))
        chart.flares[axis + 1 :, axis] = np.nan_to_num(0.5 * np.log(here / there) / step) * straight[axis + 1 :]
    return chart


class Contours:
    """Scans along a chart's axes. A point's `radii` say how far the posterior has fallen along each, in normal sds."""

    def __init__(self, heights: Heights, peak: Climbers, axes: Sequence[Axis]) -> None:
        self.chart = chart = chart_of(heights, peak, axes)
        self._places, self._radii, self._rises = list[Array](), list[Array](), list[tuple[Array, Array]]()
        for axis, bend in enumerate(chart.bends):
            places = chart.along(axis, peak)
            pooled, rest = heights(chart.back(np.outer(np.eye(len(axes))[axis], places)))
            mass = pooled + rest + chart.flares[:, axis].sum() * places
            gaps = np.cumsum(~np.isfinite(mass))
            seen = np.isfinite(mass) & (gaps == gaps[np.abs(places).argmin()])  # Nothing is known across a gap.
            places, pooled, mass = places[seen], pooled[seen], mass[seen]
            if len(places) < 3:
                raise NoContoursError
            middle = int(np.abs(places).argmin())
            left, right = (_radii(mass[middle::side], end) for side, end in zip((-1, 1), bend.ends, strict=True))
            self._places.append(places)
            self._radii.append(np.append(-left[:0:-1], right))
            low, high = (FAR * (pooled[k] - pooled[j]) / abs(places[k] - places[j]) for k, j in ((0, 1), (-1, -2)))
            self._rises.append((np.concatenate([[-FAR], places, [FAR]]), np.concatenate([[low], pooled, [high]])))

    def radii(self, z: Array) -> Array:
        return np.array([np.interp(*each) for each in zip(z, self._places, self._radii, strict=True)])

    def places(self, radii: Array) -> Array:
        return np.array([np.interp(*each) for each in zip(radii, self._radii, self._places, strict=True)])

    def is_levelled(self, u: Array) -> Mask:
        """Say which points lie where a bend takes the groups' term to have levelled off, which no scan has shown."""
        ends = np.array([bend.ends for bend in self.chart.bends])
        return np.asarray(((u[self.chart.order] < ends[:, :1]) | (u[self.chart.order] > ends[:, 1:])).any(axis=0))

    def rise(self, z: Array) -> Array:
        """Return the groups' term roughly and but for a constant, however far out the points are."""
        return np.asarray(sum(np.interp(row, *scan) for row, scan in zip(z, self._rises, strict=True)))


def _radii(mass: Array, end: float) -> Array:
    """Return the radii along a scan outward from the peak. If it has an end, its last point stands for a whole tail."""
    fall = mass[0] - mass
    if np.isfinite(end) and len(fall) > 1:
        fall[-1] = fall[-2]
    steady = np.maximum.accumulate(fall)
    second_peak = (fall < np.minimum(steady, RADIUS**2 / 2) - 2).any()
    if second_peak or len(fall) < 2 or (np.isinf(end) and steady[-1] < RADIUS**2 / 2):
        raise NoContoursError
    return np.asarray(np.sqrt(2 * steady + 2e-3 * np.arange(len(fall))))
