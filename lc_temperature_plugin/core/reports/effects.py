"""The report on what each change does."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..analysis.effects import HIGH_INFLATION, MOST_INFLATION, EffectsTable, RegionEffects
from ..models.verdicts import verdicts_explained
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..text import tr
from . import effect_figures, page
from .figures import SERIES
from .model import about_section, repeat_section, skill_section
from .page import Html
from .trust import model_verdict, scope_note

LISTED_CHANGES, LISTED_REGIONS = 60, 30  # the table output has them all


def write_effects_report(
    effects: EffectsTable, path: PathLike, given: Mapping[str, object] | None = None, progress: Progress = SILENT
) -> None:
    """`given` are the run's parameters, by name."""
    model, (whole, *regions) = effects.model, effects.regions
    interventions, marginal = whole.interventions, whole.marginal
    finding = effect_figures.clearest_finding(model, interventions, marginal)
    parts = [
        model_verdict(model, finding, effect_figures.weak_changes(model, interventions, marginal), *effects.warnings),
        scope_note(model),
        page.heading(whole.name),
        page.paragraph(effects.selection_note),
    ]
    if interventions:
        parts += [
            effect_figures.period_figure(model, interventions, marginal),
            *_tables(effects, whole, explained=True),
        ]
        heat_maps = []
        for period in range(len(model.periods)):
            progress.update(0.7 * period / len(model.periods))
            heat_maps.append(effect_figures.heat_map(model, interventions, marginal, period))
        parts.append(page.element("div", *heat_maps, style="side-by-side"))
        parts.append(effect_figures.response_figure(model, effects.sample, interventions, progress.part(0.7, 0.9)))
    if regions:
        parts += [page.heading(tr("Regions")), *_region_figure(effects)]
    for region in regions[:LISTED_REGIONS]:
        text = tr("Cells: {cells:,}. Changes listed: {listed}. Left out as too rare: {left_out}.")
        counts = text.format(cells=region.cells, listed=len(region.interventions), left_out=region.left_out)
        parts += [page.element("h3", region.name), page.paragraph(counts), *_tables(effects, region)]
    if len(regions) > LISTED_REGIONS:
        parts.append(page.paragraph(tr("The other regions are in the table output.")))
    parts += [*_collinearity(effects), *skill_section(model), *about_section(model), *repeat_section(model, given)]
    page.write_page(path, tr("What each land-cover change does"), parts, model.credits)


def _tables(effects: EffectsTable, region: RegionEffects, explained: bool = False) -> list[Html]:
    if not region.interventions:
        return []
    model, marginal = effects.model, region.marginal
    extrapolated = marginal.always_supported < 0.5

    def table(margins: np.ndarray) -> Html:
        rows = [
            [
                effect_figures.change_name(model, entry),
                page.percent(region.events[index] / region.cells, 1),
                page.Number(effect_figures.amount_text(entry.amount) + ("*" if extrapolated[index] else "")),
                *effect_figures.effect_cells(marginal, index, margins),
            ]
            for index, entry in enumerate(region.interventions[:LISTED_CHANGES])
        ]
        return page.table([tr("Change"), tr("Event rate"), tr("Converted"), *model.periods], rows)

    confidence = [page.element("b", tr("Effects in °C, with 95% intervals."))]
    prediction = [page.element("summary", tr("The same, with the 95% range of one cell"))]
    if explained:
        text = tr(
            "An interval says how well the expected effect is known. The event rate is the part of the "
            "cells that show the change. “Converted” is the part of a cell that was changed; * marks an amount or "
            "a place beyond the evidence."
        )
        confidence.append(page.escaped(f" {text} {verdicts_explained()}"))
        text = tr(
            "A range says what a single cell might show, with its own place and its noise. The verdicts "
            "remain those of the expected effect."
        )
        prediction.append(page.paragraph(text))
    parts = [page.paragraph(*confidence), table(marginal.confidence)]
    if len(region.interventions) > LISTED_CHANGES:
        parts.append(page.paragraph(tr("The rarer changes are in the table output.")))
    return [*parts, page.element("details", *prediction, table(marginal.prediction))]


def _region_figure(effects: EffectsTable) -> list[Html]:
    model, whole, shown = effects.model, effects.regions[0], effects.regions[: len(SERIES)]
    chosen = [whole.interventions[index] for index in effect_figures.leading(model, whole.interventions)]
    if not chosen:
        return []
    factors, unit = effect_figures.comparable(chosen)
    names = [effect_figures.change_label(model, entry) for entry in chosen]
    values = np.full((2, len(chosen), len(shown)), np.nan)
    for column, region in enumerate(shown):
        for row, entry in enumerate(chosen):
            if entry in region.interventions:
                index = region.interventions.index(entry)
                values[:, row, column] = region.marginal.effect[index, 0], region.marginal.confidence[index, 0]
    effect, margin = values * factors[:, None]
    caption = tr("The commonest changes by region, for {period}, with 95% intervals.")
    series = [region.name for region in shown]
    return [
        effect_figures.interval_figure(names, series, effect, margin, unit, caption.format(period=model.periods[0]))
    ]


def _collinearity(effects: EffectsTable) -> list[Html]:
    names = effects.model.legend.names
    rows = [
        [
            names[entry.land_class],
            page.number(entry.inflation, 1, unit="+" if entry.inflation >= MOST_INFLATION else ""),
            names[entry.partner],
            page.number(entry.correlation, signed=True),
        ]
        for entry in effects.collinearity
    ]
    text = tr(
        "A cell's shares always have the same sum, which does no harm and is not counted here. Beyond that, an "
        "inflation factor above {limit:.0f} means that a class's effect is hard to tell from others'."
    ).format(limit=HIGH_INFLATION)
    found = effects.collinearity_warning or tr("No class is collinear with others beyond that.")
    header = [tr("Class"), tr("Variance inflation factor"), tr("Follows most closely"), tr("Correlation")]
    return [page.heading(tr("Collinearity")), page.paragraph(text, " ", found), page.table(header, rows)]
