"""From what Processing passes as an input to what GDAL opens."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
)

from ..core.errors import UserError
from ..core.text import tr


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
        yield text if layer is None else layer


def raster_source(item: QgsMapLayer | str, warn: Callable[[str], object]) -> str:
    """What GDAL opens for a layer or a path."""
    if isinstance(item, str):
        return item
    if item.providerType() not in ("gdal", "mdal", "ogr"):
        message = tr("The layer “{name}” is not a raster file. Export it as a GeoTIFF and use that.")
        raise UserError(message.format(name=item.name()))
    if not (isinstance(item, QgsRasterLayer) and item.isValid()):
        return str(item.source())
    source, nodata_used = _with_corrections(item)
    if item.dataProvider().userNoDataValues(1) and not nodata_used:
        message = tr(
            "The additional no-data values of the layer “{name}” count as data here. To leave them out, export the "
            "layer as a GeoTIFF with those values as no data, and use that."
        )
        warn(message.format(name=item.name()))
    return source


def _with_corrections(layer: QgsRasterLayer) -> tuple[str, bool]:
    """The layer's file or, if the user has given the layer a CRS or a nodata value, a virtual copy that has them.

    The second value says whether a nodata value went into it.
    """
    provider, options = layer.dataProvider(), {}
    if layer.crs().isValid() and layer.crs() != provider.crs():
        options["outputSRS"] = layer.crs().toWkt(layer.crs().WktVariant.WKT_PREFERRED_GDAL)
    ranges = provider.userNoDataValues(1)
    has_own = provider.sourceHasNoDataValue(1) and provider.useSourceNoDataValue(1)
    if len(ranges) == 1 and ranges[0].min() == ranges[0].max() and not has_own:
        options["noData"] = ranges[0].min()
    if not options:
        return str(layer.source()), False
    from osgeo import gdal

    from ..core.rasters.access import gdal_errors, open_raster
    from ..core.rasters.georeference import require_crs

    dataset = open_raster(layer.source())
    if dataset.GetDriver().ShortName.upper().startswith(("NETCDF", "HDF", "GRIB")):
        if "outputSRS" in options:
            require_crs(layer.source(), options["outputSRS"], layer.name())
        return str(layer.source()), False  # A copy would lose the file's axes and attributes.
    path = str(QgsProcessingUtils.generateTempFilename(Path(layer.source()).stem + ".vrt"))
    with gdal_errors(tr("The layer “{name}” cannot be read.").format(name=layer.name())):
        gdal.Translate(path, dataset, format="VRT", **options).FlushCache()
    return path, "noData" in options
