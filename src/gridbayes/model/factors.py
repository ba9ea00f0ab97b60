"""What each statement contributes to the posterior: terms of the log density, and conditions."""

from typing import NamedTuple

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.arithmetic import TRUE, both, either, equal, opposite, weigh, where
from gridbayes.algebra.node import INFINITY, UNIT, Node, Op, apply, in_order, truth
from gridbayes.algebra.rows import addends, row_max, summed
from gridbayes.algebra.thresholds import threshold_of
from gridbayes.data import request
from gridbayes.distributions.base import COUNT, NONNEGATIVE, WHOLE, Distribution, is_whole
from gridbayes.language.source import Span, listed
from gridbayes.language.syntax import Requirement
from gridbayes.model.draws import Drawn, Given

_IS_FINITE = Op("is_finite", np.isfinite, UNIT, logical=True)
_OF_MARKS = ("bernoulli", "binomial", "beta_binomial")
_PART_MARKS = f". Part marks in a file can be rounded `down`, `nearest` or `up` with {request.option('part_marks')}"


class Condition(NamedTuple):
    """Something that must hold in every row that counts.

    If it rests on data alone, a breach is refused, in the words of `problem` with the values of `shown` put in its
    braces. If it rests on a parameter, the density is zero wherever it fails.
    """

    holds: Node
    span: Span
    problem: str
    shown: tuple[Node, ...] = ()
    rows: Node | None = None
    on_arguments: bool = True
    advice: str = ""

    @property
    def in_all_rows(self) -> Node:
        if self.rows is None or not self.holds.columns:
            return self.holds
        op = self.holds.op
        if op in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE) and (threshold := threshold_of(self.holds.args[0])) is not None:
            moving, column, rises = threshold  # Only the most extreme row matters.
            return apply(op, moving - row_max(self.rows, column) if rises else -row_max(self.rows, -column) - moving)
        return opposite(row_max(self.rows, opposite(self.holds)) > 0)


class Factor(NamedTuple):
    """One statement's share of the joint density. `terms` add up to its log; `per_row` is that log before summing."""

    span: Span
    per_row: Node
    terms: tuple[Node, ...]
    conditions: tuple[Condition, ...]
    rows: Node | None = None

    @property
    def free(self) -> frozenset[Node]:
        return self.per_row.free.union(*(condition.holds.free for condition in self.conditions))


def factor(span: Span, per_row: Node, rows: Node | None, conditions: list[Condition]) -> Factor:
    terms = addends(per_row) if rows is None else summed(rows, per_row)
    single = [
        condition._replace(holds=part)
        for condition in conditions
        for part in (_conjuncts(condition.holds) if condition.holds.free else [condition.holds])
        if part is not TRUE
    ]
    return Factor(span, per_row, tuple(terms), tuple(single), rows)


def _conjuncts(condition: Node) -> list[Node]:
    parts = in_order([condition], lambda part: part.op is ops.AND)
    return [part for part in parts if part.op is not ops.AND]


def prior_factor(drawn: Drawn, parameter: Node, continuous: frozenset[Node]) -> Factor:
    distribution, span = drawn.distribution, drawn.statement.span
    conditions = _argument_conditions(drawn, None, continuous)
    if distribution.discrete:  # A continuous parameter is kept inside its support by its coordinate.
        conditions.append(Condition(_inside(distribution, parameter), span, "", on_arguments=False))
    return factor(span, distribution.log_density(parameter), None, conditions)


def observation_factor(drawn: Drawn, x: Node, rows: Node | None, continuous: frozenset[Node]) -> Factor:
    distribution, given = drawn.distribution, drawn.given
    conditions, exact, per_row = [], TRUE, distribution.log_density(x)
    for option in ("censored", "left_censored"):
        if option in given:
            from gridbayes.distributions.censoring import log_above, log_below

            flag = given[option]
            yes_or_no = either(equal(flag.node, 0), equal(flag.node, 1))
            conditions.append(_about(flag, yes_or_no, f"`{option}` must be 0 or 1", rows))
            conditions.append(_about(flag, either(exact, opposite(flag.node)), "the row is `censored` too", rows))
            exact = both(exact, opposite(flag.node))
            per_row = where(
                truth(flag.node), (log_above if option == "censored" else log_below)(distribution, x), per_row
            )
    counted = TRUE
    if (weight := given.get("weight")) is not None:
        conditions.append(
            _about(
                weight,
                both(weight.node >= 0, apply(_IS_FINITE, weight.node)),
                f"a weight must be {NONNEGATIVE.words}",
                rows,
            )
        )
        per_row, counted = weigh(weight.node, per_row), weight.node > 0
    conditions += _argument_conditions(drawn, rows, continuous)
    conditions += _value_conditions(drawn, x, rows, both(exact, counted))
    return factor(drawn.statement.span, per_row, rows, conditions)


