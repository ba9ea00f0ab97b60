"""Arithmetic and logic on nodes, rewritten into the forms that lose the fewest digits."""

import math
from functools import lru_cache

from gridbayes.algebra import ops
from gridbayes.algebra.node import ONE, ZERO, Node, Operand, apply, node, truth

TRUE, FALSE = ONE, ZERO

# For rules that recurse: definitions that each use the last one twice would double their work at every step.
remembered = lru_cache(maxsize=4096)
DEEPEST = 100  # They leave a deeper formula as it is, which spares the call stack.


@remembered
def can_underflow(x: Node) -> bool:
    """Say whether `x` is a positive amount whose log is known even where the amount rounds to 0."""
    if x.op in (ops.MULTIPLY, ops.DIVIDE, ops.ADD, ops.SQUARE, ops.SQRT) and x.depth <= DEEPEST:
        return all(arg.range.low >= 0 for arg in x.args) and any(map(can_underflow, x.args))
    return x.op in (ops.EXP, ops.INV_LOGIT, ops.PHI) or (x.op is ops.BETWEEN and x.args[0] is ZERO)


def near(anchor: Node, offset: Node) -> Node:
    """Return anchor + offset, in a form from which later differences recover the offset exactly."""
    return offset if anchor is ZERO else apply(ops.NEAR, anchor, offset)


def between(low: Node, high: Node, logit: Node) -> Node:
    """Return low + (high - low) × inv_logit(logit), in a form that keeps the distance to each end."""
    return apply(ops.INV_LOGIT, logit) if low is ZERO and high is ONE else apply(ops.BETWEEN, low, high, logit)


def _is_clamped(x: Node) -> bool:
    """Say whether `x` is the lesser or the greater of two values, one of which has anchors."""
    return x.op in (ops.MINIMUM, ops.MAXIMUM) and any(arg.op in (ops.NEAR, ops.BETWEEN) for arg in x.args)


def _shifted(x: Node, shift: Node) -> Node | None:
    """Return x + shift by moving the anchors of `x`, if it has any and the shift is fixed or cancels one."""
    if x.op is ops.NEAR:
        anchor, offset = x.args
        if shift is negate(anchor):
            return offset
        if not shift.free and not anchor.free:
            tiny = can_underflow(offset) or can_underflow(negate(offset))
            return near(anchor + shift, offset if tiny else offset + apply(ops.SUM_ERROR, anchor, shift))
    if x.op is ops.BETWEEN or (x.op is ops.INV_LOGIT and not x.columns and not shift.columns):
        low, high, logit = x.args if x.op is ops.BETWEEN else (ZERO, ONE, x.args[0])
        if not shift.free or negate(shift) in (low, high):
            return between(low + shift, high + shift, logit)
    if _is_clamped(x) and not shift.free:
        return apply(ops.MINIMUM if x.op is ops.MINIMUM else ops.MAXIMUM, *(arg + shift for arg in x.args))
    return None


def _mirrored(x: Node) -> Node | None:
    """Return -x in a form that has anchors, if `x` has any."""
    if x.op is ops.NEAR:
        return near(negate(x.args[0]), negate(x.args[1]))
    if x.op is ops.BETWEEN:
        return between(negate(x.args[1]), negate(x.args[0]), negate(x.args[2]))
    if _is_clamped(x):
        return apply(ops.MINIMUM if x.op is ops.MAXIMUM else ops.MAXIMUM, *map(negate, x.args))
    return None


def add(a: Node, b: Node) -> Node:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if b.op is ops.NEGATE:
        return subtract(a, b.args[0])
    if a.op is ops.NEGATE:
        return subtract(b, a.args[0])
    for x, shift in ((a, b), (b, a)):
        if (moved := _shifted(x, shift)) is not None:
            return moved
    return apply(ops.ADD, a, b)


def subtract(a: Node, b: Node) -> Node:
    if a is b and a.value is None:
        return ZERO
    if a is ZERO or b is ZERO:
        return a if b is ZERO else negate(b)
    if b.op is ops.NEGATE:
        return add(a, b.args[0])
    if a is ONE and (rest := _complement(b)) is not None:
        return rest
    if a.op is ops.EXP and b is ONE:
        return apply(ops.EXPM1, a.args[0])
    if a.free and (moved_a := _moved(a))[0] is (moved_b := _moved(b))[0]:  # as in the width of uniform(x - 1, x + 1)
        return moved_a[1] - moved_b[1]
    if (moved := _shifted(a, negate(b))) is not None:
        return moved
    if (mirrored := _mirrored(b)) is not None and (moved := _shifted(mirrored, a)) is not None:
        return moved
    return apply(ops.SUBTRACT, a, b)


def _moved(x: Node) -> tuple[Node, Node]:
    """Write a formula as another plus a fixed shift, which may be 0."""
    if x.op in (ops.ADD, ops.SUBTRACT) and not x.args[1].free:
        return x.args[0], x.args[1] if x.op is ops.ADD else negate(x.args[1])
    return (x.args[1], x.args[0]) if x.op is ops.ADD and not x.args[0].free else (x, ZERO)


