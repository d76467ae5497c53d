"""Files that hold more than one thing: what a GeoPackage or a workbook contains, and adding a layer to the former."""

from __future__ import annotations

import html
import re
import sqlite3
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import UserError
from ..progress import SILENT, Progress
from ..scenarios.polygons import TO_FIELD
from ..text import tr
from .seals import edited_error

if TYPE_CHECKING:
    from osgeo import gdal, ogr

DESCRIPTION = "Made by Land Cover Temperature"  # tells an earlier output from a layer of the user's
MARK, OWNER = "styled_by_lctemp", "lctemp_style_of"  # in our styles; the output's extension follows the second
_EDITED = "Edited since Land Cover Temperature made it"
_RESULTS = {"converted_km2", "site_km2", "people_cooler"}  # each output that can have a TO_FIELD has one of these too
_STYLES = "layer_styles"
_BOOKKEEPING = ("gpkg_", "rtree_", "sqlite_", "ogr_empty_table")


class Table(NamedTuple):
    name: str
    kind: str  # "features", "attributes", "tiles"…, or "" for such as stored projects
    ours: bool
    columns: list[str]
    edited: bool  # since we wrote it


def tables_in(file: Path) -> list[Table]:
    """All that a user can have stored in a GeoPackage, besides its layers' styles."""
    if file.suffix.lower() != ".gpkg" or not file.is_file():
        return []
    try:
        with closing(sqlite3.connect(file)) as database:
            return list(_tables(database))
    except sqlite3.DatabaseError as error:
        if "not a database" in str(error):
            return []
        raise UserError(f"{_failure(file)} ({error})") from error


def _tables(database: sqlite3.Connection) -> Iterator[Table]:
    names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
    for name in names:
        if name == _STYLES or name.startswith(_BOOKKEEPING):
            continue
        query = "SELECT data_type, description FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE"
        kind, description = database.execute(query, [name]).fetchone() or ("", "")
        # Version 0.1.0 marked only its styles.
        query = "SELECT 1 FROM layer_styles WHERE f_table_name = ? AND instr(styleQML, ?)"
        styled = _STYLES in names and database.execute(query, [name, MARK]).fetchone()
        columns = [column for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [name])]
        yield Table(name, kind, description == DESCRIPTION or bool(styled), columns, description == _EDITED)


def _sheets_in(file: Path) -> list[str]:
    if file.suffix.lower() != ".xlsx" or not zipfile.is_zipfile(file):
        return []
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        workbook = archive.read("xl/workbook.xml").decode(errors="replace")
        return [html.unescape(name) for name in re.findall(r'<(?:\w+:)?sheet\s[^>]*?\bname="([^"]*)"', workbook)]
    return []


def protect_other_layers(path: str) -> None:
    """Refuse to replace a GeoPackage or a workbook that holds anything but one earlier output."""
    file = Path(path)
    tables, sheets = tables_in(file), _sheets_in(file)
    if len(tables) == 1 and tables[0].edited:
        raise edited_error(path)
    if len(tables) > 1 or not all(table.ours for table in tables):
        message = tr(
            "{path} holds other layers or data ({names}), which would be lost. Save the output in a file of its own, "
            "or add it as a layer by naming one: {path}|layername=result"
        )
        raise UserError(message.format(path=path, names=", ".join(table.name for table in tables)))
    if sheets and sheets != [file.stem]:
        message = tr("{path} holds other sheets ({names}), which would be lost. Save the output in a file of its own.")
        raise UserError(message.format(path=path, names=", ".join(sheets)))


def protect_drawing(path: str, name: str = "", results_too: bool = False) -> None:
    """Refuse to replace a scenario, or a GeoPackage's layer that was edited. `results_too`: any with features."""
    from osgeo import gdal, ogr

    from ..rasters.access import gdal_errors, thread_options

    file, drawn = Path(path), False
    source = f"{path}|layername={name}" if name else path
    if not file.is_file():
        return
    # What cannot be opened holds no drawing.
    with suppress(UserError), gdal_errors(""), thread_options({"OGR_XLSX_HEADERS": "FORCE"}):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR)
        layer = dataset.GetLayer(name or 0) if dataset else None
        if layer is not None and layer.GetFeatureCount() > 0:
            columns = {field.name.lower() for field in layer.schema}
            drawn = TO_FIELD in columns and not columns & _RESULTS
            spatial = "wkt" in columns or layer.GetGeomType() not in (ogr.wkbNone, ogr.wkbUnknown)
            drawn = results_too or (drawn and (spatial or any(each.GetGeometryRef() for each in layer)))
    if drawn:
        message = tr("{path} already holds polygons, which would be lost. Give the new layer another name.")
        raise UserError(message.format(path=source))
    if any(table.edited for table in tables_in(file) if name.lower() in ("", table.name.lower())):
        raise edited_error(source)


def quoted(name: str) -> str:
    """For SQL."""
    return '"' + name.replace('"', '""') + '"'


