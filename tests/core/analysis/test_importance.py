import numpy as np
import planted
import pytest

from lc_temperature_plugin.core.analysis.marginal_effects import permutation_importance
from lc_temperature_plugin.core.models.training import train


def importance(data):
    trained = train(data, "Linear")
    errors = trained.validation.errors(trained.fits[0].held_out, 0)
    return permutation_importance(trained.model, data, errors[None])[0]


def test_it_equals_shuffling_by_hand():
    data = planted.world(False, background=0, levels=np.array([0, 0, 3.0, 0]))
    urban = data.predictors.shares[..., planted.URBAN].ravel()
    by_hand = np.sqrt(np.mean((3 * (urban - np.random.default_rng(1).permutation(urban))) ** 2) + 0.03**2) - 0.03
    found = importance(data)
    assert found[planted.URBAN] == pytest.approx(by_hand, rel=0.12) and found.argmax() == planted.URBAN


def test_a_class_that_never_changes_has_none():
    found = importance(planted.world())
    assert found[planted.WATER] == 0 and found[planted.URBAN] > 0.1
