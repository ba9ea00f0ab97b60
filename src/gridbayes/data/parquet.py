"""A Parquet file to a table. Columns that the model has no use for are not read."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock

import numpy as np
import polars as pl

from gridbayes.data import limits
from gridbayes.data.clues import clue_positions
from gridbayes.data.questions import questions_in
from gridbayes.data.request import File, Wanted
from gridbayes.data.table import Table

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ENVIRONMENT = Lock()


def read_parquet(raw: bytes, source: str, wanted: Wanted, file: File) -> Table:
    with _any_time_zone():
        scan = pl.scan_parquet(raw)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        ranges = {name: x for name, x in _range_indexes(raw).items() if name not in schema and len(x) == rows}
        headers, dtypes = [*schema.names(), *ranges], schema.dtypes()
        used = _used(headers, dtypes, wanted, file)
        limits.check_cells(source, rows, len(used), limits.MOST_CELLS)
        read = scan.select(_plain(pl.nth(at), dtypes[at]).alias(str(at)) for at in used if at < len(dtypes)).collect()
    columns = {int(column.name): column for column in read}
    columns |= {at: pl.Series(np.asarray(ranges[headers[at]])) for at in used if at >= len(dtypes)}
    nothing = pl.repeat(None, rows if used else 0, eager=True)
    cells = pl.DataFrame([columns.get(at, nothing).alias(str(at)) for at in range(len(headers))])
    return Table(source, headers, cells, np.arange(1, len(cells) + 1), laid_out=False)


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Let Polars open a file with a zone such as +05:30. It would panic at the schema, whichever columns are read."""
    with _ENVIRONMENT:
        is_set = _ANY_ZONE in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        finally:
            if not is_set:
                del os.environ[_ANY_ZONE]


def _range_indexes(raw: bytes) -> dict[str, range]:
    """Return each named pandas index that counts in even steps, which pandas saves as three numbers and no column."""
    with suppress(KeyError, ValueError, TypeError):
        indexes = json.loads(pl.read_parquet_metadata(io.BytesIO(raw))["pandas"])["index_columns"]
        return {
            str(x["name"]): range(x["start"], x["stop"], x["step"])
            for x in indexes
            if isinstance(x, dict) and x["name"]
        }
    return {}


def _used(headers: list[str], dtypes: list[pl.DataType], wanted: Wanted, file: File) -> list[int]:
    found = {name: positions[0] for name, positions in wanted.match(headers, file.columns).items()}
    used = {*found.values(), *clue_positions(headers, found, wanted)}
    if questions := questions_in(headers, wanted, file):
        used |= {*range(len(headers))} if questions.layout.headers else {x.position for x in questions.each}
    # A row of totals says so in its first cell.
    return sorted(used | {0} if used and dtypes[:1] == [pl.String] else used)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return a column of text as strings, however it is stored, and so too a time with its zone."""
    if isinstance(dtype, pl.Datetime) and (zone := re.fullmatch(r"([-+])(\d\d):?(\d\d)", dtype.time_zone or "")):
        offset = pl.duration(minutes=int(f"{zone[1]}1") * (60 * int(zone[2]) + int(zone[3])))
        local = column.cast(pl.Int64).cast(pl.Datetime(dtype.time_unit)) + offset
        return local.cast(pl.String) + zone[0]
    return column.cast(pl.String) if dtype in (pl.Binary, pl.Categorical, pl.Enum) else column
