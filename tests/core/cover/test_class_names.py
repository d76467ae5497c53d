"""Maps and cover layers whose names do, or do not, fit a model's or each other's."""

import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, build, counted, named_map
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.legend_files import builtin_legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.cover.matching import match_codes
from lc_temperature_plugin.core.cover.naming import labels_of
from lc_temperature_plugin.core.errors import UserError

NAMES = {1: "Conifers", 2: "Broadleaf", 3: "Crops", 4: "Grass", 5: "Urban", 6: "Water"}
MODEL = Legend.of((code, name, "") for code, name in NAMES.items())
LAND = np.random.default_rng(0).integers(1, 7, (20, 30)).astype("u1")
WORLDCOVER = np.array([0, 10, 10, 40, 30, 50, 80], "u1")[LAND]


def classes(source, legend=MODEL, **options):
    baseline = open_baseline(source, legend, **options)
    return baseline.read_classes(baseline.grid.whole)


@pytest.mark.parametrize(
    "codes", [(1, 2, 5, 4, 3, 6), (2, 3, 4, 5, 6, 1), (11, 12, 13, 14, 15, 16), (1, 2, 3, 4, 5, 0)]
)
def test_a_baseline_with_other_codes_is_matched_by_name(tmp_path, codes):
    names = {code: f"{code} - {name.upper()}" for code, name in zip(codes, NAMES.values())}
    values = np.array((0, *codes), "u1")[LAND]
    np.testing.assert_array_equal(classes(named_map(tmp_path / "map.tif", values, names)), LAND - 1)
    style = {code: (name, "") for code, name in names.items()}
    np.testing.assert_array_equal(classes(write_raster(tmp_path / "bare.tif", values), style=style), LAND - 1)


def test_a_cover_layer_with_other_codes_as_a_baseline(tmp_path):
    source = named_map(tmp_path / "map.tif", 7 - LAND, {7 - code: name for code, name in NAMES.items()})
    baseline = open_baseline(build(tmp_path, source).path, MODEL)
    np.testing.assert_allclose(baseline.read_shares(baseline.grid.whole), counted(LAND, codes=list(NAMES)), atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        "Needleleaf forest,Deciduous woodland,Arable land,Meadow,Built-up,Lakes",
        "Nadelwald,Laubwald,Acker,Grünland,Siedlung,Gewässer",
        "針葉樹,広葉樹,農地,草地,市街地,水域",
        "Forest,Forest,Farmland,Farmland,Urban,Water",
    ],
)
def test_other_words_for_the_same_classes_pass(tmp_path, names):
    source = named_map(tmp_path / "map.tif", LAND, dict(enumerate(names.split(","), 1)))
    np.testing.assert_array_equal(classes(source), LAND - 1)


@pytest.mark.parametrize(
    "names",
    [
        "Conifers,Broadleaf,Built-up,Grass,Arable land,Water",
        "Laubwald,Nadelwald,Acker,Grünland,Siedlung,Gewässer",
        "Conifers,Broadleaf,Solar,Crops,Urban,Water",
    ],
)
def test_contradicting_names_that_do_not_match_one_to_one_are_refused(tmp_path, names):
    with pytest.raises(UserError, match=r"in the map and .* in the model"):
        classes(named_map(tmp_path / "map.tif", LAND, dict(enumerate(names.split(","), 1))))


@pytest.mark.parametrize("model", ["esa_cci", "esa_cci_7", "unnamed"])
@pytest.mark.parametrize("clue", ["names", "colours", "title", "codes"])
def test_worldcover_under_a_cci_model_is_refused(tmp_path, model, clue):
    labels = labels_of(builtin_legend("worldcover").legend)
    values = WORLDCOVER if clue == "codes" else np.minimum(WORLDCOVER, 50)
    names = {code: name for code, (name, _) in labels.items()} if clue == "names" else {0: ""}
    source = named_map(tmp_path / ("ESA_WorldCover_10m.tif" if clue == "title" else "map.tif"), values, names)
    if clue == "colours":
        palette, dataset = gdal.ColorTable(), gdal.Open(str(source), gdal.GA_Update)
        for code, (_, colour) in labels.items():
            palette.SetColorEntry(code, tuple(bytes.fromhex(colour[1:])))
        dataset.GetRasterBand(1).SetColorTable(palette)
        del dataset
    unnamed = Legend.of((code, str(code), "") for code in (10, 30, 40, 50, 80, 190, 210))
    with pytest.raises(UserError, match='10 is "Tree cover" in the map and "Cropland'):
        classes(source, unnamed if model == "unnamed" else builtin_legend(model).legend)


@pytest.mark.parametrize("pair", [("esa_cci", "esa_cci_7"), ("modis_igbp", "wrf"), ("modis_igbp", "modis_igbp")])
def test_legends_of_one_product_fit_each_other(pair):
    for given, known in pair, pair[::-1]:
        labels = labels_of(builtin_legend(given).legend)
        assert match_codes("BASELINE", labels, labels, builtin_legend(known).legend) == {}


@pytest.mark.parametrize("names", [{0: "No data", 1: "trees"}, {1: "trees", 9: "water"}])
def test_a_baselines_own_nodata_is_not_the_models_water(tmp_path, names):
    source = named_map(tmp_path / "map.tif", LAND % 2, names, nodata=0)
    np.testing.assert_array_equal(classes(source, builtin_legend("dynamic_world").legend), np.where(LAND % 2, 1, -1))


def test_two_dates_whose_names_contradict_in_other_words(tmp_path):
    before = named_map(tmp_path / "before.tif", BEFORE, {10: "Wood", 20: "Crops"})
    with pytest.raises(UserError, match='10 is "Wood" in BEFORE and "Cropland" in AFTER'):
        build(tmp_path, before, named_map(tmp_path / "after.tif", AFTER, {10: "Cropland", 20: "Forest"}))
    result = build(tmp_path, before, named_map(tmp_path / "later.tif", AFTER, {10: "Forest", 20: "Cropland"}))
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)


def test_the_legend_of_another_product_is_refused(tmp_path):
    source = named_map(tmp_path / "map.tif", WORLDCOVER, {10: "Tree cover", 50: "Built-up"})
    with pytest.raises(UserError, match="LEGEND does not fit INPUT"):
        build(tmp_path, source, legend="esa_cci")
