"""What every strategy hands back: a solved posterior, and the laws of quantities under it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from gridbayes.algebra.node import Node
from gridbayes.estimate import Array, Indices, Mask, Measured


class NoMassError(Exception):
    """The density is zero wherever it was tried. The caller, who knows the model's text, says why."""


class ImproperError(Exception):
    """The posterior's mass is infinite. The arguments are the names of the parameters that run away."""


class Masses(NamedTuple):
    """The law of a discrete quantity. `values` ascend, and `unlisted` bounds the probability of all others."""

    values: Array
    probabilities: Array
    errors: Array
    unlisted: float = 0.0
    ends: tuple[float, float] | None = None  # of the support, where it goes on past `values`
    lumps: "Lumps | None" = None


class Lumps(NamedTuple):
    """For a law with too many values to list: an entry stands for `counts` of them, from `lowest` up to its own value.

    `split` gives the law again with the entries that reach across any of some values broken up, or None if none does.
    """

    lowest: Array
    counts: Array
    split: Callable[[Array], Masses | None]


class Outline(NamedTuple):
    """Positions close enough to show a law's shape, sorted by member, with the mass on each side of them."""

    member: Indices
    position: Array
    below: Array
    above: Array


class Shape(ABC):
    """The law of a continuous quantity, for each member of a batch, as a function of a position.

    The position is whatever suits the strategy. The quantity rises with it, or else falls with it if not `rising`.

    Attributes:
        exact_outline: Whether the outline's masses are exact, and not just a guide.
        precision: How finely positions are worth finding, as a share of the outline's steps.
        has_atoms: Whether some single value has a probability above 0, so that there is no density.
    """

    size: int
    precision: float
    rising = True
    exact_outline = False
    has_atoms = False
    smooth_errors = False  # Whether the error of the log density changes only slowly with position.
    error_span = math.inf  # the distance between positions over which a smooth error changes, if that is known

    @property
    @abstractmethod
    def outline(self) -> Outline: ...

    @abstractmethod
    def tail(self, member: Indices, position: Array, upper: Mask) -> tuple[Measured, Array | None]:
        """Return the mass at or below each position, or above it where `upper`, and its slope if that is cheap."""

    @abstractmethod
    def log_density(self, member: Indices, position: Array) -> Measured:
        """Return the log density of the quantity itself."""

    @abstractmethod
    def value(self, member: Indices, position: Array, blur: Array) -> Measured:
        """Return the quantity at positions known to within `blur`. An infinite one is an end of the support."""

    @abstractmethod
    def cdf(self, member: Indices, x: Array) -> Measured: ...

    @abstractmethod
    def pdf(self, member: Indices, x: Array) -> Measured: ...

    @cached_property
    def profile(self) -> tuple[Indices, Array, Measured]:
        """The log density at enough positions to show every peak."""
        member, position = self.outline[:2]
        return member, position, self.log_density(member, position)


class Solution(ABC):
    """The posterior of one block of parameters. Formulas are in the parameters, and answers have one entry a member."""

    may_miss_modes = False  # whether the search ended while there was reason to expect more
    costly = False  # whether each finer solution takes several times the work
    obstacle = "rounding, a stretch with next to no mass, or a tail too heavy for doubles to follow limits it"

    @property
    @abstractmethod
    def log_mass(self) -> Measured:
        """The log of the integral of prior × likelihood."""

    @abstractmethod
    def probability(self, event: Node) -> Measured: ...

    @abstractmethod
    def moments(self, formula: Node) -> list[Measured]:
        """Return the mean and the sd. One that does not exist is NaN."""

    @abstractmethod
    def law(self, formula: Node) -> Shape | Masses: ...

    @property
    def instead(self) -> "Solution | None":
        """What to ask if this solution would take too many nodes to answer."""
        return None

    def gives_way_at(self, error: float) -> bool:
        """Say whether, after an answer with this relative error, `instead` is quicker than refining."""
        return False

    def rough_spread(self, formula: Node) -> Array | None:
        """Return about the interquartile range / 1.349, if that is much cheaper than the formula's law."""
        return None

    @cached_property
    def finer(self) -> "Solution | None":
        """The same posterior worked out more exactly, for answers that fall short. None if past the budget."""
        return None
