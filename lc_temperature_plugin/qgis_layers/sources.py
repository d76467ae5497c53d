"""From what Processing passes as an input to what GDAL opens."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.errors import UserError
from ..core.text import tr
from .crs import crs_wkt

_FILE_PARAMETERS = ("raster", "multilayer", "source", "vector", "layer", "file")


def takes_rasters(definition: QgsProcessingParameterDefinition) -> bool:
    if definition.type() == "multilayer":
        return bool(definition.layerType() == QgsProcessing.SourceType.TypeRaster)
    return bool(definition.type() == "raster")


def given(value: Any, context: QgsProcessingContext, rasters: bool = True) -> Iterator[QgsMapLayer | str]:
    """Each loaded layer, or else path, in a parameter's value. Nothing is opened."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from given(item, context, rasters)
    elif isinstance(value, QgsProcessingOutputLayerDefinition):
        yield from given(value.sink, context, rasters)
    elif isinstance(value, QgsProcessingFeatureSourceDefinition):
        yield from given(value.source, context, rasters)
    elif isinstance(value, QgsProperty):
        yield from given(value.value(context.expressionContext())[0], context, rasters)
    elif isinstance(value, QgsMapLayer):
        yield value
    elif value:
        text = str(value)
        hints = QgsProcessingUtils.LayerHint
        layer = QgsProcessingUtils.mapLayerFromString(text, context, False, hints.Raster if rasters else hints.Vector)
        if layer is None and rasters:  # to be refused by name
            layer = QgsProcessingUtils.mapLayerFromString(text, context, False, hints.Vector)
            layer = layer if _has_polygons(layer) else None
        yield text if layer is None else layer


def source_of(item: QgsMapLayer | str) -> str:
    return item if isinstance(item, str) else str(item.source() or item.id())


def all_sources(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> Iterator[tuple[str, bool]]:
    """Each input's source, and whether it is a raster. The layers that one joins or queries count too."""
    for definition in algorithm.parameterDefinitions():
        if definition.type() in _FILE_PARAMETERS:
            raster, value = takes_rasters(definition), parameters.get(definition.name())
            for item in given(value, context, raster):
                yield source_of(item), raster
                if isinstance(item, QgsVectorLayer):
                    used = [each.layerId() for each in item.dependencies()]
                    used += [join.joinLayerId() for join in item.vectorJoins()]
                    yield from ((source_of(layer), False) for layer in given(used, context, False))


def _has_polygons(layer: QgsMapLayer | None) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry


def raster_source(item: QgsMapLayer | str) -> str:
    """What GDAL opens for a layer or a path."""
    if isinstance(item, str):
        return item
    if _has_polygons(item):
        from ..core.cover.codes import buildmap_advice

        message = tr("The layer “{name}” holds polygons, and is not a raster file. {advice}")
        raise UserError(message.format(name=item.name(), advice=buildmap_advice()))
    if item.providerType() not in ("gdal", "mdal", "ogr"):
        message = tr("The layer “{name}” is not a raster file. Export it as a GeoTIFF and use that.")
        raise UserError(message.format(name=item.name()))
    if not (isinstance(item, QgsRasterLayer) and item.isValid()):
        return str(item.source())
    return _corrected(item)


def _corrected(layer: QgsRasterLayer) -> str:
    """The layer's file or, if the user has given the layer a CRS or changed its nodata, a source that has those."""
    from ..core.rasters.georeference import Corrections, closed_range, corrected_source, joined

    provider, crs, bands = layer.dataProvider(), layer.crs(), range(1, layer.bandCount() + 1)
    kinds = QgsRasterRange.BoundsType

    def closed(values: QgsRasterRange) -> tuple[float, float]:
        ends = [values.bounds() in (kinds.IncludeMinAndMax, end) for end in (kinds.IncludeMin, kinds.IncludeMax)]
        return closed_range(values.min(), values.max(), *ends)

    corrections = Corrections(
        crs_wkt(crs) if crs != provider.crs() else "",
        {band: joined(map(closed, ranges)) for band in bands if (ranges := provider.userNoDataValues(band))},
        any(provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band) for band in bands),
    )
    if not any(corrections):
        return str(layer.source())
    path = str(QgsProcessingUtils.generateTempFilename(Path(layer.source()).stem + ".vrt"))
    return corrected_source(layer.source(), corrections, path, layer.name())
