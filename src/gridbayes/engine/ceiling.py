"""An upper bound on a log density over boxes, for the searches that rule mass out."""

from functools import lru_cache

import numpy as np

from gridbayes.algebra.enclosure import Interval, enclose
from gridbayes.algebra.node import ZERO, Node, Op, apply, variable
from gridbayes.algebra.program import Bound, Program, compiled
from gridbayes.estimate import Array

# Where a term's bound is NaN, as inf - inf is, the term's own range still holds.
_KNOWN_MINIMUM = Op("known_minimum", np.fmin)
HUGE = 1e300  # A term that may be infinite must not cancel one that is surely -inf.


@lru_cache(maxsize=128)
def ceiling_of(terms: tuple[Node, ...], allowed: Node, axes: tuple[Node, ...], held: tuple[Node, ...] = ()) -> Program:
    """Return the program from boxes' low corners, their high corners and `held`, for `bounded_above`."""
    box = {x: Interval(*(variable(f"{side}\n{x.name}", x.range) for side in ("low", "high"))) for x in axes}
    possible, *bounds = enclose((allowed, *terms), box)
    highs = (apply(_KNOWN_MINIMUM, x.high, min(term.range.high, HUGE)) for x, term in zip(bounds, terms, strict=True))
    lows, tops = zip(*box.values(), strict=True)
    return compiled((sum(highs, ZERO), possible.high), (*lows, *tops, *held))


def bounded_above(ceiling: Bound, low: Array, high: Array, *held: Array) -> Array:
    """Return the most that the log density can be in each box. Corners have a row for each axis."""
    most, possible = ceiling(*low, *high, *held)
    return np.broadcast_to(np.where(possible != 0, most, -np.inf), low.shape[1:]).copy()


def cost_of(ceiling: Bound) -> int:
    """Return the operations that one box takes."""
    return len(ceiling.steps.calls) + sum(x.rows * len(x.loop.quick.calls) for x in ceiling.loops)
