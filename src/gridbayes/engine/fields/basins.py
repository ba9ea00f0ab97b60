"""Sharing a field out among its modes by a partition of unity, so that each gets a rule of its own.

Modes that are joined by ground that holds mass form a cluster. Between clusters the shares change steeply, where there
is no mass to notice. Within one they are Shepard's inverse-distance weights, which change slowly and vanish at every
other mode, so that a wide mode's nodes need not resolve a narrow one.
"""

from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra.node import Op, apply, variable
from gridbayes.engine.fields.ascent import Climbers, whitener
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import Modes, leverage
from gridbayes.estimate import Array, Indices, Mask

# Between two modes of like widths, a dip shallower than this is crossed by one lattice.
SHALLOW, LIKE_WIDTHS = 5.0, 4.0
DEEP = 4.0  # A valley whose nodes would weigh this much less than the tolerance, in logs, parts two clusters.
SHEPARD_POWER = 3  # of the squared distance
# Shepard's weights even out far away, as down the neck of a funnel. So each also falls this much by the next mode.
SLOPE = 10.0
STEEPNESS = 1 / 8  # times the squared distance in sds: a quarter of a normal's, since tails may be heavier
# The two rules that meet at a seam can err alike by chance, so their difference counts this many times.
SEAM_SAFETY_FACTOR = 4.0
_PATH = np.array([0.01, 0.03, 0.08, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.92, 0.97, 0.99])
_BASIN = variable("basin\n")


class Partition:
    """The share of each of one cell's modes in every point. `cluster` labels the modes that are joined."""

    def __init__(self, peaks: Climbers, cluster: Indices) -> None:
        self._centres, self._own = peaks.centre[:, :, None], whitener(peaks.root)
        self._clusters = [np.flatnonzero(cluster == label) for label in np.unique(cluster)]
        summed = [np.linalg.qr(np.hstack(list(peaks.root[own])).T, mode="r").T for own in self._clusters]
        self._common, self._slopes = whitener(np.array(summed)), []
        for own, common in zip(self._clusters, self._common, strict=True):
            spans = _squared(common @ (self._centres[own] - peaks.centre[own].T)) + np.diag(np.full(len(own), np.inf))
            self._slopes.append(SLOPE / (np.median(spans.min(axis=0)) + SLOPE))

    def log_shares(self, u: Array) -> Array:
        """Return a row for each mode."""
        scores = np.empty((len(self._centres), u.shape[1]))
        for own, common, slope in zip(self._clusters, self._common, self._slopes, strict=True):
            gaps = u - self._centres[own]
            scores[own] = _log_sum(-STEEPNESS * _squared(self._own[own] @ gaps))
            if len(own) > 1:
                squares = _squared(common @ gaps)
                nearness = -SHEPARD_POWER * np.log(squares + 1e-100) - slope * squares
                scores[own] += nearness - _log_sum(nearness)
        return scores - _log_sum(scores)


def _squared(vectors: Array) -> Array:
    return np.asarray(np.fmin((vectors * vectors).sum(axis=1), 1e300))


def _log_sum(logs: Array) -> Array:
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


class Basins(NamedTuple):
    """Modes, and a field with a cell for each. `cell` is the cell of the original field that each lies in.

    `leverage` is the log of how much more each counts in a variance than its mass says. `partitions` are those of
    the original cells that have several modes.
    """

    field: Field
    cell: Indices
    peaks: Climbers
    leverage: Array
    partitions: dict[int, Partition]

    @property
    def importance(self) -> Array:
        """The log mass by which each basin is given nodes."""
        log_mass = self.peaks.log_mass
        return np.asarray(np.minimum(log_mass + self.leverage, log_mass.max()))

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


def shared_out(field: Field, modes: Modes, tolerance: float) -> Basins:
    """Give each mode that stands apart its own share of the field."""
    kept, partitions = np.ones(modes.count, dtype=bool), dict[int, Partition]()
    floor = modes.peaks.log_mass.max() + np.log(tolerance) - DEEP
    for cell in np.unique(modes.cell[1:][np.diff(modes.cell) == 0]).tolist():
        own = np.flatnonzero(modes.cell == cell)
        kept[own], cluster = _valleys(field, cell, modes.peaks.select(own), floor)
        if kept[own].sum() > 1:
            partitions[cell] = Partition(modes.peaks.select(own[kept[own]]), cluster[kept[own]])
    cell, peaks = modes = modes.select(kept)
    cells = {name: values[cell] for name, values in field.cells.items()}
    if not partitions:
        return Basins(field.over(cells), cell, peaks, np.zeros(len(cell)), {})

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
    return Basins(parted, cell, peaks, leverage(field, modes), partitions)


def _valleys(field: Field, cell: int, peaks: Climbers, floor: float) -> tuple[Mask, Indices]:
    """Return which of a cell's modes stand apart from all higher ones, and a label for the cluster of each.

    Modes are joined if the lowest ground between them, taken over the narrower one's volume, has a log mass of `floor`.
    """
    order = np.argsort(-peaks.height, kind="stable")
    higher, lower = (order[index] for index in np.triu_indices(len(order), 1))
    path = peaks.centre[lower].T[:, :, None] * (1 - _PATH) + peaks.centre[higher].T[:, :, None] * _PATH
    dips = field.log_density(np.full(path[0].size, cell), path.reshape(len(path), -1))[0].reshape(len(lower), -1)
    dips, volumes = dips.min(axis=1), peaks.log_mass - peaks.height
    widths = np.linalg.svd(np.nan_to_num(whitener(peaks.root)[higher] @ peaks.root[lower]), compute_uv=False)
    apart, cluster = np.ones(len(order), dtype=bool), np.arange(len(order))
    apart[lower[(dips > peaks.height[higher] - SHALLOW) & (widths.min(axis=1) > 1 / LIKE_WIDTHS)]] = False
    for pair in np.flatnonzero(dips + np.minimum(volumes[lower], volumes[higher]) > floor):
        cluster[cluster == cluster[lower[pair]]] = cluster[higher[pair]]
    return apart, cluster
