"""The report on a newly trained model, with the figures of how it was fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm

from ..analysis.marginal_effects import (
    Cells,
    Intervention,
    average_marginal_effects,
    frequent_changes,
    part_leaving,
    permutation_importance,
)
from ..cover.roles import roles_of
from ..models.data import TrainingData
from ..models.footprint import in_fitted_cells, sensor_blur
from ..models.methods.registry import FREQUENT_EVENTS, method_label
from ..models.model import Model
from ..models.scores import FOLDS
from ..models.training import Trained
from ..models.transplant import square_side, transplant_pairs
from ..models.verdicts import verdicts_explained
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import Grid
from ..text import tr
from . import effect_figures, page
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
from .model import about_section, repeat_section, sites_section, skill_section
from .page import Html
from .trust import model_verdict, scope_note

SAMPLE = 50_000  # cells
TRIES = 12_000  # cells that the changes are tried in, all together
CLASSES = 16  # whose changes are tried: `effects` does them all
MOST_DOTS = 3000  # in a panel
IMPORTANT_CLASSES = 15


def write_training_report(trained: Trained, path: PathLike, progress: Progress = SILENT) -> None:
    model = trained.model
    finding, sections = training_sections(trained, progress)
    title = tr("Trained model: {method}").format(method=method_label(model.method))
    page.write_page(
        path,
        title,
        [model_verdict(model, finding), scope_note(model), *sections, *repeat_section(model)],
        model.credits,
    )


def training_sections(trained: Trained, progress: Progress) -> tuple[str, list[Html]]:
    """The clearest effect and the weak ones in words, and the report's body."""
    model, data = trained.model, trained.data
    at = np.flatnonzero(data.observed.known)
    if len(at) > SAMPLE:
        at = np.sort(np.random.default_rng(0).choice(at, SAMPLE, replace=False))
    cells = Cells(*data.model_cells(at), data.predictors.shares.reshape(-1, len(data.legend))[at])
    interventions = frequent_changes(model, model.support.events, FREQUENT_EVENTS, None)
    classes = effect_figures.main_classes(interventions, CLASSES)
    interventions = [entry for entry in interventions if entry.old in classes and entry.new in classes]
    finding, parts = _effect_section(trained, cells, interventions, progress.part(0, 0.4))

    errors = np.stack([trained.validation.errors(fit.held_out, period) for period, fit in enumerate(trained.fits)])
    progress.check()
    parts += [*skill_section(model), observed_figure(trained, errors)]
    progress.update(0.5)
    parts.append(fold_figure(trained, errors))
    progress.check()
    parts += [*transplant_section(trained), *sites_section(model)]
    importance = permutation_importance(model, data, errors, progress.part(0.6, 0.7))
    parts += [
        page.heading(tr("Which classes matter")),
        importance_figure(model.legend.names, model.periods, importance),
        page.heading(tr("Background and spill-over")),
    ]
    progress.update(0.8)
    if any(fit.background is not None for fit in trained.fits):
        parts.append(background_figure(trained))
    else:
        parts.append(
            page.paragraph(tr("No background was removed: all of the temperatures were put down to land cover."))
        )
    progress.update(0.9)
    if (model.reach or model.sensor_radius()) and interventions:
        parts.append(kernel_figure(model, part_leaving(model, cells, interventions[: effect_figures.LEADING])))
    else:
        parts.append(page.paragraph(tr("This model has no spill-over: each effect stays in its own cell.")))
    return finding, [*inputs_section(data), *parts, *about_section(model, data.subdivision)]


