"""The graph's nodes. Equal formulas are one object, so shared work is done once."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from threading import RLock
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np


class Range(NamedTuple):
    """What is known of a node's value before any is computed. `positive` rules out 0 itself."""

    low: float = -math.inf
    high: float = math.inf
    positive: bool = False


ANY = Range()
NONNEGATIVE = Range(0.0)
POSITIVE = Range(0.0, math.inf, True)
UNIT = Range(0.0, 1.0)


class Op(NamedTuple):
    """A function on arrays. `range` maps its arguments' ranges to its own."""

    name: str
    function: Callable[..., Any]
    range: Callable[..., Range] | Range = ANY
    logical: bool = False  # gives true or false
    conditions: int = 0  # how many leading arguments are true or false
    reduces: bool = False  # takes rows and gives one number
    rows: int = 0  # about how many rows of data it passes over, out of the graph's sight
    error: float = 0.0  # of its result, beyond rounding, if it is a term of a log density
    log1p_of: Callable[..., "Node"] | None = None  # from its arguments, the amount that it is log1p of
    enclosure: Callable[..., Any] | None = None  # its rule of interval arithmetic, if `enclosure.py` has none


class Node:
    """A constant, an input, or an operation on other nodes.

    `free` holds the parameters that it depends on, and `columns` the columns that give it a value for each row.
    Arithmetic and ordering operators build new nodes; `==` is identity.
    """

    __slots__ = ("__weakref__", "args", "columns", "depth", "free", "name", "op", "range", "value")
    op: Op | None
    args: tuple["Node", ...]
    name: str | None
    value: float | None
    range: Range
    free: frozenset["Node"]
    columns: frozenset["Node"]
    depth: int

    @property
    def logical(self) -> bool:
        return self.op is not None and self.op.logical

    def __repr__(self) -> str:
        if self.op is None:
            return self.name or repr(self.value)
        return f"{self.op.name}({', '.join(map(repr, self.args))})"

    def __bool__(self) -> bool:
        raise TypeError("A formula is neither true nor false until it is run: use `where`.")

    def __add__(self, other: "Operand") -> "Node":
        return _rule("add")(self, node(other))

    def __radd__(self, other: float) -> "Node":
        return node(other) + self

    def __sub__(self, other: "Operand") -> "Node":
        return _rule("subtract")(self, node(other))

    def __rsub__(self, other: float) -> "Node":
        return node(other) - self

    def __mul__(self, other: "Operand") -> "Node":
        return _rule("multiply")(self, node(other))

    def __rmul__(self, other: float) -> "Node":
        return node(other) * self

    def __truediv__(self, other: "Operand") -> "Node":
        return _rule("divide")(self, node(other))

    def __rtruediv__(self, other: float) -> "Node":
        return node(other) / self

    def __neg__(self) -> "Node":
        return _rule("negate")(self)

    def __gt__(self, other: "Operand") -> "Node":
        return _rule("is_positive")(self - other)

    def __ge__(self, other: "Operand") -> "Node":
        return _rule("is_nonnegative")(self - other)

    def __lt__(self, other: "Operand") -> "Node":
        return node(other) > self

    def __le__(self, other: "Operand") -> "Node":
        return node(other) >= self


Operand: TypeAlias = Node | float

_NOTHING: frozenset[Node] = frozenset()
_known: WeakValueDictionary[Any, Node] = WeakValueDictionary()
_interning = RLock()


def _interned(key: Any, fresh: Node) -> Node:
    # Two threads may build the same formula at once, and every rule relies on there being one copy of it.
    with _interning:
        return _known.setdefault(key, fresh)


@cache
def _rule(name: str) -> Callable[..., Node]:
    # The rules are written in terms of nodes, so they cannot be imported before nodes exist.
    rule: Callable[..., Node] = getattr(import_module("gridbayes.algebra.arithmetic"), name)
    return rule


def _leaf(name: str | None, value: float | None, known: Range, kind: str) -> Node:
    key = (name, repr(value), known, kind)
    leaf = _known.get(key)
    if leaf is None:
        leaf = Node()
        leaf.op, leaf.args, leaf.name, leaf.value, leaf.range = None, (), name, value, known
        leaf.depth = 0
        leaf.free = frozenset([leaf]) if kind == "variable" else _NOTHING
        leaf.columns = frozenset([leaf]) if kind == "column" else _NOTHING
        leaf = _interned(key, leaf)
    return leaf


def node(value: Operand) -> Node:
    """Return a node as it is, and a number as a constant."""
    if isinstance(value, Node):
        return value
    value = float(value) + 0.0  # Adding 0 makes -0 and 0 one constant.
    return _leaf(None, value, ANY if math.isnan(value) else Range(value, value, value > 0), "constant")


def variable(name: str, known: Range = ANY) -> Node:
    """Return an input that changes from one evaluation to the next."""
    return _leaf(name, None, known, "variable")


def scalar(name: str, known: Range = ANY) -> Node:
    """Return an input that the data fixes to one number."""
    return _leaf(name, None, known, "scalar")


def column(name: str, known: Range = ANY) -> Node:
    """Return an input that the data fixes to one number for each row."""
    return _leaf(name, None, known, "column")


ZERO, ONE, INFINITY = node(0), node(1), node(math.inf)

AS_NUMBER = Op("number", lambda truth: truth * 1.0, UNIT)
AS_TRUTH = Op("truth", lambda number: np.not_equal(number, 0), UNIT, logical=True)


def truth(value: Node) -> Node:
    """Return the condition that a value is not 0."""
    if value.op is AS_NUMBER:
        return value.args[0]
    return value if value.logical else apply(AS_TRUTH, value)


def as_number(value: Node) -> Node:
    """Return a condition as 1 or 0, and a number as it is."""
    return apply(AS_NUMBER, value) if value.logical else value


def apply(op: Op, *operands: Operand) -> Node:
    """Return `op` applied to the operands, with no rewriting except that constants are worked out."""
    args = tuple(map(node, operands))
    if not op.reduces and all(arg.value is not None for arg in args):
        with np.errstate(all="ignore"):
            return node(float(op.function(*(np.float64(arg.value) for arg in args))))
    if op is not AS_NUMBER:
        args = tuple(truth(arg) if position < op.conditions else as_number(arg) for position, arg in enumerate(args))
    key = (op, args)
    result = _known.get(key)
    if result is None:
        result = Node()
        result.op, result.args, result.name, result.value = op, args, None, None
        with np.errstate(all="ignore"):
            result.range = op.range if isinstance(op.range, Range) else op.range(*(arg.range for arg in args))
        result.depth = 1 + max((arg.depth for arg in args), default=0)
        result.free = _NOTHING.union(*(arg.free for arg in args))
        result.columns = _NOTHING if op.reduces else _NOTHING.union(*(arg.columns for arg in args))
        result = _interned(key, result)
    return result


def in_order(roots: Iterable[Node], enter: Callable[[Node], object] = lambda _: True) -> list[Node]:
    """Return the nodes under `roots`, each once and after its arguments. A node that fails `enter` is not opened."""
    ordered: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for current in pending[-1]:
            if current not in seen:
                seen.add(current)
                if current.args and enter(current):
                    path.append(current)
                    pending.append(iter(current.args))
                    break
                ordered.append(current)
        else:
            pending.pop()
            if path:
                ordered.append(path.pop())
    return ordered
