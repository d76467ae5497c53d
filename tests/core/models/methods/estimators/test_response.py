from pathlib import Path

import numpy as np
import pytest

from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.methods.registry import response_type
from lc_temperature_plugin.core.models.response import half_width


@pytest.mark.parametrize(
    "kind, effect, margin",
    [
        ("trees", 0.33489359, 0.18190698),
        ("weights", 0.40113626, 0.16434990),
        ("vectors", 0.40257225, 0.16437474),
    ],
)
def test_the_arrays_of_format_1_still_give_their_values(kind, effect, margin):
    with np.load(Path(__file__).with_name("format-1.npz")) as stored:
        arrays = {name.partition("/")[2]: stored[name] for name in stored.files if name.startswith(kind)}
    change = Change.single(np.zeros(1, int), np.zeros(1, int), np.full((1, 4), 0.25), 1, 2, np.array([0.2]))
    ensemble = response_type("estimator").from_arrays(arrays, 4, None).cell_effects(change).direct[:, 0]
    assert (ensemble[0], half_width(ensemble)) == pytest.approx((effect, margin), abs=1e-7)
