"""Polygons in a CSV file or a workbook: written as text, with their CRS, and read back."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsProcessingFeatureSource,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.errors import UserError
from ..core.text import tr

WKT, CRS = "WKT", "WKT_CRS"
WORKBOOK_CELL = 32_767  # the most characters that Excel keeps in a cell
_CONTINUED = "WKT_MORE_"


def is_geometry_column(name: str) -> bool:
    return name.upper() in (WKT, CRS) or name.upper().startswith(_CONTINUED)


def as_text(
    geometries: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem, longest: int | None
) -> dict[str, list[str]]:
    """Columns that hold the geometries. Text of more than `longest` characters goes on in further columns."""
    texts = ["" if geometry.isEmpty() else geometry.asWkt().replace(", ", ",") for geometry in geometries]
    length = max([1, *map(len, texts)])
    step = longest or length
    code = crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt(crs.WktVariant.WKT_PREFERRED_GDAL)
    columns = {CRS: [code] * len(texts)}
    for index, start in enumerate(range(0, length, step)):
        columns[f"{_CONTINUED}{index}" if index else WKT] = [text[start : start + step] for text in texts]
    return columns


def restore(source: QgsProcessingFeatureSource) -> QgsVectorLayer | None:
    """The polygons of such a table. None for any other source, or if QGIS has found them and their CRS itself."""
    names, flat = source.fields().names(), source.wkbType() == QgsWkbTypes.Type.NoGeometry
    if CRS not in names or (WKT not in names if flat else source.sourceCrs().isValid()):
        return None
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    features = [QgsFeature(feature) for feature in source.getFeatures(QgsFeatureRequest(), unchecked)]
    systems = {str(feature[CRS]) for feature in features if feature[CRS]}
    if len(systems) > 1:
        message = tr("The rows of {name} differ in {column}. Bring the polygons into one CRS.")
        raise UserError(message.format(name=source.sourceName(), column=CRS))
    if flat:
        pieces = [WKT, *(name for name in names if name.startswith(_CONTINUED))]
        for feature in features:
            feature.setGeometry(QgsGeometry.fromWkt("".join(str(feature[name] or "") for name in pieces)))
    crs = QgsCoordinateReferenceSystem("".join(systems))
    kind = QgsWkbTypes.Type.MultiPolygon
    layer = QgsMemoryProviderUtils.createMemoryLayer(source.sourceName(), QgsFields(source.fields()), kind, crs)
    if not layer.dataProvider().addFeatures(features)[0]:
        message = tr("{name} holds rows that are not polygons. Remove them, or save the polygons as a GeoPackage.")
        raise UserError(message.format(name=source.sourceName()))
    return layer
