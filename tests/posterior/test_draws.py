"""Draws are judged by closed forms. Each test is seeded, and would fail by chance for about one seed in a thousand."""

import sys

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import gridbayes as gb
from gridbayes.cli import run

N = 4000
QUIZ = "theta ~ uniform(0, 1); y ~ binomial(20, theta); odds = theta / (1 - theta)"
CLASS = "theta[student] ~ beta(1, 1); correct ~ binomial(20, theta[student])"
MARKS = {"student": ["Ana", "007", "Ben", "Cy"], "correct": [17, 0, 17, 12]}
POOLED = "mu ~ normal(0, 5); theta[school] ~ normal(mu, 2); y ~ normal(theta[school], se)"
SCHOOLS = {"school": ["a", "b", "c"], "y": np.array([3.0, -1.0, 8.0]), "se": np.array([1.0, 2.0, 4.0])}


def assert_independent_uniforms(*columns):
    """Each column is uniform, and is unrelated to the other columns and to the draw before."""
    levels = np.column_stack(columns)
    for column in levels.T:
        assert stats.kstest(column, "uniform").pvalue > 1e-3 / levels.shape[1]
        assert len(np.unique(column)) == len(column)
    for shape in (levels, np.abs(levels - 0.5)):
        lagged = np.corrcoef(np.hstack([shape[1:], shape[:-1]]), rowvar=False)
        assert np.abs(lagged - np.eye(len(lagged))).max() < 4.2 / np.sqrt(len(levels))


def assert_normal(draws, precision, shift):
    whitened = (draws - np.linalg.solve(precision, shift)) @ np.linalg.cholesky(precision)
    assert_independent_uniforms(stats.norm.cdf(whitened))


def assert_frequencies(draws, values, chances):
    counts = [np.count_nonzero(draws == value) for value in values]
    assert sum(counts) == len(draws)
    assert stats.chisquare(counts, len(draws) * np.array(chances) / np.sum(chances)).pvalue > 1e-3


@pytest.mark.parametrize("method", ["auto", "grid"])
@pytest.mark.parametrize(
    ("model", "data", "exact"),
    [
        ("x ~ uniform(0, 1); y ~ binomial(20, x)", {"y": 17}, stats.beta(18, 4)),
        ("x ~ beta(0.5, 0.5); y ~ binomial(9, x)", {"y": 0}, stats.beta(0.5, 9.5)),
        ("x ~ gamma(2, 1); y ~ poisson(x)", {"y": 1e9}, stats.gamma(1e9 + 2, scale=0.5)),
        ("x ~ cauchy(3, 2)", None, stats.cauchy(3, 2)),
        ("x ~ normal(0, 1, lower=9)", None, stats.truncnorm(9, np.inf)),
    ],
)
def test_one_parameter(model, data, exact, method):
    assert_independent_uniforms(exact.cdf(gb.fit(model, data, method=method).sample(N, seed=1)["x"]))


def test_a_classroom_grid_draws_from_the_refined_posterior():
    theta = gb.fit(QUIZ, {"y": 17}, grid=5).sample(N, seed=1)["theta"]
    assert_independent_uniforms(stats.beta(18, 4).cdf(theta))


def test_a_python_model():
    model = gb.Model(priors={"p": stats.beta(2, 2)}, log_likelihood=lambda p, y: stats.binom.logpmf(y, 20, p))
    assert_independent_uniforms(stats.beta(19, 5).cdf(gb.fit(model, {"y": 17}).sample(N, seed=1)["p"]))


def test_unrelated_parameters_are_drawn_independently():
    draws = gb.fit("a ~ beta(2, 3); b ~ beta(2, 3)").sample(N, seed=1)
    assert_independent_uniforms(*stats.beta(2, 3).cdf([draws["a"], draws["b"]]))


@pytest.mark.parametrize("size", [2, 5])
def test_correlated_coefficients(size):
    random = np.random.default_rng(0)
    x, y = 2 + random.normal(size=(12, size)), random.normal(size=12)
    priors = "; ".join(f"b{k} ~ normal(0, 3)" for k in range(size))
    line = " + ".join(f"b{k} * x{k}" for k in range(size))
    data = {"y": y} | {f"x{k}": x[:, k] for k in range(size)}
    draws = gb.fit(f"{priors}; y ~ normal({line}, 1)", data).sample(N, seed=1)
    assert_normal(np.column_stack(list(draws.values())), x.T @ x + np.eye(size) / 9, x.T @ y)


@pytest.mark.parametrize("method", ["auto", "grid"])
def test_a_mean_given_its_variance(method):
    y = np.array([1.2, -0.4, 2.9])
    model = "v ~ inv_gamma(2, 3); mu ~ normal(0, sqrt(v)); y ~ normal(mu, sqrt(v))"
    draws = gb.fit(model, {"y": y}, method=method).sample(N, seed=1)
    variance = stats.invgamma(2 + 3 / 2, scale=3 + (y @ y - y.sum() ** 2 / 4) / 2)
    mean = stats.norm(y.sum() / 4, np.sqrt(draws["v"] / 4))
    assert_independent_uniforms(variance.cdf(draws["v"]), mean.cdf(draws["mu"]))


