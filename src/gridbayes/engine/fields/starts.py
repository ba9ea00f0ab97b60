"""Where to start climbing: across the prior, at the likelihood's peak, on a few rows, and along profiles."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope, squared, waves
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import Node
from gridbayes.algebra.rows import some_rows
from gridbayes.engine.fields.ascent import Climbers, ascend
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import Modes, climb, settled
from gridbayes.engine.lines.ragged import expand
from gridbayes.engine.lines.search import SCAN, locate, thinned
from gridbayes.estimate import Array, Indices
from gridbayes.model.log_concavity import is_scale
from gridbayes.model.space import PLAIN_REACH

CANDIDATES = 24  # for each start across the prior, of which the highest is taken
SWEEPS = 2
PRIOR_POWER = 1e-3  # This much of the prior keeps a likelihood that has no peak from leading a climb away.
LIKELIHOOD_ROUNDS = 15
# Subsets are enough for a third of the rows to hold about this many of them whole, within the limits.
WHOLE_SUBSETS, FEWEST_SUBSETS, MOST_SUBSETS = 6, 48, 2000
GAUSS_NEWTON_STEPS = 6
INLIERS = 0.25  # the share of the rows that a subset's scale is fitted to
_SCALE_STEPS = np.array([0.6, 1.2, 2, 3, 4, 5, 6.2, 7.5, 9, 11, 13.5, 17, 22, 30])
_SCALE_SCAN = np.concatenate([-_SCALE_STEPS[::-1], [0], _SCALE_STEPS])
_PRIOR_SCAN = np.sinh(np.linspace(-3, 3, 41))
MOST_MARKS = 128
PHASE_STEP = 0.7  # the most that a wave may turn between neighbouring points of a scan, in radians
SCAN_BUDGET, MOST_IN_A_SCAN = 2e6, 20_000  # points times rows, and points
PROFILE_ROUNDS = 3
NUDGE = 1e-3  # of the gap to the next point of a scan, for the profile's slope


def scattered(count: int, size: int, skip: int = 0) -> Array:
    """Return points that fill the cube from -1 to 1 evenly, a row for each axis (Roberts's additive recurrence)."""
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return 2 * ((0.5 + np.outer(ratio ** -np.arange(1.0, size + 1), np.arange(skip, skip + count))) % 1) - 1


def _first_cell(count: int) -> Indices:
    return np.zeros(count, dtype=np.intp)


def climb_from_prior(field: Field, starts: int, skip: int = 0) -> Modes:
    """Return the modes that are reached from `starts` points in each cell."""
    size, tries = len(field.axes), CANDIDATES if field.size < 64 else 6
    offsets = scattered(starts * tries, size, skip * tries)
    # Most starts stay within the prior's bulk, and the rest go far enough out to suit a flat prior.
    offsets = np.sinh(offsets * np.repeat(np.resize([1.5, 1.5, 1.5, 2.5], starts), tries))
    cell = np.repeat(np.arange(field.size), starts * tries)
    u, strides = field.typical(cell, np.tile(offsets, field.size))
    height = field.log_density(cell, u)[0].reshape(-1, tries)
    best = height.argmax(axis=1) + tries * np.arange(len(height))
    if not (height > -np.inf).any():  # The prior's bulk is ruled out, so look at every scale.
        tries = max(64, 65_536 // field.size)
        offsets = np.sinh(scattered(tries, size) * np.resize([3.0, 6, 12, 24], tries))
        cell = np.repeat(np.arange(field.size), tries)
        u, strides = field.typical(cell, np.tile(offsets, field.size))
        height = field.log_density(cell, u)[0].reshape(-1, tries)
        best = (np.argsort(-height, axis=1)[:, :starts] + tries * np.arange(field.size)[:, None]).ravel()
    return settled(climb(field, cell[best], u.T[best], 0.3 * strides.T[best][:, :, None] * np.eye(size)))


def climb_axis_by_axis(field: Field) -> Modes:
    """Return the modes that are reached after scanning along each axis in turn, over every order of magnitude.

    From a start 1e12 sds away, as with readings of 1e9 ± 0.001, rounding hides the curvature that Newton's method needs.
    """
    cell = np.arange(field.size)
    u, widths = field.typical(cell, np.zeros((len(field.axes), field.size)))
    for number in list(range(len(field.axes))) * SWEEPS:
        line = field.line_along(number, cell, u)
        found = locate(line, u[number], widths[number], line.breaks())
        located = np.isfinite(found.centre)
        u[number, located], widths[number, located] = found.centre[located], found.width[located]
    return settled(climb(field, cell, u.T, widths.T[:, :, None] * np.eye(len(u))))


def at_the_likelihood(field: Field, peak: Climbers) -> Array:
    """Return the point that a climb from a mode reaches with the prior all but switched off."""
    prior = field.space.prior_terms
    tempered = field.with_terms(tuple(PRIOR_POWER * term if term in prior else term for term in field.terms))
    return climb(tempered, _first_cell(1), peak.centre[None], peak.root[None], LIKELIHOOD_ROUNDS).peaks.centre


@lru_cache(maxsize=256)
def residuals_of(terms: tuple[Node, ...], coordinates: tuple[Node, ...]) -> tuple[tuple[Node, frozenset[Node]], ...]:
    """Return the formulas that are squared row by row, each without its scale, and the coordinates in that scale."""
    found = []
    for formula in dict.fromkeys(formula for x in coordinates for formula in squared(terms, x) if formula.columns):
        gap, scale = formula.args if formula.op is ops.DIVIDE else (formula, formula)
        if not gap.free.isdisjoint(coordinates):
            found.append((formula, scale.free.intersection(coordinates) - gap.free))
    return tuple(found)


def through_subsets(field: Field, peak: Climbers) -> Iterator[Array]:
    """Yield points that fit a few rows exactly, as many rows as there are coefficients (elemental subsets).

    A heavy-tailed likelihood has a mode wherever many rows agree (Rousseeuw and Leroy, Robust Regression, 1987).
    """
    for formula, scales in residuals_of(field.terms, field.coordinates):
        gap = formula.args[0] if formula.op is ops.DIVIDE else formula
        moving = [k for k, x in enumerate(field.coordinates) if x in gap.free]
        count = min(max(WHOLE_SUBSETS * 3 ** len(moving), FEWEST_SUBSETS), MOST_SUBSETS)
        shares, u = (1 + scattered(count, len(moving)).T) / 2, np.repeat(peak.centre[:, None], count, axis=1)
        outputs = (gap, *(slope(gap, field.coordinates[k]) for k in moving))
        is_linear = degree(gap, field.coordinates) == 1
        for _ in range(1 if is_linear else GAUSS_NEWTON_STEPS):
            table = _by_row(field, outputs, u[:, :1] if is_linear else u)
            picked = table[:, np.arange(table.shape[1])[:, None], (shares * table.shape[2]).astype(np.intp)]
            u[moving] -= _least_squares(picked[1:].transpose(1, 2, 0), picked[0]).T
        if len(scales) == 1 and field.axes[number := field.coordinates.index(*scales)].reach < PLAIN_REACH:
            (sizes,) = np.abs(_by_row(field, (formula,), u))
            rank = min(len(moving) + int(INLIERS * sizes.shape[1]), sizes.shape[1] - 1)
            u[number] += np.log(np.partition(sizes, rank, axis=1)[:, rank] / (2 * INLIERS) + 1e-6)
        # Nearly singular subsets fit nothing else, and climbs from them are long.
        yield u.T[np.argsort(-field.sure_height(_first_cell(count), u))[: count // 2]]


def _least_squares(matrices: Array, targets: Array) -> Array:
    """Solve each square system, with a trace of ridge for those that are singular."""
    matrices = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    units = np.abs(matrices).max(axis=1, keepdims=True) + 1e-150
    turned = (matrices / units).transpose(0, 2, 1)
    normal = turned @ turned.transpose(0, 2, 1) + 1e-12 * np.eye(len(matrices[0]))
    return np.asarray(np.linalg.solve(normal, turned @ targets[:, :, None])[:, :, 0] / units[:, 0])


def _by_row(field: Field, formulas: Sequence[Node], u: Array) -> Array:
    """Return formulas at some points of the first cell, with axes for the formula, the point and the row."""
    held = [values[:1, None] for values in field.cells.values()]
    found = field.bound(tuple(map(some_rows, formulas)))(*u[:, :, None], *held)
    return np.array(np.broadcast_arrays(u[0, :, None], *found)[1:])


def scan_of(field: Field, number: int, peak: Climbers) -> tuple[Array, bool]:
    """Return the places along an axis at which a profile could show a mode, and whether they resolve every wave."""
    axis, centre = field.axes[number], peak.centre[number]
    if is_scale(field.space.block, axis.parameter.leaf):
        return centre + _SCALE_SCAN, True
    start, stride = field.typical(_first_cell(1), np.zeros((len(field.axes), 1)))
    line = field.line_along(number, _first_cell(1), peak.centre[:, None])
    places = [
        centre + np.linalg.norm(peak.root[number]) * SCAN[::3],
        start[number] + stride[number] * _PRIOR_SCAN,
        thinned(np.hstack([line.landmarks(), line.breaks()]), MOST_MARKS)[0],
    ]
    scan = np.unique(np.concatenate(places))
    scan = scan[np.abs(scan) < axis.reach]
    if not (phases := tuple(wave.args[0] for wave in waves(field.terms, axis.coordinate))):
        return scan, True
    u = np.where(np.arange(len(field.axes))[:, None] == number, scan, peak.centre[:, None])
    turns = np.max([np.abs(np.diff(_by_row(field, (x,), u)[0], axis=0)).max(axis=1) for x in phases], axis=0)
    # Twice the mean rate allows for a phase that turns unevenly. Beyond the prior's bulk, waves are not followed.
    in_bulk = (scan[1:] > places[1][0]) & (scan[:-1] < places[1][-1])
    needed = np.where(in_bulk, np.ceil(np.nan_to_num(2 * turns / PHASE_STEP, nan=1.0).clip(1, 1e9)), 1)
    most, limit = min(SCAN_BUDGET / max(field.rows, 1), MOST_IN_A_SCAN), needed.max()
    while np.minimum(needed, limit).sum() > most and limit > 1:
        limit = np.floor(0.8 * limit)
    parts = np.minimum(needed, limit).astype(np.intp)
    step, gap = expand(_first_cell(len(parts)), parts)
    return scan[gap] + step * (np.diff(scan) / parts)[gap], bool(limit == needed.max())


def along_profiles(field: Field, peak: Climbers, scans: dict[int, Array], concave: Indices) -> Array:
    """Return the summits of the profile along each scanned axis.

    At each place the log density is maximised over the `concave` axes, where it has one mode and no more.
    """
    axis = np.repeat(list(scans), [len(scan) for scan in scans.values()])
    places, points = np.concatenate(list(scans.values())), np.arange(len(axis))
    u = np.repeat(peak.centre[:, None], len(axis), axis=1)
    u[axis, points] = places

    def heights(point: Indices, rest: Array) -> Array:
        whole = u[:, point]
        whole[concave] = rest
        return field.sure_height(_first_cell(len(point)), whole)

    if len(concave):
        own_root = np.linalg.qr(peak.root[concave].T, mode="r").T
        found = ascend(heights, u[concave].T, np.repeat(own_root[None], len(axis), axis=0), PROFILE_ROUNDS)
        u[concave] = found.centre.T
    same_scan = np.append(axis[1:] == axis[:-1], False)
    gaps = np.where(same_scan, np.diff(places, append=0.0), np.diff(places, prepend=0.0))
    nudged = u.copy()
    nudged[axis, points] += NUDGE * gaps
    height, beside = field.sure_height(_first_cell(2 * len(axis)), np.hstack([u, nudged])).reshape(2, -1)
    # A summit lies between two places if the profile leaves either uphill, towards lower or falling ground.
    rising, falling, after = beside > height, beside < height, np.roll(height, -1)
    falls_next = np.roll(falling, -1)
    bracket = same_scan & ((rising & (falls_next | (after < height))) | (falls_next & (after > height)))
    summit = np.unique((points + (after > height))[bracket])
    summit = summit[np.abs(places - peak.centre[axis])[summit] > np.linalg.norm(peak.root, axis=1)[axis[summit]]]
    return u.T[summit]
