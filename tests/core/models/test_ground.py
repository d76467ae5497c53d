"""The height of trees and buildings is taken off a surface model before it serves as a covariate."""

import numpy as np
import pytest
from catalogue_worlds import World
from helpers import write_raster

from lc_temperature_plugin import api
from lc_temperature_plugin.core.models.loading import load_training_data


@pytest.mark.parametrize(("tags", "left"), [({"SURFACE_MODEL": "yes"}, 0), ({}, 20)])
def test_only_a_tagged_surface_loses_its_trees(tmp_path, tags, left):
    world = World(9, 50, "EPSG:32632", 10, 600)
    grid = world.lattice("EPSG:32632", 30, 5400)

    def write(name, values, on=grid, **more):
        return write_raster(tmp_path / name, values, crs=on.wkt, transform=on.transform, **more)

    temperature = write("t.tif", world.scene(world.measured(grid, 60), 25))
    api.land_cover_shares(write("map.tif", world.classes + 1, world.grid), tmp_path / "cover.tif", grid=temperature)
    surface = write("surface.tif", world.surface(), world.grid, metadata=tags)
    data = load_training_data(tmp_path / "cover.tif", temperature, [surface])
    cells = data.predictors
    above = cells.covariates[..., 0] - world.on(data.grid, world.terrain, "average")
    trees, grass = (np.median(above[cells.shares[..., index] > 0.99]) for index in (0, 1))
    assert trees - grass == pytest.approx(left, abs=1)
