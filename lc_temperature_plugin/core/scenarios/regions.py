"""Windows that hold all of a change's effect and little else, so that cost follows the polygons and not the map."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry.edges import expanded, inside, window_around
from ..models.change import Change, Conversions
from ..models.footprint import blur_radius, blurred
from ..rasters.grid import Window

LARGEST, LARGEST_IN_REACHES = 256, 12  # cells along a side: more for a wide kernel, whose margins are worked out twice
MARGIN = 1  # cells that outputs show beyond the effect's reach
OVERHEAD = 48 * 48  # cells that cost as much as starting another window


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
