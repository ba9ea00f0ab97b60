"""A log density in several continuous coordinates, for each of some combinations of the discrete parameters."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import Any, Self

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import switches
from gridbayes.algebra.node import Node, apply, in_order
from gridbayes.algebra.program import Bound, compiled
from gridbayes.algebra.remote.column import MOST_ROWS
from gridbayes.algebra.row_loop import scattered_rows
from gridbayes.algebra.rows import distinct_rows, some_rows
from gridbayes.engine.ceiling import bounded_above, ceiling_of, cost_of
from gridbayes.engine.fields.ascent import Climbers
from gridbayes.engine.lines.line import Line, cleaned, sum_and_size
from gridbayes.estimate import Array, Indices
from gridbayes.model.inputs import Inputs
from gridbayes.model.space import Space
from gridbayes.work import in_parallel, spend

CHUNK = 16_384


@lru_cache(maxsize=512)
def switches_among(formulas: tuple[Node, ...], coordinates: tuple[Node, ...]) -> tuple[Node, ...]:
    return tuple(dict.fromkeys(switch for x in coordinates for switch in switches(formulas, x)))


@lru_cache(maxsize=256)
def _rows_inside_ops(terms: tuple[Node, ...]) -> int:
    return sum(part.op.rows for part in in_order(terms) if part.op)


def first_cell(count: int) -> Indices:
    """Return the cells of so many points in a field that has only one."""
    return np.zeros(count, dtype=np.intp)


class Field:
    """Points are arrays with a row for each axis. `cell` says which combination of discrete values each belongs to.

    Attributes:
        cells: The values of each discrete parameter, and of anything else that is held fixed within a cell.
        hints: Known modes, the heaviest first, which searches along lines must visit.
        slack: An error in the log density beyond its rounding.
    """

    def __init__(self, space: Space, inputs: Inputs, terms: tuple[Node, ...] | None = None, slack: float = 0.0) -> None:
        self.space, self.inputs, self.slack = space, inputs, slack
        self.terms = space.terms if terms is None else terms
        self.axes = [axis for axis in space.axes if not axis.parameter.discrete]
        self.coordinates = tuple(axis.coordinate for axis in self.axes)
        self.cells: dict[Node, Array] = {}
        self.hints: Climbers | None = None
        self._bound: dict[Any, Bound] = {}

    @property
    def size(self) -> int:
        return len(next(iter(self.cells.values()))) if self.cells else 1

    def is_smooth_among(self, cell: Indices, u: Array) -> bool:
        """Say whether the density has no jump, kink or edge between the points of any one set.

        `u` has axes for the coordinate, the set and the point, and `cell` gives each set's cell.
        """
        found = switches_among((*self.terms, self.space.allowed), self.coordinates)
        if not found:
            return True
        each = u.shape[2]
        held = [values[cell.repeat(each), None] for values in self.cells.values()]
        together = (np.arange(1, u[0].size) % each > 0)[:, None]
        signs = tuple(distinct_rows(apply(ops.IS_POSITIVE, x)) for x in found)
        sides = self.bound(signs)(*u.reshape(len(u), -1, 1), *held)
        return not any(((side[1:] != side[:-1]) & together).any() for side in sides)

    @property
    def observations(self) -> int:
        """About how many observations the density rests on."""
        rows = [factor.rows for factor in self.space.block.structure.whole.likelihood if factor.rows is not None]
        return sum(self.inputs.columns[str(min(x.columns, key=repr).name).split("\n")[1]].values.size for x in rows)

    def with_terms(self, terms: tuple[Node, ...]) -> Self:
        field = copy(self)
        field.terms = terms
        return field

    def with_hints(self, modes: Climbers) -> Self:
        field = copy(self)
        field.hints = modes.select(np.argsort(-modes.log_mass))
        return field

    def only(self, cell: int) -> Self:
        return self.over({name: values[[cell]] for name, values in self.cells.items()})

    def on_a_sample(self, count: int) -> "Field":
        """Return the field on about `count` rows of each long column, weighted to stand for all."""
        values: dict[str, Array] = {}
        for name, column in self.inputs.columns.items():
            size = column.values.size
            if size > count or column.is_remote:
                picked = scattered_rows(size, min(count, MOST_ROWS) if column.is_remote else count)
                values[name] = column.values[picked]
                values[f"rows\n{name}"] = np.broadcast_to(size / len(picked), len(picked))
        return Field(self.space, self.inputs.plus(values), self.terms).over(self.cells)

    def over(self, cells: Mapping[Node, Array], extra_terms: tuple[Node, ...] = ()) -> Self:
        field = copy(self)
        field.cells, field.terms = dict(cells), self.terms + extra_terms
        return field

    def bound(self, outputs: tuple[Node, ...]) -> Bound:
        key = (outputs, *self.cells)
        if key not in self._bound:
            self._bound[key] = compiled(outputs, (*self.coordinates, *self.cells)).bind(self.inputs)
        return self._bound[key]

    @property
    def rows(self) -> int:
        """The rows that each point passes over, once sufficient statistics and equal rows are taken out."""
        loops = self.bound((*sum_and_size(self.terms), self.space.allowed)).loops
        return _rows_inside_ops(self.terms) + sum(loop.rows for loop in loops)

    def values(self, outputs: tuple[Node, ...], cell: Indices, u: Sequence[Array] | Array) -> list[Array]:
        run = self.bound(outputs)

        def some(start: int) -> list[Array]:
            part = slice(start, start + CHUNK)
            held = [values[cell[part]] for values in self.cells.values()]
            spend(len(cell[part]) * len(run.steps.calls))
            return [x if np.ndim(x) else np.full(len(cell[part]), x) for x in run(*(x[part] for x in u), *held)]

        if len(cell) <= CHUNK:
            return some(0)
        return [np.concatenate(parts) for parts in zip(*in_parallel(some, range(0, len(cell), CHUNK)), strict=True)]

    def by_row(self, formulas: Sequence[Node], u: Array) -> Array:
        """Return formulas at points of the first cell, with axes for the formula, the point and (some of) the rows."""
        held = [values[:1, None] for values in self.cells.values()]
        found = self.bound(tuple(map(some_rows, formulas)))(*u[:, :, None], *held)
        return np.array(np.broadcast_arrays(u[0, :, None], *found)[1:])

    def log_density(self, cell: Indices, u: Sequence[Array] | Array) -> tuple[Array, Array]:
        """Return the log density and its error."""
        height, noise = cleaned(*self.values((*sum_and_size(self.terms), self.space.allowed), cell, u))
        return height, noise + self.slack

    def sure_height(self, cell: Indices, u: Array) -> Array:
        """Return a height that the log density is sure to reach, so that rounding far out cannot pose as a mode."""
        height, noise = self.log_density(cell, u)
        return np.asarray(height - 8 * noise)

    @property
    def _ceiling(self) -> Bound:
        program = ceiling_of(self.terms, self.space.allowed, self.coordinates, tuple(self.cells))
        if program not in self._bound:
            self._bound[program] = program.bind(self.inputs)
        return self._bound[program]

    def upper_bound(self, cell: Indices, low: Array, high: Array) -> Array:
        """Return a bound on the log density over each box."""
        spend(len(cell) * len(self._ceiling.steps.calls))
        return bounded_above(self._ceiling, low, high, *(values[cell] for values in self.cells.values()))

    @property
    def cost_of_bound(self) -> int:
        return cost_of(self._ceiling)

    def typical(self, cell: Indices, offsets: Array) -> tuple[Array, Array]:
        """Return points that lie `offsets` of the prior's spreads from its centre, and those spreads."""
        u, strides = np.zeros((2, *offsets.shape))
        for number, axis in enumerate(self.axes):  # A prior may depend on the parameters before it.
            start, stride = self.values((axis.start, axis.stride), cell, u)
            strides[number] = np.where((stride > 0) & (stride < np.inf), stride, 1.0)
            u[number] = np.where(np.isfinite(start), start, 0.0) + strides[number] * offsets[number]
        return u, strides

    def line_along(self, number: int, cell: Indices, u: Array) -> Line:
        """Return the lines through these points that are parallel to one axis."""
        held = {x: u[k] for k, x in enumerate(self.coordinates) if k != number}
        held |= {name: values[cell] for name, values in self.cells.items()}
        axis = self.axes[number]
        return Line(axis.coordinate, self.terms, self.space.allowed, self.inputs, axis.reach, held)
