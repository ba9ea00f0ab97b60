import csv
import json
import math
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest

from gridbayes.estimate import Estimates
from gridbayes.show.formats import every_format
from gridbayes.show.formats.csv import POLARS_ROWS
from gridbayes.show.table import Table

FORMATS = every_format()
AWKWARD = ["[a] *b* --", r"\input{x} 5% $ & # _ ^ ~", "<b>|</b>", "θ × é ≤ 1"]


def contents(path):
    readers = {".xlsx": pl.read_excel, ".parquet": pl.read_parquet}
    return readers[path.suffix](path).write_csv() if path.suffix in readers else path.read_text("utf-8")


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_saves_all_rows_and_no_unsupported_digit_without_its_error(name, tmp_path):
    names = [f"학생{chr(ord('가') + row)}" for row in range(60)]
    table = Table({"name": names, "mean": Estimates([0.123456, math.nan, math.inf] * 20, 0.00025)})
    path = tmp_path / f"out{FORMATS[name].EXTENSION}"
    table.save(path)
    text = contents(path)
    assert all(name in text for name in names)
    assert "0.123" in text
    assert ("0.1234" in text) == ("0.00025" in text) == ("mean_error" in text)
    assert "0.1235" not in text
    assert "undefined" in text
    assert "nan" not in text.lower().replace("nanum", "")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_saves_an_empty_table(name, tmp_path):
    path = tmp_path / f"out{FORMATS[name].EXTENSION}"
    Table({"name": [], "mean": Estimates([], 0)}).save(path)
    assert path.stat().st_size > 0


def test_json_is_strict():
    table = Table({"x": Estimates([0.5, math.nan, -math.inf], [math.inf, 0, 0])}, footer={"x": "sum"}, notes=["n"])
    assert json.loads(table.render("json"), parse_constant=pytest.fail) == {
        "rows": [
            {"x": 0.5, "x_error": "inf", "x_note": None},
            {"x": None, "x_error": None, "x_note": "undefined"},
            {"x": "-inf", "x_error": 0, "x_note": None},
        ],
        "footer": {"x": "sum"},
        "notes": ["n"],
    }


@pytest.mark.parametrize("repeats", [1, POLARS_ROWS])
@pytest.mark.parametrize(("extension", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_a_spreadsheet_reads_labels_as_text(repeats, extension, separator, tmp_path):
    safe, formulas = ["민준", "007", "-5", 'a,"b"\n\t', "x\ry"], ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1"]
    labels = (safe + formulas) * repeats
    path = tmp_path / f"out{extension}"
    Table({"=name": labels, "^x$": labels, "mean": Estimates(np.full(len(labels), -1 / 3), 1e-9)}).save(path)
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["\ufeff'=name", "^x$", "mean", "mean_error"]
    assert [row[0] for row in rows] == [row[1] for row in rows] == (safe + [f"'{f}" for f in formulas]) * repeats
    assert {(float(row[2]), float(row[3])) for row in rows} == {(-1 / 3, 1e-9)}


def test_xlsx_holds_text_and_never_a_formula_or_link(tmp_path):
    labels = ["=1+1", "{=1+1}", "mailto:a"]
    Table({"name": np.array(labels)}, footer={"name": "sum"}, notes=["A note."]).save(tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet
    assert "hyperlink" not in sheet
    assert pl.read_excel(tmp_path / "out.xlsx")["name"].to_list() == [*labels, "sum", "A note."]


def test_markdown_and_html_escape_text():
    table = Table({"name": ["<b>|*"], "x": [0.25]}, notes=["# one", "1. two"])
    assert table.to_markdown().splitlines() == [
        "| name     |    x |",
        "| -------- | ---: |",
        r"| \<b>\|\* | 0.25 |",
        "",
        r"\# one",
        "",
        r"1\. two",
    ]
    assert "&lt;b&gt;|*" in table._repr_html_()


def test_latex_escapes_text_and_sets_powers_of_ten():
    lines = Table({"a_b": ["[θ] 5%"], "x": [-1.5e-9]}).to_latex(standalone=False).splitlines()
    assert lines[:3] == [r"\begin{tabular}{lr}", r"\hline", r"a\_b & x \\"]
    assert lines[4] == r"{[}$\theta$] 5\% & $-1.5 \times 10^{-9}$ \\"


@pytest.mark.parametrize(
    ("engine", "labels"),
    [
        pytest.param(engine, labels, marks=pytest.mark.system(engine))
        for engine, labels in [("pdflatex", AWKWARD), ("pdflatex", AWKWARD * 30), ("xelatex", [*AWKWARD, "민준"])]
    ],
)
def test_latex_compiles_as_it_is(engine, labels, tmp_path):
    table = Table({"name": labels, "x": Estimates(np.full(len(labels), 1e-9), 1e-14)}, footer={"x": 1}, notes=AWKWARD)
    table.save(tmp_path / "out.tex")
    assert ("xelatex" in table.to_latex()) == (engine == "xelatex")
    run = subprocess.run([engine, "-interaction=batchmode", "-no-shell-escape", "out.tex"], cwd=tmp_path, check=False)
    assert run.returncode == 0


def test_a_wide_table_is_parted_to_fit_the_page():
    table = Table({"name": ["a"], **{f"long heading {k}": [k] for k in range(12)}}, footer={"name": "sum"}, notes=["n"])
    parts = table.layout().for_paper(headings_fold=False)
    assert [part.body for part in parts] == [[["a", *map(str, run)]] for run in (range(4), range(4, 8), range(8, 12))]
    assert [(part.footer[0], part.notes) for part in parts] == [("sum", []), ("sum", []), ("sum", ["n"])]


@pytest.mark.system("xelatex", "fc-list")
def test_latex_sets_every_letter_of_mixed_scripts_within_the_margins(tmp_path):
    fonts = subprocess.run(["fc-list"], capture_output=True, check=False).stdout
    if not (b"Noto Sans CJK KR" in fonts and b"DejaVu Sans" in fonts):
        pytest.skip("needs the fonts Noto Sans CJK and DejaVu Sans")
    names = ["김 민준", "Łukasz Żółć", "Nguyễn", "Иван 王小明", "Γιώργος", "محمد علي", "שרה", "θ₁", "a long label " * 9]
    numbers = {f"P(theta > {k})": Estimates(np.full(len(names), -1e-11), 1e-17) for k in range(12)}
    Table({"name": names, **numbers}, notes=names).save(tmp_path / "out.tex")
    subprocess.run(["xelatex", "-interaction=batchmode", "-no-shell-escape", "out.tex"], cwd=tmp_path, check=True)
    log = (tmp_path / "out.log").read_text("utf-8", "replace")
    assert "Missing character" not in log
    assert "Overfull" not in log