def required(requirement: Requirement, holds: Node, shown: dict[str, Node]) -> Condition:
    found = " and ".join(f"`{_literal(name)}` is {{}}" for name in shown)
    problem = f"{found}{', but ' * bool(found)}the model requires `{_literal(requirement.value.span.text)}`."
    return Condition(truth(holds), requirement.value.span, problem, tuple(shown.values()), advice=requirement.advice)


def _about(given: Given, holds: Node, demand: str, rows: Node | None) -> Condition:
    span = given.expression.span
    found = "this is {}" if given.node.value is not None else f"`{_literal(span.text)}` is {{}}"
    return Condition(holds, span, f"{found}, but {demand}.", (given.node,), rows)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _argument_conditions(drawn: Drawn, rows: Node | None, continuous: frozenset[Node]) -> list[Condition]:
    conditions, call = [], drawn.statement.value
    for argument in getattr(drawn.distribution, "base", drawn.distribution).arguments:
        given = drawn.given[argument.name]
        demand = f"{drawn.family}'s `{argument.name}` must be"
        smooth = in_order([given.node], lambda part: not part.logical)
        if argument.domain in (COUNT, WHOLE) and (culprits := [str(p.name) for p in smooth if p in continuous]):
            raise given.expression.span.error(
                f"{demand} a whole number, but {listed(culprits)} is continuous.",
                "Give it a discrete prior, such as `discrete_range(lo, hi)` or `poisson(rate)`.",
            )
        if not given.node.free:
            conditions.append(_about(given, apply(_IS_FINITE, given.node), f"{demand} finite", rows))
        conditions.append(
            _about(given, argument.domain.contains(given.node), f"{demand} {argument.domain.words}", rows)
        )
    for rule in drawn.distribution.rules():
        named = {name: given for name, given in drawn.given.items() if f"`{name}`" in rule.words}
        values = ", ".join(f"`{name}` is {{}}" for name in named)
        problem = f"in {drawn.family}, {rule.words}{', but ' if named else ''}{values}."
        conditions.append(Condition(rule.holds, call.span, problem, tuple(g.node for g in named.values()), rows))
    return conditions


def _inside(distribution: Distribution, x: Node) -> Node:
    low, high = distribution.support()
    return both(TRUE if low is -INFINITY else x >= low, TRUE if high is INFINITY else x <= high)


def _value_conditions(drawn: Drawn, x: Node, rows: Node | None, applies: Node) -> list[Condition]:
    """Return the conditions that an observed value is one that its distribution can give."""
    distribution, name = drawn.distribution, _literal(drawn.name)
    demands: list[tuple[Node, str, tuple[Node, ...]]] = []
    if (includes := getattr(distribution, "includes", None)) is not None:
        demands.append((includes(x), "which is not among the values of this `choice`", ()))
    elif distribution.discrete:
        words = f"but {drawn.family} gives whole numbers"
        demands.append((is_whole(x), words + _PART_MARKS * (drawn.family in _OF_MARKS), ()))
    for end, side, infinite in zip(distribution.support(), ("below", "above"), (-INFINITY, INFINITY), strict=True):
        if end is not infinite:
            typed = [g.expression.span.text for g in drawn.given.values() if g.node is end and end.value is None]
            limit = f"`{_literal(typed[0])}`, {{}}" if typed else f"{{}}, where this {drawn.family} ends"
            demands.append((x >= end if side == "below" else x <= end, f"{side} {limit}", (end,)))
    conditions = []
    for holds, words, shown in demands:
        # Where only the rows decide whether the condition applies, it stays a plain inequality that bounds a parameter.
        by_rows = rows is not None and not applies.free
        conditions.append(
            Condition(
                holds if by_rows else either(opposite(applies), holds),
                drawn.statement.span,
                f"`{name}` is {{}}, {words}.",
                (x, *shown),
                where(applies, rows, 0) if rows is not None and by_rows else rows,
                on_arguments=False,
            )
        )
    return conditions
