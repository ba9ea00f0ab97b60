"""`Posterior.sensitivity`: the same questions under other priors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridbayes.errors import GridBayesError, LimitError, QueryError, Refusal, UndefinedError
from gridbayes.estimate import Array, Estimate, Estimates
from gridbayes.model.bound import Quantity
from gridbayes.posterior import indirect
from gridbayes.posterior.comparison import ratio, weigh
from gridbayes.posterior.marginal import equal_tails
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.refit import refit
from gridbayes.posterior.sensitivity.changes import Changes, Priors, Texts, with_priors
from gridbayes.posterior.sensitivity.result import FACTOR, Answer, Kind, Sensitivity
from gridbayes.posterior.sensitivity.rival import rival_of
from gridbayes.posterior.steps import events_and_numbers
from gridbayes.posterior.summary import default_questions

__all__ = ["Priors", "Sensitivity", "sensitivity"]


def sensitivity(
    posterior: Posterior,
    questions: Sequence[str],
    priors: Priors | None,
    against: object,
    level: float,
    normalised: bool,
) -> Sensitivity:
    if not posterior.parameters:
        raise QueryError("This model has no parameter, so it has no prior to question.")
    stated, levels = posterior.refined or posterior, [0.5, *equal_tails(level)]
    asked = _quantities(stated, questions or default_questions(stated))
    events, numbers = events_and_numbers(stated, list(asked))
    losses = [text for text, x in asked.items() if x.indirect and x.indirect.kind == "expected_loss"]
    kinds: dict[str, Kind] = {
        x: "probability" if x in events else "value" if x in losses else "number" for x in events + numbers
    }
    rival = None if against is None else rival_of(stated, against)
    alternatives = Changes(stated.model, None if rival is None else rival.model)
    changes = alternatives.cases(priors)
    grouped = [x for x in kinds if stated.model.structure.is_grouped(stated.model.quantity(x).node)]
    groups = stated.groups if grouped else None  # type: ignore[attr-defined]

    def blank(question: str | None, count: int) -> Array:
        return np.full((2, len(changes), len(groups or ()) if question in grouped else 1, count), np.nan)

    found = {x: blank(x, len(levels) if kind == "number" else 1) for x, kind in kinds.items()}
    factors, notes = blank(None, 1), [*stated.notes, *alternatives.notes]
    for row, change in enumerate(changes):
        said: list[str] = []
        try:
            fitted = _under(stated, change.own if row else {})
            said += fitted.notes
            for question, cells in found.items():
                _put(cells, row, _answer(fitted, question, kinds[question], levels))
            if rival is not None:
                models = {"the model": fitted, "the rival": _under(rival, change.rival if row else {})}
                logs, assumed = weigh(models, normalised)
                _put(factors, row, ratio(*logs).log)
                notes += assumed
        except GridBayesError as refusal:
            # A usual form that fails costs only its row, and so does stated evidence that named priors may mend.
            if not (row > 0 if priors is None else isinstance(refusal, UndefinedError)):
                raise
            words = f"In the case `{change.label}`: {refusal.in_one_line()}"
            notes.append(Refusal(words) if isinstance(refusal, LimitError) else words)
        notes += [f"In the case `{change.label}`: {note}" for note in said if note not in stated.notes]
    answers = [Answer(f"P({x})", "probability", Estimates(*found[x])) for x in events]
    answers += [] if rival is None else [Answer(FACTOR, "log factor", Estimates(*factors))]
    answers += [Answer(x, kinds[x], Estimates(*found[x])) for x in numbers]
    sources = [source for fit in (stated, rival) if fit for source in fit.model.dataset.sources]
    return Sensitivity(changes, answers, groups, level, list(dict.fromkeys(notes)), sources)


def _quantities(posterior: Posterior, questions: Sequence[str]) -> dict[str, Quantity]:
    quantities = list(map(posterior.model.quantity, questions))  # It refuses what is not text, and so cannot be a key.
    return dict(zip(questions, quantities, strict=True))


def _under(posterior: Posterior, priors: Texts) -> Posterior:
    return refit(posterior, with_priors(posterior.model, priors)) if priors else posterior


def _answer(posterior: Posterior, question: str, kind: Kind, levels: list[float]) -> Any:
    if kind == "value":
        return indirect.expected_loss(posterior, posterior.model.quantity(question))
    return posterior.prob(question) if kind == "probability" else posterior[question].quantile(levels)


def _put(cells: Array, row: int, answer: Estimate | Estimates) -> None:
    cells[:, row] = np.reshape([answer, answer.error], (2, -1, cells.shape[-1]))
