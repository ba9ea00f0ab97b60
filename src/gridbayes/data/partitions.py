"""A Dask frame to checked columns that stay on the workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from gridbayes.algebra.remote.blocks import Block
from gridbayes.algebra.remote.column import MOST_ROWS, RemoteColumn
from gridbayes.algebra.remote.parts import Parts
from gridbayes.algebra.remote.rows import Rows
from gridbayes.data.clues import NAME, PERSON, clue_positions, is_a
from gridbayes.data.columns import Column, Origin
from gridbayes.data.dates import DAY
from gridbayes.data.faults import Faults, refuse
from gridbayes.data.gaps import LeftOut, added_up, find_gaps, refuse_empty
from gridbayes.data.labels import Labels
from gridbayes.data.memory import read_values
from gridbayes.data.numerals import TRUTH
from gridbayes.data.part import Part, cell_words
from gridbayes.data.request import Use, Wanted, listing
from gridbayes.data.spellings import DATE
from gridbayes.data.stacking import check_forms, form_of
from gridbayes.errors import DataError, LimitError

FIRST_LABELS = 1000


class Partition(Block):
    """A block that also has its `columns` as they were read: with their places, and labels of its own."""

    def __init__(self, values: dict[str, Any], columns: dict[str, Column]) -> None:
        super().__init__(values)
        self.columns = columns


class ManyLabels(Labels):
    """The first labels of a column that has too many to collect. Such a column can only name groups."""

    def __init__(self, name: str, first: Sequence[str]) -> None:
        super().__init__(np.array(first, dtype=object))
        self._name = name

    def __iter__(self) -> Iterator[str]:
        self._refuse()

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise LimitError(
            f"`{self._name}` has over {MOST_ROWS:,} labels, so in a Dask frame it can only name groups. "
            "Make the comparison a column of the frame."
        )


@dataclass(slots=True)
class _RemoteOrigin(Origin):
    rows: Rows | None = None

    def place(self, row: int) -> str:
        assert self.rows is not None
        number = int(np.searchsorted(self.rows.starts, row, "right")) - 1
        return str(self.rows.parts.only([number]).map(partial(_place, self.source, row - self.rows.starts[number]))[0])


def _place(name: str, row: int, partition: Partition) -> str:
    return partition.columns[name].place(row)


class _Facts(NamedTuple):
    """What the client must know of one partition.

    Attributes:
        size: The number of its rows that are kept.
        labels: Those of each text column, up to one more than can be collected.
        faults: Its bad cells, and then its missing ones.
        words: For a column read from yes and no, the fault that is due if another partition has quantities in it.
        quantities: The columns that hold other numbers than 0 and 1.
        forms: How each column of numbers is written.
        earliest: Its first date.
    """

    checksum: int
    size: int
    labels: dict[str, list[str]]
    faults: tuple[Faults, Faults]
    left_out: list[LeftOut]
    words: dict[str, Faults]
    quantities: set[str]
    forms: dict[str, str | None]
    earliest: float


class _Whole(NamedTuple):
    """What the facts of all partitions come to."""

    checksums: list[int]
    sizes: list[int]
    labels: dict[str, list[str]]
    left_out: list[LeftOut]
    forms: dict[str, str]
    earliest: float


def read_frame(frame: Any, wanted: Wanted) -> Part:
    """Return the wanted columns of a Dask DataFrame. They are read once, and checked as they would be in memory."""
    index = frame.index.name
    keys = [*frame.columns, *([] if index is None or index in frame.columns else [index])]
    headers = list(map(str, keys))
    found = wanted.locate(headers, {}, "The data")
    part = Part(unused=tuple(header for at, header in enumerate(headers) if at not in found.values()))
    if not found:
        return part
    key_of = {name: keys[at] for name, at in found.items()}
    # A frame's columns stay of one length, so they lose rows together, and no outcome gets a stand-in.
    uses = (*wanted.uses, Use(frozenset(found), in_density=False))
    own = replace(wanted, required=tuple(found), optional=(), trials=(), key=None, uses=uses)
    frames = Parts(frame[[key for key in key_of.values() if key in frame.columns]].to_delayed())
    sizes = frames.map(len)
    if not any(sizes):
        return read_values(list(found), [[]] * len(found), own)
    frames, sizes = frames.only(np.flatnonzero(sizes)), list(filter(None, sizes))
    readings = frames.derived(partial(_read, key_of, own), accumulate(sizes[:-1], initial=0))
    whole = readings.reduce(_joined_facts, _facts)
    labels = {
        name: ManyLabels(name, seen[:FIRST_LABELS]) if len(seen) > MOST_ROWS else Labels(np.array(seen, dtype=object))
        for name, seen in whole.labels.items()
    }
    collected = {name: seen for name, seen in whole.labels.items() if len(seen) <= MOST_ROWS}
    part.forms, part.day_zero = whole.forms, whole.earliest if DATE in whole.forms.values() else None
    zeros = {name: whole.earliest for name, form in whole.forms.items() if form == DATE}
    filled = np.flatnonzero(whole.sizes)
    blocks = readings.only(filled).derived(
        partial(_partition, collected, zeros), [whole.checksums[at] for at in filled]
    )
    rows = Rows(blocks, [whole.sizes[at] for at in filled], list(found))
    for name in found:
        values: Any = RemoteColumn(rows, name)
        part.columns[name] = Column(values, labels.get(name), (_RemoteOrigin(rows.size, name, rows=rows),))
    part.notes += map(str, whole.left_out)
    if wanted.key and is_a(f"{PERSON}|{NAME}", wanted.key) and (clues := clue_positions(headers, found, wanted)):
        unread = listing([headers[at] for at in clues])
        part.notes.append(
            f"Rows with one `{wanted.key}` count as one person, whatever their {unread}. "
            "In a Dask frame, give namesakes labels of their own."
        )
    return part


class _Reading(NamedTuple):
    columns: dict[str, Column]
    facts: _Facts | DataError


def _read(key_of: dict[str, Any], wanted: Wanted, frame: Any, start: int) -> _Reading:
    cells = {name: frame[key] if key in frame.columns else frame.index for name, key in key_of.items()}
    try:
        part = read_values(list(cells), list(cells.values()), wanted, skipped=start)
    except DataError as refusal:
        return _Reading({}, refusal)
    numeric = {name: column.values for name, column in part.columns.items() if column.labels is None}
    quantities = {name for name, x in numeric.items() if (np.isfinite(x) & (x != 0) & (x != 1)).any()}
    words = {name: Faults() for name in numeric.keys() - quantities if cells[name].dtype.kind not in "biuf"}
    for name, faults in words.items():
        texts = pd.Series(np.asarray(cells[name]), dtype=str)
        rows = np.flatnonzero(texts.str.strip().str.casefold().isin(list(TRUTH)))
        faults.add(rows, cell_words(part.columns[name], name, texts, "is not a number"), "Correct it.", name)
    kept, _, left_out, missing = find_gaps(part.columns, part.gaps, wanted)
    columns = {name: x.take(np.flatnonzero(kept[name])) if kept else x for name, x in part.columns.items()}
    dates = (columns[name].values.min(initial=np.inf) for name, form in part.forms.items() if form == DATE)
    facts = _Facts(
        int(pd.util.hash_pandas_object(frame, index=len(frame.columns) < len(cells)).to_numpy().sum()),
        len(next(iter(columns.values())).values),
        {name: list(x.labels[: MOST_ROWS + 1]) for name, x in columns.items() if x.labels is not None},
        (part.faults, missing),
        left_out,
        words,
        quantities,
        {name: form_of(part, name) for name in numeric},
        float(min(dates, default=np.inf)),
    )
    return _Reading(columns, facts)


def _facts(reading: _Reading) -> list[_Facts | DataError]:
    return [reading.facts]  # In a list, a refusal waits for those of earlier partitions.


def _joined_facts(found: list[list[Any]]) -> _Whole:
    """Refuse what would be refused in memory, in the same words."""
    every: list[_Facts] = []
    for own in chain.from_iterable(found):
        if isinstance(own, DataError):
            raise own
        every.append(own)
    quantities = set().union(*(facts.quantities for facts in every))
    bad = (
        x
        for facts in every
        for x in (facts.faults[0], *(facts.words[name] for name in quantities & facts.words.keys()))
    )
    refuse([*bad, *(facts.faults[1] for facts in every)])
    left_out = added_up(some for facts in every for some in facts.left_out)
    if not any(facts.size for facts in every):
        raise refuse_empty(left_out)
    for name in every[0].forms:
        check_forms(name, ((f"partition {at}", facts.forms[name]) for at, facts in enumerate(every)))
    labels = {
        name: list(islice(dict.fromkeys(label for facts in every for label in facts.labels[name]), MOST_ROWS + 1))
        for name in every[0].labels
    }
    forms = {name: DATE for facts in every for name, form in facts.forms.items() if form == DATE}
    checksums, sizes = [facts.checksum for facts in every], [facts.size for facts in every]
    return _Whole(checksums, sizes, labels, left_out, forms, min(facts.earliest for facts in every))


def _partition(labels: dict[str, list[str]], zeros: dict[str, float], reading: _Reading, checksum: int) -> Partition:
    # This runs again when a worker is lost, and so does the frame's own recipe.
    if not isinstance(reading.facts, _Facts) or reading.facts.checksum != checksum:
        raise DataError(
            "A partition of the Dask frame was lost, and held other rows when it was computed again. "
            "Fit again, from a source that does not change."
        )
    values = {name: column.values for name, column in reading.columns.items()}
    values |= {name: (values[name] - zero) / DAY for name, zero in zeros.items()}
    for name, everyone in labels.items():
        codes = pd.Index(everyone).get_indexer(list(reading.columns[name].labels or ()))
        values[name] = codes.astype(float)[values[name].astype(np.intp)]
    return Partition(values, reading.columns)
