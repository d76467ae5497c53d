"""Stored numbers as °C, and the checks that keep other numbers from passing as temperatures."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import UserError
from ..text import tr
from .options import CHANGE
from .products import RAW_UNITS
from .quantities import unit_of
from .stack import Packing, Stack

COLDEST, HOTTEST = -95, 90  # °C; beyond these a value is a fill or a fault
_TO_CELSIUS = {"K": (1, -273.15), "C": (1, 0), "F": (5 / 9, -32 * 5 / 9)}
USUAL_FILLS = (0, -99, -999, -9999, -99999, 9999, -32768, -32767, 32767, 65535)
_COLDEST_MAP, HOTTEST_AIR, _HOTTEST_SURFACE = -65, 55, 80  # °C, of a whole map's median
_SAMPLE_SIDE, _SAMPLE_SIZE = 256, 50_000
_MOST_BLANK_WINDOWS = 4  # enough to show a mask of zeros, however large it is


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
    return UserError(
        tr(
            "{title} holds values of about {value:.5g}, which are not temperatures in {unit}. Set UNITS to the "
            "true unit or to Landsat's or MODIS's raw numbers. For other scaled numbers, set SCALE and OFFSET too."
        ).format(title=stack.title, value=typical(stack, stored), unit=names[unit])
    )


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
    extreme = (values > (_HOTTEST_SURFACE if surface else HOTTEST_AIR)) | (
        values < (COLDEST if polar else _COLDEST_MAP)
    )
    wrong = extreme.sum(1) > np.maximum(valid.sum(1) / 2, valid.sum(1).max() / 10)
    if wrong.any():
        raise _contradiction(stack, unit, stored[wrong])
