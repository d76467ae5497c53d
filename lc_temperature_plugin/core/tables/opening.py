"""Open a file as a table: CSV or other text, a workbook's sheet, GPX, or any layer."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from osgeo import gdal

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.access import gdal_errors
from ..text import tr
from .gpx import GpxTable
from .layers import VectorTable
from .sheets import Sheet, TextTable, Worksheet, worksheets
from .table import Table

TEXTS = (".csv", ".tsv", ".txt", ".dat", ".log", ".prn")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SNIFFED = 512  # bytes, among which a binary file has a NUL


class SeveralSheetsError(UserError):
    """Nothing says which of a workbook's sheets is meant."""


def is_read_directly(source: str) -> bool:
    """Whether it is a file in which QGIS and OGR miss titles, sheets or extensions."""
    path = source.partition("|layername=")[0]
    return os.path.isfile(path) and not _is_layer(path)  # noqa: PTH113


def _is_layer(path: str) -> bool:
    """Whether it is left to OGR. Text that no driver knows is a table under any suffix: .tab is MapInfo's too."""
    if path.lower().endswith((*TEXTS, *WORKBOOKS, ".gpx")):
        return path.startswith("/vsi")
    with suppress(OSError, UserError), gdal_errors(""), Path(path).open("rb") as file:
        start = file.read(_SNIFFED)
        is_text = b"\0" not in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_text and gdal.IdentifyDriverEx(path, gdal.OF_VECTOR) is None:
            return False
    return True


def open_table(
    source: PathLike, expected: Sequence[str] = (), encoding: str = "", encoding_parameter: str = ""
) -> Table:
    """`source` may end in "|layername=name". The other arguments are those of `open_sheet`."""
    path, _, layer = os.fspath(source).partition("|layername=")
    if path.lower().endswith(".gpx"):
        return GpxTable(path, layer == "waypoints")
    if _is_layer(path):
        return VectorTable(path, layer, "", encoding, encoding_parameter)
    table = open_sheet(source, expected, encoding, encoding_parameter)
    if isinstance(table, TextTable) and Path(path).with_suffix(".prj").is_file():
        table.crs = VectorTable(f"CSV:{path}").crs
    return table


def open_tables(
    source: PathLike, expected: Sequence[str] = (), encoding: str = "", encoding_parameter: str = ""
) -> Sequence[Table]:
    """As `open_table`, but with every sheet of a workbook that has the `expected` fields."""
    if os.fspath(source).lower().endswith(WORKBOOKS) and (sheets := _fitting(worksheets(os.fspath(source), expected))):
        return sheets
    return [open_table(source, expected, encoding, encoding_parameter)]


def _fitting(sheets: Sequence[Worksheet]) -> list[Worksheet]:
    """Those that have the most of the fields. The first keeps those that have some."""
    best = [each for each in sheets if each.matches == max(other.matches for other in sheets)]
    if best:
        best[0].other_sheets = [each for each in sheets if 0 < each.matches < best[0].matches]
    return best


def open_sheet(
    source: PathLike, expected: Sequence[str] = (), encoding: str = "", encoding_parameter: str = ""
) -> Sheet:
    """A workbook's sheet, a layer's attributes, or else a text file, whatever its suffix.

    Args:
        source: May end in "|layername=sheet".
        expected: Fields that will be read. They help to find the header, and the sheet that has them.
        encoding: Of a text file or a dBASE table, as the user or the layer declares it. Empty: UTF-8.
        encoding_parameter: By which the user can declare it, for messages.
    """
    path, _, name = os.fspath(source).partition("|layername=")
    if not (path.lower().endswith(WORKBOOKS) or _is_layer(path)):
        return TextTable(path, expected, encoding, encoding_parameter)
    sheets = worksheets(path, expected, encoding)
    if not sheets:
        raise UserError(tr("{name} is empty.").format(name=Path(path).name))
    chosen = _fitting([each for each in sheets if name in ("", each.sheet)])
    if len(chosen) != 1:
        message = tr("{name} has the sheets {sheets}. Choose one as a layer, or write it so: {path}|layername={sheet}")
        names = [each.sheet for each in chosen or sheets]
        raise SeveralSheetsError(
            message.format(name=Path(path).name, sheets=", ".join(names[:50]), path=path, sheet=names[0])
        )
    chosen[0].encoding_parameter = encoding_parameter
    return chosen[0]
