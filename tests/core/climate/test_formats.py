"""Each way of saving the same simulated year gives the same seasons."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from climate_files import (
    LON_LAT,
    MID_MONTHS,
    MONTH_DAYS,
    MONTH_STARTS,
    PATTERN,
    YEAR_OF_MAPS,
    assert_clean_year,
    assert_close,
    seasonal,
    seasons_of,
    write_netcdf,
    write_series,
)
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.errors import UserError

DATA = Path(__file__).parent / "data"
CELSIUS = {"units": "degC"}
MONTHS = range(1, 13)


@pytest.mark.parametrize("layout", [{"options": ["FORMAT=NC"]}, {}, {"chunks": (5, 2, 2)}])
def test_netcdf_as_a_path_or_a_uri(tmp_path, layout):
    path = write_series(tmp_path / "a b ü.nc", **layout)
    for source in path, f'NETCDF:"{path}":tas':
        result = seasonal(tmp_path, source)
        assert_clean_year(result)
        assert result.transform == (9.5, 1, 0, 52.5, 0, -1)
        assert (result.metadata["KIND"], result.metadata["QUANTITY"], result.warnings) == ("mean", "air", "")


def test_the_temperature_is_found_among_other_variables(tmp_path):
    def other(add, **tags):
        return ["time", "lat", "lon"], YEAR_OF_MAPS + add, tags

    others = {"tp": other(9, units="m"), "d2m": other(-4, units="degC", long_name="2 metre dewpoint temperature")}
    assert_clean_year(seasonal(tmp_path, write_series(tmp_path / "a.nc", name="t2m", **others)))
    path = write_series(tmp_path / "b.nc", name="t2m", skt=other(3, units="degC"), **others)
    with pytest.raises(UserError, match="Set VARIABLE to one of: t2m, skt"):
        seasonal(tmp_path, path)
    result = seasonal(tmp_path, path, variable="skt")
    assert_close(result.values, seasons_of() + 3)
    assert result.metadata["QUANTITY"] == "surface"


@pytest.mark.parametrize(
    ("calendar", "days"),
    [
        ("standard", MONTH_DAYS),
        ("julian", MONTH_DAYS),
        ("noleap", MONTH_DAYS),
        ("all_leap", MONTH_DAYS + (np.arange(12) == 1)),
        ("360_day", [30] * 12),
    ],
)
def test_daily_values_in_each_calendar(tmp_path, calendar, days):
    first = 100 * sum(days) + {"standard": 25, "julian": 25}.get(calendar, 0)
    time = ["time"], first + np.arange(sum(days)) + 0.5, {"units": "days since 1901-1-1", "calendar": calendar}
    path = write_series(tmp_path / "a.nc", np.repeat(YEAR_OF_MAPS, days, 0), time=time)
    assert_close(seasonal(tmp_path, path, years="2001").values, seasons_of(days=days))


@pytest.mark.parametrize(("name", "tags"), [("edges", {"bounds": "edges"}), ("time_bnds", {})])
def test_stamps_at_the_end_of_their_bounds(tmp_path, name, tags):
    time = ["time"], MONTH_STARTS[1:], {"units": "days since 2001-01-01", **tags}
    bounds = ["time", "nv"], np.column_stack([MONTH_STARTS[:-1], MONTH_STARTS[1:]]), {}
    assert_clean_year(seasonal(tmp_path, write_series(tmp_path / "a.nc", time=time, **{name: bounds}), years="2001"))


@pytest.mark.parametrize(
    ("name", "values", "tags"),
    [
        ("valid_time", 978307200 + MONTH_STARTS[:-1] * 86400, {"units": "seconds since 1970-01-01"}),
        ("date", [20010001 + 100 * month for month in MONTHS], {}),
        ("month", list(MONTHS), {}),
        ("Times", [f"2001-{month:02}-01_00:00:00" for month in MONTHS], {}),
    ],
)
def test_other_time_axes(tmp_path, name, values, tags):
    dimension = "Time" if name == "Times" else name
    variables = {name: ([dimension], values, tags), "t2m": ([dimension, "lat", "lon"], YEAR_OF_MAPS, CELSIUS)}
    assert_clean_year(seasonal(tmp_path, write_netcdf(tmp_path / "a.nc", LON_LAT | variables)))


def test_years_and_months_as_two_dimensions(tmp_path):
    variables = {"year": (["year"], [2001, 2002], {}), "month": (["month"], list(MONTHS), {})}
    variables["tas"] = ["year", "month", "lat", "lon"], [YEAR_OF_MAPS + 1, YEAR_OF_MAPS], CELSIUS
    assert_clean_year(seasonal(tmp_path, write_netcdf(tmp_path / "a.nc", LON_LAT | variables), years="2002"))


def test_a_forecast_is_dated_by_its_valid_time(tmp_path):
    valid = MID_MONTHS[1].reshape(6, 2)
    variables = {
        "time": (["time"], valid[:, 0] - 40, MID_MONTHS[2]),
        "valid_time": (["time", "step"], valid, MID_MONTHS[2]),
        "t2m": (["time", "step", "lat", "lon"], YEAR_OF_MAPS.reshape(6, 2, 3, 4), CELSIUS),
    }
    assert_clean_year(seasonal(tmp_path, write_netcdf(tmp_path / "a.nc", LON_LAT | variables)))


@pytest.mark.parametrize("order", [(1, 2, 0), (0, 2, 1), (2, 1, 0)])
def test_dimensions_in_any_order(tmp_path, order):
    variable = [("time", "lat", "lon")[axis] for axis in order], YEAR_OF_MAPS.transpose(order), CELSIUS
    assert_clean_year(seasonal(tmp_path, write_series(tmp_path / "a.nc", tas=variable)))


def test_levels_are_chosen_and_never_mixed(tmp_path):
    def with_levels(name, levels, maps):
        variable = ["time", "level", "lat", "lon"], np.stack(maps, 1), CELSIUS
        return write_series(tmp_path / name, tas=variable, level=(["level"], levels, {"units": "hPa"}))

    assert_clean_year(seasonal(tmp_path, with_levels("one.nc", [1000.0], [YEAR_OF_MAPS])))
    path = with_levels("two.nc", [850.0, 1000], [YEAR_OF_MAPS - 8, YEAR_OF_MAPS])
    for level in "", "2":
        with pytest.raises(UserError, match="Set LEVEL to one of: 850, 1000"):
            seasonal(tmp_path, path, level=level)
    assert_clean_year(seasonal(tmp_path, path, level="1000.0 hPa"))


def test_era5_versions_are_merged_and_ensemble_members_averaged(tmp_path):
    final, early = YEAR_OF_MAPS.copy(), YEAR_OF_MAPS.copy()
    final[10:], early[:10] = np.nan, np.nan
    for name, maps in ("expver", [final, early]), ("number", [YEAR_OF_MAPS - 1, YEAR_OF_MAPS + 1]):
        variable = ["time", name, "lat", "lon"], np.stack(maps, 1), CELSIUS
        assert_clean_year(seasonal(tmp_path, write_series(tmp_path / f"{name}.nc", tas=variable)))


def test_one_netcdf_file_for_each_month_dated_by_scalar_or_name(tmp_path):
    files = []
    for month, values in enumerate(YEAR_OF_MAPS):
        time = {"time": ([], MID_MONTHS[1][month], MID_MONTHS[2])} if month % 2 else {}
        name = f"part{month}.nc" if time else f"tas_2001{month + 1:02}.nc"
        files.append(write_netcdf(tmp_path / name, {**LON_LAT, **time, "tas": (["lat", "lon"], values, CELSIUS)}))
    assert_clean_year(seasonal(tmp_path, *files[::-1]))


def test_geotiffs_dated_by_name_or_band(tmp_path):
    files = [write_raster(tmp_path / f"t_2001-{n:02}-15.tif", values) for n, values in enumerate(YEAR_OF_MAPS, 1)]
    assert_clean_year(seasonal(tmp_path, *files))
    dates = [f"2001_{month:02}_01" for month in MONTHS]
    assert_clean_year(seasonal(tmp_path, write_raster(tmp_path / "bands.tif", YEAR_OF_MAPS, names=dates)))
    twelve = write_raster(tmp_path / "months_2001.tif", YEAR_OF_MAPS)
    for wrong in "", "2001-01-15":
        with pytest.raises(UserError, match="BAND_DATES"):
            seasonal(tmp_path, twelve, band_dates=wrong)
    for given in "months", ", ".join(dates):
        assert_clean_year(seasonal(tmp_path, twelve, band_dates=given))
    with pytest.raises(UserError, match="without a date"):
        seasonal(tmp_path, write_raster(tmp_path / "undated.tif", YEAR_OF_MAPS))
    with pytest.raises(UserError, match=r"extra\.tif has a map without a date"):
        seasonal(tmp_path, *files, write_raster(tmp_path / "extra.tif", PATTERN))


@pytest.mark.parametrize(
    ("names", "variable"),
    [
        (["ST_B10", "QA_PIXEL"], "st_b10"),
        (["b1", "b2"], "1"),
        (["", "cloud"], "1"),
        (["LST_mean", "LST_count"], "lst_mean"),
        (["", ""], "1"),
        (["LC08_197024_20190701_ST_B10", "LC08_197024_20190701_QA_PIXEL"], "ST_B10"),
    ],
)
def test_a_temperature_beside_another_band_is_asked_about(tmp_path, names, variable):
    path = write_raster(tmp_path / "city.tif", [PATTERN + 20, PATTERN * 0 + 1], names=names)
    with pytest.raises(UserError, match="VARIABLE"):
        seasonal(tmp_path, path, units="C")
    assert_close(seasonal(tmp_path, path, variable=variable, units="C").values, PATTERN + 20)


def test_scenes_of_different_satellites_in_one_file_are_a_series(tmp_path):
    names = ["LC08_197024_20190701_ST_B10", "LC09_196024_20190709_ST_B10"]
    path = write_raster(tmp_path / "city.tif", [PATTERN + 20, PATTERN + 22], names=names)
    assert_close(seasonal(tmp_path, path).values, PATTERN + 21)


def test_an_earth_engine_export_that_mixes_variables(tmp_path):
    variables = {"LST_Day_1km": 0, "QC_Day": 50, "LST_Night_1km": -9}
    names = [f"2001_{month:02}_01_{name}" for month in MONTHS for name in variables]
    path = write_raster(tmp_path / "a.tif", [v + add for v in YEAR_OF_MAPS for add in variables.values()], names=names)
    with pytest.raises(UserError, match="VARIABLE to one of: LST_Day_1km, LST_Night_1km"):
        seasonal(tmp_path, path)
    result = seasonal(tmp_path, path, variable="LST_Night_1km")
    assert_close(result.values, seasons_of() - 9)
    assert result.metadata["QUANTITY"] == "night-time surface"


@pytest.mark.parametrize("name", ["copy.tif", "copy.vrt"])
def test_netcdf_exported_by_gdal_keeps_its_dates_and_units(tmp_path, name):
    packed = np.round(YEAR_OF_MAPS * 100).astype("i2")
    path = write_series(tmp_path / "a.nc", packed, {"units": "K", "scale_factor": 0.01, "add_offset": 273.15})
    for unscale in [], ["-unscale", "-ot", "Float32"]:
        gdal.Translate(str(tmp_path / name), path, options=unscale).FlushCache()
        assert_clean_year(seasonal(tmp_path, tmp_path / name, years="2001"))
    gdal.Translate(str(tmp_path / "rounded.tif"), path, options=["-unscale", "-ot", "Int16"]).FlushCache()
    assert_clean_year(seasonal(tmp_path, tmp_path / "rounded.tif"), 0.5)


@pytest.mark.parametrize("name", ["simulated_era5.grib", "simulated_monthly_means.grib2"])
def test_grib(tmp_path, name):
    result = seasonal(tmp_path, DATA / name, years="2001")
    assert_clean_year(result)
    assert result.transform == pytest.approx((-2.5, 1, 0, 52.5, 0, -1))
    assert result.metadata["QUANTITY"] == "air"


def test_modis_hdf4(tmp_path):
    path = shutil.copy(DATA / "simulated_modis.hdf", tmp_path / "renamed.hdf")
    with pytest.raises(UserError, match="VARIABLE to one of: LST_Day_1km, LST_Night_1km"):
        seasonal(tmp_path, path)
    result = seasonal(tmp_path, path, variable="LST_Day_1km", quality=[path])
    expected = 300 - 273.15 + PATTERN
    expected[0, 0] = expected[0, 1] = expected[2, 3] = np.nan  # fill, below the valid range, and flagged
    assert_close(result.bands["Jul"], expected, 0.011)
    assert result.metadata["QUANTITY"] == "daytime surface" and "Sinusoidal" in result.wkt
    night = seasonal(tmp_path, f'HDF4_EOS:EOS_GRID:"{path}":MODIS_Grid_8Day_1km_LST:LST_Night_1km', quality=[path])
    assert_close(night.bands["Jul"], 285 - 273.15 + PATTERN, 0.011)


def test_a_geotiff_that_is_cut_short_leaves_the_earlier_output(tmp_path):
    whole = write_raster(tmp_path / "t_2001-07.tif", np.full((300, 300), 20.0))
    gdal.Translate(str(tmp_path / "cut_2001-07.tif"), whole).FlushCache()
    cut = tmp_path / "cut_2001-07.tif"
    cut.write_bytes(cut.read_bytes()[:300_000])
    (tmp_path / "result.tif").write_text("earlier")
    with pytest.raises(UserError, match="cut short"):
        seasonal(tmp_path, cut)
    assert (tmp_path / "result.tif").read_text() == "earlier"


def test_a_virtual_stack_is_dated_by_its_files(tmp_path):
    files = [write_raster(tmp_path / f"t_2001-{n + 1:02}.tif", plane) for n, plane in enumerate(YEAR_OF_MAPS)]
    gdal.BuildVRT(str(tmp_path / "stack.vrt"), files[::-1], separate=True).FlushCache()
    assert_clean_year(seasonal(tmp_path, tmp_path / "stack.vrt"))


def test_files_that_round_one_grid_differently_are_not_resampled(tmp_path):
    files = [
        write_raster(tmp_path / f"t_2001-{n + 1:02}.tif", plane, pixel=100 + n % 2 * 2)
        for n, plane in enumerate(YEAR_OF_MAPS)
    ]
    result = seasonal(tmp_path, *files)
    assert_clean_year(result)
    assert "different grids" not in result.warnings


def test_an_export_that_lost_its_sphere_is_not_resampled(tmp_path):
    crs = "+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=10 +type=crs "
    files = [
        write_raster(tmp_path / f"t_2001-{n + 1:02}.tif", plane, 25_000, crs + ("+R=6370000", "+datum=WGS84")[n % 2])
        for n, plane in enumerate(YEAR_OF_MAPS)
    ]
    assert_clean_year(seasonal(tmp_path, *files))
