"""Several parts as one. Those with the same columns stack, and the others stand beside them."""

from collections.abc import Iterable, Sequence

import numpy as np

from gridbayes.data.columns import Column, stack
from gridbayes.data.faults import in_turn
from gridbayes.data.part import Part
from gridbayes.data.request import File, listing
from gridbayes.data.spellings import DATE, PERCENT
from gridbayes.errors import DataError


def as_one(parts: Sequence[Part]) -> Part:
    columns, sources = _joined_columns(parts), tuple(source for part in parts for source in part.sources)
    if len(set(sources)) < len(sources):
        raise DataError("The same file is given twice, so its rows would count twice. Give each file once.")
    return Part(
        file=File("", drop_missing=any(part.file.drop_missing for part in parts)),
        columns=columns,
        unused=tuple(dict.fromkeys(name for part in parts for name in part.unused)),
        notes=[note for part in parts for note in part.notes],
        sources=sources,
        faults=in_turn(part.faults for part in parts),
        gaps={name for part in parts for name in part.gaps},
        forms={name: form for part in parts for name, form in part.forms.items()},
        day_zero=next((part.day_zero for part in parts if part.day_zero is not None), None),
    )


def _joined_columns(parts: Sequence[Part]) -> dict[str, Column]:
    """Return each name's column, or refuse parts whose rows would fall out of line or be ignored."""
    titles = [part.source or f"part {number} of the data" for number, part in enumerate(parts, 1)]
    own = [{name: x for name, x in part.columns.items() if not _is_stated(name, part, parts)} for part in parts]
    holders: dict[str, list[int]] = {}
    for number, (title, part, columns) in enumerate(zip(titles, parts, own, strict=True)):
        if part.source and not columns and any(own):
            raise DataError(f"{title} has no column that the model uses, only {listing(part.unused)}. Leave it out.")
        for name, column in columns.items():
            holders.setdefault(name, []).append(number)
            if (first := holders[name][0]) == number:
                continue
            if not (column.shape and own[first][name].shape):
                raise DataError(
                    f"`{name}` is given in both {titles[first]} and {title}, and only columns stack. "
                    "Give it once, or as a column in both."
                )
            if odd := _column_names(own[first]) ^ _column_names(columns):
                raise DataError(
                    f"{titles[first]} and {title} cannot be stacked: only one of them has {listing(sorted(odd))}. "
                    "Give both the same columns."
                )
    stacked = {name: stack([own[number][name] for number in numbers]) for name, numbers in holders.items()}
    for name in {name for part in parts for name in part.forms if len(holders[name]) > 1}:
        check_forms(name, ((titles[number], form_of(parts[number], name)) for number in holders[name]))
    return stacked


def form_of(part: Part, name: str) -> str | None:
    """Return how a part writes a column, or None if that suits any other part."""
    values = part.columns[name].values
    if name in part.forms or not (known := values[np.isfinite(values)]).size:
        return part.forms.get(name)
    return "shares" if (np.abs(known) <= 1).all() else "plain numbers"


def check_forms(name: str, forms: Iterable[tuple[str, str | None]]) -> None:
    """Refuse a column that has dates or percentages in one place, and numbers on another scale in the next."""
    places = {form: place for place, form in forms if form}
    for form, others in ((DATE, (PERCENT, "shares", "plain numbers")), (PERCENT, ("plain numbers",))):
        if form in places and (other := next(filter(places.__contains__, others), None)):
            raise DataError(
                f"`{name}` has {form} in {places[form]}, and {other} in {places[other]}. Write it one way in both."
            )


def _is_stated(name: str, part: Part, parts: Sequence[Part]) -> bool:
    """Say whether another part gives one value for what this part's marks are all out of."""
    if name not in part.implied:
        return False
    values = part.columns[name].values
    stated = (other.columns[name] for other in parts if name in other.columns.keys() - other.implied)
    if (single := next((column.values for column in stated if not column.shape), None)) is None:
        return False
    if (odd := np.flatnonzero(np.isfinite(values) & (values != single))).size:
        place = part.columns[name].place(int(odd[0])) or "the data"
        raise DataError(f"`{name}` is {single:g}, but {place} is out of {values.flat[odd[0]]:g}. Leave `{name}` out.")
    return True


def _column_names(columns: dict[str, Column]) -> set[str]:
    return {name for name, column in columns.items() if column.shape}
