"""A file's cells below their header, whatever the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gridbayes.data.questions import questions_in
from gridbayes.data.request import File, Wanted, fold
from gridbayes.errors import DataError
from gridbayes.estimate import Indices, Mask

HEADER_SEARCH_ROWS = 100
FEW_ROWS = 5


@dataclass(frozen=True)
class Table:
    """Cells under their headers.

    Attributes:
        source: How messages name the file, and its sheet.
        numbers: Each row's number as its owner sees it.
        separator: The field separator of a text file, which is evidence of its decimal mark.
        stored: For a format that tells numbers from text, the exact number in each cell that is one.
        laid_out: Whether a person may have added empty rows and footnotes, as in a spreadsheet.
        about: What holds for every row, such as the name of its `sheet`. A model may read each as a column.
    """

    source: str
    headers: Sequence[str]
    cells: pl.DataFrame
    numbers: Indices
    separator: str = ""
    stored: pl.DataFrame | None = None
    laid_out: bool = True
    about: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Indices) -> "Table":
        stored = None if self.stored is None else self.stored[rows]
        return replace(self, cells=self.cells[rows], numbers=self.numbers[rows], stored=stored)

    def with_column(self, header: str, texts: pl.Series) -> "Table":
        """Return the table with one more column, after its own, unless it has one of that name."""
        if header in map(fold, self.headers):
            return self
        cells = self.cells[:, : len(self.headers)].with_columns(texts.alias(f"added {len(self.headers)}"))
        return replace(self, headers=[*self.headers, header], cells=cells)

    def without(self, rows: Indices, reason: str, notes: list[str]) -> "Table":
        """Return the table without these rows, and say so."""
        if not len(rows):
            return self
        notes.extend(f"{self.quote(row)} {reason}, and was left out." for row in rows[:FEW_ROWS])
        if len(rows) > FEW_ROWS:
            notes.append(f"{self.source}: {len(rows) - FEW_ROWS:,} more such rows were left out.")
        # A filter copies whole runs of rows, where indices would fetch each row singly.
        kept = np.ones(len(self), bool)
        kept[rows] = False
        stored = None if self.stored is None else self.stored.filter(kept)
        return replace(self, cells=self.cells.filter(kept), numbers=self.numbers[kept], stored=stored)

    def text(self, position: int) -> pl.Series:
        """Return a column as text with no outer spaces, and "" for a blank."""
        column = self.cells.to_series(position)
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            raise DataError(f"{self.source}: `{self.headers[position]}` holds {column.dtype}. Give numbers or text.")
        if column.dtype.is_float():
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
        if column.dtype == pl.Boolean:
            return column.cast(pl.String).str.to_titlecase().fill_null("")
        return column.cast(pl.String).str.strip_chars().fill_null("")

    def blank(self, positions: Sequence[int]) -> Mask:
        """Return which rows have nothing in any of these columns."""
        rows = self._blank_rows(positions[0]) if positions else np.arange(len(self))
        for position in positions[1:]:
            rows = rows[self[rows]._blank_rows(position)] if rows.size else rows
        blank = np.zeros(len(self), bool)
        blank[rows] = True
        return blank

    def _blank_rows(self, position: int) -> Indices:
        column = self.cells.to_series(position)
        blank = self.text(position) == "" if column.dtype == pl.String else column.is_null()
        return blank.arg_true().to_numpy().astype(np.intp)

    def quote(self, row: int) -> str:
        """Return a row's place and how it begins."""
        cells = (str(cell).strip() for cell in self.cells.row(int(row)) if cell is not None)
        return f"{self.source}, row {self.numbers[row]} ({next(filter(None, cells), ''):.60})"


def find_header(rows: Sequence[Sequence[str | None]], wanted: Wanted, file: File) -> tuple[int, int, list[str]]:
    """Return how many wanted names the likeliest header holds, its index among `rows`, and its cells."""
    tidy = [[(cell or "").strip() for cell in row] for row in rows] or [[]]
    matches = [wanted.match(row, file.columns) for row in tidy]
    scores = list(map(len, matches))
    if file.wide or not any(name in wanted.optional for found in matches for name in found):
        scores = [
            score + bool(len(row) > 1 and questions_in(row, wanted, file))
            for score, row in zip(scores, tidy, strict=True)
        ]
    # Of equal matches the fullest row wins, since a title may be the very word that heads a column.
    best = max(range(len(tidy)), key=lambda at: (scores[at], sum(map(bool, tidy[at])), -at))
    return scores[best], best, tidy[best]
