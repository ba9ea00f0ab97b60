"""A SciPy distribution as a prior: a frozen one such as `beta(2, 2)`, or a new-style one such as `Normal()`."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from gridbayes.algebra.functions import square
from gridbayes.algebra.node import INFINITY, Node, Op, apply, node
from gridbayes.distributions.base import Distribution
from gridbayes.distributions.choice import LIST, Choice
from gridbayes.errors import ModelError
from gridbayes.estimate import Array
from gridbayes.model.custom_box import black_box

QUARTILES = np.array([0.25, 0.5, 0.75])
# The search for mass tries the zero of every square in a formula. Only so can it find a mixture's narrow, far part.
_LANDMARK = Op("landmark", lambda squares: np.zeros(np.shape(squares)))


def prior_of(name: str, source: Any) -> Distribution:
    """Return a SciPy distribution as one of ours."""
    table = getattr(source, "dist", source)
    if not hasattr(table, "xk"):
        return ScipyPrior(name, source)
    # SciPy takes the shift off again to look a value up, and 0.1 + 0.2 - 0.2 is not 0.1. So the table is read here.
    shift = _arguments(source, ("loc",)).get("loc", 0)
    if np.ndim(shift) or not np.isfinite([*table.xk, shift]).all():
        raise ModelError(f"The prior of `{name}` needs finite values, and one finite number as its `loc`.")
    # Added as decimals, so that the value is the 0.3 that users type.
    values = [float(Fraction(repr(float(x))) + Fraction(repr(float(shift)))) for x in table.xk]
    return Choice(apply(LIST, *values), apply(LIST, *map(float, table.pk)), -INFINITY, INFINITY)


def _arguments(frozen: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return dict(zip(names, getattr(frozen, "args", ()), strict=False), **getattr(frozen, "kwds", {}))


class ScipyPrior(Distribution):
    def __init__(self, name: str, source: Any) -> None:
        from scipy import stats

        family = getattr(source, "dist", source)
        if not hasattr(source, "support") or not (hasattr(source, "ppf") or hasattr(source, "icdf")):
            raise ModelError(
                f"The prior of `{name}` is of type {type(source).__name__}. Give a SciPy distribution of one variable, "
                'such as `scipy.stats.beta(2, 2)`, or text, such as "beta(2, 2)".'
            )
        try:
            low, high = map(float, source.support())
            first, self._median, third = map(float, (source.ppf if hasattr(source, "ppf") else source.icdf)(QUARTILES))
        except (TypeError, ValueError):
            low = high = math.nan
        if not low <= high:
            raise ModelError(
                f"The prior of `{name}` has arguments that are missing, outside their domain, or arrays. "
                "Give it one valid number for each, as in `scipy.stats.beta(2, 2)`."
            )
        self.is_circular = isinstance(family, type(stats.vonmises) | type(stats.wrapcauchy))
        if self.is_circular and math.isinf(high):
            # The density of `vonmises` repeats along the whole line. Its cdf goes from 0 to 1 in the turn about `loc`.
            shape = _arguments(source, ("kappa", "loc", "scale"))
            low, high = (shape.get("loc", 0) + side * math.pi * shape.get("scale", 1) for side in (-1, 1))
        self._ends, self._spread = (low, high), third - first
        self._peaks = [float(part.median()) for part in getattr(source, "components", ())]
        # The base class of SciPy's new discrete distributions is not public.
        self.discrete = isinstance(family, stats.rv_discrete) or any(
            base.__name__ == "DiscreteDistribution" for base in type(source).__mro__
        )
        self._log_density = source.logpmf if self.discrete else source.logpdf
        if self.discrete and self._median != round(self._median):
            raise ModelError(f"The prior of `{name}` is shifted off the whole numbers. Give it a whole `loc`.")

    def support(self) -> tuple[Node, Node]:
        return node(self._ends[0]), node(self._ends[1])

    def typical(self) -> tuple[Node, Node]:
        return node(self._median), node(self._spread or 1.0)

    def log_density(self, x: Node) -> Node:
        def logs(values: list[Array]) -> Array:
            return np.asarray(self._log_density(values[0]), dtype=np.float64)

        density = black_box("scipy_prior", logs, [(x, None if self.discrete else self.support())])
        return sum((apply(_LANDMARK, square(x - peak)) for peak in self._peaks), density)

    def log_cdf(self, x: Node) -> Node:
        raise NotImplementedError("Only truncation and censoring use the tails, and a SciPy prior has neither.")

    log_sf = log_cdf
