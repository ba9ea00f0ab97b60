"""Polars in a forked process.

A fork copies none of its parent's threads, so Polars would wait for them for ever. Such a process hands the work to a
new interpreter.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SERVE = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments, keywords = pickle.load(sys.stdin.buffer)
answer, sys.stdout = sys.stdout.buffer, sys.stderr
try:
    outcome = function(*arguments, **keywords), None
except Exception as error:
    outcome = None, error
pickle.dump(outcome, answer)
"""

_polars_is_inherited = False


def polars_would_hang() -> bool:
    return _polars_is_inherited


def fork_safe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function that uses Polars answer in a forked process. Its arguments and its result must pickle."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not polars_would_hang():
            return function(*arguments, **keywords)
        import pickle
        import subprocess

        from gridbayes.errors import LimitError

        request = pickle.dumps(sys.path) + pickle.dumps((call, arguments, keywords))
        done = subprocess.run([sys.executable, "-P", "-c", _SERVE], input=request, stdout=subprocess.PIPE)
        if done.returncode:
            raise LimitError(
                f"Polars cannot run in a forked process, and a new one ended with status {done.returncode}. "
                'Start the workers with multiprocessing.get_context("spawn").'
            )
        result, error = pickle.loads(done.stdout)
        if error is not None:
            raise error
        return cast(Result, result)

    return call


def _after_fork() -> None:
    global _polars_is_inherited
    _polars_is_inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# A worker that is the first to import this package has missed its own fork.
_workers = sys.modules.get("multiprocessing")
if _workers and _workers.parent_process() and _workers.get_start_method(allow_none=True) == "fork":
    _after_fork()
