"""Every call of a posterior, and every command, against every kind of model.

Each gives an answer, or is refused where the table below says so. A stray warning fails a test, as everywhere.
"""

import json
import pickle
from typing import NamedTuple

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import special, stats

import gridbayes as gb
from gridbayes.cli import run


def python_likelihood(r, y):
    return stats.poisson.logpmf(y, r)


class Kind(NamedTuple):
    model: object
    data: dict
    refused: str
    name: str = "r"
    event: str = "r > 1"
    grid: int | None = None

    def fit(self):
        return gb.fit(self.model, self.data, grid=self.grid)


COUNTS = {"y": [3, 0, 2]}
CLASS = {"g": ["a", "b", "a"], "y": [3, 5, 1]}
WRITTEN = "predict check"
OF_GROUPS = "table correlation"
KINDS = {
    "closed form": Kind("r ~ gamma(2, 1); y ~ poisson(r)", COUNTS, "table"),
    "labels": Kind(
        'r ~ choice(["low", "high"], [1, 9]); y ~ poisson(where(r == "low", 1, 3))',
        COUNTS,
        "hdi pdf correlation",
        event='r == "low"',
    ),
    "several": Kind("r ~ normal(0, 3); s ~ gamma(20, 10); y ~ normal(r, s)", COUNTS, "table"),
    "mixed": Kind(
        'k ~ choice(["same", "up"]); r ~ normal(0, 2); y ~ normal(r + where(k == "up", x, 0), 1)',
        COUNTS | {"x": [0, 1, 1]},
        "table",
    ),
    "python": Kind(gb.Model({"r": "gamma(2, 1)"}, python_likelihood), COUNTS, f"table steps {WRITTEN}"),
    "fixed grid": Kind("r ~ beta(1, 1); y ~ binomial(3, r); odds = r / (1 - r)", COUNTS, "", event="odds > 1", grid=3),
    "prior only": Kind("r ~ gamma(2, 1)", {}, f"table update steps compare {WRITTEN}"),
    "no parameter": Kind(
        "y ~ poisson(2)", COUNTS, "table correlation steps sensitivity sample arviz plot", "2", "2 > 1"
    ),
    "improper, with no mean": Kind(
        "r ~ flat(lower=0); y ~ exponential(r); steep = r^-9", {"y": [0, 0.5, 1]}, "table compare sensitivity"
    ),
    "weighted and censored": Kind(
        "r ~ gamma(2, 1, upper=5); y ~ exponential(r, censored=c, weight=w)",
        {"y": [1, 2, 3], "c": [0, 1, 0], "w": [2, 1, 0.5]},
        "table",
    ),
    "target": Kind("r ~ normal(0, 2); target += -(y - r)^2 / 2", COUNTS, f"table {WRITTEN}"),
    "groups": Kind("r[g] ~ gamma(2, 1); y ~ poisson(r[g])", CLASS, OF_GROUPS),
    "pooled": Kind("m ~ normal(0, 5); r[g] ~ normal(m, 1); y ~ normal(r[g], 2)", CLASS, OF_GROUPS),
    "korean": Kind(
        "`성공 확률`[`학생 이름`] ~ beta(1, 1); `정답 수` ~ binomial(9, `성공 확률`[`학생 이름`])",
        {"학생 이름": ["민준", "서연"], "정답 수": [3, 4]},
        OF_GROUPS,
        "`성공 확률`",
        "`성공 확률` > 0.5",
    ),
}


def in_every_format(table):
    assert all(table.render(name) for name in ("text", "html", "markdown", "latex", "csv"))
    return json.loads(table.render("json"))["rows"]


