"""Holding answers to the tolerance: refine while they fall short, then warn, or refuse if no digit is left."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from gridbayes.engine.solution import Solution
from gridbayes.errors import AccuracyWarning, LimitError
from gridbayes.estimate import EPSILON, Array, Measured
from gridbayes.work import REFINEMENT_BUDGET, OverBudgetError, TooManyNodesError, metered

Answer = TypeVar("Answer")

# In one-parameter models, a small probability is also right to this share of itself.
SMALL_PROBABILITY_ERROR = 2e-5
HOPELESS = 0.002
SMALLEST_PROBABILITY = 1e-303
# Where work is done far from the user, a list is set here to carry the warnings back.
KEPT_WARNINGS: ContextVar[list[str] | None] = ContextVar("kept_warnings", default=None)


def relative_error(measured: Measured, scale: Array | float) -> float:
    """Return the largest error as a share of `scale`, not counting what is lost in writing a value as a double."""
    value, error = measured
    excess = np.where(np.isnan(value) | (error <= 4 * EPSILON * np.abs(value) + 1e-300), 0.0, error / scale)
    worst = float(excess.max(initial=0.0))
    return math.inf if math.isnan(worst) else worst


def probability_error(measured: Measured, tolerance: float, relative: bool) -> float:
    if not relative:
        return relative_error(measured, 1.0)
    floor = np.maximum(measured.value, SMALLEST_PROBABILITY) * (SMALL_PROBABILITY_ERROR / tolerance)
    # Falling short of the relative aim is worth refining for, but leaves the answer good to many digits.
    return max(relative_error(measured, 1.0), min(relative_error(measured, floor), 1e-2 + 2 * tolerance))


def settled(solution: Solution, tolerance: float, what: str, ask: Callable[[Solution], tuple[Answer, float]]) -> Answer:
    """Return what `ask` gives for the first solution that brings its relative error within the tolerance."""
    least, obstacle = math.inf, solution.obstacle
    untried: Solution | None = solution
    with np.errstate(all="ignore"), metered(what) as meter, suppress(OverBudgetError):
        while untried is not None:
            try:
                answer, error = ask(untried)
            except TooManyNodesError:
                untried = untried.instead
                continue
            # No refinement mends an answer such as a median in the empty gap between two equal peaks.
            stuck = untried.costly and max(HOPELESS, 30 * tolerance) < 0.7 * least < error
            # If a finer rule admits to more error, it has seen something that the coarser one missed.
            if error <= least or (untried.costly and error < math.inf and obstacle == untried.obstacle):
                best, least, obstacle = answer, error, untried.obstacle
            meter.limit = REFINEMENT_BUDGET
            stuck = stuck or untried.gives_way_at(error)
            untried = None if least <= tolerance else untried.instead if stuck else untried.finer
    if least > 0.5:
        raise LimitError(f"No digit of {what} can be trusted: {obstacle}.")
    if least > tolerance:
        warn(f"The error of {what} is above the tolerance of {tolerance:g}: {obstacle}.")
    return best


@contextmanager
def kept_warnings() -> Iterator[list[str]]:
    """Gather this thread's warnings in a list. `warnings.catch_warnings` would silence every other thread too."""
    token = KEPT_WARNINGS.set(kept := list[str]())
    try:
        yield kept
    finally:
        KEPT_WARNINGS.reset(token)


def warn(message: str) -> None:
    """Warn in the name of the user's own line of code."""
    if (kept := KEPT_WARNINGS.get()) is not None:
        kept.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(("gridbayes.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, AccuracyWarning, stacklevel=level)
