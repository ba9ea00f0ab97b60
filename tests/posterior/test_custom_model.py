import math
import pickle
import warnings

import numpy as np
import pytest
from scipy import special, stats

import gridbayes as gb

READINGS = np.random.default_rng(5).normal(3, 2, 37)  # As many rows as the first trial has points


def assert_right(found, exact, tolerance=1e-6):
    assert abs(found - exact) <= found.error + 4 * math.ulp(exact)
    assert found.error <= tolerance


def per_row(mu, y):
    return stats.norm.logpdf(y, mu, 2)


def guarded(mu, y):
    return np.full(len(mu), -np.inf) if (np.abs(mu) > 50).any() else per_row(mu[:, None], y).sum(axis=1)


STYLES = {
    "per row": per_row,
    "last axis": lambda mu, y: per_row(mu, y).sum(axis=-1),
    "bare sum": lambda mu, y: np.sum(per_row(mu, y)),
    "new axis": lambda mu, y: per_row(mu[:, None], y).sum(axis=1),
    "rows first": lambda mu, y: per_row(mu, y[:, None]).sum(axis=0),
    "rows first, unsummed": lambda mu, y: per_row(mu, y[:, None]),
    "right shape, wrong sum": lambda mu, y: 0 * mu + np.sum(per_row(mu, y)),
    "plain Python": lambda mu, y: sum(-((x - mu) ** 2) / 8 - math.log(math.sqrt(8 * math.pi)) for x in y),
    "keywords": lambda mu, **data: per_row(mu, data["y"]),
    "one point spoils all": guarded,
}


@pytest.mark.parametrize("style", STYLES)
def test_every_way_of_writing_a_likelihood_gives_the_same_posterior(style):
    posterior = gb.fit(gb.Model({"mu": stats.norm(0, 5)}, STYLES[style]), {"y": READINGS.tolist()})

    precision = 1 / 25 + len(READINGS) / 4
    assert_right(posterior["mu"].mean(), READINGS.sum() / 4 / precision)
    assert_right(posterior["mu"].sd(), precision**-0.5)
    evidence = stats.multivariate_normal(cov=25 + 4 * np.eye(len(READINGS))).logpdf(READINGS)
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-9)


def test_a_function_that_takes_arrays_is_not_called_point_by_point():
    sizes = []

    def counted(mu, y):
        sizes.append(np.size(mu))
        return per_row(mu, y)

    gb.fit(gb.Model({"mu": "normal(0, 5)"}, counted), {"y": READINGS})
    assert sum(sizes) > 4 * len(sizes)


def trials(theta, y, n):
    return special.xlogy(y, theta) + special.xlog1py(n - y, -theta)


@pytest.mark.parametrize("a", [2.0, 0.5, 0.01])
@pytest.mark.parametrize("y", [0, 17, 20])
@pytest.mark.parametrize("as_text", [False, True])
def test_infinite_densities_at_the_bounds(a, y, as_text):
    prior = f"beta({a}, {a})" if as_text else stats.beta(a, a)
    posterior = gb.fit(gb.Model({"theta": prior}, trials), {"y": y, "n": 20})

    assert_right(posterior["theta"].mean(), (a + y) / (2 * a + 20))
    assert_right(posterior.log_evidence, special.betaln(a + y, a + 20 - y) - special.betaln(a, a))


@pytest.mark.parametrize("a", [0.5, 0.1])
def test_a_shifted_prior_with_infinite_ends_is_right_within_its_error(a):
    with warnings.catch_warnings(action="ignore", category=gb.AccuracyWarning):
        mean = gb.fit(gb.Model({"x": stats.beta(2 * a, a, loc=0.3, scale=1.7)}))["x"].mean()
    assert_right(mean, 0.3 + 1.7 * 2 / 3, 1e-6 if a == 0.5 else 1e-4)


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        (stats.gamma(0.001, scale=1000), 1),
        (stats.triang(0.3, 1, 2), 5.6 / 3),
        (stats.laplace(1, 2), 1),
        (stats.uniform(2, 3), 3.5),
        (stats.norm, 0),
        (stats.poisson(4), 4),
        (stats.randint(1, 7), 3.5),
        (stats.rv_discrete(values=([0.5, 2], [0.2, 0.8])), 1.7),
    ],
)
def test_frozen_priors(prior, mean):
    assert_right(gb.fit(gb.Model({"x": prior}))["x"].mean(), mean)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_new_style_priors():
    mixture = stats.Mixture([stats.Normal(), stats.Normal(mu=4)], weights=[0.25, 0.75])
    posterior = gb.fit(gb.Model({"a": 2 * stats.Normal() + 1, "k": stats.Binomial(n=10, p=0.3), "m": mixture}))

    assert_right(posterior["a"].sd(), 2)
    assert_right(posterior["k"].pdf(1), 10 * 0.3 * 0.7**9)
    assert_right(posterior["m"].mean(), 3)


@pytest.mark.parametrize("shift", [lambda table: table(loc=0.2), lambda table: table(0.2)])
def test_a_shifted_table_keeps_every_value(shift):
    prior, chances = shift(stats.rv_discrete(values=([0.1, 0.5, 0.9], [0.2, 0.3, 0.5]))), [0.06, 0.21, 0.55]
    posterior = gb.fit(gb.Model({"x": prior}, lambda x: np.log(x)))
    assert posterior["x"].pdf([0.3, 0.7, 1.1]).tolist() == pytest.approx(np.divide(chances, 0.82), abs=1e-12)
    assert_right(posterior.log_evidence, math.log(0.82))


