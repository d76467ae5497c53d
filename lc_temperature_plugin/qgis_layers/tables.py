"""Tables and vector layers as files, in which users' text stays text."""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsVectorFileWriter,
    QgsWkbTypes,
)
from qgis.PyQt import QtCore

from ..core.errors import UserError
from ..core.text import tr
from . import text_geometry

TABLE_DRIVERS = {
    "gpkg": "GPKG",
    "csv": "CSV",
    "xlsx": "XLSX",
    "geojson": "GeoJSON",
    "fgb": "FlatGeobuf",
    "shp": "ESRI Shapefile",
}
DESCRIPTION = "Made by Land Cover Temperature"  # tells an earlier output from a layer of the user's
_LAYER_OPTIONS = {"GPKG": [f"DESCRIPTION={DESCRIPTION}"], "CSV": ["WRITE_BOM=YES"], "FlatGeobuf": ["SPATIAL_INDEX=NO"]}
_SHAPEFILE_NAME_BYTES = 10


def make_fields(columns: Mapping[str, type]) -> QgsFields:
    """Fields from names and the types str, int and float."""
    if Qgis.QGIS_VERSION_INT >= 33800:
        kinds = QtCore.QMetaType.Type
        types = {str: kinds.QString, int: kinds.LongLong, float: kinds.Double}
    else:
        types = {str: QtCore.QVariant.String, int: QtCore.QVariant.LongLong, float: QtCore.QVariant.Double}
    fields = QgsFields()
    for name, kind in columns.items():
        fields.append(QgsField(name, types[kind]))
    return fields


def attribute(value: Any, kind: type) -> Any:
    """A Python or numpy value as QGIS stores it. None and NaN are NULL."""
    if value is None or (kind is not str and math.isnan(value)):
        return None
    return kind(value)


def _inert(value: Any) -> Any:
    """Text that a spreadsheet will not take for a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + value if risky else value


def write_features(
    path: str,
    fields: QgsFields,
    features: Iterable[QgsFeature],
    wkb_type: Any = QgsWkbTypes.Type.NoGeometry,
    crs: QgsCoordinateReferenceSystem | None = None,
) -> None:
    """Write a file in the format of its extension, with one layer named after it."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = driver = TABLE_DRIVERS[Path(path).suffix[1:].lower()]
    options.fileEncoding = "UTF-8"
    options.layerName = Path(path).stem
    options.layerOptions = _LAYER_OPTIONS.get(driver, [])
    if driver == "ESRI Shapefile" and any(len(name.encode()) > _SHAPEFILE_NAME_BYTES for name in fields.names()):
        raise UserError(tr("A shapefile would cut this table's column names short. Save it as a GeoPackage (.gpkg)."))
    crs = crs or QgsCoordinateReferenceSystem()
    if driver in ("CSV", "XLSX") and wkb_type != QgsWkbTypes.Type.NoGeometry:
        longest = text_geometry.WORKBOOK_CELL if driver == "XLSX" else None
        fields, features = _with_geometry_as_text(fields, list(features), crs, longest)
        wkb_type = QgsWkbTypes.Type.NoGeometry
        if driver == "CSV" and crs.isValid():
            Path(path).with_suffix(".prj").write_text(crs.toWkt(), encoding="utf-8")
    if driver == "CSV":
        fields = QgsFields(fields)
        for index, name in enumerate(fields.names()):
            fields.rename(index, _inert(name))
    flags = QgsFeatureSink.SinkFlags(QgsFeatureSink.SinkFlag.RegeneratePrimaryKey)
    if driver == "GeoJSON" and crs.isValid() and not crs.authid().startswith("EPSG:"):
        options.layerOptions = ["RFC7946=YES", "COORDINATE_PRECISION=12"]  # it can name no other CRS: use WGS 84
    with _through_memory(Path(path)) as draft:
        writer = QgsVectorFileWriter.create(
            draft, fields, wkb_type, crs, QgsCoordinateTransformContext(), options, flags
        )
        try:
            written = writer.hasError() == QgsVectorFileWriter.WriterError.NoError
            for feature in features if written else ():
                if driver == "CSV":
                    feature.setAttributes([_inert(value) for value in feature.attributes()])
                written = written and writer.addFeature(feature)
            if not written:
                message = tr("{name} cannot be written in this format. Save it as a GeoPackage (.gpkg). ({error})")
                raise UserError(message.format(name=Path(path).name, error=writer.errorMessage()))
        finally:
            del writer  # closes the file


def _with_geometry_as_text(
    fields: QgsFields, features: list[QgsFeature], crs: QgsCoordinateReferenceSystem, longest: int | None
) -> tuple[QgsFields, list[QgsFeature]]:
    """The geometry's columns come last, in place of any that the features were read with."""
    columns = text_geometry.as_text((feature.geometry() for feature in features), crs, longest)
    kept = [index for index, name in enumerate(fields.names()) if not text_geometry.is_geometry_column(name)]
    flat = QgsFields()
    for index in kept:
        flat.append(fields.at(index))
    flat.extend(make_fields(dict.fromkeys(columns, str)))
    rows = [QgsFeature(flat) for _ in features]
    for row, feature, *texts in zip(rows, features, *columns.values()):
        row.setAttributes([*map(feature.attribute, kept), *texts])
    return flat, rows


@contextmanager
def _through_memory(path: Path) -> Iterator[str]:
    """Where to write `path` and its side files. OGR's writers do not notice a full disk, but Python does."""
    from osgeo import gdal

    folder = f"/vsimem/{uuid.uuid4().hex}"
    gdal.Mkdir(folder, 0o755)
    try:
        yield f"{folder}/{path.name}"
        for name in gdal.ReadDir(folder):
            size = gdal.VSIStatL(f"{folder}/{name}").size
            if name == path.name and not size:  # as old GDALs leave a FlatGeobuf file without geometry
                message = tr("This QGIS cannot write {name} in that format. Save it as a GeoPackage (.gpkg).")
                raise UserError(message.format(name=name))
            path.with_name(name).write_bytes(gdal.VSIGetMemFileBuffer_unsafe(f"{folder}/{name}") if size else b"")
    finally:
        gdal.RmdirRecursive(folder)
