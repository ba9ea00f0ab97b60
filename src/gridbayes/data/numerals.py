"""Numbers as people type them."""

import math
import re

LOOKALIKES = str.maketrans("−－＋．％", "--+.%")
# Spreadsheets save TRUE and FALSE in the language of their menus.
TRUTH = {
    **dict.fromkeys(["yes", "y", "true", "ya", "benar", "예", "ja", "wahr", "oui", "vrai", "sí", "verdadero"], 1.0),
    **dict.fromkeys(
        ["no", "n", "false", "tidak", "salah", "아니요", "아니오", "nein", "falsch", "non", "faux", "falso"], 0.0
    ),
}


def read_number(text: str, decimal: str = ".") -> float:
    """Return the number that `text` spells with this decimal mark, or NaN.

    >>> read_number("1.234,5", ","), read_number("7%"), read_number("1,5")
    (1234.5, 0.07, nan)
    """
    if text.isdecimal():
        return float(text)
    grouping = "[" + ("," if decimal == "." else ".") + " \u00a0\u202f'’]"
    parts = re.fullmatch(
        rf"([-+]?)([1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d*)(?:[{decimal}](\d*))?(?:([eE][-+]?\d+)|\s*(%))?",
        text.strip().translate(LOOKALIKES),
    )
    if not parts or not (parts[2] or parts[3]):
        return math.nan
    sign, whole, fraction, exponent, percent = parts.groups("")
    # An exponent rounds once, where dividing by 100 would round twice.
    return float(f"{sign}{re.sub(grouping, '', whole)}.{fraction}{'e-2' if percent else exponent}")


def read_mark(text: str, decimal: str) -> tuple[float, float] | None:
    """Return the two numbers of a mark such as `7 / 10`. One that is not given yet, as in `-- / 10`, is NaN.

    >>> read_mark("7,5 of 10", ","), read_mark("-- / 1", "."), read_mark("7", ".")
    ((7.5, 10.0), (nan, 1.0), None)
    """
    if not (parts := re.fullmatch(r"(-+|[\d.,]+)\s*(?:/|(?:out )?of)\s*([\d.,]+)", text.strip())):
        return None
    mark, out_of = read_number(parts[1], decimal), read_number(parts[2], decimal)
    return (mark, out_of) if math.isfinite(out_of) and (math.isfinite(mark) or "-" in parts[1]) else None
