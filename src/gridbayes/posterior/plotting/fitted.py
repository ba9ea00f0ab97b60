"""A regression's curve and its bands, over the data."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gridbayes.algebra.functions import exp
from gridbayes.algebra.node import Node, node, variable
from gridbayes.algebra.program import compiled, evaluate
from gridbayes.algebra.substitute import substitute, substitute_in_rows
from gridbayes.errors import QueryError
from gridbayes.estimate import Array
from gridbayes.model.bound import BoundModel
from gridbayes.model.lowering import column_names
from gridbayes.model.structure import Observation
from gridbayes.posterior.plotting.nodes import Nodes, nodes_of
from gridbayes.posterior.plotting.profile import remarked
from gridbayes.posterior.plotting.request import Request
from gridbayes.show.plots.fitted import LEVELS, MOST_SERIES, Series, plot_fit
from gridbayes.show.plots.log_scale import log_shift, needs_log_scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gridbayes.posterior.posterior import Posterior

# What the `typical` value of a family is. Any other family's curve is the median of new observations.
_CENTRES = {
    **dict.fromkeys(("normal", "laplace", "logistic", "poisson", "neg_binomial_2", "geometric"), "mean"),
    **dict.fromkeys(("exponential", "gamma", "beta", "uniform"), "mean"),
    **dict.fromkeys(("student_t", "cauchy", "lognormal"), "median"),
    **dict.fromkeys(("binomial", "bernoulli", "beta_binomial"), "probability"),
}
_SHIFTED = ("normal", "student_t", "cauchy", "laplace", "logistic")
CURVE_POINTS, CURVE_NODES, NEAR = 121, 16_000, 80
BAND_POINTS, BAND_NODES, HALVINGS = 41, 1000, 14


class _Regression(NamedTuple):
    """An observation whose centre moves with columns. `split` is the one, if any, whose few values get a curve each."""

    seen: Observation
    centre: Node
    meaning: str | None
    predictors: list[str]
    split: str | None

    @property
    def is_shifted(self) -> bool:
        """Whether an observation is its centre plus noise, so that it can be moved to other values of the columns."""
        return self.meaning is not None and self.seen.drawn.family in _SHIFTED


def is_a_regression(posterior: "Posterior") -> bool:
    """Say whether one picture of a curve over the data shows the whole model."""
    structure = posterior.model.structure
    if len(structure.likelihood) != 1 or len(found := _regressions(posterior.model)) != 1:
        return False
    # With one parameter, a column is as a rule an exposure, and the parameter is what matters.
    return len(found[0].predictors) == 1 and len(structure.parameters) > 1


class Fit(NamedTuple):
    """One panel as plain arrays. `meaning` is what its curves are of, and `remarks` are about its horizontal axis."""

    predictor: str
    response: str
    meaning: str
    series: list[Series]
    remarks: list[str]


def draw_fit(request: Request) -> list["Axes"]:
    if not (panels := fits(request.posterior, request.questions)):
        raise QueryError(
            "A fitted curve needs a model without groups in which an observation moves with a column of numbers, "
            'as in `y ~ normal(a + b * x, sigma)`. Use the kind "curves", "corner" or "forest".'
        )
    axes = request.axes(names := [panel.predictor for panel in panels])
    for panel, ax, (title, xlabel) in zip(panels, axes, request.labels(names), strict=True):
        xlabel = remarked(xlabel, panel.remarks)
        plot_fit(panel.series, panel.meaning, title=title, xlabel=xlabel, ylabel=panel.response, ax=ax)
    return axes


def fits(posterior: "Posterior", questions: Sequence[str] = ()) -> list[Fit]:
    """Return a panel for each column that an observation moves with, or for those among `questions`."""
    pairs = [(regression, name) for regression in _regressions(posterior.model) for name in regression.predictors]
    if not (pairs := [pair for pair in pairs if pair[1] in questions] or pairs):
        return []
    panels = []
    with np.errstate(all="ignore"):
        nodes = nodes_of(posterior._solver, frozenset().union(*(pair[0].seen.factor.free for pair in pairs)))
        for regression, name in pairs:
            drawn, held = regression.seen.drawn, [other for other in regression.predictors if other != name]
            response = f"{drawn.name} / {drawn.given['n'].expression.span.text}" if "n" in drawn.given else drawn.name
            series = _series(posterior.model, nodes, regression, name)
            moved = "data and curve are moved to" if regression.is_shifted else "the curve is for"
            remarks = [f"{moved} the mean {', '.join(held)}"] if held else []
            panels.append(Fit(name, response, regression.meaning or "median", series, remarks))
    return panels


def _regressions(model: BoundModel) -> list[_Regression]:
    found, columns = [], model.dataset.columns
    for seen in () if model.structure.grouped else model.structure.observations:
        drawn = seen.drawn
        if drawn.family == "choice" or not seen.leaf.columns:
            continue
        weight = drawn.given.get("weight")
        if weight and not weight.node.free and not np.any(evaluate([weight.node], model.inputs)[0]):
            continue  # No row counts, so there is no data to draw a curve through.
        meaning = None if {"lower", "upper"} & drawn.given.keys() else _CENTRES.get(drawn.family)
        centre = drawn.distribution.typical()[0] if meaning else exp(drawn.distribution.log_cdf(variable("level\n")))
        if meaning == "probability" and "n" in drawn.given:
            given = {name: x.node for name, x in drawn.given.items()}
            centre = given["p"] if "p" in given else given["a"] / (given["a"] + given["b"])
        used = column_names([centre])
        text = [name for name in used if columns[name].labels is not None]
        numbers = [name for name in used if name not in text and np.ptp(columns[name].values) > 0]
        two_valued = [name for name in numbers if _has_two_values(columns[name].values)]
        split = next(iter(text + two_valued), None)
        predictors = [name for name in numbers if name != split]
        is_drawable = len(text) <= 1 and all(len(columns[name].labels or ()) <= MOST_SERIES for name in text)
        has_one_size = meaning is not None or "n" not in drawn.given
        if predictors and centre.free & seen.factor.free and is_drawable and has_one_size:
            found.append(_Regression(seen, centre, meaning, predictors, split))
    return found


def _has_two_values(values: Array) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def _series(model: BoundModel, nodes: Nodes, regression: _Regression, name: str) -> list[Series]:
    drawn, columns, split = regression.seen.drawn, model.dataset.columns, regression.split
    x = columns[name].values

    def option(key: str, default: float) -> Array:
        value = evaluate([drawn.given[key].node], model.inputs)[0] if key in drawn.given else default
        return np.broadcast_to(value, x.shape)

    y, censored = columns[drawn.name].values / option("n", 1), 1.0 * option("censored", 0) - option("left_censored", 0)
    counted = (option("weight", 1) > 0) & np.isfinite(y)
    # New observations have no one spread if that rests on a column of its own, such as the trials or a known sd.
    spread_by = column_names([drawn.distribution.log_density(variable("level\n"))])
    has_band = regression.meaning != "probability" and set(spread_by) <= set(column_names([regression.centre]))
    # Data that other columns scatter would seem to leave the band.
    has_others = len(regression.predictors) > 1
    has_band &= regression.is_shifted or not has_others or regression.meaning is None
    found = []
    for code in np.unique(columns[split].values[counted]) if split else [0.0]:
        rows = counted & (columns[split].values == code) if split else counted
        held = {other: columns[other].values.mean() for other in spread_by} | ({split: code} if split else {})
        span = x[rows] if np.ptp(x[rows]) > 0 else x
        along = _Along(model, name, held)
        if has_others and regression.is_shifted:
            y = np.where(rows, y + _shifts(along, regression.centre, nodes), y)
        finer = 3 if drawn.distribution.discrete else 1  # A band of counts has steps, which more points show better.
        new_x, some = _places(span, BAND_POINTS * finer), nodes.evened(BAND_NODES // finer)
        new = _new_observations(along, regression.seen, some, new_x, y[rows]) if has_band else None
        if regression.meaning is None and new is not None:
            curve_x, curve = new_x, new[1:2]
        else:
            curve_x = _places(span, CURVE_POINTS)
            centres = along.function([regression.centre], nodes.evened(CURVE_NODES))(curve_x)[0]
            ranked = np.sort(np.broadcast_to(centres, (len(curve_x), CURVE_NODES)), axis=1)
            # One node's value would wobble along the curve, so each quantile is the mean of its neighbours in rank.
            ranks = np.round(np.multiply(LEVELS, CURVE_NODES)).astype(np.intp)[:, None] + np.arange(-NEAR, NEAR)
            curve = ranked[:, ranks].mean(axis=2).T
        labels = columns[split].labels if split else None
        label = "" if split is None else f"{split} = {labels[int(code)] if labels else format(code, 'g')}"
        found.append(Series(label, x[rows], y[rows], censored[rows], curve_x, curve, new_x, new))
    return found


def _places(x: Array, count: int) -> Array:
    """Return points over the data's range that crowd where the data does."""
    if needs_log_scale(x):
        shift = log_shift(np.unique(x))
        return np.asarray(np.geomspace(x.min() + shift, x.max() + shift, count) - shift)
    steps = np.linspace(0, 1, count)
    return np.asarray(0.7 * (x.min() + steps * np.ptp(x)) + 0.3 * np.quantile(x[:: 1 + len(x) // 10_000], steps))


class _Along(NamedTuple):
    """Formulas as functions of one column, with the other columns held."""

    model: BoundModel
    name: str
    held: dict[str, float]

    def function(self, formulas: list[Node], nodes: Nodes, *more: Node) -> Callable[..., list[Array]]:
        """Return what maps values of the column, and of `more`, to a row of each formula over the nodes."""
        leaves = frozenset().union(*(formula.columns for formula in formulas))
        free = {leaf: variable(f"along\n{leaf.name}", leaf.range) for leaf in sorted(leaves, key=lambda x: str(x.name))}
        outputs = tuple(substitute_in_rows(formula, free) for formula in formulas)
        run = compiled(outputs, (*free.values(), *more, *nodes.values)).bind(self.model.inputs)

        def values(x: Array, *others: Array) -> list[Array]:
            own = [x[:, None] if leaf.name == self.name else np.float64(self.held[str(leaf.name)]) for leaf in free]
            return run(*own, *(other[..., None] for other in others), *nodes.values.values())

        return values


def _shifts(along: _Along, centre: Node, nodes: Nodes) -> Array:
    """Return how far each row's centre moves if the other columns take their held values, at the posterior mean."""
    means, inputs = {leaf: np.array([nodes.weights @ x]) for leaf, x in nodes.values.items()}, along.model.inputs
    moved = along.function([centre], Nodes(means, np.ones(1)))(inputs[along.name])[0][:, 0]
    return np.asarray(
        moved - evaluate([substitute(centre, {leaf: node(x[0]) for leaf, x in means.items()})], inputs)[0]
    )


def _new_observations(along: _Along, seen: Observation, nodes: Nodes, x: Array, y: Array) -> Array:
    """Return quantiles of a new observation at each `x`, by halving on its cdf averaged over the nodes."""
    distribution, level = seen.drawn.distribution, variable("level\n")
    x, chances = (part.ravel() for part in np.meshgrid(x, LEVELS))
    tails = along.function([distribution.log_cdf(level), *distribution.support()], nodes, level)
    # Steps grow with the distance from the data, so that a band far outside it is still found.
    middle, scale = np.median(y), np.ptp(y) / 4 or 1.0

    def value_at(step: Array) -> Array:
        value: Array = middle + scale * np.sinh(step)
        return np.floor(value) if distribution.discrete else value

    low, high = np.full(len(x), -6.0), np.full(len(x), 6.0)
    for _ in range(HALVINGS):
        tried = (low + high) / 2
        value = value_at(tried)
        reached = value == value_at(high)
        if len(new := np.flatnonzero(~reached & (value > value_at(low)))):  # Counts soon repeat.
            (log_cdf, first, last), at = tails(x[new], value[new]), value[new, None]
            below = np.where(at < first, 0.0, np.where(at >= last, 1.0, np.exp(log_cdf)))
            reached[new] = below.mean(axis=-1) >= chances[new]
        low, high = np.where(reached, low, tried), np.where(reached, tried, high)
    return value_at(high).reshape(len(LEVELS), -1)
