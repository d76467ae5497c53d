"""The inputs of the tools that start from today's temperatures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.text import tr
from ..framework import spec
from ..framework.job import Job

if TYPE_CHECKING:
    from ...core.climate.layer import TemperatureLayer

TEMPERATURE = spec.Raster(
    "TEMPERATURE",
    tr("Temperature today"),
    tr(
        "Today's mean temperatures, of the model's kind, such as those that it was trained on. A model from stations "
        "has its own."
    ),
)
_LIMIT = spec.Number("NIGHT_LIMIT", tr("A tropical night stays above"), unit="°C", default=20, minimum=-50, maximum=60)
DAY_LIMITS = (
    _LIMIT.but(help=tr("For a model from stations with daily minima, or a period of the night.")),
    _LIMIT.but(
        name="DAY_LIMIT",
        label=tr("A hot day reaches"),
        help=tr("For a model from stations with daily maxima, or a period of the day."),
        default=30,
    ),
)


def temperatures(job: Job) -> TemperatureLayer | None:
    from ...core.climate.layer import open_temperature
    from ...core.climate.options import MEAN

    if not (source := job["TEMPERATURE"]):
        return None
    return open_temperature(
        source, job["UNITS"], "", MEAN, job["VARIABLE"], job.progress, scale=job["SCALE"], offset=job["OFFSET"]
    )


def day_limits(job: Job) -> dict[str, float]:
    from ...core.models.air import DAYS, NIGHTS

    return {NIGHTS: job["NIGHT_LIMIT"], DAYS: job["DAY_LIMIT"]}
