"""Excel and OpenDocument workbooks to a table for each sheet that is read."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from gridbayes.data import limits
from gridbayes.data.questions import questions_in
from gridbayes.data.request import File, Wanted, fold, listing, option
from gridbayes.data.spellings import MERGED
from gridbayes.data.table import HEADER_SEARCH_ROWS, Table, find_header
from gridbayes.data.workbooks.sheet import Sheet
from gridbayes.errors import DataError

EVERY_SHEET = ("all", "*")
_DAMAGE = (BadZipFile, zlib.error, ParseError, EOFError, RuntimeError, ValueError, LookupError, OverflowError)


def read_workbook(raw: bytes, source: str, wanted: Wanted, file: File, notes: list[str]) -> list[Table]:
    """Return the tables on the chosen sheets, or on the one visible sheet that shows most of the model's names."""
    try:
        sheets = _sheets(raw, source)
        chosen = _chosen(sheets, source, wanted, file, notes)
        is_named = file.sheet is not None or sum(not x.cells.is_empty() for x in sheets if x.visible) > 1
        return [_table(x, f"{source}, sheet {x.name}" if is_named else source, wanted, file, notes) for x in chosen]
    except _DAMAGE as error:
        raise limits.damaged(source, error) from None


def _sheets(raw: bytes, source: str) -> Sequence[Sheet]:
    if not raw.startswith(b"PK"):
        from gridbayes.data.workbooks.xls import xls_sheets

        return xls_sheets(raw, source)
    archive = ZipFile(io.BytesIO(raw))
    size = sum(member.file_size for member in archive.infolist())
    limits.check_size(source, size, limits.MOST_UNPACKED_BYTES, "a workbook, once it is unpacked")
    if "content.xml" in archive.namelist():
        from gridbayes.data.workbooks.ods import ods_sheets

        return ods_sheets(archive, source)
    if "xl/workbook.bin" in archive.namelist():
        raise DataError(f"{source} is a binary workbook, in which errors would pass for blanks. Save it as xlsx.")
    from gridbayes.data.workbooks.xlsx import xlsx_sheets

    return xlsx_sheets(raw, archive, source)


def _chosen(sheets: Sequence[Sheet], source: str, wanted: Wanted, file: File, notes: list[str]) -> list[Sheet]:
    known = {str(number): x for number, x in enumerate(sheets, 1)} | {fold(x.name): x for x in sheets}
    asked = file.each("sheet")
    takes_all = len(asked) == 1 and fold(asked[0]) in EVERY_SHEET and fold(asked[0]) not in known
    named = [] if takes_all else asked
    for name in (name for name in named if fold(name) not in known):
        names = listing([x.name for x in sheets])
        raise DataError(f"{source} has no sheet `{name}`, only {names}. Correct {option('sheet')}.")
    pool = [known[fold(name)] for name in named] or [x for x in sheets if x.visible]
    if len({x.name for x in pool}) < len(pool):
        raise DataError(f"{source}: a sheet is given twice, so its rows would count twice. Correct {option('sheet')}.")
    filled = [x for x in pool if not x.cells.is_empty()]
    if not filled or (named and len(filled) < len(pool)):
        empty = listing([x.name for x in pool if x not in filled])
        raise DataError(f"{source} has nothing on {empty}. It needs a header row and rows of values.")
    if named:
        return pool
    scores = [find_header(x.cells.head(HEADER_SEARCH_ROWS).rows(), wanted, file)[0] for x in filled]
    best = [x for x, score in zip(filled, scores, strict=True) if score == max(scores)]
    if max(scores) and len(best) > 1 and not takes_all:
        raise DataError(
            f"{source}: the sheets {listing([x.name for x in best])} all fit the model. "
            f"Choose some with {option('sheet')}, or give it `all` to stack them."
        )
    best = best if max(scores) else best[:1]
    unread = (x for x in sheets if x not in best and (x in filled or not x.visible))
    if others := [x.name + " (hidden)" * (not x.visible) for x in unread]:
        read = f"the sheet{'s' * (len(best) > 1)} {listing([x.name for x in best])}"
        notes.append(f"{source}: read {read}, and not {listing(others)}. To choose, use {option('sheet')}.")
    return best


def _table(sheet: Sheet, source: str, wanted: Wanted, file: File, notes: list[str]) -> Table:
    cells, stored, hidden, merges = sheet.contents()
    texts, numbers = cells.get_columns(), stored.get_columns()
    spans: dict[int, list[tuple[int, int]]] = {}
    for column, first, last in merges:
        if 0 <= column < len(texts):
            spans.setdefault(column, []).extend((row, first) for row in range(first + 1, min(last + 1, len(cells))))
    below = {column: np.array(pairs).T for column, pairs in spans.items() if pairs}
    for column, (rows, tops) in below.items():  # A merged cell is stored in its first row alone.
        order = np.arange(len(cells))
        order[rows] = tops
        texts[column], numbers[column] = texts[column][order], numbers[column][order]
    _, at, headers = find_header(pl.DataFrame(texts).head(HEADER_SEARCH_ROWS).rows(), wanted, file)
    outcomes = {own[0] for name, own in wanted.match(headers, file.columns).items() if name in wanted.outcomes}
    outcomes |= {x.position for x in found.each} if (found := questions_in(headers, wanted, file)) else set()
    for column in outcomes & below.keys():  # One observation must not count once for each row that it spans.
        rows, tops = below[column]
        rows = rows[(tops > at) & texts[column][rows].is_not_null().to_numpy()]
        texts[column], numbers[column] = texts[column].scatter(rows, MERGED), numbers[column].scatter(rows, None)
    table = Table(source, headers, pl.DataFrame(texts), np.arange(1, len(cells) + 1), stored=pl.DataFrame(numbers))
    table = replace(table, about={"sheet": sheet.name})[at + 1 :]
    unseen = table[np.flatnonzero(np.isin(table.numbers - 1, hidden))]
    if count := int((filled := ~unseen.blank(range(len(headers)))).sum()):
        notes.append(
            f"{unseen.quote(int(filled.argmax()))} is hidden or filtered out, and was read all the same "
            f"(such rows: {count:,}). To leave such rows out, delete them."
        )
    return table
