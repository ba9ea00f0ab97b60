import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gridbayes as gb
from gridbayes.data import Wanted, load
from gridbayes.errors import DataError

COUNTS = Wanted(("n",), ("theta", "y"))
GROUPS = Wanted(("g",), ("theta", "y"), text=frozenset({"g"}))


def test_scalars_have_no_dimension_and_absent_names_are_left_to_the_model():
    dataset = load({"y": 17, "m": 20}, COUNTS)
    assert list(dataset.columns) == ["y"]
    assert (dataset.columns["y"].values.shape, dataset.columns["y"].values, dataset.unused) == ((), 17, ("m",))
    assert dataset.columns["y"].place(0) == ""
    assert load(None, COUNTS).columns == {}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("17", 17),
        (True, 1),
        (np.int8(3), 3),
        (range(3), [0, 1, 2]),
        (["1e3", " -2.5", "−4", "1 000"], [1000, -2.5, -4, 1000]),
        (["7%", "0"], [0.07, 0]),
        (["Yes", "no", "TRUE", False, 1], [1, 0, 1, 0, 1]),
        ([Decimal("0.1"), 10**30], [0.1, 1e30]),
        (pd.Series([1, 2], dtype="Int64"), [1, 2]),
        (pl.Series([True, False]), [1, 0]),
    ],
)
def test_values_become_floats(given, expected):
    values = load({"y": given}, COUNTS).columns["y"].values
    assert (values.dtype, values.tolist()) == (np.float64, expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (float("nan"), "`y` has no value"),
        (10**400, "given for `y`"),
        ([1, np.inf], "row 2: `inf` in column `y`"),
        ([1, 2, None], "row 3: `y` has no value"),
        (np.ma.array([1, 2], mask=[0, 1]), "row 2: `y` has no value"),
        (pd.Series([1, pd.NA], dtype="Int64"), "row 2"),
        (pl.Series([1, None]), "row 2"),
        (["17", "no"], "row 2: `no`"),
        ("1,500", "`1,500`"),
        ([1j], "`1j`"),
        (["3", "2024-01-02"], "2024-01-02"),
        (np.ones((2, 2)), "more than one dimension"),
        ([[1], [1, 2]], "more than one dimension"),
        ([], "`y` is empty"),
    ],
)
def test_bad_values_are_refused(given, message):
    with pytest.raises(DataError, match=message):
        load({"y": given}, COUNTS)


def test_an_array_that_changes_after_the_fit_changes_no_answer():
    y = np.array([1.0, 2.0, 6.0])
    posterior = gb.fit("mu ~ flat(); y ~ normal(mu, 1)", {"y": y})
    y[:] = 100
    assert posterior["mu - mean(y)"].mean() == pytest.approx(0, abs=1e-6)
    assert posterior["mu"].mean() == pytest.approx(3, abs=1e-6)


@pytest.mark.parametrize("make", [np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("labels", [[1, 2, 3], ["a", "b", "c"]])
def test_columns_and_labels_are_copies(make, labels):
    given = {"g": make(labels), "y": make([1.0, 2.0, 3.0])}
    columns = load(given, GROUPS).columns
    given["g"][0], given["y"][0] = labels[2], 9.0
    assert (list(columns["g"].labels), columns["y"].values.tolist()) == (list(map(str, labels)), [1, 2, 3])


@pytest.mark.parametrize(
    ("given", "labels", "codes"),
    [
        (["7", "007", "7"], ["7", "007"], [0, 1, 0]),
        (np.array([5, 9, 3, 9]), ["5", "9", "3"], [0, 1, 2, 1]),
        (np.arange(3), ["0", "1", "2"], [0, 1, 2]),
        ([3.0, 2.5, 3], ["3", "2.5"], [0, 1, 0]),
        (pl.Series(["b", "a", "b"]), ["b", "a"], [0, 1, 0]),
        (pd.Categorical(["b", "a", "b"]), ["b", "a"], [0, 1, 0]),
    ],
)
def test_labels_keep_their_order_and_spelling(given, labels, codes):
    column = pickle.loads(pickle.dumps(load({"g": given}, GROUPS).columns["g"]))
    assert (list(column.labels), column.values.tolist()) == (labels, codes)
    assert column.labels.to_polars().to_list() == labels
    assert (column.labels[1], column.labels.index(labels[1])) == (labels[1], 1)


@pytest.mark.parametrize(
    "given", [["a", None], ["a", np.nan], ["a", " "], pl.Series(["a", None]), pd.array(["a", pd.NA])]
)
def test_a_missing_label_is_refused(given):
    with pytest.raises(DataError, match="row 2: `g` has no value"):
        load({"g": given}, GROUPS)


def test_labels_that_look_alike_are_pointed_out():
    dataset = load({"g": ["Ani R", "ani\u00a0R"]}, GROUPS)
    assert len(dataset.columns["g"].labels) == 2
    assert "different labels" in dataset.notes[0]


def test_an_exact_name_wins_over_another_case():
    assert list(load({"n": 3}, Wanted(("n",), ("N",))).columns) == ["n"]
    assert load({"n": 3}, Wanted((), ("N",), defined=frozenset({"n"}))).unused == ("n",)
    assert list(load({" Y ": 3}, COUNTS).columns) == ["y"]
    with pytest.raises(DataError, match="another name too"):
        load({"Ab": 1}, Wanted(("ab", "AB"), ()))


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, lambda data: pd.DataFrame(data).set_index("g"), pl.DataFrame, pa.table]
)
def test_data_frames(frame):
    dataset = load(frame({"g": ["b", "a"], "y": [1, 2], "note": [None, [1]]}), GROUPS)
    assert list(dataset.columns["g"].labels) == ["b", "a"]
    assert (dataset.columns["y"].values.tolist(), dataset.unused) == ([1, 2], ("note",))


def test_tables_stack_and_scalars_join_them():
    wanted = Wanted(("g", "n"), ("y",), text=frozenset({"g"}))
    columns = load([{"g": [2, 1], "y": [1, 2]}, pl.DataFrame({"y": [3], "g": ["2"]}), {"n": 9}], wanted).columns
    assert (list(columns["g"].labels), columns["g"].values.tolist()) == (["2", "1"], [0, 1, 0])
    assert (columns["y"].values.tolist(), columns["n"].values) == ([1, 2, 3], 9)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"y": [1], "n": [2]}, {"n": 3}], "`n` is given in both"),
        ([{"y": 1}, {"y": 1}], "`y` is given in both"),
        ([{"y": [1], "n": [2]}, {"y": [3]}], "only one of them has `n`"),
        ([1, 2], "no named columns"),
        (pl.LazyFrame({"y": [1]}), "no named columns"),
    ],
)
def test_parts_that_do_not_fit_are_refused(data, message):
    with pytest.raises(DataError, match=message):
        load(data, COUNTS)


def test_a_mapping_loads_no_reader_of_files():
    code = (
        "import sys; from gridbayes.data import *; load({'y': ['1%', '5%']}, Wanted(('y',), ())); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "pandas", "chardet", "fastexcel"} & set(modules)
