"""Summaries of a discrete predictive distribution. Its values are searched, and listed only where they matter."""

from collections.abc import Callable

import numpy as np

from gridbayes.engine.counts.support import LAST_WHOLE
from gridbayes.engine.lines.ragged import expand
from gridbayes.engine.solution import Masses
from gridbayes.estimate import Array, Indices, Measured
from gridbayes.posterior.laws.discrete import TIE
from gridbayes.posterior.prediction.predictive import Predictive

MOST_LISTED = 2000


def quantiles(predictive: Predictive, member: Indices, level: Array) -> Measured:
    """Return the smallest values whose cdf reaches the levels, which lie strictly between 0 and 1."""
    upper, listed = level > 0.99, predictive.listed
    mass, sign = np.where(upper, 1 - level, level), np.where(upper, -1.0, 1.0)
    centre, width = predictive.location[:, member]
    low, high = predictive.bounds[:, member] + [[-1], [0]]
    guess, stride = centre + width * 4.91 * (level**0.14 - (1 - level) ** 0.14), np.ceil(0.2 * width)
    value_of: Callable[[Array], Array] = np.asarray
    if listed is not None:
        low, high = np.full((2, len(level)), [[-1.0], [len(listed) - 1]])
        guess, stride, value_of = high / 2, high + 1, lambda place: listed[place.astype(np.intp)]
    # At each end of the bracket: by how much the cdf passes the level, and its error.
    ends = np.array([[-level, 0 * level], [1 - level, 0 * level]])
    trial = np.clip(np.floor(guess), low + 1, high - 1)
    while len(k := np.flatnonzero((high - low > 1) & (np.abs(trial) < LAST_WHOLE))):
        tail, error = predictive.tail(member[k], value_of(trial[k]), upper[k])
        excess = sign[k] * (tail - mass[k])
        reached = excess >= -TIE * mass[k]
        ends[reached.astype(np.intp), :, k] = np.stack([excess, error], axis=1)
        low[k], high[k] = np.where(reached, low[k], trial[k]), np.where(reached, trial[k], high[k])
        onward, middle = trial[k] + np.where(reached, -1, 1) * stride[k], np.floor((low[k] + high[k]) / 2)
        trial[k], stride[k] = np.where(reached, np.fmax(onward, middle), np.fmin(onward, middle)), 2 * stride[k]
    found, doubt = value_of(high), np.where(high - low > 1, np.inf, 0.0)
    close = (np.abs(ends[:, 0]) <= ends[:, 1]) & (np.abs(ends[:, 0]) > TIE * mass)
    if len(k := np.flatnonzero(close.any(axis=0) & (doubt == 0))):
        step = 1.0 if listed is None else np.diff(listed).max()
        doubt[k] = step * np.ceil(ends[:, 1, k].max(axis=0) / predictive.density(member[k], found[k]).value)
    return Measured(found, doubt)


def listings(predictive: Predictive, level: float) -> list[Masses] | None:
    """Return for each member the values that can be in a region of this mass, or None if they are too many.

    Each tail beyond them is one entry, which is less probable than any value in the region.
    """
    members = np.arange(predictive.size)
    if (listed := predictive.listed) is not None:
        found = predictive.density(np.repeat(members, len(listed)), np.tile(listed, predictive.size))
        return [Masses(listed, *pair) for pair in zip(*(x.reshape(predictive.size, -1) for x in found), strict=True)]
    both, tail = np.tile(members, 2), np.repeat([False, True], predictive.size)
    cut = np.full(predictive.size, (1 - level) / 2)
    while True:
        low, high = quantiles(predictive, both, np.append(cut, 1 - cut)).value.reshape(2, -1)
        if not (high - low < MOST_LISTED).all():
            return None
        place, owner = expand(np.zeros(predictive.size, dtype=np.intp), (high - low + 1).astype(np.intp))
        inner = np.array([low[owner] + place, *predictive.density(owner, low[owner] + place)])
        outer = np.array([np.append(low - 1, high + 1), *predictive.tail(both, np.append(low - 1, high), tail)])
        parts = np.split(inner, np.searchsorted(owner, members[1:]), axis=1)
        least = np.array([_waterline(part[1], level) for part in parts])
        if (outer[1].reshape(2, -1) < least).all() or (cut <= least / 4).all():
            sides = outer.reshape(3, 2, -1)
            return [Masses(*np.c_[sides[:, 0, k], part, sides[:, 1, k]]) for k, part in enumerate(parts)]
        cut = np.minimum(cut, least / 4)


def _waterline(chances: Array, level: float) -> float:
    """Return the least probability among the fewest values that hold `level`."""
    ranked = np.sort(chances)[::-1]
    return float(ranked[min(np.searchsorted(np.cumsum(ranked), level), np.count_nonzero(ranked) - 1)])
