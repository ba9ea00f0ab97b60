"""The oracle's axes: trapezoid rules in a smooth index, whose nodes lie where a generator says that peaks can be."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Away from a focus, neighbouring nodes lie this many times closer to each other than to it.
GRADING = 5


def derivative(function, u):
    """Differentiate by a complex step, which loses no digits."""
    return function(u + 1e-30j).imag * 1e30


def bisect(rising, targets, low, high):
    low, width = np.full(np.shape(targets), float(low)), high - low
    for _ in range(56):
        width /= 2
        low = low + width * (rising(low + width) < targets)
    return low


class Axis(NamedTuple):
    """A parameter is `value(u)` for u from `low` to `high`. Nodes are evenly spaced in `index(u)`. Both must rise."""

    value: Callable
    index: Callable
    low: float
    high: float

    def indices(self, spacing):
        return np.arange(self.index(self.low) + spacing / 2, self.index(self.high), spacing)

    def at(self, indices):
        """Return the parameter's values at these indices, and its derivative by the index."""
        u = bisect(self.index, indices, self.low, self.high)
        return self.value(u), derivative(self.value, u) / derivative(self.index, u)

    def index_of(self, x):
        return self.index(bisect(self.value, x, self.low, self.high))


def focus(centre, width):
    """Return an index that resolves one peak with this sd, and ever wider ones further from it."""
    return lambda u: GRADING * np.arcsinh((u - centre) / (2 * width))


def stretch(low, high, step):
    """Return an index whose nodes are at most `step` apart from `low` to `high`, and thin out beyond."""
    edge = 4 * step
    low, high = low - edge, high + edge

    def index(u):
        even = (np.sqrt(edge**2 + (u - low) ** 2) - np.sqrt(edge**2 + (u - high) ** 2)) / (2 * step)
        return even + GRADING / 2 * (np.arcsinh((u - low) / (3 * edge)) + np.arcsinh((u - high) / (3 * edge)))

    return index


def real_axis(low, high, *indices):
    return Axis(lambda u: u, lambda u: sum(index(u) for index in indices), low, high)


def scale_axis(smallest, largest, log_step, below=10, above=12):
    """Return an axis that is even in the log between two sizes, with tails that reach so many e-folds further."""
    low, high = np.log(smallest), np.log(largest)
    return Axis(np.exp, stretch(low, high, log_step), low - below, high + above)


def bounded_axis(low, high, steps):
    """Return an axis that crowds toward both bounds. `steps(x)` counts the further nodes that it needs up to x."""

    def value(u):
        return low + (high - low) / (1 + np.exp(-u))

    return Axis(value, lambda u: 4 * u + steps(value(u)), -34, 34)