def calls(post, kind, folder):
    def written(save, name):
        save(folder / name)
        return (folder / name).stat().st_size

    return {
        "repr": lambda: repr(post) and post._repr_html_() and repr(post[kind.name]),
        "summary": lambda: in_every_format(post.summary(kind.name, kind.event)),
        "prob": lambda: np.all((post.prob(kind.event) >= 0) & (post.prob(kind.event) <= 1)),
        "hdi": lambda: post[kind.name].hdi(),
        "pdf": lambda: np.all(post[kind.name].pdf([0.5, 1]) >= 0),
        "correlation": lambda: in_every_format(post.correlation()),
        "table": lambda: in_every_format(post.table()),
        "verify": lambda: repr(post.verify()),
        "update": lambda: repr(post.update(kind.data)),
        "steps": lambda: in_every_format(post.steps()),
        "predict": lambda: in_every_format(post.predict().summary()),
        "check": lambda: in_every_format(post.check()),
        "sensitivity": lambda: in_every_format(found := post.sensitivity(kind.event)) and repr(found),
        "compare": lambda: gb.compare({"a": post, "b": post})["probability"].tolist() == pytest.approx([0.5, 0.5]),
        "sample": lambda: all(len(draws) == 5 for draws in post.sample(5, seed=1).values()),
        "arviz": lambda: post.to_arviz(5).posterior.sizes["draw"] == 5,
        "plot": lambda: post.plot() is not None,
        "report": lambda: written(post.report, "report.html"),
        "pickle": lambda: repr(pickle.loads(pickle.dumps(post))) == repr(post),
    }


@pytest.mark.filterwarnings("ignore::gridbayes.show.fonts.FontWarning")  # The machine may have no Korean font.
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_call_answers_or_is_refused(kind, tmp_path):
    matplotlib.use("agg")
    post, refused = kind.fit(), set()
    for name, call in calls(post.update(kind.data) if kind.data else post, kind, tmp_path).items():
        try:
            assert call(), name
        except gb.GridBayesError:
            refused.add(name)
    pyplot.close("all")
    assert refused == set(kind.refused.split())


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if isinstance(kind.model, str)])
def test_each_command_answers_or_is_refused(name, tmp_path, capsys):
    kind, shift = KINDS[name], list(KINDS).index(name)
    given = [kind.model, *(f"{key}={','.join(map(str, values))}" for key, values in kind.data.items())]
    grid = ["--grid", str(kind.grid)] if kind.grid else []
    commands = {
        "summary": ["fit", *given, *grid, "--ask", kind.event],
        "steps": ["fit", *given, "--steps", "row"],
        "table": ["table", *given, *grid],
        "predict": ["predict", *given],
        "check": ["check", *given],
        "sensitivity": ["sensitivity", *given],
        "compare": ["compare", f"{kind.model} ", *given],
    }
    # The formats take turns, so that each meets every command.
    formats = ("text", "json", "csv", "markdown", "latex")
    extensions = ("xlsx", "parquet", "html", "tex", "md", "tsv", "json")
    for turn, (call, arguments) in enumerate(commands.items(), shift):
        file = tmp_path / f"{call}.{extensions[turn % len(extensions)]}"
        status = run([*arguments, "--format", formats[turn % len(formats)], "--output", str(file)])
        out, err = capsys.readouterr()
        refused = call in kind.refused.split()
        assert (status, file.exists(), bool(out)) == (2 * refused, not refused, not refused), err
        assert "warning:" not in err


# What follows sets awkward likelihoods against plain sums over one fine rule, under a gamma(3, 2) prior.
NODES, WEIGHTS = special.roots_legendre(600)
R = 10 * (NODES + 1)
PRIOR = 10 * WEIGHTS * stats.gamma.pdf(R, 3, scale=0.5)
ROWS = {"y": [2, 1, 4, 3], "c": [0, 1, 0, 0], "low": [0, 0, 0, 1], "w": [3, 2, 0.5, 1]}
COUNT, WAIT = stats.poisson(R), stats.expon(scale=1 / R)
LIKELIHOODS = {
    "poisson(r, weight=w)": (lambda y, c, low: COUNT.pmf(y), COUNT.cdf),
    "poisson(r, lower=1, weight=w)": (
        lambda y, c, low: COUNT.pmf(y) / COUNT.sf(0),
        lambda y: 1 - COUNT.sf(y) / COUNT.sf(0),
    ),
    "poisson(r, censored=c, weight=w)": (lambda y, c, low: COUNT.sf(y) if c else COUNT.pmf(y), COUNT.cdf),
    "exponential(r, censored=c, left_censored=low, weight=w)": (
        lambda y, c, low: WAIT.sf(y) if c else WAIT.cdf(y) if low else WAIT.pdf(y),
        WAIT.cdf,
    ),
    "exponential(r, upper=5, censored=c, weight=w)": (
        lambda y, c, low: (WAIT.sf(y) - WAIT.sf(5) if c else WAIT.pdf(y)) / WAIT.cdf(5),
        lambda y: WAIT.cdf(y) / WAIT.cdf(5),
    ),
}


