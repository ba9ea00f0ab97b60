"""Discrete values past gaps and under moving bounds, against listing every combination."""

import numpy as np
import pytest
from scipy import stats

import gridbayes as gb

from .test_several import assert_right

OK = {"ok": 1}


def test_a_bound_that_moves_with_another_parameter():
    posterior = gb.fit("n ~ choice([6, 12]); a ~ discrete_range(1, n); ok ~ bernoulli(a == 1 or a == 12)", OK)

    assert_right(posterior.prob("a == 12"), 0.25)
    assert_right(posterior.log_evidence, np.log(1 / 6))


@pytest.mark.parametrize(
    ("priors", "condition", "first", "second"),
    [
        ("a ~ poisson(5); b ~ poisson(5)", "a * b == 12", stats.poisson(5), stats.poisson(5)),
        ("a ~ poisson(500); b ~ poisson(500)", "a - b == 7", stats.poisson(500), stats.poisson(500)),
        ("a ~ poisson(50); b ~ poisson(40)", "a > b", stats.poisson(50), stats.poisson(40)),
        ("a ~ discrete_range(1, 9000); b ~ discrete_range(1, 9000)", "a * b == 720", *[stats.randint(1, 9001)] * 2),
        (
            "a ~ poisson(4); b ~ choice([5, 7, 35])",
            "a * b == 35",
            stats.poisson(4),
            stats.rv_discrete(values=([5, 7, 35], [1 / 3] * 3)),
        ),
        ("r ~ gamma(2, 0.1); a ~ poisson(r); b ~ poisson(3)", "a * b == 90", stats.nbinom(2, 1 / 11), stats.poisson(3)),
    ],
)
def test_data_that_is_possible_only_at_scattered_values(priors, condition, first, second):
    a, b = np.ogrid[:1000, :1000]
    masses = first.pmf(a) * second.pmf(b) * eval(condition)

    posterior = gb.fit(f"{priors}; ok ~ bernoulli({condition})", OK)

    assert_right(posterior.log_evidence, np.log(masses.sum()))
    assert_right(posterior["a"].mean(), (masses * a).sum() / masses.sum(), 10)


def test_a_light_island_makes_the_whole_sd():
    model = "r ~ gamma(6, 4); n ~ poisson(r); ok ~ bernoulli(n == 0 or n >= 39)"
    n = np.append(0, np.arange(39, 200))
    masses = stats.nbinom.pmf(n, 6, 0.8) / stats.nbinom.pmf(n, 6, 0.8).sum()

    assert_right(gb.fit(model, OK)["n"].sd(), np.sqrt(masses @ (n - masses @ n) ** 2), 1e-9)


def test_unobserved_counts_with_unknown_rates():
    model = "r ~ gamma(16, 10); s ~ gamma(7, 10); a ~ poisson(r); b ~ poisson(s)"
    counts = np.arange(100)

    chance = gb.fit(model).prob("a > b")

    assert_right(chance, stats.nbinom.sf(counts, 16, 10 / 11) @ stats.nbinom.pmf(counts, 7, 10 / 11), tolerance=1e-4)


def test_data_that_no_combination_allows_is_still_impossible():
    with pytest.raises(gb.DataError, match="impossible"):
        gb.fit("a ~ poisson(5); b ~ poisson(5); ok ~ bernoulli(a * b == 11 and a + b == 5)", OK)
