"""A column's cells to numbers, whatever holds them: percentages, marks, truths, dates and missing values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gridbayes.data.numerals import TRUTH, read_mark, read_number
from gridbayes.data.request import File, fold, option
from gridbayes.estimate import Array, Indices, Mask

# Neither `-` nor `none` is here, since each stands for zero as often.
MISSING = frozenset(["", "na", "n/a", "nan", "null", "absent", "excused", "tidak hadir", "결석"])
UNCALCULATED, MERGED = "#UNCALCULATED!", "#MERGED!"
PERCENT, DATE = "percentages", "dates"

# What stands in for a cell that a workbook cannot give: its fault, and the remedy.
WORKBOOK_FAULTS = {
    UNCALCULATED: (
        "is a formula that was never calculated",
        "Open the workbook in a spreadsheet, recalculate it (in LibreOffice, Ctrl+Shift+F9) and save it.",
    ),
    MERGED: ("is merged with the cell above it", "Give each row its own value."),
}


class Cells(NamedTuple):
    """`numbers` has each cell that is a plain number, and else NaN. The `rows` spell the `texts` of their `codes`."""

    numbers: Array
    rows: Indices = np.empty(0, np.intp)
    codes: Indices = np.empty(0, np.intp)
    texts: Sequence[str] = ()


class Problem(NamedTuple):
    rows: Indices
    words: str
    advice: str


@dataclass
class Reading:
    """A column of numbers.

    Attributes:
        values: NaN where a cell is missing, and infinite where it has a problem. Dates are in seconds since 1970.
        out_of: What each mark such as `7 / 10` is out of, and NaN for other cells.
        form: `PERCENT`, `DATE` or nothing.
    """

    values: Array
    out_of: Array | None = None
    form: str = ""
    problems: list[Problem] = field(default_factory=list)

    def fault(self, rows: Indices, words: str, advice: str) -> None:
        if rows.size:
            self.values[rows] = math.inf
            self.problems.append(Problem(rows, words, advice))


class Role(NamedTuple):
    """What the model allows of a column: only counts, or also marks with what they are out of."""

    is_count: bool = False
    has_marks: bool = False


def read_cells(cells: Cells, role: Role, decimal: str | None, file: File) -> Reading:
    """Return the numbers in a column. With no `decimal` mark, a comma is part of no number."""
    markers = [fold(marker) for marker in file.each("missing")]
    reading = Reading(cells.numbers.copy() if cells.texts or markers else cells.numbers)
    if np.isinf(cells.numbers).any():
        reading.values = reading.values.copy()
        reading.fault(np.flatnonzero(np.isinf(cells.numbers)), "is not a finite number", "Correct it.")
    if cells.texts:
        _Texts(cells, reading, MISSING.union(markers)).read(role, decimal, file)
    if markers:
        reading.values[np.isin(reading.values, [read_number(marker, decimal or ".") for marker in markers])] = math.nan
    return reading


def date_advice(file: File) -> str:
    """Return the remedy for a date that has two readings."""
    by_option = f", or give their order, `dmy` or `mdy`, with {option('dates')}"
    return f"Write the dates like 2026-01-31{by_option if file.path else ''}."


class _Texts:
    """The distinct texts of a column. Each is read once, however often it occurs."""

    def __init__(self, cells: Cells, reading: Reading, missing: frozenset[str]) -> None:
        self.cells, self.reading, self.texts = cells, reading, [text.strip() for text in cells.texts]
        self.unread = np.array([text.casefold() not in missing for text in self.texts])

    def read(self, role: Role, decimal: str | None, file: File) -> None:
        texts, reading = self.texts, self.reading
        numbers = np.array([read_number(x, decimal or ".") if decimal or "," not in x else math.nan for x in texts])
        self._fill(np.isfinite(numbers), numbers)
        self._check_percentages(np.array([text.endswith(("%", "％")) for text in texts]), role)
        if self.unread.any():
            self._read_marks(role, decimal or ".")
        known = reading.values[np.isfinite(reading.values)]
        if self.unread.any() and np.isin(known, (0, 1)).all():  # Among larger quantities, a word is a slip.
            truths = np.array([TRUTH.get(text.casefold(), math.nan) for text in texts])
            self._fill(np.isfinite(truths), truths)
        if self.unread.any() and not role.is_count and not np.isfinite(reading.values).any():
            self._read_dates(file)
        if self.unread.any() and role.is_count:
            self._refuse_dates()
        for stand_in, (words, advice) in WORKBOOK_FAULTS.items():
            self._fault(np.array(texts, object) == stand_in, words, advice)
        if file.path:
            has_mark = np.array([text.replace(",", "").replace(".", "").lstrip("-").isdecimal() for text in texts])
            self._fault(has_mark, "is not a number", f"Correct it, or give the decimal mark with {option('decimal')}.")
        advice = f"Correct it, or if it means that there is no value, say so with {option('missing')}."
        words = "is not a date" if reading.form == DATE else "is not a number"
        self._fault(self.unread, words, advice if file.path else "Correct it.")

    def _rows(self, chosen: Mask) -> Indices:
        return self.cells.rows[chosen[self.cells.codes]]

    def _fill(self, chosen: Mask, numbers: Array) -> None:
        chosen = chosen & self.unread
        rows, known = self._rows(chosen), self.cells.numbers
        spelt = numbers[self.cells.codes[chosen[self.cells.codes]]]
        self.reading.values[rows] = np.where(np.isnan(known[rows]), spelt, known[rows])
        self.unread &= ~chosen

    def _fault(self, chosen: Mask, words: str, advice: str) -> None:
        rows = self._rows(chosen & self.unread)
        self.reading.fault(rows[np.isnan(self.cells.numbers[rows])], words, advice)
        self.unread = self.unread & ~chosen

    def _check_percentages(self, has_sign: Mask, role: Role) -> None:
        values, rows = self.reading.values, self._rows(has_sign)
        if not (rows := rows[np.isfinite(values[rows])]).size:
            return
        if role.is_count:
            self.reading.fault(rows, "is a percentage, where the model needs a count", "Give the count itself.")
            return
        self.reading.form = PERCENT
        bare = np.setdiff1d(np.flatnonzero(np.isfinite(values) & (values != 0)), rows)
        advice = "Write all of the column with `%`, or none of it."
        if len(bare) <= len(rows):
            self.reading.fault(bare, "has no `%`, unlike other cells there", advice)
        else:
            self.reading.fault(rows, "is a percentage, unlike other cells there", advice)

    def _read_marks(self, role: Role, decimal: str) -> None:
        pairs = np.array([read_mark(text, decimal) or (math.nan, math.nan) for text in self.texts])
        if not (is_mark := np.isfinite(pairs[:, 1]) & self.unread).any():
            return
        if not role.has_marks:
            advice = "Write one number, or give the model a name for what it is out of, as in `binomial(total, p)`."
            self._fault(is_mark, "is a mark out of a total, not one number", advice)
            return
        self.reading.out_of = np.full(len(self.reading.values), math.nan)
        self.reading.out_of[self.cells.rows] = pairs[self.cells.codes, 1]
        self._fill(is_mark, pairs[:, 0])

    def _refuse_dates(self) -> None:
        from gridbayes.data.dates import is_date

        advice = (
            "Correct it. A spreadsheet turns a mark such as 7/10 into a date, unless the cell is formatted as text."
        )
        self._fault(np.array(list(map(is_date, self.texts))), "is a date, where the model needs a count", advice)

    def _read_dates(self, file: File) -> None:
        from gridbayes.data.dates import read_dates, seconds

        moments, doubt = read_dates(self.texts, file.dates)
        if any(moments):
            self.reading.form = DATE
            counts = np.array([math.nan if moment is None else seconds(moment) for moment in moments])
            self._fill(np.isfinite(counts), counts)
        if doubt is not None:
            self.reading.fault(self._rows(np.arange(len(moments)) == doubt[0])[:1], doubt[1], date_advice(file))
