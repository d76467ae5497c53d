"""The shapes that effects are built from: patterns over space, and curves over a class's share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

CURVES = 6  # the straight line, four ever finer curves, and a steep start
MARGIN = 0.15  # of the data's extent: room for the waves to slope at its edge
WAVE_BANDS = (0, 3, 8, 16, 28, 45, 68)  # waves that share a prior size, by rank
BANDS = len(WAVE_BANDS) + 2


def share_basis(share: np.ndarray) -> np.ndarray:
    """(curve, ...): the share itself, then curves that vanish at 0 and 1 and have slopes of about 1."""
    t, arch = 2 * share - 1, share * (1 - share)
    return np.stack([
        share,
        3**0.5 * arch,
        5**0.5 * arch * t,
        7**0.5 / 4 * arch * (5 * t * t - 1),
        3 / 4 * arch * t * (7 * t * t - 3),
        0.5 * (np.expm1(-16 * share) / np.expm1(-16.0) - share),
    ])  # fmt: skip


@dataclass(frozen=True)
class SpatialBasis:
    """A constant, two gradients, and cosine waves from broad to fine, over a box of cells."""

    box: np.ndarray  # first row, first column, last row, last column
    waves: np.ndarray  # (wave, 2): half-periods down and across

    @classmethod
    def over(cls, rows: np.ndarray, columns: np.ndarray, count: int, shortest: float = 0) -> SpatialBasis:
        """Up to `count` patterns, with half-periods of at least `shortest` cells."""
        box = np.array([rows.min(), columns.min(), rows.max(), columns.max()])
        waves = np.indices((count, count)).reshape(2, -1).T[1:]
        frequency = np.hypot(*(waves / (box[2:] - box[:2] + 1)).T)
        order = np.argsort(frequency, kind="stable")[: count - 3]
        return cls(box, waves[order[frequency[order] * shortest <= 1 + 2 * MARGIN]])

    def __len__(self) -> int:
        return len(self.waves) + 3

    @property
    def side(self) -> float:
        """The box's longer side in cells."""
        return float((self.box[2:] - self.box[:2]).max() + 1)

    @property
    def bands(self) -> np.ndarray:
        """Each pattern's band: 0 for the constant, 1 for the gradients, then upwards."""
        return np.concatenate([[0, 1, 1], 1 + np.searchsorted(WAVE_BANDS, np.arange(len(self.waves)), "right")])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(cell, pattern). Beyond the box, patterns keep their value at its edge."""
        values = np.ones((len(rows), len(self)), "f4")
        for axis, position in enumerate((rows, columns)):
            first, last = self.box[axis], self.box[axis + 2]
            distinct, index = np.unique(np.clip(position, first, last), return_inverse=True)
            along = (distinct - first + 0.5) / (last - first + 1)
            table = np.ones((len(distinct), len(self)), "f4")
            table[:, 1 + axis] = 12**0.5 * (along - 0.5) * (last - first + 1) / self.side
            angle = np.pi * (along[:, None] + MARGIN) / (1 + 2 * MARGIN) * self.waves[:, axis]
            table[:, 3:] = np.cos(angle) * np.where(self.waves[:, axis] > 0, 2**0.5, 1)
            values *= table[index]
        return values
