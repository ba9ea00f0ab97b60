"""Independent groups with several parameters, or a discrete one, as batches in which all but one are integrated out.

A parameter in which the log density is a parabola is integrated by formula, a discrete one is summed, and any other
takes an even grid about its peak. Each order of integration must find the same mass, or the group is fitted alone.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import both
from gridbayes.algebra.calculus import straight_line
from gridbayes.algebra.functions import absolute, exp, log
from gridbayes.algebra.gaussian import normals, parabola
from gridbayes.algebra.node import INFINITY, ONE, ZERO, Node, in_order, variable
from gridbayes.algebra.rows import addends, row_sum
from gridbayes.algebra.substitute import substitute, substitute_all
from gridbayes.algebra.thresholds import WEIGHT_ON_SIDE
from gridbayes.engine.batches.bells import Grid, summits
from gridbayes.engine.batches.folded import Folded, Integral, Summed, along, at_points
from gridbayes.engine.counts.support import may_have_gaps
from gridbayes.engine.fields.field import switches_among
from gridbayes.engine.lines.hidden import may_hide_features
from gridbayes.engine.lines.line import Line, sum_and_size
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured
from gridbayes.model.concavity import core_of, has_light_tails, linear_in, may_have_peaks
from gridbayes.model.groups import Groups
from gridbayes.model.members import MEMBER, Members, NoBatchError
from gridbayes.model.space import PLAIN_REACH, Block, Space
from gridbayes.posterior.groups.batch import Lines, own_space
from gridbayes.posterior.groups.blend import Blend
from gridbayes.posterior.groups.listed import Listed, cells_of
from gridbayes.posterior.groups.methods import Ledger, mass_methods, one_row

MOST_POINTS = 400_000  # for one group. Past this a fit of its own is quicker.
POINTS_ON_AN_AXIS = 60
SWEEPS = 2
NEGLIGIBLE = 20.0  # how far, in logs, a second peak's part in a variance is below the tolerance
FAINT = 3.0  # how far its mass may be above the tolerance, and still go unnoticed in the total
_ON_THE_WAY, STEADY_FALL = np.array([0.0, 0.8, 1.0]), 2.0  # A tail that falls less over the last fifth has a shoulder.
FIRM_MASS = 0.03  # of the tolerance, for a mass that other lines are checked against
_PAST_THE_GRID = np.arange(-1.5, 10, 1.5)
NEARBY = 14.0  # A second peak within so many widths is on the grid, which shows whether it is resolved.
_SCALES = ("sigma", "s", "beta", "phi")
SINGULAR = 1e-20  # A precision that falls to this share of itself when others are integrated out is mere rounding.
# With its scale unknown, a location has the tails of a Student-t. The scale's log has a cliff where its prior ends.
_PLAIN_GRIDS = (Grid(80, 100.0, 2.5), Grid(160, 400.0, 2.5), Grid(400, 5000.0, 1.5))
_LOG_GRIDS = (Grid(64, 18.0, 6.0), Grid(160, 40.0, 8.0), Grid(400, 300.0, 4.0))
_FINEST = Grid(1024, 120.0, 10.0)  # for lines with no inner integral, whose points cost next to nothing
_NO_COORDINATE = variable("no coordinate\n")


class Sections:
    """Raises NoBatchError for a model whose groups need all the care that a single fit takes.

    Attributes:
        log_masses: Each member's, without `constants`. Its error is infinite for a member that must be fitted alone.
        needs_own_fit: The members with a second peak that lines could miss, and still seem to find the whole mass.
    """

    def __init__(self, groups: Groups, tolerance: float, use_formulas: bool) -> None:
        self._groups, self.tolerance, self._use_formulas = groups, tolerance, use_formulas
        self._space = space = own_space(Block(groups.model.structure, tuple(own.name for own in groups.own)))
        self._axes = {axis.coordinate: axis for axis in space.axes if not axis.parameter.discrete}
        self._rough = [x for x, axis in self._axes.items() if may_have_peaks(groups, axis.parameter)]
        self._light = frozenset(own.leaf for own in groups.own if has_light_tails(groups, own))
        self._check()
        terms = _without_totals(groups, space)
        per_axis = [part for axis in space.axes for part in (axis.place, axis.start, axis.stride, axis.low, axis.high)]
        self.members = Members(groups, (space.allowed, *sum_and_size(space.constants), *per_axis, *terms))
        self._landmarks = {x: self.members.landmarks(terms, x) for x in self._rough}
        self._allowed, constant, size, *rest = self.members.formulas
        self._terms, self._held = tuple(rest[len(per_axis) :]), dict(self.members.held)
        parts = {axis.coordinate: rest[5 * k : 5 * k + 5] for k, axis in enumerate(space.axes)}
        self._places = {axis.parameter.leaf: parts[axis.coordinate][0] for axis in space.axes}
        constant_part, size_part = self._table((constant, size))
        self.constants = Measured(constant_part, 4 * EPSILON * size_part)
        discrete = [axis for axis in space.axes if axis.parameter.discrete]
        limits = [self._table([ZERO if self._is_open(x) else x for x in parts[a.coordinate][1:]]) for a in discrete]
        self._cells, self._rim = cells_of(discrete, limits, groups.model.inputs)
        self._guesses = {x: self._guess(*parts[x][1:3]) for x in self._axes}
        self._sections: dict[Node, Section] = {}
        self.log_masses = Measured(np.full(len(self.members), -np.inf), np.zeros(len(self.members)))
        self.needs_own_fit = np.zeros(len(self.members), dtype=bool)
        self._unseen = np.zeros(len(self.members))
        self._numeric = numeric = self._reduced(self._terms, list(self._axes))[2]
        if len(self._rim) * POINTS_ON_AN_AXIS ** len(numeric) > MOST_POINTS:
            raise NoBatchError
        # Where a location's prior and its data disagree, a small scale and a large one both fit.
        arguments = [
            given.node for seen in groups.observations for name, given in seen.drawn.given.items() if name in _SCALES
        ]
        scales = [x for x in numeric if any(self._axes[x].parameter.leaf in argument.free for argument in arguments)]
        self._rough = list(dict.fromkeys([*self._rough, *scales]))
        if not self._cells:
            self._warm_up()
        self._weigh(self._rough or ([] if self._cells else (numeric or list(self._axes))[:1]))

    def _check(self) -> None:
        space, groups = self._space, self._groups
        improper = groups.model.structure.targets or not all(own.prior.distribution.proper for own in groups.own)
        if (
            switches_among(space.terms, tuple(self._axes))
            or not space.allowed.free.isdisjoint(self._axes)
            or len(self._rough) > 1
            or (may_have_gaps(space) and any(axis.parameter.discrete and axis.high is INFINITY for axis in space.axes))
            or any(may_hide_features(Line(x, space.terms, ONE, {}, PLAIN_REACH)) for x in self._rough)
            or (improper and len(self._light) < len(groups.own))
        ):
            raise NoBatchError

    def _is_open(self, formula: Node) -> bool:
        return not formula.free <= self._held.keys()

    def _guess(self, start: Node, stride: Node) -> tuple[Node, Node]:
        return ZERO if self._is_open(start) else start, ONE if self._is_open(stride) else stride

    def _line(self, x: Node, terms: Sequence[Node], allowed: Node, also: Sequence[Node] = ()) -> Line:
        """Return a line for each member. It can also hold the variables in `also`, which start as NaN."""
        held = self._held | {other: np.full(len(self.members), np.nan) for other in also}
        reach = self._axes[x].reach if x in self._axes else PLAIN_REACH
        return Line(x, tuple(terms), allowed, self._groups.model.inputs, reach, held)

    def _table(self, formulas: Sequence[Node]) -> Array:
        return self._line(_NO_COORDINATE, (), ONE).table(formulas).T

    def _warm_up(self) -> None:
        """Replace the priors' guesses of where each member's mass lies with better ones, an axis at a time."""
        found = {x: self._table(guess) for x, guess in self._guesses.items()}
        for x in [*self._axes] * SWEEPS:
            others = {other: table[0] for other, table in found.items() if other is not x}
            line = self._line(x, [term for term in self._terms if x in term.free], ONE, list(others))
            found[x] = np.array(summits(line.holding(self._held | others), *found[x]))
        for x, table in found.items():
            self._guesses[x] = variable(f"start\n{x.name}"), variable(f"stride\n{x.name}")
            self._held |= zip(self._guesses[x], table, strict=True)

    def _reduced(self, terms: tuple[Node, ...], inner: list[Node]) -> tuple[tuple[Node, ...], Node, list[Node]]:
        """Integrate out what a formula can. Return the terms, where they hold, and the coordinates that are left."""
        whole, allowed, left = terms, self._allowed, []
        for x in inner:
            if not self._use_formulas or (found := parabola(terms, x)) is None:
                left.append(x)
                continue
            alone = parabola(whole, x)
            if alone and terms is not whole and not self._axes[x].parameter.prior.distribution.proper:
                allowed = both(
                    allowed, found.precision > SINGULAR * substitute(alone.precision, dict.fromkeys(inner, ONE))
                )
            terms = found.rest
        return terms, allowed, sorted(left, key=lambda x: x not in self._rough)

    def _integral(self, terms: tuple[Node, ...], allowed: Node, outer: list[Node], inner: list[Node]) -> Integral:
        if not inner:
            return at_points(self._line(_NO_COORDINATE, terms, allowed, outer))
        return along(self._folded(inner[0], terms, allowed, outer, inner[1:]), *self._guesses[inner[0]])

    def _folded(self, x: Node, terms: tuple[Node, ...], allowed: Node, outer: list[Node], inner: list[Node]) -> Line:
        """Return lines along `x` that hold the variables in `outer`, with the coordinates in `inner` integrated out."""
        line = self._line(x, terms, allowed, outer)
        if not inner:
            return line
        shares = self._unseen if any(self._landmarks.get(other) is not None for other in inner) else 0 * self._unseen
        integral = self._integral(terms, allowed, [*outer, x], inner)
        return Folded(line, integral, self._precision, lambda held: shares[held[MEMBER].astype(np.intp)])

    @property
    def _precision(self) -> float:
        return max(0.002 * self.tolerance, 1e-14)

    def _weigh(self, coordinates: list[Node]) -> None:
        """Find each member's mass, as the most that is seen along any of these coordinates or over the cells."""
        tables = []
        for x in coordinates:
            has_rows = self._landmarks.get(x) is not None
            methods = mass_methods(self._along(x), self.tolerance * (FIRM_MASS if has_rows else 1.0))
            tables.append(Ledger(1, len(self.members)).filled(methods))
            if has_rows:  # Other lines may miss a peak at some rows, which shows only if it is above this error.
                self._unseen[:] = 2 * tables[-1].error[0]
        if self._cells:
            method = self.listed.method(lambda part: one_row(part.log_mass, self.tolerance))
            tables.append(Ledger(1, len(self.members)).filled([method]))
        values = np.array([np.where(table.done, table.value[0], np.inf) for table in tables])
        best, members = values.argmax(axis=0), np.arange(len(self.members))
        value, error = values[best, members], np.array([table.error[0] for table in tables])[best, members]
        self.log_masses = Measured(value, np.where(np.isfinite(value) & ~self.needs_own_fit, error, np.inf))

    def is_whole(self, members: Indices, log_mass: Measured) -> Mask:
        known, error = (values[members] for values in self.log_masses)
        return np.asarray(
            (log_mass.value >= known - error - log_mass.error) & (error < np.inf) & (log_mass.value > -np.inf)
        )

    @cached_property
    def listed(self) -> Listed:
        terms, allowed, inner = self._reduced(self._terms, list(self._axes))
        integral = self._integral(terms, allowed, list(self._cells), inner)
        return Listed(
            integral, self._held, self._cells, self._rim, self._groups.model.inputs, self.tolerance, self.is_whole
        )

    def lists(self, quantity: Node) -> bool:
        return bool(quantity.free) and quantity.free <= self._cells.keys()

    def blend_for(self, quantity: Node) -> tuple[Lines, Blend] | None:
        """Return the lines along a group's one parameter that has no formula, if the quantity is normal given that."""
        if len(self._numeric) != 1 or self._cells or not quantity.free <= self._light == self._places.keys():
            return None
        formula, others = substitute(quantity, self._places), tuple(x for x in self._axes if x not in self._numeric)
        used = formula.free.intersection(others)
        if not used or not all(linear_in(formula, x, used) for x in used) or switches_among((formula,), (*self._axes,)):
            return None
        joint = normals(self._terms, others)
        return None if joint is None else (self._along(self._numeric[0]), Blend(*joint.moments(formula)))

    def lines_for(self, quantity: Node) -> Lines | None:
        """Return lines along something that the quantity is a function of, if there are any."""
        if not quantity.free <= self._places.keys() - self._cells.keys():
            return None
        if len(quantity.free) == 1:
            return self._along(next(x for x, axis in self._axes.items() if axis.parameter.leaf in quantity.free))
        for core, measure, back in _measures(core_of(quantity, quantity.free), quantity, self._places):
            for x in self._axes:
                line = straight_line(measure, x)
                if line and line[0] is x and (line[1].range.positive or (-line[1]).range.positive):
                    if core not in self._sections:
                        self._sections[core] = self._turned(x, measure, line[1], line[2], {core: back(x)})
                    return self._sections[core]
        return None

    def _along(self, x: Node) -> "Section":
        if x not in self._sections:
            leaf = self._axes[x].parameter.leaf
            self._sections[x] = self._section(x, self._terms, self._guesses[x], {leaf: self._places[leaf]})
            self._sections[x].landmarks = self._landmarks.get(x)
        return self._sections[x]

    def _turned(self, x: Node, measure: Node, gradient: Node, intercept: Node, places: dict[Node, Node]) -> "Section":
        """Return lines on which `x` stands for a measure that is linear in it."""
        terms = (*substitute_all(self._terms, {x: (x - intercept) / gradient}), -log(absolute(gradient)))
        starts = {other: guess[0] for other, guess in self._guesses.items()}
        start, stride = substitute_all((measure, absolute(gradient) * self._guesses[x][1]), starts)
        return self._section(x, terms, (start, stride), places)

    def _section(
        self, x: Node, terms: tuple[Node, ...], guess: tuple[Node, Node], places: dict[Node, Node]
    ) -> "Section":
        terms, allowed, inner = self._reduced(terms, [other for other in self._axes if other is not x])
        line = self._folded(x, terms, allowed, list(self._cells), inner)
        if self._cells:
            line = Summed(self._line(x, (), ONE), line, self._cells)
        space = copy(self._space)
        space.places, space.constants, space.axes = places, (), [self._axes[x]]
        start, stride = self._table(guess)
        section = Section(line, space, start, stride, self.tolerance)
        section.light, section.scanned, section.sections = self._light, x in self._rough or bool(self._cells), self
        return section


