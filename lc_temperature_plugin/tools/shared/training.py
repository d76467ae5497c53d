"""What the tools that make a model share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...core.models.methods.registry import METHODS, require_methods
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job
from . import running, temperature

if TYPE_CHECKING:
    from ...core.models.data import TrainingData
    from ...core.models.methods.contract import Options
    from ...core.models.model import Model
    from ...core.progress import Progress

METHOD_LABELS = {name: method.label for name, method in METHODS.items()}
LAYERS = (
    spec.Raster(
        "COVER",
        tr("Cover layer"),
        tr("From “Land-cover change” (two dates) or “Land-cover shares” (one date)."),
        required=True,
    ),
    spec.Raster(
        "TEMPERATURE",
        tr("Temperature layer"),
        tr(
            "From “Temperature change” for two dates, or “Seasonal temperature” for one. A plain raster also "
            "works: each band is then one period. A layer on another grid is averaged onto the cover layer's."
        ),
        required=True,
    ),
)
COVARIATES = spec.Rasters(
    "COVARIATES",
    tr("Other causes to allow for"),
    tr(
        "Rasters such as elevation, which shape temperature and may go together with land cover. Their part is "
        "taken out in training, and they are not needed when the model is applied."
    ),
)
INPUTS = (
    spec.Boolean(
        "REMOVE_BACKGROUND",
        tr("Remove the background (weather, trend, terrain)"),
        tr(
            "Learns from the differences between nearby cells, so that weather and trend do not pass for effects of "
            "land cover. Leave it on for measured temperatures. Turn it off only for paired simulations: two runs "
            "of a climate model that differ in nothing but their land cover."
        ),
        default=True,
    ),
    COVARIATES,
    temperature.UNITS,
)


def _setting(name: str, label: str, help: str, minimum: float, maximum: float, integer: bool = False) -> spec.Number:
    """Named after its key in `Method.settings`."""
    return spec.Number(name, label, help, minimum=minimum, maximum=maximum, integer=integer)


SETTINGS = (
    _setting(
        "TREES",
        tr("Number of decision trees"),
        tr("For Random forest, Bagged trees and boosting. Usually 100."),
        1,
        2000,
        integer=True,
    ),
    _setting(
        "DEPTH",
        tr("Greatest depth of a decision tree"),
        tr("For the tree methods. Usually there is no limit, which 0 also gives."),
        0,
        1000,
        integer=True,
    ),
    _setting(
        "LEAF_SIZE",
        tr("Fewest cells in a leaf"),
        tr(
            "For the tree methods. Usually 5, or 20 for boosting and for a single tree. Except for boosting, it is "
            "raised to a 3,000th of the cells, which keeps the model file small."
        ),
        1,
        10**6,
        integer=True,
    ),
    _setting(
        "FEATURES_PER_SPLIT",
        tr("Features per split"),
        tr("For Random forest: the part of the classes that each split chooses from, up to 1. Usually a third."),
        0.01,
        1,
    ),
    _setting("LEARNING_RATE", tr("Learning rate"), tr("For boosting. Usually 0.1."), 0.001, 1),
    _setting(
        "PENALTY",
        tr("Penalty"),
        tr("For Lasso, scikit-learn's alpha. For Support vector, 1 ÷ its C. Usually set from the data."),
        1e-9,
        1e6,
    ),
)
ADVANCED = (
    *temperature.ADVANCED,
    spec.Boolean(
        "TUNE",
        tr("Search for the best settings (slow)"),
        tr(
            "Tries ten sets of settings on spatial blocks inside each training fold, so that the scores stay honest. "
            "Settings given below stay as they are. Local effects always chooses its own, and Linear has none."
        ),
    ),
    *SETTINGS,
    running.SEED,
)
OUTPUT = spec.Output(
    "OUTPUT", tr("Model"), tr("The trained model, which the other tools apply."), filter=spec.MODEL_FILES
)
SKILL = spec.Result("SKILL", tr("Skill"))
RETURNS_FACTS = tr("Returns the model's method, classes, periods, quantity, skill (None if untested) and warnings.")


def _unpacked(given: Options, _: Mapping[str, Any]) -> dict[str, Any]:
    return {"remove_background": given.remove_background, "tune": given.tune, "seed": given.seed, **given.settings}


OPTIONS = spec.Shorthand(
    "options", tr("Several of these, as Options(remove_background, tune, seed, settings)."), _unpacked
)


def options(job: Job, methods: Sequence[str]) -> Options:
    """Fails at once if a method cannot run here."""
    from ...core.models.methods.contract import Options

    require_methods(methods)
    settings = {each.keyword: float(job[each.name]) for each in SETTINGS if job[each.name] is not None}
    for key in settings:
        if not any(key in METHODS[method].settings for method in methods):
            message = tr("{parameter} is ignored: no chosen method has that setting.")
            job.progress.warn(message.format(parameter=key.upper()))
    return Options(job["REMOVE_BACKGROUND"], job["TUNE"], job["SEED"], settings)


def data(job: Job, progress: Progress) -> TrainingData:
    from ...core.models.loading import load_training_data

    reading = {each.keyword: job[each.name] for each in (temperature.UNITS, *temperature.ADVANCED)}
    layers, check = (job["COVER"], job["TEMPERATURE"], job["COVARIATES"]), job["REMOVE_BACKGROUND"]
    return load_training_data(*layers, seed=job["SEED"], progress=progress, check_change=check, **reading)


def train_and_save(job: Job, data: TrainingData, method: str, options: Options, progress: Progress) -> dict[str, Any]:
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


def announce(job: Job, model: Model) -> dict[str, Any]:
    """Say in the log whether to trust the model, and give the result SKILL. Returns the model's facts."""
    from ...core.reports.trust import judgement, quantity_note

    tone, headline, sentences = judgement(model)
    (job.progress.info if tone == "good" else job.progress.warn)(" ".join([headline, *sentences]))
    job.progress.info(quantity_note(model))
    skill = None if model.scores is None else model.scores.skill
    if SKILL in job.tool.results:
        job.results[SKILL.name] = skill
    facts = {"method": model.method, "classes": list(model.legend.names), "periods": list(model.periods)}
    return {**facts, "quantity": model.quantity, "skill": skill, "warnings": model.diagnostics.warnings}
