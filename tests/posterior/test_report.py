import base64
import html
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import gridbayes as gb
from gridbayes.cli import run

QUIZ = "theta ~ uniform(0, 1); y ~ binomial(n, theta)"
CLASS = "theta[student] ~ beta(1, 1); correct ~ binomial(total, theta[student])"
MARKS = {"student": ["Ana", "Ben", "Ana", "Chloe"], "correct": [17, 612, 3, 719], "total": [20, 823, 5, 929]}
OTHERS = re.compile(r"Ben|Chloe|\b(612|719|823|929)\b")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures(path):
    return [base64.b64decode(x).decode() for x in re.findall('base64,([^"]*)', Path(path).read_text("utf-8"))]


def words(path):
    """Return the text of a page, and then that of its pictures."""
    page = re.sub("<style>.*</style>|<[^>]*>", " ", Path(path).read_text("utf-8"), flags=re.S)
    drawn = re.findall("<!-- (.*?) -->", "".join(pictures(path)))
    return " ".join(html.unescape(" ".join([page, *drawn])).split())


def headings(path):
    return re.findall("<h2>(.*?)</h2>", Path(path).read_text("utf-8"))


def test_a_report_has_the_model_what_was_read_answers_a_plot_checks_and_the_version(tmp_path):
    (tmp_path / "quiz.csv").write_text("y,remark\n9,a\n8,b\n")
    gb.fit(QUIZ, [tmp_path / "quiz.csv", {"n": 10}]).report("quiz.html", "theta > 0.75", title="Week 1", level=0.9)
    text, exact = words("quiz.html"), stats.beta(18, 4)
    assert headings("quiz.html") == ["Model", "What was read", "Posterior", "Answers", "Plots", "Checks"]
    for expected in (
        "Week 1 Model theta is a parameter. Prior: uniform from 0 to 1.",
        "quiz.csv: 2 rows of y. Single values: n. In the data, but not used: remark.",
        f"0.8500 {exact.ppf(0.05):.4f} {exact.ppf(0.95):.4f} Answers P(theta > 0.75) = {exact.sf(0.75):.4f}",
        "The largest such error is about",
        "agrees with the closed form theta ~ beta(18, 4)",
        f"gridbayes {gb.__version__}",
    ):
        assert expected in text
    assert tmp_path.name not in text


def test_the_command_and_the_library_write_the_same_report():
    gb.fit(QUIZ, {"y": 17, "n": 20}, method="grid").report("library.html")
    assert run(["fit", QUIZ, "y=17", "n=20", "--report", "command.html"]) == 0
    assert Path("library.html").read_bytes() == Path("command.html").read_bytes()


def test_a_discrete_model_shows_its_bayes_table_once():
    arguments = ["fit", "p ~ choice([0.25, 0.5]); y ~ bernoulli(p)", "y=1", "--report", "out.html"]
    for more in ([], ["--explain"]):
        assert run([*arguments, *more]) == 0
        assert words("out.html").count("0.25 0.5000 0.2500 0.1250 0.3333") == 1


def test_a_regression_shows_its_curve_and_its_parameters():
    model = "a ~ normal(0, 5); b ~ normal(0, 5); y ~ normal(a + b * x, 1)"
    gb.fit(model, {"x": [0, 1, 2], "y": [1, 3, 4]}).report("out.html")
    assert ["<!-- probability density -->" in svg for svg in pictures("out.html")] == [False, True]


@pytest.mark.parametrize(
    ("model", "grid", "expected"),
    [
        (gb.Model({"p": "beta(1, 1)"}, lambda p, y: stats.binom.logpmf(y, 20, p)), None, "p 0.8182 0.08042"),
        ("y ~ binomial(20, 0.5)", None, "Evidence for a model"),
        ("p ~ beta(1, 1); y ~ binomial(20, p)", 10, "The refined rows show only the digits"),
    ],
)
def test_other_kinds_of_fit_have_reports(model, grid, expected):
    gb.fit(model, {"y": 17}, grid=grid).report("out.html")
    assert expected in words("out.html")


def test_a_report_of_a_dask_frame():
    frame = pytest.importorskip("dask.dataframe").from_dict({"y": [9, 8]}, npartitions=2)
    gb.fit("theta ~ uniform(0, 1); y ~ binomial(10, theta)", frame).report("out.html")
    assert "y is observed (2 rows: 9, 8)" in words("out.html")
    assert "theta 0.8182 0.08042" in words("out.html")


def test_a_report_of_very_many_groups_stays_short():
    gb.fit(CLASS, {"student": np.arange(5000), "correct": np.arange(5000) % 21, "total": 20}).report("out.html")
    assert f"highest {21 / 22:.4f}" in words("out.html")
    assert "4,980 of 5,000 rows are hidden" in words("out.html")
    assert Path("out.html").stat().st_size < 300_000


def test_a_report_never_replaces_its_model_or_takes_another_extension():
    Path("model.html").write_text(QUIZ)
    posterior = gb.fit(Path("model.html"), {"y": 17, "n": 20})
    for name, message in (("model.html", "is an input"), ("out.pdf", "End the name with")):
        with pytest.raises(gb.GridBayesError, match=message):
            posterior.report(name)
    assert [path.read_text() for path in Path().iterdir()] == [QUIZ]


