"""Draws of one block of parameters, in the way that suits how it was solved."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gridbayes.algebra.node import Node
from gridbayes.engine.counts.cells import Cells
from gridbayes.engine.counts.lumps import Lumped
from gridbayes.engine.fields.collapsed import Collapsed
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.nested import Nested, solve_lines
from gridbayes.engine.fields.netted import Netted
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.single import Single
from gridbayes.engine.solution import Solution
from gridbayes.estimate import Array
from gridbayes.posterior.draws.lines import on_panels
from gridbayes.posterior.draws.rejection import Envelope
from gridbayes.posterior.solver import Solver
from gridbayes.work import TooManyNodesError

AT_ONCE = 65_536
# A lump's nodes resolve it, so that between them it cannot rise this far above the highest.
LUMP_MARGIN = np.log(1.5)


def of_solver(solver: Solver, n: int, random: Generator) -> dict[Node, Array]:
    """Return draws of every parameter that a solver has. Its blocks are independent."""
    drawn: dict[Node, Array] = {}
    for block in solver.blocks:
        rows = _of_solution(solver.solved(block), n, random)
        drawn |= zip((parameter.leaf for parameter in block.parameters), rows, strict=True)
    return drawn


def _of_solution(solution: Solution | None, n: int, random: Generator) -> Array:
    """Return a row of draws for each of a block's parameters."""
    match solution:
        case Single():
            member, places = np.zeros(n, dtype=np.intp), tuple(solution.space.places.values())
            u = on_panels(solution.panels, member, random.random(n))
            return np.array(solution.panels.line.values(places, member, u))
        case Cells():
            cell = random.choice(len(solution.weights), n, p=solution.weights)
            return np.array([values[cell] for values in solution.listing.values], dtype=np.float64)
        case Lumped():
            return _until_enough(lambda count: _within_lumps(solution, count, random), n, AT_ONCE)
        case Nested() | Collapsed():
            nested = solution.without_noise if isinstance(solution, Collapsed) else solution
            at_once = AT_ONCE // 16 ** (len(nested.field.axes) - 1)
            return _until_enough(lambda count: _axis_by_axis(nested, solution.field, count, random), n, at_once)
        case Netted():
            try:
                return Envelope(solution).draw(n, random)
            except TooManyNodesError:
                return _of_solution(solution.instead, n, random)
    raise TooManyNodesError


def _until_enough(attempt: Callable[[int], Array], n: int, at_once: int) -> Array:
    """Return `n` draws, from attempts that may each give fewer than they are asked for."""
    parts, missing = [], n
    while missing:
        parts.append(attempt(min(missing, at_once)))
        missing -= parts[-1].shape[1]
    return np.hstack(parts)


def _within_lumps(solution: Lumped, count: int, random: Generator) -> Array:
    """Draw by rejection, under a step that covers each run of values."""
    table = solution.table
    top = table.height.max(axis=1) + LUMP_MARGIN
    lump = _pick(top + np.log(table.counts), count, random)
    values = table.nodes[lump, 0] + random.integers(table.counts[lump].astype(np.int64))
    height, _ = solution.line.log_density(np.zeros(count, dtype=np.intp), values)
    kept: Array = values[(values <= solution.limits[1]) & (height + random.exponential(size=count) > top[lump])]
    return kept[None]


def _axis_by_axis(solution: Nested, whole: Field, count: int, random: Generator) -> Array:
    """Draw the discrete parameters, and then each continuous one given those before it. `whole` may add noises."""
    field, effort = solution.field, Effort(0.1 * solution.tolerance, most_panels=solution.effort.most_panels)
    panels = solution._tower(solution._natural)
    cell = _pick(panels.log_total, count, random)
    held = {leaf: values[cell] for leaf, values in field.cells.items()}
    held[field.coordinates[0]] = on_panels(panels, cell, random.random(count))
    for axis in range(1, len(field.axes)):
        panels = solve_lines(field, field.axes[axis:], held, effort)
        # Within the tolerance of an edge, a draw can fall where the next axis has no mass.
        alive = np.flatnonzero(panels.log_total > -np.inf)
        cell, held = cell[alive], {leaf: values[alive] for leaf, values in held.items()}
        held[field.coordinates[axis]] = on_panels(panels, alive, random.random(len(alive)))
    u = [held[x] if x in held else random.standard_normal(len(cell)) for x in whole.coordinates]
    return np.array(whole.values(tuple(whole.space.places.values()), cell, u))


def _pick(log_weights: Array, count: int, random: Generator) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return random.choice(len(weights), count, p=weights / weights.sum())
