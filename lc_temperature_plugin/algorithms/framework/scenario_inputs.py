"""The parameters that `scenario` and its relatives share."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsWkbTypes,
)

from ...core.errors import UserError
from ...core.scenarios.polygons import (
    MAX_POLYGONS,
    MEASURE_FIELD,
    MEASURES,
    Defaults,
    Scenario,
    find_field,
    is_blank,
    require_field,
)
from ...core.scenarios.records import USUAL_FIELDS, ConversionFields
from ...core.text import tr
from ...qgis_layers.features import plain_features, scenario_from_features, value_of
from ...qgis_layers.json_fields import SavedLayer, json_as_text
from ...qgis_layers.sources import given
from .base import Algorithm
from .job import Job
from .landcover_inputs import input_classes

if TYPE_CHECKING:
    from ...core.cover.maps import CoverMap
    from ...core.models.model import Model


class PolygonLayer(NamedTuple):
    """A parameter's layer, with text for the fields that mix numbers and text."""

    features: list[QgsFeature]  # in drawing order
    fields: QgsFields
    crs: QgsCoordinateReferenceSystem


def add_baseline(algorithm: Algorithm) -> None:
    algorithm.add_model()
    algorithm.add_raster(
        "BASELINE",
        tr("Land cover today"),
        tr(
            "The map that the changes start from, with the model's class names or codes. It may have any "
            "pixel size and CRS, and may be a stack of class shares."
        ),
    )
    help = tr("The band of the date to start from, if the map holds several.")
    algorithm.add_band("BAND", tr("Band of the land cover"), help, "BASELINE")


def add_scenario(algorithm: Algorithm) -> None:
    help = tr("Where the land changes, in any CRS. Where polygons overlap, the later one counts.")
    algorithm.add_polygons("SCENARIO", tr("Polygons"), help)


def add_fields(algorithm: Algorithm) -> None:
    help = tr(
        "A class's name or code, or a mixed design such as “Trees 40%, Water 10%”. With it, any polygon layer is a "
        "scenario. This and the next three count where a polygon's own field is missing or empty."
    )
    algorithm.add_listed("TO_CLASS", tr("Class to change to"), help, optional=True)
    help = tr("Empty: every class. To add points or reach a target, water is then left as it is.")
    algorithm.add_listed("FROM_CLASS", tr("Class to convert"), help, optional=True)
    algorithm.add_number("PERCENT", tr("Percent"), tr("From 0 to 100. Empty: 100."), None, 0, 100, optional=True)
    help = tr(
        "With 10 percent and trees: a tenth of the land to convert becomes trees; or a polygon with 15% trees gets "
        "25%; or each polygon gets at least 10%."
    )
    names = [
        tr("Part of the land to convert"),
        tr("Points added to the class's share"),
        tr("Target share of the class"),
    ]
    algorithm.add_choice("MEASURE", tr("What the percent means"), help, names, optional=True)
    help = tr("The four settings above then hold for every polygon, whatever its fields say.")
    algorithm.add_boolean("IGNORE_FIELDS", tr("Ignore the polygons' own changes"), help, advanced=True)
    for name, label, help in (
        ("TO_FIELD", tr("Field of the new class"), tr("Holds a class's name or code. Empty: the field to_class.")),
        (
            "FROM_FIELD",
            tr("Field of the class to convert"),
            tr("Only this class is converted or, without a value, every class. Empty: the field from_class, if any."),
        ),
        (
            "PERCENT_FIELD",
            tr("Field of the percent converted"),
            tr("From 0 to 100, and 100 without a value. Empty: the field percent, if any."),
        ),
        ("NAME_FIELD", tr("Field of the polygons' names"), tr("For reports. Empty: one that looks like a name.")),
    ):
        algorithm.add_field(name, label, help, "SCENARIO", optional=True, advanced=True)


def add_weights(algorithm: Algorithm) -> None:
    algorithm.add_raster(
        "WEIGHTS",
        tr("People, or other weights"),
        tr(
            "A raster of counts in each pixel, on any grid, or of densities if its unit or name says so. Effects are "
            "then also summed over those who feel them."
        ),
        optional=True,
    )


def add_period(algorithm: Algorithm, label: str, help: str) -> None:
    help = tr("A period of the model, such as Year or JJA.") + " " + help
    algorithm.add_listed("PERIOD", label, help, "periods", optional=True)


