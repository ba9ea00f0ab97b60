"""Replacing nodes in a graph, with every rewriting rule applied afresh to what results."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from gridbayes.algebra import arithmetic, functions, ops
from gridbayes.algebra.node import AS_NUMBER, AS_TRUTH, ONE, Node, Op, apply, in_order, truth


def _row_sum(rows: Node, weights: Node, term: Node) -> Node:
    if term.free and not term.columns:  # The replacement has settled a `where`, or made a factor 0.
        return arithmetic.weigh(apply(ops.ROW_SUM, rows, ONE, weights), term)
    return apply(ops.ROW_SUM, rows, weights, term)


def _row_max(rows: Node, term: Node) -> Node:
    if term.free and not term.columns:
        return term + apply(ops.ROW_MAX, rows, 0)  # -inf if no row counts
    return apply(ops.ROW_MAX, rows, term)


_RULES: dict[Op, Callable[..., Node]] = {
    ops.ADD: arithmetic.add,
    ops.SUBTRACT: arithmetic.subtract,
    ops.MULTIPLY: arithmetic.multiply,
    ops.DIVIDE: arithmetic.divide,
    ops.NEGATE: arithmetic.negate,
    ops.WEIGH: arithmetic.weigh,
    ops.NEAR: arithmetic.near,
    ops.BETWEEN: arithmetic.between,
    ops.IS_POSITIVE: arithmetic.is_positive,
    ops.IS_NONNEGATIVE: arithmetic.is_nonnegative,
    ops.AND: arithmetic.both,
    ops.OR: arithmetic.either,
    ops.NOT: arithmetic.opposite,
    ops.WHERE: arithmetic.where,
    ops.MINIMUM: arithmetic.minimum,
    ops.MAXIMUM: arithmetic.maximum,
    ops.LOG: functions.log,
    ops.LOG1P: functions.log1p,
    ops.SQRT: functions.sqrt,
    ops.POWER: functions.power,
    ops.ABS: functions.absolute,
    ops.ROW_SUM: _row_sum,
    ops.ROW_MAX: _row_max,
    AS_NUMBER: lambda condition: condition,
    AS_TRUTH: truth,
}


def rebuilt(op: Op, *args: Node) -> Node:
    """Return an operation on these arguments, after its rewriting rule."""
    return _RULES[op](*args) if op in _RULES else apply(op, *args)


def substitute_all(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    return list(_substituted(tuple(roots), tuple(replacements.items())))


@lru_cache(maxsize=64)  # A model that is fitted again makes the same replacements, and its formulas stay interned.
def _substituted(roots: tuple[Node, ...], pairs: tuple[tuple[Node, Node], ...]) -> tuple[Node, ...]:
    replacements, done = dict(pairs), dict(pairs)
    for current in in_order(roots, lambda candidate: candidate not in replacements):
        if current in done:
            continue
        args = tuple(done[arg] for arg in current.args)
        if current.op is None or args == current.args:
            done[current] = current
        else:
            done[current] = rebuilt(current.op, *args)
    return tuple(done[root] for root in roots)


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    return substitute_all([root], replacements)[0]


def substitute_in_rows(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replace parts that vary by row. A summary such as `mean(x)` is of all the data, so it stays as it is."""
    summaries = {part: part for part in in_order([root], lambda part: part.columns) if not part.columns}
    return substitute(root, {**summaries, **replacements})
