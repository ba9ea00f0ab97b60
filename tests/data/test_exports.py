"""Wide sheets, and quizzes as their tools save them."""

import pytest

import gridbayes as gb
from gridbayes.data import load
from tests.data.reading import MASTERY, plain, said, wanted_by

BY_QUESTION = "p[question] ~ beta(1, 1); correct ~ bernoulli(p[question]); ask sum(student == 'Ida Putri')"
STUDENTS = ["Ida Putri", "Tom Berg"]
EXPORTS = {
    "a plain quiz": "student,date,q1,q2,q3\nIda Putri,2026-03-02,1,0,1\nTom Berg,2026-03-02,0,0,1\n",
    "a Google Forms quiz": (
        "Timestamp,Username,Total score,Your name,Your name [Score],Your name [Feedback],"
        + ",".join(f"{x},{x} [Score],{x} [Feedback]" for x in ("Sum", "Untitled", "Untitled"))
        + "\n2026/03/02 11:14:02 PM GMT-5,i@example.org,20.00 / 30,Ida Putri,-- / 0,,"
        "4,10.00 / 10,,total,0.00 / 10,,B,10.00 / 10,\n"
        "2026/03/02 9:14:02 AM GMT-5,t@example.org,10.00 / 30,Tom Berg,-- / 0,,"
        "5,0.00 / 10,,A,0.00 / 10,,B,10.00 / 10,\n"
    ),
    "a Moodle quiz": (
        "Surname,First name,State,Started on,Grade/10.00,Q. 1 /3.33,Q. 2 /3.33,Q. 3 /3.33\n"
        "Putri,Ida,Finished,2 March 2026  9:00 AM,6.67,3.33,-,3.33\n"
        "Berg,Tom,Finished,2 March 2026  9:05 AM,3.33,0.00,0.00,3.33\n"
        "Overall average,,,,5.00,1.67,0.00,3.33\n"
    ),
    "a Canvas quiz": (
        "name,id,section,submitted,70: Your name,0.0,71: Sum,1.0,72: Pick one,1.0,73: Pick two,1.0,"
        "n correct,n incorrect\n"
        "Ida Putri,8,9C,2026-03-02 09:00:00 UTC,Ida,0.0,4,1.0,A,0.0,B,1.0,2,1\n"
        "Tom Berg,9,9C,2026-03-02 09:00:00 UTC,Tom,0.0,5,0.0,A,0.0,B,1.0,1,2\n"
    ),
}
GRADEBOOK = (
    "Student,ID,Section,Test (55),Survey (56),Current Score\n,,,Manual Posting,,\n"
    "    Points Possible,,,3.00,0.00,(read only)\n"
    '"Putri, Ida",8,9C,2.00,0.00,66.67\n"Berg, Tom",9,9C,1.00,,33.33\n"Student, Test",10,9C,3.00,,100\n'
)
TOTALS = {
    "a Canvas gradebook": GRADEBOOK,
    "a Google Forms quiz": "Timestamp,Score,Name\n3/2/2026 9:14:02,2 / 3,Ida Putri\n3/2/2026 9:15:00,1 / 3,Tom Berg\n",
    "a Moodle quiz": "Last name;First name;Grade/3,00\nPutri;Ida;2,00\nBerg;Tom;1,00\n",
}


@pytest.mark.parametrize(("title", "text"), [*EXPORTS.items(), *TOTALS.items()])
def test_an_export_gives_its_students_and_marks_with_no_option(read, title, text):
    dataset = read(text, "mastery")
    assert plain(dataset) == {"student": STUDENTS, "correct": [2, 1], "total": [3, 3]}
    assert f"read as {title}, with 2 rows" in said(dataset)
    assert "3 of 6 in all" in said(dataset)


@pytest.mark.parametrize("title", EXPORTS)
def test_an_export_gives_each_mark_with_its_question_and_its_day(read, title):
    found = plain(read(EXPORTS[title], f"{BY_QUESTION}; ask sum(date == '2026-03-02')"))
    assert found["correct"] == [1, 0, 1, 0, 0, 1]
    assert found["student"] == [name for name in STUDENTS for _ in range(3)]
    assert (len(set(found["question"])), found["question"][:3]) == (3, found["question"][3:])
    assert set(found["date"]) == {"2026-03-02"}


