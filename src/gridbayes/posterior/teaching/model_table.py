"""The Bayes table of a model: a row for each combination of its parameters' values."""

from collections.abc import Iterable, Sequence

import numpy as np

from gridbayes.algebra.node import Node
from gridbayes.engine.counts.cells import DEPTHS, list_cells
from gridbayes.errors import LimitError, QueryError
from gridbayes.estimate import Array
from gridbayes.language.source import listed
from gridbayes.model.bound import BoundModel
from gridbayes.model.space import Block, space_of
from gridbayes.posterior.points import Logs, Points, logs_at
from gridbayes.posterior.teaching.bayes_table import BayesTable
from gridbayes.show.columns import ColumnLike

MAX_ROWS = 2_000_000
# An endless list of hypotheses stops where their probability falls below exp(-DEPTH) of the highest.
DEPTH = DEPTHS[0]


def discrete_table(model: BoundModel, notes: Iterable[str]) -> BayesTable:
    parameters = model.structure.parameters
    if not parameters:
        raise QueryError("This model has no parameter, so there are no hypotheses to list. Ask for its log evidence.")
    if continuous := [name for name, parameter in parameters.items() if not parameter.discrete]:
        raise QueryError(
            f"A Bayes table lists every hypothesis, but {listed(continuous)} can take any value in a range. "
            "Fit with a fixed grid (`grid=11`, or `--grid 11`), or use a prior such as `choice(seq(0, 1, 0.1))`."
        )
    points, endless = _hypotheses(model)
    logs = logs_at(points, model)
    shown = logs.prior > -np.inf
    if endless:
        joint = logs.prior + logs.likelihood
        matters = joint > joint.max() - DEPTH
        for name in endless:
            values = points[parameters[name].leaf]
            shown &= (values >= values[matters].min()) & (values <= values[matters].max())
        notes = [
            *notes,
            f"There are too many values of {listed(endless)} to list. Those left out have next to no posterior mass, "
            "but they hold the rest of the prior.",
        ]
    rows = {leaf: values[shown] for leaf, values in points.items()}
    return table_of(model, rows, Logs(*(column[shown] for column in logs)), notes, normalise=False)


def _hypotheses(model: BoundModel) -> tuple[dict[Node, Array], list[str]]:
    """Return the cells to list, and the names of the parameters whose values go on past them."""
    structure = model.structure
    leaves = [parameter.leaf for parameter in structure.parameters.values()]

    def log_mass(values: Sequence[Array]) -> tuple[Array, Array]:
        logs = logs_at(dict(zip(leaves, values, strict=True)), model)
        return logs.prior + logs.likelihood, 2 * logs.error

    axes = []
    space = space_of(Block(structure, tuple(structure.parameters)), model.inputs)
    for axis in space.axes:
        # The engine's bounds leave out what the data rules out, and a table should show those rows too.
        low, high = axis.parameter.prior.distribution.support()
        axes.append(axis._replace(low=axis.low if low.free else low, high=axis.high if high.free else high))
    try:
        with np.errstate(all="ignore"):
            listing = list_cells(space, axes, model.inputs, log_mass, DEPTH, MAX_ROWS)
    except LimitError:
        raise LimitError(
            f"The Bayes table of {listed(structure.parameters)} would have more than {MAX_ROWS:,} rows. "
            "Give the parameters fewer values, or ask for a summary."
        ) from None
    endless = dict.fromkeys(axes[number].parameter.name for number, *_ in listing.rims)
    return dict(zip(leaves, listing.values, strict=True)), list(endless)


def table_of(model: BoundModel, points: Points, logs: Logs, notes: Iterable[str], normalise: bool) -> BayesTable:
    structure = model.structure
    hypotheses: dict[str, ColumnLike] = {}
    for name in filter(structure.parameters.__contains__, structure.outline.draws):
        parameter = structure.parameters[name]
        values, labels = points[parameter.leaf], parameter.prior.labels
        whole = parameter.discrete and (values == np.round(values)).all() and np.abs(values).max() < 2**53
        values = values.astype(np.int64) if whole else values
        hypotheses[name] = values if labels is None else np.array(labels, dtype=object)[values]
    return BayesTable.from_logs(hypotheses, *logs, normalise=normalise, notes=notes, sources=model.dataset.sources)
