"""The workbooks of Excel 97 to 2003."""

import io
from typing import Any

import xlrd

from gridbayes.data import limits
from gridbayes.data.workbooks.sheet import BLANK, Cell, ListedSheet, Merge, is_percent_format, number_cell


def xls_sheets(raw: bytes, source: str) -> list[ListedSheet]:
    try:
        book = xlrd.open_workbook(file_contents=raw, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:  # xlrd meets a damaged file with whatever error it runs into.
        raise limits.damaged(source, error) from None
    formats = [book.format_map.get(style.format_key) for style in book.xf_list]
    percents = {at for at, own in enumerate(formats) if own and is_percent_format(own.format_str or "")}
    sheets = []
    for sheet in book.sheets():
        limits.check_cells(source, sheet.nrows, sheet.ncols, limits.MOST_SLOW_CELLS)
        rows = [[_cell(cell, book.datemode, cell.xf_index in percents) for cell in row] for row in sheet.get_rows()]
        hidden = [row for row, about in sheet.rowinfo_map.items() if about.hidden]
        merges = [Merge(column, first, after - 1) for first, after, column, _ in sheet.merged_cells]
        sheets.append(ListedSheet(sheet.name, sheet.visibility == 0, rows, hidden, merges))
    return sheets


def _cell(cell: Any, date_mode: int, percent: bool) -> Cell:
    match cell.ctype:
        case xlrd.XL_CELL_TEXT:
            return cell.value, None
        case xlrd.XL_CELL_NUMBER:
            return number_cell(cell.value, percent=percent)
        case xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, date_mode)
            return str(moment if cell.value >= 1 else moment.time()), None
        case xlrd.XL_CELL_BOOLEAN:
            return str(bool(cell.value)), None
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!"), None
    return BLANK
