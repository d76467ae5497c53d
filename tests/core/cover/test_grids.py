"""Maps and cells on any grids."""

import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, CODES, GAP, build, counted
from helpers import LEFT, TOP, write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover import shares, tally
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import spatial_reference

DEGREES = "EPSG:4326"


def finer(values, times):
    return np.kron(values, np.ones((times, times), values.dtype))


def transitions(before, after, mapped=True):
    areas = {(old, new): np.sum((before == old) & (after == new) & mapped) / 100 for old in CODES for new in CODES}
    return pytest.approx({pair: area for pair, area in areas.items() if area})


@pytest.fixture
def before(tmp_path):
    return write_raster(tmp_path / "before.tif", BEFORE)


def test_only_land_mapped_at_both_dates_counts(tmp_path, before):
    mapped = ~GAP
    mapped[:4, :5] = False
    result = build(tmp_path, before, write_raster(tmp_path / "after.tif", AFTER * mapped, nodata=0))
    expected = counted(AFTER, mapped) - counted(BEFORE, mapped)
    expected[0, 0] = np.nan
    np.testing.assert_allclose(result.change, expected, atol=1e-6)
    assert result.areas == transitions(BEFORE, AFTER, mapped)


def test_a_background_that_only_one_date_declares(tmp_path):
    before = write_raster(tmp_path / "before.tif", BEFORE * ~GAP, nodata=0)
    result = build(tmp_path, before, write_raster(tmp_path / "after.tif", AFTER * ~GAP))
    assert result.codes == CODES


def test_classes_are_those_of_either_date(tmp_path, before):
    result = build(
        tmp_path,
        before,
        write_raster(tmp_path / "after.tif", np.where(BEFORE == 10, 15, BEFORE).astype("u1")),
        same_codes=True,
    )
    assert result.codes == (10, 15, 20, 130)
    np.testing.assert_array_equal(result.change[..., 1], result.shares[..., 0])
    assert not result.change[..., 2:].any()


@pytest.mark.parametrize("size", [70, 250, 330, 1230])
def test_cells_that_are_not_whole_pixels(tmp_path, before, size):
    result = build(tmp_path, before, cell_size=size, least_mapped=0)
    fine, side = finer(BEFORE, 10), size // 10
    fine = np.pad(fine, [(0, -length % side) for length in fine.shape])
    np.testing.assert_allclose(result.shares, counted(fine, side=side), atol=1e-6)


def test_a_later_map_with_finer_pixels_and_another_extent(tmp_path, before):
    values = np.pad(finer(AFTER, 4), 8, constant_values=20)[:, : 8 + 4 * 25]
    after = write_raster(tmp_path / "after.tif", values, transform=(LEFT - 200, 25, 0, TOP + 200, 0, -25))
    result = build(tmp_path, before, after)
    np.testing.assert_allclose(result.change, (counted(AFTER) - counted(BEFORE))[:, :5], atol=1e-6)
    assert result.areas == transitions(BEFORE[:, :25], AFTER[:, :25])


def test_dates_half_a_pixel_apart(tmp_path, before):
    after = write_raster(
        tmp_path / "after.tif", np.pad(AFTER, 1, "edge"), transform=(LEFT - 50, 100, 0, TOP + 50, 0, -100)
    )
    truth = finer(np.pad(AFTER, 1, "edge"), 2)[1:41, 1:61]
    np.testing.assert_allclose(
        build(tmp_path, before, after).change, counted(truth, side=10) - counted(BEFORE), atol=1e-6
    )


@pytest.mark.parametrize("crs", [DEGREES, "EPSG:32632"])
def test_a_later_map_in_another_crs(tmp_path, before, crs):
    after = str(tmp_path / "after.tif")
    gdal.Warp(after, write_raster(tmp_path / "fine.tif", finer(AFTER, 20), 5), dstSRS=crs, dstNodata=0).FlushCache()
    result = build(tmp_path, before, after, grid=write_raster(tmp_path / "grid.tif", np.zeros((4, 6)), 500))
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=0.015)
    assert sum(result.areas.values()) == pytest.approx(6, rel=0.005)


def test_one_crs_spelled_two_ways(tmp_path, before):
    spelled = "+proj=laea +lat_0=52 +lon_0=10 +x_0=4321000 +y_0=3210000 +ellps=GRS80 +units=m"
    result = build(tmp_path, before, write_raster(tmp_path / "after.tif", AFTER, crs=spelled))
    assert result.grid.transform == (LEFT, 500, 0, TOP, 0, -500)
    assert result.areas == transitions(BEFORE, AFTER)
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (DEGREES, (10, 0.002, 0, 60, 0, -0.002)),
        ("EPSG:3857", (1e6, 300, 0, 8.4e6, 0, -300)),
        ("EPSG:2263", (1e6, 300, 0, 2e5, 0, -300)),
    ],
)
def test_cell_size_is_in_true_metres(tmp_path, crs, transform):
    source = write_raster(tmp_path / "map.tif", BEFORE, crs=crs, transform=transform)
    result = build(tmp_path, source, source)
    np.testing.assert_allclose(result.grid.cell_areas(), 0.25, rtol=0.005)
    assert "Nothing changed" in result.said


