"""Refusals, each at its place in the page's text."""

import re
from typing import Any

from gridbayes.data.request import option
from gridbayes.errors import DataError, GridBayesError, ModelError
from gridbayes.explorer.entries import Entries
from gridbayes.explorer.state import Mark, PlacedError, State

# The page underlines the text itself, so a message need not quote its line.
_EXCERPT = re.compile(r"\n    .*\n +\^+")
_SOURCE = re.compile(r"^(?:model, line \d+|question): ", re.MULTILINE)
# Nor has the page the command's options, so advice that needs one is left out.
_OPTION = r"[^.\n]*--[\w-]+ \(in Python, [^()]*(?:\([^()]*\))?\)"
_OPTION_CLAUSE, _OPTION_SENTENCE = re.compile(f", or {_OPTION}"), re.compile(rf"(?<=\.) {_OPTION}\.")


def problem_of(error: GridBayesError, state: State) -> dict[str, Any]:
    """Return a message, the box to show it under (if it has one), and the stretches to underline."""
    marks = [error.mark] if isinstance(error, PlacedError) else [*_in_data(error, state), *_in_formulas(error, state)]
    box = "data" if isinstance(error, DataError) else "model" if isinstance(error, ModelError) else None
    return {
        "message": for_the_page(_SOURCE.sub("", _EXCERPT.sub("", str(error)))),
        "box": marks[0].box if marks else box,
        "marks": [mark._asdict() for mark in marks],
    }


def for_the_page(message: str) -> str:
    message = message.replace(option("decimal"), "the Decimal mark menu")
    message = _OPTION_SENTENCE.sub("", _OPTION_CLAUSE.sub("", message))
    return message[:1].upper() + message[1:]


def _in_formulas(error: GridBayesError, state: State) -> list[Mark]:
    if error.place is None:
        return []
    text, start, end = error.place
    if text == state.model:
        return [Mark("model", start, end)]
    return [Mark("ask", q.mark.start + start, q.mark.start + end) for q in state.questions if q.text == text]


def _in_data(error: GridBayesError, state: State) -> list[Mark]:
    if not isinstance(error, DataError):
        return []
    entries = Entries(state.data)
    if row := entries.row_in(str(error)):
        return [row]
    return [entry.mark for entry in entries.typed if f"`{entry.name}`" in str(error).partition("\n")[0]]
