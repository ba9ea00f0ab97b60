"""OpenDocument spreadsheets. They are read from their XML, which alone tells an error from a blank."""

from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from gridbayes.data import limits
from gridbayes.data.spellings import UNCALCULATED
from gridbayes.data.workbooks.sheet import BLANK, Cell, ListedSheet, Merge, number_cell

OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
ERROR_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def ods_sheets(archive: ZipFile, source: str) -> list[ListedSheet]:
    sheets, hiding, rows = [], set[str | None](), _Rows(source)
    with archive.open("content.xml") as stream:
        for _, element in iterparse(stream):
            if element.tag == f"{STYLE}style" and any(x.get(f"{TABLE}display") == "false" for x in element):
                hiding.add(element.get(f"{STYLE}name"))
            elif element.tag == f"{TABLE}table-row":
                rows.add(element)
                element.clear()
            elif element.tag == f"{TABLE}table":
                visible = element.get(f"{TABLE}style-name", "") not in hiding
                sheets.append(
                    ListedSheet(element.get(f"{TABLE}name", ""), visible, rows.cells, rows.hidden, rows.merges)
                )
                rows = _Rows(source)
    return sheets


class _Rows:
    """One sheet's rows. A run of blanks takes no room until a value follows it, as a sheet may end in a million."""

    def __init__(self, source: str) -> None:
        self.cells: list[list[Cell]] = []
        self.hidden: list[int] = []
        self.merges: list[Merge] = []
        self._source, self._height, self._width = source, 0, 1

    def add(self, row: Element) -> None:
        first, cells, width = self._height, list[Cell](), 0
        self._height += _count(row, "rows-repeated")
        for element in row:
            start, width = width, width + _count(element, "columns-repeated")
            if (cell := _cell(element)) != BLANK:
                self._width = max(self._width, width)
                limits.check_cells(self._source, self._height, self._width, limits.MOST_SLOW_CELLS)
                cells += [BLANK] * (start - len(cells)) + [cell] * (width - start)
                if (spanned := _count(element, "rows-spanned")) > 1:
                    self.merges.append(Merge(start, first, first + spanned - 1))
        if cells:
            self.cells += [[]] * (first - len(self.cells)) + [cells] * (self._height - first)
            if row.get(f"{TABLE}visibility", "visible") != "visible":
                self.hidden += range(first, self._height)


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{TABLE}number-{what}", 1)), 1)


def _cell(cell: Element) -> Cell:
    kind = "error" if cell.get(ERROR_TYPE) == "error" else cell.get(f"{OFFICE}value-type")
    if kind in ("float", "currency", "percentage") and (value := cell.get(f"{OFFICE}value")):
        return number_cell(float(value), percent=kind == "percentage")
    if kind in ("date", "boolean") and (value := cell.get(f"{OFFICE}{kind}-value")):
        return value if kind == "date" else value.title(), None
    paragraphs = cell.findall(f"{TEXT}p")
    if cell.get(f"{TABLE}formula") and kind != "string" and not paragraphs:
        return UNCALCULATED, None
    return "\n".join(map(_text, paragraphs)) or cell.get(f"{OFFICE}string-value") or None, None


def _text(element: Element) -> str:
    own = " " if element.tag in (f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break") else element.text or ""
    return own + "".join(_text(inner) + (inner.tail or "") for inner in element)
