"""Running sums of temperatures for each month, over one block of cells."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..rasters.grid import Window
from .periods import Months
from .stack import Packing

_FEW_STEPS = 3
_WEIGHT_ROUNDING = 1e-4
_CACHED_VALUES = 2**18  # stay in the processor's cache for three passes


def _masked_sum(stored: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = np.where(valid, stored, stored.dtype.type(0)) if stored.dtype.kind == "f" else stored * valid
    if len(stored) == 1:
        return total[0].astype("f4", copy=False), valid[0].astype("f4")
    return total.sum(0, dtype="f4"), valid.sum(0, dtype="f4")


def _reduce(stored: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's least value (NaN if any is), greatest value (NaN if all are) and sum."""
    lowest, highest, total = (np.empty(stored.shape[1:], dtype) for dtype in (stored.dtype, stored.dtype, "f4"))
    rows = max(_CACHED_VALUES // stored[:, 0].size, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, len(total), rows):
            part = slice(top, top + rows)
            stored[:, part].min(0, out=lowest[part])
            stored[:, part].sum(0, dtype="f4", out=total[part])
            (np.fmax if np.isnan(lowest[part]).any() else np.maximum).reduce(stored[:, part], 0, out=highest[part])
    return lowest, highest, total


def sum_valid(stored: np.ndarray, packing: Packing, clear: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the valid stored numbers along the first axis, and their count, as float32."""
    if clear is not None or len(stored) <= _FEW_STEPS:
        return _masked_sum(stored, packing.valid(stored) if clear is None else packing.valid(stored) & clear)
    if stored.strides[1] < 0:  # numpy is much faster in stored order
        total, count = sum_valid(stored[:, ::-1], packing, None)
        return total[::-1], count[::-1]
    # Most cells are valid at every step or at none, which their extremes show without a mask.
    lowest, highest, total = _reduce(stored)
    complete = (lowest >= packing.low) & (highest <= packing.high)
    for fill in packing.fills:
        if packing.low <= fill <= packing.high:
            complete &= (fill < lowest) | (fill > highest)
    count = complete * np.float32(len(stored))
    if not complete.all():
        incomplete = ~complete
        np.copyto(total, 0, where=incomplete)
        mixed = incomplete & (highest >= packing.low) & (lowest != highest)
        if np.count_nonzero(mixed) > mixed.size / 4:
            return _masked_sum(stored, packing.valid(stored))
        if mixed.any():
            some = stored[:, mixed]
            total[mixed], count[mixed] = _masked_sum(some, packing.valid(some))
    return total, count


class Totals:
    def __init__(self, block: Window) -> None:
        self._block = block
        self.groups: dict[Months, np.ndarray] = {}  # (2, row, column): the weighted sum in °C, and the weight

    def of(self, months: Months) -> np.ndarray:
        if months not in self.groups:
            self.groups[months] = np.zeros((2, self._block.height, self._block.width), "f4")
        return self.groups[months]

    def add(
        self, months: Months, at: Window, stored: np.ndarray, celsius: Packing, weight: float, clear: np.ndarray | None
    ) -> None:
        total, count = sum_valid(stored, celsius, clear)
        total *= np.float32(celsius.scale * weight)
        total += count * np.float32(celsius.offset * weight)
        sums, weights = (each[at.within(self._block).slices] for each in self.of(months))
        sums += total
        weights += count if weight == 1 else count * np.float32(weight)

    def has_gaps(self) -> bool:
        """Whether some cells have fewer of a month's maps than others."""
        return any(
            np.count_nonzero(weights > weights.max() * (1 - _WEIGHT_ROUNDING)) < np.count_nonzero(weights > 0)
            for _, weights in self.groups.values()
        )

    def means(self) -> dict[Months, np.ndarray]:
        """Each month's mean, with NaN in cells that have none. It uses up the totals."""
        groups, self.groups = self.groups, {}
        with np.errstate(invalid="ignore"):
            return {months: sums / weights for months, (sums, weights) in groups.items()}


def period_mean(means: Mapping[Months, np.ndarray], weights: Mapping[Months, float]) -> np.ndarray | float:
    """NaN wherever one of the months is missing."""
    return sum(means.get(months, np.nan) * weight for months, weight in weights.items())
