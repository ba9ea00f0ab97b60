import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system has no fork.")

PROGRAM = """
import multiprocessing, signal, warnings
import polars as pl

warnings.simplefilter("ignore", DeprecationWarning)
MODEL = "theta[student] ~ beta(1, 1); correct ~ binomial(total, theta[student])"
frame = pl.DataFrame({"student": ["Ani", "Budi"], "correct": [1, 2], "total": [2, 2]})
frame.write_csv("a.csv")
frame.write_parquet("b.parquet")
open("bad.csv", "w").write("student,correct,total\\nAni,x,2\\n")
inherited = None
PARENT

def work(_):
    signal.alarm(300)  # A worker that hangs would outlive the test.
    import gridbayes as gb

    posterior = (inherited or gb.fit(MODEL, "a.csv")).update(["b.parquet", frame])
    posterior.summary().save("out.parquet")
    gb.Table({"x": list(range(6000))}).save("out.csv")
    try:
        gb.fit(MODEL, "bad.csv")
    except gb.DataError as error:
        return inherited or posterior, posterior["theta"].mean().round(6).tolist(), str(error)[:20]

with multiprocessing.get_context("fork").Pool(1) as pool:
    ((posterior, *rest),) = pool.map_async(work, [0]).get(300)
print(list(posterior["theta"].labels), *rest, pl.read_parquet("out.parquet").height, pl.read_csv("out.csv").height)
"""


@pytest.mark.parametrize(
    "parent", ["import gridbayes as gb; inherited = gb.fit(MODEL, 'a.csv')", "pl.read_csv('a.csv')"]
)
def test_a_forked_worker_answers_after_its_parent_has_used_polars(tmp_path, parent):
    program = PROGRAM.replace("PARENT", parent)
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "['Ani', 'Budi'] [0.5, 0.875] bad.csv, row 2 (Ani) 2 6000\n", done.stderr
