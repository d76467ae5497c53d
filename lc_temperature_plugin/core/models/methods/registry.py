"""The methods that can be trained. Importing this costs nothing: each loads its code when it is used."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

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
POINTS = "Stations and traverses"  # takes points in place of a raster, so it is not among METHODS
FREQUENT_EVENTS = 30  # cells that must show a change before tables and reports list its effect


@dataclass(frozen=True)
class Method:
    name: str  # as model files store it
    translated: Callable[[], str]  # its label, looked up only once the language is known
    settings: tuple[str, ...] = ()  # the keys of `Options.settings` that it takes
    own_fit: Callable[[TrainingData, Validation, Options, Progress], list[Fit]] | None = None  # None: scikit-learn's

    @property
    def label(self) -> str:
        """The name in the user's language."""
        return self.translated()

    def fit(self, data: TrainingData, validation: Validation, options: Options, progress: Progress) -> list[Fit]:
        """One fit for each period."""
        if self.own_fit:
            return self.own_fit(data, validation, options, progress)
        from .estimators.fit import fit_estimator

        return fit_estimator(self.name, self.settings, data, validation, options, progress)


def _fit_local_effects(data: TrainingData, validation: Validation, options: Options, progress: Progress) -> list[Fit]:
    from .local.fit import fit_local_effects

    return fit_local_effects(data, validation, options, progress)


# Saved QGIS models store a method's position here: only ever append.
METHODS = {
    method.name: method
    for method in (
        Method(LOCAL_EFFECTS, lambda: tr("Local effects"), own_fit=_fit_local_effects),
        Method("Random forest", lambda: tr("Random forest"), ("trees", "depth", "leaf_size", "features_per_split")),
        Method(
            "Histogram gradient boosting",
            lambda: tr("Histogram gradient boosting"),
            ("trees", "depth", "leaf_size", "learning_rate"),
        ),
        Method("Bagged trees", lambda: tr("Bagged trees"), ("trees", "depth", "leaf_size")),
        Method("Decision tree", lambda: tr("Decision tree"), ("depth", "leaf_size")),
        Method("Linear", lambda: tr("Linear")),
        Method("Lasso", lambda: tr("Lasso"), ("penalty",)),
        Method("Support vector", lambda: tr("Support vector"), ("penalty",)),
    )
}


def require_methods(methods: Iterable[str]) -> None:
    """Refuse before any work is done if one of the methods cannot run here."""
    for method in methods:
        if method not in METHODS:
            message = tr("There is no method “{name}”. Choose one of: {methods}.")
            raise UserError(message.format(name=method, methods=", ".join(METHODS)))
        if not METHODS[method].own_fit:
            require_scikit_learn()


def method_label(name: str) -> str:
    """In the user's language. A model file may name a method of a later release."""
    if name == POINTS:
        return tr("Stations and traverses")
    return METHODS[name].label if name in METHODS else name


def response_type(kind: str) -> type[Response]:
    """The class that a model file names. Raises KeyError for an unknown one."""
    if kind == "local":
        from .local.response import LocalResponse

        return LocalResponse
    if kind == "points":
        from .points.response import PointResponse

        return PointResponse
    from .estimators.response import EstimatorResponse

    return {EstimatorResponse.kind: EstimatorResponse}[kind]
