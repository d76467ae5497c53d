"""Simulated scenes of 30 m: a town's pattern, each day's level, strength and noise, and clouds that nothing marks."""

import datetime
import re

import numpy as np
import pytest
from climate_files import assert_close, seasonal, write_series
from helpers import LEFT, TOP, read_raster, write_raster
from scipy import ndimage

from lc_temperature_plugin.core.climate import screening
from lc_temperature_plugin.core.climate.options import TemperatureOptions
from lc_temperature_plugin.core.climate.seasons import Selection, screen_series, temperature_change
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import Window

SHAPE = 300, 320
ROWS, COLUMNS = np.indices(SHAPE)
LEVELS = np.array([30, 26, 38, 29, 31, 25, 33, 28.0])
GAINS = np.array([1, 0.8, 1.3, 1, 1.1, 0.7, 1.2, 0.9])
JULY = [datetime.date(2010 + n, 7, 3 + 3 * n) for n in range(8)]


def field(seed, sigma):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), sigma)
    return (values - values.mean()) / values.std()


def disc(row, column, radius):
    """1 inside, with a soft rim."""
    return np.clip((radius - np.hypot(ROWS - row, COLUMNS - column)) / 4, 0, 1)


@pytest.fixture
def days():
    noise = [0.5 * field(seed, 3) for seed in range(1, 9)]
    return LEVELS[:, None, None] + GAINS[:, None, None] * (2 * field(0, 4) + field(20, 15)) + noise


def write(folder, maps, dates=JULY, name="lst", pixel=30):
    return [write_raster(folder / f"{name}_{date}.tif", each, pixel=pixel) for date, each in zip(dates, maps)]


def mean(folder, maps, *arguments, months="", **more):
    return seasonal(folder, *write(folder, maps, *arguments, **more), units="C", months=months)


def assert_untouched(result, maps):
    assert "CLOUDS_LEFT_OUT" not in result.metadata and "unmarked" not in result.warnings
    assert_close(result.values, maps.mean(0))


def pattern_error(values, maps):
    return np.abs((error := values[0] - maps.mean(0)) - np.median(error)).max()


@pytest.mark.parametrize("count", [5, 8])
def test_a_cloud_is_left_out_and_named(tmp_path, days, count):
    cloudy = days[:count].copy()
    cloudy[3] -= 15 * disc(80, 90, 30)
    result = mean(tmp_path, cloudy)
    assert pattern_error(result.values, days[:count]) < 0.5 < 15 / count
    assert re.fullmatch(r"2013-07-12 \([3-6]%\)", result.metadata["CLOUDS_LEFT_OUT"])  # 3% and a margin
    assert f"1 of {count} scenes" in result.warnings and "2013-07-12" in result.warnings


def test_blocks_do_not_move_the_clouds(tmp_path, days, monkeypatch):
    days[3] -= 15 * disc(250, 250, 30)
    whole = mean(tmp_path, days).values
    monkeypatch.setattr(screening, "BLOCK_CELLS", 37 * SHAPE[1])
    monkeypatch.setattr(screening, "_KEPT_VALUES", 0)
    assert_close(mean(tmp_path, days).values, whole)


@pytest.mark.parametrize("part", [0.4, 0.7, 1])
def test_a_scene_that_is_mostly_cloud_is_left_out_whole(tmp_path, days, part):
    days[5] = np.where(part * SHAPE[1] > COLUMNS, -20 + field(30, 20), days[5])
    result = mean(tmp_path, days)
    assert result.metadata["CLOUDS_LEFT_OUT"] == "2015-07-18 (100%)"
    assert_close(result.values, np.delete(days, 5, 0).mean(0))


def test_thick_clouds_are_found_though_every_scene_has_some(tmp_path, days):
    cloudy = np.array([np.where(field(40 + n, 20) > 1.3, -25, day) for n, day in enumerate(days)])
    result = mean(tmp_path, cloudy)
    assert np.nanstd(result.values[0] - days.mean(0)) < 0.3 and np.isnan(result.values).mean() < 0.01


def test_cloud_that_all_scenes_share_is_refused(tmp_path, days):
    with pytest.raises(UserError, match="too cold to be ground"):
        mean(tmp_path, np.where(COLUMNS < 100, -40 + field(30, 20), days))


