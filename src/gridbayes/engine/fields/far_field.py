"""Whether an integral over a field is finite, read from its far tails and its poles.

A lattice cannot say: it stops where the density is small, and a divergence may set in well beyond that.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.functions import log_size
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import INFINITY, Node
from gridbayes.algebra.substitute import substitute
from gridbayes.engine.fields.ascent import Climbers, ascend
from gridbayes.engine.fields.field import Field, switches_among
from gridbayes.engine.fields.modes import climb
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.moments import blows_up, power_weigher
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.resolve import resolve
from gridbayes.engine.lines.rule import rule_of
from gridbayes.engine.lines.search import locate
from gridbayes.estimate import Array, Indices, Mask
from gridbayes.model.space import PLAIN_REACH, Axis, Space

# How far each axis is followed: a plain one in sds, and a log one in its own units.
_PLAIN_STEPS = np.array([4.0, 30, 500, 1e5, 1e8, 1e10])
_LOG_STEPS = np.array([1.0, 2.5, 5, 9, 14, 19])
_RAY_STEPS = np.array([8, 25, 1e2, 1e3, 1e4, 1e6, 1e8, 1e10, 1e12])
_LOG_RAY_STEPS = np.array([1.5, 3, 5, 10, 15, 20, 40, 80, 160])
# Rays also start this far along each other axis, since a tail may be heavy only where a shape is small.
# Along a log they stay near: under a scale of 1e5, a tail that does fall in the end would look endless.
_PLAIN_SHIFTS, _LOG_SHIFTS = np.array([-30.0, -5, 5, 30]), np.array([-6.0, -2.5, 2.5, 6])
MOST_CELLS = 16
# A smaller fall in the log of an integrand is none. On a ridge Laplace's method blurs it, up to the second size.
NO_FALL, UNSURE_FALL = 2e-3, 0.02
ROUNDS = 40
BEYOND_THE_NODES = 18.0  # a fall in the log density past which a rule may have no nodes
REMOTE_STARTS = 8
REMOTE_SAFETY_FACTOR = 10.0  # Laplace's method can be out by a few times at a skewed mode.
_LIGHT_TAILED = ("normal", "half_normal", "exponential", "gamma", "logistic", "laplace", "gumbel")


class Path(NamedTuple):
    """Ways out, each in steps, and the log of the mass per unit of log distance at each step, with its error.

    `points` has axes for the coordinate, the way, the step and the points that stand for the step.
    """

    axis: Indices
    cell: Indices
    points: Array
    log_mass: Array
    error: Array


class FarField:
    """The surroundings of one peak in one cell."""

    def __init__(self, field: Field, cell: int, peak: Climbers) -> None:
        self.field, self.cell, self.centre, self.root = field, cell, peak.centre, peak.root
        self.size, self.sds = len(field.axes), np.linalg.norm(peak.root, axis=1)
        self.plain = np.array([axis.reach == PLAIN_REACH for axis in field.axes])
        self.axis, self.side = np.repeat(np.arange(self.size), 2), np.tile([-1.0, 1.0], self.size)

    def _cells(self, count: int) -> Indices:
        return np.full(count, self.cell)

    def _distances(self, plain_steps: Array, log_steps: Array) -> Array:
        """Return how far to go along each axis in each direction, at each step."""
        logs = log_steps * np.maximum(1, self.sds[:, None])
        return np.repeat(np.where(self.plain[:, None], self.sds[:, None] * plain_steps, logs), 2, axis=0)

    def _rays_from(self, cell: Indices, origins: Array) -> Path:
        """Return the ways straight out along each axis from some points, which have a row each."""
        origin, way = np.divmod(np.arange(len(origins) * len(self.axis)), len(self.axis))
        axis, distances = self.axis[way], self._distances(_RAY_STEPS, _LOG_RAY_STEPS)[way]
        points = np.repeat(origins.T[:, origin, None], distances.shape[1], axis=2)
        points[axis, np.arange(len(way))] = self.centre[axis, None] + self.side[way, None] * distances
        found = self.field.log_density(cell[origin].repeat(distances.shape[1]), points.reshape(self.size, -1))
        height, noise = (x.reshape(distances.shape) for x in found)
        height = np.where(noise < 1e-3 * (1 + np.abs(height)), height, np.nan)
        return Path(axis, cell[origin], points[..., None], height + np.log(distances) * self.plain[axis, None], noise)

    @cached_property
    def _top(self) -> float:
        return float(self.field.sure_height(self._cells(1), self.centre[:, None])[0])

    @cached_property
    def _rays(self) -> Path:
        return self._rays_from(self._cells(1), self.centre[None])

    @cached_property
    def _all_rays(self) -> Path:
        """Rays from the mode, from points beside it, and in other cells.

        An integral is infinite if it is so along the rays from any region, however light that is (Tonelli's theorem).
        """
        if any(term.op and term.op.error for term in self.field.terms):  # Each point integrates every group.
            return self._rays
        is_log = np.array([[(axis.low is -INFINITY) != (axis.high is INFINITY)] for axis in self.field.axes])
        shifts = np.where(is_log, _LOG_SHIFTS, np.where(self.plain, self.sds, 1.0)[:, None] * _PLAIN_SHIFTS)
        single = (np.eye(self.size)[:, None] * shifts[:, :, None]).reshape(-1, self.size)
        cells = np.unique(np.linspace(0, self.field.size - 1, MOST_CELLS).astype(np.intp))
        offsets = np.vstack([np.zeros((1 + len(cells), self.size)), single, shifts.T])
        cell = np.concatenate([cells, self._cells(len(offsets) - len(cells))])
        return self._rays_from(cell, self.centre + offsets)

    @cached_property
    def _ridges(self) -> Path:
        """Points around the ridge that leads out along each axis, and the log of the mass per unit of log distance.

        The other axes are integrated out by Laplace's method at each step, which follows funnels and curves.
        """
        distances, ways = self._distances(_PLAIN_STEPS, _LOG_STEPS), np.arange(len(self.axis))
        others = np.array([np.delete(np.arange(self.size), axis) for axis in self.axis])
        covariance = (self.root / self.sds[:, None]) @ (self.root / self.sds[:, None]).T
        lean = covariance[others, self.axis[:, None]]
        bends, directions = np.linalg.eigh(
            covariance[others[:, :, None], others[:, None, :]] - lean[:, :, None] * lean[:, None, :]
        )
        root = self.sds[others][:, :, None] * directions * np.sqrt(np.maximum(bends, 1e-14))[:, None, :]
        trend = lean * self.sds[others] * (self.side / self.sds[self.axis])[:, None]
        place, gone, points, masses = self.centre[others], np.zeros(len(ways)), [], []
        for distance in distances.T:

            def whole(way: Indices, rest: Array, distance: Array = distance) -> Array:
                u = np.empty((self.size, len(way)))
                u[others[way].T, np.arange(len(way))] = rest
                u[self.axis[way], np.arange(len(way))] = (self.centre[self.axis] + self.side * distance)[way]
                return u

            def heights(way: Indices, rest: Array) -> Array:
                height, noise = self.field.log_density(self._cells(len(way)), whole(way, rest))
                return np.where(noise < 1e-3, height, -np.inf)

            # The ridge may carry on straight, level off, or do one along log axes and the other along plain ones.
            # Or a scale may grow in proportion to the distance.
            ahead = place + trend * (distance - gone)[:, None]
            scaled = place + np.log(distance / np.where(gone > 0, gone, distance))[:, None]
            guesses = np.array([ahead, place, *(np.where(self.plain[others], ahead, x) for x in (place, scaled))])
            best = heights(np.tile(ways, 4), guesses.reshape(-1, self.size - 1).T).reshape(4, -1).argmax(axis=0)
            found = ascend(heights, guesses[best, ways], root, ROUNDS)
            found = ascend(heights, found.centre, found.root, ROUNDS)  # A second climb leaves next to nothing to gain.
            trend, place, root, gone = (
                (found.centre - place) / (distance - gone)[:, None],
                found.centre,
                found.root,
                distance,
            )
            around = place[:, :, None] + np.concatenate([root, -root], axis=2)
            count = around.shape[2]
            points.append(
                whole(np.repeat(ways, count), around.transpose(1, 0, 2).reshape(self.size - 1, -1)).reshape(
                    self.size, -1, count
                )
            )
            masses.append(np.where(found.arrived, found.log_mass, np.nan))
        log_mass = np.stack(masses, axis=1) + np.log(distances) * self.plain[self.axis, None]
        return Path(self.axis, self._cells(len(ways)), np.stack(points, axis=2), log_mass, np.zeros(log_mass.shape))

    def _log_sizes(self, path: Path, formula: Node) -> Array:
        cell = path.cell.repeat(path.points[0, 0].size)
        (logs,) = self.field.values((log_size(formula),), cell, path.points.reshape(self.size, -1))
        return np.asarray(np.fmax.reduce(logs.reshape(path.points.shape[1:]), axis=2))

    def _last_falls(self, path: Path, formula: Node | None) -> Array:
        """Return, for each power of a formula from 0 to 2 and each way out, how far the integrand falls at the end."""
        logs = np.zeros(path.log_mass.shape) if formula is None else self._log_sizes(path, formula)
        known, ways = np.isfinite(path.log_mass) & np.isfinite(logs), np.arange(len(logs))
        last = logs.shape[1] - 1 - known[:, ::-1].argmax(axis=1)
        steps = ways[:, None], np.maximum(last[:, None] + np.arange(-3, 1), 0)
        falls = -np.diff(path.log_mass[steps] + np.arange(3)[:, None, None] * logs[steps], axis=2)
        # A density that is seen to be zero further out has ended, whatever it did before.
        ended = path.log_mass[ways, np.minimum(last + 1, logs.shape[1] - 1)] == -np.inf
        usable = (last > 0) & known[steps][:, -2:].all(axis=1) & ~ended
        # A rise that slows ever more, as under a wide lognormal, will turn into a fall.
        reached = np.abs(path.points[path.axis[:, None], *steps, 0] - self.centre[path.axis, None])
        slowing = np.diff(falls / np.diff(np.where(self.plain[path.axis, None], np.log(reached), reached)), axis=2)
        will_turn = (slowing[..., 1] > 1.1 * np.abs(slowing[..., 0])) & (slowing[..., 1] > 1e-9)
        # The mass itself is finite, so where that has not begun to fall, the way ends short of the tail.
        will_turn[1:] |= falls[0, :, -1] < NO_FALL
        will_turn[0] &= ~self.plain[path.axis]
        return np.where(usable & ~will_turn, falls[..., -1] + path.error[steps][:, -2:].sum(axis=1), np.inf)

    def runaways(self, follow_ridges: bool) -> list[str]:
        """Return the parameters along which the mass is infinite."""
        paths = [self._rays, self._ridges] if follow_ridges else [self._rays]
        axes = np.concatenate([path.axis[self._last_falls(path, None)[0] < UNSURE_FALL] for path in paths])
        return [self.field.axes[axis].parameter.name for axis in np.unique(axes)]

    def least_falls(self, formula: Node, follow_ridges: bool) -> Array:
        """Return how little the integrands of a formula's mean and of its square fall, far out in any direction."""
        if _is_tame(formula, self.field.space):
            return np.full(2, np.inf)
        falls = self._last_falls(self._all_rays, formula)[1:].min(axis=1)
        if follow_ridges and not (falls < NO_FALL).all():
            falls = np.minimum(falls, self._last_falls(self._ridges, formula)[1:].min(axis=1))
        return np.where(self.poles(formula), -np.inf, falls)

    def remote_parts(self, formula: Node) -> Array:
        """Return about what E|formula| and its square gain from modes of their own, where the density is negligible."""
        if _is_tame(formula, self.field.space):
            return np.zeros(2)
        path, parts = self._all_rays, np.zeros(2)
        logs, size = self._log_sizes(path, formula), log_size(formula)
        top = self._top
        depth, gain = top - path.log_mass[:, 1:], logs[:, 1:] - logs[:, :1].min()
        # A ray that crosses a ridge rises whatever the formula, and a climb from there only leads back to the mode.
        is_remote = (depth > BEYOND_THE_NODES) & ~((np.diff(path.log_mass, axis=1) > 0) & (gain < 0.1 * depth))
        for power in (1, 2):
            integrand = np.nan_to_num(path.log_mass + power * logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
            way, step = np.nonzero((np.diff(integrand, axis=1) > 0) & is_remote)
            best = np.argsort(-integrand[way, step + 1])[:REMOTE_STARTS]
            if len(best) == 0:
                continue
            best = best[np.argsort(path.cell[way[best]], kind="stable")]
            tilted = self.field.with_terms((*self.field.terms, power * size))
            start, root = path.points[:, way[best], step[best] + 1, 0].T, np.repeat(self.root[None], len(best), axis=0)
            cell, peaks = climb(tilted, path.cell[way[best]], start, root)
            remote = peaks.arrived & (self.field.sure_height(cell, peaks.centre.T) < top - BEYOND_THE_NODES)
            parts[power - 1] = np.exp(peaks.log_mass[remote] - top - np.linalg.slogdet(self.root)[1]).sum()
        return parts

    def poles(self, formula: Node) -> Mask:
        """Say whether a formula, and its square, has a pole that cannot be integrated on some line near the peak."""
        found = np.zeros(2, dtype=bool)
        if not switches_among((formula,), self.field.coordinates):
            return found
        # Off the peak, lest a numerator that happens to be 0 there should hide the pole.
        through = (self.centre + self.root @ np.cos(np.arange(1.0, self.size + 1)) / self.size)[:, None]
        for number, x in enumerate(self.field.coordinates):
            if switches_among((formula,), (x,)):
                line = self.field.line_along(number, self._cells(1), through)
                breaks = line.breaks()
                located = locate(line, through[number], self.sds[number : number + 1], breaks)
                panels = resolve(line, located, breaks, rule_of(17), Effort(1e-3))
                if len((fences := Course(panels, formula).fences)[0]):
                    found |= blows_up(panels, fences, power_weigher(panels, formula, np.zeros(1), 2))[1:, 0]
        return found


@lru_cache(maxsize=256)
def _is_tame(formula: Node, space: Space) -> bool:
    """Say whether a formula is bounded, or at most quadratic in parameters whose own priors have light tails."""
    leaves = {axis.place: axis.parameter.leaf for axis in space.axes if _has_light_prior(axis)}
    in_leaves = substitute(formula, leaves)
    is_polynomial = in_leaves.free <= set(leaves.values()) and degree(in_leaves, in_leaves.free) <= 2
    return is_polynomial or bool(np.isfinite(formula.range[:2]).all())


def _has_light_prior(axis: Axis) -> bool:
    prior = axis.parameter.prior
    is_fixed = not any(given.node.free for given in prior.given.values())
    return is_fixed and (prior.family in _LIGHT_TAILED or (axis.low is not -INFINITY and axis.high is not INFINITY))
