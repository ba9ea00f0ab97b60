"""Parallel lines through a posterior, laid across the contours of a formula."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.node import Node, in_order, variable
from gridbayes.algebra.substitute import substitute_all
from gridbayes.engine.fields.ascent import whitener
from gridbayes.engine.fields.basins import Basins
from gridbayes.engine.fields.chart import Chart
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.joint import Measure
from gridbayes.engine.fields.lattice import oblique
from gridbayes.engine.fields.net import Lay
from gridbayes.engine.lines.cuts import Course
from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.moments import expected_powers
from gridbayes.engine.lines.panels import Panels, joined
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.resolve import resolve
from gridbayes.engine.lines.rule import rule_of
from gridbayes.engine.lines.search import expected_at
from gridbayes.estimate import Array, Indices, Measured
from gridbayes.model.space import PLAIN_REACH
from gridbayes.work import in_parallel, spend

ALONG = variable("along\n")
LINES_AT_ONCE = 2048
RUNGS = 7
# What resolving one line, and cutting it once, costs beyond its density, in operations.
LINE_COST, CUT_COST = 12_000, 1_500


@lru_cache(maxsize=256)
def _on_lines(formulas: tuple[Node, ...], coordinates: tuple[Node, ...], moving: frozenset[Node]) -> tuple[Node, ...]:
    places = {x: _base(x) + _heading(x) * ALONG if x in moving else _base(x) for x in coordinates}
    return tuple(substitute_all(formulas, places))


def moving_for(formula: Node, field: Field) -> frozenset[Node]:
    """Return the coordinates that lines across a formula move in. Along noises alone, no row need be visited again."""
    return field.space.noises & formula.free or frozenset(field.coordinates)


def _base(x: Node) -> Node:
    return variable(f"base\n{x.name}")


def _heading(x: Node) -> Node:
    return variable(f"heading\n{x.name}")


def heading_for(formula: Node, basins: Basins) -> Array:
    """Return for each basin the whitened direction in which a formula, or the margins of an event, changes fastest."""
    field, peaks = basins.field, basins.peaks
    count, size = peaks.centre.shape
    parts = in_order([formula], lambda part: part.logical and part.op not in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE))
    margins = tuple(
        part.args[0] if part.logical else part
        for part in parts
        if not (part.op and part.op.conditions and part.logical)
    )
    is_moving = np.array([x in moving_for(formula, field) for x in field.coordinates])
    root = peaks.root if is_moving.all() else np.broadcast_to(np.diag(is_moving * 1.0), peaks.root.shape)
    steps = root @ np.hstack([np.eye(size), -np.eye(size)])
    points = (peaks.centre[:, :, None] + steps).transpose(1, 0, 2).reshape(size, -1)
    heading = np.zeros((count, size))
    for values in field.values(margins, np.repeat(np.arange(count), 2 * size), points):
        up, down = np.moveaxis(np.nan_to_num(values.reshape(count, 2, size) * 1.0, posinf=0, neginf=0), 1, 0)
        normal = _unit(up - down)
        heading += normal * np.where((normal * heading).sum(axis=1, keepdims=True) < 0, -1, 1)
    # A formula that is level at the peak still needs a heading, and one that is parallel to no axis is safest.
    heading = np.where(heading.any(axis=1, keepdims=True), heading, np.sqrt(np.arange(1.0, size + 1)))
    return _unit(heading if is_moving.all() else (whitener(peaks.root) @ root @ heading[:, :, None])[:, :, 0])


def _unit(vectors: Array) -> Array:
    vectors = vectors / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-300)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300))


class Sheaf:
    """Lines along the chart's last axis, through the nodes that `lay` puts on its other axes."""

    def __init__(self, basins: Basins, chart: Chart, tolerance: float, lay: Lay, moving: frozenset[Node]) -> None:
        self.field, self._moving = (field := basins.field), moving
        size = len(field.axes)
        self._chart, self._rule = chart, rule_of(21 if tolerance < 1e-5 else 17)
        *terms, allowed = _on_lines((*field.terms, field.space.allowed), field.coordinates, moving)
        held = self._held(np.zeros(1, dtype=np.intp), np.zeros((size, 1)))
        self._line = Line(ALONG, tuple(terms), allowed, field.inputs, PLAIN_REACH, held)
        self.effort = Effort(0.03 * tolerance, floor=float(basins.peaks.height.max()) - size, most_panels=512)
        self._batches: list[Panels] = []
        self.net = lay(self._integrand, size - 1)
        self._batches = _regrouped(self._batches)
        self._courses: dict[Node, list[Course]] = {}

    def _held(self, basin: Indices, bases: Array) -> dict[Node, Array]:
        held = {name: values[basin] for name, values in self.field.cells.items()}
        for number, x in enumerate(self.field.coordinates):
            held[_base(x)], held[_heading(x)] = bases[number], self._chart.axes[basin, number, -1]
        return held

    def _integrand(self, basin: Indices, t: Array) -> tuple[Array, Array]:
        bases, log_volume, spread = self._chart.place(basin, oblique(len(t)) @ t)

        def some(start: int) -> Panels:
            part = slice(start, start + LINES_AT_ONCE)
            line = self._line.holding(self._held(basin[part], bases[:, part]))
            spend(line.size * LINE_COST)
            return resolve(
                line, expected_at(np.zeros(line.size), spread[part]), line.breaks(), self._rule, self.effort, RUNGS
            )

        batches = in_parallel(some, range(0, len(basin), LINES_AT_ONCE), least=2)
        self._batches += batches
        log_total, error = (
            np.concatenate([getattr(b, name) for b in batches]) for name in ("log_total", "total_error")
        )
        return log_total + log_volume, error + self.field.slack

    def _on_each(self, formula: Node, task: Callable[[Course], tuple[Array, Array]]) -> tuple[Array, Array]:
        if formula not in self._courses:
            (moving,) = _on_lines((formula,), self.field.coordinates, self._moving)
            self._courses[formula] = [Course(batch, moving) for batch in self._batches]
        values, errors = zip(*in_parallel(task, self._courses[formula], least=4), strict=True)
        return np.concatenate(values, axis=1), np.concatenate(errors, axis=1)

    def average(self, formula: Node, measure: Measure, count: int) -> Measured:
        def task(course: Course) -> tuple[Array, Array]:
            size = course.panels.size
            spend(size * count * CUT_COST)
            step = max(1, 4 * LINES_AT_ONCE // size)
            requests = [np.arange(start, min(start + step, count)) for start in range(0, count, step)]
            found = [measure(course, np.tile(np.arange(size), len(k)), np.repeat(k, size)) for k in requests]
            value, error = (np.concatenate(parts).reshape(count, size) for parts in zip(*found, strict=True))
            # On a line of next to no mass, a density given that line can overflow.
            return np.minimum(value, 1e300), np.minimum(error, 1e300)

        return Measured(
            *np.array([self.net.average(*pair) for pair in zip(*self._on_each(formula, task), strict=True)]).T
        )

    def powers(self, formula: Node, pivot: float) -> Measured:
        """Return the expected value of (formula - pivot) and of its square."""

        def task(course: Course) -> tuple[Array, Array]:
            size = course.panels.size
            spend(2 * size * LINE_COST)
            log_size, value, error, _ = expected_powers(
                course.panels, course.formula, np.full(size, pivot), 2, self.effort
            )
            return np.exp(log_size) * value, np.exp(log_size) * error

        return Measured(
            *np.array([self.net.average(*pair) for pair in zip(*self._on_each(formula, task), strict=True)]).T
        )


def _regrouped(batches: list[Panels]) -> list[Panels]:
    """Join neighbouring small batches, which would each cost as many calls as a large one."""
    groups: list[list[Panels]] = [[]]
    for batch in batches:
        if groups[-1] and sum(other.size for other in groups[-1]) + batch.size > 2 * LINES_AT_ONCE:
            groups.append([])
        groups[-1].append(batch)
    return [joined(group) for group in groups]
