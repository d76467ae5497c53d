"""The toolbox for scripts: paths in, files and plain results out. It needs GDAL, but not QGIS.

Temperatures and effects are in °C, areas in km², and intervals hold 95%. A table is a list of dicts with the columns of
the tool's own table. Files appear whole or not at all, and never replace an input. Input that cannot be used raises
`UserError`. Warnings go to the logger "lctemp", unless `progress` takes them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Optional

import numpy as np

from .core.analysis import exposure as people_affected
from .core.analysis import method_comparison, opportunity, plan_comparison
from .core.analysis.effects import tabulate_effects
from .core.analysis.residents import Census
from .core.arguments import (
    Numbers,
    Paths,
    as_typed,
    checked_reading,
    cover_options,
    keys_of,
    known_keys,
    listed,
    order_of,
    pair,
    require_geotiffs,
    selection_of,
)
from .core.catalogues.fetch import fetch_into_folder
from .core.catalogues.stac import Catalogue
from .core.climate import seasons
from .core.climate.layer import open_temperature
from .core.climate.options import MEAN
from .core.climate.readings.options import PointOptions
from .core.cover import build
from .core.cover.assembly import build as assembly
from .core.cover.maps import open_baseline
from .core.errors import UserError as UserError
from .core.models import training
from .core.models.area import area_training_data
from .core.models.data import TrainingData
from .core.models.file import load_model, save_model
from .core.models.loading import load_training_data
from .core.models.methods.contract import Options
from .core.models.methods.points import training as point_training
from .core.models.methods.registry import LOCAL_EFFECTS, METHODS, require_methods
from .core.outputs import PathLike, staged_outputs
from .core.progress import SILENT, Progress
from .core.rasters.georeference import file_of
from .core.sample import contents, files
from .core.scenarios import predict as prediction
from .core.scenarios.apply import ScenarioFiles, apply_scenario
from .core.scenarios.csv_checks import require_sound_csv
from .core.scenarios.polygons import FROM_FIELD, PERCENT_FIELD, TO_FIELD, Defaults
from .core.scenarios.rasters import EffectFiles
from .core.scenarios.records import ConversionFields
from .core.scenarios.vector_file import read_polygons
from .core.text import tr

Table = list[dict[str, Any]]
Skippable = Optional[PathLike]


@contextmanager
def _drafts(inputs: Sequence[Skippable], *outputs: Skippable) -> Iterator[list[Any]]:
    with staged_outputs(file_of(path) for path in inputs if path) as staged:
        yield [path and staged.stage(path) for path in outputs]


def _training_data(
    cover: PathLike,
    temperature: PathLike,
    covariates: Sequence[PathLike],
    options: Options,
    progress: Progress,
    reading: dict[str, Any],
) -> TrainingData:
    checked_reading(reading, "level")
    known_keys(options.settings, dict.fromkeys(key for method in METHODS.values() for key in method.settings))
    return load_training_data(
        cover,
        temperature,
        covariates,
        seed=options.seed,
        progress=progress,
        check_change=options.remove_background,
        **reading,
    )


def _train_and_save(
    data: TrainingData, method: str, options: Options, model_file: str, page: str | None, progress: Progress
) -> None:
    trained = training.train(data, method, options, progress)
    save_model(trained.model, model_file)
    if page:
        from .core.reports.training import write_training_report

        write_training_report(trained, page, progress)


def _plain(rows: Table) -> Table:
    """With Python's numbers for numpy's, and None for NaN."""
    return [
        {
            key: None if value != value else value.item() if isinstance(value, np.generic) else value
            for key, value in row.items()
        }
        for row in rows
    ]


def sample_data(folder: PathLike, seed: int = 0) -> dict[str, str]:
    """Write the simulated sample into `folder`. Returns its files' paths, by keys such as "COVER_AFTER" and "PLANS"."""
    paths = {key: str(Path(folder) / name) for key, name in contents.FILES.items()}
    with _drafts((), *paths.values()) as drafts:
        files.write_sample(dict(zip(paths, drafts)), seed)
    return paths


