import shutil

import numpy as np
import pytest
from climate_files import PATTERN, YEAR_OF_MAPS, assert_close, seasons_of, write_series
from helpers import write_raster

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.climate.seasons import Selection, seasonal_temperature, temperature_change
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.grid import Window


def change(folder, name="change.tif", warming=PATTERN):
    before = write_series(folder / f"before_{name}.nc")
    after = write_series(folder / f"after_{name}.nc", YEAR_OF_MAPS + warming)
    temperature_change(Selection([before]), Selection([after]), folder / name)
    return folder / name


def opened(path):
    warnings = []
    return open_temperature(path, progress=Progress(warn=warnings.append)), " ".join(warnings)


def test_a_change_keeps_the_means_of_both_dates(tmp_path):
    layer, warnings = opened(change(tmp_path))
    earlier, later = layer.dates
    assert len(layer.periods) == 5 and earlier.grid == layer.grid and not warnings
    assert_close(earlier.read(), seasons_of())
    assert_close(later.read(), seasons_of() + PATTERN)
    assert_close(earlier.read(Window(-1, 3, 2, 2))[0], [[np.nan, np.nan], [seasons_of()[0, 0, 3], np.nan]])


@pytest.mark.parametrize("fault", ["missing", "foreign", "cut short", "other size"])
def test_means_that_are_not_the_layers_own_are_not_used(tmp_path, fault):
    path, side = change(tmp_path), tmp_path / "change.tif.dates.tif"
    whole = side.read_bytes()
    side.unlink()
    if fault == "foreign":
        shutil.copy(f"{change(tmp_path, 'other.tif', 2 * PATTERN)}.dates.tif", side)
    elif fault == "cut short":
        side.write_bytes(whole[:-200])
    elif fault == "other size":
        write_raster(side, np.ones((10, 2, 2)))
    layer, warnings = opened(path)
    assert layer.dates is None and "change.tif.dates.tif" in warnings and "again" in warnings
    assert_close(layer.read(), PATTERN)


def test_the_means_leave_with_the_layer_that_they_belong_to(tmp_path):
    path = change(tmp_path)
    with pytest.raises(UserError, match="only accompanies"):
        open_temperature(f"{path}.dates.tif")
    seasonal_temperature(Selection([write_series(tmp_path / "a.nc")]), path)
    layer, warnings = opened(path)
    assert layer.dates is None and not warnings and not list(tmp_path.glob("*.dates.*"))


def test_a_known_product_brings_its_quantity_and_footprint(tmp_path):
    scene = write_raster(tmp_path / "LC08_L2SP_196024_20230811_20230818_02_T1_ST_B10.TIF", PATTERN + 25)
    seasonal_temperature(Selection([scene]), tmp_path / "mean.tif")
    seasonal_temperature(Selection([tmp_path / "mean.tif"]), tmp_path / "again.tif")
    for layer in map(open_temperature, (scene, tmp_path / "mean.tif", tmp_path / "again.tif")):
        assert (layer.quantity, layer.footprint) == ("daytime surface", 100)
    assert open_temperature(scene, quantity="air").footprint is None
    assert open_temperature(change(tmp_path)).footprint is None
