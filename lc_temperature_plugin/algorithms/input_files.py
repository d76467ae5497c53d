"""The files that a run reads, so that no output takes their place."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from qgis.core import QgsMapLayer, QgsProcessingAlgorithm, QgsProcessingContext

from ..core.errors import UserError
from .sources import given, takes_rasters


def input_files(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> Iterator[str]:
    for definition in algorithm.parameterDefinitions():
        if definition.type() in ("raster", "multilayer", "source", "vector", "file"):
            raster = takes_rasters(definition)
            for item in given(parameters.get(definition.name()), context, raster):
                yield from files_behind(item, raster)


def files_behind(item: QgsMapLayer | str, raster: bool) -> Iterator[str]:
    """The files that an input reads: also those in a NETCDF:"file":variable, and a mosaic's tiles."""
    from ..core.rasters.access import open_raster

    source = item if isinstance(item, str) else item.source()
    yield from filter(os.path.isfile, [source, source.partition("|")[0], *re.findall('"([^"]+)"', source)])
    if raster:
        try:
            files = open_raster(source).GetFileList() or []
        except UserError:
            return  # The algorithm says what is wrong with it.
        for file in files:
            nested = file != source and (file.lower().endswith(".vrt") or '"' in file)
            yield from files_behind(file, file != files[0]) if nested else [file]
