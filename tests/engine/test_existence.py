"""Moments that do not exist, that only just do, and that come from where there is next to no mass."""

import warnings

import numpy as np
import pytest
from scipy import special

import gridbayes as gb

from .test_several import assert_right

SPREAD = {"y": [0.5, 2.0] * 30, "z": [0.4, 2.5] * 30}
LIFE = """
shape ~ lognormal(log(1.5), 1, lower=0.25, upper=200); hazard ~ gamma(0.5, 1e-6)
scale = max(time) / hazard^(1 / shape); time ~ weibull(shape, scale)
"""


@pytest.mark.parametrize(
    ("model", "data", "quantity"),
    [
        (
            "s ~ half_normal(2); t ~ half_normal(2); y ~ lognormal(0, s); z ~ lognormal(0, t)",
            SPREAD,
            "exp(s^2 / 2) - exp(t^2 / 2)",
        ),
        ("s ~ half_cauchy(2); y ~ normal(0, s)", SPREAD, "exp(2 * s) - exp(s)"),
        # Only shapes below 2/7 make it infinite, and they hold 1e-14 of the mass.
        (LIFE, {"time": [96, 100, 103]}, "scale * (-log(0.9))^(1 / shape)"),
        ("nu ~ gamma(20, 1); x ~ student_t(nu, 0, 1)", None, "x"),
        ("nu ~ choice([1, 30], [1e-20, 1]); x ~ student_t(nu, 0, 1)", None, "x"),
        ("k ~ poisson(2)", None, "exp(k^2 / 200)"),
    ],
)
def test_an_infinite_mean_is_not_printed(model, data, quantity):
    with pytest.raises(gb.UndefinedError):
        gb.fit(model, data)[quantity].mean()


def test_a_tail_that_falls_only_in_the_end_has_a_mean():
    assert_right(gb.fit("s ~ half_normal(0.4); x ~ lognormal(0, s)")["x"].mean(), (1 - 0.4**2) ** -0.5)


def test_a_mean_that_comes_from_a_corner_with_no_mass():
    posterior = gb.fit("s ~ uniform(0, 21); m ~ normal(0, 1); y ~ lognormal(m, s)", SPREAD)
    nodes, weights = special.roots_legendre(3000)
    s = 10.5 * (nodes + 1)
    variance = 1 / (1 + 60 / s**2)
    heights = -60 * np.log(s) - 30 * np.log(2) ** 2 / s**2 + np.log(variance) / 2 + np.log(weights)
    exact = np.exp(special.logsumexp(heights + (variance + s**2) / 2) - special.logsumexp(heights))

    assert posterior["exp(m + s^2 / 2)"].mean() == pytest.approx(exact, rel=1e-7)
    assert exact > 1e20


@pytest.mark.parametrize("shape", [1.003, 1.009, 1.03])
@pytest.mark.parametrize(
    ("others", "quantity", "shift"),
    [("", "x + 1", 1), ("", "x^3 / x^2", 0), ("m ~ normal(0, 1)", "x + m", 0), ("m ~ normal(0, sqrt(x))", "x", 0)],
)
def test_a_mean_that_rests_on_huge_values_is_within_its_error_or_refused(shape, others, quantity, shift):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gb.AccuracyWarning)
        try:
            mean = gb.fit(f"x ~ inv_gamma({shape}, 1)\n{others}", method="grid")[quantity].mean()
        except gb.LimitError:
            assert shape < 1.01
            assert quantity != "x + 1"
        else:
            assert abs(mean - 1 / (shape - 1) - shift) <= mean.error


def test_a_pooled_sd_far_from_its_prior_has_a_mean():
    model = "mu ~ normal(0, 0.15); tau ~ half_cauchy(0.3); z[g] ~ normal(mu, tau); y ~ binomial(200, inv_logit(z[g]))"
    random = np.random.default_rng(1)
    y = random.binomial(200, special.expit(random.normal(3, 0.1, 40)))
    z, mu, tau = np.arange(0, 8, 0.02), np.arange(-1.2, 2, 0.04), np.exp(np.arange(-0.4, 3, 0.03))
    rows = np.exp(y * special.log_expit(z[:, None]) + (200 - y) * special.log_expit(-z[:, None]))
    groups = np.exp(-0.5 * ((z - mu[:, None, None]) / tau[:, None]) ** 2) @ rows / tau[:, None]
    heights = np.log(groups).sum(axis=2) - mu[:, None] ** 2 / 0.045 + np.log(tau / (0.09 + tau**2))

    assert gb.fit(model, {"g": range(40), "y": y})["tau"].mean() == pytest.approx(
        special.softmax(heights).sum(0) @ tau, abs=1e-6
    )


def test_a_quantity_that_underflows_at_every_heavy_node_has_a_mean():
    posterior = gb.fit(LIFE.replace("weibull(shape, scale)", "weibull(shape, scale, weight=0)"), {"time": [5, 7, 9]})

    mean = posterior["exp(-hazard * 1.0001^shape)"].mean()

    assert mean == pytest.approx(np.sqrt(1e-6 / (1 + 1e-6)), rel=1e-3)
