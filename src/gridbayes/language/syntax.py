"""The syntax tree. Every piece keeps the span of text that it came from."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from gridbayes.language.source import Span


class Number(NamedTuple):
    span: Span
    value: float


class Text(NamedTuple):
    span: Span
    value: str


class Name(NamedTuple):
    """A name, perhaps with an index: `theta`, `theta[student]`, `theta['Ani']` or `theta[first(student)]`."""

    span: Span
    name: str
    key: "Name | Text | Number | Call | None" = None


class Items(NamedTuple):
    span: Span
    operands: tuple["Expression", ...]


class Operation(NamedTuple):
    """An operator with its one or two operands."""

    span: Span
    operator: str
    operands: tuple["Expression", ...]


class Call(NamedTuple):
    span: Span
    function: Name
    operands: tuple["Expression", ...]
    keywords: tuple[tuple[Name, "Expression"], ...]


Expression: TypeAlias = Number | Text | Name | Items | Operation | Call


class Draw(NamedTuple):
    """`subject ~ value`: a prior, or an observation if the data has the subject."""

    span: Span
    subject: Name
    value: Call


class Definition(NamedTuple):
    """`subject = value`. If it begins with `default`, the data may give the subject another value."""

    span: Span
    subject: Name
    value: Expression
    is_default: bool = False


class Target(NamedTuple):
    """`target += value`."""

    span: Span
    value: Expression


Statement: TypeAlias = Draw | Definition | Target


class Question(NamedTuple):
    """`ask value`, `ask subject = value` or `ask subject ~ distribution`. It has no part in the density."""

    span: Span
    subject: Name | None
    value: Expression


class Requirement(NamedTuple):
    """`require value, "advice"`: data for which the value is false is refused. After `expect`, it only gets a note."""

    span: Span
    value: Expression
    advice: str = ""
    refuses: bool = True


Line: TypeAlias = Statement | Question | Requirement


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield an expression and all that it holds, left to right."""
    pending = [expression]
    while pending:
        piece = pending.pop()
        yield piece
        if isinstance(piece, Call):
            pending += [value for _, value in reversed(piece.keywords)]
        if isinstance(piece, Items | Operation | Call):
            pending += reversed(piece.operands)
