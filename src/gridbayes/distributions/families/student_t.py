import math
from functools import reduce
from typing import Any

import numpy as np

from gridbayes.algebra import ops, special
from gridbayes.algebra.enclosure import Interval, monotone
from gridbayes.algebra.functions import (
    exp,
    log,
    log_add_exp,
    sqrt,
    square,
)
from gridbayes.algebra.node import INFINITY, Node, Op, Range, apply
from gridbayes.distributions.amounts import (
    LOG_PROBABILITY,
    TINY,
    Amount,
    amount,
    at_most,
    share,
)
from gridbayes.distributions.base import (
    POSITIVE,
    REAL,
    Argument,
    Distribution,
    Moments,
)
from gridbayes.distributions.incomplete import log_beta_below

# Of log(Γ(a + ½) / (Γ(a) √a)) in odd powers of 1 / a, the highest first. From 10 on it is exact to rounding.
_HALF_STEP_SERIES = (-5461 / 425984, 691 / 180224, -31 / 18432, 17 / 14336, -1 / 640, 1 / 192, -1 / 8)


def _log_half_step(a: Any, log_a: Any) -> Any:
    """Return log(Γ(a + ½) / (Γ(a) √a)), from the series at a + 10 and the ten factors between."""
    a = np.minimum(a, 1e15)
    # The factors pair off from both ends, and each pair is a square less a constant.
    whole, half = (a + 5) ** 2, (a + 5.5) ** 2
    ratio = (a + 5) / ((a + 0.5) * (a + 5.5))
    for gap in (1, 4, 9, 16):
        ratio = ratio * ((whole - gap) / (half - gap))
    inverse = 1 / (a + 10)
    series = np.polyval(_HALF_STEP_SERIES, inverse**2) * inverse
    return series + 0.5 * (np.log(ratio**2 / inverse * np.maximum(a, TINY)) + np.minimum(log_a - math.log(TINY), 0.0))


def _log_odds(distance: Any, log_overflow: Any, log_scale: Any) -> Any:
    return 2 * np.where(np.isfinite(distance), np.log(np.abs(distance)), log_overflow) - log_scale


def _log_stretch(z_squared: Any, nu: Any, *in_logs: Any) -> Any:
    direct = np.log1p(z_squared / nu)
    sound = np.isfinite(direct)
    return direct if sound.all() else np.where(sound, direct, special.log_add_exp(0.0, _log_odds(*in_logs)))


def _stretch(z_squared: Node, nu: Node, *_: Node) -> Node:
    # With nu inside the square, it joins the coefficients of a linear predictor and costs nothing for each row.
    return square(z_squared.args[0] / sqrt(nu)) if z_squared.op is ops.SQUARE else z_squared / nu


def _log_stretch_within(_: Op, z_squared: Interval, nu: Interval, *__: Interval) -> Interval:
    return Interval(apply(ops.LOG1P, z_squared.low / nu.high), apply(ops.LOG1P, z_squared.high / nu.low))


def _log_side(distance: Any, log_farther: Any) -> Any:
    return np.where(distance < 0, log_farther - math.log(2), np.log1p(-np.exp(log_farther) / 2))


LOG_HALF_STEP = Op("student_log_half_step", _log_half_step, enclosure=monotone(1, 1))
LOG_ODDS = Op("student_log_odds", _log_odds)
LOG_STRETCH = Op("student_log_stretch", _log_stretch, Range(0.0), log1p_of=_stretch, enclosure=_log_stretch_within)
LOG_SIDE = Op("student_log_side", _log_side, LOG_PROBABILITY)


class StudentT(Distribution):
    arguments = (
        Argument("nu", POSITIVE, "degrees of freedom"),
        Argument("mu", REAL, "centre"),
        Argument("sigma", POSITIVE, "scale"),
    )
    nu: Node
    mu: Node
    sigma: Node

    def typical(self) -> tuple[Node, Node]:
        return self.mu, self.sigma

    def moments(self) -> Moments:
        return Moments(self.mu, square(self.sigma) * self.nu / (self.nu - 2), self.nu)

    def log_density(self, x: Node) -> Node:
        nu = amount(self.nu).capped()
        constant = apply(LOG_HALF_STEP, *nu.times(amount(0.5))) - 0.5 * math.log(2 * math.pi)
        return -0.5 * (nu.value + 1) * self._log_stretch(x) - log(self.sigma) + constant

    def log_cdf(self, x: Node) -> Node:
        return apply(LOG_SIDE, x - self.mu, self._log_farther(x))

    def log_sf(self, x: Node) -> Node:
        return apply(LOG_SIDE, self.mu - x, self._log_farther(x))

    def _log_farther(self, x: Node) -> Node:
        """Return the log probability of lying farther from the centre than `x`, on either side."""
        log_odds = apply(LOG_ODDS, *self._in_logs(x))
        odds, one, half = Amount(exp(log_odds), log_odds), amount(1), amount(0.5)
        return log_beta_below(amount(self.nu).capped().times(half), half, share(one, odds), share(odds, one))

    def _log_stretch(self, x: Node) -> Node:
        """Return log(1 + z² / nu)."""
        return apply(LOG_STRETCH, square((x - self.mu) / self.sigma), at_most(self.nu), *self._in_logs(x))

    def _in_logs(self, x: Node) -> tuple[Node, Node, Node]:
        """Return what gives log(z² / nu) where z², or even the distance from the centre, overflows."""
        logs = [log(side - side.range.low) for side in (x, -x, self.mu, -self.mu) if _can_overflow(side)]
        log_overflow = reduce(log_add_exp, logs) if logs else INFINITY
        return x - self.mu, log_overflow, 2 * log(self.sigma) + amount(self.nu).capped().log


def _can_overflow(x: Node) -> bool:
    """Say whether `x` lives on a half line, where the engine works with its log."""
    return bool(x.free and not x.columns) and x.range.low > -math.inf and x.range.high == math.inf
