"""Figures of how a model was fitted and tested."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm

from ..models.footprint import sensor_blur
from ..models.model import Model
from ..models.scores import FOLDS
from ..models.training import Trained
from ..rasters.grid import Grid
from ..text import tr
from .figures import (
    DIVERGING,
    SERIES,
    draw_map,
    embedded,
    label,
    label_panels,
    name_ticks,
    new_figure,
    panels,
    symmetric_limit,
)
from .page import Html

IMPORTANT_CLASSES = 15


def draw_cells(axes: Any, grid: Grid, values: np.ndarray, title: str, **style: Any) -> Any:
    """A map of a grid's cells in their true shape, with north up."""
    height, width = grid.cell_size
    return draw_map(axes, values[::-1] if grid.transform[5] > 0 else values, title, aspect=height / width, **style)


def _map_panels(count: int, grid: Grid, shape: tuple[int, ...]) -> tuple[Any, list[Any]]:
    height, width = np.multiply(grid.cell_size, shape)
    return panels(count, float(np.clip(2.7 * height / width, 1.8, 3.6)) + 0.3, 3, 0.1)


def observed_figure(trained: Trained, errors: np.ndarray) -> Html:
    figure, every = panels(len(errors), 1.9, margin=0.6)
    for period, axes in enumerate(every):
        observed = trained.validation.errors(0.0, period)
        scored = np.isfinite(observed)
        observed, predicted = observed[scored], (observed - errors[period])[scored]
        limit, bins = symmetric_limit(observed, 0.999), 60
        row, column = (
            ((values / limit + 1) * bins / 2).clip(0, bins - 1).astype(int) for values in (observed, predicted)
        )
        counts = np.bincount(row * bins + column, minlength=bins**2).reshape(bins, bins)
        ends = (-limit, limit)
        axes.imshow(counts, cmap="viridis", norm=LogNorm(1, max(counts.max(), 2)), extent=ends * 2, origin="lower")
        axes.plot(ends, ends, color="#d55e00", linewidth=0.8)
        axes.set_title(label(trained.model.periods[period], 20), fontsize=10)
        axes.locator_params(nbins=3)
    label_panels(every, tr("Predicted (°C)"), tr("Observed (°C)"))
    caption = tr(
        "Observed against predicted: how much warmer each cell is than those around it, in blocks that the model "
        "had not seen. Brighter means more cells. A perfect model would follow the line."
    )
    return embedded(figure, caption)


def fold_figure(trained: Trained, errors: np.ndarray) -> Html:
    data = trained.data
    figure, (first, *others) = _map_panels(1 + len(errors), data.grid, data.observed.known.shape)
    folds = np.where(data.observed.known, trained.validation.folds, np.nan)
    colours = ListedColormap(SERIES[1 : FOLDS + 1])
    draw_cells(first, data.grid, folds, tr("Folds"), cmap=colours, vmin=-0.5, vmax=FOLDS - 0.5)
    limit = symmetric_limit(errors[:, ::2, ::2], 0.99)
    for axes, values, period in zip(others, errors, data.observed.periods):
        title = tr("Residual: {period}").format(period=period)
        image = draw_cells(axes, data.grid, values, title, cmap=DIVERGING, vmin=-limit, vmax=limit)
    figure.colorbar(image, ax=[first, *others], label="°C", shrink=0.7, extend="both")
    caption = tr(
        "Blocks of {size} × {size} cells were dealt to {folds} folds, and each fold was predicted from the others. "
        "A residual is what the model then missed: red is warmer than predicted. Grey cells were not scored."
    )
    return embedded(figure, caption.format(size=trained.validation.block_size, folds=FOLDS))


