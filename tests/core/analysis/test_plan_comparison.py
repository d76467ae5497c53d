"""Ranking alternative plans."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import write_raster
from known_model import CELLS, CROPS, GRID, URBAN, WATER, applied, baseline_of, cells, known_model, scenario_of, uniform

from lc_temperature_plugin.core.analysis.plan_comparison import compare_scenarios
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.reports.plan_comparison import write_comparison_report


def compared(folder, plans, codes=None, model=None, report=None, **options):
    """`plans` are a name and then a polygon's WKT and attributes."""
    model = model or known_model()
    baseline = baseline_of(folder, uniform(CROPS) if codes is None else codes, model)
    scenario, names = scenario_of([plan[1:] for plan in plans]), [plan[0] for plan in plans]
    comparison = compare_scenarios(model, baseline, scenario, names, **options)
    if report:
        write_comparison_report(report, comparison)
    return comparison, {row["plan"]: row for row in comparison.rows}


def test_three_rankings(tmp_path):
    codes, people = uniform(CROPS), np.zeros((CELLS, CELLS), "f4")
    codes[100:130, 100:130], people[16:, :] = URBAN, 100
    plans = [
        ("Town", cells(3, 3, 6, 6), "Urban"),
        ("Wide", cells(3, 3, 6, 6), "Forest"),
        ("Dense", cells(10, 10, 12, 12), "Forest"),
        ("Near people", cells(3, 19, 5, 21), "Forest"),
        (" wide", cells(15, 3, 18, 6), "Forest"),
    ]
    weights, report = write_raster(tmp_path / "people.tif", people, 1000), tmp_path / "report.html"
    comparison, rows = compared(tmp_path, plans, codes, weights=weights, report=report)
    assert list(rows) == ["Wide", "Dense", "Near people", "Town"]
    assert [row["total_JJA"] for row in rows.values()] == pytest.approx([-18, -12, -4, 18], 1e-5)
    assert (rows["Dense"]["rank_per_km2"], rows["Dense"]["per_km2_DJF"]) == (1, pytest.approx(-1.5, 1e-5))
    assert (rows["Near people"]["rank_weighted"], rows["Near people"]["weighted_JJA"]) == (1, pytest.approx(-400, 1e-4))
    assert comparison.clear and "“Wide” cools most in JJA" in report.read_text("utf-8")
    assert comparison.conclusion.endswith("weights, “Near people” does best.")


def test_plans_are_told_apart_by_their_joint_difference(tmp_path):
    """Their own intervals overlap widely, but both have the same error."""
    plans = [("More", cells(3, 3, 6, 6), "Forest"), ("Less", cells(13, 3, 16, 6), "Forest", None, 95)]
    comparison, rows = compared(tmp_path, plans)
    assert rows["More"]["total_upper_JJA"] > rows["Less"]["total_JJA"]
    assert comparison.clear and rows["More"]["tied_with"] == ""
    assert "per km² cannot be told apart from that of: Less" in rows["More"]["note"]


def test_it_says_when_plans_cannot_be_told_apart(tmp_path):
    codes = uniform(CROPS)
    codes[:, 100:] = URBAN
    plans = [("Fields", cells(3, 3, 6, 6), "Forest"), ("Streets", cells(13, 3, 16, 4), "Forest", None, 95)]
    comparison, rows = compared(tmp_path, plans, codes)
    assert not comparison.clear and "cannot be told apart from: Streets" in comparison.conclusion
    assert rows["Streets"]["tied_with"] == "Fields"


def test_plans_without_a_number_are_not_ranked(tmp_path):
    codes = uniform(CROPS)
    codes[:, 100:] = WATER
    plans = [
        (1.0, cells(13, 3, 16, 6), "Forest"),
        (2.0, cells(103, 3, 106, 6), "Forest"),
        (3.0, cells(3, 3, 6, 6), "Urban"),
        (4.0, cells(3, 3, 6, 6), "Crops"),
        (None, None, None),
    ]
    comparison, rows = compared(tmp_path, plans, codes, period="djf", report=tmp_path / "report.html")
    assert {name: row["rank"] for name, row in rows.items()} == {"4": 1, "3": 2, "1": None, "2": None}
    assert (rows["1"]["total_DJF"], rows["4"]["total_DJF"], rows["4"]["per_km2_DJF"]) == (None, 0, None)
    assert "no evidence" in rows["1"]["note"] and "off the map" in rows["2"]["note"]
    assert "“4” warms least in DJF" in comparison.conclusion


@pytest.mark.parametrize(
    ("name", "period", "message"), [(None, "", "Feature 1: It belongs to no plan"), ("A", "July", "JJA, DJF")]
)
def test_refusals(tmp_path, name, period, message):
    with pytest.raises(UserError, match=message):
        compared(tmp_path, [(name, cells(3, 3, 6, 6), "Forest")], period=period)


