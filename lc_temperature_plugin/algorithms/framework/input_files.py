"""The files that a run reads, so that no output takes their place."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from qgis.core import QgsMapLayer, QgsProcessingAlgorithm, QgsProcessingContext, QgsVectorLayer
from qgis.PyQt.QtCore import QUrl

from ...core.errors import UserError
from ...core.outputs import parts_of
from ...qgis_layers.sources import given, takes_rasters

_FILE_PARAMETERS = ("raster", "multilayer", "source", "vector", "layer", "file")
# Unlike Path's methods, these take any text, such as a source that is too long to be a path.
is_file, _is_folder = os.path.isfile, os.path.isdir


def given_inputs(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> Iterator[tuple[QgsMapLayer | str, bool]]:
    """Each input, and whether it is a raster. The layers that one joins or queries count too."""
    for definition in algorithm.parameterDefinitions():
        if definition.type() in _FILE_PARAMETERS:
            raster, value = takes_rasters(definition), parameters.get(definition.name())
            for item in given(value, context, raster):
                yield item, raster
                if isinstance(item, QgsVectorLayer):
                    used = [each.layerId() for each in item.dependencies()]
                    used += [join.joinLayerId() for join in item.vectorJoins()]
                    yield from ((layer, False) for layer in given(used, context, False))


def files_behind(item: QgsMapLayer | str, raster: bool) -> Iterator[str]:
    """The files that an input reads: also a shapefile's parts, an archive, and the sources of a VRT."""
    first = item if isinstance(item, str) else item.source()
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

    from ...core.rasters.access import gdal_errors

    files: list[str] = []
    with suppress(UserError), gdal_errors(""):  # The algorithm says what is wrong with it.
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
    pieces += [QUrl(url).toLocalFile() for url in re.findall("file:[^?]+", source)]
    for piece in filter(None, pieces):
        inner = Path(re.sub(r"^(/?/vsi\w+/)+", "", piece))  # the archive is one of its parents
        yield from filter(is_file, (inner, *inner.parents))
