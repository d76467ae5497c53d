"""Simulated scenes whose pattern has a known strength on each day."""

import numpy as np
import pytest
from climate_files import seasonal, write_series
from helpers import write_raster

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.climate.seasons import Selection, temperature_change
from lc_temperature_plugin.core.climate.temperature_file import SCENE_SPREAD

PATTERN = np.random.default_rng(0).normal(0, 1, (100, 100))


def scenes(folder, amplitudes, noise=0, cloud=0, month="2019-07", name="MOD11A1_LST_Day"):
    generator, files = np.random.default_rng(1), []
    for day, amplitude in enumerate(amplitudes, 1):
        values = generator.normal(15, 2) + amplitude * PATTERN + generator.normal(0, noise, PATTERN.shape)
        values[generator.random(PATTERN.shape) < cloud] = np.nan
        files.append(write_raster(folder / f"{name}_{month}-{day:02}.tif", values, pixel=1000))
    return files


def errors(folder, *files):
    seasonal(folder, *files, units="C")
    return open_temperature(folder / "result.tif").contrast_errors


@pytest.mark.parametrize(("noise", "cloud"), [(0, 0), (1, 0), (0.5, 0.3)])
def test_the_error_is_that_of_the_mean_amplitude(tmp_path, noise, cloud):
    amplitudes = np.linspace(0.6, 1.4, 8)
    expected = amplitudes.std(ddof=1) / np.sqrt(8)
    assert errors(tmp_path, *scenes(tmp_path, amplitudes, noise, cloud)) == pytest.approx([expected], rel=0.12)


@pytest.mark.parametrize("noise", [0, 2])
def test_level_and_noise_add_next_to_nothing(tmp_path, noise):
    (error,) = errors(tmp_path, *scenes(tmp_path, [1] * 9, noise))
    assert error < 0.02


def test_few_scenes_get_the_usual_spread(tmp_path):
    files = scenes(tmp_path, [1, 1])
    assert errors(tmp_path, files[0]) == open_temperature(files[0], "C").contrast_errors == (SCENE_SPREAD,)
    assert 0.3 * SCENE_SPREAD < errors(tmp_path, *files)[0] < SCENE_SPREAD / np.sqrt(2)


@pytest.mark.parametrize("name", ["MOD11A1_LST_Day_2019-07.tif", "MOD11C3.A2019182.tif", "tskin_2019-07-15.tif"])
def test_a_single_mean_or_model_map_gets_none(tmp_path, name):
    path = write_raster(tmp_path / name, PATTERN + 20, pixel=1000)
    assert errors(tmp_path, path) == open_temperature(path, "C").contrast_errors == ()


@pytest.mark.parametrize(("name", "pixel"), [("t.tif", 30), ("lst_JJA_2019.tif", 100), ("landsat_2019-07.tif", 1000)])
def test_a_fine_sensors_mean_of_unknown_scenes_counts_as_few(tmp_path, name, pixel):
    path, few = write_raster(tmp_path / name, PATTERN + 20, pixel=pixel), SCENE_SPREAD / np.sqrt(3)
    assert open_temperature(path, "C").contrast_errors == pytest.approx([few])
    assert errors(tmp_path, path) == pytest.approx([few], abs=1e-4)
    assert open_temperature(path, "C", "air").contrast_errors == ()


def test_a_map_of_100_m_that_names_no_quantity_may_be_a_models(tmp_path):
    assert open_temperature(write_raster(tmp_path / "t.tif", PATTERN + 20, pixel=100), "C").contrast_errors == ()


def test_air_gets_none(tmp_path):
    assert errors(tmp_path, write_series(tmp_path / "a.nc")) == ()


def test_the_course_of_the_year_is_no_error(tmp_path):
    files = [file for month in (1, 7) for file in scenes(tmp_path, [month / 4] * 9, month=f"2019-0{month}")]
    assert errors(tmp_path, *files)[0] < 0.02


def test_a_change_between_prepared_layers_keeps_their_errors(tmp_path):
    found = []
    for year, amplitudes in (2010, [1]), (2020, [0.8, 1, 1.2, 1]):
        found += errors(tmp_path, *scenes(tmp_path, amplitudes, month=f"{year}-07"))
        (tmp_path / "result.tif").rename(tmp_path / f"{year}.tif")
    temperature_change(Selection([tmp_path / "2010.tif"]), Selection([tmp_path / "2020.tif"]), tmp_path / "change.tif")
    expected = np.sqrt(np.mean(np.square(found)))
    assert open_temperature(tmp_path / "change.tif").contrast_errors == pytest.approx([expected], abs=1e-3)
