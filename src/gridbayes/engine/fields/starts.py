"""Where to start climbing: across the prior, at the likelihood's peak, and where a few rows are fitted exactly."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import slope, squared
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import Node, in_order
from gridbayes.engine.fields.ascent import Climbers
from gridbayes.engine.fields.field import Field, first_cell
from gridbayes.engine.fields.modes import Modes, climb, settled
from gridbayes.engine.lines.search import locate
from gridbayes.estimate import Array
from gridbayes.model.space import PLAIN_REACH

CANDIDATES = 24  # for each start across the prior, of which the highest is taken
SWEEPS = 2
PRIOR_POWER = 1e-3  # This much of the prior keeps a likelihood that has no peak from leading a climb away.
LIKELIHOOD_ROUNDS = 15
# Subsets are enough for a third of the rows to hold about this many of them whole, within the limits.
WHOLE_SUBSETS, FEWEST_SUBSETS, MOST_SUBSETS = 6, 48, 2000
GAUSS_NEWTON_STEPS = 6
INLIERS = 0.25  # the share of the rows that a subset's scale is fitted to


def scattered(count: int, size: int, skip: int = 0) -> Array:
    """Return points that fill the cube from -1 to 1 evenly, a row for each axis (Roberts's additive recurrence)."""
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return 2 * ((0.5 + np.outer(ratio ** -np.arange(1.0, size + 1), np.arange(skip, skip + count))) % 1) - 1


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
    return settled(field, climb(field, cell[best], u.T[best], 0.3 * strides.T[best][:, :, None] * np.eye(size)))


def climb_axis_by_axis(field: Field) -> Modes:
    """Return the modes that are reached after scanning along each axis in turn, over every order of magnitude.

    From 1e12 sds away, as with readings of 1e9 ± 0.001, rounding hides the curvature that Newton's method needs.
    """
    cell = np.arange(field.size)
    u, widths = field.typical(cell, np.zeros((len(field.axes), field.size)))
    for number in list(range(len(field.axes))) * SWEEPS:
        line = field.line_along(number, cell, u)
        found = locate(line, u[number], widths[number], line.breaks())
        located = np.isfinite(found.centre)
        u[number, located], widths[number, located] = found.centre[located], found.width[located]
    return settled(field, climb(field, cell, u.T, widths.T[:, :, None] * np.eye(len(u))))


def without_prior(field: Field) -> Field:
    """Return the field with its prior all but switched off."""
    prior = field.space.prior_terms
    return field.with_terms(tuple(PRIOR_POWER * term if term in prior else term for term in field.terms))


def at_the_likelihood(field: Field, peak: Climbers) -> Array:
    """Return the point that a climb on the likelihood reaches from a mode."""
    return climb(
        without_prior(field), first_cell(1), peak.centre[None], peak.root[None], LIKELIHOOD_ROUNDS
    ).peaks.centre


@lru_cache(maxsize=256)
def residuals_of(terms: tuple[Node, ...], coordinates: tuple[Node, ...]) -> tuple[tuple[Node, frozenset[Node]], ...]:
    """Return the formulas that are squared row by row, each without its scale, and the coordinates in that scale."""
    found = []
    for formula in dict.fromkeys(formula for x in coordinates for formula in squared(terms, x) if formula.columns):
        gap, scale = formula.args if formula.op is ops.DIVIDE else (formula, formula)
        if not gap.free.isdisjoint(coordinates):
            found.append((formula, scale.free.intersection(coordinates) - gap.free))
    return tuple(found)


@lru_cache(maxsize=256)
def has_thin_ridges(terms: tuple[Node, ...], coordinates: tuple[Node, ...]) -> bool:
    """Say whether each row has a ridge of its own, as under a heavy-tailed likelihood."""
    sums = [part.args[-1] for part in in_order(terms) if part.op is ops.ROW_SUM and part.free]
    return any(term.op is not ops.SQUARE and residuals_of((term,), coordinates) for term in sums)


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
            table = field.by_row(outputs, u[:, :1] if is_linear else u)
            picked = table[:, np.arange(table.shape[1])[:, None], (shares * table.shape[2]).astype(np.intp)]
            u[moving] -= _least_squares(picked[1:].transpose(1, 2, 0), picked[0]).T
        if len(scales) == 1 and field.axes[number := field.coordinates.index(next(iter(scales)))].reach < PLAIN_REACH:
            (sizes,) = np.abs(field.by_row((formula,), u))
            rank = min(len(moving) + int(INLIERS * sizes.shape[1]), sizes.shape[1] - 1)
            u[number] += np.log(np.partition(sizes, rank, axis=1)[:, rank] / (2 * INLIERS) + 1e-6)
        # Nearly singular subsets fit nothing else, and climbs from them are long.
        yield u.T[np.argsort(-field.sure_height(first_cell(count), u))[: count // 2]]


def _least_squares(matrices: Array, targets: Array) -> Array:
    """Solve each square system, with a trace of ridge for those that are singular."""
    matrices = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    units = np.abs(matrices).max(axis=1, keepdims=True) + 1e-150
    turned = (matrices / units).transpose(0, 2, 1)
    normal = turned @ turned.transpose(0, 2, 1) + 1e-12 * np.eye(len(matrices[0]))
    return np.asarray(np.linalg.solve(normal, turned @ targets[:, :, None])[:, :, 0] / units[:, 0])
