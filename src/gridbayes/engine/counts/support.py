"""Where discrete parameters can have mass: their limits, and a search of those by branch and bound.

A scan along each axis misses values that lie past a gap, or that are possible only together, as under `a * b == 12`.
Bounds from interval arithmetic do not.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import where
from gridbayes.algebra.enclosure import Interval, can_enclose, enclose
from gridbayes.algebra.node import INFINITY, Node, in_order, node
from gridbayes.algebra.program import compiled, evaluate
from gridbayes.engine.ceiling import HUGE, bounded_above, ceiling_of, cost_of
from gridbayes.engine.lines.line import cleaned, sum_and_size
from gridbayes.estimate import Array
from gridbayes.model.inputs import Inputs
from gridbayes.model.space import Axis, Space
from gridbayes.work import spend

LAST_WHOLE = 2.0**53  # Past this, doubles skip whole numbers.
FEWEST_BOXES, BOXES_AT_ONCE = 256, 8192
MOST_KEPT = 16_384
ALL_DOUBLES = 760.0  # a fall in log density past which every probability is 0
BUDGET = 3e8  # operations on array elements
BOX_COST, ROUND_COST = 300, 300_000


class Domain(NamedTuple):
    """An axis's bounds, and its values unless they are all the whole numbers between those."""

    low: float
    high: float
    values: Array | None


def domains_of(axes: Sequence[Axis], inputs: Inputs) -> list[Domain]:
    """Return each axis's domain. A bound that moves with earlier parameters counts at its loosest."""
    domains, box = [], dict[Node, Interval]()
    for axis in axes:
        distribution, known = axis.parameter.prior.distribution, axis.coordinate.range
        if (options := getattr(distribution, "values", None)) is not None:
            (values,) = evaluate((options,), inputs)
            domain = Domain(values[0], values[-1], values)
        else:
            lowest, highest = enclose(distribution.support(), box)
            ends = [axis.low, axis.high, *(x if not x.free else node(np.nan) for x in (lowest.low, highest.high))]
            low, high, *moving = evaluate(ends, inputs)
            low, high = np.fmax(low, moving[0]), np.fmin(high, moving[1])
            # One value wider, in case rounding moved a bound that the data implies. The conditions decide in the end.
            low, high = np.ceil(low - 1e-9 * abs(low)), np.floor(high + 1e-9 * abs(high))
            domain = Domain(max(low, known.low), min(high, known.high), None)
        domains.append(domain)
        box[axis.coordinate] = Interval(node(domain.low), node(domain.high))
    return domains


class Survey(NamedTuple):
    """Cells that may matter, with a row for each axis, and a bound on the log mass of the boxes that were set aside.

    Attributes:
        complete: Whether the cells' bounding box is sure to hold all that matter.
        exhaustive: Whether these are the only cells that are possible at all.
    """

    cells: Array
    log_rest: float
    complete: bool
    exhaustive: bool


@lru_cache(maxsize=128)
def may_have_gaps(space: Space) -> bool:
    """Say whether a term of the density jumps by a condition on the discrete parameters, or by their rounding."""
    leaves = {axis.coordinate for axis in space.axes if axis.parameter.discrete}
    parts = in_order(space.terms, lambda part: not part.free.isdisjoint(leaves))
    return any((part.logical or part.op is ops.FLOOR) and not part.free.isdisjoint(leaves) for part in parts)


