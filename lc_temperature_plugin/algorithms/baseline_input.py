"""The model and the map that a scenario starts from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .job import Job
from .layer_classes import input_classes

if TYPE_CHECKING:
    from ..core.cover.maps import CoverMap
    from ..core.models.model import Model


def model_and_baseline(job: Job) -> tuple[Model, CoverMap]:
    from ..core.cover.maps import open_baseline
    from ..core.models.file import load_model

    model = load_model(job.file("MODEL"))
    source, style = job.raster("BASELINE"), input_classes(job, "BASELINE")
    return model, open_baseline(source, model.legend, job.band("BAND"), job.progress, model.grid, style)
