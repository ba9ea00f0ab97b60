"""A Parquet file."""

import io
from typing import BinaryIO

from gridbayes.forks import fork_safe
from gridbayes.show.columns import Fields, as_polars
from gridbayes.show.table import Table

EXTENSION = ".parquet"


def write(table: Table, file: BinaryIO) -> None:
    # By way of memory, so that a full disk is an OSError and not an error of Polars' own.
    file.write(_packed(table.fields()))


@fork_safe
def _packed(fields: Fields) -> bytes:
    as_polars(fields).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
