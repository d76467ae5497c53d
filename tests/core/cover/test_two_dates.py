"""Renumbered codes, and the years of the maps."""

import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, build
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover.build import MapInput
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.loading import load_training_data

_random = np.random.default_rng(3)
LAND, _OTHER = _random.choice(np.arange(1, 6, dtype="u1"), (2, 100, 100), p=[0.5, 0.3, 0.15, 0.03, 0.02])
REMAPPED = np.where(_random.random(LAND.shape) < 0.12, _OTHER, LAND)  # the same land, with errors


def pair(folder, after):
    return write_raster(folder / "a.tif", LAND), write_raster(folder / "b.tif", after)


@pytest.mark.parametrize(
    "codes", [(2, 3, 4, 5, 1), (1, 2, 3, 5, 4), (5, 2, 3, 4, 1), (1, 2, 3, 4, 17), (2, 3, 4, 5, 6)]
)
@pytest.mark.parametrize("land", [LAND, REMAPPED], ids=["exact", "with errors"])
def test_renumbered_codes_are_refused_unless_vouched_for(tmp_path, codes, land):
    after = np.array((0, *codes), "u1")[land]
    with pytest.raises(UserError, match=r"number their classes differently.*SAME_CODES"):
        build(tmp_path, *pair(tmp_path, after))
    areas = build(tmp_path, *pair(tmp_path, after), same_codes=True).areas
    assert areas[5, codes[4]] == pytest.approx(np.sum((LAND == 5) & (land == 5)) / 100)


@pytest.mark.parametrize("target", [2, 5])
def test_a_class_may_pass_whole_to_one_that_keeps_its_land(tmp_path, target):
    areas = build(tmp_path, *pair(tmp_path, np.where(LAND == 1, np.uint8(target), LAND))).areas
    assert areas[1, target] == pytest.approx(np.sum(LAND == 1) / 100)


@pytest.mark.parametrize(
    ("before", "after", "years"),
    [
        ("cover_2020", "cover_2005", [2020, 2005]),
        ("U2006_CLC2000_V2020_20u1", "U2018_CLC2018_V2020_20u1", [2000, 2018]),
        ("nlcd_2019_land_cover_l48_20210604", "nlcd_2001_land_cover_l48_20230630", [2019, 2001]),
        ("MCD12Q1.061_LC_Type1_doy2010001", "33T_20200101", [2010, 2020]),
        ("epsg2056_1985", "epsg2056_2018", [1985, 2018]),
        ("1990/map", "2000/map", [1990, 2000]),
        ("map_2000m", "map_2020", None),
        ("old", "new", None),
    ],
)
def test_years_from_file_names(tmp_path, before, after, years):
    paths = [tmp_path / f"{name}.tif" for name in (before, after)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
    assert open_cover(build(tmp_path, *map(write_raster, paths, (BEFORE, AFTER))).path).years == years


def test_years_from_band_descriptions_and_a_time_axis(tmp_path):
    source = write_raster(tmp_path / "maps_2024.tif", [BEFORE, AFTER], names=["y2001", "y2013"])
    assert open_cover(build(tmp_path, MapInput(source, 2), MapInput(source, 1)).path).years == [2013, 2001]
    source = write_raster(tmp_path / "axis.tif", [BEFORE, AFTER], metadata={"time#units": "days since 2000-01-01"})
    dataset = gdal.Open(source, gdal.GA_Update)
    for band, days in (1, "366"), (2, "4749"):
        dataset.GetRasterBand(band).SetMetadataItem("NETCDF_DIM_time", days)
    del dataset
    assert open_cover(build(tmp_path, MapInput(source, 1), MapInput(source, 2)).path).years == [2001, 2013]


@pytest.mark.parametrize("maps_forward", [True, False])
@pytest.mark.parametrize("temperatures_forward", [True, False])
def test_training_needs_both_changes_to_run_the_same_way(tmp_path, maps_forward, temperatures_forward):
    maps = [write_raster(tmp_path / f"map_{year}.tif", land) for year, land in ((2005, LAND), (2020, REMAPPED))]
    cover = build(tmp_path, *maps[:: 1 if maps_forward else -1]).path
    years = ["2004-2006", "2019, 2021"][:: 1 if temperatures_forward else -1]
    tags = {"LCTEMP_FORMAT": "1", "KIND": "change", "BEFORE_YEARS": years[0], "AFTER_YEARS": years[1]}
    change = np.random.default_rng(0).normal(size=(20, 20)).astype("f4")
    temperature = write_raster(tmp_path / "change.tif", change, 500, names=["JJA"], metadata=tags)
    if maps_forward == temperatures_forward:
        np.testing.assert_allclose(
            load_training_data(cover, temperature, units="C").observed.temperature[0], change, atol=1e-6
        )
    else:
        with pytest.raises(UserError, match=r"opposite orders.*2004-2006"):
            load_training_data(cover, temperature, units="C")
