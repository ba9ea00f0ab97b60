"""Text, JSON, Parquet and compressed files."""

import bz2
import gzip
import io
import lzma
import os
import zipfile

import pandas as pd
import polars as pl
import pytest

import gridbayes as gb
from gridbayes.data import limits, load
from tests.data.reading import LINE, MASTERY, MEAN, plain, wanted_by

ROWS = {"student": ["Ani", "Budi", "Cho"], "correct": [1, 2, 3], "total": [9, 9, 9]}
CSV = pl.DataFrame(ROWS).write_csv().encode()


def zipped(*names):
    def pack(raw):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, raw)
        return packed.getvalue()

    return pack


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped("quiz.csv", "__MACOSX/._quiz.csv")]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("remarks", [['"', '"', "x"], ['"', "x", '"'], ['"late', 'left 5"', ""], ['"', "", ""]])
@pytest.mark.parametrize("place", [0, 2, 3])
def test_lone_quote_marks_swallow_no_row(read, separator, remarks, place):
    rows = [list(ROWS), *map(list, zip(*ROWS.values(), strict=True))]
    for row, remark in zip(rows, ["remark", *remarks], strict=True):
        row.insert(place, remark)
    assert plain(read("".join(separator.join(map(str, row)) + "\n" for row in rows), MASTERY)) == ROWS


@pytest.mark.parametrize("text", ['y\tremark\nyes\t"late\nno\tleft 5"\n', 'y,remark\nyes,"\nno,"\n'])
def test_nor_do_they_swallow_a_row_of_words(read, text):
    assert plain(read(text, MEAN)) == {"y": [1, 0]}


def test_two_lone_quote_marks_swallow_no_tab(read):
    assert plain(read('a\tb\ty\tz\n"\t"\t5\t6\n', MEAN)) == {"y": [5]}


@pytest.mark.parametrize("separator", "\t,")
def test_a_cell_may_still_hold_line_breaks_and_separators(read, separator):
    text = 'y,remark\n1,"good,\nreally, ""good"""\n2,"a,b"\n'.replace(",", separator)
    assert plain(read(text, MEAN)) == {"y": [1, 2]}


@pytest.mark.parametrize(
    "text", ['[{"y": 1.125}, {"y": "2,5"}]', '{"y": 1.125}\n{"y": "2,5"}', '{"y": [1.125, "2,5"]}']
)
def test_a_number_in_json_has_no_decimal_comma(read, text):
    assert plain(read(text, MEAN, decimal=",")) == {"y": [1.125, 2.5]}


def test_a_decimal_comma_in_one_json_string_changes_no_number(read):
    assert plain(read('[{"y": 1.125}, {"y": "2,5"}]', MEAN)) == {"y": [1.125, 2.5]}


@pytest.mark.parametrize(
    "text", ['[{"student": 1.10, "correct": 1, "total": 2}]', '{"student": [1.10], "correct": [1], "total": [2]}']
)
def test_a_number_in_json_is_a_label_as_typed(read, text):
    assert plain(read(text, MASTERY))["student"] == ["1.10"]


def test_parquet_reads_only_the_wanted_columns(read, monkeypatch, capfd):
    frame = pd.DataFrame(ROWS).assign(x=pd.to_datetime(["2026-09-07 00:00+05:30"] * 2 + ["2026-09-08 12:00+05:30"]))
    raw, before = frame.assign(blob=[b"\xff"] * 3, y=1).to_parquet(), dict(os.environ)
    monkeypatch.setattr(limits, "MOST_CELLS", 9)
    assert plain(read(raw, MASTERY)) == ROWS
    assert plain(read(raw, LINE))["x"] == [0, 0, 1.5]
    assert plain(read(raw, "m[x] ~ flat(); y ~ normal(m[x], 1)"))["x"][0] == "2026-09-07"
    assert (capfd.readouterr().err, dict(os.environ)) == ("", before)


def test_parquet_text_may_be_stored_as_bytes(read):
    frame = pd.DataFrame(ROWS | {"student": [name.encode() for name in ROWS["student"]]})
    assert plain(read(frame.to_parquet(), MASTERY)) == plain(load(frame, wanted_by(MASTERY))) == ROWS


def test_parquet_has_a_named_range_index(read):
    frame = pd.DataFrame({"y": [5, 6, 8]}, pd.RangeIndex(10, 40, 10, name="x"))
    assert plain(read(frame.to_parquet(), LINE)) == {"x": [10, 20, 30], "y": [5, 6, 8]}


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compressed_file_is_unpacked(read, pack):
    assert plain(read(pack(CSV), MASTERY)) == plain(read(pack(pd.DataFrame(ROWS).to_parquet()), MASTERY)) == ROWS
    with pytest.raises(gb.DataError, match="cannot be read"):
        read(pack(CSV)[:-12], MASTERY)


@pytest.mark.parametrize("pack", PACKERS)
def test_the_size_limit_counts_a_file_unpacked(read, pack, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(gb.LimitError, match="once it is unpacked"):
        read(pack(b"y\n" + b"1\n" * 1000), MEAN)


@pytest.mark.parametrize(
    ("raw", "message"), [(zipped("a", "b")(CSV), "2 files"), (b"\x28\xb5\x2f\xfd..", "compressed")]
)
def test_other_archives_are_named_for_what_they_are(read, raw, message):
    with pytest.raises(gb.DataError, match=message):
        read(raw, MASTERY)


def test_a_workbook_may_come_in_an_archive(read, workbook):
    assert plain(read(zipped("quiz.xlsx")(workbook(Data=[["y"], [5]]).read_bytes()), MEAN)) == {"y": [5]}


def test_a_path_may_start_at_home(saved, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    path, posterior = saved(CSV), gb.fit(MASTERY, "~/quiz.csv")
    assert list(posterior["theta"].labels) == ROWS["student"]
    with pytest.raises(gb.GridBayesError, match="quiz"):
        posterior.summary().save(path)
