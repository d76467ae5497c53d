"""The effect as a sensor would see it, against a model whose values and sensor are known."""

import numpy as np
import pytest
from helpers import read_raster, write_raster
from known_model import (
    CELLS,
    CROPS,
    FOREST,
    POINT_SPREAD,
    SENSOR,
    URBAN,
    applied,
    cells,
    known_model,
    mixed,
    on_grid,
)
from planted import page_text
from scipy import ndimage

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.models.sensor import mixing
from lc_temperature_plugin.core.scenarios import predict as prediction
from lc_temperature_plugin.core.scenarios import regions

MODEL = known_model(sensor=SENSOR)
WOOD = [(cells(9, 8, 13, 12), "Forest")]


def shares_of(codes):
    classes = np.stack([codes == code for code in (FOREST, CROPS, URBAN, 0)])
    return classes.reshape(4, CELLS, 10, CELLS, 10).mean((2, 4))


@pytest.fixture
def land():
    """The map, and the shares (class, row, column) before and after. The town lies beside the wood."""
    codes = mixed()
    codes[:, :85] = URBAN
    after = codes.copy()
    after[80:120, 90:130] = FOREST
    return codes, shares_of(codes), shares_of(after)


def by_hand(ground, before, after):
    def blurred(values):
        return ndimage.convolve(values, POINT_SPREAD, mode="constant")

    seen = blurred(ground)
    for size, earlier, later in zip(SENSOR.edge_effects, map(blurred, before), map(blurred, after)):
        seen += size * (mixing(later, 0.5) - mixing(earlier, 0.5))
    return seen


@pytest.mark.parametrize("largest", [256, 3])
def test_a_scenario_is_blurred_and_shifted_but_its_totals_are_not(tmp_path, monkeypatch, land, largest):
    codes, before, after = land
    weights = write_raster(tmp_path / "people.tif", np.random.default_rng(0).random((CELLS, CELLS), "f4"), 1000)
    on_ground, ground, files = applied(tmp_path, codes, WOOD, MODEL, weights=weights)
    assert read_raster(files.effect).metadata["VIEW"] == "ground"
    np.testing.assert_array_equal(ground, applied(tmp_path, codes, WOOD)[1])
    monkeypatch.setattr(regions, "LARGEST", largest)
    report = tmp_path / "report.html"
    result, effect, files = applied(tmp_path, codes, WOOD, MODEL, weights=weights, report=report, as_measured=True)
    expected = np.array([by_hand(each, before, after) for each in ground])
    assert effect == pytest.approx(expected, abs=1e-5)
    assert not effect[expected == 0].any() and effect[0, 13, 6] != 0 == ground[0, 13, 6]
    assert result.rows[0]["dt_JJA"] == pytest.approx(expected[0, 8:12, 9:13].mean(), 1e-4)
    for name in ("total_JJA", "total_upper_DJF", "weighted_JJA"):
        assert result.rows[0][name] == pytest.approx(on_ground.rows[0][name], 1e-5)
    assert read_raster(files.upper).metadata["VIEW"] == "as measured" and "sensor would measure" in page_text(report)


@pytest.mark.parametrize("largest", [256, 5])
def test_a_mapped_change_agrees_and_its_contributions_add_up(tmp_path, monkeypatch, land, largest):
    codes, before, after = land
    _, expected, scenario = applied(tmp_path, codes, WOOD, MODEL, as_measured=True)
    with create_cover(tmp_path / "cover.tif", MODEL.grid, MODEL.legend, True) as writer:
        shares, change = (np.moveaxis(values, 0, -1).astype("f4") for values in (before, after - before))
        writer.write(Cover(shares, change, np.ones((CELLS, CELLS), "f4")))
    monkeypatch.setattr(prediction, "LARGEST", largest)
    files = prediction.PredictionFiles(tmp_path / "e.tif", upper=tmp_path / "u.tif", contributions=tmp_path / "c.tif")
    prediction.predict(MODEL, tmp_path / "cover.tif", files, as_measured=True)
    assert on_grid(files.effect) == pytest.approx(expected, abs=1e-5)
    assert on_grid(files.upper) == pytest.approx(on_grid(scenario.upper), abs=1e-5)
    assert on_grid(files.contributions).reshape(2, 4, CELLS, CELLS).sum(1) == pytest.approx(expected, abs=1e-5)


def test_without_a_sensor_the_two_views_are_the_same(tmp_path):
    np.testing.assert_array_equal(*(applied(tmp_path, mixed(), WOOD, as_measured=on)[1] for on in (False, True)))


def test_mixing_is_an_arch_that_steepens_at_its_start():
    shares = np.linspace(0, 1, 21)
    assert mixing(shares, 0.01) == pytest.approx(shares * (1 - shares), abs=1e-3)
    steep = mixing(shares, 8)
    assert (steep[0], steep[-1], steep.max(), shares[steep.argmax()]) == pytest.approx((0, 0, 0.25, 0.25), abs=1e-3)


@pytest.mark.parametrize("as_measured", [False, True])
def test_the_numbers_are_the_same_without_maps_of_the_interval(tmp_path, as_measured):
    """Errors then land only under the polygons."""
    given = mixed(), [(cells(8, 9, 11.5, 12), "Forest"), (cells(11, 11, 14, 13), "Urban")], known_model(sensor=SENSOR)
    full, expected, _ = applied(tmp_path, *given, as_measured=as_measured)
    plain, effect, _ = applied(tmp_path, *given, as_measured=as_measured, lower=None, upper=None)
    assert effect == pytest.approx(expected, abs=1e-5)
    assert plain.rows == [pytest.approx(row, abs=1e-5) for row in full.rows]
