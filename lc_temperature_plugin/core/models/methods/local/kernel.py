"""Where a cell's effect is measured: a point-spread function, convolved with a kernel of spill-over."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ....climate.quantities import Quantity
from ....rasters.convolution import convolve
from ...data import TrainingData
from ...sensor import LEAST_STEEPNESS
from . import tuning

# A kernel's parameters. Lengths are in cells, by the geometric mean of a cell's sides.
BLUR = 0  # the point-spread function's standard deviation
SHIFT = slice(1, 3)  # its centre, down and across
DRIFT = slice(3, 5)  # each bell's centre, in its reaches
ODDS = slice(5, None)  # for each of REACHES: what goes into a bell that wide, for each part that stays
WIDE = slice(-2, None)  # those of them that weather can hide
_LEAST_BLUR = 0.001  # cells
_NONE = 1e-6  # odds that count as zero
_NUDGE = 0.01  # of a prior's standard deviation, for derivatives


@dataclass(frozen=True)
class Instrument:
    """What is known of the measurements before any fit."""

    cell: float  # metres
    stretch: float  # a cell's height over `cell`
    footprint: float | None  # metres
    is_sensor: bool  # blur and shift are the instrument's; otherwise they may be the wind's
    is_air: bool
    resolves_cells: bool = True  # whether a curve in a cell's own shares can be learned
    least_reach: float = 0.0  # cells: a narrower bell could not be told from the sensor's blur
    side: float = math.inf  # cells along a square as large as the measured area
    subdivision: int = 1  # a kernel's arrays have so many cells along each of the instrument's

    @classmethod
    def of(cls, data: TrainingData) -> Instrument:
        height, width = data.grid.cell_size
        cell, quantity = math.sqrt(height * width), Quantity(data.observed.quantity)
        is_sensor, side = data.fine_sensor or quantity.is_surface, math.sqrt(data.observed.known.sum())
        instrument = cls(cell, height / cell, data.observed.footprint, is_sensor, quantity.is_air, not data.fine_sensor)
        return replace(instrument, side=side)

    @property
    def step(self) -> float:
        """The cells to a step, the unit of all reaches."""
        return max(tuning.LEAST_STEP / max(self.cell, tuning.LEAST_CELL), 1)

    @property
    def edge_steepness(self) -> float:
        return max(0 if self.resolves_cells else self.cell / tuning.EDGE_WIDTH, LEAST_STEEPNESS)

    @cached_property
    def prior(self) -> np.ndarray:
        """(4, parameter): the lowest value, the highest, the mean and the standard deviation."""
        cell = max(self.cell, tuning.LEAST_CELL)
        usual = max(tuning.USUAL_BLUR / cell, 1)
        known = (self.footprint or 0) * tuning.FOOTPRINT_BLUR / cell
        shift = (-tuning.MOST_SHIFT * usual, tuning.MOST_SHIFT * usual, 0, usual)
        rows = [(_LEAST_BLUR, max(tuning.MOST_BLUR * usual, 2 * known), known, known / 2 or usual), shift, shift]
        drift = _NONE if self.is_sensor else 3  # no wind moves a surface's temperature
        rows += [(-drift, drift, 0, _NUDGE if self.is_sensor else tuning.DRIFT)] * 2
        for reach, (least, mean, deviation) in zip(
            tuning.REACHES, tuning.AIR_ODDS if self.is_air else tuning.OTHER_ODDS
        ):
            if reach * self.step > self.least_reach:
                rows.append((least, tuning.MOST_ODDS, mean, deviation))
            else:  # held at its least, but not known to be so
                rows.append((least, least + _NONE, least, tuning.HIDDEN_ODDS))
        return np.array(rows).T

    @property
    def free(self) -> np.ndarray:
        """The parameters that a fit can move."""
        return np.flatnonzero(self.prior[1] - self.prior[0] > 3 * _NONE)


def _cell_weights(offsets: np.ndarray, deviation: float) -> np.ndarray:
    """A Gaussian blur from one cell's whole width into another's. Without blur, it is linear interpolation."""
    z = (offsets + np.array([[-1], [0], [1]])) / deviation
    weights = (1, -2, 1) @ (z * special.ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    return weights.clip(0) / weights.clip(0).sum()


@dataclass(frozen=True)
class Kernel:
    """Its arrays are square, centred on the cause, and sum to 1."""

    instrument: Instrument
    parameters: np.ndarray
    radii: tuple[int, int]  # of the point-spread function and of the spill-over

    @classmethod
    def of(cls, instrument: Instrument, values: np.ndarray, whole: bool = False) -> Kernel:
        """`whole` leaves room for the bells that have no weight."""
        values = np.clip(values, *instrument.prior[:2])
        blurred = 3 * values[BLUR] + np.abs(values[SHIFT]).max() + 0.5
        reach = max(np.compress((values[ODDS] > _NONE) | whole, tuning.REACHES), default=1) * instrument.step
        spilled = reach * (3 + np.abs(values[DRIFT]).max())
        elongation = max(instrument.stretch, 1 / instrument.stretch)
        radii = np.ceil(elongation * instrument.subdivision * np.array([blurred, spilled]))
        return cls(instrument, values, (int(radii[0]), int(radii[1])))

    @property
    def _sensor_blur(self) -> float:
        """Zero if there is no sensor. Fitted on cells as wide as its footprint, a fine one's loses their width."""
        own_width = 0 if self.instrument.resolves_cells else 12**-0.5
        return math.hypot(self.parameters[BLUR], own_width) if self.instrument.is_sensor else 0.0

    @property
    def needing_evidence(self) -> np.ndarray:
        """The parameters of the bells that weather can pass for: the WIDE ones, and any that the area hardly holds.

        The tail of a sensor's blur needs no evidence, and neither does air.
        """
        reaches = np.multiply(tuning.REACHES, self.instrument.step)
        wide = (reaches >= reaches[WIDE][0]) | (reaches > tuning.WIDE_PART * self.instrument.side)
        tail = np.inf if self.instrument.is_air else tuning.BLURS_TO_A_TAIL * self._sensor_blur
        return ODDS.start + np.flatnonzero(wide & (reaches > tail))

    def beyond_blur(self) -> Kernel:
        """With the sharpest part left to the sensor, if there is one."""
        least_reach = tuning.BLURS_TO_A_REACH * self._sensor_blur
        return Kernel.of(replace(self.instrument, least_reach=least_reach), self.parameters)

    def nudged(self) -> Iterator[tuple[Kernel, Kernel, float]]:
        """For each parameter: the kernel with a little more of it, the same with none more, and how much more."""
        whole = Kernel.of(self.instrument, self.parameters, whole=True)
        for index, step in enumerate(np.diag(_NUDGE * self.instrument.prior[3])):
            start = self if index < ODDS.start else whole
            yield replace(start, parameters=self.parameters + step), start, float(step[index])

    @property
    def penalty(self) -> float:
        """Minus the log of its prior density, up to a constant."""
        _, _, mean, deviation = self.instrument.prior
        return float((((self.parameters - mean) / deviation) ** 2).sum() / 2)

    @property
    def weights(self) -> np.ndarray:
        """The part of an effect that goes into each bell."""
        return self.parameters[ODDS] / (1 + self.parameters[ODDS].sum())

    @property
    def reach(self) -> float:
        """The spill-over's standard deviation along an axis."""
        return math.sqrt(np.average(np.square(tuning.REACHES), weights=self.weights + 1e-12)) * self.instrument.step

    @property
    def doubt(self) -> np.ndarray:
        """The priors' standard deviations for stating errors.

        Most places have no wide spill-over, and weak data cannot exclude one. So a wide bell's size is in doubt in
        proportion to what the data hints of it, and to the next narrower bell, whose tail it may be.
        """
        deviation = self.instrument.prior[3].copy()
        hinted = tuning.DOUBT_PER_ODDS * self.parameters[WIDE].clip(0).sum()
        tail = tuning.TAIL_DOUBT * self.parameters[WIDE.start - 1]
        deviation[WIDE] = np.minimum(deviation[WIDE], np.linalg.norm([tuning.LEAST_DOUBT, hinted, tail]))
        return deviation

    @property
    def unlocated(self) -> bool:
        """Whether the effect is found as far from its cause as the fit can look: by reach, blur or shift."""
        values, bounds = np.abs(self.parameters[: SHIFT.stop]), self.instrument.prior[1, : SHIFT.stop]
        return bool(self.weights[-1] > tuning.UNLOCATED or (values > 0.99 * bounds).any())

    def _bell(self, radius: int, deviation: float, centre: np.ndarray) -> np.ndarray:
        offsets, stretch, split = np.arange(-radius, radius + 1), self.instrument.stretch, self.instrument.subdivision
        # Fitted on wide cells, a bell is narrower by their width.
        down, across = (
            _cell_weights(offsets - at * scale, math.sqrt((deviation * scale) ** 2 + (split**2 - 1) / 12))
            for at, scale in zip(centre, (split / stretch, split * stretch))
        )
        return np.outer(down, across)

    @cached_property
    def point_spread(self) -> np.ndarray:
        return self._bell(self.radii[0], self.parameters[BLUR], self.parameters[SHIFT])

    @cached_property
    def spillover(self) -> np.ndarray:
        """With the part that stays in its cell."""
        radius, reaches = self.radii[1], np.multiply(tuning.REACHES, self.instrument.step)
        bells = np.array([self._bell(radius, reach, reach * self.parameters[DRIFT]) for reach in reaches])
        values = np.tensordot(self.weights, bells, 1)
        values[radius, radius] += 1 - self.weights.sum()
        return values

    @cached_property
    def measured(self) -> np.ndarray:
        return convolve(np.pad(self.spillover, 2 * self.radii[0]), self.point_spread)

    @property
    def ground(self) -> np.ndarray:
        return self.spillover if self.instrument.is_sensor else self.measured