@pytest.mark.parametrize("prior", [stats.vonmises(2), stats.vonmises(500, 3), stats.vonmises(kappa=1, loc=9, scale=4)])
def test_von_mises_is_one_turn_about_its_centre(prior):
    posterior = gb.fit(gb.Model({"x": prior}))
    assert_right(posterior.log_evidence, 0)
    assert posterior["x"].cdf(prior.ppf(0.3)) == pytest.approx(0.3, abs=1e-6)


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="needs SciPy 1.15")
def test_a_mixture_keeps_a_narrow_part_far_away():
    prior = stats.Mixture([stats.Normal(), stats.Normal(mu=400, sigma=0.01)], weights=[0.9, 0.1])
    assert gb.fit(gb.Model({"x": prior})).prob("x > 100") == pytest.approx(0.1, abs=1e-9)


def test_a_discrete_parameter_can_be_an_index():
    model = gb.Model({"box": stats.randint(0, 3)}, lambda box, chances: np.log(chances[box]))
    table = gb.fit(model, {"chances": [0.1, 0.3, 0.6]}).table()
    assert list(table.posterior) == pytest.approx([0.1, 0.3, 0.6])


def test_two_parameters_and_a_matrix():
    design = np.column_stack([np.ones(6), np.arange(6.0)])
    y = np.array([0.2, 1.1, 1.9, 3.2, 3.8, 5.1])

    def line(a, b, design, y):
        return -0.5 * (y - a * design[:, 0] - b * design[:, 1]) ** 2

    posterior = gb.fit(gb.Model({"a": stats.norm(0, 2), "b": "normal(0, 2)"}, line), {"design": design, "y": y})
    exact = np.linalg.solve(design.T @ design + np.eye(2) / 4, design.T @ y)
    assert_right(posterior["a"].mean(), exact[0])
    assert_right(posterior["b"].mean(), exact[1])


def test_a_file_gives_the_columns_that_the_function_names(tmp_path):
    (path := tmp_path / "quiz.csv").write_text("name,y,n\nAni,8,10\nBudi,9,10\n")
    posterior = gb.fit(gb.Model({"theta": stats.uniform()}, trials), path)
    assert_right(posterior["theta"].mean(), 18 / 22)
    assert pickle.loads(pickle.dumps(posterior))["theta"].mean() == posterior["theta"].mean()


def test_a_fixed_grid_works_on_python_objects():
    posterior = gb.fit(gb.Model({"theta": stats.uniform()}, trials), {"y": 17, "n": 20}, grid=1000)
    assert round(posterior.prob("theta > 0.75"), 4) == 0.8062
    assert posterior.verify() is None


def test_nan_is_zero_density_and_a_note_says_so():
    posterior = gb.fit(gb.Model({"x": stats.uniform(-1, 2)}, lambda x: np.log(x)))
    assert_right(posterior["x"].mean(), 2 / 3)
    assert "NaN for some values of `x`" in posterior.notes[0]


def test_an_overflow_far_from_the_prior_is_no_fault():
    posterior = gb.fit(gb.Model({"x": "flat()"}, lambda x: 3 * x - math.exp(x)))
    assert_right(posterior["x"].mean(), special.digamma(3))


@pytest.mark.parametrize("prior", ["uniform(0, 1)", "flat(lower=1)"])
def test_an_improper_posterior_is_refused(prior):
    with pytest.raises(gb.ModelError, match="improper"):
        gb.fit(gb.Model({"x": prior}, lambda x: -np.log(x)))


def overwrites(x, y):
    y -= 1
    return x * y


@pytest.mark.parametrize(
    ("priors", "function", "words"),
    [
        ({}, None, "at least one name"),
        ({"a b": "flat()"}, None, "cannot name a parameter"),
        ({"x": 0.5}, None, "of type float"),
        ({"x": stats.beta}, None, "arguments that are missing"),
        ({"x": stats.norm(0, -1)}, None, "outside their domain"),
        ({"x": stats.norm([0, 1], 1)}, None, "arrays"),
        ({"x": stats.poisson(3, loc=0.5)}, None, "whole `loc`"),
        ({"x": "betta(1, 1)"}, None, "Did you mean `beta`"),
        ({"x": "beta(1, 1); z ~ flat()"}, None, "one distribution"),
        ({"x": "beta(a, 1)"}, None, "`a` is neither"),
        ({"y": "beta(1, 1)"}, None, "in the data too"),
        ({"x": "beta(1, 1)"}, "f", "Give a function"),
        ({"x": "beta(1, 1)"}, lambda x, yy: 0, "takes `yy`"),
        ({"x": "beta(1, 1)"}, lambda y: 0, "unexpected keyword argument 'x'"),
        ({"x": "beta(1, 1)"}, lambda x: None, "returned None"),
        ({"x": "beta(1, 1)"}, lambda x: x + math.nan, "NaN at every point"),
        ({"x": "beta(1, 1)"}, lambda x: x - math.inf, "impossible"),
        ({"x": "beta(1, 1)"}, lambda x: np.where(x > 0.5, np.inf, 0), "is infinite at x"),
        ({"x": "beta(1, 1)"}, lambda x: math.log(x - 0.5), r"failed at x = .* ValueError"),
        ({"x": "beta(1, 1)"}, lambda x: x - x.max(), "subtracted their maximum"),
        ({"x": "beta(1, 1)"}, overwrites, "read-only"),
    ],
)
def test_refusals(priors, function, words):
    with pytest.raises(gb.GridBayesError, match=words):
        gb.fit(gb.Model(priors, function), {"y": [1.0, 2.0]})
