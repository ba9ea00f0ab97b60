"""Ruling out missed mass by branch and bound (Hansen and Walster, Global Optimization Using Interval Analysis, 2004).

Interval arithmetic bounds the log density over a box. A box is set aside once its bound times its volume is
negligible, or once the bound is so near the density at its middle that it can hide nothing. The rest are split.
"""

from typing import NamedTuple

import numpy as np

from gridbayes.engine.fields.ascent import Climbers
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.modes import Modes, with_candidates
from gridbayes.engine.lines.ragged import expand
from gridbayes.estimate import Array, Indices, Mask
from gridbayes.model.space import PLAIN_REACH

# A box hides nothing if its bound exceeds its middle by less than a constant and so much for each observation.
# Each row's term then changes by less than its own width across the box, so the middles sample every hill.
LOOSENESS, LOOSENESS_FOR_A_ROW = 5.0, 0.4
PLAIN_SPAN, LOG_SPAN = 1e13, 100.0  # in sds, and in the log's own units. Tail probes watch what lies beyond.
_FIRST_EDGES = np.array([-7.0, -4, -1.5, 1.5, 4, 7])
_FEWER_EDGES = np.array([-3.0, 3])
BOXES_AT_ONCE = 192
HALVINGS = 3  # of each box in a round
ROUND_COST, BOX_COST = 600_000, 250  # the bookkeeping, in operations on array elements
SMALLEST_SIDE = 0.7  # in sds. The work allowed cannot cover a mode with smaller boxes.
LEAST_SHARE = 0.25  # of the work allowed
MOST_LEFT = 2_000
FRESH = 1.0  # A middle this much higher than every mode is climbed from at once.


class Boxes(NamedTuple):
    """Corners in t, with a row for each axis, the most that the log density reaches, and its value in the middle.

    `log_weight` is the log of the volume, times the squared distance by which the box would count in a variance.
    """

    low: Array
    high: Array
    most: Array
    middle: Array
    log_weight: Array

    def select(self, index: Indices | Mask) -> "Boxes":
        return Boxes(*(values[..., index] for values in self))


