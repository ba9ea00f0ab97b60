"""The summary table."""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING

from gridbayes.algebra.node import Node
from gridbayes.errors import LimitError, Refusal, UndefinedError
from gridbayes.estimate import EPSILON, Estimate
from gridbayes.model.bound import Quantity
from gridbayes.posterior.accuracy import Answer
from gridbayes.posterior.circular import along_a_line
from gridbayes.posterior.marginal import Marginal, equal_tails
from gridbayes.show.columns import Cell
from gridbayes.show.digits import format_number
from gridbayes.show.table import Layout, Table

if TYPE_CHECKING:
    from gridbayes.posterior.posterior import Posterior

STATISTICS = ("mean", "sd", "median", "mode", "low", "high")
COLUMNS = ("quantity", "grid", *STATISTICS, "probability", "value")
REFINED = "refined"

Row = dict[str, Cell]


def reported_names(posterior: "Posterior") -> list[str]:
    """Return those of the default questions that are formulas in the parameters."""
    return [text for text in default_questions(posterior) if posterior.model.quantity(text).indirect is None]


def default_questions(posterior: "Posterior") -> list[str]:
    """Return the parameters, the derived names that are there only to be looked at, and the model's questions."""
    structure = posterior.model.structure
    outline, values = structure.outline, structure.values
    derived = [(name, values[name]) for name in outline.definitions if name not in outline.mentions]
    shown = [name for name, x in derived if isinstance(x, Node) and x.free and not x.columns]
    return list(dict.fromkeys([*posterior.parameters, *shown, *outline.questions]))


def summarise(
    posterior: "Posterior", questions: Sequence[str], level: float = 0.95, hdi: bool = False, notes: Iterable[str] = ()
) -> Table:
    notes = list(notes)
    return _table(posterior, _rows(posterior, questions, level, hdi, notes), level, hdi, notes)


def compare_methods(
    grids: Sequence[tuple[str, "Posterior"]],
    refined: "Posterior",
    questions: Sequence[str],
    level: float = 0.95,
    hdi: bool = False,
    notes: Iterable[str] = (),
) -> Table:
    """Return a summary in which each quantity has a row for each named fixed grid, and then its refined row.

    A prediction has only the last, since it is never worked out on a fixed grid.
    """
    notes = list(notes)
    direct = [question for question in questions if refined.model.quantity(question).indirect is None]
    on_grids = [row | {"grid": name} for name, grid in grids for row in _rows(grid, direct, level, hdi, [])]
    rows: list[Row] = []
    for exact in _rows(refined, questions, level, hdi, notes):
        rows += [*(row for row in on_grids if row["quantity"] == exact["quantity"]), exact | {"grid": REFINED}]
    notes.append("A fixed grid's numbers are shown as computed. Only the refined rows are right to every digit.")
    return _table(refined, rows, level, hdi, notes, _AsComputed)


class _AsComputed(Table):
    """A table that prints a fixed grid's numbers to the usual digits, though they carry their real errors."""

    def layout(self, *, abridge: bool = False) -> Layout:
        def unrounded(cell: Cell, grid: str) -> Cell:
            return Estimate(cell, EPSILON * abs(cell)) if isinstance(cell, Estimate) and grid != REFINED else cell

        shown = copy(self)
        shown._columns = {name: tuple(map(unrounded, self[name], self["grid"])) for name in self}
        return Table.layout(shown, abridge=abridge)


