"""CSV and TSV text to a table."""

import csv
import io
import re
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from gridbayes.data import limits
from gridbayes.data.request import File, Wanted
from gridbayes.data.table import HEADER_SEARCH_ROWS, Table, find_header
from gridbayes.errors import DataError

# The first wins a tie, so that a file of one column may hold decimal commas.
SEPARATORS = "|\t;,"


def read_delimited(utf8: bytes, source: str, wanted: Wanted, file: File) -> Table:
    """Return the table whose separator and header row show most of the names that the model wants."""
    if b"\n" not in utf8[:100_000]:
        utf8 = utf8.replace(b"\r", b"\n")
    lines = list(islice(io.BytesIO(utf8), HEADER_SEARCH_ROWS))
    # A spreadsheet does not show this line, so it has no row number.
    stated = re.match(rb'"?sep=([^\w\r\n"\x80-\xff])"?\W*$', lines[0] if lines else b"", re.IGNORECASE)
    if stated:
        utf8 = utf8[len(lines.pop(0)) :]
    # Separators that do not occur all give the same reading, so the first stands for the rest.
    absent = [separator for separator in SEPARATORS if not any(separator.encode() in line for line in lines)]
    readings = []
    for separator in stated[1].decode() if stated else [x for x in SEPARATORS if x not in absent[1:]]:
        rows, line_counts = _first_rows(lines, separator)
        score, at, headers = find_header(rows, wanted, file)
        readings.append((score, len(headers), separator, at, headers, line_counts[at] if rows else 0))
    _, width, separator, at, headers, header_lines = max(readings, key=lambda reading: reading[:2])
    if not any(headers):
        raise DataError(f"{source} is empty. It needs a header row and at least one row of values.")
    if len(utf8) * width > limits.MOST_CELLS:
        limits.check_cells(source, utf8.count(b"\n"), width, limits.MOST_CELLS)

    # One column more than the header has, to catch rows that a stray separator has shifted.
    names = separator.join(map(str, range(width + 1))) + "\n"
    body = names.encode() + memoryview(utf8)[sum(map(len, lines[:header_lines])) :]
    # Between commas a bare number has one reading, so Polars may convert it while it parses.
    plain = wanted.match(headers, file.columns) if separator == "," and file.decimal != "," else {}
    numeric = [str(positions[0]) for name, positions in plain.items() if name not in wanted.text]
    cells = _parse(_mend_quotes(body, separator, width), separator, numeric)
    table = Table(source, headers, cells, np.arange(at + 2, at + 2 + len(cells)), separator)
    if cells.to_series(width).count() and not (fits := table.blank([width])).all():
        raise DataError(
            f"{table.quote(int(fits.argmin()))} has more cells than the header's {width}. "
            f"Put quotes around a value that holds {separator!r}, or give the last column a header."
        )
    return table


def _parse(body: bytes, separator: str, numeric: list[str]) -> pl.DataFrame:
    """Return the cells as text, but for the `numeric` columns if they hold plain numbers alone."""
    read = partial(pl.read_csv, body, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    with suppress(pl.exceptions.ComputeError):
        return read(schema_overrides=dict.fromkeys(numeric, pl.Float64))
    return read()


def _first_rows(lines: list[bytes], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows in `lines`, and how many lines are used up by the end of each."""
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)
    rows, line_counts = [], []
    # A cell too long for this reader lies below the header, where Polars takes over.
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            line_counts.append(reader.line_num)
    return rows, line_counts


def _mend_quotes(body: bytes, separator: str, width: int) -> bytes:
    """Quote each field that has a stray quote mark, as in `5" nail` or a ditto, where Polars would join rows."""
    if b'"' not in body:
        return body
    text, own = body.decode(), rf"\x{ord(separator):02x}"
    ends, quoted = rf"{own}\n", '"[^"]*(?:""[^"]*)*"'
    # What lies between two stray marks has a line break and a whole row's separators, or else a tab.
    plain, most = f'(?:[^"{own}]|"")*', 0 if separator == "\t" else min(max(width - 2, 0), 10)
    on_one_line = "" if separator == "\t" else r'"(?:[^"\n]|"")*"\r?|'
    field = rf'(?:{on_one_line}"{plain}(?:{own}{plain}){{0,{most}}}"\r?|[^"{ends}]*)'
    if pl.Series([text]).str.contains(rf"\A{field}(?:[{ends}]{field})*\z").item():
        return body
    number = re.compile(rf"[{ends}] *[-+]?\d[\d.,]*%? *[{ends}\r]")
    whole, stray = re.compile(rf" *({quoted}) *(?=[\r{ends}]|\Z)"), re.compile(rf"[^\r{ends}]*")

    def holds_cells(inside: str) -> bool:
        has_number, are_lone = number.search(inside) is not None, {inside[1], inside[-2]} <= {separator, "\r", "\n"}
        if "\n" in inside:
            is_plain_tsv = separator == "\t" and '""' not in inside
            return inside.count(separator) >= width - 1 and (has_number or are_lone or is_plain_tsv)
        return separator == "\t" and "\t" in inside and (has_number or are_lone)

    pieces, done = [], 0
    for start in (found.start() for found in re.finditer(rf'(?<=[{ends}])[^"{ends}]*"', text)):
        if start < done:
            continue
        if (found := whole.match(text, start)) and not holds_cells(found[1]):
            pieces += [text[done:start], found[1]]
        else:
            found = stray.match(text, start)
            assert found is not None
            pieces += [text[done:start], '"' + found[0].replace('"', '""') + '"']
        done = found.end()
    return "".join([*pieces, text[done:]]).encode()
