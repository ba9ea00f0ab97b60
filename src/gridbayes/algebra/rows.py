"""Sums over rows, rearranged so that as much as possible depends on the data alone.

Sufficient statistics fall out of this: no family has to declare its own.
"""

from collections.abc import Iterator
from itertools import chain
from operator import mul
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops, special
from gridbayes.algebra.arithmetic import FALSE, TRUE, opposite, remembered, weigh, where
from gridbayes.algebra.functions import absolute, square
from gridbayes.algebra.node import ONE, ZERO, Node, Op, apply, in_order, node
from gridbayes.algebra.substitute import substitute, substitute_in_rows
from gridbayes.algebra.thresholds import threshold_of

MAX_SPLITS = 4
MAX_PRODUCTS = 64

# (one number for all rows, a weight for each row from the data alone, the rest)
Product = tuple[Node, Node, Node]

# These change nothing in memory. They say how much of a formula must travel when its rows are on other machines.
DISTINCT_ROWS = Op("distinct_rows", np.asarray, lambda known: known)
SOME_ROWS = Op("some_rows", np.asarray, lambda known: known)
# This is the count of some rows. Its other arguments are the sums that `gram_schmidt` takes over them, which only
# together can be joined with those of further rows.
GRAM = Op("gram", lambda count, *_: count, lambda count, *_: count)
_RESIDUAL = Op("residual", special.residual)
ROW_ALL = Op("row_all", np.all, reduces=True)


def row_sum(rows: Node, term: Node, weights: Node = ONE) -> Node:
    """Return the plain sum of weights × term. `rows` is a column that says how often each row counts."""
    if not term.free and weights is not ONE:
        weights, term = ONE, weigh(weights, term)
    return ZERO if term is ZERO else apply(ops.ROW_SUM, rows, weights, term)


def row_max(rows: Node, term: Node) -> Node:
    return apply(ops.ROW_MAX, rows, term) if term.columns else term


def distinct_rows(output: Node) -> Node:
    """Mark an output of which every value is needed, but neither its place nor its repeats."""
    return apply(DISTINCT_ROWS, output) if output.columns else output


def some_rows(output: Node) -> Node:
    """Mark an output for which a sample of the rows will do. All such outputs get the same sample."""
    return apply(SOME_ROWS, output) if output.columns else output


def addends(total: Node, by_row: bool = False) -> list[Node]:
    """Return the signed terms of a sum. With `by_row`, a part that is the same in every row stays whole."""
    found, pending = [], [(total, 1)]
    while pending:
        term, sign = pending.pop()
        if term.op is ops.NEGATE:
            pending.append((term.args[0], -sign))
        elif term.op in (ops.ADD, ops.SUBTRACT) and (term.columns or not by_row):
            pending += [(term.args[1], sign if term.op is ops.ADD else -sign), (term.args[0], sign)]
        elif term is not ZERO:
            found.append(sign * term)
        if len(found) + len(pending) > MAX_PRODUCTS:  # Definitions that reuse each other double at every step.
            return [total]
    return found


def summed(rows: Node, term: Node, splits: int = MAX_SPLITS) -> list[Node]:
    """Return terms that add up to the sum of `term` over the rows."""
    condition = next(_data_conditions(term), None) if splits else None
    if condition is not None:
        return [
            part
            for kept, value in ((condition, TRUE), (opposite(condition), FALSE))
            for part in summed(where(kept, rows, 0), substitute_in_rows(term, {condition: value}), splits - 1)
        ]
    if (sides := _by_threshold(rows, term)) is not None:
        return sides
    weights_of: dict[tuple[Node, Node], Node] = {}
    for factor, weights, rest in products(term):
        weights_of[factor, rest] = weights_of.get((factor, rest), ZERO) + weights
    return [part for (factor, rest), weights in weights_of.items() for part in _summed(rows, factor, weights, rest)]


def _data_conditions(term: Node) -> Iterator[Node]:
    """Yield the conditions by which the data sends rows to different formulas."""
    for part in in_order([term], lambda candidate: candidate.free and candidate.columns):
        if part.op is ops.WHERE and part.free and part.args[0].columns and not part.args[0].free:
            yield part.args[0]


def _by_threshold(rows: Node, term: Node) -> list[Node] | None:
    """Return the terms of a sum in which parameters choose each row's formula, if no row need be visited for it."""
    for part in in_order([term], lambda candidate: candidate.free and candidate.columns):
        if part.op in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE) and (threshold := threshold_of(part.args[0])) is not None:
            sides = {holds: products(substitute(term, {part: node(holds)})) for holds in (True, False)}
            if any(rest is not ONE for side in sides.values() for _, _, rest in side):
                return None
            return [
                weigh(threshold.weight(weigh(rows, weights), holds, holds == (part.op is ops.IS_NONNEGATIVE)), factor)
                for holds, side in sides.items()
                for factor, weights, _ in side
            ]
    return None


def _summed(rows: Node, factor: Node, weights: Node, rest: Node) -> list[Node]:
    if rest is ONE:
        return [weigh(row_sum(rows, weights), factor)]
    if rest.op is ops.SQUARE and weights.range.low >= 0:
        linear = products(rest.args[0])
        if all(part is ONE for _, _, part in linear):
            return [factor * _sum_of_squares(weigh(rows, weights), linear)]
    if rest.op is ops.ABS and (threshold := threshold_of(rest.args[0])) is not None:
        return [weigh(factor, threshold.distances(weigh(rows, weights)))]
    return [weigh(factor, row_sum(rows, rest, weights))]