def _rows(posterior: "Posterior", questions: Sequence[str], level: float, hdi: bool, notes: list[str]) -> list[Row]:
    tails = equal_tails(level)
    rows: list[Row] = []
    for name, (question, quantity) in _by_name(posterior, questions).items():
        if quantity.is_event:
            rows.append({"quantity": name, "probability": _attempt(notes, posterior.prob, question)})
        elif quantity.labels is not None:
            chances = posterior[question].pdf(list(quantity.labels))
            rows += [
                {"quantity": f'{quantity.span.text} == "{label}"', "probability": chances[k]}
                for k, label in enumerate(quantity.labels)
            ]
        else:
            rows.append({"quantity": name, **_statistics(posterior[question], tails, level if hdi else None, notes)})
            if quantity.indirect and quantity.indirect.about.lower().startswith("von_mises"):
                notes.append(along_a_line(name))
    if not rows:
        rows.append({"quantity": "log evidence", "value": posterior.log_evidence})
    return rows


def _by_name(posterior: "Posterior", questions: Sequence[str]) -> dict[str, tuple[str, Quantity]]:
    """Return each question once, under the name that its row has. A name is the same with or without backticks."""
    named, has_name = dict[str, tuple[str, Quantity]](), posterior.model.structure.has_name
    for question in questions:
        text = (quantity := posterior.model.quantity(question)).span.text
        named.setdefault(next(filter(has_name, (question, text.strip("`"))), text), (question, quantity))
    return named


def _table(
    posterior: "Posterior", rows: list[Row], level: float, hdi: bool, notes: list[str], kind: type[Table] = Table
) -> Table:
    used = [name for name in COLUMNS if any(name in row for row in rows)]
    tails, percent = equal_tails(level), f"{100 * level:.10g}%"
    headings = {"low": f"{100 * tails[0]:.10g}%", "high": f"{100 * tails[1]:.10g}%"}
    spreads = [_width(row) for row in rows]
    return kind(
        {name: [row.get(name) for row in rows] for name in used},
        notes=dict.fromkeys(notes),
        headings={"low": f"{percent} HDI from", "high": "to"} if hdi else headings,
        spreads={name: spreads for name in used if name in STATISTICS and name != "sd"},
        sources=posterior.model.dataset.sources,
    )


def _statistics(marginal: Marginal, tails: list[float], hdi_level: float | None, notes: list[str]) -> Row:
    row: Row = {name: _attempt(notes, getattr(marginal, name)) for name in ("mean", "sd")}
    if row["sd"] == 0:  # It is certain, and has no density to search.
        row["mode"] = row["mean"]
    # A continuous prediction's mode is costly, and is often a spike of next to no mass.
    elif getattr(marginal, "has_telling_mode", True):
        row["mode"] = _attempt(notes, marginal.mode)
        if isinstance(row["mode"], Estimate) and marginal.has_several_modes:
            notes.append(f"`{marginal.name}` has several modes of equal height. The lowest is shown.")
    levels = {"median": 0.5} if hdi_level else {"median": 0.5, "low": tails[0], "high": tails[1]}
    try:
        row |= zip(levels, marginal.quantile(list(levels.values())), strict=True)
    except LimitError:
        row |= {name: _attempt(notes, marginal.quantile, level) for name, level in levels.items()}
    if hdi_level:
        pieces = _attempt(notes, marginal.hdi, hdi_level)
        row["low"], row["high"] = (pieces[0][0], pieces[-1][1]) if isinstance(pieces, list) else (pieces, pieces)
        if isinstance(pieces, list) and len(pieces) > 1:
            shown = ", ".join(f"{format_number(low)} to {format_number(high)}" for low, high in pieces[:8])
            notes.append(
                f"The highest-density region of `{marginal.name}` has {len(pieces)} pieces, and the table shows only "
                f"its outer ends: {shown}{', ...' * (len(pieces) > 8)}."
            )
    return row


def _attempt(notes: list[str], ask: Callable[..., Answer], *arguments: object) -> Answer | float | None:
    try:
        return ask(*arguments)
    except UndefinedError:
        return math.nan
    except LimitError as error:
        notes.append(Refusal(error.in_one_line()))
        return None


def _width(row: Row) -> float:
    low, high = row.get("low"), row.get("high")
    return (high - low) / 4 if isinstance(low, float) and isinstance(high, float) else math.nan
