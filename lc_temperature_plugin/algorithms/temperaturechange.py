"""The change in seasonal mean temperatures between two series of maps."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework import temperature_inputs as parameters
from .framework.base import Algorithm
from .framework.job import Job


class TemperatureChange(Algorithm):
    def displayName(self) -> str:
        return tr("Temperature change")

    def shortHelpString(self) -> str:
        return tr(
            "Subtracts the earlier mean temperature from the later one, in °C, with a band for the year and for each "
            "season (DJF, MAM, JJA, SON). Train a model on it together with the land cover change between the same "
            "dates.\n"
            "It reads NetCDF, GRIB, HDF and GeoTIFF, and keeps their grid. One long series can serve as both inputs, "
            "with different years. Both are averaged over the same months, as in “Seasonal temperature”. Several "
            "years on each side damp the weather.\n"
            "The two means are saved beside the result, in a file that ends in .dates.tif. Training uses them to tell "
            "real changes of land cover from errors in the maps, so copy and rename both files together."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        help = tr("The earlier period, or a control simulation: one file or many, dated by time axis, band or name.")
        self.add_rasters("BEFORE", tr("Earlier temperatures"), help)
        parameters.add_years(self, "BEFORE_YEARS", tr("Earlier years"))
        help = tr("The later period, or the simulation with changed land cover. It may be the same files.")
        self.add_rasters("AFTER", tr("Later temperatures"), help)
        parameters.add_years(self, "AFTER_YEARS", tr("Later years"))
        parameters.add_reading(self)
        parameters.add_quality(self, "BEFORE_QUALITY", tr("Earlier quality layers"))
        parameters.add_quality(self, "AFTER_QUALITY", tr("Later quality layers"))
        help = tr("The later minus the earlier mean in °C, with one band for each period.")
        self.add_raster_output("OUTPUT", tr("Temperature change"), help, styles.temperature)

    def execute(self, job: Job) -> None:
        from ..core.climate.seasons import Selection, temperature_change

        before, after = (
            Selection(job.rasters(name), parameters.listed(job, f"{name}_YEARS"), job.rasters(f"{name}_QUALITY"))
            for name in ("BEFORE", "AFTER")
        )
        months = parameters.listed(job, "MONTHS")
        temperature_change(before, after, job.main_output, months, parameters.reading(job), job.progress)
