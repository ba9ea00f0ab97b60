"""Groups as the members of a batch: one formula for all, with variables for the numbers in which they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import weigh, where
from gridbayes.algebra.calculus import squared, switches, zeros
from gridbayes.algebra.kernels import under_log1p
from gridbayes.algebra.node import INFINITY, Node, Op, apply, in_order, variable
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.steps import Steps
from gridbayes.algebra.substitute import substitute_all
from gridbayes.algebra.thresholds import DISTANCES, WEIGHT_ON_SIDE
from gridbayes.data import Column
from gridbayes.estimate import Array
from gridbayes.model.group_sum import GroupSum
from gridbayes.model.groups import Groups, distinct
from gridbayes.model.inputs import kind_of

MEMBER = variable("member\n")
MOST_LANDMARKS = 48  # Sorted rows are taken evenly, so a cluster that could hold a peak has one.


class NoBatchError(Exception):
    """The formulas have an edge or a kink in each row of a group, which a batch cannot follow."""


class Members:
    """Equal groups are one member.

    Attributes:
        formulas: The given ones, with no sum over a group's rows and no column left in them.
        held: The values, for each member, of the variables that took their place.
        of_group: Each group's member.
        first: One group for each member.
        visits_rows: Whether some formula still passes over its member's rows, out of the graph's sight.
    """

    def __init__(self, groups: Groups, formulas: Sequence[Node]) -> None:
        self._groups, self._values = groups, dict[Node, Any]()
        self.held: dict[Node, Array] = {}
        self.visits_rows = False
        self.first = self.of_group = np.arange(len(groups))
        if groups.one_row_each:
            self.first, self.of_group = groups.equal_sets
            self._rows, self._starts = self.first, np.arange(len(self.first) + 1)
        else:
            self._rows, self._starts = groups.by_group
        self._sizes = np.diff(self._starts)
        self._varying: set[Node] = set()
        with np.errstate(all="ignore"):
            self.formulas = self._rewritten(formulas)
        if not (groups.one_row_each or self.visits_rows):
            self.first, self.of_group = distinct(list(self.held.values()), len(groups))
            self.held = {name: values[self.first] for name, values in self.held.items()}
        self.held[MEMBER] = np.arange(len(self.first))
        self.counts = np.bincount(self.of_group)

    def __len__(self) -> int:
        return len(self.first)

    def landmarks(self, terms: Sequence[Node], x: Node) -> Array | None:
        """Return a row for each member of the places along `x` where its own rows have peaks, if they have any."""
        sums = [part for part in in_order(terms) if self._is_by_group(part) and x in part.free]
        found = [zeros(formula, x) for formula in squared(sums, x) if formula.columns]
        if not found or self._groups.one_row_each:
            return None
        if any(places is None or any(place.free for place in places) for places in found):
            raise NoBatchError
        count, tables = min(int(self._sizes.max()), MOST_LANDMARKS), []
        picked = self._starts[:-1, None] + (np.arange(count) + 0.5) / count * self._sizes[:, None]
        for place in (place for places in found for place in places or ()):
            self._varying.update(part for part in in_order([place], lambda part: part.columns) if part.columns)
            values = np.broadcast_to(self._by_row(place), len(self._rows))
            order = np.lexsort((values, np.repeat(np.arange(len(self._sizes)), self._sizes)))
            tables.append(values[order][picked.astype(np.intp)])
        return np.hstack(tables)

    def _is_by_group(self, part: Node) -> bool:
        return part.op is not None and part.op.reduces and self._groups.rows in part.args[0].columns

    def _rewritten(self, formulas: Sequence[Node]) -> list[Node]:
        new: dict[Node, Node] = {}
        for part in in_order(formulas, lambda part: not (part.op and part.op.reduces) or self._is_by_group(part)):
            if part.op in (DISTANCES, WEIGHT_ON_SIDE):
                raise NoBatchError
            if part.op and part.op.reduces and not self._is_by_group(part):
                if part.free:
                    raise NoBatchError
                new[part] = part  # A summary such as `sum(y)` is of all groups' rows, so its columns stay.
            elif part.columns or self._is_by_group(part) or not self._varying.isdisjoint(part.args):
                self._varying.add(part)
        single = self._groups.one_row_each
        for part in in_order(formulas, lambda part: part.free and (single or not self._is_by_group(part))):
            if part in self._varying and not part.free:
                values = self._value(part)
                values = np.asarray(values[self._starts[:-1]] if part.columns else values, dtype=float)
                known = kind_of("", Column(values)).range if np.isfinite(values).all() else part.range
                new[part] = variable(f"held\n{len(new)}", known)
                self.held[new[part]] = values
            elif self._is_by_group(part) and single:
                rows, *weights, term = substitute_all(part.args, new)
                new[part] = weigh(weigh(rows, weights[0]), term) if weights else where(rows, term, -INFINITY)
            elif self._is_by_group(part):
                new[part] = self._row_loop(part)
        return substitute_all(formulas, new)

    def _value(self, root: Node) -> Any:
        """Return a formula of the data: for each row if it has columns, and otherwise for each member."""
        known, inputs = self._values, self._groups.model.inputs
        if root in known:
            return known[root]
        for part in in_order([root], lambda part: part in self._varying and part not in known):
            if part in known:
                continue
            if part not in self._varying:
                (known[part],) = evaluate([part], inputs)
            elif part.op is None:
                known[part] = inputs[str(part.name)][self._rows]
            elif not part.op.reduces:
                known[part] = part.op.function(*(self._by_row(x) if part.columns else known[x] for x in part.args))
            elif part.op is ops.ROW_SUM:
                rows, weights, term = map(self._by_row, part.args)
                known[part] = np.add.reduceat(
                    ops.WEIGH.function(ops.WEIGH.function(rows, weights), term), self._starts[:-1]
                )
            elif part.op is ops.ROW_MAX:
                rows, term = map(self._by_row, part.args)
                known[part] = np.maximum.reduceat(np.where(rows != 0, term, -np.inf), self._starts[:-1])
            else:
                raise NoBatchError
        return known[root]

    def _by_row(self, part: Node) -> Any:
        values = self._value(part)
        return np.repeat(values, self._sizes) if part in self._varying and not part.columns else values

    def _row_loop(self, total: Node) -> Node:
        """Return a sum over each member's own rows as one operation."""
        discrete = {own.leaf for own in self._groups.own if own.discrete}
        if total.op is not ops.ROW_SUM or any(switches([total], x) for x in total.free - discrete):
            raise NoBatchError
        rows, weights, term = total.args
        weights = weigh(rows, weights)
        self._varying.update(part for part in in_order([term, weights], lambda part: part.columns) if part.columns)
        by_row = np.broadcast_to(self._by_row(weights), len(self._rows))
        term, logged = under_log1p(term) if ((by_row == 0) | (by_row == 1)).all() else (term, False)
        parts = in_order([term], lambda part: part.free and part.columns)
        fixed = [part for part in parts if not part.free]
        moving = [part for part in parts if part.free and not part.columns]
        if not self._varying.isdisjoint(moving):
            raise NoBatchError
        steps, data = Steps((*fixed, *moving), [term]), [self._by_row(part) for part in fixed]
        self.visits_rows = True
        return apply(Op("group_sum", GroupSum(steps, data, by_row, logged, self._starts)), MEMBER, *moving)
