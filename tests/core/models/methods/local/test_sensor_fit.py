"""Local effects fits through a sensor's blur and shift, and answers for the ground."""

from functools import cache

import numpy as np
import planted
import pytest
from helpers import altered
from planted import CROPS, LEVELS, URBAN, WATER, field, grid, one_conversion, total, with_temperature
from scipy import ndimage

from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.methods.local.kernel import Instrument, Kernel
from lc_temperature_plugin.core.models.training import train

SURFACE = "simulated daytime surface"


def seen(values, blur, shift):
    return ndimage.shift(ndimage.gaussian_filter(values, blur), shift, order=1, mode="reflect")


@pytest.mark.parametrize(("blur", "shift"), [(0, (0.6, 1.4)), (1.2, (0, 0)), (1, (-2, 3))])
@pytest.mark.parametrize("two_dates", [True, False])
def test_the_effect_stays_where_its_cause_is(blur, shift, two_dates):
    data = planted.landscape(size=96, two_dates=two_dates, noise=0.02, spillover=lambda each: seen(each, blur, shift))
    model = train(altered(data, quantity=SURFACE)).model
    effect = model.effect(one_conversion(), model.grid.whole, 0)[0]
    assert effect[30, 30] == pytest.approx(1, abs=0.12)
    assert effect[30, 30] > 0.75 * np.abs(effect).sum()
    assert model.responses[0].sensor.shift == pytest.approx(shift, abs=0.1)


@cache
def town(factor):
    """Whole parcels at 30 m under a sensor of 70 m, averaged over `factor` pixels a side."""
    random, side = np.random.default_rng(0), 240
    liking = np.stack([field(random, (side, side), 5) + bias for bias in (0, 0.5, 0.3, -1)], -1)
    shares = np.eye(4, dtype="f4")[liking.argmax(-1)]
    temperature = seen(25 + 3 * shares @ LEVELS + field(random, (side, side), 3), 70 / 30, (0, 1))
    temperature += field(random, (side, side), 40) + 0.02 * random.standard_normal((side, side))
    shape = (side // factor,) * 2
    shares, temperature = (
        values.reshape(shape[0], factor, shape[1], factor, -1).mean((1, 3)) for values in (shares, temperature)
    )
    data = altered(planted.landscape(size=shape, two_dates=False), quantity=SURFACE, grid=grid(shape, 30 * factor))
    data = altered(data, shares=shares, pixel=30)
    return train(with_temperature(data, temperature[..., 0])).model


def lake_effect(factor):
    rows, columns = np.indices((max(10 // factor, 1),) * 2).reshape(2, -1) + 100 // factor
    lake = Change.single(rows, columns, np.eye(4)[[URBAN] * len(rows)], URBAN, WATER, np.ones(len(rows)))
    return np.divide(total(town(factor).typical, lake), len(rows))


@pytest.mark.parametrize("factor", [1, 2, 5])
def test_a_whole_lake_is_as_cool_as_lakes_are_at_any_cell_size(factor):
    value, width = lake_effect(factor)
    assert abs(value + 12) < 1.2 < width < 3.6


def test_cells_that_hold_no_whole_lake_give_it_a_wide_interval():
    value, width = lake_effect(15)
    assert value < 0 and max(abs(value + 12), abs(value) / 2) < width


def test_with_small_cells_more_of_a_cool_class_always_cools_more():
    parts = (0.1, 0.25, 0.5, 0.75, 1)
    changes = (one_conversion(old=CROPS, new=WATER, amount=part, before=np.eye(4)[CROPS]) for part in parts)
    assert (np.diff([0] + [total(town(1).typical, change)[0] for change in changes]) < 0).all()


@pytest.mark.parametrize("quantity", [SURFACE, "simulated air", "simulated"])
@pytest.mark.parametrize("seed", range(2))
def test_weather_that_follows_land_cover_at_five_cells_is_no_dependable_effect(quantity, seed):
    data = planted.landscape(size=96, seed=seed, two_dates=False, levels=0 * LEVELS, background=0.3)
    followed = ndimage.gaussian_filter(data.predictors.shares[..., URBAN], 5)
    data = with_temperature(altered(data, quantity=quantity), data.observed.temperature + followed / followed.std())
    model = train(data).model
    value, width = total(model, one_conversion())
    assert abs(value) <= width
    assert abs(value) < 0.3


def test_a_shift_beyond_the_bound_is_not_said_to_be_allowed_for():
    data = planted.landscape(size=96, two_dates=False, spillover=lambda each: seen(each, 1.5, (0, 6)))
    diagnostics = train(altered(data, quantity=SURFACE)).model.diagnostics
    assert diagnostics.location_warnings or diagnostics.veto
    assert not diagnostics.register_notes


def test_no_wind_moves_a_surface_effect():
    def downwind(effect):
        return effect / 2 + seen(effect, 2, (0, 2)) / 2

    model = train(altered(planted.landscape(spillover=downwind), quantity=SURFACE)).model
    effect = model.effect(one_conversion(), model.grid.whole, 0)[0]
    assert ndimage.center_of_mass(effect) == pytest.approx((30, 30), abs=0.01)


def test_the_kernel_of_tiny_cells_is_no_larger_than_that_of_small_ones():
    data = altered(planted.landscape(), quantity=SURFACE)
    tiny, small = (Instrument.of(altered(data, grid=grid((64, 64), cell))) for cell in (0.5, 10))
    assert Kernel.of(tiny, tiny.prior[1]).radii == Kernel.of(small, small.prior[1]).radii
