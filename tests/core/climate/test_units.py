import numpy as np
import pytest
from climate_files import PATTERN, YEAR_OF_MAPS, assert_clean_year, assert_close, seasonal, seasons_of, write_series
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.errors import UserError

KELVIN, FAHRENHEIT = YEAR_OF_MAPS + 273.15, YEAR_OF_MAPS * 1.8 + 32
MODIS = np.round(KELVIN / 0.02).astype("u2")
LANDSAT = np.round((KELVIN - 149) / 0.00341802).astype("u2")
PACKED = np.round(YEAR_OF_MAPS * 100).astype("i2")
PACKING = {"units": "K", "scale_factor": 0.01, "add_offset": 273.15}


@pytest.mark.parametrize(
    ("values", "tag"),
    [
        *((KELVIN, tag) for tag in ("K", "Kelvin", "degK", "degrees_K", "")),
        *((YEAR_OF_MAPS, tag) for tag in ("Celsius", "degrees C", "°C", "deg_C", "degree_Celsius", "[C]", "")),
        *((FAHRENHEIT, tag) for tag in ("degF", "degrees Fahrenheit", "°F")),
    ],
)
def test_unit_tags(tmp_path, values, tag):
    result = seasonal(tmp_path, write_series(tmp_path / "a.nc", values, {"units": tag} if tag else {}))
    assert_clean_year(result)
    assert ("read as °C" in result.warnings) == (values is YEAR_OF_MAPS and not tag)


@pytest.mark.parametrize(
    ("values", "tags", "units"),
    [
        (KELVIN, {"units": "degC"}, "K"),
        (YEAR_OF_MAPS, {"units": "K"}, "C"),
        (YEAR_OF_MAPS, {"units": "mm"}, "C"),
        (FAHRENHEIT, {"units": "degC"}, "F"),
        (FAHRENHEIT, {"units": "K"}, "F"),
        (FAHRENHEIT, {}, "F"),
        (KELVIN, {"units": "degF"}, "K"),
        (MODIS, {}, "modis"),
        (MODIS, {"units": "K"}, "modis"),
        (MODIS.astype("f4"), {}, "modis"),
        (LANDSAT, {}, "landsat"),
    ],
)
def test_doubtful_values_are_refused_until_units_settles_them(tmp_path, values, tags, units):
    path = write_series(tmp_path / "a.nc", values, tags)
    with pytest.raises(UserError, match="UNITS"):
        seasonal(tmp_path, path)
    assert not (tmp_path / "result.tif").exists()
    assert_clean_year(seasonal(tmp_path, path, units=units), 0.011)


@pytest.mark.parametrize(
    ("values", "units"), [(KELVIN, "C"), (KELVIN, "landsat"), (KELVIN, "modis"), (LANDSAT, "modis")]
)
def test_a_wrong_choice_of_units_is_refused(tmp_path, values, units):
    with pytest.raises(UserError, match="UNITS"):
        seasonal(tmp_path, write_series(tmp_path / "a.nc", values, {}), units=units)


def test_tenths_of_a_degree_do_not_pass_for_kelvin(tmp_path):
    with pytest.raises(UserError, match="UNITS"):
        seasonal(tmp_path, write_raster(tmp_path / "a.tif", (270 + PATTERN * 4).astype("i2")))


def test_one_month_in_another_unit_is_refused(tmp_path):
    values = YEAR_OF_MAPS.copy()
    values[6] += 273.15
    with pytest.raises(UserError, match="not temperatures in °C"):
        seasonal(tmp_path, write_series(tmp_path / "a.nc", values))


def test_raw_numbers_are_not_scaled_twice(tmp_path):
    path = write_series(tmp_path / "a.nc", MODIS, {"units": "K", "scale_factor": 0.02})
    for units in "", "modis", "K":
        assert_clean_year(seasonal(tmp_path, path, units=units), 0.011)


