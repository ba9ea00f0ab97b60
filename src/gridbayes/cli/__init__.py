"""The `gridbayes` command: arguments to calls, and no statistics."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from gridbayes.cli.console import tell
from gridbayes.errors import GridBayesError, IncompleteError

REFUSED, INCOMPLETE = 2, 3
# As a shell reports SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main() -> int:
    """Run the command as a process of its own."""
    # Looking for garbage while modules load, and again at exit, would take a fifth of a small fit's time.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    return status


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return its exit status."""
    try:
        # NumPy loads from here on, and Ctrl-C must be quiet while it does.
        from gridbayes.cli.arguments import parse

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            options = parse(arguments)
        finally:
            sys.stdout.flush()  # Left until Python exits, `--help` into a closed pipe would end with a complaint.
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: tell("warning", str(message))
            options.run(options)
    except GridBayesError as error:
        tell("error", str(error))
        return INCOMPLETE if isinstance(error, IncompleteError) else REFUSED
    except MemoryError:
        tell("error", "There is not enough memory for this job. Use less data, or a smaller grid.")
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python flushes standard output once more as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        tell("error", f"The results cannot be written: {error}.")
        return REFUSED
    return 0
