import datetime
import io
import zipfile

import pytest

import gridbayes as gb
from gridbayes.data import load
from tests.data.books import COVERED, ERROR, ODS_PADDING, Book, Percent, ods
from tests.data.reading import LINE, MASTERY, MEAN, plain, said, wanted_by

HEADER = ["student", "correct", "total"]
BY_SHEET = "theta[sheet] ~ beta(1, 1); correct ~ binomial(total, theta[sheet])"


@pytest.fixture(params=[Book.xlsx, Book.xls, Book.ods], ids=["xlsx", "xls", "ods"])
def book(request):
    return lambda **given: request.param(Book(**given))


def test_text_follows_the_decimal_mark_and_numbers_do_not(read, book):
    raw = book(Data=[["y"], ["1.234"], ["1.230"], [1.234], ["2,5"]])
    assert plain(read(raw, MEAN, decimal=",")) == {"y": [1234, 1230, 1.234, 2.5]}
    unstated = read(book(Data=[["y"], ["1.234"], [1.125]]), MEAN)
    assert plain(unstated) == {"y": [1.234, 1.125]}
    assert "--decimal" in said(unstated)


def test_a_hidden_sheet_is_read_only_by_name(read, book):
    raw = book(hidden_sheets=["Old"], Old=[HEADER, ["Ani", 1, 9]], New=[HEADER, ["Ani", 8, 9]])
    for sheet, expected in ((None, [8]), ("all", [8]), ("Old", [1])):
        assert plain(read(raw, MASTERY, sheet=sheet))["correct"] == expected
    assert "not `Old (hidden)`" in said(read(raw, MASTERY))


def test_hidden_rows_are_read_and_counted(read, book):
    dataset = read(book(hidden_rows=[2, 3], Data=[["y"], [1], [2], [3], [9]]), MEAN)
    assert plain(dataset) == {"y": [1, 2, 3, 9]}
    assert "row 3 (2) is hidden or filtered out, and was read all the same (such rows: 2)" in said(dataset)


def test_an_error_is_no_absence(read, book):
    with pytest.raises(gb.DataError, match=r"row 3 \(Budi\): `#DIV/0!` in column `correct`"):
        read(book(Data=[HEADER, ["Ani", 1, 9], ["Budi", ERROR, 9]]), MASTERY)
    with pytest.raises(gb.DataError, match="row 2: `student` holds the spreadsheet error #DIV/0!"):
        read(book(Data=[HEADER, [ERROR, 1, 9]]), MASTERY)


def test_a_merged_label_or_predictor_holds_for_each_of_its_rows(read, book):
    rows = [HEADER, [COVERED] * 3, ["Ani", 1, 9], [COVERED, 2, COVERED], ["Budi", 3, 8]]
    expected = {"student": ["Ani", "Ani", "Budi"], "correct": [1, 2, 3], "total": [9, 9, 8]}
    assert plain(read(book(Data=rows), MASTERY)) == expected


def test_a_merged_outcome_is_refused(read, book):
    with pytest.raises(gb.DataError, match=r"row 3 \(Budi\): the cell in column `correct` is merged"):
        read(book(Data=[HEADER, ["Ani", 1, 9], ["Budi", COVERED, 9]]), MASTERY)


def test_a_cell_shown_as_a_percentage_is_one(read, book):
    assert plain(read(book(Data=[["y"], [Percent(0.855)], ["90%"]]), MEAN, decimal=",")) == {"y": [0.855, 0.9]}
    with pytest.raises(gb.DataError, match="row 3: `90` in column `y` has no `%`"):
        read(book(Data=[["y"], [Percent(0.85)], [90], [Percent(0.8)]]), MEAN)
    with pytest.raises(gb.DataError, match="`100%` in column `correct` is a percentage"):
        read(book(Data=[HEADER, ["Ani", Percent(1), 9]]), MASTERY)


def test_dates_are_days_or_labels_but_no_counts(read, book):
    days = [datetime.date(2026, 2, 1), datetime.date(2026, 3, 1)]
    assert plain(read(book(Data=[["x", "y"], [days[0], 1], [days[1], 2]]), LINE))["x"] == [0, 28]
    assert plain(read(book(Data=[HEADER, [days[0], 1, 9]]), MASTERY))["student"] == ["2026-02-01"]
    with pytest.raises(gb.DataError, match=r"`2026-02-01.*` in column `correct` is a date"):
        read(book(Data=[HEADER, ["Ani", days[0], 9]]), MASTERY)


