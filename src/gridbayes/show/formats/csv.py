"""Comma-separated values that a spreadsheet opens safely."""

import csv
import io
import re
from codecs import BOM_UTF8
from typing import Any, BinaryIO

from gridbayes.forks import polars_would_hang
from gridbayes.show.columns import records
from gridbayes.show.table import Table

EXTENSION = ".csv"
# From here on, Polars repays the time that it takes to load.
POLARS_ROWS = 5000

_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^(?:[+-][0-9]+\.?[0-9]*|-inf)$"


def render(table: Table, separator: str = ",") -> str:
    buffer = io.BytesIO()
    _write_rows(table, buffer, separator)
    return buffer.getvalue().decode().removesuffix("\n")


def write(table: Table, file: BinaryIO, separator: str = ",") -> None:
    # Without this mark, Excel reads the file in the system's legacy encoding.
    file.write(BOM_UTF8)
    _write_rows(table, file, separator)


def _write_rows(table: Table, file: BinaryIO, separator: str) -> None:
    if len(table) < POLARS_ROWS or polars_would_hang():
        fields = table.fields()
        file.writelines(_line(row, separator) for row in [tuple(fields), *records(fields)])
        return

    import polars as pl

    frame = table.to_polars()
    file.write(_line(tuple(frame.columns), separator))
    file.flush()
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    defused = frame.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())
    defused.write_csv(file, separator=separator, include_header=False)


def _line(cells: tuple[Any, ...], separator: str) -> bytes:
    line = io.StringIO()
    # The writer quotes a cell for a line break only if its own line ending has that character.
    csv.writer(line, delimiter=separator, lineterminator="\r\n").writerow(map(_defuse, cells))
    return f"{line.getvalue()[:-2]}\n".encode()


def _defuse(cell: Any) -> Any:
    runs = isinstance(cell, str) and re.match(_FORMULA, cell) and not re.fullmatch(_SIGNED_NUMBER, cell)
    return f"'{cell}" if runs else cell
