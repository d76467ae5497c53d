"""A column of numbers as °C of the air."""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import cast

import numpy as np

from ...errors import UserError
from ...text import tr
from ..calendars import Step
from ..options import Reading
from ..periods import Months
from ..plausibility import check_celsius
from ..quantities import Quantity, unit_of
from ..stack import Packing, Stack
from ..units import HOTTEST_AIR, USUAL_FILLS, to_celsius

COLDEST, HOTTEST = -70, 65  # °C: beyond these, a logger reports a fault, such as -127 or 85
_FILLS = (*(fill for fill in USUAL_FILLS if fill), -99.9, -99.99, -999.9, 999, 999.9)
_KELVIN = (225, 325)  # of a median
_LARGEST_DIFFERENCE = 10  # K of a median: such values are differences, as to a rural station
_WARMEST_MEDIAN = 42  # °C: a mild day in °F is far likelier than a whole campaign above this


def celsius(numbers: np.ndarray, field: str, reading: Reading, latitude: float, months: Months) -> np.ndarray:
    """NaN for fill values and impossible ones. `months` are those of the numbers, if known."""
    if reading.units not in ("", "C", "F", "K"):
        raise UserError(tr("Readings at points are no satellite's raw numbers. Set UNITS to °C, °F or K."))
    numbers = np.where(np.isin(numbers, _FILLS) | ~(np.abs(numbers) < 1e9), np.nan, numbers)
    known = np.isfinite(numbers)
    if not known.any():
        raise UserError(tr("The field {field} holds no temperatures. Check VALUE_FIELD.").format(field=field))
    packing = Packing(np.dtype("f8")).rescaled(reading.scale, reading.offset)
    if not packing.scale:
        raise UserError(tr("SCALE cannot be 0. Leave it empty, or give the size of one step, such as 0.1."))
    sample = numbers[known][:: known.sum() // 100_000 + 1]
    median = float(np.median(sample)) * packing.scale + packing.offset
    unit = reading.units or _named_unit(field) or _evident_unit(sample, median, field, packing)
    difference = unit == "K" and abs(median) < _LARGEST_DIFFERENCE
    in_celsius = to_celsius(packing, "C" if difference else unit, "mean")
    values = numbers * in_celsius.scale + in_celsius.offset
    values[(values < COLDEST) | (values > HOTTEST)] = np.nan
    if np.isfinite(values).sum() < known.sum() / 2:
        message = tr(
            "The field {field} holds values of about {value:.5g}, which are no air temperatures in {unit}. Set UNITS "
            "to the true unit, and SCALE for scaled numbers."
        )
        raise UserError(message.format(field=field, value=median, unit="K" if unit == "K" else "°" + unit))
    if unit == "C" and months and not (reading.units or _named_unit(field)):
        stack = cast(Stack, SimpleNamespace(latitudes=(latitude, latitude), title=field, packing=packing))
        check_celsius(stack, sample[None], [Step(None, months)], Quantity("air"))
    return values


def _named_unit(field: str) -> str:
    """Such as temp_f, TempC and "T (°F)"."""
    if marked := re.search(r"[°º˚\ufffd] ?([CF])\b", field):
        return marked[1]
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[CFK]\b)|(?i:(?<=temp)(?=[cfk]\b))", " ", field))
    return (unit_of(words[-1]) or "") if words else ""


def _evident_unit(sample: np.ndarray, median: float, field: str, packing: Packing) -> str:
    whole = not packing.scaled and not (sample % 1).any()  # they may be tenths of a degree
    if _KELVIN[0] < median < _KELVIN[1] and not whole:
        return "K"
    if median < _WARMEST_MEDIAN and np.quantile(sample, 0.8) * packing.scale + packing.offset < HOTTEST_AIR:
        return "C"
    message = tr(
        "The field {field} states no unit, and its values (about {value:.4g}) are too warm to be °C. Set UNITS, and "
        "SCALE for scaled numbers such as tenths of a degree."
    )
    raise UserError(message.format(field=field, value=median))
