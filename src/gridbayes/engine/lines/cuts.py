"""Cutting lines where a formula crosses a level. An event's probability is then a sum of whole stretches of mass.

Summing an indicator over nodes instead would be right to first order only.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.arithmetic import where
from gridbayes.algebra.calculus import rounding, slope, switches, waves, zeros
from gridbayes.algebra.functions import log_size
from gridbayes.algebra.node import Node, variable
from gridbayes.engine.lines.panels import RUNGS, Panels, pieces_between
from gridbayes.engine.lines.ragged import flattened, has_next, items_of, merged
from gridbayes.engine.lines.refine import Effort, Weights, refined
from gridbayes.engine.lines.roots import solve
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured
from gridbayes.work import TooManyNodesError

LEVEL, UPPER = variable("level\n"), variable("upper\n")
Points = tuple[Indices, Array]
# In units of t. The mass of a narrower stretch, as a difference between its ends, would keep few digits.
NARROW = 1e-3
TANGENT_BLUR = 1e-7  # Rounding moves a crossing no farther than this, even where the formula only touches its level.
MOST_PAIRS = 2_000_000  # of a level and a stretch. A formula such as sin(1e9 × a) has millions of stretches.
NO_POINTS: Points = (np.empty(0, dtype=np.intp), np.empty(0))


@lru_cache(maxsize=1024)
def _inverses(formula: Node, x: Node) -> tuple[Node, ...] | None:
    return zeros(formula - LEVEL, x)


@lru_cache(maxsize=1024)
def _own_switches(formula: Node, x: Node) -> list[Node]:
    """Return a formula's switches, but for those inside a sum over rows."""
    return [switch for switch in switches([formula], x) if not switch.columns]


