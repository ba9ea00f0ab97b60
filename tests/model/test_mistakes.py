"""A learner's mistakes: each is refused at its place, with what was found and how to mend it."""

import math

import pytest

import gridbayes as gb

COIN = "p ~ beta(1, 1)\ny ~ binomial(n, p)"
MEAN = "m ~ normal(0, 10)\n"
LETTERS = "p ~ beta(1, 1)\ny ~ choice(['a', 'b'], [p, 1 - p])"

# The model, its data, the text that is underlined, and phrases of the message.
MISTAKES = [
    (COIN, {"y": [1, 25, 3, 30], "n": 20}, "y ~ binomial(n, p)", "line 2", "row 2", "25, above `n`, 20", "1 more row"),
    (COIN, {"y": [1, math.inf], "n": 20}, "y", "line 2", "row 2", "`inf`"),
    (COIN, {"y": 1, "n": math.inf}, "n", "`inf`"),
    (COIN, {"y": ["a", "b"], "n": 3}, "y", "row 1", "`a`", "not a number"),
    (COIN, {"y": 1.5, "n": 3}, "y ~ binomial(n, p)", "1.5", "whole numbers"),
    (COIN, {"y": [1, 2, 3], "n": [4, 5]}, "y ~ binomial(n, p)", "`n` has 2 rows", "`y` has 3 rows"),
    (COIN, {"y": 1}, "n", "neither in the data nor defined", "`n ~ ...`"),
    ("p ~ beta(1, 1); correct ~ binomial(9, p)", {"corect": 3}, "correct", "observes nothing", "`corect`"),
    ("p ~ beta(1, 1); y ~ binomial(p, n)", {"y": 1, "n": 3}, "p", "whole number", "continuous"),
    ("p ~ uniform(2, 3); y ~ bernoulli(p)", {"y": 1}, "p", "always between 2 and 3", "between 0 and 1"),
    ("θ ~ beta(1, 1); y ~ binomial(문항, θ)", {"y": 30, "문항": 20}, "y ~ binomial(문항, θ)", "above `문항`, 20"),
    ("p ~ dnorm(0, 1)", None, "dnorm", "`normal(mu, sigma)`", "BUGS"),
    ("p ~ normall(0, 1)", None, "normall", "Did you mean `normal`?"),
    ("p <- 3", None, "<-", "`p = ...`"),
    ("p = beta(1, 1)", None, "beta", "after `~`"),
    ("p ~ gamma(2, scale=1)", None, "scale", "`gamma(shape, rate)`"),
    ("p ~ normal(0, -1)", None, "-1", "`sigma` must be positive"),
    ("p ~ uniform(1, 0)", None, "uniform(1, 0)", "`lo` must be below `hi`"),
    ("p ~ beta(1, 1, lower=2)", None, "beta(1, 1, lower=2)", "some probability"),
    ("p ~ normal(q, 1); q = p + 1", None, "p", "circular"),
    (MEAN + "y ~ normal(m, s)", {"y": [1, 2], "s": [1, -1]}, "s", "row 2", "`s` is -1"),
    (MEAN + "y ~ normal(m, 1, weight=w)", {"y": [1, 2], "w": [1, -2]}, "w", "row 2", "0 or more"),
    (MEAN + "y ~ normal(m, 1, censored=c)", {"y": [1, 2], "c": [1, 2]}, "c", "row 2", "0 or 1"),
    (MEAN + "y ~ flat(censored=c)", {"y": [1, 2], "c": [0, 1]}, "flat(censored=c)", "only be a prior"),
    (MEAN + "y ~ lognormal(m, 1)", {"y": [1, 0]}, "y ~ lognormal(m, 1)", "row 2", "very end", "`left_censored=`"),
    (MEAN + "y ~ gamma(0.5, exp(m))", {"y": [1, 0]}, "y ~ gamma(0.5, exp(m))", "row 2", "infinite density"),
    (MEAN + "y ~ beta(exp(m), 2)", {"y": [0.5, 1]}, "y ~ beta(exp(m), 2)", "`y` = 1", "very end"),
    (MEAN + "y ~ normal(m * log(t), 1)", {"y": [1, 2], "t": [1, 0]}, "y ~ normal(m * log(t), 1)", "row 2", "log of 0"),
    (MEAN + "y ~ normal(m * (g == 'A'), 1)", {"y": [1, 2], "g": ["a", "b"]}, "'A'", "Did you mean `a`?"),
    ("c ~ choice([sick, well])", None, "sick", 'in quotes: "sick"'),
    ("c ~ choice([1, 2], [1])", None, "[1]", "2 and 1", "one weight for each"),
    ("c ~ choice([1, 2], [0, 0])", None, "choice([1, 2], [0, 0])", "weight above 0"),
    ("c ~ choice([1, 1 / 0])", None, "choice([1, 1 / 0])", "finite"),
    ("c ~ choice(['a', 1])", None, "['a', 1]", "all numbers"),
    ("c ~ choice(1:6)", None, ":", "`seq(1, 6)`"),
    ("c ~ choice(seq(1, 0, 1))", None, "choice(seq(1, 0, 1))", "no values"),
    ("c ~ choice(seq(0, 1, 1e-9))", None, "choice(seq(0, 1, 1e-9))", "limit"),
    ("c ~ choice(['a', 'b']); y ~ bernoulli(c)", {"y": 1}, "c", '`c == "a"`'),
    (LETTERS, {"y": ["a", "c"]}, "y ~ choice(['a', 'b'], [p, 1 - p])", "row 2", "`c`"),
    ("n ~ choice([4, 6]); y ~ discrete_range(1, n)", {"y": [1, 7]}, "y ~ discrete_range(1, n)", "row 2", "impossible"),
    ("p ~ choice([0, 1]); y ~ bernoulli(p)", {"y": [1, 0]}, "y ~ bernoulli(p)", "as a whole is impossible"),
]