def test_an_attempt_with_no_mark_is_an_absence_and_one_awaiting_a_mark_is_shorter(read):
    text = "Surname,First name,Grade/2,Q. 1 /1,Q. 2 /1\nPutri,Ida,Not yet graded,1,Requires grading\nBerg,Tom,-,-,-\n"
    dataset = read(text, MASTERY)
    assert plain(dataset) == {"student": STUDENTS[:1], "correct": [1], "total": [1]}
    assert dataset.roster.absent == STUDENTS[1:]


def test_a_total_under_an_export_is_no_student(read):
    assert (
        plain(read("Surname,First name,Grade/2\nPutri,Ida,1\nBerg,Tom,2\nTotal,,3\n", MASTERY))["student"] == STUDENTS
    )


def test_an_export_serves_a_model_with_other_names(read):
    model, columns = "p[who] ~ beta(1, 1); y ~ binomial(n, p[who])", {"who": "student", "y": "correct"}
    assert plain(read(EXPORTS["a Moodle quiz"], model, columns=columns)) == {"who": STUDENTS, "y": [2, 1], "n": [3, 3]}


def test_one_column_of_a_gradebook_can_be_chosen(read):
    text = GRADEBOOK.replace("3.00,0.00,(", "3.00,5.00,(")
    assert plain(read(text, MASTERY))["total"] == [8, 3]
    for options in ({"wide": "Test*=correct"}, {"columns": {"correct": "Test (55)"}}):
        assert plain(read(text, MASTERY, **options)) == {"student": STUDENTS, "correct": [2, 1], "total": [3, 3]}


@pytest.mark.parametrize(
    "text",
    [
        "student,q1 /5,q2 (3 marks)\nIda,4,3\nTom,,1\n",
        "student,q1,q2\nOut of,5,3\nIda,4,3\nTom,,1\n",
        "student,q1,q2\nIda,4/5,3/3\nTom,,1/3\n",
    ],
)
def test_questions_worth_several_marks_add_up(read, text):
    assert plain(read(text, MASTERY)) == {"student": ["Ida", "Tom"], "correct": [7, 1], "total": [8, 3]}
    each = plain(read(text, "p[question] ~ beta(1, 1); correct ~ binomial(total, p[question])"))
    assert each == {"question": ["q1", "q2", "q2"], "correct": [4, 3, 1], "total": [5, 3, 3]}


def test_part_marks_in_a_wide_sheet_are_rounded_once_they_are_added_up(read, saved):
    path = saved("student,q1,q2,q3\nIda,0.5,0.5,0.5\n")
    with pytest.raises(gb.DataError, match="--part-marks"):
        gb.fit(MASTERY, path)
    assert plain(read(path, MASTERY, part_marks="down"))["correct"] == [1]


def test_a_column_of_that_name_comes_before_any_layout(read):
    assert plain(read("student,q1,correct,total\nIda,1,7,9\n", MASTERY))["correct"] == [7]


@pytest.mark.parametrize("wide", ["q1:q4=correct", "Q*=correct", "q?=correct"])
def test_files_with_more_or_fewer_questions_stack(saved, wide):
    paths = saved("student,q1,q2\nIda,1,0\n", "a.csv"), saved("student,q1,q3,q4,q2\nIda,1,1,0,1\n", "b.csv")
    files = [gb.File(path, wide=wide) for path in paths]
    assert plain(load(files, wanted_by(MASTERY))) == {"student": ["Ida"] * 2, "correct": [1, 3], "total": [2, 4]}
    by_question = plain(load(files, wanted_by("p[question] ~ beta(1, 1); correct ~ bernoulli(p[question])")))
    assert by_question == {"question": ["q1", "q2", "q1", "q3", "q4", "q2"], "correct": [1, 0, 1, 1, 0, 1]}


def test_questions_past_the_range_are_named(read):
    dataset = read("student,q1,q2,q3,q4\nIda,1,0,1,1\n", MASTERY, wide="q1:q2=correct")
    assert plain(dataset)["total"] == [2]
    assert "`q3`, `q4` were not read" in said(dataset)


@pytest.mark.parametrize("model", [MASTERY, "theta[student] ~ beta(1, 1); correct ~ bernoulli(theta[student])"])
def test_a_wide_row_with_no_mark_is_an_absence(saved, model):
    summary = gb.fit(model, saved("student,q1,q2\nJoko,,\nIda,1,\nTom,absent,\n")).summary()
    assert [row[:2] for row in summary.layout().body] == [["Joko", "no data"], ["Ida", "0.6667"], ["Tom", "no data"]]
