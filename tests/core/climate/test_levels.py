"""Simulated scenes: a fixed pattern, a level for each day, and clouds."""

import numpy as np
import pytest
from climate_files import assert_close, seasonal, write_series
from helpers import LEFT, TOP, write_raster

from lc_temperature_plugin.core.climate import formats, screening
from lc_temperature_plugin.core.climate.levels import fit_levels

GROUND = 25 + np.random.default_rng(0).normal(0, 1, (40, 60)) + 6 * (np.arange(60) < 20)  # a town in the west
JULY = {"07-03": -5, "07-11": 0, "07-19": 8}


def scenes(folder, levels, gaps=None, tile=np.s_[:, :], name="lst", patterns=None):
    files = []
    for day, level in levels.items():
        values = GROUND + level + (patterns or {}).get(day, 0)
        for gap in (gaps or {}).get(day, ()):
            values[gap] = np.nan
        transform = (LEFT + 100 * (tile[1].start or 0), 100, 0, TOP, 0, -100)
        files.append(write_raster(folder / f"{name}_2019-{day}.tif", values[tile], transform=transform))
    return files


@pytest.mark.parametrize("shape", [(5, 40), (40, 5)])
def test_levels_are_those_of_dense_least_squares(shape):
    generator = np.random.default_rng(0)
    values = np.where(generator.random(shape) < 0.2, np.nan, generator.normal(size=shape))
    scene, cell = np.nonzero(np.isfinite(values))
    design = np.hstack([np.eye(shape[0])[scene], np.eye(shape[1])[cell]])
    expected = np.linalg.lstsq(design, values[scene, cell], rcond=None)[0][: shape[0]]
    assert_close(np.diff(fit_levels(values)), np.diff(expected), 1e-9)


@pytest.mark.parametrize("gap", [np.s_[:, :20], np.s_[:8], np.s_[7, 9]])
def test_clouds_leave_no_seam_even_over_just_the_town_on_the_hot_day(tmp_path, gap):
    assert_close(seasonal(tmp_path, *scenes(tmp_path, JULY, {"07-19": [gap]})).values, GROUND + 1)


def test_a_gap_that_is_a_whole_block_or_misses_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(screening, "BLOCK_CELLS", 256**2)
    ground = np.random.default_rng(0).normal(25, 1, (512, 512))
    for number, gap in enumerate([np.s_[:256], np.s_[0, 0]]):
        hot = ground + 6
        hot[gap] = np.nan
        days = {3: ground, 4: hot}
        files = [write_raster(tmp_path / f"{'ab'[number]}_2019-07-0{day}.tif", days[day]) for day in days]
        assert_close(seasonal(tmp_path, *files).values, ground + 3)


def test_scenes_that_fit_in_memory_are_decoded_once_and_give_the_same_mean(tmp_path, monkeypatch):
    files, reads, read = [], [], formats._read
    for day, level in JULY.items():
        stem, cloud = f"LC08_L2SP_196024_2019{day.replace('-', '')}_20200825_02_T1", np.indices(GROUND.shape)[0] < level
        numbers = np.round((GROUND + level - 30 * cloud + 273.15 - 149) / 0.00341802)
        layers = {"ST_B10": numbers, "QA_PIXEL": np.where(cloud, 22280, 21824)}
        files.append([write_raster(tmp_path / f"{stem}_{name}.TIF", layers[name].astype("u2")) for name in layers])
    temperatures, quality = zip(*files)
    monkeypatch.setattr(formats, "_read", lambda *given: reads.append(given[1]) or read(*given))
    kept = seasonal(tmp_path, *temperatures, quality=quality, units="landsat").values
    assert_close(kept, GROUND + 1, 0.01)
    once = len(reads)
    monkeypatch.setattr(screening, "_KEPT_VALUES", 0)
    np.testing.assert_array_equal(seasonal(tmp_path, *temperatures, quality=quality, units="landsat").values, kept)
    assert len(reads) - once == once + 2 * len(files)


