"""Damaged files give columns or a refusal, and nothing else. Run as a script, this takes a number of seeds."""

import bz2
import gzip
import io
import json
import lzma
import random
import re
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from gridbayes.data import File, Wanted, load
from gridbayes.errors import GridBayesError
from tests.data.books import Book
from tests.data.reading import QUIZ, wanted_by

WANTED = [
    QUIZ,
    wanted_by("p[name] ~ beta(1, 1); y ~ binomial(n, p[name])"),
    wanted_by("p[name] ~ beta(1, 1); correct ~ binomial(total, p[name])"),
    wanted_by("p[question] ~ beta(1, 1); correct ~ bernoulli(p[question])"),
    wanted_by("m ~ flat(); y ~ normal(m * id, 1); n ~ normal(m * id, 1)"),
    Wanted((), ("y", "n")),
    Wanted(("name",), ("y",), text=frozenset({"name", "y"})),
]
OPTIONS = [{}] * 6 + [
    {"decimal": ","},
    {"encoding": "utf-8"},
    {"encoding": "latin-1"},
    {"sheet": 1},
    {"sheet": "all", "namesakes": "split"},
    {"drop_missing": True, "part_marks": "up", "dates": "dmy", "missing": "3"},
    {"wide": "q*=y"},
    {"wide": "q1:q2=y"},
    {"columns": {"y": "q1"}},
]
TABLE = pl.DataFrame(
    {"name": ["007", "정수빈", "Total"], "y": [3, 0, 3], "n": [4.5, 5, 9.5], "q1": [1, 0, 1], "q2": [1, None, 1]}
).with_columns(id=pl.Series([1, 2, None]))
CELLS = [
    *(None, "", " ", "y", "n", "name", "Total", "yes", "1,5", "1.000", "1e999", "٣", "²", "5%", "#N/A", "^.*$", "*"),
    *("007", "1 / 2", "0/0", "-- / 1", "1/2/2026", "2026-01-31", "9999-12-31 23:59 GMT-99", "Max", "Average", "Out of"),
    *('"', "\n", "\0", "9" * 400, -1, 0.5, 1e308, float("nan"), True),
]
NESTED = [[], [1], [[1], [2, 3]], [None], [{}], {}, {"a": [1]}, {"a": {"b": 1}}, "\ud800", ["\ud800"], 10**400]
PIECES = [*(bytes([x]) for x in b',;\t|\r\n"\0\xff\xc3 .-09[]{}:\\<>/'), b"\xef\xbb\xbf", b"sep=", b"\r\n", b'""']


def damaged(raw, rng):
    raw = bytearray(raw)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at, other = rng.randrange(len(raw) + 1), rng.randrange(len(raw) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), raw[other : other + 12], b""])
        raw[at : at + rng.choice([0, 1, 12, len(piece), len(piece)])] = piece
    return bytes(raw[: rng.randrange(len(raw) + 1)] if rng.random() < 0.1 else raw)


def odd_rows(rng, cells=CELLS):
    rows = [list(TABLE.columns), *map(list, TABLE.rows())]
    for _ in range(rng.randrange(4)):
        rng.choice(rows)[rng.randrange(TABLE.width)] = rng.choice(cells)
    for _ in range(rng.randrange(3)):
        rows.insert(rng.randrange(len(rows) + 1), rng.choice([[], [rng.choice(cells)], rng.choice(rows)]))
    return rows[: rng.choice([1, 2, 9, 9, 9])]


def delimited(rng):
    separator, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    text = end.join(separator.join("" if x is None else str(x) for x in row) for row in odd_rows(rng))
    raw = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp949"]), "replace")
    return damaged(raw, rng) if rng.random() < 0.6 else raw


def records(rng):
    rows = [dict(zip(TABLE.columns, row, strict=False)) for row in odd_rows(rng, CELLS + NESTED)[1:]]
    columns = {name: [row.get(name) for row in rows] for name in TABLE.columns}
    scalars = columns | {rng.choice(TABLE.columns): rng.choice(CELLS + NESTED)}
    raw = rng.choice([*map(json.dumps, (rows, columns, scalars)), "\n".join(map(json.dumps, rows))]).encode()
    return damaged(raw, rng) if rng.random() < 0.3 else raw


def workbook(rng):
    with xlsxwriter.Workbook(whole := io.BytesIO(), {"nan_inf_to_errors": True, "in_memory": True}) as book:
        for sheet in [book.add_worksheet() for _ in range(rng.choice([1, 1, 2]))]:
            for at, row in enumerate(odd_rows(rng)):
                sheet.write_row(at, 0, row)
    archive, victim = zipfile.ZipFile(whole), rng.choice(["sheet1", "sharedStrings", "workbook", "styles", "none"])
    with zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as rewritten:
        for name in archive.namelist():
            xml = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+", b"2020-01-01T00:00:00", archive.read(name))
            rewritten.writestr(
                zipfile.ZipInfo(name), damaged(xml, rng) if victim in name else xml, zipfile.ZIP_DEFLATED
            )
    return damaged(copy.getvalue(), rng) if rng.random() < 0.3 else copy.getvalue()


def other_workbook(rng):
    cells = [cell for cell in CELLS if cell == cell and cell != "\0"]
    book = Book(Data=[[*row, *[None] * (TABLE.width - len(row))] for row in odd_rows(rng, cells)])
    if rng.random() < 0.5:
        return damaged(book.xls(), rng) if rng.random() < 0.6 else book.xls()
    xml = zipfile.ZipFile(io.BytesIO(book.ods())).read("content.xml")
    with zipfile.ZipFile(raw := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", damaged(xml, rng) if rng.random() < 0.5 else xml)
    return raw.getvalue()


def compressed(rng):
    raw = rng.choice([partial(gzip.compress, mtime=0), bz2.compress, lzma.compress])(delimited(rng))
    return damaged(raw, rng) if rng.random() < 0.5 else raw


def parquet(rng):
    kinds = [pl.String, pl.Binary, pl.Date, pl.Boolean, pl.Float32, pl.Decimal(9, 2), pl.Duration]
    column = pl.col(rng.choice(["y", "q1", "q2"]))
    others = [column.cast(pl.String).cast(pl.Categorical), column / 0, pl.concat_list(column), pl.struct(column)]
    odd = rng.choice([*map(column.cast, kinds), *others])
    TABLE.with_columns(odd).head(rng.choice([0, 1, 3, 3])).write_parquet(whole := io.BytesIO())
    return damaged(whole.getvalue(), rng) if rng.random() < 0.5 else whole.getvalue()


FORMATS = [delimited, records, workbook, other_workbook, compressed, parquet]


def is_read(make, seed, path):
    rng = random.Random(seed)
    path.write_bytes(make(rng))
    try:
        columns = load(File(path, **rng.choice(OPTIONS)), rng.choice(WANTED)).columns
    except GridBayesError:
        return False
    except BaseException as fault:
        fault.add_note(f"{make.__name__}, seed {seed}")
        raise
    assert all(column.values.size and np.isfinite(column.values).all() for column in columns.values()), seed
    return True


@pytest.mark.parametrize("make", FORMATS)
def test_a_damaged_file_is_read_or_refused(make, tmp_path):
    assert {is_read(make, seed, tmp_path / "quiz") for seed in range(100)} == {True, False}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for make in FORMATS:
            count = sum(is_read(make, seed, Path(folder, "quiz")) for seed in range(int(sys.argv[1])))
            print(f"{make.__name__}: {count} read, and the rest refused")