def fetch_data(
    extent: Sequence[float],
    folder: PathLike,
    cache: PathLike,
    catalogue: str = "",
    progress: Progress = SILENT,
    **choices: Any,
) -> dict[str, str]:
    """Fetch an area's land cover, temperature and elevation. Returns the files by keys such as "MAP".

    extent: west, south, east and north in degrees.
    cache: a folder for the fetched blocks, which later calls share.
    catalogue: a STAC API's root address. Empty is the Planetary Computer, which is then sent the extent and the dates.
    choices: `years`, `months` and `before_years`; `temperature_source`, which is "landsat", "modis_day" or
        "modis_night"; and `cover_source`, which is "worldcover", "impact_observatory" or "esa_cci".
    """
    return fetch_into_folder(order_of(extent, choices), folder, Catalogue(catalogue, cache), progress)


def area_model(
    extent: Sequence[float],
    output: PathLike,
    baseline: PathLike,
    cache: PathLike,
    temperature: Skippable = None,
    report: Skippable = None,
    catalogue: str = "",
    progress: Progress = SILENT,
    **choices: Any,
) -> dict[str, Any]:
    """Fetch an area's data as `fetch_data` does, and train a model on it. Returns what `inspect_model` does.

    baseline, temperature: GeoTIFFs to write, of the land cover and of the mean temperature.
    """
    require_geotiffs(baseline, temperature)
    order, source = order_of(extent, choices), Catalogue(catalogue, cache)
    with _drafts((), output, report, baseline, temperature) as (model_file, page, cover, mean):
        fetching = area_training_data(order, source, Path(model_file).parent, cover, mean, 0, progress)
        with fetching as data:
            _train_and_save(data, LOCAL_EFFECTS, training.DEFAULTS, model_file, page, progress)
    return inspect_model(output)


def seasonal_temperature(
    inputs: Paths,
    output: PathLike,
    years: Numbers = "",
    months: Numbers = "",
    quality: Paths = (),
    progress: Progress = SILENT,
    **reading: Any,
) -> tuple[str, ...]:
    """Average temperature files into a GeoTIFF in °C, with a band for each season. Returns the bands' names.

    years: such as 2012 or "2012-2014"; empty for all.
    months: one season of your own, such as "5-9".
    quality: the scenes' quality layers or cloud masks.
    reading: what the files do not say. `units` is "K", "C", "F", "landsat" or "modis", and `quantity` such as "air" or
        "daytime surface". `variable` and `level` choose within a file. A value is number × `scale` + `offset`.
    """
    require_geotiffs(output)
    selection = selection_of(inputs, years, quality)
    return seasons.seasonal_temperature(selection, output, as_typed(months), checked_reading(reading), progress)


def temperature_change(
    before: Paths,
    after: Paths,
    output: PathLike,
    years: tuple[Numbers, Numbers] = ("", ""),
    months: Numbers = "",
    quality: tuple[Paths, Paths] = ((), ()),
    progress: Progress = SILENT,
    **reading: Any,
) -> tuple[str, ...]:
    """Write the later mean minus the earlier in °C, with a band for each season. Returns the bands' names.

    `years` and `quality` are pairs, for before and after. All else is as for `seasonal_temperature`.
    """
    require_geotiffs(output)
    earlier, later = map(selection_of, (before, after), pair("years", years), pair("quality", quality))
    return seasons.temperature_change(earlier, later, output, as_typed(months), checked_reading(reading), progress)


def build_map(
    output: PathLike,
    classes: Skippable = None,
    band: int | None = None,
    progress: Progress = SILENT,
    **sources: Any,
) -> dict[str, float]:
    """Write a map of shares from layers that lie over each other. Returns each class's km².

    classes, band: a land-cover map, at the bottom.
    sources: `polygons` with `class_field` or `polygon_class`; `percent_layers` with `percent_names`, on top; and
        `rest_name`. Also the options of `land_cover_shares`, where `cell_size` is the pixel size.
    """
    require_geotiffs(output)
    layers = {key: sources.pop(key) for key in keys_of(assembly.MapSources, "classes") if key in sources}
    layers["percent_layers"] = listed(layers.get("percent_layers"))
    require_sound_csv(str(layers.get("polygons", "")), ["WKT", layers.get("class_field", "")], ())
    given = assembly.MapSources(build.MapInput(classes, band) if classes else None, **layers)
    return assembly.build_map(given, output, cover_options(sources), progress)


