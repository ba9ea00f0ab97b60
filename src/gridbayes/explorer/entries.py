"""The data box: lines of `name = values`, and at most one table. The text is never taken for a file's name."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gridbayes.data import File, Wanted
from gridbayes.data.numerals import read_number
from gridbayes.data.part import Part
from gridbayes.data.request import listing
from gridbayes.data.typed import cells
from gridbayes.errors import DataError, GridBayesError, LimitError
from gridbayes.explorer.state import MOST_CELLS, MOST_NAMES, Mark, placed

# How messages name the pasted table.
TABLE = "the table"
SEPARATORS = "\t;,|"

# A name starts only after a space or a semicolon, which also keeps a search through a long word quick.
_NAME = re.compile(r"""(?<![^\s;,])(?:`([^`\n]{1,200})`|([^\s=,;`"'<>]{1,200})) {0,40}=(?!=)""")


class Entry(NamedTuple):
    """One `name = values`. `text` starts at `start` in the box."""

    name: str
    text: str
    start: int
    mark: Mark


class Entries:
    """What the data box holds. `table` is the stretch that is not `name = values`, and may be empty."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.typed: list[Entry] = []
        lines = list(re.finditer(r"^.*", text, re.MULTILINE))
        first = next((at for at, line in enumerate(lines) if not _is_typed(line[0])), len(lines))
        last = _end_of_table([line[0] for line in lines], first)
        self.table = Mark("data", *((lines[first].start(), lines[last - 1].end()) if first < last else (0, 0)))
        for line in (*lines[:first], *lines[last:]):
            self.typed += _entries(line[0], line.start())

    @property
    def table_text(self) -> str:
        return self.text[self.table.start : self.table.end]

    def rows(self) -> list[Mark]:
        """Return each line of the table, from its header on."""
        lines = re.compile(r"^.*", re.MULTILINE).finditer(self.text, self.table.start, self.table.end)
        return [Mark("data", *line.span()) for line in lines] if self.table.end else []

    def values(self, decimal: str | None) -> dict[str, str | list[str]]:
        if extra := self.typed[MOST_NAMES:]:
            raise placed(LimitError(f"The page takes {MOST_NAMES} names. Remove some."), extra[0].mark)
        found: dict[str, str | list[str]] = {}
        for name, text, _, mark in self.typed:
            try:
                if name in found:
                    raise DataError(f"`{name}` is given twice. Give it once.")
                found[name] = cells(name, _with_commas(text), decimal if "," in text else None)
            except DataError as error:
                raise placed(error, mark) from None
        return found

    def dataset(self, wanted: Wanted, decimal: str | None) -> Part | None:
        """Return the columns of the table that a model wants, if there is a table."""
        if not self.table.end:
            return None
        try:
            dataset = _read_table(self.table_text, wanted, File(TABLE, decimal=decimal))
            nameless = not any(math.isnan(read_number(header)) for header in dataset.unused)
            if (self.typed or nameless) and not dataset.columns:
                raise DataError(
                    f"This was read as a table, but the model uses none of its headers: "
                    f"{listing(dataset.unused)}. Write values on one line, as in y = 3, 0, 2, or under their name."
                )
        except GridBayesError as error:
            raise placed(error, self.row_in(str(error)) or self.rows()[0]) from None
        return dataset

    def row_in(self, message: str) -> Mark | None:
        """Return the row of the table that a message names."""
        named, rows = re.search(rf"{TABLE}, row (\d+)", message), self.rows()
        return rows[int(named[1]) - 1] if named and 0 < int(named[1]) <= len(rows) else None


def _is_typed(line: str) -> bool:
    """Say whether a line is values, a comment or blank. A header may start with `#`, but not with a space after it."""
    bare = line.strip()
    return not bare or bare == "#" or (bare.startswith("# ") and "\t" not in bare) or bool(_NAME.match(bare))


def _end_of_table(lines: list[str], first: int) -> int:
    """Return the line after the table. What follows it directly is another row if it has the header's separator."""
    last = len(lines)
    while last > first and _is_typed(lines[last - 1]):
        last -= 1
    separators = {*SEPARATORS}.intersection(*lines[first : first + 1])
    while last < len(lines) and lines[last].strip() and not separators.isdisjoint(lines[last]):
        last += 1
    return last


def _entries(line: str, offset: int) -> Iterator[Entry]:
    line = re.split(r"(?:^|\s)#(?: |$)", line, maxsplit=1)[0]
    names = list(_NAME.finditer(line))
    for name, end in zip(names, [*(name.start() for name in names[1:]), len(line)], strict=False):
        rest = line[name.end() : end].rstrip(" \t\r;,")
        start, mark = name.end() + len(rest) - len(rest.lstrip()), (name.start(), name.end() + len(rest))
        yield Entry(name[1] or name[2], rest.lstrip(), offset + start, Mark("data", offset + mark[0], offset + mark[1]))


def _with_commas(text: str) -> str:
    """Return `100 200 300` as a list. The reader of single numbers would take those spaces to mark thousands."""
    words = text.strip("[]").replace(",", " ").split()
    if any(math.isnan(read_number(word)) for word in words):
        return text.replace("\t", ",")
    return re.sub(r"(?<=[^\s,\[])\s+(?=[^\s,\]])", ",", text)


def _read_table(text: str, wanted: Wanted, options: File) -> Part:
    # Polars is slow to load, and typed values do not need it.
    from polars.exceptions import PolarsError

    from gridbayes.data.delimited import read_delimited
    from gridbayes.data.extract import extract

    # Short rows are filled out to the longest, so a small text can make a large table.
    lines = text.split("\n")
    width = 1 + max(max(map(line.count, SEPARATORS)) for line in lines)
    if width > MOST_NAMES or width * len(lines) > MOST_CELLS:
        raise LimitError(
            f"The page takes {MOST_NAMES} columns and {MOST_CELLS:,} cells. Paste only what the model uses."
        )
    try:
        return extract(read_delimited(text.encode(), TABLE, wanted, options), wanted, options, [])
    except PolarsError:
        raise DataError(f"{TABLE} cannot be read. Give a row of headers, and rows of values below it.") from None
