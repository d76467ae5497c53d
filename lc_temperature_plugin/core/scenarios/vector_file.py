"""A layer's features from a vector file, and polygons that a table holds as text."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time

from osgeo import gdal, ogr, osr

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.access import gdal_errors
from ..rasters.earth import wkt_of
from ..text import tr
from .polygons import find_field
from .records import CONTINUED, CRS, WKT, Features, Record, drawing_rank, is_blank_row, require_sound_csv, unquoted

FIELD_TYPES: dict[type, tuple[int, int]] = {  # OGR's type and subtype
    str: (ogr.OFTString, ogr.OFSTNone),
    int: (ogr.OFTInteger64, ogr.OFSTNone),
    float: (ogr.OFTReal, ogr.OFSTNone),
    bool: (ogr.OFTInteger, ogr.OFSTBoolean),
    date: (ogr.OFTDate, ogr.OFSTNone),
    datetime: (ogr.OFTDateTime, ogr.OFSTNone),
    time: (ogr.OFTTime, ogr.OFSTNone),
    bytes: (ogr.OFTBinary, ogr.OFSTNone),
}


def read_features(source: PathLike) -> Features:
    """`source` may end in "|layername=name"."""
    path, _, name = os.fspath(source).partition("|layername=")
    failure = tr("{path} cannot be read as one layer of polygons. Check it, or name one: {path}|layername=name")
    if path.lower().endswith(".csv"):
        failure = tr("{path} has no polygons. Its first row must name the columns, one of them WKT: delete any title.")
    with gdal_errors(failure.format(path=path)):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        found = [each for each in layers if name in ("", each.GetName()) and _holds_polygons(each)]
        if len(found) != 1:
            raise UserError(failure.format(path=path))
        schema, crs = found[0].schema, found[0].GetSpatialRef()
        names, types = [str(_legible(each.name)) for each in schema], list(map(_type_of, schema))
        records = sorted(filter(None, (_record(row, types) for row in found[0])), key=lambda row: drawing_rank(row.id))
        features = Features(names, types, records, wkt_of(crs) if crs else "")
        if gdal.GetLastErrorType() >= gdal.CE_Failure:  # as in old GDALs, for a row with broken WKT
            features.scenario()  # names that row
    require_sound_csv(path, names, (row.value(index) for row in records for index in range(len(names))))
    return with_text_geometry(features, path)


def with_text_geometry(features: Features, table: str) -> Features:
    """With the polygons and the CRS in the columns of a CSV file or a workbook, where the reader found none."""
    names = features.names
    if (column := find_field(names, CRS)) < 0:
        return features
    if WKT in names and all(record.wkb is None for record in features.records):
        parts = [names.index(WKT), *(index for index, name in enumerate(names) if name.startswith(CONTINUED))]
        texts = ("".join(str(part or "") for part in row) for row in zip(*map(features.column, parts)))
        records = [record._replace(wkb=_parsed(text)) for record, text in zip(features.records, texts)]
        features = replace(features, records=records)
    return features if features.wkt else replace(features, wkt=_stated_crs(features.column(column), table))


def _type_of(field: ogr.FieldDefn) -> type:
    if field.type == ogr.OFTInteger:
        return bool if field.GetSubType() == ogr.OFSTBoolean else int
    return next((kind for kind, (stored, _) in FIELD_TYPES.items() if stored == field.type), str)


def _holds_polygons(layer: ogr.Layer) -> bool:
    return bool(layer.GetLayerDefn().GetGeomFieldCount()) or {WKT, CRS} <= {each.name for each in layer.schema}


def _legible(value: object) -> object:
    """GDAL passes on bytes that are not UTF-8. They become U+FFFD, as in QGIS."""
    raw = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    return raw.decode("utf-8", "replace") if isinstance(raw, bytes) else raw


def _record(feature: ogr.Feature, types: list[type]) -> Record | None:
    """None for a blank row."""
    values = [_legible(feature.GetField(index)) for index in range(len(types))]
    for index, value in enumerate(values):
        if value is not None and types[index] is bytes:
            values[index] = bytes(feature.GetFieldAsBinary(index))
        elif isinstance(value, str) and feature.GetFieldDefnRef(index).GetSubType() == ogr.OFSTJSON:
            values[index] = unquoted(value)
    wkb = _wkb(feature.GetGeometryRef())
    return None if is_blank_row(wkb is not None, values) else Record(feature.GetFID(), wkb, values.__getitem__)


def _wkb(geometry: ogr.Geometry | None) -> bytes | None:
    return None if geometry is None else b"" if geometry.IsEmpty() else bytes(geometry.ExportToIsoWkb())


def _parsed(text: str) -> bytes | None:
    with suppress(UserError), gdal_errors(""):  # `polygons_of` refuses it, and names the row
        return _wkb(ogr.CreateGeometryFromWkt(text))
    return None


def _stated_crs(cells: list[object], table: str) -> str:
    """The one CRS that the cells of the column WKT_CRS name, if any."""
    systems = {str(cell).strip() for cell in cells if cell}
    if len(systems) > 1:
        message = tr("The rows of {name} differ in {column}. Bring the polygons into one CRS.")
        raise UserError(message.format(name=table, column=CRS))
    text, crs = "".join(systems), osr.SpatialReference()
    # Only a code goes to SetFromUserInput, which would open a file or a URL that a cell names.
    code = re.fullmatch(r"(?:(\w+):)?(\d+)", text)
    urn = code and f"urn:ogc:def:crs:{(code[1] or 'EPSG').upper()}::{code[2]}"
    with suppress(UserError), gdal_errors(""):
        if not text or not (crs.SetFromUserInput(urn) if urn else crs.ImportFromWkt(text)):
            return text and wkt_of(crs)
    message = tr("The column {column} of {path} names no known CRS. Write it as in EPSG:4326.")
    raise UserError(message.format(column=CRS, path=table))
