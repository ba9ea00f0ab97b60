"""Independent groups as a batch of lines, along which each one's law of some quantity is read."""

from copy import copy
from functools import lru_cache, reduce

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import maximum, minimum
from gridbayes.algebra.calculus import switches
from gridbayes.algebra.node import INFINITY, Node, in_order
from gridbayes.engine.batches.bells import GRIDS, Bells, Grid, bells, summits
from gridbayes.engine.formulas import placed
from gridbayes.engine.lines.hidden import may_hide_features
from gridbayes.engine.lines.line import Line, sum_and_size
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.resolve import resolve
from gridbayes.engine.lines.rule import rule_of
from gridbayes.engine.lines.search import SCALE_SCAN, Hints, Located, locate
from gridbayes.engine.lines.single import NODES, Single
from gridbayes.estimate import EPSILON, Array, Indices, Measured
from gridbayes.model.concavity import has_one_peak, is_exponential, linear_in
from gridbayes.model.groups import Groups
from gridbayes.model.members import Members, NoBatchError
from gridbayes.model.space import PLAIN_REACH, Block, Ends, Space, limits_of

# Past this many members, solving again for each question costs less than the memory to keep them.
MOST_KEPT = 40_000


class Lines:
    """A line for each member. `space` writes quantities in its coordinate.

    Attributes:
        has_one_peak: Whether even grids are worth trying before panels.
        landmarks: For each member, where its own rows have peaks. The line cannot see into its sums over them.
        light: The parameters whose tails are sure to go on falling as they do at the end of a grid.
    """

    panel_precision = 1e-4
    has_one_peak: bool
    light: frozenset[Node]
    landmarks: Array | None = None

    def __init__(self, line: Line, space: Space, start: Array, stride: Array, tolerance: float) -> None:
        self.line, self.x, self.space, self.tolerance = line, line.x, space, tolerance
        self._start, self._stride, self._kept = start, stride, dict[bytes, list[Bells]]()

    @property
    def grids(self) -> tuple[Grid, ...]:
        return GRIDS

    def formula(self, quantity: Node) -> Node | None:
        """Return a quantity in the lines' coordinate, unless only single fits can answer for it."""
        roots = (ops.LOG, ops.LOG1P, ops.SQRT, ops.POWER)
        if any(part.op in roots and part.args[0].range.low < 0 for part in in_order([quantity])):
            return None
        return formula if (formula := placed(quantity, self.space)).free == {self.x} else None

    def is_tame(self, quantity: Node) -> bool:
        """Say whether a quantity is smooth, and grows too slowly to outweigh a tail beyond the grid."""
        slow = all(x in self.light and linear_in(quantity, x, quantity.free) for x in quantity.free)
        bounded = np.isfinite(quantity.range.high - quantity.range.low)
        return bool(slow or bounded) and not switches([placed(quantity, self.space)], self.x)

    def _line_of(self, members: Indices) -> Line:
        return self.line.holding({name: values[members] for name, values in self.line.held.items()})

    def quickly(self, members: Indices) -> list[Bells]:
        """Return a run of members on even grids."""
        if (found := self._kept.get(members.tobytes())) is None:
            found = self.on_grids(members, 0.025)
            if self.line.size <= MOST_KEPT:
                self._kept[members.tobytes()] = found
        return found

    def on_grids(self, members: Indices, share: float, first: int = 0) -> list[Bells]:
        """Return members on grids from the `first` on, within this share of the tolerance."""
        line, precision = self._line_of(members), max(share * self.tolerance, 1e-14)
        return bells(line, *self._peaks(line, members), precision, self.grids[first:], seek=False)

    def _peaks(self, line: Line, members: Indices) -> tuple[Array, Array]:
        """Return each member's one peak and its width. NaN rules a member out."""
        return summits(line, self._start[members], self._stride[members])

    def _located(self, line: Line, members: Indices) -> Located:
        places = None if self.landmarks is None else self.landmarks[members]
        if places is None and line.smooth_errors and line.reach != PLAIN_REACH:  # The scan itself is sparse there.
            places = self._start[members, None] + SCALE_SCAN[np.abs(SCALE_SCAN) > 1.5]
        hints = None if places is None else Hints(places, np.zeros(places.shape[1]), np.zeros(places.shape, dtype=bool))
        return locate(
            line, self._start[members], self._stride[members], line.breaks(), 1 + 2 * line.smooth_errors, hints
        )

    def is_whole(self, members: Indices, log_mass: Measured) -> np.ndarray:
        """Say which members' integrals leave out no mass that is known to be there."""
        return log_mass.value > -np.inf

    def on_panels(self, members: Indices) -> tuple[Single, Indices]:
        """Return the solution for those of the members that have a sound one, and their positions among `members`."""
        line = self._line_of(members)
        effort = Effort(
            max(self.panel_precision * self.tolerance, 1e-15), most_panels=64 if line.smooth_errors else 512
        )
        panels = resolve(line, self._located(line, members), line.breaks(), rule_of(NODES), effort)
        sound = self.is_whole(members, Measured(panels.log_total, panels.total_error))
        sound &= ~panels.improper.any(axis=1) & (panels.total_error < self.tolerance)
        kept = np.flatnonzero(sound)
        return Single(self.space, panels if sound.all() or not sound.any() else panels.take(kept), effort), kept


class Batch(Lines):
    """Groups with one continuous parameter. Raises NoBatchError if they need all the care that a single fit takes."""

    def __init__(self, groups: Groups, tolerance: float) -> None:
        own, *others = groups.own
        if others or own.discrete:
            raise NoBatchError
        whole = own_space(Block(groups.model.structure, (own.name,)))
        (axis,), space = whole.axes, copy(whole)
        fixed = (axis.place, axis.start, axis.stride, whole.allowed, *sum_and_size(whole.constants))
        self.members = Members(groups, (*fixed, *whole.terms))
        place, start, stride, allowed, constant, size, *terms = self.members.formulas
        space.places, space.constants, x = {own.leaf: place}, (), axis.coordinate
        line = Line(x, tuple(terms), allowed, groups.model.inputs, axis.reach, self.members.held)
        self.has_one_peak, self.light = has_one_peak(groups) and x not in allowed.free, frozenset([own.leaf])
        if not self.has_one_peak and may_hide_features(Line(x, whole.terms, whole.allowed, {}, axis.reach)):
            raise NoBatchError
        self.landmarks = None if self.has_one_peak else self.members.landmarks(whole.terms, x)
        starts, strides, constant_part, size_part = line.table((start, stride, constant, size)).T
        self.constants = Measured(constant_part, 4 * EPSILON * size_part)
        super().__init__(line, space, starts, strides, tolerance)

    def is_tame(self, quantity: Node) -> bool:
        # A tail that falls ever faster still does so when it is tilted, so the grid's end shows what lies past it.
        return super().is_tame(quantity) or is_exponential(placed(quantity, self.space), self.x)


@lru_cache(maxsize=128)
def own_space(block: Block) -> Space:
    """Return the space of one group's parameters. Which bound is the tightest may differ by group, so all are kept."""
    found = []
    for parameter, (lows, highs) in zip(block.parameters, limits_of(block).ends.values(), strict=True):
        lows, highs = ([end for end in ends if not (parameter.discrete and end.free)] for ends in (lows, highs))
        if any(end.free for end in (*lows, *highs)):
            raise NoBatchError
        found.append(Ends(reduce(maximum, lows) if lows else -INFINITY, reduce(minimum, highs) if highs else INFINITY))
    return Space(block, tuple(found), ())
