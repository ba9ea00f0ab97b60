"""Profiles of a field of one cell: its highest value at each place along an axis, and the mass there."""

from typing import NamedTuple

import numpy as np

from gridbayes.algebra.calculus import waves
from gridbayes.engine.fields.ascent import Climbers, ascend, cholesky_factor
from gridbayes.engine.fields.field import Field, first_cell
from gridbayes.engine.lines.ragged import expand
from gridbayes.engine.lines.search import SCALE_SCAN, SCAN, thinned
from gridbayes.estimate import Array, Indices
from gridbayes.model.log_concavity import is_scale

_PRIOR_SCAN = np.sinh(np.linspace(-3, 3, 41))
MOST_MARKS = 128
PHASE_STEP = 0.7  # the most that a wave may turn between neighbouring points of a scan, in radians
SCAN_BUDGET, MOST_IN_A_SCAN = 2e6, 20_000  # points times rows, and points
ROUNDS = 12
NUDGE = 1e-3  # of the gap to the next point of a scan, for the profile's slope
HUMP_STEP, HUMP_REACH = 0.3, 15.0  # along a log
CROSSED = 7.0  # The loosest rule goes on through a valley of marginal mass that is less deep than this.


class Profile(NamedTuple):
    """Points with a row for each axis, and the climbs over the `inner` axes that reached them."""

    u: Array
    climbs: Climbers | None


def scan_of(field: Field, number: int, peak: Climbers) -> tuple[Array, bool]:
    """Return the places along an axis at which a profile could show a mode, and whether they resolve every wave."""
    axis, centre = field.axes[number], peak.centre[number]
    if is_scale(field.space.block, axis.parameter.leaf):
        return centre + SCALE_SCAN, True
    start, stride = field.typical(first_cell(1), np.zeros((len(field.axes), 1)))
    line = field.line_along(number, first_cell(1), peak.centre[:, None])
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
    turns = np.max([np.abs(np.diff(field.by_row((x,), u)[0], axis=0)).max(axis=1) for x in phases], axis=0)
    # Twice the mean rate allows for a phase that turns unevenly. Beyond the prior's bulk, waves are not followed.
    in_bulk = (scan[1:] > places[1][0]) & (scan[:-1] < places[1][-1])
    needed = np.where(in_bulk, np.ceil(np.nan_to_num(2 * turns / PHASE_STEP, nan=1.0).clip(1, 1e9)), 1)
    most, limit = min(SCAN_BUDGET / max(field.rows, 1), MOST_IN_A_SCAN), needed.max()
    while np.minimum(needed, limit).sum() > most and limit > 1:
        limit = np.floor(0.8 * limit)
    parts = np.minimum(needed, limit).astype(np.intp)
    step, gap = expand(first_cell(len(parts)), parts)
    return scan[gap] + step * (np.diff(scan) / parts)[gap], bool(limit == needed.max())


def _profile(field: Field, peak: Climbers, axis: Indices, places: Array, inner: Indices) -> Profile:
    u = np.repeat(peak.centre[:, None], len(axis), axis=1)
    u[axis, np.arange(len(axis))] = places
    if len(inner) == 0:
        return Profile(u, None)

    def heights(point: Indices, rest: Array) -> Array:
        whole = u[:, point]
        whole[inner] = rest
        return field.sure_height(first_cell(len(point)), whole)

    root = np.repeat(cholesky_factor(peak.root[inner])[None], len(axis), axis=0)
    climbs = ascend(heights, u[inner].T, root, ROUNDS, top=float(peak.height))
    u[inner] = climbs.centre.T
    return Profile(u, climbs)


def summits(field: Field, peak: Climbers, scans: dict[int, Array], inner: Indices) -> Array:
    """Return points near the local maxima of the profile along each scanned axis, apart from the peak's own.

    At each place the log density is maximised over the `inner` axes, in which it should have one mode.
    """
    axis = np.repeat(list(scans), [len(scan) for scan in scans.values()])
    places, points = np.concatenate(list(scans.values())), np.arange(len(axis))
    u, same_scan = _profile(field, peak, axis, places, inner).u, np.append(axis[1:] == axis[:-1], False)
    gaps, nudged = np.append(places[1:] - places[:-1], 0.0), u.copy()
    nudged[axis, points] += NUDGE * np.where(same_scan, gaps, gaps[points - 1])
    height, beside = field.sure_height(first_cell(2 * len(axis)), np.hstack([u, nudged])).reshape(2, -1)
    # A summit lies between two places if the profile leaves either uphill, towards lower or falling ground.
    following = np.minimum(points + 1, points[-1])
    rises, falls_next, after = beside > height, (beside < height)[following], height[following]
    bracket = same_scan & ((rises & (falls_next | (after < height))) | (falls_next & (after > height)))
    summit = (points + (after > height))[bracket]
    is_elsewhere = np.abs(places - peak.centre[axis]) > np.linalg.norm(peak.root, axis=1)[axis]
    is_elsewhere |= height > peak.height + 1  # Differences over a whole hillside can make a slope pass for a wide peak.
    return np.asarray(u.T[summit[is_elsewhere[summit]]])


def humps(field: Field, peak: Climbers, number: int, known: Array) -> Climbers:
    """Return the local maxima of the marginal along a log axis that are no modes, in the form of modes.

    Where the other parameters spread out as a scale grows, the mass can rise again though the density never does.
    Marginals are by Laplace's method. `known` are the places of the modes along the axis.
    """
    size, inner = len(field.axes), np.delete(np.arange(len(field.axes)), number)
    places = peak.centre[number] + HUMP_STEP * np.arange(-round(HUMP_REACH / HUMP_STEP), round(HUMP_REACH / HUMP_STEP))
    u, climbs = _profile(field, peak, np.full(len(places), number), places, inner)
    assert climbs is not None
    mass, sds = np.where(climbs.arrived, climbs.log_mass, -np.inf), np.linalg.norm(peak.root, axis=1)[inner]
    # As for a mode, what counts is its part in a variance.
    reach = (np.abs(climbs.centre - peak.centre[inner]) + np.linalg.norm(climbs.root, axis=2)) / sds
    weight = mass + 2 * np.log(np.maximum(reach.max(axis=1), np.exp(places - peak.centre[number])))
    tops = 1 + np.flatnonzero(
        (weight[1:-1] > weight[:-2]) & (weight[1:-1] >= weight[2:]) & np.isfinite(mass[2:] + mass[:-2])
    )
    modes = np.clip(np.searchsorted(places, known), 0, len(places) - 1)

    def stands_apart(top: int, mode: int) -> bool:
        between = slice(min(top, mode), max(top, mode) + 1)
        return bool(
            mass[between].min() < mass.max() - CROSSED
            and weight[between].min() < weight[top] - 0.5
            and abs(top - mode) > 3
        )

    tops = np.array([top for top in tops.tolist() if all(stands_apart(top, x) for x in modes.tolist())], dtype=np.intp)
    bend = 2 * weight[tops] - weight[tops - 1] - weight[tops + 1]
    root = np.zeros((len(tops), size, size))
    root[:, inner, 1:] = climbs.root[tops]
    root[:, :, 0] = (u[:, tops + 1] - u[:, tops - 1]).T / 2 / np.sqrt(np.maximum(bend, HUMP_STEP**2))[:, None]
    return Climbers(u.T[tops], root, climbs.height[tops], np.ones(len(tops), dtype=bool))
