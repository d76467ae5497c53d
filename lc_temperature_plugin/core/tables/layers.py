"""The attributes and points of any layer that OGR opens."""

from __future__ import annotations

import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from osgeo import gdal

from ..errors import UserError
from ..rasters.access import gdal_errors, open_vector
from ..rasters.earth import wkt_of
from ..text import tr
from .table import CHUNK, GEOMETRY, Rows, Table

_COPY = "lctemp"


class VectorTable(Table):
    """A layer that OGR opens. All but a GeoPackage's are first copied into one, which SQLite reads."""

    def __init__(
        self, path: str, layer: str = "", where: str = "", encoding: str = "", encoding_parameter: str = ""
    ) -> None:
        self.encoding_parameter = encoding_parameter
        self.path, self._where, self._encoding, self.name = path, where, encoding, Path(path).name
        failure = tr("{path} cannot be read as one table or layer. Check it, or name one: {path}|layername=name")
        self._failure = failure.format(path=path)
        with gdal_errors(self._failure):
            dataset = open_vector(path, encoding)
            layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
            found = [each for each in layers if layer in ("", each.GetName()) and each.GetName() != "layer_styles"]
            if dataset is None or len(found) != 1:
                raise UserError(self._failure)
            self._layer, self._geometry = found[0].GetName(), found[0].GetGeometryColumn()
            crs = found[0].GetSpatialRef()
            self.spatial, self.crs = bool(found[0].GetLayerDefn().GetGeomFieldCount()), wkt_of(crs) if crs else ""
            self.fields = [each.name for each in found[0].schema]
            self._is_geopackage = dataset.GetDriver().ShortName == "GPKG" and Path(path).is_file()
            if self._is_geopackage and not where and found[0].GetFIDColumn():
                self.fields.append(found[0].GetFIDColumn())
            if self.crs and crs.GetName().lower().startswith("undefined"):  # a GeoPackage's word for none
                self.crs = ""

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        try:
            with ExitStack() as stack:
                cursor = None
                if self._is_geopackage:
                    with suppress(sqlite3.OperationalError):  # a view or a filter that needs GDAL's own functions
                        cursor = self._select(stack, self.path, self._layer, self._geometry, fields, self._where)
                if cursor is None:
                    copy = self._copied(stack.enter_context(tempfile.TemporaryDirectory()))
                    cursor = self._select(stack, copy, _COPY, _COPY + "_point", fields)
                while chunk := cursor.fetchmany(CHUNK):
                    yield chunk
        except sqlite3.Error as error:
            message = tr("{name} cannot be read ({reason}). Export the layer to a new GeoPackage, and use that.")
            raise UserError(message.format(name=self.name, reason=error)) from error

    def _copied(self, folder: str) -> str:
        copy = str(Path(folder) / "copy.gpkg")
        with gdal_errors(self._failure):
            written = gdal.VectorTranslate(
                copy,
                open_vector(self.path, self._encoding),
                options=["-unsetFid", "-mapFieldType", "Date=String,DateTime=String,Time=String"],
                format="GPKG",
                layers=[self._layer],
                layerName=_COPY,
                where=self._where or None,
                layerCreationOptions=["SPATIAL_INDEX=NO", f"FID={_COPY}_row", f"GEOMETRY_NAME={_COPY}_point"],
            )
            if not written:
                raise UserError(self._failure)
            del written  # closes the file
        return copy

    def _select(
        self, stack: ExitStack, path: str, layer: str, geometry: str, fields: Sequence[int], where: str = ""
    ) -> sqlite3.Cursor:
        """`where` is the layer's own filter, which is SQL already. The file is opened only for reading."""
        names = [geometry if field == GEOMETRY else self.fields[field] for field in fields]
        # In backticks, an unknown name is an error. In double quotes, SQLite would take it for text.
        table, *columns = ("`" + name.replace("`", "``") + "`" for name in (layer, *names))
        database = stack.enter_context(closing(sqlite3.connect(f"file://{quote(_uri_path(path))}?mode=ro", uri=True)))
        database.text_factory = partial(str, encoding="utf-8", errors="replace")
        return database.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE {where or 1}")  # noqa: S608 # nosec B608


def _uri_path(path: str) -> str:
    """SQLite takes a drive or a network share only after a slash, with no host before it."""
    absolute = Path(path).absolute().as_posix()
    return absolute if absolute.startswith("/") else "/" + absolute
