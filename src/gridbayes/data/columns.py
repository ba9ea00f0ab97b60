"""What reading yields: checked columns that remember where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes.algebra.remote.column import RemoteColumn
from gridbayes.data.labels import Labels, as_first_seen, encode_texts, merged
from gridbayes.errors import DataError
from gridbayes.estimate import Array, Indices, Mask

if TYPE_CHECKING:
    from pathlib import Path

    from gridbayes.data.roster import Roster


@dataclass(slots=True)
class Origin:
    """Where a run of rows came from: its source, the rows' numbers there, and a text column that names them.

    With no `numbers`, the rows follow `skipped` others.
    """

    size: int
    source: str = ""
    numbers: Indices | None = None
    names: "Column | None" = None
    skipped: int = 0

    def place(self, row: int) -> str:
        place = f"row {self.skipped + row + 1 if self.numbers is None else self.numbers[row]}"
        if self.names and self.names.labels and row < len(self.names.values):
            place += f" ({name})" if (name := self.names.labels[int(self.names.values[row])]) else ""
        return f"{self.source}, {place}" if self.source else place

    def take(self, rows: Indices) -> "Origin":
        """Return the origin of a run made of these rows."""
        numbers = self.skipped + rows + 1 if self.numbers is None else self.numbers[rows]
        return Origin(
            len(rows), self.source, numbers, self.names and Column(self.names.values[rows], self.names.labels)
        )


@dataclass(slots=True, eq=False)
class Column:
    """Finite float64 values, 0-d for a scalar. Posteriors share them, so never write to them.

    The values of a text column are codes into `labels`, which are in order of first appearance.
    """

    values: Array
    labels: Labels | None = None
    origins: tuple[Origin, ...] = ()
    _extremes: tuple[float, float] | None = field(default=None, init=False, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def extremes(self) -> tuple[float, float]:
        if self._extremes is None:
            values = self.values
            self._extremes = (float(values.min()), float(values.max())) if values.ndim else (float(values),) * 2
        return self._extremes

    @property
    def is_remote(self) -> bool:
        """Whether the rows are on Dask's workers. `values` is then a `RemoteColumn`, which cannot be read whole."""
        return isinstance(self.values, RemoteColumn)

    def place(self, row: int) -> str:
        """Return where the value at index `row` came from, as its owner numbers it; nothing for a scalar."""
        for origin in self.origins:
            if row < origin.size:
                return origin.place(row)
            row -= origin.size
        return ""

    def origins_of(self, rows: Indices) -> tuple[Origin, ...]:
        """Return the origins of some rows, which are in rising order."""
        ends = np.cumsum([origin.size for origin in self.origins])
        return tuple(
            origin.take(rows[(rows >= end - origin.size) & (rows < end)] - (end - origin.size))
            for origin, end in zip(self.origins, ends, strict=True)
        )

    def take(self, rows: Indices) -> "Column":
        """Return some rows, which are in rising order, with only the labels that they use."""
        if self.labels is None:
            return Column(self.values[rows], None, self.origins_of(rows))
        codes, used = as_first_seen(self.values[rows].astype(np.intp))
        return Column(codes, self.labels.take(used), self.origins_of(rows))

    def relabelled(self, texts: Sequence[str]) -> "Column":
        """Return the column with a text in place of each label. Labels that get the same text become one."""
        codes, labels = encode_texts(texts)
        return Column(np.asarray(codes[self.values.astype(np.intp)]), labels, self.origins)


def stack(columns: Sequence[Column]) -> Column:
    """Return the columns one after another, with their labels coded afresh."""
    if len(columns) == 1:
        return columns[0]
    if any(column.is_remote for column in columns):
        raise DataError(
            "A Dask frame stacks with no other table. Join them with `dask.dataframe.concat`, and fit that."
        )
    origins = tuple(origin for column in columns for origin in column.origins)
    if not (several := [column.labels for column in columns if column.labels]):
        return Column(np.concatenate([column.values for column in columns]), None, origins)
    codes, labels = merged(several)
    recodings = np.split(codes, np.cumsum([len(own) for own in several])[:-1])
    pieces = [new[column.values.astype(np.intp)] for new, column in zip(recodings, columns, strict=True)]
    return Column(np.concatenate(pieces), labels, origins)


@dataclass
class Dataset:
    """The data that a model asked for.

    Attributes:
        columns: The names that were found, as the model spells them.
        unused: Names in the data that the model did not ask for.
        notes: What the user must be told about how the data was read.
        sources: The files read, resolved, so that output never overwrites one.
        roster: Everyone in the grouping column, if some have no observed row or other columns identify them.
        day_zero: The moment from which dates are counted in days, in seconds since 1970.
        kept: Which of the given rows the columns hold, if they all lost the same ones to missing values.
        drop_missing: Whether rows with a missing predictor are left out, in updates too.
        unobserved: The rows in which an outcome is missing while another that shares a column with it is not. Its
            column holds a stand-in there, to which the model gives no weight.
    """

    columns: dict[str, Column]
    unused: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    sources: "tuple[Path, ...]" = ()
    roster: "Roster | None" = None
    day_zero: float | None = None
    kept: Mask | None = None
    drop_missing: bool = False
    unobserved: Mapping[str, Mask] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any] | tuple[None, dict[str, Any]]) -> None:
        # One that was pickled with fewer fields, and with slots, takes the defaults of the others.
        self.__init__(**(state[1] if isinstance(state, tuple) else state))  # type: ignore[misc]

    def as_given(self, name: str) -> Array:
        """Return a column's values, with NaN in place of any stand-in."""
        values = self.columns[name].values
        return np.where(self.unobserved[name], np.nan, values) if name in self.unobserved else values
