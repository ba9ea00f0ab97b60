"""What a worker does with its block of rows."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.node import Node, Op
from gridbayes.algebra.program import Bound, compiled
from gridbayes.algebra.remote.column import MOST_ROWS, ONES, too_many_rows
from gridbayes.estimate import Array, Indices

MOST_BOUND = 4
KINKS = "has a kink, a step or an edge at each value in the data"


class Job:
    """Formulas with all that they need but the rows. `stored` has the block's name for each column in them."""

    def __init__(
        self, outputs: tuple[Node, ...], variables: tuple[Node, ...], known: dict[str, Any], stored: dict[str, str]
    ) -> None:
        self.outputs, self.variables, self.known, self.stored = outputs, variables, known, stored
        self._token = uuid4().int

    def __hash__(self) -> int:
        return hash(self._token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other._token == self._token


class Block:
    """Columns of one length. `ONES`, if it is among them, says how often each row counts."""

    def __init__(self, values: dict[str, Array]) -> None:
        self.size = len(next(iter(values.values())))
        self.values = {ONES: np.broadcast_to(1.0, self.size), **values}
        # A job comes back with new points many times, and binding it takes a pass over the rows or a sort.
        self.bound = lru_cache(MOST_BOUND)(self._bind)

    def __getstate__(self) -> dict[str, Any]:
        values = {name: column for name, column in self.values.items() if column.strides != (0,) or name != ONES}
        return vars(self) | {"values": values, "bound": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Block.__init__(self, self.values)

    def __sizeof__(self) -> int:  # Dask moves what is large to disk when memory is short.
        return 8 * self.size * (len(self.values) - 1)

    def _bind(self, job: Job) -> Bound:
        columns = {name: self.values[stored] for name, stored in job.stored.items()}
        return compiled(job.outputs, job.variables).bind(job.known | columns)

    def run(self, job: Job, points: Sequence[Any] = ()) -> list[Any]:
        return self.bound(job)(*points) if job.variables else self._bind(job)()


def rows_in_loops(job: Job, block: Block) -> int:
    return sum(loop.rows for loop in block.bound(job).loops)


def joined_totals(reductions: Sequence[Op], results: list[list[Array]]) -> list[Array]:
    joins = (np.sum if op is ops.ROW_SUM else np.max for op in reductions)
    return [join(totals, axis=0) for join, totals in zip(joins, zip(*results, strict=True), strict=True)]


def _by_value(weights: Array, values: Array) -> Array:
    table = tallied([np.array([values, weights])], MOST_ROWS)
    if table is None:
        raise too_many_rows(KINKS)
    return table[::-1]


# From a reduction's arguments on some rows, shorter ones that give it the same result beside those of other rows.
_SHRINK: dict[str, Callable[..., Any]] = {
    "row_sum": lambda *args: [[1.0], [1.0], [ops.ROW_SUM.function(*args)]],
    "row_max": lambda *args: [[1.0], [ops.ROW_MAX.function(*args)]],
    "anchor": lambda values: [[values.min(), values.max()]],
    "totals": _by_value,
    "group_sums": lambda codes, values: _by_value(values, codes)[::-1],
}


def _shrunk(op: Op, args: Sequence[Any]) -> Array:
    args = np.broadcast_arrays(*args)
    table = np.array(_SHRINK[op.name](*args) if op.name in _SHRINK else args, dtype=float)
    if table.shape[1] > MOST_ROWS:
        raise too_many_rows("lists every value of a column")
    return table


def shrunk_arguments(job: Job, reductions: Sequence[tuple[Op, int]], block: Block) -> list[Array]:
    """Return a short table for each reduction, which comes with its number of arguments. The job computes those."""
    values = iter(block.run(job))
    return [_shrunk(op, [next(values) for _ in range(count)]) for op, count in reductions]


def joined_arguments(reductions: Sequence[tuple[Op, int]], results: list[list[Array]]) -> list[Any]:
    tables = map(np.hstack, zip(*results, strict=True))
    return [op.function(*_shrunk(op, list(table))) for (op, _), table in zip(reductions, tables, strict=True)]


def tallied(tables: Sequence[Array | None], most: int) -> Array | None:
    """Merge equal columns of tables whose last row has weights. Return None if more than `most` are left."""
    if any(table is None for table in tables):
        return None
    table = np.hstack(tables)  # type: ignore[arg-type]
    if table.shape[1] > 4 * most and tallied([table[:, : 4 * most]], most) is None:  # This spares a long sort.
        return None
    bits = np.where(np.isnan(table[:-1]), np.nan, table[:-1]).view(np.int64)
    order = np.lexsort(bits)
    starts = np.flatnonzero(np.append(True, (bits[:, order[1:]] != bits[:, order[:-1]]).any(axis=0)))
    if len(starts) > most:
        return None
    return np.vstack([table[:-1, order[starts]], np.add.reduceat(table[-1, order], starts)])


def tallied_columns(names: Sequence[str], most: int, block: Block) -> Array | None:
    return tallied([np.array([block.values[name] for name in (*names, ONES)])], most)


def tallied_output(job: Job, points: Sequence[Any], block: Block) -> Array | None:
    (values,) = block.run(job, points)
    return tallied([np.vstack([values.reshape(-1, block.size), block.values[ONES]])], MOST_ROWS)


def taken(job: Job, block: Block, rows: Indices) -> list[Array]:
    return [values[rows] for values in block.run(job)]


class Digest(NamedTuple):
    """A column's extremes, the first rows that have them, its sum, and how many of its values are not 0."""

    low: float
    lowest_row: int
    high: float
    highest_row: int
    total: float
    nonzero: int


def digest(job: Job, block: Block, start: int) -> Digest:
    (values,) = block.run(job)
    low, high = int(values.argmin()), int(values.argmax())
    return Digest(values[low], start + low, values[high], start + high, values.sum(), int(np.count_nonzero(values)))


def joined_digests(digests: list[Digest]) -> Digest:
    lows, _, highs, _, totals, counts = zip(*digests, strict=True)
    return Digest(*digests[np.argmin(lows)][:2], *digests[np.argmax(highs)][2:4], np.sum(totals), sum(counts))
