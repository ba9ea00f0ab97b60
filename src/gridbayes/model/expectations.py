"""`expect condition, "note"`: data that a model can be fitted to, but that its results may not suit."""

from functools import lru_cache

import numpy as np

from gridbayes.algebra.arithmetic import opposite
from gridbayes.algebra.node import Node, truth
from gridbayes.algebra.program import evaluate
from gridbayes.model.checks import check_columns
from gridbayes.model.inputs import Inputs
from gridbayes.model.lowering import Lowering, column_names
from gridbayes.model.structure import Structure, limited_depth


def unmet_expectations(structure: Structure, inputs: Inputs) -> list[str]:
    """Return the note of each expectation that the data does not meet, with the first row that fails it."""
    if not structure.outline.expectations:
        return []
    lowering, breaches = _breaches(structure)
    check_columns(lowering, inputs)
    notes = []
    with np.errstate(all="ignore"):
        found = evaluate(breaches, inputs)
    for expectation, breach, rows in zip(structure.outline.expectations, breaches, found, strict=True):
        if rows.any():
            places = [inputs.columns[name].place(int(rows.argmax())) for name in column_names([breach])[:1]]
            notes.append(expectation.advice + "".join(f" See {place}." for place in places if place))
    return notes


@lru_cache(maxsize=128)
def _breaches(structure: Structure) -> tuple[Lowering, list[Node]]:
    lowering, breaches = Lowering(structure.look_up), []
    for expectation in structure.outline.expectations:
        with limited_depth(expectation.span):
            holds = lowering.number(expectation.value)
        if holds.free:
            advice = "For the probability of a condition on a parameter, write `ask`."
            raise expectation.value.span.error("`expect` checks the data, but this depends on a parameter.", advice)
        lowering.rows(expectation.span, [holds])
        breaches.append(opposite(truth(holds)))
    return lowering, breaches
