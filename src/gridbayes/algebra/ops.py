"""The operations that a graph is made of."""

import math
from typing import Any

import numpy as np

from gridbayes.algebra import ranges, special
from gridbayes.algebra.node import NONNEGATIVE, UNIT, Op, Range
from gridbayes.algebra.ranges import rising
from gridbayes.algebra.special import from_scipy

ADD = Op("add", np.add, ranges.of_sum)
SUBTRACT = Op("subtract", np.subtract, ranges.of_difference)
MULTIPLY = Op("multiply", np.multiply, ranges.of_product)
DIVIDE = Op("divide", np.divide, ranges.of_quotient)
NEGATE = Op("negate", np.negative, ranges.of_negative)
WEIGH = Op("weigh", special.weigh, ranges.of_product)
POWER = Op("power", np.power, ranges.of_power)
SQUARE = Op("square", np.square, ranges.of_square)
SQRT = Op("sqrt", np.sqrt, lambda a: rising(np.sqrt)(a) if a.low >= 0 else NONNEGATIVE)
ABS = Op("abs", np.abs, ranges.of_size)
EXP = Op("exp", np.exp, rising(np.exp, positive=True))
EXPM1 = Op("expm1", np.expm1, rising(np.expm1))
LOG = Op("log", np.log, rising(np.log))
LOG1P = Op("log1p", np.log1p, rising(np.log1p))
LOG1M_EXP = Op("log1m_exp", special.log1m_exp, Range(high=0.0))
LOG_ADD_EXP = Op("log_add_exp", special.log_add_exp)
LOG_SIZE_OF_SUM = Op("log_size_of_sum", special.log_size_of_sum)
SIN = Op("sin", np.sin, Range(-1.0, 1.0))
COS = Op("cos", np.cos, Range(-1.0, 1.0))
SINH = Op("sinh", np.sinh)
INV_LOGIT = Op("inv_logit", special.inv_logit, rising(special.inv_logit, positive=True))
PHI = Op("Phi", from_scipy("ndtr"), Range(0.0, 1.0, True))
LOG_PHI = Op("log_Phi", from_scipy("log_ndtr"), Range(high=0.0))
INV_PHI = Op("inv_Phi", from_scipy("ndtri"))
LGAMMA = Op("lgamma", special.lgamma)
DIGAMMA = Op("digamma", from_scipy("digamma"))
FLOOR = Op("floor", np.floor, lambda a: Range(float(np.floor(a.low)), a.high, a.low >= 1))
MINIMUM = Op("min", np.minimum, ranges.of_minimum)
MAXIMUM = Op("max", np.maximum, ranges.of_maximum)

IS_POSITIVE = Op("is_positive", lambda x: np.greater(x, 0), UNIT, logical=True)
IS_NONNEGATIVE = Op("is_nonnegative", lambda x: np.greater_equal(x, 0), UNIT, logical=True)
IS_NAN = Op("is_nan", np.isnan, UNIT, logical=True)
IS_INFINITE = Op("is_infinite", np.isinf, UNIT, logical=True)
AND = Op("and", np.logical_and, UNIT, logical=True, conditions=2)
OR = Op("or", np.logical_or, UNIT, logical=True, conditions=2)
NOT = Op("not", np.logical_not, UNIT, logical=True, conditions=1)
WHERE = Op("where", np.where, lambda _, a, b: ranges.of_either(a, b), conditions=1)

# A parameter's place, kept as anchors and an offset so that its distance from each anchor stays exact.
NEAR = Op("near", np.add, ranges.of_sum)
BETWEEN = Op("between", special.between, ranges.of_between)
SUM_ERROR = Op("sum_error", special.sum_error)

# A formula that is known to be smooth, whatever it is made of. Nothing looks inside it for kinks, poles or waves.
SMOOTH = Op("smooth", np.asarray, lambda known: known)

# The two halves of log(inv_logit(x)) = min(x, 0) - log1p(exp(-|x|)). Each has a kink at 0 and their sum has none,
# so they are not built from MINIMUM and ABS, whose kinks the engine would go looking for.
NEGATIVE_PART = Op("negative_part", lambda x: np.minimum(x, 0.0), Range(high=0.0))
LOGISTIC_GAP = Op("logistic_gap", lambda x: np.log1p(np.exp(np.copysign(x, -1.0))), Range(0.0, math.log(2)))


def _row_sum(rows: Any, weights: Any, term: Any) -> Any:
    return np.sum(special.weigh(special.weigh(rows, weights), term))


def _row_max(rows: Any, term: Any) -> Any:
    return np.max(np.where(rows != 0, term, -np.inf))


# `rows` says how often each row counts.
ROW_SUM = Op(
    "row_sum",
    _row_sum,
    lambda _, weights, term: NONNEGATIVE if min(weights.low, term.low) >= 0 else Range(),
    reduces=True,
)
ROW_MAX = Op("row_max", _row_max, lambda _, term: Range(high=term.high), reduces=True)
