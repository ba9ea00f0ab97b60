"""`fit`: the way in."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from os import PathLike
from typing import TYPE_CHECKING, Any

from gridbayes.errors import LimitError, ModelError, QueryError
from gridbayes.language.source import did_you_mean, listed
from gridbayes.model.bound import BoundModel, loaded
from gridbayes.model.outline import outline_of
from gridbayes.model.texts import source_of
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.refit import posterior_of

if TYPE_CHECKING:
    from gridbayes.model.custom import Model

TIGHTEST = 1e-13
MAX_GRID = 1_000_000

Range = tuple[float, float]


def fit(
    model: "str | PathLike[str] | Model",
    data: object = None,
    *,
    tolerance: float | None = None,
    method: str = "auto",
    grid: int | None = None,
    range: Range | Mapping[str, Range] | None = None,
    drop_missing: bool = False,
) -> Posterior:
    """Return the posterior of a model, given its data.

    Args:
        model: Model text, the `Path` of a file of it, or a `Model`.
        data: A mapping, a pandas, Polars, Arrow or Dask table, a path, or a list of these.
            With none, the prior is returned.
        tolerance: The error to aim for, as a share of each quantity's spread.
        method: "auto" uses a closed form where there is one, and "grid" never does.
        grid: Use this many equally spaced points and the trapezoid rule, for each of one or two parameters.
        range: Where those points start and end, as (low, high), or as such a pair for each parameter's name.
        drop_missing: Leave out rows with a missing predictor, which are else refused. A row with a missing outcome
            is always unobserved.

    Raises:
        GridBayesError: If the model, the data or an option is at fault, or there is no posterior.

    Example:
        >>> posterior = fit("theta ~ uniform(0, 1); y ~ binomial(n, theta)", {"y": 17, "n": 20})
        >>> round(posterior["theta"].mean(), 4)
        0.8182
    """
    if tolerance is not None and not (isinstance(tolerance, Real) and TIGHTEST <= tolerance <= 0.1):
        raise QueryError(f"`tolerance` is {tolerance!r}. Give a number from {TIGHTEST:g} to 0.1.")
    if not isinstance(method, str) or method not in ("auto", "grid"):
        raise QueryError(f'`method` is {method!r}. Give "auto", or "grid" to use no closed form.')
    if grid is None and range is not None:
        raise QueryError("`range` places the points of a fixed grid. Give `grid` too, or leave `range` out.")
    bound = _bind(model, data, drop_missing)
    if grid is None:
        return posterior_of(bound, tolerance and float(tolerance), method == "auto")
    if bound.structure.outline.key is not None:
        raise QueryError("A fixed grid is not for a model with groups. Leave `grid` out.")
    from gridbayes.posterior.teaching.classroom import ClassroomPosterior

    size, ranges = _grid_size(grid, bound), _ranges(range, bound)
    return ClassroomPosterior(posterior_of(bound, tolerance and float(tolerance), method == "auto"), size, ranges)


def regrid(posterior: Posterior, grid: int, range: Range | Mapping[str, Range] | None = None) -> Posterior:
    """Return a fit on another fixed grid, without reading the data or refining again."""
    from gridbayes.posterior.teaching.classroom import ClassroomPosterior

    model = posterior.model
    return ClassroomPosterior(posterior.refined or posterior, _grid_size(grid, model), _ranges(range, model))


def _bind(model: object, data: object, drop_missing: bool) -> BoundModel:
    if isinstance(model, str | PathLike):
        source = source_of(model)
        return BoundModel(source, loaded(data, outline_of(source), drop_missing=True) if drop_missing else data)
    if drop_missing:
        raise QueryError("`drop_missing` is for a model in text. Give File(path, drop_missing=True), or drop the rows.")
    from gridbayes.model.custom import BoundCustomModel, Model

    if isinstance(model, Model):
        return BoundCustomModel(model, data)
    raise ModelError(
        f"The model is of type {type(model).__name__}. "
        'Give text such as "p ~ beta(1, 1); y ~ binomial(n, p)", the `Path` of a model file, or a `gb.Model`.'
    )


def _grid_size(grid: Any, model: BoundModel) -> int:
    if not isinstance(grid, Integral) or int(grid) < 2:
        raise QueryError(f"`grid` is {grid!r}. Give a whole number of points, 2 or more.")
    if int(grid) > MAX_GRID:
        raise LimitError(f"`grid` is {grid:,}, and the limit is {MAX_GRID:,}. With no grid, the answer is more exact.")
    if len(names := model.structure.parameters) not in (1, 2):
        found = listed(names) or "none"
        raise QueryError(f"A fixed grid is for one or two parameters, and this model has {found}. Leave `grid` out.")
    return int(grid)


def _ranges(given: Any, model: BoundModel) -> dict[str, Range]:
    names = [name for name, parameter in model.structure.parameters.items() if not parameter.discrete]
    if given is None:
        return {}
    if not names:
        raise QueryError("`range` is for a continuous parameter, and this model has none. Leave it out.")
    if not isinstance(given, Mapping):
        if len(names) > 1:
            raise QueryError(f'Say which of {listed(names)} the range is for, as in {{"{names[0]}": (0, 1)}}.')
        given = {names[0]: given}
    ranges = {}
    for name, pair in given.items():
        if name not in names:
            advice = did_you_mean(str(name), names, f"It can name {listed(names)}.")
            raise QueryError(f"`range` names `{name}`, which is not a continuous parameter. {advice}")
        try:
            low, high = map(float, () if isinstance(pair, str) else pair)
        except (TypeError, ValueError):
            low = high = math.nan
        if not 0 < high - low < math.inf:
            raise QueryError(f"The range of `{name}` is {pair!r}. Give two finite numbers, the lower first.")
        ranges[name] = low, high
    return ranges
