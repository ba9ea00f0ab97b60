"""What to read: the names that a model asks for, and a file with its options."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from unicodedata import normalize

from gridbayes.errors import DataError


@dataclass(frozen=True)
class Wanted:
    """What a model asks of the data.

    Attributes:
        required: Names that the model uses and does not define. The model, not the reader, reports an absent one.
        optional: Names left of `~`: observed if the data has them, else parameters.
        text: The names to read as text, as typed.
        defined: Names that the model defines with `=`. They are never read.
        trials: `(y, n)` for each `y ~ binomial(n, ...)` or `beta_binomial(n, ...)` whose `n` is a bare name.
            A wide sheet read into `y` counts its filled cells as `n`.
        exact: Optional names that look like parameters, and so take no header that is spelt otherwise.
        doubtful: Those of them that might be observations too.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    text: frozenset[str] = frozenset()
    defined: frozenset[str] = frozenset()
    trials: tuple[tuple[str, str], ...] = ()
    exact: frozenset[str] = frozenset()
    doubtful: frozenset[str] = frozenset()

    def match(self, headers: Sequence[str], renamed: Mapping[str, str]) -> dict[str, list[int]]:
        """Return the positions of the headers that answer to each name, for the names that have any.

        An exact match wins. A header that is not exactly a name in the model may differ in case and spacing,
        unless that would turn a prior into a likelihood.
        """
        sought = {name: renamed.get(name, name) for name in self.required + self.optional}
        taken = {*sought.values(), *self.defined}
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, header in enumerate(headers):
            exact.setdefault(header, []).append(position)
            if header not in taken:
                loose.setdefault(fold(header), []).append(position)
        strict = self.exact - renamed.keys()
        return {
            name: positions
            for name, header in sought.items()
            if (positions := exact.get(header) or (loose and name not in strict and loose.get(fold(header))))
        }

    def locate(self, headers: Sequence[str], renamed: Mapping[str, str], source: str) -> dict[str, int]:
        """Return the position of each name that has a header, or refuse where that is in doubt."""
        found: dict[str, int] = {}
        for name, (position, *repeats) in self.match(headers, renamed).items():
            header = headers[position]
            if repeats:
                raise DataError(
                    f"{source}: the header `{header}` appears twice (columns {position + 1} and {repeats[0] + 1}). "
                    "Rename or remove one of them."
                )
            if name not in renamed and position in found.values():
                raise DataError(f"{source}: `{header}` fits `{name}` and another name too. Spell it as the model does.")
            found[name] = position
        for name, header in renamed.items():
            if name not in found:
                used = name in self.required + self.optional
                cause = (
                    f"there is no column `{header}` among {listing(headers)}"
                    if used
                    else f"the model reads no `{name}`"
                )
                raise DataError(f"{source}: {cause}. Correct --column (in Python, File(path, columns=...)).")
        # Where other headers are spelt their own way, this one may well be meant, and either guess could be wrong.
        if self.doubtful and any(headers[at] != name for name, at in found.items()):
            loosely = replace(self, exact=self.exact - self.doubtful).match(headers, renamed)
            for name in sorted(loosely.keys() - found.keys()):
                header = headers[loosely[name][0]]
                raise DataError(
                    f"{source}: the model's `{name}` may be a parameter, or the column `{header}`. "
                    f"If it is that column, spell it `{header}` in the model too. If not, give it another name."
                )
        return found


@dataclass(frozen=True)
class File:
    """A data file, or "-" for standard input, with the options that settle how to read it.

    Attributes:
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: The encoding of a text file, such as "cp949".
        decimal: The decimal mark, "." or ",".
        columns: The header for each name in the model that the file spells otherwise.
        wide: "q1:q20=correct" reads the columns from `q1` to `q20` as values of `correct`.
    """

    path: str | PathLike[str]
    _: KW_ONLY
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    wide: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark is `.` or `,`, not `{self.decimal}`. Correct {option('decimal')}.")


def fold(text: str) -> str:
    """Return `text` without the differences of case, spacing and Unicode form that a reader does not see."""
    return " ".join(normalize("NFC", text).casefold().split())


def option(name: str) -> str:
    """Return how a message names a reading option."""
    return f"--{name} (in Python, File(path, {name}=...))"


def listing(names: Sequence[str], most: int = 12) -> str:
    """Return the first few names, quoted for a message."""
    shown = [f"`{name:.40}`" for name in names if name]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def split_wide(wide: str) -> tuple[str, str, str]:
    """Return the first header, the last header and the name in "q1:q20=correct"."""
    span, _, name = wide.rpartition("=")
    first, _, last = span.partition(":")
    first, last, name = first.strip(), last.strip(), name.strip()
    if not (first and last and name):
        raise DataError(f"`{wide}` is not of the form FIRST:LAST=NAME, as in q1:q20=correct. Correct {option('wide')}.")
    return first, last, name
