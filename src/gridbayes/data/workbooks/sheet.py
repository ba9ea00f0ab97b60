"""What each format of workbook tells of a sheet."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import polars as pl

# What a cell shows, and the number in it if it holds one.
Cell = tuple[str | None, float | None]
BLANK: Cell = (None, None)


class Merge(NamedTuple):
    """A cell that spans the rows from `first` to `last`, counted from 0."""

    column: int
    first: int
    last: int


class Contents(NamedTuple):
    """A sheet's cells as text, the exact number in each that holds one, and its hidden rows, counted from 0."""

    cells: pl.DataFrame
    stored: pl.DataFrame
    hidden: Sequence[int]
    merges: Sequence[Merge]


class Sheet(Protocol):
    """`cells` is enough to choose a sheet by. The `contents` may take more work."""

    name: str
    visible: bool

    @property
    def cells(self) -> pl.DataFrame: ...

    def contents(self) -> Contents: ...


class ListedSheet:
    """A sheet that was read cell by cell."""

    def __init__(
        self, name: str, visible: bool, rows: Sequence[Sequence[Cell]], hidden: Sequence[int], merges: Sequence[Merge]
    ) -> None:
        self.name, self.visible, self._hidden, self._merges = name, visible, hidden, merges
        width = max(map(len, rows), default=0)
        columns = [[row[at] if at < len(row) else BLANK for row in rows] for at in range(width)]
        self.cells = pl.DataFrame([pl.Series([text for text, _ in x], dtype=pl.String) for x in columns])
        self._stored = pl.DataFrame([pl.Series([number for _, number in x], dtype=pl.Float64) for x in columns])

    def contents(self) -> Contents:
        return Contents(self.cells, self._stored, self._hidden, self._merges)


def number_cell(number: float, *, percent: bool) -> Cell:
    return f"{100 * number:.15g}%" if percent else f"{number:.15g}", number


def is_percent_format(code: str) -> bool:
    """Say whether a number format multiplies by 100. A sign in quotes or after a backslash is only shown."""
    return "%" in "".join(code.replace("\\%", "").split('"')[::2])
