"""The inputs of the tools that read temperatures."""

from __future__ import annotations

from dataclasses import fields

from ...core.climate import options
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job

FILES = spec.Rasters(
    "INPUT",
    tr("Temperatures"),
    tr("One file or many, dated by their time axis, their band descriptions or their names."),
    argument="inputs",
    required=True,
)
MEANS = spec.RasterOutput(
    "OUTPUT",
    tr("Seasonal temperature"),
    tr("Mean temperatures in °C, with one band for each period."),
    style="temperature",
)
YEARS = spec.Text(
    "YEARS",
    tr("Years"),
    tr("Calendar years, such as 2012, 2012-2014 or 2001,2005-2007. Leave it empty for all the years in the files."),
)
MONTHS = spec.Text(
    "MONTHS",
    tr("Months"),
    tr(
        "A period of your own, such as 5-9, Nov-Mar or JJAS, which becomes the only band. Leave it empty for the "
        "year and the four seasons."
    ),
)
QUALITY = spec.Rasters(
    "QUALITY",
    tr("Quality layers"),
    tr(
        "Each scene's own quality layers, matched by date and place: Landsat's QA_PIXEL, the QC of MODIS, VIIRS or "
        "ECOSTRESS, or a cloud mask with 1 for cloud and 0 for clear. Clouds, their shadows and values that may be "
        "off by more than 2 K are left out."
    ),
)
UNITS = spec.Choice(
    "UNITS",
    tr("Temperature units"),
    tr(
        "Set it if the file has no unit or a wrong one. Without a unit, values around 290 are read as K and "
        "values that suit the place and month as °C. Landsat's ST_B10 files need it while they hold raw numbers."
    ),
    options=dict(zip(options.UNITS, options.unit_labels())),
)
SCALE = spec.Number(
    "SCALE",
    tr("Scale of the stored numbers"),
    tr(
        "For scaled numbers, such as 0.01 for hundredths of a degree: temperature = number × scale + offset, in the "
        "temperature units. It replaces a scale that the file states."
    ),
)
OFFSET = spec.Number(
    "OFFSET",
    tr("Offset of the stored numbers"),
    tr("Added after the scale, in the temperature units. It replaces an offset that the file states."),
)
VARIABLE = spec.Text(
    "VARIABLE",
    tr("Temperature variable"),
    tr("The variable to read, such as t2m or LST_Day_1km, if a file holds several. Or a band's number, or “all”."),
)
QUANTITY = spec.Choice(
    "QUANTITY",
    tr("Kind of temperature"),
    tr(
        "What was measured, if the file does not say. Models, legends and reports repeat it. Among scenes of both "
        "day and night, daytime or night-time takes only those."
    ),
    options=dict(zip(options.QUANTITIES, options.quantity_labels())),
)
LEVEL = spec.Text(
    "LEVEL", tr("Level"), tr("The height or pressure to read, such as 2 or 850, if the variable has several.")
)
HOTTEST = spec.Boolean(
    "HOTTEST",
    tr("Add a period for the hottest days"),
    tr(
        "The hottest fifth of the days becomes a period of its own, named Hottest, so that a model learns what land "
        "cover does on them. It needs 6 days, and 21 or more are advisable."
    ),
)
BAND_DATES = spec.Text(
    "BAND_DATES",
    tr("Dates of the bands"),
    tr("For a file whose bands have none: a date for each, separated by commas, or “months” for January to December."),
)
ADVANCED = SCALE, OFFSET, VARIABLE, QUANTITY


def reading(job: Job) -> options.TemperatureOptions:
    return options.TemperatureOptions(
        **{each.name: job.get(each.name.upper(), each.default) for each in fields(options.TemperatureOptions)}
    )
