"""What must hold for Local effects on any data."""

from functools import cache

import numpy as np
import pytest
from helpers import altered
from planted import (
    CROPS,
    FOREST,
    LEVELS,
    URBAN,
    field,
    landscape,
    one_conversion,
    proportional,
    total,
    with_temperature,
)
from refits import refitted_skill
from scipy import ndimage

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.receivers import Receivers
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.grid import Window

seeds = pytest.mark.parametrize("seed", range(3))


@cache
def world(seed):
    data = landscape(
        seed=seed,
        two_dates=seed != 1,
        response=lambda shares: shares**0.8 @ LEVELS,
        spillover=lambda effect: 0.6 * effect + 0.4 * ndimage.gaussian_filter(effect, 1.3),
    )
    return data, train(data).model


def scattered(data, seed, old=CROPS, new=URBAN):
    random = np.random.default_rng(seed)
    rows, columns = np.nonzero(random.random(data.observed.known.shape) < 0.1)
    before = data.predictors.shares[rows, columns].astype("f8")
    return Change.single(rows, columns, before, old, new, before[:, old] * random.random(len(rows)))


def effect(model, change):
    return model.effect(change, model.grid.whole, 0)


@seeds
def test_no_change_is_exactly_zero(seed):
    data, model = world(seed)
    assert not effect(model, scattered(data, seed, CROPS, CROPS)).any()


@seeds
@pytest.mark.parametrize("window", [Window(0, 0, 25, 40), Window(17, 23, 9, 4)])
def test_an_areas_sum_is_that_of_the_maps_with_all_its_errors(seed, window):
    data, model = world(seed)
    change, weights = scattered(data, seed), np.random.default_rng(seed).random((3, *window[2:])) ** 4
    effects = model.cell_effects(change, 0, True)
    expected = np.tensordot(model.landed(effects, change, window, 0, True), weights, [(1, 2), (1, 2)])
    found = Receivers(model.responses[0].kernel, weights, window).sums(effects, change)
    np.testing.assert_allclose(found[0], expected[0], 1e-4)
    np.testing.assert_allclose(found[1:], expected[1:], atol=2e-3 * np.abs(expected[1:]).max())


@seeds
def test_undoing_a_conversion_reverses_its_effect(seed):
    data, model = world(seed)
    forth = scattered(data, seed)
    back = Change.single(forth.rows, forth.columns, forth.after, URBAN, CROPS, forth.conversions.amount)
    assert effect(model, forth)[0].max() > 0.5
    np.testing.assert_allclose(effect(model, back)[0], -effect(model, forth)[0], atol=1e-5)


@seeds
def test_the_parts_of_a_change_add_up_to_it_with_their_errors(seed):
    data, model = world(seed)
    change = scattered(data, seed)
    west = change.columns < 30
    parts = effect(model, change.only(west)) + effect(model, change.only(~west))
    np.testing.assert_allclose(parts[0], effect(model, change)[0], atol=1e-5)
    np.testing.assert_allclose(half_width(parts), half_width(effect(model, change)), atol=2e-3)


@seeds
def test_renumbering_the_classes_changes_nothing(seed):
    data, model = world(seed)
    order = np.array([2, 3, 1, 0])
    renumbered = altered(
        data,
        legend=Legend.of([(10 * code, data.legend.names[old], "") for code, old in enumerate(order)]),
        shares=data.predictors.shares[..., order],
        change=None if data.predictors.change is None else data.predictors.change[..., order],
    )
    change, place = scattered(data, seed), np.argsort(order)
    amount = change.conversions.amount
    same = Change.single(change.rows, change.columns, change.before[:, order], place[CROPS], place[URBAN], amount)
    first, second = effect(model, change), effect(train(renumbered).model, same)
    np.testing.assert_allclose(second[0], first[0], atol=1e-3)
    np.testing.assert_allclose(half_width(second), half_width(first), atol=2e-3)


@seeds
def test_adding_a_constant_to_the_temperatures_changes_nothing(seed):
    data, model = world(seed)
    warmer = train(with_temperature(data, data.observed.temperature + 7)).model
    change = scattered(data, seed)
    np.testing.assert_allclose(effect(warmer, change), effect(model, change), atol=1e-3)
    assert warmer.scores.skill == pytest.approx(model.scores.skill, abs=1e-4)


@seeds
def test_a_seed_gives_the_same_model_twice(seed):
    data, model = world(seed)
    again = train(data).model.responses[0].arrays()
    for name, values in model.responses[0].arrays().items():
        np.testing.assert_array_equal(again[name], values)


