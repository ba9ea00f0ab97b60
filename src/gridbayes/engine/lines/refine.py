"""Splitting panels until the integrals over them are as exact as asked."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridbayes.engine.lines import tails
from gridbayes.engine.lines.panels import LADDER, RUNGS, Frame, Panels, Pieces, nodes_of, pieces_between
from gridbayes.engine.lines.ragged import expand, has_next, keys, merged, run_starts
from gridbayes.engine.lines.rule import Rule
from gridbayes.engine.lines.search import may_hide_a_peak
from gridbayes.estimate import EPSILON, Array, Indices, Mask

MAX_ROUNDS = 80
MOST_CLIFFS = 16
_LOOKS_BACK = np.array([0.5, 0.1])  # in t, for the trend of a tail before a cliff
STEEP = 100.0  # a ratio between densities in one panel


class Effort(NamedTuple):
    """How exactly to integrate.

    Attributes:
        precision: The error allowed in each panel, as a share of its member's mass.
        depth: If below 1, the density itself is made right to `precision`, wherever it is above this share.
        floor: The log of a mass so small that errors in members below it are measured against it.
        most_panels: The most panels for one member.
    """

    precision: float
    depth: float = 1.0
    floor: float = -np.inf
    most_panels: int = 8192


class Weights(NamedTuple):
    """Functions to integrate against the density: exp(log_size) × (value ± error), with one row for each function."""

    log_size: Array
    value: Array
    error: Array


Weigher = Callable[[Indices, Array], Weights]


class Integrals(NamedTuple):
    """The weights' expected values, exp(log_size) × (value ± error), and whether each is infinite."""

    log_size: Array
    value: Array
    error: Array
    endless: Mask


class _Work(NamedTuple):
    """Panels, and the integrands on them. The panel is the first axis; the first integrand is the density itself."""

    pieces: Pieces
    weights: Weights | None

    def select(self, index: Indices | Mask) -> "_Work":
        weights = self.weights and Weights(*(values[:, index] for values in self.weights))
        return _Work(Pieces(*(values[index] for values in self.pieces)), weights)


def _combined(parts: list[_Work]) -> _Work:
    if len(parts) == 1:
        return parts[0]
    pieces = Pieces(*(np.concatenate(arrays) for arrays in zip(*(part.pieces for part in parts), strict=True)))
    weights = [part.weights for part in parts if part.weights is not None]
    whole = Weights(*(np.concatenate(arrays, axis=1) for arrays in zip(*weights, strict=True))) if weights else None
    return _Work(pieces, whole).select(np.argsort(keys(pieces.member, pieces.left), kind="stable"))


class _Sums:
    """Each panel's integrals and their errors, in units of exp(top) for its integrand and member.

    A member's panels run from `starts` to `lasts`, and reach out to the rungs in `covered`.
    """

    def __init__(self, work: _Work, rule: Rule) -> None:
        pieces, weights = work
        self.starts = run_starts(pieces.member)
        self.members = pieces.member[self.starts]
        self.lasts = np.concatenate([self.starts[1:], [len(pieces.member)]]) - 1
        self.covered = RUNGS.searchsorted(np.array([-pieces.left[self.starts], pieces.right[self.lasts]]).T)
        self.run = np.searchsorted(self.members, pieces.member)
        self.heights = pieces.height[None]
        if weights is not None:
            weighted = pieces.height + weights.log_size
            self.heights = np.concatenate([self.heights, np.where(weighted < np.inf, weighted, -np.inf)])
        top = np.maximum.reduceat(self.heights.max(axis=2), self.starts, axis=1)
        self.top = np.where(top > -np.inf, top, 0.0)
        half = 0.5 * (pieces.right - pieces.left)
        self.sizes = values = np.exp(self.heights - self.top[:, self.run, None])
        noise = values * (pieces.noise + EPSILON * rule.size)
        self.size = self.value = values @ rule.weights * half
        if weights is not None:
            values = values.copy()
            noise[1:] += np.where(values[1:] > 0, values[1:] * weights.error, 0.0)
            values[1:] = np.where(values[1:] > 0, values[1:] * weights.value, 0.0)
            self.value = values @ rule.weights * half
        self.noise = noise @ rule.weights * half
        self.error = np.abs(values @ rule.to_tail).sum(axis=2) * half
        self.total = self.by_member(self.size)

    def by_member(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=1)


