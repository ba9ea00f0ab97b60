"""What the generators of adversarial models share: priors, likelihoods and the formula for normal coefficients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ..generator import FAMILIES, log_mass
from .laws import NormalMixture
from .product_grid import Joint

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Case(NamedTuple):
    """A model, and a function from a grid's spacing to its `Solution`.

    `rival` is a model of the same rows with no parameter, and its log evidence. `by_rows` says that any leading rows
    make a model too, as an update or a second group needs. `mode_of` names a parameter whose mode is the
    point of the model, and is always asked for at a loose tolerance.
    """

    text: str
    data: dict
    solve: Callable
    rival: tuple[str, float] | None = None
    by_rows: bool = True
    mode_of: str | None = None


class Prior:
    """A prior as the model's text gives it, and as SciPy does."""

    def __init__(self, family, *arguments):
        self.arguments = [short(x) for x in arguments]
        self.text, self.law = f"{family}({', '.join(map(str, self.arguments))})", FAMILIES[family][1](*self.arguments)

    def __call__(self, x):
        return log_mass(self.law, x)


def short(x, digits=4):
    return float(f"{x:.{digits}g}")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def log_uniform(rng, low, high):
    return short(np.exp(rng.uniform(np.log(low), np.log(high))))


def small_peak_log_odds(rng):
    """Return the log odds of one peak against another: near 0, or such that either has a mass down to 1e-6."""
    return pick(rng, -1, 1) * pick(rng, rng.uniform(0, 1), rng.uniform(0, 14), rng.uniform(0, 14))


def scale_prior(rng, size):
    options = ("half_cauchy", size), ("half_cauchy", 5 * size), ("lognormal", np.log(size), 2), ("inv_gamma", 1, size)
    return Prior(*pick(rng, *options))


def model_text(priors, *statements):
    return "\n".join([*(f"{name} ~ {prior.text}" for name, prior in priors.items()), *statements])


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_TWO_PI


def log_student_rows(nu, residuals, scale):
    """Sum Student's log density over a few rows. Multiplying first saves a log for each."""
    product, count, inverse = 1.0, 0, 1 / (nu * scale**2)
    for residual in residuals:
        product, count = product * (1 + residual**2 * inverse), count + 1
    constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu * np.pi) / 2
    return count * (constant - np.log(scale)) - (nu + 1) / 2 * np.log(product)


def normal_rival(y, weight=1):
    sd = short(np.abs(y).max())
    return f"y ~ normal(0, {sd}{weight_option(weight)})", weight * log_normal(y, 0, sd).sum()


def weight_option(weight):
    return f", weight={weight}" * (weight != 1)


def normal_coefficients(priors, columns, y, sd, weight=1):
    """Integrate out the coefficients of y ~ normal(Σ coefficient × column, sd), whose `priors` are normal.

    The rows run along the last axis of `y`, `sd` and each column, and the nodes along the others. Returns the log
    marginal likelihood, and the coefficients' means (..., d) and covariances (..., d, d).
    """
    centres, spreads = np.transpose([prior.arguments for prior in priors])
    design = np.stack(np.broadcast_arrays(*columns), axis=-1)
    weighted = np.swapaxes(design * (weight / sd**2)[..., None], -1, -2)
    precision = weighted @ design + np.diag(spreads**-2)
    covariance = np.linalg.inv(precision)
    means = (covariance @ (weighted @ y[..., None] + (centres / spreads**2)[:, None]))[..., 0]
    # Residuals are squared one by one: expanding the square would lose the digits of data far from the prior.
    at_peak = weight * log_normal(y, (design @ means[..., None])[..., 0], sd).sum(-1)
    at_peak = at_peak + log_normal(means, centres, spreads).sum(-1)
    return at_peak + len(priors) * LOG_ROOT_TWO_PI - np.linalg.slogdet(precision)[1] / 2, means, covariance


def linear_joint(log_prior, priors, columns, y, sd, weight=1):
    """Return the `Joint` of the other parameters, given the normal `priors` of the coefficients by name."""
    log_marginal, means, covariance = normal_coefficients(list(priors.values()), columns, y, np.atleast_1d(sd), weight)
    given = {name: (NormalMixture, means[..., k], np.sqrt(covariance[..., k, k])) for k, name in enumerate(priors)}
    return Joint(log_prior + log_marginal, given)
