import math
from typing import Any

import numpy as np

from gridbayes.algebra.enclosure import monotone
from gridbayes.algebra.functions import (
    log,
    log_inv_logit,
    square,
)
from gridbayes.algebra.node import Node, Op, Range, apply
from gridbayes.distributions.anchored import moved_near
from gridbayes.distributions.base import (
    POSITIVE,
    REAL,
    Argument,
    Distribution,
    Moments,
)


def _log_kernel(z_squared: Any) -> Any:
    distance = np.sqrt(z_squared)
    return -distance - 2 * np.log1p(np.exp(-distance))


LOG_KERNEL = Op("logistic_log_kernel", _log_kernel, Range(high=-math.log(4)), enclosure=monotone(-1))


class Logistic(Distribution):
    arguments = (Argument("mu", REAL, "centre"), Argument("s", POSITIVE, "scale"))
    mu: Node
    s: Node

    def within(self, low: Node, high: Node) -> Distribution:
        return Logistic(moved_near(self.mu, self.s, low, high), self.s)

    def typical(self) -> tuple[Node, Node]:
        return self.mu, 1.8 * self.s

    def moments(self) -> Moments:
        return Moments(self.mu, math.pi**2 / 3 * square(self.s))

    def log_density(self, x: Node) -> Node:
        return apply(LOG_KERNEL, square((x - self.mu) / self.s)) - log(self.s)

    def log_cdf(self, x: Node) -> Node:
        return log_inv_logit((x - self.mu) / self.s)

    def log_sf(self, x: Node) -> Node:
        return log_inv_logit(-((x - self.mu) / self.s))
