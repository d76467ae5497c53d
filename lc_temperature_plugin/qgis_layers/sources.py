"""From what Processing passes as an input to what the core takes: GDAL's sources, CRSs, and a style's classes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis import core as qgs

from ..core.errors import UserError
from ..core.text import tr

if TYPE_CHECKING:
    from ..core.catalogues.order import Area

_FILE_PARAMETERS = ("raster", "multilayer", "source", "vector", "layer", "file")


def takes_rasters(definition: qgs.QgsProcessingParameterDefinition) -> bool:
    if definition.type() == "multilayer":
        return bool(definition.layerType() == qgs.QgsProcessing.SourceType.TypeRaster)
    return bool(definition.type() == "raster")


def given(value: Any, context: qgs.QgsProcessingContext, rasters: bool = True) -> Iterator[qgs.QgsMapLayer | str]:
    """Each loaded layer, or else path, in a parameter's value. Nothing is opened."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from given(item, context, rasters)
    elif isinstance(value, qgs.QgsProcessingOutputLayerDefinition):
        yield from given(value.sink, context, rasters)
    elif isinstance(value, qgs.QgsProcessingFeatureSourceDefinition):
        yield from given(value.source, context, rasters)
    elif isinstance(value, qgs.QgsProperty):
        yield from given(value.value(context.expressionContext())[0], context, rasters)
    elif isinstance(value, qgs.QgsMapLayer):
        yield value
    elif value:
        text = str(value)
        hints = qgs.QgsProcessingUtils.LayerHint
        layer = qgs.QgsProcessingUtils.mapLayerFromString(
            text, context, False, hints.Raster if rasters else hints.Vector
        )
        if layer is None and rasters:  # to be refused by name
            layer = qgs.QgsProcessingUtils.mapLayerFromString(text, context, False, hints.Vector)
            layer = layer if _has_polygons(layer) else None
        yield text if layer is None else layer


def source_of(item: qgs.QgsMapLayer | str) -> str:
    return item if isinstance(item, str) else str(item.source() or item.id())


def leaves_layer_open(value: Any, item: qgs.QgsMapLayer | str, context: qgs.QgsProcessingContext) -> bool:
    """Whether a parameter's `value`, which gave `item`, is a file of several layers, of which QGIS takes the first.

    A layer that the user sees is their choice. A whole KML file is always left to GDAL, unless it has unsaved edits:
    QGIS also drops its polygons that are grouped with a pin.
    """
    from ..core.scenarios.records import IN_FOLDERS, has_several_layers

    path = source_of(item)
    if "|" in path or isinstance(value, qgs.QgsProcessingFeatureSourceDefinition) or not os.path.exists(path):  # noqa: PTH110
        return False
    if path.lower().endswith(IN_FOLDERS):
        return isinstance(item, str) or not item.isModified()
    shown = not isinstance(item, str) and (
        value is item or bool(context.project() and context.project().mapLayer(item.id()))
    )
    return not shown and has_several_layers(path)


def all_sources(
    algorithm: qgs.QgsProcessingAlgorithm, parameters: dict[str, Any], context: qgs.QgsProcessingContext
) -> Iterator[tuple[str, bool]]:
    """Each input's source, and whether it is a raster. The layers that one joins or queries count too."""
    for definition in algorithm.parameterDefinitions():
        if definition.type() in _FILE_PARAMETERS:
            raster, value = takes_rasters(definition), parameters.get(definition.name())
            for item in given(value, context, raster):
                yield source_of(item), raster
                if isinstance(item, qgs.QgsVectorLayer):
                    used = [each.layerId() for each in item.dependencies()]
                    used += [join.joinLayerId() for join in item.vectorJoins()]
                    yield from ((source_of(layer), False) for layer in given(used, context, False))


def _has_polygons(layer: qgs.QgsMapLayer | None) -> bool:
    return (
        isinstance(layer, qgs.QgsVectorLayer) and layer.geometryType() == qgs.QgsWkbTypes.GeometryType.PolygonGeometry
    )


def raster_source(item: qgs.QgsMapLayer | str) -> str:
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
    if not (isinstance(item, qgs.QgsRasterLayer) and item.isValid()):
        return str(item.source())
    return _corrected(item)


def _corrected(layer: qgs.QgsRasterLayer) -> str:
    """The layer's file or, if the user has given the layer a CRS or changed its nodata, a source that has those."""
    from ..core.rasters.georeference import Corrections, closed_range, corrected_source, joined

    provider, crs, bands = layer.dataProvider(), layer.crs(), range(1, layer.bandCount() + 1)
    kinds = qgs.QgsRasterRange.BoundsType

    def closed(values: qgs.QgsRasterRange) -> tuple[float, float]:
        ends = [values.bounds() in (kinds.IncludeMinAndMax, end) for end in (kinds.IncludeMin, kinds.IncludeMax)]
        return closed_range(values.min(), values.max(), *ends)

    corrections = Corrections(
        crs_wkt(crs) if crs != provider.crs() else "",
        {band: joined(map(closed, ranges)) for band in bands if (ranges := provider.userNoDataValues(band))},
        any(provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band) for band in bands),
    )
    if not any(corrections):
        return str(layer.source())
    path = str(qgs.QgsProcessingUtils.generateTempFilename(Path(layer.source()).stem + ".vrt"))
    return corrected_source(layer.source(), corrections, path, layer.name())


def crs_wkt(crs: qgs.QgsCoordinateReferenceSystem) -> str:
    """Empty for none."""
    return str(crs.toWkt(crs.WktVariant.WKT_PREFERRED_GDAL)) if crs.isValid() else ""


def area_of(extent: qgs.QgsRectangle, crs: qgs.QgsCoordinateReferenceSystem) -> Area:
    from ..core.catalogues.order import Area

    wkt = crs_wkt(crs)
    return Area.of(extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum(), wkt)


def style_classes(layer: qgs.QgsRasterLayer | None) -> dict[int, tuple[str, str]]:
    """Names and colours by code, from a paletted style or from the labelled entries of a pseudocolour one."""
    renderer = layer.renderer() if layer else None
    if isinstance(renderer, qgs.QgsPalettedRasterRenderer):
        return {int(each.value): (each.label, each.color.name()) for each in renderer.classes() if each.value % 1 == 0}
    shader = renderer.shader() if isinstance(renderer, qgs.QgsSingleBandPseudoColorRenderer) else None
    ramp = shader.rasterShaderFunction() if shader else None
    if not isinstance(ramp, qgs.QgsColorRampShader):
        return {}
    discrete = ramp.colorRampType() == qgs.QgsColorRampShader.Type.Discrete
    classes: dict[int, tuple[str, str]] = {}
    for item in ramp.colorRampItemList():
        value = item.value
        if discrete and math.isfinite(value):  # the upper end of a range
            value = math.floor(value)
        elif discrete and len(classes) > 1 and max(classes) - min(classes) == len(classes) - 1:
            value = max(classes) + 1  # the open range after consecutive codes
        if value % 1 == 0 and _is_name(item.label):
            classes.setdefault(int(value), (item.label, item.color.name()))
    return classes


def _is_name(label: str) -> bool:
    """QGIS's own labels are numbers and ranges, such as "10.0000" or "<= 20"."""
    return any(map(str.isalpha, label.replace("inf", "")))
