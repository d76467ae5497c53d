"""Checksums that show whether a saved file has been changed since. A GeoPackage notes that by itself.

A GeoTIFF holds its own as a metadata item, and a page or a PDF as a comment at its end. Tables get a side file.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError
from ..outputs import CHECKSUM_SUFFIX
from ..progress import SILENT, Progress
from ..text import tr

if TYPE_CHECKING:
    from osgeo import gdal

_MAPS, _PAGES, _TABLES = (".tif", ".tiff"), (".html", ".htm"), (".csv", ".xlsx", ".geojson", ".fgb", ".shp")
_ITEM, _COMMENT = "LCTEMP_CHECKSUM", b"<!-- lctemp-checksum "
_PDF_COMMENT, _PDF_END = b"%lctemp-checksum ", b"startxref"
_CHUNK = 2**26  # bytes between two looks at Cancel


def seal(file: Path, progress: Progress = SILENT) -> None:
    """Call it on a finished draft. Other formats stay as they are."""
    if file.suffix.lower() in _MAPS:
        from ..rasters.access import open_raster, store_item

        store_item(file, _ITEM, _of_map(file, open_raster(file), progress))
    elif file.suffix.lower() in _PAGES:
        file.write_bytes(_sealed_page(file.read_bytes()))
    elif file.suffix.lower() == ".pdf":
        file.write_bytes(_sealed_pdf(file.read_bytes()))
    elif file.suffix.lower() in _TABLES:
        _side_file(file).write_bytes(_of_table(file, progress))


def require_unchanged(file: Path, progress: Progress = SILENT) -> None:
    """A file that was never sealed passes, but no such PDF: a program that saves one anew drops its comments."""
    if not (file.is_file() and file.stat().st_size):
        return
    if file.suffix.lower() == ".pdf" and (pdf := file.read_bytes()) != _sealed_pdf(pdf):
        message = tr("{path} exists, and may hold notes or a signature. Choose another name, or delete it.")
        raise UserError(message.format(path=file))
    if _is_changed(file, progress):
        raise edited_error(str(file))


def edited_error(source: str) -> UserError:
    message = tr("{path} has been edited, and those edits would be lost. Choose another name, or delete it.")
    return UserError(message.format(path=source))


def _is_changed(file: Path, progress: Progress) -> bool:
    if file.suffix.lower() in _MAPS:
        from ..rasters.access import open_raster

        with suppress(UserError):  # What cannot be opened holds no work.
            dataset = open_raster(file)
            stored = dataset.GetMetadataItem(_ITEM)
            return bool(stored and stored != _of_map(file, dataset, progress))
        return False
    if file.suffix.lower() in _PAGES:
        return _COMMENT in (page := file.read_bytes()) and page != _sealed_page(page)
    return _side_file(file).is_file() and _side_file(file).read_bytes() != _of_table(file, progress)


def _sealed_page(page: bytes) -> bytes:
    text = page.partition(_COMMENT)[0]
    return text + _COMMENT + hashlib.sha256(text).hexdigest().encode() + b" -->\n"


def _sealed_pdf(pdf: bytes) -> bytes:
    """Before the last keyword, a comment moves no object, and the file still ends as the format demands."""
    plain = re.sub(_PDF_COMMENT + rb"\w+\n", b"", pdf)
    body, keyword, end = plain.rpartition(_PDF_END)
    return body + _PDF_COMMENT + hashlib.sha256(plain).hexdigest().encode() + b"\n" + keyword + end


def _of_map(file: Path, dataset: gdal.Dataset, progress: Progress) -> str:
    """Of its pixels and what gives them their meaning. Statistics and pyramids may be added."""
    from ..rasters.access import block_spans

    bands, crs = map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1)), dataset.GetSpatialRef()
    meaning = [(each.GetDescription(), each.GetNoDataValue(), each.GetScale() or 1.0) for each in bands]
    place = dataset.GetGeoTransform(), crs and crs.GetAuthorityCode(None)
    return _checksum(file, block_spans(dataset), progress, repr((meaning, place)))


def _side_file(file: Path) -> Path:
    return file.with_name(file.name + CHECKSUM_SUFFIX)


def _of_table(file: Path, progress: Progress) -> bytes:
    """A shapefile keeps its attributes in another file."""
    parts = filter(Path.is_file, [file, file.with_suffix(".dbf")] if file.suffix.lower() == ".shp" else [file])
    chunks = {part: [(start, _CHUNK) for start in range(0, part.stat().st_size, _CHUNK)] for part in parts}
    return "".join(_checksum(part, spans, progress) for part, spans in chunks.items()).encode()


def _checksum(file: Path, spans: Iterable[tuple[int, int]], progress: Progress, more: str = "") -> str:
    """Each span is a start and a size, in bytes."""
    digest = hashlib.sha256(more.encode(errors="replace"))
    with file.open("rb") as stream:
        for start, size in progress.watching(spans):
            stream.seek(start)
            digest.update(stream.read(size))
    return digest.hexdigest()
