"""Rows that are not data."""

import pytest

import gridbayes as gb
from tests.data.reading import MASTERY, ONE_RATE, plain, said

HEADER, FIRST, SECOND = "student,correct,total\n", "Ani,3,10\nBudi,8,10\n", "Cho,5,10\nDewi,9,10\nEko,6,10\n"
CORRECT = [3, 8, 5, 9, 6]


@pytest.mark.parametrize("model", [MASTERY, ONE_RATE])
@pytest.mark.parametrize(
    ("rows", "word"),
    [
        (f"Total,31,50\n{FIRST}{SECOND}", "Total"),
        (f"TOTAL:,31,\n\n{FIRST}{SECOND}", "TOTAL:"),
        (f"{FIRST}Subtotal,11,20\n{SECOND}", "Subtotal"),
        (f"{FIRST}Sub-total,11,20\n{SECOND}Sub-total,20,30\nGrand total,31,50\n", "Grand total"),
        (f"{FIRST}Total,11,20\n{SECOND}Total,20,30\n", "Total"),
        (f"{FIRST}Total 7A,11,20\n{SECOND}7B total,20,30\n", "7B total"),
        (f"{FIRST}Average,5.5,10\n{SECOND}Average,6.67,10\n", "Average"),
        (f"{FIRST}{SECOND}Overall average,6.2,10\n", "Overall average"),
        (f"Class mean,6,\n{FIRST}{SECOND}", "Class mean"),
        (f"{FIRST}{SECOND}Rata-rata,6,10\n", "Rata-rata"),
        (f"{FIRST}{SECOND}Total,,\n", "Total"),
        (f"{FIRST}{SECOND}Mean,6.2,10\nMedian,6,10\nMin,3,10\nMax,9,10\nSD,2.39,0\n", "Max"),
        (f"    Points Possible,10,10\n{FIRST}{SECOND}", "Points Possible"),
        (f"{FIRST}{HEADER}{SECOND}", "student"),
    ],
)
def test_a_row_that_is_not_data_is_left_out_and_named(read, model, rows, word):
    dataset = read(HEADER + rows, model)
    assert plain(dataset)["correct"] == CORRECT
    assert f"({word})" in said(dataset)


@pytest.mark.parametrize("name", ["Max", "Min", "Soma", "Sok Mean", "Total Recall"])
@pytest.mark.parametrize("foot", ["", "Total,40,60\n"])
def test_a_name_that_is_also_such_a_word_is_data(read, name, foot):
    assert plain(read(f"{HEADER}{FIRST}{SECOND}{name},9,10\n{foot}", MASTERY))["correct"] == [*CORRECT, 9]


@pytest.mark.parametrize(
    "rows",
    [
        "poor,1,9,\naverage,2,9,\ngood,3,9,\n",
        "total,1,9,\npartial,2,9,\ntotal,3,9,\n",
        "Ani,1,9,\nBudi,3,9,\nCho,2,9,average\n",
    ],
)
def test_a_category_or_a_remark_is_data(read, rows):
    assert sorted(plain(read(f"kind,correct,total,remark\n{rows}", ONE_RATE))["correct"]) == [1, 2, 3]


@pytest.mark.parametrize("model", [MASTERY, ONE_RATE])
@pytest.mark.parametrize(
    "rows",
    [
        f"Total,30,40\n{FIRST}",
        f"{FIRST}Total,9,9\n{SECOND}",
        f"{FIRST}Average,8,10\n",
        f"{FIRST}Total,9,9\n{SECOND}Total,20,30\n",
    ],
)
def test_a_summary_that_does_not_add_up_is_refused(read, model, rows):
    with pytest.raises(gb.DataError, match=r"row \d \((Total|Average)\) is named as"):
        read(HEADER + rows, model)


def test_subtotals_are_found_throughout_a_long_file(read):
    dataset = read(HEADER + ("Ani,1,2\n" * 3000 + "Subtotal,3000,6000\n") * 5, ONE_RATE)
    assert plain(dataset)["correct"] == [1] * 15_000


@pytest.mark.parametrize("word", ["TOTAL", " Grand\u00a0total ", "Итого"])
def test_a_total_below_a_long_file_is_found_however_it_is_typed(read, word):
    dataset = read(HEADER + "Ani,1,2\n" * 12_000 + f"{word},12000,24000\n", MASTERY)
    assert plain(dataset)["correct"] == [1] * 12_000


def test_categories_throughout_a_long_file_are_data(read):
    dataset = read(HEADER + "poor,1,9\naverage,2,9\ngood,5,9\ntotal,7,9\n" * 6000, MASTERY)
    assert (plain(dataset)["correct"], dataset.notes) == ([1, 2, 5, 7] * 6000, ())
