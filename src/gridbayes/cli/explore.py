"""`gridbayes explore`."""

import csv
import io
import logging
import secrets
import signal
import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from itertools import zip_longest
from threading import Thread
from typing import TYPE_CHECKING

from gridbayes.cli import values
from gridbayes.cli.console import tell
from gridbayes.cli.options import add_model, add_reading
from gridbayes.data import Dataset, load
from gridbayes.errors import GridBayesError, LimitError, QueryError
from gridbayes.explorer.examples import ready_made_state
from gridbayes.explorer.state import MOST_CHARACTERS, State
from gridbayes.model.outline import outline_of
from gridbayes.model.texts import ready_made, source_of

if TYPE_CHECKING:
    from socket import socket

USAGE = "gridbayes explore [MODEL [DATA ...]] [options]"
EXAMPLES = """\
  gridbayes explore
  gridbayes explore "theta ~ beta(2, 2); y ~ binomial(n, theta)" y=17 n=20 --ask "theta > 0.75"
  gridbayes explore mastery gradebook.csv
"""
# Everyone's page is at the same address where possible, so that a link works for whoever it is sent to.
USUAL_PORT = 8763


def add_options(parser: ArgumentParser) -> None:
    add_model(parser, "?")
    add = parser.add_argument_group("the page").add_argument
    add("--ask", metavar="QUESTION", action="append", default=[], help="a question to start with; repeatable")
    add("--port", metavar="N", type=int, help=f"default {USUAL_PORT}, or another if that is busy; 0 is any free port")
    add("--no-browser", action="store_true", help="print the address, and do not open it")
    add_reading(parser)


def run(options: Namespace) -> None:
    from gridbayes.explorer.app import create_app
    from gridbayes.explorer.server import HOST, server_of
    from gridbayes.explorer.turns import Turns

    turns, opening, key = Turns(), _opening(options), secrets.token_urlsafe(16)
    listener = _listener(options.port)
    server = server_of(create_app(turns, {key: opening} if opening else {}), listener)
    address = f"http://{HOST}:{listener.getsockname()[1]}/" + (f"#key={key}" if opening else "")
    # Its remarks on queues and threads are for those who run public servers.
    logging.getLogger("waitress").setLevel(logging.ERROR)

    def stop(*_: object) -> None:
        turns.close()
        sys.exit(0)

    signal.signal(signal.SIGINT, stop)
    print(f"The page is at {address}\nPress Ctrl-C to stop.", flush=True)
    if not options.no_browser:
        # A browser in a terminal does not return until it is closed.
        Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.run()


def _listener(port: int | None) -> "socket":
    from gridbayes.explorer.server import listen

    if port is not None:
        if port not in range(2**16):
            raise QueryError(f"--port is {port}. Give a number from 1 to 65535, or 0 for any free port.")
        return listen(port)
    try:
        return listen(USUAL_PORT)
    except GridBayesError:
        tell("note", f"Port {USUAL_PORT} is busy, so the page is on another.")
        return listen(0)


def _opening(options: Namespace) -> State | None:
    """Return what the page starts with. Files are read here, once, and the page holds their values as text."""
    files, typed = values.data_of(options)
    if options.model is None:
        values.refuse_options(options, ("ask",), "needs a model")
        return None
    source, ask = source_of(values.model_of(options.model)), "\n".join(options.ask)
    if source.name in ready_made() and not options.data:
        return ready_made_state(source.name)._replace(ask=ask)
    lines = [
        f"{_spelt(name)} = {cells if isinstance(cells, str) else ', '.join(cells)}" for name, cells in typed.items()
    ]
    if files:
        dataset = load(files, outline_of(source).wanted)
        for note in dataset.notes:
            tell("note", note)
        lines += _as_lines(dataset)
    state = State(source.text.strip(), "\n".join(lines), ask, decimal="." if files else "")
    state.check_size()
    return state


def _as_lines(dataset: Dataset) -> list[str]:
    """Return a line for each single value, and a table of the columns."""
    if not dataset.columns:
        raise QueryError("The model uses no column of the data. Check its names against the headers.")
    if sum(column.values.size for column in dataset.columns.values()) > MOST_CHARACTERS["data"]:
        raise LimitError("This is more data than the page takes. Use `gridbayes fit`.")
    lines, columns = [], []
    for name, column in dataset.columns.items():
        labels, values = column.labels, dataset.as_given(name).ravel().tolist()
        cells = [labels[int(x)] if labels else repr(x).removesuffix(".0") for x in values]
        if column.values.ndim:
            columns.append([name, *cells])
        else:
            lines.append(f"{_spelt(name)} = {cells[0]}")
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(zip_longest(*columns))
    return [*lines, table.getvalue().rstrip("\n")]


def _spelt(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
