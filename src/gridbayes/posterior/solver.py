"""The solutions of a model's blocks, each worked out when it is first needed."""

import math
from functools import lru_cache

import numpy as np

from gridbayes.algebra.node import Node
from gridbayes.algebra.program import evaluate
from gridbayes.conjugate.law import Law
from gridbayes.conjugate.recognition import closed_forms
from gridbayes.engine import strategy
from gridbayes.engine.solution import ImproperError, NoMassError, Solution
from gridbayes.errors import GridBayesError, LimitError, ModelError
from gridbayes.language.source import listed
from gridbayes.model.bound import BoundModel
from gridbayes.model.space import Block, blocks_of
from gridbayes.model.structure import Structure
from gridbayes.posterior.accuracy import warn
from gridbayes.work import OverBudgetError, metered


class Solver:
    """Solves every block at once, so that a model with no posterior is refused, except those with a closed form.

    Attributes:
        laws: The closed form of each quantity that has one, if closed forms are in use.
        fixed_terms: The log likelihood of the statements that involve no parameter.
    """

    def __init__(self, model: BoundModel, tolerance: float | None, use_formulas: bool) -> None:
        self.model, self._settings = model, (tolerance, use_formulas)
        self.blocks = blocks_of(model.structure)
        self.laws: dict[Node, Law] = {}
        self._solutions: dict[Block, Solution] = {}
        for block in self.blocks:
            strategy.check_size(block)
        terms = _fixed_terms(model.structure)
        self.fixed_terms = [float(value) for value in evaluate(terms, model.inputs)] if terms else []
        if not all(map(math.isfinite, self.fixed_terms)):
            raise self._impossibility()
        for block in self.blocks:
            forms = closed_forms(block, model.inputs) if use_formulas else []
            if forms and all(form.law.is_tame for form in forms):
                self.laws |= {form.quantity: form.law for form in forms}
            else:
                self.solved(block)

    def __reduce__(self) -> tuple[type["Solver"], tuple[object, ...]]:
        # Solutions hold compiled programs, and solving again gives the same ones.
        return Solver, (self.model, *self._settings)

    def block_of(self, formula: Node) -> Block:
        """Return the parameters that must be integrated to answer questions about a formula."""
        return _block_of(self.model.structure, formula.free)

    def tolerance_for(self, formula: Node) -> float:
        return self.tolerance_of(self.block_of(formula))

    def solution(self, formula: Node) -> Solution:
        return self.solved(self.block_of(formula))

    def tolerance_of(self, block: Block) -> float:
        return self._settings[0] or strategy.default_tolerance(block)

    def solved(self, block: Block) -> Solution:
        if block not in self._solutions:
            try:
                with np.errstate(all="ignore"), metered("fitting"):
                    solution = strategy.solve(block, self.model.inputs, self.tolerance_of(block))
                    _ = solution.log_mass
            except NoMassError:
                raise self._impossibility() from None
            except OverBudgetError:
                raise LimitError(
                    f"Fitting {listed(block.names)} takes more than the work allowed, with no digit reached. "
                    "Use fewer rows or parameters, or a sampler such as Stan, PyMC or NumPyro."
                ) from None
            except ImproperError as error:
                raise ModelError(
                    f"The posterior is improper: its mass is infinite, because nothing pins down {listed(error.args)}. "
                    "Use a proper prior, or more data."
                ) from None
            self._solutions[block] = solution
            if solution.may_miss_modes:
                warn(
                    f"The posterior of {listed(block.names)} has more peaks than could be followed, and the errors "
                    "do not cover one that was missed. Narrower priors leave fewer, above all for a period."
                )
        return self._solutions[block]

    def _impossibility(self) -> GridBayesError:
        from gridbayes.model.diagnosis import impossibility

        with np.errstate(all="ignore"):
            return impossibility(self.model.structure, self.model.inputs)


@lru_cache(maxsize=512)
def _block_of(structure: Structure, leaves: frozenset[Node]) -> Block:
    used = {str(leaf.name) for leaf in leaves}
    names = {name for block in blocks_of(structure) if used.intersection(block.names) for name in block.names}
    return Block(structure, tuple(name for name in structure.parameters if name in names))


@lru_cache(maxsize=128)
def _fixed_terms(structure: Structure) -> tuple[Node, ...]:
    return tuple(term for factor in structure.likelihood if not factor.free for term in factor.terms)