class BoxSearch:
    """A search of a field of one cell. Boxes are laid out in t, where a coordinate is centre + scale × sinh(t)."""

    def __init__(self, field: Field, peak: Climbers, depth: float) -> None:
        self.field, self.depth = field, depth
        plain = np.array([axis.reach == PLAIN_REACH for axis in field.axes])
        self.centre, self.scale = peak.centre[:, None], np.linalg.norm(peak.root, axis=1)[:, None]
        self.span = np.arcsinh(np.where(plain, PLAIN_SPAN, np.maximum(LOG_SPAN / self.scale[:, 0], 10)))
        self.looseness = LOOSENESS + LOOSENESS_FOR_A_ROW * field.observations
        self.work = 0.0

    def _place(self, t: Array) -> Array:
        return np.asarray(self.centre + self.scale * np.sinh(t))

    def _bound(self, low: Array, high: Array) -> Array:
        self.work += low.shape[1] * (BOX_COST + self.field.cost_of_bound)
        return self.field.upper_bound(np.zeros(low.shape[1], dtype=np.intp), self._place(low), self._place(high))

    def _boxes(self, low: Array, high: Array) -> Boxes:
        middle = self.field.sure_height(np.zeros(low.shape[1], dtype=np.intp), self._place((low + high) / 2))
        log_volume = np.log(self._place(high) - self._place(low)).sum(axis=0)
        return Boxes(
            low, high, self._bound(low, high), middle, log_volume + 2 * np.maximum(low, -high).max(axis=0).clip(0)
        )

    def _first(self) -> Boxes:
        inner = _FIRST_EDGES if len(self.span) <= 3 else _FEWER_EDGES
        edges = [np.concatenate([[-end], inner[np.abs(inner) < end], [end]]) for end in self.span]
        low, high = (np.reshape(np.meshgrid(*(x[side] for x in edges)), (len(edges), -1)) for side in np.s_[:-1, 1:])
        return self._boxes(low, high)

    def _split(self, boxes: Boxes) -> Boxes:
        """Halve each box a few times, along the axes whose width adds most to its bound."""
        size, count = boxes.low.shape
        middle, widths = (boxes.low + boxes.high) / 2, boxes.high - boxes.low
        flattened = np.eye(size, dtype=bool)[:, :, None]
        low, high = (np.where(flattened, middle[:, None], x[:, None]).reshape(size, -1) for x in boxes[:2])
        gains = np.nan_to_num(boxes.most - self._bound(low, high).reshape(size, count), nan=0.0, posinf=1e300)
        # Gains count only up to what the box lacks, and the widest side wins where nothing helps.
        gains = (np.clip(gains, 0, np.fmin(boxes.most - boxes.middle, 1e6)) + 0.05) * np.sqrt(widths)
        parts = np.ones((size, count), dtype=np.intp)
        for _ in range(HALVINGS):
            parts[(gains / parts**1.5).argmax(axis=0), np.arange(count)] *= 2
        child, parent = expand(np.zeros(count, dtype=np.intp), np.full(count, 2**HALVINGS))
        steps = (widths / parts)[:, parent]
        low = boxes.low[:, parent] + steps * (
            child // (np.cumprod(parts, axis=0) // parts)[:, parent] % parts[:, parent]
        )
        return self._boxes(low, low + steps)

    def _with_climbs(self, modes: Modes, boxes: Boxes) -> tuple[Modes, bool]:
        sides = self._place(boxes.high) - self._place(boxes.low)
        root = 0.5 * sides.T[:, :, None] * np.eye(len(sides))
        return with_candidates(self.field, modes, self._place((boxes.low + boxes.high) / 2).T, root)

    def is_hopeless(self) -> bool:
        """Say whether terms cancel so much that even a box a fraction of the mode's width is not resolved."""
        side = np.full(self.centre.shape, SMALLEST_SIDE / 2)
        box = self._boxes(-side, side)
        return bool(box.most[0] > box.middle[0] + self.looseness > -np.inf)

    def run(self, modes: Modes, budget: float) -> tuple[Modes, bool]:
        """Return all the modes that were found, and whether any other is ruled out."""
        live, done = self._first(), []
        fresh = live
        while True:
            if (higher := fresh.middle > modes.peaks.height.max(initial=-np.inf) + FRESH).any():
                modes = self._with_climbs(modes, fresh.select(higher))[0]
            floor = modes.peaks.log_mass.max(initial=-np.inf) - self.depth
            matters, resolved = live.most + live.log_weight > floor, live.most < live.middle + self.looseness
            done.append(live.select(matters & resolved))
            live = live.select(matters & ~resolved)
            self.work += ROUND_COST
            # Once the boxes in hand cannot all be split, the search goes on only briefly, in case it finds a mode.
            needed = len(live.most) * (2**HALVINGS + len(live.low)) * (BOX_COST + self.field.cost_of_bound)
            if needed == 0 or self.work > (budget if self.work + needed < budget else LEAST_SHARE * budget):
                break
            # A bound that is merely loose must not take all the work, so high middles have an equal say.
            ranks = np.minimum(*(np.argsort(np.argsort(-x - live.log_weight)) for x in (live.most, live.middle)))
            order = np.argsort(ranks, kind="stable")
            fresh = self._split(live.select(order[:BOXES_AT_ONCE]))
            live = _joined([live.select(order[BOXES_AT_ONCE:]), fresh])
        left = _joined([*done, live])
        left = left.select(left.most + left.log_weight > floor)
        modes, exhausted = self._with_climbs(modes, left.select(np.argsort(-left.middle)[:MOST_LEFT]))
        return modes, exhausted and needed == 0


def _joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
