"""Sums that keep their digits with plain doubles, against exact fractions."""

from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from scipy import stats

import gridbayes as gb
from gridbayes.algebra.thresholds import _running
from gridbayes.distributions.choice import _weight_within


@pytest.mark.parametrize("size", [1, 2, 7, 16, 37])
def test_every_window_of_weights_is_right_to_its_own_size(size):
    values, weights = np.arange(size, dtype=float), 10.0 ** np.random.default_rng(size).uniform(-300, 300, size)
    ends = np.arange(-1, size + 1)
    found = _weight_within((values, weights), ends[:, None], ends)
    exact = [[float(sum(map(Fraction, weights[max(low, 0) : high + 1]))) for high in ends] for low in ends]
    assert found == pytest.approx(np.array(exact), rel=1e-15, abs=0)


@pytest.mark.parametrize("tiny", [1e-19, 1e-200])
@pytest.mark.parametrize("last", ["", ", 1"])
def test_truncation_keeps_tiny_weights(tiny, last):
    model = f"k ~ choice([1, 2, 3{', 4' * bool(last)}], [1, {tiny}, {tiny}{last}], lower=2, upper=3); y ~ poisson(k)"
    exact = np.log(stats.poisson.pmf(2, [2, 3]).mean())
    assert gb.fit(model, {"y": 2}).log_evidence == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("terms", [[0.1] * 20_000, [1.0] + [1e-17] * 20_000, [1e20, 1, -1e20, 1]])
def test_running_totals_are_rounded_once(terms):
    exact = [float(total) for total in accumulate(map(Fraction, terms), initial=0)]
    assert _running(np.array(terms, float)) == pytest.approx(np.array(exact), rel=2.3e-16, abs=0)
