import numpy as np
import pytest
from climate_files import assert_close, seasonal, write_series
from helpers import write_raster

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.errors import UserError

RIPPLE = np.random.default_rng(0).uniform(-3, 3, (40, 40))
MASKED = np.indices(RIPPLE.shape)[1] < 15


def at(folder, name, values, latitude=50, **more):
    return write_raster(folder / name, values, crs="EPSG:4326", transform=(8, 0.01, 0, latitude, 0, -0.01), **more)


@pytest.mark.parametrize(
    ("name", "latitude", "middle"),
    [
        ("lst_2020-01.tif", 50, 24),
        ("lst_DJF_2020.tif", 50, 30),
        ("lst_2020-07-03.tif", -45, 38),
        ("lst_2020-11.tif", 45, 45),
        ("t2m_2020-04.tif", 50, 46),
        ("lst_annual_2020.tif", 52, 50),
        ("lst_2020-07.tif", 55, 64),
        ("t2m_2020-07.tif", 30, 62),
        ("temp_2020-06-15.tif", 64, 45),
        ("temp_2020-07-01.tif", 69.6, 44),
        ("lst_2020-05-05.tif", 60, 42),
        ("lst_2020-04-10.tif", 42, 48),
        ("lst_2020-10-10.tif", -46, 45),
    ],
)
def test_untagged_fahrenheit_is_refused(tmp_path, name, latitude, middle):
    path = at(tmp_path, name, middle + RIPPLE, latitude)
    with pytest.raises(UserError, match="UNITS to Fahrenheit"):
        seasonal(tmp_path, path)
    with pytest.raises(UserError, match="UNITS to Fahrenheit"):
        open_temperature(path, expected_kind="mean")
    assert_close(seasonal(tmp_path, path, units="F").values, (middle + RIPPLE - 32) / 1.8)


@pytest.mark.parametrize(
    ("name", "latitude", "middle"),
    [
        ("lst_2020-01.tif", -34, 45),
        ("lst_2020-01.tif", -50, 24),
        ("lst_2020-01.tif", 14, 44),
        ("lst_2020-01.tif", 33, 28),
        ("lst_2020-01.tif", 50, 11),
        ("lst_2020-02-15.tif", 51, 18),
        ("lst_2020-07-10.tif", 30, 62),
        ("lst_2020-07.tif", 68, 30),
        ("t2m_2020-07.tif", 30, 46),
        ("temp_2019_08.tif", 42, 48),
        ("lst_2024-08-28.tif", 52, 39),
        ("lst_2020-07-10.tif", 43, 64),
        ("lst_2020-04-15.tif", 25, 53),
    ],
)
def test_plausible_celsius_passes(tmp_path, name, latitude, middle):
    assert_close(seasonal(tmp_path, at(tmp_path, name, middle + RIPPLE, latitude)).values, middle + RIPPLE)


def test_a_unit_in_the_name_is_asked_about(tmp_path):
    path = at(tmp_path, "lst_degF_2020-07.tif", 50 + RIPPLE)
    with pytest.raises(UserError, match=r"suggests Fahrenheit\. Set UNITS"):
        seasonal(tmp_path, path)
    assert_close(seasonal(tmp_path, path, units="F").values, 10 + RIPPLE / 1.8)


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("tags", [{}, {"units": "degC"}])
def test_a_mask_of_zeros_beside_cool_values(tmp_path, decimals, tags):
    cool = np.round(4 + 3 * RIPPLE, decimals)
    cool[cool == 0] = 1
    result = seasonal(tmp_path, at(tmp_path, "lst_2020-04.tif", np.where(MASKED, 0, cool), metadata=tags))
    assert_close(result.values, np.where(MASKED, np.nan, cool))


@pytest.mark.parametrize(
    "values", [np.round(RIPPLE), np.round(RIPPLE, 1), np.trunc(3 * RIPPLE), np.round(RIPPLE / 5.8)]
)
def test_true_zeros_stay(tmp_path, values):
    assert_close(seasonal(tmp_path, at(tmp_path, "lst_2020-01.tif", values), units="C").values, values)


