"""The report of one scenario: its answer and map, its categories and neighbours, and how it was worked out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..areas import AreaUnit, area_unit
from ..climate.periods import Period
from ..models.model import Model
from ..models.verdicts import verdicts_explained
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.answer import Answer, Mean
from ..scenarios.columns import Row, with_range
from ..scenarios.notes import overlay_warnings, weights_warnings
from ..scenarios.overlay import Overlay
from ..scenarios.summary import MOST_CONVERSIONS, ConversionResult, lacks_weights, summary_rows
from ..text import tr
from .appendix import Facts, methods_appendix
from .brief import subject_of
from .effect_figures import judged
from .figures import embedded
from .findings import Findings
from .letterhead import NO_LETTERHEAD, Letterhead
from .means import (
    area_cell,
    digits_for,
    largest,
    mean_cells,
    mean_header,
    shared_cells_note,
    uneven_note,
    view_note,
    weak_conversions,
)
from .page import (
    Html,
    Tone,
    bullets,
    facts,
    heading,
    interval,
    paragraph,
    percent,
    table,
    verdict,
    write_page,
)
from .scenario_maps import effect_figure, shared_limit, site_figure
from .site import read_effect, site_map, with_context
from .trust import (
    centre_text,
    judgement,
    quantity_note,
    range_note,
    surface_note,
)

MOST_ROWS = 200
MOST_POLYGONS = 40  # more are the parts of a drawing, which nobody reads one by one
MOST_MAPS, MOST_CLOSE_UPS = 12, 4
SMALL_PROJECT = 1 / 10  # of the frame's width: it gets a map of its own


def write_scenario_report(
    path: PathLike,
    findings: Findings,
    progress: Progress = SILENT,
    letterhead: Letterhead = NO_LETTERHEAD,
    asked: Facts = (),
    weights: str = "",
) -> None:
    """`asked` are further inputs, for the appendix. `weights` says how those were read."""
    result, baseline, effect, period, answer, conversions, site = findings
    overlay, rows, sums, model = result.overlay, result.rows, result.sums, result.overlay.model
    (whole,) = summary_rows(overlay, sums, whole=True)
    name, unit = model.periods[period], area_unit(whole["converted_km2"] or whole["area_km2"])
    others = [index for index in range(len(model.periods)) if index != period][: MOST_MAPS - 1]
    maps = [read_effect(model.periods[index], overlay, effect, index) for index in others]
    limit = shared_limit([site.effect, *maps])
    cautions = [*weak_conversions(model, conversions, period), *overlay_warnings(overlay)]
    cautions += weights_warnings(lacks_weights(sums))
    progress.check()
    caption = tr(
        "The land before and after, and the expected change in each cell with its spill-over. Blue is cooler and red "
        "is warmer. Where only a part of the land changes, the picture scatters it evenly."
    )
    parts = [
        finding(model, answer.clear and not cautions, answer.headline, answer.detail, *cautions),
        embedded(site_figure(site, limit), f"{caption} {uneven_note(model)} {view_note(result)}"),
        *_mean_sections(answer, model, unit),
        *_close_ups(findings, limit, progress),
        heading(tr("All the polygons together")),
        *([facts([(tr("Weights"), weights)])] if weights else []),
        _whole_table(model, whole, list(sums), unit),
        _reading_help(model, "weighted" in sums),
        *_conversion_section(model, conversions, unit),
    ]
    progress.check()
    if len(rows) <= MOST_POLYGONS:
        parts += [heading(tr("Each polygon in {period}").format(period=name))]
        parts += _polygon_tables(overlay, rows, name, unit)
    if maps:
        caption = tr("The colour scale is that of the first map.")
        parts += [heading(tr("Maps of the other periods")), embedded(effect_figure(maps, limit=limit), caption)]
    progress.check()
    asked = [*asked, (tr("Changes"), changes_of(overlay, progress)), (tr("Period"), Period(name).label)]
    asked.append((tr("Middle of the map"), centre_text(site.pixels)))
    parts += methods_appendix(model, baseline, asked, result.warnings if progress.raised is None else progress.raised)
    write_page(path, subject_of(model, period), parts, [*model.credits, *baseline.credits], letterhead)


def _mean_sections(answer: Answer, model: Model, unit: AreaUnit) -> Iterable[Html]:
    categories = tr(
        "The mean effect over each kind of land in the plan. It includes what spills over from the others, so a "
        "garden between houses may warm though it stays green."
    )
    categories += " " + shared_cells_note(model)
    neighbours = tr("The mean effect over the land outside the site, up to each distance from its boundary.")
    for title, column, text, means in (
        (tr("Each project"), tr("Project"), "", answer.projects),
        (tr("By category"), tr("Category"), categories, answer.categories if len(answer.categories) > 1 else []),
        (tr("The neighbours"), tr("Land"), neighbours, answer.neighbours),
    ):
        if means:
            yield from (heading(title), *([paragraph(text)] if text else []), *mean_table(column, means, model, unit))


def mean_table(column: str, means: Sequence[Mean], model: Model, unit: AreaUnit) -> list[Html]:
    """`column` says what the rows are."""
    rows = [mean_cells(means[at], unit) for at in largest(means, MOST_ROWS)]
    more = tr("These are the {shown} of {count:,} with the largest effects.").format(shown=len(rows), count=len(means))
    return [table(mean_header(column, model, unit), rows), *([paragraph(more)] if len(rows) < len(means) else [])]


def _close_ups(findings: Findings, limit: float, progress: Progress) -> Iterable[Html]:
    """Of projects that lie too far apart to be seen on one map."""
    answer, site = findings.answer, findings.site
    edges = site.effect.overlay.edges
    for at in largest(answer.projects, MOST_CLOSE_UPS):
        own = edges.take(np.flatnonzero(answer.project[edges.shape] == at)).window()
        own = own.clipped(site.view)
        if not own.empty and max(own[2:]) < SMALL_PROJECT * site.view.width:
            close_up = site_map(
                site.effect, findings.baseline, progress, view=with_context(own, site.effect.overlay.model.grid)
            )
            yield embedded(site_figure(close_up, limit), answer.projects[at].name)


def changes_of(overlay: Overlay, progress: Progress) -> Html:
    """For the methods appendix: how a plan's polygons were read."""
    counts = Counter(zip((each.category for each in overlay.polygons), progress.unreported.each(overlay.instructions)))
    lines = []
    for (category, instruction), count in counts.most_common(MOST_POLYGONS):
        change = ": ".join(filter(None, [category, instruction.describe(overlay.model.legend)]))
        form = tr("{change}, in one polygon") if count == 1 else tr("{change}, in {count:,} polygons")
        lines.append(form.format(change=change, count=count))
    if len(counts) > len(lines):
        lines.append(tr("{count:,} more").format(count=len(counts) - len(lines)))
    return bullets(lines)


