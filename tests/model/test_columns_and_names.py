"""A column serves only the name that it was meant for, and a comparison that never holds is pointed out."""

import numpy as np
import polars as pl
import pytest

import gridbayes as gb

LINE = "a ~ normal(0, 10); b ~ normal(0, 10); y ~ normal(a + b * x, 1)"
X, Y, OTHER = np.arange(5.0), np.array([1.1, 2.9, 5.2, 6.8, 9.1]), [10, 20, 30, 40, 50]


@pytest.mark.parametrize("headers", [("x", "y", "A"), ("X", "Y", "A"), ("x", "y", " B ")])
@pytest.mark.parametrize("form", ["mapping", "file", "dask"])
def test_a_column_that_resembles_a_parameter_is_left_alone(headers, form, tmp_path):
    data = dict(zip(headers, (X, Y, OTHER), strict=True))
    if form == "file":
        pl.DataFrame(data).write_csv(data := tmp_path / "line.csv")
    elif form == "dask":
        data = pytest.importorskip("dask.dataframe").from_dict(data, npartitions=2)
    design = np.column_stack([np.ones(5), X])

    posterior = gb.fit(LINE, data)

    exact = np.linalg.solve(design.T @ design + np.eye(2) / 100, design.T @ Y)
    assert [posterior[name].mean() for name in "ab"] == pytest.approx(exact, abs=1e-7)
    assert any(headers[2].strip() in note for note in posterior.notes)


@pytest.mark.parametrize(
    "model",
    [
        "s ~ half_normal(1); a ~ normal(0, s); y ~ normal(a, 1)",
        "a ~ normal(0, 10); m = 2 * a; y ~ normal(m, 1)",
        "a ~ normal(0, 10); target += -(y - a)^2 / 2",
        "a[x] ~ normal(0, 10); y ~ normal(a[x], 1)",
        "m ~ normal(0, 10); a[x] ~ normal(m, 1); y ~ normal(a[x], 1)",
        "a ~ normal(0, 10); m ~ normal(0, 10); y ~ normal(m, 1); gap = a - m",
    ],
)
def test_no_kind_of_prior_becomes_a_likelihood(model):
    data = {"x": X, "y": Y}
    assert gb.fit(model, data | {"A": OTHER}).log_evidence == gb.fit(model, data).log_evidence


@pytest.mark.parametrize(
    "model",
    [
        "p ~ beta(1, 1); correct ~ binomial(20, p)",
        "correct ~ binomial(20, 0.5)",
        "p ~ beta(1, 1); correct ~ binomial(20, p, censored=correct >= 17)",
        "p ~ beta(1, 1); top = correct >= 17; correct ~ binomial(20, p, censored=top)",
        "m ~ gamma(2, 1 / mean(correct)); correct ~ poisson(m)",
        "p ~ beta(1, 1); correct ~ binomial(20, p); require correct > 0; ask p > max(correct) / 20",
    ],
)
def test_an_observation_takes_its_header_in_any_case(model):
    assert gb.fit(model, {"Correct": [17, 12]}).log_evidence == gb.fit(model, {"correct": [17, 12]}).log_evidence


def test_a_name_that_could_be_either_is_asked_about(tmp_path):
    model = "m ~ normal(0, 10); b ~ normal(0, 10); x ~ normal(m, 1); y ~ normal(b * x, 1)"
    pl.DataFrame({"X": X, "Y": Y}).write_csv(path := tmp_path / "line.csv")
    with pytest.raises(gb.DataError, match="`x` may be a parameter, or the column `X`"):
        gb.fit(model, path)

    posterior = gb.fit(model, gb.File(path, columns={"x": "X"})).update({"X": X, "Y": Y})

    assert posterior["b"].mean() == pytest.approx(2 * X @ Y / (2 * X @ X + 0.01), abs=1e-8)


def test_an_update_leaves_parameters_alone():
    posterior = gb.fit(LINE, {"x": X, "y": Y}).update({"x": X, "y": Y, "A": OTHER})
    assert list(posterior.parameters) == ["a", "b"]


@pytest.mark.parametrize(
    ("comparison", "notes"),
    [
        ("cyl == 5", ["`cyl` is never 5 in the data. It holds 4, 6 and 8."]),
        ("-5 != cyl", ["`cyl` is never -5 in the data. It holds 4, 6 and 8."]),
        ("cyl / 2 == odd", ["`cyl / 2` is never 5 in the data. It holds 2, 3 and 4."]),
        ("cyl == 6", []),
        ("cyl == y", []),
        ("odd == 6", []),
    ],
)
@pytest.mark.parametrize("form", ["mapping", "dask"])
def test_a_number_that_a_column_never_holds_gets_a_note(comparison, notes, form):
    data = {"cyl": [4, 6, 8, 4, 6], "y": Y}
    if form == "dask":
        data = pytest.importorskip("dask.dataframe").from_dict(data, npartitions=2)
    model = f"a ~ normal(0, 9); y ~ normal(a + odd * ({comparison}), 3); require cyl == 3 or cyl > 3"
    assert list(gb.fit(model, [data, {"odd": 5}]).notes) == notes
