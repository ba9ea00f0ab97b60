"""An angle that wraps around its ends is called one, and is summarised on the circle."""

import re

import numpy as np
import pytest
from scipy import special, stats

import gridbayes as gb

Y = np.array([3, -3.1, 3.1])
# Under a uniform prior the direction is von Mises, about the sum of the unit vectors.
RESULTANT = 4 * np.exp(1j * Y).sum()


def python_model():
    return gb.Model({"mu": stats.uniform(-np.pi, 2 * np.pi)}, lambda mu, y: 4 * np.cos(y - mu))


@pytest.mark.parametrize(
    ("model", "turn"),
    [
        ("mu ~ uniform(-pi, pi); y ~ von_mises(mu, 4)", 2 * np.pi),
        ("mu ~ von_mises(0, 0); y ~ von_mises(mu, 4)", 2 * np.pi),
        ("mu ~ uniform(-180, 180); y ~ von_mises(mu * pi / 180, 4)", 360),
        ("mu ~ uniform(-12, 12); target += 4 * cos(y - 2 * pi * mu / 24)", 24),
        (python_model(), 2 * np.pi),
    ],
)
def test_the_note_gives_the_mean_direction_and_the_circular_sd(model, turn):
    (note,) = gb.fit(model, {"y": Y}).summary().notes
    found = re.search(r"`mu` is an angle.*direction is (\S+) and its circular sd is (\S+)\.$", note).groups()
    sd = np.sqrt(-2 * np.log(special.i1e(abs(RESULTANT)) / special.i0e(abs(RESULTANT))))
    assert found == tuple(f"{x * turn / (2 * np.pi):#.4g}" for x in (np.angle(RESULTANT), sd))


@pytest.mark.parametrize(
    ("model", "data", "is_said"),
    [
        ("mu[g] ~ uniform(-pi, pi); y ~ von_mises(mu[g], 4)", {"g": list("aab"), "y": Y}, True),
        ("mu ~ normal(3, 0.1); ask new ~ von_mises(mu, 4)", None, True),
        (gb.Model({"mu": stats.vonmises(0.5, scale=3)}, lambda mu: 4 * np.cos(mu / 3 - 3)), None, True),
        ("mu ~ uniform(-pi, pi); y ~ von_mises(mu, 4)", {"y": [0.1, 0.3, 0.2]}, False),
        ("mu ~ uniform(-pi, pi); y ~ normal(mu, 9)", {"y": Y}, False),
        ("mu ~ von_mises(1, 1e20)", None, False),
        ("mu ~ von_mises(0, 1, lower=0)", None, False),
    ],
)
def test_only_an_angle_that_may_wrap_gets_a_note(model, data, is_said):
    assert any("is an angle" in note for note in gb.fit(model, data).summary().notes) == is_said


def test_a_level_angle_has_no_direction():
    assert gb.fit("mu ~ von_mises(1, 0)").notes[0].endswith("it has no mean direction.")


def test_a_predicted_angle_is_called_one():
    (note,) = gb.fit("k ~ gamma(2, 1); y ~ von_mises(3, k)", {"y": Y}).predict().summary().notes
    assert "is an angle" in note
