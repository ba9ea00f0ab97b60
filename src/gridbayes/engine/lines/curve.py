"""The law of a quantity that moves one way along a line. It is read straight from the panels."""

from functools import cached_property

import numpy as np

from gridbayes.algebra.calculus import rounding, slope
from gridbayes.algebra.functions import log_size
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.extremes import extremes
from gridbayes.engine.lines.panels import LADDER
from gridbayes.engine.lines.ragged import highest, keys
from gridbayes.engine.lines.tails import LEVEL
from gridbayes.engine.solution import Outline, Shape
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured


class Curve(Shape):
    """Positions are the panels' own t."""

    exact_outline = True
    error_span = 0.25  # about one sd

    def __init__(self, course: Course, rising: bool, precision: float) -> None:
        self.course, self.panels, self.rising, self.precision = course, course.panels, rising, precision
        self.size, self.smooth_errors = course.panels.size, course.panels.line.smooth_errors
        self._log_slope = log_size(slope(course.formula, course.x))

    @cached_property
    def _sides(self) -> tuple[Array, Array, Array, Array]:
        """For each panel, the mass before it and after it, and the error up to and from it."""
        panels, own = self.panels, np.arange(len(self.panels.masses))
        first, end = panels.first[panels.pieces.member], panels.first[panels.pieces.member + 1]
        if panels.size == 1:
            sums = np.cumsum([panels.masses, panels.masses[::-1], panels.errors, panels.errors[::-1]], axis=1)
            before, after = np.zeros((2, len(own)))
            before[1:], after[:-1] = sums[0, :-1], sums[1, -2::-1]
            return before, after, sums[2], sums[3, ::-1]
        runs = ((panels.masses, first, own), (panels.masses, own + 1, end))
        runs += ((panels.errors, first, own + 1), (panels.errors, own, end))  # type: ignore[assignment]
        return tuple(panels.across(*run) for run in runs)  # type: ignore[return-value]

    @cached_property
    def outline(self) -> Outline:
        panels, (before, after, _, _) = self.panels, self._sides
        running = panels.density @ panels.rule.to_running
        below, above = before[:, None] + running, (after + panels.masses)[:, None] - running
        return Outline(
            np.repeat(panels.pieces.member, panels.rule.size), panels.nodes.ravel(), below.ravel(), above.ravel()
        )

    def tail(self, member: Indices, position: Array, upper: Mask) -> tuple[Measured, Array]:
        panel, partial, density = self.panels.within(member, position)
        before, after, error_before, error_after = self._sides
        mass = np.where(upper, after[panel] + (self.panels.masses[panel] - partial), before[panel] + partial)
        error = np.where(upper, error_after[panel], error_before[panel]) + mass * self.panels.total_error[member]
        return Measured(mass, error), density

    def log_density(self, member: Indices, position: Array) -> Measured:
        u = self.panels.frame.coordinate(member, position)
        return self._per_unit_value(member, u, *self.panels.line.log_density(member, u))

    def _per_unit_value(self, member: Indices, u: Array, height: Array, noise: Array) -> Measured:
        (log_slope,) = self.panels.line.run((self._log_slope,), member, u)
        height = height - log_slope - self.panels.log_total[member]
        known = np.abs(height) < np.inf
        return Measured(np.where(known, height, -np.inf), np.where(known, noise + 2 * EPSILON * np.abs(log_slope), 0.0))

    @cached_property
    def profile(self) -> tuple[Indices, Array, Measured]:
        panels, pieces, frame = self.panels, self.panels.pieces, self.panels.frame
        member, t = self.outline[:2]
        height, noise = pieces.height.ravel() - np.log(frame.rate(member, t)), pieces.noise.ravel()
        ends = np.array([-pieces.left[panels.first[:-1]], pieces.right[panels.first[1:] - 1]]).T
        owner, side, rung = np.nonzero(~np.isnan(panels.ladder) & (ends[:, :, None] < LADDER[1]))
        far = LADDER[side, rung]
        far_height, far_noise = panels.line.log_density(owner, frame.coordinate(owner, far))
        pairs = ((member, owner), (t, far), (height, far_height), (noise, far_noise))
        member, t, height, noise = (np.concatenate(pair) for pair in pairs)
        height, noise = self._per_unit_value(member, frame.coordinate(member, t), height, noise)
        order = np.argsort(keys(member, t), kind="stable")
        # Far out, the density and the slope are both tiny, and their ratio is lost in rounding.
        usual = np.sort(pieces.noise[panels.masses.argmax()], axis=None)  # `np.median` would load `np.ma`, slowly.
        is_sure = noise < 1e-6 + 100 * usual[len(usual) // 2]
        if self.smooth_errors:  # A light peak is sliced roughly, yet if it is narrow it may be the highest.
            top = highest(member[is_sure], height[is_sure], self.size)[member]
            is_fair = (noise < 0.5) & (height > top - 5)
            is_sure |= (
                is_fair & (np.bincount(member, is_fair & ~is_sure & (height + noise > top), self.size) > 0)[member]
            )
        order = order[is_sure[order]]
        if self.smooth_errors:  # Where slices end the density is unknown, not 0. A cliff there would pose as a peak.
            known = order[height[order] > -np.inf]
            first, last = (side * highest(member[known], side * t[known], self.size)[member[order]] for side in (-1, 1))
            order = order[(t[order] >= first) & (t[order] <= last) | (first > last)]
        return member[order], t[order], Measured(height[order], noise[order])

    def value(self, member: Indices, position: Array, blur: Array) -> Measured:
        frame, formula = self.panels.frame, self.course.formula
        if (ends := np.isinf(position)).any():
            side = (position > 0).astype(np.intp)
            position = np.where(ends, self.panels.support[member, side], position)
        t = np.array([position, position - blur, position + blur]).T
        value, error = self.panels.line.values((formula, rounding(formula)), member, frame.coordinate(member, t))
        spread = np.fmax(np.abs(value[:, 1] - value[:, 0]), np.abs(value[:, 2] - value[:, 0]))
        error = np.where(np.isinf(position), 0.0, np.fmax(spread, 0.0) + error[:, 0] + 5e-324)
        value = value[:, 0]
        if ends.any() and (lost := ends & np.isnan(value)).any():  # as inf / inf is, at the end of the line
            value = np.where(lost, extremes(self.course)[member, side if self.rising else 1 - side], value)
            error = np.where(lost & np.isfinite(value), self.precision * np.abs(value), error)
        return Measured(value, error)

    def cdf(self, member: Indices, x: Array) -> Measured:
        return self.course.tail(member, x, np.zeros(len(x), dtype=bool))

    def pdf(self, member: Indices, x: Array) -> Measured:
        density = self.course.density(member, x)
        if (missed := np.flatnonzero(density.value == 0)).size:
            for outward in (-1, 1):
                bound = self.value(member[missed], np.full(len(missed), outward * np.inf), np.zeros(len(missed))).value
                at_bound = missed[(bound == x[missed]) & np.isfinite(bound)]
                if len(at_bound):
                    density.value[at_bound], density.error[at_bound] = self._limit(member[at_bound], outward)
        return density

    def _limit(self, member: Indices, outward: int) -> Measured:
        """Return the density at a bound of the support. That is infinitely far along the line, so it is a limit."""
        owner, _, (height, noise) = self.profile
        end = np.searchsorted(owner, member + (outward > 0)) - (outward > 0)
        trend = height[end] - height[end - outward]
        settled = np.abs(trend) < LEVEL
        limit = np.where(settled, np.exp(height[end]), np.where(trend > 0, np.inf, 0.0))
        error = limit * (np.abs(trend) + noise[end] + self.panels.total_error[member])
        return Measured(limit, np.where(settled, error, 0.0))
