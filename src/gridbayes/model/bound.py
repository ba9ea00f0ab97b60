"""A model together with its data, checked and ready to be solved."""

from dataclasses import replace

from gridbayes.data import Dataset, load
from gridbayes.errors import BadValueError, QueryError
from gridbayes.language.source import Source
from gridbayes.model.checks import absent_numbers, check_columns, check_names, check_values
from gridbayes.model.defaults import with_defaults
from gridbayes.model.expectations import unmet_expectations
from gridbayes.model.inputs import Inputs, kind_of
from gridbayes.model.outline import Outline, outline_of
from gridbayes.model.questions import Quantity, quantity_of
from gridbayes.model.structure import structure_of
from gridbayes.model.weights import without_stand_ins

__all__ = ["BoundModel", "Quantity"]


class BoundModel:
    """`earlier` is the same model with the first of these rows, whose sums need not be taken again."""

    def __init__(self, source: Source, data: object, earlier: "BoundModel | None" = None) -> None:
        outline = outline_of(source)
        given = data if isinstance(data, Dataset) else loaded(data, outline)
        if given.unobserved:
            outline, given = without_stand_ins(outline, given)
            earlier = None
        if given.roster and given.roster.key != outline.wanted.key:  # The data was read for another model.
            given = replace(given, roster=None)
        namesakes = [given.roster.note] if given.roster and given.roster.note else []
        self.notes = [*given.notes, *namesakes, *check_names(outline, given)]
        self.dataset: Dataset = with_defaults(outline.defaults, _as_rows(given, outline))
        columns = self.dataset.columns
        self.structure = structure_of(outline, tuple(kind_of(name, data) for name, data in columns.items()))
        self.inputs = Inputs(columns)
        if outline.key is None:
            self.inputs.remember_totals(earlier.inputs if earlier else None)
        check_columns(self.structure.lowering, self.inputs)
        check_values(self.structure.checks, self.inputs)
        self.notes += absent_numbers(outline, self.structure.lowering, self.inputs)
        self.notes += unmet_expectations(self.structure, self.inputs)
        for text, question in outline.questions.items():
            quantity_of(self.structure, self.inputs, text, question.value)

    def __reduce__(self) -> tuple[object, ...]:
        # Nodes are compared by identity, so they are built afresh and never copied.
        return BoundModel, (self.structure.outline.source, self.dataset)

    def quantity(self, text: str) -> Quantity:
        if not isinstance(text, str):
            raise QueryError(f'A question is text, such as "theta > 0.75", not {text!r}.')
        return quantity_of(self.structure, self.inputs, text)


def _as_rows(given: Dataset, outline: Outline) -> Dataset:
    """Return the single values of one group, as in `student=Ana correct=3 total=4`, as a row of a table."""
    columns = given.columns
    if outline.key is None or any(column.values.ndim for column in columns.values()):
        return given
    names = columns.keys() & {outline.key.name, *outline.draws}
    return replace(given, columns=columns | {x: replace(columns[x], values=columns[x].values[None]) for x in names})


def loaded(data: object, outline: Outline, *, drop_missing: bool = False) -> Dataset:
    try:
        return load(data, replace(outline.wanted, drop_missing=True) if drop_missing else outline.wanted)
    except BadValueError as error:
        use = outline.draws[error.name][0].subject if error.name in outline.draws else outline.mentions.get(error.name)
        if use is None:
            raise
        in_model = use.span.error(f"`{use.name}` is used as a number here.")
        again = BadValueError(f"{error}\n{in_model}", error.name)
        again.place = in_model.place
        raise again from None
