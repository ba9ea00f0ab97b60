"""Densities built on the gamma function, in forms that have no large terms to cancel.

With a count of 1e12, y log(rate), rate and lgamma(y + 1) are each near 1e13 and their sum is near -15. Stirling's
formula takes the large parts out by hand, and leaves a deviance that is 0 at the peak (Loader, "Fast and accurate
computation of binomial probabilities", 2000). Counts need not be whole numbers.
"""

import math
from typing import Any

import numpy as np

from gridbayes.algebra import special
from gridbayes.algebra.arithmetic import maximum, minimum, weigh
from gridbayes.algebra.enclosure import Interval, monotone, product
from gridbayes.algebra.node import NONNEGATIVE, ZERO, Node, Op, apply
from gridbayes.distributions.amounts import HUGE, TINY, Amount, log1p_ratio, share

SMALL = 1e4

_FEW_TO_STEP = 150
_STIRLING_FROM = 10.0
_STIRLING_SERIES = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_ATANH_SERIES = tuple(1 / odd for odd in range(17, 1, -2))


def is_small(count: Node) -> bool:
    """Say whether the textbook formula, which is quicker and sums over rows in advance, keeps enough digits."""
    return count.range.high <= SMALL


def is_shared(shape: Node, x: Node) -> bool:
    """Say whether `shape` is one unknown for many rows of data, which only the textbook formula sums in advance."""
    return bool(shape.free and not shape.columns and x.columns and not x.free)


