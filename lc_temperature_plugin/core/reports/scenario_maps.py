"""Maps of what plans do, with their polygons, a legend and a scale bar."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from .. import palette
from ..cover.maps import CoverMap
from ..geometry.edges import Edges
from ..models.model import Model
from ..models.support import EXTRAPOLATED, NO_EVIDENCE
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import open_raster
from ..rasters.grid import Grid, Window
from ..rasters.resample import nearest_onto
from ..scenarios.apply import map_overlay
from ..scenarios.overlay import Overlay
from ..scenarios.rasters import EffectFiles, largest_class
from ..scenarios.regions import cell_support
from ..text import tr
from .brief import MOST_NAMES
from .figures import DIVERGING, NO_DATA, WIDTH, label, new_figure, symmetric_limit

LARGEST_PICTURE = 900  # values along a side
MOST_PIXELS = 40_000_000  # of a baseline that is shown
MOST_CLASSES, MOST_PALE_CLASSES = 24, 9  # in a legend
PALE, DULL = 0.3, 0.35  # the strength and saturation of the classes' colours beneath an effect
CONTEXT = 0.12  # the margin around it, as a part of the view
MOST_OUTLINES = 1000  # of polygons: more would hide the map
LARGE_POLYGON = 0.12  # of the map's height
LEGEND_COLUMNS = 4
TALLEST, GAP, TITLE_ROOM, BAR_ROOM = 5.6, 0.15, 0.35, 1.2  # inches
OUTLINE = "#202020"
HATCH = "////"
FADING_RAMP = LinearSegmentedColormap.from_list(
    "fading",
    [to_rgba(colour, alpha / 255) for colour, alpha in zip(palette.EFFECT_COLOURS, palette.EFFECT_OPACITY)],
    255,
)


class EffectMap(NamedTuple):
    title: str
    overlay: Overlay
    extent: Window  # of the model's grid
    values: np.ndarray  # (row, column), perhaps thinned
    period: int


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


def shared_limit(maps: Sequence[EffectMap]) -> float:
    """The end of a colour scale that suits them all, in °C."""
    return palette.scale_limit(symmetric_limit(np.concatenate([each.values.ravel() for each in maps])))


def effect_figure(maps: Sequence[EffectMap], baseline: CoverMap | None = None, limit: float | None = None) -> Any:
    """Panels on one colour scale, which all show the same area. A `baseline` lies pale beneath the effect."""
    limit, columns = limit or shared_limit(maps), min(len(maps), 2)
    model, view = maps[0].overlay.model, _union([each.extent for each in maps])
    view = view.grown(round(CONTEXT * max(view[2:]))).clipped(model.grid.whole.grown(1)) if baseline else view
    land = _land_picture(baseline, model, view) if baseline else None
    below = 0.2 + 0.22 * -(-(3 + len(land[1]) if land else 1) // LEGEND_COLUMNS)
    figure, panels = _panels(model.grid, view, len(maps), columns, BAR_ROOM, below)
    marks: dict[str, Any] = {}
    for axes, each in zip(panels, maps):
        if land:
            axes.imshow(land[0], extent=_sides(view), interpolation="nearest")
        image = axes.imshow(
            each.values,
            FADING_RAMP if land else DIVERGING,
            vmin=-limit,
            vmax=limit,
            extent=_sides(each.extent),
            interpolation="nearest",
        )
        marks.update(_mark_support(axes, each))
        _finish(axes, model.grid, view, each.overlay.edges, each.title, DIVERGING(0.5))
    corner = panels[columns - 1].get_position()
    bar = figure.colorbar(image, figure.add_axes([corner.x1 + 0.015, corner.y0, 0.018, corner.height]))
    bar.set_label(tr("Change in °C") + (f"\n({label(model.quantity, 60)})" if model.quantity else ""))
    if any(_outlined(each.overlay.edges) for each in maps):
        marks = {tr("Polygons"): Line2D([], [], color=OUTLINE, label=tr("Polygons")), **marks}
    _legend_below(figure, [*marks.values(), *(land[1] if land else [])])
    return figure


def name_polygons(axes: Any, edges: Edges, names: Sequence[str]) -> None:
    """Write each polygon's name in its middle or, if it is small, above it. Only the first few can be read."""
    style = {
        "textcoords": "offset points",
        "ha": "center",
        "fontsize": 9,
        "path_effects": [withStroke(linewidth=2.5, foreground="white")],
    }
    view = abs(np.subtract(*axes.get_ylim()))
    for shape, name in [each for each in enumerate(names) if each[1]][:MOST_NAMES]:
        if (corners := edges.start[:, edges.shape == shape]).size:
            (top, left), (bottom, right) = corners.min(1), corners.max(1)
            row = (top + bottom) / 2 if bottom - top > LARGE_POLYGON * view else top
            axes.annotate(label(name), ((left + right) / 2, row), (0, 3), zorder=6, **style)


