"""The pictures of a posterior. The plots choose the points; this lays them out for the page."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gridbayes.errors import GridBayesError
from gridbayes.estimate import Array
from gridbayes.explorer.shapes import Chart, Span, Ticks, outline
from gridbayes.posterior.groups.posterior import GroupPosterior
from gridbayes.posterior.plotting.curves import Bars, Curves, Rivals, sketches
from gridbayes.posterior.plotting.fitted import Fit, fits, is_a_regression
from gridbayes.posterior.plotting.forest import forests
from gridbayes.posterior.plotting.profile import remarked
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.summary import default_questions
from gridbayes.show.plots.bars import FEW_BARS, rows_to_draw, value_labels
from gridbayes.show.plots.curves import top_of, with_unit_area
from gridbayes.show.plots.fitted import MOST_DOTS
from gridbayes.show.plots.forest import MOST_DRAWN, MOST_NAMED, Forest
from gridbayes.show.plots.log_scale import log_shift
from gridbayes.show.plots.panels import answer_label

# While a slider moves the axes stay put, until a curve would take less than this share of one.
SMALLEST_SHARE = 0.2

# By a chart's name, the ends of its horizontal axis and the top of its vertical one, as last drawn.
Views = Mapping[str, Sequence[float]]
Panels = dict[str, Curves | Bars | Rivals]


def charts_of(posterior: Posterior, questions: Sequence[str], views: Views, notes: list[str]) -> list[dict[str, Any]]:
    """Return the charts that suit a model. What cannot be drawn is told in `notes`."""
    model, charts = posterior.model, []
    asked = [q for q in dict.fromkeys([*default_questions(posterior), *questions]) if not model.quantity(q).indirect]
    by_group = [text for text in asked if model.structure.is_grouped(model.quantity(text).node)]
    with np.errstate(all="ignore"):
        if isinstance(posterior, GroupPosterior):
            charts += [_forest(posterior, name, x, views.get(name)) for name, x in forests(posterior, by_group).items()]
        elif is_a_regression(posterior):
            charts += map(_fit, fits(posterior))
        single = [text for text in asked if text not in by_group and model.quantity(text).node.free]
        label = "posterior" if model.structure.likelihood else "prior"
        for name, panel in _panels(posterior, single, views, notes).items():
            if label == "prior" and not isinstance(panel, Rivals):
                panel = panel._replace(prior=None)
            if isinstance(panel, Curves):
                charts.append(_curves(name, panel, views.get(name), label))
            elif isinstance(panel, Bars):
                charts.append(_bars(name, panel, views.get(name), label))
    return [chart.as_sent() for chart in charts]


def _panels(posterior: Posterior, asked: list[str], views: Views, notes: list[str]) -> Panels:
    """Return what can be drawn of the quantities, so that one with no density does not cost the others theirs."""
    including = {name: view[:2] for name, view in views.items()}
    with suppress(GridBayesError):
        return sketches(posterior, asked, including) if asked else {}
    panels: Panels = {}
    sound: list[str] = []
    for text in asked:
        try:
            panels = sketches(posterior, [*sound, text], including)
            sound.append(text)
        except GridBayesError as error:
            notes.append(error.in_one_line())
    return panels


def _curves(name: str, panel: Curves, held: Sequence[float] | None, label: str) -> Chart:
    logarithmic, weights = panel.per_decade is not None, 1.0 if panel.per_decade is None else panel.per_decade
    along = np.log10 if logarithmic else np.asarray
    x, height, prior = along(panel.x), panel.posterior * weights, None if panel.prior is None else panel.prior * weights
    scaled = None if panel.likelihood is None else with_unit_area(x, panel.likelihood)
    top = _steady(top_of(x, height, prior, scaled), held)
    ylabel = "probability " + ("per tenfold range" if logarithmic else "density")
    chart = Chart(name, (x[0], x[-1]), (0, top), remarked(name, panel.remarks), ylabel)
    if logarithmic:
        chart.tick("x", _powers_of_ten(x))
    # The next view is free to zoom in again if the mass has become a sliver of this one.
    elif len(bulk := x[height > 0.01 * top]) and np.ptp(bulk) > SMALLEST_SHARE**2 * np.ptp(x):
        chart.view = [x[0], x[-1], top]
    drawn = np.minimum(height, 100 * top)
    chart.band("under", "", x, 0, drawn)
    for place, (question, probability, intervals) in enumerate(panel.regions):
        ends = along(np.clip(np.reshape(intervals, (-1, 2)), panel.x[0], panel.x[-1]))
        stretches = [np.r_[low, x[(low < x) & (x < high)], high] for low, high in ends]
        areas = [outline(stretch, 0, np.interp(stretch, x, drawn)) for stretch in stretches]
        chart.add("area", f"asked-{place % 4}", answer_label(question, probability), areas)
    if prior is not None:
        chart.line("prior", "prior", x, prior)
    chart.line("posterior", label, x, drawn)
    if scaled is not None:
        chart.line("likelihood", "likelihood (scaled)", x, scaled)
    return chart


def _bars(name: str, panel: Bars, held: Sequence[float] | None, label: str) -> Chart:
    logarithmic, weights = panel.per_decade is not None, 1.0 if panel.per_decade is None else panel.per_decade
    rows = rows_to_draw(panel.values, panel.posterior * weights, logarithmic)
    values, heights, few = panel.values[rows], (panel.posterior * weights)[rows], len(rows) <= FEW_BARS
    prior = None if panel.prior is None else (panel.prior * weights)[rows]
    x = np.arange(len(rows)) if few else np.log10(values + log_shift(values)) if logarithmic else values
    width = np.full(len(x), 0.8) if few else np.gradient(x) * (0.8 if len(x) < 100 else 1)
    top = _steady(1.08 * max(heights.max(), prior.max() if few and prior is not None else 0), held)
    hidden = [f"the {len(rows)} most probable of {len(panel.values):,}"] * (few and len(rows) < len(panel.values))
    span = (x[0] - 0.7 * width[0], x[-1] + 0.7 * width[-1])
    ylabel = "probability" + " per tenfold range" * logarithmic
    chart = Chart(name, span, (0, top), remarked(name, [*panel.remarks, *hidden]), ylabel)
    chart.view, left = [*span, top], x - width / 2
    if few:
        chart.tick("x", zip(x, value_labels(values), strict=True))
    elif logarithmic:
        chart.tick("x", _powers_of_ten(x, log_shift(values)))
    if prior is not None and few:
        chart.add("area", "prior", "prior", _columns(left, width := width / 2, prior))
        left = x
    chart.add("area", "posterior", label, _columns(left, width, heights))
    for place, (question, probability, holds) in enumerate(panel.selections):
        chosen = _columns(left, width, np.where(np.asarray(holds)[rows], heights, 0))
        chart.add("area", f"asked-{place % 4} solid", answer_label(question, probability), chosen)
    if prior is not None and not few:
        chart.line("prior", "prior", x, prior)
    return chart


def _powers_of_ten(x: Array, shift: float = 0.0) -> Ticks:
    return [(np.log10(power + shift), f"{power:,.7g}") for power in 10 ** np.arange(np.ceil(x[0]), x[-1])]


def _columns(left: Array, width: Array, heights: Array) -> list[tuple[Array, Array]]:
    """Return bars as one outline, which runs along the axis between them."""
    return [((left[:, None] + np.outer(width, [0, 0, 1, 1])).ravel(), np.outer(heights, [0, 1, 1, 0]).ravel())]


def _forest(posterior: GroupPosterior, name: str, forest: Forest, held: Sequence[float] | None) -> Chart:
    groups, order = posterior.groups, np.argsort(forest.medians, kind="stable")
    named = len(groups) <= MOST_NAMED
    # Named groups keep the data's order, so that no row jumps while a slider moves.
    ranks = np.linspace(0, len(groups) - 1, min(len(groups), MOST_DRAWN)).round().astype(int)
    rows = ranks[::-1] if named else order[ranks]
    marks, y = forest.marks[rows], ranks + 1
    edges = [edge for threshold in forest.thresholds for edge in threshold.edges]
    span = _padded(marks) if marks.shape[1] > 1 else (0, 1)
    if forest.unpooled is not None:
        width = span[1] - span[0]
        span = _padded(np.r_[marks.ravel(), forest.unpooled[rows].clip(span[0] - width / 2, span[1] + width / 2)])
    if held and span[1] - span[0] > SMALLEST_SHARE * (held[1] - held[0]):
        span = min(span[0], held[0]), max(span[1], held[1])
    ylabel = "" if named else f"{groups.key}, by rank"
    chart = Chart(name, span, (0.4, len(groups) + 0.6), f"{name}, for each {groups.key}", ylabel)
    chart.view = [*span, len(groups)] if span[0] < span[1] else None
    if named:
        chart.tick("y", zip(y, value_labels(np.array([groups.labels[row] for row in rows], object)), strict=True))
    if edges:
        label = ", ".join(threshold.question for threshold in forest.thresholds)
        chart.add("line", "edge", f"edge of {label}", [(edge, [0, len(groups) + 1]) for edge in edges])
    size = "" if named else " small"
    for style, label, ends in (("wide", "95%", [0, -1]), ("narrow", "50%", [1, -2])) if marks.shape[1] > 1 else ():
        chart.add("line", style + size, f"{label} interval", zip(marks[:, ends], y, strict=True))
    chart.add("dots", "median" + size, "median" if marks.shape[1] > 1 else "probability", [(forest.medians[rows], y)])
    if forest.unpooled is not None:
        chart.add("dots", "data" + size, "its own data alone", [(forest.unpooled[rows], y)])
    return chart


def _fit(fit: Fit) -> Chart:
    heights = [np.r_[s.y, s.curve.ravel(), () if s.new is None else s.new.ravel()] for s in fit.series]
    x, y = _padded(np.hstack([series.x for series in fit.series])), _padded(np.hstack(heights))
    chart = Chart(f"{fit.response} against {fit.predictor}", x, y, remarked(fit.predictor, fit.remarks), fit.response)
    for place, series in enumerate(fit.series):
        colour, first = f"series-{place}", place == 0
        if series.new is not None:
            chart.band(f"{colour} faint", "95% of new observations" * first, series.new_x, *series.new[::2])
        if len(series.curve) > 1:
            chart.band(colour, f"95% interval of the {fit.meaning}" * first, series.curve_x, *series.curve[::2])
        chart.line(colour, f"fitted {fit.meaning}" * first, series.curve_x, series.curve[len(series.curve) // 2])
        drawn = np.random.default_rng(0).permutation(len(series.x))[:MOST_DOTS]
        label = (series.label or "data") + f" ({len(drawn):,} of {len(series.x):,})" * (len(drawn) < len(series.x))
        style = ("data" if len(fit.series) == 1 else colour) + " small" * (len(drawn) > 100)
        seen, censored = (drawn[(series.censored[drawn] != 0) == which] for which in (False, True))
        chart.add("dots", style, label, [(series.x[seen], series.y[seen])])
        if len(censored):
            chart.add("dots", f"{style} faint", "censored" * first, [(series.x[censored], series.y[censored])])
    return chart


def _padded(values: Array) -> Span:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _steady(top: float, held: Sequence[float] | None) -> float:
    return held[2] if held and SMALLEST_SHARE * held[2] < top < held[2] else float(top)
