"""Rows with one name that another column shows to be different people."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from gridbayes.data.clues import CLASS, ID, NAME, PERSON, bare, id_of, is_a
from gridbayes.data.columns import Column, stack
from gridbayes.data.labels import Labels, as_first_seen, encode_texts
from gridbayes.data.request import fold, listing, option
from gridbayes.estimate import Indices, Mask

# Namesakes are few. If more of the names than this have several ids, the column may well number the rows.
MOST_NAMESAKES = 1 / 3
_TABLE = "table"


class Register(NamedTuple):
    """One table's labels as typed, and beside them the cells that may tell namesakes apart, by header."""

    names: Column
    clues: dict[str, Labels]


class Told(NamedTuple):
    names: Column
    note: str
    in_doubt: bool


class _Coded(NamedTuple):
    """A text column. Its missing values have the code -1."""

    codes: Indices
    labels: Labels

    def spread(self, other: "_Coded") -> Mask:
        """Return which of these labels stand beside more than one of the other column's."""
        known = (self.codes >= 0) & (other.codes >= 0)
        own, beside = self.codes[known], other.codes[known]
        some = np.zeros(len(self.labels), np.intp)
        some[own] = beside
        return np.bincount(own[beside != some[own]], minlength=len(self.labels)) > 0

    def rows(self, chosen: Mask) -> Mask:
        return chosen[self.codes] & (self.codes >= 0)


def told_apart(key: str, typed: Column, registers: Sequence[Register], *, insist: bool) -> Told:
    """Return the names with a label for each namesake, such as `Ani (7A)`, and what the user must be told.

    Where the evidence has another reading, the names stay as they are and are `in_doubt`, unless the user insists.
    """
    if len(typed.labels or ()) == len(typed.values) or (len(registers) == 1 and _all_agree(registers[0])):
        return Told(typed, "", False)
    are_people, notes, doubts = is_a(f"{PERSON}|{NAME}", key), list[str](), list[str]()
    column, identified = typed, np.zeros(len(typed.values), bool)
    for header, cells in _clues(registers, typed if are_people else None):
        names, clue = _coded(column), _coded(cells)
        is_own_id, is_id = is_a(id_of(key), header), not is_a(f"{CLASS}|{NAME}|{_TABLE}", header)
        clashing = names.spread(clue)
        if _are_many(clashing) and not (are_people or is_own_id or insist or (is_a(ID, key) and not is_id)):
            continue  # A school has many ids and classes.
        if clashing.any():
            clue = _tidied(clue)
            clashing = names.spread(clue)
        # One id in two classes is a child who has moved.
        clashing &= np.bincount(names.codes[~identified & (names.codes >= 0)], minlength=len(clashing)) > 0
        is_telling = not _are_many(clashing) or (is_id and bare(header) != "id" and len(registers) == 1)
        if clashing.any():
            found = _finding(header, list(names.labels.take(np.flatnonzero(clashing)[:20])))
            if insist or (is_telling and (are_people or is_own_id) and not is_a(f"{NAME}|{_TABLE}", header)):
                column = _split(column, names, clue, clashing, header)
                notes.append(f"{found}, so each counts as a `{key}` of its own.")
            else:
                doubts.append(f"{found}, but each label counts as one `{key}`.")
        if is_id and is_telling:
            # A place on a class's list is no id, since each class has its own first.
            identified |= (clue.codes >= 0) & (not clue.spread(names).any())
    is_file = any(origin.source for origin in typed.origins)
    if doubts:
        remedy = f"give `split` to {option('namesakes')}" if is_file else "give each a label of their own"
        notes.append(f"{doubts[0]} If they are different people, {remedy}.")
    if notes and not insist:
        remedy = f"give `merge` to {option('namesakes')}" if is_file else "leave the other column out"
        notes.append(f"If each label is one `{key}`, {remedy}.")
    return Told(column, " ".join(notes), bool(doubts))


def _all_agree(register: Register) -> bool:
    """Say whether each name has one value of each clue. That is quicker to see than the clues are to encode."""
    codes = register.names.values.astype(np.intp)
    some_row = np.empty(len(register.names.labels or ()), np.intp)
    some_row[codes] = np.arange(len(codes))
    return all(cells.repeat_those_of(some_row, codes) for cells in register.clues.values())


def _are_many(clashing: Mask) -> bool:
    return bool(clashing.sum() > max(1, MOST_NAMESAKES * len(clashing)))


def _finding(header: str, labels: Sequence[str]) -> str:
    if header == _TABLE:
        return f"Tables that list mostly different people share {listing(labels)}"
    return f"`{header}` differs between the rows of {listing(labels)}"


def _clues(registers: Sequence[Register], people: Column | None) -> Iterator[tuple[str, Column]]:
    """Yield each clue for the rows of all the tables, with the ids first. The last may be the table itself."""
    headers = {bare(header): header for register in reversed(registers) for header in register.clues}
    for kind, header in sorted(headers.items(), key=lambda pair: is_a(f"{CLASS}|{NAME}", pair[0])):
        pieces = []
        for names, clues in registers:
            cells = next((cells for own, cells in clues.items() if bare(own) == kind), None)
            pieces.append(Column(*cells.encoded()) if cells else _constant("", len(names.values)))
        yield header, stack(pieces)
    sources = [origin.source for register in registers for origin in register.names.origins]
    if people is not None and len(sources) == len(registers) > 1 and all(sources):
        short = [PurePath(source).name for source in sources]  # Folders are private, and these may end in a label.
        sources = short if len(set(short)) == len(short) else sources
        tables = stack([_constant(source, len(x.names.values)) for source, x in zip(sources, registers, strict=True)])
        fewest = min(len(register.names.labels or ()) for register in registers)
        if _coded(people).spread(_coded(tables)).sum() < fewest / 2:
            yield _TABLE, tables


def _constant(label: str, size: int) -> Column:
    return Column(np.zeros(size), encode_texts([label])[1])


def _coded(column: Column) -> _Coded:
    assert column.labels is not None
    codes = column.values.astype(np.intp)
    return _Coded(np.where(codes == column.labels.blank, -1, codes), column.labels)


def _tidied(clue: _Coded) -> _Coded:
    """Return a clue with one code for all that differ in case, spacing or the zeros that a spreadsheet strips."""
    texts = [fold(label) for label in clue.labels]
    codes, tidy = encode_texts(["" if x in ("-", "na", "n/a", "nan") else x.lstrip("0") or x[:1] for x in texts])
    recoded = np.where((clue.codes < 0) | (codes[clue.codes] == tidy.blank), -1, codes[clue.codes]).astype(np.intp)
    return _Coded(recoded, clue.labels.take(np.unique(codes, return_index=True)[1]))


def _split(column: Column, names: _Coded, clue: _Coded, clashing: Mask, header: str) -> Column:
    width = len(clue.labels) + 2
    codes, pairs = as_first_seen(column.values.astype(np.int64) * width + (clue.codes + 2) * names.rows(clashing))
    own, marks = list(names.labels), ["", f" (no {header})", *(f" ({label.strip()})" for label in clue.labels)]
    texts = [own[name] + marks[mark] for name, mark in zip(*divmod(pairs, width), strict=True)]
    return Column(codes, None, column.origins).relabelled(texts)