def underlined(message):
    """Return the text above the carets, where a Korean syllable is two columns wide."""
    lines = message.splitlines()
    marks = next(line for line in lines if set(line.strip()) == {"^"})
    columns = [cell for c in lines[lines.index(marks) - 1] for cell in ([c, ""] if "가" <= c <= "힣" else [c])]
    return "".join(columns[marks.index("^") : len(marks)])


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake[-1])
def test_a_mistake_is_refused_at_its_place(mistake):
    model, data, place, *phrases = mistake

    with pytest.raises(gb.GridBayesError) as refusal:
        gb.fit(model, data, method="grid")

    assert underlined(str(refusal.value)) == place
    assert [phrase for phrase in phrases if phrase not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("model", "data", "phrase"),
    [
        ("m ~ flat()", None, "improper"),
        (MEAN + "target += m ^ 2", None, "improper"),
        (MEAN + "target += -log(abs(m))", None, "improper"),
        ("s ~ half_normal(1); y ~ normal(1, s)", {"y": [1, 1]}, "improper"),
        ("x ~ flat(); y ~ exponential(1, lower=x)", {"y": [3, 4]}, "improper"),
        ("n ~ geometric(0.5); target += n * log(2) - log(n + 1)", None, "improper"),
        ("n ~ poisson(1e20)", None, "Use a continuous prior"),
        ("n ~ discrete_range(1, 1e30)", None, "Use a continuous prior"),
    ],
)
def test_a_posterior_that_cannot_be_summed_is_refused(model, data, phrase):
    with pytest.raises(gb.GridBayesError, match=phrase):
        gb.fit(model, data, method="grid")


@pytest.mark.parametrize(
    ("statement", "phrase"),
    [
        ("y ~ normal(0, m)", "`sigma` must be positive"),
        ("y ~ normal(log(m), 1)", "`log(m)` is not legal"),
        ("y ~ normal(0, 1)", "the results there are the prior"),
        ("y ~ normal(m, 1, weight=0)", "the results there are the prior"),
    ],
)
def test_a_cut_or_untouched_prior_gets_a_note(statement, phrase):
    (note,) = gb.fit(MEAN + statement, {"y": [1, 2]}, method="grid").notes

    assert phrase in note


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ("(A + A) / 2", 60),
        ("sqrt(A) * sqrt(A + A) / sqrt(2)", 40),
        ("A * x / x", 40),
        ("A * 2 / 2", 700),
    ],
)
def test_long_chains_of_definitions_that_change_nothing(step, count):
    chain = "; ".join(f"a{k + 1} = {step.replace('A', f'a{k}')}" for k in range(count))

    posterior = gb.fit(f"x ~ gamma(2, 2); a0 = x; {chain}; y ~ poisson(a{count})", {"y": 1}, method="grid")

    assert posterior[f"a{count}"].mean() == pytest.approx(1, abs=1e-9)


def test_a_file_name_given_as_text_is_told_to_be_a_path():
    with pytest.raises(gb.ModelError, match=r"Path\('models/dice.model'\)"):
        gb.fit("models/dice.model")
