"""A method is one row."""

import numpy as np
import pytest

from lc_temperature_plugin.core.models.methods import registry
from lc_temperature_plugin.core.models.methods.estimators.fit import Hyperparameters


def test_a_row_with_its_own_fit_needs_nothing_else(monkeypatch):
    method = registry.Method("Kriging", lambda: "Krigeage", own_fit=lambda *given: list(given))
    monkeypatch.setitem(registry.METHODS, method.name, method)
    asked = []
    monkeypatch.setattr(registry, "require_scikit_learn", lambda: asked.append(True))
    registry.require_methods(["Kriging", registry.LOCAL_EFFECTS])
    assert not asked and registry.method_label("Kriging") == "Krigeage" and method.fit(1, 2, 3, 4) == [1, 2, 3, 4]
    registry.require_methods(["Lasso"])
    assert asked


def test_a_row_without_an_estimator_does_not_become_another():
    with pytest.raises(ValueError, match="Huber"):
        Hyperparameters("Huber", ("penalty",), {}, 0, {}).estimator(np.eye(3), np.arange(3.0))
