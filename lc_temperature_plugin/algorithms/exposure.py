"""How many people a scenario would make cooler or warmer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingOutputNumber

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers import styles
from ..qgis_layers.features import scenario_from_features, value_of
from .framework import scenario_inputs as inputs
from .framework import temperature_inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import write_with_results

if TYPE_CHECKING:
    from ..core.analysis.residents import Census

_TOTALS = ("people", "people_cooler", "people_warmer", "mean_dt")


class Exposure(Algorithm):
    def displayName(self) -> str:
        return tr("People affected")

    def shortHelpString(self) -> str:
        return tr(
            "Counts the people who would be noticeably cooler or warmer if the land in your polygons changed: in each "
            "zone and in all, with a 95% range and their mean change.\n\n"
            "Give the population as a raster, or as census polygons, whose people are spread over their built land. "
            "With today's temperatures, it also gives the mean where people live, before and after."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        inputs.add_scenario(self)
        inputs.add_fields(self)
        help = tr("People in each pixel, on any grid, or a density if its unit or name says so.")
        self.add_raster("POPULATION", tr("Population raster"), help, optional=True)
        help = tr("Census areas or buildings, with a number of people each.")
        self.add_polygons("PEOPLE", tr("Or population polygons"), help, optional=True)
        self.add_field(
            "PEOPLE_FIELD",
            tr("Field with their people"),
            tr("A count, or a density if its name says so."),
            "PEOPLE",
            optional=True,
        )
        help = tr(
            "The classes that the polygons' people live on, separated by semicolons. Empty: those named as built."
        )
        self.add_text("BUILT_CLASSES", tr("Classes that people live on"), help, optional=True, advanced=True)
        help = tr(
            "For a baseline in which water is nodata. Otherwise, land that it does not map keeps its part of each "
            "polygon's people."
        )
        self.add_boolean("MAPPED_ONLY", tr("People live only on mapped land"), help, advanced=True)
        help = tr("Such as districts, in any CRS. They may overlap. Empty: the model's whole area.")
        self.add_polygons("ZONES", tr("Zones to count in"), help, optional=True)
        inputs.add_period(self, tr("Period"), tr("Empty: the first."))
        help = tr("People count as cooler or warmer where the expected change is at least this.")
        self.add_number("THRESHOLD", tr("Least change that counts (°C)"), help, 0.5, 0, optional=True)
        help = tr("Today's mean temperatures, of the model's kind, such as those that it was trained on.")
        self.add_raster("TEMPERATURE", tr("Temperature today"), help, optional=True)
        temperature_inputs.add_units(self, advanced=True)
        help = tr(
            "The zones with their own fields, and: people; people_cooler and people_warmer, with their 95% bounds; "
            "mean_dt, the mean change over all of a zone's people; and a note."
        )
        self.add_polygon_output("OUTPUT", tr("People affected"), help, styles.people_affected)
        self.add_report_output(tr("The result in plain words, with a chart, the table of zones and a map."))
        labels = tr("People in all zones"), tr("Those cooler"), tr("Those warmer"), tr("The mean change of all (°C)")
        for name, label in zip(_TOTALS, labels):
            self.addOutput(QgsProcessingOutputNumber(name.upper(), label))

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.analysis.exposure import THRESHOLD, Question, count_exposure
        from ..core.climate.layer import open_temperature
        from ..core.climate.options import MEAN, UNITS

        population = _population(job)
        scenario = inputs.read_scenario(job, inputs.read_polygons(job, "SCENARIO"))
        model, baseline = inputs.model_and_baseline(job)
        layer = inputs.read_polygons(job, "ZONES") if job.parameters.get("ZONES") else None
        temperature, threshold = None, job.number("THRESHOLD")
        if source := job.raster("TEMPERATURE"):
            stored = {"scale": job.number("SCALE"), "offset": job.number("OFFSET")}
            temperature = open_temperature(source, UNITS[job.choice("UNITS")], "", MEAN, "", job.progress, **stored)
        zones = layer and scenario_from_features(layer.features, layer.crs)
        question = Question(
            population, zones, job.text("PERIOD"), THRESHOLD if threshold is None else threshold, temperature
        )
        report = job.output("REPORT")
        result = count_exposure(model, baseline, scenario, question, job.progress.part(0, 0.7 if report else 1))
        if report:
            from ..core.reports.exposure import write_exposure_report

            write_exposure_report(report, result, baseline, job.progress.part(0.7, 1))
        if layer:
            write_with_results(job.main_output, layer, result.rows)
        else:
            columns = {name: str if name == "note" else float for name in result.whole}
            job.write_table("OUTPUT", columns, result.rows, [result.zones.polygons[0].wkb], model.grid.wkt)
        return {name.upper(): result.whole[name] for name in _TOTALS}


def _population(job: Job) -> str | Census:
    from ..core.analysis.residents import Census

    raster = job.raster("POPULATION")
    if bool(raster) == bool(job.parameters.get("PEOPLE")):
        raise UserError(tr("Give the population in one way: as a POPULATION raster, or as PEOPLE with PEOPLE_FIELD."))
    if raster:
        return raster
    layer = inputs.read_polygons(job, "PEOPLE")
    field = inputs.field_index(job, layer, "PEOPLE_FIELD", "PEOPLE")
    classes = [name for name in map(str.strip, job.text("BUILT_CLASSES").split(";")) if name]
    counts = [value_of(each, field) for each in layer.features]
    polygons, name = scenario_from_features(layer.features, layer.crs), layer.fields.names()[field]
    return Census(polygons, counts, classes, name, job.boolean("MAPPED_ONLY"))