def test_unsigned_numbers_in_a_signed_type(tmp_path):
    tags = {"units": "K", "scale_factor": 0.00341802, "add_offset": 149.0, "_Unsigned": "true"}
    tags["valid_range"] = np.array([1, -2], "i2")
    path = write_series(tmp_path / "a.nc", LANDSAT.view("i2"), tags, options=["FORMAT=NC"])
    assert_clean_year(seasonal(tmp_path, path))


@pytest.mark.parametrize(
    ("values", "tags", "missing"),
    [
        (PACKED, PACKING | {"_FillValue": 1234}, 1234),
        (PACKED, PACKING | {"_FillValue": -32767, "missing_value": np.int16(1234)}, 1234),
        (PACKED, PACKING | {"missing_value": np.array([1234, 1235], "i2")}, 1235),
        (PACKED, PACKING | {"valid_range": np.array([-1000, 3000], "i2")}, 3001),
        (PACKED, PACKING | {"valid_range": [250.0, 303.0]}, 3001),
        (PACKED, PACKING | {"valid_min": np.int16(-1000)}, -1001),
        (PACKED * 10, PACKING | {"scale_factor": 0.001}, -32767),
        (YEAR_OF_MAPS.astype("f4"), {"units": "degC", "missing_value": -77.7}, -77.7),
        (YEAR_OF_MAPS, {"units": "degC", "valid_max": 40.0}, 41),
        (YEAR_OF_MAPS.astype("f4"), {"units": "degC", "_FillValue": -1e38, "missing_value": 1e34}, 1e34),
        (YEAR_OF_MAPS, {"units": "degC"}, np.nan),
        (YEAR_OF_MAPS, {"units": "degC"}, np.inf),
        (YEAR_OF_MAPS, {"units": "degC"}, -99.9),
        (YEAR_OF_MAPS, {}, -9999),
        (KELVIN, {}, 0),
        (KELVIN, {"units": "K", "valid_min": 7500, "valid_max": 65535}, 9.97e36),
    ],
)
def test_missing_values(tmp_path, values, tags, missing):
    values, expected = np.repeat(values, 5, 0), seasons_of()
    values[:, :2] = missing  # the sea: most of the map
    values[::2, 2, 0] = missing  # gaps that other days fill
    values[30:35, 2, 1] = missing  # all of July
    expected[:, :2] = expected[[0, 3], 2, 1] = np.nan
    days = (np.arange(12)[:, None] * 30 + np.arange(10, 15)).ravel()
    path = write_series(tmp_path / "a.nc", values, tags, time=(["time"], days, {"units": "days since 2001-01-01"}))
    assert_close(seasonal(tmp_path, path).values, expected)


def test_bands_with_scales_of_their_own_and_a_mask(tmp_path):
    offsets = np.array([280.0, 285, 290])
    stored = np.round((KELVIN[5:8] - offsets[:, None, None]) * 100).astype("i2")
    path = write_raster(tmp_path / "a.tif", stored, names=["2001-06", "2001-07", "2001-08"])
    dataset = gdal.Open(path, gdal.GA_Update)
    for number, offset in enumerate(offsets, 1):
        dataset.GetRasterBand(number).SetScale(0.01)
        dataset.GetRasterBand(number).SetOffset(offset)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.where(PATTERN > 1, 255, 0).astype("u1"))
    del dataset
    assert_close(seasonal(tmp_path, path).bands["JJA"], np.where(PATTERN > 1, seasons_of()[3], np.nan))


def test_zero_is_a_fill_only_far_from_the_other_values(tmp_path):
    summer = np.where(PATTERN < 1, 0, 30 + PATTERN)
    assert_close(seasonal(tmp_path, write_raster(tmp_path / "a.tif", summer)).values, np.where(summer, summer, np.nan))
    winter = np.where(PATTERN < 1, 0, PATTERN - 2.6)
    assert_close(seasonal(tmp_path, write_raster(tmp_path / "b.tif", winter)).values, winter)


def test_a_file_with_no_valid_value_is_refused(tmp_path):
    with pytest.raises(UserError, match="no valid temperature"):
        seasonal(tmp_path, write_series(tmp_path / "a.nc", YEAR_OF_MAPS * np.nan))
