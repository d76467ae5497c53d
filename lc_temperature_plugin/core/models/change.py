"""A land-cover change on a model's grid."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.edges import inside
from ..rasters.grid import Window


class Conversions(NamedTuple):
    """Land that turns from one class into another: four arrays of equal length."""

    cell: np.ndarray  # index into the change's cells
    old: np.ndarray  # class index
    new: np.ndarray  # class index
    amount: np.ndarray  # part of the cell's mapped land


@dataclass(frozen=True)
class Change:
    """Cells, their class shares, and what is converted in them.

    A cell may be listed more than once, to try alternatives: entries are evaluated independently.
    """

    rows: np.ndarray  # (cell,)
    columns: np.ndarray
    before: np.ndarray  # (cell, class)
    conversions: Conversions
    rounding: np.ndarray | None = None  # (cell, class): added to `after`, to make it exactly what a layer stored
    # (cell, class): the change in shares over the footprint around each cell. None: its surroundings change alike.
    blurred: np.ndarray | None = None

    @classmethod
    def single(
        cls, rows: np.ndarray, columns: np.ndarray, before: np.ndarray, old: int, new: int, amount: np.ndarray
    ) -> Change:
        """One conversion in every cell."""
        count = len(rows)
        conversions = Conversions(np.arange(count), np.full(count, old), np.full(count, new), amount)
        return cls(rows, columns, before, conversions)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def after(self) -> np.ndarray:
        cell, old, new, amount = self.conversions
        start, size = cell.astype(np.intp) * self.before.shape[1], self.before.size
        moved = np.bincount(start + new, amount, size) - np.bincount(start + old, amount, size)
        after = self.before + moved.reshape(self.before.shape)
        return after if self.rounding is None else after + self.rounding

    @cached_property
    def footprint_amounts(self) -> np.ndarray:
        """(3, conversion): its amount over the footprint, and the net change there in its old and its new class."""
        cell, old, new, amount = self.conversions
        if self.blurred is None:
            net, classes = self.after - self.before, self.before.shape[1]
            # Two polygons in one cell make one conversion.
            _, same = np.unique((cell.astype(np.int64) * classes + old) * classes + new, return_inverse=True)
            amount = np.bincount(same, amount)[same]
        else:
            net, gains = self.blurred, self.blurred.clip(0)
            amount = (-net[cell, old]).clip(0) * gains[cell, new] / np.maximum(gains.sum(1), 1e-12)[cell]
        return np.stack([amount, np.abs(net[cell, old]), np.abs(net[cell, new])])

    def per_cell(self, values: np.ndarray) -> np.ndarray:
        """The sum in each cell of one value for each conversion."""
        return np.bincount(self.conversions.cell, values, len(self))

    def placed(self, values: np.ndarray, window: Window, elsewhere: float = 0) -> np.ndarray:
        """Values (..., cell) as maps (..., row, column) of `window`. Cells outside it are left out."""
        kept = inside(self.rows, self.columns, window)
        maps = np.full((*values.shape[:-1], window.height, window.width), elsewhere, values.dtype)
        maps[..., self.rows[kept] - window.row, self.columns[kept] - window.column] = values[..., kept]
        return maps

    def only(self, keep: np.ndarray) -> Change:
        """The same cells with only the conversions where `keep` is true."""
        rounding = None if self.rounding is None else self.rounding * (self.per_cell(~keep) == 0)[:, None]
        return replace(self, conversions=Conversions(*(column[keep] for column in self.conversions)), rounding=rounding)
