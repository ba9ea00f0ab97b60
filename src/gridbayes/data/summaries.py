"""Rows that summarise others, such as totals and averages, and the row that says what marks are out of."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gridbayes.data.cells import read_numbers
from gridbayes.data.labels import NO_BREAK
from gridbayes.data.request import File
from gridbayes.data.spellings import Role
from gridbayes.data.table import Table
from gridbayes.errors import DataError
from gridbayes.estimate import Array, Indices, Mask

# These may stand beside another word, as in `Total 7A`. `Sum` and `Mean` may not, being parts of people's names.
_TOTAL = r"(sub-? ?)?total[es]?|summe|gesamt|totaal|jumlah|итого|합\s*계|총\s*계|合計|合计|总计"
_AVERAGE = r"averages?|avg|rata-rata|rerata|mittelwert|durchschnitt|moyenne|promedio|평균|平均"
SUMS, MEANS = f"{_TOTAL}|sum", f"{_AVERAGE}|mean"
POINTS = (
    r"(total )?(points|marks) (possible|available)|possible (points|marks)|out of|full marks"
    r"|max(imum|\.)? (points|marks?|score)|(skor|nilai) maksi(mal|mum)|만점|배점"
)
# No person or category is called any of these.
CERTAIN = rf"(grand|overall|class|group|course|column|sub-?) ?({SUMS}|{MEANS})|소계|小計|小计|zwischensumme|sous-total"
STATISTICS: dict[str, Callable[[Array], Any]] = {
    "max(imum)?|highest": np.max,
    "min(imum)?|lowest": np.min,
    "median": np.median,
    r"sd|st(d\.?|andard)? ?dev(iation)?": lambda values: np.std(values, ddof=len(values) > 1),
    "count": len,
    "suma|soma": np.sum,
}
NAMES = "max|min"
_WORDS = "|".join([SUMS, MEANS, POINTS, CERTAIN, *STATISTICS])
# People add totals at either end, so a huge file is searched whole only if its ends have one.
SEARCH_ROWS = 5000
FEW_NAMES = 1000
MANY_REPEATS = 3


class _Named(NamedTuple):
    """The rows with a telling word, in order. They are arrays, since a category can have a million rows.

    Attributes:
        codes: Which of the `words` each row has.
        prominent: Whether it is in the row's first text, or where the model reads labels.
    """

    rows: Indices
    codes: Indices
    words: list[str]
    prominent: Mask

    def are_just(self, pattern: str) -> Mask:
        return np.array([_is_just(pattern, word) for word in self.words])[self.codes]

    def tally(self, chosen: Mask | None = None) -> Indices:
        """Return, for each row, how many rows have its word, of all or of the `chosen`."""
        codes = self.codes if chosen is None else self.codes[chosen]
        return np.bincount(codes, minlength=len(self.words))[self.codes]


@lru_cache(maxsize=1024)
def _is_just(pattern: str, word: str) -> bool:
    return re.fullmatch(rf"\W*({pattern})\W*", word) is not None


def drop_summaries(
    table: Table, numeric: Sequence[int], text: Sequence[int], file: File, notes: list[str]
) -> tuple[Table, Table | None]:
    """Return the table without such rows, and the row that says what each column is out of, if there is one.

    A word that could be a name or a category counts only where the row's numbers bear it out.
    """
    ends = table if len(table) <= 2 * SEARCH_ROWS else table[np.r_[:SEARCH_ROWS, len(table) - SEARCH_ROWS : len(table)]]
    named = _named_rows(ends, numeric, text)
    if named and ends is not table:
        named = _named_rows(table, numeric, text)
    if not named:
        return table, None
    if (points := named.rows[named.are_just(POINTS)]).size:
        rest = table.without(points, "says what the marks are out of", notes)
        return drop_summaries(rest, numeric, text, file, notes)[0], table[points[0] : points[0] + 1]
    found, tried = named.are_just(CERTAIN), np.empty((0, 0))
    for decimal in file.decimal or ".,":
        readings = read_numbers(table, dict.fromkeys(numeric, Role(has_marks=True)), replace(file, decimal=decimal), [])
        cells = np.array([x.values for x in readings.values()], float).reshape(len(numeric), len(table))
        # The same numbers would get the same verdict. Their bits are compared, so that NaN equals NaN.
        if np.array_equal(cells.view(np.int64), tried.view(np.int64)):
            break
        judge, tried = _Judge(cells, named), cells
        if (found := found | judge.summaries()).all():
            break
    for x in np.flatnonzero(~found & named.prominent & ~judge.are_categories):
        row, word = named.rows[x], named.words[named.codes[x]]
        if _is_just(SUMS, word) or (_is_just(MEANS, word) and judge.at_an_end[x]):
            kind, of = ("a total", "sum") if _is_just(SUMS, word) else ("an average", "mean")
            raise DataError(
                f"{table.quote(row)} is named as {kind}, but is not the {of} of the rows above it or below it. "
                "Remove the row or, if it is data, give it another name."
            )
        if row > judge.last or _is_just(MEANS, word) or re.search(rf"\b({_TOTAL}|{_AVERAGE})\b", word):
            notes.append(f"{table.quote(row)} was read as data. If it summarises other rows, remove it.")
    return table.without(named.rows[found], "summarises other rows", notes), None


def _named_rows(table: Table, numeric: Sequence[int], text: Sequence[int]) -> _Named | None:
    words: dict[str, int] = {}
    codes, prominent = np.full(len(table), -1, np.int32), np.zeros(len(table), bool)
    for at, dtype in enumerate(table.cells.dtypes):
        if dtype != pl.String or at in numeric or not (found := _telling_cells(table, at)):
            continue
        rows, own_codes, own_words = found
        others = [other for other in range(table.cells.width) if other != at and other not in numeric]
        if at in text:
            own = np.ones(len(rows), bool)
        elif at < min(numeric, default=0):
            own = table[rows].blank([other for other in others if other < at or other in text])
        else:
            # To the right of the numbers and of a name, it is a remark on a row of data.
            alone = table[rows].blank(others)
            rows, own_codes, own = rows[alone], own_codes[alone], np.zeros(alone.sum(), bool)
        recoded = np.array([words.setdefault(word.lower(), len(words)) for word in own_words])
        wins = (codes[rows] < 0) | (own & ~prominent[rows])
        codes[rows[wins]] = recoded[own_codes[wins]]
        prominent[rows] |= own
    rows = np.flatnonzero(codes >= 0)
    return _Named(rows, codes[rows].astype(np.intp), list(words), prominent[rows]) if rows.size else None


def _telling_cells(table: Table, at: int) -> tuple[Indices, Indices, list[str]] | None:
    """Return the rows that have a telling word in this column, a code for each, and the words of those codes."""
    cells = table.cells.to_series(at)
    if cells.null_count() == len(cells):
        return None
    # Polars takes longer to compile a pattern than Python takes to try it on a class's names.
    if len(cells) > FEW_NAMES:
        suspected = cells.str.contains(f"(?i){_WORDS}".replace(" ", f"[ {NO_BREAK}]"))
        rows, cells = suspected.arg_true().to_numpy().astype(np.intp), cells.filter(suspected)
    else:
        rows = np.arange(len(cells))
    typed = cells.drop_nulls().unique()
    tidy = typed.str.strip_chars().str.replace_all(NO_BREAK, " ").to_list()
    beside = rf"({_TOTAL}|{_AVERAGE})\b.{{0,40}}|.{{0,40}}\b({_TOTAL}|{_AVERAGE})"
    if not (words := list(filter(re.compile(rf"\W*({_WORDS}|{beside})\W*", re.IGNORECASE).fullmatch, set(tidy)))):
        return None
    code_of = {word: code for code, word in enumerate(words)}
    recoded = np.array([*(code_of.get(word, -1) for word in tidy), -1])
    codes = recoded[cells.cast(pl.Enum(typed)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()]
    # A word that often follows itself is a category.
    repeated = codes[1:][(np.diff(rows) == 1) & (np.diff(codes) == 0) & (codes[1:] >= 0)]
    kept = (codes >= 0) & (np.bincount(repeated, minlength=len(words)) < MANY_REPEATS)[codes]
    return rows[kept], codes[kept], words


class _Judge:
    """Tells which named rows hold a statistic of all the others, or the sum or mean of the run of rows beside them.

    `cells` has a row for each column of numbers. A mask has an item for each named row, unless it tells data.
    """

    def __init__(self, cells: Array, named: _Named) -> None:
        self._cells, self._named, self._counts = cells, named, named.tally()
        self._plain = plain = self._rows_but(named.rows)
        self.last = len(plain) - 1 - int(plain[::-1].argmax()) if plain.any() else len(plain)
        self.at_an_end = (named.rows < plain.argmax()) | (named.rows > self.last)
        self.are_categories = self._counts > 1

    def summaries(self) -> Mask:
        named = self._named
        # A pupil called Max, or a grade of "average", is part of the totals.
        totals, certain, sums = ~named.are_just("|".join(STATISTICS)), named.are_just(CERTAIN), named.are_just(SUMS)
        bare = totals & (sums | certain | (named.are_just(MEANS) & self.at_an_end))
        found = strictly = self._borne_out(totals, self._plain)
        for some in (totals, bare):
            if not some.all():  # Else the data is the plain rows again.
                found = found | self._borne_out(some, self._rows_but(named.rows[some]))
        # A word that recurs is a category, unless most of its rows are borne out as totals.
        borne = named.tally(found)
        self.are_categories &= ~sums | (self._counts > 2 * borne)
        found = found & ((borne == self._counts) | ~self.are_categories)
        others = np.zeros_like(found)
        for words, statistic in STATISTICS.items():
            for x in np.flatnonzero(named.are_just(words) & self.at_an_end):
                others[x] = self._is_statistic(named.rows[x], statistic)
        if (found & ~strictly).any() or (others.sum() == 1 and not (found | (totals & certain)).any()):
            others &= ~named.are_just(NAMES)
        return np.asarray(found | others)

    def _rows_but(self, rows: Indices) -> Mask:
        rest = np.ones(self._cells.shape[1], bool)
        rest[rows] = False
        return rest

    def _borne_out(self, chosen: Mask, is_data: Mask) -> Mask:
        @cache
        def added_up(start: int, end: int) -> tuple[Array, Indices]:
            cells = self._cells[:, start:end]
            counted = np.isfinite(cells) & is_data[start:end]
            return cells.sum(axis=1, where=counted), np.array([np.count_nonzero(column) for column in counted])

        named, found, data_rows = self._named, np.zeros_like(chosen), np.count_nonzero(is_data)
        breaks, waiting = np.r_[-1, np.flatnonzero(~is_data), len(is_data)], np.flatnonzero(chosen)
        is_mostly_data = data_rows > len(waiting)
        waiting = waiting[np.argsort(named.codes[waiting], kind="stable")]
        for same_word in np.split(waiting, np.flatnonzero(np.diff(named.codes[waiting])) + 1) if data_rows else ():
            for x in same_word:
                row, word, count = named.rows[x], named.words[named.codes[x]], self._counts[x]
                at = np.searchsorted(breaks, row)
                runs = [(breaks[at - 1] + 1, row), (row + 1, breaks[at + 1])]
                # The totals of a run may be two rows, such as its sum and then its mean.
                runs += [(breaks[at - 2] + 1, row)] if at > 1 and breaks[at - 1] == row - 1 else []
                fewest = 1 if count > 1 and is_mostly_data else 2
                runs = [(a, b) for a, b in runs if b - a >= fewest] + [(0, len(is_data))] * int(self.at_an_end[x])
                found[x] = any(self._agrees(row, word, count == 1, *added_up(*run)) for run in runs)
                if not found[x] and (not _is_just(SUMS, word) or count > SEARCH_ROWS):
                    break
        return found

    def _agrees(self, row: int, word: str, is_lone: bool, sums: Array, counts: Indices) -> bool:
        claims, is_bare = self._cells[:, row], is_lone and _is_just(f"{SUMS}|{MEANS}", word)
        is_sum = np.isclose(claims, sums, 1e-9, 0) & (counts > 0)
        is_mean = _rounds_to(sums / counts, claims, whole=is_bare)
        # A row of totals may average some columns, and leave others blank.
        if ((is_sum | is_mean) | np.isnan(claims)).all():
            return bool(is_sum.any() or np.isnan(claims).all() or not re.search(rf"\b({SUMS})\b", word))
        if not is_bare:
            return False
        varies = np.nanmax(self._cells[:, self._plain], axis=1, initial=-np.inf) > claims
        return bool((is_sum & (sums != 0) if _is_just(SUMS, word) else is_mean & varies).any())

    def _is_statistic(self, row: int, statistic: Callable[[Array], Any]) -> bool:
        columns = (column[self._plain & np.isfinite(column)] for column in self._cells)
        own = np.array([statistic(values) if values.size else np.nan for values in columns])
        claims = self._cells[:, row]
        return bool(np.isfinite(claims).any() and (_rounds_to(own, claims, whole=False) | np.isnan(claims)).all())


def _rounds_to(exact: Array, shown: Array, *, whole: bool) -> Mask:
    """Say where a number was saved as it is shown, with few decimals or none."""
    half_step = np.select([whole & (shown == shown.round()), shown == shown.round(1)], [0.5, 0.05], 0.005)
    half_step = np.minimum(half_step, 0.1 * np.abs(exact))  # Small numbers are not shown so roughly.
    return np.asarray(np.abs(exact - shown) <= half_step * (1 + 1e-9))