def read_polygons(job: Job, name: str) -> PolygonLayer:
    """Also those with invalid geometry, which is repaired later. One more than a scenario may hold is enough."""
    source = job.features(name)
    if source is None:
        raise UserError(tr("{name} cannot be opened as a layer of polygons. Check its path.").format(name=name))
    if source.wkbType() == QgsWkbTypes.Type.NoGeometry and source.featureCount():
        message = tr(
            "{name} is a table without polygons. In a CSV file, the first row must name the columns, and one must be "
            "WKT: delete any title above that row. The columns found are: {fields}."
        )
        raise UserError(message.format(name=name, fields=", ".join(source.fields().names())))
    saved = SavedLayer.of(next(given(job.parameters.get(name), job.context, rasters=False), ""))
    request = QgsFeatureRequest().setLimit(MAX_POLYGONS + 1)
    features = source.getFeatures(request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
    return PolygonLayer(plain_features(features, saved), json_as_text(source.fields()), source.sourceCrs())


def field_index(job: Job, layer: PolygonLayer, parameter: str, layer_name: str = "SCENARIO") -> int:
    """The field that a parameter names."""
    return require_field(layer.fields.names(), job.text(parameter), layer_name, parameter)


def read_scenario(job: Job, layer: PolygonLayer) -> Scenario:
    def chosen(parameter: str, default: str) -> str:
        if job.text(parameter) not in ("", default):
            field_index(job, layer, parameter)
        return job.text(parameter) or default

    fields = ConversionFields(*(chosen(name.upper(), usual) for name, usual in USUAL_FIELDS._asdict().items()))
    measure = MEASURES[job.choice("MEASURE")] if job.choice("MEASURE") else None
    change = job.text("TO_CLASS"), job.text("FROM_CLASS"), job.number("PERCENT"), measure
    defaults = Defaults(*change, job.boolean("IGNORE_FIELDS"))
    if not layer.crs.isValid():
        job.progress.warn(tr("SCENARIO has no CRS, so it is taken to be in the model's."))
    scenario = scenario_from_features(layer.features, layer.crs, fields, defaults)
    _log_defaults(job, scenario)
    _warn_of_overruled(job, layer, scenario, fields, defaults)
    return scenario


def _log_defaults(job: Job, scenario: Scenario) -> None:
    polygons = scenario.polygons
    if all(is_blank(each.from_class) and not each.measure for each in polygons):
        job.progress.info(tr("No polygon has a from_class and FROM_CLASS is empty, so every class is converted."))
    if all(is_blank(each.percent) and "%" not in str(each.to_class) for each in polygons):
        job.progress.info(tr("No polygon has a percent and PERCENT is empty, so 100% is converted."))


def _warn_of_overruled(
    job: Job, layer: PolygonLayer, scenario: Scenario, fields: ConversionFields, defaults: Defaults
) -> None:
    """Filling empty cells is what the settings are for. Without a field of classes, others may mean something else."""
    indices = [find_field(layer.fields.names(), name) for name in (*fields[:3], MEASURE_FIELD)]

    def filled(index: int) -> int:
        return sum(not is_blank(value_of(each, index)) for each in layer.features)

    if defaults.ignore_fields and (count := filled(indices[0])):
        message = tr(
            "“Ignore the polygons' own changes” (IGNORE_FIELDS) is ticked, so they all get the same one. Polygons "
            "whose own class is not used: {count:,}."
        )
        job.progress.warn(message.format(count=count))
    for name, default, index in zip(Defaults._fields, defaults, indices):
        own = default and sum(getattr(each, name) != default for each in scenario.polygons)
        if own and (indices[0] < 0 or filled(index) == len(layer.features)):
            message = tr(
                "{parameter} is not used for the polygons that have their own in a field: {count:,}. To use it for "
                "all, tick IGNORE_FIELDS."
            )
            job.progress.warn(message.format(parameter=name.upper(), count=own))


def model_and_baseline(job: Job) -> tuple[Model, CoverMap]:
    from ...core.cover.maps import open_baseline
    from ...core.models.file import load_model

    model = load_model(job.file("MODEL"))
    source, style = job.raster("BASELINE"), input_classes(job, "BASELINE")
    return model, open_baseline(source, model.legend, job.band("BAND"), job.progress, model.grid, style)
