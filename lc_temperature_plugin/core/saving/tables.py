"""Tables and vector layers as files, in which users' text stays text."""

from __future__ import annotations

import json
import re
import sqlite3
import struct
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime
from itertools import islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal, ogr

from ..errors import UserError
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors, thread_options
from ..rasters.earth import on_proj_thread, spatial_reference
from ..scenarios.records import CONTINUED, CRS, FIELD_TYPES, WKT
from ..text import tr
from .containers import DESCRIPTION, checked, quoted, watch_for_edits
from .targets import TABLE_DRIVERS

WORKBOOK_CELL = 32_767  # the most characters that Excel keeps in a cell
_SHAPEFILE_NAME_BYTES = 10
_LAYER_OPTIONS = {"CSV": ["WRITE_BOM=YES"], "FlatGeobuf": ["SPATIAL_INDEX=NO"], "ESRI Shapefile": ["ENCODING=UTF-8"]}
_IN_WGS_84 = ["RFC7946=YES", "COORDINATE_PRECISION=12"]  # for GeoJSON, which can name no CRS but by its EPSG code
_BATCH = 2000  # rows between two looks at Cancel
_POINT, _POLYGON, _POLYGONS = (struct.pack("<BI", 1, kind) for kind in (1, 3, 6))  # how their WKB begins
_ONE_PART = _POLYGONS + struct.pack("<I", 1)
Columns = dict[str, tuple[type, Sequence[Any]]]  # each one's type and values


class Geometries(NamedTuple):
    wkb: Sequence[bytes | None]  # one to a row
    crs: str  # as WKT
    points: bool = False  # or else polygons


def columns_of(types: Mapping[str, type], rows: Iterable[Mapping[str, Any]], progress: Progress = SILENT) -> Columns:
    lines = [tuple(map(row.get, types)) for row in progress.watching(rows)]
    return dict(zip(types, zip(types.values(), progress.watching(zip(*lines)) if lines else repeat(()))))


def write_table(path: str, columns: Columns, geometries: Geometries | None = None, progress: Progress = SILENT) -> None:
    """Write a file in the format of its extension, with one layer named after it. None and NaN are NULL."""
    file = Path(path)
    driver = TABLE_DRIVERS[file.suffix[1:].lower()]
    options, convert = _LAYER_OPTIONS.get(driver, []), _convert
    if driver == "ESRI Shapefile" and any(len(name.encode()) > _SHAPEFILE_NAME_BYTES for name in columns):
        raise UserError(tr("A shapefile would cut this table's column names short. Save it as a GeoPackage (.gpkg)."))
    if driver in ("CSV", "XLSX") and geometries:
        if driver == "CSV" and geometries.crs:
            file.with_suffix(".prj").write_text(geometries.crs, encoding="utf-8")
        columns = _with_geometry_as_text(columns, geometries, WORKBOOK_CELL if driver == "XLSX" else None, progress)
        geometries = None
    if driver == "CSV":
        columns = {
            _inert(name): (kind, list(map(_inert, values)) if kind is str else values)
            for name, (kind, values) in progress.watching(columns.items())
        }
    if driver == "GPKG":  # it numbers its rows anew
        columns = {name: each for name, each in columns.items() if (name.lower(), each[0]) != ("fid", int)}
    if driver == "GeoJSON" and geometries and geometries.crs and not _epsg_code(geometries.crs):
        options, convert = _IN_WGS_84, on_proj_thread(_convert)
    package = file.with_name(f"draft{uuid.uuid4().hex}.gpkg")
    try:
        _write_package(package, columns, geometries, progress)
        if driver == "GPKG":
            _finish_package(package, file.stem)
            package.replace(file)
            return
        with _through_memory(file) as draft:
            convert(package, draft, driver, options, geometries.crs if geometries else "", progress)
    except sqlite3.Error as error:
        raise OSError(error) from error
    finally:
        package.unlink(missing_ok=True)


def free_name(name: str, taken: Iterable[str], suffix: str = "_") -> str:
    """`name`, with `suffix` as often as it takes to differ from all `taken` in any letter case."""
    taken = {each.lower() for each in taken}
    while name.lower() in taken:
        name += suffix
    return name


