"""The report on what finished projects did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..areas import area_text
from ..climate.options import describe_quantity
from ..climate.periods import years_text
from ..climate.provenance import provenance_of_series
from ..climate.series import common_quantity
from ..evaluation.comparison import Comparison
from ..evaluation.findings import Evaluation, emissivity_note, has_interval, is_too_small, within_range
from ..evaluation.measure import Site
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import credits_in
from ..rasters.provenance import stored_provenance
from ..text import degrees, tr
from . import page
from .appendix import methods_appendix
from .evaluation_figures import course_figure, hindcast_figure, overview_figure, site_figure, sparkline
from .figures import embedded

MOST_PLOTS, MOST_ROWS, MOST_CONVERSIONS, MOST_COURSES = 8, 500, 15, 5


def write_evaluation_report(path: PathLike, evaluation: Evaluation, progress: Progress) -> None:
    measured, series = evaluation.measured, evaluation.scenes.series
    plotted = sorted(measured, key=lambda each: -each[0].km2)[:MOST_PLOTS]
    parts = [_opening(evaluation)]
    if len(measured) > 1:
        parts += progress.watching(_together(evaluation, [site for site, _ in plotted]))
    if len(evaluation.held) > 1:
        parts += _hindcast(evaluation)
    if len(evaluation.sites) > 1:
        parts += _sites(evaluation)
    if plotted:
        parts += [page.heading(tr("Year by year")), page.paragraph(_reading_help())]
    if len(measured) > MOST_PLOTS:
        text = tr(
            "These are the {count} largest sites. For another's large plot and map, select it and run the tool again."
        )
        parts.append(page.paragraph(text.format(count=MOST_PLOTS)))
    for number, (site, found) in enumerate(progress.each(plotted), 1):
        title = f"{number}. {site.project.polygon.title}" if len(measured) > 1 else ""
        parts += [page.element("h3", title), embedded(site_figure(site, found), _caption(evaluation, site, found))]
    parts += [page.heading(tr("What these numbers are")), page.bullets(_limits(evaluation))]
    model = evaluation.predictor.model if evaluation.predictor else None
    scenes = provenance_of_series([series], left_out=evaluation.clouds)
    parts += methods_appendix(model, None, _facts(evaluation), progress.raised, scenes)
    credits = credits_in([*(part.file.stack.tags for part in series.parts), _tags_of_maps(evaluation)])
    page.write_page(path, tr("What did the project do?"), parts, [*credits, *(model.credits if model else ())])


def _tags_of_maps(evaluation: Evaluation) -> dict[str, str]:
    return dict(evaluation.maps.dataset.GetMetadata()) if evaluation.maps else {}


def _opening(evaluation: Evaluation) -> page.Html:
    series, doubted = evaluation.scenes.series, evaluation.doubted
    quantity = common_quantity([part.file for part in series.parts])
    scope = tr("Measured: {quantity}, {period}, against similar land that did not change.")
    notes = [scope.format(quantity=describe_quantity(quantity), period=evaluation.period.label)]
    if "simulated" in quantity.lower():
        notes.append(tr("The data is simulated: these numbers are not measurements of any real place."))
    tone: page.Tone = "bad"
    if evaluation.measured:
        pooled = evaluation.pooled()
        clear = evaluation.both_ways or pooled.lower * pooled.upper > 0
        firm = clear and sum(np.nan_to_num(site.km2) for site in doubted) < pooled.km2 / 2
        tone = "good" if firm else "caution"
    return page.verdict(tone, evaluation.headline, " ".join(evaluation.details), evaluation.hindcast, " ".join(notes))


def _together(evaluation: Evaluation, numbered: Sequence[Site]) -> Iterator[page.Html]:
    everything = {tr("All sites"): list(range(len(evaluation.measured)))}
    groups = {name or tr("No mapped change"): each for name, each in evaluation.by_conversion.items()}
    groups = dict(list(groups.items())[:MOST_CONVERSIONS]) if len(groups) > 1 else {}
    yield page.heading(tr("All sites together"))
    caption = tr(
        "Each site's change, over the usual temperatures (darker is warmer). The numbers are those of the plots."
    )
    yield embedded(overview_figure(evaluation, numbered), caption)
    pooled = {name: evaluation.pooled(each) for name, each in {**everything, **groups}.items()}
    yield page.table(
        ["", tr("Sites"), tr("Area"), tr("Mean change (°C), with its 95% interval")],
        (
            [name, each.sites, page.Number(area_text(each.km2)), page.interval(*each[:3])]
            for name, each in pooled.items()
        ),
    )
    courses = {name: evaluation.course(each) for name, each in list((groups or everything).items())[:MOST_COURSES]}
    caption = tr(
        "The mean change by years since the works, with each year's 95% interval. It should stay near zero before "
        "them. A line that keeps falling after them can be trees growing in. Where the works are of different years, "
        "fewer sites reach the two ends."
    )
    yield embedded(course_figure(courses), caption)


def _hindcast(evaluation: Evaluation) -> Iterator[page.Html]:
    pairs = [(site.prediction.dt, found.dt) for site, found in evaluation.measured if site.prediction]
    predicted, happened = np.transpose(pairs)
    text = tr(
        "The predictions missed by {error:.2f} °C, and the changes themselves were {size:.2f} °C (both as a root mean "
        "square). For each 1 °C that was predicted, {slope:.2f} °C happened."
    )
    error, size = (np.sqrt(np.mean(each**2)) for each in (predicted - happened, happened))
    slope = predicted @ happened / max(predicted @ predicted, 1e-12)
    yield page.heading(tr("Prediction and measurement"))
    yield page.paragraph(evaluation.hindcast, " ", text.format(error=error, size=size, slope=slope))
    caption = tr("Each dot is a site, and its bar the prediction's range. A perfect model puts all on the diagonal.")
    yield embedded(hindcast_figure(evaluation), caption)


def _sites(evaluation: Evaluation) -> Iterator[page.Html]:
    columns = {
        "site": tr("Site"),
        "conversion": tr("Main conversion") if evaluation.classes else "",
        "area": tr("Area"),
        "works": tr("Works"),
        "course": tr("Site (blue) and similar land"),
        "dt": tr("Measured (°C)"),
        "predicted": tr("Predicted (°C)") if evaluation.predictor else "",
        "held": tr("Within the range") if evaluation.predictor else "",
        "note": tr("Note"),
    }

    def cells(site: Site) -> list[object]:
        row = evaluation.row(site)
        values = {
            "site": site.project.polygon.title,
            "area": page.Number(area_text(site.km2)) if site.outline else None,
            "works": site.project.works.text,
            "course": sparkline(site, site.comparison) if site.comparison and has_interval(site) else None,
            "dt": page.interval(row["dt"], row["lower"], row["upper"]),
            "predicted": page.interval(row["predicted"], row["predicted_lower"], row["predicted_upper"]),
            "held": {True: tr("yes"), False: tr("no"), None: None}[within_range(site)],
        }
        return [{**row, **values}[key] for key, title in columns.items() if title]

    count, table = (
        len(evaluation.sites),
        page.table([*filter(None, columns.values())], map(cells, evaluation.sites[:MOST_ROWS])),
    )
    yield page.heading(tr("The sites"))
    if count > MOST_PLOTS:
        summary = tr("Show the table of {shown:,} of the {count:,} sites. The layer has all.")
        table = page.element(
            "details", page.element("summary", summary.format(shown=min(count, MOST_ROWS), count=count)), table
        )
    yield table


def _reading_help() -> str:
    return tr(
        "The dashed line is what similar land did, and so what the site would have done without the works. In any one "
        "year, 19 of 20 unchanged places keep within the grey band. The gap after the works is the change. The map "
        "shows it for the land around too: blue is cooler, red is warmer, and dots mark the controls."
    )


def _caption(evaluation: Evaluation, site: Site, found: Comparison) -> str:
    text = tr(
        "{area}, works in {works}: {dt} °C (95% interval {lower} to {upper}), from {before} scenes before and {after} "
        "after."
    )
    numbers = dict(zip(("dt", "lower", "upper"), map(degrees, (found.dt, *found.interval))))
    counts = {"before": len(site.years_before), "after": len(site.years_after)}
    sentences = [text.format(area=area_text(site.km2), works=site.project.works.text, **numbers, **counts)]
    if conversion := evaluation.conversion(site):
        sentences.append(tr("The maps show mainly {conversion}.").format(conversion=conversion))
    if site.prediction:
        sentences.append(tr("Predicted: {dt} °C.").format(dt=degrees(site.prediction.dt)))
    if not is_too_small(site):
        text = tr("The sensor shows about {part:.0%} of an even change of this site.")
        sentences.append(text.format(part=site.seen))
    return " ".join(filter(None, [*sentences, evaluation.note(site)]))


def _limits(evaluation: Evaluation) -> Iterator[str]:
    scenes = evaluation.scenes
    yield tr(
        "Each change is the mean over the site and over the clear days after the works. It includes all that changed "
        "there in those years, whether or not that was part of the project. Its interval comes from placebos: the same "
        "outline, measured in the same way on similar land where nothing was done."
    )
    text = tr(
        "The sensor resolves about {metres:,.0f} m, and blurs part of each change onto the land next door. The change "
        "on the ground is usually larger than the one measured, most of all on small and narrow sites."
    )
    yield text.format(metres=scenes.footprint)
    if not common_quantity([part.file for part in scenes.series.parts]).is_air:
        yield tr("Surface temperature is not air temperature, which usually changes much less.")
    if scenes.is_landsat:
        yield emissivity_note()
    if evaluation.predictor:
        yield tr(
            "Predictions are of the change between the two maps, as the sensor would see it. A site is within the "
            "range if the measurement is, allowing for its own error. That is a test of foresight only if the model "
            "learned from scenes before the works."
        )


def _facts(evaluation: Evaluation) -> Iterator[tuple[str, object]]:
    sites, predictor = evaluation.sites, evaluation.predictor
    yield tr("Sites"), f"{len(sites):,}"
    years = {year for site in sites for year in range(site.project.works.start, site.project.works.end + 1)}
    yield tr("Works"), years_text(years)
    yield tr("Period"), evaluation.period.label
    maps = stored_provenance(_tags_of_maps(evaluation))
    yield tr("Maps of the land cover"), ", ".join(each.name for each in maps.sources) or tr("None.")
    if predictor:
        yield tr("Period of the model"), predictor.model.periods[predictor.period]
    if found := [site.comparison for site in sites if site.comparison and has_interval(site)]:
        yield tr("Separate placebos for a typical site"), f"{np.median([each.placebos for each in found]):,.0f}"
    method = tr(
        "Each scene's level and strength of contrast are removed. The controls are the land near a site that lies "
        "beyond its spill-over and that of other sites, and that shows no change in the maps or the scenes. They "
        "count by how like the site they were before the works. What the site would have done follows from its own "
        "earlier years, as it does for the controls (a synthetic difference in differences)."
    )
    yield tr("Method"), method
