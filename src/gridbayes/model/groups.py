"""The groups in a model's data, and which parts of the model belong to each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gridbayes.algebra.node import Node
from gridbayes.errors import DataError, LimitError, QueryError
from gridbayes.estimate import Array, Indices
from gridbayes.language.source import did_you_mean, listed
from gridbayes.model.bound import BoundModel
from gridbayes.model.factors import Factor
from gridbayes.model.inputs import rows_by_group
from gridbayes.model.keys import label_in
from gridbayes.model.lowering import column_names

MOST_OWN = 3


class Groups:
    """Groups are numbered in order of first appearance, and `codes` has each row's number.

    Attributes:
        own: The parameters of which each group has its own.
        factors: The priors of those, and the statements that use them.
        shared: The other parameters in those factors. If there are any, the groups are pooled.
        traits: The columns that the priors use, which have one value for each group.
        columns: Those, and all other columns that the factors use.
    """

    def __init__(self, model: BoundModel) -> None:
        self.model, structure, key = model, model.structure, model.structure.outline.key
        assert key is not None
        column = model.dataset.columns.get(key.name)
        if column is None or column.labels is None or not column.values.ndim:
            raise key.span.error(
                f"`{key.name}` must be a column of the data, with a label in each row.", kind=DataError
            )
        self.key, self.labels, self.codes = key.name, column.labels, column.values.astype(np.intp)
        self.rows = rows_by_group(key.name)
        self.own = [parameter for parameter in structure.parameters.values() if parameter.leaf in structure.grouped]
        if len(self.own) > MOST_OWN:
            raise LimitError(
                f"Each group has {len(self.own)} parameters ({listed(p.name for p in self.own)}), and the limit is "
                f"{MOST_OWN}. Use a sampler such as Stan, PyMC or NumPyro for this model."
            )
        self.likelihood = [factor for factor in structure.likelihood if factor.free & structure.grouped]
        self.observations = [seen for seen in structure.observations if seen.factor.free & structure.grouped]
        self.factors = [*(parameter.factor for parameter in self.own), *self.likelihood]
        given = [given.node for parameter in self.own for given in parameter.prior.given.values()]
        used = frozenset().union(*(factor.free for factor in self.factors), *(part.free for part in given))
        self.shared = [p.leaf for p in structure.parameters.values() if p.leaf in used - structure.grouped]
        self.traits = column_names(given)
        self.columns = sorted(
            {*self.traits, *(name for factor in self.likelihood for name in self._columns_of(factor))}
        )
        self._check_columns()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def absent(self) -> Sequence[str]:
        """The labels that the data has, but in no observed row. They are not among the groups."""
        return roster.absent if (roster := self.model.dataset.roster) else ()

    @property
    def one_row_each(self) -> bool:
        return len(self.codes) == len(self)

    @cached_property
    def by_group(self) -> tuple[Indices, Indices]:
        """The rows in order of their groups, and where each group's begin, with the number of rows at the end."""
        return np.argsort(self.codes, kind="stable"), np.append(0, np.cumsum(np.bincount(self.codes)))

    @cached_property
    def equal_sets(self) -> tuple[Indices, Indices]:
        """The first of each set of groups whose one row is the same, and each group's set."""
        if not self.one_row_each:
            return np.arange(len(self)), np.arange(len(self))
        return distinct([self.model.inputs[name] for name in self.columns], len(self))

    def rows_of(self, group: int) -> Indices:
        order, starts = self.by_group
        return order[starts[group] : starts[group + 1]]

    def number_of(self, label: str) -> int:
        try:
            return self.labels.index(label)
        except ValueError:
            if label in self.absent:
                raise QueryError(f"There is no data for `{label}`: none of its rows is observed.") from None
            some = list(self.labels[:1000])
            advice = did_you_mean(label, some, f"It holds {listed(some)}.")
            raise QueryError(f"`{self.key}` is never `{label}` in the data. {advice}") from None

    def named_in(self, formula: Node) -> list[str]:
        """Return the labels of the single groups that a question names."""
        labels = (label_in(leaf, self.model.structure.grouped) for leaf in formula.free)
        return sorted({label for label in labels if label is not None})

    def _columns_of(self, factor: Factor) -> list[str]:
        for seen in self.observations:
            if seen.factor is factor:
                return column_names([seen.leaf, *(given.node for given in seen.drawn.given.values())])
        return column_names([factor.per_row])

    def _check_columns(self) -> None:
        columns = self.model.dataset.columns
        for name in self.columns:
            if len(columns[name].values) != len(self.codes):
                raise DataError(
                    f"`{name}` has {len(columns[name].values):,} rows, but `{self.key}` has {len(self.codes):,}. "
                    "Give each row the label of its group."
                )
        for name in () if self.one_row_each else self.traits:
            order, starts = self.by_group
            values = columns[name].values
            if len(odd := np.flatnonzero(values != values[order[starts[:-1]]][self.codes])):
                raise DataError(
                    f"In {columns[name].place(int(odd[0]))}, `{name}` is not what it is in the group's first row. "
                    f"A prior uses it, so it needs one value for each `{self.key}`."
                )
        for factor in () if self.one_row_each else self.likelihood:
            if set(self._columns_of(factor)) <= set(self.traits):
                raise factor.span.error(
                    "this uses only columns that describe whole groups, so it is unclear how often it counts.",
                    "Give one row for each group, or a column of its own for this statement.",
                )


def distinct(columns: Sequence[Array], count: int) -> tuple[Indices, Indices]:
    """Return the first row of each set of equal rows, and each row's set."""
    code, kinds = np.zeros(count, dtype=np.intp), 1
    for values in columns:
        # Small counts are their own codes, which spares a sort.
        if values.min() >= 0 and (top := values.max()) < count and ((own := values.astype(np.intp)) == values).all():
            size = int(top) + 1
        else:
            found, own = np.unique(values, return_inverse=True)
            size = len(found)
        code, kinds = code * size + own, kinds * size
        if kinds > 2 * count:
            found, code = np.unique(code, return_inverse=True)
            kinds = len(found)
    first = np.full(kinds, -1)
    first[code[::-1]] = np.arange(count - 1, -1, -1)
    return first[first >= 0], (np.cumsum(first >= 0) - 1)[code]
