"""The parameters that the algorithms which read temperatures share."""

from __future__ import annotations

from ...core.climate.options import QUANTITIES, UNITS, Reading, quantity_labels, unit_labels
from ...core.text import tr
from .base import Algorithm
from .job import Job


def add_units(algorithm: Algorithm, advanced: bool = False) -> None:
    """UNITS, SCALE and OFFSET."""
    help = tr(
        "Set it if the file has no unit or a wrong one. Without a unit, values around 290 are read as K and "
        "values that suit the place and month as °C. Landsat's ST_B10 files hold raw numbers and always need it."
    )
    algorithm.add_choice("UNITS", tr("Temperature units"), help, unit_labels(), optional=True, advanced=advanced)
    help = tr(
        "For scaled numbers, such as 0.01 for hundredths of a degree: temperature = number × scale + offset, in the "
        "temperature units. It replaces a scale that the file states."
    )
    algorithm.add_number("SCALE", tr("Scale of the stored numbers"), help, optional=True, advanced=True)
    help = tr("Added after the scale, in the temperature units. It replaces an offset that the file states.")
    algorithm.add_number("OFFSET", tr("Offset of the stored numbers"), help, optional=True, advanced=True)


def add_quantity(algorithm: Algorithm) -> None:
    help = tr(
        "What was measured, if the file does not say. Models, legends and reports repeat it. Among scenes of both "
        "day and night, daytime or night-time takes only those."
    )
    algorithm.add_choice("QUANTITY", tr("Kind of temperature"), help, quantity_labels(), optional=True, advanced=True)


def add_variable(algorithm: Algorithm) -> None:
    help = tr("The variable to read, such as t2m or LST_Day_1km, if a file holds several temperatures.")
    algorithm.add_text("VARIABLE", tr("Temperature variable"), help, optional=True, advanced=True)


def add_years(algorithm: Algorithm, name: str, label: str) -> None:
    help = tr(
        "Calendar years, such as 2012, 2012-2014 or 2001,2005-2007. Leave it empty for all the years in the files."
    )
    algorithm.add_text(name, label, help, optional=True)


def add_quality(algorithm: Algorithm, name: str, label: str) -> None:
    help = tr(
        "Each scene's own quality layers, matched by date and place: Landsat's QA_PIXEL, the QC of MODIS, VIIRS or "
        "ECOSTRESS, or a cloud mask with 1 for cloud and 0 for clear. Clouds, their shadows and values that may be "
        "off by more than 2 K are left out."
    )
    algorithm.add_rasters(name, label, help, optional=True)


def add_reading(algorithm: Algorithm) -> None:
    """MONTHS, and all that `reading` takes."""
    help = tr(
        "A season of your own, such as 5-9, Nov-Mar or JJAS, which becomes the only band. Leave it empty for the "
        "year and the four seasons."
    )
    algorithm.add_text("MONTHS", tr("Months"), help, optional=True)
    add_units(algorithm)
    add_variable(algorithm)
    help = tr("The height or pressure to read, such as 2 or 850, if the variable has several.")
    algorithm.add_text("LEVEL", tr("Level"), help, optional=True, advanced=True)
    add_quantity(algorithm)


def reading(job: Job) -> Reading:
    units, quantity = UNITS[job.choice("UNITS")], QUANTITIES[job.choice("QUANTITY")]
    return Reading(units, quantity, job.text("VARIABLE"), job.text("LEVEL"), job.number("SCALE"), job.number("OFFSET"))


def listed(job: Job, name: str) -> str:
    """Years or months, which a script may also give as a list."""
    value = job.parameters.get(name)
    return ",".join(map(str, value)) if isinstance(value, (list, tuple, range)) else job.text(name)