def test_an_empty_layer_is_refused(tmp_path):
    with pytest.raises(UserError, match="no polygon"):
        compared(tmp_path, [])


@pytest.mark.parametrize("cause", ["short baseline", "nodata", "short model", "far polygon"])
def test_a_plan_that_is_mostly_off_the_map_is_not_ranked(tmp_path, cause):
    codes, model, large = uniform(CROPS), known_model(), [cells(11, 3, 19, 6)]
    if cause == "short baseline":
        codes = codes[:, :120]
    elif cause == "nodata":
        codes[:, 120:] = 0
    elif cause == "short model":
        model = known_model(replace(GRID, width=12))
    else:
        large = [cells(11, 3, 12, 6), cells(900, 3, 907, 6)]
    plans = [("Small", cells(3, 3, 5, 5), "Forest"), ("Medium", cells(3, 3, 6, 6), "Forest")]
    plans += [("Large", wkt, "Forest") for wkt in large]
    comparison, rows = compared(tmp_path, plans, codes, model, report=tmp_path / "report.html")
    assert {name: row["rank"] for name, row in rows.items()} == {"Medium": 1, "Small": 2, "Large": None}
    assert rows["Large"]["rank_per_km2"] is rows["Large"]["total_JJA"] is None
    assert rows["Large"]["missing"] == pytest.approx(7 / 8) and "cut it to the mapped land" in rows["Large"]["note"]
    assert not comparison.clear and "might do better: Large" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("beyond", "rival", "rank", "tied_with"),
    [(0.1, 10.05, 2, ""), (0.8, 10.5, 2, "Rival"), (5, 12, None, ""), (5, 16, 2, ""), (5, 8, 1, "")],
)
def test_missing_land_counts_where_it_could_change_the_order(tmp_path, beyond, rival, rank, tied_with):
    plans = [("Edge", cells(14, 3, 24 + beyond, 4), "Forest"), ("Rival", cells(2, 9, 2 + rival, 10), "Forest")]
    edge = compared(tmp_path, plans)[1]["Edge"]
    assert (edge["rank"], edge["tied_with"]) == (rank, tied_with) and edge["per_km2_JJA"] == pytest.approx(-1, 1e-5)


def test_the_best_for_people_is_only_the_best_of_those_that_the_weights_cover(tmp_path):
    weights = write_raster(tmp_path / "people.tif", np.ones((CELLS, 12), "f4"), 1000)
    sides = {"Small": (3, 3, 4, 4), "Medium": (3, 8, 5, 10), "Huge": (8, 14, 17, 20)}
    said = compared(tmp_path, [(name, cells(*each), "Forest") for name, each in sides.items()], weights=weights)[0]
    assert "“Medium” does best" in said.conclusion and said.conclusion.endswith("might do better: Huge.")


def test_a_plan_beyond_the_weights_has_no_weighted_rank(tmp_path):
    weights = write_raster(tmp_path / "people.tif", np.ones((CELLS, 12), "f4"), 1000)
    plans = [("Beyond", cells(10, 3, 20, 6), "Forest"), ("Within", cells(3, 3, 6, 6), "Forest")]
    rows = compared(tmp_path, plans, weights=weights, report=tmp_path / "report.html")[1]
    assert [(row["rank"], row["rank_weighted"]) for row in rows.values()] == [(1, None), (2, 1)]
    assert rows["Beyond"]["weighted_JJA"] is None and "WEIGHTS does not cover" in rows["Beyond"]["note"]


def test_variants_are_compared_in_degrees_over_the_same_ground(tmp_path):
    dense, green = (
        [(cells(3, 3, 9, 9), "Urban")],
        [(cells(3, 3, 9, 7), "Urban"), (cells(3, 3, 9, 7), "Forest", "Urban", 20)],
    )
    plans = [*(("Dense", *each) for each in dense), *(("Green", *each) for each in green)]
    comparison, rows = compared(tmp_path, plans, report=tmp_path / "report.html")
    cool, warm = (applied(tmp_path, uniform(CROPS), each)[1][0, 3:9, 3:9].mean() for each in (green, dense))
    assert [(row["plan"], row["against"], row["dt"]) for row in comparison.differences] == [
        ("Green", "Status quo", pytest.approx(cool, 1e-4)),
        ("Dense", "Status quo", pytest.approx(warm, 1e-4)),
        ("Dense", "Green", pytest.approx(warm - cool, 1e-4)),
    ]
    row = rows["Dense"]
    assert (row["ground_km2"], row["dt_DJF"], row["vs_first"]) == pytest.approx((36, warm / 2, warm - cool), 1e-4)
    assert 0 < row["vs_first_site_upper"] - row["vs_first"] < row["site_upper_JJA"] - row["dt_JJA"]
    assert f"differs from it by +{warm - cool:.2f} °C" in comparison.conclusion
    assert "Against the status quo" in (tmp_path / "report.html").read_text("utf-8")