def land_cover_shares(
    cover_map: PathLike, output: PathLike, band: int | None = None, progress: Progress = SILENT, **options: Any
) -> None:
    """Write a cover layer: each class's share, from 0 to 1, of each cell.

    band: counted from 1, for a file with several dates.
    options: `grid`, a raster whose cells to take, or `cell_size` in metres; `legend`, such as "worldcover", or
        `legend_file`; `no_data`, further codes to leave out; `variable`; and `least_mapped`, from 0 to 1.
    """
    require_geotiffs(output)
    build.land_cover_shares(build.MapInput(cover_map, band), output, cover_options(options), progress=progress)


def land_cover_change(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    bands: tuple[int | None, int | None] = (None, None),
    progress: Progress = SILENT,
    **options: Any,
) -> Table:
    """Write a cover layer of the change in each class's share. Returns the km² that went from each class to each.

    `bands` are for before and after. `options` are as for `land_cover_shares`, and `same_codes`.
    """
    require_geotiffs(output)
    earlier, later = map(build.MapInput, (before, after), pair("bands", bands))
    rows = build.land_cover_change(earlier, later, output, None, cover_options(options), progress=progress)
    return _plain([row._asdict() for row in rows])


def train(
    cover: PathLike,
    temperature: PathLike,
    output: PathLike,
    report: Skippable = None,
    method: str = LOCAL_EFFECTS,
    covariates: Paths = (),
    options: Options = training.DEFAULTS,
    progress: Progress = SILENT,
    **reading: Any,
) -> dict[str, Any]:
    """Train a model and save it as a .lctm file. Returns what `inspect_model` does.

    cover, temperature: the layers of one date, or the changes between two.
    report: an HTML file to write.
    method: a name in METHODS, such as "Random forest".
    covariates: rasters of other causes, such as elevation.
    options: `Options(remove_background, tune, seed, settings)`, with settings such as {"trees": 50}.
    reading: as for `seasonal_temperature`, without `level`.
    """
    require_methods([method])
    covariates = listed(covariates)
    with _drafts([cover, temperature, *covariates], output, report) as (model_file, page):
        data = _training_data(cover, temperature, covariates, options, progress, reading)
        _train_and_save(data, method, options, model_file, page, progress)
    return inspect_model(output)


def train_points(
    cover_map: PathLike,
    points: PathLike,
    output: PathLike,
    value_field: str,
    stations: Skippable = None,
    covariates: Paths = (),
    report: Skippable = None,
    seed: int = 0,
    progress: Progress = SILENT,
    **options: Any,
) -> Table:
    """Learn air temperature from stations or traverses, and save the model. Returns the rows of RESIDUALS.

    options: the tool's other parameters in lower case, such as `time_field`, `group_field`, `hours` and `legend_file`.
    """
    reading = PointOptions(value_field, **{key: options.pop(key) for key in keys_of(PointOptions) if key in options})
    cover, rasters = cover_options(options), listed(covariates)
    with _drafts([cover_map, points, stations, cover.legend_file, *rasters], output, report) as (model, page):
        trained = point_training.train_points(
            build.MapInput(cover_map), points, model, reading, stations, rasters, cover, seed, progress
        )
        if page:
            from .core.reports.points import write_points_report

            write_points_report(trained, page)
    return trained.residuals


def compare_methods(
    cover: PathLike,
    temperature: PathLike,
    output: PathLike,
    methods: Sequence[str] = tuple(METHODS),
    covariates: Paths = (),
    options: Options = training.DEFAULTS,
    progress: Progress = SILENT,
    **reading: Any,
) -> Table:
    """Score `methods` on the same held-out blocks, and save the best model. Returns a row for each method and period.

    All else is as for `train`.
    """
    methods, covariates = listed(methods), listed(covariates)
    require_methods(methods)
    with _drafts([cover, temperature, *covariates], output) as (model_file,):
        data = _training_data(cover, temperature, covariates, options, progress, reading)
        comparison = method_comparison.compare(data, methods, options, progress)
        save_model(comparison.winner.model, model_file)
    return _plain(comparison.rows())


