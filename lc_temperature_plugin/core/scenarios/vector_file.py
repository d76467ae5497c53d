"""A scenario from a vector file, for scripts that run without QGIS."""

from __future__ import annotations

import os
from typing import NamedTuple

from osgeo import gdal

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.access import gdal_errors
from ..rasters.projections import wkt_of
from ..text import tr
from .polygons import FROM_FIELD, PERCENT_FIELD, TO_FIELD, Polygon, Scenario, find_field, is_blank


class GroupedScenario(NamedTuple):
    scenario: Scenario
    groups: list[object]  # each polygon's value in the group field


def read_polygons(source: PathLike, to_class: str = "", group_field: str = "") -> GroupedScenario:
    """`source` may end in "|layername=name". `to_class` stands in where a polygon names none."""
    path, _, name = os.fspath(source).partition("|layername=")
    failure = tr("{path} cannot be read as one layer of polygons. Check it, or name one: {path}|layername=name")
    with gdal_errors(failure.format(path=path)):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        found = [each for each in layers if each.GetLayerDefn().GetGeomFieldCount() and name in ("", each.GetName())]
        if len(found) != 1:
            raise UserError(failure.format(path=path))
        fields, crs, polygons, groups = [each.name for each in found[0].schema], found[0].GetSpatialRef(), [], []
        indices = [find_field(fields, each) for each in (TO_FIELD, FROM_FIELD, PERCENT_FIELD, group_field)]
        for feature in found[0]:
            new, old, percent, group = (feature.GetField(index) if index >= 0 else None for index in indices)
            wkb = bytes(feature.geometry().ExportToIsoWkb()) if feature.geometry() else b""
            label = tr("Feature {id}").format(id=feature.GetFID())
            polygons.append(Polygon(label, wkb, to_class if is_blank(new) else new, old, percent))
            groups.append(group)
    return GroupedScenario(Scenario(polygons, wkt_of(crs) if crs else ""), groups)
