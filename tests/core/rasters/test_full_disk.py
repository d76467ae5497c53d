import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import resource, sys
import numpy as np
from planted import grid
from osgeo import gdal
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import create_raster

gdal.UseExceptions() if sys.argv[2] == "on" else gdal.DontUseExceptions()
values, area = np.random.default_rng(0).integers(0, 9, (5, 40, 40)).astype("f4"), grid((40, 40))
for room in range(0, 20_000, 500):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
    path = f"{sys.argv[1]}/{room}.tif"
    try:
        with create_raster(path, area, ["band"] * 5) as raster:
            raster.write(values)
        print("whole" if np.array_equal(gdal.Open(path).ReadAsArray(), values) else "damaged")
    except UserError:
        print("refused")
"""


@pytest.mark.parametrize("exceptions", ["on", "off"])
def test_a_raster_is_whole_or_refused_wherever_the_room_ends(tmp_path, exceptions):
    pytest.importorskip("resource")
    tests = Path(__file__).parents[2]
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(tests)!r})" + SCRIPT, tmp_path, exceptions]
    run = subprocess.run(command, cwd=tests.parent, capture_output=True, text=True, check=True)
    assert set(run.stdout.split()) == {"refused", "whole"}
