"""The report that ranks alternative plans."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import palette
from ..analysis.plan_comparison import PlanComparison
from ..areas import AreaUnit, area_text, area_unit
from ..cover.maps import CoverMap
from ..models.model import Model
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.columns import with_range
from ..scenarios.summary import conversion_results
from ..text import tr
from .appendix import Facts, methods_appendix
from .figures import embedded, label, name_ticks, new_figure
from .letterhead import NO_LETTERHEAD, Letterhead
from .means import weak_conversions
from .page import Html, facts, heading, interval, number, paragraph, percent, table, write_page
from .scenario import MOST_ROWS, area_cell, changes_of, finding, measure_titles, range_cell
from .scenario_maps import effect_figure, shared_limit, site_figure
from .site import EffectMap, frame, mapped_effect, site_map
from .trust import range_note

MOST_BARS, MOST_MAPS, MOST_COMPARED = 25, 6, 4


def write_comparison_report(
    path: PathLike,
    comparison: PlanComparison,
    progress: Progress = SILENT,
    weights: str = "",
    baseline: CoverMap | None = None,
    letterhead: Letterhead = NO_LETTERHEAD,
    asked: Facts = (),
) -> None:
    """`weights` says how those were read. `asked` are further inputs, for the appendix."""
    model, maps = next(iter(comparison.overlays.values())).model, _maps(comparison, progress)
    period, measures, rows = comparison.period, comparison.measures, comparison.rows[:MOST_ROWS]
    unit = area_unit(max(row["converted_km2"] for row in rows))
    supported = f"supported_{period}"
    within = all(row[supported] > 0.95 and not row["unsupported_km2"] for row in rows)
    caveats = [] if within else [tr("Some plans go beyond the model's evidence: see their notes.")]
    first = conversion_results(comparison.overlays[rows[0]["plan"]], progress.unreported)
    caveats += [f"{rows[0]['plan']}. {each}" for each in weak_conversions(model, first, model.periods.index(period))]
    detail = comparison.conclusion.removeprefix(comparison.headline).strip()
    parts = [finding(model, comparison.clear and not caveats, comparison.headline, detail, *caveats)]
    if weights:
        parts.append(facts([(tr("Weights"), weights)]))
    parts += _same_ground(comparison, model) if maps and comparison.same_site else []
    if maps:
        caption = tr("Each plan's effect in {period}, with its {kind}. Left of the line is cooler.")
        parts.append(embedded(_ranking_figure(comparison, unit), caption.format(period=period, kind=model.range_name)))
    header = [tr("Rank"), tr("Plan"), tr("Converted ({unit})").format(unit=unit.name), tr("Within the evidence")]
    header += [*(measure_titles(unit)[measure] for measure in measures), tr("Cannot be told from")]
    lines = (
        [
            *(row["rank"], row["plan"], area_cell(row["converted_km2"], unit), percent(row[supported])),
            *(range_cell(row, measure, period, unit) for measure in measures),
            row["tied_with"] or None,
        ]
        for row in rows
    )
    explanation = tr(
        "Plans are ranked by their total: the effect added up wherever it lands, so that 1 °C over 2 km² is 2 °C·km². "
        "Two plans are told apart by their difference. Errors that they share cancel there, so they "
        "may differ clearly although the numbers beside them overlap."
    )
    parts += [
        heading(tr("Ranking for {period}").format(period=period)),
        table(header, lines),
        paragraph(explanation, " ", range_note(model)),
    ]
    notes = [(row["plan"], note) for row in rows if (note := row["note"].removeprefix(model.diagnostics.veto).strip())]
    parts += [facts(notes)] if notes else []
    parts += _same_ground(comparison, model) if maps and not comparison.same_site else []
    if len(model.periods) > 1:
        totals = ([row["plan"], *(range_cell(row, "total", each, unit) for each in model.periods)] for row in rows)
        parts += [
            heading(tr("Totals in every period (°C·{unit})").format(unit=unit.name)),
            table([tr("Plan"), *model.periods], totals),
        ]
    if baseline and comparison.same_site and 0 < len(maps) <= MOST_COMPARED:
        caption = tr("{plan}: the land before and after, and the effect in {period}. All plans share one colour scale.")
        parts.append(heading(tr("Maps")))
        for each in progress.unreported.each(maps):
            figure = site_figure(site_map(each, baseline, progress, view=frame(maps)), shared_limit(maps))
            parts.append(embedded(figure, caption.format(plan=each.title, period=period)))
    elif maps:
        caption = tr("The highest-ranked plans in {period}, on one colour scale.").format(period=period)
        parts += [heading(tr("Maps")), embedded(effect_figure(maps), caption)]
    plans = [(row["plan"], changes_of(comparison.overlays[row["plan"]], progress)) for row in rows[:MOST_BARS]]
    parts += methods_appendix(model, baseline, [*asked, *plans, (tr("Period"), period)], progress.raised)
    credits = [*model.credits, *(baseline.credits if baseline else ())]
    write_page(path, tr("The plans compared"), parts, credits, letterhead)


def _same_ground(comparison: PlanComparison, model: Model) -> list[Html]:
    """A row for the status quo and for each plan, and a column for what it is compared with."""
    names = [row["plan"] for row in comparison.rows if row["rank"]][:MOST_BARS]
    cells: dict[tuple[str, str], Html] = {}
    for row in comparison.differences[sum(bool(each["rank"]) for each in comparison.rows) :]:
        value, lower, upper = row["dt"], row["site_lower"], row["site_upper"]
        cells[row["plan"], row["against"]] = interval(value, lower, upper)
        cells[row["against"], row["plan"]] = interval(-value, -upper, -lower)
    others, against = names[:MOST_COMPARED], tr("Against “{plan}” (°C)")
    own = {row["plan"]: with_range(row, "dt", comparison.period) for row in comparison.rows}
    today = (interval(*(end and -end for end in (own[name][0], own[name][2], own[name][1]))) for name in others)
    lines: list[list[object]] = [
        [tr("Status quo"), number(0), *today],
        *([name, interval(*own[name]), *(cells.get((name, other)) for other in others)] for name in names),
    ]
    text = tr(
        "Each number is the mean over the {area} that lie under any of the plans, above its {kind}. Plus is warmer. "
        "Two plans differ clearly where the ends have the same sign."
    )
    return [
        heading(tr("Over the same ground in {period}").format(period=comparison.period)),
        table([tr("Plan"), tr("Against the status quo (°C)"), *(against.format(plan=name) for name in others)], lines),
        paragraph(text.format(area=area_text(comparison.rows[0]["ground_km2"]), kind=model.range_name)),
    ]


def _maps(comparison: PlanComparison, progress: Progress) -> list[EffectMap]:
    best, maps = [row["plan"] for row in comparison.rows[:MOST_MAPS] if row["rank"]], []
    for done, name in enumerate(best):
        overlay = comparison.overlays[name]
        maps.append(
            mapped_effect(name, overlay, overlay.model.periods.index(comparison.period), progress.step(done, len(best)))
        )
    return maps


def _ranking_figure(comparison: PlanComparison, unit: AreaUnit) -> Any:
    rows = [row for row in comparison.rows if row["rank"]][:MOST_BARS]
    measures = ("dt", "total", *comparison.measures[2:]) if comparison.same_site else comparison.measures
    figure = new_figure(1 + 0.38 * len(rows))
    panels = figure.subplots(1, len(measures), sharey=True)
    for axes, measure in zip(panels, measures):
        numbers = np.array([with_range(row, measure, comparison.period) for row in rows], float)
        value, _, upper = numbers.T / (unit.km2 if measure == "total" else 1)
        colours = [palette.EFFECT_COLOURS[1 if each < 0 else -2] for each in value]
        axes.barh(
            range(len(rows)), np.nan_to_num(value), 0.6, color=colours, xerr=np.nan_to_num(upper - value), capsize=3
        )
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xlabel(measure_titles(unit)[measure], fontsize=9)
        axes.tick_params(labelsize=9)
        axes.locator_params("x", nbins=4)
        for side in "top", "right":
            axes.spines[side].set_visible(False)
    name_ticks(panels[0].yaxis, range(len(rows)), [label(row["plan"]) for row in rows])
    panels[0].invert_yaxis()
    return figure
