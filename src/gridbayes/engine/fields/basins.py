"""Sharing a field out among its modes by a partition of unity, so that each gets a rule of its own.

Each pair of modes is parted by a soft plane, as in Becke's fuzzy cells (J. Chem. Phys. 88, 1988). A plane, unlike a
ball around the narrower mode, leaves the whole neck of a funnel to the rule that is fine enough for it.
"""

from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra.node import Op, apply, variable
from gridbayes.engine.fields.ascent import Climbers, cholesky_factor, whitener
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import Modes, leverage
from gridbayes.estimate import Array, Indices, Mask
from gridbayes.work import TooManyNodesError, dot, spend

# Between two modes of like widths, a dip shallower than this is crossed by one lattice.
SHALLOW, LIKE_WIDTHS = 5.0, 4.0
# How far below the tolerance, in logs, the mass of a valley is negligible, and that of a whole mode.
DEEP, NEGLIGIBLE = 6.0, 12.0
FAR_BELOW = 30.0
# A share falls like a normal tail, and has so many sds from its plane to the nearer mode. The deeper the valley, the
# less a sharp plane costs, and the less a rule that stops in it can afford to own beyond it.
VALLEY_DEPTHS, SDS_TO_A_MODE = (6.0, 25.0), (5.5, 16.0)
# The two rules that meet at a seam can err alike by chance, so their difference counts this many times.
SEAM_SAFETY_FACTOR = 4.0
LAPLACE_SAFETY_FACTOR = 3.0  # on the mass of a mode that is left out
MOST_IN_A_CELL = 48  # Shares cost the square of the number of modes.
_PATH = 1 / (1 + np.exp(-np.array([-9, -7.5, -6, -4.5, -3.3, -2.3, -1.5, -0.7, 0, 0.7, 1.5, 2.3, 3.3, 4.5, 6, 7.5, 9])))
_BASIN = variable("basin\n")


class Partition:
    """The share of each of one cell's modes in every point.

    `crossing[k, j]` is the share of the way from mode k to mode j at which their plane lies, and `depth[k, j]` how
    far the valley there is below the heaviest mode, in log mass.
    """

    def __init__(self, peaks: Climbers, crossing: Array, depth: Array) -> None:
        count, size = peaks.centre.shape
        own, other = np.nonzero(~np.eye(count, dtype=bool))
        both = np.concatenate([peaks.root[own], peaks.root[other]], axis=2)
        # Fisher's discriminant: the direction that parts two normals best.
        inverse = whitener(cholesky_factor(both))
        gap = inverse @ (peaks.centre[other] - peaks.centre[own])[:, :, None]
        normal = (gap.transpose(0, 2, 1) @ inverse)[:, 0] / ((gap * gap).sum(axis=1) + 1e-300)
        place = crossing[own, other]
        sharpness = np.interp(depth[own, other], VALLEY_DEPTHS, SDS_TO_A_MODE) / np.minimum(place, 1 - place)
        self._centres = peaks.centre[:, :, None]
        self._normals = (sharpness[:, None] * normal).reshape(count, count - 1, size)
        self._offsets = (sharpness * place).reshape(count, count - 1, 1)

    def log_shares(self, u: Array) -> Array:
        """Return a row for each mode."""
        scores = np.empty((len(self._centres), u.shape[1]))
        spend(scores.size * len(scores) * 10)
        for mode, (centre, normals, offsets) in enumerate(
            zip(self._centres, self._normals, self._offsets, strict=True)
        ):
            past = np.clip(np.nan_to_num(dot(normals, u - centre) - offsets), -1e4, 1e4)
            # This cubic is close to the log odds of a normal cdf (Page, Applied Statistics 26, 1977).
            scores[mode] = -np.logaddexp(0.0, _log_sum(past * (1.6 + 0.07 * past * past)))
        return scores - _log_sum(scores)


def _log_sum(logs: Array) -> Array:
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


class Basins(NamedTuple):
    """Modes, and a field with a cell for each. `cell` is the cell of the original field that each lies in.

    Attributes:
        boosts: The logs by which each one's nodes count for more than they weigh, when a rule decides where to stop.
        partitions: Those of the original cells that have several modes.
        left_out: A bound on what the modes that were too light to keep would change, as a share of a spread.
    """

    field: Field
    cell: Indices
    peaks: Climbers
    boosts: Array
    partitions: dict[int, Partition]
    left_out: float

    def seam_errors(self, basin: Indices, u: Array, weights: Array) -> Array:
        """Return the relative error of each node's weight that comes from the seams between basins.

        The nodes of two basins each give the integral of density × one share × the other. Where one rule is too coarse
        for the other's mode, or stops short of the seam, they disagree.
        """
        errors = np.zeros(len(basin))
        for cell, partition in self.partitions.items():
            nodes = np.flatnonzero((self.cell[basin] == cell) & (weights > 0))
            own = basin[nodes] - np.searchsorted(self.cell, cell)
            shares = np.exp(partition.log_shares(u[:, nodes]))
            overlaps = np.array([np.bincount(own, row * weights[nodes], len(shares)) for row in shares])
            discord = np.abs(overlaps - overlaps.T) / (overlaps + overlaps.T + 1e-300)
            errors[nodes] = SEAM_SAFETY_FACTOR * (discord[:, own] * shares).sum(axis=0)
        return errors


