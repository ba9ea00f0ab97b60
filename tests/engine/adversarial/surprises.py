"""Data that the prior did not expect. One peak explains it by a huge scale, and another by moving the location."""

from functools import partial

import numpy as np
from scipy import optimize, special, stats

from .axes import focus, real_axis, scale_axis, stretch
from .laws import Moments, NormalMixture
from .parts import (
    Case,
    Prior,
    linear_joint,
    log_normal,
    log_student_rows,
    log_uniform,
    model_text,
    normal_coefficients,
    normal_rival,
    pick,
    scale_prior,
    short,
    small_peak_log_odds,
    weight_option,
)
from .product_grid import Joint, integrate

MOST_WEIGHT = 3000


def contested_weight(rng, log_odds):
    """Return a weight for the rows at which the two peaks compete, or at which the one at the data has just won.

    `log_odds` gives those of the peak at the data for a weight, roughly.
    """
    target = pick(rng, small_peak_log_odds(rng), small_peak_log_odds(rng), log_uniform(rng, 15, 500))
    if log_odds(1) >= target:
        return 1
    if log_odds(MOST_WEIGHT) <= target:
        return MOST_WEIGHT
    return short(optimize.brentq(lambda weight: log_odds(weight) - target, 1, MOST_WEIGHT, rtol=1e-5), 5)


def log_gamma_rows(y, log_mean, shape):
    log_rate = np.log(shape) - log_mean
    return (
        len(y) * (shape * log_rate - special.gammaln(shape))
        + (shape - 1) * np.log(y).sum()
        - np.exp(log_rate) * y.sum()
    )


def log_negative_binomial_rows(y, log_mean, shape):
    ways = sum(-special.betaln(shape, count + 1) - np.log(shape + count) for count in y)
    log_odds = log_mean - np.log(shape)
    return ways + y.sum() * special.log_expit(log_odds) + len(y) * shape * special.log_expit(-log_odds)


def location_scale_rows(rng, family, centre, spread, size):
    """Return a likelihood in `a` and `s`, its rows, and their log likelihood."""
    y = np.array([short(x, 9) for x in centre + spread * rng.normal(size=size)])
    if family == "student_t":
        nu = pick(rng, 3, 4, 10)
        return f"student_t({nu}, a, s", y, lambda a, s: log_student_rows(nu, (row - a for row in y), s)
    if family == "normal":
        return "normal(a, s", y, lambda a, s: sum(log_normal(row, a, s) for row in y)
    y = np.exp(y)
    return "lognormal(a, s", y, lambda a, s: sum(log_normal(row, a, s) - row for row in np.log(y))


def far_sample(rng):
    """A location and a scale or shape, with the rows 5 to 300 prior sds away."""
    family = pick(rng, "normal", "student_t", "lognormal", "gamma", "neg_binomial_2")
    size, distance = rng.integers(5, 9), log_uniform(rng, 5, pick(rng, 40, 300))
    if family in ("gamma", "neg_binomial_2"):
        centre, shape = rng.uniform(5, 10), log_uniform(rng, 5, 100)
        y = np.round(rng.gamma(shape, np.exp(centre) / shape, size), 2 * (family == "gamma"))
        centre, spread, scales = np.log(y.mean()), y.std() / y.mean(), (np.exp(-centre) / 20, 3000)
        s_prior = Prior(*pick(rng, ("exponential", 0.05), ("gamma", 2, 0.1), ("half_normal", 50)))
        reading = "gamma(s, s / exp(a)" if family == "gamma" else "neg_binomial_2(exp(a), s"
        log_likelihood = partial(log_gamma_rows if family == "gamma" else log_negative_binomial_rows, y)
    else:
        centre = pick(rng, -1, 1) * (rng.uniform(3, 20) if family == "lognormal" else log_uniform(rng, 0.01, 1e5))
        spread = abs(centre) / distance * log_uniform(rng, 0.003, 1)
        reading, y, log_likelihood = location_scale_rows(rng, family, centre, spread, size)
        located = np.log(y) if family == "lognormal" else y
        s_prior, centre, spread = scale_prior(rng, 2 * spread), located.mean(), located.std()
        scales = spread / 5, 5 * abs(centre)
    prior_sd = short(abs(centre) / distance)
    priors = {"a": Prior("normal", 0, prior_sd), "s": s_prior}

    a, s = np.ix_(np.linspace(0, centre, 41), np.geomspace(*scales, 200))
    rough_prior, rough_likelihood = priors["a"](a) + s_prior(s) + np.log(s), log_likelihood(a, s)

    def log_odds(weight):
        heights = rough_prior + weight * rough_likelihood
        return heights[-1].max() - heights[:20].max() + np.log(spread / prior_sd / np.sqrt(weight * size))

    weight = contested_weight(rng, log_odds)
    # Given the scale, the location lies between the prior and the rows, and is narrow only near the rows.
    low, high, rows = min(0, centre), max(0, centre), weight * size
    between = stretch(low - 5 * prior_sd, high + 5 * prior_sd, prior_sd / 3)
    at_rows = stretch(centre - 3 * spread, centre + 3 * spread, spread / np.sqrt(rows) / 3)
    axes = {
        "a": real_axis(low - 12 * prior_sd, high + 12 * prior_sd, between, at_rows),
        "s": scale_axis(*scales, 0.3 / np.sqrt(rows)),
    }
    rival = normal_rival(y, weight)
    if family == "neg_binomial_2":
        rival = f"y ~ geometric(0.001{weight_option(weight)})", weight * stats.geom(0.001, -1).logpmf(y).sum()
    solve = partial(integrate, axes, lambda a, s: Joint(priors["a"](a) + s_prior(s) + weight * log_likelihood(a, s)))
    return Case(model_text(priors, f"y ~ {reading}{weight_option(weight)})"), {"y": y}, solve, rival)


