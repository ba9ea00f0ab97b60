"""A few groups written out as an ordinary model, each with its own copy of the statements and its own rows."""

from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np

from gridbayes.algebra import ops
from gridbayes.algebra.calculus import straight_line
from gridbayes.algebra.node import ZERO, Node, in_order, variable
from gridbayes.algebra.substitute import substitute
from gridbayes.data import Column, Dataset
from gridbayes.estimate import Indices
from gridbayes.language.syntax import Call, Definition, Expression, Items, Name, Operation, Statement, Target, walk
from gridbayes.model.bound import BoundModel, Quantity
from gridbayes.model.groups import Groups
from gridbayes.model.inputs import Inputs, kind_of
from gridbayes.model.lowering import Labelled
from gridbayes.model.outline import Outline
from gridbayes.model.structure import Structure, structure_of
from gridbayes.model.summaries import SUMMARIES

_DIVISOR = variable("divisor\n")


class Unrolled(BoundModel):
    """`chosen` maps the text that follows each name of a group, such as `['Ani']`, to the group's number.

    In a question, a name with no index is that of the first of them.
    """

    def __init__(self, groups: Groups, chosen: Mapping[str, int]) -> None:
        self._whole, self._first = groups.model, next(iter(chosen))
        whole = self._whole.dataset
        outline = _outline(self._whole.structure, tuple(groups.columns), tuple(chosen))
        columns = {
            name: column for name, column in whole.columns.items() if name in outline.uses or name in outline.draws
        }
        for index, group in chosen.items():
            rows = groups.rows_of(group)
            for name in groups.columns:
                columns[name + index] = _part(whole.columns[name], rows, name in groups.traits)
        self.dataset, self.notes = Dataset(columns, sources=whole.sources), []
        self.structure = structure_of(outline, tuple(kind_of(name, data) for name, data in columns.items()))
        self.inputs = Inputs(whole.columns | columns)

    def quantity(self, text: str) -> Quantity:
        quantity, parameters = self._whole.quantity(text), self.structure.parameters
        names = {leaf: str(leaf.name) for leaf in quantity.node.free}
        leaves = {
            leaf: parameters[name if name in parameters else name + self._first].leaf for leaf, name in names.items()
        }
        formula = substitute(quantity.node, leaves)
        if len(set(leaves.values())) < len(leaves):
            formula = cancelled(formula, {p.leaf for p in parameters.values() if p.discrete})
        return quantity._replace(node=formula)


def cancelled(formula: Node, discrete: Collection[Node] = ()) -> Node:
    """Return a formula with `x - x` as 0 and `x / x` as 1, which is what a group set beside itself comes to."""
    for part in in_order([formula], lambda part: part.free):
        if part.free and part.op is ops.SUBTRACT and part.args[0] is part.args[1]:
            return cancelled(substitute(formula, {part: ZERO}), discrete)
        if part.op is ops.DIVIDE and (below := part.args[1]).free:
            never_zero = below.range.positive or below.free.isdisjoint(discrete)
            ratio = substitute(part.args[0], {below: _DIVISOR})
            if never_zero and (line := straight_line(ratio, _DIVISOR)) and line[0] is _DIVISOR and line[2] is ZERO:
                return cancelled(substitute(formula, {part: line[1]}), discrete)
    return formula


def _part(column: Column, rows: Indices, as_one: bool) -> Column:
    return Column(np.array(column.values[rows[0] if as_one else rows]), column.labels, column.origins_of(rows))


@lru_cache(maxsize=128)
def _outline(structure: Structure, columns: tuple[str, ...], indices: tuple[str, ...]) -> Outline:
    outline, values = structure.outline, structure.values
    grouped = {name for name, value in values.items() if structure.is_grouped(value)}
    by_row = {
        name
        for name, value in values.items()
        if (leaves := (value.code if isinstance(value, Labelled) else value).columns)
        and all(leaf.name in columns for leaf in leaves)
    }
    # A definition that mixes a group's parameter with another sample's rows can be in no statement.
    unused = {name for name in grouped - by_row if isinstance(value := values[name], Node) and value.columns}
    statements: list[Statement] = []
    for statement in outline.statements:
        pieces = [*walk(statement.value), *([] if isinstance(statement, Target) else [statement.subject])]
        local = any(isinstance(piece, Name) and piece.name in grouped for piece in pieces)
        defined = statement.subject.name if isinstance(statement, Definition) else None
        if not local:
            statements.append(statement)
        if (local or defined in by_row) and defined not in unused:
            statements += [_copied(statement, grouped | by_row, index) for index in indices]
    return Outline(outline.source, statements)


def _copied(statement: Statement, names: set[str], index: str) -> Statement:
    def renamed(piece: Expression) -> Expression:
        if isinstance(piece, Name):
            return Name(piece.span, piece.name + index) if piece.name in names else piece
        if isinstance(piece, Call):
            if piece.function.name in SUMMARIES and len(piece.operands) == 1:  # It is of all groups' rows.
                return piece
            piece = piece._replace(keywords=tuple((key, renamed(value)) for key, value in piece.keywords))
        if isinstance(piece, Call | Items | Operation):
            return piece._replace(operands=tuple(map(renamed, piece.operands)))
        return piece

    span, *parts = statement
    return type(statement)(span, *map(renamed, parts))  # type: ignore[arg-type]
