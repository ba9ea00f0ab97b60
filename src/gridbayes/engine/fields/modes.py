"""The modes of a field that are known so far, and climbing from further starts to add to them."""

from typing import NamedTuple

import numpy as np

from gridbayes.engine.fields.ascent import Climbers, ascend, whitener
from gridbayes.engine.fields.field import Field
from gridbayes.engine.lines.ragged import highest, items_of
from gridbayes.estimate import Array, Indices, Mask

ROUNDS = 60
NEGLIGIBLE = 35.0  # A mode with this much less log mass shows in no answer, unless it lies far away.
MOST_LEVERAGE = 200.0
CLIMBS_AT_ONCE, MOST_PASSES = 24, 8
# Where a path from a start to a mode is sampled. The first points see the rim of a needle that stands on a slope.
_PATH = np.array([0.0, 0.02, 0.12, 0.35, 0.65])
# A dip in the log density is a valley if it exceeds a constant and a share of the climb that is left.
VALLEY, VALLEY_SHARE = 0.05, 0.1
MOST_STRAYS, STRAY_VALLEY = 12, 3.0  # in a cell, and the dip that parts one
_WIDTHS = 2.0 ** np.arange(-50, 51)
SHRUNK = 30.0


class Modes(NamedTuple):
    """Local maxima, in order of the cell that each lies in."""

    cell: Indices
    peaks: Climbers

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.cell)

    @property
    def best(self) -> tuple[int, Climbers]:
        number = int(self.peaks.log_mass.argmax())
        return int(self.cell[number]), self.peaks.select(number)

    def select(self, index: Indices | Mask) -> "Modes":
        return Modes(self.cell[index], self.peaks.select(index))

    def plus(self, other: "Modes") -> "Modes":
        cell = np.concatenate([self.cell, other.cell])
        peaks = Climbers(*(np.concatenate(pair) for pair in zip(self.peaks, other.peaks, strict=True)))
        return Modes(cell, peaks).select(np.argsort(cell, kind="stable"))


def climb(field: Field, cell: Indices, start: Array, root: Array, rounds: int = ROUNDS, local: bool = False) -> Modes:
    """Return the distinct ends of Newton climbs from these starts, whose cells ascend."""

    def heights(climber: Indices, u: Array) -> Array:
        return field.sure_height(cell[climber], u)

    found = ascend(heights, start, root, rounds, rivals=cell if (cell[1:] == cell[:-1]).any() else None, local=local)
    return Modes(cell, found).select(found.height > -np.inf)


def with_climbs(field: Field, known: Modes, cell: Indices, start: Array, root: Array) -> Modes:
    """Return the known modes and those that are reached from further starts."""
    if len(cell) == 0:
        return known
    cell = np.concatenate([known.cell, cell])
    order = np.argsort(cell, kind="stable")
    start, root = np.vstack([known.peaks.centre, start]), np.vstack([known.peaks.root, root])
    return settled(field, climb(field, cell[order], start[order], root[order], local=True))


def settled(field: Field, modes: Modes) -> Modes:
    """Sort out the climbers that never arrived, as at a cliff's edge.

    One counts if it is its cell's highest, or if it is high and a valley parts it from all that count.
    """
    cell, peaks = modes
    if peaks.arrived.all():
        return modes
    size = int(cell.max()) + 1
    top = highest(cell, peaks.height, size)[cell]
    is_top = peaks.height == top
    is_top[is_top] = np.append(True, np.diff(cell[is_top]) > 0)
    best_arrived = highest(cell[peaks.arrived], peaks.height[peaks.arrived], size)[cell]
    kept = peaks.arrived | (is_top & (peaks.height > best_arrived + 0.5))
    strays = np.flatnonzero(~kept & (peaks.height > top - NEGLIGIBLE))
    for _ in range(MOST_STRAYS if len(strays) else 0):
        other, pair = items_of(cell[kept], cell[strays])
        ends = peaks.centre[strays[pair]].T[:, :, None], peaks.centre[kept][other].T[:, :, None]
        path = ends[0] + (ends[1] - ends[0]) * _PATH[1:]
        heights = field.sure_height(cell[strays[pair]].repeat(len(_PATH) - 1), path.reshape(len(path), -1))
        level = np.minimum(peaks.height[strays[pair]], peaks.height[kept][other]) - STRAY_VALLEY
        joined = heights.reshape(len(pair), len(_PATH) - 1).min(axis=1) > level
        if len(strays := np.delete(strays, pair[joined])) == 0:
            break
        best = peaks.height[strays] == highest(cell[strays], peaks.height[strays], size)[cell[strays]]
        kept[strays[best][np.unique(cell[strays[best]], return_index=True)[1]]] = True
        strays = strays[~kept[strays]]
    return _with_widths(field, modes.select(kept))


