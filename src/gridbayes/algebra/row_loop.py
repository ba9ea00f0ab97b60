"""One pass over the rows for many points, in blocks that fit the cache."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.kernels import quick_form, sum_of_log1p
from gridbayes.algebra.node import Node, in_order
from gridbayes.algebra.steps import Steps
from gridbayes.estimate import Array, Indices
from gridbayes.work import WORTH_A_THREAD, in_parallel, spend

# Small blocks fit the cache, but threads need larger ones or they spend their time passing the interpreter's lock.
SMALL_BLOCK, BLOCK = 24_000, 100_000
SAMPLE = 2_000
FEWEST_TO_MERGE = 32


class Loop(NamedTuple):
    """Reductions that share a pass over some rows, and its inputs: `fixed` by the data, then `shared` by all rows.

    `quick` computes the same terms as `plain`, or where `logged` the amounts that they are log1p of.
    """

    reductions: tuple[Node, ...]
    fixed: tuple[Node, ...]
    shared: tuple[Node, ...]
    plain: Steps
    quick: Steps
    logged: tuple[bool, ...]


def loop_for(reductions: tuple[Node, ...]) -> Loop:
    terms = [reduction.args[-1] for reduction in reductions]
    forms = (
        quick_form(term) if part.op is ops.ROW_SUM else (term, False)
        for part, term in zip(reductions, terms, strict=True)
    )
    quick, logged = zip(*forms, strict=True)
    parts = in_order([*terms, *quick], lambda candidate: candidate.free and candidate.columns)
    fixed = tuple(part for part in parts if not part.free)
    shared = tuple(part for part in parts if part.free and not part.columns)
    plain = Steps((*fixed, *shared), terms)
    return Loop(
        reductions, fixed, shared, plain, plain if list(quick) == terms else Steps((*fixed, *shared), quick), logged
    )


class RowLoop:
    """A loop with its data. Rows that count for nothing are dropped, and equal rows are merged.

    Each reduction has weights: one number for all rows or an array for a sum, and None for a maximum.
    """

    def __init__(self, loop: Loop, value_of: Mapping[Node, Any]) -> None:
        self.loop, reductions, fixed = loop, loop.reductions, loop.fixed
        rows = value_of[reductions[0].args[0]]
        self.inputs = [value_of[part] for part in fixed]
        self.by_row = [position for position, part in enumerate(fixed) if part.columns]
        columns = [self.inputs[position] for position in self.by_row]
        rows = rows[0] if rows.strides == (0,) else rows
        weights = [
            ops.WEIGH.function(rows, value_of[part.args[1]]) if part.op is ops.ROW_SUM else None for part in reductions
        ]
        if rows.ndim and not rows.all():
            kept = np.flatnonzero(rows)
            columns, weights = [c[kept] for c in columns], [w if w is None else w[kept] for w in weights]
        if (merged := _distinct_rows([c for c in columns if c.ndim == 1])) is not None:
            first, group = merged
            columns = [c[first] for c in columns]
            weights = [w if w is None else np.bincount(group, np.broadcast_to(w, group.shape)) for w in weights]
        self.columns, self.weights, self.rows = columns, weights, len(columns[0])
        self._ones = np.ones(min(self.rows, BLOCK))

    def __call__(self, *shared: Any) -> list[Array]:
        shape = np.broadcast(*shared).shape
        flat = [(x if x.shape == shape else np.broadcast_to(x, shape)).reshape(-1) for x in map(np.asarray, shared)]
        points = len(flat[0])
        if points * self.rows <= SMALL_BLOCK:
            return [total.reshape(shape) for total in self._block(flat, slice(None))]
        if self.rows <= BLOCK // 2:
            large = points * self.rows > WORTH_A_THREAD * BLOCK
            step = max(1, (BLOCK if large else SMALL_BLOCK) // self.rows)

            def some_points(start: int) -> list[Array]:
                return self._block([x[start : start + step] for x in flat], slice(None))

            totals = np.concatenate(
                in_parallel(some_points, range(0, points, step), least=2 if large else points + 1), axis=1
            )
            return [total.reshape(shape) for total in totals]

        def some_rows(start: int) -> Array:  # All points meet one block of rows while it is in the cache.
            rows = slice(start, start + BLOCK)
            return np.hstack([self._block([x[point : point + 1] for x in flat], rows) for point in range(points)])

        blocks = np.stack(in_parallel(some_rows, range(0, self.rows, BLOCK), least=2), axis=-1)
        return [
            (x.max(-1) if w is None else x.sum(-1)).reshape(shape) for x, w in zip(blocks, self.weights, strict=True)
        ]

    def _block(self, shared: list[Array], rows: slice) -> list[Array]:
        # NumPy is fast when the last axis is the long one.
        rows_last = len(shared[0]) < self.rows
        inputs = self.inputs + ([x[:, None] for x in shared] if rows_last else shared)
        for position, values in zip(self.by_row, self.columns, strict=True):
            inputs[position] = values[rows] if rows_last else values[rows, None]
        loop = self.loop
        spend(len(shared[0]) * min(self.rows, BLOCK) * (len(loop.quick.calls) + len(loop.logged)))
        for body, logged in ((loop.quick, loop.logged), (loop.plain, (False,) * len(loop.logged))):
            terms = (term if rows_last else term.T for term in body.run(inputs))
            totals = [self._reduced(*part, rows) for part in zip(terms, self.weights, logged, strict=True)]
            if body is loop.plain or math.isfinite(sum(total.sum() for total in totals)):
                break
        return totals

    def _reduced(self, term: Array, weights: Any, logged: bool, rows: slice) -> Array:
        if weights is None:
            return np.asarray(term.max(axis=1, initial=-np.inf))
        # BLAS would start threads of its own for a single long row.
        if weights.ndim == 0:
            total = sum_of_log1p(term) if logged else term.sum(axis=1) if len(term) == 1 else term @ self._ones
            return total * weights if weights else np.zeros(len(term))
        term = np.log1p(term) if logged else term
        total = np.einsum("pr,r->p", term, weights[rows]) if len(term) == 1 else term @ weights[rows]
        if np.isnan(total).any():  # A weight of 0 cancels an infinite term.
            total = np.where(weights[rows] == 0, 0.0, term) @ weights[rows]
        return np.asarray(total)


def scattered_rows(size: int, count: int) -> Indices:
    """Return `count` of `size` rows, or all. Steps of the golden ratio cannot keep time with a pattern in the rows."""
    return np.arange(size) if size <= count else (np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * size).astype(np.intp)


def _distinct_rows(columns: list[Array]) -> tuple[Indices, Indices] | None:
    """Return the first of each set of equal rows and each row's set, unless few rows repeat."""
    count = len(columns[0])
    if count < FEWEST_TO_MERGE:
        return None
    sample = np.array([values[:: 1 + count // SAMPLE] for values in columns], dtype=float)
    fingerprints = np.sort(np.sin(1.0 + np.arange(len(columns))) @ sample)
    if (fingerprints[1:] == fingerprints[:-1]).mean() < 0.02:
        return None
    order = np.lexsort(columns)
    starts = np.ones(count, dtype=bool)
    starts[1:] = np.any([values[order[1:]] != values[order[:-1]] for values in columns], axis=0)
    group = np.empty(count, dtype=np.intp)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group
