"""A slice of the adversarial models. `python -m tests.hunt --adversarial 0:2000` runs the long form."""

import pytest

import gridbayes as gb

from .adversarial.judge import Trial, describe
from .adversarial.kinds import generate, kind_of

# Models that once had a wrong answer, by every route.
ONCE_WRONG = [6, 9, 14, 20, 24, 29, 32, 41, 45, 47, 62, 68, 69, 80, 82, 84, 93, 121, 133, 145, 152, 170, 177]
ONCE_WRONG += [22, 49, 79, 218, 499, 680, 705, 955, 1171, 1300, 1822, 1823, 1844, 1982, 2046, 2969, 3854, 4655]
ONCE_WRONG += [5813, 5825, 5866, 6675, 7255, 7398, 9195, 10876, 11011, 12163, 12204, 16216]
ONCE_WRONG += [17845, 18230]
# The remaining kinds.
OTHERS = [3, 10, 13, 15, 17]


@pytest.mark.parametrize("seed", ONCE_WRONG + OTHERS, ids=lambda seed: f"{kind_of(seed)}-{seed}")
def test_every_answer_lies_within_its_error_and_the_tolerance(seed):
    faults = [(verdict, detail) for verdict, detail in Trial(seed).findings if verdict != "right"]

    assert faults == [], describe(seed)


def test_a_light_peak_that_is_narrow_holds_the_mode():
    case = generate(10611)

    mode = gb.fit(case.text, case.data, tolerance=0.01)["s"].mode()

    assert abs(mode - 0.3214041) <= mode.error < 1  # The oracle's value. The heavy peak is near 6,717.


@pytest.mark.parametrize("seed", [86, 14036])
def test_many_ridged_peaks_in_four_parameters_are_refused(seed):
    case = generate(seed)

    with pytest.raises(gb.LimitError, match="peaks, with too much between them"):
        gb.fit(case.text, case.data)
