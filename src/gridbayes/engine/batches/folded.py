"""A batch of lines whose density at each point is an integral over further parameters, on even grids."""

from collections.abc import Callable, Mapping

import numpy as np

from gridbayes.algebra.arithmetic import TRUE
from gridbayes.algebra.node import Node
from gridbayes.engine.batches.bells import Bells, Grid, summits
from gridbayes.engine.lines.line import Line
from gridbayes.estimate import EPSILON, Array, Indices, Measured
from gridbayes.work import spend

POINTS_AT_ONCE = 40_000
POINT_COST = 25
# A plain sum needs about half the points that a cdf does.
INNER_GRIDS = (Grid(48, 16.0, 6.0), Grid(96, 40.0, 4.0), Grid(320, 1000.0, 1.5))
UNRESOLVED = 100.0  # An integral that its grid does not show may be out by any factor.

Held = Mapping[Node, Array]
# From values of the held variables and the number of a grid, to the log of an integral for each entry.
Integral = Callable[[Held, int], Measured]


def _in_runs(task: Callable[[Held], Measured], held: Held, step: int) -> Measured:
    starts = range(0, len(next(iter(held.values()))), max(step, 1))
    return Measured(*np.concatenate([task({x: v[k : k + max(step, 1)] for x, v in held.items()}) for k in starts], 1))


def at_points(line: Line) -> Integral:
    """Return the integral over nothing: the density of a line that has no use for its coordinate."""

    def some(held: Held) -> Measured:
        lines = line.holding(held)
        return Measured(*lines.log_density(np.arange(lines.size), np.zeros(lines.size)))

    return lambda held, _: _in_runs(some, held, POINTS_AT_ONCE)


def along(line: Line, start: Node, stride: Node) -> Integral:
    """Return the integral along a line that has one smooth peak, sought from `start` in steps of `stride`."""

    def integral(held: Held, number: int) -> Measured:
        def some(held: Held) -> Measured:
            lines = line.holding(held)
            spend(lines.size * INNER_GRIDS[number].size * POINT_COST)
            centre, width = summits(lines, *lines.table((start, stride)).T)
            value, error = Bells(lines, np.arange(lines.size), centre, width, INNER_GRIDS[number]).log_mass
            seen = np.isfinite(value)
            return Measured(np.where(seen, value, -np.inf), np.where(error < 0.01, error, UNRESOLVED * seen))

        return _in_runs(some, held, POINTS_AT_ONCE // INNER_GRIDS[number].size)

    return integral


def across(inner: Integral, held: Held, columns: Held, precision: float) -> Measured:
    """Return a table of integrals with a row for each entry of `held`, and these further variables in its columns.

    Those whose error matters beside the largest of their row are worked out again on finer grids.
    """
    shape = (len(next(iter(held.values()))), next(iter(columns.values())).shape[-1])
    value, error = np.zeros(shape), np.full(shape, np.inf)
    for number in range(len(INNER_GRIDS)):
        shares = np.exp(value - value.max(axis=1, keepdims=True))
        again = np.nonzero(shares * (error - 1e3 * EPSILON * np.abs(value)) > precision)
        if len(again[0]):
            points = {x: np.broadcast_to(values, shape)[again] for x, values in columns.items()}
            value[again], error[again] = inner({x: values[again[0]] for x, values in held.items()} | points, number)
    return Measured(value, error)


def normalised(table: Measured) -> tuple[Array, Measured]:
    """Return each row of logs as shares of its total, and the logs of those totals."""
    top = table.value.max(axis=1)
    shares = np.nan_to_num(np.exp(table.value - top[:, None]))
    total = shares.sum(axis=1)
    shares /= np.maximum(total, 1.0)[:, None]
    return shares, Measured(top + np.log(total), np.einsum("mc,mc->m", shares, table.error))


class Folded(Line):
    """Its log density is `inner`, with `x` held as well. `unseen` gives the share of mass that `inner` may overlook."""

    smooth_errors = True

    def __init__(self, plain: Line, inner: Integral, precision: float, unseen: Callable[[Held], Array]) -> None:
        super().__init__(plain.x, (), TRUE, plain.inputs, plain.reach, plain.held)
        self._inner, self._precision, self._unseen = inner, precision, unseen

    def log_density(self, member: Indices, u: Array) -> tuple[Array, Array]:
        if u.size == 0:
            return np.empty(u.shape), np.empty(u.shape)
        held = {x: values[member] for x, values in self.held.items()}
        height, error = across(self._inner, held, {self.x: u.reshape(len(member), -1)}, self._precision)
        return height.reshape(u.shape), (error + self._unseen(held)[:, None]).reshape(u.shape)


class Summed(Line):
    """Its density is the sum of that of `inner` over `cells`, the combinations of some discrete values."""

    smooth_errors = True

    def __init__(self, plain: Line, inner: Line, cells: Held) -> None:
        super().__init__(plain.x, (), TRUE, plain.inputs, plain.reach, plain.held)
        self._inner, self._cells, self._count = inner, cells, len(next(iter(cells.values())))

    def _some(self, held: Held) -> Measured:
        u, count = held[self.x], self._count
        cells = {x: np.tile(values, len(u)) for x, values in self._cells.items()}
        lines = self._inner.holding({x: np.repeat(held[x], count) for x in self.held} | cells)
        spend(u.size * count * POINT_COST)
        found = lines.log_density(np.arange(lines.size), np.repeat(u, count, axis=0))
        table = Measured(*(x.reshape(len(u), count, -1).transpose(0, 2, 1).reshape(-1, count) for x in found))
        return Measured(*(x.reshape(u.shape) for x in normalised(table)[1]))

    def log_density(self, member: Indices, u: Array) -> tuple[Array, Array]:
        if u.size == 0:
            return np.empty(u.shape), np.empty(u.shape)
        held = {x: values[member] for x, values in self.held.items()} | {self.x: u.reshape(len(member), -1)}
        height, error = _in_runs(self._some, held, POINTS_AT_ONCE * len(member) // (u.size * self._count))
        return height.reshape(u.shape), error.reshape(u.shape)
