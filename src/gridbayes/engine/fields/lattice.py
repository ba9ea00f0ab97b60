"""The trapezoid rule on a lattice that grows outward for as long as the density matters.

For a smooth density its error falls exponentially as the spacing shrinks (Trefethen and Weideman, SIAM Review 56,
2014). Replicates are the same lattice shifted so that their leading errors cancel, which makes their mean better
than any one of them.
"""

import math
from functools import cache, lru_cache

import numpy as np

from gridbayes.engine.fields.net import Integrand, Nodes
from gridbayes.engine.lines.ragged import highest
from gridbayes.estimate import Array, Indices
from gridbayes.work import TooManyNodesError

BAND = math.log(20.0)
MARGIN = 0.7
KEY_BITS = 62
# Two replicates are blind to half of all aliasing, and more replicates to less.
CAUTION = {2: 2.5, 3: 1.5, 4: 1.5, 5: 1.5}
UNFINISHED = 2.0
ROUND_COST, LONGEST_STRIDE = 2_500, 14  # in nodes and in steps
LEAST_DEPTH = 5.0  # Even the lightest basin gets nodes that hold most of its mass, since no band shows what it lacks.
FURTHEST = 60.0
_SHIFTS = {
    1: np.array([[0, 1, 2]]) / 3,
    2: np.array([[0, 1, 2, 3, 4], [0, 2, 4, 1, 3]]) / 5,
    3: np.array([[0, 1, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]]) / 2,
}


@lru_cache(maxsize=64)
def _ball(size: int, radius: float) -> Indices:
    points = np.zeros((0, 1), dtype=np.int64)
    ticks = np.arange(-int(radius) - 1, int(radius) + 1)
    for _ in range(size):
        points = np.vstack([np.repeat(points, len(ticks), axis=1), np.tile(ticks, points.shape[1])])
        points = points[:, ((points + 0.25) ** 2).sum(axis=0) <= max(radius**2, size)]
    return points


@cache
def oblique(size: int) -> Array:
    """Return a rotation with no zeros or equal entries, lest a boundary should run along the lattice's own rows."""
    return np.linalg.qr(np.eye(size) + 0.2 * np.sin(np.arange(1.0, size * size + 1) ** 2).reshape(size, size))[0]


