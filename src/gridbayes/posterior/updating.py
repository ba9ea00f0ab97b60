"""`Posterior.update`: the posterior of the earlier data and the new together."""

from dataclasses import replace

from gridbayes.data import load
from gridbayes.model.bound import BoundModel
from gridbayes.model.joining import joined
from gridbayes.posterior.posterior import Posterior
from gridbayes.posterior.refit import refit


def update(posterior: Posterior, more: object) -> Posterior:
    updated = refit(posterior, _with_more(posterior.model, more))
    if posterior.refined is None:
        return updated
    from gridbayes.posterior.teaching.classroom import ClassroomPosterior

    assert isinstance(posterior, ClassroomPosterior)
    return posterior.on_same_grid(updated)


def _with_more(model: BoundModel, more: object) -> BoundModel:
    if hasattr(model, "with_more"):  # A Python function's data is its own, and need not be columns.
        extended: BoundModel = model.with_more(more)
        return extended
    outline = model.structure.outline
    # The earlier data has settled which names are observed.
    wanted = replace(outline.wanted, exact=outline.wanted.exact - model.dataset.columns.keys(), doubtful=frozenset())
    wanted = replace(wanted, drop_missing=model.dataset.drop_missing, follows=True, day_zero=model.dataset.day_zero)
    return BoundModel(outline.source, joined(outline, model.dataset, load(more, wanted)), model)
