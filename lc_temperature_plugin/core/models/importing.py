"""A user's own scikit-learn estimator as a model. This is the only code that unpickles."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..climate.options import TemperatureOptions
from ..climate.periods import SEASONS
from ..cover.legend import Legend, name_key
from ..errors import UserError
from ..libraries import require_scikit_learn
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..text import tr
from .data import Observations, TrainingData
from .loading import load_training_data
from .methods.cross_validation import Validation
from .methods.estimators.predictors import FittedEstimator
from .methods.estimators.response import EstimatorResponse, Pilot
from .model import Model
from .training import assemble

CHECKED_CELLS = 500


def is_model_file(path: PathLike) -> bool:
    """Whether a file is meant as a .lctm, whole or not. Such a file is never unpickled."""
    if Path(path).suffix.lower() == ".lctm" or not Path(path).is_file():
        return True
    with Path(path).open("rb") as stream:
        return stream.read(2) == b"PK"


def import_estimator(
    path: PathLike,
    trust: bool,
    cover: PathLike,
    period: str = "",
    temperature: PathLike | None = None,
    reading: TemperatureOptions | None = None,
    progress: Progress = SILENT,
) -> Model:
    """From a joblib file. `cover` has its features; `temperature`, which it was fitted to, gives intervals."""
    if not trust:
        message = tr(
            "{path} is not a model file (.lctm), and it was not opened: a joblib or pickle file can run any code "
            "on this computer. If it holds a scikit-learn estimator from you or someone you trust, tick TRUST."
        )
        raise UserError(message.format(path=os.fspath(path)))
    if not cover:
        raise UserError(tr("To import an estimator, give COVER: the cover layer whose classes are its features."))
    require_scikit_learn()
    name = period or tr("Unstated")
    reading = reading or TemperatureOptions()
    data = load_training_data(
        cover,
        temperature,
        (),
        reading.units,
        reading.quantity,
        0,
        progress.part(0, 0.4),
        (name,),
        reading.variable,
        reading.scale,
        reading.offset,
        check_change=False,  # the estimator's features are those of COVER
    )
    data = replace(data, observed=_one_period(data.observed, period))
    estimator = _unpickled(path)
    method, predictor = _converted(estimator, data)
    progress.update(0.6)
    provenance: dict[str, Any] = {"imported": " ".join(repr(estimator).split())}
    notes, errors = [], None
    if temperature:
        validation = Validation(data, 0)
        predicted = np.full(data.observed.known.shape, np.nan)
        predicted[data.observed.known] = predictor.predict(data.predictors.features[data.observed.known].astype("f8"))
        errors = Pilot(validation, 0).errors()
        # An estimator may have seen these very cells, so it cannot be trusted to do better than ignoring land cover.
        residuals = (validation.errors(values, 0) for values in (predicted, predicted * 0))
        provenance["residual_error"] = max(float(np.sqrt(np.nanmean(values**2))) for values in residuals)
    else:
        notes.append(tr("Without TEMPERATURE the model has no intervals: they stay empty, as do LOWER and UPPER."))
    data = replace(data, notes=(*data.notes, *notes), inputs={"INPUT": Path(path).name, **data.inputs})
    return assemble(data, method, [EstimatorResponse(predictor, data.two_dates, errors)], None, provenance)


def _one_period(observed: Observations, period: str) -> Observations:
    keys = [name_key(name) for name in observed.periods]
    if name_key(period) in keys:
        index = keys.index(name_key(period))
        one = slice(index, index + 1)
        return replace(
            observed,
            periods=observed.periods[one],
            temperature=observed.temperature[one],
            contrast_errors=observed.contrast_errors[one],
        )
    if len(keys) == 1 and not (period and keys[0] in map(name_key, SEASONS)):
        return replace(observed, periods=(period or observed.periods[0],))
    message = tr("Set PERIOD to the band of TEMPERATURE that the estimator predicts: one of {periods}.")
    raise UserError(message.format(periods=", ".join(observed.periods)))


def _unpickled(path: PathLike) -> Any:
    import joblib

    try:
        estimator = joblib.load(path)
    except Exception as error:
        raise UserError(
            tr(
                "{path} cannot be read as a joblib file ({error}). Save the estimator with joblib.dump, using the "
                "scikit-learn that QGIS has: version {version}."
            ).format(path=os.fspath(path), error=str(error)[:200], version=require_scikit_learn())
        ) from error
    return getattr(estimator, "best_estimator_", estimator)


def _converted(estimator: Any, data: TrainingData) -> tuple[str, FittedEstimator]:
    """The method and predictor, checked against the estimator's own predictions."""
    from .methods.estimators.convert import convert

    classes, count = len(data.legend), getattr(estimator, "n_features_in_", None)
    if count is None:
        message = tr(
            "The file holds no fitted scikit-learn estimator, but {kind}. Fit one, and save it with joblib.dump."
        )
        raise UserError(message.format(kind=type(estimator).__name__))
    if count != classes:
        message = tr(
            "The estimator takes {count} features, but COVER has {classes} classes. It must take one for each, "
            "in this order: {known}."
        )
        raise UserError(message.format(count=count, classes=classes, known=data.legend.listing()))
    order = _order(getattr(estimator, "feature_names_in_", ()), data.legend)
    # Shares that every precision holds exactly, with exactly their sum.
    features = data.predictors.features[data.observed.known].astype("f8")
    features = np.round(features[:: len(features) // CHECKED_CELLS + 1] * 1024) / 1024
    features[:, 0] += (not data.two_dates) - features.sum(1)
    try:
        method, predictor = convert(estimator, order)
        expected = np.asarray(estimator.predict(features[:, order]), "f8").reshape(len(features), -1)
        if expected.shape[1] > 1:
            raise UserError(tr("The estimator predicts several values at once. Fit and import one for each period."))
        predictor = FittedEstimator.from_arrays(predictor.arrays(), classes)
        if not np.ptp(predictor.predict(features) - expected[:, 0]) < 1e-3 * max(np.ptp(expected), 0.1):
            if method == "Linear":
                message = tr(
                    "The estimator's weights are so large that rounding spoils its predictions, because shares "
                    "have a fixed sum. Fit it again as Ridge(alpha=1e-5)."
                )
                raise UserError(message)
            raise ValueError(tr("the copy does not predict as the original does"))
    except (AttributeError, ValueError, LookupError, TypeError) as error:
        message = tr(
            "The estimator cannot be converted ({error}). Fit and save it again with the scikit-learn that QGIS "
            "has: version {version}."
        )
        raise UserError(message.format(error=str(error)[:200], version=require_scikit_learn())) from error
    return method, predictor


def _order(names: Any, legend: Legend) -> np.ndarray:
    """Each feature's class: by name or code if the features are named after classes, and otherwise by position."""
    order = []
    for name in names:
        for candidate in (name, name.rpartition(":")[0]):  # a band is described as "Forest: change"
            with suppress(UserError):
                order.append(legend.index(candidate))
                break
    if order and len(set(order)) != len(legend):
        message = tr("The estimator's features ({names}) are not the classes of COVER ({known}). Choose its own COVER.")
        raise UserError(message.format(names=", ".join(names), known=legend.listing()))
    return np.array(order or range(len(legend)))
