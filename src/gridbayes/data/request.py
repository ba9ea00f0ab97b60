"""What to read: the names that a model asks for, and a file with its options."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from typing import NamedTuple
from unicodedata import normalize

from gridbayes.errors import DataError

# The names under which a quiz export offers its columns.
STUDENT, QUESTION, DAY, MARKS = "student", "question", "date", "correct"
CHOICES = {
    "decimal": (".", ","),
    "dates": ("dmy", "mdy", "ymd"),
    "part_marks": ("down", "nearest", "up"),
    "namesakes": ("split", "merge"),
}


class Use(NamedTuple):
    """The names that one statement reads row by row.

    Attributes:
        outcome: The name left of its `~`, if it has one.
        in_density: Whether it is a term of the density, and not a definition, a requirement or a question.
    """

    names: frozenset[str]
    outcome: str | None = None
    in_density: bool = True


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
        key: The column whose labels are the groups.
        counts: Names that can only be whole numbers, so that no percentage or date is one.
        binary: Those of them that can only be 0 or 1.
        uses: Which names go together row by row. With none, all do, and none is an outcome.
        drop_missing: Whether to leave out rows with a missing predictor, which are else refused.
        follows: Whether this data follows other data, and so must count any dates from that data's `day_zero`.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    text: frozenset[str] = frozenset()
    defined: frozenset[str] = frozenset()
    trials: tuple[tuple[str, str], ...] = ()
    exact: frozenset[str] = frozenset()
    doubtful: frozenset[str] = frozenset()
    key: str | None = None
    counts: frozenset[str] = frozenset()
    binary: frozenset[str] = frozenset()
    uses: tuple[Use, ...] = ()
    drop_missing: bool = False
    follows: bool = False
    day_zero: float | None = None

    @property
    def outcomes(self) -> set[str]:
        return {use.outcome for use in self.uses if use.outcome}

    def only_observes(self, name: str) -> bool:
        """Say whether a name is an outcome whose values nothing else reads."""
        return name in self.outcomes and all(use.outcome == name for use in self.uses if name in use.names)

    def beside(self, name: str) -> "Wanted":
        """Return the request with a further column of labels, which loses the rows that the outcomes lose."""
        uses = (
            x._replace(names=x.names | {name}) if x.outcome and x.outcome not in self.exact else x for x in self.uses
        )
        return replace(self, optional=(*self.optional, name), text=self.text | {name}, uses=tuple(uses))

    def trials_of(self, name: str) -> str | None:
        """Return the name in the data for what `name` is counted out of, if it has one."""
        return next((n for y, n in self.trials if y == name and n not in self.exact | self.defined), None)

    def reading(self, header: str, file: "File") -> str | None:
        """Return the name that needs a column with this header, which a table can then be given."""
        needed = (*self.required, *(name for name in self.optional if name in self.text or name in file.columns))
        return next((name for name in needed if fold(file.columns.get(name, name)) == header), None)

    def together(self, columns: Collection[str]) -> list[set[str]]:
        """Return the columns in sets, such that no statement reads rows from two of the sets."""
        sets = [{name} for name in columns]
        for names in [use.names for use in self.uses] or [frozenset(columns)]:
            if linked := [own for own in sets if own & names]:
                sets = [*(own for own in sets if not own & names), set().union(*linked)]
        return sets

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
        sheet: A workbook's sheet, by name or by number from 1. A list of them, or "all", stacks their rows.
        encoding: The encoding of a text file, such as "cp949".
        decimal: The decimal mark, "." or ",".
        columns: The header for each name in the model that the file spells otherwise.
        wide: "q1:q20=correct" or "q*=correct" reads those columns as values of `correct`.
        dates: The order of day, month and year in a date such as 01/02/2026: "dmy", "mdy" or "ymd".
        missing: What else than a blank or NA stands for a missing value, such as "-" or ["sick", "999"].
        drop_missing: Leave out rows with a missing predictor, which are else refused.
        part_marks: Round a count of marks that is not whole: "down", "nearest" or "up".
        namesakes: Whether rows with one name and different ids or classes "split" into people or "merge" into one.
    """

    path: str | PathLike[str]
    _: KW_ONLY
    sheet: str | int | Sequence[str | int] | None = None
    encoding: str | None = None
    decimal: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    wide: str | None = None
    dates: str | None = None
    missing: str | Sequence[str] = ()
    drop_missing: bool = False
    part_marks: str | None = None
    namesakes: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise DataError(f"`{given}` is not one of {listing(choices)}. Correct {option(name)}.")

    def each(self, name: str) -> list[str]:
        """Return the values of an option that takes one or several."""
        given = getattr(self, name)
        return [] if given is None else list(map(str, given if isinstance(given, list | tuple | range) else [given]))


# For data that is in no file.
NO_OPTIONS = File("")


def fold(text: str) -> str:
    """Return `text` without the differences of case, spacing and Unicode form that a reader does not see."""
    return " ".join(normalize("NFC", text).casefold().split())


def option(name: str) -> str:
    """Return how a message names a reading option."""
    return f"--{name.replace('_', '-')} (in Python, File(path, {name}=...))"


def listing(names: Sequence[str], most: int = 12) -> str:
    """Return the first few names, quoted for a message."""
    shown = [f"`{name:.40}`" for name in names if name]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
