"""One answer for a plan of many polygons, and the plan's own categories."""

import numpy as np
import pytest
from helpers import LEFT, TOP
from known_model import CROPS, WATER, WKT, applied, baseline_of, cells, known_model, on_grid, scenario_of, uniform

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.site_variation import SiteVariation
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.scenarios.answer import answer_of
from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario
from lc_temperature_plugin.core.scenarios.polygons import Defaults, Scenario
from lc_temperature_plugin.core.scenarios.records import ConversionFields, Record, polygons_of

SITES = SiteVariation.of_scatter(np.full(4, 0.5), np.array([0.1, 100]), np.array([1, 0.2]), False)


def layer(folder, names, rows, class_map=(), summary=True, **fields):
    """The result for rows of a WKT and then values."""
    wkbs, model = [each.wkb for each in scenario_of([row[:1] for row in rows]).polygons], known_model()
    records = [Record(at, wkb, row[1:].__getitem__) for at, (wkb, row) in enumerate(zip(wkbs, rows), 1)]
    polygons = polygons_of(records, names, ConversionFields(**fields), Defaults(class_map=class_map))
    return apply_scenario(model, baseline_of(folder, uniform(CROPS), model), Scenario(polygons, WKT), summary=summary)


def test_a_site_has_the_same_answer_however_it_is_cut_up(tmp_path):
    plots = [(cells(x, y, x + 0.25, y + 0.25), "Urban") for x in np.arange(5, 9, 0.25) for y in np.arange(5, 8, 0.25)]
    whole, effect, _ = applied(tmp_path, uniform(CROPS), [(cells(5, 5, 9, 8), "Urban")], known_model(sites=SITES))
    answer = answer_of(applied(tmp_path, uniform(CROPS), plots, known_model(sites=SITES))[0], 0)
    expected = [whole.rows[0][name] for name in ("dt_JJA", "site_lower_JJA", "site_upper_JJA", "total_JJA")]
    assert answer.site[4:8] == pytest.approx(expected, 1e-4) and answer.site.upper > whole.rows[0]["upper_JJA"] + 0.2
    assert answer.headline == f"JJA: the site (12 km²) would be {effect[0, 5:8, 5:9].mean():.2f} °C warmer on average."
    assert not answer.projects and answer.site.polygons == 192


def test_a_plans_own_categories(tmp_path):
    rows = [
        (cells(5, 5, 9, 9), "Garten"),
        (cells(6, 6, 7, 7), 2.0),
        (cells(7, 7, 8, 8), " garten"),
        (cells(5, 5, 5.5, 6), "Bestand"),
    ]
    table = [("GARTEN", "Crops 50%, Forest 50%"), ("2", "Urban"), ("Bestand", "No change"), ("Unused", "")]
    results = [layer(tmp_path, ["Nutzung"], rows, table, summary, to_field="Nutzung") for summary in (True, False)]
    answer, without_summary = (answer_of(each, 0) for each in results)
    assert [each.name for each in answer.categories] == ["Garten", "2", "Bestand"]
    found = [(each.area_km2, each.converted_km2, each.total) for each in answer.categories]
    assert np.array(found) == pytest.approx(np.array([[14.5, 7.25, -7.25], [1, 1, 2], [0.5, 0, 0]]), 1e-5)
    assert sum(each.dt * each.area_km2 for each in answer.categories) == pytest.approx(16 * answer.site.dt, 1e-5)
    assert without_summary.site[4:7] == pytest.approx(answer.site[4:7], 1e-5)


def test_all_unknown_values_are_listed_at_once(tmp_path):
    rows = [(cells(5, 5, 9, 9), value) for value in ("Forest", "Straße", "Teich", "Garten", "Teich")]
    with pytest.raises(
        UserError, match=r'Feature 2 .* and 3 more: There is no class "Straße", "Teich", "Lawn"\..*CLASS_MAP'
    ):
        layer(tmp_path, ["to_class"], rows, [("Garten", "Lawn 50%, Forest 50%"), ("Teich", "")])


