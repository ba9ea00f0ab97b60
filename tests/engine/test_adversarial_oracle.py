"""The adversarial hunt's oracle against closed forms, and its judge against answers that are known to be false."""

import subprocess
import sys
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import gridbayes as gb

from .adversarial import judge
from .adversarial.axes import bounded_axis, real_axis, scale_axis, stretch
from .adversarial.kinds import KINDS, ROTA, generate, kind_of
from .adversarial.oracle import Oracle
from .adversarial.parts import Prior, linear_joint, log_normal, log_student_rows
from .adversarial.product_grid import Joint, integrate
from .adversarial.surprises import log_gamma_rows, log_negative_binomial_rows
from .reference import UnsureError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
EASY_SEED = next(seed for seed in range(len(ROTA)) if kind_of(seed) == "far_counts")


def assert_knows(oracle, read, exact, scale=1.0):
    known = oracle.know(read, scale)
    assert abs(known.value - exact) <= known.doubt <= 1e-5 * scale


def assert_knows_law(oracle, name, exact):
    questions = [("mean", exact.mean()), ("sd", exact.std()), ("quantile", exact.ppf(0.975), 0.975)]
    for question, value, *level in questions:
        assert_knows(oracle, lambda x, q=question, at=level: getattr(x.laws[name], q)(*at), value, exact.std())
    assert_knows(oracle, lambda x: x.laws[name].cdf(exact.ppf(0.3)), 0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_grid_in_a_mean_and_a_variance_gives_the_conjugate_posterior(seed):
    y = np.random.default_rng(seed).normal(5, 2, 12)
    count, shape, scale = len(y) + 1, 3 + len(y) / 2, 2 + (np.sum(y**2) - y.sum() ** 2 / (len(y) + 1)) / 2
    evidence = stats.multivariate_t(np.zeros(len(y)), 2 / 3 * (np.eye(len(y)) + 1), df=6).logpdf(y)

    def joint(mu, v):
        rows = sum(log_normal(row, mu, np.sqrt(v)) for row in y)
        return Joint(Prior("inv_gamma", 3, 2)(v) + log_normal(mu, 0, np.sqrt(v)) + rows)

    axes = {"mu": real_axis(-500, 500, stretch(0, 10, 0.1)), "v": scale_axis(0.5, 100, 0.1)}
    oracle = Oracle(partial(integrate, axes, joint))

    assert_knows(oracle, lambda x: x.log_evidence, evidence)
    assert_knows_law(oracle, "mu", stats.t(2 * shape, y.sum() / count, np.sqrt(scale / shape / count)))
    assert_knows_law(oracle, "v", stats.invgamma(shape, scale=scale))
    assert_knows(oracle, lambda x: x.laws["v"].mode(), scale / (shape + 1))


def test_coefficients_by_formula_agree_with_the_rows_joint_normal_law():
    rng = np.random.default_rng(1)
    design, y, sds = np.array([np.ones(6), rng.normal(size=6)]), rng.normal(300, 1, 6), rng.uniform(0.5, 2, 6)
    priors, spreads = {"a": Prior("normal", 1, 10), "b": Prior("normal", 0, 3)}, np.diag([100.0, 9.0])
    covariance = design.T @ spreads @ design + np.diag(sds**2)
    gain = spreads @ design @ np.linalg.inv(covariance)
    slope = stats.norm((gain @ (y - 1))[1], np.sqrt((spreads - gain @ design.T @ spreads)[1, 1]))

    def joint(factor):
        return linear_joint(0, priors, list(design), y, factor[..., None] * sds)

    oracle = Oracle(partial(integrate, {"factor": np.ones(1)}, joint))

    assert_knows(oracle, lambda x: x.log_evidence, stats.multivariate_normal(np.ones(6), covariance).logpdf(y))
    assert_knows_law(oracle, "b", slope)


def test_a_narrow_far_peak_with_a_millionth_of_the_mass_is_counted():
    def joint(x):
        return Joint(np.logaddexp(log_normal(x, 0, 1) + np.log1p(-1e-6), log_normal(x, 500, 0.01) + np.log(1e-6)))

    oracle = Oracle(
        partial(integrate, {"x": real_axis(-20, 520, stretch(-8, 8, 0.3), stretch(499.9, 500.1, 0.003))}, joint)
    )

    assert_knows(oracle, lambda x: x.laws["x"].mean(), 5e-4)
    assert_knows(oracle, lambda x: x.laws["x"].cdf(250), 1 - 1e-6, scale=1e-3)


def test_a_bounded_axis_gives_a_beta_law():
    exact = stats.beta(18, 1.5)
    oracle = Oracle(partial(integrate, {"p": bounded_axis(0, 1, lambda p: 20 * p)}, lambda p: Joint(exact.logpdf(p))))

    assert_knows_law(oracle, "p", exact)
    assert_knows(oracle, lambda x: x.laws["p"].mode(), 17 / 17.5)


def test_listing_finds_the_die_from_the_product_of_two_rolls():
    ways = {6: Fraction(4, 36), 8: Fraction(4, 64), 12: Fraction(6, 144)}

    def joint(n, a, b):
        return Joint(np.log((a <= n) * (b <= n) * (a * b == 12) / n**2 / 3), events={"n == 8": n == 8})

    axes = {"n": np.array([6.0, 8, 12]), "a": np.arange(1.0, 13), "b": np.arange(1.0, 13)}
    oracle = Oracle(partial(integrate, axes, joint))

    assert_knows(oracle, lambda x: x.log_evidence, np.log(float(sum(ways.values()) / 3)))
    assert_knows(oracle, lambda x: x.events["n == 8"], float(ways[8] / sum(ways.values())))


def test_the_likelihoods_are_those_of_scipy():
    y = np.array([3.0, 0.5, 40.0])

    assert log_student_rows(3, y - 2, 0.7) == pytest.approx(stats.t(3, 2, 0.7).logpdf(y).sum(), rel=1e-12)
    assert log_gamma_rows(y, np.log(5), 2) == pytest.approx(stats.gamma(2, scale=2.5).logpdf(y).sum(), rel=1e-12)
    counts = stats.nbinom(2, 2 / 7).logpmf(2 * y).sum()
    assert log_negative_binomial_rows(2 * y, np.log(5), 2) == pytest.approx(counts, rel=1e-12)


@pytest.mark.parametrize(
    "axis", [real_axis(-50, 50, stretch(-50, 50, 3)), real_axis(-4, 4, stretch(-4, 4, 0.2))], ids=["coarse", "short"]
)
def test_the_oracle_does_not_vouch_for_a_poor_grid(axis):
    with pytest.raises(UnsureError):
        Oracle(partial(integrate, {"x": axis}, lambda x: Joint(log_normal(x, 0.3, 1))))


@pytest.mark.parametrize("kind", KINDS)
def test_a_much_finer_grid_stays_within_the_stated_doubt(kind):
    case = generate(next(seed for seed in range(len(ROTA)) if kind_of(seed) == kind))
    oracle, finer = Oracle(case.solve), case.solve(0.6)

    assert_knows(oracle, lambda x: x.log_evidence, finer.log_evidence)
    for name, law in finer.laws.items():
        assert_knows(oracle, lambda x, name=name: x.laws[name].mean(), law.mean(), law.sd() + 1e-5)


def test_the_oracle_does_not_import_the_library():
    code = (
        "import sys, tests.engine.adversarial.kinds, tests.engine.adversarial.oracle; print('gridbayes' in sys.modules)"
    )
    root = Path(__file__).parents[2]

    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "False"


def test_the_judge_passes_a_right_fit_and_fails_one_of_slightly_other_data(monkeypatch):
    assert judge.Trial(EASY_SEED).verdict == "right"

    fit = gb.fit
    monkeypatch.setattr(gb, "fit", lambda text, data, **options: fit(text, data | {"y": data["y"] + 1}, **options))
    assert judge.Trial(EASY_SEED).verdict == "wrong"


@pytest.mark.parametrize(
    ("failure", "verdict"),
    [
        (gb.DataError("the data as a whole is impossible"), "wrong"),
        (gb.ModelError("The posterior is improper"), "wrong"),
        (gb.UndefinedError("There is no mean"), "wrong"),
        (ZeroDivisionError(), "wrong"),
        (gb.LimitError("No digit can be trusted"), "short"),
        (judge.SlowError(), "slow"),
    ],
)
def test_a_false_refusal_is_wrong_and_an_honest_one_is_not(monkeypatch, failure, verdict):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(gb, "fit", fail)

    assert judge.Trial(EASY_SEED).verdict == verdict