class _Grown:
    """The keys of the nodes laid so far, sorted, and the importance of each."""

    def __init__(self, size: int, bits: int) -> None:
        self.keys, self.importance = np.empty(0, dtype=np.int64), np.empty(0)
        units = 1 << (bits * np.arange(size, dtype=np.int64))
        self._directions = np.append(units, -units)
        self._longest = max(LONGEST_STRIDE // size - 1, 2)

    def add(self, keys: Indices, importance: Array) -> None:
        order = np.argsort(known := np.concatenate([self.keys, keys]), kind="stable")
        self.keys, self.importance = known[order], np.concatenate([self.importance, importance])[order]

    def next_to(self, keys: Indices, importance: Array, cut: Array) -> Indices:
        """Return the nodes to lay next to these."""
        neighbours = keys + self._directions[:, None]
        place = np.searchsorted(self.keys, neighbours)
        present = self.keys.take(place, mode="clip") == neighbours
        # Most of a ball's nodes lie in its skin, so a neighbour is left out if the trend says that it cannot matter.
        way, node = np.divmod(np.flatnonzero(~present), len(keys))
        back = (way + len(present) // 2) % len(present) * len(keys) + node
        behind = np.where(present.take(back), self.importance.take(place.take(back), mode="clip"), -np.inf)
        promising = 2 * importance[node] - behind > cut[node] - MARGIN
        way, node = way[promising], node[promising]
        # A round has a cost of its own, so one that would add few nodes goes several steps.
        strides = np.arange(min(max(ROUND_COST // (len(way) + 1), 1), self._longest))
        fresh = np.sort((neighbours[way, node] + self._directions[way] * strides[:, None]).ravel(), kind="stable")
        fresh = fresh[np.append(True, fresh[1:] != fresh[:-1])[: len(fresh)]]
        if len(strides) > 1:
            fresh = fresh[self.keys.take(np.searchsorted(self.keys, fresh), mode="clip") != fresh]
        return np.asarray(fresh)


def lattice(
    integrand: Integrand,
    log_masses: Array,
    size: int,
    spacing: float,
    share: float,
    most: int,
    apart: bool = False,
    boosts: Array | None = None,
) -> Nodes:
    """Return lattices over `size` axes for basins of about these masses, leaving out about `share` of the whole.

    If the basins are `apart`, that is a share of each one's own mass, and any that would take too many nodes are
    left unfinished, with a large error. `boosts` are the logs by which basins count for more than their nodes weigh.

    Raises:
        TooManyNodesError: If it takes more than `most` nodes.
    """
    # Neighbouring slices check each other, so in three axes two replicates do for them.
    shifts = _SHIFTS[size] if size < 4 - apart else np.tile([0, 0.5], (size, 1))
    replicates = shifts.shape[1]
    members = len(log_masses) * replicates
    # A node's key packs its member and its steps along each axis into one integer.
    bits = min((KEY_BITS - members.bit_length()) // size, 20)
    places, middle = bits * np.arange(size, dtype=np.int64)[:, None], 1 << (bits - 1)
    # A shell of nodes that are each this far below the highest holds about `share` of the mass.
    depth = -math.log(share) + (size / 2 - 1) * math.log(-math.log(share)) - math.lgamma(size / 2)
    radii = np.round(
        4 * np.arcsinh(np.sqrt(2 * np.maximum(depth + log_masses - log_masses.max(), LEAST_DEPTH)) / 4) / spacing, 1
    )
    if members * (radii.mean() * math.sqrt(math.pi)) ** size / math.gamma(size / 2 + 1) > most and not apart:
        raise TooManyNodesError
    balls = {radius: np.sort(((_ball(size, radius) + middle) << places).sum(axis=0)) for radius in set(radii.tolist())}
    fresh = np.concatenate(
        [balls[radius] + (member << (bits * size)) for member, radius in enumerate(radii.repeat(replicates))]
    )
    unfinished = np.empty(0, dtype=np.intp)
    owners = np.array(np.divmod(np.arange(members), replicates))
    found: list[tuple[Array, ...]] = []
    grown, top = _Grown(size, bits), np.full(len(log_masses), -np.inf)
    while len(fresh):
        if len(grown.keys) + len(fresh) > most and found:
            if apart:
                unfinished = np.unique(owners[0, fresh >> (bits * size)])
                break
            raise TooManyNodesError
        basin, replicate = owners.take(fresh >> (bits * size), axis=1)
        ticks = (fresh >> places & ((1 << bits) - 1)) - middle
        t = (ticks + shifts.take(replicate, axis=1)) * spacing
        height, noise = integrand(basin, t)
        height = height + size * math.log(spacing)
        top = np.maximum(top, highest(basin, height, len(top)) if apart else height.max())
        # The edge is set by the mass times the squared distance, since that is what an sd needs.
        importance = height + np.log1p(0.4 * (t * t).sum(axis=0)) + (0.0 if boosts is None else boosts[basin])
        found.append((basin, replicate, t, height, noise, importance))
        grown.add(fresh, importance)
        cut = top[basin] - depth
        growing = (importance > cut) & (np.abs(ticks).max(axis=0) < min(middle - 16, FURTHEST / spacing))
        if len(found) == 1:  # The inside of the first ball has all its neighbours.
            growing &= ((ticks + 0.25) ** 2).sum(axis=0) > np.maximum(radii[basin] - 1, 0) ** 2
        fresh = grown.next_to(fresh[growing], importance[growing], cut[growing])
    basin, replicate, t, height, noise, importance = (
        np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)
    )
    noise = noise + UNFINISHED * np.isin(basin, unfinished) if len(unfinished) else noise
    band = np.minimum(np.fmax(np.ceil((importance - top[basin] + depth) / BAND), 0), 3).astype(np.intp)
    return Nodes(basin, replicate, t, height, noise, band, replicates, CAUTION[replicates])
