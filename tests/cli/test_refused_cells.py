"""Results with refused cells are still given, but they do not pass for a success."""

import pytest

POOLED = ["mastery-pooled", "student=Ana,Ben", "correct=17,12", "total=20"]
TOO_HARD = ["--ask", "theta * typical * theta['Ana']"]


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "json", "csv"])
def test_a_refused_question_gives_status_3_and_a_note_of_one_line(command, form):
    out, err = command("fit", *POOLED, *TOO_HARD, "--format", form, status=3)
    assert "Ben" in out
    assert "note: `theta * typical * theta['Ana']`: of two pooled groups" in err
    assert not any(mark in out + err for mark in (r"\n ", "textbackslash", "^^"))


def test_files_are_saved_all_the_same(command, tmp_path):
    command("fit", *POOLED, *TOO_HARD, "--output", "out.txt", status=3)
    assert "of two pooled groups" in (tmp_path / "out.txt").read_text("utf-8")


def test_refused_steps_give_status_3(command):
    command("fit", *POOLED, *TOO_HARD, "--steps", "row", status=3)


@pytest.mark.parametrize(
    "arguments",
    [["x ~ cauchy(0, 1)"], ["screening", "positive=0", "tested=900", "sensitivity=0.9", "specificity=1"]],
)
def test_a_mean_that_does_not_exist_and_a_certain_value_are_answers(command, arguments):
    command("fit", *arguments)
