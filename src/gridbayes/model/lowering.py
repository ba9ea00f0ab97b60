"""Expressions of the language as nodes of a graph."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from gridbayes.algebra import arithmetic, functions, ops
from gridbayes.algebra.node import ONE, Node, Op, apply, as_number, in_order, node
from gridbayes.distributions import family_names
from gridbayes.errors import LimitError
from gridbayes.language.parser import MAX_NESTING
from gridbayes.language.source import Span, did_you_mean, listed
from gridbayes.language.syntax import Call, Expression, Items, Name, Number, Operation, Text
from gridbayes.model.inputs import code_of, last_code_of, rows_of
from gridbayes.model.summaries import GROUP_SUMS, OVER_GROUPS, SUMMARIES, of_one_number


class Labelled(NamedTuple):
    """A value that is text: a parameter with its `labels`, or else a text column. `code` is the label's number."""

    code: Node
    name: str
    labels: tuple[str, ...] | None = None


class Equality(NamedTuple):
    """A column of numbers, or a formula in such columns, that is compared with one number by `==` or `!=`."""

    span: Span
    column: Node
    number: Node


Value = Node | Labelled

_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": functions.power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": arithmetic.equal,
    "!=": lambda a, b: arithmetic.opposite(arithmetic.equal(a, b)),
    "and": arithmetic.both,
    "or": arithmetic.either,
}
_BREAKS = (ops.IS_POSITIVE, ops.IS_NONNEGATIVE, ops.ABS, ops.MINIMUM, ops.MAXIMUM)
_CHAINS = ("+", "-", "*", "/", "and", "or")
_UNARY: dict[str, Callable[[Node], Node]] = {"-": operator.neg, "+": lambda x: x, "not": arithmetic.opposite}
_FUNCTIONS: dict[str, Callable[[Node], Node]] = {
    "exp": functions.exp,
    "log": functions.log,
    "log1p": functions.log1p,
    "sqrt": functions.sqrt,
    "abs": functions.absolute,
    "sin": functions.sin,
    "cos": functions.cos,
    "tan": functions.tan,
    "logit": functions.logit,
    "inv_logit": functions.inv_logit,
    "Phi": functions.normal_cdf,
    "lgamma": functions.lgamma,
}
_OVER_GROUPS_FORM = "Write it with `sum` or `mean` of the data, like `max(sum(y) / sum(n), by=group)`."
_OTHER_SPELLINGS = {
    **dict.fromkeys(("expit", "sigmoid", "plogis", "ilogit", "invlogit", "logistic"), "inv_logit(x)"),
    **dict.fromkeys(("ifelse", "if"), "where(condition, a, b)"),
    **{"ln": "log(x)", "log10": "log(x) / log(10)", "log2": "log(x) / log(2)", "pow": "x ^ y", "qlogis": "logit(p)"},
    **{"pnorm": "Phi(x)", "gammaln": "lgamma(x)", "c": "[a, b, ...]", "std": "sd(x)"},
    **{"prob_best": "best(x)", "loss": "expected_loss(x)"},
}


def column_names(nodes: Iterable[Node]) -> list[str]:
    return sorted({str(leaf.name) for part in nodes for leaf in part.columns})


_FOR_EACH_ROW = Op("for_each_row", lambda value, column: np.broadcast_arrays(value, column)[0], lambda value, _: value)


def _applied(rule: Callable[..., Node], *operands: Node) -> Node:
    """Apply a rule, keeping any column that it simplifies away: `y > 0` has a value for each row, even if all agree."""
    result = rule(*operands)
    lost = frozenset().union(*(operand.columns for operand in operands)) - result.columns
    for column in sorted(lost, key=lambda column: str(column.name)):
        result = apply(_FOR_EACH_ROW, result, column)
    return result


