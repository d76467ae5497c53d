"""The land as a scenario would leave it."""

from __future__ import annotations

import json

import numpy as np

from ..cover.builtin import LEAST_MAPPED
from ..cover.layer import Cover, create_cover
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..geometry.edges import Edges, coverage, cut_into_tiles, expanded, inside
from ..geometry.placing import between_grids
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import create_raster
from ..rasters.grid import Window
from ..text import tr
from .amounts import Amounts
from .overlay import Overlay
from .regions import MARGIN, entries_of, find_regions, regrouped

TILE = 512  # pixels along a side
LARGEST_FILLED = 64_000_000  # pixels: a larger map holds only the tiles that polygons touch
SCATTER = (0.5698402910, 0.7548776662)  # steps down and across that spread pixels evenly (the R2 sequence)


def write_land_cover(path: PathLike, overlay: Overlay, baseline: CoverMap, extent: Window, progress: Progress) -> None:
    """The baseline within `extent` of the model's grid, with the pixels that polygons mostly cover converted.

    Those get their new class's lowest code. The others keep their own, although a class may have several.
    """
    legend = overlay.model.legend
    window = baseline.grid.covering(overlay.model.grid.part(extent))
    grid = baseline.grid.part(window)
    touched = cut_into_tiles(between_grids(overlay.edges, overlay.model.grid, grid), TILE, progress)
    touched = {tile.clipped(grid.whole): edges for tile, edges in touched.items()}
    small = window.height * window.width <= LARGEST_FILLED
    tiles = [tile for tile in (grid.whole.tiles(TILE, TILE) if small else touched) if not tile.empty]
    dtype, nodata = ("u1", 255) if min(legend.by_code) >= 0 and max(legend.by_code) < 255 else ("i4", -(2**31))
    lowest = np.array([*(land_class.codes[0] for land_class in legend.classes), nodata], dtype)
    shown = set(lowest.tolist())
    with create_raster(path, grid, [tr("Land cover")], {}, dtype=dtype, nodata=nodata) as raster:
        for tile in progress.each(tiles):
            part = Window(tile.row + window.row, tile.column + window.column, tile.height, tile.width)
            before = largest_class(baseline, part)
            after = before.copy()
            if tile in touched:
                _convert(after, touched[tile], tile, overlay.amounts)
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


def _convert(classes: np.ndarray, edges: Edges, tile: Window, amounts: Amounts) -> None:
    runs = coverage(edges, tile)
    run, step = expanded(runs.length * (np.abs(runs.coverage) > 0.5))
    rows, columns = runs.row[run], runs.column[run] + step
    polygon, present = runs.shape[run], classes[rows, columns]
    chance = ((rows + tile.row) * SCATTER[0] + (columns + tile.column) * SCATTER[1]) % 1
    slot = (chance[:, None] >= amounts.part.cumsum(1)[polygon]).sum(1)
    chosen = (present >= 0) & amounts.sources[polygon, present] & (slot < amounts.part.shape[1])
    classes[rows[chosen], columns[chosen]] = amounts.new[polygon[chosen], slot[chosen]]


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
            own = regrouped(change, entries_of(change.conversions.cell, cells)[0])
            difference = shares * 0 + np.moveaxis(own.placed((own.after - own.before).T, window), 0, -1)
            writer.write(Cover(shares, difference, mapped), *window.within(extent)[:2])
