"""Site ranges of a model with known values, in each tool that shows them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import write_raster
from known_model import ALIKE, CELLS, CROPS, applied, baseline_of, cells, known_model, on_grid, scenario_of, uniform
from planted import page_text

from lc_temperature_plugin.core.analysis.exposure import Question, count_exposure
from lc_temperature_plugin.core.analysis.plan_comparison import compare_scenarios

VARIED = replace(ALIKE, scatter=np.full(4, 0.4), sizes=np.array([1.0, 16.0]), decay=np.array([1.0, 0.25]))
NEW_LAND = replace(ALIKE, relative_error=np.array(0.2))


def rows_of(tmp_path, polygons, sites, **options):
    return applied(tmp_path, uniform(CROPS), polygons, known_model(sites=sites), **options)[0].rows


def added_error(row, measure="total"):
    """The standard error that the range has beyond the interval."""
    interval, site_range = (row[f"{measure}_{kind}upper_JJA"] - row[f"{measure}_JJA"] for kind in ("", "site_"))
    return np.sqrt(site_range**2 - interval**2) / 2


def test_a_larger_site_strays_less(tmp_path):
    small, large = rows_of(tmp_path, [(cells(2, 2, 3, 3), "Urban"), (cells(10, 10, 14, 14), "Urban")], VARIED)
    assert added_error(small) == pytest.approx(0.4 * 2**0.5, 1e-4)  # the old land's and the new
    assert added_error(large) / 16 == pytest.approx(0.25 * added_error(small), 1e-4)


def test_the_rasters_and_the_interval_stay_those_of_the_expected_effect(tmp_path):
    found = []
    for sites in ALIKE, VARIED:
        result, _, files = applied(tmp_path, uniform(CROPS), [(cells(2, 2, 5, 5), "Urban")], known_model(sites=sites))
        found.append([result.rows[0]["upper_JJA"], *on_grid(files.upper).ravel()])
    np.testing.assert_allclose(*found, atol=1e-4)


def test_the_error_of_new_land_does_not_cancel_between_warming_and_cooling(tmp_path):
    model, plan = known_model(sites=NEW_LAND), [(cells(2, 2, 4, 4), "Forest"), (cells(9, 9, 10, 11), "Urban")]
    comparison = compare_scenarios(model, baseline_of(tmp_path, uniform(CROPS), model), scenario_of(plan), "AA")
    assert comparison.rows[0]["total_JJA"] == pytest.approx(0, abs=1e-4)
    assert added_error(comparison.rows[0]) == pytest.approx(0.2 * 8, 1e-4)


def test_the_anomaly_goes_in_proportion(tmp_path):
    anomaly = np.full((CELLS // 2, CELLS // 2), np.nan, "f2")
    anomaly[:6] = 1.5
    crops = np.broadcast_to(np.array([0, 255, 0, 0], "u1"), (CELLS, CELLS, 4))
    sites = replace(ALIKE, anomaly=anomaly, frame=np.array([0, 0, 2]), cover=crops)
    plan = [(cells(4, 4, 8, 8), "Forest", None, 40), (cells(4, 16, 8, 20), "Forest", None, 40)]
    hot, unmeasured = (row["total_JJA"] / 16 for row in rows_of(tmp_path, plan, sites))
    assert (hot, unmeasured) == pytest.approx((0.4 * (-1 - 1.5), -0.4), 1e-4)


@pytest.mark.parametrize(("scatter", "words"), [(0.1, []), (0.3, ["Rough"]), (0.5, ["Unclear"])])
def test_the_verdict_goes_by_the_range(tmp_path, scatter, words):
    (row,) = rows_of(tmp_path, [(cells(4, 4, 8, 8), "Forest")], replace(ALIKE, scatter=np.full(4, scatter)))
    assert re.findall(r"(\w+) for JJA", row["note"]) == words


@pytest.mark.parametrize(("left", "tied"), [(2, False), (12, True)])
def test_a_sites_own_error_cancels_only_between_plans_for_the_same_land(tmp_path, left, tied):
    model = known_model(sites=VARIED)
    plans = [(cells(2, 2, 4, 4), "Forest", None, 50), (cells(left, 2, left + 2, 4), "Forest", None, 60)]
    comparison = compare_scenarios(model, baseline_of(tmp_path, uniform(CROPS), model), scenario_of(plans), "AB")
    assert bool(comparison.rows[0]["tied_with"]) == tied


def test_counts_of_people_lead_with_the_range(tmp_path):
    model, people = known_model(sites=VARIED), write_raster(tmp_path / "p.tif", np.full((CELLS, CELLS), 10, "f4"), 1000)
    plan = scenario_of([(cells(4, 4, 8, 8), "Forest", None, 75)])
    result = count_exposure(model, baseline_of(tmp_path, uniform(CROPS), model), plan, Question(people))
    whole = result.whole
    assert whole["people_cooler_site_lower"] < whole["people_cooler_lower"] <= whole["people_cooler"] == 160
    assert whole["mean_dt_site_lower"] < whole["mean_dt_lower"]
    assert f"range {whole['people_cooler_site_lower']:.0f} to" in result.conclusion


def test_an_older_model_gets_no_invented_range(tmp_path):
    (row,) = rows_of(tmp_path, [(cells(4, 4, 8, 8), "Forest")], None, report=tmp_path / "report.html")
    assert row["lower_JJA"] < row["upper_JJA"] and row["site_lower_JJA"] is row["total_site_upper_JJA"] is None
    text = page_text(tmp_path / "report.html")
    assert "no range for one site" in text and "range for this site" not in text
    model, people = known_model(sites=None), write_raster(tmp_path / "p.tif", np.ones((CELLS, CELLS), "f4"), 1000)
    plan = scenario_of([(cells(4, 4, 8, 8), "Forest")])
    result = count_exposure(model, baseline_of(tmp_path, uniform(CROPS), model), plan, Question(people))
    assert "95% interval" in result.conclusion and result.whole["people_cooler_site_lower"] is None
