"""A small tool that has every kind of output."""

from pathlib import Path

import numpy as np
from helpers import CRS, box
from osgeo import gdal, ogr

from lc_temperature_plugin.algorithms.algorithm import Algorithm
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.saving.tables import Geometries, columns_of, write_table
from lc_temperature_plugin.core.scenarios.records import SCENARIO_FIELDS
from lc_temperature_plugin.qgis_layers import styles
from lc_temperature_plugin.qgis_layers.styles import named_style
from lc_temperature_plugin.tools.framework import spec

started = []


def run(job):
    started.append(job)
    gdal.GetDriverByName("GTiff").CreateCopy(job.main_output, open_raster(job["INPUT"][0]))
    rows = [{"name": "=1+1", "value": np.float32(-2.5)}, {"name": "Forêt", "value": np.nan}]
    square = ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()
    job.write_table("TABLE", {"name": str, "value": float}, rows, [square] * 2, spatial_reference(CRS).ExportToWkt())
    job.write_table("SECOND", {"count": int}, [{"count": 7}])
    if job.output("REPORT"):
        Path(job.output("REPORT")).write_text("report")
    if job["THEN"] == "fail":
        raise UserError("Cause and remedy.")
    if job["THEN"] == "cancel":
        job.progress.cancelled.__self__.cancel()
    job.results.update(NUMBER=job["NUMBER"], BAND=job["BAND"])


COPY = spec.Tool(
    "Copy",
    "",
    inputs=(
        spec.Rasters("INPUT", "Input", required=True),
        spec.Polygons("POLYGONS", "Polygons"),
        spec.Text("THEN", "Then"),
        spec.Number("NUMBER", "Number"),
        spec.Band("BAND", "Band", raster="INPUT"),
    ),
    outputs=(
        spec.RasterOutput("OUTPUT", "Copied", style="effect"),
        spec.PolygonOutput("TABLE", "Table", style="outline"),
        spec.TableOutput("SECOND", "Second", by_default=False),
        spec.report(""),
    ),
    script=spec.Script("copy", "input output"),
    run=run,
)


def copy_algorithm():
    return Algorithm("copy", "start", COPY).create()


def empty_scenario(path, legend):
    """As `newscenario` writes it, without a model."""
    write_table(path, columns_of(SCENARIO_FIELDS, []), Geometries([], spatial_reference(CRS).ExportToWkt()))
    styles.save_with_file(path, named_style("scenario", {"legend": legend}))
