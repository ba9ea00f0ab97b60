"""A model made of Python objects."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gridbayes.algebra.node import Node, Range, variable
from gridbayes.algebra.program import evaluate
from gridbayes.data import Dataset, Wanted, load
from gridbayes.errors import DataError, ModelError
from gridbayes.language.source import Source, Span, did_you_mean, listed
from gridbayes.language.syntax import Draw
from gridbayes.model.bound import BoundModel
from gridbayes.model.checks import check_names, check_values
from gridbayes.model.custom_box import black_box
from gridbayes.model.custom_likelihood import Likelihood
from gridbayes.model.custom_prior import prior_of
from gridbayes.model.diagnosis import MASS_CUT, prior_points
from gridbayes.model.draws import Drawn
from gridbayes.model.factors import factor, prior_factor
from gridbayes.model.inputs import Inputs
from gridbayes.model.joining import joined_arrays
from gridbayes.model.lowering import Value
from gridbayes.model.outline import Outline
from gridbayes.model.structure import Parameter, Structure

# The likelihood is first tried at this many points, out to this many of the priors' spreads.
PROBES, PROBE_REACH = 37, 3.0


class Model:
    """Priors by name, and a Python function for the log likelihood. Give it to `fit` in place of model text.

    Args:
        priors: For each parameter, a SciPy distribution, or text such as "beta(2, 2)".
        log_likelihood: Called with the parameters and the data by name. Whatever it returns for one point is summed.
            With none, the prior is the answer.

    Example:
        >>> import numpy as np
        >>> from gridbayes import fit
        >>> def trials(theta, y):
        ...     return y * np.log(theta) + (1 - y) * np.log1p(-theta)
        >>> round(fit(Model({"theta": "beta(2, 2)"}, trials), {"y": [1, 1, 0, 1]})["theta"].mean(), 6)
        0.625
    """

    def __init__(self, priors: Mapping[str, Any], log_likelihood: Callable[..., Any] | None = None) -> None:
        if not isinstance(priors, Mapping) or not priors:
            raise ModelError('`priors` must map at least one name to a distribution, as in {"theta": "beta(2, 2)"}.')
        if odd := [name for name in priors if not (isinstance(name, str) and name.isidentifier())]:
            raise ModelError(f"{odd[0]!r} cannot name a parameter. Use a name that a Python function could take.")
        if log_likelihood is not None and not callable(log_likelihood):
            raise ModelError(f"`log_likelihood` is of type {type(log_likelihood).__name__}. Give a function.")
        self.priors, self.log_likelihood = dict(priors), log_likelihood

    def __repr__(self) -> str:
        return f"Model(priors={self.priors!r}, log_likelihood={self.log_likelihood!r})"


class _CustomStructure(Structure):
    def __init__(self, priors: Mapping[str, Any]) -> None:
        self._objects = {name: prior_of(name, x) for name, x in priors.items() if not isinstance(x, str)}
        text = "\n".join(f"{name} ~ {'scipy()' if name in self._objects else x}" for name, x in priors.items())
        outline = Outline(Source(text, "priors"))
        if len(outline.statements) != len(priors):
            raise ModelError('Each text in `priors` must be one distribution, such as "beta(2, 2)".')
        check_names(outline, Dataset({}))
        super().__init__(outline, ())

    def _declare(self, draws: list[Draw]) -> Value:
        name = draws[0].subject.name
        if name not in self._objects:
            return super()._declare(draws)
        drawn = Drawn(draws[0], "a SciPy distribution", self._objects[name], {})
        low, high = map(float, evaluate(drawn.distribution.support(), Inputs({})))
        leaf = variable(name, Range(low, high, low > 0 or (low == 0 and not drawn.distribution.discrete)))
        self.parameters[name] = Parameter(leaf, drawn, prior_factor(drawn, leaf, self._continuous))
        return leaf

    def add_likelihood(self, term: Node) -> None:
        title = "log_likelihood(...)"
        added = factor(Span(Source(title), 0, len(title)), term, None, [])
        for factors in (self.targets, self.likelihood, self.factors):
            factors.append(added)


class BoundCustomModel(BoundModel):
    """A `Model` with its data, which only the function sees."""

    def __init__(self, model: Model, data: object) -> None:
        self.structure = structure = _CustomStructure(model.priors)
        self.inputs = Inputs({})
        check_values(structure.checks, self.inputs)
        given, self.dataset = _data_for(model, data)
        self._parts, self.notes = (model, given), list(self.dataset.notes)
        if self.dataset.unused:
            self.notes.append(f"The data's {listed(self.dataset.unused)} is not used: the model has no such argument.")
        if model.log_likelihood is not None:
            structure.add_likelihood(self._term(model.log_likelihood, given))

    def __reduce__(self) -> tuple[object, ...]:
        return BoundCustomModel, self._parts

    def with_more(self, more: object) -> "BoundCustomModel":
        """Return the model with new rows after the old ones."""
        model, given = self._parts
        new = dict(more) if isinstance(more, Mapping) else _columns_for(given, more)
        return BoundCustomModel(model, joined_arrays(given, {name: _kept(name, x) for name, x in new.items()}))

    def _term(self, function: Callable[..., Any], data: Mapping[str, Any]) -> Node:
        parameters = list(self.structure.parameters.values())
        if labelled := [p.name for p in parameters if p.prior.labels]:
            raise ModelError(f"{listed(labelled)} has labels, and `log_likelihood` takes numbers. Number the choices.")
        with np.errstate(all="ignore"):
            probes = list(prior_points(self.structure, self.inputs, PROBES, PROBE_REACH).values())
        whole = {p.name: p.discrete and self._is_whole(p) for p in parameters}
        likelihood = Likelihood(function, whole, data)
        if np.isnan(likelihood.learn(probes)).any():
            self.notes.append(
                f"`log_likelihood` gives NaN for some values of {listed(whole)} that the prior allows. {MASS_CUT}"
            )
        bounded = [(p.leaf, None if p.discrete else p.prior.distribution.support()) for p in parameters]
        return black_box("log_likelihood", likelihood, bounded)

    def _is_whole(self, parameter: Parameter) -> bool:
        """Say whether a discrete parameter can be passed as an integer, so that it can serve as an index."""
        listed_values = getattr(parameter.prior.distribution, "values", None)
        return listed_values is None or not (evaluate([listed_values], self.inputs)[0] % 1).any()


def _data_for(model: Model, data: Any) -> tuple[dict[str, Any], Dataset]:
    """Return the data that the function has arguments for. A mapping's values may be anything, such as matrices."""
    offered = tuple(data) if isinstance(data, Mapping) else load(data, Wanted((), ())).unused
    if clashes := [name for name in offered if name in model.priors]:
        raise DataError(f"{listed(clashes)} has a prior and is in the data too. Rename one of them.")
    taken = [] if model.log_likelihood is None else _arguments(model.log_likelihood, list(model.priors), offered)
    if isinstance(data, Mapping):
        dataset = Dataset({}, tuple(name for name in offered if name not in taken))
        return {name: _kept(name, data[name]) for name in taken}, dataset
    dataset = load(data, Wanted(tuple(taken), ()))
    given = {name: _kept(name, column.values[()]) for name, column in dataset.columns.items()}
    return given, Dataset({}, (), dataset.notes, dataset.sources)


