"""The report on a newly trained model."""

from __future__ import annotations

import numpy as np

from ..analysis.marginal_effects import (
    Cells,
    Intervention,
    average_marginal_effects,
    frequent_changes,
    part_leaving,
    permutation_importance,
)
from ..models.methods.registry import FREQUENT_EVENTS, method_label
from ..models.training import Trained
from ..models.verdicts import verdicts_explained
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..text import tr
from . import effect_figures, fit_figures, page
from .model import about_section, repeat_section, sites_section, skill_section
from .page import Html
from .transplant import transplant_section
from .trust import model_verdict, scope_note

SAMPLE = 50_000  # cells
TRIES = 12_000  # cells that the changes are tried in, all together
CLASSES = 16  # whose changes are tried: `effects` does them all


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
    parts += [*skill_section(model), fit_figures.observed_figure(trained, errors)]
    progress.update(0.5)
    parts.append(fit_figures.fold_figure(trained, errors))
    parts += [*transplant_section(trained), *sites_section(model)]
    importance = permutation_importance(model, data, errors, progress.part(0.6, 0.7))
    parts += [
        page.heading(tr("Which classes matter")),
        fit_figures.importance_figure(model.legend.names, model.periods, importance),
        page.heading(tr("Background and spill-over")),
    ]
    progress.update(0.8)
    if any(fit.background is not None for fit in trained.fits):
        parts.append(fit_figures.background_figure(trained))
    else:
        parts.append(
            page.paragraph(tr("No background was removed: all of the temperatures were put down to land cover."))
        )
    progress.update(0.9)
    if (model.reach or model.sensor_radius()) and interventions:
        parts.append(
            fit_figures.kernel_figure(model, part_leaving(model, cells, interventions[: effect_figures.LEADING]))
        )
    else:
        parts.append(page.paragraph(tr("This model has no spill-over: each effect stays in its own cell.")))
    return finding, [*parts, *about_section(model, data.subdivision)]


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
