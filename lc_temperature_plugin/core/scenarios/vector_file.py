"""A scenario from a vector file, for scripts that run without QGIS."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple

from osgeo import gdal, ogr, osr

from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors
from ..rasters.projections import wkt_of
from ..text import tr
from .csv_checks import require_sound_csv
from .polygons import NO_DEFAULTS, Defaults, Scenario, find_field, require_field
from .records import (
    CRS,
    USUAL_FIELDS,
    WKT,
    ConversionFields,
    Record,
    drawing_rank,
    is_blank_row,
    polygons_of,
    stated_crs,
    unquoted,
    whole_wkt,
)


class GroupedScenario(NamedTuple):
    scenario: Scenario
    groups: list[object]  # each polygon's value in the group field, if one is named


def read_polygons(
    source: PathLike,
    defaults: Defaults = NO_DEFAULTS,
    group_field: str | None = None,
    fields: ConversionFields = USUAL_FIELDS,
    progress: Progress = SILENT,
    parameter: str = "GROUP_FIELD",
) -> GroupedScenario:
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
        names, crs = [str(_legible(each.name)) for each in found[0].schema], found[0].GetSpatialRef()
        records = sorted(filter(None, (_record(row, names) for row in found[0])), key=lambda row: drawing_rank(row.id))
        require_sound_csv(path, names, (row.value(index) for row in records for index in range(len(names))))
        polygons = polygons_of(records, names, fields, defaults)
        wkt = wkt_of(crs) if crs else _column_crs(records, names, path)
    for key, field, usual in zip(fields._fields, fields, USUAL_FIELDS):
        if field != usual:
            require_field(names, field, path, key.upper())
    if not wkt:
        progress.warn(tr("{path} has no CRS, so it is taken to be in the model's.").format(path=path))
    group = None if group_field is None else require_field(names, group_field, path, parameter)
    return GroupedScenario(Scenario(polygons, wkt), [] if group is None else [row.value(group) for row in records])


def _holds_polygons(layer: ogr.Layer) -> bool:
    return bool(layer.GetLayerDefn().GetGeomFieldCount()) or {WKT, CRS} <= {each.name for each in layer.schema}


def _legible(value: object) -> object:
    """GDAL passes on bytes that are not UTF-8. They become U+FFFD, as in QGIS."""
    raw = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    return raw.decode("utf-8", "replace") if isinstance(raw, bytes) else raw


def _record(feature: ogr.Feature, names: list[str]) -> Record | None:
    """None for a blank row."""
    values = [_legible(feature.GetField(index)) for index in range(len(names))]
    for index, value in enumerate(values):
        if isinstance(value, str) and feature.GetFieldDefnRef(index).GetSubType() == ogr.OFSTJSON:
            values[index] = unquoted(value)
    geometry = feature.GetGeometryRef()
    if not feature.GetGeomFieldCount() and (text := whole_wkt(names, dict(zip(names, values)).get)):
        with suppress(RuntimeError):  # `polygons_of` refuses it, and names the row
            geometry = ogr.CreateGeometryFromWkt(text)
    wkb = None if geometry is None else b"" if geometry.IsEmpty() else bytes(geometry.ExportToIsoWkb())
    return None if is_blank_row(wkb is not None, values) else Record(feature.GetFID(), wkb, values.__getitem__)


def _column_crs(records: list[Record], names: list[str], path: str) -> str:
    column = find_field(names, CRS)
    text = stated_crs((row.value(column) for row in records), path) if column >= 0 else ""
    crs = osr.SpatialReference()
    # Not SetFromUserInput, which would open a file or a URL that a cell names.
    with suppress(RuntimeError):
        code = text.strip().upper().removeprefix("EPSG:")
        if not text or not (crs.ImportFromEPSG(int(code)) if code.isdecimal() else crs.ImportFromWkt(text)):
            return text and wkt_of(crs)
    message = tr("The column {column} of {path} names no known CRS. Write it as in EPSG:4326.")
    raise UserError(message.format(column=CRS, path=path))
