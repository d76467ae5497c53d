"""A change's effect and support on one window, with no number where there is no evidence."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..models.change import Change
from ..models.model import Model
from ..models.response import CellEffects
from ..models.sensor import Sensor
from ..models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED
from ..rasters.convolution import convolve
from ..rasters.grid import Window
from .regions import regrouped

UNCHANGED = 255  # in place of a level of support
LEAST_SUPPORTED = 0.95  # of a cell's change, for the cell to count as within the evidence


@dataclass(frozen=True)
class Patch:
    """`change` lists each cell once, within `reach` of `window`. Its conversions may lack evidence."""

    model: Model
    change: Change
    window: Window
    foreign: np.ndarray | float = 0.0  # (cell,): amounts that change to or from classes that the model lacks
    # For the effect as measured: the shares (row, column, class) before the change, in all the cells of `window` and
    # within the model's `sensor_radius` of it; NaN where unmapped. None gives the effect on the ground.
    surroundings: np.ndarray | None = None

    @property
    def reach(self) -> int:
        return self.model.reach + self.model.sensor_radius(self.surroundings is not None)

    @cached_property
    def known(self) -> Change:
        _, old, new, _ = self.change.conversions
        known = self.change.only(self.model.support.known[old, new])
        return regrouped(known, np.arange(len(known.conversions.cell)))

    def cell_effects(self, period: int, errors: bool, site_loads: bool = False) -> CellEffects | None:
        """Those of the conversions that have evidence, if there are any."""
        return self.model.cell_effects(self.known, period, errors, site_loads) if len(self.known) else None

    def effect(self, effects: CellEffects | None, period: int) -> np.ndarray:
        """Their estimate (component, row, column)."""
        if effects is None:
            return np.zeros((1, self.window.height, self.window.width), "f4")
        sensor = self._sensor(period)
        canvas = self.window.grown(sensor.radius if sensor else 0)
        ground = self.model.landed(effects, self.known, canvas, period, len(effects.direct) > 1)
        return self._measured(ground, sensor, period) if sensor else ground

    def contributions(self, period: int) -> np.ndarray:
        if not len(self.known):
            return np.zeros((len(self.model.legend), self.window.height, self.window.width), "f4")
        sensor = self._sensor(period)
        parts = self.model.contributions(self.known, self.window.grown(sensor.radius if sensor else 0), period)
        if sensor is None:
            return parts
        own_edges = (sensor._replace(edge_effects=edges) for edges in np.diag(sensor.edge_effects))
        return np.vstack([self._measured(part[None], own, period) for part, own in zip(parts, own_edges)])

    def _sensor(self, period: int) -> Sensor | None:
        return None if self.surroundings is None else self.model.responses[period].sensor

    def _measured(self, ground: np.ndarray, sensor: Sensor, period: int) -> np.ndarray:
        """An estimate on `window`, from one on the ground that has a margin of the sensor's radius."""
        known, canvas = self.model.shown(self.known, period), self.window.grown(sensor.radius)
        within = canvas.within(self.window.grown(self.model.sensor_radius())).slices
        before = np.moveaxis(np.asarray(self.surroundings)[within], -1, 0)
        difference = known.placed((known.after - known.before).T.astype("f4"), canvas)
        # Cells out of reach stay exactly zero, free of the transform's rounding.
        touched = ground.any(0) | difference.any(0)
        reached = convolve(touched.astype("f8"), sensor.point_spread != 0) > 0.5
        return np.where(reached, sensor.measured(ground, before, before + difference), 0)

    @property
    def support(self) -> np.ndarray:
        """(period, row, column)"""
        levels = [cell_support(self.change, each.levels(self.change), self.foreign) for each in self.model.supports]
        return self.change.placed(np.array(levels), self.window, UNCHANGED)

    def blank(self, period: int) -> np.ndarray:
        """Cells whose own change has no evidence, and those that nothing but such a change reaches."""
        change, (_, old, new, amount) = self.change, self.change.conversions
        canvas, size = self.window.grown(self.reach), 2 * self.reach + 1
        known = change.placed(change.per_cell(self.model.supports[period].known[old, new]) > 0, canvas)
        blank = change.placed(change.per_cell(amount) + self.foreign > 0, canvas) & ~known
        if blank.any():
            blank |= ndimage.maximum_filter(blank, size) & ~ndimage.maximum_filter(known, size)
        return blank[self.window.within(canvas).slices]


def cell_support(change: Change, levels: np.ndarray, foreign: np.ndarray | float = 0.0) -> np.ndarray:
    """Each cell's level of support, from those of its conversions."""
    amount = change.conversions.amount
    whole = change.per_cell(amount) + foreign
    known, supported = (change.per_cell(amount * (levels >= level)) for level in (EXTRAPOLATED, SUPPORTED))
    cases = [whole == 0, known == 0, supported >= LEAST_SUPPORTED * whole]
    return np.select(cases, [UNCHANGED, NO_EVIDENCE, SUPPORTED], EXTRAPOLATED).astype("u1")
