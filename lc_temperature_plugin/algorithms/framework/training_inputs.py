"""The parameters that training and comparing share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qgis.core import QgsProcessingOutputNumber

from ...core.models.methods.registry import METHODS, require_methods
from ...core.text import tr
from .base import Algorithm
from .job import Job
from .temperature_inputs import add_quantity, add_units, add_variable, reading

if TYPE_CHECKING:
    from ...core.models.data import TrainingData
    from ...core.models.methods.contract import Options
    from ...core.models.model import Model
    from ...core.progress import Progress


def add_layers(algorithm: Algorithm) -> None:
    algorithm.add_raster(
        "COVER", tr("Cover layer"), tr("From “Land-cover change” (two dates) or “Land-cover shares” (one date).")
    )
    algorithm.add_raster(
        "TEMPERATURE",
        tr("Temperature layer"),
        tr(
            "From “Temperature change” for two dates, or “Seasonal temperature” for one. A plain raster also "
            "works: each band is then one period. A layer on another grid is averaged onto the cover layer's."
        ),
    )


def add_options(algorithm: Algorithm) -> None:
    algorithm.add_boolean(
        "REMOVE_BACKGROUND",
        tr("Remove the background (weather, trend, terrain)"),
        tr(
            "Learns from the differences between nearby cells, so that weather and trend do not pass for effects of "
            "land cover. Leave it on for measured temperatures. Turn it off only for paired simulations: two runs "
            "of a climate model that differ in nothing but their land cover."
        ),
        True,
    )
    algorithm.add_rasters(
        "COVARIATES",
        tr("Other causes to allow for"),
        tr(
            "Rasters such as elevation, which shape temperature and may go together with land cover. Their part is "
            "taken out in training, and they are not needed when the model is applied."
        ),
        optional=True,
    )
    add_units(algorithm)
    add_variable(algorithm)
    add_quantity(algorithm)
    algorithm.add_boolean(
        "TUNE",
        tr("Search for the best settings (slow)"),
        tr(
            "Tries ten sets of settings on spatial blocks inside each training fold, so that the scores stay honest. "
            "Settings given below stay as they are. Local effects always chooses its own, and Linear has none."
        ),
        advanced=True,
    )
    _add_settings(algorithm)
    algorithm.add_seed()


def _add_settings(algorithm: Algorithm) -> None:
    """Each is named after its key in `Method.settings`."""
    flags = {"optional": True, "advanced": True}
    help = tr("For Random forest, Bagged trees and boosting. Usually 100.")
    algorithm.add_number("TREES", tr("Number of decision trees"), help, None, 1, 2000, True, **flags)
    help = tr("For the tree methods. Usually there is no limit, which 0 also gives.")
    algorithm.add_number("DEPTH", tr("Greatest depth of a decision tree"), help, None, 0, 1000, True, **flags)
    help = tr(
        "For the tree methods. Usually 5, or 20 for boosting and for a single tree. Except for boosting, it is "
        "raised to a 3,000th of the cells, which keeps the model file small."
    )
    algorithm.add_number("LEAF_SIZE", tr("Fewest cells in a leaf"), help, None, 1, 10**6, True, **flags)
    help = tr("For Random forest: the part of the classes that each split chooses from, up to 1. Usually a third.")
    algorithm.add_number("FEATURES_PER_SPLIT", tr("Features per split"), help, None, 0.01, 1, **flags)
    help = tr("For boosting. Usually 0.1.")
    algorithm.add_number("LEARNING_RATE", tr("Learning rate"), help, None, 0.001, 1, **flags)
    help = tr("For Lasso, scikit-learn's alpha. For Support vector, 1 ÷ its C. Usually set from the data.")
    algorithm.add_number("PENALTY", tr("Penalty"), help, None, 1e-9, 1e6, **flags)


def add_skill_output(algorithm: Algorithm) -> None:
    algorithm.addOutput(QgsProcessingOutputNumber("SKILL", tr("Skill")))


def training_options(job: Job, methods: Sequence[str]) -> Options:
    """Fails at once if a method cannot run here."""
    from ...core.models.methods.contract import Options

    require_methods(methods)
    settings = {}
    for name in dict.fromkeys(name for method in METHODS.values() for name in method.settings):
        if (value := job.number(name.upper())) is not None:
            settings[name] = value
            if not any(name in METHODS[method].settings for method in methods):
                job.progress.warn(tr("{name} is ignored: no chosen method has that setting.").format(name=name.upper()))
    return Options(job.boolean("REMOVE_BACKGROUND"), job.boolean("TUNE"), job.seed, settings)


def training_data(job: Job, progress: Progress) -> TrainingData:
    from ...core.models.loading import load_training_data

    layers = job.raster("COVER"), job.raster("TEMPERATURE"), job.rasters("COVARIATES")
    given = reading(job)
    return load_training_data(
        *layers,
        given.units,
        given.quantity,
        job.seed,
        progress,
        variable=given.variable,
        scale=given.scale,
        offset=given.offset,
        check_change=job.boolean("REMOVE_BACKGROUND"),
    )


def train_and_save(
    job: Job, data: TrainingData, method: str, options: Options, progress: Progress
) -> dict[str, float | None]:
    """Write OUTPUT and REPORT, and `announce` the model."""
    from ...core.models.file import save_model
    from ...core.models.training import train

    report = job.output("REPORT")
    trained = train(data, method, options, progress.part(0, 0.8 if report else 1))
    save_model(trained.model, job.main_output)
    if report:
        from ...core.reports.training import write_training_report

        write_training_report(trained, report, progress.part(0.8, 1))
    return announce(job, trained.model)


def announce(job: Job, model: Model) -> dict[str, float | None]:
    """Say in the log whether to trust the model. Returns the result SKILL."""
    from ...core.reports.trust import judgement, quantity_note

    tone, headline, sentences = judgement(model)
    (job.progress.info if tone == "good" else job.progress.warn)(" ".join([headline, *sentences]))
    job.progress.info(quantity_note(model))
    return {"SKILL": None if model.scores is None else model.scores.skill}
