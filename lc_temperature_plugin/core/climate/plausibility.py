"""What a sample of stored numbers shows about a file: its unit, whether 0 stands for missing, and cloud."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from ..text import tr
from . import sun
from .calendars import Step
from .periods import YEAR
from .products import NIGHT, Product
from .quantities import Quantity
from .stack import Stack
from .units import HOTTEST_AIR, measured, typical

# Generous limits of a map's median in °C, by the sun's height at noon in degrees. The same sun heats the ground less
# far from the tropics, where it is moist and has had a winter. At 50° N they give 19 for January and 52 for July.
_GROUND_LATITUDES, _GROUND_PER_DEGREE = (30, 42, 55), (1.1, 0.9, 0.8)
_AIR_AT_HORIZON, _AIR_PER_DEGREE = 13, 0.58
_MILDEST_LIMIT = 15  # oceans and föhn winds bring this much to the polar night
_MILD_WINTER_DAY = 21  # sunlit ground reaches this far from the tropics too, in a warm February
_SEASONAL_LAG = 15  # days by which warmth follows the sun
# Only deserts under a high sun pass the limit for air, and there the same number in °F would be too cool.
_DESERT_LATITUDES, _DESERT_SUN, _HOTTEST_DESERT = (12, 45), 65, 70
_WIDEST_RANGE = 45  # °C between a regional map's extreme twentieths; whole numbers beyond it are tenths
_REGION = 10  # degrees of latitude
_SPIKE = 5  # times as many zeros as of any value beside them; cutting off decimals only doubles them
_FEWEST_ZEROS = _FEWEST_LEVELS = 10  # with fewer, or fewer other values, a spike may be chance
_CLOUD_PART = 0.1
_WIDEST_CLEAR_RANGE = 35  # °C between the coldest and the warmest tenth of a Landsat scene
_UNKNOWN_SENSOR_MARGIN = 15  # °C, as its scenes may be of the night
_NAMED_UNITS = {"F": r"fahrenheit|deg_?f(?![a-z])|°f", "C": r"celsius|deg_?c(?![a-z])|°c"}


def named_unit(stack: Stack) -> str:
    """The unit that the name of the file or variable spells out, if just one."""
    found = [unit for unit, pattern in _NAMED_UNITS.items() if re.search(pattern, stack.title.lower())]
    return found[0] if len(found) == 1 else ""


def _noon_sun(latitudes: tuple[float, float], step: Step) -> np.ndarray:
    """For each of a step's months, the sun's greatest height anywhere between two latitudes."""
    overhead = np.array([sun.declination(sun.day_of_year(n, step.day) - _SEASONAL_LAG) for n in step.months or YEAR])
    return 90 - np.abs(overhead - np.clip(overhead, *latitudes))


def _warmest(latitudes: tuple[float, float], step: Step, quantity: Quantity) -> float:
    heights = _noon_sun(latitudes, step)
    per_degree = np.interp(abs(np.clip(0, *latitudes)), _GROUND_LATITUDES, _GROUND_PER_DEGREE)
    limits = np.maximum(per_degree * heights, (_GROUND_PER_DEGREE[0] * heights).clip(_MILDEST_LIMIT, _MILD_WINTER_DAY))
    shaded = quantity.is_air or quantity.time_of_day == NIGHT
    if shaded:
        limits = np.minimum(limits, np.maximum(_AIR_AT_HORIZON + _AIR_PER_DEGREE * heights, _MILDEST_LIMIT))
    subtropical = _DESERT_LATITUDES[0] < abs(sum(latitudes) / 2) < _DESERT_LATITUDES[1]
    desert = quantity.is_surface and not shaded and subtropical
    limits = np.where(desert & (heights > _DESERT_SUN), _HOTTEST_DESERT, np.minimum(limits, HOTTEST_AIR))
    return float(limits.mean() if step.months else limits.max())


def check_celsius(stack: Stack, stored: np.ndarray, steps: Sequence[Step], quantity: Quantity) -> None:
    """Refuse a sample (step, value) without a unit, if some map is too warm to be °C for its place and month."""
    latitudes, counts = stack.latitudes, np.isfinite(stored).sum(1)
    limits = {step: _warmest(latitudes, step, quantity) for step in {_date(step) for step in steps}}
    for step, values, count in zip(steps, stored, counts):
        if count > counts.max() / 10 and (median := typical(stack, values)) > limits[_date(step)]:
            message = tr(
                "{title} states no unit, and its values (about {value:.3g}) are too warm to be °C at that place and "
                "time of year. Set UNITS to Fahrenheit, or to Celsius if they are. For scaled numbers, set SCALE too."
            )
            raise UserError(message.format(title=stack.title, value=median))


def _date(step: Step) -> Step:
    return Step(None, step.months, int(step.day))


def _too_varied(stack: Stack, stored: np.ndarray) -> bool:
    south, north = stack.latitudes
    ranges = [np.ptp(np.quantile(values, [0.05, 0.95])) for values in map(measured, stored) if values.size]
    return bool(north - south < _REGION and max(ranges, default=0) > _WIDEST_RANGE)


def evident_unit(stack: Stack, stored: np.ndarray, product: Product | None) -> str:
    """K or C for a file without a unit, by a sample of it. `check_celsius` later tells °C from °F."""
    median, packing, values = typical(stack, stored), stack.packing, measured(stored)
    # Whole numbers may be class codes or tenths of a degree, even where an export stored them as floats.
    whole = not packing.scaled and (
        packing.dtype.kind != "f" or (np.unique(values).size > _FEWEST_LEVELS and not (values % 1).any())
    )
    if 190 < median < 350 and not whole:
        return "K"
    coded = whole and (packing.dtype.itemsize == 1 or _too_varied(stack, stored))
    if np.isnan(median) or (-75 < median <= _HOTTEST_DESERT and not coded):
        return "C"
    message = tr(
        "{title} states no unit, and its values (about {value:.5g}) do not show one. Set UNITS, which also has "
        "Landsat's and MODIS's raw numbers. For other scaled numbers set SCALE too, such as 0.01 for hundredths."
    ).format(title=stack.title, value=median)
    if product and 190 < median * product.scale + product.offset < 350:
        hint = tr("Raw numbers of {product} need UNITS in kelvin, SCALE {scale} and OFFSET {offset}.")
        message += " " + hint.format(product=product.family, scale=product.scale, offset=product.offset)
    raise UserError(message)


def _zeros_stand_out(stored: np.ndarray) -> bool:
    """Whether a map holds nothing but 0, or far more of it than of the values next to it."""
    zeros = np.count_nonzero(stored == 0)
    if zeros < _FEWEST_ZEROS:
        return False
    levels, counts = np.unique(stored[np.isfinite(stored) & (stored != 0)], return_counts=True)
    nearest = counts[np.argsort(np.abs(levels))[:4]]
    return not levels.size or (levels.size >= _FEWEST_LEVELS and zeros > _SPIKE * nearest.max())


def zero_is_fill(stack: Stack, stored: np.ndarray) -> bool:
    """Whether an export wrote 0 for its masked cells, by a sample (step, value)."""
    zeros, near = np.sum(stored == 0), np.sum(np.abs(stored * stack.packing.scale) < 2)
    apart = 0 < zeros < np.isfinite(stored).sum() and near - zeros <= zeros / 100
    return bool(apart or any(map(_zeros_stand_out, stored)))


def _coldest_ground(latitude: float, step: Step) -> float:
    """A generous lower limit in °C for daytime ground."""
    summer = {6, 7, 8} if latitude > 0 else {12, 1, 2}
    if step.months and set(step.months) <= summer and abs(latitude) < 60:
        return -10
    return -10 - 1.4 * max(abs(latitude) - 25, 0)


def evidently_cloudy(celsius: np.ndarray, steps: Sequence[Step], latitude: float, landsat: bool) -> bool:
    """Whether a tenth of some step in a sample (step, value) is too cold to be ground."""
    for step, values in zip(steps, celsius):
        values = values[(values > -124) & (values < 100)]  # the range of Landsat's product
        if values.size and values.min() < 0:
            cold, warm = np.quantile(values, [_CLOUD_PART, 1 - _CLOUD_PART])
            if cold < _coldest_ground(latitude, step) - (0 if landsat else _UNKNOWN_SENSOR_MARGIN):
                return True
            if landsat and cold < 0 and warm - cold > _WIDEST_CLEAR_RANGE:
                return True
    return False
