"""The ready-made models' defaults, on rows that say nothing, outliers, ties and rare events."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import gridbayes as gb


def said(posterior, words):
    return any(words in note for note in posterior.notes)


def meta_chance_below(limit, effect, se, tau_scale):
    def weight(tau, below):
        precision = 1 / (tau**2 + np.square(se))
        centre, sd = precision @ effect / precision.sum(), precision.sum() ** -0.5
        marginal = sd * stats.norm.pdf(effect, centre, precision**-0.5).prod() / (tau_scale**2 + tau**2)
        return marginal * (special.ndtr((limit - centre) / sd) if below else 1)

    part, whole = (integrate.quad(weight, 0, np.inf, (below,), epsabs=0)[0] for below in (True, False))
    return part / whole


@pytest.mark.parametrize("vague", [[0], [80, -90, 3]])
@pytest.mark.parametrize("effect", [[0.5], [0.5, 0.6], [0.5, 0.5, 0.5]])
def test_vague_studies_change_no_meta_analysis(effect, vague):
    posterior = gb.fit("meta", {"effect": effect + vague, "se": [0.1] * len(effect) + [1e4] * len(vague)})
    exact = meta_chance_below(0.3, effect, [0.1] * len(effect), np.sqrt(0.01 + np.var(effect)))
    assert posterior.prob("mu < 0.3") == pytest.approx(exact, abs=1e-5)


def test_a_study_with_an_error_of_100_leaves_the_interval_as_it_was():
    low, high = gb.fit("meta", {"effect": [0.5, 0.6, 0], "se": [0.1, 0.1, 100]})["mu"].interval()
    chances = [meta_chance_below(end, [0.5, 0.6], [0.1, 0.1], 0.0125**0.5) for end in (low, high)]
    assert chances == pytest.approx([0.025, 0.975], abs=1e-4)


def test_one_large_trial_does_not_hide_that_the_others_differ():
    effect = [0, 0.6, 0.2, 0.9, 0.5]
    posterior = gb.fit("meta", {"effect": effect, "se": [0.01, 0.2, 0.2, 0.2, 0.2]})
    assert posterior["tau_scale"].mean() == pytest.approx(np.sqrt(np.var(effect) + 0.1601 / 5))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("form", ["totals", "split", "dask"])
def test_no_success_in_few_trials_beats_no_rare_rate(form, mirrored):
    data = {"variant": ["A", "B"], "successes": np.array([0, 100]), "trials": np.array([1000, 1_000_000])}
    if form != "totals":
        data = {"variant": list("BABA"), "successes": np.array([1, 0, 99, 0]), "trials": np.array([1, 1, 999_999, 999])}
    if mirrored:
        data["successes"] = data["trials"] - data["successes"]
    if form == "dask":
        data = pytest.importorskip("dask.dataframe").from_dict(data, npartitions=2)
    # Under beta(1, 9999), A's rate is above x with probability (1 - x)^10999.
    exact = np.exp(special.betaln(101, 1_009_899 + 10_999) - special.betaln(101, 1_009_899))
    found = gb.fit("ab", data).prob(f"rate['A'] {'<' if mirrored else '>'} rate['B']")
    assert found == pytest.approx(exact, abs=1e-6)
    assert found < 0.5


@pytest.mark.parametrize(
    ("successes", "given", "b"), [([100, 50], {}, 1), ([0, 0], {}, 1_000_100), ([100, 0], {"prior_b": 1}, 1)]
)
def test_the_prior_of_a_rate_yields_to_any_variant_and_to_the_user(successes, given, b):
    trials = np.array([1_000_000, 100])
    posterior = gb.fit("ab", {"variant": ["A", "B"], "successes": successes, "trials": trials} | given)
    assert posterior["rate"].mean().tolist() == pytest.approx(np.add(successes, 1) / (trials + 1 + b), rel=1e-6)


def test_variants_have_a_bayes_factor_only_while_their_prior_is_not_scaled():
    def factor(successes):
        data = {"variant": ["A", "B"], "successes": successes, "trials": 1000}
        return gb.bayes_factor(gb.fit("ab", data), gb.fit("successes ~ binomial(trials, 0.01)", data))

    assert factor([10, 15]) == pytest.approx(1001.0**-2 / stats.binom.pmf([10, 15], 1000, 0.01).prod())
    with pytest.raises(gb.UndefinedError, match="computed from the data"):
        factor([2, 15])


@pytest.mark.parametrize("unit", [1, 1e-9, 3600, 1 / 2.54])
def test_an_outlier_beside_ties_is_not_taken_for_the_rounding(unit):
    mu = gb.fit("mean", {"y": np.multiply([5.1, 5.1, 5.1, 5.1, 51], unit)})["mu"]
    assert [mu.mean() / unit, mu.median() / unit] == pytest.approx([5.1, 5.1], abs=0.06)


def test_the_centre_of_ties_and_an_outlier():
    y, log_sigma = np.array([5.1] * 4 + [51]), np.linspace(np.log(0.1 / 12**0.5), np.log(4600), 801)[:, None]
    t = np.linspace(-20, 20, 8001)
    mu = 5.1 + 0.01 * np.sinh(t)
    density = np.cosh(t) * np.prod([stats.t.pdf(x, 2, mu, np.exp(log_sigma)) for x in y], axis=0)
    total, mass = (integrate.simpson((x * density).sum(axis=1)) for x in (mu, 1))
    assert gb.fit("mean", {"y": y})["mu"].mean() == pytest.approx(total / mass, abs=1e-5)


@pytest.mark.parametrize(
    "data",
    [
        {"dose": [1, 2, 4, 8, 16], "n": 100, "deaths": [45, 35, 20, 10, 2]},
        {"dose": [1, 2, 4, 8, 16], "n": 100, "deaths": [98, 90, 80, 65, 55]},
        {"dose": [1, 2, 4, 8, 16], "n": 1000, "deaths": [9, 6, 3, 1, 0]},
        {"dose": [0, 1, 2, 4, 1e9], "n": [10, 10, 10, 10, 0], "deaths": [0, 6, 5, 4, 0]},
        {"dose": [-2, -1, 0, 1], "n": 5, "deaths": [2, 1, 1, 0]},
    ],
)
def test_a_falling_response_is_refused_at_any_level(data):
    with pytest.raises(gb.DataError, match="The response falls"):
        gb.fit("dose", data)


@pytest.mark.parametrize("deaths", [[0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [3, 3, 3, 3, 3]])
def test_a_response_that_does_not_rise_is_said_to_leave_the_prior(deaths):
    assert said(gb.fit("dose", {"dose": [1, 2, 4, 8, 16], "n": 10, "deaths": deaths}), "rests on the prior")


def test_a_few_controls_do_not_set_a_background_above_the_low_doses():
    posterior = gb.fit("dose", {"dose": [0, 1, 3, 10, 30], "n": [2, 50, 50, 50, 50], "deaths": [1, 1, 15, 35, 49]})
    assert posterior["background"].mean() == pytest.approx(2 / 52)


SURVEY = {"positive": [62], "tested": [1000], "sensitivity": [0.9], "specificity": [0.97]}


@pytest.mark.parametrize(
    ("name", "data", "empty_row", "quantity"),
    [
        ("dose", {"dose": [1, 3, 10], "n": [9] * 3, "deaths": [1, 3, 8]}, (1e9, 0, 0), "LD50"),
        ("dose", {"dose": [1, 3, 10], "n": [9] * 3, "deaths": [1, 3, 8]}, (-1, 0, 0), "LD50"),
        ("lifetime", {"time": [4, 7, 9], "failed": [1, 1, 0], "how_many": [5] * 3}, (1e6, 1, 0), "reliability"),
        ("lifetime", {"time": [4, 7, 9], "failed": [1, 1, 0], "how_many": [5] * 3}, (0, 0, 9), "reliability"),
        ("rate", {"events": [3, 5], "exposure": [12, 20]}, (0, 0), "events in horizon"),
        ("screening", SURVEY, (0, 0, 0.6, 0.5), "predictive value"),
    ],
)
def test_a_row_that_says_nothing_changes_nothing(name, data, empty_row, quantity):
    longer = {key: [*values, extra] for (key, values), extra in zip(data.items(), empty_row, strict=True)}
    before, after = gb.fit(name, data), gb.fit(name, longer)
    assert after[quantity].mean() == pytest.approx(before[quantity].mean(), rel=1e-6)
    assert after.notes == before.notes


def test_three_close_failures_give_a_median_of_b10_and_say_to_use_it():
    time, shape = np.array([96, 100, 103])[:, None] / 103, np.exp(np.linspace(np.log(0.25), np.log(200), 4001))
    # Given the shape, the hazard has a gamma posterior.
    rate = (time**shape).sum(axis=0) + 1e-6
    weights = stats.norm.pdf(np.log(shape / 1.5)) * (shape * time**shape).prod(axis=0) / rate**3.5
    posterior = gb.fit("lifetime", {"time": [96, 100, 103], "failed": 1})
    with np.errstate(over="ignore"):
        above = special.gammainc(3.5, -np.log(0.9) * rate * (103 / posterior["B10"].median()) ** shape)
    assert integrate.simpson(above * weights) / integrate.simpson(weights) == pytest.approx(0.5, abs=1e-5)
    assert said(posterior, "go by the median")


@pytest.mark.parametrize(
    ("name", "odd", "usual", "words"),
    [
        ("rate", {"events": [3, 2, 4, 300]}, {"events": [3, 0, 7, 2], "exposure": 1}, "steady rate"),
        ("screening", {"positive": [62, 55, 900]}, SURVEY | {"positive": [62, 55, 70]}, "one prevalence"),
        ("mean", {"y": [5.1, 5.3]}, {"y": [5.1, 5.3, 5.6]}, "say little"),
        ("lifetime", {"failed": 0}, {"time": [4, 7, 9], "failed": 1}, "Nothing has failed"),
    ],
)
def test_data_that_the_model_does_not_suit_gets_a_note(name, odd, usual, words):
    usual = {key: np.squeeze(values) for key, values in usual.items()}
    assert (said(gb.fit(name, usual | odd), words), said(gb.fit(name, usual), words)) == (True, False)


def test_one_number_of_tests_counts_in_every_row():
    data = {"positive": [28] * 20, "tested": 1000, "sensitivity": 0.9, "specificity": 0.97}
    as_one = gb.fit("screening", data | {"positive": 560, "tested": 20_000})
    assert gb.fit("screening", data)["prevalence"].mean() == pytest.approx(as_one["prevalence"].mean())


STUDY = {"positive": 62, "tested": 1000, "cases": 100, "controls": 200}


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("lifetime", {"time": [5, 7], "failed": 1, "how_many": 0}, "No row stands for any unit"),
        ("lifetime", {"time": [0, 0], "failed": 0}, "No unit has run"),
        ("dose", {"dose": [0, 1, 3], "n": 100, "deaths": [60, 10, 12]}, "Check the controls"),
        ("dose", {"dose": [0, 1], "n": [5, 0], "deaths": 0}, "Give some subjects a dose"),
        ("screening", SURVEY | {"positive": [0], "tested": [0]}, "No test was done"),
        ("screening-validated", STUDY | {"detected": 10, "cleared": 6}, "worse than a coin"),
    ],
)
def test_data_with_no_answer_in_it_is_refused(name, data, words):
    with pytest.raises(gb.DataError, match=words):
        gb.fit(name, data)
