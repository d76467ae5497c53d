"""The change in seasonal mean temperatures between two series of maps."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import temperature


def run(job: Job) -> tuple[str, ...]:
    from ..core.climate.seasons import Selection, temperature_change

    before, after = (Selection(job[name], job[f"{name}_YEARS"], job[f"{name}_QUALITY"]) for name in ("BEFORE", "AFTER"))
    return temperature_change(before, after, job.main_output, job["MONTHS"], temperature.reading(job), job.progress)


TOOL = spec.Tool(
    tr("Temperature change"),
    tr(
        "Subtracts the earlier mean temperature from the later one, in °C, with a band for the year and for each "
        "season (DJF, MAM, JJA, SON). Train a model on it together with the land cover change between the same "
        "dates.\n"
        "It reads NetCDF, GRIB, HDF and GeoTIFF, and keeps their grid. One long series can serve as both inputs, "
        "with different years. Both are averaged over the same months, as in “Seasonal temperature”. Several "
        "years on each side damp the weather.\n"
        "The two means are saved beside the result, in a file that ends in .dates.tif. Training uses them to tell "
        "real changes of land cover from errors in the maps, so copy and rename both files together."
    ),
    inputs=(
        spec.Rasters(
            "BEFORE",
            tr("Earlier temperatures"),
            tr("The earlier years, or a control simulation: one file or many, dated by time axis, band or name."),
            required=True,
        ),
        temperature.YEARS.but(name="BEFORE_YEARS", label=tr("Earlier years")),
        spec.Rasters(
            "AFTER",
            tr("Later temperatures"),
            tr("The later years, or the simulation with changed land cover. It may be the same files."),
            required=True,
        ),
        temperature.YEARS.but(name="AFTER_YEARS", label=tr("Later years")),
        temperature.MONTHS,
        temperature.UNITS,
        temperature.QUALITY.but(name="BEFORE_QUALITY", label=tr("Earlier quality layers")),
        temperature.QUALITY.but(name="AFTER_QUALITY", label=tr("Later quality layers")),
    ),
    advanced=(*temperature.ADVANCED, temperature.LEVEL, temperature.BAND_DATES),
    outputs=[
        spec.RasterOutput(
            "OUTPUT",
            tr("Temperature change"),
            tr("The later minus the earlier mean in °C, with one band for each period."),
            style="temperature",
        )
    ],
    script=spec.Script(
        "temperature_change",
        "before after output",
        "years months quality progress",
        tr("Returns the bands' names."),
        (spec.pair("years", "before_years", "after_years"), spec.pair("quality", "before_quality", "after_quality")),
    ),
    run=run,
)
