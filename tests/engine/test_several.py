"""Several parameters, against closed forms."""

import io
import math
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import betaln, expit, gammaln

import gridbayes as gb
from gridbayes import work
from gridbayes.errors import LimitError


def assert_right(answer, exact, scale=1.0, tolerance=1e-6):
    assert abs(answer - exact) <= answer.error + 1e-12 * max(abs(exact), scale)
    assert answer.error <= tolerance * scale


def regression(slopes, rows, shift=0.0):
    """Return a model under the reference prior, its data, and the exact marginals of its coefficients and variance."""
    rng = np.random.default_rng(slopes)
    x = rng.normal(size=(rows, slopes))
    y = 1 + x.sum(axis=1) + rng.normal(size=rows)
    design = np.column_stack([np.ones(rows), x])
    best, (residual,), *_ = np.linalg.lstsq(design, y)
    freedom = rows - slopes - 1
    unshift = np.eye(slopes + 1)
    unshift[0, 1:] = -shift
    covariance = unshift @ np.linalg.inv(design.T @ design) @ unshift.T * residual / freedom
    coefficients = [stats.t(freedom, *pair) for pair in zip(unshift @ best, np.sqrt(np.diag(covariance)), strict=True)]
    priors = "".join(f"b{k} ~ flat();" for k in range(slopes + 1))
    line = " + ".join(["b0", *(f"b{k + 1} * x{k}" for k in range(slopes))])
    model = f"{priors} log_sd ~ flat(); y ~ normal({line}, exp(log_sd))"
    data = {f"x{k}": x[:, k] + shift for k in range(slopes)} | {"y": y}
    return model, data, coefficients, stats.invgamma(freedom / 2, scale=residual / 2), covariance


@pytest.mark.parametrize(("slopes", "tolerance"), [(0, 1e-6), (1, 1e-6), (2, 1e-4), (3, 1e-4), (5, 1e-3), (8, 1e-3)])
def test_regression_from_two_parameters_to_ten(slopes, tolerance):
    model, data, coefficients, variance, _ = regression(slopes, 30 + 3 * slopes)
    posterior = gb.fit(model, data, method="grid")
    last, exact = posterior[f"b{slopes}"], coefficients[-1]

    assert_right(last.mean(), exact.mean(), exact.std(), tolerance)
    assert_right(last.sd(), exact.std(), exact.std(), tolerance)
    assert_right(last.quantile(0.025), exact.ppf(0.025), exact.std(), tolerance)
    assert_right(posterior.prob("exp(2 * log_sd) > 1"), variance.sf(1), 1, tolerance)


def test_modes_and_regions_of_a_marginal_and_of_a_function_of_it():
    model, data, (_, slope), variance, _ = regression(1, 20)
    posterior = gb.fit(model, data)
    ((low, high),) = posterior["b1"].hdi(0.9)

    assert_right(posterior["b1"].mode(), slope.mean(), slope.std())
    assert_right(low, slope.ppf(0.05), slope.std())
    assert_right(high, slope.ppf(0.95), slope.std())
    assert_right(posterior["exp(2 * log_sd)"].mode(), variance.kwds["scale"] / (variance.args[0] + 1), variance.std())
    assert_right(posterior["b1"].pdf(1.2), slope.pdf(1.2), slope.pdf(1.2))


def test_an_uncentred_predictor_and_its_correlation():
    model, data, (intercept, _), _, covariance = regression(1, 25, shift=2000.0)
    posterior = gb.fit(model, data)
    exact = covariance[0, 1] / math.sqrt(covariance[0, 0] * covariance[1, 1])

    assert exact < -0.9999997
    assert_right(posterior["b0"].quantile(0.9), intercept.ppf(0.9), intercept.std())
    assert_right(posterior.correlation()["b0"][1], exact, 1e-5)
    assert_right(posterior.correlation()["b0"][2], 0.0, 2)


def test_independent_parameters_have_a_correlation_of_exactly_zero():
    table = gb.fit("a ~ normal(0, 1); b ~ gamma(2, 1); c ~ cauchy(0, 1)").correlation()

    assert list(table["a"][:2]) == [1, 0]
    assert np.isnan(table["c"]).all()


