from dataclasses import replace

import numpy as np
import pytest
from helpers import altered
from known_model import LEVELS, SENSOR, KnownResponse
from planted import CROPS, FOREST, URBAN, WATER, grid, landscape, one_conversion, proportional, total, world

from lc_temperature_plugin.core.models.change import Change, Conversions
from lc_temperature_plugin.core.models.footprint import footprint_blur
from lc_temperature_plugin.core.models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED
from lc_temperature_plugin.core.models.support_gathering import gather_support
from lc_temperature_plugin.core.models.training import train

FARMLAND = (0.0, 1.0, 0.0, 0.0)
SHARP = np.zeros(2)


def first_support(data, blur=SHARP):
    return gather_support(data, blur)[0]


def changed(where):
    """Farmland on cells of 30 m, which turns wholly into forest `where` it says."""
    data = world(size=where.shape)
    change = (where[..., None] * (1, -1, 0, 0)).astype("f4")
    return replace(altered(data, shares=0 * change + np.float32(FARMLAND), change=change), grid=grid(where.shape, 30))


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
    assert first_support(data).levels(change).tolist() == [expected]


def test_two_small_conversions_in_one_cell_count_together(data):
    halves = Conversions(np.zeros(2, int), np.full(2, CROPS), np.full(2, URBAN), np.full(2, 0.2))
    change = Change(np.array([20]), np.array([20]), np.array([FARMLAND]), halves)
    assert first_support(data).levels(change).tolist() == [EXTRAPOLATED] * 2


def test_change_under_cloud_is_no_evidence(data):
    clouded = altered(
        data, temperature=np.where(data.predictors.change[..., URBAN] > 0, np.nan, data.observed.temperature)
    )
    assert first_support(clouded).known[CROPS].tolist() == [True, True, False, False]


def test_extrapolating_widens_the_interval(data):
    model = train(data).model
    (support,), any_amount = model.supports, np.ones((4, 4))
    unlimited = replace(support, distances=0 * support.distances, largest=any_amount, largest_change=any_amount[0])

    def widening(**options):
        change = one_conversion(before=FARMLAND, **options)
        return total(model, change)[1] / total(replace(model, supports=(unlimited,)), change)[1]

    assert widening(amount=0.15) == pytest.approx(1, abs=1e-3)
    assert widening(amount=1) > 1.05
    assert widening(amount=0.15, column=120) > 1.01


def test_one_date_supports_both_directions_between_neighbours():
    support = first_support(landscape(two_dates=False))
    assert support.levels(one_conversion(old=URBAN, new=WATER, amount=0.1)).tolist() == [SUPPORTED]
    assert (support.seen == support.seen.T).all()


def test_the_event_rate_is_the_part_of_cells_where_one_shrank_and_the_other_grew(data):
    rate = first_support(data).event_rate
    assert rate[CROPS, URBAN] == pytest.approx((data.predictors.change[..., URBAN] > 1e-6).mean())
    assert rate[URBAN, CROPS] == 0


def test_a_net_change_is_explained_by_known_conversions_where_they_suffice(data):
    events = np.zeros((4, 4), int)
    events[CROPS, URBAN] = events[FOREST, WATER] = 50
    support = replace(first_support(data), events=events)
    before, after = np.full((2, 4), 0.25), np.array([[0.15, 0.05, 0.45, 0.35], [0.15, 0.25, 0.35, 0.25]])
    change = support.explain(np.zeros(2, int), np.arange(2), before, after)
    flows = {(cell, old, new): amount for cell, old, new, amount in zip(*change.conversions)}
    assert flows == pytest.approx({(0, CROPS, URBAN): 0.2, (0, FOREST, WATER): 0.1, (1, FOREST, URBAN): 0.1})
    np.testing.assert_allclose(change.only(support.levels(change) > 0).after, [after[0], before[1]], atol=1e-12)


def test_each_period_has_its_own_evidence():
    data = landscape(periods=("DJF", "JJA"))
    temperature = data.observed.temperature.copy()
    temperature[0, data.predictors.change[..., URBAN] > 0] = np.nan
    model = train(altered(data, temperature=temperature), "Linear").model
    assert [support.levels(one_conversion(amount=0.1))[0] for support in model.supports] == [NO_EVIDENCE, SUPPORTED]
    assert np.argwhere(model.hidden[:, CROPS]).tolist() == [[0, URBAN]]


def test_the_footprint_is_the_sensors_or_the_products_or_the_usual_one():
    fine, plain = changed(np.zeros((20, 20), bool)), [KnownResponse(LEVELS)]
    assert footprint_blur(fine, [KnownResponse(LEVELS, sensor=SENSOR)]) == pytest.approx([0.5**0.5] * 2)
    assert 30 * footprint_blur(fine, plain) == pytest.approx([57, 57], abs=1)
    assert 30 * footprint_blur(altered(fine, footprint=70), plain) == pytest.approx([38, 38], abs=1)
    assert not footprint_blur(world(size=20), plain).any()


def test_scattered_trees_are_no_evidence_for_a_wood_but_woods_are():
    rows, columns = np.indices((120, 120))
    scattered, woods = (rows % 3 == 1) & (columns % 3 == 1), (rows % 60 < 30) & (columns % 60 < 30)
    wood, blur = one_conversion(new=FOREST, amount=1.0, before=FARMLAND), np.full(2, 2.0)
    thin = first_support(changed(scattered), blur)
    assert thin.largest[CROPS, FOREST] == pytest.approx(1 / 9, 0.1) and thin.levels(wood) == [EXTRAPOLATED]
    assert thin.levels(replace(wood, blurred=np.array([[0.04, -0.04, 0, 0]]))) == [SUPPORTED]  # one more tree
    assert first_support(changed(woods), blur).levels(wood) == [SUPPORTED]
    assert first_support(changed(scattered)).levels(wood) == [SUPPORTED]  # to a sensor that resolves each cell


def test_one_copse_gives_a_number_that_is_never_a_confident_zero():
    copse = np.zeros((60, 60), bool)
    copse[29:32, 29:32] = True
    support = replace(first_support(changed(copse), np.full(2, 2.0)), noise=1.0)
    wood = one_conversion(new=FOREST, amount=1.0, before=FARMLAND)
    assert support.levels(wood) == [EXTRAPOLATED] and support.extrapolation_error(wood, np.zeros(1)) > 3


def test_support_fades_smoothly_and_alike_in_every_direction():
    middle = np.hypot(*(np.indices((160, 160)) - 79.5)) < 8
    support, pair = first_support(changed(middle)), (np.full(79, CROPS), np.full(79, FOREST))
    along, slanted = (
        support.remoteness(*pair, *(79.5 + np.arange(79) * np.array([[np.sin(angle)], [np.cos(angle)]])))
        for angle in (0, np.pi / 4)
    )
    assert along[0] < 0.01 and along[-1] > 0.99 and 0 <= np.diff(along).min() <= np.diff(along).max() < 0.1
    assert slanted == pytest.approx(along, abs=0.05)
