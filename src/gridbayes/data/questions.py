"""Which of a table's columns hold a mark for each question: those that the user names, or those of a known layout."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import translate
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from unicodedata import normalize

from gridbayes.data.request import MARKS, File, Wanted, fold, option
from gridbayes.errors import DataError

# `Q1 /2`, `Essay (out of 10)` and `Part A (5 marks)`, but not the date in `Quiz 7/9`.
_POINTS = re.compile(
    r"(.*?\S)(?:\s*[(\[]?(?:(?<!\d)|(?<=[^\W\d]\d)|(?<=[^\W\d]\d\d))(?:/|out of)\s*(\d[\d.,]*)[)\]]?"
    r"|\s*[(\[](\d[\d.,]*) ?(?:pts?|points?|marks?)[)\]])",
    re.IGNORECASE | re.DOTALL,
)


class Layout(NamedTuple):
    """How one tool saves a quiz. `layouts.toml` explains the fields."""

    title: str = ""
    headers: Sequence[str] = ()
    student: Sequence[Sequence[str]] = ()
    turn: Sequence[str] = ()
    date: Sequence[str] = ()
    marks: Sequence[str] = ()
    missing: Sequence[str] = ()
    unanswered: Sequence[str] = ()
    not_data: str = ""


class Question(NamedTuple):
    """A column of marks. `points` is what its header says that it is out of."""

    position: int
    label: str
    points: str = ""


class Questions(NamedTuple):
    """The columns that fill the model's `name`."""

    name: str
    each: list[Question]
    layout: Layout


def questions_in(headers: Sequence[str], wanted: Wanted, file: File) -> Questions | None:
    """Return the columns that `file.wide` names, or else those of a known layout, if the model counts its marks."""
    if file.wide:
        first, last, name = split_wide(file.wide)
        layout, ways = _layout_of(headers)
        known = {question.position: question for way in ways for question in way}
        each = [known.get(question.position, question) for question in _named(headers, first, last)]
        return Questions(name, _distinct(each), layout if layout.headers else Layout()) if each else None
    own = wanted.match(headers, file.columns)
    for name in (name for name in wanted.optional if wanted.trials_of(name) or name in wanted.binary):
        if name not in own and fold(file.columns.get(name, name)) == MARKS:
            layout, ways = _layout_of(headers)
            return Questions(name, _distinct(ways[0]), layout) if ways else None
        if name in own and name in file.columns:  # One of an export's columns of marks may be meant.
            layout, ways = _layout_of(headers)
            if layout.headers and (each := [x for way in ways for x in way if [x.position] == own[name]]):
                return Questions(name, each[:1], layout)
    return None


def _layout_of(headers: Sequence[str]) -> tuple[Layout, list[list[Question]]]:
    """Return the first layout that fits, and the columns of marks that each of its patterns finds."""
    for layout in _layouts():
        fits = all(position_of(pattern, headers) is not None for pattern in layout.headers)
        if fits and (ways := [way for pattern in layout.marks if (way := _matching(pattern, headers))]):
            return layout, ways
    return Layout(), []


def position_of(pattern: str, headers: Sequence[str]) -> int | None:
    return next((at for at, header in enumerate(headers) if re.fullmatch(pattern, fold(header))), None)


def question_at(position: int, header: str) -> Question:
    parts = _POINTS.fullmatch(header) if len(header) < 500 else None
    return Question(position, parts[1], parts[2] or parts[3]) if parts else Question(position, header)


def numbered(label: str) -> tuple[str, int] | None:
    """Return the stem and the number of a label such as `q12`."""
    parts = re.fullmatch(r"(\D*)(\d{1,9})", fold(label))
    return (parts[1], int(parts[2])) if parts else None


def split_wide(wide: str) -> tuple[str, str, str]:
    """Return the first header, the last header and the name in "q1:q20=correct". A pattern has no last header."""
    span, _, name = (piece.strip() for piece in wide.rpartition("="))
    first, _, last = (span, "", "") if "*" in span else (piece.strip() for piece in span.partition(":"))
    if not (name and first and (last or "*" in span or "?" in span)):
        raise DataError(f"`{wide}` is not like q1:q20={MARKS} or q*={MARKS}. Correct {option('wide')}.")
    return first, last, name


def _named(headers: Sequence[str], first: str, last: str) -> list[Question]:
    every = [question_at(at, header) for at, header in enumerate(headers)]
    spellings = [(fold(header), fold(question.label)) for header, question in zip(headers, every, strict=True)]
    if not last:
        pattern = re.compile(translate(fold(first).replace("[", "[[]")))
        return [x for x, own in zip(every, spellings, strict=True) if own[0] and any(map(pattern.match, own))]
    ends = [[at for at, own in enumerate(spellings) if fold(end) in own] for end in (first, last)]
    chosen = set(range(min(*ends[0], *ends[1]), max(*ends[0], *ends[1]) + 1) if all(ends) else ())
    # Numbered ends also stand for the numbers between them, since one week's quiz is longer than the next.
    low, high = numbered(first), numbered(last)
    if low and high and low[0] == high[0]:
        low, high = sorted([low, high])
        chosen |= {x.position for x in every if (own := numbered(x.label)) and low <= own <= high}
    return [every[at] for at in sorted(chosen)]


def _matching(pattern: str, headers: Sequence[str]) -> list[Question]:
    found, compiled = [], re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for at, header in enumerate(headers):
        own = question_at(at, header)
        text = normalize("NFKC", f"{headers[at - 1]}\t{header}" if r"\t" in pattern else header)
        if parts := compiled.fullmatch(text) or compiled.fullmatch(own.label):
            groups = parts.groupdict()
            found.append(Question(at, groups.get("question", own.label), groups.get("points", own.points)))
    return found


def _distinct(questions: list[Question]) -> list[Question]:
    """Return the questions with a count after each label that an earlier one has too."""
    seen, distinct = Counter[str](), []
    for question in questions:
        seen[label := question.label or f"column {question.position + 1}"] += 1
        distinct.append(question._replace(label=f"{label} ({seen[label]})" if seen[label] > 1 else label))
    return distinct


@cache
def _layouts() -> list[Layout]:
    import tomllib

    described = tomllib.loads(files(__package__).joinpath("layouts.toml").read_text("utf-8"))
    return [Layout(title, **fields) for title, fields in described.items()]
