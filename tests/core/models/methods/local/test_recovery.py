"""Local effects finds planted effects. By default, turning half a cell from crops to town adds 1 °C."""

import numpy as np
import planted
import pytest
from helpers import altered
from planted import CROPS, FOREST, LEVELS, URBAN, field, one_conversion, proportional, total, with_temperature
from scipy import ndimage

from lc_temperature_plugin.core.models.methods.contract import Options
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.reports.trust import judgement


def landscape(quantity="simulated", **options):
    return altered(planted.landscape(**options), quantity=quantity)


def assert_finds(model, expected=1.0, tolerance=0.1, **place):
    value, width = total(model, one_conversion(**place))
    assert value == pytest.approx(expected, abs=tolerance)
    assert abs(value - expected) <= 1.3 * width
    assert width < 0.35


@pytest.mark.parametrize("two_dates", [True, False])
def test_an_effect_under_weather(two_dates):
    model = train(landscape(two_dates=two_dates)).model
    assert_finds(model, tolerance=0.05)
    assert model.scores.has_skill
    assert not model.diagnostics.veto


def test_paired_simulations_with_the_background_kept():
    trained = train(landscape(background=0), options=Options(remove_background=False))
    assert_finds(trained.model, tolerance=0.05)
    assert trained.fits[0].background is None


@pytest.mark.parametrize("seed", range(3))
def test_weather_that_follows_the_change_is_not_taken_for_its_effect(seed):
    data = landscape(seed=seed, size=(96, 96), response=lambda shares: 0 * shares[..., 0])
    followed = ndimage.gaussian_filter(data.predictors.change[..., URBAN], 8)
    model = train(with_temperature(data, data.observed.temperature + 0.6 * followed / followed.std())).model
    assert_finds(model, expected=0, tolerance=0.08)
    assert "no skill" in model.diagnostics.veto


def test_opposite_signs_on_the_two_sides_of_a_front():
    rows, columns = np.indices((80, 80))
    sign = np.where(columns > 40 + 0.2 * (rows - 40), -1, 1)
    trained = train(landscape(size=(80, 80), response=lambda shares: sign * proportional(shares)))
    assert trained.fits[0].settings["fronts"] == 1
    assert_finds(trained.model, row=40, column=37)
    assert_finds(trained.model, expected=-1, row=40, column=44)


def test_a_gradual_change_of_sign():
    slope = np.linspace(1, -1, 64)
    model = train(landscape(response=lambda shares: slope * proportional(shares))).model
    for column in (8, 32, 55):
        assert_finds(model, expected=slope[column], column=column)


def test_a_response_that_saturates():
    def saturating(shares):
        return (1 - np.exp(-3 * shares)) @ LEVELS

    model = train(landscape(response=saturating)).model
    for amount in (0.1, 0.6):
        change = one_conversion(amount=amount)
        assert_finds(model, expected=(saturating(change.after) - saturating(change.before))[0], amount=amount)


@pytest.mark.parametrize("part", [0.5, 1])
def test_the_strength_reach_and_direction_of_the_spill_over_in_air(part):
    def downwind(effect):
        return (1 - part) * effect + part * ndimage.shift(ndimage.gaussian_filter(effect, 1.2), (-1, 2), mode="reflect")

    model = train(landscape("simulated air", size=(96, 96), spillover=downwind, noise=0.04)).model
    cause = np.zeros((96, 96))
    cause[30, 30] = 1
    effect = model.effect(one_conversion(), model.grid.whole, 0)[0]
    np.testing.assert_allclose(effect, downwind(cause), atol=0.025)
    assert model.responses[0].sensor is None
    assert any("km to one side" in sentence for sentence in judgement(model)[2]) == (part == 1)


def test_the_total_of_air_is_in_doubt_where_wide_spill_over_is_found():
    def wide(effect):
        return 0.6 * effect + 0.4 * ndimage.gaussian_filter(effect, 5)

    model = train(landscape("simulated air", size=128, spillover=wide)).model
    value, width = total(model, one_conversion())
    assert abs(value - 1) < width
    assert width > 0.3
    assert model.effect(one_conversion(), model.grid.whole, 0)[0, 30, 30] == pytest.approx(0.6, abs=0.03)


