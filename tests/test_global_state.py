"""The library shares a process: with other threads, and with code that has its own settings."""

import decimal
import pickle
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import gridbayes as gb
from gridbayes.cli import run

COUNTS = {"y": [3, 0, 2, 5]}
CLASS = {"g": ["a", "b", "c", "a"], "y": [3, 5, 1, 4]}


def log_likelihood(r, y):
    return y * np.log(r) - r


FITS = [
    ("r ~ gamma(2, 1); y ~ poisson(r)", COUNTS),
    ("r ~ lognormal(0, 1); y ~ poisson(r)", COUNTS),
    ("r ~ discrete_range(1, 9); y ~ poisson(r)", COUNTS),
    ("m ~ normal(0, 3); r ~ gamma(4, 2); y ~ normal(m, r)", COUNTS),
    ("r ~ normal(0, 3); y ~ normal(r, 1)", {"y": np.linspace(0, 4, 12_000)}),
    ("r[g] ~ gamma(2, 1); y ~ poisson(r[g])", CLASS),
    ("m ~ normal(0, 5); r[g] ~ normal(m, 1); y ~ normal(r[g], 2)", CLASS),
    (gb.Model({"r": "gamma(2, 1)"}, log_likelihood), COUNTS),
]


def answers(posterior):
    r = posterior["r"]
    found = [r.mean(), r.sd(), r.quantile([0.1, 0.9]), posterior.prob("r > 2"), posterior.log_evidence]
    return [np.array([x, x.error]).tolist() for x in found], repr(posterior.verify())


@pytest.fixture
def threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(6) as pool:
        yield pool
    sys.setswitchinterval(usual)


def test_fits_from_several_threads_agree_with_fits_from_one(threads):
    # The comment makes each text new, so that threads race to fill the caches.
    fresh = [(f"{model} # threads" if isinstance(model, str) else model, data) for model, data in FITS]
    filters = list(warnings.filters)

    together = list(threads.map(lambda job: answers(gb.fit(*job)), [job for job in fresh for _ in range(3)]))

    assert together == [alone for job in FITS for alone in [answers(gb.fit(*job))] * 3]
    assert warnings.filters == filters


@pytest.mark.parametrize(("model", "data"), FITS)
def test_one_posterior_answers_several_threads(threads, model, data):
    assert list(threads.map(answers, [gb.fit(model, data)] * 4)) == [answers(gb.fit(model, data))] * 4


def test_updates_of_one_posterior_in_several_threads(threads):
    rows = np.linspace(0, 4, 12_000)
    shared = gb.fit("r ~ normal(0, 1); y ~ normal(r, 1)", {"y": rows}).update({"y": [0.0]})

    def mean_after(y):
        return pickle.loads(pickle.dumps(shared.update({"y": [y]})))["r"].mean()

    expected = [(rows.sum() + y) / (len(rows) + 3) for y in range(12)]
    assert list(threads.map(mean_after, range(12))) == pytest.approx(expected, rel=1e-12)


def test_warnings_are_never_silenced_for_other_threads(monkeypatch):
    filters, seen = list(warnings.filters), []

    def watching(r, y):
        seen.append(warnings.filters == filters)
        return log_likelihood(r, y)

    gb.fit(gb.Model({"r": "gamma(2, 1)"}, watching), COUNTS)
    posterior = gb.fit(*FITS[0])
    monkeypatch.setattr(warnings, "catch_warnings", lambda **_: seen.append(False))

    assert posterior.verify().agrees
    assert set(seen) == {True}


def settings():
    return (
        np.geterr(),
        np.get_printoptions(),
        pickle.dumps(np.random.get_state()),  # noqa: NPY002
        random.getstate(),
        list(warnings.filters),
        warnings.showwarning,
        dict(matplotlib.rcParams),
        matplotlib.get_backend(),
        pyplot.get_fignums(),
        sys.getrecursionlimit(),
    )


def test_no_call_changes_a_setting_or_leaves_a_figure_open(tmp_path, capsys):
    def use_everything(model, data):
        posterior = gb.fit(model, data).update(data)
        answers(posterior), posterior.check(), posterior.sensitivity(), posterior.sample(10), posterior.steps()
        posterior.report(tmp_path / "report.html")
        posterior.summary().save(tmp_path / "summary.xlsx")
        with pytest.raises(gb.GridBayesError):
            posterior.prob("nothing > 1")
        typed = [f"{name}={','.join(map(str, values))}" for name, values in data.items()]
        assert run(["fit", model, *typed, "--plot", str(tmp_path / "plot.svg")]) == 0

    matplotlib.use("agg")
    use_everything(*FITS[0])  # SciPy adds warning filters of its own as it loads.
    with np.errstate(divide="raise", over="raise", invalid="raise"), np.printoptions(precision=2):
        before = settings()
        for job in (FITS[0], FITS[5]):
            use_everything(*job)
        assert settings() == before


def test_the_callers_decimal_precision_changes_no_value():
    with decimal.localcontext(prec=3):
        table = gb.fit("p ~ choice(seq(0.1001, 0.1003, 0.0001))").table()
        assert list(table.hypotheses) == [0.1001, 0.1002, 0.1003]
        assert "0.1002" in repr(table)


def test_a_plot_opens_one_figure_and_changes_no_style():
    matplotlib.use("agg")
    style, figures = dict(matplotlib.rcParams), pyplot.get_fignums()

    # The default font lacks this letter, so a second one is added: STIX, which comes with Matplotlib.
    figure = gb.fit("`𝒜` ~ beta(2, 2)").plot().figure

    assert pyplot.get_fignums() == [*figures, figure.number]
    assert dict(matplotlib.rcParams) == style
    pyplot.close(figure)


@pytest.mark.parametrize(("model", "data"), FITS)
def test_changing_an_answer_or_the_data_changes_no_later_answer(model, data):
    own = {name: np.array(values) for name, values in data.items()}
    posterior = gb.fit(model, own)
    own["y"][:] = 0
    for answer in (posterior["r"].mean(), posterior["r"].quantile([0.1, 0.9]), posterior.prob("r > 2")):
        answer *= 100

    assert answers(posterior) == answers(gb.fit(model, data))


@pytest.mark.parametrize(
    ("code", "allowed"), [("pass", []), ("gridbayes.fit('p ~ beta(1, 1); y ~ binomial(9, p)', {'y': 3})", ["numpy"])]
)
def test_only_what_is_needed_is_loaded(code, allowed):
    script = f"""
import sys
before = set(sys.modules)
import gridbayes
{code}
print(*sorted({{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names))
"""
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert loaded.split() == ["gridbayes", *allowed]
