"""Tokens to a syntax tree, by precedence climbing (Pratt, 1973)."""

import math

from gridbayes.errors import GridBayesError, LimitError
from gridbayes.language.source import Source
from gridbayes.language.syntax import (
    Call,
    Definition,
    Draw,
    Expression,
    Items,
    Line,
    Name,
    Number,
    Operation,
    Question,
    Requirement,
    Statement,
    Target,
    Text,
    walk,
)
from gridbayes.language.tokens import Token, tokenize

MAX_NESTING = 100
MAX_STATEMENTS = 2_000
MAX_OPERATIONS = 10_000

_NOT, _COMPARISON, _SIGN = 3, 4, 7
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"or": 1, "and": 2, **dict.fromkeys(COMPARISONS, _COMPARISON), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}


def parse_model(source: Source) -> tuple[Line, ...]:
    parser, statements = _Parser(source), []
    while parser.next.kind != "end":
        if not parser.accept(";"):
            statements.append(parser.statement())
            if len(statements) > MAX_STATEMENTS:
                advice = "Give repeated values as columns of data, and repeated parameters an index: `theta[group]`."
                raise statements[-1].span.error(
                    f"this is past {MAX_STATEMENTS:,} statements, the limit.", advice, LimitError
                )
            if parser.next.kind not in (";", "end"):
                raise parser.unexpected("the end of the statement")
    if not statements:
        raise source.fault(f"{source.name} is empty. A model looks like `theta ~ beta(1, 1); y ~ binomial(n, theta)`.")
    return tuple(statements)


def parse_expression(source: Source) -> Expression:
    parser = _Parser(source)
    expression = parser.expression()
    while parser.accept(";"):
        pass
    if parser.next.kind != "end":
        raise parser.unexpected("the end of the expression")
    return expression


