"""Simulated maps whose change is partly false, and temperatures that know what really happened."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from helpers import altered, read_raster, write_raster
from planted import CROPS, FOREST, LEVELS, NAMES, URBAN, field, grid, one_conversion, page_text, total
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.climate.layer import create_dates, create_temperature
from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models import false_change, loading, sampling
from lc_temperature_plugin.core.models.data import Observations, Predictors, TrainingData
from lc_temperature_plugin.core.models.false_change import allow_for_false_change, measure_trace
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.models.training import train

SIZE, PIXELS = 72, 5  # cells along the map, and pixels along a cell


def shares(classes):
    return np.eye(len(NAMES), dtype="f4")[classes].reshape(SIZE, PIXELS, SIZE, PIXELS, -1).mean((1, 3))


def world(early=0.0, late=0.0, real=0.1, levels=LEVELS, hills=(0, 0), blur=0.0, shift=(0, 0), seed=0):
    """Two-date data and both dates' means. `real`, `early` and `late` are parts of the land that could change.

    `hills` is the °C by which the earlier and the later woods are cooler at both dates, for lying higher.
    """
    random = np.random.default_rng(seed)

    def patches(part):
        values = field(random, (SIZE * PIXELS,) * 2, 2)
        return values > np.quantile(values, 1 - part)

    before = np.argmax([field(random, (SIZE * PIXELS,) * 2, 5) + bias for bias in (0.3, 0.6, 0, -0.6)], 0)
    after, conversions = before.copy(), ((CROPS, FOREST), (CROPS, URBAN), (FOREST, CROPS))
    for old, new in conversions:
        after[(before == old) & patches(real)] = new
    ground = np.array([shares(before), shares(after)])
    fixed = 15 + 0.1 * field(random, (SIZE, SIZE), 1) - np.tensordot(hills, ground[..., FOREST], 1)
    dates = ground @ levels + fixed + [0.6 * field(random, (SIZE, SIZE), 12) for _ in ground]
    dates = ndimage.shift(ndimage.gaussian_filter(dates, (0, blur, blur)), (0, *shift), order=1, mode="nearest")
    dates = (dates + 0.03 * random.standard_normal(dates.shape))[:, None].astype("f4")
    for old, new in conversions:
        before[(before == after) & (after == new) & patches(early)] = old
        after[(before == after) & (before == old) & patches(late)] = new
    predictors = Predictors(
        shares(before), shares(after) - shares(before), np.zeros((SIZE, SIZE, 0), "f4"), *np.indices((SIZE, SIZE))
    )
    legend = Legend.of((index + 1, name, "") for index, name in enumerate(NAMES))
    observed = Observations(("JJA",), "simulated air", dates[1] - dates[0])
    return TrainingData(legend, grid((SIZE, SIZE)), predictors, observed), dates


def write_world(folder, data, dates, periods=("JJA",), tags=None):
    cover, temperature = folder / "cover.tif", folder / "change.tif"
    with create_cover(cover, data.grid, data.legend, True) as writer:
        writer.write(Cover(data.predictors.shares, data.predictors.change, np.ones((SIZE, SIZE), "f4")))
    tags = {"DATES_FILE": "yes", **(tags or {})}
    with create_temperature(temperature, data.grid, periods, "change", "simulated surface", tags) as writer:
        writer.write(dates[1] - dates[0])
    with create_dates(temperature, data.grid, periods) as writer:
        writer.write(np.concatenate(dates))
    return cover, temperature


@pytest.mark.parametrize("sensor", [{}, {"blur": 1.5, "shift": (1.4, -0.6)}])
@pytest.mark.parametrize("wrong", ["early", "late"])
def test_the_missing_trace_is_measured_and_put_down_to_the_right_map(wrong, sensor):
    data, dates = world(**{wrong: 0.15}, **sensor)
    mapped, real = (each.predictors.change @ LEVELS for each in (data, world()[0]))
    mapped, real = (ndimage.gaussian_laplace(values, 1 + sensor.get("blur", 0)) for values in (mapped, real))
    missing = 1 - np.sum(mapped * real) / np.sum(mapped**2)
    trace = measure_trace(data.predictors, dates)
    assert missing > 0.3
    assert trace.missing.value == pytest.approx(missing, abs=2.5 * trace.missing.error)
    assert getattr(trace, wrong).value == pytest.approx(missing, abs=0.15)

    result = allow_for_false_change(data, dates)
    later = wrong == "early"
    np.testing.assert_array_equal(result.observed.temperature, dates[int(later)])
    np.testing.assert_allclose(
        result.predictors.shares, data.predictors.shares + later * data.predictors.change, 0, 1e-6
    )
    assert not result.two_dates
    assert f"About {max(trace.missing, trace.early).value:.0%} of the mapped change left no trace" in result.notes[-1]


def test_the_effect_is_right_when_both_maps_are_wrong():
    data, dates = world(early=0.1, late=0.1)
    result = allow_for_false_change(data, dates)
    assert 0.55 < result.observed.known.mean() < 0.9
    assert "mean of both dates" in result.notes[-1]
    assert total(train(result).model, one_conversion())[0] == pytest.approx(1, abs=0.1)
    assert total(train(data).model, one_conversion())[0] < 0.75


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "no clear sign"),
        ({"blur": 2, "shift": (-1, 2)}, "no clear sign"),
        ({"hills": (1.5, 0)}, "not clearly patchy"),
        ({"hills": (0, 1.5)}, "not clearly patchy"),
        ({"levels": 0 * LEVELS, "early": 0.1}, "could not be checked"),
        ({"real": 0}, "could not be checked"),
        ({"real": 0, "early": 0.1, "late": 0.1}, "Train on one date"),
        ({"levels": 0 * LEVELS, "hills": (1.5, 0)}, "Train on one date"),
    ],
)
def test_other_data_only_gets_a_note(settings, words, seed):
    data, dates = world(**settings, seed=seed)
    result = allow_for_false_change(data, dates)
    assert result.predictors is data.predictors
    assert result.observed.temperature is data.observed.temperature
    assert words in result.notes[-1]


def test_a_stronger_sun_at_one_date_is_not_false_change():
    data, dates = world()
    dates[0] = 1.5 * dates[0]
    data = replace(data, observed=replace(data.observed, temperature=dates[1] - dates[0]))
    assert measure_trace(data.predictors, dates).missing.value == pytest.approx(0, abs=0.04)


def test_a_stronger_sun_lends_no_skill_to_change_that_never_happened():
    data, dates = world(real=0, early=0.15)
    dates[0] = 1.5 * dates[0]
    data = replace(data, observed=replace(data.observed, temperature=dates[1] - dates[0]))
    assert total(train(allow_for_false_change(data, dates)).model, one_conversion())[0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("sampled", [False, True])
def test_loading_copes_with_gaps_and_periods_that_are_left_out(tmp_path, monkeypatch, sampled):
    if sampled:
        monkeypatch.setattr(sampling, "MOST_VALUES", 100)
    data, dates = world(early=0.15)
    dates = np.concatenate([np.full_like(dates, np.nan), dates], 1)
    dates[0, :, 20:30] = data.predictors.shares[:, 50:55] = np.nan
    files = write_world(tmp_path, data, dates, ("DJF", "JJA"), {"CONTRAST_ERRORS": "0.3,0.1", "FOOTPRINT": "1000"})
    height = write_raster(tmp_path / "height.tif", field(np.random.default_rng(1), (SIZE, SIZE), 3), 1000)
    loaded = loading.load_training_data(*files, [height])
    assert not loaded.two_dates
    assert loaded.observed.known.sum() == (SIZE - 10) * (SIZE - 5)
    known = loaded.observed.known
    np.testing.assert_array_equal(
        loaded.observed.temperature[0][known],
        dates[1, 1][loaded.predictors.rows[known], loaded.predictors.columns[known]],
    )
    assert (loaded.observed.periods, loaded.observed.contrast_errors) == (("JJA",), (0.1,))
    assert loaded.observed.footprint == 1000
    assert loading.load_training_data(*files, check_change=False).two_dates


def test_the_tools_work_with_a_model_that_compares_places(run, tmp_path):
    cover, temperature = map(str, write_world(tmp_path, *world(early=0.15)))
    inputs = {"COVER": cover, "TEMPERATURE": temperature, "OUTPUT": ".lctm"}
    trained = run("train", **inputs, REPORT=".html")
    assert not load_model(trained["OUTPUT"]).two_dates
    assert "left no trace" in page_text(trained["REPORT"])
    predicted = read_raster(run("predict", MODEL=trained["OUTPUT"], COVER=cover, OUTPUT=".tif")["OUTPUT"])
    np.testing.assert_allclose(predicted.values[0], world(early=0.15)[0].predictors.change @ LEVELS, atol=0.2)
    assert "Urban" in page_text(
        run("effects", MODEL=trained["OUTPUT"], COVER=cover, OUTPUT=".csv", REPORT=".html")["REPORT"]
    )
    assert load_model(run("train", **inputs, REMOVE_BACKGROUND=False)["OUTPUT"]).two_dates


def test_a_conversion_that_left_no_trace_anywhere_is_not_to_be_quoted(tmp_path):
    data, dates = world(real=0.15)
    never_built = np.maximum(data.predictors.change[..., URBAN], 0)
    dates[1, 0] -= never_built * (LEVELS[URBAN] - LEVELS[CROPS])
    files = write_world(tmp_path, data, dates)
    with mock.patch.object(false_change, "_is_partly_false", return_value=False):  # as where hills could explain it
        api.train(*files, tmp_path / "m.lctm")
    rows = {(row["from_class"], row["to_class"]): row for row in api.effects(tmp_path / "m.lctm", files[0], 20)}
    town, wood = rows["Crops", "Urban"], rows["Crops", "Forest"]
    assert town["verdict_JJA"] == "do not quote" != wood["verdict_JJA"]
    assert abs(town["dt_JJA"]) < 0.1 and town["upper_JJA"] > 0.85 * 0.2 * LEVELS[URBAN]


@pytest.mark.parametrize(("early", "two_dates"), [(0.05, True), (0.15, False)])
@pytest.mark.parametrize("method", ["Local effects", "Linear"])
def test_a_fine_sensor_keeps_two_dates_with_little_false_change_and_allows_for_it(early, two_dates, method):
    data, dates = world(early=early)
    assert not allow_for_false_change(data, dates).two_dates
    fine = allow_for_false_change(altered(data, quantity="simulated surface", grid=grid((SIZE, SIZE), 90)), dates)
    value, width = total(train(fine, method).model, one_conversion())
    assert fine.two_dates == two_dates == bool(fine.observed.contrast_errors) and abs(value - 1) < width
