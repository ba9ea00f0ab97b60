"""A table of results, for the screen, a notebook, a data frame or a file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gridbayes.errors import GridBayesError, QueryError
from gridbayes.estimate import Mask
from gridbayes.show import formats
from gridbayes.show.characters import printable, width
from gridbayes.show.columns import (
    NO_DATA,
    Cell,
    ColumnLike,
    Fields,
    as_polars,
    cell_text,
    column_texts,
    flatten,
    freeze,
    is_text,
    records,
)
from gridbayes.show.digits import DEFAULT_DIGITS, check_digits
from gridbayes.show.files import FilePath, whole_file
from gridbayes.show.logs import LogEstimates

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from gridbayes.show.live_sheet import LiveInputs

# A table longer than this is cut to half as many rows on screen, so that a cut always saves real space.
SCREEN_ROWS = 40
# With more gaps than this, the dots would crowd out the rows.
MARKED_GAPS = 4
# Counted in digits: the line of a printed page, the space between columns, and the longest unfolded cell.
PAPER_WIDTH, COLUMN_GAP, WIDEST_CELL = 90, 3, 36


class Layout(NamedTuple):
    """A table as a reader sees it. All text is printable, and not yet escaped for any format."""

    header: list[str]
    body: list[list[str]]
    footer: list[str] | None
    numeric: list[bool]
    notes: list[str]

    def widths(self) -> list[int]:
        """Return the width of each column's widest cell, apart from its heading."""
        rows = [*self.body, *filter(None, [self.footer])]
        return [max((width(row[k]) for row in rows), default=0) for k in range(len(self.header))]

    def for_paper(self, *, headings_fold: bool) -> list["Layout"]:
        """Return the table in as many parts as fit across a page. Each repeats the first column."""
        tops = [max(map(width, text.split(" ") if headings_fold else [text])) for text in self.header]
        first, *widths = (
            COLUMN_GAP + max(top, min(size, WIDEST_CELL)) for top, size in zip(tops, self.widths(), strict=True)
        )
        bands, used = [[0]], first
        for column, size in enumerate(widths, 1):
            if used + size > PAPER_WIDTH and len(bands[-1]) > 1:
                bands.append([0])
                used = first
            bands[-1].append(column)
            used += size
        return [
            Layout(
                [self.header[k] for k in band],
                [[row[k] for k in band] for row in self.body],
                self.footer and [self.footer[k] for k in band],
                [self.numeric[k] for k in band],
                self.notes if band is bands[-1] else [],
            )
            for band in bands
        ]


