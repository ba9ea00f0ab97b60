"""Excel's own workbooks. fastexcel reads the values, and the XML has what it passes over."""

import io
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Literal
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import fastexcel
import polars as pl

from gridbayes.data import limits
from gridbayes.data.spellings import UNCALCULATED
from gridbayes.data.workbooks.sheet import Contents, Merge, is_percent_format, number_cell

ERROR_TYPE = b' t="e"'
# After a cell's column letters: its row, and the end of a tag that has content. A cell that is only formatted has none.
FILLED = rb'(\d{1,9})"[^<>]*(?<!/)>'
PLACE = rb'(?=[^<>]* r="([A-Z]{1,3})(\d{1,9})")'
# A cell's place, its tag's attributes, and its value if it has one.
FORMULA = re.compile(
    rb"<(?:\w+:)?c"
    + PLACE
    + rb"( [^<>]*)>\s*<(?:\w+:)?f\b(?:[^<>]*/>|[^<>]*>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
BUILT_IN_PERCENTS = ("9", "10")


def xlsx_sheets(raw: bytes, archive: ZipFile, source: str) -> list["XlsxSheet"]:
    about, links = (fromstring(archive.read(f"xl/{name}")) for name in ("workbook.xml", "_rels/workbook.xml.rels"))
    paths = {x.get("Id"): posixpath.normpath(posixpath.join("/xl", x.get("Target", ""))).lstrip("/") for x in links}
    # A program that cannot calculate leaves a 0 for each formula, and asks the spreadsheet to work it out on opening.
    settings = {x for element in about.iterfind("{*}calcPr") for x in element.attrib.items()}
    is_stale = bool(settings & {("fullCalcOnLoad", "1"), ("fullCalcOnLoad", "true"), ("calcOnSave", "0")})
    listed, mended = [], {}
    for sheet in about.iterfind("{*}sheets/{*}sheet"):
        path = paths[next((link for key, link in sheet.attrib.items() if key.endswith("}id")), None)]
        if "chartsheets/" not in path:
            xml = archive.read(path)
            limits.check_cells(source, *_extent(xml), limits.MOST_SLOW_CELLS)
            listed.append((sheet.get("name", ""), sheet.get("state", "visible") == "visible", xml))
            if (told := _with_faults_as_text(xml, is_stale)) != xml:
                mended[path] = told
    if mended:
        with ZipFile(copy := io.BytesIO(), "w") as rewritten:
            for name in dict.fromkeys(archive.namelist()):
                rewritten.writestr(name, mended.get(name) or archive.read(name))
        raw = copy.getvalue()
    book = _Book(raw, source, _percent_styles(archive))
    return [XlsxSheet(book, *sheet) for sheet in listed]


class _Book:
    def __init__(self, raw: bytes, source: str, percent_styles: list[bytes]) -> None:
        self._raw, self._source, self.percent_styles = raw, source, percent_styles

    @cached_property
    def _reader(self) -> fastexcel.ExcelReader:
        return fastexcel.read_excel(self._raw)

    def load(self, name: str, kind: Literal["string", "float", "boolean"]) -> tuple[pl.DataFrame, int]:
        """Return a sheet from its first row and its first column with a value, and the number of that column."""
        try:
            sheet = self._reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
            return sheet.to_polars(), next((x.absolute_index for x in sheet.selected_columns), 0)
        except fastexcel.FastExcelError as error:
            raise limits.damaged(self._source, error) from None


class XlsxSheet:
    def __init__(self, book: _Book, name: str, visible: bool, xml: bytes) -> None:
        self._book, self.name, self.visible, self._xml = book, name, visible, xml

    @cached_property
    def _as_text(self) -> tuple[pl.DataFrame, int]:
        return self._book.load(self.name, "string")

    @property
    def cells(self) -> pl.DataFrame:
        return self._as_text[0]

    def contents(self) -> Contents:
        # As text, fastexcel rounds numbers to nine decimals. As floats, it loses the words.
        (cells, left), (floats, _) = self._as_text, self._book.load(self.name, "float")
        texts, numbers = cells.get_columns(), floats.get_columns()
        # It also reads the text "1.234" as a float, though that may be 1234. As truth values, it leaves text out.
        is_doubtful = any(text.str.contains(r"^\s*[-+]?\d{1,3}\.\d{3}\s*$").any() for text in texts)
        typed = self._book.load(self.name, "boolean")[0].get_columns() if is_doubtful else numbers
        for at, (text, number) in enumerate(zip(cells, floats, strict=True)):
            is_truth = (text.is_in(["true", "false"]) & number.is_not_null()).fill_null(False)
            numbers[at] = number.set(is_truth | typed[at].is_null(), None)
            texts[at] = text.str.to_titlecase().zip_with(is_truth, text) if is_truth.any() else text
        for column, rows in self._percent_cells().items():
            if 0 <= (at := column - left) < len(texts):
                values = {row: x for row in rows if 0 <= row < len(cells) and (x := numbers[at][row]) is not None}
                shown = [number_cell(value, percent=True)[0] for value in values.values()]
                texts[at] = texts[at].scatter(list(values), pl.Series(shown, dtype=pl.String)) if values else texts[at]
        merges = [x._replace(column=x.column - left) for x in self._merges()]
        return Contents(pl.DataFrame(texts), pl.DataFrame(numbers), self._hidden_rows(), merges)

    def _percent_cells(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        if styles := b"|".join(self._book.percent_styles):
            for letters, row in re.findall(rb"[<:]c" + PLACE + rb'[^<>]* s="(?:' + styles + rb')"', self._xml):
                found.setdefault(_column_number(letters) - 1, []).append(int(row) - 1)
        return found

    def _hidden_rows(self) -> list[int]:
        pattern = rb'[<:]row(?=[^<>]* hidden="(?:1|true)")[^<>]* r="(\d{1,9})"'
        is_any = b'hidden="1"' in self._xml or b'hidden="true"' in self._xml
        return [int(row) - 1 for row in re.findall(pattern, self._xml)] if is_any else []

    def _merges(self) -> Iterator[Merge]:
        pattern = rb'mergeCell ref="([A-Z]{1,3})([1-9]\d{0,8}):[A-Z]{1,3}(\d{1,9})"'
        for letters, first, last in re.findall(pattern, self._xml):
            yield Merge(_column_number(letters) - 1, int(first) - 1, int(last) - 1)


def _with_faults_as_text(xml: bytes, is_stale: bool) -> bytes:
    """Return a sheet whose errors and uncalculated formulas are text. They would else pass for blanks and zeros."""
    if ERROR_TYPE in xml:
        xml = re.sub(ERROR_TYPE + rb"(?=[^<>]*>)", b' t="str"', xml)
    if not any(tag in xml for tag in (b"</f>", b":f>")):
        return xml
    # Whoever gave one formula its value will have given those of its column theirs, zeros too.
    valued = {found[1] for found in FORMULA.finditer(xml) if found[4] not in (None, b"", b"0")} if is_stale else None

    def mended(found: re.Match[bytes]) -> bytes:
        letters, _, attributes, value = found.groups()
        is_text = b' t="str"' in attributes
        if (value or is_text) and (valued is None or letters in valued or value != b"0"):
            return found[0]
        opening = found[0][: found.start(3) - found.start()]
        prefix, own = opening[1:-1], re.sub(rb' t="\w+"', b"", attributes)
        closing = b"</%sv>" % prefix if value is None else b""
        return b'%s%s t="str"><%sv>%s%s' % (opening, own, prefix, UNCALCULATED.encode(), closing)

    return FORMULA.sub(mended, re.sub(rb"<(?:\w+:)?v ?/>", b"", xml))


def _percent_styles(archive: ZipFile) -> list[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = fromstring(archive.read("xl/styles.xml"))
    own = [x.get("numFmtId") for x in styles.iterfind("{*}numFmts/*") if is_percent_format(x.get("formatCode", ""))]
    formats = (x.get("numFmtId") for x in styles.iterfind("{*}cellXfs/*"))
    return [b"%d" % at for at, number in enumerate(formats) if number in (*BUILT_IN_PERCENTS, *own)]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _extent(xml: bytes) -> tuple[int, int]:
    """Return the last row and column that have a value. The reader makes room for every cell up to them."""
    last = re.match(rb'.* r="[A-Z]{1,3}' + FILLED, xml, re.DOTALL)
    # A sheet that is narrower than column AA fits the limit at any height, and this spares a match for each cell.
    columns = {found[1] for found in re.finditer(rb' r="([A-Z]{2,3})' + FILLED, xml)}
    return int(last[1]) if last else 0, max(map(_column_number, columns), default=26)
