"""People who are cooler or warmer, against plain numpy."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import write_raster
from known_model import (
    CELLS,
    CROPS,
    FOREST,
    URBAN,
    WATER,
    applied,
    baseline_of,
    cells,
    known_model,
    mixed,
    on_grid,
    scenario_of,
)

from lc_temperature_plugin.core.analysis import residents
from lc_temperature_plugin.core.analysis.census import Census
from lc_temperature_plugin.core.analysis.exposure import Question, count_exposure
from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.geometry import edges
from lc_temperature_plugin.core.reports.exposure import write_exposure_report

CODES = mixed()
PLAN = [(cells(2, 2, 12, 9), "Forest", "Urban", 80), (cells(14, 12, 20, 20), "Urban", "Forest")]
SIDES = [(0, 0, 7.5, 24), (7.5, 0, 24, 15.2), (5, 5, 18, 24)]  # the last overlaps the others
ZONES = scenario_of([(cells(*sides),) for sides in SIDES])


def pixels_of(left, top, right, bottom):
    chosen = np.zeros(CODES.shape, bool)
    chosen[round(10 * top) : round(10 * bottom), round(10 * left) : round(10 * right)] = True
    return chosen


def finer(values):
    return np.kron(values, np.ones((10, 10)))


def counted(folder, population, zones=ZONES, plan=PLAN, codes=CODES, model=None, **question):
    model = model or known_model(slope=0.05)
    return count_exposure(
        model, baseline_of(folder, codes, model), scenario_of(plan), Question(population, zones, **question)
    )


def assert_as_numpy(result, people, folder, period=0, threshold=0.5):
    """`people` are in the baseline's pixels."""
    effect, masks = (
        finer(applied(folder, CODES, PLAN, known_model(slope=0.05))[1][period]),
        [pixels_of(*each) for each in SIDES],
    )
    for row, mask in zip([*result.rows, result.whole], [*masks, np.any(masks, 0)]):
        expected = [
            people[mask].sum(),
            people[mask & (effect <= -threshold)].sum(),
            people[mask & (effect >= threshold)].sum(),
        ]
        assert [row["people"], row["people_cooler"], row["people_warmer"]] == pytest.approx(expected, 1e-5)
        assert row["mean_dt"] == pytest.approx(np.average(effect[mask], weights=people[mask]), abs=1e-5)
    assert result.whole["people_cooler"] and result.whole["people_warmer"]


