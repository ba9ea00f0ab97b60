"""Bayesian inference for small models: no sampler, nothing to tune, and an error with every number."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridbayes import forks  # noqa: F401 (it must see the fork, whatever else is loaded by then)
from gridbayes.errors import (
    AccuracyWarning,
    DataError,
    GridBayesError,
    LimitError,
    ModelError,
    QueryError,
    UndefinedError,
)

if TYPE_CHECKING:
    from gridbayes.data import File
    from gridbayes.estimate import Estimate, Estimates
    from gridbayes.model.custom import Model
    from gridbayes.posterior.comparison import bayes_factor, compare
    from gridbayes.posterior.elicitation import elicit
    from gridbayes.posterior.fitting import fit
    from gridbayes.posterior.marginal import Marginal
    from gridbayes.posterior.posterior import Posterior
    from gridbayes.posterior.teaching.bayes_table import BayesTable, table
    from gridbayes.posterior.teaching.classroom import side_by_side
    from gridbayes.show.table import Table

__version__ = "0.1.0"

__all__ = [
    "AccuracyWarning",
    "BayesTable",
    "DataError",
    "Estimate",
    "Estimates",
    "File",
    "GridBayesError",
    "LimitError",
    "Marginal",
    "Model",
    "ModelError",
    "Posterior",
    "QueryError",
    "Table",
    "UndefinedError",
    "bayes_factor",
    "compare",
    "elicit",
    "fit",
    "side_by_side",
    "table",
]

# Each name is loaded when it is first used, so that a short run pays only for what it needs.
_HOMES = {
    "BayesTable": "posterior.teaching.bayes_table",
    "Estimate": "estimate",
    "Estimates": "estimate",
    "File": "data",
    "Marginal": "posterior.marginal",
    "Model": "model.custom",
    "Posterior": "posterior.posterior",
    "Table": "show.table",
    "bayes_factor": "posterior.comparison",
    "compare": "posterior.comparison",
    "elicit": "posterior.elicitation",
    "fit": "posterior.fitting",
    "side_by_side": "posterior.teaching.classroom",
    "table": "posterior.teaching.bayes_table",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # Hidden from type checkers, which would otherwise accept any misspelt name.
    __getattr__ = _load
