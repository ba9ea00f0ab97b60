"""Percentages, marks and dates, and the refusal of bad cells."""

import pytest

import gridbayes as gb
from gridbayes.data import load
from tests.data.reading import LINE, MASTERY, MEAN, ONE_RATE, plain, said, wanted_by

BY_DAY = "m[x] ~ flat(); y ~ normal(m[x], 1)"


@pytest.fixture(params=["file", "memory"])
def columns(request, read):
    def columns(model, **given):
        if request.param == "memory":
            return load(given, wanted_by(model))
        return read("\n".join("\t".join(map(str, row)) for row in [given, *zip(*given.values(), strict=True)]), model)

    return columns


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (ONE_RATE, {"correct": ["3", "100%"], "total": [9, 9]}, "`100%` in column `correct` is a percentage"),
        (ONE_RATE, {"correct": [1], "total": ["100%"]}, "`100%` in column `total` is a percentage"),
        ("r ~ gamma(1, 1); y ~ poisson(r)", {"y": ["200%"]}, "needs a count"),
        (MEAN, {"y": ["85%", "90", "80%"]}, "`90` in column `y` has no `%`"),
        (MEAN, {"y": ["85", "90%", "80"]}, "`90%` in column `y` is a percentage, unlike"),
        (MEAN, {"y": ["7 / 10"]}, r"a mark out of a total.*binomial\(total, p\)"),
        (ONE_RATE, {"correct": ["7 / 10"], "total": [12]}, "out of 10, but `total` is 12"),
        (ONE_RATE, {"correct": ["7 / 10", "8"]}, "`total` has no value"),
        (ONE_RATE, {"correct": ["2026-07-10"], "total": [10]}, "is a date, where the model needs a count"),
        (LINE, {"x": ["2026-01-01", "soon"], "y": [1, 2]}, "`soon` in column `x` is not a date"),
        (LINE, {"x": ["2026-01-01", "2026-02-30"], "y": [1, 2]}, "`2026-02-30` in column `x` is not a date"),
        (LINE, {"x": ["2026-01-01", "5"], "y": [1, 2]}, "`2026-01-01` in column `x` is not a number"),
        (LINE, {"x": ["13/01/2026", "01/13/2026"], "y": [1, 2]}, "in another order than the rest|may be"),
        (LINE, {"x": ["26/09/07"], "y": [1]}, "may be 26 September 2007 or 7 September 2026"),
        (LINE, {"x": ["01/01/2026", "01/02/2026"], "y": [1, 2]}, "may be 1 February 2026 or 2 January 2026"),
        (BY_DAY, {"x": ["01/01/2026", "01/02/2026"], "y": [1, 2]}, "may be 1 February 2026 or 2 January 2026"),
    ],
)
def test_a_cell_with_two_meanings_is_refused(columns, model, given, message):
    with pytest.raises(gb.DataError, match=message):
        columns(model, **given)


@pytest.mark.parametrize(("first", "second"), [("85%", "90"), ("2026-01-01", "1")])
def test_stacked_tables_must_write_a_column_one_way(first, second):
    with pytest.raises(gb.DataError, match="Write it one way"):
        load([{"y": [first]}, {"y": [second]}], wanted_by(MEAN))


def test_a_mark_gives_its_total(columns):
    found = columns(ONE_RATE, correct=["7 / 10", "3/4", "1.00 of 2", "0 out of 5", "-- / 5"])
    assert plain(found) == {"correct": [7, 3, 1, 0], "total": [10, 4, 2, 5]}
    assert plain(columns(ONE_RATE, correct=["7/10", "8"], total=["", 9])) == {"correct": [7, 8], "total": [10, 9]}


def test_a_single_total_must_agree_with_the_marks(saved):
    path = saved("correct\n7/10\n2/10\n")
    for data in ([path, {"total": 10}], {"correct": "9 / 20"}, {"correct": ["7/10", "2/10"], "total": 10}):
        assert gb.fit(ONE_RATE, data)["theta"].mean() == pytest.approx(10 / 22)
    with pytest.raises(gb.DataError, match=r"`total` is 12, but .* row 2 is out of 10"):
        gb.fit(ONE_RATE, [path, {"total": 12}])


@pytest.mark.parametrize(("how", "expected"), [("down", [7, 6, 5]), ("nearest", [8, 6, 5]), ("up", [8, 7, 5])])
def test_part_marks_are_refused_with_a_way_to_round_them(read, saved, how, expected):
    path = saved("student;correct\nAni;7,5 / 10\nBudi;6,25 / 10\nCho;5 / 10\n")
    with pytest.raises(gb.DataError, match=r"row 2 \(Ani\), `correct` is 7.5.*--part-marks"):
        gb.fit(MASTERY, path)
    rounded = read(path, MASTERY, part_marks=how)
    assert plain(rounded)["correct"] == expected
    assert "such rows: 2" in said(rounded)