def test_projects_stay_apart_by_distance_or_by_name(tmp_path):
    names = ["to_class", "Stadtteil", "Vorhaben"]
    rows = [(cells(2, 2, 5, 4), "Forest", "Nord", "Park"), (cells(5, 2, 7, 4), "Urban", "Mitte", "Estate")]
    rows.append((cells(15, 15, 16, 16), "Urban", "Süd", "estate"))
    apart, named = (answer_of(layer(tmp_path, names, rows, project_field=field), 0) for field in ("", "Vorhaben"))
    assert [each.name for each in apart.projects] == ["Nord and 1 more", "Süd"] and apart.project.tolist() == [0, 0, 1]
    assert [(each.name, round(each.total)) for each in named.projects] == [("Park", -6), ("Estate", 10)]
    assert "Park (6 km²) would be" in named.headline and "Estate (5 km²) would be" in named.headline


def test_many_projects_that_disagree_are_not_averaged(tmp_path):
    polygons = [(cells(x, 5, x + 1, 6), "Forest" if x < 10 else "Urban") for x in (1, 5, 9, 13, 17)]
    headline = answer_of(applied(tmp_path, uniform(CROPS), polygons)[0], 0).headline
    assert "3 separate sites (3 km²) would be 0.72 °C cooler" in headline and "2 separate sites (2 km²)" in headline


def test_variants_that_are_run_as_one_are_pointed_out(tmp_path):
    for left, warned in (5, True), (9, False):
        rows = [(cells(5, 5, 9, 9), "Urban", "A"), (cells(left, 5, left + 4, 9), "Forest", "B")]
        assert any("same land" in each for each in layer(tmp_path, ["to_class", "plan"], rows).warnings) == warned


def test_land_without_evidence_does_not_thin_the_mean(tmp_path):
    codes = uniform(CROPS)
    codes[:, 90:] = WATER
    result, effect, _ = applied(tmp_path, codes, [(cells(5, 5, 9, 8), "Urban"), (cells(9, 5, 13, 8), "Urban")])
    site = answer_of(result, 0).site
    assert site.dt == pytest.approx(effect[0, 5:8, 5:9].mean(), 1e-4) and site.verdict < 4


def test_neighbours_are_the_land_around_the_site(tmp_path):
    model, files = known_model(Grid((LEFT, 50, 0, TOP, 0, -50), 200, 200, WKT)), ScenarioFiles(tmp_path / "effect.tif")
    scenario = scenario_of([(cells(4, 4, 4.52, 4.4), "Urban")])
    answer = answer_of(apply_scenario(model, baseline_of(tmp_path, uniform(CROPS), model), scenario, files), 0)
    effect, (y, x) = np.kron(on_grid(files.effect, model.grid)[0], np.ones((5, 5))), 10 * np.indices((1000, 1000)) + 5
    apart = np.hypot(np.maximum(4000 - x, x - 4520).clip(0), np.maximum(4000 - y, y - 4400).clip(0))
    assert [each.name for each in answer.neighbours] == ["Within 100 m", "Within 300 m", "Within 1,000 m"]
    for mean, distance in zip(answer.neighbours, (100, 300, 1000)):
        belt = (apart > 0) & (apart <= distance)
        assert (mean.area_km2, mean.dt) == pytest.approx((belt.sum() / 1e4, effect[belt].mean()), 0.05)
        assert mean.lower < mean.dt < mean.upper


@pytest.mark.parametrize(("east", "project"), [(9, 0), (12, -1)])
def test_a_measure_over_named_projects_is_no_project(tmp_path, east, project):
    rows = [(cells(5, 5, 9, 9), "Urban", 50, "West"), (cells(9, 5, 12, 9), "Urban", 50, "East")]
    rows.append((cells(5, 5, east, 9), "Forest", 10, None))
    answer = answer_of(layer(tmp_path, ["to_class", "percent", "plan"], rows), 0)
    assert [(each.name, round(each.area_km2)) for each in answer.projects] == [("West", 16), ("East", 12)]
    assert answer.project.tolist() == [0, 1, project]
