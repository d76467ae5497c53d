"""Simulated scenes, under their distributors' names and under names that say nothing or mislead."""

import shutil
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest
from climate_files import assert_close, seasonal, write_series
from helpers import read_raster, write_raster

from lc_temperature_plugin.core.climate.products import product_named
from lc_temperature_plugin.core.climate.scene import Scene
from lc_temperature_plugin.core.climate.seasons import Selection, seasonal_temperature
from lc_temperature_plugin.core.errors import UserError

CELSIUS = np.array([[30.0, 31, 32, 8]])
PACIFIC = timezone(timedelta(hours=-8))


def prepared(folder, *scenes):
    seasonal_temperature(Selection(scenes), folder / "stated.tif")
    return read_raster(folder / "stated.tif")


@pytest.mark.parametrize("alias", ["a1", "MOD21A2_tmax_degF_night_2001-01-05_qc"])
@pytest.mark.parametrize(
    ("name", "layer", "flags", "stated"),
    [
        ("LC08_L2SP_190033_20190715_{}", "QA_PIXEL", [21824] * 3 + [22280], {"time": date(2019, 7, 15)}),
        (
            "MYD11A1_{}_Day_doy2019196",
            "QC",
            [0, 1, 65, 193],
            {"time": date(2019, 7, 15), "platforms": frozenset(["Aqua"]), "time_of_day": "day"},
        ),
        (
            "ECOv002_L2T_20190715T113000_{}",
            "cloud",
            [0, 0, 0, 1],
            {"time": datetime(2019, 7, 15, 3, 30, 0, 0, PACIFIC)},
        ),
    ],
)
def test_a_scene_gives_the_layer_of_the_well_named_file(tmp_path, name, layer, flags, stated, alias):
    product = product_named(name)
    packing = {"scale": product.scale, "offset": product.offset}
    numbers = np.round((CELSIUS + 273.15 - product.offset) / product.scale).astype("u2")
    file = write_raster(tmp_path / f"{name.format('LST')}.tif", numbers)
    quality = write_raster(tmp_path / f"{name.format(layer)}.tif", np.array([flags], "u2"))
    expected = seasonal(tmp_path, file, quality=[quality], **packing)
    file, quality = shutil.copy(file, tmp_path / f"{alias}.tif"), shutil.copy(quality, tmp_path / "b2.tif")
    found = prepared(tmp_path, Scene(file, product=product, quality={layer: quality}, **packing, **stated))
    assert_close(found.values, [30, 31, 32, np.nan], 0.011)
    np.testing.assert_array_equal(found.values, expected.values)
    found.metadata["PROVENANCE"] = expected.metadata["PROVENANCE"]  # which names the files
    assert (found.names, found.metadata) == (expected.names, expected.metadata)


def test_scenes_mix_with_paths(tmp_path):
    named, bare = (write_raster(tmp_path / name, CELSIUS + n) for n, name in enumerate(["lst_2019-07-01.tif", "a.tif"]))
    assert_close(prepared(tmp_path, named, Scene(bare, date(2019, 7, 9))).bands["Jul"], CELSIUS + 0.5)


def test_one_time_cannot_date_a_series(tmp_path):
    with pytest.raises(UserError, match="one time"):
        prepared(tmp_path, Scene(write_series(tmp_path / "a.nc"), date(2019, 7, 9)))


def test_a_scenes_quality_layer_in_netcdf(tmp_path):
    flags = np.zeros((12, 3, 4), "u1")
    flags[6, 0, 0] = 2
    file = write_series(tmp_path / "a.nc", QC_Night=(["time", "lat", "lon"], flags, {}), name="LST")
    for quality in file, write_series(tmp_path / "b.nc", flags, {}, name="band"):
        found = prepared(tmp_path, Scene(file, product=product_named("MOD11A2"), quality={"QC_Night": quality}))
        assert np.argwhere(np.isnan(found.bands["JJA"])).tolist() == [[0, 0]]
