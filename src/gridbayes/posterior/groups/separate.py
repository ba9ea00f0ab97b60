"""Groups that share no parameter.

Each distinct group is answered by the cheapest method that reaches the tolerance for it: a table of discrete values,
an even grid about its one peak, a batch of adaptive panels, or else a fit of its own.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, partial

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import zeros
from gridbayes.algebra.node import Node
from gridbayes.engine.batches.bells import Bells
from gridbayes.engine.formulas import is_stepwise, moves_one_way
from gridbayes.engine.lines.single import Single
from gridbayes.engine.solution import Shape
from gridbayes.errors import GridBayesError, LimitError, UndefinedError
from gridbayes.estimate import EPSILON, Array, Estimate, Indices, Measured
from gridbayes.model.bound import Quantity
from gridbayes.model.groups import Groups, distinct
from gridbayes.model.keys import index_of
from gridbayes.model.members import NoBatchError
from gridbayes.model.unrolled import Unrolled
from gridbayes.posterior.accuracy import SMALL_PROBABILITY_ERROR, SMALLEST_PROBABILITY, warn
from gridbayes.posterior.groups import on_grid
from gridbayes.posterior.groups.answers import Answers, one_piece_each
from gridbayes.posterior.groups.batch import Batch, Lines
from gridbayes.posterior.groups.blend import Blend
from gridbayes.posterior.groups.listed import Tallies
from gridbayes.posterior.groups.methods import Found, Ledger, Method, mass_methods, on_grids, on_panels
from gridbayes.posterior.groups.sections import Sections
from gridbayes.posterior.laws import peaks, quantiles
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.solver import Solver

MOST_ALONE = 2000
# A fit of several parameters that is too hard for a batch may hold tens of megabytes.
MOST_FITS_KEPT, MOST_LARGE_FITS_KEPT = 200, 4

Alone = Callable[[Posterior], Sequence[Estimate]]


class Separate(Answers):
    def __init__(self, groups: Groups, tolerance: float | None, use_formulas: bool) -> None:
        self._groups, self._settings, self._tolerance = groups, (tolerance, use_formulas), tolerance or 1e-6
        self._fits: dict[int, Posterior] = {}
        self._batch: Batch | Sections | None = None
        self._named: dict[str, int] = {}
        with np.errstate(all="ignore"), suppress(NoBatchError):
            simple = len(groups.own) == 1 and not groups.own[0].discrete
            self._batch = Batch(groups, self._tolerance) if simple else Sections(groups, self._tolerance, use_formulas)
        if (batch := self._batch) is None:
            self._first, self._of_group = groups.equal_sets
        else:
            self._first, self._of_group = batch.members.first, batch.members.of_group
        if not (isinstance(batch, Batch) and batch.has_one_peak and np.isfinite(batch.constants.value).all()):
            _ = self.log_mass  # A group with no posterior is refused at once.

    def beside(self, named: dict[str, int]) -> "Separate":
        """Return the answers to questions that set every group beside these, which are given as for `Unrolled`."""
        other, apart = copy(self), np.zeros(len(self._groups))
        apart[list(named.values())] = 1 + np.arange(len(named))  # A group is not independent of itself.
        other._named, other._fits, other._batch = named, {}, None
        other._first, other._of_group = distinct([self._of_group, apart], len(apart))
        return other

    def _alone(self, member: int) -> Posterior:
        if (fit := self._fits.get(member)) is None:
            groups, group = self._groups, int(self._first[member])
            own = next((index for index, named in self._named.items() if named == group), f"[{groups.key}]")
            fit = Posterior(Solver(Unrolled(groups, {own: group} | self._named), *self._settings))
            if len(self._fits) < (MOST_FITS_KEPT if len(groups.own) == 1 else MOST_LARGE_FITS_KEPT):
                self._fits[member] = fit
        return fit

    def _lines_for(self, quantity: Quantity) -> tuple[Lines | None, Node]:
        """Return lines that can answer for a quantity, if there are any, and the quantity in their coordinate."""
        with np.errstate(all="ignore"):
            lines = self._batch.lines_for(quantity.node) if isinstance(self._batch, Sections) else self._batch
        formula = lines.formula(quantity.node) if lines else None
        return (None, quantity.node) if formula is None else (lines, formula)

    def _by_table(self, quantity: Quantity, ask: Callable[[Tallies], Found]) -> list[Method]:
        batch = self._batch
        return (
            [batch.listed.method(ask, quantity.node)]
            if isinstance(batch, Sections) and batch.lists(quantity.node)
            else []
        )

    def _by_blend(self, formula: Node, ask: Callable[[Blend, Bells], Found]) -> list[Method]:
        found = self._batch.blend_for(formula) if isinstance(self._batch, Sections) else None
        return [] if found is None else on_grids(found[0], partial(ask, found[1]))

    def _completed(self, ledger: Ledger, alone: Alone) -> Measured:
        """Return the ledger's numbers, with a fit of its own for each member that has none yet."""
        if len(left := np.flatnonzero(~ledger.done)) > MOST_ALONE:
            raise LimitError(
                f"This needs a fit of its own for each of {len(left):,} different groups, and the limit is "
                f"{MOST_ALONE:,}. Ask about single groups, or fit fewer groups at a time."
            )
        for member in left[np.argsort(self._first[left])].tolist():
            try:
                found = alone(self._alone(member))
            except GridBayesError as refusal:
                label = self._groups.labels[self._first[member]]
                raise type(refusal)(f"Where `{self._groups.key}` is `{label}`: {refusal}") from None
            ledger.value[:, member], ledger.error[:, member] = found, [number.error for number in found]
        return Measured(ledger.value, ledger.error)

    def _answer(self, count: int, methods: Sequence[Method], alone: Alone) -> Measured:
        return self._by_group(self._completed(Ledger(count, len(self._first)).filled(methods), alone))

    def _by_group(self, found: Measured) -> Measured:
        return Measured(*(rows.take(self._of_group, axis=1) for rows in found))

    @cached_property
    def log_mass(self) -> Estimate:
        """The log of the integral of prior × likelihood over all groups' parameters."""

        def alone(fit: Posterior) -> list[Estimate]:
            own = {parameter.name + f"[{self._groups.key}]" for parameter in self._groups.own}
            parts = [fit._log_mass(block) for block in fit._solver.blocks if own.issuperset(block.names)]
            return [Estimate(sum(parts), sum(part.error for part in parts))]

        batch, ledger = self._batch, Ledger(1, len(self._first))
        if isinstance(batch, Sections):
            (ledger.value[0], ledger.error[0]), ledger.done = batch.log_masses, batch.log_masses.error < np.inf
        elif batch is not None:
            ledger.filled(mass_methods(batch, batch.tolerance))
        if batch is not None:
            ledger.done &= np.isfinite(batch.constants.value)
            ledger.value[0, ledger.done] += batch.constants.value[ledger.done]
            ledger.error += batch.constants.error
        (value,), (error,), counts = *self._completed(ledger, alone), np.bincount(self._of_group)
        return Estimate(math.fsum(counts * value), (counts * (error + EPSILON * np.abs(value))).sum())

    def moments(self, quantity: Quantity) -> Measured:
        (lines, formula), tolerance = self._lines_for(quantity), self._tolerance

        def from_table(part: Tallies) -> Found:
            value, error = part.moments()
            return value, error, 0.3 * tolerance * np.maximum(value[1], 1e-3 * np.diff(part.values).min(initial=1))

        def from_panels(solution: Single) -> Found:
            mean, sd = solution.moments(quantity.node)
            value = np.array([mean.value, sd.value])
            error = np.where(np.isnan(value), -1.0, [mean.error, sd.error])
            scale = 0.3 * sd.value
            if np.isnan(sd.value).any() and not is_stepwise(formula, solution.space):
                scale = np.fmin(scale, quantiles.spread(_shape(solution, quantity))[1])
            return value, error, tolerance * scale

        def alone(fit: Posterior) -> list[Estimate]:
            marginal = fit[_text(quantity)]
            return [_or_undefined(marginal.mean), _or_undefined(marginal.sd)]

        methods = self._by_table(quantity, from_table)
        methods += self._by_blend(quantity.node, lambda blend, part: blend.moments(part, tolerance))
        if lines and lines.is_tame(quantity.node):
            methods += on_grids(lines, lambda part: on_grid.moments(part, formula, tolerance))
        return self._answer(2, methods + ([on_panels(lines, from_panels)] if lines else []), alone)

    def _located(
        self,
        quantity: Quantity,
        count: int,
        tally: Callable[[Tallies], Measured],
        find: Callable[[Shape, Indices], Measured],
        alone: Alone,
        quick: Callable[[Bells, Node], Found] | None = None,
        relative: bool = False,
        first: Sequence[Method] = (),
    ) -> Measured:
        """Return numbers from the quantity's law. `find` gives each member's `count` of them in turn."""

        def from_panels(solution: Single) -> Found:
            shape = _shape(solution, quantity)
            value, error = (x.reshape(-1, count).T for x in find(shape, np.repeat(np.arange(shape.size), count)))
            return value, error, self._tolerance * (value if relative else quantiles.spread(shape)[1])

        lines, formula = self._lines_for(quantity)
        methods = [*first, *self._by_table(quantity, lambda part: (*tally(part), self._tolerance))]
        if lines and moves_one_way(formula, lines.x):
            methods += on_grids(lines, lambda part: quick(part, formula)) if quick else []
            methods.append(on_panels(lines, from_panels))
        return self._answer(count, methods, alone)

    def quantiles(self, quantity: Quantity, levels: Array) -> Measured:
        return self._located(
            quantity,
            len(levels),
            lambda part: part.quantiles(levels),
            lambda shape, member: quantiles.quantiles(shape, member, np.tile(levels, shape.size)),
            lambda fit: _each(fit[_text(quantity)].quantile(levels)),
            lambda part, formula: on_grid.quantiles(part, formula, levels, self._tolerance),
            first=self._by_blend(quantity.node, lambda blend, part: blend.quantiles(part, levels, self._tolerance)),
        )

    def pdf(self, quantity: Quantity, points: Array) -> Measured:
        return self._located(
            quantity,
            len(points),
            lambda part: part.mass(part.values == points[:, None]),
            lambda shape, member: shape.pdf(member, np.tile(points, shape.size)),
            lambda fit: _each(fit[_text(quantity)].pdf(points)),
            relative=True,
        )

    def mode(self, quantity: Quantity) -> Measured:
        def alone(fit: Posterior) -> list[Estimate]:
            return [fit[_text(quantity)].mode()]

        return self._located(quantity, 1, Tallies.mode, lambda shape, _: peaks.modes(shape)[0], alone)

    def hdi(self, quantity: Quantity, level: float) -> Measured:
        def alone(fit: Posterior) -> Sequence[Estimate]:
            if len(pieces := fit[_text(quantity)].hdi(level)) > 1:
                raise LimitError(f"the highest-density region has {len(pieces)} pieces. Ask about that group alone.")
            return pieces[0]

        return self._located(quantity, 2, lambda part: part.hdi(level), lambda x, _: one_piece_each(x, level), alone)

    def probability(self, event: Quantity) -> Measured:
        return self._chance(event, lambda fit: [fit.prob(_text(event))])

    def cdf(self, quantity: Quantity, points: Array) -> Measured:
        def below(x: float) -> Measured:
            return self._chance(quantity._replace(node=quantity.node <= x), lambda f: [f[_text(quantity)].cdf(x)])

        return Measured(*map(np.vstack, zip(*map(below, points.tolist()), strict=True)))

    def _chance(self, event: Quantity, alone: Alone) -> Measured:
        def allowed(value: Array) -> Array:
            floor = SMALLEST_PROBABILITY if len(self._groups.own) == 1 else 1.0
            return np.minimum(self._tolerance, SMALL_PROBABILITY_ERROR * np.maximum(value, floor))

        def judged(found: Measured) -> Found:
            return np.atleast_2d(found.value), np.atleast_2d(found.error), allowed(found.value)

        lines, formula = self._lines_for(event)
        methods = self._by_table(event, lambda part: judged(part.mass(part.values[None] != 0)))
        if event.node.op in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE):
            methods += self._by_blend(event.node.args[0], lambda blend, part: judged(blend.above_zero(part)))
        if lines and formula.op in (ops.IS_POSITIVE, ops.IS_NONNEGATIVE):
            cuts = zeros(formula.args[0], lines.x) if moves_one_way(formula.args[0], lines.x) else None
            if cuts is not None and len(cuts) == 1:
                methods += on_grids(lines, lambda part: on_grid.chance(part, formula, cuts, allowed))
        methods += [on_panels(lines, lambda solution: judged(solution.probability(event.node)))] if lines else []
        return self._answer(1, methods, alone)

    def best(self, quantity: Quantity, lowest: bool) -> Measured:
        value, error = self._race(quantity, lowest, np.inf)[0]
        if error.max() > self._tolerance:
            warn(f"The error of the chance of being the best is above the tolerance of {self._tolerance:g}.")
        return self._by_group(Measured(value[None], error[None]))

    def mean_of_best(self, quantity: Quantity, lowest: bool, scale: float) -> Measured:
        found = self._race(quantity, lowest, scale)[1]
        if not found.error <= self._tolerance * scale:
            warn(f"The error of the expected loss is above the tolerance of {self._tolerance:g}.")
        return found

    def _race(self, quantity: Quantity, lowest: bool, scale: float) -> tuple[Measured, Measured]:
        from gridbayes.posterior.groups.best import check_size, race, runners_on_panels

        batch, formula = self._lines_for(quantity)
        if not (isinstance(batch, Batch) and moves_one_way(formula, batch.x)):
            first, second = (f"x{index_of(self._groups.labels[k % len(self._groups)])}" for k in (0, 1))
            raise quantity.span.error(
                "the best of all groups is worked out only for a quantity that rises or falls with a group's one "
                "continuous parameter, whose bounds are the same in all groups.",
                f"Compare groups by name, as in `{first} > {second}`.",
                LimitError,
            )

        def value(u: Array) -> Array:
            return batch.line.values((formula,), np.zeros(len(u), dtype=np.intp), u)[0]

        check_size(len(self._first))
        with np.errstate(all="ignore"):
            below, above = value(np.array([-1.0, 1.0]))
            runners = runners_on_panels(batch, value, bool(above > below) != lowest)
            return race(runners, batch.members.counts, self._tolerance, scale)


def _text(quantity: Quantity) -> str:
    return quantity.span.source.text


def _each(estimates: Array) -> list[Estimate]:
    return [estimates[position] for position in range(len(estimates))]


def _shape(solution: Single, quantity: Quantity) -> Shape:
    shape = solution.law(quantity.node)
    assert isinstance(shape, Shape)
    return shape


def _or_undefined(ask: Callable[[], Estimate]) -> Estimate:
    try:
        return ask()
    except UndefinedError:
        return Estimate(math.nan, 0)
