import csv
import io
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import gridbayes as gb
from gridbayes.show.formats import every_format

MODEL = "theta ~ uniform(0, 1); y ~ binomial(n, theta)"
QUIZ = ["fit", MODEL, "y=17", "n=20", "--ask", "theta > 0.75"]
SCREENING = ["table", "--prior", "sick=1%,healthy=99%", "--likelihood", "healthy=1/20,sick=0.9"]
EXACT = stats.beta(18.0, 4.0)


@pytest.fixture
def record(command):
    return lambda *arguments: json.loads(command(*arguments, "--format", "json")[0], parse_constant=pytest.fail)


def process(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "gridbayes", *arguments], check=False, **options)


def test_the_default_output_fits_one_screen(command):
    out, err = command(*QUIZ)
    assert "P(theta > 0.75) = 0.8083" in out
    assert "agrees with the closed form theta ~ beta(18, 4)" in out
    assert len(out.splitlines()) <= 24
    assert max(map(len, out.splitlines())) <= 80
    assert err == ""


def test_json_holds_roles_numbers_errors_and_the_check(record):
    found = record(*QUIZ, "--level", "80%")
    theta, answer = found["summary"]["rows"]
    assert {name["name"]: name["role"] for name in found["model"]} == {
        "theta": "parameter",
        "y": "observed",
        "n": "data",
    }
    assert (theta["low"], theta["high"]) == pytest.approx(EXACT.interval(0.8))
    assert abs(answer["probability"] - EXACT.sf(0.75)) <= answer["probability_error"] < 1e-6
    assert [(check["closed_form"], check["agrees"]) for check in found["checks"]] == [("beta(18, 4)", True)]


def test_csv_is_one_table_and_the_roles_go_to_standard_error(command):
    out, err = command(*QUIZ, "--format", "csv")
    theta, _ = csv.DictReader(io.StringIO(out))
    assert float(theta["mean"]) == pytest.approx(18 / 22)
    assert "theta is a parameter" in err


@pytest.mark.parametrize("name", every_format())
def test_every_format_can_be_saved(command, name):
    path = Path(f"results{every_format()[name].EXTENSION}")
    command(*QUIZ, "--explain", "--output", str(path))
    reader = {"xlsx": pl.read_excel, "parquet": pl.read_parquet}.get(name)
    text = reader(path).write_csv() if reader else path.read_text("utf-8")
    assert "0.8083" in text
    assert ("theta is a parameter" in text) == (name not in ("csv", "tsv", "parquet"))


def test_hdi_and_digits_shape_the_summary(command, record):
    theta = record(*QUIZ, "--hdi")["summary"]["rows"][0]
    assert EXACT.pdf(theta["low"]) == pytest.approx(EXACT.pdf(theta["high"]), rel=1e-5)
    assert "= 0.80831786\n" in command(*QUIZ, "--digits", "8")[0]


def test_files_stack_and_join_values_given_after_an_option(record, tmp_path):
    (tmp_path / "quiz.model").write_text(MODEL)
    (tmp_path / "a.csv").write_text("Right\n10\n")
    (tmp_path / "b=2.csv").write_text("Right\n7\n")
    found = record("fit", "quiz.model", "a.csv", "--column", "y=Right", "b=2.csv", "n=10")
    assert found["summary"]["rows"][0]["mean"] == pytest.approx(18 / 22)
    assert found["model"][1]["rows"] == 2


def test_several_grids_read_standard_input_once():
    done = process("fit", MODEL, "-", "--grid", "10,1000", "--format", "json", input=b"y;n\n17;20\n")
    modes = [row["mode"] for row in json.loads(done.stdout)["summary"]["rows"]]
    assert modes == pytest.approx([8 / 9, 849 / 999, 0.85])


def test_a_range_may_start_with_a_minus(record):
    found = record("table", "mu ~ flat(); y ~ normal(mu, 1)", "y=0", "--grid", "3", "--range", "-1,1")
    side = math.exp(-0.5)
    assert [row["posterior"] for row in found["table"]["rows"]] == pytest.approx(
        [w / (1 + 2 * side) for w in (side, 1, side)]
    )


def test_two_parameters_on_a_fixed_grid(record):
    model = "a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(a + b, 1)"
    rows = record("fit", model, "y=3", "--grid", "41", "--range", "a=-5,7", "--range", "b=-5,7")["summary"]["rows"]
    assert [row["mean"] for row in rows] == pytest.approx([1] * 4, abs=1e-6)


def test_likelihoods_update_step_by_step(record):
    found = record(*SCREENING, "--likelihood", "0.9,0.05")
    assert found["earlier_tables"][0]["rows"][0]["posterior"] == pytest.approx(2 / 13)
    assert found["table"]["rows"][0]["posterior"] == pytest.approx(36 / 47)


def test_notes_go_to_standard_error_and_into_handouts(command):
    arguments = ["table", "--prior", "a=1,b=3", "--likelihood", "a=1,b=1"]
    out, err = command(*arguments)
    assert ("summed to 4" in out, "summed to 4" in err) == (False, True)
    assert "summed to 4" in command(*arguments, "--format", "markdown")[0]
    assert "does not use `m`" in command(*QUIZ, "m=3")[1]
    assert "read as two values" in command("fit", MODEL, "y=1", "n=1,500")[1]


def test_a_question_may_be_typed_as_its_answer_is_printed(command):
    assert "P(theta < 0.75) = 0.1917" in command(*QUIZ, "--ask", "P(theta < 0.75)")[0]


