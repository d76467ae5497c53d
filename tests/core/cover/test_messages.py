"""A parameter that is filled into a message gets its caller's name for it."""

import numpy as np
import pytest
from helpers import write_raster

from lc_temperature_plugin.core.cover.maps import open_map
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import no_overlap
from lc_temperature_plugin.tools.framework.naming import renamed

NAMES = {"BEFORE": "`before`", "BEFORE_BAND": "`before_band`", "GRID": "`grid`"}


def test_a_map_and_its_band(tmp_path):
    write_raster(tmp_path / "map.tif", np.ones((2, 2), "u1"))
    with pytest.raises(UserError) as caught:
        open_map(tmp_path / "map.tif", 3, name="BEFORE")
    assert renamed(str(caught.value), NAMES) == "`before` has no band 3. Set `before_band` to a number from 1 to 1."


def test_layers_that_do_not_overlap(tmp_path):
    write_raster(tmp_path / "map.tif", np.ones((2, 2), "u1"))
    grid = open_map(tmp_path / "map.tif").grid
    shown = renamed(str(no_overlap(grid, grid, "BEFORE", "GRID")), NAMES)
    assert "`before` covers x" in shown and "`grid` covers x" in shown