@pytest.mark.parametrize("pixel", [100, 1000, 2000])
def test_a_raster_on_any_grid(tmp_path, monkeypatch, pixel):
    monkeypatch.setattr(residents, "NEIGHBOURHOOD", 8)
    people, side = np.random.default_rng(1).gamma(1, 20, (CELLS * 1000 // pixel,) * 2).astype("f4"), pixel // 100
    result = counted(tmp_path, write_raster(tmp_path / "people.tif", people, pixel), period="DJF", threshold=0.3)
    assert_as_numpy(result, np.kron(people, np.ones((side, side))) / side**2, tmp_path, 1, 0.3)


def test_census_polygons_are_spread_over_their_built_land(tmp_path):
    tracts, counts = [(0, 0, 10.3, 24), (10.3, 0, 24, 11), (10.3, 11, 24, 24)], [5000, 12500, 800.5]
    result = counted(tmp_path, Census(scenario_of([(cells(*each),) for each in tracts]), counts))
    homes = [pixels_of(*each) & (CODES == URBAN) for each in tracts]
    assert_as_numpy(
        result, sum(each * count / each.sum() for each, count in zip(homes, (5000, 12500, 800.5))), tmp_path
    )


@pytest.mark.parametrize("kind", ["finer", "coarser", "census"])
def test_overlapping_zones_are_held_a_batch_at_a_time(tmp_path, monkeypatch, kind):
    random = np.random.default_rng(3)
    zones = scenario_of([(cells(x, y, x + 9.3, y + 9.3),) for x, y in random.uniform(0, 14, (60, 2))])
    if kind == "census":
        population = Census(scenario_of([(cells(x, 0, x + 3, 24),) for x in range(0, 24, 3)]), [900] * 8)
    else:
        pixel = 500 if kind == "finer" else 2000
        people = random.gamma(1, 20, (CELLS * 1000 // pixel,) * 2).astype("f4")
        population = write_raster(tmp_path / "people.tif", people, pixel)
    at_once, held, original = counted(tmp_path, population, zones), [], residents._residents
    monkeypatch.setattr(edges, "BATCH", 500)
    monkeypatch.setattr(residents, "_residents", lambda *given: held.append(len(given[2].rows)) or original(*given))
    in_batches = counted(tmp_path, population, zones)
    assert max(held) < 1000 and sum(held) > 6000
    for row, expected in zip([*in_batches.rows, in_batches.whole], [*at_once.rows, at_once.whole]):
        numbers = {name: value for name, value in expected.items() if isinstance(value, float)}
        assert row == {**expected, **{name: pytest.approx(value, 1e-5, 1e-5) for name, value in numbers.items()}}


def test_a_tract_without_built_land_keeps_its_people_and_one_half_off_the_map_half(tmp_path):
    census = Census(scenario_of([(cells(1, 1, 3, 3),), (cells(22, 5, 26, 6),)]), [70, 100])
    assert counted(tmp_path, census, None, codes=mixed(codes=(FOREST, CROPS))).whole["people"] == pytest.approx(
        120, 1e-5
    )


@pytest.mark.parametrize("cropped", [False, True])
def test_land_that_the_baseline_lacks_keeps_its_part_of_a_tracts_people(tmp_path, cropped):
    codes = CODES[:, :60] if cropped else np.where(pixels_of(0, 0, 6, 24), CODES, 0).astype(CODES.dtype)
    census, zones = Census(scenario_of([(cells(0, 0, 24, 24),)]), [1000]), scenario_of([(cells(0, 0, 6, 24),)])
    result = counted(tmp_path, census, zones, codes=codes)
    assert result.whole["people"] == pytest.approx(250, 1e-4) and "maps only a part" in result.warnings[-1]
    assert counted(tmp_path, census, None, codes=codes).whole["people"] == pytest.approx(1000, 1e-4)
    assert not any("maps only a part" in warning for warning in counted(tmp_path, census, zones).warnings)


def test_nobody_need_live_on_a_sea_that_is_nodata(tmp_path):
    land, tract = pixels_of(0, 0, 6, 24), scenario_of([(cells(0, 0, 24, 24),)])
    census, codes = Census(tract, [1000], mapped_only=True), np.where(land, CODES, 0).astype(CODES.dtype)
    result = counted(tmp_path, census, scenario_of([(cells(0, 0, 6, 24),)]), codes=codes)
    assert result.whole["people"] == pytest.approx(1000, 1e-4) and "maps only a part" not in "".join(result.warnings)


@pytest.mark.parametrize(("pixel", "warned"), [(1000, False), (4000, True)])
def test_a_population_much_coarser_than_the_model_is_warned_of(tmp_path, pixel, warned):
    people = write_raster(tmp_path / "people.tif", np.ones((CELLS * 1000 // pixel,) * 2, "f4"), pixel)
    assert any("spread evenly" in warning for warning in counted(tmp_path, people).warnings) == warned


def test_the_range_holds_the_counts_of_the_models_errors(tmp_path):
    """One conversion has one error, so the bounds of the count are the counts at the effect's bounds."""
    people, plan = np.ones((CELLS, CELLS), "f4"), [(cells(0, 0, 24, 24), "Forest", "Crops")]
    result = counted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000), None, plan)
    files = applied(tmp_path, CODES, plan, known_model(slope=0.05))[2]
    bounds = [(on_grid(path)[0] <= -0.5).sum() for path in (files.upper, files.lower)]
    assert [result.whole["people_cooler_lower"], result.whole["people_cooler_upper"]] == pytest.approx(bounds, abs=20)
    assert bounds[1] - bounds[0] > 100


def test_temperatures_before_and_after(tmp_path):
    random = np.random.default_rng(2)
    people, today = (
        random.uniform(0, 9, (CELLS, CELLS)).astype("f4"),
        random.uniform(20, 30, (CELLS, CELLS)).astype("f4"),
    )
    population = write_raster(tmp_path / "people.tif", people, 1000)
    layer = open_temperature(write_raster(tmp_path / "today.tif", today, 1000, names=["JJA"]))
    row = counted(tmp_path, population, None, temperature=layer).whole
    assert row["temperature_before"] == pytest.approx(np.average(today, weights=people), 1e-5)
    assert row["temperature_after"] - row["temperature_before"] == pytest.approx(row["mean_dt"], abs=1e-5)
    with pytest.raises(UserError, match="has JJA, but not DJF"):
        counted(tmp_path, population, temperature=layer, period="DJF")
    layer.quantity = "daytime surface"
    with pytest.raises(UserError, match="holds daytime surface"):
        counted(tmp_path, population, temperature=layer)


def test_what_is_not_known_is_not_counted_as_nobody(tmp_path):
    zones = scenario_of(
        [(cells(*sides),) for sides in ((0, 0, 10, 10), (14, 0, 20, 10), (40, 40, 41, 41), (-5, 12, 5, 20))]
    )
    population = write_raster(tmp_path / "people.tif", np.ones((CELLS, 12), "f4"), 1000)
    result = counted(tmp_path, population, zones, [(cells(2, 2, 4, 4), WATER)])
    no_evidence, uncovered, far, partly = result.rows
    assert no_evidence["people_no_evidence"] >= 4 and "no evidence" in result.conclusion
    assert uncovered["people"] is None and "does not cover" in uncovered["note"] and far["people"] is None
    assert partly["people"] == pytest.approx(40) and "outside the model's area" in partly["note"]


def test_the_report_keeps_names_as_text(tmp_path):
    zones = replace(ZONES, polygons=[replace(each, name="<b>$x_{</b>") for each in ZONES.polygons])
    result = counted(tmp_path, write_raster(tmp_path / "people.tif", np.full((CELLS, CELLS), 50, "f4"), 1000), zones)
    write_exposure_report(tmp_path / "report.html", result, baseline_of(tmp_path, CODES, result.overlay.model))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;$x_{" in page and "<b>" not in page and "°C cooler, and about" in page


def test_a_change_without_evidence_gives_no_count(tmp_path):
    people = write_raster(tmp_path / "people.tif", np.ones(CODES.shape, "f4"))
    result = counted(tmp_path, people, plan=[(cells(1, 1, 3, 3), "Water")])
    assert result.whole["people_no_evidence"] > 0 and "no evidence" in result.conclusion
    assert [result.whole[name] for name in ("people_cooler", "people_warmer_upper", "mean_dt")] == [None] * 3
    assert result.rows[1]["people_cooler"] == 0  # out of its reach
    write_exposure_report(tmp_path / "report.html", result, baseline_of(tmp_path, CODES, known_model()))


def test_zones_beyond_the_census_have_no_number(tmp_path):
    result = counted(tmp_path, Census(scenario_of([(cells(0, 0, 7.5, 24),)]), [1000]))
    assert [row["people"] is None for row in result.rows] == [False, True, False]
    assert ["does not cover" in row["note"] for row in result.rows] == [False, True, True]