def test_a_table_in_csv_still_answers_its_questions(command):
    _, err = command("table", "k ~ choice([1, 2, 3, 4])", "--ask", "k > 1", "--format", "csv")
    assert "quantity: k > 1, probability: 0.75" in err


def test_a_warning_is_one_plain_line(command):
    _, err = command("fit", "rate ~ gamma(0.001, 0.001); y ~ poisson(rate)", "y=0", "--tolerance", "1e-13")
    assert err.startswith("warning: The error of")
    assert ".py" not in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", MODEL, "y=23", "n=20"], "`y` is 23, above `n`, 20"),
        (["fit", MODEL, "y=nan", "n=20"], "`y` has no value"),
        (["fit", MODEL, "y=17", "n=1,000"], "could be one number or several"),
        (["fit", MODEL, "y=1,", "2", "n=20"], "`2` has no name"),
        (["fit", MODEL, "y=1", "y=2", "n=20"], "`y` twice"),
        (["fit", MODEL, "absent.csv"], "absent.csv cannot be opened"),
        (["fit", "theta", "~", "beta(1,1)"], "Put a model in quotes"),
        (["fit", "absent.model"], "absent.model: the model file cannot be read"),
        ([*QUIZ, "--ask", "thetta > 0"], "Did you mean `theta`?"),
        ([*QUIZ, "--level", "95"], "strictly between 0 and 1"),
        ([*QUIZ, "--digits", "0"], "from 1 to 17"),
        ([*QUIZ, "--grid", "ten"], "--grid is `ten`"),
        ([*QUIZ, "--grid", "10", "--range", "1"], "two ends"),
        ([*QUIZ, "--sheet", "2"], "--sheet applies to data files"),
        ([*QUIZ, "--title", "Quiz"], "no --plot"),
        ([*QUIZ, "--plot", "curve.bmp"], ".png"),
        ([*QUIZ, "--output", "no/such/folder.csv"], "Cannot write"),
        (["table", MODEL, "y=1", "n=2"], "--grid 11"),
        (["table", "--prior", "a=1"], "both --prior and --likelihood"),
        (["table", "--prior", "a=1,b=1", "--likelihood", "a=1,c=1"], "lacks 'b' and has the unknown 'c'"),
        (["table", "--prior", "a=1,a=2", "--likelihood", "a=1"], "`a` twice"),
        (["table", "--prior", "a=1/0", "--likelihood", "a=1"], "`1/0`, which is not a number"),
        (["table", "--prior", "a=1,b=1", "--likelihood", "a=1e-400,b=1e-300"], "too small for a double"),
        ([*SCREENING, "--ask", "sick"], "--ask needs a model"),
    ],
)
def test_refusals_say_why_and_leave_nothing(command, tmp_path, arguments, message):
    out, err = command(*arguments, status=2)
    assert message in err
    assert (out, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("target", ["model.txt", "data.csv", "./data.csv"])
def test_output_never_replaces_an_input(command, tmp_path, target):
    inputs = {tmp_path / "model.txt": MODEL, tmp_path / "data.csv": "y,n\n17,20\n"}
    for path, text in inputs.items():
        path.write_text(text)
    assert "is an input" in command("fit", "model.txt", "data.csv", "--output", target, status=2)[1]
    assert {path: path.read_text() for path in tmp_path.iterdir()} == inputs


@pytest.mark.parametrize("arguments", [QUIZ, SCREENING, [*QUIZ, "--grid", "10,100"]])
def test_plots_are_saved(command, tmp_path, arguments):
    command(*arguments, "--plot", "picture.svg", "--title", "Week $1$", "--xlabel", "share")
    assert all(f"<!-- {text} -->" in (tmp_path / "picture.svg").read_text() for text in ("Week $1$", "share"))


@pytest.mark.system("pdflatex")
def test_the_latex_handout_compiles(command, tmp_path):
    model = "θ ~ beta(2, 2); `a_%$` ~ binomial(20, θ); odds = θ^2 / (1 - θ)"
    command("fit", model, "a_%$=17", "--ask", "θ > 0.75", "--explain", "--output", "handout.tex")
    done = subprocess.run(["pdflatex", "-halt-on-error", "handout.tex"], capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-500:]


def test_ctrl_c_is_quiet(command, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(gb.Posterior, "summary", interrupt)
    assert command(*QUIZ, status=130) == ("", "")


@pytest.mark.skipif(os.name != "posix", reason="a closed pipe is reported otherwise")
@pytest.mark.parametrize("arguments", [QUIZ, ["models"], ["fit", "--help"]])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = process(*arguments, stdout=writer, env=os.environ | {"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_an_ascii_console_spells_out_text_and_json_stays_utf8():
    arguments = ["table", "--prior", "병=1,b=1", "--likelihood", "1,1"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"\\ubcd1" in process(*arguments, env=environment).stdout
    assert "병" in process(*arguments, "--format", "json", env=environment).stdout.decode()


def test_a_small_fit_loads_nothing_heavy():
    script = f"import sys; from gridbayes.cli import run; run({QUIZ!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "0.8083" in loaded
    assert {"scipy", "polars", "matplotlib", "pandas", "numpy.ma"}.isdisjoint(loaded)


def test_version_and_help():
    assert process("--version").stdout.split() == [b"gridbayes", gb.__version__.encode()]
    assert b"gridbayes table --prior sick=1%" in process("table", "--help").stdout
