"""Summaries of columns, and expectations of the data."""

import numpy as np
import pytest

import gridbayes as gb

SHOP = {"shop": ["a", "b", "a", "c"], "y": [1, 2, 5, 4], "n": [10, 4, 10, 40]}


def value_of(formula, data):
    return gb.fit(f"m ~ normal(0, 1); y ~ normal(m, 1); v = {formula}", data)["v"].mean()


@pytest.mark.parametrize(
    ("y", "step"),
    [
        ([5.1, 5.1, 5.1, 5.1, 51], 0.1),
        ([1005.1, 1005.1, 1005.1, 1051, 2000], 0.1),
        ([0, 0, 0, -51], 1),
        ([105.1 - 100, 5.1, 5.1, 51], 0.1),
        ([5.1, 5.1], 0.1),
        ([10, 10, 10, 15], 5),
        ([7.62, 7.62, 7.62, 10.16], 2.54),
        ([0.5, 1.5, 1.5, 1.5, 3.5], 1),
        ([4.9, 5.3, 5.6], 0.3),
        ([np.pi, np.pi, np.pi, 40], np.pi / 10),
        (5.1, 0.51),
        ([0, 0], 0),
    ],
)
def test_resolution(y, step):
    assert value_of("resolution(y)", {"y": y}) == pytest.approx(step)


@pytest.mark.parametrize(
    ("formula", "value"),
    [("max(sum(y) / sum(n), by=shop)", 0.5), ("min(mean(y), by=shop)", 2), ("max(sum(3), by=shop)", 6)],
)
def test_an_extreme_over_groups(formula, value):
    assert value_of(formula, SHOP) == value


@pytest.mark.parametrize("formula", ["max(y, by=shop)", "max(sd(y), by=shop)", "max(m, by=shop)", "max(sum(y), by=2)"])
def test_an_extreme_over_groups_needs_sums_and_labels(formula):
    with pytest.raises(gb.ModelError, match=r"like `max\(sum\(y\) / sum\(n\), by=group\)`"):
        value_of(formula, SHOP)


def test_too_many_labels_in_a_dask_frame_are_not_mixed_up():
    data = {"variant": [f"v{k}" for k in range(10_001)], "successes": 1, "trials": 9}
    frame = pytest.importorskip("dask.dataframe").from_dict(data, npartitions=2)
    with pytest.raises(gb.LimitError, match="too many labels for `by=`"):
        gb.fit("ab", frame)
    posterior = gb.fit("ab", [frame, {"prior_a": 1, "prior_b": 1}])
    assert posterior["rate['v10000']"].mean() == pytest.approx(2 / 11)


@pytest.mark.parametrize("form", ["total", "resolution"])
@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("method", ["auto", "grid"])
def test_a_summary_in_a_groups_prior_is_of_all_rows(form, scale, method):
    y, n = np.array([100, 900]) * scale, np.array([100, 1000]) * scale
    formula, b = ("sum(n) / sum(y)", 1.1) if form == "total" else ("resolution(y) / 100", 8 * scale)
    data = {"g": ["a", "b"], "y": y, "n": n}
    posterior = gb.fit(f"p[g] ~ beta(1, {formula}); y ~ binomial(n, p[g])", data, method=method)
    exact = (y + 1) / (n + 1 + b)
    assert posterior["p"].mean().tolist() == pytest.approx(exact, abs=1e-8)
    assert posterior["p['a'] - p['b']"].mean() == pytest.approx(exact[0] - exact[1], abs=1e-7)


def test_an_unmet_expectation_is_a_note_with_its_first_row():
    model = 'p ~ beta(1, 1); y ~ binomial(n, p); expect n > 5, "Few trials."; expect sum(y) > {}, "Few in all."'
    assert gb.fit(model.format(3), SHOP).notes == ("Few trials. See row 2.",)
    assert gb.fit(model.format(30), SHOP | {"n": 9}).notes == ("Few in all.",)


@pytest.mark.parametrize(("line", "words"), [('expect p > 0.5, "Low."', "on a parameter"), ("expect 1 > 0", "a note")])
def test_an_expectation_needs_data_and_a_note(line, words):
    with pytest.raises(gb.ModelError, match=words):
        gb.fit(f"p ~ beta(1, 1); {line}")


def test_expect_is_still_a_name():
    assert gb.fit("expect ~ beta(1, 3)")["expect"].mean() == pytest.approx(0.25)