def finding(model: Model, sure: bool, headline: str, *sentences: str) -> Html:
    """A report's opening box. What is wrong with the model comes before any result."""
    tone, model_headline, _ = judgement(model)
    diagnostics = model.diagnostics
    if diagnostics.veto:
        return verdict(tone, diagnostics.veto, headline, *sentences, *diagnostics.format_warnings)
    own: Tone = "good" if sure and tone == "good" else "caution"
    about = [model_headline if tone != "good" else "", *diagnostics.warnings, quantity_note(model)]
    return verdict(own, headline, *dict.fromkeys([*sentences, *about, surface_note(model)]))


def range_cell(row: Row, measure: str, period: str, unit: AreaUnit) -> Html:
    """A measure above its range, with enough decimals to show a small one."""
    scale = 1 / unit.km2 if measure == "total" else 1
    value, lower, upper = (each and each * scale for each in with_range(row, measure, period))
    return interval(value, lower, upper, digits_for(value or 0, lower or 0, upper or 0))


def measure_titles(unit: AreaUnit) -> dict[str, str]:
    return {
        "dt": tr("Mean effect (°C)"),
        "total": tr("Total (°C·{unit})").format(unit=unit.name),
        "per_km2": tr("Per {unit} converted (°C·{unit})").format(unit=unit.name),
        "weighted": tr("Weighted (°C × weight)"),
    }


def _conversion_section(model: Model, results: list[ConversionResult], unit: AreaUnit) -> list[Html]:
    rows = [
        [
            result.name(model.legend),
            area_cell(result.area, unit),
            *(judged(interval(*effect), own) for effect, own in zip(result.effect, result.verdicts)),
        ]
        for result in results[:MOST_CONVERSIONS]
    ]
    text = tr(
        "The largest changes, in °C on the converted land if all of their spill-over stayed there. A small site itself "
        "changes less. Each verdict holds for the amount in this scenario."
    )
    listing = table([tr("Change"), tr("Converted ({unit})").format(unit=unit.name), *model.periods], rows)
    return [heading(tr("Each change")), paragraph(text, " ", verdicts_explained()), listing] if rows else []


def _whole_table(model: Model, whole: Row, measures: Sequence[str], unit: AreaUnit) -> Html:
    titles = measure_titles(unit)
    rows = ([titles[each], *(range_cell(whole, each, period, unit) for period in model.periods)] for each in measures)
    return table(["", *model.periods], rows)


def _reading_help(model: Model, weighted: bool) -> Html:
    return paragraph(
        tr(
            "The mean effect is that of all the polygons, averaged over the land under them. The total adds up a "
            "polygon's own effect wherever it lands: 1 °C over 2 ha is 2 °C·ha. "
        ),
        range_note(model),
        " " + tr("For the number of people who would feel it, run “People affected”.") if weighted else "",
    )


def _polygon_tables(overlay: Overlay, rows: Sequence[Row], period: str, unit: AreaUnit) -> list[Html]:
    shown = range(len(rows))
    header = [
        tr("Polygon"),
        tr("Change"),
        tr("Area ({unit})").format(unit=unit.name),
        tr("Converted ({unit})").format(unit=unit.name),
        tr("Within the evidence"),
    ]
    header += [measure_titles(unit)[measure] for measure in ("dt", "total")]
    lines, notes = [], []
    for index in shown:
        row, name = rows[index], overlay.polygons[index].title
        lines.append(
            [
                *(name, overlay.instructions[index].describe(overlay.model.legend)),
                *(
                    area_cell(row["area_km2"], unit),
                    area_cell(row["converted_km2"], unit),
                    percent(row[f"supported_{period}"]),
                ),
                *(range_cell(row, measure, period, unit) for measure in ("dt", "total")),
            ]
        )
        if note := row["note"].removeprefix(overlay.model.diagnostics.veto).strip():
            notes.append((name, note))
    parts = [table(header, lines)]
    parts += [facts(notes)] if notes else []
    periods = overlay.model.periods
    if len(periods) > 1:
        means = (
            [overlay.polygons[index].title, *(range_cell(rows[index], "dt", each, unit) for each in periods)]
            for index in shown
        )
        parts += [heading(tr("Mean effects in every period (°C)")), table([tr("Polygon"), *periods], means)]
    return parts
