"""What the fit to points learns from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAD_TO_DEVIATION = 1.4826  # for normal values
DENSE = 100.0  # m to the nearest place


@dataclass(frozen=True)
class Places:
    """One period's mean temperature at stations, or on short stretches of a route."""

    values: np.ndarray  # (place,) °C
    positions: np.ndarray  # (place, 2) m
    shares: np.ndarray  # (place, reach, class): the land cover under each bell
    reaches: np.ndarray  # (reach,) m
    variances: np.ndarray  # (place,): of each one's own error, 1 being usual
    levels: np.ndarray  # (place, level): its part in each unknown level or drift
    covariates: np.ndarray  # (place, covariate)
    groups: np.ndarray  # (place,): those of one group are held out together
    membership: np.ndarray | None = None  # (place, ride or group): its part in those that share errors
    mobile: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def columns(self) -> np.ndarray:
        """(place, reach × class + 1): the shares and then the temperature, centred."""
        columns = np.column_stack([self.shares.reshape(len(self), -1), self.values])
        return columns - columns.mean(0)

    @cached_property
    def distances(self) -> np.ndarray:
        return np.hypot(*(along[:, None] - along for along in self.positions.T))

    @cached_property
    def dense(self) -> bool:
        """Whether neighbours are so near that they share errors, as along a ride."""
        return self.mobile or bool(np.median(np.partition(self.distances, 1)[:, 1]) < DENSE)


def robust_deviation(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The standard deviation of normal values, from the median distance to their median. NaN is left out."""
    return MAD_TO_DEVIATION * np.nanmedian(np.abs(values - np.nanmedian(values, axis, keepdims=True)), axis)