def _horner(coefficients: tuple[float, ...], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _stirling_series(k: Any) -> Any:
    inverse = 1 / k
    return np.asarray(0.5 * np.log(2 * math.pi * k) + inverse * _horner(_STIRLING_SERIES, inverse * inverse))


def _log_factorial(k: Any) -> Any:
    """Return log k! for small k. For many, stepping up to where the series holds beats an lgamma for each."""
    if k.size <= _FEW_TO_STEP:
        return special.lgamma(k + 1)
    product, high = k + 1, k + _STIRLING_FROM
    for step in range(2, int(_STIRLING_FROM) + 1):
        product *= k + step
    return _stirling_series(high) + high * (np.log(high) - 1) - np.log(product)


def _stirling_gap(k: Any) -> Any:
    k = np.minimum(k, HUGE)
    gap, low = _stirling_series(k), k < _STIRLING_FROM
    if low.any():
        k = np.asarray(k)[low]
        gap[low] = _log_factorial(k) - k * (np.log(np.maximum(k, TINY)) - 1)
    return gap


def _log_ways(k: Any, rest: Any) -> Any:
    few, many = np.minimum(k, rest), np.maximum(k, rest)
    entropy = few * np.log(many / np.maximum(few, 1e-30)) + (few + many) * np.log1p(few / np.maximum(many, TINY))
    gaps = _stirling_gap(np.array([few + many, many, few]))
    return np.where(few > 1e-30, entropy + (gaps[0] - gaps[1] - gaps[2]), 0.0)


def _deviance(k: Any, excess: Any, log_ratio: Any, less: Any) -> Any:
    step = excess / k
    log_ratio = np.where((step > -0.5) & (step < HUGE) & (k > TINY), np.log1p(step), log_ratio)
    v = step / (2 + step)
    close = excess * (v - (1 - v) * (v * v) * _horner(_ATANH_SERIES, v * v)) + special.weigh(less, log_ratio)
    deviance = np.where(np.abs(v) < 0.1, close, excess - special.weigh(k - less, log_ratio))
    return np.fmin(deviance, np.inf)  # Only an overflow gives NaN.


def _excess(k: Any, rest: Any, p: Any, q: Any) -> Any:
    """Return (k + rest) p - k, from the smaller of p and q, with Dekker's exact product."""
    trials, chance = k + rest, np.minimum(p, q)
    mean = trials * chance
    lost = special.product_error(trials, chance) + special.sum_error(k, rest) * chance
    return np.where(p < q, (mean - k) + lost, (rest - mean) - lost)


def _excess_within(_: Op, k: Interval, rest: Interval, p: Interval, q: Interval) -> Interval:
    gain, loss = product(rest, p), product(k, q)
    return Interval(gain.low - loss.high, gain.high - loss.low)


def _deviance_within(op: Op, k: Interval, excess: Interval, log_ratio: Interval, less: Interval) -> Interval:
    """With `less` at 0, a deviance falls with k, and grows with the distance of the excess from 0."""
    nearest = (minimum(maximum(x.low, 0), x.high) for x in (excess, log_ratio))
    most = maximum(*(apply(op, maximum(k.low, 0), *side, ZERO) for side in zip(excess, log_ratio, strict=True)))
    shift = product(less, log_ratio)
    return Interval(apply(op, k.high, *nearest, ZERO) + shift.low, most + shift.high)


EXCESS = Op("binomial_excess", _excess, enclosure=_excess_within)
STIRLING_GAP = Op("stirling_gap", _stirling_gap, enclosure=monotone(1, floor=0))
LOG_WAYS = Op("log_ways", _log_ways, NONNEGATIVE, enclosure=monotone(1, 1, floor=0))
DEVIANCE = Op("deviance", _deviance, enclosure=_deviance_within)


def stirling_gap(k: Node) -> Node:
    """Return log k! - (k log k - k), which is 0 at 0 and grows like log(2πk) / 2."""
    return apply(STIRLING_GAP, k)


def deviance(k: Node, excess: Node, log_ratio: Node, less: int = 0) -> Node:
    """Return excess - (k - less) × log_ratio, for a mean that is k + excess and also k × exp(log_ratio)."""
    return apply(DEVIANCE, k, excess, log_ratio, less)


def log_ways(k: Node, rest: Node) -> Node:
    """Return the log of the binomial coefficient (k + rest)! / (k! rest!)."""
    return apply(LOG_WAYS, k, rest)


def log_harmonic(a: Amount, b: Amount) -> Node:
    """Return log(ab / (a + b)), the step from `log_ways` to 1 / B(a, b)."""
    return a.log + b.log - a.plus(b).log


def log_rising(a: Amount, k: Amount) -> Node:
    """Return log(Γ(a + k) / (Γ(a) a^k)), which tends to 0 as `a` grows."""
    a = a.capped()
    growth = weigh(a.value + (k.value - 1), log1p_ratio(k, a))
    return growth - k.value + stirling_gap(a.value + k.value) - stirling_gap(a.value)


def log_poisson(k: Amount, mean: Amount, less: int = 0) -> Node:
    """Return the log of mean^k exp(-mean) / k!, times (k / mean)^less."""
    return -stirling_gap(k.value) - deviance(k.value, mean.value - k.value, mean.log - k.log, less)


def log_binomial(k: Amount, rest: Amount, p: Amount, q: Amount, less: int = 0) -> Node:
    """Return log P(k successes and `rest` failures), where q is 1 - p. `less` acts on both, as in `log_poisson`."""
    excess = apply(EXCESS, k.value, rest.value, p.value, q.value)
    return (
        (stirling_gap(k.value + rest.value) - stirling_gap(k.value) - stirling_gap(rest.value))
        - deviance(k.value, excess, log1p_ratio(rest, k) + p.log, less)
        - deviance(rest.value, -excess, log1p_ratio(k, rest) + q.log, less)
    )


def log_table(a: Amount, b: Amount, c: Amount, d: Amount) -> Node:
    """Return the log probability of the table with rows (a, b) and (c, d), given the totals of its rows and columns.

    The second row may overflow.
    """
    top, left, right = a.plus(b), a.plus(c), b.plus(d)
    excess = b.value * share(c, top.plus(d)).value - a.value * share(d, top.plus(c)).value
    total = ZERO
    for margin in (top.value, c.value + d.value, left.value, right.value):
        total += stirling_gap(margin)
    total -= stirling_gap(left.value + right.value)
    log_left, log_right = share(left, right).log, share(right, left).log
    for cell, beside, log_column, sign in (
        (a, b, log_left, 1),
        (b, a, log_right, -1),
        (c, d, log_left, -1),
        (d, c, log_right, 1),
    ):
        total -= stirling_gap(cell.value) + deviance(cell.value, sign * excess, log1p_ratio(beside, cell) + log_column)
    return total