def assert_within_error(found, exact):
    assert np.all(np.abs(found - exact) <= found.error + 1e-10)
    assert np.all(found.error <= 1e-5)


@pytest.mark.parametrize("form", ["plain", "fixed grid", "after many rows", "one of two groups"])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_an_update_followed_by_anything_matches_plain_sums(likelihood, form):
    chance, cdf = LIKELIHOODS[likelihood]
    each = [chance(*row) for row in zip(ROWS["y"], ROWS["c"], ROWS["low"], strict=True)]
    joint = PRIOR * np.prod([x**w for x, w in zip(each, ROWS["w"], strict=True)], axis=0)
    model, name, new = f"r ~ gamma(3, 2); y ~ {likelihood}", "r", None
    first, more = ({key: values[part] for key, values in ROWS.items()} for part in (slice(2), slice(2, 4)))
    if form in ("after many rows", "one of two groups"):
        spare = 10_000 if form == "after many rows" else 1
        first = {key: values + [{"y": 1}.get(key, 0)] * spare for key, values in first.items()}  # Of weight 0
    if form == "one of two groups":
        model, name, new = model.replace("r ~", "r[g] ~").replace("(r,", "(r[g],"), "r['a']", {"g": "a"}
        first, more = first | {"g": ["a", "a", "b"]}, more | {"g": "a"}
    earlier = gb.fit(model, first, grid=7 if form == "fixed grid" else None)
    assert earlier.log_evidence < 0

    updated = pickle.loads(pickle.dumps(earlier.update(more))) if form == "plain" else earlier.update(more)

    def average(values, weights=joint):
        return np.sum(values * weights) / np.sum(weights)

    assert_within_error((updated.refined or updated)[name].mean(), average(R))
    assert_within_error(updated.predict(None, new).cdf(2), average(cdf(2)))
    # A row that stands for three leaves two behind, and one that counts for a half leaves nothing.
    checked = updated.check()["at_most"]
    assert_within_error(checked[0], average(cdf(2), joint / each[0]))
    assert_within_error(checked[-2], average(cdf(4), joint / each[2] ** 0.5))
    other = updated.sensitivity(f"{name} > 0.5", priors=["gamma(4, 2)"], against=model.replace("(3, 2)", "(2, 2)"))
    assert_within_error(other["bayes_factor"][0], np.sum(joint) / np.sum(joint / R))
    draws = updated.sample(4000, seed=1)["r"].reshape(4000, -1)[:, 0]
    assert abs(draws.mean() - average(R)) < 4 * draws.std() / 4000**0.5


def test_a_question_that_is_asked_twice_is_answered_once():
    rate = gb.fit("`the rate` ~ beta(1, 1)").summary("`the rate`", "the rate")
    state = gb.fit('`the state` ~ choice(["a", "b"], [1, 3])')
    assert list(rate["quantity"]) == ["the rate"]
    assert list(state.summary("`the state`")["quantity"]) == ['`the state` == "a"', '`the state` == "b"']
    assert len(state.sensitivity('`the state` == "a"', "the state").in_words()) == 2


def test_a_fixed_grid_keeps_the_models_predictions_and_does_not_claim_them():
    table = gb.fit("p ~ beta(1, 1); y ~ binomial(4, p); ask next ~ binomial(6, p)", {"y": 3}, grid=3).summary()
    assert list(zip(table["quantity"], table["grid"], strict=True)) == [
        ("p", "3 points"),
        ("p", "refined"),
        ("next", "refined"),
    ]
    assert table["mean"][2] == pytest.approx(4)
