"""The parameters that the land-cover algorithms share."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import QgsRasterLayer

from ...core.cover.builtin import LEAST_MAPPED, builtin_legends
from ...core.text import tr
from ...qgis_layers.layer_classes import style_classes
from .base import Algorithm
from .job import Job

if TYPE_CHECKING:
    from ...core.cover.build import CoverOptions, MapInput


def add_legend(algorithm: Algorithm) -> None:
    algorithm.add_choice(
        "LEGEND",
        tr("Legend"),
        tr(
            "The product that the map comes from, for its class names and colours. “From the file” takes them from "
            "the layer's style or the file's attribute table, and otherwise names each class by its code."
        ),
        list(builtin_legends().values()),
        optional=True,
    )
    algorithm.add_file(
        "LEGEND_FILE",
        tr("Or your own legend"),
        tr(
            "A CSV table with the columns code, name and, if you like, colour. Codes that share a name form one "
            "class. A code named “No data” is left out."
        ),
        tr("Tables") + " (*.csv *.txt *.tsv)",
        optional=True,
    )


def add_no_data(algorithm: Algorithm) -> None:
    algorithm.add_text(
        "NO_DATA",
        tr("Codes that are no land cover"),
        tr("Codes to leave out besides the file's nodata value, such as a background of 0. Separate them by commas."),
        optional=True,
        advanced=True,
    )


def add_variable(algorithm: Algorithm) -> None:
    algorithm.add_text(
        "VARIABLE",
        tr("Variable"),
        tr("For a NetCDF or HDF file with several variables: the one with the land cover, such as LANDUSEF."),
        optional=True,
        advanced=True,
    )


def add_cover_options(algorithm: Algorithm) -> None:
    add_legend(algorithm)
    algorithm.add_raster(
        "GRID",
        tr("Grid to match"),
        tr("A raster whose cells and CRS the result takes: normally your temperature layer."),
        optional=True,
    )
    algorithm.add_number(
        "CELL_SIZE",
        tr("Or a cell size in metres"),
        tr("In metres, also for a map in degrees. Without this or a grid, the result is about 300 cells across."),
        minimum=0,
        optional=True,
    )
    add_no_data(algorithm)
    algorithm.add_number(
        "MIN_MAPPED",
        tr("Least mapped part of a cell (%)"),
        tr("A cell with less mapped land than this is nodata."),
        100 * LEAST_MAPPED,
        0,
        100,
        optional=True,
        advanced=True,
    )
    add_variable(algorithm)


def legend_options(job: Job) -> CoverOptions:
    """From LEGEND, LEGEND_FILE, NO_DATA, VARIABLE and GRID."""
    from ...core.cover.build import CoverOptions, parse_codes

    return CoverOptions(
        legend=list(builtin_legends())[job.choice("LEGEND")],
        legend_file=job.file("LEGEND_FILE"),
        grid=job.raster("GRID"),
        variable=job.text("VARIABLE"),
        no_data=parse_codes(job.text("NO_DATA")),
    )


def cover_options(job: Job) -> CoverOptions:
    least_mapped = job.number("MIN_MAPPED")
    return replace(
        legend_options(job),
        cell_size=job.number("CELL_SIZE") or None,
        least_mapped=LEAST_MAPPED if least_mapped is None else least_mapped / 100,
    )


def map_input(job: Job, name: str, band: str) -> MapInput:
    from ...core.cover.build import MapInput

    return MapInput(job.raster(name), job.band(band), input_classes(job, name))


def input_classes(job: Job, name: str) -> dict[int, tuple[str, str]]:
    """From the style of a loaded layer, or from the one that QGIS would load with a file."""
    layer = job.raster_layer(name)
    if layer is None and (path := Path(job.raster(name))).is_file() and path.with_suffix(".qml").is_file():
        options = QgsRasterLayer.LayerOptions(True)
        options.skipCrsValidation = True
        layer = QgsRasterLayer(str(path), name, "gdal", options)
    return style_classes(layer)
