"""A prediction as a table or a picture."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.errors import LimitError, QueryError, Refusal
from gridbayes.estimate import Array, Estimates, Indices
from gridbayes.posterior.circular import along_a_line
from gridbayes.posterior.laws.quantiles import quantiles
from gridbayes.posterior.marginal import equal_tails
from gridbayes.posterior.prediction import counts
from gridbayes.posterior.prediction.conditions import Condition
from gridbayes.posterior.prediction.continuous import Sketched
from gridbayes.posterior.prediction.predictive import Predictive
from gridbayes.posterior.prediction.rules import PICTURE, ROUGH
from gridbayes.show.columns import column_texts
from gridbayes.show.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gridbayes.posterior.prediction.prediction import Prediction

POINTS, MOST_BARS = 121, 300


def cells_of(labels: Iterable[str] | None, values: Array | Indices) -> Any:
    """Return numbers as they are, and codes as their labels."""
    return values if labels is None else np.array(list(labels), dtype=object)[values.astype(np.intp)]


def rows_of(predictive: Predictive) -> dict[str, Any]:
    """Return the columns that tell the rows apart: the group, and whatever else is read row by row."""
    subject, columns = predictive.subject, dict[str, Any]()
    if predictive.group is not None:
        groups = predictive.posterior.groups
        columns[groups.key] = cells_of(groups.labels, predictive.group)
    for name in (*subject.given.columns, *subject.columns):
        if name not in columns:
            column = subject.inputs.columns[name]
            columns[name] = cells_of(column.labels, np.broadcast_to(column.values, predictive.size_in_rows))
    return columns


def table_of(prediction: "Prediction", conditions: Sequence[str], level: float, hdi: bool) -> Table:
    predictive, tails, notes = prediction._predictive, equal_tails(level), list[str]()
    found: dict[str, Estimates] = {}

    def as_rows(answer: Any) -> Estimates:
        return Estimates(np.ravel(answer), np.ravel(answer.error))

    if (labels := predictive.subject.drawn.labels) is not None:
        found |= {f"P({label})": as_rows(prediction.pdf(label)) for label in labels}
    else:
        try:
            found["mean"], found["sd"] = map(Estimates, *prediction.moments)
        except LimitError as refusal:
            notes.append(Refusal(refusal.in_one_line()))
        marks = prediction.quantile([0.5] if hdi else [0.5, *tails])
        pieces = prediction.hdi(level) if hdi else [(marks[..., 1], marks[..., 2])]
        found |= {"median": as_rows(marks[..., 0]), "low": as_rows(pieces[0][0]), "high": as_rows(pieces[-1][1])}
        if predictive.subject.drawn.family == "von_mises":
            notes.append(along_a_line(prediction.name))
        if len(pieces) > 1:
            notes.append(f"The highest-density region has {len(pieces)} pieces. The table shows only its outer ends.")
        if np.isnan(found.get("sd", 0.0)).any():
            notes.append("A mean or sd that is undefined does not exist, because of a very heavy tail.")
    found |= {f"P({condition})": as_rows(prediction.prob(condition)) for condition in conditions}
    ends = (f"{100 * level:.10g}% HDI from", "to") if hdi else [f"{100 * tail:.10g}%" for tail in tails]
    rows = rows_of(predictive) or {"quantity": [prediction.name] * predictive.size_in_rows}
    spread = (found["high"] - found["low"]) / 4 if labels is None else np.nan
    return Table(
        {name + "_" * (name in found): column for name, column in rows.items()} | found,
        notes=notes,
        headings=dict(zip(("low", "high"), ends, strict=True)),
        spreads={name: spread for name in ("mean", "median", "low", "high") if name in found},
        sources=[*predictive.subject.model.dataset.sources, *predictive.subject.given.sources],
    )


def rough_quantiles(predictive: Predictive, member: Indices, levels: Sequence[float]) -> Array:
    """Return a row of quantiles for each member, exact enough to draw. One that cannot be placed is NaN."""
    owner, level = np.repeat(np.arange(len(member)), len(levels)), np.tile(levels, len(member))
    if not len(member):
        return np.empty((0, len(levels)))
    few = predictive.only(member)
    with few.averager.working("a picture"), few.aiming(PICTURE):
        value, error = (
            counts.quantiles(few, owner, level) if few.discrete else quantiles(Sketched(few, 1e-3), owner, level)
        )
    value, error = value.reshape(len(member), -1), error.reshape(len(member), -1)
    return np.where(error <= 0.2 * np.ptp(value, axis=1, keepdims=True) + few.discrete, value, np.nan)


def outline_of(predictive: Predictive, seen: Array | None = None) -> tuple[Array, Array]:
    """Return values that span a single prediction and what was `seen`, and its density at them."""
    if (x := predictive.listed) is None:
        marks = rough_quantiles(predictive, np.zeros(1, dtype=np.intp), [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])[0]
        if not len(marks := marks[np.isfinite(marks)]):
            raise LimitError("This prediction is spread too widely to draw.")
        # A very heavy tail would squeeze the bulk into a needle.
        middle, inner = np.median(marks), np.ptp(np.quantile(marks, [1 / 3, 2 / 3])) + predictive.discrete
        ends = np.clip(marks[[0, -1]], middle - 8 * inner, middle + 8 * inner)
        ends += 0.4 * (np.ptp(ends) + predictive.discrete) * np.array([-1, 1])
        x = np.linspace(ends[0], ends[1], POINTS)
        if seen is not None:
            ends = np.array([min(ends[0], seen.min()), max(ends[1], seen.max())])
            x = np.append(x, np.linspace(ends[0], ends[1], POINTS // 3))
        if predictive.discrete:
            x = np.round(x) if np.ptp(ends) > MOST_BARS else np.arange(np.floor(ends[0]), ends[1] + 1)
        # Right at a bound the density may be infinite, for parameters of next to no mass.
        inset = 0.0 if predictive.discrete else 1e-3 * np.ptp(ends)
        x = np.unique(np.clip(x, *(predictive.bounds[:, 0] + [inset, -inset])))
    with predictive.averager.working("a picture"), predictive.aiming(ROUGH):
        density, error = predictive.density(np.zeros(len(x), dtype=np.intp), x)
    kept = error <= 0.05 * np.fmax(density, 0.4 / predictive.location[1, 0])
    if kept.sum() < 0.8 * len(x):
        raise LimitError("The density of this prediction cannot be worked out well enough to draw.")
    return x[kept], density[kept]


def picture_of(
    prediction: "Prediction", texts: Sequence[str], ax: "Axes | None", title: str, xlabel: str | None
) -> "Axes":
    from gridbayes.show.plots import bars, curves, forest

    predictive, labels = prediction._predictive, prediction._predictive.subject.drawn.labels
    asked = [(text, prediction.prob(text), Condition(predictive, text)) for text in texts]
    style: dict[str, Any] = {"ax": ax, "title": title, "xlabel": prediction.name if xlabel is None else xlabel}
    if predictive.size_in_rows > 1:
        if labels is not None:
            raise QueryError("A prediction of text is drawn for one row at a time. Give one value of each column.")
        marks = rough_quantiles(predictive, np.arange(predictive.size), forest.LEVELS)[predictive.of_row]
        edges = [forest.Threshold(text, p, x.intervals[np.isfinite(x.intervals)]) for text, p, x in asked]
        rows, order = rows_of(predictive), np.arange(len(marks))
        named = order[: forest.MOST_NAMED].tolist()
        names = list(map(", ".join, zip(*(column_texts(x, named, 4) for x in rows.values()), strict=True)))
        return forest.plot_forest(forest.Forest(marks, None, edges), names, ", ".join(rows), order=order[::-1], **style)
    x, density = outline_of(predictive)
    style["label"] = "prior predictive" if prediction.prior else "posterior predictive"
    if predictive.discrete:
        selections = [bars.Selection(text, _single(p), condition.holds_at(x)) for text, p, condition in asked]
        return bars.plot_bars(x if labels is None else labels, density, selections=selections, **style)
    regions = [curves.Region(text, _single(p), condition.intervals.tolist()) for text, p, condition in asked]
    return curves.plot_curves(x, density, regions=regions, **style)


def _single(chance: Any) -> Any:
    return chance[0] if np.ndim(chance) else chance
