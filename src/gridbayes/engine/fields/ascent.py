"""Newton's method for many starting points at once, each in coordinates that it whitens as it goes."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from gridbayes.estimate import Array, Indices, Mask

PROBE = 0.15  # The step of the differences, in sds. A long one smooths over rounding and small kinks.
_TRIED_STEPS = np.array([0.003, 0.05, 0.25, 0.6, 1.0, 1.5, 3.0, 10.0, 100.0])
SAME_PEAK = 1.5
SHORT_STEP = 0.1  # of Newton's. Rounding can turn the rise over so short a step into a fall.
TOO_LONG = 300.0  # a curvature, in units of the differences' own scale

# From the number of each point's climber, and points with a row for each axis, to log densities.
Heights = Callable[[Indices, Array], Array]


class Climbers(NamedTuple):
    """Points with a row each. The columns of `root` are steps of one sd in uncorrelated directions."""

    centre: Array
    root: Array
    height: Array
    arrived: Mask

    @property
    def log_mass(self) -> Array:
        """Laplace's approximation, less a constant."""
        return np.where(self.height > -np.inf, self.height + np.linalg.slogdet(self.root)[1], -np.inf)

    def select(self, index: Indices | Mask | int) -> "Climbers":
        return Climbers(*(values[index] for values in self))


@cache
def _stencil(size: int) -> tuple[Array, Array]:
    """Return the points at which to take differences, and the matrix from those to gradient and Hessian."""
    eye, (rows, columns) = np.eye(size), np.triu_indices(size, 1)
    steps = np.vstack([eye, eye[rows] + eye[columns]])
    up, down = np.split(np.eye(2 * len(steps)), 2)
    second = (up + down) / PROBE**2
    hessian = np.zeros((size, size, 2 * len(steps)))
    hessian[np.arange(size), np.arange(size)] = second[:size]
    hessian[rows, columns] = hessian[columns, rows] = (second[size:] - second[rows] - second[columns]) / 2
    derivatives = np.vstack([(up - down)[:size] / (2 * PROBE), -hessian.reshape(size * size, -1)])
    return PROBE * np.vstack([steps, -steps]).T, derivatives.T


def ascend(
    heights: Heights,
    start: Array,
    root: Array,
    rounds: int,
    rivals: Indices | None = None,
    top: float | None = None,
    local: bool = False,
) -> Climbers:
    """Climb from each start to a peak.

    Climbers with the same number in `rivals` are on one surface. One that comes close to a higher rival gives up,
    and ends with a height of -inf. With `top`, climbs end as soon as they gain little, beside their depth below that.
    A `local` climb keeps to the hill that it starts on, where any other takes the best step that it sees.
    """
    count, size = start.shape
    found = Climbers(start.copy(), root.copy(), heights(np.arange(count), start.T), np.zeros(count, dtype=bool))
    active, (stencil, derivatives) = np.flatnonzero(found.height > -np.inf), _stencil(size)

    def around(points: Array) -> Array:
        flat = points.transpose(1, 0, 2).reshape(size, -1)
        return heights(np.repeat(active, points.shape[2]), flat).reshape(len(active), -1)

    for _ in range(rounds):
        if len(active) == 0:
            break
        centre, root, height = found.centre[active], found.root[active], found.height[active]
        rises = around(centre[:, :, None] + root @ stencil) - height[:, None]
        # A wall within reach of the differences says only that the steps are too long.
        walled = ~(np.abs(rises).max(axis=1) < 1e150)
        slopes = np.where(walled[:, None], 0.0, rises) @ derivatives
        bends, directions = np.linalg.eigh(slopes[:, size:].reshape(-1, size, size))
        bends[walled] = 100.0
        firm = np.maximum(np.abs(bends), 1e-3)
        pull = (slopes[:, None, :size] @ directions)[:, 0]
        root = root @ directions
        points = centre[:, :, None] + (root @ (pull / firm)[:, :, None]) * _TRIED_STEPS
        tried = around(points)
        if local:  # No step goes on past a fall, and none is taken from differences over many times the hill's width.
            falls = (np.diff(tried, axis=1, prepend=height[:, None]) < 0) & (_TRIED_STEPS > SHORT_STEP)
            tried[np.logical_or.accumulate(falls, axis=1) | (firm.max(axis=1) > TOO_LONG)[:, None]] = -np.inf
        rows, best = np.arange(len(active)), tried.argmax(axis=1)
        gain = tried[rows, best] - height
        moved = gain > 0
        found.centre[active[moved]], found.height[active[moved]] = (
            points[rows, :, best][moved],
            tried[rows, best][moved],
        )
        found.root[active] = root / np.sqrt(np.minimum(firm, 1e6))[:, None, :]
        arrived = (gain < 0.3) & (np.abs(np.log(np.maximum(bends, 1e-9))).max(axis=1) < 1.2)
        if top is not None:
            depth, measured = (
                np.maximum(top - height, 0),
                ((bends > 1e-3) & (bends < 1e6) & ~walled[:, None]).all(axis=1),
            )
            arrived |= (gain < 0.3 + 0.02 * depth) & (measured | (depth > 200))
        found.arrived[active] = arrived
        active = active[~arrived & (np.abs(found.root[active]).max(axis=(1, 2)) < 1e100)]
        if rivals is not None and len(active):
            beaten = _near_a_higher_rival(found, active, rivals)
            found.height[active[beaten]], active = -np.inf, active[~beaten]
    if rivals is not None:
        alive = np.flatnonzero(found.height > -np.inf)
        found.height[alive[_near_a_higher_rival(found, alive, rivals)]] = -np.inf
    return found


