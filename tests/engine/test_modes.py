"""Posteriors whose mass is not where the prior points, against dense grids and closed forms."""

import numpy as np
import pytest
from scipy import special, stats

import gridbayes as gb

from .test_several import assert_right


def normal_regression(design, y, prior_sd, log_prior_of_sd, se=0.0):
    """Return the log evidence and the means of the coefficients, by formula given the sd, on a grid of its log."""
    step = 0.01
    sds = np.exp(np.arange(-40, 12, step))
    precisions = 1 / (sds[:, None] ** 2 + np.broadcast_to(se, y.shape) ** 2)
    information = np.einsum("ri,sr,rj->sij", design, precisions, design) + np.eye(design.shape[1]) / prior_sd**2
    means = np.linalg.solve(information, ((precisions * y) @ design)[:, :, None])[:, :, 0]
    misfit = (precisions * (y - means @ design.T) ** 2).sum(axis=1) + (means**2).sum(axis=1) / prior_sd**2
    volume = np.log(precisions / (2 * np.pi)).sum(axis=1) - np.linalg.slogdet(prior_sd**2 * information)[1]
    heights = (volume - misfit) / 2 + log_prior_of_sd(sds) + np.log(sds * step)
    return special.logsumexp(heights), special.softmax(heights) @ means


def test_a_sample_twenty_prior_sds_away():
    posterior = gb.fit("mu ~ normal(0,10); sigma ~ half_cauchy(5); y ~ normal(mu,sigma,weight=25)", {"y": [199, 201]})
    evidence, (mean,) = normal_regression(
        np.ones((50, 1)), np.tile([199.0, 201], 25), 10, stats.halfcauchy(0, 5).logpdf
    )

    assert mean == pytest.approx(199.956528, abs=1e-6)
    assert_right(posterior["mu"].mean(), mean, 0.15)
    assert_right(posterior.log_evidence, evidence)


@pytest.fixture(scope="module")
def two_lines():
    """A regression whose wide mode holds 2% of the mass, and the reference for it."""
    x = np.linspace(-1, 1, 40)
    y = 200 + 2 * x + np.tile([-1, 1], 20)
    model = "a ~ normal(0, 10); b ~ normal(0, 10); s ~ half_cauchy(5); y ~ normal(a + b * x, s)"
    return gb.fit(model, {"x": x, "y": y}), *normal_regression(np.c_[x**0, x], y, 10, stats.halfcauchy(0, 5).logpdf)


def test_both_modes_count_in_moments_and_predictions(two_lines):
    posterior, evidence, (a, b) = two_lines

    assert_right(posterior.log_evidence, evidence)
    assert_right(posterior["a"].mean(), a, 0.2)
    assert_right(posterior["a - 3 * b"].mean(), a - 3 * b)
    assert_right(posterior.predict("y", {"x": [0.5]}).mean()[0], a + b / 2, 2)


def test_both_modes_count_in_probabilities_and_draws(two_lines):
    posterior = two_lines[0]
    wide, draws = posterior.prob("s > 20"), posterior.sample(4000, seed=1)

    assert 0.01 < wide < 0.03
    assert_right(posterior.prob("a < 150"), wide, tolerance=1e-6)
    assert_right(posterior["a"].cdf(150), wide)
    assert_right(posterior.prob("a < 150 and b < 1000"), wide)
    assert np.array_equal(draws["a"] < 150, draws["s"] > 20)
    assert stats.binomtest(int((draws["s"] > 20).sum()), 4000, wide).pvalue > 1e-3


def test_a_study_in_other_units():
    y, se = np.append(10 + np.linspace(-0.02, 0.02, 9), 223), np.append(np.full(9, 0.02), 20)
    model = "mu ~ normal(0, 1000); tau ~ half_cauchy(64); y ~ normal(mu, sqrt(tau^2 + se^2))"
    pooled = "mu ~ normal(0, 1000); tau ~ half_cauchy(64); t[g] ~ normal(mu, tau); y ~ normal(t[g], se)"
    evidence, (mean,) = normal_regression(np.ones((10, 1)), y, 1000, stats.halfcauchy(0, 64).logpdf, se)

    for posterior in gb.fit(model, {"y": y, "se": se}), gb.fit(pooled, {"y": y, "se": se, "g": range(10)}):
        assert_right(posterior.log_evidence, evidence)
        assert_right(posterior["mu"].mean(), mean)


def test_a_robust_likelihood_has_a_mode_on_each_line_of_rows():
    x = np.tile(np.linspace(0, 9, 10), 2)
    y = np.where(np.arange(20) < 10, 1 + 2 * x, 30 - x) + 0.2 * np.sin(7.0 * np.arange(20))
    posterior = gb.fit("a ~ normal(0, 30); b ~ normal(0, 30); y ~ student_t(2, a + b * x, 0.3)", {"x": x, "y": y})
    a, b = np.meshgrid(np.arange(-6, 37, 0.04), np.arange(-2.2, 3.2, 0.008), sparse=True)
    heights = -(a**2 + b**2) / 1800 - 1.5 * sum(
        np.log1p((yi - a - b * xi) ** 2 / 0.18) for xi, yi in zip(x, y, strict=True)
    )

    assert abs(posterior["b"].mean() - (special.softmax(heights) * b).sum()) < 1e-7


