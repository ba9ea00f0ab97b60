"""Bad cells, gathered so that one refusal names them all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gridbayes.errors import BadValueError
from gridbayes.estimate import Indices

MOST_NAMED = 50


class Fault(NamedTuple):
    """`name` is the model's name for a cell that should be a number. Each `advice` is given once, at the end."""

    row: int
    words: str
    advice: str
    name: str = ""


@dataclass
class Faults:
    """The first faults, in the order in which they are told, and the count of them all."""

    first: list[Fault] = field(default_factory=list)
    count: int = 0

    def add(self, rows: Indices, words: Callable[[int], str], advice: str, name: str = "") -> None:
        """Add a fault for each of these rows of one table."""
        found = (Fault(row, words(row), advice, name) for row in rows[:MOST_NAMED].tolist())
        self.first = sorted([*self.first, *found], key=lambda fault: fault.row)[:MOST_NAMED]
        self.count += len(rows)


def in_turn(several: Iterable[Faults]) -> Faults:
    """Return the faults of one table after another."""
    every = list(several)
    return Faults([fault for faults in every for fault in faults.first][:MOST_NAMED], sum(x.count for x in every))


def refuse(several: Iterable[Faults]) -> None:
    """Raise one refusal for the faults of several tables, if they have any."""
    if not (named := (found := in_turn(several)).first):
        return
    lines, advice = [fault.words for fault in named], list(dict.fromkeys(fault.advice for fault in named))
    if rest := found.count - len(named):
        lines.append(f"{rest:,} more {'cell is' if rest == 1 else 'cells are'} at fault.")
    raise BadValueError((" " if len(lines) == 1 else "\n").join([*lines, *advice]), named[0].name)
