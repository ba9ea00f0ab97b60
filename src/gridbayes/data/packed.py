"""Compressed files: gzip, bzip2, xz, and a zip archive of one file."""

import io
import re
from contextlib import suppress
from typing import IO

from gridbayes.data import limits
from gridbayes.errors import DataError

_MODULES = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\xfd7zXZ\x00": "lzma"}
_OTHERS = rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"  # Zstandard, 7-Zip and RAR
_WORKBOOK = frozenset(["xl/workbook.xml", "xl/workbook.bin", "content.xml"])
CHUNK = 2**24


def is_packed(raw: bytes) -> bool:
    if raw.startswith(b"PK\x03\x04"):
        from zipfile import BadZipFile, ZipFile

        with suppress(BadZipFile, OSError, ValueError, NotImplementedError):
            return _WORKBOOK.isdisjoint(ZipFile(io.BytesIO(raw)).namelist())
    return any(re.match(magic, raw) for magic in (*_MODULES, _OTHERS))


def unpacked(raw: bytes, source: str) -> bytes:
    import lzma
    import zlib
    from zipfile import BadZipFile

    try:
        # The size is found first, so that a file past the limit never fills the memory.
        with _opened(raw, source) as stream:
            size = 0
            while chunk := stream.read(CHUNK):
                size += len(chunk)
                limits.check_size(source, size, limits.MOST_UNPACKED_BYTES, "a file, once it is unpacked")
        with _opened(raw, source) as stream:
            return stream.read()
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        raise limits.damaged(source, error) from None


def _opened(raw: bytes, source: str) -> IO[bytes]:
    from importlib import import_module
    from zipfile import ZipFile

    for magic, module in _MODULES.items():
        if re.match(magic, raw):
            stream: IO[bytes] = import_module(module).open(io.BytesIO(raw))
            return stream
    if not raw.startswith(b"PK"):
        raise DataError(f"{source} is compressed, but not by gzip, bzip2, xz or zip. Unpack it first.")
    archive = ZipFile(io.BytesIO(raw))
    members = [x for x in archive.infolist() if not (x.is_dir() or x.filename.startswith("__MACOSX/"))]
    if len(members) != 1:
        raise DataError(f"{source} is an archive of {len(members):,} files. Unpack it, and give those to be read.")
    limits.check_size(source, members[0].file_size, limits.MOST_UNPACKED_BYTES, "a file, once it is unpacked")
    return archive.open(members[0])