def test_a_location_far_larger_than_its_spread():
    y = 1e9 + np.array([2, -1, 3, 0, 1, -4]) / 1024
    posterior = gb.fit("mu ~ flat(); s ~ flat(); y ~ normal(mu, exp(s))", {"y": y}, method="grid")
    exact = stats.t(5, (y - 1e9).mean(), stats.sem(y - 1e9))

    assert_right(posterior["mu - 1e9"].quantile(0.9), exact.ppf(0.9), exact.std())


def test_a_funnel():
    posterior = gb.fit("v ~ normal(0, 3); a ~ normal(0, exp(v / 2)); b ~ normal(0, exp(v / 2))")

    assert_right(posterior["v"].sd(), 3, 3)
    assert_right(posterior["v"].quantile(0.025), stats.norm(0, 3).ppf(0.025), 3)
    assert_right(posterior["a / exp(v / 2)"].sd(), 1)
    assert_right(posterior.log_evidence, 0)


def test_a_banana():
    posterior = gb.fit("b ~ normal(0, 1); a ~ normal(b^2, 0.05)")
    below_one = integrate.quad(lambda b: stats.norm.pdf(b) * stats.norm.cdf(1, b * b, 0.05), -2, 2, points=[-1, 1])[0]

    assert_right(posterior["a"].sd(), math.sqrt(2.0025))
    assert_right(posterior.prob("a < 1"), below_one)


def test_separated_modes_keep_their_weights():
    model = """
        a ~ flat(); b ~ flat(); c ~ normal(0, 1)
        target += log(0.3 * exp(-((a - 9)^2 + (b - c)^2) / 2) + 0.7 * exp(-((a + 9)^2 + (b + 4)^2) * 2) * 4)
    """
    posterior = gb.fit(model)

    assert_right(posterior.prob("a > 0"), 0.3)
    assert_right(posterior["b"].mean(), -2.8)


def test_a_support_that_depends_on_another_parameter():
    posterior = gb.fit("a ~ uniform(0, 1); b ~ uniform(a, 1); c ~ uniform(b, 1)")

    assert_right(posterior["c"].mean(), 7 / 8, 0.1)
    assert_right(posterior["b"].cdf(0.5), 0.5 + 0.5 * math.log(0.5))


def test_a_change_point_with_two_rates():
    counts = np.array([5, 4, 7, 3, 1, 0, 2, 1, 1])
    split = np.arange(1, 9)
    before, after = np.cumsum(counts)[:-1], counts.sum() - np.cumsum(counts)[:-1]
    logs = (
        gammaln(before + 1) - (before + 1) * np.log(split + 1) + gammaln(after + 1) - (after + 1) * np.log(10 - split)
    )
    chances = np.exp(logs) / np.exp(logs).sum()
    model = "k ~ discrete_range(1, 8); a ~ exponential(1); b ~ exponential(1); y ~ poisson(where(t <= k, a, b))"
    posterior = gb.fit(model, {"t": np.arange(1, 10), "y": counts})

    assert_right(posterior.prob("k == 4"), chances[3])
    assert_right(posterior["a"].mean(), chances @ ((before + 1) / (split + 1)))
    assert_right(posterior["b"].cdf(1), chances @ stats.gamma(after + 1, scale=1 / (10 - split)).cdf(1))
    assert_right(posterior.log_evidence, np.log(np.exp(logs).mean()) - gammaln(counts + 1).sum())


def test_a_discrete_and_a_continuous_parameter():
    sizes = np.arange(7, 61)
    masses = np.exp(gammaln(sizes + 1) - gammaln(sizes - 6) + betaln(9, sizes - 4))
    posterior = gb.fit("N ~ discrete_range(1, 60); p ~ beta(2, 3); y ~ binomial(N, p)", {"y": 7})

    assert_right(posterior["N"].mean(), sizes @ masses / masses.sum(), 10)
    assert_right(posterior["N * p"].mean(), (sizes * 9 / (sizes + 5)) @ masses / masses.sum())


