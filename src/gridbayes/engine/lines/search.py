"""Finding the mass on a line: scan widely, then zoom in on every peak."""

from typing import NamedTuple

import numpy as np

from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.ragged import first_of, highest
from gridbayes.estimate import EPSILON, Array, Indices, Mask

# In units of the prior's spread: close steps near its centre, then ever longer ones.
_STEPS = np.concatenate(
    [np.sinh(np.arange(0.25, 7.1, 0.25)), 10.0 ** np.array([3.3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30])]
)
SCAN = np.concatenate([-_STEPS[::-1], [0], _STEPS])
# Along the log of a scale, a second peak is a few units wide however narrow the first is.
_SCALE_STEPS = np.array([0.6, 1.2, 2, 3, 4, 5, 6.2, 7.5, 9, 11, 13.5, 17, 22, 30])
SCALE_SCAN = np.concatenate([-_SCALE_STEPS[::-1], [0], _SCALE_STEPS])
FAR_SCAN = np.outer([-1, 1], 10.0 ** np.array([0, 1, 2, 4, 8, 12, 20, 40, 70, 99])).ravel()
ZOOM = np.arange(1, 9) / 8
MAX_ZOOMS = 130
MAX_PEAKS = 64
NEGLIGIBLE = 60.0  # a fall in log density past which mass shows in no summary
UNDERFLOWS = 720.0  # a fall past which it shows in no probability either
SOARING = 50.0  # how many times its drop to its neighbours an unresolved peak may yet rise
NEEDLE = 0.2  # A peak this much narrower than the nodes are apart around it could fall between them.
_BESIDE_A_HINT = np.array([-1.5, 0.0, 1.5])
RESOLVED_DROP = 4.0  # A peak whose neighbours are lower by less than this shows its curvature.


class Peaks(NamedTuple):
    """Local maxima, sorted by member. `width` is the sd of a normal density of the same curvature."""

    member: Indices
    place: Array
    width: Array
    height: Array


class Hints(NamedTuple):
    """Peaks that are known by other means, with a row for each member and a column for each peak.

    A member that is not `near` one only tries its place.
    """

    place: Array
    width: Array
    near: Mask


class Located(NamedTuple):
    """Where each member's mass lies: its highest peak, its other peaks, and the ends of what the scan saw of it.

    `scan` has the points that were tried and their heights, if the rows of data gave it peaks to try.
    """

    centre: Array
    width: Array
    others: Peaks
    seen: Array
    scan: tuple[Array, Array] | None = None


def expected_at(centre: Array, width: Array) -> Located:
    """Return where the mass lies when that is already known well enough for refinement to find the rest."""
    return Located(centre, width, Peaks(np.empty(0, dtype=np.intp), *np.empty((3, 0))), np.stack([centre] * 2, axis=1))


def may_hide_a_peak(height: Array, drop: Array, top: Array) -> np.ndarray:
    """Say whether a local maximum, with neighbours up to `drop` below it, could matter if it were resolved."""
    could_reach: Array = height + SOARING * drop
    return could_reach + NEGLIGIBLE > top


