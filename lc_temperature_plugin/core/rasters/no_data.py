"""Ranges of values that a user declared as nodata, beyond the file's own."""

from __future__ import annotations

import json
from collections.abc import Iterable

import numpy as np

Ranges = tuple[tuple[float, float], ...]  # closed, ascending and apart; values after scale and offset
_MARK = "|nodata="
_LARGEST = 1e300
_PRECISION = 2e-7  # relative: what single precision keeps of a number that was typed


def closed_range(low: float, high: float, with_low: bool = True, with_high: bool = True) -> tuple[float, float]:
    """A range that allows for rounding. NaN stands for no end."""
    low, high = np.nan_to_num(low, nan=-_LARGEST), np.nan_to_num(high, nan=_LARGEST)
    low, high = np.clip((low, high), -_LARGEST, _LARGEST).tolist()
    return low + _slack(low) * (-1 if with_low else 1), high + _slack(high) * (1 if with_high else -1)


def _slack(value: float) -> float:
    return _PRECISION * max(abs(value), 1e-3)


def joined(ranges: Iterable[tuple[float, float]]) -> Ranges:
    result: list[tuple[float, float]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 2 * _slack(low):
            result[-1] = result[-1][0], max(high, result[-1][1])
        elif low <= high:
            result.append((low, high))
    return tuple(result)


def as_stored(ranges: Ranges, scale: float, offset: float) -> Ranges:
    """The same ranges in a band's stored numbers."""
    ends = (sorted((end - offset) / scale for end in each) for each in ranges)
    return joined((low, high) for low, high in ends)


def within(values: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Whether each value lies in one of the ranges, in the shape of `values`."""
    found = np.zeros(values.shape, bool)
    for low, high in np.clip(ranges, -3.4028235e38, 3.4028235e38).tolist():
        found |= (values >= low) & (values <= high)
    return found


def mask_table(ranges: Ranges) -> str:
    """GDAL's look-up table that gives 0 within the ranges and 255 elsewhere."""
    points = []
    for low, high in ranges:
        points += [(low - _slack(low) / 2, 255), (low, 0), (high, 0), (high + _slack(high) / 2, 255)]
    return ",".join(f"{value!r}:{level}" for value, level in points) or "0:255"


def with_ranges(source: str, ranges: Ranges) -> str:
    """A source that `open_georeferenced` reads without those values."""
    return source + _MARK + json.dumps(ranges) if ranges else source


def split_ranges(source: str) -> tuple[str, Ranges]:
    """The inverse of `with_ranges`."""
    plain, _, ranges = source.partition(_MARK)
    return plain, tuple((low, high) for low, high in json.loads(ranges or "[]"))
