"""The posterior of the parameters that pooled groups share, in the forms that the groups' own answers need."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce

import numpy as np

from gridbayes.algebra.node import Node
from gridbayes.engine.fields.far_field import UNSURE_FALL
from gridbayes.engine.fields.field import Field
from gridbayes.engine.fields.netted import Netted
from gridbayes.engine.fields.several import on_a_lattice
from gridbayes.engine.formulas import placed
from gridbayes.engine.strategy import check_size
from gridbayes.errors import LimitError
from gridbayes.estimate import Measured
from gridbayes.model.factors import factor
from gridbayes.model.space import blocks_of, space_of
from gridbayes.model.structure import Parameter
from gridbayes.posterior.groups.cloud import CONDENSED_SIZES, Cloud, cloud_of, condensed
from gridbayes.posterior.groups.conditional import Conditional
from gridbayes.posterior.groups.shared import SharedModel
from gridbayes.posterior.solver import Solver
from gridbayes.work import OverBudgetError, metered

FIRM = 0.1
MOST_CONDENSED = 400_000


class Hyper:
    """`shared` are the parameters that the groups use, and `leaves` all those that are integrated with them."""

    def __init__(self, solver: Solver, shared: list[Node]) -> None:
        self.solver, self._shared = solver, shared
        self._block = solver.block_of(reduce(Node.__add__, shared))
        self.leaves = [parameter.leaf for parameter in self._block.parameters]
        self._clouds: dict[int, Cloud] = {}
        self._few: dict[tuple[int, tuple[Node, ...]], Cloud | None] = {}

    @cached_property
    def lattice(self) -> Netted:
        solution = self.solver.solved(self._block)
        if isinstance(solution, Netted):
            return solution
        with np.errstate(all="ignore"):
            found = on_a_lattice(self._block, self.solver.model.inputs, self.solver.tolerance_of(self._block))
        if found is None:
            raise LimitError(
                "Pooled groups' own answers need shared parameters that are continuous, with a smooth posterior. "
                "Questions about the shared parameters alone can still be asked."
            )
        return found

    def cloud(self, level: int) -> Cloud | None:
        """Return the nodes of the lattice at this level, if it gets so fine."""
        solution: object = self.lattice
        while isinstance(solution, Netted) and solution.level < level:
            solution = solution.finer
        if isinstance(solution, Netted) and level not in self._clouds:
            self._clouds[level] = cloud_of(solution, self.leaves)
        return self._clouds.get(level)

    @cached_property
    def _firm(self) -> Netted:
        """The first lattice whose own error leaves most of the tolerance to what is condensed from it."""
        solution = self.lattice
        with np.errstate(all="ignore"), suppress(OverBudgetError):
            while solution.net.log_mass.error[0] > FIRM * solution.tolerance and solution.level < 2:
                if not isinstance(finer := solution.finer, Netted) or len(finer.net.weights) > MOST_CONDENSED:
                    break
                solution = finer
        return solution

    def few(self, size: int, first: tuple[Node, ...] = ()) -> Cloud | None:
        """Return the lattice condensed to `size` nodes an axis, if that is worth it. `first` take the fewest values."""
        if (size, first) not in self._few:
            self._few[size, first] = condensed(self._firm, self.leaves, size, first)
        return self._few[size, first]

    def condensed(self) -> list[Cloud]:
        return [cloud for cloud in map(self.few, CONDENSED_SIZES[:2]) if cloud is not None]

    def may_lack_moments(self, formula: Node) -> bool:
        with np.errstate(all="ignore"):
            falls = self.lattice.levels.far.least_falls(placed(formula, self.lattice.space), follow_ridges=False)
        return bool(falls.min() < UNSURE_FALL)

    def check_integrals(self, own: Parameter, log_masses: Callable[..., Measured], allowed: float) -> None:
        """Refuse a fit in which the groups' integrals are too rough where the shared parameters have their mass."""
        with np.errstate(all="ignore"):
            cloud = cloud_of(self.lattice, self._shared)
            few = slice(None, None, 1 + len(cloud) // 200)
            errors = log_masses(*(values[few] for values in cloud.values.values())).error
        if np.average(np.fmin(errors, 1.0), weights=cloud.rows[0, few]) > allowed:
            raise own.factor.span.error(
                f"`{own.name}` has too lopsided a posterior in some group to be integrated to the tolerance.",
                "Give the shared parameters firmer priors, or ask for a larger tolerance.",
                LimitError,
            )


def hyper_of(conditional: Conditional, tolerance: float, use_formulas: bool) -> Hyper:
    groups, (factors, columns) = conditional.groups, conditional.integrated_out()
    polynomial = None if conditional.form.log_mass is not None else _polynomial(conditional, tolerance)
    if polynomial is not None:
        factors = [factor(factors[0].span, polynomial, None, list(factors[0].conditions))]
    hyper = Hyper(Solver(SharedModel(groups.model, factors, columns), tolerance, use_formulas), groups.shared)
    if conditional.form.log_mass is None and polynomial is None:
        hyper.check_integrals(groups.own[0], conditional.log_masses, conditional.sum_error)
    return hyper


def _polynomial(conditional: Conditional, tolerance: float) -> Node | None:
    from gridbayes.posterior.groups.surrogate import surrogate

    shared, model = (
        conditional.groups.shared,
        SharedModel(conditional.groups.model, *conditional.integrated_out(rough=True)),
    )
    (block,) = (block for block in blocks_of(model.structure) if str(shared[0].name) in block.names)
    check_size(block)
    with metered("fitting"), suppress(OverBudgetError):
        return surrogate(Field(space_of(block, model.inputs), model.inputs), shared, conditional.log_masses, tolerance)
    return None
