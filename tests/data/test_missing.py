import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gridbayes as gb
from tests.data.reading import LINE, MASTERY, MEAN, ONE_RATE, plain, said

CLASS = "student,correct,total\nAni,8,10\nJoko,,10\nBudi,,\nBudi,3,10\n"


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "absent", "Excused"])
def test_a_row_with_no_outcome_is_unobserved_and_counted(read, cell):
    dataset = read(f"id,x,y\na,1,2\nb,2,{cell}\nc,,{cell}\nd,4,5\n", LINE)
    assert plain(dataset) == {"x": [1, 4], "y": [2, 5]}
    assert "2 rows have no `y`, and are unobserved" in said(dataset)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 5],
        np.array([1, np.nan, 5]),
        np.ma.array([1, 99, 5], mask=[0, 1, 0]),
        pd.Series([1, pd.NA, 5], dtype="Int64"),
        pl.Series([1, None, 5]),
        ["1", "NA", "5"],
    ],
)
def test_each_librarys_missing_value_is_unobserved(y):
    posterior = gb.fit(MEAN, {"y": y})
    assert (posterior["mu"].mean(), posterior["mu"].sd()) == pytest.approx((3, 0.5**0.5))
    assert posterior.notes == ("1 row has no `y`, and is unobserved: row 2.",)


def test_other_marks_for_no_value_must_be_named(read):
    text = "id,y\n1,4\n2,-\n3,999\n4,Sick\n"
    with pytest.raises(gb.DataError, match=r"`-` in column `y`(.|\n)*--missing"):
        read(text, MEAN)
    assert plain(read(text, MEAN, missing=["-", "999", "sick"])) == {"y": [4]}


def test_a_missing_predictor_is_refused_or_dropped_on_request(read):
    text = "x,y\n1,2\n,3\n3,\n4,5\n"
    with pytest.raises(gb.DataError, match=r"row 3: `x` has no value.*--drop-missing"):
        read(text, LINE)
    dropped = read(text, LINE, drop_missing=True)
    assert plain(dropped) == {"x": [1, 4], "y": [2, 5]}
    assert "1 row has no `x`, and is left out" in said(dropped)
    posterior = gb.fit(LINE, {"x": [1, None, 4], "y": [2, 3, 5]}, drop_missing=True)
    assert posterior.update({"x": [None, 7], "y": [0, 8]})["b"].mean() == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (MEAN, {"y": [None, None]}, "No row is left"),
        (MEAN, {"y": None}, "`y` has no value"),
        (LINE, {"x": [1, 2], "y": [1, None, 3]}, "row 2: `y` has no value"),
        ("m ~ flat(); x ~ normal(m, 1); y ~ normal(x, 1)", {"x": [1, None], "y": [1, 2]}, "`x` has no value"),
        ("m ~ flat(); target += -(y - m)^2", {"y": [1, None]}, "`y` has no value"),
        ("n ~ choice(sizes); y ~ discrete_range(1, n)", {"sizes": [4, None], "y": [1, None]}, "`sizes` has no value"),
    ],
)
def test_what_cannot_go_unobserved_is_refused(model, data, message):
    with pytest.raises(gb.DataError, match=message):
        gb.fit(model, data)


def test_samples_side_by_side_lose_their_own_rows(read):
    model = "m ~ flat(); a ~ normal(m * x, 1); b ~ normal(m, 1)"
    assert plain(read("x,a,b\n1,1,\n2,2,5\n,,6\n4,4,\n", model)) == {"x": [1, 2, 4], "a": [1, 2, 4], "b": [5, 6]}
    dice = gb.fit("n ~ choice(sizes); y ~ discrete_range(1, n)", {"sizes": [4, 6], "y": [3, None]})
    assert dice.prob("n == 4") == pytest.approx(0.6)


TWICE = "theta[student] ~ beta(1, 1); pre ~ binomial(n, theta[student]); post ~ binomial(n, theta[student])"
TWO_TESTS = {
    "student": ["Ani", "Budi", "Cho", "Dewi"],
    "pre": [37, 5, None, None],
    "post": [41, None, 9, None],
    "n": 48,
}


@pytest.mark.parametrize("method", ["auto", "grid"])
def test_one_of_two_outcomes_may_be_missing(method):
    posterior = pickle.loads(pickle.dumps(gb.fit(TWICE, TWO_TESTS, method=method)))
    assert posterior["theta"].mean().tolist() == pytest.approx([79 / 98, 6 / 50, 10 / 50])
    assert posterior["theta['Budi']"].mean() == pytest.approx(6 / 50)
    assert posterior.summary().layout().body[3][:2] == ["Dewi", "no data"]
    assert "1 row has no `post`, and is unobserved: row 2 (Budi)." in posterior.notes
    more = {"student": ["Budi", "Ani"], "pre": [None, 1], "post": [10, 1]}
    assert posterior.update(more)["theta"].mean().tolist() == pytest.approx([81 / 194, 16 / 98, 10 / 50])
    complete = gb.fit(TWICE, {"student": ["Ani"], "pre": [1], "post": [1], "n": 48}).update(more)
    assert complete["theta"].mean().tolist() == pytest.approx([5 / 194, 11 / 50])


