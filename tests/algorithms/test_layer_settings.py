"""What a user set on a raster layer counts in every tool that reads it."""

import math

import numpy as np
import pytest
from helpers import read_raster, write_raster
from osgeo import gdal
from qgis.core import QgsRasterLayer, QgsRasterRange

from lc_temperature_plugin.core.rasters.georeference import open_georeferenced
from lc_temperature_plugin.qgis_layers.sources import raster_source

WARM = np.linspace(15.1, 30, 64, dtype="f4").reshape(8, 8)
Bounds = QgsRasterRange.BoundsType


def layer_with(path, *ranges):
    layer = QgsRasterLayer(str(path), "layer")
    for band in range(1, layer.bandCount() + 1):
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(*each) for each in ranges])
    return layer


def read(layer):
    raster = open_georeferenced(raster_source(layer))
    return raster.read_values(raster.dataset.GetRasterBand(1), raster.grid.whole)


@pytest.mark.parametrize("nodata", [None, -9999, math.nan])
@pytest.mark.parametrize(
    ("ranges", "hidden"),
    [
        ([(0.1, 0.1)], [0.1]),
        ([(0, 0), (5, 7), (6, 9)], [0, 5, 9]),
        ([(5, 9, Bounds.Exclusive)], []),
        ([(5, 9, Bounds.IncludeMin)], [5]),
        ([(math.nan, 0)], [-9, 0, -9999]),
        ([(9, math.nan)], [9, 1e30]),
    ],
)
def test_ranges_are_nodata_beside_the_files_own(plugin, tmp_path, nodata, ranges, hidden):
    values = np.array([[-9999, -9, 0, 0.1, 5, 9, 1e30]], "f4")
    found = read(layer_with(write_raster(tmp_path / "t.tif", values, nodata=nodata), *ranges))
    np.testing.assert_array_equal(np.isnan(found), np.isin(values, np.float32([*hidden, nodata or math.nan])))


def test_ranges_are_values_as_qgis_shows_them_and_the_files_mask_stays(plugin, tmp_path):
    path = write_raster(tmp_path / "t.tif", np.array([[100, 200, 300]], "u2"))
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetScale(0.02)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.array([[0, 255, 255]], "u1"))
    del dataset
    np.testing.assert_allclose(read(layer_with(path, (4, 4))), [[np.nan, np.nan, 6]])


def test_the_files_nodata_is_data_once_it_is_unticked(plugin, tmp_path):
    layer = layer_with(write_raster(tmp_path / "t.tif", np.array([[0, 1]], "u1"), nodata=0))
    layer.dataProvider().setUseSourceNoDataValue(1, False)
    np.testing.assert_array_equal(read(layer), [[0, 1]])


def saved(tmp_path, name, values, extension):
    path = write_raster(tmp_path / f"{name}.tif", values, nodata=99)
    if extension == "nc":
        gdal.Translate(path := str(tmp_path / f"{name}.nc"), str(tmp_path / f"{name}.tif"), format="netCDF")
    return path


@pytest.mark.parametrize("extension", ["tif", "nc"])
def test_temperatures_leave_them_out(run, tmp_path, extension):
    values = WARM.copy()
    values[0], values[1], values[2] = -9, 99, 3
    layer = layer_with(saved(tmp_path, "lst_2020-07", values, extension), (-9, -9), (2, 4))
    (found,) = read_raster(run("seasonaltemperature", INPUT=[layer], UNITS=2, OUTPUT=".tif")["OUTPUT"]).values
    assert np.isnan(found[:3]).all()
    np.testing.assert_allclose(found[3:], WARM[3:], atol=1e-4)


@pytest.mark.parametrize("extension", ["tif", "nc"])
def test_land_cover_leaves_them_out(run, tmp_path, extension):
    codes = np.tile(np.array([1, 1, 1, 2, 2, 2, 7, 99], "u1"), (8, 1))
    layer = layer_with(saved(tmp_path, "map", codes, extension), (5, 8))
    cover = read_raster(run("landcovershares", INPUT=layer, CELL_SIZE=800, OUTPUT=".tif")["OUTPUT"])
    np.testing.assert_allclose(cover.values[:, 0, 0], [0.5, 0.5, 0.75], atol=1e-4)