def far_line(rng):
    """A normal regression with an unknown sd, one of whose two or three coefficients is 5 to 300 prior sds away."""
    count, size, unit = pick(rng, 2, 2, 3), rng.integers(8, 16), pick(rng, 1, 1, 1e-3, 1e4)
    data = {f"x{k}": np.round(rng.normal(pick(rng, 0, 0, 2), 1, size), 2) for k in range(1, count)}
    columns, truth = [np.ones(size), *data.values()], 10 * unit * rng.normal(size=count)
    truth[rng.integers(count)] = pick(rng, -10, 10) * unit * log_uniform(rng, 5, pick(rng, 40, 300))
    noise = unit * log_uniform(rng, 0.05, 5)
    y = np.array([short(x, 9) for x in truth @ columns + noise * rng.normal(size=size)])
    coefficients, s_prior = {name: Prior("normal", 0, 10 * unit) for name in "abc"[:count]}, scale_prior(rng, unit)

    def joint(weight, s):
        return linear_joint(s_prior(s), coefficients, columns, y, s[..., None], weight)

    def log_odds(weight):
        s = np.geomspace(noise / 5, 2 * y.std() + abs(y.mean()), 150)
        heights = joint(weight, s).log_density + np.log(s)
        return heights[s < 2 * noise].max() - heights[s > np.sqrt(np.mean(y**2)) / 3].max()

    weight = contested_weight(rng, log_odds)
    axes = {"s": scale_axis(noise / 10, 5 * np.abs(y).max(), 0.25 / np.sqrt(weight * size), below=6)}
    mean = " + ".join(["a", "b * x1", "c * x2"][:count])
    text = model_text(coefficients | {"s": s_prior}, f"y ~ normal({mean}, s{weight_option(weight)})")
    return Case(text, data | {"y": y}, partial(integrate, axes, partial(joint, weight)), normal_rival(y, weight))


def far_counts(rng):
    """A Poisson regression far from its priors. Its log density is concave, so it has just the one peak."""
    size, truth = rng.integers(4, 12), np.array([rng.uniform(3, 12), rng.normal(0, 1)])
    x = np.round(np.linspace(-1, 1, size) + rng.normal(0, 0.1, size), 2)
    y = rng.poisson(np.exp(truth[0] + truth[1] * x)).astype(float)
    sds = np.array([short(truth[0] / log_uniform(rng, 5, 300)), log_uniform(rng, 0.01, 3)])
    priors = {name: Prior("normal", 0, sd) for name, sd in zip("ab", sds, strict=True)}
    design, peak = np.array([np.ones(size), x]), truth
    for _ in range(60):
        rates = np.exp(peak @ design)
        curvature = design * rates @ design.T + np.diag(sds**-2)
        peak = peak + np.linalg.solve(curvature, design @ (y - rates) - peak / sds**2)
    reaches, steps = 16 * np.sqrt(np.diag(np.linalg.inv(curvature))), 0.4 / np.sqrt(np.diag(curvature))
    axes = {
        name: real_axis(centre - reach, centre + reach, stretch(centre - reach, centre + reach, step))
        for name, centre, reach, step in zip("ab", peak, reaches, steps, strict=True)
    }

    def joint(a, b):
        logs = sum(count * (a + b * at) - np.exp(a + b * at) for at, count in zip(x, y, strict=True))
        return Joint(priors["a"](a) + priors["b"](b) + logs - special.gammaln(y + 1).sum())

    return Case(model_text(priors, "y ~ poisson(exp(a + b * x))"), {"x": x, "y": y}, partial(integrate, axes, joint))


def studies(rng):
    """Return precise studies that agree and a vague one far off, with priors for their mean and their spread."""
    size, se = rng.integers(6, 14), log_uniform(rng, 1e-3, 1)
    errors = np.array([short(se * rng.uniform(0.7, 1.4), 2) for _ in range(size)])
    y = pick(rng, 0, 10) + errors * rng.normal(size=size)
    ratio = log_uniform(rng, 10, 3000)
    tau = Prior("half_cauchy", se * pick(rng, 1, 5, ratio, 3 * ratio))
    # A tiny tau pays z² / 2 for the odd study. A huge one pays log(tau / se) for each of the others.
    z = 5.0
    for _ in range(5):
        z = np.sqrt(2 * (size - 2) * np.log(ratio * z / np.sqrt(size)))
    z = np.sqrt(max(z**2 + 2 * small_peak_log_odds(rng), 4))
    odd = rng.integers(size)
    errors[odd] = short(se * ratio)
    y[odd] += pick(rng, -1, 1) * z * errors[odd]
    axis = scale_axis(se / 20, 10 * z * errors[odd], 0.25 / np.sqrt(size), below=32)
    return np.round(y, 6), errors, Prior("normal", 0, pick(rng, 2, 20) * (10 + z * errors[odd])), tau, axis