def test_a_handout_has_its_own_answers_and_rows():
    paths = gb.fit(CLASS, MARKS).handouts("out", "theta > 0.75", title="Quiz 3")
    assert paths == {name: Path("out", f"{name}.html") for name in ("Ana", "Ben", "Chloe")}
    text, exact = words(paths["Ana"]), stats.beta(21, 6)
    assert f"theta {exact.mean():.4f} {exact.std():.5f} {exact.ppf(0.025):.4f} {exact.ppf(0.975):.4f}" in text
    assert text.count(f"P(theta > 0.75) = {exact.sf(0.75):.4f}") == 2
    assert "Ana Quiz 3" in text
    assert "Data correct total 17 20 3 5 Model" in text


def test_a_handout_is_the_same_file_whoever_else_is_in_the_class():
    other = {"student": ["Zoe", "Ana", "Ana"], "correct": [1, 17, 3], "total": [2, 20, 5]}
    first, second = (gb.fit("mastery", marks).handouts(name)["Ana"] for name, marks in (("a", MARKS), ("b", other)))
    assert first.read_bytes() == second.read_bytes()


def test_a_model_that_speaks_of_others_gives_none_of_them_away(capsys):
    model = """
        # Chloe got 719.
        theta[student] ~ beta(1, 1)
        slip = where(student == "Ben", 0.5, 0) + where(partner == "Chloe", 0.01, 0)
        correct ~ binomial(total, theta[student] * (1 - slip))
        resit ~ beta(1, 1); Ben ~ binomial(900, resit)
        ask theta > theta["Chloe"]
        ask theta > max(correct) / 1000
        ask good = theta > mark
    """
    data = [f"{name}={','.join(map(str, values))}" for name, values in MARKS.items()]
    arguments = ["partner=Ben,Ana,Ben,Chloe", "Ben=612", "mark=0.5", "--ask", "best(theta)", "--handouts", "out"]
    assert run(["fit", model, *data, *arguments]) == 0
    assert "The handouts leave out `best(theta)`" in capsys.readouterr().err
    text = words("out/Ana.html")
    assert not OTHERS.search(text)
    assert set(re.findall(r"P\((.*?)\) =", text)) == {"good"}
    for expected in ("Settings: mark = 0.5.", "good stands for theta > mark.", "The rest of the model is not shown."):
        assert expected in text


def test_a_pooled_handout_says_so_and_shows_nothing_that_is_shared():
    model = "mu ~ normal(0, 1000); theta[student] ~ normal(mu, 1); y ~ normal(theta[student], 1)"
    posterior = gb.fit(model, {"student": ["Ana", "Ben"], "y": [606, 612]})
    text = words(posterior.handouts("out")["Ana"])
    assert "theta 607.5" in text
    assert "every student taken together" in text
    assert not re.search(r"Ben|612|609\.0|610\.5", text)


def test_a_handout_predicts_the_next_quiz():
    paths = gb.fit(f"{CLASS}; ask next ~ binomial(10, theta)", MARKS).handouts("out", "next >= 8")
    text, exact = words(paths["Ana"]), stats.betabinom(10, 21, 6)
    assert f"next {exact.mean():.3f} {exact.std():.3f} {exact.ppf(0.025):.0f} {exact.ppf(0.975):.0f}" in text
    assert f"P(next >= 8) = {exact.sf(7):.4f}" in text


@pytest.mark.parametrize(
    "question", ["theta > theta['Ben']", "theta['Ben']", "theta > max(correct) / 999", "binomial(max(total), theta)"]
)
def test_a_question_about_others_is_refused(question):
    with pytest.raises(gb.GridBayesError, match="each group on its own"):
        gb.fit(CLASS, MARKS).handouts("out", question)
    assert not Path("out").exists()


def test_handouts_replace_only_handouts():
    posterior = gb.fit(CLASS, {"student": ["Ana"], "correct": [1], "total": [2]})
    posterior.handouts("out")
    path = posterior.handouts("out", title="Second")["Ana"]
    assert "Second" in words(path)
    path.write_text("My own notes")
    with pytest.raises(gb.GridBayesError, match="would be lost"):
        posterior.handouts("out")
    assert [entry.read_text() for entry in Path("out").iterdir()] == ["My own notes"]


def test_handouts_need_groups_and_not_too_many():
    with pytest.raises(gb.GridBayesError, match="Write a report instead"):
        gb.fit(QUIZ, {"y": 17, "n": 20}).handouts("out")
    with pytest.raises(gb.GridBayesError, match="limit for handouts"):
        gb.fit(CLASS, {"student": np.arange(1001), "correct": np.ones(1001), "total": 2}).handouts("out")


@pytest.mark.system("chromium")
def test_in_a_browser_pages_load_nothing_else_and_fit_the_paper(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    posterior = gb.fit("mastery", MARKS)
    posterior.report("class.html", "theta / (1 - theta)", "log(theta)", "theta < 0.5")
    handout, requests, sheets = posterior.handouts("out")["Ana"], [], []
    addresses = [(tmp_path / name).as_uri() for name in ("class.html", handout)]
    with playwright.sync_playwright() as driver:
        # As wide as the text on A4 paper.
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 680, "height": 900})
        page.emulate_media(media="print")
        page.on("request", lambda request: requests.append(request.url))
        for address in addresses:
            page.goto(address)
            assert page.evaluate("document.images.length && [...document.images].every(x => x.naturalWidth)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 680
            sheets.append(len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))))
    assert [url for url in requests if not url.startswith("data:")] == addresses
    assert sheets[1] == 1
