"""What drawn polygons would do to temperature."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.scenarios.polygons import period_index
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import documents, people, scenarios

if TYPE_CHECKING:
    from ..core.reports.findings import Findings
    from ..core.reports.letterhead import Letterhead
    from ..core.scenarios.answer import Answer


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.scenarios.answer import answer_of
    from ..core.scenarios.apply import ScenarioFiles, apply_scenario

    layer = scenarios.polygon_layer(job, "SCENARIO")
    scenario = scenarios.read_scenario(job, layer)
    model, baseline = scenarios.model_and_baseline(job)
    period = period_index(model.periods, job["PERIOD"])
    job.style_settings |= {name: {"band": period + 1} for name in ("OUTPUT", "LOWER", "UPPER", "SUPPORT")}
    letterhead = documents.letterhead(job)
    pages = bool(job.output("REPORT") or job.output("BRIEF") or job.get("ADD_LAYOUT"))
    effect, lower, upper, support = scenarios.paths(job)
    effect = effect or (job.scratch("effect.tif") if pages else None)
    files = ScenarioFiles(effect, lower, upper, support, job.output("LAND_COVER"), job.output("COVER_CHANGE"))
    with_rows = bool(job.returns_answer or job.output("SUMMARY") or job.output("OVERVIEW") or pages)
    weights = people.weights(job, model, baseline)
    result = apply_scenario(
        model, baseline, scenario, files, weights, job.progress, with_rows, job["AS_MEASURED"], period
    )
    answer = answer_of(result, period, job.progress.unreported, neighbours=with_rows)
    _tell(job, answer, model.periods[period])
    scenarios.write_hatching(job, support, model.grid.wkt, model.periods[period])
    scenarios.write_with_results(job, "SUMMARY", layer, result.rows)
    if pages and effect:
        from ..core.reports.findings import findings_of

        findings = findings_of(result, baseline, effect, period, answer, job.progress)
        _write_pages(job, findings, letterhead, weights.reading if weights else "")
    return list(result.rows)


def _tell(job: Job, answer: Answer, period: str) -> None:
    """In the results, the log and OVERVIEW."""
    from ..core.scenarios.answer import OVERVIEW_COLUMNS

    job.results |= {"MEAN_DT": answer.site.dt, "MEAN_LOWER": answer.site.lower, "MEAN_UPPER": answer.site.upper}
    for line in answer.lines():
        job.progress.info(line)
    job.write_table("OVERVIEW", OVERVIEW_COLUMNS, answer.rows(period))


def _write_pages(job: Job, findings: Findings, letterhead: Letterhead, weights: str) -> None:
    """Those that are wanted of REPORT, BRIEF and the print layout. `weights` says how those were read."""
    from ..core.reports.brief import brief_of, brief_page

    brief = brief_of(findings, letterhead)
    job.progress.check()
    if report := job.output("REPORT"):
        from ..core.reports.scenario import write_scenario_report

        write_scenario_report(report, findings, job.progress, letterhead, documents.files(job), weights)
    job.progress.check()
    if path := job.output("BRIEF"):
        from ..core.reports.figures import picture
        from ..core.reports.scenario_maps import site_figure
        from .framework.pdf import save_page

        page = brief_page(brief, picture(site_figure(findings.site)))
        job.progress.check()
        save_page(path, page)
    if job.get("ADD_LAYOUT"):
        job.add_layout(brief, findings.site)


TOOL = spec.Tool(
    tr("Effect of a scenario"),
    tr(
        "Maps how much warmer or cooler it would get if the land in your scenario changed, and gives the mean over "
        "the site with its range, then that of each category, the neighbours and each polygon.\n\n"
        "A polygon's to_class is what its land becomes. Its from_class limits the change to one class, and its "
        "percent to a part of the land, to points added, or to a target share. "
        "Polygons act in order, so a measure drawn over a plan adds to it. "
        "Areas are exact, so a polygon smaller than a pixel still counts.\n\n"
        "The effect lies on the model's grid and includes what spills over to nearby cells. A conversion that the "
        "model has no evidence for gets no number: it is left out, and the polygon's note says so."
    ),
    inputs=(
        *scenarios.INPUTS,
        *scenarios.CHANGE,
        scenarios.period(tr("All are worked out, and this one is shown. Empty: the first.")),
    ),
    advanced=(
        *people.WEIGHTS,
        people.WEIGHTS_BANDS,
        spec.Boolean(
            "ADD_LAYOUT",
            tr("Add a print layout"),
            tr("Adds the brief to the project's layouts, where you can edit it."),
            only_in="qgis",
        ),
        *scenarios.ADVANCED,
        scenarios.AS_MEASURED,
        *documents.LETTERHEAD,
    ),
    outputs=(
        scenarios.EFFECT,
        *scenarios.BESIDE_EFFECT,
        spec.PolygonOutput(
            "SUMMARY",
            tr("Summary"),
            tr(
                "The polygons with their areas, the mean effect over each (dt), each one's own total in °C·km² with "
                "spill-over, the part that is within the evidence, and a note. Quote the 95% range of the site itself "
                "(site_lower_, site_upper_). lower_ and upper_ are the narrower interval of the expected effect."
            ),
            style="outline",
        ),
        spec.TableOutput(
            "OVERVIEW",
            tr("Overview"),
            tr(
                "The mean effect with its 95% range over the whole site, each separate project and each category, and "
                "over the neighbours within 100, 300 and 1,000 m."
            ),
            by_default=False,
        ),
        spec.RasterOutput(
            "LAND_COVER",
            tr("Land cover after"),
            tr(
                "The map around the polygons, after the change. It is a picture of the scenario: whole pixels change, "
                "and a percent is scattered evenly."
            ),
            style="classes",
            by_default=False,
        ),
        spec.RasterOutput(
            "COVER_CHANGE",
            tr("Cover change"),
            tr("The exact change in each cell's class shares, as a cover layer."),
            style="cover",
            by_default=False,
        ),
        spec.report(tr("The answer in plain words, with maps, tables and a methods appendix.")),
        spec.PageOutput(
            "BRIEF",
            tr("Brief"),
            tr(
                "One page, as PDF or HTML: the answer, the land before and after beside the effect, the categories, "
                "the neighbours and the sources."
            ),
            filter="PDF (*.pdf)",
            needs="matplotlib",
            by_default=False,
        ),
    ),
    results=(
        spec.Result("MEAN_DT", tr("Mean effect on the site"), tr("Over the land under all polygons, in PERIOD."), "°C"),
        spec.Result("MEAN_LOWER", tr("Lower end of its 95% range"), unit="°C"),
        spec.Result("MEAN_UPPER", tr("Upper end of its 95% range"), unit="°C"),
    ),
    script=spec.Script(
        "scenario",
        "model baseline polygons",
        "output report to_class band weights progress to_field from_field percent_field as_measured from_class "
        "percent measure",
        tr("Returns a row for each polygon."),
    ),
    run=run,
)