def variants(count):
    model = "".join(f"p{k} ~ beta(1, 1); y{k} ~ binomial(200, p{k});" for k in range(count))
    laws = [stats.beta(21 + k, 181 - k) for k in range(count)]
    return gb.fit(model, {f"y{k}": 20 + k for k in range(count)}), laws


@pytest.mark.parametrize("count", [2, 6, 14])
def test_the_best_of_many_variants_is_one_integral(count):
    posterior, laws = variants(count)
    exact = integrate.quad(lambda p: laws[0].pdf(p) * math.prod(law.cdf(p) for law in laws[1:]), 0, 0.5, epsabs=1e-13)[
        0
    ]
    others = ", ".join(f"p{k}" for k in range(1, count))

    assert_right(posterior.prob(f"p0 > max(-1, {others})"), exact)
    assert_right(posterior.prob(f"p0 == max(p0, {others})"), exact)


def test_the_expected_loss():
    posterior, (a, b) = variants(2)
    exact = integrate.quad(lambda p: b.cdf(p) * a.sf(p), 0, 0.5, epsabs=1e-14)[0]
    loss = posterior["max(p0 - p1, 0)"]

    assert_right(loss.mean(), exact, 0.01)
    assert abs(loss.quantile(0.3)) <= loss.quantile(0.3).error < 1e-9
    with pytest.raises(gb.UndefinedError, match="probability of its own"):
        loss.mode()


def test_a_ratio_has_quantiles_but_no_mean():
    posterior = gb.fit("a ~ normal(0, 1); b ~ normal(0, 1); c ~ normal(9, 1)")

    assert_right(posterior["a / b"].quantile(0.75), 1.0)
    with pytest.raises(gb.UndefinedError):
        posterior["a / c"].mean()
    assert "undefined" in str(posterior.summary("a / c"))


def test_heavy_tails_lose_the_sd_and_keep_the_mean():
    posterior = gb.fit("mu ~ flat(); s ~ flat(); y ~ normal(mu, exp(s))", {"y": [1, 2, 6]}, method="grid")

    assert_right(posterior["mu"].mean(), 3.0)
    with pytest.raises(gb.UndefinedError):
        posterior["mu"].sd()


X = np.linspace(-1, 1, 8)


@pytest.mark.parametrize(
    ("model", "data", "named", "spared"),
    [
        ("a ~ flat(); b ~ flat(); y ~ normal(a + b, 1)", {"y": X}, "ab", ""),
        ("a ~ flat(); b ~ flat(); c ~ flat(); y ~ normal(a + b * x + 2 * c * x, 1)", {"x": X, "y": X}, "bc", "a"),
        ("a ~ normal(0, 1); b ~ flat(); y ~ bernoulli(inv_logit(a + b * x))", {"x": X, "y": X > 0}, "b", "a"),
        ("a ~ flat(); b ~ flat(); s ~ flat(lower=0); y ~ normal(a + b * x, s)", {"x": X[:3], "y": [1, 3, 2]}, "s", ""),
        ("m ~ flat(); s ~ flat(lower=0); y ~ normal(m, s)", {"y": [1, 2]}, "m", ""),
    ],
)
def test_an_improper_posterior_names_what_is_not_pinned_down(model, data, named, spared):
    with pytest.raises(gb.GridBayesError, match="improper") as refusal:
        gb.fit(model, data)

    assert all(f"`{name}`" in str(refusal.value) for name in named)
    assert not any(f"`{name}`" in str(refusal.value) for name in spared)


def test_more_than_ten_parameters_are_refused():
    names = [f"x{k}" for k in range(11)]
    model = "".join(f"{name} ~ normal(0, 1);" for name in names) + f"y ~ student_t(3, {' + '.join(names)}, 1)"

    with pytest.raises(LimitError, match=r"11 parameters.*sampler"):
        gb.fit(model, {"y": 1})


