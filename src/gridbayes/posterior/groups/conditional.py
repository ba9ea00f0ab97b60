"""One group's parameter given the shared ones: its line, and what is left when it is integrated out."""

from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from gridbayes.algebra.arithmetic import TRUE, weigh
from gridbayes.algebra.functions import exp, inv_logit, log_inv_logit
from gridbayes.algebra.gaussian import normals
from gridbayes.algebra.node import INFINITY, ONE, POSITIVE, ZERO, Node, Op, apply, column, in_order, variable
from gridbayes.algebra.rows import addends
from gridbayes.algebra.substitute import substitute, substitute_all
from gridbayes.data import Column
from gridbayes.distributions import family
from gridbayes.engine.batches.bells import Bells, Grid, bells
from gridbayes.engine.lines.line import Line
from gridbayes.engine.lines.refine import Effort
from gridbayes.engine.lines.resolve import resolve
from gridbayes.engine.lines.rule import rule_of
from gridbayes.engine.lines.search import locate
from gridbayes.errors import LimitError
from gridbayes.estimate import Array, Indices, Measured
from gridbayes.language.source import Span
from gridbayes.model.concavity import has_one_peak
from gridbayes.model.factors import Condition, Factor, factor
from gridbayes.model.groups import Groups, distinct
from gridbayes.model.inputs import rows_of
from gridbayes.model.members import MEMBER, Members, NoBatchError
from gridbayes.model.space import PLAIN_REACH
from gridbayes.model.structure import Parameter
from gridbayes.posterior.groups import forms
from gridbayes.posterior.groups.forms import Form
from gridbayes.work import in_parallel, spend

PAIRS = 1024  # of a member and a value of the shared parameters, solved at once
# A plain sum needs half the points that a cdf does.
_SUM_GRIDS = (Grid(40, 9.0, 6.0), Grid(80, 30.0, 3.0), Grid(320, 1000.0, 1.5))
_ROUGH_GRID = Grid(14, 6.0, 5.0)
FEW_MEMBERS = 30
_POINT_COST = 25
_PANEL_COST = 500_000