@remembered
def products(x: Node, depth: int = 12) -> list[Product]:
    """Write `x` as a sum of products, parting what varies by row from what varies with the parameters."""
    if not x.columns:
        return [(x, ONE, ONE)]
    if not x.free:
        return [(ONE, x, ONE)]
    whole = [(ONE, ONE, x)]
    if depth == 0:
        return whole
    if x.op is ops.NEGATE:
        return [_scaled(product, -ONE) for product in products(x.args[0], depth - 1)]
    if x.op in (ops.ADD, ops.SUBTRACT, ops.NEAR):
        parts = list(x.args) if x.op is ops.NEAR else addends(x, by_row=True)
        found = [product for part in parts if part is not x for product in products(part, depth - 1)]
        return found if 0 < len(found) <= MAX_PRODUCTS else whole
    if x.op in (ops.MULTIPLY, ops.WEIGH, ops.DIVIDE):
        for plain, other in ((x.args[1], x.args[0]), x.args)[: 1 if x.op is ops.DIVIDE else 2]:
            if not (plain.free and plain.columns):
                scale = 1 / plain if x.op is ops.DIVIDE else plain
                return [_scaled(product, scale) for product in products(other, depth - 1)]
    if x.op in (ops.SQUARE, ops.ABS) and x.args[0].op is ops.DIVIDE:
        top, bottom = x.args[0].args
        size = square if x.op is ops.SQUARE else absolute
        if not (bottom.free and bottom.columns):
            return [_scaled((ONE, ONE, size(top)), 1 / size(bottom))]
    return whole


def _scaled(product: Product, scale: Node) -> Product:
    factor, weights, rest = product
    return (factor, weigh(scale, weights), rest) if scale.columns else (weigh(scale, factor), weights, rest)


def _sum_of_squares(rows: Node, linear: list[Product]) -> Node:
    """Return the sum over rows of (Σ factor × column)², as a few squares that need no pass over the rows.

    Expanding the square would lose the digits of readings like 1e9 ± 0.001.
    """
    factor_of: dict[Node, Node] = {}
    for factor, values, _ in linear:
        factor_of[values] = factor_of.get(values, ZERO) + factor
    constant = factor_of.pop(ONE, ZERO)
    # The response goes last, so that what is left of it is the residual.
    columns = sorted(factor_of, key=lambda values: not factor_of[values].free)
    factors, parts = [factor_of[values] for values in columns], gram_schmidt(rows, columns)
    centre, correction = (sum(map(mul, factors, means), ZERO) for means in (parts.means, parts.corrections))
    total = parts.weight * square((centre + constant) + correction)
    for position, (norm, overlaps) in enumerate(zip(parts.norms, parts.overlaps, strict=True)):
        total = total + norm * square(sum(map(mul, overlaps, factors[position + 1 :]), factors[position]))
    return total


class Orthogonal(NamedTuple):
    """Columns parted into their means and what each adds to those before it.

    `corrections` are what rounding took from the means. `overlaps` say how much of each part the later columns hold.
    """

    weight: Node
    means: list[Node]
    corrections: list[Node]
    norms: list[Node]
    overlaps: list[list[Node]]


def gram_schmidt(rows: Node, columns: list[Node]) -> Orthogonal:
    count, sums = row_sum(rows, ONE), [row_sum(rows, values) for values in columns]
    means = [_ratio(total, count) for total in sums]
    remainders = [row_sum(rows, values - mean) for values, mean in zip(columns, means, strict=True)]
    corrections = [_ratio(total, count) for total in remainders]
    left = [(values - mean) - lost for values, mean, lost in zip(columns, means, corrections, strict=True)]
    products: list[list[Node]] = []
    overlaps: list[list[Node]] = []
    while left:
        own = left.pop(0)
        if not left and overlaps:
            own = _exact_residual(own, columns, means, corrections, overlaps)
        products.append([row_sum(rows, square(own)), *(row_sum(rows, own * later) for later in left)])
        overlaps.append([_ratio(product, products[-1][0]) for product in products[-1][1:]])
        left = [later - overlap * own for later, overlap in zip(left, overlaps[-1], strict=True)]
    count = apply(GRAM, count, *sums, *remainders, *chain.from_iterable(products))
    return Orthogonal(count, means, corrections, [row[0] for row in products], overlaps)


def _exact_residual(
    rounded: Node, columns: list[Node], means: list[Node], corrections: list[Node], overlaps: list[list[Node]]
) -> Node:
    """Return what is left of the last column, from the columns themselves. A close fit cancels most of its digits."""
    slopes = [-ONE]
    for row in reversed(overlaps):  # back substitution
        slopes.insert(0, -sum(map(mul, row, slopes), ZERO))
    return apply(_RESIDUAL, rounded, *chain.from_iterable(zip(slopes, columns, means, corrections, strict=True)))


def _ratio(top: Node, bottom: Node) -> Node:
    return where(bottom > 0, top / bottom, node(0))
