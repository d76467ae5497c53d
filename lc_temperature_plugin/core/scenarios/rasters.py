"""The maps of a result: effects with their intervals, evidence and its hatching, and the land as it would be."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..cover.builtin import LEAST_MAPPED
from ..cover.layer import Cover, create_cover
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..geometry.edges import Edges, between_grids, coverage, cut_into_tiles, expanded, inside
from ..geometry.multipolygons import OUTLINE_TILE, outlines
from ..models.model import Model
from ..models.support import SUPPORTED
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import RasterWriter, create_raster, open_raster, read_raw
from ..rasters.grid import Grid, Window
from ..text import tr
from .amounts import Flows
from .overlay import Overlay
from .regions import MARGIN, UNCHANGED, find_regions, in_cells

HATCHING_COLUMNS = {"period": str, "support": int}
PIXEL_TILE = 512  # pixels along a side
MOST_FILLED_PIXELS = 64_000_000  # pixels: a larger map holds only the tiles that polygons touch
SCATTER = (0.5698402910, 0.7548776662)  # steps down and across that spread pixels evenly (the R2 sequence)


@dataclass(frozen=True)
class EffectFiles:
    """Staged paths (see `outputs`). None skips a file."""

    effect: PathLike | None = None
    lower: PathLike | None = None
    upper: PathLike | None = None
    support: PathLike | None = None

    @property
    def has_interval(self) -> bool:
        return bool(self.lower or self.upper)


class EffectMaps(NamedTuple):
    window: Window  # of the model's grid
    effect: np.ndarray  # (period, row, column)
    half_width: np.ndarray | float
    support: np.ndarray | None  # (period, row, column)


def model_metadata(model: Model, kind: str, as_measured: bool = False) -> dict[str, str]:
    """What every layer that comes from a model says about itself."""
    entries = {"KIND": kind, "QUANTITY": model.quantity, "METHOD": model.method, "WARNING": model.diagnostics.veto}
    entries["VIEW"] = "as measured" if as_measured else "ground"
    return {key: value for key, value in entries.items() if value}


class EffectWriter:
    def __init__(self, rasters: dict[int, RasterWriter], support: RasterWriter | None, extent: Window) -> None:
        self._rasters, self._support, self._extent = rasters, support, extent
        self.limit = 0.0  # the largest effect so far, in size

    def write(self, maps: EffectMaps) -> None:
        row, column, _, _ = maps.window.within(self._extent)
        self.limit = float(np.fmax.reduce(np.abs(maps.effect), None, initial=self.limit))
        for side, raster in self._rasters.items():
            raster.write(maps.effect + side * maps.half_width if side else maps.effect, row, column)
        if self._support is not None and maps.support is not None:
            self._support.write(maps.support, row, column)


@contextmanager
def create_effect_rasters(
    files: EffectFiles,
    model: Model,
    extent: Window,
    periods: Sequence[str] = (),
    unit: str = "°C",
    as_measured: bool = False,
) -> Iterator[EffectWriter]:
    """Rasters on a window of the model's grid, with a band for each of the model's periods or of `periods`."""
    grid, bands = model.grid.part(extent), periods or model.periods
    kinds = {0: (files.effect, "effect"), -1: (files.lower, "lower bound"), 1: (files.upper, "upper bound")}
    with ExitStack() as stack:
        rasters, support = {}, None
        for side, (path, kind) in kinds.items():
            if path:
                metadata = model_metadata(model, kind, as_measured)
                rasters[side] = stack.enter_context(create_raster(path, grid, bands, metadata, unit=unit))
        if files.support:
            tags = model_metadata(model, "support")
            support = stack.enter_context(create_raster(files.support, grid, bands, tags, dtype="u1", nodata=UNCHANGED))
        writer = EffectWriter(rasters, support, extent)
        yield writer
        for raster in rasters.values():
            raster.dataset.SetMetadataItem("SCALE", repr(writer.limit))


class Hatching(NamedTuple):
    rows: list[dict[str, object]]  # with HATCHING_COLUMNS
    polygons: list[bytes]  # WKB in the raster's CRS


def hatching_of(support: PathLike, progress: Progress = SILENT) -> Hatching:
    """From a raster of support with a band for each period."""
    dataset, found = open_raster(support), Hatching([], [])
    grid = Grid.of(dataset)
    for band in map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1)):
        for tile in grid.whole.tiles(OUTLINE_TILE, OUTLINE_TILE):
            levels = read_raw(band, tile)
            for level, polygon in outlines(levels, levels < SUPPORTED, grid.part(tile), progress):
                found.rows.append({"period": band.GetDescription(), "support": level})
                found.polygons.append(bytes(polygon.ExportToWkb()))
    return found


def write_land_cover(path: PathLike, overlay: Overlay, baseline: CoverMap, extent: Window, progress: Progress) -> None:
    """The baseline within `extent` of the model's grid, with the pixels that polygons mostly cover converted.

    Those get their new class's lowest code. The others keep their own, although a class may have several.
    """
    legend = overlay.model.legend
    window = baseline.grid.covering(overlay.model.grid.part(extent))
    grid = baseline.grid.part(window)
    touched = cut_into_tiles(between_grids(overlay.faces.edges, overlay.model.grid, grid), PIXEL_TILE, progress)
    touched = {tile.clipped(grid.whole): edges for tile, edges in touched.items()}
    small = window.height * window.width <= MOST_FILLED_PIXELS
    tiles = [tile for tile in (grid.whole.tiles(PIXEL_TILE, PIXEL_TILE) if small else touched) if not tile.empty]
    dtype, nodata = ("u1", 255) if min(legend.by_code) >= 0 and max(legend.by_code) < 255 else ("i4", -(2**31))
    lowest = np.array([*(land_class.codes[0] for land_class in legend.classes), nodata], dtype)
    shown = set(lowest.tolist())
    with create_raster(path, grid, [tr("Land cover")], {}, dtype=dtype, nodata=nodata) as raster:
        for tile in progress.each(tiles):
            part = Window(tile.row + window.row, tile.column + window.column, tile.height, tile.width)
            before = largest_class(baseline, part)
            after = before.copy()
            if tile in touched:
                _convert(after, touched[tile], tile, overlay.amounts.flows)
            codes = lowest[after]
            if not baseline.is_stack and len(legend.by_code) > len(legend):
                kept = (after == before) & (before >= 0)
                codes[kept] = baseline.read(part)[kept]
                shown.update(np.unique(codes).tolist())
            raster.write(codes[None], tile.row, tile.column)
        entries = [[code, each.name, each.colour] for each in legend.classes for code in each.codes if code in shown]
        raster.dataset.SetMetadataItem("CLASSES", json.dumps(entries))


def largest_class(baseline: CoverMap, window: Window) -> np.ndarray:
    """(row, column) of the baseline's own pixels: an index in the legend, or -1 where nothing is mapped."""
    if not baseline.is_stack:
        return baseline.read_classes(window)
    shares = baseline.read_shares(window)
    return np.where(shares.any(-1), shares.argmax(-1), -1)


