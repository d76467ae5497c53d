"""Hot days and albedo from the catalogue, in a simulated town whose bright roofs are cooler."""

import numpy as np
import pytest
from helpers import box, read_raster, write_polygons

from lc_temperature_plugin import api
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.grid import Grid


def test_the_albedo_and_the_hottest_days_are_fetched(roofs, stac, tmp_path):
    options = {"months": "7", "hottest": True, "with_albedo": True}
    files = api.fetch_data(roofs.extent, tmp_path / "out", tmp_path, stac.root, **options)
    window = roofs.grid.aligned_window(Grid.of(open_raster(files["ALBEDO"])))
    np.testing.assert_allclose(read_raster(files["ALBEDO"]).values[0], roofs.albedo[window.slices], atol=1e-4)
    layer = read_raster(files["TEMPERATURE"])
    assert layer.names[1] == "Hottest" and np.mean(layer.values[1] - layer.values[0]) == pytest.approx(8, abs=0.5)


def test_an_area_alone_gives_the_effect_of_brighter_roofs(roofs, stac, tmp_path):
    model, baseline = tmp_path / "model.lctm", tmp_path / "map.tif"
    api.area_model(roofs.extent, model, baseline, tmp_path, catalogue=stac.root, months="7", with_albedo=True)
    change = {"from_class": "Dark built-up", "to_class": "Bright built-up", "percent": 30}
    plan = write_polygons(tmp_path / "plan.gpkg", [(box(*roofs.world.extent(3)), change)], "EPSG:4326")
    (row,) = api.scenario(model, baseline, plan, tmp_path / "effect.tif")
    assert row["total_Jul"] / row["converted_km2"] == pytest.approx(-0.15 * roofs.cooling, rel=0.15)


def test_scenes_without_reflectance_are_named(town, stac, tmp_path):
    with pytest.raises(UserError, match="no reflectance"):
        api.fetch_data(town.world.extent(1), tmp_path / "out", tmp_path, stac.root, months="8", with_albedo=True)
