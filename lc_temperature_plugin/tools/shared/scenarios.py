"""The inputs and outputs of the tools that apply a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core.scenarios.polygons import MEASURE_FIELD, MEASURES, Defaults, Scenario, find_field, is_blank, require_field
from ...core.scenarios.records import USUAL_FIELDS, ConversionFields, Features
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job
from .cover import ROLES

if TYPE_CHECKING:
    from ...core.cover.maps import CoverMap
    from ...core.models.model import Model

MODEL = spec.File(
    "MODEL",
    tr("Model"),
    tr("A model file (.lctm) from training, comparing or importing a model."),
    filter=spec.MODEL_FILES,
    required=True,
)
BASELINE = spec.Raster(
    "BASELINE",
    tr("Land cover today"),
    tr(
        "The map that the changes start from, with the model's class names or codes. It may have any "
        "pixel size and CRS, and may be a stack of class shares."
    ),
    required=True,
)
BAND = spec.Band(
    "BAND",
    tr("Band of the land cover"),
    tr("The band of the date to start from, if the map holds several."),
    raster="BASELINE",
)
SAME_CODES = spec.Boolean(
    "SAME_CODES",
    tr("The land cover has the model's codes"),
    tr("Match its classes by code, even if their names seem to contradict the model's."),
)
SCENARIO = spec.Polygons(
    "SCENARIO",
    tr("Scenario"),
    tr("A layer of polygons where the land changes, in any CRS. They act in order, each on what the earlier left."),
    argument="polygons",
    required=True,
)
INPUTS = MODEL, BASELINE, SCENARIO
TO_CLASS = spec.Text(
    "TO_CLASS",
    tr("Class to change to"),
    tr(
        "A class's name or code, or a mixed design such as “Trees 40%, Water 10%”. With it, any polygon layer is a "
        "scenario. This and the next three count where a polygon's own field is missing or empty."
    ),
    offers="classes",
)
FROM_CLASS = spec.Text(
    "FROM_CLASS",
    tr("Class to convert"),
    tr("A class, or “dry land”. Empty: every class or, to add points or reach a target, dry land."),
    offers="classes",
)
_MEASURES = tr("Part of the land to convert"), tr("Points added to the class's share"), tr("Target share of the class")
CHANGE = (
    TO_CLASS,
    FROM_CLASS,
    spec.Number("PERCENT", tr("Percent"), tr("Empty: 100."), minimum=0, maximum=100),
    spec.Choice(
        "MEASURE",
        tr("What the percent means"),
        tr(
            "With 10 percent and trees: a tenth of the land to convert becomes trees; or a polygon with 15% trees gets "
            "25%; or each polygon gets at least 10%."
        ),
        options=dict(zip(MEASURES, _MEASURES)),
    ),
)
EFFECT = spec.RasterOutput(
    "OUTPUT", tr("Effect"), tr("The expected change in °C, with a band for each period."), style="effect"
)
_END = EFFECT.but(help=tr("Of the expected effect's 95% interval. One site's range is wider."), by_default=False)
BESIDE_EFFECT = (
    _END.but(name="LOWER", label=tr("Lower end of the interval")),
    _END.but(name="UPPER", label=tr("Upper end of the interval")),
    spec.RasterOutput(
        "SUPPORT",
        tr("Evidence"),
        tr("For each period and each cell that changes: 2 within the evidence, 1 extrapolated, 0 no evidence."),
        style="support",
        by_default=False,
    ),
    spec.PolygonOutput(
        "HATCHING",
        tr("Beyond the evidence"),
        tr("The cells that are extrapolated or have no evidence in each period, hatched over the effect."),
        style="hatching",
    ),
)
AS_MEASURED = spec.Boolean(
    "AS_MEASURED",
    tr("Show the effect as the sensor would see it"),
    tr(
        "Blurs and shifts the effect as the sensor would, to compare it with a temperature image. Leave it off for "
        "the effect on the ground."
    ),
)


def _field(name: str, label: str, help: str) -> spec.Field:
    return spec.Field(name, label, help, layer="SCENARIO")


ADVANCED = (
    spec.Boolean(
        "IGNORE_FIELDS",
        tr("Ignore the polygons' own changes"),
        tr("The classes and the percent given here then hold for every polygon, whatever its fields say."),
    ),
    _field(
        "TO_FIELD",
        tr("Field of the new class"),
        tr("Holds a class, or a category of your own. Empty: the field to_class."),
    ),
    spec.Matrix(
        "CLASS_MAP",
        tr("What the plan's own categories become"),
        tr(
            "Each row has a value of the field of the new class, such as Garden, and what it means: a class, a mixed "
            "design such as “Grass 70%, Trees 30%”, or “no change”."
        ),
        headers=(tr("Value"), tr("Class or design")),
    ),
    _field(
        "FROM_FIELD",
        tr("Field of the class to convert"),
        tr("Only this class is converted or, without a value, every class. Empty: the field from_class, if any."),
    ),
    _field(
        "PERCENT_FIELD",
        tr("Field of the percent converted"),
        tr("From 0 to 100, and 100 without a value. Empty: the field percent, if any."),
    ),
    _field("NAME_FIELD", tr("Field of the polygons' names"), tr("For reports. Empty: one that looks like a name.")),
    _field(
        "PROJECT_FIELD",
        tr("Field of the projects' names"),
        tr("Keeps projects apart that lie side by side. Empty: the field plan if it names several, or else distance."),
    ),
    BAND,
    ROLES,
    SAME_CODES,
)


def period(use: str) -> spec.Text:
    """`use` says what it is for, and what it means to leave it empty."""
    return spec.Text(
        "PERIOD", tr("Period"), tr("A period of the model, such as Year or JJA.") + " " + use, offers="periods"
    )


def model_and_baseline(job: Job) -> tuple[Model, CoverMap]:
    from ...core.cover.maps import open_baseline
    from ...core.cover.roles import with_roles
    from ...core.models.file import load_model

    model, style = load_model(job["MODEL"]), job.styled_classes("BASELINE")
    model = replace(model, legend=with_roles(model.legend, job.get("ROLES", {})))
    same_codes = job.get("SAME_CODES", False)
    return model, open_baseline(job["BASELINE"], model.legend, job["BAND"], job.progress, model.grid, style, same_codes)


def field_index(job: Job, layer: Features, parameter: str, layer_name: str = "SCENARIO") -> int:
    """The field that a parameter names."""
    return require_field(layer.names, job[parameter], job.names.get(layer_name, layer_name), parameter)


def read_scenario(job: Job, layer: Features) -> Scenario:
    def chosen(parameter: str, default: str) -> str:
        if job[parameter] not in ("", default):
            field_index(job, layer, parameter)
        return str(job[parameter] or default)

    fields = ConversionFields(*(chosen(name.upper(), usual) for name, usual in USUAL_FIELDS._asdict().items()))
    measure = None if job["MEASURE"] == MEASURES[0] else job["MEASURE"]
    defaults = Defaults(
        job["TO_CLASS"],
        job["FROM_CLASS"],
        job["PERCENT"],
        measure,
        job["IGNORE_FIELDS"],
        tuple(job["CLASS_MAP"].items()),
    )
    if defaults.class_map and find_field(layer.names, fields.to_field) < 0:
        field_index(job, layer, "TO_FIELD")
    scenario = layer.scenario(fields, defaults)
    if all(is_blank(each.from_class) and not each.measure for each in scenario.polygons):
        job.progress.info(tr("No polygon has a from_class and FROM_CLASS is empty, so every class is converted."))
    if all(is_blank(each.percent) and "%" not in str(each.to_class) for each in scenario.polygons):
        job.progress.info(tr("No polygon has a percent and PERCENT is empty, so 100% is converted."))
    _warn_of_overruled(job, layer, scenario, fields, defaults)
    return scenario


def polygon_layer(job: Job, name: str) -> Features:
    from ...core.scenarios.drawings import with_areas

    layer = with_areas(job.features(name), name, job.progress)
    if not layer.wkt:
        job.progress.warn(tr("{parameter} has no CRS, so it is taken to be in the model's.").format(parameter=name))
    return layer


def _warn_of_overruled(
    job: Job, layer: Features, scenario: Scenario, fields: ConversionFields, defaults: Defaults
) -> None:
    """Filling empty cells is what the settings are for. Without a field of classes, others may mean something else."""
    indices = [find_field(layer.names, name) for name in (*fields[:3], MEASURE_FIELD)]

    def filled(index: int) -> int:
        return sum(not is_blank(value) for value in layer.column(index))

    if defaults.ignore_fields and (count := filled(indices[0])):
        message = tr(
            "IGNORE_FIELDS is ticked, so all polygons get the same change. Polygons whose own class is not used: "
            "{count:,}."
        )
        job.progress.warn(message.format(count=count))
    for name, default, index in zip(Defaults._fields, defaults, indices):
        own = default and sum(getattr(each, name) != default for each in scenario.polygons)
        if own and (indices[0] < 0 or filled(index) == len(layer.records)):
            message = tr(
                "{parameter} is not used for the polygons that have their own in a field: {count:,}. To use it for "
                "all, tick IGNORE_FIELDS."
            )
            job.progress.warn(message.format(parameter=name.upper(), count=own))


def paths(job: Job) -> tuple[str | None, str | None, str | None, str | None]:
    """The first fields of `EffectFiles`. Give the last to `write_hatching` when they are written."""
    support = job.output("SUPPORT") or (job.output("HATCHING") and job.scratch("support.tif"))
    return job.output("OUTPUT"), job.output("LOWER"), job.output("UPPER"), support


def write_hatching(job: Job, support: Any, crs: str, period: str) -> None:
    """Styled for `period`."""
    from ...core.scenarios.rasters import HATCHING_COLUMNS, hatching_of

    if job.output("HATCHING"):
        job.style_settings["HATCHING"] = {"period": period}
        job.write_table("HATCHING", HATCHING_COLUMNS, *hatching_of(support, job.progress.unreported), crs)


def write_with_results(
    job: Job, name: str, layer: Features, rows: Sequence[Mapping[str, Any]], types: Mapping[str, type] | None = None
) -> None:
    """The features with their own fields, renamed where a result takes the name, and then the results."""
    from ...core.saving.tables import Columns, Geometries, columns_of, free_name, write_table

    if not (path := job.output(name)):
        return
    kinds = types or {key: str if key == "note" else float for key in rows[0]}
    results, own = columns_of(kinds, rows, job.progress), Columns()
    for index, (field, kind) in enumerate(zip(layer.names, layer.types)):
        if field != free_name(field, [*results, *own]):
            field = free_name(field, [*results, *own, *layer.names], "_input")
        job.progress.check()
        own[field] = kind, layer.column(index)
    write_table(path, {**own, **results}, Geometries([record.wkb for record in layer.records], layer.wkt), job.progress)
