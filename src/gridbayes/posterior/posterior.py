"""A fitted model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.engine.solution import Solution
from gridbayes.errors import UndefinedError
from gridbayes.estimate import EPSILON, Estimate
from gridbayes.language.source import listed
from gridbayes.model.bound import BoundModel, Quantity
from gridbayes.model.space import Block
from gridbayes.posterior import formula, indirect
from gridbayes.posterior.accuracy import probability_error, relative_error, settled
from gridbayes.posterior.marginal import Marginal
from gridbayes.posterior.solver import Solver

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from matplotlib.axes import Axes

    from gridbayes.estimate import Array
    from gridbayes.posterior.prediction.check import Check
    from gridbayes.posterior.prediction.prediction import Prediction
    from gridbayes.posterior.sensitivity import Priors, Sensitivity
    from gridbayes.posterior.teaching.bayes_table import BayesTable
    from gridbayes.posterior.teaching.fixed_grid import GridPoints
    from gridbayes.posterior.teaching.verification import Verification
    from gridbayes.show.table import Table


class Posterior:
    """What is believed about a model's parameters, given its data. Get one with `fit`."""

    def __init__(self, solver: Solver) -> None:
        self.model, self._solver = solver.model, solver
        self._marginals: dict[str, Marginal] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._solver,)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The parameters' names, in the order of the model's text."""
        structure = self.model.structure
        return tuple(name for name in structure.outline.draws if name in structure.parameters)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about how the model and the data were taken."""
        from gridbayes.model.diagnosis import cut_notes
        from gridbayes.posterior.circular import angle_notes
        from gridbayes.posterior.conflicts import prior_notes

        with np.errstate(all="ignore"):
            cuts = cut_notes(self._typical.structure, self._typical.inputs)
            return (*self.model.notes, *cuts, *prior_notes(self.model, self._solver), *angle_notes(self))

    @property
    def _typical(self) -> BoundModel:
        """A model with no groups that has this one's priors."""
        return self.model

    def __getitem__(self, expression: str) -> Marginal:
        """Return the posterior of a parameter, a derived name, or any expression in them."""
        quantity = self.model.quantity(expression)
        if expression not in self._marginals:
            self._marginals[expression] = (
                indirect.marginal(self, quantity) if quantity.indirect else self._marginal(expression, quantity)
            )
        return self._marginals[expression]

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().render("html")

    def prob(self, event: str) -> Estimate:
        """Return the probability that a condition is true.

        Example:
            >>> from gridbayes import fit
            >>> posterior = fit("theta ~ uniform(0, 1); y ~ binomial(20, theta)", {"y": 17})
            >>> round(posterior.prob("theta > 0.75"), 6)
            0.808318
        """
        quantity = self.model.quantity(event)
        if not quantity.is_event:
            raise quantity.span.error(
                "this is a number, and a probability needs something that is true or false.",
                f"Compare it, as in `{quantity.span.text} > 0`.",
            )
        if quantity.indirect is not None:
            chance: Estimate = indirect.probability(self, quantity)
            return chance
        solver, condition = self._solver, quantity.node
        if (exact := formula.probability(solver, condition)) is not None:
            return exact
        tolerance, alone = solver.tolerance_for(condition), len(solver.block_of(condition).names) <= 1

        def ask(solution: Solution) -> tuple[Estimate, float]:
            found = solution.probability(condition)
            return Estimate(found.value[0], found.error[0]), probability_error(found, tolerance, alone)

        return settled(solver.solution(condition), tolerance, f"the probability of `{quantity.span.text}`", ask)

    @cached_property
    def log_evidence(self) -> Estimate:
        """The log of the probability (or density) of the data under the model, with every constant.

        Raises:
            UndefinedError: If a prior is improper.
        """
        parameters = self.model.structure.parameters
        if improper := [name for name in self.parameters if not parameters[name].prior.distribution.proper]:
            raise UndefinedError(
                f"The evidence is undefined, because the prior of {listed(improper)} is improper: it has no "
                "normalising constant. Use a proper prior."
            )
        return self._log_total()

    def _log_total(self) -> Estimate:
        """Return the log of the integral of prior × likelihood, in which an improper prior has height 1."""
        fixed, parts = self._solver.fixed_terms, [self._log_mass(block) for block in self._solver.blocks]
        return Estimate(sum([*fixed, *parts]), sum(part.error for part in parts) + 4 * EPSILON * sum(map(abs, fixed)))

    def summary(self, *questions: str, level: float = 0.95, hdi: bool = False) -> "Table":
        """Return a table with a row for each parameter, each reported quantity and each question.

        A question is a condition, whose probability is given, or any other expression. A reported quantity is a
        derived name that nothing else in the model uses. `hdi=True` gives highest-density regions for intervals.
        """
        from gridbayes.posterior.summary import default_questions, summarise

        return summarise(self, [*default_questions(self), *questions], level, hdi, self.notes)

    def correlation(self) -> "Table":
        """Return the correlation of each pair of parameters. It is undefined where one of them has no sd."""
        from gridbayes.posterior.correlation import correlations

        return correlations(self.refined or self)

    def table(self) -> "BayesTable":
        """Return the Bayes table of a discrete model, or of a fit with `grid=N`.

        Raises:
            QueryError: If a parameter is continuous and there is no fixed grid.
        """
        from gridbayes.posterior.teaching.model_table import discrete_table

        return discrete_table(self.model, self.notes)

    def verify(self) -> "Verification | None":
        """Return the grid's answers beside those of the closed form, or None if no closed form is known.

        Example:
            >>> from gridbayes import fit
            >>> check = fit("theta ~ uniform(0, 1); y ~ binomial(20, theta)", {"y": 17}).verify()
            >>> check.closed_form, check.agrees
            ('beta(18, 4)', True)
        """
        from gridbayes.posterior.teaching.verification import verify

        if (fixed := self.grid_points) is not None:
            return verify(self._solver, self.__getitem__, fixed.points)
        return verify(self._solver, lambda text: Marginal(self, self.model.quantity(text)), {})

    def update(self, more: object) -> "Posterior":
        """Return the posterior given the earlier data and `more`, which takes any form that `fit` does."""
        from gridbayes.posterior.updating import update

        return update(self, more)

    def steps(self, *questions: str, by: str = "row", level: float = 0.95) -> "Table":
        """Return how belief moved from the prior on, by "row", by "file" or by the values of a column."""
        from gridbayes.posterior.steps import steps

        return steps(self, questions, by, level)

    def predict(
        self, what: str | None = None, new: object = None, *, prior: bool = False, new_group: bool = False
    ) -> "Prediction":
        """Return the distribution of a new value, with the parameters integrated out.

        Args:
            what: An observed name, or a distribution such as `binomial(10, theta)`. By default, what is observed.
            new: The values that it reads, in any form that `fit` takes. By default, those that were fitted.
            prior: Whether to predict from the prior, before any data.
            new_group: Whether the value is from a group that has no data.

        Example:
            >>> from gridbayes import fit
            >>> posterior = fit("theta ~ uniform(0, 1); y ~ binomial(20, theta)", {"y": 17})
            >>> round(posterior.predict("binomial(10, theta)").mean(), 6)
            8.181818
        """
        from gridbayes.posterior.prediction.prediction import Prediction

        return Prediction(self.refined or self, what, new, prior, new_group)

    def check(self, *, level: float = 0.95, leave_out: bool = True) -> "Check":
        """Return a table of how surprising each observed row is, given the other rows. It has a `plot`.

        Rows outside their predictive interval of `level` are marked. With `leave_out=False`, each row is predicted
        from all the data, itself included.
        """
        from gridbayes.posterior.prediction.check import Check

        return Check(self.refined or self, level, leave_out)

    def sensitivity(
        self,
        *questions: str,
        priors: "Priors | None" = None,
        against: object = None,
        level: float = 0.95,
        normalised: bool = False,
    ) -> "Sensitivity":
        """Return the answers under other priors: those named, or else a weaker and a stronger form of each.

        With a rival posterior, model or point hypothesis such as "b = a" as `against`, the Bayes factor over it is
        shown too. `normalised` is as for `bayes_factor`.
        """
        from gridbayes.posterior.sensitivity import sensitivity

        return sensitivity(self, questions, priors, against, level, normalised)

    def sample(self, n: int, *, seed: int | None = None) -> "dict[str, Array]":
        """Return `n` independent draws of each parameter and reported quantity."""
        from gridbayes.posterior.draws import sample

        return sample(self, n, seed)

    def to_arviz(self, n: int = 4000, *, seed: int | None = 0) -> Any:
        """Return draws and the observed data in the form that ArviZ reads."""
        from gridbayes.posterior.to_arviz import to_arviz

        return to_arviz(self, n, seed)

    def report(
        self, path: "str | PathLike[str]", *questions: str, title: str = "", level: float = 0.95, hdi: bool = False
    ) -> None:
        """Write one self-contained HTML file: the model in words, what was read, answers, plots and checks."""
        from gridbayes.posterior.documents.reporting import write_report

        write_report(self, path, questions, title, level, hdi)

    def handouts(self, folder: "str | PathLike[str]", *questions: str, title: str = "", level: float = 0.95) -> Any:
        """Write a page for each group that shows nobody else's name or data, and return the paths by label."""
        from gridbayes.posterior.documents.handouts import write_handouts

        return write_handouts(self, folder, questions, title, level)

    def plot(
        self,
        *questions: str,
        kind: str | None = None,
        ax: "Axes | Sequence[Axes] | None" = None,
        title: str = "",
        xlabel: str | None = None,
    ) -> Any:
        """Draw the picture that suits the model, and return the Matplotlib axes: a list, if there are several panels.

        `kind` picks one: "curves", "corner", "forest" or "fit". Formulas among `questions` are drawn in place of the
        parameters, and a condition is shaded on the quantity that it tests. `xlabel` labels the first panel.
        """
        from gridbayes.posterior.plotting import plot

        panels = plot([self], questions, kind=kind, ax=ax, title=title, xlabel=xlabel)
        return panels if len(panels) > 1 else panels[0]

    @property
    def refined(self) -> "Posterior | None":
        """For a fit with `grid=N`, the posterior that its errors are measured against. Otherwise None."""
        return None

    @property
    def grid_points(self) -> "GridPoints | None":
        """For a fit with `grid=N`, the points by name and the normalised density on them. Otherwise None."""
        return None

    def _marginal(self, expression: str, quantity: Quantity) -> Marginal:
        return (formula.FormulaMarginal if quantity.node in self._solver.laws else Marginal)(self, quantity)

    def _log_mass(self, block: Block) -> Estimate:
        def ask(solution: Solution) -> tuple[Estimate, float]:
            found = solution.log_mass
            return Estimate(found.value[0], found.error[0]), relative_error(found, 1.0)

        solver = self._solver
        if (exact := formula.log_mass(solver, block)) is not None:
            return exact
        return settled(solver.solved(block), solver.tolerance_of(block), "the log evidence", ask)
