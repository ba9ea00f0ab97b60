"""JSON and JSON Lines to rows or named values."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from gridbayes.data import limits
from gridbayes.data.memory import read_values
from gridbayes.data.part import Part
from gridbayes.data.request import File, Wanted, option
from gridbayes.data.table import Table
from gridbayes.errors import DataError


class _Number(float):
    """One of JSON's own numbers, which no decimal mark can change. As a label it is kept as typed, like 1.10."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def read_json(text: str, source: str, wanted: Wanted, file: File) -> Table | Part:
    """Return a table for a list of objects, and a part for one object of scalars and columns."""

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            wanted.locate([key for key, _ in pairs], {}, source)
        return members

    decoder = json.JSONDecoder(object_pairs_hook=checked, parse_float=_Number, parse_int=_Number)
    space, documents, end = re.compile(r"\s*"), [], 0
    try:
        while (gap := space.match(text, end)) and gap.end() < len(text):
            document, end = decoder.raw_decode(text, gap.end())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source} is not valid JSON: {error}. Correct it, or export it again.") from None
    rows = documents[0] if len(documents) == 1 else documents
    if isinstance(rows, dict):
        if file.wide:
            raise DataError(f"{source} is not a list of rows, so {option('wide')} cannot apply. Leave it out.")
        return read_values(list(rows), list(_columns(rows, wanted, file).values()), wanted, file, source)
    if not (rows and isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise DataError(f'{source} holds no named values. Write it as {{"y": [1, 2]}} or as [{{"y": 1}}, {{"y": 2}}].')
    headers = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_cells(source, len(rows), len(headers), limits.MOST_SLOW_CELLS)
    columns = [[row.get(key) for row in rows] for key in headers]
    cells = pl.DataFrame([pl.Series([x if x is None else str(x) for x in own], dtype=pl.String) for own in columns])
    stored = [pl.Series([x if type(x) is _Number else None for x in own], dtype=pl.Float64) for own in columns]
    return Table(source, headers, cells, np.arange(1, len(rows) + 1), stored=pl.DataFrame(stored), laid_out=False)


def _columns(members: dict[str, Any], wanted: Wanted, file: File) -> dict[str, Any]:
    numeric = [at[0] for name, at in wanted.match(list(members), file.columns).items() if name not in wanted.text]
    # pandas writes each column as an object keyed by row. Columns with the same keys are lined up by them.
    orders: dict[frozenset[str], list[str]] = {}
    for at, (name, value) in enumerate(members.items()):
        if isinstance(value, dict):
            value = [value[key] for key in orders.setdefault(frozenset(value), list(value))]
        as_text = (str, _Number) if at not in numeric else (str,)
        cells = [
            str(x).strip() if isinstance(x, as_text) else x for x in (value if isinstance(value, list) else [value])
        ]
        members[name] = cells if isinstance(value, list) else cells[0]
    return members
