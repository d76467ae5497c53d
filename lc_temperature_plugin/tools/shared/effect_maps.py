"""The outputs of the tools that apply a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.scenarios.records import Features
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job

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


def paths(job: Job) -> tuple[str | None, str | None, str | None, str | None]:
    """The first fields of `EffectFiles`. Give the last to `write_hatching` when they are written."""
    support = job.output("SUPPORT") or (job.output("HATCHING") and job.scratch("support.tif"))
    return job.output("OUTPUT"), job.output("LOWER"), job.output("UPPER"), support


def write_hatching(job: Job, support: Any, crs: str, period: str) -> None:
    """Styled for `period`."""
    from ...core.scenarios.rasters import COLUMNS, hatching_of

    if job.output("HATCHING"):
        job.style_settings["HATCHING"] = {"period": period}
        job.write_table("HATCHING", COLUMNS, *hatching_of(support, job.progress.unreported), crs)


def write_with_results(job: Job, name: str, layer: Features, rows: Sequence[Mapping[str, Any]]) -> None:
    """The features with their own fields, renamed where a result takes the name, and then the results."""
    from ...core.saving.tables import Columns, Geometries, columns_of, free_name, write_table

    if not (path := job.output(name)):
        return
    results, own = columns_of({key: str if key == "note" else float for key in rows[0]}, rows, job.progress), Columns()
    for index, (field, kind) in enumerate(zip(layer.names, layer.types)):
        if field != free_name(field, [*results, *own]):
            field = free_name(field, [*results, *own, *layer.names], "_input")
        job.progress.check()
        own[field] = kind, layer.column(index)
    write_table(path, {**own, **results}, Geometries([record.wkb for record in layer.records], layer.wkt), job.progress)
