"""Places in the user's text, and messages that point at them."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gridbayes.errors import GridBayesError, ModelError

EXCERPT_WIDTH = 100


class Source(NamedTuple):
    """Text to be parsed, what to call it in messages, and the kind of error that its faults raise."""

    text: str
    name: str = "model"
    fault: Callable[[str], GridBayesError] = ModelError


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return " ".join(self.source.text[self.start : self.end].split())

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def error(self, problem: str, advice: str = "", kind: type[GridBayesError] | None = None) -> GridBayesError:
        """Return an error that names the line, underlines this span and ends with the advice."""
        text = self.source.text
        line_start = text.rfind("\n", 0, self.start) + 1
        line = text[line_start:].partition("\n")[0]
        start = self.start - line_start
        shown_from = max(0, start - EXCERPT_WIDTH // 2) if len(line) > EXCERPT_WIDTH else 0
        shown = "".join(c if c.isprintable() else " " for c in line[shown_from : shown_from + EXCERPT_WIDTH])
        start -= shown_from
        underline = " " * _width(shown[:start]) + "^" * max(1, _width(shown[start : start + self.end - self.start]))
        number = text.count("\n", 0, self.start) + 1
        place = f"{self.source.name}, line {number}" if self.source.fault is ModelError else self.source.name
        message = f"{place}: {problem}\n    {shown}\n    {underline}\n{advice}"
        error = (kind or self.source.fault)(message.rstrip())
        error.place = (text, self.start, self.end)
        return error


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def closest(name: str, candidates: Iterable[str], likeness: float = 0.7) -> str | None:
    """Return the candidate that `name` most looks like a misspelling of, if any."""
    from difflib import get_close_matches

    folded = {candidate.strip().casefold(): candidate for candidate in candidates}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str], otherwise: str = "") -> str:
    match = closest(name, candidates)
    return otherwise if match is None else f"Did you mean `{match}`?"


def listed(names: Iterable[str], most: int = 12) -> str:
    """Return names in backticks as a phrase: `a`, `b` and `c`."""
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
