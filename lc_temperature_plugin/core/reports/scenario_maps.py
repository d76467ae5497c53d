"""Maps of what plans do, with the site's boundary, a legend, a scale bar and a north arrow."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from .. import palette
from ..cover.legend import Legend
from ..cover.maps import CoverMap
from ..geometry.edges import Edges
from ..models.support import EXTRAPOLATED, NO_EVIDENCE
from ..rasters.grid import Grid, Window
from ..text import tr
from .figures import DIVERGING, NO_DATA, WIDTH, label, new_figure, symmetric_limit
from .site import (
    EffectMap,
    Name,
    SiteMap,
    classes_in,
    frame,
    north_in,
    pixels_of,
    placed_names,
    shape_of,
    site_pixels,
)

MOST_CLASSES, MOST_PALE_CLASSES = 20, 9  # in a legend
PALE, DULL = 0.3, 0.35  # the strength and saturation of the classes' colours beneath an effect
LEGEND_COLUMNS = 4
ONE_LINE, ENTRY_ROOM = 100, 8  # characters of a legend, and of the colour and the gap beside each label
TALLEST, GAP, TITLE_ROOM, BAR_ROOM = 5.6, 0.15, 0.35, 1.2  # inches
OUTLINE = "#202020"
HATCH = "////"
FADING_RAMP = LinearSegmentedColormap.from_list(
    "fading",
    [to_rgba(colour, alpha / 255) for colour, alpha in zip(palette.EFFECT_COLOURS, palette.EFFECT_OPACITY)],
    255,
)
_HALO = [withStroke(linewidth=2.5, foreground="white")]


def shared_limit(maps: Sequence[EffectMap]) -> float:
    """The end of a colour scale that suits them all, in °C."""
    return palette.scale_limit(symmetric_limit(np.concatenate([each.values.ravel() for each in maps])))


def site_figure(site: SiteMap, limit: float | None = None) -> Any:
    """The land before and after, one above the other, beside a larger map of the effect."""
    effect, view, model = site.effect, site.view, site.effect.overlay.model
    shape, colours = shape_of(model.grid, view), _class_colours(model.legend)
    # The two small maps and the title between them are as high as the large one.
    small = min((WIDTH - BAR_ROOM - GAP - TITLE_ROOM / shape) / 3, (TALLEST - TITLE_ROOM) / 2 / shape)
    height, classes = 2 * small * shape + TITLE_ROOM, sorted(site.classes[:MOST_CLASSES])
    entries = _class_entries(model.legend, colours, classes)
    below = _legend_height(entries, 2)
    figure = new_figure(below + height + TITLE_ROOM, constrained=False)
    size = np.tile(figure.get_size_inches(), 2)
    main = figure.add_axes((small + GAP if site.land else small / 2, below, height / shape, height) / size)
    image, marks = _draw_effect(main, effect, limit or shared_limit([effect]), DIVERGING)
    marks |= _finish(main, view, site.boundary, site.title, DIVERGING(0.5))
    orient(main, model.grid, view)
    _write_names(main, site.names)
    for title, land, bottom in zip((tr("Land before"), tr("Land after")), site.land, (height - small * shape, 0)):
        axes = figure.add_axes((0.02, below + bottom, small, small * shape) / size)
        axes.imshow(colours[land], extent=sides_of(view), interpolation="antialiased")
        _finish(axes, view, site.boundary, title, "white")
    _colour_bar(figure, main, image, model.quantity)
    _legend_below(figure, [*entries, *marks.values()])
    return figure


def effect_figure(maps: Sequence[EffectMap], baseline: CoverMap | None = None, limit: float | None = None) -> Any:
    """Panels on one colour scale, which all show the same area. A `baseline` lies pale beneath the effect."""
    limit, columns = limit or shared_limit(maps), min(len(maps), 2)
    model, view = maps[0].overlay.model, frame(maps)
    land = classes_in(baseline, model.grid, view) if baseline else None
    counts = np.zeros(0) if land is None else np.bincount(land[land >= 0])
    classes = sorted(np.argsort(-counts)[: min(np.count_nonzero(counts), MOST_PALE_CLASSES)])
    colours = _class_colours(model.legend)
    # Dull, or red roofs would pass for warming.
    colours = 1 - PALE * (1 - DULL * colours - (1 - DULL) * colours.mean(1, keepdims=True))
    entries = _class_entries(model.legend, colours, classes)
    figure, panels = map_panels(model.grid, view, len(maps), columns, BAR_ROOM, _legend_height(entries, 3))
    marks: dict[str, Any] = {}
    for axes, each in zip(panels, maps):
        if land is not None:
            axes.imshow(colours[land], extent=sides_of(view), interpolation="nearest")
        image, own = _draw_effect(axes, each, limit, DIVERGING if land is None else FADING_RAMP)
        boundary = site_pixels(each.overlay.edges, view, pixels_of(model.grid, view))
        marks |= _finish(axes, view, boundary, each.title, DIVERGING(0.5)) | own
        orient(axes, model.grid, view)
    _colour_bar(figure, panels[columns - 1], image, model.quantity)
    _legend_below(figure, [*marks.values(), *entries])
    return figure


def name_polygons(axes: Any, edges: Edges, names: Sequence[str]) -> None:
    _write_names(axes, placed_names(edges, names, abs(np.subtract(*axes.get_ylim()))))


def _write_names(axes: Any, names: Iterable[Name]) -> None:
    style = {"textcoords": "offset points", "ha": "center", "fontsize": 9, "path_effects": _HALO, "zorder": 6}
    for text, row, column in names:
        axes.annotate(label(text), (column, row), (0, 3), **style)


def _class_colours(legend: Legend) -> np.ndarray:
    """(class, 3), and last that of unmapped land."""
    return np.asarray(to_rgba_array([*(each.colour for each in legend.classes), "white"])[:, :3], "f4")


def _class_entries(legend: Legend, colours: np.ndarray, classes: Iterable[int]) -> list[Any]:
    return [Patch(facecolor=colours[index], label=label(legend.names[index])) for index in classes]


def map_panels(grid: Grid, view: Window, count: int, columns: int, right: float, below: float) -> tuple[Any, list[Any]]:
    """A figure with centred panels in the view's true shape, and so many inches free to the right and below."""
    shape = shape_of(grid, view)
    width = min((WIDTH - right) / columns - GAP, TALLEST / (columns**0.5 * shape))
    height, rows = width * shape, -(-count // columns)
    figure = new_figure(rows * (height + TITLE_ROOM) + below, constrained=False)
    left, size = (WIDTH - right - columns * (width + GAP) + GAP) / 2, np.tile(figure.get_size_inches(), 2)
    places = (divmod(index, columns) for index in range(count))
    corners = (
        (left + column * (width + GAP), below + (rows - 1 - row) * (height + TITLE_ROOM)) for row, column in places
    )
    return figure, [figure.add_axes((*corner, width, height) / size) for corner in corners]


def _colour_bar(figure: Any, beside: Any, image: Any, quantity: str) -> None:
    corner = beside.get_position()
    bar = figure.colorbar(image, figure.add_axes([corner.x1 + 0.015, corner.y0, 0.018, corner.height]))
    bar.set_label(tr("Change in °C") + (f"\n({label(quantity, 60)})" if quantity else ""))


def _legend_height(entries: list[Any], marks: int) -> float:
    """With room for so many `marks` beside the entries."""
    return 0.2 + 0.22 * -(-(len(entries) + marks) // _legend_columns(entries))


def _legend_columns(entries: list[Any]) -> int:
    longest = max((len(each.get_label()) for each in entries), default=0)
    return min(ONE_LINE // (longest + ENTRY_ROOM), LEGEND_COLUMNS)


def _legend_below(figure: Any, handles: list[Any]) -> None:
    if handles:
        fit = sum(len(each.get_label()) + ENTRY_ROOM for each in handles) < ONE_LINE
        columns = len(handles) if fit else _legend_columns(handles)
        figure.legend(handles=handles, loc="lower center", ncol=columns, frameon=False, fontsize=10)


def sides_of(window: Window) -> tuple[int, int, int, int]:
    return window.column, window.column + window.width, window.row + window.height, window.row


def _finish(axes: Any, view: Window, site: np.ndarray, title: str, background: Any) -> dict[str, Any]:
    """Outline the `site`, and frame the view. Returns the legend's entries."""
    left, right, bottom, top = sides_of(view)
    if outlined := site.any() and not site.all():
        axes.contour(site, [0.5], colors=OUTLINE, linewidths=1.1, origin="upper", extent=sides_of(view))
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="auto")
    axes.set_facecolor(background)
    axes.set_title(label(title, 48), fontsize=11)
    return {"boundary": Line2D([], [], color=OUTLINE, label=tr("Site boundary"))} if outlined else {}


def orient(axes: Any, grid: Grid, view: Window) -> None:
    _scale_bar(axes, view.width * grid.part(view).cell_size[1])
    if math.isfinite(angle := north_in(grid, view)):
        # Its outline and, last, the place of its letter, in parts of the map's width.
        points = np.array([0.035j, 0.015 - 0.025j, -0.012j, -0.015 - 0.025j, 0.058j]) * np.exp(-1j * angle)
        x, y = 0.925 + points.real, 1 + (points.imag - 0.09) / shape_of(grid, view)
        style = {"transform": axes.transAxes, "zorder": 5, "path_effects": _HALO}
        axes.add_patch(Polygon(np.transpose([x[:-1], y[:-1]]), color="black", **style))
        axes.text(x[-1], y[-1], tr("N"), ha="center", va="center", fontsize=10, weight="bold", **style)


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


def _draw_effect(axes: Any, effect: EffectMap, limit: float, ramp: Any) -> tuple[Any, dict[str, Any]]:
    """Extrapolated cells are hatched, and those without a number filled. Returns the image and the legend's entries."""
    extent, marked = effect.extent, effect.beyond_evidence()
    image = axes.imshow(effect.values, ramp, vmin=-limit, vmax=limit, extent=sides_of(extent), interpolation="nearest")
    thinned = effect.values.shape != extent[2:]  # mostly far-apart polygons, with nodata between them
    marks = {
        tr("No number"): (np.isnan(effect.values) & (not thinned), {"facecolor": NO_DATA}),
        tr("No evidence"): (marked[NO_EVIDENCE], {"facecolor": palette.NO_EVIDENCE_COLOUR}),
        tr("Extrapolated"): (marked[EXTRAPOLATED], {"facecolor": "none", "edgecolor": OUTLINE, "hatch": HATCH}),
    }
    entries = {}
    for name, (chosen, style) in marks.items():
        if chosen.any():
            axes.add_artist(PathPatch(cell_path(chosen, extent), linewidth=0, **style))
            entries[name] = Patch(linewidth=0, label=name, **style)
    return image, entries


def cell_path(chosen: np.ndarray, extent: Window) -> Path:
    """One rectangle for each stretch of chosen cells in a row."""
    row, column = np.nonzero(np.diff(chosen, axis=1, prepend=False, append=False))
    top, left, right = row[::2], column[::2], column[1::2]
    corners = np.array([[left, top], [right, top], [right, top + 1], [left, top + 1]]).transpose(2, 0, 1)
    scale = np.array([extent.width, extent.height]) / chosen.shape[::-1]
    return Path.make_compound_path_from_polys(corners * scale + (extent.column, extent.row))
