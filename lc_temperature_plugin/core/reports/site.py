"""What a map of a site shows, whoever draws it: its frame, its boundary, and the land before and after."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..cover.maps import CoverMap, open_map
from ..geometry.edges import Edges, centres_inside, inside, window_around
from ..models.support import EXTRAPOLATED, NO_EVIDENCE
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import create_raster, open_raster
from ..rasters.earth import spatial_reference, transform_points
from ..rasters.grid import Grid, Window
from ..rasters.resample import nearest_onto
from ..scenarios.apply import map_overlay
from ..scenarios.overlay import Overlay
from ..scenarios.rasters import EffectFiles, largest_class, write_land_cover
from ..scenarios.regions import cell_support
from ..text import tr

LARGEST_PICTURE = 900  # values along a side
MOST_PIXELS = 40_000_000  # of a baseline that is shown
SHAPES = 0.7, 1.0  # a frame's least and greatest height, as a part of its width
CONTEXT = 0.2  # the margin around a site, as a part of its size
NOTICEABLE = 1 / 3  # of the largest effect: land that gets more is in the frame
WIDEST_GAP = 5  # pixels: narrower gaps between polygons are inside the site
MOST_OUTLINED, MOST_PARTS = 0.04, 300  # a boundary over more of the pixels, or in more parts, would hide the map
MOST_NAMES, MOST_NAMED_PARTS = 20, 3
APART = 0.04  # of the frame's height: closer parts of a project share one label
LETTER = 0.06  # of the frame's height: a line of a name, whose letters are half as wide
LARGE_SITE = 0.25  # of the frame's height: it can hold its name
_NO_CLASS = -(2**31)


class EffectMap(NamedTuple):
    title: str
    overlay: Overlay
    extent: Window  # of the model's grid
    values: np.ndarray  # (row, column), perhaps thinned
    period: int

    def beyond_evidence(self) -> dict[int, np.ndarray]:
        """For each level of support that is marked, where it is among `values`."""
        change, extent, shape = self.overlay.change, self.extent, self.values.shape
        levels = cell_support(change, self.overlay.support_levels[self.period])
        rows = (change.rows - extent.row) * shape[0] // extent.height
        columns = (change.columns - extent.column) * shape[1] // extent.width
        marked = {level: np.zeros(shape, bool) for level in (NO_EVIDENCE, EXTRAPOLATED)}
        for level, chosen in marked.items():
            chosen[rows[levels == level], columns[levels == level]] = True
        return marked


class Name(NamedTuple):
    text: str
    row: float  # of the model's grid
    column: float


class SiteMap(NamedTuple):
    effect: EffectMap
    view: Window  # of the model's grid
    pixels: Grid  # of the view
    boundary: np.ndarray  # (row, column) of `pixels`: see `site_pixels`
    land: tuple[np.ndarray, ...]  # before and after, as `classes_in` gives them; none for a very large map
    names: list[Name]

    @property
    def shape(self) -> float:
        return shape_of(self.effect.overlay.model.grid, self.view)

    @property
    def title(self) -> str:
        """Of the effect, whose cells may be far larger than the plan's polygons."""
        metres = float(f"{sum(self.effect.overlay.model.grid.cell_size) / 2:.2g}")
        return self.effect.title or tr("Effect, in cells of {metres:,.10g} m").format(metres=metres)

    @property
    def classes(self) -> list[int]:
        """Those that are shown, the commonest first."""
        counts = np.bincount(np.ravel(self.land).astype(int) + 1)[1:]
        return list(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist())


