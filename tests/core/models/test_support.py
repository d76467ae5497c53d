from dataclasses import replace

import numpy as np
import pytest
from helpers import altered
from planted import CROPS, FOREST, URBAN, WATER, landscape, one_conversion, proportional, total

from lc_temperature_plugin.core.models.change import Change, Conversions
from lc_temperature_plugin.core.models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED, gather_support
from lc_temperature_plugin.core.models.training import train

FARMLAND = (0.0, 1.0, 0.0, 0.0)


@pytest.fixture(scope="module")
def data():
    """Change in the west only, and never more than 30% of a cell."""
    data = landscape(size=(48, 128))
    change = (data.predictors.change * 0.3 * (data.predictors.columns < 40)[..., None]).astype("f4")
    return altered(
        data, change=change, temperature=data.observed.temperature + proportional(change - data.predictors.change)
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (one_conversion(amount=0.15), SUPPORTED),
        (one_conversion(amount=0.6), EXTRAPOLATED),
        (one_conversion(amount=0.15, column=120), EXTRAPOLATED),
        (one_conversion(amount=0.05, old=URBAN, new=CROPS), EXTRAPOLATED),
        (one_conversion(amount=0.05, old=FOREST, new=URBAN), NO_EVIDENCE),
        (one_conversion(amount=0.05, new=WATER), NO_EVIDENCE),
    ],
)
def test_support(data, change, expected):
    assert gather_support(data).levels(change).tolist() == [expected]


def test_two_small_conversions_in_one_cell_count_together(data):
    halves = Conversions(np.zeros(2, int), np.full(2, CROPS), np.full(2, URBAN), np.full(2, 0.2))
    change = Change(np.array([20]), np.array([20]), np.array([FARMLAND]), halves)
    assert gather_support(data).levels(change).tolist() == [EXTRAPOLATED] * 2


def test_change_under_cloud_is_no_evidence(data):
    clouded = altered(
        data, temperature=np.where(data.predictors.change[..., URBAN] > 0, np.nan, data.observed.temperature)
    )
    assert gather_support(clouded).known[CROPS].tolist() == [True, True, False, False]


def test_extrapolating_widens_the_interval(data):
    model = train(data).model
    everywhere, any_amount = np.ones_like(model.support.places), np.ones((4, 4))
    unlimited = replace(model.support, places=everywhere, largest=any_amount, largest_change=any_amount[0])

    def widening(**options):
        change = one_conversion(before=FARMLAND, **options)
        return total(model, change)[1] / total(replace(model, support=unlimited), change)[1]

    assert widening(amount=0.15) == 1
    assert widening(amount=1) > 1.1
    assert widening(amount=0.15, column=120) > 1.01


def test_one_date_supports_both_directions_between_neighbours():
    support = gather_support(landscape(two_dates=False))
    assert support.levels(one_conversion(old=URBAN, new=WATER, amount=0.1)).tolist() == [SUPPORTED]
    assert (support.seen == support.seen.T).all()


def test_the_event_rate_is_the_part_of_cells_where_one_shrank_and_the_other_grew(data):
    rate = gather_support(data).event_rate
    assert rate[CROPS, URBAN] == pytest.approx((data.predictors.change[..., URBAN] > 1e-6).mean())
    assert rate[URBAN, CROPS] == 0


def test_a_net_change_is_explained_by_known_conversions_where_they_suffice(data):
    events = np.zeros((4, 4), int)
    events[CROPS, URBAN] = events[FOREST, WATER] = 50
    support = replace(gather_support(data), events=events)
    before, after = np.full((2, 4), 0.25), np.array([[0.15, 0.05, 0.45, 0.35], [0.15, 0.25, 0.35, 0.25]])
    change = support.explain(np.zeros(2, int), np.arange(2), before, after)
    flows = {(cell, old, new): amount for cell, old, new, amount in zip(*change.conversions)}
    assert flows == pytest.approx({(0, CROPS, URBAN): 0.2, (0, FOREST, WATER): 0.1, (1, FOREST, URBAN): 0.1})
    np.testing.assert_allclose(change.only(support.levels(change) > 0).after, [after[0], before[1]], atol=1e-12)