class Course:
    """How one formula runs along each line of a batch."""

    def __init__(self, panels: Panels, formula: Node, known: dict[Node, "Course"] | None = None) -> None:
        self.panels, self.formula, self.x = panels, formula, panels.line.x
        self._known = {} if known is None else known

    def at(self, formula: Node, member: Indices, t: Array) -> Array:
        return self.panels.line.values((formula,), member, self.panels.frame.coordinate(member, t))[0]

    @cached_property
    def fences(self) -> Points:
        """Where the formula jumps, bends or blows up."""
        found = [self.zeros_of(switch) for switch in _own_switches(self.formula, self.x)]
        return merged(*found) if found else NO_POINTS

    @cached_property
    def zeros(self) -> Points:
        return self.crossings(np.arange(self.panels.size), np.zeros(self.panels.size))

    def zeros_of(self, formula: Node) -> Points:
        return self._course_of(formula).zeros

    def _course_of(self, formula: Node) -> "Course":
        if formula not in self._known:
            self._known[formula] = Course(self.panels, formula, self._known)
        return self._known[formula]

    @cached_property
    def _probes(self) -> Points:
        panels, wavy = self.panels, tuple(waves([self.formula], self.x))
        if wavy and panels.line.terms:  # The density's nodes may be too far apart to follow a wave.

            def weigh(member: Indices, t: Array) -> Weights:
                values = np.array(panels.line.values(wavy, member, panels.frame.coordinate(member, t)))
                return Weights(np.zeros_like(values), values, np.full_like(values, EPSILON))

            panels = refined(panels, Effort(1e-9, most_panels=max(64, 8192 // panels.size)), weigh)[0]
        member, t = self.fences
        nudge = 16 * panels.frame.resolution(member, t) + 1e-14
        return merged(panels.probes(), (member, t - nudge), (member, t + nudge))

    @cached_property
    def turns(self) -> Points:
        """Where the formula changes direction."""
        rate, (member, t) = slope(self.formula, self.x), self._probes
        rates = self.at(rate, member, t)
        moving = np.flatnonzero(np.abs(rates) > 0)
        member, t, rates = member[moving], t[moving], rates[moving]
        gap = np.flatnonzero(has_next(member) & ((rates[1:] > 0) != (rates[:-1] > 0)))
        owner = member[gap]
        found = solve(lambda k, x: self.at(rate, owner[k], x), t[gap], t[gap + 1], rates[gap], rates[gap + 1], 1e-14)
        return owner, found[0]

    @cached_property
    def stretches(self) -> tuple[Indices, Array, Array]:
        """Points between which the formula moves one way only, and its values there."""
        member, t = merged(self._probes, self.turns)
        values = self.at(self.formula, member, t)
        defined = ~np.isnan(values)
        return member[defined], t[defined], values[defined]

    def crossings(self, member: Indices, level: Array) -> Points:
        """Return where each of these members' formula equals its level, as positions in `member` and values of t.

        A few of the points may be spurious, and a jump across the level may be left to `fences`.
        """
        exact = _inverses(self.formula, self.x)
        if exact is not None:
            request, u = flattened(np.array(self.panels.line.values(exact, member, level, {LEVEL: level})).T)
            return request, self.panels.frame.position(member[request], u)
        owner, t, values = self.stretches
        if len(member) == self.panels.size and (member[1:] > member[:-1]).all():
            request = owner
        else:
            if np.bincount(owner, minlength=self.panels.size)[member].sum() > MOST_PAIRS:
                raise TooManyNodesError
            item, request = items_of(owner, member)
            t, values = t[item], values[item]
        excess = values - level[request]
        above = excess > 0
        gap = np.flatnonzero(has_next(request) & (above[1:] != above[:-1]))
        request = request[gap]

        def equations(k: Indices, x: Array) -> Array:
            return self.at(self.formula, member[request[k]], x) - level[request[k]]

        tolerance = 0.5 * self.panels.frame.resolution(member[request], t[gap]) + 1e-18
        return request, solve(equations, t[gap], t[gap + 1], excess[gap], excess[gap + 1], tolerance)[0]

    def _misplaced(self, member: Indices, crossings: Points) -> Array:
        """Return the mass that rounding in the formula may have put on the wrong side of crossings found by search."""
        (request, t), frame = crossings, self.panels.frame
        owner, outputs = member[request], (rounding(self.formula), slope(self.formula, self.x))
        error, rate = self.panels.line.values(outputs, owner, frame.coordinate(owner, t))
        shift = np.where(np.abs(rate) > 0, np.fmin(error / np.abs(rate * frame.rate(owner, t)), TANGENT_BLUR), 0.0)
        return np.bincount(request, shift * np.abs(self.panels.within(owner, t)[2]), len(member))

    def _fences_of(self, member: Indices) -> Points:
        item, request = items_of(self.fences[0], member)
        return request, self.fences[1][item]

    def probability(self, member: Indices) -> Measured:
        """Return the probability that the formula is true."""
        chance, error = _share(self.panels, member, self._fences_of(member), self.formula, {})
        for switch in _own_switches(self.formula, self.x):
            if _inverses(switch, self.x) is None:
                course = self._course_of(switch)
                error += course._misplaced(np.arange(self.panels.size), course.zeros)[member] * (error > 0)
        return Measured(chance, error)

    def tail(self, member: Indices, level: Array, upper: Mask) -> Measured:
        """Return the probability that the formula is at most `level`, or above it where `upper`."""
        event = where(UPPER, self.formula > LEVEL, self.formula <= LEVEL)
        crossings = self.crossings(member, level)
        cuts = merged(crossings, self._fences_of(member))
        chance, error = _share(self.panels, member, cuts, event, {LEVEL: level, UPPER: upper})
        if _inverses(self.formula, self.x) is None:
            error += self._misplaced(member, crossings)
        return Measured(chance, error)

    def density(self, member: Indices, level: Array) -> Measured:
        """Return the formula's density at `level`."""
        panels, frame = self.panels, self.panels.frame
        request, t = self.crossings(member, level)  # Two branches that meet, as in abs(x) at 0, both count.
        owner, u = member[request], frame.coordinate(member[request], t)
        outputs = (self.formula, rounding(self.formula), log_size(slope(self.formula, self.x)))
        value, value_error, log_rate = panels.line.values(outputs, owner, u)
        speed = np.exp(log_rate) * frame.rate(owner, t)
        height, noise = panels.line.log_density(owner, u)
        density = np.exp(height - log_rate - panels.log_total[owner])
        # Rounding moves the crossing, which matters where the density is steep.
        panel = panels.within(owner, t)[0]
        steepness = np.abs(height + np.log(frame.rate(owner, t)) - panels.log_total[owner]) + panels.steepness[panel]
        moved = np.fmin(frame.resolution(owner, t) + value_error / speed, 1e-3)
        error = density * (noise + panels.total_error[owner] + 4 * moved * steepness + EPSILON * np.abs(log_rate))
        real = (np.abs(value - level[request]) <= 16 * value_error + 1e-9 * speed) & (density > 0)
        return Measured(*(np.bincount(request[real], x[real], len(member)).astype(float) for x in (density, error)))


class _Stretches(NamedTuple):
    """The parts into which cuts divide lines. Cut k ends stretch `ended[k]`, and starts the one after it."""

    request: Indices
    member: Indices
    low: Array
    high: Array
    ended: Indices


def _stretches(member: Indices, cuts: Points) -> _Stretches:
    count, (cut_request, cut) = len(member), cuts
    request = np.repeat(np.arange(count), np.bincount(cut_request, minlength=count) + 1)
    ended = np.arange(len(cut)) + cut_request
    low, high = np.full(len(request), -np.inf), np.full(len(request), np.inf)
    high[ended], low[ended + 1] = cut, cut
    return _Stretches(request, member[request], low, high, ended)


def _holds(panels: Panels, stretches: _Stretches, event: Node, levels: dict[Node, Array]) -> Mask:
    """Try the event in each stretch: clear of its ends, and near the peak, where formulas do not overflow."""
    request, member, low, high, _ = stretches
    margin = np.minimum(0.5 * (high - low), 0.3)
    trial = np.minimum(np.maximum(0.1, np.where(low > -np.inf, low + margin, -RUNGS[-1])), high - margin)
    held = {name: values[request] for name, values in levels.items()}
    holds: Mask = panels.line.values((event,), member, panels.frame.coordinate(member, trial), held)[0] != 0
    return holds


def _masses(panels: Panels, stretches: _Stretches) -> tuple[Array, Array, Array]:
    """Return the mass of each stretch, its error, and the density at each cut."""
    _, member, low, high, ended = stretches
    panel, below, density = panels.within(member[ended], high[ended])
    start, stop = panels.first[member], panels.first[member + 1]
    start[ended + 1], stop[ended] = panel, panel
    mass = panels.across(panels.masses, start, stop)
    mass[ended] += below
    mass[ended + 1] -= below
    stop[ended] += 1
    error = panels.across(panels.errors, start, stop)
    if len(narrow := np.flatnonzero(high - low < NARROW)):
        own, own_error = _afresh(panels, member[narrow], low[narrow], high[narrow])
        better = own_error < error[narrow]
        mass[narrow[better]], error[narrow[better]] = own[better], own_error[better]
    return mass, error, density


def _afresh(panels: Panels, member: Indices, low: Array, high: Array) -> Measured:
    """Return the masses of stretches as panels of their own, with an infinite error if they span finer panels."""
    rule, pieces = panels.rule, pieces_between(panels.frame, panels.rule, member, low, high)
    density = np.exp(pieces.height - panels.log_total[member, None]) * (0.5 * (high - low))[:, None]
    noise = (density * (pieces.noise + EPSILON * rule.size)) @ rule.weights
    spanned = panels.within(member, high)[0] - panels.within(member, low)[0]
    return Measured(
        density @ rule.weights, np.where(spanned > 1, np.inf, noise + np.abs(density @ rule.to_tail).sum(1))
    )


def _share(panels: Panels, member: Indices, cuts: Points, event: Node, levels: dict[Node, Array]) -> Measured:
    """Return the probability of an event that can change only at `cuts`, which are sorted."""
    count, (cut_request, cut), stretches = len(member), cuts, _stretches(member, cuts)
    request, ended = stretches.request, stretches.ended
    holds = _holds(panels, stretches, event, levels)
    mass, error, density = _masses(panels, stretches)
    # Column 0 is for the stretches where the event fails, and column 1 for those where it holds.
    (outside, inside), (outside_error, inside_error), (failing, holding) = (
        np.bincount(2 * request + holds, weights, 2 * count).reshape(count, 2).T
        for weights in (np.maximum(mass, 0.0), error, None)
    )
    total = np.maximum(inside + outside, 1e-300)
    errors = (inside_error * (outside + outside_error) + outside_error * inside) / total
    # The cut is rounded, and so is the place of whatever feature it lies on.
    blur = 4 * np.abs(density) * panels.frame.resolution(member[cut_request], cut) * (holds[ended] != holds[ended + 1])
    errors += np.bincount(cut_request, blur, count) + EPSILON * inside * (outside + outside_error > 0)
    # An event that holds everywhere or nowhere is certain, however little is known of the density.
    return Measured(inside / total, np.minimum(errors + 5e-324, 1.0) * (failing * holding > 0))
