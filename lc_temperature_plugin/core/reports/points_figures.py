"""Figures of a model that was trained from stations or traverses."""

from __future__ import annotations

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..models.methods.points.response import part_within
from ..models.methods.points.spots import Status
from ..models.methods.points.training import TrainedPoints
from ..models.response import half_width
from ..text import tr
from .figures import DIVERGING, NO_DATA, SERIES, embedded, label, label_panels, new_figure, panels, symmetric_limit
from .page import Html

MARGIN = 700.0  # m of map around the network
LISTED_CLASSES = 12


def distance_figure(trained: TrainedPoints) -> Html:
    figure, radii = new_figure(3.4, 7), np.geomspace(10, 2500, 80)
    axes = figure.subplots()
    for index, ((period, fit), factors) in enumerate(zip(trained.fits.items(), trained.factors)):
        estimate, colour = 100 * part_within(factors.weights, fit.places.reaches, radii), SERIES[index % len(SERIES)]
        bounds = (estimate[0] + np.outer((-1, 1), half_width(estimate))).clip(0, 100)
        axes.fill_between(radii, *bounds, color=colour, alpha=0.15, linewidth=0)
        axes.plot(radii, estimate[0], color=colour, label=label(period))
    axes.set(xscale="log", xlim=radii[[0, -1]], ylim=(0, 100))
    axes.set(xlabel=tr("Distance (m)"), ylabel=tr("Part of the effect (%)"))
    ticks = [10, 30, 100, 300, 1000, 2000]
    axes.set_xticks(ticks)
    axes.set_xticklabels([f"{tick:,}" for tick in ticks])
    axes.grid(color="#e3e7eb")
    axes.legend(frameon=False, fontsize=9, loc="upper left")
    caption = tr(
        "How much of land cover's effect on a place comes from the land within each distance, with its 95% interval. "
        "A wide band means that the readings cannot tell."
    )
    return embedded(figure, caption)


def held_out_figure(trained: TrainedPoints) -> Html:
    figure, every = panels(len(trained.fits), 3.0, 3)
    for axes, (period, fit) in zip(every, trained.fits.items()):
        measured, size = fit.places.values, 14 if len(fit.places) < 200 else 4
        axes.scatter((measured - fit.baseline_errors), measured, size, "#b8bfc6", label=tr("Without land cover"))
        axes.scatter((measured - fit.errors), measured, size, SERIES[1], label=tr("With land cover"))
        axes.plot(*[[measured.min(), measured.max()]] * 2, color="#525c66", linewidth=0.8)
        axes.set_title(label(period), fontsize=10)
    every[0].legend(frameon=False, fontsize=8)
    label_panels(every, tr("Predicted (°C)"), tr("Measured (°C)"))
    return embedded(figure, tr("Each place's mean temperature, against what was predicted without its group."))


def network_figure(trained: TrainedPoints) -> Html:
    land, period = trained.land, trained.model.periods[0]
    grid, rows = land.coarse, [row for row in trained.residuals if row["period"] == period]
    down, across = grid.to_cells(*np.array([(row["x"], row["y"]) for row in rows]).T)
    used = np.array([row["status"] == Status.USED.value for row in rows])
    margin = MARGIN / min(grid.cell_size)
    top, left = (max(along[used].min() - margin, 0) for along in (down, across))
    bottom, right = min(down[used].max() + margin, grid.height), min(across[used].max() + margin, grid.width)
    figure = new_figure(float(np.clip(6.5 * (bottom - top) / (right - left), 3.5, 7.5)))
    axes = figure.subplots()
    colours = 0.45 + 0.55 * np.array([to_rgb(each.colour) for each in land.legend.classes])
    picture = land.maps.shares @ colours.astype("f4")
    axes.imshow(
        np.where(np.isnan(picture), to_rgb(NO_DATA), picture).clip(0, 1), extent=(0, grid.width, grid.height, 0)
    )
    errors = np.array([row["residual"] for row in rows], float)[used]
    limit, many = symmetric_limit(errors, 0.98), used.sum() > 300
    style = {
        "cmap": DIVERGING,
        "vmin": -limit,
        "vmax": limit,
        "edgecolors": "#202020",
        "linewidths": 0.15 if many else 0.6,
    }
    dots = axes.scatter(across[used], down[used], 12 if many else 40, errors, **style)
    figure.colorbar(dots, ax=axes, shrink=0.6, extend="both", label=tr("Measured minus predicted (°C)"))
    axes.plot(across[~used], down[~used], "kx", markersize=6)
    for rank, site in enumerate(trained.sites, 1):
        row, column = land.on(grid, site.point[None])[0]
        axes.plot(column, row, "*", color=SERIES[7], markeredgecolor="black", markersize=12)
        axes.annotate(str(rank), (column, row), xytext=(6, 4), textcoords="offset points", fontsize=9)
    north_up = (bottom, top) if grid.transform[5] < 0 else (top, bottom)
    axes.set(xlim=(left, right), ylim=north_up, xticks=[], yticks=[], aspect=grid.cell_size[0] / grid.cell_size[1])
    axes.set_xlabel(tr("{width:,.1f} km").format(width=(right - left) * grid.cell_size[1] / 1000))
    common = np.argsort(-np.nansum(land.maps.shares, (0, 1)))[:LISTED_CLASSES]
    keys = [Patch(color=colours[index], label=label(land.legend.names[index], 20)) for index in common]
    keys += [Line2D([], [], marker="x", color="black", linestyle="", label=tr("Left out"))]
    keys += [
        Line2D(
            [],
            [],
            marker="*",
            color=SERIES[7],
            markeredgecolor="black",
            markersize=10,
            linestyle="",
            label=tr("New site"),
        )
    ]
    axes.legend(handles=keys, loc="upper right", bbox_to_anchor=(0, 1), frameon=False, fontsize=9)
    caption = tr(
        "Each place's error when it was held out ({period}). Patches of one colour point to a cause that the model "
        "lacks, such as a valley."
    )
    return embedded(figure, caption.format(period=period))
