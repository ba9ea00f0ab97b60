"""Expected values along lines, and whether they exist."""

import numpy as np

from gridbayes.algebra.calculus import rounding
from gridbayes.algebra.functions import log_size
from gridbayes.algebra.node import Node
from gridbayes.engine.lines.cuts import Course, Points
from gridbayes.engine.lines.panels import Panels
from gridbayes.engine.lines.refine import Effort, Integrals, Weigher, Weights, refined
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured

_APPROACH = np.array([1e-6, 1e-9, 1e-12])
_POWERS = np.array([1.0, 2.0])[:, None, None]


def powers(deviation: Array, error: Array, log_overflowed: Array, order: int) -> Weights:
    """Return the first `order` powers of a deviation as weights. Its log is taken from `log_overflowed` if need be."""
    power, error = _POWERS[:order], np.where(error < np.inf, error, 0.0)
    size = np.abs(deviation) + error
    finite = size < np.inf
    share = np.where(finite, deviation / np.maximum(size, 5e-324), np.sign(deviation))
    logs = np.where(finite, np.log(size), log_overflowed)
    slack = np.where(finite & (size > 0), error / size + EPSILON * np.abs(logs), 0.0)
    if (lost := np.isnan(share)).any():  # as inf / inf is, where doubles run out
        share, slack = np.where(lost, 0.0, share), np.where(lost, 1.0, slack)
    return Weights(power * logs, np.array([share, share * share][:order]), power * slack)


def power_weigher(panels: Panels, formula: Node, pivot: Array, order: int) -> Weigher:
    outputs = (formula, rounding(formula), log_size(formula))

    def weigh(member: Indices, t: Array) -> Weights:
        value, error, log_value = panels.line.values(outputs, member, panels.frame.coordinate(member, t))
        return powers(value - pivot[member, None], error, log_value, order)

    return weigh


def expected_powers(panels: Panels, formula: Node, pivot: Array, order: int, effort: Effort) -> Integrals:
    """Return each member's expected value of (formula - pivot) to the powers 1 to `order`."""
    fences = Course(panels, formula).fences
    weigh = power_weigher(panels, formula, pivot, order)
    poles = blows_up(panels, fences, weigh)[1:] if len(fences[0]) else False
    if np.all(poles):
        effort = effort._replace(precision=1.0)
    integrals = refined(panels, effort, weigh, fences)[1]
    return integrals._replace(endless=integrals.endless | poles)


def approaches(panels: Panels, points: Points) -> Points:
    """Return, for each side of each point, a row of three places that come ever closer to it."""
    member, t = np.repeat(points[0], 2), np.repeat(points[1], 2)
    step = np.maximum(64 * panels.frame.resolution(member, t) / _APPROACH[-1], 1.0) * np.tile([-1, 1], len(points[1]))
    return member, t[:, None] + step[:, None] * _APPROACH


def blows_up(panels: Panels, points: Points, weigh: Weigher | None = None) -> Mask:
    """Say, for the density and each weight and for each member, whether the integral diverges at one of `points`.

    The order of a pole is read from three ever closer approaches, so it counts however low the density is there.
    """
    member, approach = approaches(panels, points)
    height, noise = panels.frame.log_density(member, approach)
    logs = height[None] if weigh is None else np.concatenate([height[None], weigh(member, approach).log_size])
    first, second = np.moveaxis(np.diff(logs, axis=2), 2, 0) / np.log(1000)
    # A smooth factor changes a thousand times less on the second approach, and a power of the distance just as much.
    # A change on the second alone is a jump, which rounding has put a little beside its place.
    order = np.where((np.abs(second) > 0.1 * np.abs(first)) & (np.abs(first) > 0.003 * np.abs(second)), second, 0.0)
    order[0, noise[:, 2] > 0.01] = 0  # Far from the mass, rounding alone can change a log density as much.
    order[1:] += order[0]
    diverges = ((order > 0.99) | (logs == np.inf).all(axis=2)) & (height[:, 2] > -np.inf)
    return np.array([np.bincount(member, row, panels.size) > 0 for row in diverges])


def mean_and_sd(integrals: Integrals, pivot: Array) -> list[Measured]:
    """Return the mean and, if the second power was integrated, the sd. One that does not exist is NaN."""
    log_unit, value, error, endless = integrals
    if (lost := np.isnan(value)).any():  # Doubles ran out, which does not show that the moment is infinite.
        value, error = np.where(lost, 1.0, value), np.where(lost, np.inf, error)
    unit = np.exp(log_unit[0])
    mean = pivot + unit * value[0]
    found = [Measured(np.where(endless[0], np.nan, mean), unit * error[0] + EPSILON * np.abs(mean) * (value[0] != 0))]
    if len(value) > 1:
        # In units of exp(log_unit[1] / 2), where the squares cannot overflow.
        ratio = np.exp(log_unit[0] - log_unit[1] / 2)
        variance = np.maximum(value[1] - (ratio * value[0]) ** 2, 0.0)
        slack = error[1] + ratio**2 * error[0] * (2 * np.abs(value[0]) + error[0]) + 4 * EPSILON * value[1]
        sd, unit = np.sqrt(variance), np.exp(log_unit[1] / 2)
        sd_error = np.fmin(slack / (sd + np.sqrt(np.maximum(variance - slack, 0.0))), np.sqrt(slack))
        found.append(Measured(np.where(endless.any(axis=0), np.nan, unit * sd), unit * sd_error))
    return found
