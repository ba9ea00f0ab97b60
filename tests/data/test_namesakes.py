import pandas as pd
import polars as pl
import pytest

import gridbayes as gb
from tests.data.reading import MASTERY

NAMES = ["Ani", "Budi", "Ani", "Cho"]
MARKS = {"correct": [1, 5, 9, 7], "total": [10] * 4}


def means(posterior):
    return dict(zip(posterior["theta"].labels, (12 * posterior["theta"].mean()).round(6).tolist(), strict=True))


@pytest.fixture(params=["csv", "parquet", "xlsx", "json", "mapping", "pandas", "polars"])
def table(request, tmp_path):
    def table(columns):
        if request.param in ("mapping", "pandas", "polars"):
            return {"mapping": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame}[request.param](columns)
        path = tmp_path / f"quiz.{request.param}"
        getattr(pl.DataFrame(columns), f"write_{request.param.replace('xlsx', 'excel')}")(path)
        return path

    return table


@pytest.mark.parametrize(
    ("header", "cells"),
    [("id", [1, 2, 3, 4]), ("Student ID", ["x1", "x2", "x3", "x4"]), ("class", ["7A", "7A", "7B", "7B"])],
)
def test_namesakes_are_told_apart(table, header, cells):
    posterior = gb.fit(MASTERY, table({"student": NAMES, header: cells, **MARKS}))
    assert means(posterior) == {f"Ani ({cells[0]})": 2, "Budi": 6, f"Ani ({cells[2]})": 10, "Cho": 8}
    assert f"`{header}` differs between the rows of `Ani`" in posterior.notes[0]


@pytest.mark.parametrize(
    "clues",
    [
        {"id": [1, 2, 1, 4]},
        {"id": ["001", "2", "1", "4"], "email": ["A@x.org", "b@x.org", "a@x.org", ""]},
        {"id": ["1", "2", "", "4"]},
        {"id": [1, 2, 1, 4], "class": ["7A", "7A", "7B", "7B"]},
        {"no": [1, 2, 3, 4], "week": [1, 1, 2, 2]},
    ],
)
def test_one_person_stays_one(clues):
    posterior = gb.fit(MASTERY, {"student": NAMES, **clues, **MARKS})
    assert (list(posterior["theta"].labels), posterior.notes) == (["Ani", "Budi", "Cho"], ())


def test_a_place_on_a_class_list_is_no_id():
    posterior = gb.fit(MASTERY, {"student": NAMES, "id": [1, 2, 1, 2], "class": ["7A", "7A", "7B", "7B"], **MARKS})
    assert list(posterior["theta"].labels) == ["Ani (7A)", "Budi", "Ani (7B)", "Cho"]


def test_groups_of_many_people_are_left_alone(tmp_path):
    data = {"school": ["a", "b", "a", "b"], "id": [1, 2, 3, 4], "class": list("wxyz"), **MARKS}
    posterior = gb.fit(MASTERY.replace("student", "school"), data)
    assert (list(posterior["theta"].labels), posterior.notes) == (["a", "b"], ())


def test_namesakes_get_a_handout_each(saved, tmp_path):
    path = saved("student,id,correct,total\nAni,501,13,97\nAni,502,41,89\nAni,503,,\n")
    pages = gb.fit(MASTERY, path).handouts(tmp_path / "pages")
    cells = {label: [f">{n}<" in page.read_text("utf-8") for n in (13, 41)] for label, page in pages.items()}
    assert cells == {"Ani (501)": [True, False], "Ani (502)": [False, True], "Ani (503)": [False, False]}


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        ("student", "id\nAni,1,2,1\nBudi,1,2,2\nAni,1,2,3\nBudi,1,2,4"),
        ("id", "class\n1,1,2,7A\n2,1,2,7A\n1,1,2,7B\n2,1,2,7B"),
        ("who", "id\nAni,1,2,1\nBudi,1,2,2\nAni,1,2,3\nCho,1,2,4"),
    ],
)
def test_where_it_is_in_doubt_that_is_said_and_no_handout_is_written(saved, tmp_path, key, rows):
    path, model = saved(f"{key},correct,total,{rows}"), MASTERY.replace("student", key)
    posterior = gb.fit(model, path)
    assert "--namesakes" in posterior.notes[0]
    with pytest.raises(gb.DataError, match="several people"):
        posterior.handouts(tmp_path / "pages")
    assert len(gb.fit(model, gb.File(path, namesakes="split")).groups) == 4
    merged = gb.fit(model, gb.File(path, namesakes="merge"))
    assert (len(merged.groups), merged.notes, merged.model.dataset.roster.in_doubt) == (
        len(posterior.groups),
        (),
        False,
    )


def test_namesakes_are_found_across_files_and_updates(saved):
    first = saved("student,ID,correct,total\nAni,1,1,10\nBudi,2,5,10\n", "a.csv")
    second = saved("student,id,correct,total\nAni,3,9,10\n", "b.csv")
    for posterior in (gb.fit(MASTERY, [first, second]), gb.fit(MASTERY, first).update(second)):
        assert means(posterior) == {"Ani (1)": 2, "Budi": 6, "Ani (3)": 10}
        again = posterior.update({"student": ["Ani"], "id": [3], "correct": [1], "total": [2]})
        assert again["theta['Ani (3)']"].mean() == pytest.approx(11 / 14)


def test_a_name_on_the_lists_of_two_classes_is_in_doubt(saved):
    lists = {"7A.csv": ["Ani", "Budi", "Cho"], "7B.csv": ["Ani", "Dewi", "Eko"]}
    paths = [
        saved(pl.DataFrame({"student": x, "correct": 1, "total": 2}).write_csv(), name) for name, x in lists.items()
    ]
    assert "mostly different people share `Ani`" in gb.fit(MASTERY, paths).notes[0]
    labels = gb.fit(MASTERY, [gb.File(path, namesakes="split") for path in paths])["theta"].labels
    assert [label for label in labels if "Ani" in label] == ["Ani (7A.csv)", "Ani (7B.csv)"]


def test_a_namesake_in_the_last_row_of_a_long_file_is_found(read):
    dataset = read("student,id,correct,total\n" + "Ani,1,1,2\nBudi,2,1,2\n" * 40_000 + "Ani,3,1,2\n", MASTERY)
    assert list(dataset.columns["student"].labels) == ["Ani (1)", "Budi", "Ani (3)"]
