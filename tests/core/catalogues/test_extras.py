"""Hot days and albedo from the catalogue, in a simulated town whose bright roofs are cooler."""

from types import SimpleNamespace

import numpy as np
import pytest
from catalogue_worlds import BUILT, CLEAR, LAST_YEAR, Publisher, World, add_tiles, landsat_numbers
from helpers import box, read_raster, write_polygons
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.catalogues.data_sets import LANDSAT
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.grid import Grid

COOLING = 30  # °C for an albedo of 1


@pytest.fixture(scope="module")
def roofs(stac):
    world, publisher = World(14, 43, "EPSG:32633", 10, 720), Publisher(stac)
    add_tiles(publisher, world, "roofs", 7)
    grid, built = world.lattice("EPSG:32633", 30, 7200), world.classes == BUILT
    ground = np.where(built, np.where(world.noise(15) > 0, 0.25, 0.1), 0.15).astype("f4")
    cooler = ndimage.gaussian_filter(COOLING * (ground - 0.1) * built, 6).astype("f4")
    pattern, albedo = world.measured(grid, 60) - world.on(grid, cooler, "average"), world.on(grid, ground, "average")
    for day in range(1, 11):
        grey = (albedo + 0.0018) / 1.016  # the same in each band
        grey[100:120] += 0.5 * (day == 1)  # a cloud that the flags miss
        layers = dict.fromkeys(LANDSAT.colours, np.round((grey + 0.2) / 0.0000275).astype("u2"))
        layers |= {"lwir11": landsat_numbers(world.scene(pattern, 20 + 2 * day))}
        layers |= {"qa_pixel": np.full(grey.shape, CLEAR, "u2")}
        publisher.add("landsat-c2-l2", f"roofs_{day}", f"{LAST_YEAR}-07-{day:02}T09:45:00Z", grid, layers)
    publisher.publish()
    return SimpleNamespace(world=world, extent=world.extent(6), grid=grid, albedo=albedo)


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
    assert row["total_Jul"] / row["converted_km2"] == pytest.approx(-0.15 * COOLING, rel=0.15)


def test_scenes_without_reflectance_are_named(town, stac, tmp_path):
    with pytest.raises(UserError, match="no reflectance"):
        api.fetch_data(town.world.extent(1), tmp_path / "out", tmp_path, stac.root, months="8", with_albedo=True)