def test_a_total_is_the_sum_of_the_map_and_weights_count_where_the_effect_lands():
    _, model = world(0)
    weights = np.random.default_rng(0).random((64, 64))
    landed = effect(model, one_conversion())
    assert total(model, one_conversion())[0] == pytest.approx(landed[0].sum(), abs=1e-5)
    # A total also allows for faint spill-over beyond the map's edge.
    assert total(model, one_conversion())[1] >= half_width(landed.sum((1, 2)))
    weighted = model.totals(one_conversion(), 0, (weights, model.grid.whole))[:, 0]
    np.testing.assert_allclose(weighted, (landed * weights).sum((1, 2)), atol=1e-5)
    assert landed[0, 30, 32] > 0
    assert not landed[:, :, 45:].any()


def test_errors_of_neighbouring_cells_do_not_average_out():
    _, model = world(0)
    rows, columns = np.indices((5, 5)).reshape(2, -1) + 28
    block = Change.single(rows, columns, np.tile((0.1, 0.7, 0.1, 0.1), (25, 1)), CROPS, FOREST, np.full(25, 0.5))
    assert total(model, block)[1] > 20 * total(model, one_conversion(new=FOREST))[1]


@pytest.mark.parametrize("shape", [(10, 10), (1, 300), (200, 3), (23, 23)])
@pytest.mark.parametrize("two_dates", [True, False])
def test_small_and_narrow_grids_give_honest_answers(shape, two_dates):
    value, width = total(train(landscape(size=shape, two_dates=two_dates)).model, one_conversion(0, 0))
    assert abs(value - 1) / 1.3 <= width < 2


def test_temperatures_without_noise_give_the_exact_effect():
    value, width = total(train(landscape(noise=0, background=0)).model, one_conversion())
    assert value == pytest.approx(1, abs=5e-3)
    assert width < 0.05


def test_a_constant_temperature_gives_no_effect_and_no_skill():
    model = train(with_temperature(landscape(), np.full((64, 64), 0.4))).model
    assert total(model, one_conversion())[0] == pytest.approx(0, abs=1e-6)
    assert "no skill" in model.diagnostics.veto


def test_land_that_never_changed_is_refused():
    data = landscape()
    with pytest.raises(UserError, match="nothing to learn"):
        train(altered(data, change=0 * data.predictors.change))


def test_a_fold_is_predicted_without_its_own_temperatures():
    data = landscape()
    first = train(data)
    fold = first.validation.folds == 0
    # In that fold alone, the effect is three times as strong.
    stronger = data.observed.temperature + 2 * fold * proportional(data.predictors.change)
    second = train(with_temperature(data, stronger))
    ratio = second.fits[0].held_out[fold].std() / first.fits[0].held_out[fold].std()
    assert second.fits[0].held_out[~fold].std() > 1.1 * first.fits[0].held_out[~fold].std()
    assert ratio == pytest.approx(1, abs=0.1)


def test_training_reports_progress_and_can_be_cancelled():
    seen = []
    with pytest.raises(Cancelled):
        train(landscape(periods=("DJF", "MAM", "JJA")), progress=Progress(seen.append, lambda: len(seen) > 1))
    assert seen == sorted(seen)
    assert 0 < seen[-1] < 0.9


@pytest.mark.parametrize("front", [False, True])
def test_the_skill_is_that_of_true_refits(front):
    side = np.where(np.indices((64, 64)).sum(0) > 70, -1 if front else 1, 1)[..., None]
    trained = train(landscape(levels=side * LEVELS))
    assert trained.model.provenance["settings"][0]["fronts"] == front
    assert trained.model.scores.skill == pytest.approx(refitted_skill(trained), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_grid_is_scored_by_refits_and_never_passes_without_a_warning(seed):
    trained = train(landscape(size=12, seed=seed, two_dates=False))
    assert trained.model.scores.skill == pytest.approx(refitted_skill(trained), abs=1e-4)
    assert "It learned from only" in " ".join(trained.model.diagnostics.sample_warnings)


def test_weather_is_not_taken_for_spillover():
    worlds = (landscape(size=48, seed=seed, two_dates=False, noise=0.2, background=0) for seed in range(6))
    totals = []
    for seed, data in enumerate(worlds):
        weather = field(np.random.default_rng(seed), (48, 48), 4)
        data = with_temperature(altered(data, quantity="simulated"), data.observed.temperature + 0.4 * weather)
        totals.append(total(train(data).model, one_conversion())[0])
    assert np.mean(totals) == pytest.approx(1, abs=0.05)
