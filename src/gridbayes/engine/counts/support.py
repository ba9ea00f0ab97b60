"""Where discrete parameters can have mass: their limits, and a search of those by branch and bound.

A scan along each axis misses values that lie past a gap, or that are possible only together, as under `a * b == 12`.
Bounds from interval arithmetic do not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridbayes.algebra.enclosure import Interval, enclose
from gridbayes.algebra.node import Node, node
from gridbayes.algebra.program import compiled, evaluate
from gridbayes.engine.ceiling import bounded_above, ceiling_of
from gridbayes.estimate import Array
from gridbayes.model.inputs import Inputs
from gridbayes.model.space import Axis
from gridbayes.work import spend

LAST_WHOLE = 2.0**53  # Past this, doubles skip whole numbers.
BOXES_AT_ONCE = 16_384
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
    """Cells that may matter, with a row for each axis, and a bound on the log mass of all others.

    If it is not `complete`, the work ran out, and the cells are only the best that were seen.
    """

    cells: Array
    log_rest: float
    complete: bool


def survey(
    axes: Sequence[Axis], domains: Sequence[Domain], terms: tuple[Node, ...], allowed: Node, inputs: Inputs, depth: float
) -> Survey:
    """Return cells whose bounding box holds every cell within `depth` of the highest, by a density in the axes alone."""
    ceiling = ceiling_of(terms, allowed, tuple(axis.coordinate for axis in axes)).bind(inputs)
    cost = BOX_COST + len(ceiling.steps.calls) + sum(x.rows * len(x.loop.quick.calls) for x in ceiling.loops)

    def values_at(index: Array) -> Array:
        rows = zip(index, domains, strict=True)
        return np.array([x if own.values is None else own.values[x.astype(np.intp)] for x, own in rows])

    def bound(low: Array, high: Array) -> Array:
        spend(low.shape[1] * cost)
        return bounded_above(ceiling, values_at(low), values_at(high))

    ends = [(x.low, x.high) if x.values is None else (0, len(x.values) - 1) for x in domains]
    low, high = np.clip(np.array(ends, dtype=float), 2 - LAST_WHOLE, LAST_WHOLE - 2).T[:, :, None]
    waiting, cells, heights = np.empty((2 * len(axes) + 1, 0)), np.empty((len(axes), 0)), np.empty(0)
    log_rest, work = -np.inf, 0.0
    while low.size and work < BUDGET:
        middle = np.clip(np.floor(np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)), low, high)
        # The bound on a single cell is its height.
        cells, heights = np.hstack([cells, middle]), np.append(heights, bound(middle, middle))
        floor = heights.max(initial=-np.inf) - depth
        cells, heights = cells[:, heights > floor], heights[heights > floor]
        if len(heights):  # Only the cells on the bounding box, and the highest, are needed.
            extremes = np.unique([heights.argmax(), *cells.argmin(axis=1), *cells.argmax(axis=1)])
            kept = np.union1d(extremes, np.argsort(-heights)[:BOXES_AT_ONCE])
            cells, heights = cells[:, kept], heights[kept]
        waiting = np.hstack([waiting, np.vstack([low, high, bound(low, high)])])
        low, high, most = waiting[: len(axes)], waiting[len(axes) : -1], waiting[-1]
        log_mass = most + np.log(high - low + 1).sum(axis=0)
        light = log_mass <= floor
        log_rest = np.logaddexp.reduce(log_mass[light], initial=log_rest)
        # A box within the bounding box will be listed anyway, unless it holds a cell so high that the floor rises.
        inside = (low >= cells.min(axis=1, initial=np.inf)[:, None]) & (high <= cells.max(axis=1, initial=-np.inf)[:, None])
        done = light | (low == high).all(axis=0) | (inside.all(axis=0) & (most < floor + 2 * depth))
        order = np.flatnonzero(~done)[np.argsort(-log_mass[~done], kind="stable")]
        now, waiting = order[:BOXES_AT_ONCE], waiting[:, order[BOXES_AT_ONCE:]]
        low, high = _halved(low[:, now], high[:, now])
        work += ROUND_COST + 2 * cost * low.shape[1]
    return Survey(values_at(cells), float(log_rest), low.size == 0)


def _halved(low: Array, high: Array) -> tuple[Array, Array]:
    """Split each box across its widest side. Sides are measured in logs, so that endless ones shrink quickly."""
    boxes, spans = np.arange(low.shape[1]), np.arcsinh(high) - np.arcsinh(low)
    axis = np.where(high > low, spans, -1.0).argmax(axis=0)
    first, last = low[axis, boxes], high[axis, boxes]
    cut = np.where(spans[axis, boxes] > 1, np.sinh((np.arcsinh(first) + np.arcsinh(last)) / 2), (first + last) / 2)
    cut = np.clip(np.floor(cut), first, last - 1)
    lower_high, upper_low = high.copy(), low.copy()
    lower_high[axis, boxes], upper_low[axis, boxes] = cut, cut + 1
    return np.hstack([low, upper_low]), np.hstack([lower_high, high])