def inspect_model(model: PathLike) -> dict[str, Any]:
    """A model file's `method`, `classes`, `periods`, `quantity`, `skill` (None if untested) and `warnings`."""
    opened = load_model(model)
    facts = {"method": opened.method, "classes": list(opened.legend.names), "periods": list(opened.periods)}
    skill = opened.scores and opened.scores.skill
    return {**facts, "quantity": opened.quantity, "skill": skill, "warnings": opened.diagnostics.warnings}


def effects(model: PathLike, cover: PathLike, percent: float | None = None, progress: Progress = SILENT) -> Table:
    """A row for each frequent change in `cover`: its effect in °C, as `dt_JJA` and so on, with its bounds.

    percent: of a cell that is converted; by default, an amount that is usual for each change.
    """
    return _plain(tabulate_effects(load_model(model), cover, percent, progress=progress).rows())


def scenario(
    model: PathLike,
    baseline: PathLike,
    polygons: PathLike,
    output: Skippable = None,
    report: Skippable = None,
    to_class: str = "",
    band: int | None = None,
    weights: Skippable = None,
    progress: Progress = SILENT,
    to_field: str = TO_FIELD,
    from_field: str = FROM_FIELD,
    percent_field: str = PERCENT_FIELD,
    as_measured: bool = False,
    from_class: str = "",
    percent: float | None = None,
    measure: str = "",
    **rasters: PathLike,
) -> Table:
    """Map the effect of polygons. Returns a row for each: its areas, its mean effect in °C and its total in °C·km².

    baseline, band: the land-cover map to start from.
    polygons: a vector file with the fields to_class and, if you like, from_class and percent. "file|layername=name"
        chooses a layer.
    to_class, from_class, percent, measure: stand in where a polygon has none. `measure` is "part" of the source land,
        "points" added to the class's share, or a "target" share.
    output: the effect in °C on the model's grid, with a band for each period.
    report: an HTML file to write. It needs `output`.
    weights: a raster of people, or of other counts.
    to_field, from_field, percent_field: the polygons' fields, if they have other names.
    as_measured: blurs and shifts the effect as the sensor would see it.
    rasters: further outputs, named `lower`, `upper`, `support`, `land_cover` and `cover_change`.
    """
    if report and not output:
        raise UserError(tr("The report shows the map of the effect. Give an output too, such as effect.tif."))
    require_geotiffs(output, *known_keys(rasters, keys_of(ScenarioFiles, "effect")).values())
    named = ConversionFields(to_field, from_field, percent_field)
    defaults = Defaults(to_class, from_class, percent, measure)
    opened, drawn = load_model(model), read_polygons(polygons, defaults, None, named, progress).scenario
    cover = open_baseline(baseline, opened.legend, band, progress, opened.grid)
    with _drafts([model, *cover.files, polygons, weights], output, report, *rasters.values()) as (effect, page, *more):
        result = apply_scenario(
            opened,
            cover,
            drawn,
            ScenarioFiles(effect, **dict(zip(rasters, more))),
            weights,
            progress,
            as_measured=as_measured,
        )
        if page:
            from .core.reports.scenario import write_scenario_report

            write_scenario_report(page, result, cover, drawn, effect)
    return _plain(result.rows)


def exposure(
    model: PathLike,
    baseline: PathLike,
    polygons: PathLike,
    population: PathLike,
    people_field: str = "",
    zones: Skippable = None,
    period: str = "",
    threshold: float = people_affected.THRESHOLD,
    temperature: Skippable = None,
    report: Skippable = None,
    band: int | None = None,
    progress: Progress = SILENT,
    mapped_only: bool = False,
    **defaults: Any,
) -> Table:
    """Count the people who would be `threshold` °C cooler or warmer. Returns a row for each zone, and last one for all.

    population: a raster or, with `people_field`, a vector file of census polygons.
    zones: a vector file; without it, the model's area.
    temperature: today's, for the values before and after.
    mapped_only: census polygons have no people where the baseline is nodata, as on the sea.
    defaults: `to_class`, `from_class`, `percent` and `measure`. These and the rest are as for `scenario`.
    """
    standing_in = Defaults(**known_keys(defaults, Defaults._fields))
    opened, drawn = load_model(model), read_polygons(polygons, standing_in, progress=progress).scenario
    cover = open_baseline(baseline, opened.legend, band, progress, opened.grid)
    census = people_field and Census(
        *read_polygons(population, group_field=people_field, parameter="PEOPLE_FIELD"),
        field=people_field,
        mapped_only=mapped_only,
    )
    today = open_temperature(temperature, expected_kind=MEAN, progress=progress) if temperature else None
    areas = read_polygons(zones, progress=progress).scenario if zones else None
    question = people_affected.Question(census or population, areas, period, threshold, today)
    with _drafts([model, *cover.files, polygons, population, zones, temperature], report) as (page,):
        result = people_affected.count_exposure(opened, cover, drawn, question, progress)
        if page:
            from .core.reports.exposure import write_exposure_report

            write_exposure_report(page, result, cover, progress)
    return _plain([*result.rows, result.whole])


