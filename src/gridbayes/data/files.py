"""A path to parts: the format and the decoding."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from os.path import expanduser
from pathlib import Path

import numpy as np
import polars as pl

from gridbayes.data import limits
from gridbayes.data.delimited import read_delimited
from gridbayes.data.extract import extract
from gridbayes.data.packed import is_packed, unpacked
from gridbayes.data.part import Part
from gridbayes.data.request import File, Wanted, option
from gridbayes.data.table import Table
from gridbayes.errors import DataError
from gridbayes.forks import fork_safe

CHUNK = 2**18  # bytes, few enough to stay in the processor's cache


def read_file(file: File, wanted: Wanted, among: Sequence[File]) -> list[Part]:
    """Return the wanted columns of a file, with a part for each sheet that is read. It is one `among` several."""
    path = None if file.path == "-" else Path(expanduser(file.path))  # noqa: PTH111 (Path's own raises for no such user)
    source = str(Path(file.path)) if path else "standard input"
    # A file's folders are private, so they are part of its label only where they tell it from another.
    name = Path(source).name
    label = name if sum(Path(other.path).name == name for other in among) <= 1 else source
    parts = _read_parts(_read_bytes(path, source), source, label, wanted, replace(file, path=source))
    parts[0].sources = (path.resolve(),) if path else ()
    return parts


def _read_bytes(path: Path | None, source: str) -> bytes:
    try:
        if path:
            limits.check_size(source, path.stat().st_size, limits.MOST_BYTES, "one file")
        # A pipe has no size to check beforehand.
        with path.open("rb") if path else open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            raw = stream.read() if path and path.is_file() else stream.read(limits.MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise DataError(f"{source} cannot be opened: {getattr(error, 'strerror', error)}. Check the path.") from None
    limits.check_size(source, len(raw), limits.MOST_BYTES, "one file")
    return raw


@fork_safe
def _read_parts(raw: bytes, source: str, label: str, wanted: Wanted, file: File) -> list[Part]:
    notes: list[str] = []
    try:
        content = _parse(unpacked(raw, source) if is_packed(raw) else raw, source, wanted, file, notes)
        if isinstance(content, Part):
            return [replace(content, notes=[*notes, *content.notes])]
        tables = [replace(table, about={"file": label, **table.about}) for table in content]
        with np.errstate(all="ignore"):  # The search for totals adds up whatever the cells hold.
            return [extract(table, wanted, file, [] if at else notes) for at, table in enumerate(tables)]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, UnicodeError) as error:
        raise limits.damaged(source, error) from None


def _parse(raw: bytes, source: str, wanted: Wanted, file: File, notes: list[str]) -> list[Table] | Part:
    """Return a file's tables, or the part itself if it is not in rows. The format is told by the content."""
    # Each reader is loaded here, since it would slow the start of every other format.
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from gridbayes.data.workbooks import read_workbook

        return read_workbook(raw, source, wanted, file, notes)
    if raw.startswith(b"PAR1\x15"):
        from gridbayes.data.parquet import read_parquet

        return [read_parquet(raw, source, wanted, file)]
    utf8 = _to_utf8(raw, source, file.encoding, notes)
    if re.search(r"\.jsonl?(\.\w+)?$", source.lower()) or re.match(rb'\s*(\[\s*)?\{\s*"', utf8):
        from gridbayes.data.records import read_json

        limits.check_size(source, len(utf8), limits.MOST_JSON_BYTES, "JSON")
        return content if isinstance(content := read_json(utf8.decode(), source, wanted, file), Part) else [content]
    return [read_delimited(utf8, source, wanted, file)]


def _to_utf8(raw: bytes, source: str, stated: str | None, notes: list[str]) -> bytes:
    import chardet

    # Past the start, where a file may name its encoding, plain text has nothing to tell chardet.
    evidence = raw[:CHUNK] if not stated and len(raw) > CHUNK and _is_plain(raw) else raw
    encoding = stated or chardet.detect(evidence, max_bytes=len(evidence) + 1)["encoding"]
    if not encoding:
        raise DataError(f"{source} is not CSV, xlsx, Parquet or JSON. If it is text, give {option('encoding')}.")
    if not stated and not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"{source}: read as {encoding} text. If names look wrong, give {option('encoding')}.")
    if not stated and encoding in ("ascii", "utf-8"):
        return raw
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise DataError(f"{source} cannot be read as {encoding}: {error}. Give another {option('encoding')}.") from None


def _is_plain(raw: bytes) -> bool:
    """Say whether this is all printable ASCII, without the `+` or `~` that UTF-7 and HZ shift with."""
    for start in range(0, len(raw), CHUNK):
        codes = np.frombuffer(chunk := raw[start : start + CHUNK], np.uint8)
        spaces = sum(np.count_nonzero(codes == space) for space in b"\t\n\r" if space in chunk)
        if codes.max() >= ord("~") or b"+" in chunk or np.count_nonzero(codes < ord(" ")) > spaces:
            return False
    return True
