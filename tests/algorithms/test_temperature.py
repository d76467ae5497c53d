import shutil

import pytest
from climate_files import (
    MID_MONTHS,
    YEAR_OF_MAPS,
    assert_clean_year,
    assert_close,
    at_lon_lat,
    seasons_of,
    write_netcdf,
    write_series,
)
from helpers import read_raster
from qgis.core import QgsProcessingException, QgsRasterLayer

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.climate.options import UNITS


def test_layers_uris_and_bare_paths(run, project, tmp_path):
    path = write_series(tmp_path / "a b.nc", pr=(["time", "lat", "lon"], YEAR_OF_MAPS, {"units": "mm"}))
    uri = f'NETCDF:"{path}":tas'
    layer = project.addMapLayer(QgsRasterLayer(uri, "loaded", "gdal"))
    for given in [layer], [layer.id()], ["loaded"], [uri], [path], path, [QgsRasterLayer(path, "whole file", "gdal")]:
        assert_clean_year(read_raster(run("seasonaltemperature", INPUT=given, OUTPUT=".tif")["OUTPUT"]))


def test_every_option_reaches_the_job(run, tmp_path):
    def file(name, add):
        maps = (YEAR_OF_MAPS + add)[:, None].repeat(2, 1) * [[[1]], [[1.8]]] + 32
        levels = ["time", "height", "lat", "lon"], maps, {}
        return write_series(tmp_path / name, odd=levels, height=(["height"], [10.0, 2], {}))

    options = {"VARIABLE": "odd", "LEVEL": "2", "UNITS": UNITS.index("F"), "QUANTITY": 4, "OUTPUT": ".tif"}
    files = {"BEFORE": [file("a.nc", 0)], "AFTER": [file("b.nc", 2)], "BEFORE_YEARS": 2001, "AFTER_YEARS": "2001"}
    for months in "5-7", [5, 6, 7]:
        result = read_raster(run("temperaturechange", MONTHS=months, **files, **options)["OUTPUT"])
        assert (result.names, result.metadata["QUANTITY"]) == (["May-Jul"], "surface")
        assert_close(result.values, 2)
    with pytest.raises(QgsProcessingException, match="AFTER_YEARS asks for 2005"):
        run("temperaturechange", **files | {"AFTER_YEARS": "2005"}, **options)


def test_scale_and_offset_reach_the_job(run, tmp_path):
    path = write_series(tmp_path / "a.nc", ((YEAR_OF_MAPS + 50) * 100).round().astype("u2"), {})
    options = {"UNITS": UNITS.index("C"), "SCALE": 0.01, "OFFSET": -50, "OUTPUT": ".tif"}
    assert_clean_year(read_raster(run("seasonaltemperature", INPUT=[path], **options)["OUTPUT"]))


def test_quality_layers_belong_to_their_own_side(run, tmp_path):
    flags = (YEAR_OF_MAPS[:, 2:, 2:3] < YEAR_OF_MAPS).astype("u1") * 2
    path = write_series(tmp_path / "a.nc", name="LST_Day_1km", QC_Day=(["time", "lat", "lon"], flags, {}))
    other = write_series(tmp_path / "b.nc", YEAR_OF_MAPS + 1, name="LST_Day_1km")
    for sides in (
        {"BEFORE": [path], "AFTER": [other], "BEFORE_QUALITY": [path]},
        {"BEFORE": [other], "AFTER": [path], "AFTER_QUALITY": [path]},
    ):
        year = read_raster(run("temperaturechange", OUTPUT=".tif", **sides)["OUTPUT"]).bands["Year"]
        assert_close(abs(year).ravel(), [1] * 11 + [float("nan")])


def test_a_rotated_pole_survives_in_qgis_and_without_its_side_file(run, tmp_path):
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    variables = {
        "time": MID_MONTHS,
        "rlat": (["rlat"], [1.0, 0, -1], {}),
        "rlon": (["rlon"], [-1.0, 0, 1, 2], {}),
        "pole": ([], 0, pole),
        "tas": (["time", "rlat", "rlon"], YEAR_OF_MAPS, {"units": "degC", "grid_mapping": "pole"}),
    }
    output = run("seasonaltemperature", INPUT=[write_netcdf(tmp_path / "a.nc", variables)], OUTPUT=".tif")["OUTPUT"]
    assert "ob_tran" in QgsRasterLayer(output).crs().toProj()
    for path in output, shutil.copy(output, tmp_path / "renamed.tif"):
        layer = open_temperature(path)
        assert_close(at_lon_lat(layer.read(), layer.grid, 18, 50.75), seasons_of()[:, 1, 1])


def test_the_sample_stays_labelled_as_simulated(run, sample):
    files = {"BEFORE": [sample["TEMPERATURE_BEFORE"]], "AFTER": [sample["TEMPERATURE_AFTER"]]}
    assert "simulated" in open_temperature(run("temperaturechange", OUTPUT=".tif", **files)["OUTPUT"]).quantity


def test_both_dates_move_with_a_change_and_leave_with_it(run, tmp_path):
    sides = {"BEFORE": [write_series(tmp_path / "a.nc")], "AFTER": [write_series(tmp_path / "b.nc", YEAR_OF_MAPS + 2)]}
    for output in "TEMPORARY_OUTPUT", str(tmp_path / "change.tif"):
        earlier, later = open_temperature(run("temperaturechange", OUTPUT=output, **sides)["OUTPUT"]).dates
        assert_close(earlier.read(), seasons_of())
        assert_close(later.read(), seasons_of() + 2)
    run("seasonaltemperature", INPUT=sides["BEFORE"], OUTPUT=output)
    assert not list(tmp_path.glob("*.dates.*"))
