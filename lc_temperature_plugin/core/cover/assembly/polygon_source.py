"""Polygons with a class each, as they come from a file or from QGIS."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from osgeo import gdal, ogr

from ...errors import UserError
from ...outputs import PathLike
from ...rasters.access import gdal_errors
from ...rasters.credits import credits_in
from ...rasters.projections import wkt_of
from ...text import tr

BATCH = 8192  # features: their arrays then stay in the processor's cache
_BULK_READING = 3_080_000  # the GDAL from which whole columns are read reliably, several times faster than rows

Batch = tuple[Sequence[Any], Sequence[Any]]  # each feature's WKB or None, and its value in the class field


class PolygonSource(NamedTuple):
    batches: Iterable[Batch]  # read once
    wkt: str
    size: int  # roughly how many features there are
    credits: Sequence[str] = ()
    files: Sequence[str] = ()


def field_named(names: Sequence[str], wanted: str) -> str:
    """The class field's exact name. Letter case and spare spaces do not count."""
    matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if not matches:
        message = tr('POLYGONS has no field "{name}". Set CLASS_FIELD to one of: {names}.')
        raise UserError(message.format(name=wanted, names=", ".join(names)))
    return wanted if wanted in matches else matches[0]


def open_polygons(source: PathLike, class_field: str = "") -> PolygonSource:
    """`source` may end in "|layername=name"."""
    path, _, name = os.fspath(source).partition("|layername=")
    failure = tr("{path} cannot be read as one layer of polygons. Check it, or name one: {path}|layername=name")
    failure = failure.format(path=path)
    with gdal_errors(failure):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        found = [each for each in layers if name in ("", each.GetName()) and each.GetGeomType() != ogr.wkbNone]
        if len(found) != 1:
            raise UserError(failure)
        layer, names = found[0], [each.name for each in found[0].schema]
        field = class_field and field_named(names, class_field)
        crs, credits = layer.GetSpatialRef(), credits_in([dataset.GetMetadata(), layer.GetMetadata()])
        files, size = dataset.GetFileList() or [path], layer.GetFeatureCount()
        in_bulk = int(gdal.VersionInfo()) >= _BULK_READING and layer.TestCapability("FastGetArrowStream")
        if dataset.GetDriver().ShortName != "CSV":  # there, the geometry is one of the fields
            layer.SetIgnoredFields([each for each in names if each != field])
    batches = _guarded(dataset, (_columns if in_bulk else _rows)(layer, field), failure)
    return PolygonSource(batches, wkt_of(crs) if crs else "", size, credits, files)


def _guarded(dataset: gdal.Dataset, batches: Iterator[Batch], failure: str) -> Iterator[Batch]:
    """Holds `dataset` open while its layer is read."""
    while True:
        with gdal_errors(failure):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _columns(layer: ogr.Layer, field: str) -> Iterator[Batch]:
    for columns in layer.GetArrowStreamAsNumPy(["INCLUDE_FID=NO", f"MAX_FEATURES_IN_BATCH={BATCH}"]):
        geometries = columns[layer.GetGeometryColumn() or "wkb_geometry"].tolist()
        yield geometries, columns[field].tolist() if field else [None] * len(geometries)


def _rows(layer: ogr.Layer, field: str) -> Iterator[Batch]:
    index, features = layer.GetLayerDefn().GetFieldIndex(field), iter(layer.GetNextFeature, None)
    while True:
        geometries, values = [], []
        for feature in islice(features, BATCH):
            geometry = feature.GetGeometryRef()
            geometries.append(None if geometry is None else geometry.ExportToIsoWkb(ogr.wkbNDR))
            values.append(feature.GetFieldAsString(index) if field else None)
        if not geometries:
            return
        yield geometries, values
