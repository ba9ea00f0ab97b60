"""Which names before `~` a model's text alone marks as parameters, so that no lookalike column is taken for them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gridbayes.language.syntax import (
    Call,
    Definition,
    Draw,
    Expression,
    Line,
    Name,
    Requirement,
    Target,
    walk,
)
from gridbayes.model.summaries import SUMMARIES


class Roles(NamedTuple):
    """Names that look like `parameters`. The `intermediate` ones rest on others, and so might be observed as well."""

    parameters: frozenset[str]
    intermediate: frozenset[str]


def roles_of(
    lines: Sequence[Line], draws: Mapping[str, Sequence[Draw]], definitions: Mapping[str, Definition]
) -> Roles:
    """Read the roles from the graph of `~` statements, in which an observation has a parent and no child."""

    def drawn_in(expressions: Iterable[Expression]) -> set[str]:
        found, pending = set[str](), list(expressions)
        while pending:
            names = {piece.name for piece in walk(pending.pop()) if isinstance(piece, Name)} - found
            found |= names
            pending += [definitions[name].value for name in names if name in definitions]
        return found & draws.keys()

    parents = {name: drawn_in(draw.value for draw in own) for name, own in draws.items()}
    with_child = drawn_in(line.value for line in lines if isinstance(line, Target)).union(*parents.values())
    # A parameter cannot be summarised, required, drawn twice or its own parent, as in `censored=y >= 10`.
    calls = (piece for line in lines for piece in walk(line.value) if isinstance(piece, Call))
    data = drawn_in(call for call in calls if call.function.name in SUMMARIES and len(call.operands) == 1)
    data |= drawn_in(line.value for line in lines if isinstance(line, Requirement))
    data |= {name for name, own in draws.items() if len(own) > 1 or name in parents[name]}
    indexed = {name for name, own in draws.items() if own[0].subject.key is not None}
    roots = {name for name in draws if not parents[name]}
    if not with_child:  # The model may have no parameter at all, like `heads ~ binomial(250, 0.5)`.
        roots &= drawn_in(line.value for line in lines)
    return Roles(frozenset((with_child | roots | indexed) - data), frozenset(with_child - roots - indexed - data))
