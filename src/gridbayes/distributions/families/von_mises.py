import math
from typing import Any

import numpy as np

from gridbayes.algebra.arithmetic import weigh
from gridbayes.algebra.enclosure import monotone
from gridbayes.algebra.functions import (
    sin,
    sqrt,
    square,
)
from gridbayes.algebra.node import Node, Op, Range, apply, node
from gridbayes.distributions.amounts import (
    HUGE,
    amount,
    at_most,
)
from gridbayes.distributions.base import (
    NONNEGATIVE,
    REAL,
    Argument,
)
from gridbayes.distributions.integral import Integrated


def _log_scaled_area(kappa: Any, log_kappa: Any) -> Any:
    """Return log(2π I₀(kappa) exp(-kappa))."""
    from scipy.special import i0e

    return np.where(kappa < HUGE, np.log(2 * math.pi * i0e(kappa)), (math.log(2 * math.pi) - log_kappa) / 2)


LOG_SCALED_AREA = Op("von_mises_log_area", _log_scaled_area, enclosure=monotone(-1, -1))
WRAP = Op("wrap", lambda angle: angle - 2 * math.pi * np.rint(angle / (2 * math.pi)), Range(-math.pi, math.pi))


class VonMises(Integrated):
    arguments = (Argument("mu", REAL, "direction"), Argument("kappa", NONNEGATIVE, "concentration"))
    mu: Node
    kappa: Node

    def support(self) -> tuple[Node, Node]:
        return node(-math.pi), node(math.pi)

    def typical(self) -> tuple[Node, Node]:
        return apply(WRAP, self.mu), 1 / sqrt(self.kappa + 0.3)

    def log_density(self, x: Node) -> Node:
        return -2 * weigh(square(sin((x - self.mu) / 2)), at_most(self.kappa)) - apply(
            LOG_SCALED_AREA, *amount(self.kappa)
        )
