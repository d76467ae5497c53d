"""Seasonal mean temperatures from a series of maps."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework import temperature_inputs as parameters
from .framework.base import Algorithm
from .framework.job import Job


class SeasonalTemperature(Algorithm):
    def displayName(self) -> str:
        return tr("Seasonal temperature")

    def shortHelpString(self) -> str:
        return tr(
            "Averages temperature maps into one layer in °C, with a band for the year and for each season (DJF, MAM, "
            "JJA, SON). Train a model on it together with the land cover shares of one date.\n"
            "It reads NetCDF, GRIB, HDF and GeoTIFF, and keeps their grid. Each calendar month is averaged first and "
            "then weighted by its length, so that cloudy months count as much as clear ones. Where maps have gaps, "
            "each is first brought to the warmth of its month, so that clouds leave no seams. What there is of an "
            "incomplete season gets a band named for its months, such as Jun+Aug."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        help = tr("One file or many, dated by their time axis, their band descriptions or their names.")
        self.add_rasters("INPUT", tr("Temperatures"), help)
        parameters.add_years(self, "YEARS", tr("Years"))
        parameters.add_reading(self)
        parameters.add_quality(self, "QUALITY", tr("Quality layers"))
        help = tr("Mean temperatures in °C, with one band for each period.")
        self.add_raster_output("OUTPUT", tr("Seasonal temperature"), help, styles.temperature)

    def execute(self, job: Job) -> None:
        from ..core.climate.seasons import Selection, seasonal_temperature

        seasonal_temperature(
            Selection(job.rasters("INPUT"), parameters.listed(job, "YEARS"), job.rasters("QUALITY")),
            job.main_output,
            parameters.listed(job, "MONTHS"),
            parameters.reading(job),
            job.progress,
        )
