"""What a finished project did to temperature."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import UserError
from ..core.scenarios.polygons import find_field, is_blank, period_index
from ..core.scenarios.records import ConversionFields, Features, Record
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import area, cover, scenarios, temperature

if TYPE_CHECKING:
    from ..core.cover.layer import CoverLayer
    from ..core.evaluation.measure import Scenes
    from ..core.evaluation.prediction import Predictor
    from ..core.evaluation.projects import Project
    from ..core.rasters.grid import Grid

_YEAR_FIELDS = {"START_FIELD": "start_year", "END_FIELD": "end_year"}


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.cover.build import open_grid
    from ..core.evaluation import measure, projects
    from ..core.evaluation.findings import COLUMNS, Evaluation, emissivity_note
    from ..core.rasters.grid import Window, require_overlap

    _require_maps(job)
    progress, maps = job.progress, None
    if job["SITES"]:
        layer = job.features("SITES")
        found = _projects(job, layer)
        scenes = _scenes(job, found, layer.wkt)
    else:
        given, ground = _scenes(job, [], "") if job["INPUT"] else None, open_grid(job["BEFORE"]).grid
        if given:
            window = require_overlap(given.grid, ground, "INPUT", "BEFORE")
            ground = given.grid.part(window).coarsened(measure.least_step(given))
        maps = _maps(job, ground)
        layer, found = _changed_patches(job, maps)
        scenes = given or _scenes(job, found, layer.wkt)
    measure.require_both_sides(scenes, found)
    outlines = projects.outlines_on([each.polygon for each in found], layer.wkt, scenes.grid, progress.unreported)
    placed = measure.place(scenes, outlines, job["SPILLOVER"] or 0)
    if job["BEFORE"] and not maps:
        window = Window.enclosing([each.window for each in placed])
        maps = _maps(job, scenes.grid.part(window).coarsened(measure.least_step(scenes)))
    predictor = _predictor(job, scenes, maps) if job["MODEL"] and maps else None
    sites, clouds, backdrops = measure.measure_sites(scenes, found, placed, maps, predictor, progress.part(0.5, 0.9))
    evaluation = Evaluation(scenes, sites, clouds, backdrops, maps, predictor)

    rows = [evaluation.row(site) for site in progress.watching(sites)]
    scenarios.write_with_results(job, "OUTPUT", layer, rows, COLUMNS)
    pooled = evaluation.pooled()[:3] if evaluation.measured else (None,) * 3
    job.results |= dict(zip(("MEAN_DT", "MEAN_LOWER", "MEAN_UPPER"), pooled))
    job.results["CONCLUSION"] = " ".join([evaluation.headline, *evaluation.details, evaluation.hindcast]).strip()
    job.results["WITHIN_RANGE"] = sum(evaluation.held) if evaluation.held else None
    if report := job.output("REPORT"):
        from ..core.reports.evaluation import write_evaluation_report

        write_evaluation_report(report, evaluation, progress.part(0.9, 1))
    if scenes.is_landsat:
        progress.info(emissivity_note())
    (progress.warn if evaluation.doubted else progress.info)(job.results["CONCLUSION"])
    return rows


def _require_maps(job: Job) -> None:
    if bool(job["BEFORE"]) != bool(job["AFTER"]):
        raise UserError(tr("Give both maps, BEFORE and AFTER, or neither."))
    if not job["BEFORE"] and not job["SITES"]:
        raise UserError(tr("Give the projects' outlines as SITES or, to find what changed, the maps BEFORE and AFTER."))
    if not job["BEFORE"] and job["MODEL"]:
        raise UserError(tr("MODEL predicts the change between two maps. Give BEFORE and AFTER, or leave MODEL empty."))


def _projects(job: Job, layer: Features) -> list[Project]:
    """A year in the dialog outranks the usual fields, and fills the gaps of those that the user named."""
    from ..core.evaluation.projects import Project, require_few, works_of

    require_few(len(layer.records))
    if not layer.wkt:
        job.progress.warn(tr("SITES has no CRS, so it is taken to be in that of the scenes."))
    years = job["START_YEAR"], job["END_YEAR"]
    fields = [
        scenarios.field_index(job, layer, name, "SITES")
        if job[name]
        else -1
        if job["START_YEAR"] or year
        else find_field(layer.names, usual)
        for (name, usual), year in zip(_YEAR_FIELDS.items(), years)
    ]
    if job["NAME_FIELD"]:
        scenarios.field_index(job, layer, "NAME_FIELD", "SITES")
    polygons = layer.scenario(ConversionFields(name_field=job["NAME_FIELD"])).polygons
    return [
        Project(polygon, works_of(polygon.label, *(year if is_blank(cell) else cell for cell, year in zip(own, years))))
        for polygon, *own in zip(polygons, *map(layer.column, fields))
    ]


def _changed_patches(job: Job, maps: CoverLayer) -> tuple[Features, list[Project]]:
    """Without years, the works are all that lies between the maps."""
    from ..core.areas import KM2_PER_HECTARE
    from ..core.evaluation.projects import Project, Works, changed_patches, works_of

    if job["START_YEAR"] or job["END_YEAR"]:
        works = works_of("START_YEAR", job["START_YEAR"], job["END_YEAR"])
    elif maps.years and maps.years[0] < maps.years[1]:
        works = Works(maps.years[0] + 1, max(maps.years[1] - 1, maps.years[0] + 1))
        job.progress.info(tr("The works are taken to lie between the maps, in {works}.").format(works=works.text))
    else:
        raise UserError(tr("Set START_YEAR and END_YEAR to the years between the maps BEFORE and AFTER."))
    patches = changed_patches(maps, job["LEAST_AREA"] * KM2_PER_HECTARE, job.progress)
    records = [Record(number, each.wkb, [each.name].__getitem__) for number, each in enumerate(patches, 1)]
    return Features(["name"], [str], records, maps.grid.wkt), [Project(each, works) for each in patches]


def _scenes(job: Job, projects: list[Project], wkt: str) -> Scenes:
    """Those of INPUT, or else those that are fetched for the projects, whose CRS is `wkt`."""
    from ..core.catalogues.history import fetch_history
    from ..core.catalogues.stac import Catalogue
    from ..core.climate.options import TemperatureOptions
    from ..core.climate.periods import parse_months
    from ..core.climate.seasons import Selection, open_temperatures
    from ..core.evaluation.measure import choose_scenes, surroundings

    months, progress = parse_months(job["MONTHS"]), job.progress
    if job["INPUT"]:
        selection, reading = Selection(job["INPUT"], job["YEARS"], job["QUALITY"]), temperature.reading(job)
    else:
        around = surroundings(projects, wkt, job["SPILLOVER"] or 0)
        folder, works = Path(job.scratch("scenes")).parent, {each.works for each in projects}
        catalogue = Catalogue(job["CATALOGUE"], job["CACHE"] or job.scratch("cache"), job.network())
        files = fetch_history(around, works, months, catalogue, folder, progress.part(0.1, 0.5))
        selection, reading = Selection(files, job["YEARS"]), TemperatureOptions()
        months = tuple(range(1, 13))  # all that were fetched
    series = open_temperatures(selection, reading, progress.unreported)
    return choose_scenes(series, months, job["FOOTPRINT"], progress)


def _maps(job: Job, grid: Grid) -> CoverLayer:
    """The change between them, on a grid."""
    from ..core.cover.build import CoverOptions, land_cover_change, parse_codes
    from ..core.cover.layer import open_cover
    from ..core.rasters.access import create_raster

    path, like = job.scratch("change.tif"), job.scratch("grid.tif")
    with create_raster(like, grid, [""]):
        no_data = parse_codes(job["NO_DATA"])
    options = CoverOptions(job["LEGEND"], job["LEGEND_FILE"], like, no_data=no_data, same_codes=job["SAME_CODES"])
    maps = (cover.map_input(job, name, f"{name}_BAND") for name in ("BEFORE", "AFTER"))
    land_cover_change(next(maps), next(maps), path, options=options, progress=job.progress.unreported)
    return open_cover(path)


def _predictor(job: Job, scenes: Scenes, maps: CoverLayer) -> Predictor:
    from ..core.evaluation.prediction import Predictor, nearest_period, require_same_quantity
    from ..core.models.file import load_model

    model = load_model(job["MODEL"])
    require_same_quantity(model, scenes.series)
    for warning in model.diagnostics.warnings:
        job.progress.warn(warning)
    period = period_index(model.periods, job["PERIOD"]) if job["PERIOD"] else nearest_period(model, scenes.series)
    return Predictor(model, period, maps, job.progress)


_YEAR = spec.Number("START_YEAR", "", minimum=1900, maximum=2100, integer=True)
TOOL = spec.Tool(
    tr("Measure a finished project"),
    tr(
        "Did it work? Measures how much warmer or cooler each site really became, from the satellite's scenes before "
        "and after the works. An outline and a year are enough: without scenes, Landsat's are fetched, from 1984 on.\n"
        "Each site is compared with similar land nearby that did not change. Its 95% interval comes from the same "
        "outline placed where nothing was done. A note says if a site was already drifting, has too few scenes, or is "
        "too small for the sensor.\n"
        "With a model and both maps, the prediction is set beside the measurement. Without sites, the patches that "
        "changed between the maps are measured, which tests a model on your own town.\n"
        "Only fetching uses the internet."
    )
    + " "
    + area.WHAT_IS_SENT,
    inputs=(
        spec.Polygons(
            "SITES",
            tr("Sites"),
            tr("One polygon for each project, in any CRS. Empty: the patches that changed between the two maps."),
        ),
        _YEAR.but(
            label=tr("First year of the works"),
            help=tr(
                "Clearing the land counts. Empty: the sites' field start_year or, without sites, the year after the "
                "earlier map."
            ),
        ),
        _YEAR.but(
            name="END_YEAR",
            label=tr("Last year of the works"),
            help=tr("Scenes of the years of the works are plotted, but do not count. Empty: the same as the first."),
        ),
        temperature.FILES.but(
            label=tr("Scenes"),
            help=tr(
                "Dated temperature maps from before and after the works, which reach about 3 km beyond the sites. "
                "Empty: Landsat's are fetched."
            ),
            required=False,
        ),
        temperature.UNITS,
        spec.Raster(
            "BEFORE",
            tr("Earlier map"),
            tr("The land cover before the works. Both maps help to find similar land that did not change."),
        ),
        spec.Raster("AFTER", tr("Later map"), tr("The land cover after the works, with the same class codes.")),
        scenarios.MODEL.but(
            help=tr("To set its prediction beside the measurement. It needs both maps."), required=False
        ),
    ),
    advanced=(
        spec.Field(
            "START_FIELD",
            tr("Field of the first year"),
            tr("Each site's own year or date, or a span such as 2003-2005."),
            layer="SITES",
        ),
        spec.Field("END_FIELD", tr("Field of the last year"), tr("Each site's own year or date."), layer="SITES"),
        spec.Field(
            "NAME_FIELD",
            tr("Field of the polygons' names"),
            tr("For reports. Empty: one that looks like a name."),
            layer="SITES",
        ),
        temperature.QUALITY,
        temperature.YEARS,
        temperature.MONTHS.but(
            help=tr(
                "Such as 6-8 or Nov-Mar. Empty: May to September in the north, November to March in the south, and all "
                "in the tropics or if there are no such scenes. Of those, the three warmest are fetched."
            )
        ),
        *temperature.ADVANCED,
        temperature.LEVEL,
        temperature.BAND_DATES,
        spec.Number(
            "FOOTPRINT",
            tr("Footprint of the sensor"),
            tr("What it resolves. Empty: that of the scenes' product, or else 100 m, and at least one pixel."),
            "m",
            minimum=1,
            maximum=100_000,
        ),
        spec.Number(
            "SPILLOVER",
            tr("Least distance of the controls"),
            tr("For an effect that reaches far. They always keep 1.2 footprints and half the site's width away."),
            "m",
            minimum=0,
            maximum=10_000,
        ),
        spec.Number(
            "LEAST_AREA",
            tr("Smallest changed patch"),
            tr("Without sites: smaller patches are not measured."),
            "ha",
            default=2,
            minimum=0,
        ),
        scenarios.period(tr("Empty: the one that is most like the scenes' months.")),
        cover.LEGEND,
        cover.LEGEND_FILE,
        cover.BAND.but(name="BEFORE_BAND", label=tr("Band of the earlier map"), raster="BEFORE"),
        cover.BAND.but(name="AFTER_BAND", label=tr("Band of the later map"), raster="AFTER"),
        cover.NO_DATA,
        spec.Boolean(
            "SAME_CODES",
            tr("Whole classes really were replaced"),
            tr("Accept maps in which one class takes another's place everywhere, which looks like renumbered codes."),
        ),
        *(each.but(required=False) for each in area.ADVANCED if each.name in ("CATALOGUE", "CACHE")),
    ),
    outputs=(
        spec.PolygonOutput(
            "OUTPUT",
            tr("Measured change"),
            tr(
                "The sites in their order, with the change in °C as the sensor saw it (dt), its 95% interval (lower, "
                "upper), the model's prediction (predicted), and a note."
            ),
            style="measured_change",
        ),
        spec.report(tr("The result in a sentence, with a plot and a map of each site, and all sites together.")),
    ),
    results=(
        spec.Result("MEAN_DT", tr("Mean change over all measured sites"), unit="°C"),
        spec.Result("MEAN_LOWER", tr("Lower end of its 95% interval"), unit="°C"),
        spec.Result("MEAN_UPPER", tr("Upper end of its 95% interval"), unit="°C"),
        spec.Result("WITHIN_RANGE", tr("Sites that fell within the model's range")),
        spec.Result("CONCLUSION", tr("The result in words"), type="text"),
    ),
    script=spec.Script(
        "evaluate", "output", "sites start_year end_year inputs report", tr("Returns a row for each site.")
    ),
    run=run,
    aliases={"GRID": "INPUT", "COVER": "BEFORE", "EXTENT": "SITES"},
)
