"""The report on how much of a measure is enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import palette
from ..analysis.mitigation import Mitigation
from ..areas import area_unit
from ..cover.maps import CoverMap
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.notes import overlay_warnings
from ..text import degrees, tr
from .appendix import Facts, methods_appendix
from .figures import embedded, label, new_figure
from .letterhead import NO_LETTERHEAD, Letterhead
from .page import heading, interval, number, paragraph, table, write_page
from .scenario import area_cell, changes_of, finding
from .scenario_maps import site_figure
from .site import mapped_effect, site_map
from .trust import range_note


def write_mitigation_report(
    path: PathLike,
    found: Mitigation,
    baseline: CoverMap,
    conclusion: list[str],
    progress: Progress = SILENT,
    letterhead: Letterhead = NO_LETTERHEAD,
    asked: Facts = (),
) -> None:
    """`conclusion` is the mitigation's, with parameters as the reader knows them. `asked` is for the appendix."""
    overlay, model, period = found.overlay, found.overlay.model, found.request.period
    name, warnings = model.periods[period], overlay_warnings(overlay)
    unit = area_unit(found.curve[-1].converted_km2)
    notes = {found.curve[0]: tr("The plan alone"), found.likely: tr("For confidence"), found.needed: tr("Needed")}
    rows = (
        [
            number(each.percent, 1, unit="%"),
            area_cell(each.converted_km2, unit),
            interval(*each[2:]),
            notes.get(each, ""),
        ]
        for each in sorted({*found.curve, *filter(None, notes)})
    )
    header = [tr("Measure"), tr("Converted ({unit})").format(unit=unit.name), tr("Mean effect (°C)"), ""]
    curve = tr("The site's mean effect in {period}, with its {kind}. The dashed line is the target.")
    effect = tr("With the measure at {percent:g}%, which the picture of the land after scatters evenly.").format(
        percent=found.chosen.percent
    )
    method = tr(
        "The measure converts the same part of its class everywhere in its area, after the plan has acted. With the "
        "amount that is needed, the site has an even chance of meeting the target. New trees take decades to "
        "cool as established ones do."
    )
    facts = [
        *asked,
        (tr("Changes"), changes_of(overlay, progress)),
        (tr("Measure"), overlay.instructions[-1].describe(model.legend)),
        (tr("Target"), f"{degrees(found.request.target)} °C"),
    ]
    parts = [
        finding(model, found.likely is not None and not (warnings or found.above), *conclusion, *warnings),
        embedded(_curve_figure(found), curve.format(period=name, kind=model.range_name)),
        paragraph(method, " ", range_note(model)),
        heading(tr("Each amount")),
        table(header, rows),
        heading(tr("The site with the measure")),
        embedded(site_figure(site_map(mapped_effect("", overlay, period, progress), baseline, progress)), effect),
        *methods_appendix(model, baseline, facts, progress.raised),
    ]
    write_page(path, tr("How much is enough?"), parts, [*model.credits, *baseline.credits], letterhead)


def _curve_figure(found: Mitigation) -> Any:
    figure, colour, target = new_figure(3.2), palette.EFFECT_COLOURS[1], found.request.target
    axes, (percent, _, value, lower, upper) = figure.subplots(), np.transpose(found.curve)
    axes.fill_between(percent, lower, upper, color=colour, alpha=0.2, linewidth=0)
    axes.plot(percent, value, color=colour)
    axes.axhline(target, color="black", linewidth=0.8, linestyle="--")
    marks = (found.needed, tr("Needed"), (-6, -14), "right"), (found.likely, tr("For confidence"), (0, 8), "left")
    for trial, name, offset, side in marks:
        if trial and trial.percent:
            axes.plot(trial.percent, target, "o", color="black", clip_on=False)
            text = f"{name}: {trial.percent:g}%"
            axes.annotate(text, (trial.percent, target), offset, textcoords="offset points", ha=side, fontsize=9)
    change = found.overlay.instructions[-1]._replace(amounts=(1,)).describe(found.overlay.model.legend)
    axes.set(xlim=(0, 100), xlabel=f"{label(change, 70)} (%)", ylabel=tr("Mean effect (°C)"))
    for side in "top", "right":
        axes.spines[side].set_visible(False)
    return figure