def test_many_rows_take_memory_in_proportion_to_the_rows_alone():
    rng = np.random.default_rng(5)
    x = rng.normal(size=60_000)
    y = rng.random(len(x)) < expit(0.4 + x)
    model = "a ~ flat(); b ~ flat(); y ~ bernoulli(inv_logit(a + b * x))"
    gb.fit(model, {"x": x[:2000], "y": y[:2000]})  # Loads what loads on first use.
    tracemalloc.start()
    posterior = gb.fit(model, {"x": x, "y": y})
    a, b = posterior["a"], posterior["b"]
    mean, sd = b.mean(), b.sd()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    steps = np.linspace(-7, 7, 19)
    slopes = mean + sd * steps
    logs = np.array(
        [[-np.logaddexp(0, (1 - 2 * y) * (u + v * x)).sum() for v in slopes] for u in a.mean() + a.sd() * steps]
    )
    weights = np.exp(logs - logs.max()).sum(axis=0)
    exact = weights @ slopes / weights.sum()
    assert_right(mean, exact, sd)
    assert_right(sd, math.sqrt(weights @ (slopes - exact) ** 2 / weights.sum()), sd)
    assert peak < 40e6


def test_a_spent_budget_gives_the_digits_reached_and_the_reason(monkeypatch):
    monkeypatch.setattr("gridbayes.engine.fields.plan.ROW_BUDGET", 2e7)
    model, data, coefficients, *_ = regression(5, 40)
    posterior = gb.fit(model, data, tolerance=1e-7)

    with pytest.warns(gb.AccuracyWarning, match="work allowed"):
        mean = posterior["b1"].mean()
    assert 1e-7 * coefficients[1].std() < mean.error < 0.01
    assert abs(mean - coefficients[1].mean()) <= mean.error


def test_the_same_input_gives_the_same_output_on_any_number_of_cores(monkeypatch):
    model, data, *_ = regression(5, 40)
    answers = []
    for cores in (1, 2):
        monkeypatch.setattr(work, "CORES", cores)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            answers.append(gb.fit(model, data)["b2"].quantile(0.3))

    assert answers[0] == answers[1]


