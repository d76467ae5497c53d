"""Checksums that show whether a saved map or table has been changed since. A GeoPackage notes that by itself.

A GeoTIFF carries its own after its last byte, where no reader looks. Other formats get a side file.
"""

from __future__ import annotations

import hashlib
import mmap
from pathlib import Path

from ..outputs import CHECKSUM_SUFFIX
from ..progress import SILENT, Progress

_MARK = b"\nlctemp-sha256:"
_SEALED_INSIDE = (".tif", ".tiff")
_CHUNK = 2**26  # bytes between two looks at Cancel


def seal(file: Path, progress: Progress = SILENT) -> None:
    """Call it on a finished draft."""
    if file.suffix.lower() in _SEALED_INSIDE:
        checksum = _checksum(file, file.stat().st_size, progress)
        with file.open("ab") as stream:
            stream.write(_MARK + checksum)
    else:
        _side_file(file).write_bytes(_with_attributes(file, progress))


def is_changed(file: Path, progress: Progress = SILENT) -> bool:
    """False for a file that was never sealed."""
    if not (file.is_file() and file.stat().st_size):
        return False
    if file.suffix.lower() not in _SEALED_INSIDE:
        return _side_file(file).is_file() and _side_file(file).read_bytes() != _with_attributes(file, progress)
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(_MARK)
        return end >= 0 and content[end + len(_MARK) :] != _checksum(file, end, progress)


def _side_file(file: Path) -> Path:
    return file.with_name(file.name + CHECKSUM_SUFFIX)


def _with_attributes(file: Path, progress: Progress) -> bytes:
    """A shapefile keeps them in another file."""
    parts = [file, file.with_suffix(".dbf")] if file.suffix.lower() == ".shp" else [file]
    return b"".join(_checksum(part, part.stat().st_size, progress) for part in parts if part.is_file())


def _checksum(file: Path, size: int, progress: Progress) -> bytes:
    """Of its first `size` bytes."""
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        for start in progress.watching(range(0, size, _CHUNK)):
            digest.update(stream.read(min(_CHUNK, size - start)))
    return digest.hexdigest().encode()
