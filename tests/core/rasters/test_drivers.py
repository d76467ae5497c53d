import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        ("MOD11A2.hdf", b"\x0e\x03\x13\x01", "no HDF4 driver"),
        ("era5.nc", b"\x89HDF", "no netCDF driver"),
        ("download", b"GRIB", "no GRIB driver"),
        ("cut.tif", b"II*\0", "that it is whole"),
    ],
)
def test_a_missing_driver_is_named(tmp_path, name, start, expected):
    (tmp_path / name).write_bytes(start + bytes(100))
    script = "import sys; from lc_temperature_plugin.core.rasters.access import open_raster; open_raster(sys.argv[1])"
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / name],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "GDAL_SKIP": "HDF4 HDF4Image netCDF GRIB"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert expected in run.stderr.splitlines()[-1]
