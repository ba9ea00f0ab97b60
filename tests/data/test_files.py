import datetime
import json
import subprocess
import sys
import unicodedata
from dataclasses import replace

import polars as pl
import pytest
import xlsxwriter

from gridbayes.data import File, limits, load
from gridbayes.errors import DataError, LimitError
from tests.data.reading import QUIZ, SAMPLE, plain

CLEAN = "name,y,n\n007,3,4\n정수빈,0,5\n한지우,6,6\n"
EXPECTED = {"name": ["007", "정수빈", "한지우"], "y": [3, 0, 6], "n": [4, 5, 6]}
ROWS = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]


FORMS = {
    "clean": CLEAN,
    "mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "name;y;n\n007;3,0;4,00\n정수빈;0;5,0\n한지우;6,000;6",
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "titles": '"Quiz; week\n1"\nname\n,,\n' + CLEAN,
    "empty rows": "name,y,n,\n\n007,3,4,\n, ,,\n정수빈,0,5\n한지우,6,6,,\n,,,\n\n",
    "separator ends rows": "name,y,n\n007,3,4,\n정수빈,0,5,\n한지우,6,6,\n",
    "typed by hand": 'Name , Y , N\n "007" , 3 , 4\n정수빈 , 0, 5\n한지우 , 6, 6',
    "unused columns": 'x,n,x,y,name\n#REF!,4,"a,\nb",3,007\n"","5",total,"0","정수빈"\n1.000,6,,6,한지우\n',
    "stray quotes": 'name,y,n,x\n007,3,4,5" nail\n정수빈,0,5,"open\n한지우,6,6,a "b" c\n',
    "JSON columns": json.dumps(EXPECTED),
    "JSON by pandas": json.dumps({name: dict(enumerate(values)) for name, values in EXPECTED.items()}),
    "JSON rows": pl.DataFrame(EXPECTED).write_json(),
    "JSON lines": pl.DataFrame(EXPECTED).write_ndjson(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_columns(read, form):
    dataset = read(FORMS[form])
    assert (plain(dataset), dataset.notes) == (EXPECTED, ())


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN + "Total,9,15\n", "row 5 (Total) summarises"),
        (CLEAN + "\n합계,9,\nAverage,3,5\n", "row 6 (합계) summarises"),
        (CLEAN + "\nExported on Monday\n", "row 6 (Exported on Monday)"),
        (CLEAN.encode("cp949"), "CP949"),
    ],
)
def test_what_was_left_out_or_guessed_is_said(read, content, note):
    dataset = read(content)
    assert plain(dataset) == EXPECTED
    assert note in dataset.notes[0]


def test_totals_are_found_when_the_model_reads_no_label(read):
    assert plain(read(CLEAN + "Total,9,15\n", SAMPLE)) == {"y": [3, 0, 6]}


def test_rows_that_only_resemble_totals_are_kept(read):
    assert plain(read(CLEAN + "Max,4,9\n"))["y"] == [3, 0, 6, 4]
    assert plain(read("name,y,n\ntotal,1,2\ntotal,1,2\n"))["y"] == [1, 1]
    unnamed = read("y\n1\n2\n3\n6\n", SAMPLE)
    assert plain(unnamed)["y"] == [1, 2, 3, 6]
    assert "row 5 is the sum" in unnamed.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",0,", ",none,"), r"quiz.csv, row 3 \(정수빈\): `none` in column `y` is not a number"),
        (CLEAN.replace(",0,", ",0x,"), "`0x` in column `y`"),
        (CLEAN.replace(",0,", ",no,"), "`no` in column `y`"),
        (CLEAN.replace(",0,", ",inf,"), "`inf` in column `y` is not a finite"),
        (CLEAN.replace(",0,", ",,"), "row 3 .*`y` has no value"),
        (CLEAN.replace("6,6", "6,"), "row 4 .*`n` has no value"),
        (CLEAN.replace("6,6", ","), "row 4 .*has no value"),
        (CLEAN.replace("007", ""), "row 2: `name` has no value"),
        (CLEAN.replace("007", "#N/A"), "row 2: `name` holds the spreadsheet error"),
        (CLEAN.replace(",0,", ",0,5,"), "row 3 .* more cells"),
        (CLEAN + "Total,8,14\n", "row 5 .* not the sum"),
        ("name,y,n,y\na,1,2,3\n", r"`y` appears twice \(columns 2 and 4\)"),
        ("name;y;n\na;3;1.000\n", "row 2: `1.000` in column `n` may be 1 or 1000.*--decimal"),
        ('name,y,n\na,3,"1,500"\n', "may be 1500 or 1.5"),
        ("name;y;n\na;1.5;2,5\n", "--decimal"),
        ("name,y,n\n", "no rows"),
        ("", "is empty"),
        ('{"y": 1, "y": 2}', "appears twice"),
        ('{"y": [1,', "not valid JSON"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"PAR1\x15 cut short", "cannot be read"),
        (bytes(range(32)) * 9, "not CSV"),
    ],
)
def test_refusals_name_the_place_and_the_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ("y;x\n1.000;a\n", ".", [1]),
        ("y;x\n1.000;a\n", ",", [1000]),
        ("y;x\n1.000;a\n2,5;b\n", None, [1000, 2.5]),
        ("y;x\n1.000;a\n0.125;b\n", None, [1, 0.125]),
        ('y,x\n"1,234.5",a\n12.5,b\n', None, [1234.5, 12.5]),
        ("y,x\n7%,a\n12.5%,b\n0,c\n", None, [0.07, 0.125, 0]),
        ("y\n1,5\n2\n", None, [1.5, 2]),
        ("y\n1.500\n", None, [1.5]),
        ("y\nYes\n no\nTRUE\n0\n", None, [1, 0, 1, 0]),
    ],
)
def test_spellings_of_numbers(read, content, decimal, expected):
    assert plain(read(content, SAMPLE, decimal=decimal)) == {"y": expected}