def read_effect(title: str, overlay: Overlay, path: PathLike, period: int) -> EffectMap:
    """One band of the raster that was written for `overlay`, in °C."""
    dataset = open_raster(path)
    grid = Grid.of(dataset)
    step = -(-max(grid.height, grid.width) // LARGEST_PICTURE)
    band = dataset.GetRasterBand(period + 1)
    values = band.ReadAsArray(buf_xsize=-(-grid.width // step), buf_ysize=-(-grid.height // step))
    row, column = (round(float(at)) for at in overlay.model.grid.to_cells(*grid.to_map(0, 0)))
    return EffectMap(title, overlay, Window(row, column, grid.height, grid.width), values, period)


def mapped_effect(title: str, overlay: Overlay, period: int, progress: Progress) -> EffectMap:
    """Of an overlay whose raster is not among the outputs."""
    with tempfile.TemporaryDirectory() as folder:
        map_overlay(overlay, EffectFiles(path := f"{folder}/effect.tif"), False, None, progress)
        return read_effect(title, overlay, path, period)


def site_map(
    effect: EffectMap,
    baseline: CoverMap,
    progress: Progress = SILENT,
    names: Sequence[Name] = (),
    view: Window | None = None,
) -> SiteMap:
    """`view` is of the model's grid. Without it, all the polygons are framed."""
    overlay, view = effect.overlay, view or frame([effect])
    pixels, before = pixels_of(overlay.model.grid, view), classes_in(baseline, overlay.model.grid, view)
    progress.check()
    land = () if before is None else (before, _converted(before, pixels, overlay, view, progress.unreported))
    return SiteMap(effect, view, pixels, site_pixels(overlay.edges, view, pixels), land, list(names))


def frame(maps: Sequence[EffectMap]) -> Window:
    """A view of the polygons' cells and of the land that they noticeably affect."""
    windows = []
    for each in maps:
        windows.append(window_around(each.overlay.change.rows, each.overlay.change.columns))
        size = np.nan_to_num(np.abs(each.values))
        if size.any():
            steps = np.divide(each.extent[2:], size.shape)
            found = np.argwhere(size > NOTICEABLE * size.max()) * steps + each.extent[:2]
            windows.append(window_around(*found.T))
    return with_context(Window.enclosing(windows), maps[0].overlay.model.grid)


def with_context(site: Window, grid: Grid) -> Window:
    cell_height, cell_width = grid.part(site).cell_size
    shape = float(np.clip(shape_of(grid, site), *SHAPES))
    metres = (1 + 2 * CONTEXT) * max(site.width * cell_width, site.height * cell_height / shape)
    down = max(round((shape * metres / cell_height - site.height) / 2), 0)
    across = max(round((metres / cell_width - site.width) / 2), 0)
    return Window(site.row - down, site.column - across, site.height + 2 * down, site.width + 2 * across)


def shape_of(grid: Grid, view: Window) -> float:
    """Its true height, as a part of its width."""
    cell_height, cell_width = grid.part(view).cell_size
    return view.height * cell_height / (view.width * cell_width)


def pixels_of(grid: Grid, view: Window) -> Grid:
    scale = LARGEST_PICTURE / max(view[2:])
    return grid.part(view).resized(*(max(round(side * scale), 1) for side in view[2:]))


def site_pixels(edges: Edges, view: Window, pixels: Grid) -> np.ndarray:
    """(row, column): the polygons' land, whose edge is the boundary. All false if that is too dense."""
    scale = np.array([[pixels.height / view.height], [pixels.width / view.width]])
    edges = edges.moved(-np.array([[view.row], [view.column]])).scaled(scale)
    site = np.zeros((pixels.height, pixels.width), bool)
    for batch in edges.batches():
        site |= centres_inside(batch, pixels.whole)
    corners = edges.start[:, inside(edges.start[0], edges.start[1], pixels.whole)].astype(int)
    small = ~ndimage.maximum_filter(site, 3)[tuple(corners)]  # polygons that hold no pixel's centre
    site[tuple(corners[:, small])] = True
    site = ndimage.minimum_filter(ndimage.maximum_filter(site, WIDEST_GAP), WIDEST_GAP)
    length, parts = np.mean(site & ~ndimage.minimum_filter(site, 3)), ndimage.label(site)[1]
    return site & (length <= MOST_OUTLINED and parts <= MOST_PARTS)


def classes_in(baseline: CoverMap, grid: Grid, view: Window) -> np.ndarray | None:
    """(row, column) of `pixels_of` the view: an index in the legend, or -1. None for a very large map."""
    window = baseline.grid.covering(grid.part(view))
    depth = len(baseline.legend or ()) if baseline.is_stack else 1
    if window.empty or window.height * window.width * depth > MOST_PIXELS:
        return None
    step = -(-max(window.height, window.width) // LARGEST_PICTURE)
    strips = window.tiles(step * 128, window.width)
    found = np.vstack([largest_class(baseline, strip)[::step, ::step] for strip in strips])
    return nearest_onto(found.astype("i2"), baseline.grid.part(window).resized(*found.shape), pixels_of(grid, view), -1)


def _converted(before: np.ndarray, pixels: Grid, overlay: Overlay, view: Window, progress: Progress) -> np.ndarray:
    """The picture is converted as a map would be, so a house shows even if it is smaller than the map's pixels."""
    legend = overlay.model.legend
    codes = np.array([*(each.codes[0] for each in legend.classes), _NO_CLASS], "i4")
    with tempfile.TemporaryDirectory() as folder:
        paths = f"{folder}/before.tif", f"{folder}/after.tif"
        with create_raster(paths[0], pixels, [""], dtype="i4", nodata=_NO_CLASS) as raster:
            raster.write(codes[before][None])
        write_land_cover(paths[1], overlay, open_map(paths[0], 1, legend), view, progress)
        stored = open_raster(paths[1]).ReadAsArray()
    found, places = np.unique(stored, return_inverse=True)
    return np.array([legend.by_code.get(code, -1) for code in found.tolist()], "i2")[places].reshape(stored.shape)


def placed_names(edges: Edges, names: Sequence[str], height: float) -> list[Name]:
    """The first few names, in the middle of their shapes' parts or, if those are small in a view of `height`, above.

    One that would cover another goes below its part. If that is taken too, it is left out. Largest parts come first.
    """
    parts = [
        (rank, name, corners)
        for shape, name in [each for each in enumerate(names) if each[1]][:MOST_NAMES]
        for rank, corners in enumerate(_largest_parts(edges.take(np.flatnonzero(edges.shape == shape)), height))
    ]
    placed: list[Name] = []
    for _, name, corners in sorted(parts, key=lambda part: part[0]):
        (top, left), (bottom, right) = corners.min(1), corners.max(1)
        rows = (top + bottom) / 2 if bottom - top > LARGE_SITE * height else top, bottom + LETTER * height
        places = [Name(name, row, (left + right) / 2) for row in rows]
        placed += [place for place in places if not any(_overlap(place, other, height) for other in placed)][:1]
    return placed


def _overlap(one: Name, other: Name, height: float) -> bool:
    half_widths = (len(one.text) + len(other.text)) * LETTER * height / 4
    return abs(one.row - other.row) < LETTER * height and abs(one.column - other.column) < half_widths


def _largest_parts(edges: Edges, height: float) -> list[np.ndarray]:
    """The corners (2, corner) of a few groups of rings, each of which looks like one place in a view of `height`."""
    if not len(edges.shape):
        return []
    step = APART * max(height, np.ptp(edges.start, axis=1).max())
    edges = edges.densified(step)
    squares = tuple(((edges.start - edges.start.min(1, keepdims=True)) // step).astype(int))
    touched = np.zeros(np.max(squares, 1) + 1, bool)
    touched[squares] = True
    part = ndimage.label(ndimage.binary_fill_holes(touched), np.ones((3, 3)))[0][squares] - 1
    areas = np.abs(edges._replace(shape=part).areas())
    return [edges.start[:, part == each] for each in np.argsort(-areas)[:MOST_NAMED_PARTS]]


def north_in(grid: Grid, view: Window) -> float:
    """The angle in radians by which true north lies clockwise from up, in the middle of the view."""
    row, column = view.row + view.height / 2, view.column + view.width / 2
    degrees = spatial_reference("EPSG:4326").ExportToWkt()
    _, latitude = transform_points(grid.wkt, degrees, *grid.to_map(row + np.r_[0, -0.5, 0], column + np.r_[0, 0, 0.5]))
    up, right = (latitude[1:] - latitude[0]) / grid.part(view).cell_size
    return math.atan2(right, up)