def _columns_for(given: Mapping[str, Any], data: object) -> dict[str, Any]:
    return {
        name: column.values[()] for name, column in load(data, Wanted((), tuple(given), follows=True)).columns.items()
    }


def _arguments(function: Callable[..., Any], parameters: list[str], offered: tuple[str, ...]) -> list[str]:
    """Return the names in the data that the function takes."""
    try:
        signature = inspect.signature(function).parameters.values()
    except ValueError:  # Some compiled functions do not say.
        return list(offered)
    named = [one for one in signature if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    for one in named:
        if one.default is one.empty and one.name not in (*parameters, *offered):
            advice = did_you_mean(one.name, [*parameters, *map(str, offered)], "Give it as data, or give it a prior.")
            raise ModelError(
                f"`log_likelihood` takes `{one.name}`, which has no prior and is not in the data. {advice}"
            )
    takes_any = any(one.kind is one.VAR_KEYWORD for one in signature)
    return [name for name in offered if takes_any or name in (one.name for one in named)]


def _kept(name: str, value: Any) -> Any:
    """Return a column or a matrix as a read-only array of its own, and anything else as it is."""
    if not (isinstance(value, list | tuple | range) or hasattr(value, "__array__")):
        return value
    try:
        array = np.array(value)
    except ValueError:  # Lists of different lengths
        return value
    if np.ma.is_masked(value):
        raise DataError(f"`{name}` has masked values. Leave those rows out.")
    array.flags.writeable = False
    return array[()]
