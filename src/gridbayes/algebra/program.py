"""Graphs as straight-line programs on arrays.

What depends on the data alone runs once, when the program is bound. Sums over rows run in blocks that fit the
cache, so memory never grows as points × rows.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gridbayes.algebra.node import Node, in_order
from gridbayes.algebra.remote.column import RemoteColumn
from gridbayes.algebra.row_loop import Loop, RowLoop, loop_for
from gridbayes.algebra.steps import Steps

Values = Mapping[str, Any]


class Program:
    """Computes `outputs` from values of `variables`. Build one with `compiled`."""

    def __init__(self, outputs: tuple[Node, ...], variables: tuple[Node, ...]) -> None:
        self.outputs, self.variables = outputs, variables
        varying = [part for part in in_order(outputs, lambda candidate: candidate.free) if part.free]
        self.loops = _loops(varying)
        grouped = {loop.reductions: loop.shared for loop in self.loops}
        varying += in_order((part for loop in self.loops for part in loop.shared), lambda candidate: candidate.free)
        fixed = [*outputs, *(arg for part in varying if part.free for arg in part.args)]
        fixed += [part for loop in self.loops for part in loop.fixed]
        self.fixed = tuple(dict.fromkeys(part for part in fixed if not part.free))
        self.inputs = tuple(part for part in in_order(self.fixed) if part.name is not None)
        self.preparation = Steps(self.inputs, self.fixed)
        self.main = Steps((*variables, *self.fixed), outputs, grouped)

    def bind(self, data: Values) -> "Bound":
        """Return a function from arrays of the variables, which broadcast together, to a list of the outputs."""
        if (totals := getattr(data, "totals", None)) is not None:
            fixed = totals.values(self.fixed, data)
        elif RemoteColumn in map(type, inputs := [data[leaf.name] for leaf in self.inputs]):  # type: ignore[index]
            from gridbayes.algebra.remote.binding import bind_remotely

            with np.errstate(all="ignore"):
                return bind_remotely(self, data)
        else:
            fixed = self.preparation.run(inputs)
        value_of = dict(zip(self.fixed, fixed, strict=True)) if self.loops else {}
        loops = [RowLoop(loop, value_of) for loop in self.loops]
        return Bound(self.main, fixed, loops)


class Bound(NamedTuple):
    steps: Steps
    fixed: list[Any]
    loops: list[RowLoop]

    def __call__(self, *variables: Any) -> list[Any]:
        return self.steps.run([*variables, *self.fixed], self.loops)


def _loops(varying: Sequence[Node]) -> list[Loop]:
    depth: dict[Node, int] = {}
    groups: dict[tuple[Node, int], list[Node]] = {}
    for part in varying:
        reduces = part.op is not None and part.op.reduces
        depth[part] = reduces + max((depth.get(arg, 0) for arg in part.args), default=0)
        if reduces:
            groups.setdefault((part.args[0], depth[part]), []).append(part)
    return [loop_for(tuple(reductions)) for reductions in groups.values()]


@lru_cache(maxsize=1024)
def compiled(outputs: tuple[Node, ...], variables: tuple[Node, ...] = ()) -> Program:
    return Program(outputs, variables)


def evaluate(outputs: Sequence[Node], data: Values) -> list[Any]:
    """Return the values of nodes that depend on the data alone."""
    if all(output.value is not None for output in outputs):
        return [np.float64(output.value) for output in outputs]
    program = compiled(tuple(outputs))
    with np.errstate(all="ignore"):
        return program.bind(data)()
