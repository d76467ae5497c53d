from pathlib import Path

import numpy as np
import pytest
from climate_files import PATTERN, SEASON_MONTHS, YEAR_OF_MAPS, assert_close, seasons_of, write_series
from helpers import write_raster

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import Window

FORMAT_1 = Path(__file__).parent / "data" / "format_1.tif"


def test_a_layer_of_the_first_format():
    layer = open_temperature(FORMAT_1, expected_kind="mean")
    assert (layer.periods, layer.kind, layer.quantity) == (tuple(SEASON_MONTHS), "mean", "air")
    assert_close(layer.read(), seasons_of())
    assert_close(layer.read(Window(-1, 3, 2, 2))[0], [[np.nan, np.nan], [seasons_of()[0, 0, 3], np.nan]])
    assert_close(open_temperature(FORMAT_1, units="landsat").read(), seasons_of())


def test_other_layers_of_ours_are_refused(tmp_path):
    for tags, cause in (
        ({"LCTEMP_FORMAT": "2", "KIND": "mean"}, "newer release"),
        ({"LCTEMP_FORMAT": "1"}, "land cover or effect"),
        ({"KIND": "effect"}, "land cover or effect"),
    ):
        with pytest.raises(UserError, match=cause):
            open_temperature(write_raster(tmp_path / "a.tif", PATTERN, metadata=tags))


@pytest.mark.parametrize("names", [["ST_B10", "QA_PIXEL"], ["LST", "NDVI"]])
def test_bands_that_may_be_no_periods_are_asked_about(tmp_path, names):
    path = write_raster(tmp_path / "a.tif", YEAR_OF_MAPS[:2], names=names)
    with pytest.raises(UserError, match="Set VARIABLE"):
        open_temperature(path)
    assert open_temperature(path, variable=names[0]).periods == (names[0],)
    assert open_temperature(path, variable="all").periods == tuple(names)


def test_each_band_of_a_plain_raster_is_a_period(tmp_path):
    path = write_raster(tmp_path / "a.tif", YEAR_OF_MAPS[:4], names=["Été", "été", "", "JJA 2019"])
    layer = open_temperature(path, quantity="air")
    assert (layer.periods, layer.kind, layer.quantity) == (("Été", "été_2", "Band3", "JJA 2019"), None, "air")
    assert_close(layer.read(), YEAR_OF_MAPS[:4])


@pytest.mark.parametrize(
    ("values", "units", "kind", "celsius"),
    [
        (PATTERN + 293.15, "", "mean", PATTERN + 20),
        (PATTERN * 1.8 + 68, "F", "mean", PATTERN + 20),
        (PATTERN, "", "mean", PATTERN),
        (PATTERN, "", "change", PATTERN),
        (PATTERN, "K", "change", PATTERN),
        (PATTERN * 1.8, "F", "change", PATTERN),
        (PATTERN + 20, "C", "change", PATTERN + 20),
        (PATTERN * 0, "", "change", PATTERN * 0),
    ],
)
def test_differences_convert_without_the_offset(tmp_path, values, units, kind, celsius):
    assert_close(open_temperature(write_raster(tmp_path / "a.tif", values), units, "", kind).read(), celsius)


@pytest.mark.parametrize(
    ("values", "tags", "kind", "remedy"),
    [
        (PATTERN, {"KIND": "mean"}, "change", "temperaturechange"),
        (PATTERN, {"KIND": "change"}, "mean", "seasonaltemperature"),
        (PATTERN + 290, {}, "change", "temperaturechange"),
        (PATTERN + 25, {}, "change", "temperaturechange"),
        (PATTERN, {"units": "K"}, "mean", "seasonaltemperature"),
        (PATTERN + 25, {"units": "K"}, "mean", "UNITS"),
        (PATTERN + 290, {"units": "degC"}, "mean", "UNITS"),
        (PATTERN + 44_000, {}, "mean", "UNITS"),
        (PATTERN, {"units": "mm"}, "change", "not a temperature"),
    ],
)
def test_the_wrong_kind_or_unit_is_refused(tmp_path, values, tags, kind, remedy):
    with pytest.raises(UserError, match=remedy):
        open_temperature(write_raster(tmp_path / "a.tif", values, metadata=tags), expected_kind=kind)


@pytest.mark.parametrize(("kind", "middle"), [("mean", 15), ("mean", 288.15), ("change", 0.5)])
def test_a_few_wild_values_pass_the_checks(tmp_path, kind, middle):
    generator = np.random.default_rng(0)
    values = generator.normal(middle, 1, (2, 60, 60))
    wild = generator.random(values.shape) < 0.06
    values[wild] += generator.normal(0, 200, wild.sum())
    found = open_temperature(write_raster(tmp_path / "a.tif", values), expected_kind=kind).read()
    assert_close(found[~wild], values[~wild] - 273.15 * (middle > 200))
    assert np.nanmax(np.abs(found)) <= 95


def test_a_time_series_is_refused(tmp_path):
    for path in (
        write_series(tmp_path / "a.nc"),
        write_raster(tmp_path / "a.tif", YEAR_OF_MAPS[:2], names=["2001-01-01", "2001-01-09"]),
        write_raster(tmp_path / "b.tif", np.zeros((46, 2, 2))),
    ):
        with pytest.raises(UserError, match=r"time series.*seasonaltemperature"):
            open_temperature(path)