@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_is_wiped(monkeypatch, on_a_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_a_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(work, "QUIET_SECONDS", -1.0)

    gb.fit(*regression(1, 20)[:2])

    assert ("fitting" in screen.getvalue()) == on_a_terminal
    assert screen.getvalue().rpartition("\r")[2] == ""


def test_ctrl_c_in_one_thread_stops_the_others(monkeypatch):
    monkeypatch.setattr(work, "CORES", 2)
    done = []

    def task(number):
        if number == 3:
            raise KeyboardInterrupt
        done.append(np.exp(np.arange(200_000.0) / 1e6).sum())

    with pytest.raises(KeyboardInterrupt):
        work.in_parallel(task, range(2000))
    assert len(done) < 2000 - 1


def test_the_ends_of_a_support():
    posterior = gb.fit("a ~ uniform(1, 2); b ~ uniform(a, 5); c ~ normal(b, 1)")

    assert list(posterior["b"].quantile([0, 1])) == pytest.approx([1, 5])
    assert list(posterior["b / a"].quantile([0, 1])) == pytest.approx([1, 5])
    assert list(posterior["b * exp(c)"].quantile([0, 1])) == [0, math.inf]
    for centre in 3, 3.003:
        with pytest.raises(LimitError):
            posterior[f"(b - 3)^2 + (c - {centre})^2"].quantile(0)


def test_rounding_far_out_is_not_taken_for_a_peak():
    y = [1, 0, 4, 2, 0, 3, 1, 7]
    model = "a ~ student_t(4, 0, 2); s ~ half_cauchy(1); y ~ neg_binomial_2(exp(a), s)"
    on_lattice = gb.fit(model, {"y": y})["a"]._solution

    with np.errstate(all="ignore"):
        nested, lattice = on_lattice.instead.log_mass, on_lattice.log_mass
    assert abs(nested.value - lattice.value) <= nested.error + lattice.error < 1e-4


def test_a_bound_is_not_taken_for_the_mode_where_a_density_overflows():
    data = {"x": [2.1, 0.4, 5.3, -1.2], "y": [1.9, 0.2, 2.4, 0.8]}
    model = "a ~ uniform(-4, 4); b ~ normal(0, 3); s ~ half_normal(2); y ~ normal(a + b * x, s)"

    assert 0 < gb.fit(model, data, tolerance=3e-8)["a"].mode() < 1.5


def test_a_mode_stays_sharp_where_millions_of_rows_make_the_density_noisy():
    model = "m ~ flat(); s ~ flat(lower=0); y ~ normal(m, s, weight=2e6)"

    mode = gb.fit(model, {"y": [-1.0, 3.0]})["s"].mode()

    # With n rows and m integrated out, the density is s^(1 - n) exp(-S / 2s²).
    assert abs(mode - np.sqrt(16e6 / (4e6 - 1))) <= mode.error < 1e-9


def test_several_questions_at_once_where_a_bound_jumps():
    posterior = gb.fit("a ~ normal(0, 1); b ~ uniform(a / abs(a), a)")

    # Only a > 1 or -1 < a < 0 leaves room for b.
    below = stats.norm.cdf([-0.5, 0]) - stats.norm.cdf(-1)
    found = posterior["a"].cdf([-0.5, 0])
    assert np.all(abs(found - below / 0.5) <= found.error + 1e-15)


def test_a_constant_has_a_mean_whatever_rounding_does_to_it():
    mean = gb.fit("a ~ normal(c, 1); x ~ normal(a, 1); c = 1 - exp(-sum(x) / 1000)", {"x": [1.0, 2.0]})["c"].mean()

    assert abs(mean + np.expm1(-0.003)) <= mean.error + 1e-18 < 1e-14


def test_tail_quantiles_of_many_rows_reach_the_tolerance():
    rng = np.random.default_rng([0, 2, 3000])
    x = rng.normal(size=3000)
    y = rng.random(3000) < 1 / (1 + np.exp(-0.3 - 0.6 * x))
    model = "a ~ normal(0, 3); b ~ normal(0, 3); y ~ bernoulli(inv_logit(a + b * x))"

    b, exact = (gb.fit(model, {"x": x, "y": y}, tolerance=tolerance)["b"] for tolerance in (None, 1e-9))

    found = b.quantile([0.001, 0.025])
    assert np.all(abs(found - exact.quantile([0.001, 0.025])) <= found.error)
    assert np.all(found.error < 1e-6 * b.sd())


def test_a_quantity_that_is_always_infinite_is_refused():
    with pytest.raises(gb.QueryError, match="infinite"):
        gb.fit("a ~ gamma(2, 1); b ~ normal(a, 1)")["a / 0 + b"].median()


@pytest.mark.parametrize("formula", ["log(k) + a", "a / k", "log(a > 0.5)"])
def test_what_is_infinite_with_some_probability_has_no_mean(formula):
    with pytest.raises(gb.UndefinedError):
        gb.fit("k ~ poisson(3); a ~ normal(k, 1)")[formula].mean()


def test_a_group_that_can_be_infinite_has_no_mean():
    with pytest.raises(gb.UndefinedError):
        gb.fit("p[g] ~ beta(1, 1); y ~ binomial(5, p[g])", {"g": [1, 2], "y": [1, 3]})["log(p > 0.5)"].mean()


def test_mass_past_the_last_slice_counts_in_a_tail():
    chance = gb.fit("v ~ inv_gamma(1.5, 2); m ~ normal(1, sqrt(v / 3))")["m"].cdf(30.0)

    assert abs(chance - stats.t.cdf(30, 3, 1, 2 / 3)) <= chance.error


def test_a_ridge_that_a_prior_ends_far_out_leaves_a_finite_sd():
    sd = gb.fit("a ~ normal(0, 500); s ~ half_cauchy(1); y ~ normal(a, s)", {"y": [62.87, 63.17]})["s"].sd()

    s = np.exp(np.linspace(-6, 25, 2000))
    weights = s * stats.halfcauchy.pdf(s) * stats.norm.pdf(0.3, 0, 2**0.5 * s)
    weights *= stats.norm.pdf(63.02, 0, np.hypot(500, s / 2**0.5))
    assert abs(sd - np.sqrt(np.cov(s, aweights=weights, ddof=0))) <= sd.error + 1e-8
