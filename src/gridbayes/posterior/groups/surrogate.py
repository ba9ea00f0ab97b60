"""A polynomial that stands in for the log of all groups' integrals, where those have no formula.

Each value of the shared parameters costs an integral for every group, and their posterior takes many thousands. A few
hundred pin down the polynomial, at points that are each where it is least sure, as weighed by the posterior (Leja's
order). Its error is measured at the points that come next, and counts in every answer.
"""

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from gridbayes.algebra.calculus import zeros
from gridbayes.algebra.node import Node, Op, apply, in_order
from gridbayes.engine.fields.field import Field, switches_among
from gridbayes.engine.fields.search import find_modes
from gridbayes.engine.fields.starts import scattered
from gridbayes.estimate import Array, Indices, Measured
from gridbayes.posterior.groups.contours import RADIUS, Contours, NoContoursError
from gridbayes.work import spend

# A tail quantile magnifies the error, so the aim is this share of the tolerance. The second share will do.
AIM, ENOUGH = 0.001, 0.1
TERMS_AT_ONCE = (130, 400, 900, 1800)
SCALE_DEGREE = 2 / 3  # A bent axis needs higher powers, so each counts for less.
CANDIDATES, CHECKS, SUSPECTS = 1500, 12, 3  # The first two are for each axis.
POINTS_AT_ONCE = 2048

# From values of the shared parameters and whether a rough answer will do, to the log of all groups' integrals.
LogMasses = Callable[..., Measured]
Exact = Callable[..., Measured]  # the same, from points in the field's coordinates


@lru_cache(maxsize=32)
def _powers(costs: tuple[float, ...]) -> tuple[Indices, list[int]]:
    """Return each term's powers in order of degree, and how many terms each degree has in all."""
    for top in itertools.count(4):
        powers = np.zeros((1, 0), dtype=np.intp)
        for cost in costs:
            more = np.arange(int(top / cost + 1e-9) + 1)
            powers = np.column_stack([np.repeat(powers, len(more), axis=0), np.tile(more, len(powers))])
            powers = powers[powers @ costs[: powers.shape[1]] < top + 1e-9]
        if len(powers) > TERMS_AT_ONCE[-1] or top == 24:
            break
    degrees = np.ceil(powers @ costs - 1e-9).astype(np.intp)
    return powers[np.argsort(degrees, kind="stable")], np.cumsum(np.bincount(degrees)).tolist()


class _Polynomial:
    """Within the contours it is a sum of Chebyshev terms. Past them the posterior is nothing, and follows the scans.

    Where a bend has levelled off out there, it is the real term again: whether a moment exists is read from there.
    """

    def __init__(self, contours: Contours, powers: Indices, exact: Exact) -> None:
        self._contours, self.powers, self._exact = contours, powers, exact
        self._ends = contours.places(np.tile([-RADIUS, RADIUS], (powers.shape[1], 1)))

    def _bases(self, z: Array, powers: Indices) -> list[Array]:
        scaled = (2 * z - self._ends.sum(axis=1, keepdims=True)) / np.diff(self._ends)
        return [chebvander(row, top).T for row, top in zip(scaled, powers.max(axis=0), strict=True)]

    def terms(self, z: Array, count: int) -> Array:
        """Return a row of the first terms for each point."""
        powers = self.powers[:count]
        return np.prod([basis[own] for basis, own in zip(self._bases(z, powers), powers.T, strict=True)], axis=0).T  # type: ignore[no-any-return]

    def take(self, coefficients: Array) -> None:
        self.powers = self.powers[: len(coefficients)]
        self._others, row = np.unique(self.powers[:, 1:], axis=0, return_inverse=True)
        self._table = np.zeros((len(self._others), self.powers[:, 0].max() + 1))
        self._table[row.ravel(), self.powers[:, 0]] = coefficients

    def _at(self, u: Array) -> Array:
        contours = self._contours
        radii = contours.radii(z := contours.chart.forth(u))
        excess, rise = np.sqrt((radii * radii).sum(axis=0)) / RADIUS, np.zeros(z.shape[1])
        if len(far := np.flatnonzero(excess > 1)):
            rise[far], z[:, far] = contours.rise(z[:, far]), contours.places(radii[:, far] / excess[far])
            rise[far] -= contours.rise(z[:, far])
        first, *bases = self._bases(z, self.powers)
        values = self._table @ first
        for basis, own in zip(bases, self._others.T, strict=True):
            values *= basis[own]
        heights: Array = values.sum(axis=0) + rise
        if len(remote := far[contours.is_levelled(u[:, far])]):
            heights[remote] = self._exact(u[:, remote], rough=True).value
        return heights

    def __call__(self, *u: Any) -> Array:
        u = np.broadcast_arrays(*u)
        points = np.reshape(u, (len(u), -1))
        spend(points.shape[1] * (len(self.powers) + 200))
        parts = [self._at(points[:, k : k + POINTS_AT_ONCE]) for k in range(0, points.shape[1], POINTS_AT_ONCE)]
        return np.concatenate([np.empty(0), *parts]).reshape(u[0].shape)


def _scattered(contours: Contours, reach: float, skip: int = 0) -> Array:
    """Return the chart's centre, and points spread evenly within this radius."""
    size = len(contours.chart.order)
    cube = scattered(CANDIDATES * size, size + 1, skip * CANDIDATES * size)
    directions = cube[1:] / np.linalg.norm(cube[1:], axis=0).clip(1e-9)
    return contours.places(np.hstack([np.zeros((size, 1)), directions * reach * np.sqrt(0.5 + 0.5 * cube[0])]))


