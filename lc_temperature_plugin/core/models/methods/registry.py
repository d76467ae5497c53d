"""The methods that can be trained. Importing this costs nothing: each loads its code when it is used."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...errors import UserError
from ...libraries import require_scikit_learn
from ...text import tr

if TYPE_CHECKING:
    from ...progress import Progress
    from ..data import TrainingData
    from ..response import Response
    from .contract import Fit, Options
    from .cross_validation import Validation

LOCAL_EFFECTS = "Local effects"
FREQUENT_EVENTS = 30  # cells that must show a change before tables and reports list its effect


@dataclass(frozen=True)
class Method:
    name: str  # as model files store it
    settings: tuple[str, ...] = ()  # the keys of `Options.settings` that it takes

    @property
    def label(self) -> str:
        """The name in the user's language."""
        return {
            LOCAL_EFFECTS: tr("Local effects"),
            "Random forest": tr("Random forest"),
            "Histogram gradient boosting": tr("Histogram gradient boosting"),
            "Bagged trees": tr("Bagged trees"),
            "Decision tree": tr("Decision tree"),
            "Linear": tr("Linear"),
            "Lasso": tr("Lasso"),
            "Support vector": tr("Support vector"),
        }[self.name]

    def fit(self, data: TrainingData, validation: Validation, options: Options, progress: Progress) -> list[Fit]:
        """One fit for each period."""
        if self.name == LOCAL_EFFECTS:
            from .local.fit import fit_local_effects

            return fit_local_effects(data, validation, options, progress)
        from .estimators.fit import fit_estimator

        return fit_estimator(self.name, data, validation, options, progress)


# Saved QGIS models store a method's position here: only ever append.
METHODS = {
    method.name: method
    for method in (
        Method(LOCAL_EFFECTS),
        Method("Random forest", ("trees", "depth", "leaf_size", "features_per_split")),
        Method("Histogram gradient boosting", ("trees", "depth", "leaf_size", "learning_rate")),
        Method("Bagged trees", ("trees", "depth", "leaf_size")),
        Method("Decision tree", ("depth", "leaf_size")),
        Method("Linear"),
        Method("Lasso", ("penalty",)),
        Method("Support vector", ("penalty",)),
    )
}


def require_methods(methods: Iterable[str]) -> None:
    """Refuse before any work is done if one of the methods cannot run here."""
    for method in methods:
        if method not in METHODS:
            message = tr("There is no method “{name}”. Choose one of: {methods}.")
            raise UserError(message.format(name=method, methods=", ".join(METHODS)))
        if method != LOCAL_EFFECTS:
            require_scikit_learn()


def method_label(name: str) -> str:
    """In the user's language. A model file may name a method of a later release."""
    return METHODS[name].label if name in METHODS else name


def response_type(kind: str) -> type[Response]:
    """The class that a model file names. Raises KeyError for an unknown one."""
    if kind == "local":
        from .local.response import LocalResponse

        return LocalResponse
    from .estimators.response import EstimatorResponse

    return {EstimatorResponse.kind: EstimatorResponse}[kind]
