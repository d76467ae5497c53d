"""The files that a run reads, so that no output takes their place."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..errors import UserError
from ..outputs import parts_of

# Unlike Path's methods, these take any text, such as a source that is too long to be a path.
is_file, _is_folder = os.path.isfile, os.path.isdir


def files_behind(first: str, raster: bool) -> Iterator[str]:
    """The files that an input reads: also a shapefile's parts, an archive, and the sources of a VRT."""
    pending, seen = [first], {first}
    while pending:
        source = pending.pop()
        named = set(_files_named(source))
        for file in named:
            yield from map(str, (file, *parts_of(file)))
        virtual = {str(file) for file in named if file.suffix.lower() == ".vrt"}
        if raster and (source == first or '"' in source):
            virtual.add(source)
        listed = {os.path.normpath(file) if is_file(file) else file for each in virtual for file in _listed(each)}
        pending += listed - seen
        seen |= listed


def _listed(source: str) -> list[str]:
    from osgeo import gdal

    from ..rasters.access import gdal_errors

    files: list[str] = []
    with suppress(UserError), gdal_errors(""):  # The tool says what is wrong with it.
        dataset = gdal.OpenEx(source)
        files = (dataset and dataset.GetFileList()) or []
    return files


def _files_named(source: str) -> Iterator[Path]:
    """The existing files in a layer's source, in any of the ways that QGIS and GDAL write one."""
    if is_file(source):
        yield Path(source)
        return
    path, _, options = source.partition("|")
    if _is_folder(path):  # a folder of shapefiles or tables
        name = re.search("layername=([^|]+)", options)
        layers = (file for file in Path(path).iterdir() if file.suffix.lower() in (".shp", ".csv"))
        yield from (file for file in layers if not name or file.stem == name[1])
    pieces = [path, *re.findall('"([^"]+)"', source), *re.findall("'([^']+)'", source)]
    pieces += map(unquote, re.findall(r"(?:\b[A-Za-z]:)?[^:?&|{}]+", source))  # GPKG:file:table, virtual layers
    pieces += map(local_file, re.findall("file:[^?]+", source))
    for piece in filter(None, pieces):
        inner = Path(re.sub(r"^(/?/vsi\w+/)+", "", piece))  # the archive is one of its parents
        yield from filter(is_file, (inner, *inner.parents))


def local_file(url: str) -> str:
    """The path in a file: address."""
    from urllib.request import url2pathname

    host, path = urlsplit(url)[1:3]
    return url2pathname(f"//{host}{path}" if host else path)
