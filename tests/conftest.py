import shutil

import pytest


def pytest_runtest_setup(item):
    """Skip a test that is marked `system` with a program that is not installed."""
    for mark in item.iter_markers("system"):
        if missing := [program for program in mark.args if not shutil.which(program)]:
            pytest.skip(f"needs {' and '.join(missing)}")
