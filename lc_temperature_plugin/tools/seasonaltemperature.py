"""Seasonal mean temperatures from a series of maps."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import temperature


def run(job: Job) -> tuple[str, ...]:
    from ..core.climate.seasons import Selection, seasonal_temperature

    selection = Selection(job["INPUT"], job["YEARS"], job["QUALITY"])
    reading = temperature.reading(job)
    return seasonal_temperature(selection, job.main_output, job["MONTHS"], reading, job.progress, job["HOTTEST"])


TOOL = spec.Tool(
    tr("Seasonal temperature"),
    tr(
        "Averages temperature maps into one layer in °C, with a band for the year and for each season (DJF, MAM, "
        "JJA, SON). Train a model on it together with the land cover shares of one date.\n"
        "It reads NetCDF, GRIB, HDF and GeoTIFF, and keeps their grid. Each calendar month is averaged first and "
        "then weighted by its length, so that cloudy months count as much as clear ones. Where maps have gaps, "
        "each is first brought to the warmth of its month, so that clouds leave no seams. What there is of an "
        "incomplete season gets a band named for its months, such as Jun+Aug."
    ),
    inputs=(temperature.FILES, temperature.YEARS, temperature.MONTHS, temperature.UNITS, temperature.QUALITY),
    advanced=(*temperature.ADVANCED, temperature.LEVEL, temperature.BAND_DATES, temperature.HOTTEST),
    outputs=[temperature.MEANS],
    script=spec.Script(
        "seasonal_temperature", "inputs output", "years months quality progress", tr("Returns the bands' names.")
    ),
    run=run,
)
