"""Rows that summarise others, such as totals and averages, and the row that says what marks are out of."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gridbayes.data.cells import read_numbers
from gridbayes.data.labels import NO_BREAK
from gridbayes.data.request import File
from gridbayes.data.spellings import Role
from gridbayes.data.table import Table
from gridbayes.errors import DataError
from gridbayes.estimate import Array, Mask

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
# People add totals at either end, so a huge file is searched whole only if its ends have one.
SEARCH_ROWS = 5000
FEW_NAMES = 1000
MANY_REPEATS = 3


class _Named(NamedTuple):
    """A row with a telling word. A `prominent` one has it in its first text, or where the model reads labels."""

    row: int
    word: str
    prominent: bool

    def is_just(self, pattern: str) -> bool:
        return _is_just(pattern, self.word)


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
    if not (named := _named_rows(ends, numeric, text)):
        return table, None
    named = named if ends is table else _named_rows(table, numeric, text)
    if points := [x.row for x in named if x.is_just(POINTS)]:
        rest = table.without(np.array(points), "says what the marks are out of", notes)
        return drop_summaries(rest, numeric, text, file, notes)[0], table[points[0] : points[0] + 1]
    found = {x.row for x in named if x.is_just(CERTAIN)}
    for decimal in file.decimal or ".,":
        readings = read_numbers(table, dict.fromkeys(numeric, Role(has_marks=True)), replace(file, decimal=decimal), [])
        judge = _Judge(np.array([x.values for x in readings.values()]).reshape(len(numeric), len(table)), named)
        if len(found := found | judge.summaries()) == len(named):
            break
    for x in (x for x in named if x.row not in found and x.prominent and not judge.is_category(x)):
        if x.is_just(SUMS) or (x.is_just(MEANS) and judge.is_at_an_end(x)):
            kind, of = ("a total", "sum") if x.is_just(SUMS) else ("an average", "mean")
            raise DataError(
                f"{table.quote(x.row)} is named as {kind}, but is not the {of} of the rows above it or below it. "
                "Remove the row or, if it is data, give it another name."
            )
        if x.row > judge.last or x.is_just(MEANS) or re.search(rf"\b({_TOTAL}|{_AVERAGE})\b", x.word):
            notes.append(f"{table.quote(x.row)} was read as data. If it summarises other rows, remove it.")
    return table.without(np.array(sorted(found), np.intp), "summarises other rows", notes), None


def _named_rows(table: Table, numeric: Sequence[int], text: Sequence[int]) -> list[_Named]:
    words = "|".join([SUMS, MEANS, POINTS, CERTAIN, *STATISTICS])
    beside = rf"({_TOTAL}|{_AVERAGE})\b.{{0,40}}|.{{0,40}}\b({_TOTAL}|{_AVERAGE})"
    is_named = re.compile(rf"\W*({words}|{beside})\W*", re.IGNORECASE).fullmatch
    found: dict[int, _Named] = {}
    for at, dtype in enumerate(table.cells.dtypes):
        if dtype != pl.String or at in numeric:
            continue
        cells = table.text(at).str.replace_all(NO_BREAK, " ")
        # Polars takes longer to compile a pattern than Python takes to try it on a class's names.
        suspects = cells.filter(cells.str.to_lowercase().str.contains(words)) if len(cells) > FEW_NAMES else cells
        if not (matches := list(filter(is_named, set(suspects.to_list())))):
            continue
        # A word that often follows itself is a category.
        repeats = Counter(cells.filter(cells.is_in(matches) & (cells == cells.shift())).to_list())
        matches = [word for word in matches if repeats[word] < MANY_REPEATS]
        rows = cells.is_in(matches).arg_true().to_numpy().astype(np.intp)
        others = [other for other in range(table.cells.width) if other != at and other not in numeric]
        leads = at < min(numeric, default=0)
        # To the right of the numbers and of a name, it is a remark on a row of data.
        if not (leads or at in text):
            rows = rows[table[rows].blank(others)]
        ahead = [other for other in others if other < at or other in text]
        prominent = table[rows].blank([] if at in text else ahead) & (leads or at in text)
        for row, word, own in zip(rows.tolist(), cells[rows], prominent.tolist(), strict=True):
            if row not in found or (own and not found[row].prominent):
                found[row] = _Named(row, word.lower(), own)
    return sorted(found.values())


class _Judge:
    """Tells which named rows hold a statistic of all the others, or the sum or mean of the run of rows beside them.

    `cells` has a row for each column of numbers.
    """

    def __init__(self, cells: Array, named: list[_Named]) -> None:
        self._cells, self._named, self._counts = cells, named, Counter(x.word for x in named)
        self._statistic = {x: own for x in named for words, own in STATISTICS.items() if x.is_just(words)}
        self._plain, self._borne = self._rows_but(named), Counter[str]()
        plain = np.flatnonzero(self._plain)
        self.first, self.last = map(int, plain[[0, -1]] if plain.size else (0, cells.shape[1]))

    def is_at_an_end(self, x: _Named) -> bool:
        return not self.first <= x.row <= self.last

    def is_category(self, x: _Named) -> bool:
        """Say whether a word recurs, and most of its rows are not borne out as totals."""
        return self._counts[x.word] > max(1, 2 * self._borne[x.word] * x.is_just(SUMS))

    def summaries(self) -> set[int]:
        # A pupil called Max, or a grade of "average", is part of the totals.
        totals = [x for x in self._named if x not in self._statistic]
        bare = [x for x in totals if x.is_just(f"{SUMS}|{CERTAIN}") or (x.is_just(MEANS) and self.is_at_an_end(x))]
        strictly = self._borne_out(totals, self._plain)
        found = strictly.union(*(self._borne_out(some, self._rows_but(some)) for some in (totals, bare)))
        self._borne = Counter(x.word for x in found)
        found = {x for x in found if self._borne[x.word] == self._counts[x.word] or not self.is_category(x)}
        others = {x for x, own in self._statistic.items() if self.is_at_an_end(x) and self._is_statistic(x, own)}
        if found - strictly or (len(others) == 1 and not found and not any(x.is_just(CERTAIN) for x in totals)):
            others = {x for x in others if not x.is_just(NAMES)}
        return {x.row for x in found | others}

    def _rows_but(self, named: list[_Named]) -> Mask:
        return ~np.isin(np.arange(self._cells.shape[1]), [x.row for x in named])

    def _borne_out(self, named: list[_Named], is_data: Mask) -> set[_Named]:
        counted = np.isfinite(self._cells) & is_data
        sums, counts = (
            np.pad(x.cumsum(axis=1), ((0, 0), (1, 0))) for x in (np.where(counted, self._cells, 0), counted)
        )
        breaks, found, failed = np.r_[-1, np.flatnonzero(~is_data), len(is_data)], set[_Named](), set[str]()
        for x in (x for x in named if x.word not in failed and is_data.any()):
            at = np.searchsorted(breaks, x.row)
            runs = [(breaks[at - 1] + 1, x.row), (x.row + 1, breaks[at + 1])]
            # The totals of a run may be two rows, such as its sum and then its mean.
            runs += [(breaks[at - 2] + 1, x.row)] if at > 1 and breaks[at - 1] == x.row - 1 else []
            fewest = 1 if self._counts[x.word] > 1 and is_data.sum() > len(named) else 2
            runs = [(a, b) for a, b in runs if b - a >= fewest] + [(0, len(is_data))] * self.is_at_an_end(x)
            if any(self._agrees(x, sums[:, b] - sums[:, a], counts[:, b] - counts[:, a]) for a, b in runs):
                found.add(x)
            elif not x.is_just(SUMS) or self._counts[x.word] > SEARCH_ROWS:
                failed.add(x.word)
        return found

    def _agrees(self, x: _Named, sums: Array, counts: Array) -> bool:
        claims, is_bare = self._cells[:, x.row], x.is_just(f"{SUMS}|{MEANS}") and self._counts[x.word] == 1
        is_sum = np.isclose(claims, sums, 1e-9, 0) & (counts > 0)
        is_mean = _rounds_to(sums / counts, claims, whole=is_bare)
        # A row of totals may average some columns, and leave others blank.
        if ((is_sum | is_mean) | np.isnan(claims)).all():
            return bool(is_sum.any() or np.isnan(claims).all() or not re.search(rf"\b({SUMS})\b", x.word))
        varies = np.nanmax(self._cells[:, self._plain], axis=1, initial=-np.inf) > claims
        return is_bare and bool((is_sum & (sums != 0) if x.is_just(SUMS) else is_mean & varies).any())

    def _is_statistic(self, x: _Named, statistic: Callable[[Array], Any]) -> bool:
        columns = (column[self._plain & np.isfinite(column)] for column in self._cells)
        own = np.array([statistic(values) if values.size else np.nan for values in columns])
        claims = self._cells[:, x.row]
        return bool(np.isfinite(claims).any() and (_rounds_to(own, claims, whole=False) | np.isnan(claims)).all())


def _rounds_to(exact: Array, shown: Array, *, whole: bool) -> Mask:
    """Say where a number was saved as it is shown, with few decimals or none."""
    half_step = np.select([whole & (shown == shown.round()), shown == shown.round(1)], [0.5, 0.05], 0.005)
    half_step = np.minimum(half_step, 0.1 * np.abs(exact))  # Small numbers are not shown so roughly.
    return np.asarray(np.abs(exact - shown) <= half_step * (1 + 1e-9))