def _write_package(file: Path, columns: Columns, geometries: Geometries | None, progress: Progress) -> None:
    """OGR makes the empty layer and SQLite fills it, since a call to OGR for each value takes five times as long."""
    kind = ogr.wkbNone if not geometries else ogr.wkbPoint if geometries.points else ogr.wkbMultiPolygon
    fid, geom = free_name("fid", columns), free_name("geom", columns)
    options = [f"DESCRIPTION={DESCRIPTION}", f"FID={fid}", f"GEOMETRY_NAME={geom}", "SPATIAL_INDEX=NO"]
    failure = tr("The table cannot be written. Check its columns' names.")
    with _through_memory(file) as draft, gdal_errors(failure):
        dataset = checked(gdal.GetDriverByName("GPKG").Create(draft, 0, 0, 0, gdal.GDT_Unknown))
        crs = spatial_reference(geometries.crs) if geometries and geometries.crs else None
        layer = checked(dataset.CreateLayer(file.stem, crs, kind, options))
        for column, (column_type, _) in columns.items():
            field = ogr.FieldDefn(column, FIELD_TYPES[column_type][0])
            field.SetSubType(FIELD_TYPES[column_type][1])
            checked(layer.CreateField(field) == 0)
        del layer, dataset  # closes the file
    stored = {column: _stored(*each) for column, each in progress.watching(columns.items())}
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        if geometries:
            ((crs_id,),) = database.execute("SELECT srs_id FROM gpkg_geometry_columns")
            stored[geom] = [_blob(wkb, geometries.points, crs_id) for wkb in progress.watching(geometries.wkb)]
        names, marks = ", ".join(map(quoted, stored)), ", ".join("?" for _ in stored)
        insert = f"INSERT INTO {file.stem} ({names}) VALUES ({marks})"  # noqa: S608 # nosec
        rows = zip(*stored.values())
        while batch := list(islice(rows, _BATCH)):
            progress.check()
            database.executemany(insert, batch)


def _finish_package(file: Path, name: str) -> None:
    """Index, name and watch its layer. The name comes second, since GDAL 3.12 cannot index one with accents."""
    with gdal_errors(tr("The table cannot be written. Check its name and the free space.")):
        dataset = checked(gdal.OpenEx(str(file), gdal.OF_VECTOR | gdal.OF_UPDATE))
        layer = dataset.GetLayer(0)
        dataset.StartTransaction()
        if geom := layer.GetGeometryColumn():
            dataset.ReleaseResultSet(dataset.ExecuteSQL(f"SELECT CreateSpatialIndex('{file.stem}', '{geom}')"))
            layer.GetExtent(can_return_null=True)  # which stores it
        checked(layer.Rename(name) == 0)
        watch_for_edits(dataset, name)
        checked(dataset.CommitTransaction() == 0)
        del layer, dataset


def _convert(package: Path, path: str, driver: str, options: list[str], crs: str, progress: Progress) -> None:
    failure = tr("{name} cannot be written in this format. Save it as a GeoPackage (.gpkg).")
    settings = {
        "format": driver,
        "layerName": Path(path).stem,
        "layerCreationOptions": options,
        "dstSRS": crs or "NONE",
        "reproject": False,
    }
    try:
        # Through Arrow, GDAL takes a column named OGC_FID or wkb_geometry for its own.
        with gdal_errors(failure.format(name=Path(path).name)), thread_options({"OGR2OGR_USE_ARROW_API": "NO"}):
            checked(gdal.VectorTranslate(path, str(package), callback=lambda *_: not progress.cancelled(), **settings))
    finally:
        progress.check()  # To GDAL, Cancel is a failure.


def _stored(kind: type, values: Sequence[Any]) -> Sequence[Any]:
    """As SQLite takes them. It stores NaN as NULL."""
    if kind is float:
        return list(np.array(values, float).tolist())
    plain: Any = {int: int, bool: int, bytes: bytes, date: _iso, datetime: _iso}.get(kind, _text)
    return [None if value is None or value != value else plain(value) for value in values]


def _iso(value: object) -> str:
    """From OGR's form too, which is 2020/03/04 05:06:07+02."""
    text = str(value).replace("/", "-").replace(" ", "T")
    return re.sub(r"(T.*[+-]\d\d)(\d\d)?$", lambda zoned: f"{zoned[1]}:{zoned[2] or '00'}", text)