def background_figure(trained: Trained) -> Html:
    data = trained.data
    figure, every = _map_panels(len(data.observed.periods), data.grid, data.observed.known.shape)
    for axes, fit, temperature, period in zip(every, trained.fits, data.observed.temperature, data.observed.periods):
        values = np.where(np.isfinite(temperature), np.nan if fit.background is None else fit.background, np.nan)
        image = draw_cells(axes, data.grid, values, period, cmap="cividis")
        figure.colorbar(image, cax=axes.inset_axes((1.03, 0.1, 0.04, 0.8))).ax.tick_params(labelsize=8)
    caption = tr(
        "The background that was removed, in °C: the smooth part of the temperatures that was put down to weather, "
        "climate and terrain, not to land cover."
    )
    return embedded(figure, caption)


def kernel_figure(model: Model, leaving: np.ndarray) -> Html:
    """`leaving` is the part of the effect in each period that lands on other cells."""
    figure, every = panels(len(model.periods), 2.6, 3, 0.8)
    cell = np.divide(model.grid.cell_size, 1000)[::-1]  # km across and down
    upwards = cell * (1, np.sign(model.grid.transform[5]))
    for axes, response, period, part in zip(every, model.responses, model.periods, leaving):
        kernel = np.zeros((3, 3)) if response.kernel is None else response.kernel[0].copy()
        radius = len(kernel) // 2
        kernel[radius, radius] = np.nan
        ends = np.outer(cell, (-radius - 0.5, radius + 0.5)).ravel()
        shown = kernel[::-1] if model.grid.transform[5] > 0 else kernel
        # As pale as the spill-over is weak.
        darkest = max(np.nanmax(kernel), 1e-9) * max(leaving.max(), 0.2) / max(part, 1e-6)
        axes.imshow(shown, cmap="Purples", vmin=0, vmax=darkest, extent=ends, interpolation="nearest")
        axes.plot(0, 0, "k+", markersize=5)
        title = f"{label(period, 14)}: {part:.0%}"
        if response.sensor:
            centre, blur = response.sensor.shift[::-1] * upwards, sensor_blur(response.sensor)[::-1] * cell
            angles = np.linspace(0, 2 * np.pi, 60)
            ring = centre[:, None] + 2 * blur[:, None] * [np.cos(angles), np.sin(angles)]
            axes.plot(*ring, color=SERIES[3], linewidth=1.2)
            axes.plot(*centre, "o", color=SERIES[3], markersize=3)
            text = tr("Sensor: blur {blur:,.0f} m, shift {shift:,.0f} m")
            title += "\n" + text.format(blur=1000 * blur.mean(), shift=1000 * np.hypot(*centre))
        axes.set_title(title, fontsize=9)
        axes.locator_params(nbins=3)
    label_panels(every, tr("Distance from the changed cell (km)"))
    caption = tr(
        "The spill-over that was learned: where the effect of a change at the cross lands. The percentage is the "
        "part of the effect that lands on other cells."
    )
    if any(response.sensor for response in model.responses):
        caption += " " + tr(
            "The sensor sees the cross at the orange dot, and smears it over the ring (twice its blur). That is not "
            "part of the effect on the ground."
        )
    return embedded(figure, caption)


def importance_figure(names: Sequence[str], periods: Sequence[str], importance: np.ndarray) -> Html:
    order = np.argsort(-importance.mean(0), kind="stable")[:IMPORTANT_CLASSES]
    figure = new_figure(1 + len(order) * (0.14 + 0.035 * len(periods)))
    axes, thickness = figure.subplots(), 0.8 / len(periods)
    for index, period in enumerate(periods):
        places = np.arange(len(order)) - 0.4 + thickness * (index + 0.5)
        style = {"color": SERIES[index % len(SERIES)], "alpha": 1 if index < len(SERIES) else 0.5}
        axes.barh(places, importance[index, order], thickness, label=label(period), **style)
    name_ticks(axes.yaxis, range(len(order)), [label(names[index]) for index in order])
    axes.set(ylim=(len(order) - 0.5, -0.5), xlabel=tr("Rise in the error (RMSE, °C)"))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    caption = tr(
        "Permutation importance: how much the error grows when one class is shuffled between the cells. A class "
        "matters by being common as well as by being warm or cool."
    )
    return embedded(figure, caption)
