"""Counts, such as people, summed into a model's cells, and where they are not known."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cover.maps import CoverMap
from ..geometry.edges import Edges, coverage
from ..geometry.grid_overlap import area_sums
from ..geometry.placing import between_grids
from ..models.change import Change
from ..models.model import Model
from ..models.response import CellEffects
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.georeference import open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.no_data import with_ranges
from ..text import tr
from .area_labels import density_area, labels_of_raster
from .weight_values import read_weights, refuse_other_layers, require_counts

BLOCK = 1024  # pixels along a side
SAMPLES = 512  # pixels along a side that show where a raster's values end
UNBROKEN = 0.8  # of its outline: a raster that gives all land a value lacks only the water
MOST_UNKNOWN = 0.05  # of an effect: the faint edge of its spill-over may land where the weights are not known


class Counts(NamedTuple):
    """Maps of a window of the model's grid."""

    window: Window
    values: np.ndarray
    outside: np.ndarray  # the part of each cell that lies beyond the raster's edge
    blank: np.ndarray  # whether a cell lies in a margin of nodata, which may be sea or land

    def weighted(self, model: Model, effects: CellEffects, change: Change, period: int) -> np.ndarray:
        """The estimate (component, cell) of each changed cell's effect, times the counts where it lands."""
        return model.summed(effects, change, period, (self.values, self.window))

    def unknown_effect(self, model: Model, effects: CellEffects, change: Change, period: int) -> np.ndarray:
        """(2, cell): the size of each changed cell's effect that lands on unknown counts, and of all its effect.

        A cell that changes is land, so its count is unknown if it is blank. Blank cells around it may be sea.
        """
        sizes = CellEffects(
            np.abs(effects.direct[:1]), None if effects.spillover is None else np.abs(effects.spillover[:1])
        )
        whole, outside = (model.summed(sizes, change, period, on) for on in (None, (self.outside, self.window)))
        blank = self.blank[change.rows - self.window.row, change.columns - self.window.column]
        return np.vstack([np.where(blank, whole, outside), whole])


def too_unknown(unknown_effect: np.ndarray) -> np.ndarray:
    """Where a weighted effect cannot be given, from `Counts.unknown_effect` or from sums of it."""
    return unknown_effect[0] > MOST_UNKNOWN * unknown_effect[-1]


class _Sample(NamedTuple):
    """Every `step`-th pixel of the raster's window over the model's area."""

    window: Window
    step: int
    values: np.ndarray


@dataclass(frozen=True)
class Weights:
    """A raster's first band. Any thread may use it."""

    source: str
    grid: Grid
    model_grid: Grid
    density_area: float | None  # the km² that a value is a number for; None: its pixel
    name: str  # of its parameter

    def around(self, window: Window, reach: int) -> Counts:
        """The counts in `window` and within `reach` of it."""
        window = window.grown(reach)
        cells, raster = self.model_grid.part(window), open_georeferenced(self.source)
        counts, covered, valued = np.zeros((3, window.height, window.width))
        for block in self.grid.covering(cells).tiles(BLOCK, BLOCK):
            values = read_weights(raster, block)
            require_counts(raster, block, values, lambda: self._sample.values, self.name)
            density = np.nan_to_num(values) / (self.density_area or self.grid.cell_areas(block))
            sums, on_block = area_sums(self.grid.part(block), cells, [density, np.isfinite(values)])
            counts += sums[0]
            valued += sums[1]
            covered += on_block
        # No more can be asked of a raster than that it covers the model's area.
        outside, modelled = np.zeros_like(covered), window.clipped(self.model_grid.whole).within(window).slices
        outside[modelled] = (1 - covered[modelled]).clip(0, 1)
        blank = (valued <= 0) & (covered > 0)
        if blank.any():
            rows, columns = np.nonzero(blank)
            blank[blank] = self._in_margin(*self.grid.locate(cells, rows + 0.5, columns + 0.5))
        return Counts(window, counts, outside, blank)

    def within(self, edges: Edges, count: int, progress: Progress) -> np.ndarray:
        """The exact count in each of `count` shapes, whose edges are in the model's cells."""
        raster, totals = open_georeferenced(self.source), np.zeros(count)
        edges = between_grids(edges, self.model_grid, self.grid)
        for block in edges.window().clipped(self.grid.whole).tiles(2 * BLOCK, 2 * BLOCK):
            values = np.nan_to_num(read_weights(raster, block))
            values = values * self.grid.cell_areas(block) / self.density_area if self.density_area else values
            running = np.pad(np.cumsum(values, 1, "f8"), [(0, 0), (1, 0)])
            for batch in edges.batches():
                progress.check()
                runs = coverage(batch, block)
                sums = running[runs.row, runs.column + runs.length] - running[runs.row, runs.column]
                totals += np.bincount(runs.shape, sums * runs.coverage, count)
        return totals

    def _in_margin(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        (window, step, _), margin = self._sample, self._margin
        places = zip((rows - window.row, columns - window.column), margin.shape)
        return margin[tuple(np.nan_to_num(at // step).clip(0, size - 1).astype(np.intp) for at, size in places)]

    @cached_property
    def _sample(self) -> _Sample:
        raster, window = open_georeferenced(self.source), self.grid.covering(self.model_grid)
        step = -(-max(window.height, window.width) // SAMPLES)
        lines = (window._replace(row=window.row + row, height=1) for row in range(0, window.height, step))
        return _Sample(window, step, np.vstack([read_weights(raster, line)[:, ::step] for line in lines]))

    @cached_property
    def _margin(self) -> np.ndarray:
        """Whether each sampled pixel lies beyond the values, as after clipping to a city.

        Nodata between values means nobody. So does all the nodata around scattered values without a zero.
        """
        valued = np.isfinite(self._sample.values)
        enclosed, values = _between(valued) | _between(valued.T).T, self._sample.values[valued]
        settlements_only = values.all() and len(values) < UNBROKEN * np.count_nonzero(enclosed)
        return ~(enclosed | settlements_only)


def _between(marked: np.ndarray) -> np.ndarray:
    """From the first to the last marked place in each column."""
    return np.logical_or.accumulate(marked) & np.logical_or.accumulate(marked[::-1])[::-1]


def open_weights(source: PathLike, model_grid: Grid, baseline: CoverMap, name: str = "WEIGHTS") -> Weights:
    """A raster of counts or densities on any grid. `name` is its parameter's, for messages."""
    raster = open_georeferenced(source)
    require_overlap(model_grid, raster.grid, "MODEL", name)
    refuse_other_layers(raster, baseline, name)
    refusal = tr(
        "{name} seems to hold densities (“{label}”), but does not say for what area. End its file's name with "
        "_per_km2 or _per_ha or, if it holds a count for each pixel, with _per_pixel."
    )
    km2 = density_area(labels_of_raster(raster), refusal.replace("{name}", name))
    return Weights(with_ranges(raster.source, raster.no_data), raster.grid, model_grid, km2, name)