class Table:
    """Named columns of equal length, which never change.

    A column is text, plain numbers, `Estimates`, `LogEstimates`, or a short list of mixed cells, in which None is
    blank and NaN is undefined. Formats for people show only supported digits. Formats for programs give every number
    in full with its error beside it; of those, only JSON and xlsx have a place for the footer and the notes.

    Args:
        columns: The cells under each name.
        footer: The cells of a last row, by column name.
        notes: Sentences to show below the table.
        headings: What a reader sees in place of a column's name.
        spreads: By column name, the scale that each row's digits must resolve.
        importance: A number for each row. An abridged table keeps the rows where it is highest.
        digits: Significant digits to show, where the errors support them.
        sources: Files that `save` must never replace.
        no_data: The rows that have nothing to estimate from. They say so in place of their numbers, which are NaN.
    """

    _no_data: Mask | None = None

    def __init__(
        self,
        columns: Mapping[str, ColumnLike],
        *,
        footer: Mapping[str, Cell] | None = None,
        notes: Iterable[str] = (),
        headings: Mapping[str, str] | None = None,
        spreads: Mapping[str, ArrayLike] | None = None,
        importance: ArrayLike | None = None,
        digits: int = DEFAULT_DIGITS,
        sources: Iterable[FilePath] = (),
        no_data: Mask | None = None,
    ) -> None:
        self._columns = {name: freeze(cells) for name, cells in columns.items()}
        lengths = {name: len(column) for name, column in self._columns.items()}
        if len(set(lengths.values())) != 1:
            raise GridBayesError(f"A table needs columns of one length, but their lengths are {lengths}.")
        self._footer = dict(footer or {})
        self._notes = tuple(notes)
        self._headings = dict(headings or {})
        self._spreads = {
            name: np.broadcast_to(np.array(spread, dtype=np.float64), len(self))
            for name, spread in (spreads or {}).items()
        }
        self._importance = None if importance is None else np.array(importance, dtype=np.float64)
        self._digits = check_digits(digits)
        self._sources = tuple(sources)
        self._no_data = no_data

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns."""
        return tuple(self._columns)

    @property
    def footer(self) -> dict[str, Cell]:
        """The cells of the last row, which is not counted among the others."""
        return dict(self._footer)

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences below the table."""
        return self._notes

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __getitem__(self, name: str) -> Any:
        if name not in self._columns:
            raise QueryError(f"The table has no column {name!r}. It has {', '.join(map(repr, self.columns))}.")
        column = self._columns[name]
        return column.numbers if isinstance(column, LogEstimates) else column

    def __repr__(self) -> str:
        return self.render("text")

    def _repr_html_(self) -> str:
        return self.render("html")

    def with_digits(self, digits: int) -> Self:
        """Return the same table, showing `digits` significant digits where the errors support them."""
        table = copy(self)
        table._digits = check_digits(digits)
        return table

    def with_notes(self, notes: Iterable[str]) -> Self:
        """Return the same table with other notes."""
        table = copy(self)
        table._notes = tuple(notes)
        return table

    def part(self, rows: Sequence[int], columns: Sequence[str] | None = None) -> Self:
        """Return a few of the rows for display, in these columns or in all."""
        table = copy(self)
        table._columns = {name: tuple(self._columns[name][row] for row in rows) for name in columns or self}
        table._spreads = {name: spread[list(rows)] for name, spread in self._spreads.items()}
        table._importance = None
        table._no_data = None if self._no_data is None else self._no_data[list(rows)]
        return table

    def render(self, format: str) -> str:
        """Return the table as text, html, markdown, latex, json, csv or tsv. The first two abridge a long table."""
        text: str = formats.text_format(format).render(self)
        return text

    def to_markdown(self) -> str:
        """Return every row as a Markdown table."""
        return self.render("markdown")

    def to_latex(self, *, standalone: bool = True) -> str:
        """Return every row as a LaTeX document, or with `standalone=False` as a table to paste into one."""
        from gridbayes.show.formats import latex

        return latex.render(self) if standalone else latex.fragment(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the rows, footer and notes as plain values that strict JSON can hold."""
        fields = self.fields()
        rows = [dict(zip(fields, row, strict=True)) for row in records(fields)]
        return {"rows": rows, "footer": self.footer_record(), "notes": list(self._notes)}

    def to_polars(self) -> "pl.DataFrame":
        """Return a Polars data frame, with each column of estimates followed by its errors."""
        return as_polars(self.fields())

    def to_pandas(self) -> "pd.DataFrame":
        """Return a pandas data frame, with each column of estimates followed by its errors."""
        try:
            import pandas as pd
        except ImportError as error:
            raise GridBayesError("`to_pandas` needs pandas. Install it, or use `to_polars`.") from error
        return pd.DataFrame(self.fields())

    def save(self, path: FilePath, *, sources: Iterable[FilePath] = ()) -> None:
        """Write every row to `path`, whole or not at all, in the format that its extension names.

        Raises:
            GridBayesError: If the file cannot be written, or is one of `sources` or of the table's own.
        """
        write = formats.writer(path)
        with whole_file(path, [*self._sources, *sources]) as file:
            write(self, file)

    def fields(self) -> Fields:
        """Return flat arrays for programs: each column, and its companions such as `mean_error`."""
        return flatten(self._columns, self._no_data)

    def live_inputs(self) -> "LiveInputs | None":
        """Return what a spreadsheet needs to work the table out for itself, if it can."""
        return None

    def footer_record(self) -> dict[str, Any] | None:
        """Return the footer for programs, under the names of the fields."""
        fields = flatten({name: (cell,) for name, cell in self._footer.items()})
        return dict(zip(fields, records(fields)[0], strict=True)) if fields else None

    def layout(self, *, abridge: bool = False) -> Layout:
        """Return the table as rows of text. If abridged, dots mark a few gaps and a note counts the hidden rows."""
        rows = self._screen_rows() if abridge and len(self) > SCREEN_ROWS else list(range(len(self)))
        texts = [column_texts(self._columns[name], rows, self._digits, self._spreads.get(name)) for name in self]
        body = [list(cells) for cells in zip(*texts, strict=True)]
        numeric = [not is_text(column) for column in self._columns.values()]
        for place in () if self._no_data is None else np.flatnonzero(self._no_data[rows]).tolist():
            body[place] = [NO_DATA if is_number else text for text, is_number in zip(body[place], numeric, strict=True)]
        gaps = [place for place in range(1, len(rows)) if rows[place] > rows[place - 1] + 1]
        for place in reversed(gaps if len(gaps) <= MARKED_GAPS else []):
            body.insert(place, ["..."] * len(texts))
        notes = [printable(note) for note in self._notes]
        if len(rows) < len(self):
            notes.insert(0, f"{len(self) - len(rows):,} of {len(self):,} rows are hidden. A saved table has them all.")
        return Layout(
            header=[printable(self._headings.get(name, name)) for name in self],
            body=body,
            footer=[cell_text(self._footer.get(name), self._digits) for name in self] if self._footer else None,
            numeric=numeric,
            notes=notes,
        )

    def _screen_rows(self) -> list[int]:
        """Return the first and last rows, and the most important: by default those nearest to either end."""
        middle = (len(self) - 1) / 2
        importance = np.abs(np.arange(len(self)) - middle) if self._importance is None else self._importance
        inner = 1 + np.argsort(-importance[1:-1], kind="stable")[: SCREEN_ROWS // 2 - 2]
        return [0, *sorted(inner.tolist()), len(self) - 1]
