"""Special functions on arrays. SciPy takes longer to load than a small fit takes to run, so it loads on demand."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

FEW = 2048
CLOSE_FIT = 0.02


def from_scipy(name: str) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        from scipy import special

        return getattr(special, name)(*args)

    return call


def _lgamma_of_one(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def lgamma(x: Any) -> Any:
    if np.ndim(x) == 0:
        return np.float64(_lgamma_of_one(x))
    if x.size <= FEW:
        return np.reshape([_lgamma_of_one(value) for value in x.ravel().tolist()], x.shape)
    return from_scipy("gammaln")(x)


def inv_logit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def log_add_exp(a: Any, b: Any) -> Any:
    # Several times as fast as np.logaddexp. fmin drops the NaN of inf - inf.
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0.0)))


def log_size_of_sum(total: Any, log_first: Any, log_second: Any) -> Any:
    """Return log |total| or, where that overflows, the log of the sum of its two parts' sizes.

    Two infinities of the very same size may cancel to anything, and count for nothing.
    """
    cancelled = np.isnan(total) & (log_first == log_second)
    from_parts = np.where(cancelled, -np.inf, log_add_exp(log_first, log_second))
    return np.where(np.isfinite(total), np.log(np.abs(total)), from_parts)


def log1m_exp(x: Any) -> Any:
    """Return log(1 - exp(x)), with full relative accuracy at both ends."""
    return np.where(x < -math.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def weigh(weight: Any, value: Any) -> Any:
    """Return weight × value, where a weight of 0 cancels even an infinite value."""
    product = weight * value
    if (weight.all() if isinstance(weight, np.ndarray) else weight) or not np.isnan(np.sum(product)):
        return product
    return np.where(weight == 0, 0.0, product)


def between(low: Any, high: Any, logit: Any) -> Any:
    """Return the point at this log-odds of the way from low to high, measured from the nearer end."""
    step = (high - low) / (1 + np.exp(np.abs(logit)))
    return np.where(logit < 0, low + step, high - step)


def sum_error(a: Any, b: Any) -> Any:
    """Return what rounding takes from a + b (Knuth's two-sum)."""
    b_as_added = (a + b) - a
    return np.nan_to_num((a - ((a + b) - b_as_added)) + (b - b_as_added), posinf=0.0, neginf=0.0)


def _halves(x: Any) -> tuple[Any, Any]:
    scaled = x * (2**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def product_error(x: Any, y: Any) -> Any:
    """Return what rounding takes from x × y (Dekker's exact product)."""
    (a, b), (c, d) = _halves(x), _halves(y)
    return ((a * c - x * y) + a * d + b * c) + b * d


def residual(rounded: Any, *parts: Any) -> Any:
    """Return -Σ slope × (column - mean - correction), given four such parts for each column.

    `rounded` is the same in plain arithmetic, and serves unless it is far smaller than the last column's spread.
    """
    if not np.size(rounded) or np.ptp(rounded) >= CLOSE_FIT * np.ptp(parts[-3]):
        return rounded
    total, lost = 0.0, 0.0
    for slope, column, mean, correction in zip(*(parts[k::4] for k in range(4)), strict=True):
        term = slope * (gap := column - mean)
        lost += slope * (sum_error(column, -mean) - correction) + product_error(slope, gap) + sum_error(total, term)
        total = total + term
    exact = -(total + lost)
    return np.where(np.isfinite(exact), exact, rounded)
