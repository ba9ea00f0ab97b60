"""Numbers that carry their numerical error."""

from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Doubles, positions and truth values. They travel together in tuples, where stricter types would only add casts.
Array = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]

EPSILON = 2.0**-52


class Measured(NamedTuple):
    """Computed numbers and their errors, on their way to becoming estimates."""

    value: Array
    error: Array


class Estimate(float):
    """A computed number, and in `error` how far it may lie from the exact answer.

    The error is absolute and numerical only. For posterior uncertainty, ask for an sd or an interval.
    Arithmetic on estimates gives plain floats.
    """

    __slots__ = ("error",)
    error: float

    def __new__(cls, value: float, error: float | None = None) -> Self:
        if error is None:  # `statistics` converts its results to the type of its inputs, and they are arithmetic too.
            return cast(Self, float(value))
        estimate = super().__new__(cls, value)
        estimate.error = float(error)
        return estimate

    def __reduce__(self) -> tuple[type[Self], tuple[float, float]]:
        return type(self), (float(self), self.error)

    def item(self) -> float:
        """Return the plain float, as an element of any other NumPy array does."""
        return float(self)


class Estimates(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of computed numbers, with an array of their errors in `error`.

    Indexing, `copy` and sorting keep the errors. Arithmetic gives plain arrays. Any other rearrangement, and any
    change of a value, makes the error infinite.
    """

    error: Array

    def __new__(cls, values: ArrayLike, error: ArrayLike) -> Self:
        # A copy, since the values may be remembered for later answers, and the caller is free to change these.
        estimates = np.array(values, dtype=np.float64).view(cls)
        estimates.error = np.broadcast_to(np.asarray(error, dtype=np.float64), estimates.shape)
        return estimates

    def __array_finalize__(self, source: object) -> None:
        # NumPy does not say how it rearranged the values, so the errors cannot follow.
        self.error = np.broadcast_to(np.inf, self.shape)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        values, error = np.asarray(self)[key], self.error[key]
        return Estimates(values, error) if isinstance(values, np.ndarray) else Estimate(values, error)

    def __setitem__(self, key: Any, values: Any) -> None:
        np.asarray(self)[key] = values
        self.error = self.error.copy()
        self.error[key] = getattr(values, "error", np.inf)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        for changed in (*options.get("out", ()), *inputs[: method == "at"]):
            if isinstance(changed, Estimates):  # as in `estimates *= 100`
                changed.error = np.broadcast_to(np.inf, changed.shape)
        plain = {"out": tuple(map(_plain, options["out"]))} if "out" in options else {}
        return getattr(ufunc, method)(*map(_plain, inputs), **options | plain)

    def copy(self, order: Any = "C") -> Self:
        return type(self)(np.asarray(self).copy(order), self.error)

    def sort(self, axis: Any = -1, *arguments: Any, **options: Any) -> None:
        self._rearrange(np.asarray(self).argsort(axis, *arguments, **options), axis)

    def partition(self, kth: Any, axis: Any = -1, *arguments: Any, **options: Any) -> None:
        self._rearrange(np.asarray(self).argpartition(kth, axis, *arguments, **options), axis)

    def _rearrange(self, order: Indices, axis: int) -> None:
        self[...] = Estimates(*(np.take_along_axis(x, order, axis) for x in (np.asarray(self), self.error)))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (np.asarray(self), self.error)


def _plain(operand: Any) -> Any:
    return np.asarray(operand) if isinstance(operand, Estimates) else operand
