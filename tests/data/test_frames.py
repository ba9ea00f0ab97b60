import datetime
import random
import statistics

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gridbayes as gb
from gridbayes.data import load
from tests.data.reading import LINE, MASTERY, MEAN, plain, wanted_by

CATEGORIES = pa.array(["a", None, "b"]).dictionary_encode()
ANSWERS = pd.DataFrame({"student": ["Ani", "Budi", "Budi", "Budi", "Cho", "Cho"], "ok": [1, 0, 0, 1, 1, 1]})
SUMS, COUNTS = ANSWERS.groupby("student")["ok"].sum(), ANSWERS["student"].value_counts()


def read(data, model=MASTERY):
    return plain(load(data, wanted_by(model)))


@pytest.mark.parametrize(
    "students",
    [
        CATEGORIES,
        pa.chunked_array([CATEGORIES]),
        pa.DictionaryArray.from_arrays([0, 1, 2], ["a", None, "b"]),
        pd.Series(CATEGORIES, dtype=pd.ArrowDtype(CATEGORIES.type)),
        pd.Series(["a", None, "b"], dtype="category"),
        pl.Series(["a", None, "b"], dtype=pl.Categorical),
        pl.Series([2**60, None, 2**60 + 1]),
    ],
)
def test_a_null_among_categories_is_missing(students):
    with pytest.raises(gb.DataError, match="row 2: `student` has no value"):
        read({"student": students, "correct": [1, 2, 3], "total": 4})
    kept = gb.fit(MASTERY, {"student": students, "correct": [1, 2, 3], "total": 4}, drop_missing=True)
    assert kept["theta"].mean().tolist() == pytest.approx([2 / 6, 4 / 6])


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_a_null_among_coded_numbers_is_unobserved(make):
    assert read(make({"y": pa.array([3, None, 9]).dictionary_encode()}), MEAN) == {"y": [3, 9]}


def test_a_repeated_header_is_a_fault_only_where_it_is_wanted():
    for frame in (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), pa.table([[1], [2], [3]], names=["y", "x", "x"])):
        assert read(frame, MEAN) == {"y": [1]}
        with pytest.raises(gb.DataError, match="appears twice"):
            read(frame, LINE)


@pytest.mark.parametrize("students", [SUMS.index, list(SUMS.index), COUNTS.index, COUNTS.index.to_series()])
def test_series_are_paired_by_their_indexes(students):
    found = read({"student": students, "correct": SUMS, "total": COUNTS})
    rows = set(zip(found["student"], found["correct"], found["total"], strict=True))
    assert rows == {("Ani", 1, 1), ("Budi", 1, 3), ("Cho", 2, 2)}


def test_a_sorted_column_is_paired_with_its_own_rows():
    frame = pd.DataFrame({"x": [3, 1, 2], "y": [30, 10, 20]})
    assert read({"x": frame["x"].sort_values(), "y": frame["y"]}, LINE) == {"x": [1, 2, 3], "y": [10, 20, 30]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"student": ["x", "y", "z"], "correct": SUMS, "total": COUNTS}, "`student` has no index"),
        ({"student": SUMS.index, "correct": SUMS, "total": COUNTS.rename({"Ani": "Dewi"})}, "indexes .* differ"),
        ({"correct": pd.Series([1, 2, 3], [7, 8, 9]), "total": pd.Series([4, 5, 6], [5, 7, 9])}, "indexes .* differ"),
        ({"correct": pd.Series([1, 2, 3], [0, 0, 1]), "total": pd.Series([4, 5, 6], [1, 0, 0])}, "indexes .* differ"),
    ],
)
def test_series_that_cannot_be_paired_are_refused(data, message):
    with pytest.raises(gb.DataError, match=message):
        read(data)


def test_series_that_need_no_pairing_keep_their_order():
    y = pd.Series([1, 2, 4])
    assert read({"y": y[1:], "x": y[:-1]}, LINE) == {"x": [1, 2], "y": [2, 4]}
    assert read({"y": y[2:], "x": y[1:2]}, LINE) == {"x": [2], "y": [4]}
    samples = {"u": pd.Series([1, 2], ["a", "b"]), "v": pd.Series([3, 4], ["c", "d"])}
    assert read(samples, "m ~ flat(); u ~ normal(m, 1); v ~ normal(m, 1)") == {"u": [1, 2], "v": [3, 4]}


def test_truths_as_labels_are_the_same_from_every_source(saved, workbook, tmp_path):
    rows = {"student": [True, False], "correct": [1, 2], "total": [3, 3]}
    pl.DataFrame(rows).write_parquet(parquet := tmp_path / "quiz.parquet")
    json = saved(pl.DataFrame(rows).write_json(), "quiz.json")
    book = workbook(Data=[list(rows), *zip(*rows.values(), strict=True)])
    sources = [rows, pd.DataFrame(rows), pl.DataFrame(rows), pa.table(rows), parquet, json, book]
    assert all(read(source)["student"] == ["True", "False"] for source in sources)
    text = saved("student,correct,total\nFALSE,1,3\nTRUE,1,3\n")
    assert read([*sources, text])["student"] == ["True", "False"] * 7 + ["False", "True"]
    assert list(gb.fit(MASTERY, rows).update(text)["theta"].labels) == ["True", "False"]


@pytest.mark.parametrize("make", [list, pd.to_datetime, pl.Series, pa.array, lambda days: np.array(days, "M8[D]")])
def test_dates_are_the_same_from_every_library(make):
    days = make([datetime.date(2026, 9, 7), datetime.date(2026, 9, 21)])
    assert read({"x": days, "y": [1, 2]}, LINE)["x"] == [0, 14]
    assert read({"student": days, "correct": [1, 2], "total": [3, 3]})["student"] == ["2026-09-07", "2026-09-21"]


def test_a_time_keeps_the_day_of_its_own_zone():
    days = pd.Series(pd.to_datetime(["2026-09-07 00:00+05:30", "2026-09-08 12:00+05:30"]))
    assert read({"x": days, "y": [1, 2]}, LINE)["x"] == [0, 1.5]
    assert read({"student": days, "correct": [1, 2], "total": [3, 3]})["student"][0] == "2026-09-07"


def test_errors_follow_their_values():
    def estimates():
        return gb.Estimates([[3, 1, 2], [5, 6, 4]], [[0.3, 0.1, 0.2], [0.5, 0.6, 0.4]])

    for change in (np.ndarray.copy, lambda x: x.sort(), lambda x: x.sort(axis=0), lambda x: x.partition(1)):
        change(found := estimates())
        assert found.error == pytest.approx(np.asarray(found) / 10)
    random.Random(0).shuffle(found := estimates()[0])
    assert found.error == pytest.approx(np.asarray(found) / 10)
    assert np.sort(estimates()).error.tolist() == [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]


def test_a_changed_value_has_no_known_error():
    estimates = scaled = gb.Estimates([1, 2], 0.1)
    estimates[0] = 7
    assert estimates.error.tolist() == [np.inf, 0.1]
    scaled *= 100
    assert (estimates.tolist(), estimates.error.tolist()) == ([700, 200], [np.inf, np.inf])


@pytest.mark.parametrize(("name", "expected"), [("mean", 3), ("median", 2), ("variance", 7), ("stdev", 7**0.5)])
def test_the_statistics_module_takes_estimates(name, expected):
    assert getattr(statistics, name)(gb.Estimates([1, 2, 6], 0.1)) == pytest.approx(expected)
