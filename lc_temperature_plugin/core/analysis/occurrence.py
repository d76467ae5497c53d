"""How often each change occurs in a region of a cover layer, and a sample of the region's cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from osgeo import gdal, ogr

from ..cover.layer import CoverLayer, cover_on
from ..geometry.multipolygons import polygons_in
from ..geometry.shapes import clean_shapes
from ..models.model import Model
from ..models.support_gathering import event_masks
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors, read_raw
from ..rasters.earth import transform_wkb
from ..rasters.grid import Grid, Window, spatial_reference
from ..scenarios.polygons import Scenario
from ..text import tr
from .marginal_effects import Cells

SAMPLE = 250_000  # cells
TILE = 256


@dataclass(frozen=True)
class Occurrence:
    """Classes are the model's."""

    count: int  # cells with land cover
    events: np.ndarray  # (from, to): cells in which one shrank and the other grew, or both occur nearby
    cells: Cells  # the sample, at the only or the earlier date
    features: np.ndarray  # (cell, class): its differences in shares for two dates, its shares for one


def find_occurrence(
    model: Model, cover: CoverLayer, merging: np.ndarray, region: Scenario | None, progress: Progress
) -> Occurrence:
    """Of the model's cells whose centre lies in the region. `merging` comes from `merging_matrix`."""
    classes, window = len(model.legend), model.grid.covering(cover.grid)
    outline = None if region is None else _Outline(region, model.grid)
    window = window if outline is None else window.clipped(outline.window)
    generator, chance = np.random.default_rng(0), SAMPLE / max(window.height * window.width, 1)
    count, events = 0, np.zeros((classes, classes), int)
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, classes), "f4"), np.zeros((0, classes), "f4"))]
    tiles = list(window.tiles(TILE, TILE))
    for index, tile in enumerate(tiles):
        progress.update(index / len(tiles))
        inner = tile.within(tile.grown(1)).slices
        shares, change, _ = cover_on(cover, model.grid.part(tile.grown(1)))
        shares, change = shares @ merging[:, :-1], None if change is None else change @ merging[:, :-1]
        inside = shares[inner].sum(-1) > 0.5  # mapped, and mostly in the model's classes
        if outline is not None:
            inside &= outline.holds(tile)
        first, second = (mask[inner][inside].astype("f4") for mask in event_masks(shares, change))
        count, events = count + len(first), events + (first.T @ second).astype(int)
        kept = inside & (generator.random(inside.shape) < chance)
        features = shares if change is None else change
        rows, columns = np.nonzero(kept)
        parts.append((rows + tile.row, columns + tile.column, shares[inner][kept], features[inner][kept]))
    np.fill_diagonal(events, 0)
    rows, columns, shares, features = map(np.concatenate, zip(*parts))
    return Occurrence(count, events, Cells(rows, columns, shares), features)


class _Outline:
    """A region's polygons, to be drawn on a grid."""

    def __init__(self, region: Scenario, grid: Grid) -> None:
        self.grid, self.window, wkt = grid, Window(0, 0, 0, 0), region.wkt or grid.wkt
        shapes = clean_shapes(region.polygons, region.wkt, grid, SILENT).geometries
        driver = gdal.GetDriverByName("MEM" if int(gdal.VersionInfo()) >= 3_110_000 else "Memory")
        self._source = driver.Create("", 0, 0, 0, gdal.GDT_Unknown)
        self._layer = self._source.CreateLayer("region", spatial_reference(grid.wkt))
        whole = polygons_in(*shapes)
        if whole.IsEmpty():
            return
        left, right, bottom, top = whole.GetEnvelope()
        self.window = grid.covering(Grid((left, right - left, 0, top, 0, bottom - top), 1, 1, wkt))
        for shape in shapes:
            # Short edges keep their course in the grid's CRS.
            shape.Segmentize(max(right - left, top - bottom) / 200)
            feature = ogr.Feature(self._layer.GetLayerDefn())
            feature.SetGeometry(ogr.CreateGeometryFromWkb(transform_wkb(wkt, grid.wkt, bytes(shape.ExportToWkb()))))
            self._layer.CreateFeature(feature)

    def holds(self, window: Window) -> np.ndarray:
        """(row, column): whether each cell's centre is in the region."""
        canvas = gdal.GetDriverByName("MEM").Create("", window.width, window.height)
        self.grid.part(window).apply_to(canvas)
        with gdal_errors(tr("REGIONS cannot be drawn on the model's grid. Check the CRS of each.")):
            gdal.RasterizeLayer(canvas, [1], self._layer, burn_values=[1])
        return read_raw(canvas.GetRasterBand(1), window.within(window)) > 0