def test_a_bound_that_rests_on_another_parameter():
    draws = gb.fit("a ~ uniform(0, 1); b ~ uniform(0, a)").sample(N, seed=1)
    assert_independent_uniforms(draws["a"], draws["b"] / draws["a"])


def test_two_far_peaks_get_their_shares():
    model = "a ~ normal(1, 5); b ~ normal(a, 1); y ~ normal(a^2, 1)"
    draws = gb.fit(model, {"y": 25}).sample(N, seed=1)

    def mass(low, high):
        return integrate.quad(lambda a: stats.norm.pdf(a, 1, 5) * stats.norm.pdf(25, a * a), low, high)[0]

    assert_frequencies(draws["a"] > 0, [False, True], [mass(-6, -4), mass(4, 6)])
    assert_independent_uniforms(stats.norm.cdf(draws["b"] - draws["a"]))


def test_labels_and_conditions_keep_their_types():
    model = 's ~ choice(["sick", "well"], [1, 99]); ill = s == "sick"; y ~ bernoulli(where(ill, 0.9, 0.05))'
    draws = gb.fit(model, {"y": 1}).sample(N, seed=1)
    assert_frequencies(draws["s"], ["sick", "well"], [0.009, 0.0495])
    assert draws["ill"].dtype == bool
    assert (draws["ill"] == (draws["s"] == "sick")).all()


def test_a_count_with_no_upper_bound():
    # The unseen part of a thinned Poisson count is Poisson too.
    n = gb.fit("n ~ poisson(6); y ~ binomial(n, 0.5)", {"y": 4}).sample(N, seed=1)["n"]
    assert n.dtype == np.int64
    assert_frequencies(np.minimum(n - 4, 8), range(9), [*stats.poisson(3).pmf(range(8)), stats.poisson(3).sf(7)])


def test_a_count_with_too_many_values_to_list():
    n = gb.fit("n ~ geometric(1e-12)").sample(N, seed=1)["n"]
    assert_independent_uniforms(stats.geom(1e-12).cdf(n))
    assert_frequencies(n % 10, range(10), np.ones(10))


def test_a_discrete_parameter_with_a_continuous_one():
    model = "k ~ choice([1, 4]); rate ~ gamma(k, 1); y ~ poisson(rate)"
    draws = gb.fit(model, {"y": 2}).sample(N, seed=1)
    assert_frequencies(draws["k"], [1, 4], stats.nbinom([1, 4], 0.5).pmf(2))
    assert_independent_uniforms(stats.gamma(draws["k"] + 2, scale=0.5).cdf(draws["rate"]))


@pytest.mark.parametrize("method", ["auto", "grid"])
def test_groups_with_the_same_data_get_draws_of_their_own(method):
    posterior, correct = gb.fit(CLASS, MARKS, method=method), np.array(MARKS["correct"])
    assert list(posterior["theta"].labels) == MARKS["student"]
    assert_independent_uniforms(stats.beta(1 + correct, 21 - correct).cdf(posterior.sample(N, seed=1)["theta"]))


def test_groups_with_two_parameters_each():
    model = "a[g] ~ normal(0, 1); b[g] ~ normal(0, 1); y ~ normal(a[g] + b[g], 1)"
    draws = gb.fit(model, {"g": ["u", "v"], "y": [3, -1]}).sample(N, seed=1)
    table = np.column_stack([draws["a"], draws["b"]])
    assert_normal(table, np.kron([[2, 1], [1, 2]], np.eye(2)), [3, -1, 3, -1])


def test_groups_with_a_discrete_parameter():
    model = "p[g] ~ choice([0.25, 0.5]); y ~ binomial(4, p[g])"
    draws = gb.fit(model, {"g": ["u", "v"], "y": [1, 3]}).sample(N, seed=1)["p"]
    for column, y in zip(draws.T, [1, 3], strict=True):
        assert_frequencies(column, [0.25, 0.5], stats.binom(4, [0.25, 0.5]).pmf(y))


@pytest.mark.parametrize("method", ["auto", "grid"])
def test_pooled_groups_move_with_what_they_share(method):
    draws = gb.fit(POOLED, SCHOOLS, method=method).sample(N, seed=1)
    gaps, seen = np.column_stack([-np.ones(3), np.eye(3)]), SCHOOLS["se"] ** -2
    precision = gaps.T @ gaps / 4 + np.diag([1 / 25, *seen])
    assert_normal(np.column_stack([draws["mu"], draws["theta"]]), precision, [0, *SCHOOLS["y"] * seen])


