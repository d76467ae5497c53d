"""The maps and the chart of today's heat."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, PathPatch
from matplotlib.patheffects import withStroke

from .. import palette
from ..analysis.heat.today import ENDS, Heat
from ..models.support import EXTRAPOLATED
from ..scenarios.columns import Row
from ..text import tr
from .figures import DIVERGING, NO_DATA, label, name_ticks, new_figure, symmetric_limit
from .scenario_maps import BAR_ROOM, HATCH, OUTLINE, cell_path, map_panels, orient, sides_of

MOST_OUTLINES, MOST_RANKS = 1000, 25  # of zones on a map: more would hide it
MOST_CLASSES = 9  # in a bar; the rest are one
SHOWN = 0.995  # of the values lie on a colour scale: a few hot roofs must not pale the rest
WARMTH = LinearSegmentedColormap.from_list("temperature", palette.TEMPERATURE_COLOURS)
AMOUNT = LinearSegmentedColormap.from_list("amount", palette.POPULATION_COLOURS)


def _map(
    heat: Heat, values: np.ndarray, title: str, unit: str, ramp: Any, ends: Any = None, below: float = 0.15
) -> Any:
    grid, view = heat.subject.model.grid, heat.survey.view
    known = values[np.isfinite(values)]
    low, high = ends or (np.quantile(known, [1 - SHOWN, SHOWN]) if known.size else (0, 1))
    figure, (axes,) = map_panels(grid, view, 1, 1, BAR_ROOM, below)
    image = axes.imshow(
        values, ramp, vmin=low, vmax=max(high, low + 0.1), extent=sides_of(view), interpolation="nearest"
    )
    corner = axes.get_position()
    figure.colorbar(image, figure.add_axes([corner.x1 + 0.015, corner.y0, 0.018, corner.height])).set_label(unit)
    if 1 < len(heat.rows) <= MOST_OUTLINES:
        edges = heat.placed.edges
        start, end = (each[:, edges.shape < len(heat.rows)] for each in (edges.start, edges.end))
        axes.plot(*np.stack([start, end, np.nan * end], -1).reshape(2, -1)[::-1], color=OUTLINE, linewidth=0.7)
    style = {
        "ha": "center",
        "va": "center",
        "weight": "bold",
        "path_effects": [withStroke(linewidth=3, foreground="w")],
    }
    for rank, zone in enumerate(heat.ranked[:MOST_RANKS] if len(heat.rows) > 1 else (), 1):
        km2, row, column, _ = heat.survey.sums["land"][zone]
        if km2:
            axes.text(column / km2 + 0.5, row / km2 + 0.5, str(rank), **style)
    left, right, bottom, top = sides_of(view)
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="auto", facecolor=NO_DATA)
    axes.set_title(label(title, 64), fontsize=11)
    orient(axes, grid, view)
    return figure


def temperature_map(heat: Heat) -> Any:
    return _map(heat, heat.survey.pictures["temperature"], tr("Temperature today"), "°C", WARMTH)


def air_maps(heat: Heat) -> tuple[Any, Any]:
    """The air's temperature, and half its range."""
    values, _, upper = heat.survey.pictures["air"][: len(ENDS)]
    doubt = _map(heat, upper - values, tr("How well it is known"), "± °C", AMOUNT)
    return _map(heat, values, tr("Air temperature"), "°C", WARMTH), doubt


def count_map(heat: Heat, place: int) -> Any:
    values, count = heat.survey.pictures["air"][len(ENDS) * (place + 1)], heat.subject.counts[place]
    return _map(heat, values, count.title, tr("Number"), AMOUNT, (0, np.fmax.reduce(values, None, initial=1)))


def added_map(heat: Heat) -> Any:
    (model, _, reference, _), pictures = heat.subject, heat.survey.pictures
    limit = palette.scale_limit(symmetric_limit(pictures["added"], SHOWN))
    title = tr("What land cover adds, against {reference}").format(reference=model.legend.names[reference])
    extrapolated = pictures["evidence"] == EXTRAPOLATED
    figure = _map(heat, pictures["added"], title, "°C", DIVERGING, (-limit, limit), 0.15 + 0.3 * extrapolated.any())
    if extrapolated.any():
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": OUTLINE + "60", "hatch": HATCH, "linewidth": 0}
        figure.axes[0].add_artist(PathPatch(cell_path(extrapolated, heat.survey.view), **style))
        figure.legend(handles=[Patch(label=tr("Extrapolated"), **style)], loc="lower center", frameon=False)
    return figure


def ranked_title(title: str, row: Row) -> str:
    return f"{row['rank']}. {title}" if row["rank"] else title


def parts_chart(heat: Heat, named: list[tuple[str, Row]]) -> Any:
    """A bar for each zone: what warms it to the right, and what cools it to the left."""
    classes = heat.subject.model.legend.classes

    def column(name: str) -> np.ndarray:
        return np.array([row[name] for _, row in named], float)

    parts = {index: np.nan_to_num(column(name)) for index, name in heat.part_columns.items()}
    order = sorted((index for index in parts if parts[index].any()), key=lambda index: -np.abs(parts[index]).sum())
    bars = [
        (label(classes[index].name), parts[index], {"color": classes[index].colour}) for index in order[:MOST_CLASSES]
    ]
    if rest := order[MOST_CLASSES:]:
        bars.append((tr("Other classes"), np.sum([parts[index] for index in rest], 0), {"color": NO_DATA}))
    if len(heat.rows) > 1 and np.isfinite(local := column("unexplained_local")).any():
        bars.append((tr("Unexplained difference"), np.nan_to_num(local), {"color": "white", "hatch": "...."}))
    figure, at = new_figure(max(1.0 + 0.3 * len(named), 0.6 + 0.25 * len(bars))), np.arange(len(named))
    axes, reached = figure.subplots(), np.zeros((2, len(named)))
    for name, values, style in bars:
        side = (values > 0).astype(int)
        axes.barh(at, values, 0.7, reached[side, at], edgecolor=OUTLINE, linewidth=0.4, label=name, **style)
        reached[side, at] += values
    total = column("land_cover")
    widths = np.nan_to_num(total - column("land_cover_lower"))
    axes.errorbar(total, at, xerr=widths, fmt="o", color="black", markersize=4, capsize=2, label=tr("All land cover"))
    axes.axvline(0, color=OUTLINE, linewidth=0.8)
    axes.use_sticky_edges = False
    name_ticks(axes.yaxis, at, [label(ranked_title(*each)) for each in named])
    axes.set(ylim=(len(named) - 0.4, -0.6), xlabel="°C")
    axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
