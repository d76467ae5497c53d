"""Stored numbers as °C, what a sample of them shows about a file, and the checks against other numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import UserError
from ..text import tr
from . import sun
from .calendars import Step
from .options import CHANGE
from .periods import YEAR
from .products import NIGHT, RAW_UNITS, Product
from .quantities import Quantity, unit_of
from .scene import Packing, Stack

COLDEST, HOTTEST = -95, 90  # °C; beyond these a value is a fill or a fault
_TO_CELSIUS = {"K": (1, -273.15), "C": (1, 0), "F": (5 / 9, -32 * 5 / 9)}
USUAL_FILLS = (0, -99, -999, -9999, -99999, 9999, -32768, -32767, 32767, 65535)
_COLDEST_MAP, HOTTEST_AIR, _HOTTEST_SURFACE = -65, 55, 80  # °C, of a whole map's median
_SAMPLE_SIDE, _SAMPLE_SIZE = 256, 50_000
_MOST_BLANK_WINDOWS = 4  # enough to show a mask of zeros, however large it is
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
# Reflectance, albedo and vegetation indices lie within 1, but for a little overshoot and a few glints or clouds.
_LARGEST_INDEX, _INDEX_PART = 1.1, 0.98
_NEAR_FREEZING = 6  # °C: about a month's step in spring, so a series that reaches 0 has another map this near
_FAHRENHEIT = re.compile(r"fahrenheit|deg_?f(?![a-z])|°f|_f(\.|$)", re.I)


def sample(stack: Stack, most_steps: int = 0) -> np.ndarray:
    """Stored numbers that are not declared missing, from all over the stack, as (step, value) with NaN."""
    # Every month of a year, unless each step costs the decoding of a long chunk.
    most_steps = most_steps or (12 if stack.chunk[0] <= 12 else 4)
    fetch = stack.open()
    steps = np.unique(np.linspace(0, len(stack.steps) - 1, most_steps).astype(int))
    side = max(_SAMPLE_SIDE, stack.chunk[2])
    windows = list(stack.grid.whole.tiles(max(_SAMPLE_SIDE**2 // side, 1), side))
    parts: list[np.ndarray] = []
    found = blank = 0
    for index in np.random.default_rng(0).permutation(len(windows)):
        stored = np.stack([fetch(int(step), 1, windows[index]).ravel() for step in steps])
        stored = stored[:, :: 7 if stored.shape[1] > 10_000 else 1]
        stored = np.where(stack.packing.valid(stored), stored, np.nan)
        known = np.isfinite(stored) & (stored != 0)
        only_zeros = not known.any() and (stored == 0).any()
        blank += only_zeros
        if known.any() or not parts or (only_zeros and blank <= _MOST_BLANK_WINDOWS):
            parts.append(stored)
            found += known.sum()
        if found >= _SAMPLE_SIZE and len(parts) >= 16:
            break
    return np.concatenate(parts, axis=1)


def measured(stored: np.ndarray) -> np.ndarray:
    """Without the fill values that a file failed to declare."""
    values = stored[np.isfinite(stored)]
    values = values[(np.abs(values) < 1e9) & ~np.isin(values, USUAL_FILLS)]
    for end in (np.min, np.max):
        if values.size:
            rest = values[values != end(values)]
            if 0 < rest.size < 0.8 * values.size and np.abs(rest - end(values)).min() > 50:
                values = rest
    return values


def typical(stack: Stack, stored: np.ndarray) -> float:
    """The median of a sample in the file's own unit; NaN if it has none."""
    values = measured(stored)
    return float(np.median(values)) * stack.packing.scale + stack.packing.offset if values.size else np.nan


def stated_unit(stack: Stack, units: str) -> str:
    """The unit that the user or else the file gives; empty if neither does."""
    unit = units or unit_of(stack.unit)
    if unit is None:
        message = tr(
            "{title} has the unit “{unit}”, so it is not a temperature. Choose a temperature with VARIABLE "
            "or, if the tag is wrong, set UNITS."
        )
        raise UserError(message.format(title=stack.title, unit=stack.unit))
    return unit