def inputs_section(data: TrainingData) -> list[Html]:
    """How the map was read: each class's area and role."""
    maps, known = data.predictors, data.observed.known
    rows, columns = (np.arange(size) for size in data.grid.whole[2:])
    km2 = data.grid.areas_at(rows, columns[len(columns) // 2, None])[maps.rows[known], 0]
    km2 = km2 if maps.mapped is None else km2 * maps.mapped[known]
    dates = [maps.shares[known]] + ([] if maps.change is None else [maps.shares[known] + maps.change[known]])
    hectares = np.maximum([100 * km2 @ shares for shares in dates], 0).T
    table = [
        [each.name, role or tr("none given"), *(page.Number(f"{area:,.{int(area < 100)}f}") for area in areas)]
        for each, role, areas in zip(data.legend.classes, roles_of(data.legend), hectares)
    ]
    text = (
        tr("The land that has temperatures.") if data.tiles is None else tr("The sample of the land that was fitted.")
    )
    header = [tr("Hectares")] if maps.change is None else [tr("Hectares before"), tr("Hectares after")]
    return [
        page.heading(tr("How the map was read")),
        page.paragraph(text, " ", tr("Roles decide where people live, and which land is converted only when asked.")),
        page.table([tr("Class"), tr("Role"), *header], table),
        *map(page.paragraph, data.legend.end_members()),
    ]


def _effect_section(
    trained: Trained, cells: Cells, interventions: list[Intervention], progress: Progress
) -> tuple[str, list[Html]]:
    model, parts = trained.model, [page.heading(tr("What each change does"))]
    if not interventions:
        text = tr("No change is shown by as many as {least} cells, so none is listed.")
        return "", [*parts, page.paragraph(text.format(least=FREQUENT_EVENTS))]
    marginal = average_marginal_effects(
        model, cells, interventions, min(TRIES // len(interventions), 400), progress.part(0, 0.5)
    )
    rows = [
        [
            effect_figures.change_name(model, interventions[index]),
            page.Number(effect_figures.amount_text(interventions[index].amount)),
            *effect_figures.effect_cells(marginal, index, marginal.confidence),
        ]
        for index in effect_figures.leading(model, interventions)
    ]
    text = tr(
        "The commonest changes, in °C with their 95% intervals, averaged over the area. Each converts as "
        "much of a cell as is usual in the data. For every change, and for regions, run “Effects of each change”."
    )
    if model.diagnostics.veto:
        parts.append(page.paragraph(page.element("b", model.diagnostics.veto)))
    findings = (
        say(model, interventions, marginal) for say in (effect_figures.clearest_finding, effect_figures.weak_changes)
    )
    return " ".join(filter(None, findings)), [
        *parts,
        page.paragraph(text),
        page.table([tr("Change"), tr("Converted"), *model.periods], rows),
        page.paragraph(verdicts_explained()),
        effect_figures.period_figure(model, interventions, marginal),
        effect_figures.heat_map(model, interventions, marginal, 0),
        effect_figures.response_figure(model, cells, interventions, progress.part(0.7, 0.9)),
    ]


def transplant_section(trained: Trained) -> list[Html]:
    model, parts = trained.model, [page.heading(tr("Does it get the size of a difference right?"))]
    scores = model.scores.transplant if model.scores else None
    if scores is None or np.isnan(scores.skill).all():
        return [*parts, page.paragraph(tr("Too few neighbouring places have temperatures to test that."))]
    blur = in_fitted_cells(model.blur, trained.data.subdivision)
    figure, every = panels(len(model.periods), 2.8, 3, 0.6)
    for period, (axes, fit) in enumerate(zip(every, trained.fits)):
        predicted, observed, _ = transplant_pairs(trained.validation, fit.held_out, period, blur)
        shown = slice(None, None, len(predicted) // MOST_DOTS + 1)
        ends = np.array([-1.05, 1.05]) * symmetric_limit(np.append(predicted, observed), 0.999)
        size = np.clip(100 / (len(predicted) + 1) ** 0.5, 3, 8)  # larger where there are few
        axes.plot(
            predicted[shown], observed[shown], ".", color=SERIES[1], markersize=size, alpha=0.5, markeredgewidth=0
        )
        axes.plot(ends, ends, "--", color=SERIES[0], linewidth=0.8)
        axes.plot(ends, scores.slope[period] * ends, color=SERIES[3], linewidth=1.2)
        axes.set(xlim=ends, ylim=ends, aspect="equal")
        found = tr("slope {slope}, skill {skill}").format(
            slope=page.number(scores.slope[period]), skill=page.number(scores.skill[period])
        )
        axes.set_title(f"{label(model.periods[period], 14)}: {found}", fontsize=10)
        axes.locator_params(nbins=5)
    label_panels(every, tr("Predicted difference (°C)"), tr("Real difference (°C)"))
    metres = square_side(trained.validation, blur) * np.mean(trained.data.grid.cell_size)
    text = tr(
        "If a place were given the land cover of its neighbour, it should get its neighbour's temperature. The model "
        "was asked this for pairs of squares about {metres:,.0f} m wide, in blocks that it had not seen."
    ).format(metres=float(f"{metres:.2g}"))
    caption = tr(
        "The transplant test: each dot is a pair of squares. The orange line is their trend, and should follow the "
        "dashed one. A slope under 1 means that the model exaggerates, and over 1 that it understates. Skill is the "
        "part of the real differences that it explains."
    )
    return [
        *parts,
        page.paragraph(text, " ", " ".join(model.diagnostics.calibration_warnings)),
        embedded(figure, caption),
    ]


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
