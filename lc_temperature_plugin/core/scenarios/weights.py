"""Counts, such as people: their sums in a model's cells, and where they are unknown."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Union

import numpy as np

from ..climate.quantities import unit_of
from ..cover.layer import is_cover_layer
from ..cover.maps import CoverMap
from ..cover.naming import file_labels, names_in
from ..cover.words import kinds_of
from ..errors import UserError
from ..geometry.edges import Edges, between_grids, coverage, inside
from ..geometry.grid_overlap import area_sums
from ..models.change import Change
from ..models.model import Model
from ..models.response import CellEffects
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.georeference import Raster, open_georeferenced, with_ranges
from ..rasters.grid import Grid, Window, require_overlap
from ..text import rounded_count, tr
from .value_rasters import (
    Parameters,
    ValueRaster,
    as_declared,
    bands_text,
    chosen_bands,
    least_doubted,
    read_sum,
    unit_of_bands,
)
from .value_units import EACH, SCORE, Unit

BLOCK = 1024  # pixels along a side
SAMPLES = 512  # pixels along a side that show where a raster's values end
UNBROKEN = 0.8  # of its outline: a raster that gives all land a value lacks only the water
MOST_UNKNOWN = 0.05  # of an effect: the faint edge of its spill-over may land where the weights are not known
WEIGHTS = Parameters("WEIGHTS", "WEIGHTS_UNIT", "WEIGHTS_BANDS")
_HEIGHT_UNITS = ("m", "meter")  # not "metre", which GDAL gives any raster with a vertical CRS


class Counts(NamedTuple):
    """Maps of a window of the model's grid."""

    window: Window
    values: np.ndarray
    occupied: np.ndarray  # the km² of each cell that have a count above zero
    areas: np.ndarray  # the km² of each cell
    outside: np.ndarray  # the part of each cell that lies beyond the raster's edge
    blank: np.ndarray  # whether a cell lies in a margin of nodata, which may be sea or land

    def weighted(self, model: Model, effects: CellEffects, change: Change, period: int, land: np.ndarray) -> np.ndarray:
        """The estimate (component, cell) of each changed cell's effect, times the counts where it lands.

        A cell's effect is that of its km² of mapped `land`. Only so much of the cell spills over, and only the counts
        that fit on it feel the rest: all of them where the counts' own pixels show a coast.
        """
        at = change.rows - self.window.row, change.columns - self.window.column
        direct = effects.direct * (land / np.maximum(self.occupied[at], land.clip(1e-30)))
        spillover = None if effects.spillover is None else effects.spillover * (land / self.areas[at])
        return model.summed(CellEffects(direct, spillover), change, period, (self.values, self.window))

    def unknown_effect(self, model: Model, effects: CellEffects, change: Change, period: int) -> np.ndarray:
        """(2, cell): the size of each changed cell's effect that lands on unknown counts, and of all its effect.

        A cell that changes is land, so its count is unknown if it is blank. Blank cells around it may be sea.
        """
        sizes = CellEffects(*(np.abs(each) for each in effects.values if each is not None))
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
    """A raster of them. Any thread may use it."""

    source: str
    title: str
    bands: tuple[int, ...]  # that are added up
    grid: Grid
    model_grid: Grid
    unit: Unit
    least_fill: float
    ids: Parameters

    @property
    def reading(self) -> str:
        """How it is read, in a sentence."""
        size, (total, _) = math.sqrt(math.prod(self.grid.cell_size)), self.total
        each = tr("in each pixel of {size:,.0f} m").format(size=size)
        text = tr("{name}: read {unit}.").format(name=self.title, unit=self.unit.text(each))
        added = tr("That is about {total} in the model's area.").format(total=rounded_count(total))
        return text if self.unit.key == SCORE else f"{text} {added}"

    @cached_property
    def total(self) -> tuple[float, float]:
        """The sum over the model's area, from an even sample, and the km² of it that the raster covers."""
        window, step, values = self._sample
        rows, columns = (np.arange(span.start, span.stop, step) for span in window.slices)
        places = self.model_grid.locate(self.grid, *np.meshgrid(rows + 0.5, columns + 0.5, indexing="ij"))
        pixels = inside(*places, self.model_grid.whole) * (window.height * window.width / values.size)
        areas = self.grid.areas_at(rows, columns)
        counts = np.nan_to_num(values) * (areas / self.unit.km2 if self.unit.km2 else 1)
        return float((pixels * counts).sum()), float((pixels * areas).sum())

    def around(self, window: Window, reach: int) -> Counts:
        """The counts in `window` and within `reach` of it."""
        window = window.grown(reach)
        cells, raster = self.model_grid.part(window), open_georeferenced(self.source)
        counts, covered, valued, occupied = np.zeros((4, window.height, window.width))
        for block in self.grid.covering(cells).tiles(BLOCK, BLOCK):
            values = read_sum(raster, self.bands, block, self.ids, self.least_fill)
            density = np.nan_to_num(values) / (self.unit.km2 or self.grid.cell_areas(block))
            sums, on_block = area_sums(self.grid.part(block), cells, [density, np.isfinite(values), density > 0])
            counts += sums[0]
            valued += sums[1]
            occupied += sums[2]
            covered += on_block
        # No more can be asked of a raster than that it covers the model's area.
        outside, modelled = np.zeros_like(covered), window.clipped(self.model_grid.whole).within(window).slices
        outside[modelled] = (1 - covered[modelled]).clip(0, 1)
        blank = (valued <= 0) & (covered > 0)
        if blank.any():
            rows, columns = np.nonzero(blank)
            blank[blank] = self._in_margin(*self.grid.locate(cells, rows + 0.5, columns + 0.5))
        return Counts(window, counts, occupied, cells.cell_areas(), outside, blank)

    def within(self, edges: Edges, count: int, progress: Progress) -> np.ndarray:
        """The exact count in each of `count` shapes, whose edges are in the model's cells."""
        raster, totals = open_georeferenced(self.source), np.zeros(count)
        edges = between_grids(edges, self.model_grid, self.grid)
        for block in edges.window().clipped(self.grid.whole).tiles(2 * BLOCK, 2 * BLOCK):
            values = np.nan_to_num(read_sum(raster, self.bands, block, self.ids))
            values = values * self.grid.cell_areas(block) / self.unit.km2 if self.unit.km2 else values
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
        values = [read_sum(raster, self.bands, line, self.ids)[:, ::step] for line in lines]
        return _Sample(window, step, np.vstack(values))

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


