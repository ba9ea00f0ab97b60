"""Integrating one axis at a time, each by adaptive panels that are centred and scaled given the axes before it.

This is slower than a lattice, but follows any ridge, wedge, edge or kink.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gridbayes.algebra.calculus import switches, zeros
from gridbayes.algebra.node import Node
from gridbayes.engine.counts.cells import Listing
from gridbayes.engine.fields.ascent import cholesky_factor, whitener
from gridbayes.engine.fields.far_field import NO_FALL, REMOTE_SAFETY_FACTOR, FarField
from gridbayes.engine.fields.field import Field, switches_among
from gridbayes.engine.fields.joint import Joint, Measure
from gridbayes.engine.fields.plan import ROW_BUDGET, ROWS_FOR_A_POINT
from gridbayes.engine.formulas import is_stepwise, placed, with_constants
from gridbayes.engine.lines.cuts import LEVEL, NO_POINTS, Course
from gridbayes.engine.lines.laws import law_along
from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.moments import blows_up, expected_powers
from gridbayes.engine.lines.panels import RUNGS, Panels, joined
from gridbayes.engine.lines.ragged import merged
from gridbayes.engine.lines.refine import Effort, Integrals, Weights, refined
from gridbayes.engine.lines.resolve import FEW_BREAKS, resolve
from gridbayes.engine.lines.rule import rule_of
from gridbayes.engine.lines.search import Hints, locate
from gridbayes.engine.solution import ImproperError, Masses, NoMassError, Shape
from gridbayes.estimate import Array, Indices, Mask, Measured
from gridbayes.model.space import Axis
from gridbayes.work import TooManyNodesError, in_parallel, spend

NODES_ON_A_LINE = 120
LINES_AT_ONCE = 1024
LINE_COST = 60_000
PANELS_KEPT = 400_000
RELEVANT = 40.0
FEW_CELLS = 64
MOST_CANCELLED = 10.0  # the log of the most by which an integral of sizes exceeds its highest value
FEWEST_HINTS, MOST_HINTS = 12, 1024  # for each line, and for all that are solved at once
HINT_REACH = 8.0  # in sds. Further out, a mode says nothing of where a line peaks.

# From innermost lines, the numbers of some of them and a request for each, to their expected values.
Innermost = Callable[[Panels, Indices, Indices], Integrals]
# The inner lines solved last, by their number of axes and their points. All depths share it, to bound the memory.
Kept = dict[tuple[int, bytes], Panels]


def solve_lines(
    field: Field, axes: Sequence[Axis], held: dict[Node, Array], effort: Effort, kept: Kept | None = None
) -> Panels:
    """Return panels along the first of `axes`, with the rest integrated out."""
    axis, deep = axes[0], len(field.axes) > 2
    line = Line(axis.coordinate, field.terms, field.space.allowed, field.inputs, axis.reach, held)
    if len(axes) > 1:
        line = _OuterLine(line, field, axes[1:], inner_effort(effort), {} if kept is None else kept)
    if line.size * NODES_ON_A_LINE ** len(axes) * (field.rows + ROWS_FOR_A_POINT) > 2 * ROW_BUDGET:
        raise TooManyNodesError

    def some(line: Line) -> Panels:
        spend(line.size * LINE_COST)
        start, stride = (
            line.table([formula])[:, 0] if formula.free <= {line.x, *held} else np.full(line.size, default)
            for formula, default in ((axis.start, 0.0), (axis.stride, 1.0))
        )
        breaks = line.breaks()
        located = locate(line, start, stride, breaks, skip=3 if deep else 1, hints=_hinted(field, line))
        nodes = 9 if breaks.shape[1] > FEW_BREAKS else 17 if deep else 21  # Between close kinks, little can happen.
        return resolve(line, located, breaks, rule_of(nodes), effort, 7 if deep else len(RUNGS))

    step = LINES_AT_ONCE if len(axes) == 1 else LINES_AT_ONCE // 16
    if line.size <= step:
        return some(line)
    parts = [
        line.holding({name: x[start : start + step] for name, x in held.items()}) for start in range(0, line.size, step)
    ]
    return joined(in_parallel(some, parts, least=2) if len(axes) == 1 else [some(part) for part in parts])


def _hinted(field: Field, line: Line) -> Hints | None:
    """Return where each line passes closest to each known mode."""
    if field.hints is None or line.x in field.space.noises:
        return None
    most, number = max(MOST_HINTS // line.size, FEWEST_HINTS), field.coordinates.index(line.x)
    centre, root = field.hints.centre[:most], field.hints.root[:most]
    held = [k for k, x in enumerate(field.coordinates) if x in line.held]
    # Of the normal that each mode is close to, this is the Cholesky factor with the held axes first.
    factor = cholesky_factor(root[:, [*held, number]])
    places = np.repeat(centre[:, number, None], line.size, axis=1)
    near = np.full(places.shape, len(centre) > 1)
    if held:
        gaps = np.array([line.held[field.coordinates[k]] for k in held]) - centre[:, held, None]
        standard = whitener(factor[:, :-1, :-1]) @ gaps
        places += (factor[:, -1:, :-1] @ np.clip(standard, -HINT_REACH, HINT_REACH))[:, 0]
        near &= (np.abs(standard) < HINT_REACH).all(axis=1)
    return Hints(places.T, np.abs(factor[:, -1, -1]), near.T)


class _OuterLine(Line):
    """A line whose density at each point is an integral over further axes."""

    def __init__(self, line: Line, field: Field, inner_axes: Sequence[Axis], effort: Effort, kept: Kept) -> None:
        self.__dict__.update(vars(line))
        self.field, self.inner_axes, self.effort = field, inner_axes, effort
        self._solved = kept

    def table(self, formulas: Sequence[Node]) -> Array:
        return super().table([formula for formula in formulas if formula.free <= {self.x, *self.held}])

    def inner(self, member: Indices, u: Array) -> tuple[Panels, Indices]:
        """Return the lines that run through these points along the next axis, and the number of each point's line."""
        columns = [
            np.broadcast_to(values[member].reshape(-1, *[1] * (u.ndim - 1)), u.shape) for values in self.held.values()
        ]
        points, line = (
            np.unique(np.reshape([*columns, u], (len(columns) + 1, -1)), axis=1, return_inverse=True)
            if columns
            else np.unique(u.ravel(), return_inverse=True)
        )
        key = len(self.inner_axes), points.tobytes()
        # Every question starts from the same nodes, and each new node is asked for its density and then its weight.
        found = self._solved.pop(key, None)
        if found is None:
            held = dict(zip((*self.held, self.x), np.atleast_2d(points), strict=True))
            found = solve_lines(self.field, self.inner_axes, held, self.effort, self._solved)
        self._solved[key] = found
        while len(self._solved) > 1 and sum(len(kept.errors) for kept in self._solved.values()) > PANELS_KEPT:
            del self._solved[next(iter(self._solved))]
        return found, line.reshape(u.shape)

    def log_density(self, member: Indices, u: Array) -> tuple[Array, Array]:
        if u.size == 0:
            return np.empty(u.shape), np.empty(u.shape)
        panels, line = self.inner(member, u)
        # A line that could not be resolved at all may be out by any factor.
        error = np.where(panels.total_error < 0.01, panels.total_error, 100 + panels.total_error) + self.field.slack
        return panels.log_total[line], error[line]