class Conditional:
    """A normal prior is taken in units of its own sd about its own mean, so a small sd makes no funnel.

    With several parameters for each group it is the line of the first, and `along` gives those of the others.

    Attributes:
        place: The parameter as a formula in the coordinate `x`, the shared parameters and the members' variables.
        places: Each parameter in the same way, but in a coordinate of its own.
        normals: The law of those coordinates, if it is normal.
        in_rows: The shared parameters that a pass over a group's rows needs, besides the group's own.
        sum_error: The error that is declared for the log of all groups' integrals, if they have no formula.
    """

    def __init__(self, groups: Groups, use_formulas: bool, tolerance: float) -> None:
        self.groups, coordinates = groups, tuple(variable(f"coordinate\n{own.name}") for own in groups.own)
        self.x, count = coordinates[0], len(coordinates)
        # A tail quantile magnifies this error, so it is as small as the rounding of so many integrals allows.
        self.sum_error = min(max(2e-5 * len(groups), 0.001), 0.02) * tolerance
        self._check(use_formulas)
        places, prior = dict[Node, Node](), ZERO
        for own, x in zip(groups.own, coordinates, strict=True):
            place, height = substitute_all(self._coordinate(own, x), places)
            places[own.leaf], prior = place, prior + height
        likelihood = substitute_all([term for statement in groups.likelihood for term in statement.terms], places)
        totals = forms.statistics(groups) if use_formulas else []
        try:
            self.members = Members(groups, [prior, *places.values(), *totals, *likelihood])
        except NoBatchError:
            raise self._refusal("its likelihood has an edge or a kink in each row") from None
        prior, *rest = self.members.formulas
        self.place, self.places = rest[0], dict(zip(places, rest, strict=False))
        totals, likelihood = rest[count : count + len(totals)], rest[count + len(totals) :]
        form = Form((*addends(prior), *likelihood), ZERO, ONE)
        self.normals = normals(form.terms, coordinates) if use_formulas else None
        if self.normals is not None:
            self.place, form = forms.normal(self.normals, self.x, self.place)
        elif count > 1:
            raise self._refusal(self._not_normal)
        elif totals and not self.members.visits_rows and self._are_valid(totals[0]):
            conjugate = forms.beta if groups.own[0].prior.family == "beta" else forms.gamma
            form = conjugate(self.x, sum(likelihood, ZERO), *totals[1:])
        self.form = form
        self.in_rows: tuple[Node, ...] = ()
        if self.members.visits_rows:
            passes = [
                part for part in in_order(substitute_all(form.terms, {self.place: self.x})) if MEMBER in part.args
            ]
            self.in_rows = tuple(leaf for leaf in groups.shared if any(leaf in part.free for part in passes))

    def along(self, combination: Node) -> "Conditional":
        """Return the line of a linear combination of a group's jointly normal parameters."""
        assert self.normals is not None
        other = copy(self)
        other.place, other.form = forms.normal(self.normals, self.x, substitute(combination, self.places))
        return other

    def _refusal(self, reason: str) -> Exception:
        own = self.groups.own[0]
        return own.factor.span.error(
            f"`{own.name}` cannot be pooled, because {reason}.",
            "Pooling takes one parameter a group, with a prior such as normal, lognormal, beta or gamma and a "
            "likelihood with one smooth peak in it. It takes two or three if their priors are normal and they are "
            "the coefficients of a normal likelihood's mean. Otherwise use a sampler such as Stan, PyMC or NumPyro.",
            LimitError,
        )

    @property
    def _not_normal(self) -> str:
        return f"each group also has `{self.groups.own[1].name}`, and no formula integrates them together"

    def _check(self, use_formulas: bool) -> None:
        groups, leaves = self.groups, {own.leaf for own in self.groups.own}
        plain = all(own.prior.family == "normal" and len(own.prior.given) == 2 for own in groups.own)
        if len(leaves) > 1 and not (plain and use_formulas):
            raise self._refusal(self._not_normal + ' under method="grid"' * plain)
        if len(leaves) == 1 and not has_one_peak(groups):
            raise self._refusal("its posterior is not sure to have one smooth peak")
        if any(leaves & condition.holds.free for part in groups.factors for condition in part.conditions):
            raise self._refusal("its prior allows values that the likelihood does not")

    def _coordinate(self, own: Parameter, x: Node) -> tuple[Node, Node]:
        """Return a parameter's place, and the log density of its coordinate under the prior."""
        low, high = own.prior.distribution.support()
        if own.prior.family in ("normal", "logistic"):
            centre, scale = (own.prior.given[argument.name].node for argument in own.prior.distribution.arguments)
            return centre + scale * x, family(own.prior.family)(ZERO, ONE).log_density(x)
        if own.prior.family == "lognormal":
            centre, scale = (own.prior.given[argument.name].node for argument in own.prior.distribution.arguments)
            return exp(centre + scale * x), family("normal")(ZERO, ONE).log_density(x)
        if low is not ZERO or high not in (ONE, INFINITY):
            raise self._refusal("its bounds move")
        place, stretch = (inv_logit(x), log_inv_logit(x) + log_inv_logit(-x)) if high is ONE else (exp(x), x)
        return place, substitute(own.factor.per_row, {own.leaf: place}) + stretch

    def _are_valid(self, faults: Node) -> bool:
        return faults is ZERO or (faults in self.members.held and not self.members.held[faults].any())

    def lines(self, member: Indices, shared: dict[Node, Array]) -> Line:
        """Return a line for each pair of a member and values of the shared parameters."""
        held = {name: values[member] for name, values in self.members.held.items()} | shared
        return Line(self.x, self.form.terms, TRUE, self.groups.model.inputs, PLAIN_REACH, held)

    def solved(self, lines: Line, grids: tuple[Grid, ...], precision: float = 0.0) -> list[Bells]:
        spend(lines.size * sum(grid.size for grid in grids) * _POINT_COST)
        start, stride = lines.table((self.form.start, self.form.stride)).T
        if self.form.log_mass is not None:
            return [Bells(lines, np.arange(lines.size), start, stride, grids[0])]
        return bells(lines, start, stride, precision, grids, mass_only=True)

    def log_masses(self, *shared: Array, rough: bool = False) -> Measured:
        """Return the sum over all groups of the log of their integrals, at each value of the shared parameters.

        A `rough` one is only good for finding where their mass lies.
        """
        size, points, aim = len(self.members), len(shared[0]), max(self.sum_error / len(self.groups), 1e-13)

        def some(start: int) -> Array:
            point, member = np.divmod(np.arange(start, min(start + PAIRS, size * points)), size)
            held = {leaf: values[point] for leaf, values in zip(self.groups.shared, shared, strict=True)}
            lines, found = self.lines(member, held), np.empty((2, len(member)))
            for part in self.solved(lines, (_ROUGH_GRID,) if rough else _SUM_GRIDS, aim):
                found[:, part.members] = part.log_mass
            if rough:
                return found
            # Under a very wide prior, a group with no successes has a cliff on one side, and needs panels.
            if len(hard := np.flatnonzero(~(found[1] < 3 * aim + 1e-12 * np.abs(found[0])) | ~np.isfinite(found[0]))):
                found[:, hard] = _by_panels(lines.holding({name: x[hard] for name, x in lines.held.items()}), aim)
            return found

        table = np.hstack(in_parallel(some, range(0, size * points, PAIRS))).reshape(2, points, size)
        return Measured(*(table @ self.members.counts))

    def integrated_out(self, rough: bool = False) -> tuple[list[Factor], dict[str, Column]]:
        """Return the factors that all the groups put on the shared parameters, and the columns that they read."""
        groups, span = self.groups, self.groups.own[0].factor.span
        conditions = [
            c._replace(rows=groups.rows if c.rows is None and c.holds.columns else c.rows)
            for part in groups.factors
            for c in part.conditions
            if c.holds.free
        ]
        if self.form.log_mass is None:

            def total(*shared: Any) -> Array:
                shared = np.broadcast_arrays(*shared)
                return (
                    self.log_masses(*map(np.ravel, shared), rough=rough).value.reshape(shared[0].shape)
                    if shared[0].size
                    else shared[0]
                )

            return [
                factor(
                    span,
                    apply(
                        Op("pooled", total, rows=len(self.members) * _SUM_GRIDS[0].size, error=self.sum_error),
                        *groups.shared,
                    ),
                    None,
                    conditions,
                )
            ], {}
        held, factors, columns = self.members.held, [], dict[str, Column]()
        parts = _parted(self.form.log_mass, tuple(held), len(self.members) > FEW_MEMBERS, span, tuple(conditions))
        for part, count, names in parts:
            first, row = distinct([held[variable] for variable in names], len(self.members))
            columns |= {name: Column(held[variable][first]) for variable, name in names.items()}
            columns[count] = Column(np.bincount(row, self.members.counts))
            factors.append(part)
        return factors, columns


