"""The inputs of the tools that count people, or that weigh effects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core.errors import UserError
from ...core.scenarios.polygons import Scenario, is_blank
from ...core.scenarios.records import Features
from ...core.scenarios.value_units import EACH, SCORE, area_labels
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job
from . import scenarios

if TYPE_CHECKING:
    from ...core.analysis.residents import Population
    from ...core.cover.maps import CoverMap
    from ...core.models.model import Model
    from ...core.scenarios.weights import Weights

_UNIT_HELP = tr("What each value is for. You are asked if a name or the total makes the first choice doubtful.")
_STATED = tr("A count, unless the file states a unit")
BANDS_HELP = tr("If it has several: a band's number or name. Several with commas, or “all”, are added up.")
INPUTS = (
    spec.Raster("POPULATION", tr("Population raster"), tr("People in each pixel or their density, on any grid.")),
    spec.Table(
        "PEOPLE",
        tr("Population polygons or points"),
        tr("In place of the raster: census areas, buildings, addresses, or a table of grid cells with coordinates."),
    ),
    spec.Field("PEOPLE_FIELD", tr("Field with their people"), tr("A count or a density."), layer="PEOPLE"),
    spec.Choice(
        "PEOPLE_UNIT",
        tr("Unit of the population"),
        _UNIT_HELP,
        options={"": _STATED, EACH: tr("In each pixel, polygon or point"), **area_labels()},
    ),
)
ZONES = spec.Polygons(
    "ZONES",
    tr("Zones to count in"),
    tr("Such as districts, in any CRS. They may overlap. Empty: the model's whole area."),
)
ADVANCED = (
    spec.Field(
        "ZONE_FIELD",
        tr("Field of the zones' names"),
        tr("For reports. Empty: one that tells them apart."),
        layer="ZONES",
    ),
    spec.Names("POPULATION_BANDS", tr("Bands of the population"), BANDS_HELP),
    spec.Text(
        "PEOPLE_ROWS",
        tr("Rows of the population to use"),
        tr("For a census with several rows for each place: fields and values, as in “sex = all; year = 2022”."),
    ),
    spec.Boolean(
        "ADD_OVERLAPS",
        tr("Add up people in the same place"),
        tr("Polygons that overlap and rows that repeat a place hold different people, such as age groups."),
    ),
    spec.Names(
        "PEOPLE_XY",
        tr("Columns of the people's x and y"),
        tr("For a table without geometry, as in “east, north”. Empty: those named x and y, or lon and lat."),
    ),
    spec.Text("PEOPLE_CRS", tr("CRS of the people"), tr("For a table that has none, as in EPSG:3035.")),
    spec.Text("PEOPLE_ENCODING", tr("Encoding of the people"), tr("For text that is not UTF-8, as in windows-1252.")),
    spec.Choice(
        "PEOPLE_DECIMALS",
        tr("Decimal mark of the people"),
        tr("For numbers that are text. The other mark sets apart thousands."),
        options={"": tr("As the column shows"), ".": tr("Point"), ",": tr("Comma")},
    ),
    spec.Names(
        "BUILT_CLASSES",
        tr("Classes that people live on"),
        tr("For polygons, separated by semicolons. Empty: those whose role is homes, built or buildings."),
        separator=";",
    ),
    spec.Boolean(
        "MAPPED_ONLY",
        tr("People live only on mapped land"),
        tr(
            "For a land-cover map in which water is nodata. Otherwise, land that it does not map keeps its part of "
            "each polygon's people."
        ),
    ),
)
WEIGHTS = (
    spec.Raster(
        "WEIGHTS",
        tr("People, or other weights"),
        tr("Counts, densities or scores, on any grid. Effects are then also summed over those who feel them."),
    ),
    spec.Choice(
        "WEIGHTS_UNIT",
        tr("Unit of the weights"),
        _UNIT_HELP,
        options={"": _STATED, EACH: tr("In each pixel"), **area_labels(), SCORE: tr("A score, such as a priority")},
    ),
)
WEIGHTS_BANDS = spec.Names("WEIGHTS_BANDS", tr("Bands of the weights"), BANDS_HELP)


def _raster_or_layer(population: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {"people" if given.get("people_field") and not given.get("people") else "population": population}


SHORTHAND = spec.Shorthand("population", tr("With people_field, it stands for people."), _raster_or_layer)


def one_way() -> UserError:
    return UserError(tr("Give the population in one way: as POPULATION, or as PEOPLE with PEOPLE_FIELD."))


def population(job: Job, model: Model, baseline: CoverMap) -> Population | None:
    """From INPUTS and ADVANCED. The log says how it was read."""
    from ...core.analysis.census import CensusOptions, read_census
    from ...core.analysis.residents import open_population
    from ...core.scenarios.value_rasters import ValueRaster
    from ...core.tables.opening import open_table
    from ...core.tables.table import Table

    found: Population
    if job["POPULATION"] and job["PEOPLE"]:
        raise one_way()
    if job["POPULATION"]:
        raster = ValueRaster(job["POPULATION"], job["PEOPLE_UNIT"], job["POPULATION_BANDS"])
        found = open_population(raster, model, baseline)
    elif job["PEOPLE"]:
        options = CensusOptions(
            *(job[name] for name in ("PEOPLE_FIELD", "PEOPLE_UNIT", "PEOPLE_ROWS", "ADD_OVERLAPS", "PEOPLE_DECIMALS")),
            *(job[name] for name in ("PEOPLE_XY", "PEOPLE_CRS", "BUILT_CLASSES", "MAPPED_ONLY")),
        )
        expected = [job["PEOPLE_FIELD"], *job["PEOPLE_XY"]]
        given, encoding = job.table("PEOPLE", expected, "PEOPLE_ENCODING"), job["PEOPLE_ENCODING"]
        table = given if isinstance(given, Table) else open_table(given, expected, encoding, "PEOPLE_ENCODING")
        found = read_census(table, options, model.grid, job.progress.unreported)
    else:
        return None
    job.progress.info(found.reading)
    return found


def zones(job: Job) -> tuple[Features, Scenario] | None:
    """The layer, and its polygons with their names."""
    from ...core.tables.table import text_of

    if not job["ZONES"]:
        return None
    layer = scenarios.polygon_layer(job, "ZONES")
    drawn = layer.scenario()
    if job["ZONE_FIELD"]:
        names = layer.column(scenarios.field_index(job, layer, "ZONE_FIELD", "ZONES"))
        polygons = [
            replace(each, name="" if is_blank(own) else text_of(own)) for each, own in zip(drawn.polygons, names)
        ]
        drawn = replace(drawn, polygons=polygons)
    return layer, drawn


def weights(job: Job, model: Model, baseline: CoverMap) -> Weights | None:
    """From WEIGHTS and WEIGHTS_BANDS. The log says how they were read."""
    from ...core.scenarios.value_rasters import ValueRaster
    from ...core.scenarios.weights import open_weights

    if not job["WEIGHTS"]:
        return None
    found = open_weights(ValueRaster(job["WEIGHTS"], job["WEIGHTS_UNIT"], job["WEIGHTS_BANDS"]), model.grid, baseline)
    job.progress.info(found.reading)
    return found
