"""The inputs of the tools that read land-cover maps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...core.cover.builtin import LEAST_MAPPED, builtin_legends, role_titles
from ...core.errors import UserError
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job

if TYPE_CHECKING:
    from ...core.cover.build import CoverOptions, MapInput

MAP = spec.Raster(
    "INPUT",
    tr("Land-cover map"),
    tr("A map of class codes, or a stack of class shares."),
    argument="cover_map",
    required=True,
)
BAND = spec.Band("BAND", tr("Band"), tr("For a map with one band for each year: the band to use."), raster="INPUT")
LEGEND = spec.Choice(
    "LEGEND",
    tr("Legend"),
    tr(
        "The product that the map comes from, for its class names and colours. “From the file” takes them from "
        "the layer's style or the file's attribute table, and otherwise names each class by its code."
    ),
    options=builtin_legends(),
)
LEGEND_FILE = spec.File(
    "LEGEND_FILE",
    tr("Your own legend"),
    tr(
        "A table or workbook with each class's code and name and, if you like, its colour and role; a QGIS style; or "
        "a colour map. Codes that share a name form one class. A code named “No data” is left out."
    ),
    filter=tr("Legends") + " (*.csv *.txt *.tsv *.xlsx *.xls *.ods *.dbf *.qml *.sld *.clr)",
)
LEGEND_DETAILS = (
    spec.Names(
        "LEGEND_COLUMNS",
        tr("Columns of your legend"),
        tr("If they are not clear: the headings or numbers of the code and the name, such as “Wert, Klasse”."),
    ),
    spec.Text("LEGEND_ENCODING", tr("Encoding of your legend"), tr("Such as windows-1252. Empty: UTF-8.")),
)
ROLES = spec.Matrix(
    "ROLES",
    tr("Roles of the classes"),
    tr(
        "What each class is, by its name or code, as in “Wald=trees; 4=water”: {roles}. A built-in legend, a legend's "
        "role column or a plain name such as Water gives a role too, and a role given here outranks it."
    ).format(roles=", ".join(f"{role} ({title})" for role, title in role_titles().items())),
    headers=(tr("Class"), tr("Role")),
    offers="roles",
)
GRID = spec.Raster(
    "GRID", tr("Grid to match"), tr("A raster whose cells and CRS the result takes: normally your temperature layer.")
)
CELL_SIZE = spec.Number(
    "CELL_SIZE",
    tr("Cell size"),
    tr("In place of a grid, also for a map in degrees. Without either, the result is about 300 cells across."),
    "m",
    minimum=0,
)
NO_DATA = spec.Text(
    "NO_DATA",
    tr("Codes that are no land cover"),
    tr("Codes to leave out besides the file's nodata value, such as a background of 0. Separate them by commas."),
)
MIN_MAPPED = spec.Number(
    "MIN_MAPPED",
    tr("Least mapped part of a cell"),
    tr("A cell with less mapped land than this is nodata."),
    "%",
    default=100 * LEAST_MAPPED,
    minimum=0,
    maximum=100,
)
VARIABLE = spec.Text(
    "VARIABLE",
    tr("Variable"),
    tr("For a NetCDF or HDF file with several variables: the one with the land cover, such as LANDUSEF."),
)
INPUTS, ADVANCED = (LEGEND, LEGEND_FILE, GRID, CELL_SIZE), (NO_DATA, MIN_MAPPED, VARIABLE, *LEGEND_DETAILS)


def _as_percent(part: float, _: Mapping[str, Any]) -> dict[str, float]:
    if not 0 <= part <= 1:
        raise UserError(tr("least_mapped is a part from 0 to 1, such as 0.5 for 50%."))
    return {MIN_MAPPED.keyword: 100 * part}


LEAST_MAPPED_PART = spec.Shorthand("least_mapped", tr("min_mapped as a part from 0 to 1."), _as_percent)


def options(job: Job) -> CoverOptions:
    from ...core.cover.build import CoverOptions, parse_codes

    return CoverOptions(
        legend=job["LEGEND"],
        legend_file=job["LEGEND_FILE"],
        grid=job.get("GRID", ""),
        cell_size=job.get("CELL_SIZE") or job.get("PIXEL_SIZE") or None,
        variable=job["VARIABLE"],
        no_data=parse_codes(job["NO_DATA"]),
        least_mapped=job.get("MIN_MAPPED", MIN_MAPPED.default) / 100,
        same_codes=job.get("SAME_CODES", False),
        roles=job.get("ROLES", {}),
        legend_columns=job.get("LEGEND_COLUMNS") or (),
        legend_encoding=job.get("LEGEND_ENCODING", ""),
    )


def map_input(job: Job, name: str, band: str = "BAND") -> MapInput:
    from ...core.cover.build import MapInput

    return MapInput(job[name], job[band], job.styled_classes(name))
