"""Which of the data's names a piece of a model reads, itself or through definitions."""

from collections.abc import Iterator

from gridbayes.algebra.node import Node
from gridbayes.algebra.program import evaluate
from gridbayes.language.syntax import Call, Definition, Expression, Name, Number, Operation, walk
from gridbayes.model.bound import BoundModel
from gridbayes.model.summaries import SUMMARIES


def pieces(model: BoundModel, expression: Expression) -> Iterator[Expression]:
    """Yield all that an expression holds, and all that the definitions which it leads to hold."""
    definitions, pending, seen = model.structure.outline.definitions, [expression], set(model.dataset.columns)
    while pending:
        for piece in walk(pending.pop()):
            yield piece
            if isinstance(piece, Name) and piece.name in definitions and piece.name not in seen:
                seen.add(piece.name)
                pending += [] if _is_at_rest(model, definitions[piece.name]) else [definitions[piece.name].value]


def _is_at_rest(model: BoundModel, definition: Definition) -> bool:
    """Say whether a default of the form `where(usual, 1, formula)` has its plain number, chosen beforehand."""
    match definition.value, model.structure.values[definition.subject.name]:
        case Call(function=Name(name="where"), operands=(_, Number(value=usual), Operation() | Call())), Node() as x:
            return definition.is_default and not (x.free or x.columns) and evaluate([x], model.inputs)[0] == usual
    return False


def data_in(model: BoundModel, expression: Expression) -> dict[str, Name]:
    """Return the first use of each name in the data that an expression reads."""
    names = [piece for piece in pieces(model, expression) if isinstance(piece, Name)]
    return {use.name: use for use in reversed(names) if use.name in model.dataset.columns}


def summarised_in(model: BoundModel, expression: Expression) -> dict[str, Name]:
    """Do as `data_in` does, for the names under a summary such as `mean(y)`."""
    calls = (x for x in pieces(model, expression) if isinstance(x, Call) and len(x.operands) == 1)
    return {
        name: use for call in calls if call.function.name in SUMMARIES for name, use in data_in(model, call).items()
    }