def other_units(rng):
    """A meta-analysis, perhaps with moderators, that has peaks at a tiny and at a huge tau."""
    y, se, mean_prior, tau_prior, axis = studies(rng)
    count = pick(rng, 1, 1, 1, 2, 2, 3)
    moderators = {f"x{k}": np.round(rng.normal(size=len(y)), 2) for k in range(1, count)}
    coefficients, columns = dict.fromkeys(["mu", "b", "c"][:count], mean_prior), [np.ones(len(y)), *moderators.values()]

    def joint(tau):
        return linear_joint(tau_prior(tau), coefficients, columns, y, np.hypot(tau[..., None], se))

    mean = " + ".join(["mu", "b * x1", "c * x2"][:count])
    text = model_text(coefficients | {"tau": tau_prior}, f"y ~ normal({mean}, sqrt(tau^2 + se^2))")
    return Case(text, moderators | {"y": y, "se": se}, partial(integrate, {"tau": axis}, joint), normal_rival(y))


def pooled_normal(rng):
    """The same studies as pooled groups, or many groups that agree with each other and not with the prior."""
    if rng.random() < 0.6:
        y, se, mean_prior, tau_prior, axis = studies(rng)
    else:
        size, error, centre = rng.integers(10, 40), log_uniform(rng, 0.01, 1), log_uniform(rng, 50, 1000)
        y, se = np.round(rng.normal(centre, 2 * error, size), 4), np.full(size, error)
        distance = np.sqrt(max(2 * (size * np.log(centre / error / 2) + small_peak_log_odds(rng)), 25))
        mean_prior, tau_prior = Prior("normal", 0, centre / distance * rng.uniform(1, 1.1)), Prior("half_cauchy", 1)
        axis = scale_axis(error / 20, 10 * centre, 0.25 / np.sqrt(size), below=32)
    group = rng.integers(len(y))

    def joint(tau):
        sd = np.hypot(tau[..., None], se)
        log_marginal, means, covariance = normal_coefficients([mean_prior], [np.ones(len(y))], y, sd)
        mu, variance, shrinkage = means[..., 0], covariance[..., 0, 0], (se[group] / sd[..., group]) ** 2
        theta = y[group] + shrinkage * (mu - y[group]), np.sqrt(shrinkage * tau**2 + shrinkage**2 * variance)
        given = {"mu": (NormalMixture, mu, np.sqrt(variance)), f"theta['g{group}']": (NormalMixture, *theta)}
        return Joint(tau_prior(tau) + log_marginal, given)

    form = pick(rng, "theta[g] ~ normal(mu, tau)", "z[g] ~ normal(0, 1); theta = mu + tau * z[g]")
    text = model_text({"mu": mean_prior, "tau": tau_prior}, form, "y ~ normal(theta[g], se)")
    data = {"g": np.array([f"g{k}" for k in range(len(y))]), "y": y, "se": se}
    return Case(text, data, partial(integrate, {"tau": axis}, joint), normal_rival(y))


def pooled_counts(rng):
    """Gamma-Poisson groups whose rates agree with each other, far from the prior of their mean."""
    size, centre, shape = rng.integers(6, 25), rng.uniform(5, 9), log_uniform(rng, 5, 50)
    y = np.round(rng.gamma(shape, np.exp(centre) / shape, size))
    prior_sd = short(centre / np.sqrt(2 * size * centre * rng.uniform(0.6, 1.5)))
    priors = {"a": Prior("normal", 0, prior_sd), "s": Prior("exponential", 0.05)}
    between = stretch(-5 * prior_sd, centre + 5 * prior_sd, prior_sd / 3)
    at_rows = focus(np.log(y.mean()), y.std() / y.mean() / np.sqrt(size) / 2)
    axes = {
        "a": real_axis(-12 * prior_sd, centre + 12 * prior_sd, between, at_rows),
        "s": scale_axis(np.exp(-centre) / 20, 1000, 0.3 / np.sqrt(size)),
    }

    def joint(a, s):
        rate = s / np.exp(a) + 1
        given = {"theta['g0']": (Moments, (s + y[0]) / rate, np.sqrt(s + y[0]) / rate)}
        return Joint(priors["a"](a) + priors["s"](s) + log_negative_binomial_rows(y, a, s), given)

    text = model_text(priors, "theta[g] ~ gamma(s, s / exp(a))", "y ~ poisson(theta[g])")
    return Case(text, {"g": np.array([f"g{k}" for k in range(size)]), "y": y}, partial(integrate, axes, joint))
