"""Everyone in a grouping column, whether or not they have an observed row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gridbayes.data.columns import Column, stack
from gridbayes.data.labels import Labels, as_first_seen
from gridbayes.data.namesakes import Register, told_apart
from gridbayes.estimate import Indices, Mask


@dataclass(frozen=True)
class Roster:
    """Every row that was given, observed or not.

    Attributes:
        choice: "split" or "merge", if the user has said what to do with namesakes.
        everyone: Each row's group. Namesakes have labels of their own, such as `Ani (7A)`.
        note: What was done about namesakes.
        in_doubt: Whether some group may hold several people, who must then not be handed one page.
        observed: Which rows the model's columns hold, if not all.
    """

    key: str
    registers: tuple[Register, ...]
    choice: str | None
    everyone: Column
    note: str = ""
    in_doubt: bool = False
    observed: Mask | None = None

    @classmethod
    def of(cls, key: str, column: Column) -> "Roster":
        """Return the roster of a column in which every row is observed, and which has no clues beside it."""
        return cls(key, (Register(column, {}),), None, column)

    @property
    def labels(self) -> Labels:
        assert self.everyone.labels is not None
        return self.everyone.labels

    @property
    def column(self) -> Column:
        """The grouping column of the observed rows."""
        return self.everyone if self.observed is None else self.everyone.take(np.flatnonzero(self.observed))

    @cached_property
    def absent(self) -> list[str]:
        """The groups that have no observed row."""
        if self.observed is None:
            return []
        labels, groups = self.in_order()
        return list(labels.take(np.flatnonzero(groups < 0)))

    def in_order(self) -> tuple[Labels, Indices]:
        """Return everyone's labels, and the number of each among the groups of `column`, or -1 if it is absent."""
        codes, groups = self.everyone.values.astype(np.intp), np.full(len(self.labels), -1)
        present = as_first_seen(codes if self.observed is None else codes[self.observed])[1]
        groups[present] = np.arange(len(present))
        named = np.flatnonzero(np.arange(len(groups)) != self.labels.blank)
        return self.labels.take(named), groups[named]

    def followed_by(self, later: "Roster") -> "Roster":
        """Return the roster of these rows and later ones, which may bring a namesake."""
        registers = [*self.registers, *later.registers]
        whole = roster_of(self.key, registers, later.choice or self.choice, stack([x.names for x in registers]))
        masks = [np.ones(x.everyone.shape, bool) if x.observed is None else x.observed for x in (self, later)]
        return whole if all(mask.all() for mask in masks) else replace(whole, observed=np.concatenate(masks))


def roster_of(key: str, registers: Sequence[Register], choice: str | None, names: Column) -> Roster:
    """Return the roster of some tables, whose labels are stacked in `names`."""
    if choice == "merge":
        return Roster(key, tuple(registers), choice, names)
    told = told_apart(key, names, registers, insist=choice == "split")
    return Roster(key, tuple(registers), choice, *told)