def _near_a_higher_rival(found: Climbers, active: Indices, rivals: Indices) -> Mask:
    """Say which of the active climbers lie on the top of a peak that a higher one has reached."""
    leaders = np.flatnonzero(found.arrived & (found.height > -np.inf))
    beaten = np.zeros(len(active), dtype=bool)
    if len(leaders):
        first = np.searchsorted(rivals[leaders], rivals[active])
        count = np.searchsorted(rivals[leaders], rivals[active], "right") - first
        follower = np.repeat(np.arange(len(active)), count)
        leader = leaders[np.arange(len(follower)) + (first - np.cumsum(count) + count)[follower]]
        behind = found.height[leader] - found.height[active[follower]]
        gap = found.centre[active[follower]] - found.centre[leader]
        distance = ((whitener(found.root[leader]) @ gap[:, :, None]) ** 2).sum(axis=(1, 2))
        # On the flank of a peak, the density has fallen as far as that peak's own curvature says it should.
        on_flank = (distance < SAME_PEAK**2) | ((distance < 16) & (behind > 0.3 * distance))
        beaten[follower[on_flank & ((behind > 0) | ((behind == 0) & (leader < active[follower])))]] = True
    return beaten


def whitener(root: Array) -> Array:
    """Return the inverse of each root. Rows are scaled first, since parameters may differ in size by any factor."""
    scale = np.abs(root).max(axis=2, keepdims=True) + 1e-300
    balanced = np.nan_to_num(root / scale)
    try:
        inverse = np.linalg.inv(balanced)
    except np.linalg.LinAlgError:  # Two parameters move as one, to the last digit.
        left, sizes, right = np.linalg.svd(balanced)
        inverse = (right.transpose(0, 2, 1) / np.maximum(sizes, 1e-17)[:, None, :]) @ left.transpose(0, 2, 1)
    return np.asarray(inverse / scale.transpose(0, 2, 1))


def cholesky_factor(root: Array) -> Array:
    """Return the lower triangular root of each root × its transpose, up to signs, without forming that product."""
    return np.asarray(np.linalg.qr(root.swapaxes(-1, -2), mode="r")).swapaxes(-1, -2)
