"""Many rows: a polynomial that stands in for the log density.

With much data the log density is close to a parabola, and its further terms shrink like powers of 1 / sqrt(rows). A few
dozen passes over the rows then replace many thousands. The polynomial is checked at fresh points, and its error counts
in every answer.
"""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lu
from scipy.special import ndtri

from gridbayes.algebra.node import Op, apply
from gridbayes.engine.fields.ascent import Climbers, whitener
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import NEGLIGIBLE, climb
from gridbayes.engine.fields.search import find_modes, sampling_error
from gridbayes.engine.fields.starts import scattered
from gridbayes.estimate import Array
from gridbayes.work import dot, spend

CHEAP_ROWS, CHECKS, WIDER = 30_000, 400, 1.4
LEAST_SAMPLE = 3_000
SAMPLE_SHARE = 1 / 25
MOST_TERMS = 1_400
HIGHEST_DEGREE = 12
TRUSTED_RADIUS = 15.0  # in sds. Beyond it only the parabola goes on.


class StandIn(NamedTuple):
    """`sample` is the density on a weighted sample of the rows: rough, but with the real one's far tails."""

    field: Field
    peaks: Climbers
    sample: Field


@lru_cache(maxsize=16)
def _design(size: int, degree: int) -> tuple[Array, Array, Array]:
    """Return the powers of each term in order of degree, a point for each, and the weight of an error at each.

    Each point is where the next term is least pinned down by the points before it (Leja's order). The first points
    therefore serve every lower degree, and the next ones are where that degree is most likely to be wrong.
    """
    powers = np.array(
        [
            np.bincount(np.array(factors, dtype=np.intp), minlength=size)
            for order in range(degree + 1)
            for factors in itertools.combinations_with_replacement(range(size), order)
        ]
    )
    cube = scattered(max(2000, 8 * len(powers)), size + 1)
    radii = 3.5 * (1 + cube[0])
    candidates = np.hstack([np.zeros((size, 1)), cube[1:] / np.linalg.norm(cube[1:], axis=0).clip(1e-9) * radii])
    weights = np.exp(-(candidates**2).sum(axis=0) / 4)
    rows = np.argsort(lu((_terms(powers, candidates) * weights).T, p_indices=True)[0])[: len(powers)]
    return powers, candidates[:, rows], weights[rows]


def _terms(powers: Array, z: Array) -> Array:
    """Return every term up to some degree at each point. Each is a term of the degree below times one coordinate."""
    terms, scaled = np.empty((len(powers), z.shape[1])), z / 3
    terms[0], done, starts = 1.0, 1, [0] * len(z)
    while done < len(powers):
        end = done
        for axis, start in enumerate(starts):
            block = terms[done : done + end - start]
            np.multiply(terms[start : start + len(block)], scaled[axis], out=block)
            starts[axis], done = done, done + len(block)
    return terms


def _fits(field: Field, centre: Array, root: Array) -> Iterator[tuple[Array, Array, float]]:
    """Yield the powers, coefficients and error of polynomials of ever higher degree."""
    size = len(centre)
    top = max(degree for degree in range(HIGHEST_DEGREE + 1) if math.comb(degree + size, size) <= MOST_TERMS)
    powers, points, weights = _design(size, max(top, 4))

    def heights_at(z: Array) -> tuple[Array, Array]:
        return field.log_density(np.zeros(z.shape[1], dtype=np.intp), centre[:, None] + root @ z)

    heights, noise = np.empty((2, 0))
    # Where passes are cheap, many points typical of the posterior give a fairer error than a few of the worst.
    typical = WIDER * ndtri(0.5 + 0.5 * scattered(CHECKS, size, skip=1)) if field.rows < CHEAP_ROWS else None
    truth = None if typical is None else heights_at(typical)[0]
    for degree in range(2, max(top, 4)):
        count = math.comb(degree + size, size)
        checked = count + min(size + 1, math.comb(degree + size, size - 1))
        found = heights_at(points[:, len(heights) : checked])
        heights, noise = np.append(heights, found[0]), np.append(noise, found[1])
        terms = _terms(powers[:count], points[:, :checked]).T
        coefficients = np.linalg.solve(terms[:count], heights[:count] - heights[0])
        coefficients[0] += heights[0]
        if typical is None:
            misses = (terms[count:] @ coefficients - heights[count:]) * weights[count:checked]
            error = 3 * 2 ** (size / 2) * np.abs(misses).max()
        else:
            shares = np.exp(-0.5 * (1 - WIDER**-2) * (typical**2).sum(axis=0))
            error = 2 * np.sqrt(shares @ (coefficients @ _terms(powers[:count], typical) - truth) ** 2 / shares.sum())
        yield powers[:count], coefficients, float(error + noise.max())


