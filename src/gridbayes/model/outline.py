"""What a model's text says before any data is seen: its statements, and the names that it needs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gridbayes.data import Wanted
from gridbayes.language.parser import parse_model
from gridbayes.language.source import Source
from gridbayes.language.syntax import (
    Call,
    Definition,
    Draw,
    Line,
    Name,
    Operation,
    Question,
    Requirement,
    Statement,
    Target,
    Text,
    walk,
)
from gridbayes.language.tokens import on_one_line
from gridbayes.model.defaults import is_label, is_value
from gridbayes.model.keys import key_of
from gridbayes.model.roles import roles_of
from gridbayes.model.uses import counts_in, uses_of

CONSTANTS = ("pi",)


class Outline:
    """A parsed model.

    Attributes:
        statements: Those that make the density and the derived names. A default that is a formula is among them.
        uses: The first use of each name on the right of those.
        key: The column whose values are the groups, as in `theta[student]`, if there is one.
        defaults: The names that the data may override.
        questions: By name, or by their own text if they have none.
        mentions: The first use of each name anywhere, in questions and defaults too.
    """

    def __init__(self, source: Source, statements: Sequence[Statement] = ()) -> None:
        self.source = source
        parsed: Sequence[Line] = statements or parse_model(source)
        _refuse_twins(parsed)
        self.questions = {
            x.subject.name if x.subject else on_one_line(x.value.span): x for x in parsed if isinstance(x, Question)
        }
        self.defaults = {x.subject.name: x for x in parsed if isinstance(x, Definition) and x.is_default}
        self.requirements = [x for x in parsed if isinstance(x, Requirement) and x.refuses]
        self.expectations = [x for x in parsed if isinstance(x, Requirement) and not x.refuses]
        self.statements = tuple(x for x in parsed if isinstance(x, Draw | Definition | Target) and not is_value(x))
        self.key = key_of(self.statements)
        self.draws: dict[str, list[Draw]] = {}
        self.definitions: dict[str, Definition] = {}
        self.targets = [statement for statement in self.statements if isinstance(statement, Target)]
        self.uses: dict[str, Name] = {}
        for statement in self.statements:
            self._add(statement)
        keys = {} if self.key is None else {self.key.name: self.key}
        self.uses |= keys
        pieces = [piece for x in parsed for piece in walk(x.value) if isinstance(piece, Name)]
        # An index in a question, as in `rate[control]`, is the name of a label.
        indices = [use.key for use in pieces if isinstance(use.key, Name) and keys]
        self.mentions = {use.name: use for use in reversed([*pieces, *indices])} | self.uses
        defined = {*self.definitions, *(x.subject.name for x in self.questions.values() if x.subject)}
        known = {*self.draws, *defined, *self.defaults, *CONSTANTS}
        labels = [use.name for use in indices] + [name for name, x in self.defaults.items() if is_label(x.value)]
        roles = roles_of(parsed, self.draws, self.definitions)
        draws = [draw for own in self.draws.values() for draw in own]
        self.wanted = Wanted(
            required=tuple(name for name in self.uses | self.mentions if name not in known),
            optional=(*self.draws, *self.defaults),
            text=frozenset(name for statement in parsed for name in _text_names(statement)).union(keys, labels),
            defined=frozenset(defined - self.defaults.keys()),
            trials=tuple(_trials(draw) for draw in draws if _trials(draw)[1]),
            exact=roles.parameters,
            doubtful=roles.intermediate,
            key=None if self.key is None else self.key.name,
            counts=frozenset(name for draw in draws for name in counts_in(draw)),
            binary=frozenset(x.subject.name for x in draws if x.value.function.name.lower() == "bernoulli"),
            uses=uses_of(self, parsed),
        )

    def _add(self, statement: Statement) -> None:
        for piece in walk(statement.value):
            if isinstance(piece, Name):
                self.uses.setdefault(piece.name, piece)
        if isinstance(statement, Target):
            return
        subject = statement.subject
        if isinstance(statement, Draw):
            self.draws.setdefault(subject.name, []).append(statement)
        else:
            self.definitions[subject.name] = statement


def _refuse_twins(statements: Sequence[Line]) -> None:
    seen: dict[str, Line] = {}
    for statement in statements:
        if isinstance(statement, Target | Requirement) or (subject := statement.subject) is None:
            continue
        first = seen.setdefault(subject.name, statement)
        if first is not statement and not (isinstance(first, Draw) and isinstance(statement, Draw)):
            advice = "Keep one of its statements, or rename one. Only data and parameters can stand before `~`."
            raise subject.span.error(f"`{subject.name}` is given twice.", advice)


class _Trials(NamedTuple):
    successes: str
    trials: str


def _trials(draw: Draw) -> _Trials:
    call = draw.value
    count = next(iter([*call.operands, *(value for key, value in call.keywords if key.name == "n")]), None)
    counted = call.function.name.lower() in ("binomial", "beta_binomial") and isinstance(count, Name)
    return _Trials(draw.subject.name, count.name if counted and isinstance(count, Name) else "")


def _text_names(statement: Line) -> list[str]:
    """Return the names that a statement treats as text."""
    names = []
    for piece in walk(statement.value):
        if isinstance(piece, Operation) and any(isinstance(operand, Text) for operand in piece.operands):
            names += [operand.name for operand in piece.operands if isinstance(operand, Name)]
        if isinstance(piece, Call):
            names += [value.name for key, value in piece.keywords if key.name == "by" and isinstance(value, Name)]
    if isinstance(statement, Draw) and statement.value.function.name.lower() == "choice":
        call = statement.value
        for values in [*call.operands[:1], *(value for key, value in call.keywords if key.name == "values")]:
            names += [statement.subject.name] * any(isinstance(piece, Text) for piece in walk(values))
    return names


@lru_cache(maxsize=128)
def outline_of(source: Source) -> Outline:
    return Outline(source)
