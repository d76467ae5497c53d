"""The hottest fifth of the maps, as a band of its own."""

import numpy as np
import pytest
from climate_files import LON_LAT, PATTERN, write_netcdf
from helpers import read_raster, write_raster

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.climate.options import TemperatureOptions
from lc_temperature_plugin.core.climate.seasons import Selection, seasonal_temperature
from lc_temperature_plugin.core.progress import Progress

LAND = np.kron(np.random.default_rng(0).normal(0, 1, (8, 8)), np.ones((5, 5))) + np.linspace(-4, 4, 40)


def averaged(folder, files, **reading):
    warnings, path = [], folder / "mean.tif"
    options, progress = TemperatureOptions("C", **reading), Progress(warn=warnings.append)
    bands = seasonal_temperature(Selection(files), path, "7", options, progress, hottest=True)
    return dict(zip(bands, read_raster(path).values)), " ".join(warnings)


def scenes(folder, maps):
    return [
        write_raster(folder / f"lst_2020-07-{day:02}.tif", values.astype("f4"), 1000, nodata=np.nan)
        for day, values in enumerate(maps, 1)
    ]


def test_the_hottest_scenes_keep_their_own_weaker_contrast_whatever_their_gaps(tmp_path):
    levels = np.array([25, 26, 33, 24, 27, 31, 25, 26, 29.5, 24])
    maps = levels[:, None, None] + np.where(levels > 30, 0.8, 1)[:, None, None] * LAND
    maps[8, :, :30] = np.nan  # what is left of it is the warm side, and has the highest plain mean but one
    maps[2, :10] = np.nan
    bands, warnings = averaged(tmp_path, scenes(tmp_path, maps), quantity="daytime surface")
    assert list(bands) == ["Jul", "Hottest"] and "only 2 of 10 days" in warnings
    assert bands["Hottest"] == pytest.approx(32 + 0.8 * LAND, abs=0.05)
    usual, hottest = open_temperature(tmp_path / "mean.tif").contrast_errors
    assert hottest > 2 * usual > 0


def test_too_few_days_give_no_band(tmp_path):
    bands, warnings = averaged(tmp_path, scenes(tmp_path, [25 + day + LAND for day in range(5)]), quantity="surface")
    assert list(bands) == ["Jul"] and "at least 6 single days, and the data has 5" in warnings


def test_hourly_maps_count_by_whole_days_and_monthly_means_not_at_all(tmp_path):
    def series(name, days, values):
        time = ["time"], days, {"units": "days since 2001-07-01"}
        return [write_netcdf(tmp_path / name, {**LON_LAT, "time": time, "t2m": (["time", "lat", "lon"], values, {})})]

    days = np.arange(0, 25.3, 0.25)  # the last day has only its morning
    levels = np.random.default_rng(1).permutation(26).astype(float) / 2 + 10
    levels[-1] = 30
    values = (levels[days.astype(int)] - 6 * np.cos(2 * np.pi * days))[:, None, None] + PATTERN
    bands, warnings = averaged(tmp_path, series("hourly.nc", days, values))
    assert (
        bands["Hottest"] == pytest.approx(np.sort(levels[:-1])[-5:].mean() + PATTERN, abs=1e-3)
        and "few" not in warnings
    )
    bands, warnings = averaged(tmp_path, series("monthly.nc", 14 + 365.25 * np.arange(30), values[:30]))
    assert list(bands) == ["Jul"] and "no period Hottest" in warnings