def test_classes_that_interact():
    def shaded(shares):
        return proportional(shares) - 4 * shares[..., URBAN] * shares[..., FOREST]

    model = train(landscape(two_dates=False, response=shaded, noise=0.04)).model
    for before in (0, 1, 0, 0), (0.5, 0.5, 0, 0):
        change = one_conversion(old=CROPS, new=URBAN, before=before)
        assert_finds(model, expected=(shaded(change.after) - shaded(change.before))[0], before=before)


def test_wild_values_gaps_and_sea():
    data, random = landscape(), np.random.default_rng(1)
    wild = random.random((64, 64)) < 0.04
    values = data.observed.temperature[0] + wild * random.uniform(-25, -4, wild.shape)
    values[field(random, wild.shape, 2) > 0.8] = values[:, :12] = np.nan
    shares, change = data.predictors.shares.copy(), data.predictors.change.copy()
    shares[:, :12] = change[:, :12] = np.nan
    trained = train(altered(with_temperature(data, values), shares=shares, change=change))
    assert_finds(trained.model, tolerance=0.06)
    assert trained.fits[0].settings["outliers left out"] == pytest.approx((wild & np.isfinite(values)).sum(), abs=5)
    assert trained.model.scores.skill > 0.7


def test_flicker_in_the_maps_does_not_weaken_the_effect():
    data, random = landscape(size=(96, 96), noise=0.04), np.random.default_rng(1)
    flicker = random.normal(0, 0.035, data.predictors.change.shape)
    trained = train(
        altered(data, change=(data.predictors.change + flicker - flicker.mean(-1, keepdims=True)).astype("f4"))
    )
    assert trained.fits[0].settings["smallest change believed (part of a cell)"] > 0
    assert total(trained.model, one_conversion())[0] == pytest.approx(1, abs=0.1)


def test_a_covariate_removes_its_confounding():
    data = landscape(two_dates=False)
    height = 300 * field(np.random.default_rng(1), (64, 64), 1) - 400 * data.predictors.shares[..., URBAN]
    data = with_temperature(data, data.observed.temperature - 0.0065 * height)
    assert total(train(data).model, one_conversion())[0] > 1.5
    assert_finds(train(altered(data, covariates=height[..., None].astype("f4"))).model)


def test_a_gradient_over_a_large_grid():
    slope = np.linspace(1.5, 0.5, 256)
    model = train(landscape(size=(256, 256), response=lambda shares: slope * proportional(shares))).model
    for column in (20, 230):
        assert_finds(model, expected=slope[column], tolerance=0.05, column=column)


def test_effects_that_vary_more_finely_than_the_patterns_of_a_large_grid():
    strength = 1 + 0.4 * field(np.random.default_rng(1), (300, 300), 10)
    model = train(landscape(size=(300, 300), response=lambda shares: strength * proportional(shares))).model
    places = [(row, column) for row in range(10, 300, 20) for column in range(10, 300, 20)]
    values, widths = np.transpose([total(model, one_conversion(*place)) for place in places])
    errors = values - strength[tuple(np.transpose(places))]
    assert errors.std() < 0.1
    assert np.mean(np.abs(errors) <= widths) > 0.85


def test_the_sea_in_coastal_cells_is_not_taken_for_an_effect_of_coastal_towns():
    data = landscape(two_dates=False)
    islands = field(np.random.default_rng(1), (64, 64), 2.5) + 1.5 - 2 * data.predictors.shares[..., URBAN]
    mapped = np.where(islands > 0.5, islands.clip(0, 1), 0).astype("f4")
    temperature = np.where(mapped > 0, data.observed.temperature - 8 * (1 - mapped), np.nan)
    coastal = altered(
        with_temperature(data, temperature), shares=np.where(mapped[..., None], data.predictors.shares, np.nan)
    )
    assert abs(total(train(coastal).model, one_conversion())[0] - 1) > 0.3
    assert_finds(train(altered(coastal, mapped=mapped)).model)
