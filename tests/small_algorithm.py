"""A small algorithm that has every kind of output."""

from pathlib import Path

import numpy as np
from helpers import CRS, box
from osgeo import gdal, ogr

from lc_temperature_plugin.algorithms.framework.base import Algorithm
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.qgis_layers import styles


class Copy(Algorithm):
    def displayName(self):
        return "Copy"

    def initAlgorithm(self, config=None):
        self.add_rasters("INPUT", "Input", "")
        self.add_polygons("POLYGONS", "Polygons", "", optional=True)
        self.add_text("THEN", "Then", "", optional=True)
        self.add_number("NUMBER", "Number", "", optional=True)
        self.add_band("BAND", "Band", "", "INPUT")
        self.add_raster_output("OUTPUT", "Copied", "", styles.effect)
        self.add_polygon_output("TABLE", "Table", "", styles.outline)
        self.add_report_output("")

    def execute(self, job):
        gdal.GetDriverByName("GTiff").CreateCopy(job.main_output, open_raster(job.raster("INPUT")))
        rows = [{"name": "=1+1", "value": np.float32(-2.5)}, {"name": "Forêt", "value": np.nan}]
        square = ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()
        crs = spatial_reference(CRS).ExportToWkt()
        job.write_table("TABLE", {"name": str, "value": float}, rows, [square] * 2, crs)
        if job.output("REPORT"):
            Path(job.output("REPORT")).write_text("report")
        if job.text("THEN") == "fail":
            raise UserError("Cause and remedy.")
        if job.text("THEN") == "cancel":
            job.feedback.cancel()
        return {"NUMBER": job.number("NUMBER"), "BAND": job.band("BAND")}
