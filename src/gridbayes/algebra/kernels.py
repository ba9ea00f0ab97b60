"""Cheaper forms of the terms that are summed over rows.

A linear predictor becomes one matrix product, and a sum of logs becomes the log of a product. Either may overflow
where the plain form would not, so the plain form is kept for the blocks in which that happens.
"""

from typing import Any

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.node import ONE, ZERO, Node, Op, apply, in_order
from gridbayes.algebra.rows import products
from gridbayes.estimate import Array

FACTORS_AT_ONCE = 64
# Adding 1 loses the digits of a small number, so a mean below this is summed the slow way.
SMALLEST_MEAN = 1e-3


def _combine(matrix: Array, *factors: Any) -> Array:
    rows_last = matrix.ndim == 2
    flat = [np.asarray(factor).ravel() for factor in factors]
    coefficients = np.empty((len(flat), max(set(map(len, flat)) - {1}, default=1)))
    for position, factor in enumerate(flat):
        coefficients[position] = factor
    return coefficients.T @ matrix.T if rows_last else matrix[:, 0] @ coefficients


# The matrix has a row for each row of data, like a column, but each of its own columns is contiguous.
_MATRIX = Op("matrix", lambda *columns: np.array(np.broadcast_arrays(*columns), dtype=float).T)
_COMBINE = Op("combine", _combine)
_GAP_ARGUMENT = Op("gap_argument", lambda x: np.exp(np.copysign(x, -1.0)))
_LINEAR = (ops.ADD, ops.SUBTRACT, ops.NEGATE, ops.MULTIPLY, ops.DIVIDE, ops.NEAR)


def under_log1p(term: Node) -> tuple[Node, bool]:
    """Return the amount that a term is log1p of, or else the term, and which it is."""
    if term.op is ops.LOGISTIC_GAP:
        return apply(_GAP_ARGUMENT, term.args[0]), True
    if term.op is ops.LOG1P and term.args[0].range.low >= 0:
        return term.args[0], True
    if term.op is not None and term.op.log1p_of is not None:
        return term.op.log1p_of(*term.args), True
    return term, False


def quick_form(term: Node) -> tuple[Node, bool]:
    """Return a cheaper formula for a term, and whether the term is log1p of it rather than equal to it."""
    term, logged = under_log1p(term)
    done: dict[Node, Node] = {}
    for part in in_order([term], lambda part: part.free and part.columns and _combined(part) is None):
        if part.op is not None and part.free and part.columns:
            combined = _combined(part)
            done[part] = apply(part.op, *(done.get(arg, arg) for arg in part.args)) if combined is None else combined
    return done.get(term, term), logged


def _combined(part: Node) -> Node | None:
    if part.op not in _LINEAR or sum(bool(inner.free and inner.columns) for inner in in_order([part])) < 2:
        return None
    factor_of: dict[Node, Node] = {}
    for factor, column, rest in products(part):
        if rest is not ONE:
            return None
        factor_of[column] = factor_of.get(column, ZERO) + factor
    if not any(factor.free for factor in factor_of.values()):  # The parameters have cancelled.
        return None
    return apply(_COMBINE, apply(_MATRIX, *factor_of), *factor_of.values())


def sum_of_log1p(values: Array) -> Array:
    """Return the sum of log1p along each row of a table of values that are not negative."""
    count, length = values.shape
    factors = max(length, 1) if length <= 2 * FACTORS_AT_ONCE else FACTORS_AT_ONCE
    whole = length - length % factors
    total: Array = np.log((values[:, :whole] + 1).reshape(count, factors, whole // factors).prod(axis=1)).sum(axis=1)
    if whole < length:
        total += np.log1p(values[:, whole:]).sum(axis=1)
    if not (SMALLEST_MEAN * length < total.min(initial=np.inf) and total.max(initial=0) < np.inf):
        again = np.flatnonzero(~((total > SMALLEST_MEAN * length) & (total < np.inf)))
        total[again] = np.log1p(values[again]).sum(axis=1)
    return total
