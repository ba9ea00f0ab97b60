"""A model rewritten so that it means the same on some of the groups as on all."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gridbayes.algebra.node import Node, in_order, node
from gridbayes.algebra.program import evaluate
from gridbayes.algebra.substitute import substitute
from gridbayes.data import Column, Dataset
from gridbayes.errors import DataError, LimitError
from gridbayes.language.syntax import Call, Definition, Expression, Items, Name, Number, Operation, walk
from gridbayes.model.bound import BoundModel, Quantity
from gridbayes.model.inputs import Inputs, Kind, kind_of
from gridbayes.model.lowering import Lowering, column_names
from gridbayes.model.outline import Outline
from gridbayes.model.space import blocks_of
from gridbayes.model.structure import structure_of
from gridbayes.model.summaries import SUMMARIES


class Recipe(NamedTuple):
    """Statements and questions, and the kinds of the whole data, which give every process the same formulas."""

    statements: Sequence[Any]
    kinds: tuple[Kind, ...]


class Rebuilt(BoundModel):
    """A recipe with data that is already checked. `understood` has questions that were read with all rows at hand."""

    def __init__(self, recipe: Recipe, columns: dict[str, Column]) -> None:
        self.recipe, self.dataset, self.inputs, self.notes = recipe, Dataset(columns), Inputs(columns), []
        self.structure = structure_of(Outline(recipe.statements[0].span.source, recipe.statements), recipe.kinds)
        self.understood: dict[str, Quantity] = {}

    def quantity(self, text: str) -> Quantity:
        return self.understood.get(text) or super().quantity(text)

    def without_rows(self, text: str) -> Quantity:
        """Return a question with a number for each of its summaries of columns."""
        quantity = self.quantity(text)
        totals = _over_rows([quantity.node])
        numbers = dict(zip(totals, map(node, evaluate(totals, self.inputs)), strict=True))
        return quantity._replace(node=substitute(quantity.node, numbers))


def _over_rows(formulas: Iterable[Node]) -> list[Node]:
    def reduces(part: Node) -> bool:
        return part.op is not None and part.op.reduces and any(arg.columns for arg in part.args)

    return list(filter(reduces, in_order(formulas, lambda part: not reduces(part))))


def with_summaries_taken(model: BoundModel) -> Rebuilt:
    """Return the model with a number in place of each summary, such as `mean(x)`, which is of all groups' rows."""
    lowering = Lowering(model.structure.look_up)
    needed = set(_over_rows(factor.per_row for factor in model.structure.factors))

    def taken(piece: Expression) -> Expression:
        if isinstance(piece, Call):
            if piece.function.name in SUMMARIES and len(piece.operands) == 1:
                summary = lowering.number(piece)
                # One that is out of reach does no harm behind a default that the data has replaced.
                with suppress(*[LimitError] * needed.isdisjoint(_over_rows([summary]))):
                    return Number(piece.span, float(evaluate([summary], model.inputs)[0]))
                return Number(piece.span, math.nan)
            piece = piece._replace(keywords=tuple((key, taken(value)) for key, value in piece.keywords))
        if isinstance(piece, Call | Items | Operation):
            return piece._replace(operands=tuple(map(taken, piece.operands)))
        return piece

    columns, outline = model.dataset.columns, model.structure.outline
    statements = [x._replace(value=taken(x.value)) for x in outline.statements]  # type: ignore[arg-type]
    kinds = tuple(kind_of(name, data) for name, data in columns.items())
    return Rebuilt(Recipe([*statements, *outline.questions.values()], kinds), columns)


def tied_to_groups(model: BoundModel) -> set[Node]:
    """Return the groups' own parameters, and those that cannot be integrated apart from them."""
    blocks = ({parameter.leaf for parameter in block.parameters} for block in blocks_of(model.structure))
    return set().union(*(leaves for leaves in blocks if leaves & model.structure.grouped))


def for_workers(model: Rebuilt, in_frame: Sequence[str]) -> Recipe:
    """Return the statements that the groups need. Any other would be wrong on a part of the rows."""
    structure, tied = model.structure, tied_to_groups(model)
    factors = [parameter.factor for parameter in structure.parameters.values() if parameter.leaf in tied]
    factors += [factor for factor in structure.likelihood if factor.free & structure.grouped]
    for factor in factors:
        if strays := [name for name in column_names([factor.per_row]) if name not in in_frame]:
            problem = f"`{strays[0]}` is not in the Dask frame that has the groups."
            raise factor.span.error(problem, "Add it to the frame.", DataError)
        lists = column_names(arg for part in _over_rows([factor.per_row]) for arg in part.args)
        if any(model.dataset.columns[name].is_remote for name in lists):
            problem = "with groups, `choice` cannot list a column of a Dask frame."
            raise factor.span.error(problem, "Give its values beside the frame, as a list.", LimitError)
    kept = {factor.span for factor in factors}
    absent = {name for name, parameter in structure.parameters.items() if parameter.leaf not in tied}
    definitions = structure.outline.definitions
    for name in filter(definitions.__contains__, structure.values):  # Each comes after those that it uses.
        if any(isinstance(piece, Name) and piece.name in absent for piece in walk(definitions[name].value)):
            absent.add(name)
    statements = model.recipe.statements
    return model.recipe._replace(
        statements=[
            x for x in statements if (x.subject.name not in absent if isinstance(x, Definition) else x.span in kept)
        ]
    )
