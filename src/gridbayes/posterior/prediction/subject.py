"""What is to be predicted: a distribution, read at new values of the data's names."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gridbayes.algebra.arithmetic import both
from gridbayes.algebra.node import ONE, ZERO, Node, node, variable
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.substitute import substitute
from gridbayes.data import Column, Dataset, Wanted, load
from gridbayes.distributions import family
from gridbayes.errors import DataError, QueryError
from gridbayes.estimate import Array
from gridbayes.language.parser import parse_expression
from gridbayes.language.source import Source, Span, did_you_mean, listed
from gridbayes.language.syntax import Call, Draw, Expression, Items, Name, Operation, Text, walk
from gridbayes.model.bound import BoundModel
from gridbayes.model.checks import check_columns, check_values, refuse_stand_ins
from gridbayes.model.draws import OBSERVATION_OPTIONS, Drawn, understand
from gridbayes.model.factors import prior_factor
from gridbayes.model.inputs import Inputs, code_of, kind_of
from gridbayes.model.keys import label_in, picked
from gridbayes.model.lowering import Labelled, Lowering, Value, column_names
from gridbayes.model.questions import is_distribution
from gridbayes.model.structure import Parameter, limited_depth
from gridbayes.model.summaries import SUMMARIES
from gridbayes.posterior.prediction.variants import as_parameter, with_replaced


def statement_of(model: BoundModel, text: object) -> tuple[Span, Draw]:
    """Return the place of a request, and the statement that it names or spells out, less what only old rows have."""
    outline, example = model.structure.outline, '"binomial(10, theta)"'
    observed = list(dict.fromkeys(seen.drawn.name for seen in model.structure.observations))
    advice = f"Give {''.join(f'`{name}`, or ' for name in observed)}a distribution such as {example}."
    if text is None:
        # With no data, what would be observed is a parameter that nothing else uses.
        unused = [name for name in outline.draws if name not in outline.uses and len(outline.draws) > 1]
        if len(candidates := observed or unused) != 1:
            raise QueryError(f"Say what to predict (on the command line, with --what). {advice}")
        (text,) = candidates
    if not isinstance(text, str):
        raise QueryError(f"Say what to predict as text: an observed name, or a distribution such as {example}.")
    quoted = f"`{text}`" if model.structure.has_name(text) and not text.isidentifier() else text
    asked = parse_expression(Source(quoted, "prediction", QueryError))
    span = asked.span
    if isinstance(asked, Name) and asked.name in outline.questions and asked.name not in outline.draws:
        asked = outline.questions[asked.name].value
    if isinstance(asked, Call) and (is_distribution(asked) or asked.function.name not in (*SUMMARIES, "where")):
        return span, Draw(asked.span, Name(span, "new"), asked)
    if not isinstance(asked, Name) or asked.name not in outline.draws:
        hint = did_you_mean(asked.name, outline.draws, advice) if isinstance(asked, Name) else advice
        raise span.error("this is neither an observed name nor a distribution.", hint)
    if asked.key is not None:
        column = outline.key.name if outline.key else "group"
        raise span.error("this name takes no index.", f"Name the group in the new data, as `{column}`.")
    first, *others = outline.draws[asked.name]
    if others:
        raise span.error(f"`{asked.name}` is observed in {len(others) + 1} statements.", "Write out the one you mean.")
    parameter = model.structure.parameters.get(asked.name)
    if parameter and parameter.leaf not in model.structure.grouped and asked.name in outline.uses:
        raise span.error(f"`{asked.name}` is a parameter, which has a posterior and no new value.", advice)
    kept = tuple(pair for pair in first.value.keywords if pair[0].name not in OBSERVATION_OPTIONS)
    return span, first._replace(value=first.value._replace(keywords=kept))


class Subject(Lowering):
    """A statement, lowered again with new data in place of the old. Summaries such as `mean(x)` stay the old data's.

    With `fresh`, the per-group parameters are those of a group that has no data. With `as_observed`, the statement
    keeps its options and its observed value.

    Attributes:
        given: The new data.
        held: For each column that is used, the variable that takes its place in `formula`, with its values.
        more: The parameters that a fresh group adds to the model.
        legal: The condition that the parameters must meet for the distribution to exist.
    """

    def __init__(self, model: BoundModel, statement: Draw, new: object, fresh: bool, as_observed: bool = False) -> None:
        super().__init__(self._look_up)
        self.model, self._structure, self._fresh = model, model.structure, fresh
        self.given = self._read(statement, new)
        self._columns = model.dataset.columns | self._recoded(self.given.columns)
        self.inputs, self._values = Inputs(self._columns), dict[str, Value]()
        self.more: list[Parameter] = []
        self._priors: list[Drawn] = []
        with limited_depth(statement.span):
            seen = self.value(statement.subject) if as_observed else None
            self.drawn = drawn = understand(statement, self, seen)
        self.observed = seen.code if isinstance(seen, Labelled) else seen
        if not drawn.distribution.proper:
            raise statement.value.span.error(
                "this gives no probabilities, so there is nothing to predict.", "", QueryError
            )
        continuous = frozenset(p.leaf for p in (*self._structure.parameters.values(), *self.more) if not p.discrete)
        conditions = [c for x in (drawn, *self._priors) for c in prior_factor(x, ZERO, continuous).conditions]
        conditions = [condition for condition in conditions if condition.on_arguments]
        nodes = [
            ZERO if self.observed is None else self.observed,
            *(x.node for x in drawn.given.values()),
            *drawn.distribution.support(),
        ]
        self.columns = column_names(nodes)
        self._check_rows(statement.span, nodes, new is not None)
        old = [] if as_observed else [name for name in self.columns if name not in self.given.columns]
        refuse_stand_ins([(statement.span, name) for name in old], self.inputs)
        check_values(tuple(c for c in conditions if not c.holds.free), self.inputs)
        leaves = sorted(frozenset().union(*(x.columns for x in nodes)), key=lambda leaf: str(leaf.name))
        self._replacements |= {leaf: variable(f"row\n{leaf.name}", leaf.range) for leaf in leaves}
        self.held: dict[Node, Array] = {self._replacements[leaf]: self.inputs[str(leaf.name)] for leaf in leaves}
        self.parameters = frozenset().union(*(x.free for x in nodes))
        self.legal = both(*(c.holds for c in conditions if c.holds.free))

    def formula(self, of_columns: Node) -> Node:
        """Return a formula in the distribution's arguments as one in the parameters and the held variables."""
        return substitute(of_columns, self._replacements)

    def rename(self, names: Mapping[Node, Node]) -> None:
        self._replacements |= names
        self.parameters = frozenset(names.get(leaf, leaf) for leaf in self.parameters)

    def at_row(self, row: int) -> Drawn:
        """Return the distribution with one row's numbers in place of the columns."""
        numbers = {x: node(values[row]) for x, values in self.held.items()}
        return with_replaced(with_replaced(self.drawn, self._replacements), numbers)

    def _names_in(self, expression: Expression) -> Iterator[str]:
        """Yield the names that a formula reads row by row, through its definitions."""
        outline = self._structure.outline
        if isinstance(expression, Name):
            yield expression.name
            if (parameter := self._structure.parameters.get(expression.name)) is not None:
                if self._fresh and parameter.leaf in self._structure.grouped:
                    yield from self._names_in(parameter.prior.statement.value)
            elif expression.name in outline.definitions and expression.name not in self.model.dataset.columns:
                yield from self._names_in(outline.definitions[expression.name].value)
        elif isinstance(expression, Call | Items | Operation) and not _is_summary(expression):
            keywords = [value for _, value in expression.keywords] if isinstance(expression, Call) else []
            for operand in (*expression.operands, *keywords):
                yield from self._names_in(operand)

    def _read(self, statement: Draw, new: Any) -> Dataset:
        structure, old = self._structure, self.model.dataset.columns
        outline, self._replacements = structure.outline, dict[Node, Node]()
        if new is None:
            return Dataset({})
        settled = {*structure.parameters, *(outline.definitions.keys() - outline.defaults.keys()), "pi"}
        names = [name for name in dict.fromkeys(self._names_in(statement.value)) if name not in settled]
        names += [outline.key.name] if outline.key and not self._fresh and outline.key.name not in names else []
        text, day_zero = outline.wanted.text.union(_compared_with_text(statement)), self.model.dataset.day_zero
        given = load(new, Wanted((), tuple(names), text, counts=outline.wanted.counts, follows=True, day_zero=day_zero))
        typed = [part for part in (new if isinstance(new, list | tuple) else [new]) if isinstance(part, Mapping)]
        # A table may hold anything, but a misspelt name that was typed would leave the old value in its place.
        for name in given.unused:
            if name not in old and any(name in part for part in typed):
                advice = did_you_mean(name, names, f"It reads {listed(names)}." if names else "Leave it out.")
                kind = "a parameter, which the prediction averages over" if name in structure.parameters else "not used"
                raise DataError(f"In the new data, `{name}` is {kind}. {advice}")
        if not given.columns and given.unused:
            reads = f"only {listed(names)}" if names else "no data. Leave the new data out"
            raise DataError(f"The new data has {listed(given.unused)}, but this prediction reads {reads}.")
        return given

    def _recoded(self, columns: dict[str, Column]) -> dict[str, Column]:
        """Return new columns with their text numbered as in the old data, which the model's formulas go by."""
        old, recoded = self.model.dataset.columns, dict(columns)
        for name, column in columns.items():
            if column.labels is None or name not in old or (known := old[name].labels) is None:
                continue
            numbers = {label: number for number, label in enumerate(known)}
            if unknown := [label for label in column.labels if label not in numbers]:
                some, key = list(known[:1000]), self._structure.outline.key
                advice = did_you_mean(unknown[0], some, f"It holds {listed(some)}.")
                if key is not None and key.name == name:
                    advice += " For a group with no data, leave it out and use --new-group (in Python, new_group=True)."
                raise DataError(f"`{name}` is never `{unknown[0]}` in the data that was fitted. {advice}")
            codes = np.array([numbers[label] for label in column.labels], dtype=float)
            recoded[name] = Column(np.array(codes[column.values.astype(np.intp)]), known, column.origins)
        return recoded

    def _check_rows(self, span: Span, nodes: list[Node], has_new: bool) -> None:
        if has_new and (missing := [name for name in self.columns if name not in self.given.columns]):
            raise DataError(
                f"The new data has no {listed(missing)}, which this prediction reads row by row. Give one value or a "
                "column for each, or no new data at all to predict the rows that were fitted."
            )
        self.rows(span, nodes)
        check_columns(self, self.inputs)
        self._replacements |= {
            code_of(name, text.value): node(self.inputs[str(code_of(name, text.value).name)])
            for name, text in self.mentions
        }

    def _look_up(self, use: Name) -> Value:
        structure, key = self._structure, self._structure.outline.key
        if use.name not in self._values:
            self._values[use.name] = self._value_of(use)
        value = self._values[use.name]
        if use.key is None or (isinstance(use.key, Name) and key is not None and use.key.name == key.name):
            return value
        if not structure.is_grouped(structure.look_up(use._replace(key=None))) or self._fresh:
            raise use.span.error(f"`{use.name}` has no groups to pick from here.", f"Write `{use.name}` with no index.")
        # The index may be a label, a number or a name for one, which is for the reader of questions to say.
        (leaf,) = self.model.quantity(f"`{next(iter(structure.grouped)).name}`[{use.key.span.text}]").node.free
        return picked(value, structure.grouped, str(label_in(leaf, structure.grouped)))

    def _value_of(self, use: Name) -> Value:
        structure, name = self._structure, use.name
        if (column := self._columns.get(name)) is not None:
            leaf = kind_of(name, column).leaf if column.values.ndim else node(float(column.values))
            return leaf if column.labels is None else Labelled(leaf, name)
        if name in structure.outline.definitions:
            return self.value(structure.outline.definitions[name].value)
        if name in structure.outline.questions and structure.has_name(name):
            return self.value(structure.outline.questions[name].value)
        parameter = structure.parameters.get(name)
        if self._fresh and parameter is not None and parameter.leaf in structure.grouped:
            return self._fresh_parameter(parameter)
        return structure.look_up(use._replace(key=None))

    def _fresh_parameter(self, old: Parameter) -> Value:
        drawn = understand(old.prior.statement, self, None)
        arguments = [given.node for given in drawn.given.values()]
        if drawn.family in ("normal", "logistic") and len(arguments) == 2:
            # In units of its own sd about its own mean, a small sd makes no funnel.
            self._priors.append(drawn)
            (centre, scale), kind = (drawn.given[x.name] for x in drawn.distribution.arguments), family(drawn.family)
            given = {x.name: centre._replace(node=value) for x, value in zip(kind.arguments, (ZERO, ONE), strict=True)}
            self.more.append(as_parameter(drawn._replace(distribution=kind(ZERO, ONE), given=given), old.name))
            return centre.node + scale.node * self.more[-1].leaf
        if traits := column_names(arguments):
            raise DataError(
                f"The prior of `{old.name}` reads {listed(traits)}. For a new group, give one of each as new data."
            )
        if not drawn.distribution.proper:
            raise old.factor.span.error("a new group has no prediction under this improper prior.", "", QueryError)
        self.more.append(as_parameter(drawn, old.name))
        return self.more[-1].leaf if drawn.labels is None else Labelled(self.more[-1].leaf, old.name, drawn.labels)

    def _call(self, call: Call) -> Node:
        if not _is_summary(call):
            return super()._call(call)
        return node(float(evaluate([Lowering(self._structure.look_up).number(call)], self.model.inputs)[0]))


def _is_summary(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function.name in SUMMARIES and len(expression.operands) == 1


def _compared_with_text(statement: Draw) -> list[str]:
    pairs = (x.operands for x in walk(statement.value) if isinstance(x, Operation))
    return [
        x.name for pair in pairs if any(isinstance(side, Text) for side in pair) for x in pair if isinstance(x, Name)
    ]
