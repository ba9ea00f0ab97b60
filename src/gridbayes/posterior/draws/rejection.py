"""Draws of several parameters by rejection, in the chart that makes their posterior nearly a standard normal.

Proposals are Student's t there. The envelope is lifted until the mass above it is negligible: first as measured on the
nodes that integrate the posterior, and then on the proposals themselves.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gridbayes.engine.fields.netted import Netted
from gridbayes.engine.fields.plan import CLOUD
from gridbayes.estimate import Array, Indices
from gridbayes.work import TooManyNodesError

AT_ONCE = 65_536
# Covering the last traces of a thin ridge can cost a thousandfold, and no feasible number of draws would show them.
LEAST_UNCOVERED = 1e-5
MOST_PROPOSALS = 3e8
# Between two nodes, the ratio to the proposal can be somewhat higher than at either.
MARGIN = math.log(1.1)


class Proposal(NamedTuple):
    """Student's t, alike in every direction."""

    freedom: float
    scale: float

    def log_density(self, squared_radius: Array, size: int) -> Array:
        half, power = self.freedom / 2, (self.freedom + size) / 2
        unit = self.freedom * self.scale**2
        constant = math.lgamma(power) - math.lgamma(half) - size / 2 * math.log(math.pi * unit)
        return np.asarray(constant - power * np.log1p(squared_radius / unit))

    def draw(self, size: int, count: int, random: Generator) -> Array:
        spread = self.scale * np.sqrt(self.freedom / random.chisquare(self.freedom, count))
        return np.asarray(spread * random.standard_normal((size, count)))


PROPOSALS = [Proposal(*pair) for pair in product((3, 8, 30), (0.9, 1.15, 1.5, 2.2))]


class Envelope:
    """Ratios are logs of the normalised posterior over the proposal, so exp(`bound`) proposals make one draw."""

    def __init__(self, solution: Netted) -> None:
        self._field, self._chart = solution.field, solution.plan.chart(solution.first[1])
        self._size, self._uncovered = len(self._field.axes), max(solution.tolerance, LEAST_UNCOVERED)
        heights = []

        def integrand(basin: Indices, t: Array) -> tuple[Array, Array]:
            height, noise, _ = self._chart.log_density(self._field, basin, t)
            heights.append(height)
            return height, noise

        net = solution.plan.layer(0, CLOUD)(integrand, self._size)
        masses = np.bincount(net.nodes.basin, net.weights, self._field.size)
        # A light basin's mass is known only roughly, so each gets a little more than its share.
        self._shares = 0.95 * masses + 0.05 / len(masses)
        self._log_scales = net.log_total + np.log(self._shares)
        seen = net.weights > 1e-3 * self._uncovered / len(net.weights)
        height = (np.concatenate(heights) - self._log_scales[net.nodes.basin])[seen]
        radii, weights = (net.nodes.t[:, seen] ** 2).sum(axis=0), net.weights[seen]
        self._bound, self._proposal = min(
            (self._least_bound(height - proposal.log_density(radii, self._size), weights) + MARGIN, proposal)
            for proposal in PROPOSALS
        )

    def _least_bound(self, ratios: Array, masses: Array) -> float:
        """Return the lowest bound that leaves a negligible mass above it, given the mass that each ratio stands for."""
        order = np.argsort(-ratios)
        # A bound b leaves mass × (1 - exp(b - ratio)) of each higher ratio. Every run from the top gives a limit on b.
        spare, rate = np.cumsum(masses[order]) - self._uncovered, np.cumsum((masses * np.exp(-ratios))[order])
        return float(np.log((spare / rate).max(initial=1.0)))

    def draw(self, n: int, random: Generator) -> Array:
        """Return a row of draws for each parameter."""
        field, places = self._field, tuple(self._field.space.places.values())
        bound, tried = self._bound, 0
        kept, scores, highest = np.empty((len(places), 0)), np.empty(0), np.empty(0)
        while len(scores) < n:
            if not (wanted := (n - len(scores)) * math.exp(min(bound, 50))) < MOST_PROPOSALS:
                raise TooManyNodesError
            count = int(min(1.1 * wanted + 1000, AT_ONCE + tried // 8))
            basin = random.choice(field.size, count, p=self._shares / self._shares.sum())
            t = self._proposal.draw(self._size, count, random)
            height, noise, u = self._chart.log_density(field, basin, t)
            height = np.where(noise < 1, height, -np.inf)  # Far out, rounding alone can pose as mass.
            ratios = height - self._log_scales[basin] - self._proposal.log_density((t * t).sum(axis=0), self._size)
            tried, highest = tried + count, np.append(highest, ratios[ratios > self._bound])
            bound = max(bound, self._least_bound(highest, np.exp(highest) / tried))
            # A proposal is accepted while its score is above the bound, so lifting the bound thins earlier draws too.
            fresh = ratios + random.exponential(size=count)
            accepted, still = fresh > bound, scores > bound
            kept = np.hstack([kept[:, still], field.values(places, basin[accepted], u[:, accepted])])
            scores = np.append(scores[still], fresh[accepted])
        return kept[:, :n]