def compare_scenarios(
    model: PathLike,
    baseline: PathLike,
    polygons: PathLike,
    group_field: str = "plan",
    period: str = "",
    band: int | None = None,
    weights: Skippable = None,
    progress: Progress = SILENT,
    to_class: str = "",
    to_field: str = TO_FIELD,
    from_field: str = FROM_FIELD,
    percent_field: str = PERCENT_FIELD,
    from_class: str = "",
    percent: float | None = None,
    measure: str = "",
) -> Table:
    """Rank the plans that `group_field` names by their effect in `period`. Returns a row for each, the coolest first.

    An empty `period` is the model's first. All else is as for `scenario`.
    """
    named = ConversionFields(to_field, from_field, percent_field)
    defaults = Defaults(to_class, from_class, percent, measure)
    opened, (drawn, groups) = load_model(model), read_polygons(polygons, defaults, group_field, named, progress)
    cover = open_baseline(baseline, opened.legend, band, progress, opened.grid)
    return _plain(plan_comparison.compare_scenarios(opened, cover, drawn, groups, period, weights, progress).rows)


def best_sites(
    model: PathLike,
    baseline: PathLike,
    to_class: str,
    output: Skippable = None,
    mask: Skippable = None,
    band: int | None = None,
    progress: Progress = SILENT,
    report: Skippable = None,
    **search: Any,
) -> Table:
    """Where converting land to `to_class` cools most. Returns a row for each site, with its `wkb` in the model's CRS.

    output: the total effect in °C·km² for each km² converted in a cell.
    mask: a vector file of the land to search.
    search: `from_class`, `period`, `budget_km2`, `max_percent` and `weights`; `cost`, a raster of money per hectare,
        with `budget_cost`; and `extrapolate` to go beyond the evidence.
    """
    require_geotiffs(output)
    known_keys(search, keys_of(opportunity.Search, "to_class", "mask"))
    opened = load_model(model)
    cover = open_baseline(baseline, opened.legend, band, progress, opened.grid)
    wanted = opportunity.Search(
        to_class, mask=read_polygons(mask, progress=progress).scenario if mask else None, **search
    )
    with _drafts([model, *cover.files, mask, wanted.weights, wanted.cost], output, report) as (effect, page):
        sites = opportunity.find_opportunities(opened, cover, wanted, EffectFiles(effect), progress=progress)
        if page and sites:
            from .core.reports.sites import write_sites_report

            write_sites_report(page, sites, opened, cover, progress)
    return [{**row, "wkb": wkb} for row, wkb in zip(_plain(sites.rows), sites.polygons)] if sites else []


def predict(
    model: PathLike,
    cover: PathLike,
    output: PathLike,
    progress: Progress = SILENT,
    as_measured: bool = False,
    **rasters: PathLike,
) -> None:
    """Map the effect in °C of a two-date cover layer, on the model's grid, with a band for each period.

    as_measured: blurs and shifts the effect as the sensor would see it.
    rasters: further outputs, named `lower`, `upper`, `support` and `contributions`.
    """
    require_geotiffs(output, *known_keys(rasters, keys_of(prediction.PredictionFiles, "effect")).values())
    with _drafts([model, cover], output, *rasters.values()) as (effect, *more):
        outputs = prediction.PredictionFiles(effect, **dict(zip(rasters, more)))
        prediction.predict(load_model(model), cover, outputs, progress, as_measured)