@lru_cache(maxsize=128)
def _parted(
    log_mass: Node, held: tuple[Node, ...], apart: bool, span: Span, conditions: tuple[Condition, ...]
) -> list[tuple[Factor, str, dict[Node, str]]]:
    """Return factors that add up to the sum over groups, each with its column of counts and the columns that it reads.

    Terms that read few of a group's numbers, as with its successes alone, have few distinct rows if they are `apart`.
    """
    readers, parts = dict[tuple[Node, ...], Node](), []
    for term in addends(log_mass):
        read = tuple(variable for variable in held if variable in (term if apart else log_mass).free)
        readers[read] = readers.get(read, ZERO) + term
    for number, (read, term) in enumerate(readers.items()):
        count, names = f"[{number}]", {variable: f"[{number}, {position}]" for position, variable in enumerate(read)}
        leaves = {variable: column(name, variable.range) for variable, name in names.items()}
        per_row = weigh(column(count, POSITIVE), substitute(term, leaves))
        parts.append((factor(span, per_row, rows_of(count), [] if number else list(conditions)), count, names))
    return parts


def _by_panels(lines: Line, precision: float) -> Measured:
    spend(lines.size * _PANEL_COST)
    breaks = lines.breaks()
    located = locate(lines, np.zeros(lines.size), np.ones(lines.size), breaks)
    panels = resolve(lines, located, breaks, rule_of(21), Effort(0.3 * precision, most_panels=128))
    return Measured(panels.log_total, panels.total_error)