def survey(space: Space, domains: Sequence[Domain], inputs: Inputs, depth: float) -> Survey:
    """Return the cells within `depth` of the highest or, where they are many, enough to mark out their bounding box.

    A term that has continuous parameters too says only which cells are impossible, so the rest are all kept.
    """
    discrete = tuple(axis.coordinate for axis in space.axes if axis.parameter.discrete)
    continuous = tuple(axis.coordinate for axis in space.axes if not axis.parameter.discrete)
    terms = tuple(
        x if not continuous or (x.free.isdisjoint(continuous) and can_enclose([x])) else where(x > -HUGE, 0, -INFINITY)
        for x in space.terms
    )
    ceiling = ceiling_of(terms, space.allowed, (*discrete, *continuous)).bind(inputs)
    density = None if continuous else compiled((*sum_and_size(terms), space.allowed), discrete).bind(inputs)
    cost, depth = BOX_COST + cost_of(ceiling), ALL_DOUBLES if continuous else depth

    def values_at(index: Array) -> Array:
        rows = zip(index, domains, strict=True)
        return np.array([x if own.values is None else own.values[x.astype(np.intp)] for x, own in rows])

    def bound(low: Array, high: Array) -> Array:
        spend(low.shape[1] * cost)
        wide = np.full((len(continuous), low.shape[1]), np.inf)
        return bounded_above(ceiling, np.vstack([values_at(low), -wide]), np.vstack([values_at(high), wide]))

    def height(cells: Array) -> Array:
        if density is None:
            return bound(cells, cells)
        return cleaned(*np.broadcast_arrays(*density(*values_at(cells)), cells[0])[:3])[0]

    ends = [(x.low, x.high) if x.values is None else (0, len(x.values) - 1) for x in domains]
    low, high = np.clip(np.array(ends, dtype=float), 2 - LAST_WHOLE, LAST_WHOLE - 2).T[:, :, None]
    size, log_rest, work, top, crowded = len(discrete), -np.inf, 0.0, -np.inf, False
    waiting, cells = np.empty((2 * size + 1, 0)), np.empty((size + 1, 0))  # The last row has each one's bound.
    while low.size and work < BUDGET:
        middle = np.clip(np.floor(np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)), low, high)
        heights, single = height(middle), (low == high).all(axis=0)
        top = max(top, heights.max())
        cells = np.hstack([cells, np.vstack([middle, heights])[:, single | crowded]])
        waiting = np.hstack([waiting, np.vstack([low, high, bound(low, high)])[:, ~single]])
        low, high, most = waiting[:size], waiting[size:-1], waiting[-1]
        log_mass, light = most + np.log(high - low + 1).sum(axis=0), cells[-1] <= top - depth
        done = log_mass <= top - depth
        log_rest = np.logaddexp.reduce(np.append(log_mass[done], cells[-1, light]), initial=log_rest)
        cells, crowded = cells[:, ~light], crowded or max((~light).sum(), (~done).sum()) > MOST_KEPT
        if crowded and cells.size:
            extremes = [*cells.argmin(axis=1), *cells.argmax(axis=1)]
            cells = cells[:, np.union1d(extremes, np.argsort(-cells[-1])[: MOST_KEPT // 16])]
            # What lies within the bounding box will be listed, and matters here only if it could raise the top.
            inside = (low >= cells[:-1].min(axis=1)[:, None]) & (high <= cells[:-1].max(axis=1)[:, None])
            done |= inside.all(axis=0) & (most < top + depth)
        order = np.flatnonzero(~done)[np.argsort(-log_mass[~done], kind="stable")]
        now, waiting = order[:BOXES_AT_ONCE], waiting[:, order[BOXES_AT_ONCE:]]
        low, high = _halved(low[:, now], high[:, now])
        while 0 < low.shape[1] < FEWEST_BOXES and (high > low).any():
            low, high = _halved(low, high)
        work += ROUND_COST + 2 * cost * low.shape[1]
    complete = low.size == 0
    exhaustive = complete and not crowded and log_rest == -np.inf
    return Survey(values_at(cells[:-1]), -np.inf if continuous else float(log_rest), complete, exhaustive)


def _halved(low: Array, high: Array) -> tuple[Array, Array]:
    """Split each box across its widest side. Sides are measured in logs, so that endless ones shrink quickly."""
    boxes, spans = np.arange(low.shape[1]), np.arcsinh(high) - np.arcsinh(low)
    axis = np.where(high > low, spans, -1.0).argmax(axis=0)
    first, last = low[axis, boxes], high[axis, boxes]
    cut = np.where(spans[axis, boxes] > 1, np.sinh((np.arcsinh(first) + np.arcsinh(last)) / 2), (first + last) / 2)
    cut = np.clip(np.floor(cut), first, last - 1)
    lower_high, upper_low = high.copy(), low.copy()
    lower_high[axis, boxes], upper_low[axis, boxes] = cut, cut + 1
    whole = last == first
    return np.hstack([low, upper_low[:, ~whole]]), np.hstack([np.where(whole, high, lower_high), high[:, ~whole]])