def watch_for_edits(dataset: gdal.Dataset, name: str) -> None:
    """Have the GeoPackage itself note when any program changes a row of this layer, even after it is renamed."""
    for event in "INSERT", "UPDATE", "DELETE":
        trigger = f"lctemp_{uuid.uuid4().hex}"
        dataset.ExecuteSQL(
            f"CREATE TRIGGER {trigger} AFTER {event} ON {quoted(name)} BEGIN "  # noqa: S608 # nosec
            f"UPDATE gpkg_contents SET description = '{_EDITED}' "
            f"WHERE table_name = (SELECT tbl_name FROM sqlite_master WHERE name = '{trigger}'); END"
        )


def _failure(file: Path) -> str:
    return tr(
        "The GeoPackage {path} cannot be written. Check the free space, save or discard edits to its layers, and close "
        "it in other programs."
    ).format(path=file)


def require_unlocked(file: Path) -> None:
    try:
        with closing(sqlite3.connect(file)) as database:
            database.executescript("BEGIN IMMEDIATE; SELECT 1 FROM gpkg_contents; ROLLBACK")
    except sqlite3.DatabaseError as error:
        raise UserError(f"{_failure(file)} ({error})") from error


class Transaction:
    """Changes to a GeoPackage in place, since QGIS may have it open. None lasts without `commit`."""

    def __init__(self, file: Path) -> None:
        from osgeo import gdal

        self._file, self._pending = file, False
        self._existed = file.exists() and file.stat().st_size > 0
        with self._errors():
            if self._existed:
                self._dataset = gdal.OpenEx(str(file), gdal.OF_VECTOR | gdal.OF_UPDATE, ["GPKG"])
            else:
                self._dataset = gdal.GetDriverByName("GPKG").Create(str(file), 0, 0, 0, gdal.GDT_Unknown)
            checked(self._dataset).StartTransaction()
        self._pending = True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from ..rasters.access import gdal_errors

        with gdal_errors(_failure(self._file)):
            yield

    def put(self, draft: str, name: str, progress: Progress = SILENT) -> None:
        """Add the layer of the GeoPackage `draft` with its style, in place of any layer called `name`."""
        from osgeo import gdal

        with self._errors():
            source = checked(gdal.OpenEx(draft, gdal.OF_VECTOR))
            original = source.GetLayer(0)
            layer = _create_like(self._dataset, original, name, ["OVERWRITE=YES", f"DESCRIPTION={DESCRIPTION}"])
            for feature in progress.watching(original):
                _append(layer, feature)
            checked(layer.SyncToDisk() == 0)
            watch_for_edits(self._dataset, name)
            # Like QGIS, add no table of styles to a user's file, except for the form of an empty layer to draw in.
            has_styles = self._dataset.GetLayerByName(_STYLES) is not None
            if source.GetLayerCount() > 1 and (has_styles or not self._existed or not original.GetFeatureCount()):
                self._put_style(source.GetLayerByName(_STYLES), name)

    def _put_style(self, drafts: ogr.Layer, name: str) -> None:
        """The new style becomes the default. The user's own styles for the layer stay."""
        styles = self._dataset.GetLayerByName(_STYLES)
        if styles is None:
            styles = _create_like(self._dataset, drafts, _STYLES, [])
        style = drafts.GetNextFeature()
        style["f_table_name"] = name
        for earlier in [each for each in styles if each["f_table_name"] == name]:
            if earlier["styleName"] == style["styleName"] and MARK in (earlier["styleQML"] or ""):
                styles.DeleteFeature(earlier.GetFID())
            else:
                earlier["useAsDefault"] = 0
                styles.SetFeature(earlier)
        _append(styles, style)

    def commit(self) -> None:
        with self._errors():
            checked(self._dataset.CommitTransaction() == 0)
        self._pending = False

    def close(self) -> None:
        with suppress(UserError), self._errors():
            dataset, self._dataset = self._dataset, None
            if self._pending:
                dataset.RollbackTransaction()
            del dataset


def checked(result: Any) -> Any:
    """Fail as GDAL does when its exceptions are on."""
    from osgeo import gdal

    if result is None or result is False:
        raise RuntimeError(gdal.GetLastErrorMsg())
    return result


def _create_like(dataset: gdal.Dataset, original: ogr.Layer, name: str, options: list[str]) -> ogr.Layer:
    options = [*options, f"FID={original.GetFIDColumn()}"]
    layer = checked(dataset.CreateLayer(name, original.GetSpatialRef(), original.GetGeomType(), options))
    for field in original.schema:
        checked(layer.CreateField(field) == 0)
    return layer


def _append(layer: ogr.Layer, original: ogr.Feature) -> None:
    from osgeo import ogr

    feature = ogr.Feature(layer.GetLayerDefn())
    feature.SetFrom(original)
    checked(layer.CreateFeature(feature) == 0)