def test_a_place_is_the_row_that_a_spreadsheet_shows(read, tmp_path):
    dataset = read('Title\n\nname,y,n,x\na,1,2,"two\nlines"\n\nb,3,4\n')
    assert dataset.columns["y"].place(1) == f"{tmp_path / 'quiz.csv'}, row 6 (b)"
    assert (dataset.unused, dataset.sources) == (("x",), ((tmp_path / "quiz.csv").resolve(),))


@pytest.mark.parametrize(("name", "encoding"), [("Ani", "ascii"), ("José", "utf-8"), ("山田太郎", "iso2022_jp")])
def test_the_last_row_of_a_long_file_can_tell_its_encoding(read, name, encoding):
    dataset = read(("name,y,n\n" + "Budi,1,2\n" * 60_000 + f"{name},1,2\n").encode(encoding))
    assert list(dataset.columns["name"].labels) == ["Budi", name]


def test_options_settle_names_and_encodings(read):
    content = CLEAN.replace(",y,", ",Jumlah Benar,").encode("cp949")
    dataset = read(content, columns={"y": "jumlah benar"}, encoding="cp949")
    assert (plain(dataset), dataset.notes) == (EXPECTED, ())


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"y": "z"}},
        {"columns": {"z": "y"}},
        {"encoding": "ascii"},
        {"encoding": "unknown"},
        {"decimal": ";"},
        {"wide": "y"},
        {"wide": "y:z=y"},
        {"wide": "y:n=z"},
    ],
)
def test_a_wrong_option_is_named(read, options):
    with pytest.raises(DataError, match=f"--{next(iter(options)).removesuffix('s')}"):
        read(CLEAN, **options)


WIDE = "name,q1,q2,q3,n\na,1,0,1,99\nb,,1,,99\n"


def test_a_wide_sheet_counts_answers_for_a_binomial(read):
    dataset = read(WIDE, wide="Q1:q3=y")
    assert plain(dataset) == {"name": ["a", "b"], "y": [2, 1], "n": [3, 1]}
    assert "not from the column" in dataset.notes[0]
    assert "not attempted" in dataset.notes[1]
    with pytest.raises(DataError, match=r"row 2 \(a\): `2` in column `q2` is not between 0 and 1"):
        read(WIDE.replace(",0,", ",2,"), wide="q1:q3=y")


def test_a_wide_sheet_otherwise_gives_a_row_for_each_filled_cell(read):
    wanted = replace(QUIZ, required=("name",), trials=())
    dataset = read(WIDE, wanted, wide="q1:q3=y")
    assert plain(dataset) == {"name": ["a", "a", "a", "b"], "y": [1, 0, 1, 1]}
    assert dataset.columns["y"].place(3).endswith("row 3 (b)")
    with pytest.raises(DataError, match="`x` in column `q2`"):
        read(WIDE.replace(",0,", ",x,"), wanted, wide="q1:q3=y")


def test_a_workbook_keeps_every_digit_and_its_row_numbers(workbook):
    dataset = load(workbook(Data=[["y"], [1.23456789012345e-12], ["2,5"], [1.125]], Empty=[]), SAMPLE)
    assert plain(dataset) == {"y": [1.23456789012345e-12, 2.5, 1.125]}
    assert dataset.columns["y"].place(0).endswith("quiz.xlsx, row 4")


@pytest.mark.parametrize("cell", [datetime.date(2024, 1, 2), float("inf"), True])
def test_a_date_an_error_or_a_truth_among_counts_is_refused(workbook, cell):
    with pytest.raises(DataError, match="row 5"):
        load(workbook(Data=[["id", "y"], [1, 7], [2, cell], [3, 8]]), SAMPLE)


def test_the_sheet_is_found_or_asked_for(workbook):
    assert plain(load(workbook(Notes=[["Read me"]], Marks=ROWS), QUIZ)) == EXPECTED
    path = workbook(A=ROWS[:2], B=ROWS)
    assert plain(load(File(path, sheet="b"), QUIZ)) == plain(load(File(path, sheet=2), QUIZ)) == EXPECTED
    for sheet in (None, "C"):
        with pytest.raises(DataError, match=r"`A`, `B`.*--sheet"):
            load(File(path, sheet=sheet), QUIZ)