def test_sheets_stack_and_each_row_knows_its_own(read, book):
    raw = book(A=[HEADER, ["Ani", 1, 9]], Notes=[["Read me"]], B=[HEADER[::-1], [8, 2, "Ani"], [8, 3, "Cho"]])
    for sheet in (["A", "B"], [1, "b"], "all"):
        assert plain(read(raw, BY_SHEET, sheet=sheet)) == {
            "sheet": ["A", "B", "B"],
            "total": [9, 8, 8],
            "correct": [1, 2, 3],
        }
    by_week = read(raw, BY_SHEET.replace("sheet", "week"), sheet="all", columns={"week": "sheet"})
    assert plain(by_week)["week"] == ["A", "B", "B"]
    assert "not `Notes`" in said(by_week)
    for sheet, message in ((None, "`all` to stack them"), (["A", 1], "given twice"), (["A", "Notes"], "no column")):
        with pytest.raises(gb.DataError, match=message):
            read(raw, MASTERY, sheet=sheet)


def test_each_row_knows_its_file(tmp_path, saved):
    (tmp_path / "late").mkdir()
    paths = [saved("correct,total\n1,2\n", name) for name in ("a.csv", "b.csv", "late/b.csv")]
    wanted = wanted_by(BY_SHEET.replace("sheet", "file"))
    assert plain(load(paths, wanted))["file"] == ["a.csv", *map(str, paths[1:])]
    assert plain(load(saved("file,correct,total\nown,1,2\n"), wanted))["file"] == ["own"]


def rewritten(path, *changes):
    source = zipfile.ZipFile(path)
    with zipfile.ZipFile(raw := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            xml = source.read(name)
            for old, new in changes:
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    return raw.getvalue()


@pytest.mark.parametrize("value", [b"<v>0</v>", b"<v></v>", b"<v/>", b"<v />", b""])
def test_a_formula_that_was_never_calculated_is_refused(read, workbook, value):
    path = workbook(Data=[[*HEADER, "a", "b", "unused"], ["Ani", "=E4+F4", 20, 9, 8, "=1"]])
    with pytest.raises(gb.DataError, match=r"row 4 \(Ani\): the cell in column `correct` .* never calculated"):
        read(rewritten(path, (b"</f><v>0</v>", b"</f>" + value)), MASTERY)


def test_such_a_formula_is_no_label_and_no_fault_where_it_is_not_read(read, workbook):
    path = workbook(Data=[[*HEADER, "y"], ['="Ani"', "=1", 20, 5]])
    assert plain(read(path, MEAN)) == {"y": [5]}
    with pytest.raises(gb.DataError, match="`student` is a formula that was never calculated"):
        read(path, MASTERY)


def test_a_formula_whose_value_is_zero_is_read(read, workbook):
    def with_values(book):
        book.worksheets()[0].write_formula("B5", "=8+9", None, 17)

    assert plain(read(workbook(with_values, Data=[["y"], ["=1-1"]]), MEAN)) == {"y": [0, 17]}
    calculated = rewritten(workbook(Data=[["y"], ["=1-1"]]), (b' fullCalcOnLoad="1"', b""))
    assert plain(read(calculated, MEAN)) == {"y": [0]}


def test_an_open_document_formula_with_no_value_is_refused(read):
    cells = ["><text:p>y</text:p></table:table-cell>", 'table:formula="of:=1+1"/>']
    rows = "".join(f"<table:table-row><table:table-cell {cell}</table:table-row>" for cell in cells)
    with pytest.raises(gb.DataError, match="never calculated"):
        read(ods(f"<table:table>{rows}</table:table>"), MEAN)


def test_an_open_document_that_repeats_a_value_past_the_limit_is_refused(read):
    filled = ODS_PADDING.replace("/>", ' office:value-type="float" office:value="1"/>')
    with pytest.raises(gb.LimitError, match="1,048,000 rows and 16,384 columns"):
        read(ods(f"<table:table>{filled}</table:table>"), MEAN)