def _expect(panels: Panels, request: Indices, innermost: Innermost, formula: Node, effort: Effort) -> Integrals:
    """Return each member's expected values, by integrating those of the lines inside it."""
    line = panels.line
    if not isinstance(line, _OuterLine):
        return innermost(panels, np.arange(panels.size), request)
    endless: list[Mask] = []

    def weigh(member: Indices, t: Array) -> Weights:
        inner, number = line.inner(member, panels.frame.coordinate(member, t))
        number, owner = number.ravel(), np.repeat(member, t.shape[1])
        if isinstance(inner.line, _OuterLine):
            found = _expect(inner.take(number), request[owner], innermost, formula, inner_effort(effort))
        else:
            found = innermost(inner, number, request[owner])
        matters = (
            inner.log_total[number] + np.log(panels.frame.rate(member, t)).ravel() > panels.log_total[owner] - RELEVANT
        )
        matters &= np.abs(t.ravel()) < 3
        endless.append(
            np.array([np.bincount(owner[row & matters], minlength=panels.size) > 0 for row in found.endless])
        )
        return Weights(*(np.nan_to_num(x, nan=0.0, neginf=-np.inf).reshape(-1, *t.shape) for x in found[:3]))

    own = [switch for switch in switches([formula], line.x) if switch.free <= {line.x, *line.held}]
    course = Course(panels, formula)
    cuts = merged(*(course.zeros_of(switch) for switch in own)) if own else NO_POINTS
    poles = blows_up(panels, cuts, weigh)[1:] if len(cuts[0]) else False
    found = refined(panels, effort._replace(precision=1.0) if np.all(poles) else effort, weigh, cuts)[1]
    return found._replace(endless=found.endless | np.any(endless, axis=0) | poles)


