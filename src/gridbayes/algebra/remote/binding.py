"""Binding a program to data of which some columns are on the workers."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gridbayes.algebra.node import Node, Op, apply, in_order
from gridbayes.algebra.program import Bound, Program, Values
from gridbayes.algebra.remote.column import RemoteColumn
from gridbayes.algebra.remote.rows import Rows
from gridbayes.algebra.row_loop import Loop, RowLoop
from gridbayes.algebra.rows import DISTINCT_ROWS, SOME_ROWS

_GATHERED = {DISTINCT_ROWS: Rows.distinct, SOME_ROWS: Rows.sampled}


def bind_remotely(program: Program, data: Values) -> Bound:
    """Do as `Program.bind` does. An output that has a value for each remote row is a `RemoteColumn`."""
    known = _Known(data, program.fixed)
    if (outputs := tuple(map(known.with_rows_gathered, program.outputs))) != program.outputs:
        program = Program(outputs, program.variables)
    loops: list[Any] = [
        RowLoop(loop, known) if (rows := known.rows_under(loop.reductions)) is None else _RemoteLoop(rows, loop, known)
        for loop in program.loops
    ]
    return Bound(program.main, [known[part] for part in program.fixed], loops)


class _Known(dict[Node, Any]):
    """The values of formulas of the data. Reductions that do not rest on each other share a pass over the rows."""

    def __init__(self, data: Values, roots: Sequence[Node]) -> None:
        self._data = data
        depth: dict[Node, int] = {}
        passes: dict[tuple[int, Rows], list[Node]] = {}
        for part in in_order(roots):
            depth[part] = max((depth[arg] for arg in part.args), default=0)
            if part.op and part.op.reduces and (rows := self.rows_under([part])) is not None:
                depth[part] += 1
                passes.setdefault((depth[part], rows), []).append(part)
        for (_, rows), reductions in sorted(passes.items(), key=lambda item: item[0][0]):
            self.update(zip(reductions, rows.totals(reductions, self), strict=True))

    def __missing__(self, root: Node) -> Any:
        for part in in_order([root], lambda part: part not in self and self.rows_under([part]) is None):
            if part not in self:
                self[part] = self._computed(part)
        return self[root]

    def _computed(self, part: Node) -> Any:
        if part.op is None:
            return np.float64(part.value) if part.name is None else self._data[part.name]
        if (rows := self.rows_under([part])) is None:
            return part.op.function(*(self[arg] for arg in part.args))
        job = rows.job([part], self)[0]
        return _GATHERED[part.op](rows, job) if part.op in _GATHERED else RemoteColumn(rows, job)

    def rows_under(self, formulas: Iterable[Node]) -> Rows | None:
        """Return the remote rows that these formulas run over, if they do."""
        leaves = (leaf for part in formulas for arg in part.args for leaf in arg.columns)
        columns = (self._data[str(leaf.name)] for leaf in leaves)
        return next((values.rows for values in columns if isinstance(values, RemoteColumn)), None)

    def with_rows_gathered(self, output: Node) -> Node:
        if output.op not in _GATHERED or not output.free or (rows := self.rows_under([output])) is None:
            return output
        job, moving = rows.job([output], self)
        return apply(Op("gathered", partial(_GATHERED[output.op], rows, job)), *moving)


class _RemoteLoop:
    def __init__(self, rows: Rows, loop: Loop, known: _Known) -> None:
        self._rows, (self._job, moving) = rows, rows.job(loop.reductions, known)
        self.loop = loop
        self._places = [loop.shared.index(part) for part in moving]

    @property
    def rows(self) -> int:
        return self._rows.rows_in_loops(self._job)

    def __call__(self, *shared: Any) -> list[Any]:
        return self._rows.totals_at(self._job, *(shared[place] for place in self._places))
