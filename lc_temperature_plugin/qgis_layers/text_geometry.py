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
from ..core.scenarios.polygons import find_field
from ..core.scenarios.records import CONTINUED, CRS, WKT, stated_crs, whole_wkt
from ..core.text import tr
from .crs import crs_wkt

WORKBOOK_CELL = 32_767  # the most characters that Excel keeps in a cell


def is_geometry_column(name: str) -> bool:
    return name.upper() in (WKT, CRS) or name.upper().startswith(CONTINUED)


def as_text(
    geometries: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem, longest: int | None
) -> dict[str, list[str]]:
    """Columns that hold the geometries. Text of more than `longest` characters goes on in further columns."""
    texts = ["" if geometry.isEmpty() else geometry.asWkt().replace(", ", ",") for geometry in geometries]
    length = max([1, *map(len, texts)])
    step = longest or length
    code = crs.authid() if crs.authid().startswith("EPSG:") else crs_wkt(crs)
    columns = {CRS: [code] * len(texts)}
    for index, start in enumerate(range(0, length, step)):
        columns[f"{CONTINUED}{index}" if index else WKT] = [text[start : start + step] for text in texts]
    return columns


def restore(source: QgsProcessingFeatureSource) -> QgsVectorLayer | None:
    """The polygons of such a table. None for any other source, or if QGIS has found them and their CRS itself."""
    names, flat = source.fields().names(), source.wkbType() == QgsWkbTypes.Type.NoGeometry
    column = find_field(names, CRS)
    if column < 0 or (WKT not in names if flat else source.sourceCrs().isValid()):
        return None
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    features = [QgsFeature(feature) for feature in source.getFeatures(QgsFeatureRequest(), unchecked)]
    crs = QgsCoordinateReferenceSystem(stated_crs((feature[column] for feature in features), source.sourceName()))
    for feature in features if flat else ():
        feature.setGeometry(QgsGeometry.fromWkt(whole_wkt(names, feature.attribute)))
    kind = QgsWkbTypes.Type.MultiPolygon
    layer = QgsMemoryProviderUtils.createMemoryLayer(source.sourceName(), QgsFields(source.fields()), kind, crs)
    if not layer.dataProvider().addFeatures(features)[0]:
        message = tr("{name} holds rows that are not polygons. Remove them, or save the polygons as a GeoPackage.")
        raise UserError(message.format(name=source.sourceName()))
    return layer