class Section(Lines):
    """Lines with the other parameters integrated out. If `scanned`, they are searched for more peaks than one."""

    has_one_peak, panel_precision = True, 1e-3
    scanned: bool
    sections: Sections

    @property
    def grids(self) -> tuple[Grid, ...]:
        grids = _PLAIN_GRIDS if self.line.reach == PLAIN_REACH else _LOG_GRIDS
        return grids if self.line.smooth_errors else (*grids, _FINEST)

    def is_whole(self, members: Indices, log_mass: Measured) -> Mask:
        return self.sections.is_whole(members, log_mass)

    def _peaks(self, line: Line, members: Indices) -> tuple[Array, Array]:
        if not self.scanned:
            return super()._peaks(line, members)
        centre, width, others = self._located(line, members)[:3]
        # Along a log a level stretch ends in cliffs, which are about 1 wide however little the top curves.
        width = width if line.reach == PLAIN_REACH else np.minimum(width, 1.0)
        owner = others.member
        on_grid = (np.abs(others.place - centre[owner]) < NEARBY * width[owner]) & (others.width > width[owner] / 3)
        top = line.log_density(owner, centre[owner])[0] + np.log(width[owner] * self.tolerance)
        excess = others.height + np.log(others.width) - top
        gap = others.place - centre[owner]
        leverage = 2 * (np.log1p(np.abs(gap) / width[owner]) if line.reach == PLAIN_REACH else np.maximum(gap, 0))
        matters = ~on_grid & (excess + leverage > -NEGLIGIBLE)
        centre[owner[matters]] = np.nan
        if line.reach != PLAIN_REACH and not line.smooth_errors:
            centre[self._has_a_far_shoulder(line, centre, width)] = np.nan
        # Where rows have peaks of their own, so has the inner integral of every other line.
        unseen = matters & (excess < FAINT) if self.landmarks is None else excess + leverage > -NEGLIGIBLE
        self.sections.needs_own_fit[members[owner[unseen]]] = True
        if self.landmarks is not None and line.smooth_errors:
            self.sections.needs_own_fit[members] |= self._has_remote_rows(line, members, centre, width)
        return centre, width

    def _has_a_far_shoulder(self, line: Line, centre: Array, width: Array) -> Mask:
        """Say which members' tails along a log level off past the grid, by enough to count in a variance."""
        gaps = np.hstack([np.zeros((line.size, 1)), NEARBY * width[:, None] + _PAST_THE_GRID])
        heights = line.log_density(np.arange(line.size), np.nan_to_num(centre[:, None] + gaps))[0]
        log_shares = (heights - heights[:, :1] + 2 * gaps)[:, 3:]
        levels_off = np.diff(heights[:, 1:], 2) > 0.5
        return np.asarray((levels_off & (log_shares > np.log(1e-4 * self.tolerance))).any(axis=1))

    def _has_remote_rows(self, line: Line, members: Indices, centre: Array, width: Array) -> Mask:
        """Say which members have a shoulder of mass at rows so far out that an inner grid would end before them."""
        assert self.landmarks is not None
        gaps = self.landmarks[members] - centre[:, None]
        member, row = np.nonzero(np.abs(gaps) > NEARBY * width[:, None])
        top, before, there = line.log_density(member, centre[member, None] + gaps[member, row, None] * _ON_THE_WAY)[0].T
        log_shares = there - top + np.log(np.abs(gaps[member, row]) / width[member])
        is_shoulder = (there > before - STEADY_FALL) & (log_shares > np.log(self.panel_precision * self.tolerance))
        return np.bincount(member, is_shoulder, len(members)) > 0