def _blob(wkb: bytes | None, point: bool, crs_id: int) -> bytes | None:
    """A geometry as a GeoPackage holds it. Only unusual and empty ones pass through OGR."""
    if not wkb:
        return None
    empty, start = False, wkb[:5]
    if start == _POLYGON and any(wkb[5:9]):
        wkb = _ONE_PART + wkb
    elif start != (_POINT if point else _POLYGONS) or not (point or any(wkb[5:9])):
        geometry = checked(_geometry(wkb, point))
        wkb, empty = geometry.ExportToIsoWkb(ogr.wkbNDR), geometry.IsEmpty()
    return struct.pack("<2sBBi", b"GP", 0, 0b10001 if empty else 1, crs_id) + wkb


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, (list, dict)) else str(value)


def _geometry(wkb: bytes | None, point: bool) -> ogr.Geometry | None:
    """A point, or all the polygons in `wkb`: flat, and with straight edges."""
    if not wkb:
        return None
    geometry = ogr.CreateGeometryFromWkb(bytes(wkb))
    geometry = geometry.GetLinearGeometry() if geometry.HasCurveGeometry() else geometry
    geometry.FlattenTo2D()
    if point or geometry.GetGeometryType() == ogr.wkbMultiPolygon:
        return geometry
    if geometry.GetGeometryType() == ogr.wkbPolygon:
        return ogr.ForceToMultiPolygon(geometry)
    polygons = ogr.Geometry(ogr.wkbMultiPolygon)
    for polygon in _polygons_in(geometry):
        polygons.AddGeometry(polygon)
    return polygons


def _polygons_in(geometry: ogr.Geometry) -> Iterator[ogr.Geometry]:
    if geometry.GetGeometryType() in (ogr.wkbPolygon, ogr.wkbTriangle):
        yield ogr.ForceToPolygon(geometry)
    else:
        for index in range(geometry.GetGeometryCount()):
            yield from _polygons_in(geometry.GetGeometryRef(index))


def _inert(value: Any) -> Any:
    """Text that a spreadsheet will not take for a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + value if risky else value


def _epsg_code(wkt: str) -> str:
    crs = spatial_reference(wkt)
    return f"EPSG:{crs.GetAuthorityCode(None)}" if crs.GetAuthorityName(None) == "EPSG" else ""


def _with_geometry_as_text(
    columns: Columns, geometries: Geometries, longest: int | None, progress: Progress
) -> Columns:
    """Its columns come last, in place of any that were read. Text beyond `longest` goes on in further ones."""
    shapes = (_geometry(wkb, geometries.points) for wkb in progress.watching(geometries.wkb))
    texts = ["" if shape is None else shape.ExportToWkt() for shape in shapes]
    length = max([1, *map(len, texts)])
    step, crs = longest or length, geometries.crs and (_epsg_code(geometries.crs) or geometries.crs)
    own = [name for name in columns if name.upper() not in (WKT, CRS) and not name.upper().startswith(CONTINUED)]
    flat = {**{name: columns[name] for name in own}, CRS: (str, [crs] * len(texts))}
    for index, start in enumerate(range(0, length, step)):
        flat[f"{CONTINUED}{index}" if index else WKT] = str, [text[start : start + step] for text in texts]
    return flat


@contextmanager
def _through_memory(path: Path) -> Iterator[str]:
    """Where to write `path` and its side files. OGR's writers do not notice a full disk, but Python does."""
    folder = f"/vsimem/{uuid.uuid4().hex}"
    gdal.Mkdir(folder, 0o755)
    try:
        yield f"{folder}/{path.name}"
        for name in gdal.ReadDir(folder):
            size = gdal.VSIStatL(f"{folder}/{name}").size
            if name == path.name and not size:  # as old GDALs leave a FlatGeobuf file without geometry
                message = tr("This GDAL cannot write {name} in that format. Save it as a GeoPackage (.gpkg).")
                raise UserError(message.format(name=name))
            path.with_name(name).write_bytes(gdal.VSIGetMemFileBuffer_unsafe(f"{folder}/{name}") if size else b"")
    finally:
        gdal.RmdirRecursive(folder)
