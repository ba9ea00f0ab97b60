"""Text columns as codes into their distinct labels."""

from collections.abc import Iterator, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, overload
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from gridbayes.data.request import fold
from gridbayes.estimate import Array, Indices
from gridbayes.forks import polars_would_hang

if TYPE_CHECKING:
    import polars as pl

DECOMPOSED = r"[\p{M}\u1160-\u11ff]"  # combining marks, and the later parts of a Hangul syllable
NO_BREAK = "\u00a0"  # a space that text pasted from a web page has, and that no reader can tell from another
# From here on, Polars repays the time that it takes to load.
POLARS_LABELS = 100_000
BLOCK = 30_000  # rows, few enough to stay in the processor's cache


class Labels(Sequence[str]):
    """The distinct labels of a column. They become Python strings only when asked for, as there may be millions."""

    def __init__(self, distinct: "NDArray[Any] | pl.Series") -> None:
        self._distinct = distinct

    def __len__(self) -> int:
        return len(self._distinct)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Labels": ...
    def __getitem__(self, index: int | slice) -> "str | Labels":
        return Labels(self._distinct[index]) if isinstance(index, slice) else str(self._distinct[int(index)])

    def __iter__(self) -> Iterator[str]:
        distinct = self._distinct
        return map(str, distinct.tolist() if isinstance(distinct, np.ndarray) else distinct.to_list())

    def __repr__(self) -> str:
        return f"Labels({list(self[:10])}{' ...' if len(self) > 10 else ''})"

    def __getstate__(self) -> dict[str, Any]:
        # Polars' own pickling hangs in a forked process.
        return vars(self) | {"_distinct": np.asarray(self._distinct)}

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        return start + list(self[start:stop]).index(value)

    @property
    def blank(self) -> int:
        """The code of the empty label, which stands for a missing one, or -1."""
        distinct = self._usable
        if not isinstance(distinct, np.ndarray):
            return int((distinct == "").arg_true()[0]) if distinct.str.len_bytes().min() == 0 else -1
        found = np.flatnonzero(distinct == "") if distinct.dtype == object else ()
        return int(next(iter(found), -1))

    def repeat_those_of(self, rows: Indices, codes: Indices) -> bool:
        """Say whether these cells, which were kept without encoding, are sure to equal those in `rows[codes]`."""
        cells = self._usable
        if isinstance(cells, np.ndarray):
            return cells.dtype != object and bool((cells == cells[rows][codes]).all())
        # A block at a time, since memory for a second column would cost more than the comparison.
        examples, blocks = cells[rows], (slice(at, at + BLOCK) for at in range(0, len(cells), BLOCK))
        return all(cells[block].eq_missing(examples[codes[block]]).all() for block in blocks)

    def take(self, codes: Indices) -> "Labels":
        return Labels(self._usable[codes])

    def encoded(self) -> "tuple[Array, Labels]":
        """Return codes and distinct labels, where these are a column's cells that were kept without that work."""
        cells = self._usable
        return encode_cells(cells) if isinstance(cells, np.ndarray) else encode_series(cells.fill_null(""))

    def lookalikes(self) -> tuple[str, str] | None:
        """Return two of the first 1,000 labels that differ only in case or spacing, if any do."""
        seen: dict[str, str] = {}
        for label in self[:1000]:
            if (twin := seen.setdefault(fold(label), label)) != label:
                return twin, label
        return None

    def to_polars(self) -> "pl.Series":
        """Return the labels as a Polars column, without a pass through Python strings."""
        import polars as pl

        return pl.Series(self._distinct).cast(pl.String)

    @property
    def _usable(self) -> "NDArray[Any] | pl.Series":
        return np.asarray(self._distinct) if polars_would_hang() else self._distinct


def merged(several: Sequence[Labels]) -> tuple[Array, Labels]:
    """Return the labels of several columns as one set, and the new code of each in turn. The first keep theirs."""
    if sum(map(len, several)) >= POLARS_LABELS and not polars_would_hang():
        import polars as pl

        return encode_series(pl.concat([labels.to_polars() for labels in several]))
    texts = [label for labels in several for label in labels]
    if all(text.casefold() in ("true", "false", "") for text in texts):  # Each program spells these its own way.
        first = {text.casefold(): text for text in reversed(texts)}
        texts[len(several[0]) :] = [first[text.casefold()] for text in texts[len(several[0]) :]]
    return encode_texts(texts)


def encode_cells(cells: NDArray[Any]) -> tuple[Array, Labels]:
    """Do as `encode_texts` does, for values of any type. One that is missing gets the empty label."""
    if cells.dtype.kind in "iu":
        return encode_integers(cells)
    items = cells.tolist() if cells.dtype.kind in "OU" else cells
    return encode_texts([item if type(item) is str and item.strip() else spell(item) for item in items])


def spell(value: object) -> str:
    """Return a value as text, which is empty if it is missing. A whole float loses its `.0`, as in a spreadsheet."""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if isinstance(value, str | bytes):
        return text if text.strip() else ""
    # pandas has its own markers, which are told by their spelling so that pandas need not be loaded.
    if text.lower() in (("nan",) if isinstance(value, Number) else ("none", "<na>", "nat")):
        return ""
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def encode_texts(texts: Sequence[str]) -> tuple[Array, Labels]:
    """Return a code for each text and the distinct texts, in order of first appearance.

    Accents and Hangul are composed, as in model text. Stored in pieces, as on a Mac, they look just the same.
    """
    texts = [text if text.isascii() else normalize("NFC", text).replace(NO_BREAK, " ") for text in texts]
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(codes.__getitem__, texts), float, len(texts)), Labels(np.array(list(codes), object))


def encode_integers(integers: NDArray[Any]) -> tuple[Array, Labels]:
    """Do as `encode_texts` does, with no Python loop."""
    codes, distinct = as_first_seen(integers)
    return codes, Labels(distinct)


def as_first_seen(integers: NDArray[Any]) -> tuple[Array, Indices]:
    """Return a code for each integer and the distinct integers, in order of first appearance."""
    if (integers[1:] > integers[:-1]).all():
        return np.arange(len(integers), dtype=float), integers.copy()
    distinct, first, codes = np.unique(integers, return_index=True, return_inverse=True)
    order = first.argsort()
    return order.argsort().astype(float)[codes], distinct[order]


def encode_series(texts: "pl.Series") -> tuple[Array, Labels]:
    """Do as `encode_texts` does, for a Polars column with no nulls."""
    import polars as pl

    if (texts.str.len_bytes() != texts.str.len_chars()).any() and texts.str.contains(f"{DECOMPOSED}|{NO_BREAK}").any():
        texts = texts.str.normalize("NFC").str.replace_all(NO_BREAK, " ")
    # Distinct hashes prove distinct labels, at a fraction of the cost of a table of a million strings.
    # Labels that repeat mostly do so early, which spares the hashing of the rest.
    if (len(texts) <= BLOCK or _hashes_differ(texts[:BLOCK])) and _hashes_differ(texts):
        return np.arange(len(texts), dtype=float), Labels(texts)
    distinct = texts.unique(maintain_order=True)
    return texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(float), Labels(distinct)


def _hashes_differ(texts: "pl.Series") -> bool:
    hashes = np.sort(texts.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())