def _recentred(field: Field, peak: Climbers) -> Array:
    """Return the peak of all the rows, by one Newton step from that of a sample, whose curvature is good enough."""
    centre, root = peak.centre[0], peak.root[0]
    points = centre[:, None] + root @ np.eye(len(centre), len(centre) + 1, 1)
    heights = field.log_density(np.zeros(len(centre) + 1, dtype=np.intp), points)[0]
    return np.asarray(centre + root @ (heights[1:] - heights[0] + 0.5))


def stand_in(field: Field, tolerance: float) -> StandIn | None:
    """Return a stand-in, if the density is smooth with one peak."""
    sample = field.on_a_sample(max(int(field.rows * SAMPLE_SHARE), LEAST_SAMPLE))
    (cell, peaks), doubtful = find_modes(sample, NEGLIGIBLE + sampling_error(field, sample))
    if doubtful or len(cell) != 1 or not peaks.arrived[0]:
        return None
    centre, root = _recentred(field, peaks), peaks.root[0]
    for _ in range(4):
        errors = [math.inf, math.inf]  # A symmetric density gains only from every second degree.
        for powers, coefficients, error in _fits(field, centre, root):
            if not error < errors[-2]:
                return None
            errors.append(error)
            polynomial = _as_field(field, centre, root, powers, coefficients, error)
            if powers.max() == 2 or error < 0.2 * tolerance:
                cell, peaks = climb(polynomial, np.zeros(1, dtype=np.intp), centre[None], root[None])
                if len(cell) != 1 or not peaks.arrived[0]:
                    return None
                drift = whitener(root[None])[0] @ np.column_stack([peaks.centre[0] - centre, peaks.root[0]])
                if np.linalg.norm(drift[:, 0]) > 1 or np.abs(np.log(np.linalg.svd(drift[:, 1:])[1])).max() > 0.15:
                    centre, root = peaks.centre[0], peaks.root[0]
                    break
                if error < 0.2 * tolerance:
                    return StandIn(polynomial, peaks, sample)
        else:
            return None
    return None


def _as_field(field: Field, centre: Array, root: Array, powers: Array, coefficients: Array, error: float) -> Field:
    inverse, parabola = whitener(root[None])[0], powers.sum(axis=1) <= 2

    def polynomial(*u: Any) -> Array:
        u = np.broadcast_arrays(*u)
        z = dot(inverse, np.reshape(u, (len(u), -1)) - centre[:, None])
        inside = z / np.maximum(np.sqrt((z * z).sum(axis=0)) / TRUSTED_RADIUS, 1.0)
        height = dot(coefficients[parabola], _terms(powers[parabola], z))
        step = max(256, 400_000 // len(powers))
        spend(z.shape[1] * len(powers))
        for start in range(0, len(height) * (not parabola.all()), step):
            height[start : start + step] += dot(
                coefficients * ~parabola, _terms(powers, inside[:, start : start + step])
            )
        return np.asarray(height.reshape(u[0].shape))

    return Field(field.space, field.inputs, (apply(Op("stand_in", polynomial), *field.coordinates),), error)