def weighty(field: Field, modes: Modes, tolerance: float) -> tuple[Modes, float]:
    """Return the modes that could show in an answer at this tolerance, and a bound on what the others would change."""
    log_shares = modes.peaks.log_mass + leverage(field, modes) - modes.peaks.log_mass.max()
    kept = log_shares > np.log(tolerance) - NEGLIGIBLE
    return modes.select(kept), LAPLACE_SAFETY_FACTOR * float(np.exp(log_shares[~kept]).sum())


def shared_out(field: Field, modes: Modes, tolerance: float) -> Basins:
    """Give each mode that matters and stands apart its own share of the field.

    Raises:
        TooManyNodesError: If a cell has too many such modes.
    """
    modes, left_out = weighty(field, modes, tolerance)
    kept, partitions, top = np.ones(modes.count, dtype=bool), dict[int, Partition](), modes.peaks.log_mass.max()
    boosts = np.minimum(leverage(field, modes), top - modes.peaks.log_mass)
    for cell in np.unique(modes.cell[1:][np.diff(modes.cell) == 0]).tolist():
        own = np.flatnonzero(modes.cell == cell)
        kept[own], pairs, needed = _valleys(field, cell, modes.peaks.select(own), top, tolerance)
        boosts[own] = np.maximum(boosts[own], needed)
        if kept[own].sum() > MOST_IN_A_CELL:
            raise TooManyNodesError
        if kept[own].sum() > 1:
            partitions[cell] = Partition(modes.peaks.select(own[kept[own]]), *pairs[:, kept[own]][:, :, kept[own]])
    cell, peaks = modes.select(kept)
    cells = {name: values[cell] for name, values in field.cells.items()}
    if not partitions:
        return Basins(field.over(cells), cell, peaks, boosts[kept], {}, left_out)

    def log_share(basin: Any, *u: Any) -> Array:
        basin, *arrays = np.broadcast_arrays(basin, *u)
        points, own = np.reshape(arrays, (len(u), -1)), basin.ravel().astype(np.intp)
        result = np.zeros(len(own))
        for shared in partitions.keys() & np.unique(cell[own]).tolist():
            inside = np.flatnonzero(cell[own] == shared)
            rows = own[inside] - np.searchsorted(cell, shared)
            result[inside] = partitions[shared].log_shares(points[:, inside])[rows, np.arange(len(inside))]
        return result.reshape(basin.shape)

    share = apply(Op("share", log_share), _BASIN, *field.coordinates)
    parted = field.over(cells | {_BASIN: np.arange(len(cell), dtype=float)}, (share,))
    return Basins(parted, cell, peaks, boosts[kept], partitions, left_out)


def _valleys(field: Field, cell: int, peaks: Climbers, top: float, tolerance: float) -> tuple[Mask, Array, Array]:
    """Return which of a cell's modes stand apart from all higher ones, the tables of `Partition`, and boosts.

    A plane lies in the valley if that holds nothing beside the log mass `top`, or else half way, where it can be wide.
    The narrower mode's nodes must then cross the valley, however little each of them weighs there.
    """
    order = np.argsort(-peaks.height, kind="stable")
    higher, lower = (order[index] for index in np.triu_indices(len(order), 1))
    path = peaks.centre[lower].T[:, :, None] * (1 - _PATH) + peaks.centre[higher].T[:, :, None] * _PATH
    heights = field.log_density(np.full(path[0].size, cell), path.reshape(len(path), -1))[0].reshape(len(lower), -1)
    dips, volumes = heights.min(axis=1), peaks.log_mass - peaks.height
    widths = np.linalg.svd(np.nan_to_num(whitener(peaks.root)[higher] @ peaks.root[lower]), compute_uv=False)
    apart, boosts, crossing = np.ones(len(order), dtype=bool), np.zeros(len(order)), np.full((len(order),) * 2, 0.5)
    apart[lower[(dips > peaks.height[higher] - SHALLOW) & (widths.min(axis=1) > 1 / LIKE_WIDTHS)]] = False
    # Of the places that are deep enough, or nearly the deepest, the most central lets the plane be widest.
    wider, floor = np.maximum(volumes[lower], volumes[higher]), top + np.log(tolerance)
    levels = floor - DEEP - wider
    is_deep = dips < levels
    low_enough = heights <= np.maximum(dips + 1, levels - FAR_BELOW)[:, None]
    place = np.where(is_deep, _PATH[np.where(low_enough, np.abs(_PATH - 0.5), 1.0).argmin(axis=1)], 0.5)
    crossing[lower, higher], crossing[higher, lower] = place, 1 - place
    for ends in (lower, higher):
        np.maximum.at(boosts, ends[~is_deep], (floor - dips - volumes[ends])[~is_deep])
    depth = np.zeros(crossing.shape)
    depth[lower, higher] = depth[higher, lower] = top - dips - wider
    return apart, np.array([crossing, depth]), boosts
