"""Gaps filled with 0 in simulated maps whose water is 0."""

import numpy as np
import pytest
from cover_maps import build
from helpers import write_raster
from scipy import ndimage

from lc_temperature_plugin.core.cover.legend_files import builtin_legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.errors import UserError

SIDE = 300
ROW, COLUMN = np.indices((SIDE, SIDE))
RADIUS = np.hypot(ROW - 149.5, COLUMN - 149.5)


def field(seed, smoothing):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(SIDE, SIDE)), smoothing)
    return values / values.std()


LAND = np.array([1, 2, 4, 6], "u1")[np.argmax([field(seed, 4) for seed in range(4)], 0)] * (field(9, 5) < 1.6)
GAPS = {
    "slanted swath": COLUMN > 200 + ROW // 5,
    "strip": ROW > 288,
    "corner": ROW + COLUMN < 70,
    "missing tile": (abs(ROW - 100) < 30) & (abs(COLUMN - 180) < 30),
    "outline": RADIUS > 150,
    "outline with a margin": RADIUS > 145,
}
WATERS = {
    "lakes": ROW < 0,
    "coast": 200 + 12 * field(5, 10) < COLUMN,
    "smooth bay": 200 + 20 * np.sin(ROW / 40) < COLUMN,
    "island": 110 + 8 * field(6, 10) < RADIUS,
    "canal": abs(COLUMN - 100) < 2,
}


def exported(folder, zeros, name="map.tif", **options):
    return write_raster(folder / name, LAND * ~zeros, **options)


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("nodata", [None, 0])
def test_a_gap_is_refused_at_one_date_at_both_and_in_a_baseline(tmp_path, gap, nodata):
    source = exported(tmp_path, GAPS[gap], nodata=nodata)
    for maps, legend in ([source], "dynamic_world"), ([source, source], "modis_igbp_0"):
        with pytest.raises(UserError, match="code 0 seems to fill a gap"):
            build(tmp_path, *maps, legend=legend)
    with pytest.raises(UserError, match="In BASELINE, code 0"):
        open_baseline(source, builtin_legend("dynamic_world").legend)


@pytest.mark.parametrize("water", WATERS)
def test_water_is_kept(tmp_path, water):
    source = exported(tmp_path, WATERS[water], nodata=0)
    later = exported(tmp_path, ndimage.binary_dilation(WATERS[water] | (LAND == 0)), "later.tif", nodata=0)
    result = build(tmp_path, source, later, legend="dynamic_world")
    assert result.shares[..., 0].mean() == pytest.approx(np.mean(WATERS[water] | (LAND == 0)), abs=1e-5)


@pytest.mark.parametrize("order", [1, -1])
def test_cloud_holes_at_one_of_two_dates_are_refused(tmp_path, order):
    maps = exported(tmp_path, ROW < 0), exported(tmp_path, field(7, 12) > 1.5, "cloudy.tif")
    with pytest.raises(UserError, match="land at the other date"):
        build(tmp_path, *maps[::order], legend="dynamic_world")


@pytest.mark.parametrize("gap", [GAPS["missing tile"], (ROW < 60) & (COLUMN < 60)])
def test_a_square_gap_in_a_city_is_no_quay(tmp_path, gap):
    with pytest.raises(UserError, match="straight line"):
        build(tmp_path, write_raster(tmp_path / "city.tif", np.where(gap, 0, 6).astype("u1")), legend="dynamic_world")


def test_the_remedies_work(tmp_path):
    gap = GAPS["slanted swath"]
    real = build(tmp_path, exported(tmp_path, gap, nodata=255), legend="dynamic_world")
    assert real.shares[..., 0].mean() == pytest.approx(np.mean(gap | (LAND == 0)), abs=1e-5)
    assert 0 not in build(tmp_path, exported(tmp_path, gap), legend="dynamic_world", no_data=[0]).codes


def test_a_gap_outside_the_grid_does_not_matter(tmp_path):
    grid = write_raster(tmp_path / "grid.tif", np.zeros((20, 20), "u1"), 500)
    result = build(tmp_path, exported(tmp_path, GAPS["slanted swath"]), legend="dynamic_world", grid=grid)
    assert result.shares[..., 0].mean() == pytest.approx(np.mean(LAND[:100, :100] == 0), abs=1e-5)