def test_two_outcomes_of_one_predictor_each_keep_their_rows():
    model = "b ~ normal(0, 9); u ~ normal(b * x, 1); v ~ normal(b * x, 2, weight=2)"
    posterior = gb.fit(model, {"x": [1, 2, 3], "u": [1, None, 4], "v": [None, 3, 2]})
    apart = gb.fit(model.replace("x, 2", "z, 2"), {"x": [1, 3], "u": [1, 4], "z": [2, 3], "v": [3, 2]})
    assert (posterior["b"].mean(), posterior.log_evidence) == pytest.approx((apart["b"].mean(), apart.log_evidence))
    assert np.isnan(posterior.check()["value"]).tolist() == [False, True, False, True, False, False]


def test_the_stand_in_for_a_missing_outcome_is_never_shown_or_used(tmp_path):
    posterior = gb.fit(TWICE, TWO_TESTS)
    assert ">41<" not in posterior.handouts(tmp_path / "pages")["Budi"].read_text("utf-8")
    posterior.report(tmp_path / "report.html")
    assert "(2 rows: 41, 9)" in (tmp_path / "report.html").read_text("utf-8")
    for attempt in (
        lambda: posterior.prob("theta > mean(post) / 48"),
        lambda: posterior.predict("binomial(post, theta)"),
        lambda: gb.fit(f"{TWICE}; ask theta > mean(post) / 48", TWO_TESTS),
    ):
        with pytest.raises(gb.DataError, match=r"`post` (is missing|has no value)"):
            attempt()


def test_a_groups_traits_lose_its_rows_too():
    model = "m[g] ~ normal(size, 1); y ~ normal(m[g], 1)"
    posterior = gb.fit(model, {"g": ["a", "b", "c"], "size": [2, None, 6], "y": [4, None, 8]})
    assert posterior["m"].mean().tolist() == pytest.approx([3, 7])


@pytest.mark.parametrize("model", [MASTERY, "mastery", "mastery-pooled"])
def test_a_group_with_no_observed_row_has_no_data(saved, model):
    posterior = pickle.loads(pickle.dumps(gb.fit(model, saved(CLASS))))
    without = gb.fit(model, {"student": ["Ani", "Budi"], "correct": [8, 3], "total": [10, 10]})
    assert list(posterior["theta"].labels) == ["Ani", "Budi"]
    summary = posterior.summary()
    assert list(summary["student"]) == ["Ani", "Joko", "Budi"]
    assert summary["mean"][[0, 2]].tolist() == without["theta"].mean().tolist()
    assert set(summary.layout().body[1]) == {"Joko", "no data"}
    row = json.loads(summary.render("json"))["rows"][1]
    assert (row["mean"], row["mean_note"]) == (None, "no data")
    with pytest.raises(gb.QueryError, match="no data for `Joko`"):
        posterior["theta['Joko']"].mean()


def test_a_handout_gives_an_absent_child_no_estimate(saved, tmp_path):
    pages = gb.fit(MASTERY, saved(CLASS)).handouts(tmp_path / "pages")
    text = {label: path.read_text("utf-8") for label, path in pages.items()}
    assert "no data" in text["Joko"]
    assert "0.5" not in text["Joko"].partition("</style>")[2]
    assert ("0.7500" in text["Ani"], "0.3333" in text["Budi"], "0.7500" in text["Budi"]) == (True, True, False)


def test_a_child_who_missed_the_first_quiz_gets_her_own_handout(saved, tmp_path):
    posterior = gb.fit(MASTERY, saved("student,correct,total\nAni,,10\nBudi,3,10\nAni,8,10\n"))
    page = posterior.handouts(tmp_path / "pages")["Ani"].read_text("utf-8")
    assert ("0.7500" in page, "0.3333" in page) == (True, False)
    posterior.report(tmp_path / "report.html")
    assert "unobserved: quiz.csv, row 2 (Ani)" in (tmp_path / "report.html").read_text("utf-8")


def test_an_update_brings_an_absent_child_back_and_keeps_the_others(saved):
    posterior = gb.fit(MASTERY, saved(CLASS)).update({"student": ["Dewi", "Ani"], "correct": [None, 1], "total": 2})
    assert list(posterior.summary()["student"]) == ["Ani", "Joko", "Budi", "Dewi"]
    back = posterior.update({"student": "Joko", "correct": 1, "total": 1}).summary()
    assert np.asarray(back["mean"]).tolist() == pytest.approx([10 / 14, 2 / 3, 1 / 3, np.nan], nan_ok=True)


def test_later_messages_and_steps_know_the_rows_that_are_left(saved):
    with pytest.raises(gb.DataError, match=r"row 5 \(Budi\), `correct` is 30"):
        gb.fit(MASTERY, saved(CLASS.replace(",3,", ",30,")))
    steps = gb.fit(ONE_RATE, {"correct": [1, None, 0], "total": 1}).steps(by=["May", "June", "July"])
    assert "June" not in str(steps)
    assert "July" in str(steps)
