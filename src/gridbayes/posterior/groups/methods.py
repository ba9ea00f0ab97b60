"""Ways of answering for many members at once, tried in turn until each member's answer is within the tolerance."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gridbayes.engine.batches.bells import Bells
from gridbayes.engine.lines.single import Single
from gridbayes.estimate import EPSILON, Array, Indices, Mask, Measured
from gridbayes.work import OverBudgetError, in_parallel, metered

if TYPE_CHECKING:
    from gridbayes.posterior.groups.batch import Lines

QUICK_RUN = 3500
PANEL_RUN = 512
# Where each point is an integral, panels get this much work for a member before it is left to a fit of its own.
FOLDED_RUN, FOLDED_BUDGET = 32, 5e7

# Values and errors, with a row for each number and a column for each member, and the errors that are allowed.
# An error below 0 passes any test.
Found = tuple[Array, Array, Array | float]


class Method(NamedTuple):
    """`solve` records what it finds for some members, of which it takes `run` at a time."""

    run: int
    solve: Callable[[Indices, "Ledger"], None]


class Ledger:
    """`count` numbers for each member, and which members have theirs."""

    def __init__(self, count: int, size: int) -> None:
        (self.value, self.error), self.done = np.zeros((2, count, size)), np.zeros(size, dtype=bool)

    def record(self, members: Indices, found: Found, sound: Mask | bool = True) -> Mask:
        """Keep the answers that are good enough, and say which those are."""
        value, error, allowed = found
        good = ((error <= allowed + 4 * EPSILON * np.abs(value)) | (error < 0)).all(axis=0) & sound
        members = members[good]
        self.value[:, members], self.error[:, members], self.done[members] = (
            value[:, good],
            np.abs(error[:, good]),
            True,
        )
        return np.asarray(good)

    def filled(self, methods: Iterable[Method]) -> Self:
        with np.errstate(all="ignore"):
            for run, solve in methods:
                left = np.flatnonzero(~self.done)
                runs = np.array_split(left, math.ceil(len(left) / run)) if len(left) else []
                in_parallel(lambda members, solve=solve: solve(members, self), runs, least=3)  # type: ignore[misc]
        return self


def on_grids(lines: "Lines", ask: Callable[[Bells], Found]) -> list[Method]:
    """Return the methods of even grids, if they suit."""

    def solve(parts: Callable[[Indices], list[Bells]], members: Indices, ledger: Ledger) -> None:
        for part in parts(members):
            ledger.record(own := members[part.members], ask(part), lines.is_whole(own, part.log_mass))

    ways: list[Callable[[Indices], list[Bells]]] = [lines.quickly]
    ways += [partial(lines.on_grids, share=2e-4, first=first) for first in range(1, len(lines.grids))]
    return [Method(QUICK_RUN, partial(solve, parts)) for parts in ways] * lines.has_one_peak


def on_panels(lines: "Lines", ask: Callable[[Single], Found]) -> Method:
    def solve(members: Indices, ledger: Ledger) -> None:
        first, kept = lines.on_panels(members)
        solution: Single | None = first
        while solution and len(kept):
            short = np.flatnonzero(~ledger.record(members[kept], ask(solution)))
            kept = kept[short]
            refinable = len(kept) and not (lines.line.smooth_errors and solution is not first)
            solution = Single(lines.space, solution.panels.take(short), solution.effort).finer if refinable else None

    def within_reason(members: Indices, ledger: Ledger) -> None:
        with metered("integrating groups") as meter, suppress(OverBudgetError):
            meter.limit = FOLDED_BUDGET * (len(members) + 3)
            solve(members, ledger)

    return Method(FOLDED_RUN, within_reason) if lines.line.smooth_errors else Method(PANEL_RUN, solve)


def one_row(found: Measured, allowed: float) -> Found:
    return found.value[None], found.error[None], allowed


def mass_methods(lines: "Lines", allowed: float) -> list[Method]:
    quick = on_grids(lines, lambda part: one_row(part.log_mass, allowed))
    return [*quick, on_panels(lines, lambda found: one_row(found.log_mass, allowed))]
