"""Effects, bounds, support and summaries, against a model whose values are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import LEFT, TOP, read_raster, write_raster
from known_model import (
    CELLS,
    CROPS,
    ERROR,
    FOREST,
    URBAN,
    WATER,
    WKT,
    applied,
    baseline_of,
    cells,
    known_model,
    landed,
    mixed,
    on_grid,
    scenario_of,
    uniform,
)

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.access import create_raster, open_raster
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.reports.findings import findings_of
from lc_temperature_plugin.core.reports.scenario import write_scenario_report
from lc_temperature_plugin.core.scenarios import regions
from lc_temperature_plugin.core.scenarios.answer import answer_of
from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario

TWO = [(cells(5, 5, 7.5, 8), "Urban", "Crops", 50), (cells(7.5, 5, 10, 8), "Forest")]


def parts_of_two():
    """The part of each cell that each of TWO covers."""
    parts = np.zeros((2, CELLS, CELLS))
    parts[0, 5:8, 5:8], parts[1, 5:8, 7:10] = (1, 1, 0.5), (0.5, 1, 1)
    return parts


def test_effects_means_and_totals(tmp_path):
    result, effect, files = applied(tmp_path, uniform(CROPS), TWO)
    parts = parts_of_two()
    expected = landed(parts[0] * 0.5 * 2 - parts[1])
    assert effect == pytest.approx(np.array([expected, expected / 2]), abs=1e-5)
    assert not effect[:, 8:].any() and not effect[:, :, :5].any()
    for row, part, converted, total in zip(result.rows, parts, (3.75, 7.5), (7.5, -7.5)):
        assert (row["area_km2"], row["converted_km2"], row["total_JJA"]) == pytest.approx((7.5, converted, total), 1e-5)
        assert row["dt_JJA"] == pytest.approx((expected * part).sum() / 7.5, 1e-5)
        assert (row["unsupported_km2"], row["supported"], row["note"]) == (0, 1, "")
    raster = read_raster(files.effect)
    assert raster.names == ["JJA", "DJF"] and np.isfinite(raster.values).all()
    assert raster.metadata["QUANTITY"] == "simulated air"
    assert float(raster.metadata["SCALE"]) == result.limit == pytest.approx(np.abs(expected).max(), 1e-5)


def test_a_polygons_interval_is_that_of_its_joint_errors(tmp_path):
    """Where one polygon undoes its neighbour, their errors cancel as their effects do."""
    codes = uniform(CROPS)
    codes[:, 80:] = FOREST
    polygons = [(cells(5, 5, 8, 8), "Forest"), (cells(8, 5, 11, 8), "Crops")]
    result, effect, files = applied(tmp_path, codes, polygons)
    width = 2 * ERROR * 2**0.5  # for each °C of this conversion
    assert on_grid(files.upper)[0] - effect[0] == pytest.approx(width * np.abs(effect[0]), abs=1e-5)
    assert effect[0] - on_grid(files.lower)[0] == pytest.approx(width * np.abs(effect[0]), abs=1e-5)
    for row in result.rows:
        assert row["upper_JJA"] - row["dt_JJA"] == pytest.approx(width * abs(row["dt_JJA"]), 1e-4)
        assert row["total_upper_JJA"] - row["total_JJA"] == pytest.approx(width * 9, 1e-4)


def test_totals_of_polygons_that_share_cells_add_up(tmp_path):
    result, effect, _ = applied(tmp_path, mixed(), TWO, known_model(bend=0.5))
    assert sum(row["total_JJA"] for row in result.rows) == pytest.approx(effect[0].sum(), 1e-5)


def test_small_regions_give_the_same_results(tmp_path, monkeypatch):
    weights = write_raster(tmp_path / "people.tif", mixed(1).astype("f4"))
    polygons, model = [*TWO, (cells(0, 15.5, 24, 24), "Urban")], known_model(bend=0.5, largest=0.2)
    whole, effect, files = applied(tmp_path, mixed(), polygons, model, weights=weights)
    upper = on_grid(files.upper)
    monkeypatch.setattr(regions, "LARGEST", 5)
    parts, again, files = applied(tmp_path, mixed(), polygons, model, weights=weights)
    assert again == pytest.approx(effect, abs=1e-5) and on_grid(files.upper) == pytest.approx(upper, abs=1e-5)
    for first, second in zip(whole.rows, parts.rows):
        assert first.pop("note") == second.pop("note")
        assert first == pytest.approx(second, 1e-4)


def test_far_apart_polygons_on_a_huge_grid_cost_little(tmp_path):
    side = 40_000
    grid = Grid((LEFT, 10, 0, TOP, 0, -10), side, side, WKT)
    with create_raster(tmp_path / "map.tif", grid, ["codes"], dtype="u1", nodata=0) as raster:
        for corner in 0, side - 200:
            raster.write(np.full((1, 200, 200), CROPS, "u1"), corner, corner)
    model, files = known_model(grid), ScenarioFiles(tmp_path / "effect.tif")
    scenario = scenario_of([(cells(at, at, at + 0.1, at + 0.1), "Forest") for at in (1, 399)])
    result = apply_scenario(model, baseline_of(tmp_path, str(tmp_path / "map.tif"), model), scenario, files)
    assert [row["total_JJA"] for row in result.rows] == pytest.approx([-0.01, -0.01], 1e-4)
    assert files.effect.stat().st_size < 5e6
    effect = open_raster(files.effect)
    assert effect.ReadAsArray(0, 0, 16, 16)[0].sum() == pytest.approx(-100, 1e-4)
    with pytest.raises(UserError, match="more than 10,000,000"):
        applied(tmp_path, str(tmp_path / "map.tif"), [(cells(0, 0, 400, 400), "Forest")], model)


def test_a_conversion_without_evidence_gets_no_number(tmp_path):
    codes = uniform(CROPS)
    codes[:, :65] = WATER
    polygons = [(cells(5, 3, 9, 5), "Forest"), (cells(2, 15, 4, 17), "Forest")]
    result, effect, files = applied(tmp_path, codes, polygons)
    shore, lake = result.rows
    assert (shore["converted_km2"], shore["unsupported_km2"], shore["total_JJA"]) == pytest.approx((5, 3, -5), 1e-5)
    assert "no evidence for it: Water to Forest (3 km²)" in shore["note"]
    assert [lake[name] for name in ("dt_JJA", "lower_JJA", "total_JJA", "supported")] == [None, None, None, 0]
    assert "Water to Forest (7 km²)" in result.warnings[0]
    assert on_grid(files.support, fill=np.nan)[0, 3, 5:9].tolist() == [0, 1, 2, 2]
    for values in effect, on_grid(files.lower), on_grid(files.upper):
        assert np.isnan(values[0, 3, 5:9]).tolist() == [True, False, False, False]
        assert np.isnan(values[:, 14:18, 1:5]).all()  # nor is its spill-over zero


@pytest.mark.parametrize(
    ("code", "target", "percent", "reason"),
    [(CROPS, "Urban", 20, ""), (CROPS, "Urban", 100, "more of a cell"), (URBAN, "Crops", 20, "only in reverse")],
)
def test_extrapolation_is_marked(tmp_path, code, target, percent, reason):
    polygon = [(cells(5, 5, 8, 8), target, None, percent)]
    result, _, files = applied(tmp_path, uniform(code), polygon, known_model(largest=0.3))
    support, (row,) = read_raster(files.support).values, result.rows
    assert support[np.isfinite(support)].tolist() == [1 if reason else 2] * 9 * 2
    assert row["supported"] == (0 if reason else 1) and reason in row["note"] and bool(reason) == bool(row["note"])


def test_a_model_without_skill_says_so_everywhere(tmp_path):
    model = known_model(skill=0)
    result, _, files = applied(tmp_path, uniform(CROPS), TWO, model, report=tmp_path / "report.html")
    assert "no skill" in model.diagnostics.veto and result.warnings[0] == model.diagnostics.veto
    assert all(row["note"].startswith(model.diagnostics.veto) for row in result.rows)
    assert read_raster(files.effect).metadata["WARNING"] == model.diagnostics.veto
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index(model.diagnostics.veto) < page.index("<img")


@pytest.mark.parametrize("pixel", [250, 1000, 3000])
def test_weights_are_counts_where_the_effect_lands(tmp_path, pixel):
    side = CELLS * 1000 // pixel
    people = np.random.default_rng(0).integers(0, 90, (side, side)).astype("i2")
    per_cell = (
        np.kron(people, np.ones((pixel // 250,) * 2) / (pixel // 250) ** 2).reshape(CELLS, 4, CELLS, 4).sum((1, 3))
    )
    weights = write_raster(tmp_path / "people.tif", np.where(people, people, -9).astype("i2"), pixel, nodata=-9)
    rows = applied(tmp_path, uniform(CROPS), TWO, weights=weights)[0].rows
    for row, local in zip(rows, parts_of_two() * [[[1]], [[-1]]]):
        assert row["weighted_JJA"] == pytest.approx((landed(local) * per_cell).sum(), 1e-4)


def test_the_land_cover_after_the_change(tmp_path):
    codes = uniform(CROPS)
    codes[60, 60] = codes[60, 90] = WATER
    files = applied(tmp_path, codes, TWO, land_cover=tmp_path / "after.tif")[2]
    after = on_grid(files.land_cover, Grid((LEFT, 100, 0, TOP, 0, -100), *codes.shape, WKT), CROPS)[0]
    assert (after[50:80, 75:100] == FOREST).all() and np.count_nonzero(after == FOREST) == 750
    assert (
        np.count_nonzero(after[50:80, 50:75] == URBAN) == np.count_nonzero(after == URBAN) == pytest.approx(375, 0.02)
    )
    assert after[60, 60] == WATER


def test_the_land_cover_keeps_the_codes_of_land_that_does_not_change(tmp_path):
    legend = Legend.of(
        [
            (10, "Forest", ""),
            (11, "Forest", ""),
            (20, "Crops", ""),
            (321, "Crops", ""),
            (30, "Urban", ""),
            (40, "Water", ""),
        ]
    )
    codes, model = uniform(CROPS).astype("u2"), replace(known_model(), legend=legend)
    codes[::2], codes[::3] = 11, 321
    files = applied(tmp_path, codes, [(cells(9, 9, 12, 12), "Forest")], model, land_cover=tmp_path / "after.tif")[2]
    codes[90:120, 90:120][codes[90:120, 90:120] != 11] = FOREST
    after = read_raster(files.land_cover)
    assert (on_grid(files.land_cover, Grid((LEFT, 100, 0, TOP, 0, -100), *codes.shape, WKT))[0] == codes)[
        70:140, 70:140
    ].all()
    assert [entry[:2] for entry in json.loads(after.metadata["CLASSES"])][2:4] == [[20, "Crops"], [321, "Crops"]]


def test_the_report_keeps_text_as_text(tmp_path):
    model, scenario = known_model(), scenario_of(TWO)
    object.__setattr__(scenario.polygons[0], "label", "<script>$x^$")
    baseline, files = baseline_of(tmp_path, uniform(CROPS), model), ScenarioFiles(tmp_path / "effect.tif")
    result = apply_scenario(model, baseline, scenario, files)
    findings = findings_of(result, baseline, files.effect, 1, answer_of(result, 1), Progress())
    write_scenario_report(tmp_path / "report.html", findings)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "simulated" in page
    assert f"{result.rows[0]['dt_DJF']:+.2f}" in page and page.count("<img") == 2


def test_it_can_be_cancelled(tmp_path):
    model, reported = known_model(), []
    progress = Progress(reported.append, lambda: any(part > 0.3 for part in reported))
    with pytest.raises(Cancelled):
        apply_scenario(model, baseline_of(tmp_path, mixed(), model), scenario_of(TWO), progress=progress)


def test_percents_that_look_like_fractions_are_pointed_out(tmp_path):
    result = applied(tmp_path, uniform(CROPS), [(cells(5, 5, 7, 7), "Forest", None, 0.4)])[0]
    assert result.rows[0]["converted_km2"] == pytest.approx(0.016, 1e-5) and "0 to 100" in result.warnings[0]


def test_a_model_without_errors_gives_values_but_no_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr("known_model.ERROR", np.nan)
    result, effect, files = applied(tmp_path, uniform(CROPS), TWO, report=tmp_path / "report.html")
    assert result.rows[0]["total_JJA"] == pytest.approx(7.5, 1e-5) and result.rows[0]["lower_JJA"] is None
    assert np.isfinite(effect).all() and np.isnan(on_grid(files.lower)[:, 5:8, 5:10]).all()
    assert "gives no range" in (tmp_path / "report.html").read_text("utf-8")


def test_the_supported_part_is_that_in_cells_which_the_map_shows_as_supported(tmp_path):
    """Urban to crops was seen only in reverse: a tenth of it marks a cell, and a fiftieth does not."""
    codes = uniform(FOREST)
    codes[50, 50:60], codes[50, 60:62] = URBAN, URBAN
    result, _, files = applied(tmp_path, codes, [(cells(5, 5, 9, 6), "Crops")])
    assert on_grid(files.support)[0, 5, 5:9].tolist() == [1, 2, 2, 2]
    assert result.rows[0]["supported"] == pytest.approx(0.75, 1e-5)


def test_a_summary_evaluates_the_model_once_for_each_period(tmp_path, monkeypatch):
    model, calls = known_model(), []
    response = type(model.responses[0])
    sources = response.cell_effects
    monkeypatch.setattr(response, "cell_effects", lambda *arguments: calls.append(1) or sources(*arguments))
    people = write_raster(tmp_path / "people.tif", np.ones((24, 24), "f4"), 1000)
    result, _, _ = applied(tmp_path, uniform(CROPS), [(cells(5, 5, 9, 6), "Forest")], model, weights=people)
    assert len(calls) == len(model.periods) and result.rows[0]["weighted_JJA"] == pytest.approx(-4, 1e-4)
