"""The contract that all eight methods keep."""

from dataclasses import replace
from functools import cache

import numpy as np
import planted
import pytest
from helpers import altered
from planted import CROPS, FOREST, LEVELS, URBAN, WATER

from lc_temperature_plugin.core.errors import Cancelled
from lc_temperature_plugin.core.models.file import load_model, save_model
from lc_temperature_plugin.core.models.methods.contract import Options
from lc_temperature_plugin.core.models.methods.registry import METHODS
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.progress import Progress

QUICK = Options(settings={"trees": 12, "learning_rate": 0.4, "features_per_split": 0.7})
each_method = pytest.mark.parametrize("method", METHODS)
each_way = pytest.mark.parametrize("two_dates, remove_background", [(True, True), (True, False), (False, True)])


@cache
def trained(method, two_dates=True, remove_background=True):
    data = planted.world(two_dates, 32, background=0.5 * remove_background)
    return train(data, method, replace(QUICK, remove_background=remove_background))


def effect(result, source, target, amount):
    """The estimate of the mean effect."""
    return result.model.totals(planted.conversion(result.data, source, target, amount), 0).mean(1)


def test_the_order_of_the_methods_is_fixed():
    assert ", ".join(METHODS) == (
        "Local effects, Random forest, Histogram gradient boosting, Bagged trees, Decision tree, Linear, Lasso, "
        "Support vector"
    )


@each_method
@each_way
def test_planted_effects_are_found_within_their_bounds(method, two_dates, remove_background):
    result = trained(method, two_dates, remove_background)
    assert result.model.scores.has_skill and result.model.scores.skill > 0.7
    assert (result.fits[0].background is not None) == remove_background
    for target in FOREST, URBAN:
        truth, found = 0.2 * (LEVELS[target] - LEVELS[CROPS]), effect(result, CROPS, target, 0.2)
        assert found[0] == pytest.approx(truth, rel=0.3)
        assert abs(found[0] - truth) <= half_width(found) < abs(truth)


@each_method
@each_way
def test_no_change_is_exactly_zero(method, two_dates, remove_background):
    result = trained(method, two_dates, remove_background)
    for change in (
        planted.conversion(result.data, CROPS, URBAN, 0.0),
        planted.conversion(result.data, URBAN, URBAN, 0.1),
    ):
        assert not result.model.effect(change, result.data.grid.whole, 0).any()


@each_method
@pytest.mark.parametrize("two_dates", [True, False])
def test_contributions_add_up_and_spare_the_classes_that_stay(method, two_dates):
    result, world = trained(method, two_dates), planted.world(size=32)
    change = planted.observed_change(result.model, world)
    parts = result.model.contributions(change, world.grid.whole, 0)
    np.testing.assert_allclose(parts.sum(0), result.model.effect(change, world.grid.whole, 0)[0], atol=1e-5)
    assert not parts[WATER].any() and parts[URBAN].mean() > 0


@each_method
@each_way
def test_a_saved_model_gives_the_same_values_and_bounds(method, two_dates, remove_background, tmp_path):
    result = trained(method, two_dates, remove_background)
    save_model(result.model, tmp_path / "model.lctm")
    change = planted.conversion(result.data, CROPS, URBAN, 0.2)
    np.testing.assert_array_equal(load_model(tmp_path / "model.lctm").totals(change, 0), result.model.totals(change, 0))


@each_method
def test_amounts_beyond_the_data_are_marked_and_less_certain(method):
    result = trained(method)
    within = planted.conversion(result.data, CROPS, URBAN, 0.2)
    whole = np.eye(4)[[CROPS] * len(within)]
    beyond = replace(within, before=whole, conversions=within.conversions._replace(amount=np.ones(len(within))))
    support = result.model.supports[0].levels
    assert set(support(within)) == {SUPPORTED} and set(support(beyond)) == {EXTRAPOLATED}
    assert set(support(planted.conversion(result.data, CROPS, WATER, 0.2))) == {NO_EVIDENCE}
    found = result.model.totals(beyond, 0).mean(1)
    assert abs(found[0] - LEVELS[URBAN]) < half_width(found)
    assert half_width(found) > 5 * half_width(effect(result, CROPS, URBAN, 0.2))


@each_method
@pytest.mark.parametrize("remove_background", [True, False])
def test_a_covariate_is_allowed_for_and_not_needed_later(method, remove_background):
    data = planted.world(size=24, background=0)
    height = (
        500
        - 600 * data.predictors.change[..., URBAN]
        + np.random.default_rng(1).normal(0, 60, data.observed.known.shape)
    )
    data = altered(
        planted.with_temperature(data, data.observed.temperature - 0.0065 * height), covariates=height[..., None]
    )
    result = train(data, method, replace(QUICK, remove_background=remove_background))
    # Unadjusted, the lower ground of the new towns would triple their effect.
    assert effect(result, CROPS, URBAN, 0.2)[0] == pytest.approx(0.4, rel=0.3)


@each_method
def test_there_is_no_skill_where_there_is_no_effect(method):
    data = planted.world(size=24, levels=0, noise=0.2)
    data.observed.temperature[:, 3:9, 5:12] = np.nan
    result = train(data, method, QUICK)
    found = effect(result, CROPS, URBAN, 0.2)
    assert "no skill" in result.model.diagnostics.veto and abs(found[0]) < half_width(found)


@each_method
def test_a_seed_gives_the_same_model_twice(method):
    first = trained(method)
    second = train(first.data, method, QUICK)
    np.testing.assert_array_equal(effect(first, CROPS, URBAN, 0.2), effect(second, CROPS, URBAN, 0.2))
    assert first.model.scores.skill == second.model.scores.skill


@each_method
def test_training_can_be_cancelled(method):
    with pytest.raises(Cancelled):
        METHODS[method].fit(trained(method).data, trained(method).validation, QUICK, Progress(cancelled=lambda: True))
