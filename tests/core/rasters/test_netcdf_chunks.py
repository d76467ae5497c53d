from pathlib import Path

import numpy as np
import pytest
from climate_files import write_netcdf
from osgeo import gdal

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.netcdf import NetcdfFile
from lc_temperature_plugin.core.rasters.netcdf_chunks import read_in_parallel

SHAPE = [7, 150, 130]


def compressed(path, dtype):
    values = np.random.default_rng(0).normal(0, 1000, SHAPE).astype(dtype)
    return write_netcdf(path, {"v": (["t", "y", "x"], values, {})}, chunks=(3, 100, 60)), values


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_any_box_is_read_as_it_was_written(tmp_path, dtype):
    path, values = compressed(tmp_path / "a.nc", dtype)
    variable = NetcdfFile(path).variables["v"]
    for start, count in ([0, 0, 0], SHAPE), ([2, 90, 59], [5, 60, 71]), ([6, 3, 4], [1, 2, 2]):
        expected = values[tuple(slice(at, at + size) for at, size in zip(start, count))]
        np.testing.assert_array_equal(read_in_parallel(variable, start, count, values.dtype), expected)


def test_an_unlimited_dimension_without_a_variable_as_in_wrf(tmp_path):
    path, values = str(tmp_path / "a.nc"), np.random.default_rng(0).random(SHAPE, "f4")
    dataset = gdal.GetDriverByName("netCDF").CreateMultiDimensional(path)
    root = dataset.GetRootGroup()
    dimensions = [
        root.CreateDimension(name, None, None, size, [f"UNLIMITED={name == 't'}"]) for name, size in zip("tyx", SHAPE)
    ]
    layout = ["COMPRESS=DEFLATE", "BLOCKSIZE=1,150,130"]
    root.CreateMDArray("v", dimensions, gdal.ExtendedDataType.Create(gdal.GDT_Float32), layout).WriteArray(values)
    del dataset, root, dimensions
    found = read_in_parallel(NetcdfFile(path).variables["v"], [0, 0, 0], SHAPE, values.dtype)
    np.testing.assert_array_equal(found, values)


def test_a_damaged_chunk_is_refused(tmp_path):
    path, values = compressed(tmp_path / "a.nc", "f4")
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 100] = bytes(100)
    (tmp_path / "b.nc").write_bytes(data)
    in_memory = gdal.ReadDirRecursive("/vsimem/")
    with pytest.raises(UserError, match="damaged"):
        read_in_parallel(NetcdfFile(str(tmp_path / "b.nc")).variables["v"], [0, 0, 0], SHAPE, values.dtype)
    assert gdal.ReadDirRecursive("/vsimem/") == in_memory
