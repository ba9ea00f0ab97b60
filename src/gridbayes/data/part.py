"""One table or mapping as it was read, before it is joined to others and its gaps are settled."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.data.columns import Column
from gridbayes.data.faults import Faults
from gridbayes.data.labels import Labels, spell
from gridbayes.data.request import NO_OPTIONS, File, Wanted
from gridbayes.data.spellings import WORKBOOK_FAULTS, Reading, Role, date_advice
from gridbayes.estimate import Array

if TYPE_CHECKING:
    from pathlib import Path

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "down": np.floor,
    "nearest": lambda marks: np.floor(marks + 0.5),
    "up": np.ceil,
}


@dataclass
class Part:
    """Columns in which a missing number is NaN, and a missing label is empty.

    Attributes:
        gaps: The names of the columns that have a missing value.
        forms: The form of each column of percentages or of dates.
        implied: Names whose values come from what the marks are out of, and not from a column.
        clues: Each row's cell in the columns that may tell two people of one name apart, by header.
        day_zero: For dates that are in days already, the moment from which they are counted.
    """

    source: str = ""
    file: File = NO_OPTIONS
    columns: dict[str, Column] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    sources: "tuple[Path, ...]" = ()
    faults: Faults = field(default_factory=Faults)
    gaps: set[str] = field(default_factory=set)
    forms: dict[str, str] = field(default_factory=dict)
    implied: set[str] = field(default_factory=set)
    clues: dict[str, Labels] = field(default_factory=dict)
    day_zero: float | None = None

    def add_labels(self, name: str, header: str, column: Column, has_gaps: bool) -> None:
        """Add a text column. If all its labels are dates, they get one spelling, so that each day is one label."""
        assert column.labels is not None
        self.columns[name] = column
        if has_gaps:
            self.gaps.add(name)
        # A short year is taken for one only when asked, since `1-2-10` may well be a code.
        spelling = r"\d" if self.file.dates else r"\d{4}|\d[- ][^\W\d]{3}"
        if not re.search(spelling, first := next(filter(None, column.labels[:2]), "")) or first.isalnum():
            return
        from gridbayes.data.dates import is_date, iso, read_dates

        if not is_date(first):
            return
        texts = list(column.labels)
        if not all(is_date(text) for text in texts if text):
            return
        moments, doubt = read_dates(texts, self.file.dates)
        if doubt is not None:
            rows = np.flatnonzero(column.values == doubt[0])[:1]
            words = cell_words(column, header, dict.fromkeys(rows.tolist(), texts[doubt[0]]), doubt[1])
            self.faults.add(rows, words, date_advice(self.file))
        elif all(moment or not text for moment, text in zip(moments, texts, strict=True)):
            self.columns[name] = column.relabelled([iso(moment) if moment else "" for moment in moments])

    def add_numbers(self, name: str, column: Column, form: str = "") -> None:
        self.columns[name] = column
        if np.isnan(column.values).any():
            self.gaps.add(name)
        if form:
            self.forms[name] = form

    def add_problems(self, name: str, header: str, column: Column, reading: Reading, cells: Any) -> None:
        for rows, words, advice in reading.problems:
            self.faults.add(rows, cell_words(column, header, cells, words), advice, name)

    def add_totals(self, name: str, trials: str, out_of: Array) -> None:
        """Take what the marks in `name` are out of as the column `trials`, or check it against that column."""
        marks = self.columns[name]
        out_of = out_of.reshape(marks.shape)
        if (given := self.columns.get(trials)) is None:
            self.add_numbers(trials, Column(out_of, None, marks.origins))
            self.implied.add(trials)
            self.notes.append(f"{self.source or 'The data'}: `{trials}` is what each `{name}` is marked out of.")
        elif given.shape in ((), marks.shape):
            own, stated = out_of.ravel(), np.broadcast_to(given.values, marks.shape).ravel()
            self.faults.add(
                np.flatnonzero(np.isfinite(own) & np.isfinite(stated) & (own != stated)),
                lambda row: f"{at(marks, row)}`{name}` is out of {own[row]:g}, but `{trials}` is {stated[row]:g}.",
                "Correct one of them.",
            )
            if given.shape:
                self.columns[trials] = Column(np.where(np.isnan(stated), own, stated), None, given.origins)

    def round_part_marks(self, wanted: Wanted) -> None:
        if self.file.part_marks is None:
            return
        for name in [name for name in self.columns if name in {*dict(wanted.trials), *wanted.binary, *self.implied}]:
            column = self.columns[name]
            whole = np.asarray(ROUNDINGS[self.file.part_marks](column.values))
            if count := np.count_nonzero(np.isfinite(whole) & (whole != column.values)):
                self.columns[name] = Column(whole, None, column.origins)
                how = "to the nearest whole number" if self.file.part_marks == "nearest" else self.file.part_marks
                self.notes.append(f"{self.source}: part marks in `{name}` were rounded {how} (such rows: {count:,}).")


def role_of(name: str, wanted: Wanted) -> Role:
    return Role(name in wanted.counts, wanted.trials_of(name) is not None)


def at(column: Column, row: int) -> str:
    """Return how a message about a row begins. A single value has no place."""
    return f"{place}: " if (place := column.place(row)) else ""


def row_words(column: Column, words: str) -> Callable[[int], str]:
    """Return a function that says these words of a row."""
    return lambda row: at(column, row) + words


def cell_words(column: Column, header: str, cells: Any, words: str) -> Callable[[int], str]:
    """Return a function that says what is wrong with a row's cell, which is `cells[row]`."""

    def said(row: int) -> str:
        text = spell(cells[row])
        shown = "the cell" if text in WORKBOOK_FAULTS else f"`{text:.60}`"
        return f"{at(column, row)}{shown} {'in column' if column.shape else 'given for'} `{header}` {words}."

    return said
