"""Reading a formula's shape: its slope, where it is zero, and where it jumps or bends."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import weigh, where
from gridbayes.algebra.functions import (
    absolute,
    cos,
    exp,
    expm1,
    inv_logit,
    log,
    log1p,
    logit,
    power,
    sin,
    sqrt,
    square,
)
from gridbayes.algebra.node import AS_NUMBER, ONE, ZERO, Node, Op, apply, in_order, node
from gridbayes.algebra.substitute import rebuilt
from gridbayes.algebra.thresholds import DISTANCES, WEIGHT_ON_SIDE, margin_of
from gridbayes.estimate import EPSILON

_NOWHERE = node(math.nan)


def _normal_density(x: Node) -> Node:
    return exp(-0.5 * square(x) - 0.5 * math.log(2 * math.pi))


def _logistic_density(x: Node) -> Node:
    return inv_logit(x) * inv_logit(-x)


# The slope of a result with respect to each argument, from the result and the arguments.
_SLOPES: dict[Op, Callable[..., tuple[Node | float, ...]]] = {
    ops.ADD: lambda y, a, b: (1, 1),
    ops.NEAR: lambda y, a, b: (1, 1),
    ops.SUBTRACT: lambda y, a, b: (1, -1),
    ops.NEGATE: lambda y, a: (-1,),
    ops.SMOOTH: lambda y, a: (1,),
    ops.MULTIPLY: lambda y, a, b: (b, a),
    ops.WEIGH: lambda y, a, b: (b, a),
    ops.DIVIDE: lambda y, a, b: (1 / b, -(y / b)),
    ops.POWER: lambda y, a, b: (b * power(a, b - 1), y * log(a)),
    ops.SQUARE: lambda y, a: (2 * a,),
    ops.SQRT: lambda y, a: (0.5 / y,),
    ops.ABS: lambda y, a: (where(a > 0, 1, -1),),
    ops.EXP: lambda y, a: (y,),
    ops.EXPM1: lambda y, a: (exp(a),),
    ops.LOG: lambda y, a: (1 / a,),
    ops.LOG1P: lambda y, a: (1 / (1 + a),),
    ops.LOG1M_EXP: lambda y, a: (-exp(a - y),),
    ops.LOG_ADD_EXP: lambda y, a, b: (exp(a - y), exp(b - y)),
    ops.SIN: lambda y, a: (cos(a),),
    ops.COS: lambda y, a: (-sin(a),),
    ops.SINH: lambda y, a: (sqrt(1 + square(y)),),
    ops.INV_LOGIT: lambda y, a: (_logistic_density(a),),
    ops.BETWEEN: lambda y, low, high, a: (inv_logit(-a), inv_logit(a), (high - low) * _logistic_density(a)),
    ops.PHI: lambda y, a: (_normal_density(a),),
    ops.LOG_PHI: lambda y, a: (exp(log(_normal_density(a)) - y),),
    ops.LGAMMA: lambda y, a: (apply(ops.DIGAMMA, a),),
    ops.FLOOR: lambda y, a: (0,),
    ops.NEGATIVE_PART: lambda y, a: (where(a > 0, 0, where(a < 0, 1, 0.5)),),
    ops.LOGISTIC_GAP: lambda y, a: (where(a > 0, -inv_logit(-a), where(a < 0, inv_logit(a), 0)),),
    AS_NUMBER: lambda y, a: (0,),
}


def _of_the_chosen(extreme: Node, options: list[Node]) -> Node:
    """Return the option that goes with whichever argument a minimum or a maximum takes."""
    first, second = extreme.args if extreme.op is ops.MAXIMUM else extreme.args[::-1]
    return where(first > second, *options)


@lru_cache(maxsize=256)
def slope(formula: Node, x: Node) -> Node:
    """Return the derivative with respect to the variable `x`. A jump counts for nothing."""
    slopes = {x: ONE}
    for part in in_order([formula], lambda candidate: x in candidate.free and not candidate.logical):
        if part is x or x not in part.free or part.op is None or part.logical:
            continue
        inner = [slopes.get(arg, ZERO) for arg in part.args]
        if part.op is ops.WHERE:
            slopes[part] = where(part.args[0], inner[1], inner[2])
        elif part.op is ops.ROW_SUM:
            slopes[part] = ZERO if inner[2] is ZERO else rebuilt(ops.ROW_SUM, *part.args[:2], inner[2])
        elif part.op in (ops.MINIMUM, ops.MAXIMUM):
            slopes[part] = _of_the_chosen(part, inner)
        elif part.op in _SLOPES:
            outer = _SLOPES[part.op](part, *part.args)
            slopes[part] = sum((weigh(change, rate) for change, rate in zip(inner, outer, strict=True)), ZERO)
        else:
            slopes[part] = _NOWHERE
    return slopes.get(formula, ZERO)


@lru_cache(maxsize=256)
def rounding(formula: Node) -> Node:
    """Return a bound on the rounding error of a formula, counting that of its variables. Data is taken as exact."""
    errors: dict[Node, Node] = {}
    for part in in_order(
        [formula], lambda candidate: not (candidate.logical or (candidate.op and candidate.op.reduces))
    ):
        inner = [errors.get(arg, ZERO) for arg in part.args]
        if part.logical or part.op is AS_NUMBER or (part.op is None and not part.free):
            errors[part] = ZERO
        elif part.op is ops.WHERE:
            errors[part] = where(part.args[0], inner[1], inner[2])
        elif part.op in (ops.MINIMUM, ops.MAXIMUM):
            errors[part] = _of_the_chosen(part, inner)
        elif part.op in (ops.NEGATE, ops.ABS, ops.SUM_ERROR):
            errors[part] = sum(inner, ZERO)
        elif part.op is ops.ROW_MAX and not part.free:
            errors[part] = apply(ops.ROW_MAX, part.args[0], rounding(part.args[1]))
        elif part.op in (ops.ADD, ops.SUBTRACT) and not part.free:  # Sums of data are often exact, and are done once.
            first, second = part.args
            lost = apply(ops.SUM_ERROR, first, second if part.op is ops.ADD else -second)
            errors[part] = sum(inner, absolute(lost))
        elif part.op is ops.NEAR:  # An anchor's own rounding is carried in the offset.
            errors[part] = inner[1] + (inner[0] if part.args[0].free else ZERO) + EPSILON * absolute(part)
        else:
            rates = _SLOPES[part.op](part, *part.args) if part.op in _SLOPES else [1] * len(inner)
            passed = (weigh(error, absolute(node(rate))) for error, rate in zip(inner, rates, strict=True))
            errors[part] = sum(passed, (2 if part.op else 4) * EPSILON * absolute(part))
    return errors[formula]


def _both_signs(size: Node) -> list[Node]:
    size = where(size >= 0, size, _NOWHERE)
    return [-size, size]


# The values of the argument at `position` that give the result y.
_INVERSES: dict[tuple[Op, int], Callable[..., list[Node]]] = {
    (ops.NEGATE, 0): lambda y, a: [-y],
    (ops.SUBTRACT, 0): lambda y, a, b: [y + b],
    (ops.SUBTRACT, 1): lambda y, a, b: [a - y],
    (ops.DIVIDE, 0): lambda y, a, b: [y * b],
    (ops.DIVIDE, 1): lambda y, a, b: [a / y],
    (ops.POWER, 0): lambda y, a, b: _both_signs(power(apply(ops.ABS, y), 1 / b)),
    (ops.POWER, 1): lambda y, a, b: [log(y) / log(a)],
    (ops.SQUARE, 0): lambda y, a: _both_signs(sqrt(y)),
    (ops.ABS, 0): lambda y, a: _both_signs(y),
    (ops.SQRT, 0): lambda y, a: [square(y)],
    (ops.EXP, 0): lambda y, a: [log(y)],
    (ops.EXPM1, 0): lambda y, a: [log1p(y)],
    (ops.LOG, 0): lambda y, a: [exp(y)],
    (ops.LOG1P, 0): lambda y, a: [expm1(y)],
    (ops.INV_LOGIT, 0): lambda y, a: [logit(y)],
    (ops.PHI, 0): lambda y, a: [apply(ops.INV_PHI, y)],
    (ops.BETWEEN, 2): lambda y, low, high, a: [log(y - low) - log(high - y)],
    **{(op, 0): lambda y, a, b: [y - b] for op in (ops.ADD, ops.NEAR)},
    **{(op, 1): lambda y, a, b: [y - a] for op in (ops.ADD, ops.NEAR)},
    **{(op, 0): lambda y, a, b: [y / b] for op in (ops.MULTIPLY, ops.WEIGH)},
    **{(op, 1): lambda y, a, b: [y / a] for op in (ops.MULTIPLY, ops.WEIGH)},
}
MAX_BRANCHES = 8


@lru_cache(maxsize=1024)
def zeros(formula: Node, x: Node) -> tuple[Node, ...] | None:
    """Return formulas for every `x` at which `formula` is 0, or None if there are none in closed form.

    Some may be NaN or spurious, so callers test each side of a zero rather than trust it.
    """
    targets = [ZERO]
    while formula is not x:
        carriers = [position for position, arg in enumerate(formula.args) if x in arg.free]
        if len(carriers) == 1 and formula.op is not None and (formula.op, carriers[0]) in _INVERSES:
            inverse = _INVERSES[formula.op, carriers[0]]
            targets = [found for target in targets for found in inverse(target, *formula.args)]
            formula = formula.args[carriers[0]]
        elif (line := straight_line(formula, x)) is not None:
            core, gradient, intercept = line
            targets, formula = [(target - intercept) / gradient for target in targets], core
        else:
            return None
        if len(targets) > MAX_BRANCHES:
            return None
    return tuple(dict.fromkeys(targets))


def straight_line(formula: Node, x: Node) -> tuple[Node, Node, Node] | None:
    """Write `formula` as gradient × core + intercept, where only the core has `x`. Return the three, or None."""

    def is_linear(part: Node) -> bool:
        carriers = [x in arg.free for arg in part.args]
        return any(carriers) and (
            part.op in (ops.ADD, ops.SUBTRACT, ops.NEGATE, ops.NEAR)
            or (part.op in (ops.MULTIPLY, ops.WEIGH) and not all(carriers))
            or (part.op is ops.DIVIDE and not carriers[1])
        )

    parts = in_order([formula], is_linear)
    cores = [part for part in parts if x in part.free and not is_linear(part)]
    if len(cores) != 1 or (cores[0] is formula and formula is not x):
        return None
    lines = {cores[0]: (ONE, ZERO)}
    for part in filter(is_linear, parts):
        (a, a0), (b, b0) = (lines.get(arg, (ZERO, arg)) for arg in (part.args[0], part.args[-1]))
        if part.op in (ops.ADD, ops.NEAR):
            lines[part] = a + b, a0 + b0
        elif part.op is ops.SUBTRACT:
            lines[part] = a - b, a0 - b0
        elif part.op is ops.NEGATE:
            lines[part] = -a, -a0
        elif part.op is ops.DIVIDE:
            lines[part] = a / b0, a0 / b0
        else:
            lines[part] = a * b0 + a0 * b, a0 * b0
    return cores[0], *lines[formula]


def _exposed(formulas: Iterable[Node], x: Node) -> list[Node]:
    """Return the parts of formulas that may give them features as `x` moves, inner ones first."""
    return in_order(formulas, lambda candidate: x in candidate.free and candidate.op is not ops.SMOOTH)


def switches(formulas: Iterable[Node], x: Node) -> list[Node]:
    """Return the formulas whose zeros are where `formulas` jump, bend or blow up as `x` moves, inner ones first."""
    found = []
    for part in _exposed(formulas, x):
        if part.op in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE, ops.ABS):
            found.append(part.args[0])
        elif part.op in (ops.MINIMUM, ops.MAXIMUM):
            found.append(part.args[0] - part.args[1])
        elif part.op in (DISTANCES, WEIGHT_ON_SIDE):
            found.append(margin_of(part))
        elif part.op in (ops.DIVIDE, ops.LOG, ops.SQRT, ops.POWER):
            argument = part.args[part.op is ops.DIVIDE]
            found += [] if argument.range.positive else [argument]
    # A switch that feels `x` only through conditions changes at their zeros, which are listed already.
    gliding = {x}
    for part in in_order(found, lambda candidate: x in candidate.free):
        if not part.logical and not gliding.isdisjoint(part.args):
            gliding.add(part)
    return [switch for switch in dict.fromkeys(found) if switch in gliding]


def squared(formulas: Iterable[Node], x: Node) -> list[Node]:
    """Return the formulas in `x` that `formulas` square. Their zeros are where a term has a peak of its own."""
    parts = _exposed(formulas, x)
    return [part.args[0] for part in parts if part.op is ops.SQUARE and x in part.free]


def waves(formulas: Iterable[Node], x: Node) -> list[Node]:
    parts = _exposed(formulas, x)
    return [part for part in parts if part.op in (ops.SIN, ops.COS) and x in part.free]
