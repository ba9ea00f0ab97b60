"""A model as graphs, for data of given kinds. Nothing here depends on the data's values, so it can be cached."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from gridbayes.algebra.node import Node, Range, node, variable
from gridbayes.errors import LimitError
from gridbayes.language.source import Span, did_you_mean
from gridbayes.language.syntax import Definition, Draw, Name, Requirement, Target, walk
from gridbayes.model.draws import Drawn, understand
from gridbayes.model.factors import Condition, Factor, factor, observation_factor, prior_factor, required
from gridbayes.model.inputs import Kind, rows_by_group
from gridbayes.model.lowering import Labelled, Lowering, Value, column_names
from gridbayes.model.outline import Outline


class Parameter(NamedTuple):
    leaf: Node
    prior: Drawn
    factor: Factor

    @property
    def name(self) -> str:
        return self.prior.name

    @property
    def discrete(self) -> bool:
        return self.prior.distribution.discrete


class Observation(NamedTuple):
    leaf: Node
    drawn: Drawn
    factor: Factor


@contextmanager
def limited_depth(span: Span) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise span.error("this formula is nested too deeply, counting its definitions.", kind=LimitError) from None


class Structure:
    """The roles of a model's names, and its factors.

    Attributes:
        parameters: By name, each after those that its prior depends on.
        values: What every name stands for: data, parameters and derived quantities.
        grouped: The parameters of which each group has its own. The graph holds them once, for any one group.
        whole: The model as it was written. It differs once pooled groups are integrated out of a copy.
    """

    def __init__(self, outline: Outline, kinds: tuple[Kind, ...]) -> None:
        self.outline, self.whole = outline, self
        self.values: dict[str, Value] = {k.name: Labelled(k.leaf, k.name) if k.text else k.leaf for k in kinds}
        self.parameters: dict[str, Parameter] = {}
        self.observations: list[Observation] = []
        self.targets: list[Factor] = []
        self.grouped: set[Node] = set()
        self.lowering = Lowering(self._value_of)
        observed = set(self.values)
        for statement in outline.statements:
            with limited_depth(statement.span):
                if isinstance(statement, Draw) and statement.subject.name in observed:
                    self._observe(statement)
                elif isinstance(statement, Target):
                    term = self.lowering.number(statement.value)
                    self.targets.append(factor(statement.span, term, self._rows(statement.span, [term]), []))
                else:
                    self._value_of(statement.subject)
        self.likelihood = [*(observation.factor for observation in self.observations), *self.targets]
        self.factors = [*(parameter.factor for parameter in self.parameters.values()), *self.likelihood]
        self.checks = (
            *map(self._required, outline.requirements),
            *(condition for f in self.factors for condition in f.conditions if not condition.holds.free),
        )

    @property
    def _continuous(self) -> frozenset[Node]:
        return frozenset(parameter.leaf for parameter in self.parameters.values() if not parameter.discrete)

    def has_name(self, text: str) -> bool:
        return text in self.values or (text in self.outline.questions and bool(self.outline.questions[text].subject))

    def is_grouped(self, value: Value) -> bool:
        return not self.grouped.isdisjoint((value.code if isinstance(value, Labelled) else value).free)

    def _rows(self, span: Span, nodes: list[Node]) -> Node | None:
        rows, key = self.lowering.rows(span, nodes), self.outline.key
        if key is None or not any(map(self.is_grouped, nodes)):
            return rows
        if rows is None:
            raise span.error(
                f"this statement has a parameter for each `{key.name}`, but no column of data.",
                f"Give its data as a column, with a value in each row of `{key.name}`.",
            )
        return rows_by_group(key.name)

    def _required(self, requirement: Requirement) -> Condition:
        with limited_depth(requirement.span):
            holds = self.lowering.number(requirement.value)
        if holds.free:
            raise requirement.value.span.error(
                "`require` checks the data, but this depends on a parameter.",
                "To bound a parameter, give its prior `lower=` or `upper=`.",
            )
        self.lowering.rows(requirement.span, [holds])
        used = {x.name: self.look_up(x) for x in walk(requirement.value) if isinstance(x, Name)}
        values = {name: x.code if isinstance(x, Labelled) else x for name, x in used.items()}
        # A condition on a column's summary has no row whose values would explain it.
        is_plain = all(x.columns <= holds.columns for x in values.values())
        return required(requirement, holds, values if is_plain else {})

    def look_up(self, use: Name) -> Value:
        """Return what a name stands for, once the model is built."""
        if use.key is not None and use.name in self.values and not self.is_grouped(self.values[use.name]):
            raise use.span.error(f"`{use.name}` has no groups to pick from.", f"Write `{use.name}` with no index.")
        if use.name in self.values:
            return self.values[use.name]
        if use.name == "pi":
            return node(math.pi)
        if self.has_name(use.name):
            advice = f"To use it in the model, write `{use.name} = ...`, and `ask {use.name}` on a line of its own."
            raise use.span.error(f"`{use.name}` is a question, so only other questions can use it.", advice)
        known = [*self.values, *filter(self.has_name, self.outline.questions)]
        raise use.span.error(f"there is no `{use.name}` in the model.", did_you_mean(use.name, known))

    def _value_of(self, use: Name) -> Value:
        # What a name needs is settled first, from a list, so that a long chain of definitions spares the call stack.
        pending: dict[str, Iterator[Name]] = {}
        wanted: Name | None = use
        while wanted is not None or pending:
            if wanted is None:
                self._settle(pending.popitem()[0])
            elif (name := wanted.name) in pending:
                loop = " needs ".join(f"`{link}`" for link in [*list(pending)[list(pending).index(name) :], name])
                raise wanted.span.error(f"`{name}` depends on itself.", f"The definitions are circular: {loop}.")
            elif name not in self.values and (statement := self._statement_of(name)) is not None:
                pending[name] = (piece for piece in walk(statement.value) if isinstance(piece, Name))
            wanted = next(next(reversed(pending.values())), None) if pending else None
        return self.look_up(use)

    def _statement_of(self, name: str) -> Definition | Draw | None:
        return self.outline.draws[name][0] if name in self.outline.draws else self.outline.definitions.get(name)

    def _settle(self, name: str) -> None:
        if name in self.outline.draws:
            self.values[name] = self._declare(self.outline.draws[name])
            return
        definition = self.outline.definitions[name]
        self.values[name] = value = self.lowering.value(definition.value)
        if isinstance(value, Node):
            self.lowering.rows(definition.span, [value])

    def _declare(self, draws: list[Draw]) -> Value:
        name = draws[0].subject.name
        if len(draws) > 1:
            raise draws[1].subject.span.error(
                f"`{name}` has two priors, and the data has no `{name}`.", "Keep one, or give the data."
            )
        drawn = understand(draws[0], self.lowering, None)
        keyed, arguments = draws[0].subject.key is not None, [given.node for given in drawn.given.values()]
        if not keyed and any(map(self.is_grouped, arguments)):
            raise draws[0].span.error(
                f"the data has no `{name}`, so it is one parameter, but its prior differs from group to group.",
                f"If `{name}` is observed, give its data. If each group has its own, give it an index too.",
            )
        if not keyed and (columns := column_names(arguments)):
            raise draws[0].span.error(
                f"the data has no `{name}`, so it is one parameter, but its prior uses the column `{columns[0]}`.",
                f"If `{name}` is observed, give its data.",
            )
        low, high = drawn.distribution.support()
        positive = low.range.positive or (low.range.low >= 0 and not drawn.distribution.discrete)
        leaf = variable(name, Range(low.range.low, high.range.high, positive))
        if keyed:
            self.grouped.add(leaf)
        self.parameters[name] = Parameter(leaf, drawn, prior_factor(drawn, leaf, self._continuous))
        return leaf if drawn.labels is None else Labelled(leaf, name, drawn.labels)

    def _observe(self, statement: Draw) -> None:
        value = self.values[statement.subject.name]
        drawn = understand(statement, self.lowering, value)
        x = value.code if isinstance(value, Labelled) and drawn.labels else self.lowering.number(statement.subject)
        rows = self._rows(statement.span, [x, *(given.node for given in drawn.given.values())])
        self.observations.append(Observation(x, drawn, observation_factor(drawn, x, rows, self._continuous)))


@lru_cache(maxsize=128)
def structure_of(outline: Outline, kinds: tuple[Kind, ...]) -> Structure:
    return Structure(outline, kinds)
