"""A change's effect and evidence, window by window, so that cost follows the polygons and not the map."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from ..geometry.edges import expanded, inside, window_around
from ..models.change import Change, Conversions
from ..models.footprint import blur_radius, blurred
from ..models.model import Model
from ..models.receivers import Receivers
from ..models.response import CellEffects
from ..models.sensor import Sensor
from ..models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED
from ..rasters.convolution import convolve
from ..rasters.grid import Window

LARGEST, LARGEST_IN_REACHES = 256, 12  # cells along a side: more for a wide kernel, whose margins are worked out twice
MARGIN = 1  # cells that outputs show beyond the effect's reach
OVERHEAD = 48 * 48  # cells that cost as much as starting another window
UNCHANGED = 255  # in place of a level of support
LEAST_SUPPORTED = 0.95  # of a cell's change, for the cell to count as within the evidence


class Region(NamedTuple):
    window: Window
    cells: np.ndarray  # ascending: those of the change that are in the window or reach into it


def find_regions(change: Change, reach: int, limit: Window) -> list[Region]:
    """Windows inside `limit` that do not overlap."""

    def cheapest(cells: np.ndarray, bounds: Window) -> tuple[int, list[Region]]:
        cells = cells[inside(change.rows[cells], change.columns[cells], bounds.grown(reach))]
        if not len(cells):
            return 0, []
        window = window_around(change.rows[cells], change.columns[cells]).grown(reach).clipped(bounds)
        height, width = window.height, window.width
        cost = OVERHEAD + (height + 2 * reach) * (width + 2 * reach)
        fits = max(height, width) <= np.clip(LARGEST_IN_REACHES * reach, LARGEST, 2 * LARGEST)
        if fits and (height * width <= OVERHEAD or len(cells) > height * width / 2):
            return cost, [Region(window, cells)]
        halves = window.tiles(-(-height // 2), width) if height > width else window.tiles(height, -(-width // 2))
        (first_cost, first), (second_cost, second) = (cheapest(cells, half) for half in halves)
        if fits and cost <= first_cost + second_cost:
            return cost, [Region(window, cells)]
        return first_cost + second_cost, first + second

    return cheapest(np.arange(len(change)), limit)[1]


def entries_of(cell_of: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of the ascending `cell_of` that belong to `cells`, and each one's place in `cells`."""
    first = np.searchsorted(cell_of, cells)
    place, step = expanded(np.searchsorted(cell_of, cells, "right") - first)
    return first[place] + step, place


def regrouped(change: Change, conversions: np.ndarray, groups: np.ndarray | None = None) -> Change:
    """A change of only some conversions, with one cell for each of their cells or else for each of their `groups`."""
    cell, old, new, amount = (column[conversions] for column in change.conversions)
    _, first, place = np.unique(cell if groups is None else groups, return_index=True, return_inverse=True)
    cells = cell[first]
    chosen = Conversions(place, old, new, amount)
    rounding, around = (None if values is None else values[cells] for values in (change.rounding, change.blurred))
    return Change(change.rows[cells], change.columns[cells], change.before[cells], chosen, rounding, around)


def in_cells(change: Change, cells: np.ndarray) -> Change:
    """The part of a change in some of its cells. Its conversions are in order of cell."""
    return regrouped(change, entries_of(change.conversions.cell, cells)[0])


def with_footprints(change: Change, blur: np.ndarray) -> Change:
    """A change that lists each cell once, with what it does to the footprint around each of them."""
    if not blur.any() or not len(change):
        return change
    radius, difference = blur_radius(blur), (change.after - change.before).astype("f4")
    around = np.zeros_like(difference)
    for window, cells in find_regions(change, radius, window_around(change.rows, change.columns)):
        canvas, classes = window.grown(radius), np.flatnonzero(difference[cells].any(0))
        rows, columns = change.rows[cells] - canvas.row, change.columns[cells] - canvas.column
        maps = np.zeros((canvas.height, canvas.width, len(classes)), "f4")
        maps[rows, columns] = difference[np.ix_(cells, classes)]
        own = inside(change.rows[cells], change.columns[cells], window)
        around[np.ix_(cells[own], classes)] = blurred(maps, blur)[rows[own], columns[own]]
    return replace(change, blurred=around)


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

    def effect(self, effects: CellEffects | None, period: int, part: Window | None = None) -> np.ndarray:
        """Their estimate (component, row, column) on `window`, or on a `part` of it."""
        sensor, window = self._sensor(period), part or self.window
        if effects is None:
            return np.zeros((1, window.height, window.width), "f4")
        canvas = window.grown(sensor.radius if sensor else 0)
        ground = self.model.landed(effects, self.known, canvas, period, len(effects.direct) > 1)
        return self._measured(ground, sensor, period, window) if sensor else ground

    def sums(
        self, effects: CellEffects | None, period: int, weights: sparse.spmatrix, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Their estimate (component, area), summed with `weights` (area, cell) over some cells of `window`."""
        kernel, areas = self.model.responses[period].kernel, weights.shape[0]
        if effects is None or not len(rows):
            return np.zeros((1, areas))
        part = window_around(rows, columns)
        at = slice(None), rows - part.row, columns - part.column
        if self._sensor(period) or not Receivers.suit(kernel, areas):
            return (weights @ self.effect(effects, period, part)[at].T).T
        maps = np.zeros((areas, part.height, part.width), "f4")
        maps[at] = weights.toarray()
        return Receivers(np.asarray(kernel), maps, part).sums(effects, self.known)

    def contributions(self, period: int) -> np.ndarray:
        if not len(self.known):
            return np.zeros((len(self.model.legend), self.window.height, self.window.width), "f4")
        sensor = self._sensor(period)
        parts = self.model.contributions(self.known, self.window.grown(sensor.radius if sensor else 0), period)
        if sensor is None:
            return parts
        own_edges = (sensor._replace(edge_effects=edges) for edges in np.diag(sensor.edge_effects))
        return np.vstack([self._measured(part[None], own, period, self.window) for part, own in zip(parts, own_edges)])

    def _sensor(self, period: int) -> Sensor | None:
        return None if self.surroundings is None else self.model.responses[period].sensor

    def _measured(self, ground: np.ndarray, sensor: Sensor, period: int, window: Window) -> np.ndarray:
        """An estimate on `window`, from one on the ground that has a margin of the sensor's radius."""
        known, canvas = self.model.shown(self.known, period), window.grown(sensor.radius)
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
