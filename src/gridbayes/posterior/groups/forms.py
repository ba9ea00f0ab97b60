"""A pooled group's posterior given the shared parameters, where a formula gives it."""

from functools import lru_cache
from typing import NamedTuple

from gridbayes.algebra.arithmetic import opposite, weigh
from gridbayes.algebra.functions import exp, log, log_inv_logit, sqrt, square
from gridbayes.algebra.gaussian import Normals
from gridbayes.algebra.node import ONE, ZERO, Node
from gridbayes.algebra.substitute import substitute
from gridbayes.conjugate.pair import pair_of
from gridbayes.conjugate.recipe import over_rows, plain_observations, weighted_sum
from gridbayes.distributions import family
from gridbayes.distributions.saddle import log_ways
from gridbayes.model.groups import Groups
from gridbayes.model.space import Block


class Form(NamedTuple):
    """A log density along a coordinate, where its mass lies, and its log integral if there is a formula for that.

    If there is, `moments` has the mean and the sd of the parameter itself.
    """

    terms: tuple[Node, ...]
    start: Node
    stride: Node
    log_mass: Node | None = None
    moments: tuple[Node, Node] | None = None
    is_normal: bool = False


def statistics(groups: Groups) -> list[Node]:
    """Return the count of rows that break conjugacy, the prior's two arguments and the data's totals."""
    own = groups.own[0]
    observations = plain_observations(Block(groups.model.structure, (own.name,)))
    if own.prior.family not in ("beta", "gamma", "exponential") or not observations:
        return []
    arguments = [own.prior.given[argument.name].node for argument in own.prior.distribution.arguments]
    faults, rows = ZERO, []
    for seen in observations:
        pair = pair_of("beta" if own.prior.family == "beta" else "gamma", seen.drawn.family)
        found = pair and pair(own.leaf, seen.leaf, {name: x.node for name, x in seen.drawn.given.items()})
        if not found or found.valid.free:
            return []
        rows.append([(seen, value) for value in found.values])
        faults += over_rows(seen, opposite(found.valid))
    first, second = map(weighted_sum, zip(*rows, strict=True))
    return [faults, *[ONE, *arguments][-2:], first, second, *[first + second] * (own.prior.family == "beta")]


@lru_cache(maxsize=128)
def beta(x: Node, likelihood: Node, a: Node, b: Node, hits: Node, misses: Node, trials: Node) -> Form:
    up, down, seen = log_inv_logit(x), log_inv_logit(-x), log(hits + 0.5) - log(misses + 0.5)
    constant = substitute(likelihood - weigh(hits, up) - weigh(misses, down), {x: seen})
    counted = substitute(family("beta_binomial")(trials, a, b).log_density(hits), {trials - hits: misses})
    log_mass = counted + (constant - log_ways(hits, misses))
    a, b = a + hits, b + misses
    return Form((a * up, b * down), log(a) - log(b), sqrt(1 / a + 1 / b), log_mass, family("beta")(a, b).typical())


@lru_cache(maxsize=128)
def gamma(x: Node, likelihood: Node, shape: Node, rate: Node, events: Node, exposure: Node) -> Form:
    kernel = family("poisson")(exposure * exp(x)).log_density(events)
    constant = substitute(likelihood - kernel, {x: log(events + 0.5) - log(exposure + 1e-300)})
    log_mass = family("neg_binomial_2")(weigh(exposure, shape / rate), shape).log_density(events) + constant
    shape, rate = shape + events, rate + exposure
    terms, moments = (shape * x, -rate * exp(x)), family("gamma")(shape, rate).typical()
    return Form(terms, log(shape) - log(rate), 1 / sqrt(shape), log_mass, moments)


@lru_cache(maxsize=256)
def normal(joint: Normals, x: Node, formula: Node) -> tuple[Node, Form]:
    """Return a formula that is linear in the coordinates as a place in the one coordinate `x`, and its form."""
    mean, sd = joint.moments(formula)
    if len(used := formula.free & joint.in_noise.keys()) == 1:
        place, (start, stride) = substitute(formula, dict.fromkeys(used, x)), joint.moments(*used)
    else:
        place, start, stride = mean + sd * x, ZERO, ONE
    return place, Form((-0.5 * square((x - start) / stride),), start, stride, joint.log_mass, (mean, sd), True)