def _false_mass(polynomial: _Polynomial, contours: Contours, exact: Exact, prior: Callable[[Array], Array]) -> float:
    """Return the error in the density, as a share of its peak, at the far points where the polynomial is highest.

    Out there it is held only loosely, and a swing between two of its points would be a peak that is not there.
    """
    z = _scattered(contours, 1.3 * RADIUS, skip=1)
    values = polynomial(*(u := contours.chart.back(z)))
    mass, radii = values + prior(u) + contours.chart.flares.sum(axis=0) @ z, np.linalg.norm(contours.radii(z), axis=0)
    rings = [np.flatnonzero(radii > share * RADIUS) for share in (0.6, 0.8, 0.95)]
    suspects = np.unique(np.concatenate([ring[np.argsort(-mass[ring])[:SUSPECTS]] for ring in rings]))
    gaps = exact(u[:, suspects]).value - values[suspects]
    return float(np.abs(np.exp(mass[suspects] - mass[0]) * np.expm1(gaps)).max(initial=0))


def _fitted(contours: Contours, exact: Exact, prior: Callable[[Array], Array], tolerance: float) -> Op | None:
    from scipy.linalg import lu

    chart = contours.chart
    size = len(chart.order)
    powers, counts = _powers(tuple(1.0 if bend.is_straight else SCALE_DEGREE for bend in chart.bends))
    z = _scattered(contours, RADIUS)
    weights = np.exp(-0.25 * (contours.radii(z) ** 2).sum(axis=0))
    polynomial, order, known = (
        _Polynomial(contours, powers, exact),
        np.empty(0, dtype=np.intp),
        np.full((3, len(weights)), np.nan),
    )
    errors, best = [np.inf] * 3, np.empty(0)
    for count in counts[2:-1]:
        checked = min(count + CHECKS * (size - 1), len(powers))
        if checked > TERMS_AT_ONCE[-1]:
            break
        if checked > len(order):
            most = min(next(terms for terms in TERMS_AT_ONCE if terms >= checked), len(powers))
            order = np.argsort(lu(polynomial.terms(z, most) * weights[:, None], p_indices=True)[0])[:most]
        points = order[:checked]
        fresh = points[np.isnan(known[0, points])]
        known[:, fresh] = *exact(u := chart.back(z[:, fresh])), prior(u)
        (values, noise, rest), middle = known[:, points], known[0, points[0]]
        mass = values + rest + chart.flares.sum(axis=0) @ z[:, points]
        shares = np.exp(0.5 * (mass - mass.max()))
        if (
            not np.isfinite(mass).all()
            or (shares[weights[points] < 2 * np.exp(-0.25 * RADIUS**2)] ** 2 > 1e-3 * tolerance).any()
        ):
            return None  # The posterior reaches past the contours.
        terms, shares = polynomial.terms(z[:, points], count), np.maximum(shares, weights[points])
        coefficients = np.linalg.solve(terms[:count] * shares[:count, None], (values[:count] - middle) * shares[:count])
        misses = np.abs(terms[count:] @ coefficients + middle - values[count:]) * shares[count:]
        error = 2 ** (size / 2) * misses.max() + np.average(noise, weights=shares**2)
        if error < min(errors):
            best = coefficients + middle * np.eye(1, count)[0]
        errors.append(error)
        if error < AIM * tolerance or not min(errors[-3:]) < 0.5 * min(errors[:-3]):
            break
    if not min(errors) < ENOUGH * tolerance:
        return None
    polynomial.take(best)
    error = max(min(errors), 0.1 * AIM * tolerance) + _false_mass(polynomial, contours, exact, prior)
    return Op("pooled_polynomial", polynomial, error=error) if error < ENOUGH * tolerance else None


def surrogate(field: Field, shared: list[Node], log_masses: LogMasses, tolerance: float) -> Node | None:
    """Return the polynomial as a formula in the shared parameters, if their posterior is smooth with one peak.

    `field` is that posterior, with a rough form of the groups' term.
    """
    space, axes = field.space, field.axes
    inverses = [zeros(axis.place - axis.parameter.leaf, axis.coordinate) or () for axis in axes]
    if (
        len(axes) < 2
        or len(axes) != len(shared)
        or set(space.places) != set(shared)
        or any(
            len(found) != 1 or found[0].free != {axis.parameter.leaf}
            for found, axis in zip(inverses, axes, strict=True)
        )
        or switches_among((*space.terms, space.allowed), field.coordinates)
    ):
        return None
    others = tuple(term for term in space.terms if all(not (x.op and x.op.name == "pooled") for x in in_order([term])))
    prior, places = Field(space, field.inputs, others), tuple(space.places[leaf] for leaf in shared)

    def pooled(u: Array, rough: bool = False) -> Measured:
        return log_masses(*prior.values(places, np.zeros(u.shape[1], dtype=np.intp), u), rough=rough)

    def rest(u: Array) -> Array:
        return prior.log_density(np.zeros(u.shape[1], dtype=np.intp), u)[0]

    def roughly(u: Array) -> tuple[Array, Array]:
        values = pooled(u, rough=True).value
        return np.where(np.isfinite(values), values, np.nan), rest(u)

    peaks = find_modes(field).modes.peaks
    if len(peaks.height) != 1 or not peaks.arrived[0]:
        return None
    try:
        contours = Contours(roughly, peaks.select(0), axes)
        op = _fitted(contours, pooled, rest, tolerance)
    except (NoContoursError, np.linalg.LinAlgError):
        return None
    return None if op is None else apply(op, *(found[0] for found in inverses))