@pytest.mark.parametrize(
    "days",
    [
        ("2026-09-07", "2026-09-21"),
        ("2026/9/7", "2026/09/21"),
        ("07/09/2026", "21/09/2026"),
        ("9/7/2026", "9/21/2026"),
        ("07-09-2026", "21-09-2026"),
        ("7.9.2026", "21.09.2026"),
        ("7 September 2026", "21-Sep-26"),
        ("Sep 7, 2026", "Monday, September 21st, 2026"),
        ("Senin, 7 September 2026", "21. Sept. 2026"),
        ("2026년 9월 7일", "2026. 9. 21."),
        ("2026-09-07 00:00:00", "2026-09-21T00:00:00Z"),
        ("7 September 2026 12:00 AM", "2026/09/21 0:00:00"),
    ],
)
def test_dates_are_days_since_the_first_and_labels_in_one_spelling(columns, days):
    as_days = columns(LINE, x=days[::-1], y=[1, 2])
    assert plain(as_days)["x"] == [14, 0]
    assert "days since 2026-09-07." in said(as_days)
    assert plain(columns(BY_DAY, x=days, y=[1, 2]))["x"] == ["2026-09-07", "2026-09-21"]


def test_times_and_zones_are_parts_of_a_day(columns):
    times = ["2026-09-07 06:00:00 UTC", "2026/09/07 7:00:00 PM GMT+7", "2026-09-08T01:00-05:00"]
    assert plain(columns(LINE, x=times, y=[1, 2, 4]))["x"] == [0, 0.25, 1]


def test_labels_that_are_not_all_dates_stay_as_typed(columns):
    for labels in (["1-2-10", "1-3-10"], ["1/2/2026", "later"], ["2026", "2027"], ["2025/2026", "2026/2027"]):
        assert plain(columns(BY_DAY, x=labels, y=[1, 2]))["x"] == labels


@pytest.mark.parametrize(("order", "days", "label"), [("dmy", 31, "2026-02-01"), ("mdy", 1, "2026-01-02")])
def test_an_option_settles_the_order_of_day_and_month(read, order, days, label):
    text = "x,y\n01/01/26,1\n01/02/26,2\n"
    assert plain(read(text, LINE, dates=order))["x"] == [0, days]
    assert plain(read(text, BY_DAY, dates=order))["x"][1] == label


def test_all_dates_of_a_fit_count_from_one_day():
    model = "mu ~ flat(); y ~ normal(mu * (end - start), 1)"
    spans = {"start": ["2026-01-01", "2026-01-05"], "end": "2026-01-11", "y": [20, 12]}
    assert gb.fit(model, spans)["mu"].mean() == pytest.approx(2)
    first = gb.fit(LINE, {"x": ["2026-01-10", "2026-01-12"], "y": [1, 5]})
    updated = first.update({"x": ["2026-01-09"], "y": [-1]})
    assert (updated["a"].mean(), updated["b"].mean()) == pytest.approx((1, 2))
    assert updated.predict("y", {"x": "20 Jan 2026"}).mean() == pytest.approx(21)


def test_dates_cannot_follow_plain_numbers():
    posterior = gb.fit(LINE, {"x": [0, 2], "y": [1, 5]})
    for attempt in (posterior.update, lambda new: posterior.predict("y", {"x": new["x"]})):
        with pytest.raises(gb.DataError, match="no day to count them from"):
            attempt({"x": ["2026-01-09"], "y": [1]})


def test_all_bad_cells_are_told_at_once(saved):
    first = saved("student,correct,total\nAni,x,9\nBudi,2,\nCho,3,nine\n", "a.csv")
    second = saved("student,correct,total\n,4,9\nEko,5%,9\n", "b.csv")
    with pytest.raises(gb.DataError) as refusal:
        gb.fit(MASTERY, [first, second])
    for place in (
        "a.csv, row 2 (Ani): `x`",
        "row 3 (Budi): `total` has no",
        "`nine`",
        "b.csv, row 2: `student`",
        "`5%`",
    ):
        assert place in str(refusal.value)
    with pytest.raises(gb.DataError, match=r"row 50: `x`.*\n950 more cells"):
        gb.fit(MEAN, {"y": ["x"] * 1000})
