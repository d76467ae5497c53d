import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, CODES, GAP, build, counted, write_netcdf
from helpers import write_raster

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.cover.shares import shares_on
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import Window

LEGEND = Legend.of([(10, "Wood", ""), (20, "Crops", ""), (130, "Grass", "")])
NAMES = [str(code) for code in CODES]


def stack(classes):
    """(band, row, column) shares in pixels of 500 m."""
    return np.moveaxis(counted(classes), -1, 0).astype("f4")


@pytest.mark.parametrize(("whole", "dtype"), [(1, "f4"), (100, "f4"), (100, "u1")])
def test_a_stack_gives_the_shares_of_the_map_behind_it(tmp_path, whole, dtype):
    source = write_raster(tmp_path / "stack.tif", np.round(stack(BEFORE) * whole, 4).astype(dtype), 500)
    result = build(tmp_path, source, cell_size=1000)
    assert result.codes == (1, 2, 3)
    np.testing.assert_allclose(result.shares, counted(BEFORE, side=10), atol=1e-6)


def test_a_fourth_band_that_is_only_called_alpha(tmp_path):
    shares = np.moveaxis(counted(BEFORE, side=2, codes=(10, 5, 20, 130)), -1, 0) * 100
    result = build(tmp_path, write_raster(tmp_path / "stack.tif", shares.astype("u1"), 200), cell_size=1000)
    np.testing.assert_allclose(result.shares, counted(BEFORE, side=10), atol=1e-6)


def test_a_stack_whose_nodata_is_zero(tmp_path):
    shares = np.moveaxis(counted(BEFORE, side=2), -1, 0).astype("f4")
    result = build(tmp_path, write_raster(tmp_path / "stack.tif", shares, 200, nodata=0), cell_size=1000)
    np.testing.assert_allclose(result.shares, counted(BEFORE, side=10), atol=1e-6)


@pytest.mark.parametrize("names", [NAMES, LEGEND.names])
def test_stacks_are_matched_by_code_or_name_and_not_by_order(tmp_path, names):
    before = write_raster(tmp_path / "before.tif", stack(BEFORE), 500, names=names)
    after = write_raster(tmp_path / "after.tif", stack(AFTER)[::-1], 500, names=names[::-1])
    result = build(tmp_path, before, after)
    assert result.legend.names == names
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)
    # Only the last class gains, so the least transitions are the true ones.
    assert result.areas[result.codes[::2]] == pytest.approx(np.sum((BEFORE == 10) & (AFTER == 130)) / 100)


def test_a_stack_with_codes_in_its_band_names(tmp_path):
    source = write_raster(tmp_path / "stack.tif", stack(BEFORE)[::-1], 500, names=["class_130", "class_20", "class_10"])
    result = build(tmp_path, source)
    assert result.codes == CODES
    np.testing.assert_allclose(result.shares, counted(BEFORE), atol=1e-6)


def test_a_stack_with_an_unknown_band_name_is_not_matched_by_order(tmp_path):
    source = write_raster(tmp_path / "stack.tif", stack(BEFORE), 500, names=["Grass", "Moor", "Wood"])
    with pytest.raises(UserError, match='no class "Moor"'):
        open_baseline(source, LEGEND)


def test_a_stack_against_a_map_of_codes(tmp_path):
    before = write_raster(tmp_path / "before.tif", stack(BEFORE), 500, names=NAMES)
    result = build(tmp_path, before, write_raster(tmp_path / "after.tif", AFTER))
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)


def test_a_netcdf_stack_beside_the_dominant_class(tmp_path):
    variables = {"LU_INDEX": (stack(BEFORE).argmax(0).astype("f4") + 1, {}), "LANDUSEF": (stack(BEFORE), {})}
    source = write_netcdf(tmp_path / "geo.nc", variables)
    result = build(tmp_path, source, variable="LANDUSEF", grid=source, legend="wrf")
    assert result.legend.names[0] == "Evergreen Needleleaf Forest"
    np.testing.assert_allclose(result.shares, counted(BEFORE), atol=1e-6)
    assert set(np.unique(build(tmp_path, source, grid=source).shares)) == {0, 1}


def test_years_whose_codes_happen_to_add_up_to_100_are_no_stack(tmp_path):
    years = np.full((2, 20, 30), 50, "u1")
    years[:, :2] = [[[10]], [[20]]]
    with pytest.raises(UserError, match="Set BAND"):
        build(tmp_path, write_raster(tmp_path / "years.tif", years))


def test_a_baseline_is_read_onto_the_models_legend(tmp_path):
    baseline = open_baseline(write_raster(tmp_path / "map.tif", BEFORE * ~GAP), LEGEND)
    expected = np.pad(np.where(GAP, -1, np.searchsorted(CODES, BEFORE)), 2, constant_values=-1)
    np.testing.assert_array_equal(baseline.read_classes(baseline.grid.whole.grown(2)), expected)
    grid = build(tmp_path, baseline.source).grid
    cover = shares_on(baseline, grid, Window(2, 3, 3, 2))
    np.testing.assert_allclose(cover.shares[:2], counted(BEFORE, ~GAP)[2:, 3:5], atol=1e-6)
    assert np.isnan(cover.shares[2]).all()
    assert not cover.mapped[2].any()


def test_a_stack_or_a_cover_layer_as_a_baseline(tmp_path):
    maps = [write_raster(tmp_path / f"{n}.tif", values) for n, values in enumerate((BEFORE, AFTER))]
    reordered = write_raster(tmp_path / "stack.tif", stack(AFTER)[::-1], 500, names=LEGEND.names[::-1])
    for source in reordered, build(tmp_path, *maps).path, build(tmp_path, maps[1]).path:
        baseline = open_baseline(source, LEGEND)
        np.testing.assert_allclose(baseline.read_shares(baseline.grid.whole), counted(AFTER), atol=1e-6)


def test_a_baseline_whose_own_names_contradict_the_model(tmp_path):
    flags = {"flag_values": np.array(CODES, "i2"), "flag_meanings": "meadow crops forest"}
    with pytest.raises(UserError, match='10 is "meadow" in the map and "Wood" in the model'):
        open_baseline(write_netcdf(tmp_path / "map.nc", {"cover": (BEFORE.astype("i2"), flags)}), LEGEND)


def test_a_baseline_whose_codes_do_not_fit_is_refused(tmp_path):
    for values in BEFORE + 1, stack(BEFORE):
        with pytest.raises(UserError, match=r"do not fit the model.*Wood \(10\)"):
            open_baseline(write_raster(tmp_path / "map.tif", values), LEGEND)
    partly = open_baseline(write_raster(tmp_path / "map.tif", np.where(GAP, np.uint8(7), BEFORE)), LEGEND)
    with pytest.raises(UserError, match=r"does not know \(7\)"):
        partly.read_classes(partly.grid.whole)