@pytest.mark.parametrize("crs", ["EPSG:32632", DEGREES, "+proj=sinu +R=6371007.181"])
def test_the_result_does_not_depend_on_how_the_work_is_divided(tmp_path, monkeypatch, crs):
    maps = [write_raster(tmp_path / f"{n}.tif", finer(values, 5), 20) for n, values in enumerate((BEFORE, AFTER))]
    grid = str(tmp_path / "grid.tif")
    gdal.Warp(grid, maps[0], dstSRS=crs, width=13, height=11).FlushCache()
    whole = build(tmp_path, *maps, grid=grid)
    monkeypatch.setattr(shares, "BLOCK_PIXELS", 700)
    monkeypatch.setattr(shares, "TILE_SIDE", 3)
    divided = build(tmp_path, *maps, grid=grid)
    np.testing.assert_allclose(divided.change, whole.change, atol=1e-3)
    np.testing.assert_allclose(divided.mapped, whole.mapped, atol=1e-3)
    assert divided.areas == pytest.approx(whole.areas, rel=1e-4)
    assert sum(whole.areas.values()) == pytest.approx(6, rel=0.01)


@pytest.fixture
def world(tmp_path):
    """Class 1 west of Greenwich and class 2 east of it."""
    values = np.repeat([[1, 2]], 180, 0).repeat(180, 1).astype("u1")
    return write_raster(tmp_path / "world.tif", values, crs=DEGREES, transform=(-180, 1, 0, 90, 0, -1))


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("+proj=laea +lat_0=-17 +lon_0=180 +datum=WGS84", (-150e3, 100e3, 0, 150e3, 0, -100e3)),
        (DEGREES, (177, 2, 0, -14, 0, -2)),
    ],
)
def test_a_grid_across_the_date_line(tmp_path, world, crs, transform):
    result = build(
        tmp_path, world, grid=write_raster(tmp_path / "g.tif", np.zeros((3, 3)), crs=crs, transform=transform)
    )
    np.testing.assert_allclose(result.shares[..., 0], [[0, 0.5, 1]] * 3, atol=1e-3)
    np.testing.assert_allclose(result.mapped, 1, atol=1e-3)


def test_a_grid_around_the_pole(tmp_path, world):
    grid = write_raster(tmp_path / "g.tif", np.zeros((20, 20)), crs="EPSG:3995", transform=(-1e6, 1e5, 0, 1e6, 0, -1e5))
    result = build(tmp_path, world, grid=grid)
    away = np.ones((20, 20), bool)
    away[9:11, 9:11] = False
    np.testing.assert_allclose(
        result.shares[..., 1][away], np.broadcast_to(np.arange(20) >= 10, (20, 20))[away], atol=1e-3
    )
    np.testing.assert_allclose(result.mapped[away], 1, atol=0.01)


def test_a_small_map_on_a_world_grid(tmp_path, before, world):
    with pytest.raises(UserError, match="MIN_MAPPED"):
        build(tmp_path, before, grid=world)
    result = build(tmp_path, before, before, grid=world, least_mapped=0)
    assert sum(result.areas.values()) == pytest.approx(6)
    assert (result.mapped * result.grid.cell_areas()).sum() == pytest.approx(6, rel=0.02)


def test_inputs_that_do_not_overlap_show_both_extents(tmp_path, before):
    elsewhere = write_raster(tmp_path / "far.tif", AFTER, crs=DEGREES, transform=(-70, 0.5, 0, 40, 0, -0.5))
    for maps, grid in ([before, elsewhere], ""), ([before], elsewhere):
        with pytest.raises(UserError, match=r"do not overlap.*x 4000000 to 4003000.*x -70 to -55, y 30 to 40"):
            build(tmp_path, *maps, grid=grid)


def test_an_empty_map_is_refused(tmp_path, before):
    with pytest.raises(UserError, match="No land is mapped"):
        build(tmp_path, before, write_raster(tmp_path / "empty.tif", BEFORE * 0, nodata=0))


def test_too_many_cells_are_refused_at_once(tmp_path, before):
    with pytest.raises(UserError, match=r"limit is 500,000,000.*CELL_SIZE"):
        build(tmp_path, before, cell_size=0.01)


def test_a_rotated_pole_survives_without_its_side_file(tmp_path, world):
    pole = "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +o_lon_p=0 +lon_0=18 +datum=WGS84 +type=crs"
    grid = write_raster(tmp_path / "grid.tif", np.zeros((2, 2)), crs=pole, transform=(-20, 20, 0, 1, 0, -1))
    result = build(tmp_path, world, grid=grid)
    np.testing.assert_allclose(result.shares[..., 0], [[0.43, 0], [0.42, 0]], atol=0.015)
    moved = result.path.rename(tmp_path / "moved.tif")
    again = build(tmp_path, moved, cell_size=None)
    assert again.grid.crs.IsSame(spatial_reference(result.grid.wkt))


@pytest.mark.parametrize("speckled", [0, 2])
def test_the_way_of_counting_does_not_show_in_the_result(tmp_path, monkeypatch, speckled):
    monkeypatch.setattr(tally, "_SPECKLED", speckled)
    monkeypatch.setattr(shares, "_STRIP_PIECES", 20)
    monkeypatch.setattr(shares, "BLOCK_PIXELS", 64)
    before = write_raster(tmp_path / "before.tif", np.where(GAP, np.uint8(255), BEFORE))
    result = build(tmp_path, before, write_raster(tmp_path / "after.tif", AFTER))
    np.testing.assert_allclose(result.shares, counted(BEFORE, ~GAP), atol=1e-6)
    np.testing.assert_allclose(result.change, counted(AFTER, ~GAP) - counted(BEFORE, ~GAP), atol=1e-6)
    np.testing.assert_allclose(result.mapped, (~GAP).reshape(4, 5, 6, 5).mean((1, 3)), atol=1e-6)
    assert result.areas[10, 130] == pytest.approx(0.01 * np.sum(~GAP & (BEFORE == 10) & (AFTER == 130)))