def inner_effort(effort: Effort) -> Effort:
    return effort._replace(precision=0.2 * effort.precision, most_panels=min(effort.most_panels, 256))


class Nested(Joint):
    obstacle = "the work allowed is used up, or rounding in the density limits it"

    def __init__(
        self, field: Field, listing: Listing | None, tolerance: float, far: FarField | None = None, level: int = 0
    ) -> None:
        super().__init__(field, listing, tolerance)
        deep = len(field.axes) > 2
        self.far, self.level = far, level
        self.effort = Effort(
            max(tolerance * (0.02 if deep else 1e-3) / 30**level, 1e-14), most_panels=96 if deep else 1024
        )
        self._towers: dict[tuple[int, ...], Panels] = {}
        self._natural = tuple(range(len(field.axes)))

    @cached_property
    def finer(self) -> "Nested | None":
        return Nested(self.field, self.listing, self.tolerance, self.far, 1) if self.level == 0 else None

    def _tower(self, order: tuple[int, ...]) -> Panels:
        if order not in self._towers:
            self._towers[order] = solve_lines(
                self.field, [self.field.axes[k] for k in order], self.field.cells, self.effort
            )
        return self._towers[order]

    def _across(self, formula: Node) -> Panels:
        """Return the tower whose innermost axis is one along which the formula is easiest to cut."""

        def ease(number: int) -> tuple[bool, bool, int]:
            x = self.field.coordinates[number]
            margins = switches([formula], x) if formula.logical else [formula - LEVEL]
            return x in formula.free, all(zeros(margin, x) is not None for margin in margins), number

        last = max(self._natural, key=ease)
        return self._tower((*(k for k in self._natural if k != last), last))

    def cell_masses(self) -> Measured:
        panels = self._tower(self._natural)
        return Measured(panels.log_total, panels.total_error)

    @cached_property
    def _cell_weights(self) -> tuple[Array, Array, float]:
        """Each cell's probability and its error, and the log of the total mass."""
        height, error = self.cell_masses()
        if height.max() == -np.inf:
            raise NoMassError
        weights = np.exp(height - height.max())
        return (
            weights / weights.sum(),
            np.minimum(error, 1e3) * weights / weights.sum(),
            height.max() + np.log(weights.sum()),
        )

    @cached_property
    def log_mass(self) -> Measured:
        _, errors, log_total = self._cell_weights
        panels, names = self._tower(self._natural), list[str]()
        members = np.flatnonzero(panels.log_total > log_total - RELEVANT)[:16]
        for axis in self.field.axes:
            # An axis that is carried along by one that runs away is not pinned down either.
            carried = bool(names) and np.ptp(panels.frame.centre) > 3 * panels.frame.scale.max()
            names += [axis.parameter.name] * bool(panels.improper[members].any() or carried)
            if isinstance(panels.line, _OuterLine) and len(members):
                t = np.broadcast_to([0.0, -3, 3][: 3 if names else 1], (len(members), 3 if names else 1))
                panels = panels.line.inner(members, panels.frame.coordinate(members, t))[0]
                members = np.flatnonzero(panels.log_total > -np.inf)
        if names:
            raise ImproperError(*names)
        return with_constants(Measured(np.array([log_total]), np.array([errors.sum()])), self.space, self.field.inputs)

    def _over_cells(
        self, panels: Panels, innermost: Innermost, formula: Node, count: int, every_cell: bool = False
    ) -> Integrals:
        """Return `count` expected values over the whole posterior. Light cells are left out, unless `every_cell`."""
        weights, errors, _ = self._cell_weights
        cells = np.flatnonzero(weights > (0 if every_cell else 1e-4 * self.effort.precision / len(weights)))
        cell, request = np.tile(cells, count), np.repeat(np.arange(count), len(cells))
        if isinstance(panels.line, _OuterLine):
            found = _expect(panels.take(cell), request, innermost, formula, self.effort)
        else:
            found = innermost(panels, cell, request)
        value, error = ((np.exp(found.log_size) * x).reshape(-1, count, len(cells)) for x in found[1:3])
        mean = value @ weights[cells]
        gaps = np.abs(value - mean[..., None])
        error = error @ weights[cells] + gaps @ errors[cells] + gaps.max(axis=2) * np.delete(weights, cells).sum()
        return Integrals(np.zeros_like(mean), mean, error, np.asarray(found.endless.reshape(value.shape).any(axis=2)))

    def average(self, formula: Node, measure: Measure, count: int, unit: float | None = None) -> Measured:
        scale, courses = unit or 1.0, dict[Panels, Course]()

        def innermost(panels: Panels, line: Indices, request: Indices) -> Integrals:
            spend(2000 * len(line))
            value, error = measure(courses.setdefault(panels, Course(panels, formula)), line, request)
            nothing = np.zeros((1, len(line)))
            return Integrals(nothing, scale * np.minimum(value, 1e300)[None], scale * error[None], nothing > 0)

        found = self._over_cells(self._across(formula), innermost, formula, count)
        return Measured(found.value[0] / scale, found.error[0] / scale)

    def powers(self, formula: Node, pivot: float) -> Integrals:
        def innermost(panels: Panels, line: Indices, _: Indices) -> Integrals:
            spend(panels.size * LINE_COST)
            found = expected_powers(panels, formula, np.full(panels.size, pivot), 2, inner_effort(self.effort))
            # The size of an odd power's integral is that of its absolute value, though its own sign may cancel.
            own = np.log(np.abs(found.value) + 1e-300)
            root = np.minimum((own[1] + found.log_size[1]) / 2 - found.log_size[0], MOST_CANCELLED)
            size = np.stack([np.where(found.endless[1] | np.isnan(root), own[0], np.maximum(root, own[0])), own[1]])
            scaled = (found.value * np.exp(-size), found.error * np.exp(-size))
            return Integrals(*(x[:, line] for x in (found.log_size + size, *scaled, found.endless)))

        smooth = not switches_among((formula,), self.field.coordinates)
        tower = self._tower(self._natural) if smooth else self._across(formula)
        found = self._over_cells(tower, innermost, formula, 1, every_cell=self.field.size <= FEW_CELLS)
        if self.far is None:
            return found
        # Panels follow only the lines that hold mass, and an infinite part or a remote one may lie on others.
        endless = found.endless | (self.far.least_falls(formula, follow_ridges=False)[:, None] < NO_FALL)
        remote = np.zeros((2, 1)) if endless.all() else self.far.remote_parts(formula)[:, None]
        seen = (abs(pivot) + np.sqrt(found.value[1])) ** np.array([[1], [2]])
        missed = np.where(remote > REMOTE_SAFETY_FACTOR * seen, REMOTE_SAFETY_FACTOR * remote, 0.0)
        return found._replace(error=found.error + missed, endless=endless)

    @cached_property
    def _nodes(self) -> tuple[Panels, Indices, Array, Array]:
        """The innermost lines through the heaviest nodes, with the member, t and weight of each of their own."""
        panels, weights = self._tower(self._natural), self._cell_weights[0]
        while True:
            member = np.repeat(panels.pieces.member, panels.rule.size)
            node_weights = weights[member] * (panels.density * panels.rule.weights).ravel()
            keep = np.flatnonzero(node_weights > 1e-13)
            member, t, node_weights = member[keep], panels.nodes.ravel()[keep], node_weights[keep]
            if not isinstance(panels.line, _OuterLine):
                return panels, member, t, node_weights
            panels, number = panels.line.inner(member, panels.frame.coordinate(member, t))
            weights = np.bincount(number, node_weights, panels.size)

    def sample(self, formulas: tuple[Node, ...]) -> tuple[list[Any], Array]:
        panels, member, t, weights = self._nodes
        return panels.line.values(formulas, member, panels.frame.coordinate(member, t)), weights

    def law(self, formula: Node) -> Shape | Masses:
        moving = placed(formula, self.space)
        if self.field.cells or len(moving.free) > 1 or is_stepwise(moving, self.space):
            return super().law(formula)
        first = self.field.coordinates.index(next(iter(moving.free)))
        tower = self._tower((first, *(k for k in self._natural if k != first)))
        return law_along(Course(tower, moving), self.effort.precision)
