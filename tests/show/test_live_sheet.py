import math
import re
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import gridbayes as gb
from gridbayes.cli import run

SHEET = "xl/worksheets/sheet1.xml"
TEST = {"sick": 0.9, "healthy": 0.05}


def saved(table, path):
    table.save(path)
    return pl.read_excel(path, sheet_name="Bayes table").head(len(table))


def numbers(column):
    return [float(cell) for cell in column]


def formulas(path):
    with zipfile.ZipFile(path) as book:
        return dict(re.findall(r'<c r="(\w+)"[^>]*><f>(.*?)</f>', book.read(SHEET).decode()))


def test_a_table_is_formulas_over_its_prior_and_likelihood(tmp_path):
    path = tmp_path / "table.xlsx"
    assert run(["table", "--prior", "sick=1%,healthy=99%", "--likelihood", "0.9,0.05", "--output", str(path)]) == 0
    assert formulas(path) == {
        **{f"D{row}": f"B{row}*C{row}" for row in (2, 3)},
        **{f"E{row}": f"D{row}/D$4" for row in (2, 3)},
        **{f"{column}4": f"SUM({column}$2:{column}$3)" for column in "BDE"},
    }
    assert pl.read_excel(path).head(3).to_dict(as_series=False) == {
        "hypothesis": ["sick", "healthy", "sum"],
        "prior": [0.01, 0.99, 1],
        "likelihood": [0.9, 0.05, None],
        "prior × likelihood": pytest.approx([0.009, 0.0495, 0.0585], rel=1e-14),
        "posterior": pytest.approx([2 / 13, 11 / 13, 1], rel=1e-14),
    }
    assert "posterior_error" in pl.read_excel(path, sheet_name="As computed").columns


def test_updates_stand_side_by_side(tmp_path):
    sheet = saved(gb.table([1, 99], TEST).update(TEST), tmp_path / "table.xlsx")
    assert sheet["posterior 1"][0] == pytest.approx(2 / 13, rel=1e-14)
    assert sheet["posterior 2"][0] == pytest.approx(36 / 47, rel=1e-14)


def test_a_model_of_two_parameters_has_a_column_for_each(tmp_path):
    posterior = gb.fit("n ~ choice([3, 9]); p ~ choice([0.25, 0.5]); y ~ binomial(n, p)", {"y": 4})
    sheet = saved(posterior.table(), tmp_path / "table.xlsx")
    likelihood = stats.binom.pmf(4, numbers(sheet["n"]), numbers(sheet["p"]))
    assert sheet["posterior"].to_list() == pytest.approx(likelihood / likelihood.sum(), rel=1e-12)


def beyond_a_double():
    """The first update leaves the second hypothesis at exp(-1000), and the next one brings it back."""
    first = gb.table([0.25, 0.25, 0.5, 0], log_likelihood=[-2000, -3000, -math.inf, 0])
    return first.update(log_likelihood=[-1001, 0, 0, 0])


def test_tiny_likelihoods_are_worked_in_logs(tmp_path):
    sheet = saved(beyond_a_double(), tmp_path / "table.xlsx")
    assert sheet["posterior 1"].to_list() == [1, 0, 0, 0]
    assert sheet["posterior 2"].to_list() == pytest.approx([*special.softmax([-1, 0]), 0, 0], rel=1e-12)


@pytest.mark.system("soffice")
def test_a_spreadsheet_follows_a_changed_prior(tmp_path):
    tables = {"plain": gb.table([1, 99], TEST).update(TEST), "logs": beyond_a_double()}
    for name, table in tables.items():
        table.save(tmp_path / "saved.xlsx")
        with zipfile.ZipFile(tmp_path / "saved.xlsx") as old, zipfile.ZipFile(tmp_path / f"{name}.xlsx", "w") as new:
            # With their stored values gone, the formulas have to be worked out.
            sheet = re.sub("</f><v>.*?</v>", "</f>", old.read(SHEET).decode())
            sheet = re.sub('(<c r="B2"[^>]*><v>)[^<]*', r"\g<1>3", sheet)
            for part in old.namelist():
                new.writestr(part, sheet if part == SHEET else old.read(part))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", "plain.xlsx", "logs.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    weights = {"plain": [3 * 0.9**2, 0.99 * 0.05**2], "logs": [3 / math.e, 0.25, 0, 0]}
    for name, expected in weights.items():
        found = pl.read_csv(tmp_path / f"{name}.csv", infer_schema=False, encoding="utf8-lossy")["posterior 2"]
        assert numbers(found[: len(expected)]) == pytest.approx(np.array(expected) / sum(expected), rel=1e-9)