@remembered
def _complement(p: Node) -> Node | None:
    """Return 1 - p in a form that is still right when p rounds to 1, if there is one."""
    if p.op is ops.INV_LOGIT or p.op is ops.PHI:
        return apply(p.op, negate(p.args[0]))
    if p.op is ops.EXP:
        return negate(apply(ops.EXPM1, p.args[0]))
    if p.op is ops.SUBTRACT and p.args[0] is ONE:
        return p.args[1]
    if p.op is ops.WHERE and p.depth <= DEEPEST:
        return where(p.args[0], 1 - p.args[1], 1 - p.args[2])
    if p.op is ops.DIVIDE and p.args[1].op is ops.ADD and p.args[0] in p.args[1].args:
        first, second = p.args[1].args
        return (second if p.args[0] is first else first) / p.args[1]
    return None


def negate(a: Node) -> Node:
    if a.op is ops.NEGATE:
        return a.args[0]
    if a.op is ops.SUBTRACT:
        return apply(ops.SUBTRACT, a.args[1], a.args[0])
    mirrored = _mirrored(a)
    return apply(ops.NEGATE, a) if mirrored is None else mirrored


def multiply(a: Node, b: Node) -> Node:
    if a is ZERO or b is ZERO:
        return ZERO
    if a is ONE or b is ONE:
        return b if a is ONE else a
    if a.value == -1 or b.value == -1:
        return negate(b if a.value == -1 else a)
    return apply(ops.SQUARE, a) if a is b else apply(ops.MULTIPLY, a, b)


def divide(a: Node, b: Node) -> Node:
    if b.value == -1:
        return negate(a)
    return a if b is ONE or (a is ZERO and b.range.positive) else apply(ops.DIVIDE, a, b)


@remembered
def _is_never_zero(x: Node) -> bool:
    """Say whether `x` is 0 only by underflow. Such a 0 must not cancel an overflow: exp(-800) × 10^400 is not 0."""
    if x.op in (ops.NEGATE, ops.MULTIPLY, ops.DIVIDE) and x.depth <= DEEPEST and all(map(_is_never_zero, x.args)):
        return True
    return x.range.positive or x.range.high < 0


def weigh(weight: Operand, value: Operand) -> Node:
    """Return weight × value, which is 0 at a weight of 0 even if the value is infinite, as in y × log(p)."""
    weight, value = node(weight), node(value)
    bounded = math.isfinite(value.range.low) and math.isfinite(value.range.high)
    if weight.value is not None or _is_never_zero(weight) or bounded:
        return weight * value
    return apply(ops.WEIGH, weight, value)


def is_positive(x: Node) -> Node:
    if x.range.positive or x.range.high <= 0:
        return node(x.range.positive)
    return apply(ops.IS_POSITIVE, x)


def is_nonnegative(x: Node) -> Node:
    if x.range.low >= 0 and not _can_be_nan(x):
        return TRUE
    if x.range.high < 0 or negate(x).range.positive:
        return FALSE
    return apply(ops.IS_NONNEGATIVE, x)


def _can_be_nan(x: Node) -> bool:
    return x.op is ops.SQRT and x.args[0].range.low < 0


def equal(a: Operand, b: Operand) -> Node:
    return both(node(a) >= b, node(a) <= b)


def both(*conditions: Node) -> Node:
    result = TRUE
    for condition in map(truth, conditions):
        if condition is FALSE:
            return FALSE
        if condition is not TRUE and condition is not result:
            result = condition if result is TRUE else apply(ops.AND, result, condition)
    return result


def either(a: Node, b: Node) -> Node:
    a, b = truth(a), truth(b)
    if a is TRUE or b is TRUE:
        return TRUE
    return b if a is FALSE else a if b is FALSE else apply(ops.OR, a, b)


def opposite(condition: Node) -> Node:
    condition = truth(condition)
    return condition.args[0] if condition.op is ops.NOT else apply(ops.NOT, condition)


def where(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    """Return one of two values. The other cannot spoil the result, even if it is NaN."""
    condition, if_true, if_false = truth(condition), node(if_true), node(if_false)
    if condition.value is not None or if_true is if_false:
        return if_false if condition is FALSE else if_true
    return apply(ops.WHERE, condition, if_true, if_false)


def minimum(a: Operand, b: Operand) -> Node:
    a, b = node(a), node(b)
    if a is b or a.range.high <= b.range.low:
        return a
    return b if b.range.high <= a.range.low else apply(ops.MINIMUM, a, b)


def maximum(a: Operand, b: Operand) -> Node:
    a, b = node(a), node(b)
    if a is b or a.range.low >= b.range.high:
        return a
    return b if b.range.low >= a.range.high else apply(ops.MAXIMUM, a, b)
