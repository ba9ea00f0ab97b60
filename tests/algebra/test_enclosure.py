"""Interval bounds hold every value in their box, and close in on it."""

import numpy as np
import pytest

from gridbayes.algebra.enclosure import can_enclose
from gridbayes.engine.fields.field import Field
from gridbayes.language.source import Source
from gridbayes.model.bound import BoundModel
from gridbayes.model.log_concavity import concave_parameters
from gridbayes.model.space import blocks_of, space_of

DATA = {"x": [-1.5, 0.0, 0.4, 2.0], "y": [0.2, 1.1, 0.7, 3.0], "k": [0, 3, 1, 7], "big": [2e4, 3e4, 2.5e4, 1e4]}
PRIORS = "a ~ normal(0, 2); b ~ half_cauchy(1); c ~ beta(2, 3); "


def field_of(model):
    bound = BoundModel(Source(model), DATA)
    block = max(blocks_of(bound.structure), key=lambda block: len(block.names))
    return Field(space_of(block, bound.inputs), bound.inputs)


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(a + c * x, b)",
        "y ~ student_t(1 + b, a * x, c)",
        "y ~ logistic(a / (c - 0.5) + x, b)",
        "y ~ normal(b * sin(a * x) + cos(a + c), 1)",
        "y ~ gamma(b, exp(a * x) * c)",
        "y ~ weibull(b, c + a^2)",
        "y ~ lognormal(a^3 + min(b, x) + abs(c - x), sqrt(b + c))",
        "y ~ normal(where(a * x > c, b, -b * c), 1)",
        "y ~ uniform(-b, b + exp(a) / c)",
        "k ~ binomial(8, inv_logit(a + b * x) * c)",
        "k ~ poisson(b * (x^2 + 1)^(a * c))",
        "k ~ neg_binomial_2(exp(a) / c, b)",
        "k ~ beta_binomial(8, b, exp(a) * c)",
        "big ~ poisson(2e4 * b * exp(a * c))",
        "big ~ binomial(5e4, c * Phi(a + b))",
        "x ~ von_mises(a * c, b)",
    ],
)
def test_a_bound_holds_the_density_and_closes_in_on_it(likelihood):
    field, random = field_of(PRIORS + likelihood), np.random.default_rng(1)
    cell, low = np.zeros(400, dtype=np.intp), random.normal(-0.5, 1.5, (3, 400))
    width = np.exp(random.uniform(-4, 1.5, low.shape))

    with np.errstate(all="ignore"):
        most, tight = field.upper_bound(cell, low, low + width), field.upper_bound(cell, low, low + 1e-9)
        inside = [field.log_density(cell, low + width * random.random(low.shape).round(1))[0] for _ in range(40)]
        at_low = field.log_density(cell, low)[0]

    assert can_enclose(field.terms)
    assert np.all(np.max(inside, axis=0) <= most + 1e-9 * np.where(most > -np.inf, 1 + np.abs(most), 0))
    assert tight[at_low > -1e6] == pytest.approx(at_low[at_low > -1e6], rel=1e-4, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "concave"),
    [
        ("a ~ normal(0, 1); b ~ laplace(0, 1); k ~ binomial(8, inv_logit(a + b * x))", "a b"),
        ("a ~ flat(); r ~ gamma(2, 1); k ~ poisson(r * exp(a * x))", "a r"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); s ~ half_cauchy(1); y ~ normal(a + b * x, s)", "a b"),
        ("a ~ cauchy(0, 1); b ~ normal(0, 1); y ~ normal(a + b * x, 1)", "b"),
        ("a ~ normal(0, 1); s ~ half_cauchy(1); y ~ student_t(3, a, s)", "s"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a * b * x, 1)", "a"),
        ("a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a + b * x, 1, lower=0)", ""),
        ("a ~ normal(0, 1); b ~ normal(a, 1); target += a^2 / 4", "b"),
    ],
)
def test_only_what_is_jointly_log_concave_is_called_so(model, concave):
    assert {leaf.name for leaf in concave_parameters(field_of(model).space.block)} == set(concave.split())