def _land_picture(
    baseline: CoverMap, model: Model, view: Window, pale: bool = True
) -> tuple[np.ndarray, list[Any]] | None:
    """The baseline in its class colours on a view of the model's grid, and its legend. None for a very large map."""
    classes, shown = model.legend.classes, model.grid.part(view)
    window = baseline.grid.covering(shown)
    if window.empty or window.height * window.width * (len(classes) if baseline.is_stack else 1) > MOST_PIXELS:
        return None
    step = -(-max(window.height, window.width) // LARGEST_PICTURE)
    found = np.vstack(
        [largest_class(baseline, strip)[::step, ::step] for strip in window.tiles(step * 128, window.width)]
    )
    scale = LARGEST_PICTURE / max(view[2:])
    pixels = shown.resized(*(max(round(side * scale), 1) for side in view[2:]))
    found = nearest_onto(found.astype("i2"), baseline.grid.part(window).resized(*found.shape), pixels, -1)
    counts = np.bincount(found[found >= 0], minlength=len(classes))
    listed = np.sort(np.argsort(-counts)[: min(np.count_nonzero(counts), MOST_PALE_CLASSES if pale else MOST_CLASSES)])
    colours = to_rgba_array([*(each.colour for each in classes), "white"])[:, :3].astype("f4")
    if pale:  # and dull, or red roofs would pass for warming
        colours = 1 - PALE * (1 - DULL * colours - (1 - DULL) * colours.mean(1, keepdims=True))
    return colours[found], [Patch(facecolor=colours[index], label=label(classes[index].name)) for index in listed]


def baseline_figure(overlay: Overlay, baseline: CoverMap, extent: Window) -> Any:
    """Today's land cover under the polygons; None if that would mean reading a very large map."""
    grid, view = overlay.model.grid, _union([extent])
    if not (land := _land_picture(baseline, overlay.model, view, pale=False)):
        return None
    figure, (axes,) = _panels(grid, view, 1, 1, 0, 0.2 + 0.22 * -(-len(land[1]) // LEGEND_COLUMNS))
    axes.imshow(land[0], extent=_sides(view), interpolation="nearest")
    _finish(axes, grid, view, overlay.edges, tr("Land cover today"), "white")
    _legend_below(figure, land[1])
    return figure


def _panels(grid: Grid, view: Window, count: int, columns: int, right: float, below: float) -> tuple[Any, list[Any]]:
    """A figure with centred panels in the view's true shape, and so many inches free to the right and below."""
    cell_height, cell_width = grid.part(view).cell_size
    shape = view.height * cell_height / (view.width * cell_width)
    width = min((WIDTH - right) / columns - GAP, TALLEST / (columns**0.5 * shape))
    height, rows = width * shape, -(-count // columns)
    figure = new_figure(rows * (height + TITLE_ROOM) + below, constrained=False)
    left, size = (WIDTH - right - columns * (width + GAP) + GAP) / 2, np.tile(figure.get_size_inches(), 2)
    places = (divmod(index, columns) for index in range(count))
    corners = (
        (left + column * (width + GAP), below + (rows - 1 - row) * (height + TITLE_ROOM)) for row, column in places
    )
    return figure, [figure.add_axes((*corner, width, height) / size) for corner in corners]


def _legend_below(figure: Any, handles: list[Any]) -> None:
    if handles:
        figure.legend(handles=handles, loc="lower center", ncol=LEGEND_COLUMNS, frameon=False, fontsize=9)


def _outlined(edges: Edges) -> bool:
    return bool(np.count_nonzero(np.bincount(edges.shape)) <= MOST_OUTLINES)


def _union(windows: Sequence[Window]) -> Window:
    """A view of all the windows that is not too narrow to read."""
    top, left, height, width = Window.enclosing(windows)
    down, across = max(width // 3 - height, 0) // 2, max(height // 2 - width, 0) // 2
    return Window(top - down, left - across, height + 2 * down, width + 2 * across)


def _sides(window: Window) -> tuple[int, int, int, int]:
    return window.column, window.column + window.width, window.row + window.height, window.row


def _finish(axes: Any, grid: Grid, view: Window, edges: Edges, title: str, background: Any) -> None:
    if _outlined(edges):
        gaps = np.full_like(edges.start, np.nan)
        axes.plot(*np.stack([edges.start, edges.end, gaps], -1).reshape(2, -1)[::-1], color=OUTLINE, linewidth=0.9)
    left, right, bottom, top = _sides(view)
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="auto")
    axes.set_facecolor(background)
    axes.set_title(label(title, 48), fontsize=11)
    _scale_bar(axes, view.width * grid.part(view).cell_size[1])


def _scale_bar(axes: Any, width: float) -> None:
    """`width` is the map's, in metres at its centre."""
    decade = 10 ** math.floor(math.log10(width / 3))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= width / 3)
    text = (
        tr("{length:g} km").format(length=length / 1000) if length >= 1000 else tr("{length:g} m").format(length=length)
    )
    style = {"transform": axes.transAxes, "zorder": 5}
    axes.add_patch(Rectangle((0.04, 0.03), length / width, 0.012, facecolor="black", edgecolor="white", **style))
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    axes.text(0.04 + length / width / 2, 0.055, text, ha="center", va="bottom", fontsize=9, bbox=box, **style)


def _mark_support(axes: Any, effect: EffectMap) -> dict[str, Any]:
    """Hatch extrapolated cells, and fill those without a number. Returns the legend's entries."""
    change, extent, shape = effect.overlay.change, effect.extent, effect.values.shape
    levels = cell_support(change, effect.overlay.support_levels[effect.period])
    rows = (change.rows - extent.row) * shape[0] // extent.height
    columns = (change.columns - extent.column) * shape[1] // extent.width

    def cells(level: int) -> np.ndarray:
        chosen = np.zeros(shape, bool)
        chosen[rows[levels == level], columns[levels == level]] = True
        return chosen

    thinned = shape != (extent.height, extent.width)  # mostly far-apart polygons, with nodata between them
    marks = {
        tr("No number"): (np.isnan(effect.values) & (not thinned), {"facecolor": NO_DATA}),
        tr("No evidence"): (cells(NO_EVIDENCE), {"facecolor": palette.NO_EVIDENCE_COLOUR}),
        tr("Extrapolated"): (cells(EXTRAPOLATED), {"facecolor": "none", "edgecolor": OUTLINE, "hatch": HATCH}),
    }
    entries = {}
    for name, (chosen, style) in marks.items():
        if chosen.any():
            axes.add_artist(PathPatch(_cell_path(chosen, extent), linewidth=0, **style))
            entries[name] = Patch(linewidth=0, label=name, **style)
    return entries


def _cell_path(chosen: np.ndarray, extent: Window) -> Path:
    """One rectangle for each stretch of chosen cells in a row."""
    row, column = np.nonzero(np.diff(chosen, axis=1, prepend=False, append=False))
    top, left, right = row[::2], column[::2], column[1::2]
    corners = np.array([[left, top], [right, top], [right, top + 1], [left, top + 1]]).transpose(2, 0, 1)
    scale = np.array([extent.width, extent.height]) / chosen.shape[::-1]
    return Path.make_compound_path_from_polys(corners * scale + (extent.column, extent.row))
