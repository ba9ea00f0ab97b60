"""The options for reading, as they are typed."""

import json
from pathlib import Path

import pytest
import xlsxwriter


def means(command, *arguments):
    rows = json.loads(command("fit", *arguments, "--format", "json")[0])["summary"]["rows"]
    return {next(iter(row.values())): row["mean"] for row in rows}


def test_sheets_are_stacked(command):
    with xlsxwriter.Workbook("term.xlsx") as book:
        for name, marks in (("A", [1, 1]), ("B", [0, 1, 0]), ("C", [0])):
            sheet = book.add_worksheet(name)
            sheet.write_row("A1", ["student", *(f"q{k + 1}" for k in range(len(marks)))])
            sheet.write_row("A2", ["Ani", *marks])
            sheet.write("A3", "Joko")
    two = means(command, "mastery", "term.xlsx", "--sheet", "A", "--sheet", "B")
    assert two == {"Ani": pytest.approx(4 / 7), "Joko": None}
    assert "Joko     no data" in command("fit", "mastery", "term.xlsx", "--sheet", "all")[0]
    steps, _ = command("fit", "mastery", "term.xlsx", "--sheet", "all", "--steps", "sheet")
    assert [line.split()[:3] for line in steps.splitlines()[-2:]] == [["B", "Ani", "0.5714"], ["C", "Ani", "0.5000"]]


def test_each_option_reaches_the_reader(command):
    Path("a.csv").write_text(
        "student,id,day,correct,total\nAni,1,1/2/2026,2.5,4\nAni,2,1/2/2026,1,4\nAni,1,2/2/2026,-,4\nAni,1,2/2/2026,1,\n"
    )
    options = ["--missing", "-", "--drop-missing", "--part-marks", "up", "--dates", "dmy"]
    assert means(command, "mastery", "a.csv", *options) == pytest.approx({"Ani (1)": 4 / 6, "Ani (2)": 2 / 6})
    assert means(command, "mastery", "a.csv", *options, "--namesakes", "merge") == pytest.approx({"Ani": 0.5})
    by_day = "p[day] ~ beta(1, 1); correct ~ binomial(total, p[day])"
    assert means(command, by_day, "a.csv", *options) == {"2026-02-01": pytest.approx(0.5), "2026-02-02": None}