def _convert(classes: np.ndarray, edges: Edges, tile: Window, flows: Flows) -> None:
    """A pixel that the faces mostly cover goes with the one that has most of it."""
    runs = coverage(edges, tile)
    by_coverage = np.argsort(runs.coverage, kind="stable")
    run, step = expanded(runs.length[by_coverage])
    run = by_coverage[run]
    places, faces = runs.row[run] * tile.width + runs.column[run] + step, np.zeros(classes.size, np.intp)
    faces[places] = runs.shape[run]  # of repeated places, the last counts
    places = np.flatnonzero((np.bincount(places, runs.coverage[run], classes.size) > 0.5) & (classes.ravel() >= 0))
    rows, columns = np.divmod(places, tile.width)
    chance = ((rows + tile.row) * SCATTER[0] + (columns + tile.column) * SCATTER[1]) % 1
    pixel, flow = flows.of(faces[places], classes[rows, columns])
    before = np.cumsum(flows.part) - flows.part
    passed = before[flow] - before[flow[np.searchsorted(pixel, pixel)]]
    chosen = (passed <= chance[pixel]) & (chance[pixel] < passed + flows.part[flow])
    classes[rows[pixel[chosen]], columns[pixel[chosen]]] = flows.new[flow[chosen]]


def write_cover_change(
    path: PathLike, overlay: Overlay, baseline: CoverMap, extent: Window, reach: int, progress: Progress
) -> None:
    """The exact change in shares, as a cover layer on `extent` of the model's grid, within `reach` of the polygons."""
    model, change = overlay.model, overlay.change
    regions = find_regions(change, reach + MARGIN, extent)
    with create_cover(path, model.grid.part(extent), model.legend, True) as writer:
        for done, (window, cells) in enumerate(regions):
            shares, _, mapped = shares_on(baseline, model.grid, window, progress.step(done, len(regions)))
            shares[mapped < LEAST_MAPPED] = np.nan
            cells = cells[inside(change.rows[cells], change.columns[cells], window)]
            own = in_cells(change, cells)
            difference = shares * 0 + np.moveaxis(own.placed((own.after - own.before).T, window), 0, -1)
            writer.write(Cover(shares, difference, mapped), *window.within(extent)[:2])