@pytest.mark.parametrize(
    "values", [RIPPLE / 3, 0.15 + RIPPLE / 30, np.where(MASKED, -9999, RIPPLE / 4), np.where(RIPPLE > 2.97, 1.6, 0.2)]
)
def test_an_index_is_no_temperature_unless_a_unit_says_so(tmp_path, values):
    path, expected = at(tmp_path, "a_2020-01-15.tif", values), np.where(values == -9999, np.nan, values)
    with pytest.raises(UserError, match=r"vegetation index.*UNITS"):
        seasonal(tmp_path, path, at(tmp_path, "b_2020-01-20.tif", RIPPLE))
    with pytest.raises(UserError, match=r"vegetation index.*UNITS"):
        open_temperature(path, expected_kind="mean")
    assert_close(open_temperature(path, "C", expected_kind="mean").read(), expected)
    assert_close(open_temperature(path, expected_kind="change").read(), expected)
    tagged = at(tmp_path, "c_2020-01-15.tif", values, metadata={"units": "degC"})
    assert_close(seasonal(tmp_path, tagged).values, expected)


def test_an_index_is_found_in_any_band_but_a_series_may_pass_through_zero(tmp_path):
    with pytest.raises(UserError, match="vegetation index"):
        open_temperature(at(tmp_path, "stack.tif", np.stack([20 + RIPPLE, RIPPLE / 4])), expected_kind="mean")
    months = np.arange(12.0)[:, None, None] + RIPPLE[:3, :4] / 4
    assert np.isfinite(seasonal(tmp_path, write_series(tmp_path / "a.nc", months, {"units": ""})).values).all()
    months[[1, 11]] += 20  # the cold maps that are left lie in other months
    with pytest.raises(UserError, match="vegetation index"):
        seasonal(tmp_path, write_series(tmp_path / "c.nc", np.roll(months, 4, 0), {"units": ""}))
    assert_close(seasonal(tmp_path, at(tmp_path, "lst_2020-01.tif", RIPPLE / 1.5)).values, RIPPLE / 1.5)


def test_a_scene_that_is_all_mask_adds_nothing(tmp_path):
    scenes = at(tmp_path, "lst_2020-07-01.tif", 25 + RIPPLE), at(tmp_path, "lst_2020-07-09.tif", np.zeros((40, 40)))
    assert_close(seasonal(tmp_path, *scenes).values, 25 + RIPPLE)


@pytest.mark.parametrize(
    ("celsius", "units", "scale", "offset", "dtype"),
    [
        (24 + RIPPLE, "C", 0.01, None, "u2"),
        (24 + RIPPLE, "C", 0.1, None, "i2"),
        (24 + RIPPLE, "C", 0.1, None, "f4"),
        (2 + 2 * RIPPLE, "C", 0.1, None, "i2"),
        (24 + RIPPLE, "C", 0.5, -40, "u1"),
        (24 + RIPPLE, "K", 0.01, 200, "u2"),
    ],
)
def test_scaled_numbers_need_their_scale(tmp_path, celsius, units, scale, offset, dtype):
    stored = np.round((celsius + 273.15 * (units == "K") - (offset or 0)) / scale).astype(dtype)
    path = at(tmp_path, "lst_2020-07.tif", stored)
    with pytest.raises(UserError, match="SCALE"):
        seasonal(tmp_path, path)
    assert_close(seasonal(tmp_path, path, units=units, scale=scale, offset=offset).values, celsius, scale * 0.51)
    assert_close(open_temperature(path, units, "", "mean", scale=scale, offset=offset).read(), celsius, scale * 0.51)
    # The prepared layer is in °C, and is not scaled again.
    assert_close(open_temperature(tmp_path / "result.tif", units, scale=scale).read(), celsius, scale * 0.51)


def test_scale_replaces_the_files_own_and_suits_every_file(tmp_path):
    path = write_series(tmp_path / "a.nc", np.full((12, 3, 4), 1200, "i2"), {"units": "degC", "scale_factor": 0.1})
    assert_close(seasonal(tmp_path, path, scale=0.01).values, 12)
    with pytest.raises(UserError, match="SCALE cannot be 0"):
        seasonal(tmp_path, path, scale=0)
    whole = at(tmp_path, "a_2020-07-01.tif", np.round(2400 + RIPPLE).astype("i2"))
    with pytest.raises(UserError, match="SCALE applies to every file"):
        seasonal(tmp_path, whole, at(tmp_path, "a_2020-07-02.tif", 24 + RIPPLE), units="C", scale=0.01)
