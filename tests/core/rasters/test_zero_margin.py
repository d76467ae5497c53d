"""Zeros that an export left around a raster, and zeros that are true."""

import numpy as np
import pytest
from scipy import ndimage

from lc_temperature_plugin.core.rasters.zero_margin import margin_of


def has_margin(valued):
    return margin_of(valued).any()


def woods(seed, side=300):
    return ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((side, side)), 3) > 0.02


@pytest.mark.parametrize("degrees", [2, 5, 30])
def test_a_turned_raster_has_one(degrees):
    assert has_margin(ndimage.rotate(woods(0), degrees, order=0))


def test_a_raster_clipped_to_an_outline_has_one():
    assert has_margin(woods(0) & (np.hypot(*(np.indices((300, 300)) - 149.5)) < 150))


@pytest.mark.parametrize("lobes", [3, 5, 8])
def test_so_has_one_clipped_to_a_winding_boundary(lobes):
    rows, columns = np.indices((300, 300)) - 149.5
    city = np.hypot(rows, columns) < 115 + 30 * np.cos(lobes * np.arctan2(rows, columns) + 0.5)
    sealed = city & (np.random.default_rng(0).random(city.shape) < 0.6)
    assert has_margin(sealed[ndimage.find_objects(1 * city)[0]])


def test_a_town_that_thins_out_towards_the_edges_of_a_crop_has_none():
    distance = np.hypot(*(np.indices((300, 300)) - 149.5)) / 150
    assert not has_margin(np.random.default_rng(0).random((300, 300)) < 1.5 * (1 - distance))


def test_woods_a_coast_and_a_lone_park_have_none():
    rows, columns = np.indices((300, 300))
    assert not any(has_margin(woods(seed)) for seed in range(20))
    assert not has_margin(woods(0) & (rows + columns > 200))
    assert not has_margin(np.hypot(rows - 150, columns - 150) < 100)
    assert not has_margin(rows == columns)