class Lowering:
    """Turns expressions into nodes. `look_up` gives the value of a name.

    What can only be checked against the data is collected: in `alongside`, columns that must be of one length,
    in `summarised`, those that must have no missing value,
    in `mentions`, the labels that a text column is compared with, and in `equalities`, the same for numbers.
    """

    def __init__(self, look_up: Callable[[Name], Value]) -> None:
        self.look_up = look_up
        self.alongside: list[tuple[Span, list[str]]] = []
        self.summarised: list[tuple[Span, str]] = []
        self.mentions: list[tuple[str, Text]] = []
        self.equalities: list[Equality] = []
        self._by: Node | None = None
        self._breaks: dict[Node, int] = {}

    def rows(self, span: Span, nodes: Iterable[Node]) -> Node | None:
        """Return the rows that these nodes run over together, or None if they are single numbers."""
        names = column_names(nodes)
        if len(names) > 1:
            self.alongside.append((span, names))
        return rows_of(names[0]) if names else None

    def number(self, expression: Expression) -> Node:
        value = self.value(expression)
        if isinstance(value, Labelled):
            example = (value.labels or ["..."])[0]
            raise expression.span.error(
                f"`{value.name}` is text, not a number.", f'Compare it with a label: `{value.name} == "{example}"`.'
            )
        return value

    def value(self, expression: Expression) -> Value:
        value = self._value(expression)
        if isinstance(value, Node) and self._nested_breaks(value) > MAX_NESTING:
            raise expression.span.error(
                f"this has jumps or kinks nested more than {MAX_NESTING} deep, the limit, counting its definitions.",
                "Use fewer steps of `abs`, `min`, `max` or a comparison that each depend on the last.",
                LimitError,
            )
        return value

    def _nested_breaks(self, formula: Node) -> int:
        """Return how deep jumps and kinks lie within each other. Finding one means finding all of those within it."""
        known = self._breaks
        for part in in_order([formula], lambda candidate: candidate.free and candidate not in known):
            if part.free and part not in known:
                known[part] = (part.op in _BREAKS) + max((known.get(arg, 0) for arg in part.args), default=0)
        return known.get(formula, 0)

    def _value(self, expression: Expression) -> Value:
        match expression:
            case Number():
                return node(expression.value)
            case Name():
                return self.look_up(expression)
            case Call():
                return self._call(expression)
            case Text():
                raise expression.span.error("text can only be compared with `==` or `!=`, or listed in `choice`.")
            case Items():
                raise expression.span.error("only `choice` takes a list.", "Give a column of numbers as data.")
        if len(expression.operands) == 1:
            return _applied(_UNARY[expression.operator], self.number(expression.operands[0]))
        if expression.operator in ("==", "!=") and any(isinstance(side, Text) for side in expression.operands):
            return _BINARY[expression.operator](*self._label_and_code(expression))
        if expression.operator in ("==", "!="):
            return _applied(_BINARY[expression.operator], *self._sides(expression))
        # A long sum leans left, so walk down its left side and spare the call stack.
        chain = [expression]
        while (
            isinstance(first := chain[-1].operands[0], Operation) and first.operator in _CHAINS and first.operands[1:]
        ):
            chain.append(first)
        result = self.number(chain[-1].operands[0])
        for link in reversed(chain):
            result = _applied(_BINARY[link.operator], result, self.number(link.operands[1]))
        return result

    def _sides(self, comparison: Operation) -> list[Node]:
        sides = [self.number(side) for side in comparison.operands]
        for typed, column, number in zip(comparison.operands, sides, reversed(sides), strict=True):
            if column.columns and not (column.free or number.free or number.columns):
                self.equalities.append(Equality(typed.span, column, number))
        return sides

    def _label_and_code(self, comparison: Operation) -> tuple[Node, Node]:
        other, text = sorted(comparison.operands, key=lambda side: isinstance(side, Text))
        assert isinstance(text, Text)
        value = self.value(other)
        if not isinstance(value, Labelled):
            raise comparison.span.error(f"`{other.span.text}` is a number, and cannot equal text.", "Drop the quotes.")
        if value.labels is None:
            self.mentions.append((value.name, text))
            return value.code, code_of(value.name, text.value)
        if text.value not in value.labels:
            advice = did_you_mean(text.value, value.labels, f"Its values are {listed(value.labels)}.")
            raise text.span.error(f"`{value.name}` is never `{text.value}`.", advice)
        return value.code, node(value.labels.index(text.value))

    def _call(self, call: Call) -> Node:
        name = call.function.name
        if name not in (*_FUNCTIONS, *SUMMARIES, "where"):
            raise call.function.span.error(f"there is no function `{name}`.", _function_advice(name))
        if name in OVER_GROUPS and [key.name for key, _ in call.keywords] == ["by"]:
            return self._over_groups(call)
        if call.keywords:
            raise call.keywords[0][0].span.error(f"`{name}` takes no named arguments.", "To compare, write `==`.")
        operands = [self.number(operand) for operand in call.operands]
        if name in ("min", "max") and len(operands) > 1:
            return reduce(partial(_applied, arithmetic.minimum if name == "min" else arithmetic.maximum), operands)
        if len(operands) != (3 if name == "where" else 1):
            form = "where(condition, a, b)" if name == "where" else f"{name}(x)"
            raise call.span.error(f"`{name}` has the wrong number of arguments.", f"Write `{form}`.")
        if name == "where":
            return _applied(arithmetic.where, *operands)
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](operands[0])
        if operands[0].free:
            raise call.span.error(
                f"`{name}` summarises a data column, but `{call.operands[0].span.text}` depends on a parameter.",
                "`target += ...` sums over rows by itself. Posterior means and sds are in the summary.",
            )
        rows = self.rows(call.span, operands)
        self.summarised += [(call.span, column) for column in column_names(operands)]
        if self._by is not None and name in ("sum", "mean"):
            self.rows(call.span, [self._by, *operands])
            sums = apply(GROUP_SUMS, self._by, as_number(operands[0]))
            return sums if name == "sum" else sums / apply(GROUP_SUMS, self._by, ONE)
        if self._by is not None:
            raise call.span.error(f"`{name}` cannot be taken within each group.", _OVER_GROUPS_FORM)
        return of_one_number(name, operands[0]) if rows is None else SUMMARIES[name](rows, operands[0])

    def _over_groups(self, call: Call) -> Node:
        """Return `max(formula, by=labels)` or the like, in which each `sum` and `mean` is taken within a group."""
        groups = self.value(call.keywords[0][1])
        if len(call.operands) != 1 or self._by is not None or not isinstance(groups, Labelled) or groups.labels:
            raise call.span.error("`by=` needs one formula, and a column of labels.", _OVER_GROUPS_FORM)
        # No code is above the last. Asking for that refuses labels that each part of a Dask frame numbers its own way.
        self._by = arithmetic.minimum(groups.code, last_code_of(groups.name)) if groups.code.columns else None
        try:
            formula = self.number(call.operands[0])
        finally:
            self._by = None
        if formula.free or formula.columns:
            raise call.operands[0].span.error("this does not have one number for each group.", _OVER_GROUPS_FORM)
        return apply(OVER_GROUPS[call.function.name], as_number(formula))


def _function_advice(name: str) -> str:
    if name in _OTHER_SPELLINGS:
        return f"Write `{_OTHER_SPELLINGS[name]}`."
    if name == "seq":
        return "`seq` makes the list of values in `choice(seq(2, 4, 0.5))`."
    if name in ("best", "expected_loss"):
        return f"`{name}(...)` compares the groups, and is a whole question: it cannot be part of a formula."
    if name == "first":
        return "`first(column)` is a label. It can be a default, or an index in a question: `rate[first(variant)]`."
    if name.lower() in (*family_names(), "choice"):
        return f"`{name}` is a distribution: write it after `~`, not after `=` or inside a formula."
    known = [*_FUNCTIONS, *SUMMARIES, "where"]
    return did_you_mean(name, known, f"The functions are {listed(known, len(known))}.")