def _with_widths(field: Field, modes: Modes) -> Modes:
    """Give each climber that a cliff has left with no width the distances along the axes that cost it a fall of 1."""
    (cell, peaks), size = modes, len(field.axes)
    if len(stuck := np.flatnonzero(~peaks.arrived)) == 0:
        return modes
    steps = np.eye(size)[:, None, :, None, None] * np.outer([-1, 1], _WIDTHS)
    points = peaks.centre[stuck].T[:, :, None, None, None] + steps
    heights = field.sure_height(cell[stuck].repeat(steps[0].size), points.reshape(size, -1)).reshape(points.shape[1:])
    # The first steps may be too short to leave the edge, which rounding blurs.
    widths = np.where(heights > peaks.height[stuck, None, None, None] - 1, _WIDTHS, 0.0)
    fallen = np.logical_or.accumulate((widths == 0) & np.logical_or.accumulate(widths > 0, axis=3), axis=3)
    widths, root = np.where(fallen, 0.0, widths).max(axis=(2, 3)), peaks.root.copy()
    is_shrunk = (widths > SHRUNK * np.linalg.norm(root[stuck], axis=2)).any(axis=1) & (widths > 0).all(axis=1)
    root[stuck[is_shrunk]] = widths[is_shrunk, :, None] * np.eye(size)
    return Modes(cell, peaks._replace(root=root))


def with_candidates(field: Field, known: Modes, start: Array, root: Array) -> tuple[Modes, bool]:
    """Climb, in a field of one cell, from the highest of many starts that no known mode accounts for.

    Return the modes, and whether the climbs had stopped finding new ones that matter.
    """
    for _ in range(MOST_PASSES):
        order = _beyond_a_valley(field, known, start)
        if len(order) == 0:
            return known, True
        now, later, before = order[:CLIMBS_AT_ONCE], order[CLIMBS_AT_ONCE:], significant(field, known)
        known = with_climbs(field, known, np.zeros(len(now), dtype=np.intp), start[now], root[now])
        if len(later) == 0 or not has_grown(before, significant(field, known)):
            return known, True
        start, root = start[later], root[later]
    return known, False


def has_grown(before: Modes, after: Modes) -> bool:
    """Say whether there are more modes than before, or a higher one."""
    return after.count > before.count or after.peaks.height.max(initial=-np.inf) > 1 + before.peaks.height.max(
        initial=-np.inf
    )


def _beyond_a_valley(field: Field, known: Modes, start: Array) -> Indices:
    """Return, highest first, the starts from which the straight path to the nearest known mode is not all uphill."""
    peaks, ends = known.peaks, start
    if known.count and len(start):
        gaps = whitener(peaks.root) @ (start.T - peaks.centre[:, :, None])
        nearest = np.nan_to_num((gaps * gaps).sum(axis=1), nan=np.inf).argmin(axis=0)
        ends = peaks.centre[nearest]
    path = start.T[:, :, None] + (ends - start).T[:, :, None] * _PATH
    height = field.sure_height(np.zeros(path[0].size, dtype=np.intp), path.reshape(len(path), -1))
    height = height.reshape(len(start), len(_PATH))
    apart = height[:, 0] > -np.inf
    if known.count and len(start):
        height = np.column_stack([height, peaks.height[nearest] + 0.5])  # A climb ends a little short of the top.
        reached = np.maximum.accumulate(height, axis=1)
        apart &= (height < reached - VALLEY - VALLEY_SHARE * (reached[:, -1:] - reached)).any(axis=1)
    return np.flatnonzero(apart)[np.argsort(-height[apart, 0], kind="stable")]


def leverage(field: Field, modes: Modes) -> Array:
    """Return the log of how much more each mode counts in a parameter's variance than its mass says.

    That is the squared distance of its flanks from the heaviest mode, in units of that one's spread.
    """
    (cell, peaks), size = modes, len(field.axes)
    if modes.count < 2:
        return np.zeros(modes.count)
    around = peaks.centre[:, :, None] + np.concatenate([peaks.root, -peaks.root], axis=2)
    places, main = tuple(axis.place for axis in field.axes), peaks.log_mass.argmax()
    values = np.array(field.values(places, cell.repeat(2 * size), around.transpose(1, 0, 2).reshape(size, -1)))
    values = values.reshape(size, len(cell), -1)
    distances = np.abs(values - values[:, [main]].mean(axis=2, keepdims=True)).max(axis=2) / np.ptp(
        values[:, [main]], axis=2
    )
    weights = np.exp(peaks.log_mass - peaks.log_mass[main])
    for held in field.cells.values():  # A discrete parameter that is all but certain has a tiny sd.
        gaps = np.abs(held[cell] - held[cell[main]])
        distances = np.vstack([distances, gaps / np.sqrt(weights @ gaps**2 / weights.sum())])
    distance = np.nan_to_num(distances, nan=1.0, posinf=1.0).max(axis=0)
    return np.asarray(np.clip(2 * np.log(distance), 0, MOST_LEVERAGE))


def significant(field: Field, modes: Modes, depth: float = NEGLIGIBLE) -> Modes:
    """Return the modes whose log mass, with their leverage, is within `depth` of the heaviest in their cell."""
    cell, peaks = modes
    if (np.diff(cell) > 0).all():
        return modes
    mass = peaks.log_mass
    top = highest(cell[peaks.arrived], mass[peaks.arrived], int(cell.max()) + 1)
    return modes.select(~peaks.arrived | (mass + leverage(field, modes) > top[cell] - depth))
