"""How a model's text reads its data: which names go together row by row, and which are counts."""

from typing import TYPE_CHECKING

from gridbayes.data.request import Use
from gridbayes.distributions import family, family_names
from gridbayes.distributions.base import COUNT, WHOLE
from gridbayes.language.syntax import Call, Draw, Expression, Line, Name, Statement, Target, walk
from gridbayes.model.summaries import SUMMARIES

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gridbayes.model.outline import Outline


def row_names(outline: "Outline", statement: Statement) -> set[str]:
    """Return the names that a statement reads row by row, itself or through definitions."""
    return names_by_row(outline, statement.value) | ({statement.subject.name} if isinstance(statement, Draw) else set())


def names_by_row(outline: "Outline", expression: Expression) -> set[str]:
    found: set[str] = set()
    pending = [expression]
    while pending:
        piece = pending.pop()
        if isinstance(piece, Name) and piece.name not in found:
            found.add(piece.name)
            draws = outline.draws.get(piece.name, ())
            pending += [draw.subject.key for draw in draws if isinstance(draw.subject.key, Name)]
            pending += [outline.definitions[piece.name].value] if piece.name in outline.definitions else []
        elif isinstance(piece, Call):
            if not _is_summary(piece):
                pending += [*piece.operands, *(value for _, value in piece.keywords)]
        else:
            pending += getattr(piece, "operands", ())
    return found


def uses_of(outline: "Outline", lines: "Sequence[Line]") -> tuple[Use, ...]:
    uses = []
    for line in lines:
        if isinstance(line, Draw):
            names = names_by_row(outline, line.value) - _listed(line.value) | names_by_row(outline, line.subject)
            uses.append(Use(frozenset(names), line.subject.name))
        # A definition that another line uses is part of that line.
        elif getattr(getattr(line, "subject", None), "name", None) not in outline.mentions:
            uses.append(Use(frozenset(names_by_row(outline, line.value)), in_density=isinstance(line, Target)))
        summarised = (x.operands[0] for x in walk(line.value) if isinstance(x, Call) and x.operands and _is_summary(x))
        uses += [Use(frozenset(names_by_row(outline, x)), in_density=False) for x in summarised]
    return tuple(uses)


def counts_in(draw: Draw) -> set[str]:
    """Return the names that a statement needs to be whole numbers."""
    if (name := draw.value.function.name.lower()) not in family_names():
        return set()
    kind, keywords = family(name), {key.name: value for key, value in draw.value.keywords}
    given = dict(zip((argument.name for argument in kind.arguments), draw.value.operands, strict=False)) | keywords
    whole = (given.get(argument.name) for argument in kind.arguments if argument.domain in (COUNT, WHOLE))
    return {x.name for x in (*whole, draw.subject if kind.discrete else None) if isinstance(x, Name)}


def _is_summary(call: Call) -> bool:
    return call.function.name in SUMMARIES and len(call.operands) <= 1


def _listed(call: Call) -> set[str]:
    """Return the columns that hold the values or the weights of a `choice`, and so have no row for each observation."""
    lists = [*call.operands, *(value for key, value in call.keywords if key.name in ("values", "weights"))]
    return {x.name for x in lists if isinstance(x, Name) and call.function.name.lower() == "choice"}
