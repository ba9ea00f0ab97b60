"""Rows that a statement does not count, by a weight of 0 that is written into the model's text."""

from collections.abc import Iterable
from dataclasses import replace

from gridbayes.data import Column, Dataset
from gridbayes.errors import DataError
from gridbayes.language.source import Source
from gridbayes.language.syntax import Draw, Statement
from gridbayes.language.tokens import tokenize
from gridbayes.model.inputs import given_rows
from gridbayes.model.outline import Outline, outline_of


def weighed(source: Source, weights: Iterable[tuple[Statement, str]]) -> Source:
    """Return the text with the named column of 0 and 1 as a further weight on each of these statements."""
    text = source.text
    for place, inserted in sorted((x for pair in weights for x in _insertions(*pair)), reverse=True):
        text = text[:place] + inserted + text[place:]
    return source._replace(text=text)


def without_stand_ins(outline: Outline, dataset: Dataset) -> tuple[Outline, Dataset]:
    """Return the model and the data, such that the stand-in for each missing outcome has no weight."""
    unobserved = {name: mask for name, mask in dataset.unobserved.items() if name in dataset.columns}
    for name in unobserved:
        if not outline.wanted.only_observes(name):
            raise DataError(
                f"`{name}` is missing in some rows, and this model uses its values. Fit it to the data anew."
            )
    flags = {given_rows(name): Column(1.0 - x, None, dataset.columns[name].origins) for name, x in unobserved.items()}
    new = [name for name in unobserved if given_rows(name) not in outline.uses]
    source = weighed(outline.source, ((draw, given_rows(name)) for name in new for draw in outline.draws[name]))
    return outline_of(source), replace(dataset, columns=dataset.columns | flags)


def _insertions(statement: Statement, weight: str) -> list[tuple[int, str]]:
    span = statement.value.span
    if isinstance(statement, Draw):
        own = [value.span for key, value in statement.value.keywords if key.name == "weight"]
        if not own:
            last = [token for token in tokenize(span.source) if token.span.end < span.end][-1]
            return [(span.end - 1, f"{'' if last.kind in ('(', ',') else ', '}weight=`{weight}`")]
        (span,) = own
    return [(span.start, f"where(`{weight}`, "), (span.end, ", 0)")]