def locate(
    line: Line, start: Array, stride: Array, breaks: Array, skip: int = 1, hints: Hints | None = None
) -> Located:
    """Find each member's peaks. A member whose density is zero wherever it was tried has a centre of NaN.

    With `skip` above 1 the scan is sparser, for lines whose every point is itself an integral.
    """
    members = np.arange(line.size)
    start = np.where(np.isfinite(start), start, 0.0)[:, None]
    stride = np.where((stride > 0) & np.isfinite(stride), stride, 1.0)[:, None]
    most = max(16, 512 // line.size)
    landmarks = thinned(line.landmarks(), most)
    points = [
        start + stride * SCAN[len(_STEPS) % skip :: skip],
        np.broadcast_to(FAR_SCAN, (line.size, len(FAR_SCAN)))[:, : len(FAR_SCAN) * (skip == 1)],
        landmarks,
    ]
    if hints is not None:
        points += [hints.place + step * hints.width for step in (_BESIDE_A_HINT if hints.width.any() else [0.0])]
    if breaks.shape[1]:
        # A narrow window between two breaks can hold all the mass, so look inside each.
        edges = thinned(breaks, 8 * most)
        nudge = 1e-6 * stride + 8 * EPSILON * np.abs(edges)
        points += [0.5 * (edges[:, 1:] + edges[:, :-1]), edges - nudge, edges + nudge]
    u = np.hstack(points)
    u = np.sort(np.where(np.abs(u) <= line.reach * np.maximum(1, np.abs(start) * 1e-50), u, start), axis=1)
    height = _surely(line, members, u)
    top = height.max(axis=1)
    peaks = _zoom(line, *_brackets(u, height, top), stride[:, 0])
    top = highest(peaks.member, peaks.height, line.size)
    mass = peaks.height + np.log(peaks.width)
    best = first_of(peaks.member, mass >= highest(peaks.member, mass, line.size)[peaks.member], line.size)
    centre, width = (np.append(values, np.nan)[best] for values in (peaks.place, peaks.width))
    others = (mass > (top + np.log(width) - UNDERFLOWS)[peaks.member]) & (best[peaks.member] != np.arange(len(mass)))
    relevant = np.where(height > top[:, None] - NEGLIGIBLE, u, centre[:, None])
    seen = np.array([relevant.min(axis=1), relevant.max(axis=1)]).T
    scan = (u, height) if landmarks.shape[1] > 2 else None
    peaks = Peaks(*(values[others] for values in peaks))
    if hints is not None:  # A needle on a slope is no local maximum, so panels end around it whatever the scan saw.
        member, number = np.nonzero(
            hints.near & (hints.width < NEEDLE * (width[:, None] + np.abs(hints.place - centre[:, None])))
        )
        more = (member, hints.place[member, number], hints.width[number], np.full(len(member), -np.inf))
        order = np.argsort(np.append(peaks.member, member), kind="stable")
        peaks = Peaks(*(np.append(*pair)[order] for pair in zip(peaks, more, strict=True)))
    return Located(centre, width, peaks, seen, scan)


def thinned(table: Array, most: int) -> Array:
    """Return each row sorted, and thinned to at most `most` entries."""
    table = np.sort(table, axis=1)
    if len(table) == 1:
        table = np.unique(table[np.isfinite(table)])[None] if table.shape[1] > most else table
    return table if table.shape[1] <= most else table[:, np.linspace(0, table.shape[1] - 1, most).astype(int)]


def _surely(line: Line, member: Indices, u: Array) -> Array:
    """Return a height that the log density is sure to reach, so that rounding far out cannot pose as a peak."""
    height, error = line.log_density(member, u)
    sure: Array = height - 8 * error
    return sure


def _brackets(u: Array, height: Array, top: Array) -> tuple[Indices, Array, Array]:
    """Return the scan's local maxima, each with its two neighbours: their members, places and heights."""
    distinct = np.ones(u.shape, dtype=bool)
    distinct[:, 1:] = u[:, 1:] - u[:, :-1] > 1e-13 * np.abs(u[:, 1:])
    member, u, height = np.nonzero(distinct)[0], u[distinct], height[distinct]
    items = np.arange(len(u))
    before, after = np.maximum(items - 1, 0), np.minimum(items + 1, len(u) - 1)
    before, after = np.where(member[before] == member, before, items), np.where(member[after] == member, after, items)
    peak = np.flatnonzero(
        ((height > height[before]) | (before == items)) & (height >= height[after]) & (height > -np.inf)
    )
    drop = np.minimum(height[peak] - np.minimum(height[before[peak]], height[after[peak]]), 1e300)
    inner = (before[peak] != peak) & (after[peak] != peak) & (drop > 1e-9 * (1 + np.abs(height[peak])))
    peak = peak[(height[peak] == top[member[peak]]) | (inner & may_hide_a_peak(height[peak], drop, top[member[peak]]))]
    if len(peak) > MAX_PEAKS:
        order = np.lexsort((-height[peak], member[peak]))
        rank = np.arange(len(peak)) - np.searchsorted(member[peak], member[peak])
        peak = np.sort(peak[order][rank < MAX_PEAKS])
    trio = np.array([before[peak], peak, after[peak]]).T
    return member[peak], u[trio], height[trio]


def _zoom(line: Line, member: Indices, u: Array, height: Array, stride: Array) -> Peaks:
    """Narrow each bracket of three points until it shows its peak's width."""
    found = Peaks(member, u[:, 1].copy(), np.empty(len(member)), height[:, 1].copy())
    active, beside_cliff = np.arange(len(member)), np.zeros(len(member))
    for attempt in range(MAX_ZOOMS):
        gaps, drops = np.abs(u[:, ::2] - u[:, 1:2]), height[:, 1:2] - height[:, ::2]
        span = gaps.sum(axis=1)
        resolved = (drops.max(axis=1) < RESOLVED_DROP) & (gaps.max(axis=1) <= 20 * gaps.min(axis=1))
        curved = np.sqrt(0.5 * span / (drops / gaps).sum(axis=1))
        width = np.where(resolved, np.fmin(curved, 4 * span), np.where(beside_cliff > 0, beside_cliff, span))
        done = resolved | (beside_cliff > 0) | (span <= 16 * EPSILON * np.abs(u[:, 1])) | (gaps.min(axis=1) == 0)
        done |= attempt == MAX_ZOOMS - 1
        found.place[active], found.height[active] = u[:, 1], height[:, 1]
        found.width[active] = np.where(width > 0, width, stride[member[active]])
        if done.all():
            break
        active, u, gaps = active[~done], u[~done], gaps[~done]
        # Neighbours at very unequal distances would never come out even, so the near side is scanned a little wider.
        gaps = np.maximum(gaps, gaps.max(axis=1, keepdims=True) / 8)
        points = np.hstack([u[:, 1:2] - gaps[:, :1] * ZOOM[::-1], u[:, 1:2], u[:, 1:2] + gaps[:, 1:] * ZOOM])
        heights = _surely(line, member[active], points)
        rows, best = np.arange(len(active))[:, None], heights[:, 1:-1].argmax(axis=1)[:, None] + np.arange(3)
        u, height = points[rows, best], heights[rows, best]
        # Beside a cliff the drop never shrinks, so the width is read from the side that is nearly level.
        far_drops, far_gaps = height[:, 1:2] - heights[:, [0, -1]], np.abs(points[:, [0, -1]] - u[:, 1:2])
        level = (np.abs(far_drops) < 0.1) & (far_gaps > 2.5 * (u[:, 2:] - u[:, :1]) / 2)
        beside_cliff = np.where(level, far_gaps / np.maximum(far_drops, 0.01), 0.0).max(axis=1)
    return found