def test_tiles_of_one_date_share_a_level(tmp_path):
    west = scenes(tmp_path, JULY, tile=np.s_[:, :35], name="west")
    east = scenes(tmp_path, {"07-03": -5, "07-11": 0}, tile=np.s_[:, 30:], name="east")
    assert_close(seasonal(tmp_path, *west, *east).values, GROUND + 1)


def test_areas_that_share_no_scene_keep_their_own_means(tmp_path):
    west = scenes(tmp_path, JULY, {"07-19": [np.s_[:9]]}, np.s_[:, :30])
    east = scenes(tmp_path, {"07-04": 2, "07-12": 6}, tile=np.s_[:, 30:])
    assert_close(seasonal(tmp_path, *west, *east).values, GROUND + np.where(np.arange(60) < 30, 1, 4))


def test_a_scene_on_a_finer_grid_is_levelled_too(tmp_path):
    fine = np.kron(GROUND + 8, np.ones((2, 2)))
    fine[:, :41] = np.nan
    files = [*scenes(tmp_path, {"07-03": -5, "07-11": 0}), write_raster(tmp_path / "t_2019-07-19.tif", fine, pixel=50)]
    assert_close(seasonal(tmp_path, *files).values, GROUND + 1)


def test_a_glimpse_neither_leaves_a_speck_nor_moves_the_mean(tmp_path):
    files = scenes(tmp_path, {**JULY, "07-27": -15}, {"07-27": [np.s_[2:], np.s_[:, 2:]]})
    values = seasonal(tmp_path, *files).values
    assert np.ptp(values - GROUND) < 1e-3
    assert_close(values, GROUND + 1, 0.1)


def test_other_scenes_of_the_season_stand_in_for_a_clouded_month(tmp_path):
    gaps = {"08-04": [np.s_[:10]], "07-03": [np.s_[:2]], "07-11": [np.s_[:2]]}
    values = seasonal(tmp_path, *scenes(tmp_path, {**JULY, "08-04": 7}, gaps)).values[0]
    assert np.isnan(values[:2]).all()  # one scene is too few
    assert_close(values[2:], GROUND[2:] + 4)


def test_a_month_with_a_pattern_of_its_own_is_not_filled(tmp_path):
    harvest = {"08-04": np.random.default_rng(1).normal(0, 3, GROUND.shape)}
    files = scenes(tmp_path, {**JULY, "08-04": 7}, {"08-04": [np.s_[:10]]}, patterns=harvest)
    values = seasonal(tmp_path, *files).values[0]
    assert np.isnan(values[:10]).all()
    assert_close(values[10:], (GROUND + 4 + harvest["08-04"] / 2)[10:])


def test_a_fixed_mask_and_an_empty_day_are_read_once(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(15, 5, (31, 3, 4))
    values[:, 0], values[4] = np.nan, np.nan
    path = write_series(tmp_path / "a.nc", values, time=(["time"], np.arange(31), {"units": "days since 2001-07-01"}))
    reads, batches = [], screening.FileReader.batches
    monkeypatch.setattr(screening.FileReader, "batches", lambda *given: reads.append(1) or batches(*given))
    assert_close(seasonal(tmp_path, path).values, np.delete(values, 4, 0).mean(0))
    assert len(reads) == 1


@pytest.mark.parametrize(("years", "expected"), [(2, 21), (3, 20)])
def test_years_of_eight_day_composites_keep_their_plain_mean(tmp_path, years, expected):
    days = [365 * year + day for year in range(years) for day in (3, 11, 19, 27)]
    values = np.full((len(days), 3, 4), 20.0)
    values[0] += len(days)
    values[0, 0, 0] = np.nan
    time = ["time"], days, {"units": "days since 2001-07-01"}
    result = seasonal(tmp_path, write_series(tmp_path / "a.nc", values, time=time, name="LST_Day_1km"))
    assert_close(result.values[0, 0, :2], [expected, 21])
