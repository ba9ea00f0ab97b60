"""Stand-ins for a truncated distribution's base, measured from the window rather than from a far-off peak.

Under `normal(-1e9, 1, lower=0)` the log density and the log mass of the window are both near -5e17, and their
difference is lost. A stand-in leaves the same constant out of its density and of its tails.
"""

import math
from typing import Any

import numpy as np

from gridbayes.algebra.arithmetic import weigh
from gridbayes.algebra.enclosure import monotone
from gridbayes.algebra.functions import absolute, log, square
from gridbayes.algebra.node import INFINITY, NONNEGATIVE, Node, Op, apply
from gridbayes.algebra.thresholds import ANCHOR
from gridbayes.distributions.amounts import at_least, at_most
from gridbayes.distributions.base import Distribution
from gridbayes.distributions.saddle import is_small

# A difference that a sum over rows does not take apart.
EXCESS = Op("excess", np.subtract, NONNEGATIVE, enclosure=monotone(1, -1))

# This many scales from the centre, a logistic or Gumbel tail is exponential to the last digit.
EXPONENTIAL_FROM = 40


def moved_near(centre: Node, scale: Node, low: Node, high: Node) -> Node:
    """Return a centre that is near the window, and gives it the same shape under exponential tails."""
    centre = centre if low is -INFINITY else at_least(centre, low - EXPONENTIAL_FROM * scale)
    return centre if high is INFINITY else at_most(centre, high + EXPONENTIAL_FROM * scale)


class Restarted(Distribution):
    """A distribution with no memory, started afresh at `origin`."""

    def __init__(self, base: Distribution, origin: Node) -> None:
        self.base, self.origin, self.discrete = base, origin, base.discrete

    def support(self) -> tuple[Node, Node]:
        return self.origin, self.base.support()[1]

    def typical(self) -> tuple[Node, Node]:
        centre, spread = self.base.typical()
        return self.origin + centre, spread

    def log_density(self, x: Node) -> Node:
        # The sum of timestamps less so many times their origin would keep few digits.
        if x.columns and self.origin.free and not is_small(x):
            anchor = apply(ANCHOR, x)
            return self.base.log_density(apply(EXCESS, x, anchor) - (self.origin - anchor))
        return self.base.log_density(x - self.origin)

    def log_cdf(self, x: Node) -> Node:
        return self.base.log_cdf(x - self.origin)

    def log_sf(self, x: Node) -> Node:
        return self.base.log_sf(x - self.origin)


def _log_scaled_tail(z: Any, kernel: Any, anchor_z: Any) -> Any:
    from scipy.special import erfcx, log_ndtr

    return np.where(z > 0, np.log(erfcx(z / math.sqrt(2)) / 2) + kernel, log_ndtr(-z) + anchor_z**2 / 2)


LOG_SCALED_TAIL = Op("log_scaled_tail", _log_scaled_tail)


class AnchoredNormal(Distribution):
    """A normal distribution, divided by its kernel at `anchor`: the point of the window that is nearest to `mu`."""

    def __init__(self, mu: Node, sigma: Node, anchor: Node) -> None:
        self.mu, self.sigma, self.anchor = mu, sigma, anchor
        self.anchor_z = (anchor - mu) / sigma

    def typical(self) -> tuple[Node, Node]:
        return self.anchor, self.sigma / (1 + absolute(self.anchor_z))

    def log_density(self, x: Node) -> Node:
        return self._kernel(x) - log(self.sigma) - 0.5 * math.log(2 * math.pi)

    def log_cdf(self, x: Node) -> Node:
        return apply(LOG_SCALED_TAIL, (self.mu - x) / self.sigma, self._kernel(x), self.anchor_z)

    def log_sf(self, x: Node) -> Node:
        return apply(LOG_SCALED_TAIL, (x - self.mu) / self.sigma, self._kernel(x), self.anchor_z)

    def _kernel(self, x: Node) -> Node:
        z = (x - self.anchor) / self.sigma
        return -0.5 * square(z) - weigh(self.anchor_z, z)