def to_celsius(packing: Packing, unit: str, kind: str, zero_fill: bool = False) -> Packing:
    """The packing that gives °C, and takes nothing outside the range of temperatures as valid."""
    scale, offset = packing.scale, packing.offset
    if unit in RAW_UNITS and not packing.scaled:
        scale, offset = RAW_UNITS[unit].scale, RAW_UNITS[unit].offset
    factor, shift = _TO_CELSIUS.get(unit, _TO_CELSIUS["K"])
    scale, offset = scale * factor, offset * factor + (0 if kind == CHANGE else shift)
    low, high = sorted((limit - offset) / scale for limit in (COLDEST, HOTTEST))
    fills = (*packing.fills, 0) if zero_fill else packing.fills
    low, high = max(low, packing.low), min(high, packing.high)
    if packing.dtype.kind != "f":  # whole limits spare numpy from converting every number
        limits = np.iinfo(packing.dtype)
        low, high = int(np.ceil(max(low, limits.min))), int(np.floor(min(high, limits.max)))
    return replace(packing, scale=scale, offset=offset, fills=fills, low=low, high=high)


def celsius_values(stored: np.ndarray, celsius: Packing, clear: np.ndarray | None = None) -> np.ndarray:
    """Float32 °C, with NaN where there is none or where `clear` is false."""
    valid = celsius.valid(stored) if clear is None else celsius.valid(stored) & clear
    values = np.where(valid, stored, np.float32(np.nan)).astype("f4", copy=False)
    return values * np.float32(celsius.scale) + np.float32(celsius.offset)


def _contradiction(stack: Stack, unit: str, stored: np.ndarray) -> UserError:
    names = {"K": "K", "C": "°C", "F": "°F", "landsat": tr("Landsat's raw numbers"), "modis": tr("MODIS's raw numbers")}
    message = tr(
        "{title} holds values of about {value:.5g}, which are not temperatures in {unit}. Set UNITS to the "
        "true unit or to Landsat's or MODIS's raw numbers. For other scaled numbers, set SCALE and OFFSET too."
    )
    return UserError(message.format(title=stack.title, value=typical(stack, stored), unit=names[unit]))


def check_any_temperature(stack: Stack, unit: str, celsius: Packing, stored: np.ndarray) -> None:
    """Refuse a sample (step, value) that has values but hardly a temperature among them."""
    values = measured(stored)
    if values.size and celsius.valid(values).mean() < 0.02:
        raise _contradiction(stack, unit, stored)


def check_each_step(stack: Stack, unit: str, celsius: Packing, stored: np.ndarray, surface: bool, polar: bool) -> None:
    """Refuse a sample (step, value) in which some map contradicts the unit. A few outliers do not."""
    valid = celsius.valid(stored)
    stray = np.isfinite(stored) & ~valid
    for step in np.flatnonzero(stray.sum(1) > valid.sum(1)):
        values = measured(stored[step])
        if np.unique(values).size > 2 and celsius.valid(values).mean() < 0.5:
            raise _contradiction(stack, unit, stored[step])
    values = celsius_values(stored, celsius)
    coldest, hottest = COLDEST if polar else _COLDEST_MAP, _HOTTEST_SURFACE if surface else HOTTEST_AIR
    extreme = (values > hottest) | (values < coldest)
    wrong = extreme.sum(1) > np.maximum(valid.sum(1) / 2, valid.sum(1).max() / 10)
    if wrong.any():
        raise _contradiction(stack, unit, stored[wrong])


def refuse_named_fahrenheit(stack: Stack) -> None:
    """For a file without a unit. Cool weather in °F passes for warm weather in °C."""
    if _FAHRENHEIT.search(stack.title):
        message = tr("{title} states no unit, and its name suggests Fahrenheit. Set UNITS.")
        raise UserError(message.format(title=stack.title))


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


def refuse_index(stack: Stack, stored: np.ndarray, steps: Sequence[Step]) -> None:
    """Refuse a sample (step, value) without a unit that stays within about ±1. A cold series may pass through that."""
    sizes = (np.abs(measured(values) * stack.packing.scale + stack.packing.offset) for values in stored)
    usual = [(np.quantile(each, _INDEX_PART), np.median(each), step) for each, step in zip(sizes, steps) if each.size]
    suspect = [step for largest, _, step in usual if largest <= _LARGEST_INDEX]
    cold = [step for largest, middle, step in usual if largest > _LARGEST_INDEX and middle < _NEAR_FREEZING]
    cold_season = {(month + shift - 1) % 12 + 1 for step in cold for month in step.months for shift in (-1, 0, 1)}
    if any(cold_season.isdisjoint(step.months) for step in suspect):
        message = tr(
            "{title} states no unit, and has a map with values between about −1 and 1, like reflectance, albedo or a "
            "vegetation index. Choose a layer of temperatures or, if these are temperatures, set UNITS."
        )
        raise UserError(message.format(title=stack.title))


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
