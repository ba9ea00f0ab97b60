"""The summary of a model with groups: a row for each group."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridbayes.errors import LimitError, Refusal
from gridbayes.estimate import Estimates, Indices
from gridbayes.posterior.indirect import expected_loss
from gridbayes.posterior.marginal import equal_tails
from gridbayes.show.table import Table


@contextmanager
def _noted(notes: list[str]) -> Iterator[None]:
    """Turn a refusal of what is out of reach into a note, so that the rest of the summary still shows."""
    try:
        yield
    except LimitError as refusal:
        notes.append(Refusal(refusal.in_one_line()))


def group_table(
    posterior: Any,
    questions: Sequence[str],
    level: float = 0.95,
    hdi: bool = False,
    notes: Iterable[str] = (),
) -> Table:
    """Return columns for each question about every group. If there are several quantities, each has its name first.

    A group with no observed row keeps its place, and has no numbers.
    """
    groups, notes, tails = posterior.groups, list(notes), equal_tails(level)
    quantities = {question: posterior.model.quantity(question) for question in questions}
    several = sum(not quantity.is_event and quantity.labels is None for quantity in quantities.values()) > 1
    ends = (f"{100 * level:.10g}% HDI from", "to") if hdi else [f"{100 * tail:.10g}%" for tail in tails]
    columns: dict[str, Any] = {}
    headings, spreads = dict[str, str](), dict[str, Any]()
    for question, quantity in quantities.items():
        name = quantity.span.text
        if quantity.is_event or quantity.labels is not None:
            events = [question] if quantity.is_event else [f'{name} == "{label}"' for label in quantity.labels]
            with _noted(notes):
                columns |= {f"P({event.strip()})": posterior.prob(event) for event in events}
            continue
        if (loss := expected_loss(posterior, quantity)) is not None:
            columns[name] = loss
            continue
        marginal, prefix = posterior[question], f"{name} " * several
        with _noted(notes):
            mean, sd = map(Estimates, *marginal.moments)
            columns |= {prefix + "mean": mean, prefix + "sd": sd}
        with _noted(notes):
            low, high = marginal.hdi(level)[0] if hdi else marginal.interval(level)
            columns |= {prefix + "low": low, prefix + "high": high}
            headings |= {prefix + "low": prefix + ends[0], prefix + "high": prefix + ends[1]}
            spreads |= dict.fromkeys((prefix + "mean", prefix + "low", prefix + "high"), (high - low) / 4)
    labels, no_data = groups.labels, None
    if (roster := posterior.model.dataset.roster) is not None and roster.absent:
        labels, source = roster.in_order()
        no_data = source < 0
        columns = {name: _placed(column, source) for name, column in columns.items()}
        spreads = {name: np.asarray(spread)[source] for name, spread in spreads.items()}
    return Table(
        {groups.key + "_" * (groups.key in columns): np.fromiter(labels, object, len(labels)), **columns},
        notes=dict.fromkeys(notes),
        headings=headings,
        spreads=spreads,
        sources=posterior.model.dataset.sources,
        no_data=no_data,
    )


def _placed(column: Estimates, source: Indices) -> Estimates:
    return Estimates(*(np.where(source < 0, np.nan, np.asarray(x)[source]) for x in (column, column.error)))


def in_sentences(table: Table) -> list[str]:
    """Return the rows of an ordinary summary as notes, for a table that has no place for them."""
    header, body = table.layout()[:2]
    parts = ([f"{title} {cell}" for title, cell in zip(header[1:], row[1:], strict=True) if cell] for row in body)
    return [f"{row[0]}: {', '.join(cells)}." for row, cells in zip(body, parts, strict=True)]
