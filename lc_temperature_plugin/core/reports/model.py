"""What a model is, where it applies and how good it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..analysis.marginal_effects import effect_where_seen, frequent_changes
from ..areas import KM2_PER_HECTARE
from ..models.methods.registry import POINTS, method_label
from ..models.model import Model
from ..models.verdicts import verdicts_explained
from ..outputs import PathLike
from ..text import tr
from . import page
from .effect_figures import HEAT_MAP_CLASSES, amount_text, change_name, draw_matrix, effect_cells, leading
from .figures import embedded, new_figure
from .page import Html
from .trust import describe_model, model_verdict, scope_note

LISTED_CHANGES = 30
_SHOWN_ELSEWHERE = "notes", "cells", "credits", "warnings", "cover", "temperature"  # of the provenance
SITE_HECTARES = np.array([1, 10, 100])


def write_model_report(model: Model, path: PathLike) -> None:
    parts = [model_verdict(model), scope_note(model), *about_section(model), *evidence_section(model)]
    title = tr("Model: {method}").format(method=method_label(model.method))
    page.write_page(
        path, title, [*parts, *skill_section(model), *sites_section(model), *repeat_section(model)], model.credits
    )


def about_section(model: Model, subdivision: int = 1) -> list[Html]:
    parts = [page.heading(tr("What it is and where it applies")), page.facts(describe_model(model, subdivision))]
    if notes := model.provenance.get("notes"):
        parts += [page.paragraph(tr("Notes on the input:")), page.bullets(notes)]
    return parts


def skill_section(model: Model) -> list[Html]:
    return [page.heading(tr("How good it is")), *skill_table(model)]


def skill_table(model: Model) -> list[Html]:
    """With what it means."""
    scores = model.scores
    if scores is None:
        return [page.paragraph(model.diagnostics.veto)]
    header = [tr("Period"), tr("Skill"), tr("Spread over the folds"), tr("Has skill")]
    header += [tr("RMSE (°C)"), tr("RMSE without land cover (°C)"), tr("MAE (°C)")]
    columns = [
        model.periods,
        scores.period_skill,
        scores.period_skill_sd,
        [tr("yes") if skilled else tr("no") for skilled in model.diagnostics.period_has_skill],
        *(
            [page.number(value, 3) for value in errors]
            for errors in (scores.rmse, np.sqrt(scores.pooled(scores.baseline_squared_error)), scores.mae)
        ),
    ]
    overall = [tr("All"), scores.skill, scores.skill_sd, tr("yes") if scores.has_skill else tr("no"), "", "", ""]
    rows = [*zip(*columns), overall] if len(model.periods) > 1 else [*zip(*columns)]
    explanation = _point_skill_explanation() if model.method == POINTS else skill_explanation()
    return [page.paragraph(explanation), page.table(header, rows)]


def sites_section(model: Model) -> list[Html]:
    """For the period in which sites differ most."""
    if not model.sites:
        return []
    period, sites = max(zip(model.periods, model.sites), key=lambda each: each[1].scatter.mean())
    scatter = np.outer(sites.scatter, sites.decay_at(SITE_HECTARES * KM2_PER_HECTARE))
    text = tr(
        "How far a real site typically lies from what its class predicts: the standard deviation in °C for {period}, "
        "where it is largest. This is one reason why a site's range is wider than the interval of the expected effect."
    )
    header = [tr("Class"), *(tr("{hectares} ha").format(hectares=each) for each in SITE_HECTARES)]
    table = page.table(header, ([name, *row] for name, row in zip(model.legend.names, scatter)))
    return [page.heading(tr("How much sites differ")), page.paragraph(text.format(period=period)), table]


def _point_skill_explanation() -> str:
    return tr(
        "Groups of neighbouring stations, or whole routes, were held out and predicted from the rest: once with land "
        "cover, and once without. Skill is the part of the squared error that land cover removes: 1 is perfect, and 0 "
        "is no help. RMSE and MAE are the typical and the mean error of a place's mean temperature."
    )


def skill_explanation() -> str:
    return tr(
        "Skill is the part of the differences between nearby cells that land cover explains, in blocks that were "
        "held out of training: 1 is perfect, and 0 is no better than ignoring land cover. Noise in the temperatures "
        "keeps it below 1 even for a model that is right. RMSE and MAE are the typical and the mean error in those "
        "differences."
    )


def evidence_section(model: Model) -> list[Html]:
    support, names = model.support, model.legend.names
    title = page.heading(tr("Which changes it knows"))
    count = np.count_nonzero(support.seen if model.two_dates else np.triu(support.seen))
    if not count:
        return [title, page.paragraph(tr("The data shows no change often enough, so no change gets a number."))]
    classes = np.sort(np.argsort(-(support.events + support.events.T).sum(1), kind="stable")[:HEAT_MAP_CLASSES])
    side = min(3 + 0.25 * len(classes), 8)
    figure = new_figure(side, side + 1.3)
    axes = figure.subplots()
    largest = np.where(support.seen, 100 * support.largest, np.nan)[np.ix_(classes, classes)]
    image = draw_matrix(axes, largest, [names[index] for index in classes], cmap="YlGn", vmin=0, vmax=100)
    unit = (
        tr("Most of a neighbourhood seen converted (%)")
        if model.blur.any()
        else tr("Most of a cell seen converted (%)")
    )
    figure.colorbar(image, ax=axes, label=unit, shrink=0.8)
    caption = tr(
        "Larger amounts are extrapolated. Grey changes were not seen: they get a number, marked as extrapolated, "
        "only if the reverse change was."
    )
    header = [tr("Change"), tr("Cells"), tr("Largest amount"), tr("Part of the grid"), tr("Usual amount")]
    interventions, rows = frequent_changes(model, support.events, 0, None), []
    for entry in (interventions[index] for index in leading(model, interventions, LISTED_CHANGES)):
        marginal, near = effect_where_seen(model, entry)
        most, usual = (page.Number(amount_text(round(each, 3))) for each in (support.largest[entry[:2]], entry.amount))
        seen = [support.events[entry[:2]], most, page.percent(near), usual]
        rows.append([change_name(model, entry), *seen, *effect_cells(marginal, 0, marginal.confidence)])
    text = tr(
        "It has seen {count} changes, and the commonest follow. “Part of the grid” is where each was seen "
        "near enough to count as evidence. The effects are in °C for the usual amount there, with their 95% intervals."
    ).format(count=count)
    table = page.table([*header, *model.periods], rows)
    reverse = "" if model.two_dates else " " + tr("With one date, each also stands for its reverse.")
    return [
        title,
        embedded(figure, caption),
        page.paragraph(text, reverse),
        table,
        page.paragraph(verdicts_explained()),
    ]


def repeat_section(model: Model, given: Mapping[str, object] | None = None) -> list[Html]:
    """`given` are the parameters of the run that the report is about, beyond the model's own."""
    provenance = dict(model.provenance)
    settings: list[dict[str, Any]] = provenance.pop("settings", [])
    pairs = [*(given or {}).items(), *provenance.pop("inputs", {}).items(), ("METHOD", method_label(model.method))]
    pairs += [(key.upper(), provenance.pop(key)) for key in ("remove_background", "tune", "seed") if key in provenance]
    pairs += provenance.pop("versions", {}).items()
    pairs += [(key, value) for key, value in provenance.items() if key not in _SHOWN_ELSEWHERE]
    parts = [page.heading(tr("To repeat this run"))]
    keys = list(dict.fromkeys(key for entry in settings for key in entry))
    values = {key: [_plain(entry.get(key)) for entry in settings] for key in keys}
    pairs += [(key, each[0]) for key, each in values.items() if len(set(each)) == 1 and key not in dict(pairs)]
    parts.append(page.facts((name, _plain(value)) for name, value in pairs))
    if varying := [[key, *each] for key, each in values.items() if len(set(each)) > 1]:
        parts.append(page.table([tr("Setting"), *model.periods], varying))
    return parts


def _plain(value: object) -> str:
    if isinstance(value, (bool, np.bool_)):
        return tr("yes") if value else tr("no")
    if isinstance(value, (list, tuple)):
        return ", ".join(map(_plain, value))
    if isinstance(value, (float, np.floating)):
        return f"{value + 0.0:.6g}"
    return page.MISSING if value is None else str(value)