def test_pooled_rates_given_their_shared_shape():
    model = "k ~ lognormal(1, 0.5); rate[g] ~ gamma(k, 1); y ~ poisson(rate[g])"
    y = np.array([0, 3, 9])
    draws = gb.fit(model, {"g": ["u", "v", "w"], "y": y}).sample(N, seed=1)
    k = np.linspace(1e-3, 30, 30_000)
    below = integrate.cumulative_trapezoid(
        stats.lognorm(0.5, scale=np.e).pdf(k) * stats.nbinom(k[:, None], 0.5).pmf(y).prod(axis=1), k, initial=0
    )
    rates = stats.gamma(draws["k"][:, None] + y, scale=0.5)
    assert_independent_uniforms(np.interp(draws["k"], k, below / below[-1]), rates.cdf(draws["rate"]))


@pytest.mark.parametrize(
    ("model", "data"),
    [(QUIZ, {"y": 17}), ("a ~ normal(0, 1); theta ~ normal(a, 1)", None), (CLASS, MARKS), (POOLED, SCHOOLS)],
)
def test_the_seed_alone_decides_the_draws(model, data):
    used = gb.fit(model, data)
    used.summary()
    other, unseeded = used.sample(20, seed=8)["theta"], used.sample(20)["theta"]
    same = used.sample(20, seed=7)["theta"]
    assert (gb.fit(model, data).sample(20, seed=7)["theta"] == same).all()
    assert (same != other).all()
    assert (used.sample(20)["theta"] != unseeded).all()


def test_a_derived_name_is_worked_out_from_the_same_draw():
    draws = gb.fit(QUIZ, {"y": 17}).sample(5, seed=1)
    assert draws["odds"] == pytest.approx(draws["theta"] / (1 - draws["theta"]), rel=1e-12)


@pytest.mark.parametrize(
    ("n", "seed", "message"),
    [(0, 1, "1 or more"), (2.5, 1, "whole number"), (5, -1, "seed"), (5, "a", "seed"), (10**9, 1, "limit")],
)
def test_refusals(n, seed, message):
    with pytest.raises(gb.GridBayesError, match=message):
        gb.fit(QUIZ, {"y": 17}).sample(n, seed=seed)


def test_the_command_saves_a_row_for_each_draw_and_group(tmp_path):
    path = tmp_path / "draws.parquet"
    data = [f"{name}={','.join(map(str, values))}" for name, values in MARKS.items()]
    assert run(["fit", CLASS, *data, "--draws", str(path), "--count", "3", "--seed", "5"]) == 0
    assert pl.read_parquet(path).to_dict(as_series=False) == {
        "draw": [1] * 4 + [2] * 4 + [3] * 4,
        "student": MARKS["student"] * 3,
        "theta": gb.fit(CLASS, MARKS).sample(3, seed=5)["theta"].ravel().tolist(),
    }


@pytest.fixture
def arviz():
    return pytest.importorskip("arviz")


def test_arviz_finds_the_closed_form_and_no_autocorrelation(arviz):
    found = gb.fit(QUIZ, {"y": 17}).to_arviz()
    row, exact = arviz.summary(found, round_to="none").loc["theta"], stats.beta(18, 4)
    assert abs(row["mean"] - exact.mean()) < 3.3 * exact.std() / np.sqrt(4000)
    assert row["ess_bulk"] > 3500
    assert row["r_hat"] < 1.005
    assert found.observed_data["y"].item() == 17


def test_arviz_knows_groups_by_label_and_reads_its_own_file_back(arviz, tmp_path):
    for library in ("h5netcdf", "h5py"):
        pytest.importorskip(library, reason="ArviZ has no library here to write its files with.")
    posterior = gb.fit(POOLED, SCHOOLS)
    posterior.to_arviz(40, seed=3).to_netcdf(tmp_path / "fit.nc")
    with arviz.rc_context({"data.load": "eager"}):
        found = arviz.from_netcdf(tmp_path / "fit.nc")
    assert list(arviz.summary(found).index) == ["mu", "theta[a]", "theta[b]", "theta[c]"]
    assert (
        found.posterior["theta"].sel(school="c").values.ravel() == posterior.sample(40, seed=3)["theta"][:, 2]
    ).all()
    assert found.observed_data["y"].values.tolist() == [3, -1, 8]
    assert found.constant_data["school"].values.tolist() == ["a", "b", "c"]


def test_arviz_gets_text_as_positions(arviz):
    posterior = gb.fit('s ~ choice(["sick", "well"])')
    found = posterior.to_arviz(7).posterior["s"]
    assert [found.attrs["labels"][code] for code in found.values.flat] == list(posterior.sample(7, seed=0)["s"])


@pytest.mark.parametrize("model", ["draw ~ beta(1, 1)", "p[chain] ~ beta(1, 1); y ~ bernoulli(p[chain])"])
def test_a_name_that_arviz_reserves_is_refused(arviz, model):
    with pytest.raises(gb.GridBayesError, match="Rename it"):
        gb.fit(model, {"chain": ["a", "b"], "y": [0, 1]} if "chain" in model else None).to_arviz()


def test_without_arviz_the_refusal_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(gb.GridBayesError, match=r"gridbayes\[arviz\]"):
        gb.fit(QUIZ, {"y": 17}).to_arviz()