class _Parser:
    def __init__(self, source: Source) -> None:
        self.tokens = tokenize(source)
        self.position = self.nesting = self.operations = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    def accept(self, kind: str) -> bool:
        found = self.next.kind == kind
        self.position += found
        return found

    def count(self, operations: int) -> None:
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            advice = "Give long lists of numbers as data: a statement with a column in it applies to every row."
            raise self.previous.span.error(
                f"this is past {MAX_OPERATIONS:,} operations, the limit.", advice, LimitError
            )

    def unexpected(self, wanted: str, advice: str = "") -> GridBayesError:
        token = self.next
        found = {"end": "the text ends", ";": "the statement ends"}.get(token.kind, f"found `{token.span.text}`")
        if token.kind == "=":
            advice = advice or "To test whether two things are equal, write `==`."
        elif token.kind in ("name", "number", "(") and self.position and self.previous.kind in ("name", "number", ")"):
            advice = advice or "A product needs `*`, arguments need commas, and statements end at a new line or `;`."
        return token.span.error(f"expected {wanted}, but {found}.", advice)

    def keyword(self, word: str) -> bool:
        """Take a word that opens a statement. It is not reserved: before `~`, `=` or an index it is a name."""
        found = self.next.span.text == word and self.tokens[self.position + 1].kind not in ("~", "=", "[", "<")
        self.position += found
        return found

    def statement(self) -> Line:
        start = self.next.span
        if self.keyword("default"):
            if self.next.kind != "name" or self.tokens[self.position + 1].kind != "=":
                raise start.error("`default` needs a name and a value.", "Write it like `default threshold = 0.75`.")
            subject, value = self.named()
            return Definition(start.to(self.previous.span), subject, value, is_default=True)
        if self.keyword("ask"):
            is_named = self.next.kind == "name" and self.tokens[self.position + 1].kind in ("=", "~")
            name, value = self.named() if is_named else (None, self.expression())
            return Question(start.to(self.previous.span), name, value)
        if self.keyword("require"):
            value = self.expression()
            if not self.accept(","):
                return Requirement(start.to(self.previous.span), value)
            if not self.accept("text"):
                raise self.unexpected("advice in quotes", 'Write it like `require se > 0, "Give standard errors."`.')
            return Requirement(start.to(self.previous.span), value, self.previous.value)
        if self.keyword("expect"):
            value = self.expression()
            if not (self.accept(",") and self.accept("text")):
                raise self.unexpected("a note in quotes", 'Write it like `expect n > 5, "These are few trials."`.')
            return Requirement(start.to(self.previous.span), value, self.previous.value, refuses=False)
        return self.plain_statement()

    def named(self) -> tuple[Name, Expression]:
        token, sign = self.tokens[self.position : self.position + 2]
        self.position += 2
        return Name(token.span, token.value), self.distribution() if sign.kind == "~" else self.expression()

    def distribution(self) -> Call:
        value = self.expression()
        if not isinstance(value, Call):
            raise value.span.error("`~` needs a distribution with its arguments, such as `normal(0, 1)`.")
        return value

    def plain_statement(self) -> Statement:
        if not self.accept("name"):
            raise self.unexpected("a name", "A statement is `name ~ distribution(...)` or `name = expression`.")
        subject = self.name()
        if self.accept("~"):
            call = self.distribution()
            return Draw(subject.span.to(call.span), subject, call)
        if self.accept("="):
            value = self.expression()
            return Definition(subject.span.to(value.span), subject, value)
        if subject.name == "target" and self.accept("+="):
            value = self.expression()
            return Target(subject.span.to(value.span), value)
        if self.next.kind == "<" and self.tokens[self.position + 1].kind == "-":
            arrow = self.next.span.to(self.tokens[self.position + 1].span)
            raise arrow.error("`<-` is R's spelling.", f"Write `{subject.name} = ...`.")
        raise self.unexpected(
            "`~` or `=`",
            "The left side of a statement is one name. To model a function of a column, add it to the data.",
        )

    def expression(self, tighter_than: int = 0) -> Expression:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.next.span.error(f"this is nested more than {MAX_NESTING} deep, the limit.", kind=LimitError)
        start = self.next.span
        left = self.operand()
        compared: Expression | None = None
        while (binding := _BINDING.get(self.next.kind, 0)) > tighter_than:
            operator = self.next.kind
            self.position += 1
            self.count(1)
            right = self.expression(_SIGN if operator == "^" else binding)
            span = start.to(self.previous.span)
            if binding == _COMPARISON and compared is not None:
                # The middle of a chain stands in two comparisons, so chains within chains double at each level.
                self.count(sum(1 for _ in walk(compared)))
                link = Operation(compared.span.to(right.span), operator, (compared, right))
                left = Operation(span, "and", (left, link))
            else:
                left = Operation(span, operator, (left, right))
            compared = right if binding == _COMPARISON else None
        self.nesting -= 1
        return left

    def operand(self) -> Expression:
        token = self.next
        if self.accept("number"):
            return self.number(token)
        if self.accept("text"):
            return Text(token.span, token.value)
        if self.accept("name"):
            name = self.name()
            return self.call(name) if name.key is None and self.accept("(") else name
        if self.accept("-") or self.accept("+") or self.accept("not"):
            operand = self.expression(_NOT if token.kind == "not" else _SIGN)
            return Operation(token.span.to(self.previous.span), token.kind, (operand,))
        if self.accept("("):
            inner = self.expression()
            self.close(")", token)
            return inner
        if self.accept("["):
            items = []
            while self.next.kind != "]":
                items.append(self.expression())
                if not self.accept(","):
                    break
            self.close("]", token)
            return Items(token.span.to(self.previous.span), tuple(items))
        raise self.unexpected("a number, a name or a bracket")

    @staticmethod
    def number(token: Token) -> Number:
        value = float(token.value)
        if math.isinf(value) or (value == 0 and token.value.lower().partition("e")[0].strip("0.")):
            raise token.span.error("a double cannot hold this number.", "Sizes run from 1e-323 to 1e308.")
        return Number(token.span, value)

    def name(self) -> Name:
        token, bracket = self.previous, self.next
        if not self.accept("["):
            return Name(token.span, token.value)
        key = self.expression()
        if isinstance(key, Items | Operation) or (isinstance(key, Call) and key.function.name != "first"):
            raise key.span.error("an index is a column's name or one label, as in `theta[student]` or `theta['Ani']`.")
        self.close("]", bracket)
        return Name(token.span.to(self.previous.span), token.value, key)

    def call(self, function: Name) -> Call:
        bracket = self.previous
        operands: list[Expression] = []
        keywords: list[tuple[Name, Expression]] = []
        while self.next.kind != ")":
            token = self.next
            self.count(1)
            if token.kind == "name" and self.tokens[self.position + 1].kind == "=":
                self.position += 2
                keywords.append((Name(token.span, token.value), self.expression()))
            elif keywords and token.kind != "end":
                raise token.span.error("an argument without a name follows one with a name.", "Name it too.")
            else:
                operands.append(self.expression())
            if not self.accept(","):
                break
        self.close(")", bracket)
        return Call(function.span.to(self.previous.span), function, tuple(operands), tuple(keywords))

    def close(self, closer: str, opener: Token) -> None:
        starts_statement = self.next.kind == "name" and self.tokens[self.position + 1].kind == "~"
        if self.next.kind in ("end", ";", "~") or starts_statement:
            raise opener.span.error("this bracket is never closed.", f"Add its `{closer}`.")
        if not self.accept(closer):
            raise self.unexpected(f"`{closer}`")