def _without_totals(groups: Groups, space: Space) -> tuple[Node, ...]:
    """Return the terms, with a plain sum over rows for a change point, whose running totals are of all groups' rows."""
    kept = [term for term in space.terms if all(part.op is not WEIGHT_ON_SIDE for part in in_order([term]))]
    if len(kept) == len(space.terms):
        return space.terms
    terms = list(space.terms)
    for factor in groups.likelihood:
        if factor.rows is not None and any(part.op is WEIGHT_ON_SIDE for part in in_order(factor.terms)):
            own = [part for term in substitute_all(factor.terms, space.places) for part in addends(term)]
            terms = [term for term in terms if term not in own] + [-term for term in own if not term.free]
            terms.append(row_sum(factor.rows, substitute(factor.per_row, space.places)))
    return tuple(terms)


def _measures(core: Node, quantity: Node, places: dict[Node, Node]) -> list[tuple[Node, Node, Callable[[Node], Node]]]:
    """Return parts of a quantity, each with a measure in coordinates that fixes it and the way back from that."""
    found = [(core, substitute(core, places), lambda x: x)]
    if found[0][1].range.positive:
        found.append((core, log(found[0][1]), exp))
    if core.op is ops.SUBTRACT and quantity.logical and quantity.args == (core,):
        first, second = substitute_all(core.args, places)
        if first.op is second.op and first.op in (ops.EXP, ops.INV_LOGIT):
            found.append((quantity, first.args[0] - second.args[0], lambda x: x > 0))
    return found
