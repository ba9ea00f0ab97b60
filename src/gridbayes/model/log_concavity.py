"""Proving from a model's statements that its posterior is log-concave, and so has one mode, in some parameters.

A parameter counts if the density is log-concave either in it or in its log. The Jacobian of its coordinate is
log-concave in both, and so are truncated priors, censored locations and integrals over pooled groups (Prékopa, 1973).
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from gridbayes.algebra import ops
from gridbayes.algebra.functions import exp, log
from gridbayes.algebra.gaussian import degree
from gridbayes.algebra.node import Node, in_order, variable
from gridbayes.algebra.substitute import substitute
from gridbayes.distributions.base import POSITIVE
from gridbayes.model.draws import Drawn
from gridbayes.model.space import Block
from gridbayes.model.structure import Parameter, Structure

VALUE = "the value"  # what a statement draws, beside the names of its arguments
# The places in which each family is log-concave, all at once, if each holds a linear formula.
LINEAR = {
    **dict.fromkeys(("normal", "logistic", "laplace", "gumbel"), (VALUE, "mu")),
    **dict.fromkeys(("half_normal", "uniform", "flat", "triangular", "beta", "gamma"), (VALUE,)),
    **dict.fromkeys(("binomial", "bernoulli", "geometric"), ("p",)),
    "exponential": (VALUE,),
    "poisson": ("rate",),
    "lognormal": ("mu",),
}
# The same, if each holds the exponential of a linear formula.
LOG_LINEAR = {
    **dict.fromkeys(("normal", "student_t", "cauchy"), ("sigma",)),
    **dict.fromkeys(("half_normal", "half_cauchy"), (VALUE, "sigma")),
    **dict.fromkeys(("exponential", "gamma"), (VALUE, "rate")),
    **dict.fromkeys(("weibull", "inv_gamma"), (VALUE, "scale")),
    **dict.fromkeys(("uniform", "flat", "log_uniform", "pareto"), (VALUE,)),
    "lognormal": ("sigma",),
    "logistic": ("s",),
    "laplace": ("b",),
    "poisson": ("rate",),
    "neg_binomial_2": ("mu",),
}
# The links through which a probability may be linear.
LINKS = {"binomial": (ops.INV_LOGIT, ops.PHI), "bernoulli": (ops.INV_LOGIT, ops.PHI), "geometric": (ops.INV_LOGIT,)}
_MONOTONE = (ops.ADD, ops.MULTIPLY, ops.DIVIDE, ops.SQRT, ops.SQUARE, ops.WHERE)

# Each parameter that moves, as a formula in the variable in which the density is to be log-concave.
Moving = Mapping[Node, Node]


@lru_cache(maxsize=128)
def concave_parameters(block: Block) -> frozenset[Node]:
    """Return as many parameters as can be shown to be jointly log-concave, whatever the values of the others."""
    structure, moving = block.structure.whole, dict[Node, Node]()
    pooled = [p for p in structure.parameters.values() if p.leaf in structure.grouped and p.name not in block.names]
    # Locations go first, since a model has more of them than scales.
    for parameter in [*pooled, *sorted(block.parameters, key=lambda p: p.leaf.range.low >= 0)]:
        forms = (form for form in _forms(parameter) if _is_log_concave(structure, moving | {parameter.leaf: form}))
        if (form := next(forms, None)) is not None:
            moving[parameter.leaf] = form
        elif parameter in pooled:
            return frozenset()
    return frozenset(moving).difference(parameter.leaf for parameter in pooled)


def _forms(parameter: Parameter) -> list[Node]:
    if parameter.discrete:
        return []
    leaf = parameter.leaf
    return [exp(variable(f"log\n{leaf.name}")), leaf] if leaf.range.low >= 0 else [leaf]


def _statements(structure: Structure) -> Iterator[tuple[Drawn, dict[str, Node]]]:
    """Yield each `~` statement, with the formula in each of its places."""
    priors = [(parameter.prior, parameter.leaf) for parameter in structure.parameters.values()]
    for drawn, value in [*priors, *((seen.drawn, seen.leaf) for seen in structure.observations)]:
        yield drawn, {VALUE: value} | {name: given.node for name, given in drawn.given.items()}


def _is_log_concave(structure: Structure, moving: Moving) -> bool:
    if any(not target.free.isdisjoint(moving) for target in structure.targets):
        return False
    return all(
        _is_concave_statement(drawn, {name: x for name, x in places.items() if not x.free.isdisjoint(moving)}, moving)
        for drawn, places in _statements(structure)
    )


def _is_concave_statement(drawn: Drawn, places: dict[str, Node], moving: Moving) -> bool:
    """`places` are those of the statement that move."""
    family, variables = drawn.family, frozenset[Node]().union(*(form.free for form in moving.values()))
    truncated = not drawn.given.keys().isdisjoint(("lower", "upper"))
    censored = not drawn.given.keys().isdisjoint(("censored", "left_censored"))
    if not places or (truncated and places.keys() != {VALUE}):  # The mass in the window would move too.
        return not places
    places = {name: substitute(formula, moving) for name, formula in places.items()}

    def is_linear(formula: Node) -> bool:
        return degree(formula, variables) <= 1

    if family == "lognormal" and VALUE in places:
        family, places[VALUE] = "normal", log(places[VALUE])
    # A beta or gamma prior with a pole is log-concave only thanks to the Jacobian at its natural bound.
    if places.keys() <= set(LINEAR.get(family, ())) and not (truncated and family in ("beta", "gamma")):
        unlinked = (x.args[0] if x.op in LINKS.get(family, ()) else x for x in places.values())
        if all(map(is_linear, unlinked)):
            return True
    if places.keys() <= set(LOG_LINEAR.get(family, ())) and (not censored or family in ("weibull", "exponential")):
        return all(is_linear(log(formula)) for formula in places.values())
    return False


@lru_cache(maxsize=256)
def is_scale(block: Block, leaf: Node) -> bool:
    """Say whether a parameter acts only as a spread or a shape, so that features are about 1 wide in its log."""
    structure = block.structure.whole
    if leaf.range.low < 0 or any(leaf in target.free for target in structure.targets):
        return False
    for drawn, places in _statements(structure):
        family = getattr(drawn.distribution, "base", drawn.distribution)
        spreads = {argument.name for argument in family.arguments if argument.domain is POSITIVE}
        for name, formula in places.items():
            parts = [part for part in in_order([formula], lambda part: leaf in part.free) if leaf in part.free]
            plain = all(part is leaf or (part.op in _MONOTONE and part.range.low >= 0) for part in parts)
            if parts and not (plain and name in {VALUE, *spreads}):
                return False
    return True
