"""Amounts that are carried with their logs, so that formulas outlive the overflow or underflow of the amount itself.

The operations here switch between equal formulas by the size of their arguments. The switch is inside the operation,
where the engine does not take it for a kink.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra import ranges, special
from gridbayes.algebra.enclosure import monotone
from gridbayes.algebra.functions import log, log1p, log_add_exp
from gridbayes.algebra.node import NONNEGATIVE, UNIT, ZERO, Node, Op, Operand, Range, apply, node

# Between these a double has all of its digits, and room to be multiplied by a log and a count of rows.
TINY, HUGE = 1e-270, 1e270
LOG_PROBABILITY = Range(high=0.0)


class Amount(NamedTuple):
    """A value of 0 or more, and its log, which is right even where the value rounds to 0 or to infinity."""

    value: Node
    log: Node

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.value + other.value, log_add_exp(self.log, other.log))

    def times(self, other: "Amount") -> "Amount":
        return Amount(self.value * other.value, self.log + other.log)

    def over(self, other: "Amount") -> "Amount":
        return Amount(self.value / other.value, self.log - other.log)

    def capped(self) -> "Amount":
        """Return the amount, or `HUGE` if that is less."""
        return Amount(at_most(self.value), at_most(self.log, math.log(HUGE)))


def amount(value: Operand) -> Amount:
    return Amount(node(value), log(value))


def complement(p: Node) -> Amount:
    """Return 1 - p. A fixed p of 1e-20 would be lost in the subtraction before its log was taken."""
    return Amount(1 - p, log(1 - p) if p.free else log1p(-p))


AT_MOST = Op("at_most", np.minimum, ranges.of_minimum, enclosure=monotone(1, 1))
AT_LEAST = Op("at_least", np.maximum, ranges.of_maximum, enclosure=monotone(1, 1))


def at_most(x: Node, limit: Operand = HUGE) -> Node:
    """Return min(x, limit), for a formula that is smooth across the limit or that has no mass there."""
    return x if x.range.high <= node(limit).range.low else apply(AT_MOST, x, limit)


def at_least(x: Node, limit: Node) -> Node:
    """Return max(x, limit), on the same terms as `at_most`."""
    return x if x.range.low >= limit.range.high else apply(AT_LEAST, x, limit)


PAST_CAP = Op("past_cap", lambda x: np.where(x > HUGE, np.inf, 0.0), NONNEGATIVE, enclosure=monotone(1))


def log_within_cap(x: Node) -> Node:
    """Return 0, or -inf where `x` is too large for a formula that caps it."""
    return ZERO if x.range.high < HUGE else -apply(PAST_CAP, x)


def _mended(direct: Any, top: Any, bottom: Any, from_logs: Any) -> Any:
    sound = (top > TINY) & (top < HUGE) & ((bottom > TINY) & (bottom < HUGE)) & np.isfinite(direct)
    return direct if sound.all() else np.where(sound, direct, from_logs())


def _log1p_ratio(top: Any, log_top: Any, bottom: Any, log_bottom: Any) -> Any:
    def from_logs() -> Any:
        return special.log_add_exp(0.0, np.fmax(log_top - log_bottom, -np.inf))  # fmax reads 0 / 0 as 0.

    return _mended(np.log1p(top / bottom), top, bottom, from_logs)


def _share(part: Any, log_part: Any, rest: Any, log_rest: Any) -> Any:
    return _mended(part / (part + rest), part, rest, lambda: np.fmax(special.inv_logit(log_part - log_rest), 0.0))


def _log_ratio(rise: Any, low: Any, from_logs: Any) -> Any:
    return _mended(np.log1p(rise / low), rise + low, low, lambda: from_logs)


LOG_RATIO = Op("log_ratio", _log_ratio, NONNEGATIVE, enclosure=monotone(1, -1, 1))
LOG1P_RATIO = Op("log1p_ratio", _log1p_ratio, NONNEGATIVE, enclosure=monotone(1, 1, -1, -1))
SHARE = Op("share", _share, UNIT, enclosure=monotone(1, 1, -1, -1))


def log_ratio(high: Node, low: Node) -> Node:
    """Return log(high / low) for high >= low, whether the ratio is next to 1 or overflows."""
    return apply(LOG_RATIO, high - low, low, log(high) - log(low))


def log1p_ratio(top: Amount, bottom: Amount) -> Node:
    """Return log(1 + top / bottom), which is 0 wherever `top` is."""
    return apply(LOG1P_RATIO, *top, *bottom)


def share(part: Amount, rest: Amount) -> Amount:
    """Return part / (part + rest)."""
    return Amount(apply(SHARE, *part, *rest), -log1p_ratio(rest, part))


def _log_failure(hazard: Any, log_hazard: Any) -> Any:
    return np.where(hazard < TINY, log_hazard, special.log1m_exp(-hazard))


LOG_FAILURE = Op("log_failure", _log_failure, LOG_PROBABILITY, enclosure=monotone(1, 1))


def log_failure(hazard: Amount) -> Node:
    """Return log(1 - exp(-hazard)). The hazard's log is read only where the hazard is below `TINY`."""
    return apply(LOG_FAILURE, *hazard)