def test_an_unknown_period():
    random = np.random.default_rng(4)
    t = np.sort(random.uniform(0, 60, 24))
    y = 2.5 * np.sin(2 * np.pi * t / 3.7 + 1) + random.normal(size=24)
    model = (
        "P ~ uniform(1, 60); a ~ normal(0, 3); b ~ normal(0, 3); y ~ normal(a * sin(2*pi*t/P) + b * cos(2*pi*t/P), 1)"
    )
    nodes, weights = special.roots_legendre(3000)
    periods = 1 / np.interp(nodes, [-1, 1], [1 / 60, 1])
    waves = np.stack([f(2 * np.pi * t / periods[:, None]) for f in (np.sin, np.cos)], axis=2)
    information, pull = waves.transpose(0, 2, 1) @ waves + np.eye(2) / 9, (y @ waves)[:, :, None]
    heights = ((np.linalg.solve(information, pull) * pull).sum(axis=(1, 2)) - np.linalg.slogdet(information)[1]) / 2

    shares = special.softmax(heights + np.log(weights * periods**2))

    assert_right(gb.fit(model, {"t": t, "y": y})["P"].mean(), shares @ periods)


def test_a_needle_that_no_row_points_to():
    model = "a ~ normal(0, 1); b ~ normal(0, 1); target += log(1 + 1e5 * exp(-((a - 1)^2 + (b + 1)^2) / 2e-6))"
    needle = 1e5 * 2e-6 * np.pi * stats.norm(0, np.sqrt(1 + 1e-6)).pdf(1) ** 2

    assert_right(gb.fit(model).log_evidence, np.log1p(needle))


def test_a_second_mode_against_a_cliff():
    model = "a ~ normal(0.3, 1); b ~ normal(0, 1); c ~ normal(a + b, 1); d ~ normal(c, 1); ok ~ bernoulli(abs(a) > 4)"
    mass = stats.norm.sf(3.7) + stats.norm.cdf(-4.3)

    mean = gb.fit(model, {"ok": 1}, tolerance=1e-2)["a"].mean()

    assert_right(mean, 0.3 + (stats.norm.pdf(3.7) - stats.norm.pdf(4.3)) / mass, tolerance=1e-2)


def test_a_batch_finds_each_groups_clusters():
    random = np.random.default_rng(0)
    y = np.repeat(random.normal(0, 100, (30, 3)), 4, axis=1) + random.normal(0, 0.01, (30, 12))
    batch = gb.fit("a[g] ~ normal(0, 100); y ~ cauchy(a[g], 0.01)", {"g": np.arange(30).repeat(12), "y": y.ravel()})

    for mean, rows in zip(batch["a"].mean(), y, strict=True):
        alone = gb.fit("a ~ normal(0, 100); y ~ cauchy(a, 0.01)", {"y": rows})["a"].mean()
        assert abs(mean - alone) <= mean.error + alone.error


def test_waves_too_many_to_scan_are_said_to_be():
    model = "w ~ half_cauchy(30); a ~ normal(0, 1); y ~ normal(a * sin(w * t), 0.1)"
    t = np.sort(np.random.default_rng(0).uniform(0, 100, 60))

    with pytest.warns(gb.AccuracyWarning, match="more peaks than could be followed"):
        gb.fit(model, {"t": t, "y": np.sin(2 * t)})


@pytest.mark.parametrize("seed", range(20))
def test_precise_readings_far_from_zero_are_not_called_improper(seed):
    y = 1e9 + np.random.default_rng(seed).normal(0, 1e-3, 3000)
    squares, half = ((y - 1e9) - (y - 1e9).mean()) @ ((y - 1e9) - (y - 1e9).mean()), 2999 / 2

    mean = gb.fit("mu ~ flat(); s ~ log_uniform(1e-6, 1); y ~ normal(mu, s)", {"y": y})["s"].mean()

    assert_right(mean, np.sqrt(squares / 2) / special.poch(half - 0.5, 0.5), 1e-5)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_a_density_that_rises_again_toward_a_bound_keeps_its_mode(tolerance):
    series = np.empty(48)
    series[0], steps = 2.4, np.random.default_rng(3).normal(0, 0.45, 48)
    for k in range(1, 48):
        series[k] = 2.4 + 0.55 * (series[k - 1] - 2.4) + steps[k]
    model = "mu ~ normal(0, 10); phi ~ uniform(-1, 1); s ~ half_normal(2); y ~ normal(mu + phi * (before - mu), s)"
    data, phis = {"y": series[1:], "before": series[:-1]}, np.linspace(-0.5, 0.999, 150)

    def log_marginal(phi):
        design = np.full((47, 1), 1 - phi)
        return normal_regression(design, series[1:] - phi * series[:-1], 10, stats.halfnorm(0, 2).logpdf)[0]

    near = phis[np.argmax([log_marginal(phi) for phi in phis])] + np.linspace(-0.03, 0.03, 9)
    peaks = np.polynomial.Polynomial.fit(near, [log_marginal(phi) for phi in near], 6).deriv().roots()
    mode = gb.fit(model, data, tolerance=tolerance)["phi"].mode()

    assert np.abs(peaks - mode).min() <= mode.error + 1e-8 < tolerance


def test_a_pole_at_a_bound_is_the_mode():
    mode = gb.fit("h ~ gamma(0.5, 1); b ~ normal(0, 1); y ~ normal(b + 0.01 * h, 1)", {"y": 1})["h"].mode()

    assert abs(mode) <= mode.error < 1e-6


def test_an_underflow_does_not_cancel_an_overflow_in_draws():
    model = "a ~ normal(1, 1); b ~ exponential(1); g ~ exponential(1); y ~ poisson(exp(a) * size^b / g)"
    posterior = gb.fit(model, {"size": [1e3, 4e3, 2e4, 3e5], "y": [13, 24, 33, 71]}, tolerance=1e-3)
    field = posterior["b"]._solution.field

    with np.errstate(all="ignore"):
        (height,), _ = field.log_density(np.zeros(1, dtype=np.intp), np.array([[-800.0], [400.0], [0.0]]))

    assert height == -np.inf
    assert posterior.sample(5000, seed=1)["b"].max() < 1