def test_files_stack_and_remember_their_rows(tmp_path):
    first, second, other = tmp_path / "a.csv", tmp_path / "b.parquet", tmp_path / "c.csv"
    first.write_text(CLEAN, encoding="utf-8")
    other.write_text("z\n1\n")
    pl.DataFrame(EXPECTED | {"extra": [[1], [2], None]}).write_parquet(second)
    dataset = load([str(first), second], QUIZ)
    assert plain(dataset) == {name: values * 2 for name, values in EXPECTED.items()}
    assert dataset.columns["n"].place(3) == f"{second}, row 1 (007)"
    assert load(other, QUIZ).unused == ("z",)
    for extra, message in [(first, "given twice"), (other, "no column"), (tmp_path / "d.csv", "cannot be opened")]:
        with pytest.raises(DataError, match=message):
            load([first, extra], QUIZ)


def test_numbers_whose_sum_overflows_are_read_without_a_warning(read):
    assert plain(read("y" + "\n1e308" * 4 + "\n1.5e308", SAMPLE)) == {"y": [1e308] * 4 + [1.5e308]}


def test_standard_input():
    code = "from gridbayes.data import *; print(load('-', Wanted(('y',), ())).columns['y'].values)"
    assert subprocess.check_output([sys.executable, "-c", code], input="y\n1\n2\n", text=True) == "[1. 2.]\n"


def test_the_size_limit_counts_a_workbook_unpacked(read, workbook, monkeypatch):
    path = workbook(Data=ROWS)
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", path.stat().st_size)
    with pytest.raises(LimitError, match="unpacked"):
        load(path, QUIZ)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(LimitError, match="2,048 MiB"):
        load(path, QUIZ)


def test_a_stray_value_far_from_the_table_is_refused_but_a_format_is_not(tmp_path):
    for stray in ("x", None):
        with xlsxwriter.Workbook(tmp_path / f"{stray}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["y", 1, 2])
            sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
    assert plain(load(tmp_path / "None.xlsx", SAMPLE)) == {"y": [1, 2]}
    with pytest.raises(LimitError, match="1,048,576 rows and 16,384 columns"):
        load(tmp_path / "x.xlsx", SAMPLE)


def test_a_small_file_that_spans_too_many_cells_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="20,001 columns"):
        read("y" + ",x" * 20_000 + "\n1" * 20_000, SAMPLE)
    with pytest.raises(LimitError, match="6,000 rows and 6,001 columns"):
        read(json.dumps([{"y": 1, f"k{row}": 1} for row in range(6000)]), SAMPLE)
    pl.DataFrame(EXPECTED).write_parquet(path := tmp_path / "quiz.parquet")
    monkeypatch.setattr(limits, "MOST_CELLS", 8)
    with pytest.raises(LimitError, match="3 rows and 3 columns"):
        load(path, QUIZ)


def test_an_error_cell_in_a_workbook_is_never_taken_for_a_blank(workbook):
    with pytest.raises(DataError, match=r"row 4 \(Ani\): `#DIV/0!` in column `q2`"):
        load(File(workbook(Data=[["name", "q1", "q2"], ["Ani", 1, float("inf")]]), wide="q1:q2=y"), QUIZ)
    with pytest.raises(DataError, match="row 6: `#NUM!`"):
        load(workbook(Data=[["y"], [1], [2], [float("nan")]]), SAMPLE)


def test_a_name_stored_in_pieces_is_the_same_name(read):
    names = ["José", "정수빈", *(unicodedata.normalize("NFD", name) for name in ("José", "정수빈"))]
    for dataset in (read("\n".join(["name,y", *(f"{name},1" for name in names)])), load({"name": names}, QUIZ)):
        assert plain(dataset)["name"] == names[:2] * 2


def test_a_no_break_space_is_a_space(read):
    names = ["Ani R", "Ani\u00a0R"]
    for dataset in (read("name,y\n{},1\n{},1\nClass\u00a0average,1".format(*names)), load({"name": names}, QUIZ)):
        assert plain(dataset)["name"] == ["Ani R"] * 2


def test_json_columns_are_lined_up_by_their_keys_and_lose_outer_spaces(read):
    columns = {"name": {"0": " Ani ", "1": "Budi"}, "y": {"1": 2, "0": 1}}
    assert plain(read(json.dumps(columns))) == {"name": ["Ani", "Budi"], "y": [1, 2]}


def test_outer_spaces_late_in_a_long_file_make_no_new_label(read):
    names = [f"s{number}" for number in range(40_000)]
    dataset = read("name,y,n\n" + "".join(f"{name},1,2\n" for name in [*names, " s7\u00a0", "Ani "]))
    assert plain(dataset)["name"] == [*names, "s7", "Ani"]
