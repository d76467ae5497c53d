"""Tables and vector layers as files, in which users' text stays text."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from osgeo import gdal, ogr

from ..errors import UserError
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors
from ..rasters.earth import on_proj_thread, spatial_reference
from ..scenarios.records import CONTINUED, CRS, WKT
from ..scenarios.vector_file import FIELD_TYPES
from ..text import tr
from .containers import DESCRIPTION, checked
from .targets import TABLE_DRIVERS

WORKBOOK_CELL = 32_767  # the most characters that Excel keeps in a cell
_SHAPEFILE_NAME_BYTES = 10
_LAYER_OPTIONS = {
    "GPKG": [f"DESCRIPTION={DESCRIPTION}"],
    "CSV": ["WRITE_BOM=YES"],
    "FlatGeobuf": ["SPATIAL_INDEX=NO"],
    "ESRI Shapefile": ["ENCODING=UTF-8"],
}
_IN_WGS_84 = ["RFC7946=YES", "COORDINATE_PRECISION=12"]  # for GeoJSON, which can name no CRS but by its EPSG code
Columns = dict[str, tuple[type, Sequence[Any]]]  # each one's type and values


class Geometries(NamedTuple):
    wkb: Sequence[bytes | None]  # one to a row
    crs: str  # as WKT
    points: bool = False  # or else polygons


def columns_of(types: Mapping[str, type], rows: Iterable[Mapping[str, Any]]) -> Columns:
    rows = list(rows)
    return {name: (kind, [row.get(name) for row in rows]) for name, kind in types.items()}


def write_table(path: str, columns: Columns, geometries: Geometries | None = None, progress: Progress = SILENT) -> None:
    """Write a file in the format of its extension, with one layer named after it. None and NaN are NULL."""
    file = Path(path)
    driver = TABLE_DRIVERS[file.suffix[1:].lower()]
    options, write = _LAYER_OPTIONS.get(driver, []), _write
    if driver == "ESRI Shapefile" and any(len(name.encode()) > _SHAPEFILE_NAME_BYTES for name in columns):
        raise UserError(tr("A shapefile would cut this table's column names short. Save it as a GeoPackage (.gpkg)."))
    if driver in ("CSV", "XLSX") and geometries:
        if driver == "CSV" and geometries.crs:
            file.with_suffix(".prj").write_text(geometries.crs, encoding="utf-8")
        columns = _with_geometry_as_text(columns, geometries, WORKBOOK_CELL if driver == "XLSX" else None)
        geometries = None
    if driver == "CSV":
        columns = {_inert(name): (kind, list(map(_inert, values))) for name, (kind, values) in columns.items()}
    if driver == "GPKG":  # it numbers its rows anew
        columns = {name: each for name, each in columns.items() if (name.lower(), each[0]) != ("fid", int)}
        options = [*options, f"FID={free_name('fid', columns)}", f"GEOMETRY_NAME={free_name('geom', columns)}"]
    if driver == "GeoJSON" and geometries and geometries.crs and not _epsg_code(geometries.crs):
        options, write = _IN_WGS_84, on_proj_thread(_write)
    with _through_memory(file) as draft:
        write(draft, driver, options, columns, geometries, progress)


def free_name(name: str, taken: Iterable[str], suffix: str = "_") -> str:
    """`name`, with `suffix` as often as it takes to differ from all `taken` in any letter case."""
    taken = {each.lower() for each in taken}
    while name.lower() in taken:
        name += suffix
    return name


def _write(
    path: str, driver: str, options: list[str], columns: Columns, geometries: Geometries | None, progress: Progress
) -> None:
    failure = tr("{name} cannot be written in this format. Save it as a GeoPackage (.gpkg).")
    kind = ogr.wkbNone if not geometries else ogr.wkbPoint if geometries.points else ogr.wkbMultiPolygon
    with gdal_errors(failure.format(name=Path(path).name)):
        dataset = checked(gdal.GetDriverByName(driver).Create(path, 0, 0, 0, gdal.GDT_Unknown))
        try:
            crs = spatial_reference(geometries.crs) if geometries and geometries.crs else None
            layer = checked(dataset.CreateLayer(Path(path).stem, crs, kind, options))
            for name, (column_type, _) in columns.items():
                field = ogr.FieldDefn(name, FIELD_TYPES[column_type][0])
                field.SetSubType(FIELD_TYPES[column_type][1])
                checked(layer.CreateField(field) == 0)
            layer.StartTransaction()
            definition = layer.GetLayerDefn()
            setters = [
                ogr.Feature.SetFieldBinaryFromHexString if each is bytes else ogr.Feature.SetFieldString
                for each, _ in columns.values()
            ]
            for number, row in enumerate(
                zip(*(_as_text(*column) for column in progress.unreported.each(columns.values())))
            ):
                progress.check()
                feature = ogr.Feature(definition)
                for index, text in enumerate(row):
                    if text is None:
                        feature.SetFieldNull(index)
                    else:
                        setters[index](feature, index, text)
                if geometries and (geometry := _geometry(geometries.wkb[number], geometries.points)) is not None:
                    feature.SetGeometry(geometry)
                checked(layer.CreateFeature(feature) == 0)
            layer.CommitTransaction()
        finally:
            del dataset  # closes the file


def _as_text(kind: type, values: Sequence[Any]) -> list[str | None]:
    """OGR takes text much faster than any other value, and reads numbers back from it exactly."""
    if kind in (float, int, bool):
        number = float if kind is float else int
        return [None if value is None or value != value else repr(number(value)) for value in values]
    return [None if value is None else value.hex() if kind is bytes else _text(value) for value in values]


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


def _with_geometry_as_text(columns: Columns, geometries: Geometries, longest: int | None) -> Columns:
    """Its columns come last, in place of any that were read. Text beyond `longest` goes on in further ones."""
    shapes = (_geometry(wkb, geometries.points) for wkb in geometries.wkb)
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
