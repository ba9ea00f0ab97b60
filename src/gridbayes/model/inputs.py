"""Data as the inputs of a graph."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gridbayes.algebra.node import NONNEGATIVE, Node, Range, column, scalar
from gridbayes.algebra.remote.column import ONES, RemoteColumn
from gridbayes.data import Column
from gridbayes.errors import LimitError

if TYPE_CHECKING:
    from gridbayes.algebra.totals import Totals

# Formulas may choose a cheaper form for data below one of these.
_CEILINGS = (0.0, 1.0, 1e4, math.inf)
# Fewer rows take less time to sum than to keep account of.
MANY_ROWS = 10_000


class Kind(NamedTuple):
    """All that a model's graph may assume of one name in the data. Data of the same kinds shares one graph."""

    name: str
    by_row: bool
    text: bool
    range: Range

    @property
    def leaf(self) -> Node:
        return (column if self.by_row else scalar)(self.name, self.range)


def kind_of(name: str, data: Column) -> Kind:
    if data.labels is not None:
        return Kind(name, bool(data.shape), True, NONNEGATIVE)
    low, high = data.extremes
    ceiling = next(ceiling for ceiling in _CEILINGS if high <= ceiling)
    return Kind(name, bool(data.shape), False, Range(0.0 if low >= 0 else -math.inf, ceiling, low > 0))


# A line break cannot be part of a name, so these never clash with the user's own.
def rows_of(name: str) -> Node:
    """Return a column of ones as long as the named column."""
    return column(f"rows\n{name}", NONNEGATIVE)


def rows_by_group(key: str) -> Node:
    """Return the rows of the column `key`, marked so that a sum over them is taken within each group."""
    return column(f"rows\n{key}\nby group", NONNEGATIVE)


def given_rows(name: str) -> str:
    """Return the name of the column that is 0 where the outcome `name` is missing and has a stand-in."""
    return f"has {name}"


def code_of(name: str, label: str) -> Node:
    """Return the number that stands for a label in the named text column, or -1 if it has no such label."""
    return scalar(f"code\n{name}\n{label}")


def last_code_of(name: str) -> Node:
    """Return the highest number that stands for a label in the named text column."""
    return scalar(f"last code\n{name}")


def _last_code(name: str, data: Column) -> np.float64:
    assert data.labels is not None
    try:
        return np.float64(len(list(data.labels) if data.is_remote else data.labels) - 1)
    except LimitError:
        problem = f"`{name}` has too many labels for `by=` in a Dask frame."
        raise LimitError(f"{problem} Give a number for each setting that rests on it.") from None


class Inputs(dict[str, Any]):
    """The value of each input of a graph, by name. With `totals`, sums over rows are remembered there."""

    def __init__(self, columns: dict[str, Column]) -> None:
        super().__init__({name: data.values[()] for name, data in columns.items() if type(data) is Column})
        self.columns = columns
        self.totals: Totals | None = None

    def __missing__(self, key: str) -> Any:
        if key in self.columns:
            return self.columns[key].values
        kind, name, *label = key.split("\n")
        if kind == "rows":
            values = self[name]
            return (
                RemoteColumn(values.rows, ONES) if type(values) is RemoteColumn else np.broadcast_to(1.0, values.shape)
            )
        labels = self.columns[name].labels
        assert labels is not None
        if kind == "last code":
            return _last_code(name, self.columns[name])
        return np.float64(labels.index(label[0]) if label[0] in labels else -1)

    def remember_totals(self, earlier: "Inputs | None") -> None:
        """Keep sums over rows from now on, if the rows are many, and carry over those from before an update."""
        long = [data for data in self.columns.values() if data.shape >= (MANY_ROWS,)]
        if not long or any(data.is_remote for data in self.columns.values()):
            return
        from gridbayes.algebra.totals import Totals
        from gridbayes.data.appended import Appended

        if earlier is None or earlier.totals is None:
            self.totals = Totals()
            return
        changed = {name: self.columns[name] for name, data in earlier.columns.items() if self.columns[name] is not data}
        more = {
            name: x.latest for name, x in changed.items() if isinstance(x, Appended) and earlier.columns[name].shape
        }
        self.totals = earlier.totals.with_rows(Inputs(self.columns | more), more.keys(), changed.keys() - more.keys())

    def plus(self, values: dict[str, Any]) -> "Inputs":
        extended = Inputs(self.columns)
        extended.update(self, **values)
        if self.totals is not None and not any(name in self or name in self.columns for name in values):
            extended.totals = type(self.totals)(self.totals.known)
        return extended