def test_other_months_stand_in_under_the_cloud_of_a_months_only_scene(tmp_path, days):
    cloudy, dates = days.copy(), [*JULY[:3], datetime.date(2013, 9, 5), *JULY[4:]]
    cloudy[3] -= 15 * disc(80, 90, 30)
    result = mean(tmp_path, cloudy, dates, months="6-9")
    assert result.names == ["Jul+Sep"]
    assert pattern_error(result.values, np.array([days[3], np.delete(days, 3, 0).mean(0)])) < 1.2


def test_clear_scenes_keep_their_plain_mean(tmp_path, days):
    assert_untouched(mean(tmp_path, days), days)


@pytest.mark.parametrize(("first", "step"), [(2, 8), (4, 8), (4, -8), (6, -8)])
def test_a_change_of_the_land_is_no_cloud(tmp_path, days, first, step):
    days[first:] += step * disc(80, 90, 30)
    assert_untouched(mean(tmp_path, days), days)


@pytest.mark.parametrize("radius", [20, 150, 220])
def test_neither_water_on_a_hot_day_nor_land_on_a_cool_one_is_cloud(tmp_path, days, radius):
    days += (25 + 0.1 * (LEVELS[:, None, None] - 30) - days) * disc(80, 90, radius)
    assert_untouched(mean(tmp_path, days), days)


def test_snow_is_no_cloud(tmp_path, days):
    days -= 24
    days[1] = -4 + 0.3 * field(30, 20)
    days[3] -= (days[3] + 2) * disc(80, 90, 60)
    assert_untouched(mean(tmp_path, days, [date.replace(month=2) for date in JULY]), days)


@pytest.mark.parametrize(
    ("count", "name", "pixel"), [(4, "lst", 30), (8, "tas", 30), (8, "lst", 1000), (8, "MOD11A1_LST_Day", 30)]
)
def test_few_scenes_air_and_coarse_sensors_are_not_searched(tmp_path, days, count, name, pixel):
    days[3] -= 15 * disc(80, 90, 30)
    assert_untouched(mean(tmp_path, days[:count], name=name, pixel=pixel), days[:count])


def test_a_fine_models_hours_are_not_searched(tmp_path, days):
    days[3] -= 15 * disc(80, 90, 30)
    axes = {name: ([name], 50 - np.arange(size) / 3000, {}) for name, size in zip(("lat", "lon"), SHAPE)}
    time = ["time"], np.arange(8), {"units": "hours since 2019-07-01 09:00"}
    result = seasonal(tmp_path, write_series(tmp_path / "a.nc", days, time=time, name="tskin", **axes))
    assert_untouched(result, days[..., ::-1])


def test_each_date_of_a_change_is_searched(tmp_path, days):
    later = days + 2 - 6 * disc(200, 200, 30)
    cloudy = later.copy()
    cloudy[0] -= 15 * disc(80, 90, 30)
    sides = write(tmp_path, days), write(tmp_path, cloudy, [date.replace(year=date.year + 10) for date in JULY])
    temperature_change(*map(Selection, sides), tmp_path / "change.tif")
    result = read_raster(tmp_path / "change.tif")
    assert pattern_error(result.values, later - days) < 0.5
    assert result.metadata["AFTER_CLOUDS_LEFT_OUT"].startswith("2020-07-03")
    assert "BEFORE_CLOUDS_LEFT_OUT" not in result.metadata


def test_a_series_yields_its_screened_scenes_by_date(tmp_path, days):
    days[3] -= 15 * disc(80, 90, 30)
    days[5] -= 20 * (COLUMNS < 150)
    files = write(tmp_path, days[:7] + 273.15)[::-1]
    for left, tile in (0, days[7, :, :200]), (200, days[7, :, 200:]):
        path, transform = tmp_path / f"{'ab'[left > 0]}_{JULY[7]}.tif", (LEFT + 30 * left, 30, 0, TOP, 0, -30)
        files.append(write_raster(path, tile + 273.15, transform=transform))
    series = screen_series(Selection(files), reading=TemperatureOptions(units="K"))
    scenes, kept = list(series.scenes()), [0, 1, 2, 3, 4, 6, 7]
    assert [scene.step.date_text for scene in scenes] == [str(JULY[n]) for n in kept]
    maps = np.array([scene.celsius for scene in scenes])
    assert np.isnan(maps[3][disc(80, 90, 30) > 0]).all() and np.isnan(maps).mean() < 0.01
    assert_close(maps[np.isfinite(maps)], days[kept][np.isfinite(maps)])
    window = Window(60, 70, 50, 160)
    np.testing.assert_array_equal([scene.celsius for scene in series.scenes(window)], maps[:, 60:110, 70:230])
