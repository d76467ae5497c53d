"""The report on a comparison of methods: their ranking, and then the winner's training."""

from __future__ import annotations

import numpy as np

from ..analysis.method_comparison import NO_EFFECT, MethodComparison
from ..models.methods.registry import LOCAL_EFFECTS
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..text import tr
from . import page
from .effect_figures import interval_figure
from .model import repeat_section, skill_explanation
from .page import Html
from .training import training_sections
from .trust import model_verdict, scope_note


def write_methods_report(comparison: MethodComparison, path: PathLike, progress: Progress = SILENT) -> None:
    model, entries = comparison.winner.model, comparison.entries
    labels = {entry.method: entry.label for entry in entries}
    tried = [entry for entry in entries if entry.method != NO_EFFECT]
    _, sections = training_sections(comparison.winner, progress)
    saved = tr("{method} was saved. The rest of this report is about it.").format(method=labels[model.method])
    advice = ""
    if model.method != LOCAL_EFFECTS:
        advice = tr(
            "Skill shows how well a method fits changes of the size that the data holds. For scenarios that convert "
            "more of a cell, or where effects spill over or differ between regions, Local effects is the safer choice."
        )
    header = [tr("Method"), tr("Period"), tr("RMSE (°C)"), tr("MAE (°C)"), tr("Skill")]
    rows = [
        [
            labels[row["method"]],
            row["period"],
            *(_plus_minus(row[key], row[f"{key}_sd"]) for key in ("rmse", "mae", "skill")),
        ]
        for row in comparison.rows()
    ]
    parts = [
        model_verdict(model, comparison.finding),
        scope_note(model),
        page.heading(tr("The ranking")),
        page.paragraph(skill_explanation(), " ", tr("± is the standard deviation over the folds."), " ", advice),
        _ranking(comparison),
        interval_figure(
            [entry.label for entry in tried],
            model.periods,
            np.array([entry.scores.period_skill for entry in tried]),
            np.array([entry.scores.period_skill_sd for entry in tried]),
            tr("Skill"),
            tr("Each method's skill and its spread over the folds. Further right is better; the line is no effect."),
        ),
        page.element("details", page.element("summary", tr("All scores, by period")), page.table(header, rows)),
        page.paragraph(page.element("b", saved)),
        *sections,
        *repeat_section(model, {"METHODS": [entry.label for entry in tried]}),
    ]
    page.write_page(path, tr("Methods compared"), parts, model.credits)


def _ranking(comparison: MethodComparison) -> Html:
    rows, tied = [], [entry.method for entry in comparison.tied]
    for rank, entry in enumerate(comparison.entries, 1):
        row = [rank, entry.label, _plus_minus(entry.scores.skill, entry.scores.skill_sd), "", ""]
        if entry.method != comparison.winner.model.method:
            lead, margin = comparison.lead(entry)
            row[3:] = (
                page.interval(lead, lead - margin, lead + margin, 3),
                tr("no") if entry.method in tied else tr("yes"),
            )
        rows.append([*row, page.number(entry.seconds, 1)])
    header = [
        tr("Rank"),
        tr("Method"),
        tr("Skill"),
        tr("The winner's lead (95%)"),
        tr("More than noise"),
        tr("Seconds"),
    ]
    return page.table(header, rows)


def _plus_minus(value: float, deviation: float | None) -> Html:
    return page.Number(f"{page.number(value, 3)} ± {page.number(deviation, 3)}")