class Refinement:
    """One run of refinement, from some panels to as many as the integrands need."""

    def __init__(self, frame: Frame, rule: Rule, ladder: Array, effort: Effort, weigh: Weigher | None = None) -> None:
        self.frame, self.rule, self.ladder, self.effort, self.weigh = frame, rule, ladder, effort, weigh
        self.ladders = ladder[None]
        if weigh is not None:
            count = int(tails.last_trusted(ladder).max()) + 1
            members = np.arange(len(ladder))
            t = np.where(np.isnan(ladder), 0.0, LADDER)[:, :, :count].reshape(len(ladder), -1)
            sizes = weigh(members, t).log_size.reshape(-1, len(ladder), 2, count)
            self.ladders = np.repeat(self.ladders, len(sizes) + 1, axis=0)
            weighted = ladder[:, :, :count] + sizes
            self.ladders[1:, :, :, :count] = np.where(weighted < np.inf, weighted, -np.inf)
            self.ladders[:, np.isnan(ladder)] = np.nan

    def run(self, pieces: Pieces) -> tuple[Panels, Integrals]:
        work, finished = self._weighed(pieces), []
        for attempt in range(MAX_ROUNDS + 1):
            sums = _Sums(work, self.rule)
            parts = self._parts(work.pieces, sums)
            wider = self._wider(sums)
            if attempt == MAX_ROUNDS or (wider is None and parts.max() == 1):
                break
            split = np.flatnonzero(parts > 1)
            number, parent = expand(np.zeros(len(split), dtype=np.intp), parts[split])
            member, left, right, count = (x[split][parent] for x in (*work.pieces[:3], parts))
            step = (right - left) / count
            new = [member, left + number * step, np.where(number + 1 == count, right, left + (number + 1) * step)]
            if wider is not None:
                new = [np.concatenate(pair) for pair in zip(new, wider, strict=True)]
            # Members that are done drop out, so a hard one is refined alone.
            busy = np.zeros(len(self.ladder), dtype=bool)
            busy[new[0]] = True
            busy = busy[work.pieces.member]
            if not busy.all():
                finished.append(work.select(~busy))
            fresh = self._weighed(pieces_between(self.frame, self.rule, *new))
            work = _combined([work.select(busy & (parts == 1)), fresh])
        if finished:
            work = _combined([*finished, work])
            sums = _Sums(work, self.rule)
        return self._result(work.pieces, sums)

    def _weighed(self, pieces: Pieces) -> _Work:
        if self.weigh is None:
            return _Work(pieces, None)
        return _Work(pieces, self.weigh(pieces.member, nodes_of(pieces.left, pieces.right, self.rule)))

    def _reference(self, sums: _Sums) -> Array:
        """Return the masses that errors are measured against."""
        if self.effort.floor == -np.inf:
            return sums.total
        share = np.exp(np.minimum(self.effort.floor - sums.top[0], 600)) / (sums.total[0] + 1e-300)
        return sums.total * np.maximum(share, 1.0)  # type: ignore[no-any-return]

    def _parts(self, pieces: Pieces, sums: _Sums) -> Indices:
        """Return into how many parts each panel must be split."""
        effort, width = self.effort, pieces.right - pieces.left
        allowed = self._reference(sums)[:, sums.run]
        error, excused = sums.error, (0.5 if self.frame.line.smooth_errors else 4) * sums.noise
        if effort.depth < 1:
            least = sums.sizes.min(axis=2)
            allowed = np.maximum(effort.depth * allowed, least * width)
            # Rounding at the high end of a steep panel swamps its low end, and splitting does cure that.
            steep = sums.sizes.max(axis=2) > STEEP * least
            error, excused = error + steep * sums.noise, excused * ~steep
            # It moves the nodes too, which beside a zero of the density no splitting can cure.
            excused += self.frame.resolution(pieces.member, pieces.left) * np.ptp(sums.sizes, axis=2)
        excess = (error / (effort.precision * allowed + excused + 1e-320)).max(axis=0)
        parts = np.where(excess > 1, np.where(sums.error[0] > 1e-4 * sums.size[0], 4, 2), 1)
        parts[self._hiding_peaks(pieces, sums.top[0, sums.run])] = 4
        if parts.max() > 1:
            parts[width < 64 * self.frame.resolution(pieces.member, pieces.left) + 1e-200] = 1
            # Near the budget only the worst panels are split, and past it none.
            tight = np.add.reduceat(parts, sums.starts) > effort.most_panels
            parts[tight[sums.run] & (excess < 0.01 * excess.max())] = 1
            parts[(sums.lasts - sums.starts >= effort.most_panels)[sums.run]] = 1
        return parts

    @staticmethod
    def _hiding_peaks(pieces: Pieces, top: Array) -> Indices:
        """Return the panels with a local maximum so sharp that the density might soar between its nodes."""
        count = pieces.height.shape[1]
        rises = (pieces.height[:, 1:] - pieces.height[:, :-1]).ravel()
        item = np.flatnonzero((rises[:-1] > 0) & (rises[1:] < 0))
        drop = np.maximum(rises[item], -rises[item + 1])
        sharp = (drop > 2) & (drop < np.inf)
        item, drop = item[sharp], drop[sharp]
        if len(item) == 0:
            return np.empty(0, dtype=np.intp)
        panel, node, following = item // (count - 1), item % (count - 1) + 1, (item + 1) // (count - 1)
        real = (pieces.member[panel] == pieces.member[following]) & (drop > 100 * pieces.noise[panel, node])
        real &= may_hide_a_peak(pieces.height[panel, node], drop, top[panel])
        return np.append(panel[real], following[real])

    def _wider(self, sums: _Sums) -> tuple[Indices, Array, Array] | None:
        """Return the panels that must be added at the ends, if any."""
        covered = sums.covered
        floor = sums.top + np.log(self._reference(sums)) + np.log(self.effort.precision) + np.log(self.effort.depth) - 3
        missing = np.maximum(tails.rungs_needed(self.ladders[:, sums.members], floor) - covered, 0)
        if not missing.any():
            return None
        rung, end = expand(covered.ravel(), missing.ravel())
        inner, outer = LADDER[end % 2, rung], LADDER[end % 2, rung + 1]
        return sums.members[end // 2], np.minimum(inner, outer), np.maximum(inner, outer)

    def _result(self, pieces: Pieces, sums: _Sums) -> tuple[Panels, Integrals]:
        outside, endless = tails.beyond(self.ladders, sums.covered)
        self._distrust_cliffs(pieces, sums, outside, endless)
        outside = np.exp(np.minimum(outside - sums.top[..., None], 600))
        # Rounding moves each node at random by about a quarter of the resolution, which shows on a needle's flanks.
        jitter = 0.25 * self.frame.resolution(pieces.member, pieces.left) / np.sqrt(self.rule.size)
        errors = sums.error + sums.noise + jitter * np.ptp(sums.sizes, axis=2)
        if self.frame.line.may_jump:  # Rounding moves a jump, and with it mass from one side to the other.
            jumps = np.abs(sums.sizes[:, :-1, -1] - sums.sizes[:, 1:, 0]) * has_next(pieces.member)
            moved = jumps * self.frame.resolution(pieces.member[1:], pieces.left[1:])
            higher = sums.sizes[:, :-1, -1] > sums.sizes[:, 1:, 0]
            errors[:, :-1] += moved * higher
            errors[:, 1:] += moved * ~higher
        errors[:, sums.starts] += outside[..., 0]
        errors[:, sums.lasts] += outside[..., 1]
        mass = np.where(sums.total[0] > 0, sums.total[0], 1.0)
        log_total = sums.top[0] + np.log(sums.total[0])
        panels = Panels(self.frame, self.rule, pieces, self.ladder, log_total, errors[0] / mass[sums.run], endless[0])
        value, error = sums.by_member(sums.value)[1:] / mass, sums.by_member(errors)[1:] / mass
        error += np.abs(value) * panels.total_error
        return panels, Integrals(sums.top[1:] - sums.top[0], value, error, endless[1:, :, 0] | endless[1:, :, 1])

    def _distrust_cliffs(self, pieces: Pieces, sums: _Sums, outside: Array, endless: Mask) -> None:
        """Where a tail stops dead only because doubles overflow, carry on its trend."""
        stopped = np.array([sums.heights[:, sums.starts, 0], sums.heights[:, sums.lasts, -1]]) == -np.inf
        if not stopped.any():
            return
        for side, integrand, member in np.argwhere(stopped & (sums.total > 0))[:MOST_CLIFFS]:
            own, outward = slice(sums.starts[member], sums.lasts[member] + 1), slice(None, None, 2 * side - 1)
            t = nodes_of(pieces.left[own], pieces.right[own], self.rule).ravel()[outward]
            height = sums.heights[integrand, own].ravel()[outward]
            last, index = np.flatnonzero(height > -np.inf)[-1], np.array([member])
            if abs(self.frame.coordinate(index, t[last : last + 1])[0]) < 30 or not self._overflows(index, t[last + 1]):
                continue
            if (last + 1) % self.rule.size == 0:  # A cliff right at an edge is one that the formulas put there.
                continue
            away = t * (2 * side - 1)
            back = np.maximum(np.searchsorted(away, away[last] - _LOOKS_BACK) - 1, 0)
            earlier, fall = -np.diff(height[[*back, last]]) / np.diff(away[[*back, last]])
            # A rise that is slowing, as that of exp(-0.001 u) is in t, may yet turn into a fall.
            endless[integrand, member, side] |= not (fall > tails.LEVEL or fall > earlier + 0.01)
            outside[integrand, member, side] = height[last] - np.log(max(fall, 1e-9) / 2)

    def _overflows(self, member: Indices, t: float) -> bool:
        point = np.array([[t]])
        return tails.overflows(
            lambda: (self.frame.log_density(member, point), self.weigh and self.weigh(member, point))
        )


def refined(
    panels: Panels, effort: Effort, weigh: Weigher | None = None, cuts: tuple[Indices, Array] | None = None
) -> tuple[Panels, Integrals]:
    """Return panels that also resolve the weights, with edges at `cuts`, and the weights' expected values."""
    pieces = panels.pieces if cuts is None or not len(cuts[0]) else _cut(panels, *cuts)
    return Refinement(panels.frame, panels.rule, panels.ladder, effort, weigh).run(pieces)


def _cut(panels: Panels, member: Indices, t: Array) -> Pieces:
    old = panels.pieces
    last = panels.first[1:] - 1
    inside = (t > old.left[panels.first[:-1]][member]) & (t < old.right[last][member])
    owner, edges = merged((old.member, old.left), (old.member[last], old.right[last]), (member[inside], t[inside]))
    inner = np.flatnonzero(has_next(owner))
    owner, left, right = owner[inner], edges[inner], edges[inner + 1]
    parent = np.searchsorted(keys(old.member, old.left), keys(owner, left), "right") - 1
    new = np.flatnonzero((old.left[parent] != left) | (old.right[parent] != right))
    pieces = Pieces(owner, left, right, old.height[parent], old.noise[parent])
    if len(new):
        fresh = pieces_between(panels.frame, panels.rule, owner[new], left[new], right[new])
        pieces.height[new], pieces.noise[new] = fresh.height, fresh.noise
    return pieces