WeightSource = Union[PathLike, ValueRaster, Weights]


def open_weights(given: WeightSource, model_grid: Grid, baseline: CoverMap, ids: Parameters = WEIGHTS) -> Weights:
    """A raster of counts or densities on any grid."""
    if isinstance(given, Weights):
        return given
    declared = as_declared(given)
    raster = open_georeferenced(declared.source)
    require_overlap(model_grid, raster.grid, "MODEL", ids.raster)
    if declared.unit != SCORE:
        _refuse_other_layers(raster, baseline, ids.raster)
    bands = chosen_bands(raster, declared.bands, ids)
    unit, source = unit_of_bands(raster, bands, declared.unit, EACH, ids), with_ranges(raster.source, raster.no_data)
    return Weights(
        source, bands_text(raster, bands), bands, raster.grid, model_grid, unit, least_doubted(declared.unit), ids
    )


def _refuse_other_layers(raster: Raster, baseline: CoverMap, parameter: str) -> None:
    """Land cover, temperatures and elevation stand beside the population in a dialog's list."""
    band = raster.dataset.GetRasterBand(1)
    unit, land = band.GetUnitType(), set().union(*map(kinds_of, names_in(file_labels(raster, band)).values()))
    is_baseline = raster.source == baseline.source and raster.dataset.RasterCount == 1
    if is_baseline or len(land) > 1 or is_cover_layer(raster.dataset):
        message = tr("{parameter} is a land-cover map. Choose a raster of counts, such as the people in each pixel.")
    elif unit_of(unit) in ("C", "K") or unit.lower() in _HEIGHT_UNITS:
        message = tr("{parameter} holds values in {unit}. Choose a raster of counts, such as the people in each pixel.")
    else:
        return
    raise UserError(message.format(parameter=parameter, unit=unit))
