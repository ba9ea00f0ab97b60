"""Dates as people and programs write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone
from typing import NamedTuple

from gridbayes.data.request import CHOICES

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In English, Indonesian, German, French and Spanish. Three letters or more of a name stand for it.
_MONTHS = (
    "january januari januar janvier enero",
    "february februari februar février febrero",
    "march maret märz mars marzo",
    "april avril abril",
    "may mei mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august agustus agt août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december desember dezember décembre diciembre",
)
_MONTH_OF = {
    name[:length]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|[^\W\d]+,\s+)?"
_FIELD = r"(\d{1,4}|[^\W\d]{3,10})(?:st|nd|rd|th)?"
_GAP = r"([-/]|[.,년월]\s*|\s+(?:of |de )?)"
_CLOCK = r"(?:(?:t|,?\s+(?:at )?)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?"
_ZONE = r"\s*(z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?)?"
_DATE = re.compile(rf"{_WEEKDAY}{_FIELD}{_GAP}{_FIELD}{_GAP}{_FIELD}[.일]?{_CLOCK}{_ZONE}")


class Dates(NamedTuple):
    """A moment for each text that is a date. With a `doubt`, that text has two readings, and the words give both."""

    moments: list[datetime | None]
    doubt: tuple[int, str] | None = None


def read_dates(texts: Sequence[str], order: str | None) -> Dates:
    """Read a column's distinct texts, under the one order of day, month and year that suits them all.

    >>> [iso(moment) for moment in read_dates(["1/2/2026", "13/2/2026", "March 3, 2026 2:05 PM"], None).moments]
    ['2026-02-01', '2026-02-13', '2026-03-03 14:05:00']
    """
    readings = [_readings(text) for text in texts]
    fits = {own: sum(own in reading for reading in readings) for own in ([order] if order else CHOICES["dates"])}
    best, *rivals = (own for own, count in fits.items() if count == max(fits.values()))
    moments = [reading.get(best) for reading in readings]
    for rival in rivals:
        for at, (moment, reading) in enumerate(zip(moments, readings, strict=True)):
            if (other := reading.get(rival, moment)) != moment:
                both = " or ".join(f"{x.day} {x:%B %Y}" for x in (moment, other) if x)
                return Dates(moments, (at, f"may be {both}" if moment else f"is {both} in another order than the rest"))
    return Dates(moments)


def is_date(text: str) -> bool:
    return bool(_readings(text))


def seconds(moment: datetime) -> float:
    """Return the seconds since 1970. A time with no zone is taken as it stands."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def iso(moment: datetime) -> str:
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")


def iso_of_seconds(count: float) -> str:
    with suppress(OverflowError):
        return iso(_EPOCH + timedelta(seconds=count))
    return "the earliest of them"


def _readings(text: str) -> dict[str, datetime]:
    """Return what a text means under each order in which it is a date."""
    text = text.strip()
    if re.match(r"\d{4}-\d\d-\d\d($|[T ]\d)", text):
        with suppress(ValueError):
            return dict.fromkeys(CHOICES["dates"], datetime.fromisoformat(text))
    if not (parts := _DATE.fullmatch(text.casefold())):
        return {}
    first, gap, second, _, third, *clock = parts.groups("")
    if not (first.isdecimal() and second.isdecimal()) or len(first) == 4:
        # A month's name or a leading year leaves one order, whatever that of the rest of the column.
        own = "ymd" if len(first) == 4 and first.isdecimal() else "dmy" if first.isdecimal() else "mdy"
        orders = dict.fromkeys(CHOICES["dates"], own)
    elif gap.strip() == "." and len(third) == 4:  # Nobody puts the month first with full stops.
        orders = dict.fromkeys(CHOICES["dates"], "dmy")
    else:
        orders = {order: order for order in CHOICES["dates"]} if gap.strip() else {}
    readings = {}
    for order, own in orders.items():
        with suppress(ValueError, KeyError, OverflowError):
            readings[order] = _moment(dict(zip(own, (first, second, third), strict=True)), clock)
    return readings


def _moment(fields: dict[str, str], clock: Sequence[str]) -> datetime:
    hour, minute, second, half, zone, sign, zone_hours, zone_minutes = clock
    if len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        raise ValueError
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    month = int(fields["m"]) if fields["m"].isdecimal() else _MONTH_OF[fields["m"]]
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    start = datetime(year, month, int(fields["d"]), hours, int(minute or 0))
    return start.replace(tzinfo=timezone(offset) if zone or sign else None) + timedelta(seconds=float(second or 0))
