"""Functions of nodes. `log` does most of the work: it opens up whatever could underflow or overflow."""

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import DEEPEST, can_underflow, remembered, weigh, where
from gridbayes.algebra.node import ONE, ZERO, Node, Operand, apply, node


def log(operand: Operand) -> Node:
    return _log(node(operand))


@remembered
def _log(x: Node) -> Node:
    op, args = x.op, x.args
    if op is ops.EXP:
        return args[0]
    if x.depth > DEEPEST:
        return apply(ops.LOG, x)
    if op is ops.INV_LOGIT:
        return log_inv_logit(args[0])
    if op is ops.PHI:
        return apply(ops.LOG_PHI, args[0])
    if op is ops.WHERE:
        return where(args[0], log(args[1]), log(args[2]))
    if op is ops.NEGATE and args[0].op is ops.EXPM1:
        return apply(ops.LOG1M_EXP, args[0].args[0])
    if not x.free:
        return apply(ops.LOG, x)
    if op is ops.SQUARE:
        return 2 * log(absolute(args[0]))
    if op is ops.SQRT:
        return 0.5 * log(args[0])
    if op is ops.POWER and args[0].range.low >= 0:
        return weigh(args[1], log(args[0]))
    if op in (ops.MULTIPLY, ops.DIVIDE):
        first, second = (arg.range for arg in args)
        if first.positive or second.positive or min(first.low, second.low) >= 0:
            return log(args[0]) + log(args[1]) if op is ops.MULTIPLY else log(args[0]) - log(args[1])
    if op is ops.BETWEEN and args[0] is ZERO:
        return log(args[1]) + log_inv_logit(args[2])
    if op is ops.BETWEEN and args[0].range.low >= 0 and not args[0].range.positive:
        return log_add_exp(log(args[0]), log(args[1] - args[0]) + log_inv_logit(args[2]))
    if op in (ops.ADD, ops.NEAR) and min(arg.range.low for arg in args) >= 0 and any(map(can_underflow, args)):
        return log_add_exp(log(args[0]), log(args[1]))
    if op is ops.ADD and ONE in args:
        return log1p(args[args[0] is ONE])
    if op is ops.SUBTRACT and args[0] is ONE:
        return log1p(-args[1])
    return apply(ops.LOG, x)


def log1p(operand: Operand) -> Node:
    x = node(operand)
    if x.op is ops.EXP:
        return -log_inv_logit(-x.args[0])
    if x.op is ops.NEGATE and (rest := 1 - x.args[0]).op is not ops.SUBTRACT:
        return log(rest)
    if x.op is ops.EXPM1:
        return x.args[0]
    if x.op in (ops.NEAR, ops.BETWEEN) and x.args[0].value == -1:
        return log(1 + x)
    return apply(ops.LOG1P, x)


def log_inv_logit(x: Node) -> Node:
    size = x.args[0] if x.op is ops.NEGATE else x
    if size.op is ops.SUBTRACT:  # a - b and b - a share one gap.
        size = min(size, -size, key=lambda difference: len(difference.args[0].free))
    return apply(ops.NEGATIVE_PART, x) - apply(ops.LOGISTIC_GAP, size)


def log_add_exp(a: Node, b: Node) -> Node:
    return apply(ops.LOG_ADD_EXP, a, b)


def exp(x: Operand) -> Node:
    return apply(ops.EXP, x)


def expm1(x: Operand) -> Node:
    return apply(ops.EXPM1, x)


def square(x: Operand) -> Node:
    return apply(ops.SQUARE, x)


def sqrt(operand: Operand) -> Node:
    x = node(operand)
    return exp(0.5 * x.args[0]) if x.op is ops.EXP else apply(ops.SQRT, x)


def power(base: Node, exponent: Node) -> Node:
    if exponent.value in (0, 1, 2, 0.5):
        return {0: ONE, 1: base, 2: square(base), 0.5: sqrt(base)}[exponent.value]
    if exponent.value is not None and exponent.value < 0:
        return 1 / power(base, -exponent)
    if exponent.value is not None and exponent.value % 2 == 0:
        return power(square(base), exponent / 2)
    if base.free and can_underflow(base):
        return exp(weigh(exponent, log(base)))
    return apply(ops.POWER, base, exponent)


def absolute(x: Node) -> Node:
    if x.range.low >= 0 or x.range.high <= 0:
        return x if x.range.low >= 0 else -x
    if x.op is ops.NEGATE:
        return absolute(x.args[0])
    return apply(ops.ABS, x)


@remembered
def log_size(x: Node) -> Node:
    """Return log |x|, part by part so that it is finite even where `x` overflows."""
    op, args = x.op, x.args
    if x.depth > DEEPEST or not x.free:
        return log(absolute(x))
    if op in (ops.MULTIPLY, ops.WEIGH, ops.DIVIDE):
        first, second = map(log_size, args)
        return first - second if op is ops.DIVIDE else first + second
    if op in (ops.NEGATE, ops.ABS, ops.SQUARE, ops.SQRT):
        return {ops.SQUARE: 2, ops.SQRT: 0.5}.get(op, 1) * log_size(args[0])
    if op is ops.POWER:
        return weigh(args[1], log_size(args[0]))
    if op is ops.WHERE:
        return where(args[0], *map(log_size, args[1:]))
    if op in (ops.ADD, ops.SUBTRACT, ops.NEAR, ops.MINIMUM, ops.MAXIMUM):
        return apply(ops.LOG_SIZE_OF_SUM, x, *map(log_size, args))
    if op is ops.EXPM1:
        return apply(ops.LOG_SIZE_OF_SUM, x, args[0], 0)
    return log(absolute(x))


def sin(x: Operand) -> Node:
    return apply(ops.SIN, x)


def cos(x: Operand) -> Node:
    return apply(ops.COS, x)


def tan(x: Node) -> Node:
    return sin(x) / cos(x)  # As a quotient, its poles are found like any other.


def inv_logit(x: Operand) -> Node:
    return apply(ops.INV_LOGIT, x)


def logit(p: Node) -> Node:
    return p.args[0] if p.op is ops.INV_LOGIT else log(p) - log(1 - p)


def normal_cdf(x: Operand) -> Node:
    return apply(ops.PHI, x)


def lgamma(x: Operand) -> Node:
    return apply(ops.LGAMMA, x)


def floor(x: Operand) -> Node:
    return apply(ops.FLOOR, x)


def ceil(x: Operand) -> Node:
    return -floor(-node(x))
