"""Weighted nodes in independent replicates, whose disagreement measures their error."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gridbayes.estimate import EPSILON, Array, Indices, Measured
from gridbayes.work import dot

# From each point's basin, and about standard normal points with a row for each axis, to log densities and errors.
Integrand = Callable[[Indices, Array], tuple[Array, Array]]


Lay = Callable[[Integrand, int], "Net"]  # lays nodes over so many axes


MANY_REPLICATES = 8


class Nodes(NamedTuple):
    """Nodes in the order in which they were given to the integrand.

    `band` counts inward from the edge of what was covered in full. It is 0 for the nodes just past that edge.
    """

    basin: Indices
    replicate: Indices
    t: Array
    log_weight: Array
    noise: Array
    band: Indices
    replicates: int
    caution: float  # turns the sd of the replicates' answers into an error


class Net:
    """Averages over nodes."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.replicates, self.caution = nodes, nodes.replicates, nodes.caution
        top = nodes.log_weight.max()
        weights = np.exp(nodes.log_weight - top)
        self.log_total = float(top + np.log(weights.sum() / self.replicates))
        self.weights = weights / weights.sum()
        self._bands = [np.flatnonzero(nodes.band == number) for number in (1, 2)]
        self._runs = np.append(0, 1 + np.flatnonzero(np.diff(nodes.replicate)))
        self._basins = int(nodes.basin.max()) + 1
        self._rim = np.flatnonzero(nodes.band == 0)
        self._noise = np.minimum(nodes.noise, 1e3) * self.weights

    def _disagreement(self, weighted: Array) -> float:
        sums = self._by_replicate(weighted) * self.replicates
        gaps = sums - sums.sum() / self.replicates
        return self.caution * math.sqrt(gaps @ gaps / (self.replicates - 1))

    def _by_replicate(self, weighted: Array) -> Array:
        return np.bincount(self.nodes.replicate[self._runs], np.add.reduceat(weighted, self._runs), self.replicates)

    def falloff(self, weighted: Array) -> tuple[float, float]:
        """Return the sum over the outermost band, and its ratio to the sum over the next."""
        outer, inner = (float(np.abs(weighted[band]).sum()) for band in self._bands)
        return outer, outer / inner if inner else 0.5

    def _left_out(self, weighted: Array) -> float:
        """Each basin is judged alone, lest one's rim be taken for the rest of another's tail."""
        basin, count = self.nodes.basin, self._basins
        sums = (np.bincount(basin[band], np.abs(weighted[band]), count) for band in (self._rim, *self._bands))
        return float(_beyond(*sums).sum())

    @cached_property
    def left_out(self) -> float:
        """A bound on the share of the mass that lies beyond the nodes."""
        return self._left_out(self.weights)

    @cached_property
    def roughness(self) -> float:
        """How far the replicates disagree on the mass and its centre. By luck, one answer alone can look exact."""
        if self.replicates >= MANY_REPLICATES:
            return self._disagreement(self.weights)
        tests = [self.weights, *(self.weights * t for t in self.nodes.t)]
        return float(np.sqrt(np.mean([self._disagreement(test) ** 2 for test in tests])))

    @cached_property
    def log_mass(self) -> Measured:
        error = max(self._disagreement(self.weights), self.roughness) + self.left_out + self._noise.sum()
        return Measured(np.array([self.log_total]), np.array([error]))

    def average(self, values: Array, errors: Array | None = None) -> tuple[float, float]:
        """Return the weighted mean of values at the nodes, and its error."""
        if not np.isfinite(mean := float(dot(self.weights, values))):
            mean = float(dot(self.weights, values := np.where(self.weights > 0, values, 0.0)))
        deviations = values - mean
        weighted, sizes = self.weights * deviations, np.abs(deviations)
        typical = float(dot(self.weights, sizes))
        error = max(
            self._disagreement(weighted), 2 * self.roughness * typical * (self.replicates < MANY_REPLICATES)
        ) + self._left_out(weighted)
        error += float(dot(self._noise, sizes)) + 16 * EPSILON * (typical + abs(mean))
        if errors is not None:
            error += float(dot(self.weights, np.where(self.weights > 0, errors, 0.0)))
        return mean, error


def each_basin(nodes: Nodes, count: int) -> tuple[Array, Array, Array]:
    """Return each basin's log mass, each replicate's ratio to it, and its error from rounding and from its edge."""
    top, replicates = np.full(count, -np.inf), nodes.replicates
    runs = np.append(0, 1 + np.flatnonzero(np.diff(nodes.basin * replicates + nodes.replicate)))
    np.fmax.at(top, nodes.basin[runs], np.fmax.reduceat(nodes.log_weight, runs))
    weights = np.exp(np.fmax(nodes.log_weight - np.where(top > -np.inf, top, 0.0)[nodes.basin], -700))
    cell = nodes.basin[runs] * replicates + nodes.replicate[runs]
    sums = np.bincount(cell, np.add.reduceat(weights, runs), count * replicates).reshape(count, replicates)
    rim, outer, inner, _ = np.bincount(nodes.band * count + nodes.basin, weights, 4 * count).reshape(4, count)
    errors = _beyond(rim, outer, inner) + np.bincount(
        nodes.basin[runs], np.add.reduceat(weights * nodes.noise, runs), count
    )
    return top + np.log(sums.mean(axis=1)), sums / sums.mean(axis=1, keepdims=True), errors / sums.sum(axis=1)


def _beyond(rim: Any, outer: Any, inner: Any) -> Any:
    """Return a bound on what lies past the nodes. The bands go on falling geometrically; the rim caught a part."""
    ratio = np.where(inner > 0, outer / np.maximum(inner, 1e-320), 0.5)
    expected = outer * np.maximum(ratio, 0.06) / np.maximum(1 - ratio, 0.01)
    return np.maximum(2 * expected - 1.5 * rim, 0.7 * expected)
