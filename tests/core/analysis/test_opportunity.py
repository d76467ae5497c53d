"""Finding the best sites, under a model whose effects grow to the east."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, write_raster
from known_model import (
    CELLS,
    CROPS,
    FOREST,
    GRID,
    URBAN,
    WATER,
    WKT,
    baseline_of,
    cells,
    known_model,
    listening,
    mixed,
    on_grid,
    scenario_of,
    uniform,
)
from osgeo import ogr, osr

from lc_temperature_plugin.core.analysis.opportunity import Search, find_opportunities
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.cover.roles import with_roles
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.scenarios import zonal
from lc_temperature_plugin.core.scenarios.apply import apply_scenario
from lc_temperature_plugin.core.scenarios.polygons import Polygon, Scenario
from lc_temperature_plugin.core.scenarios.rasters import EffectFiles
from lc_temperature_plugin.core.scenarios.value_rasters import ValueRaster


def searched(folder, codes, search, largest=1.0):
    """The map, the sites, their summary as a scenario, and the warnings."""
    model, files, warnings = known_model(slope=0.1, largest=largest), EffectFiles(folder / "map.tif"), []
    baseline = baseline_of(folder, codes, model)
    sites = find_opportunities(model, baseline, search, files, progress=listening(warnings))
    fields = "to_class", "from_class", "percent"
    polygons = [Polygon("", wkb, *map(row.get, fields)) for wkb, row in zip(sites.polygons, sites.rows)]
    summary = apply_scenario(model, baseline, Scenario(polygons, WKT), weights=search.weights).rows if polygons else []
    return on_grid(files.effect, fill=np.nan), sites, summary, " ".join(warnings)


def column_sum(rows, name):
    return sum(row[name] for row in rows)


def test_the_map_and_the_sites_agree_with_the_scenario(tmp_path, monkeypatch):
    monkeypatch.setattr(zonal, "TILE_PIXELS", 80)
    codes = mixed()
    codes[:10, :10] = FOREST
    values, sites, summary, warnings = searched(tmp_path, codes, Search("forest", "crops", "DJF", 5))
    expected = np.tile(-0.5 * (1 + 0.1 * np.arange(CELLS)), (1, CELLS, 1))
    expected[0, 0, 0] = np.nan
    assert values == pytest.approx(expected, 1e-4, nan_ok=True) and not warnings
    assert column_sum(summary, "converted_km2") == pytest.approx(5, 1e-5)
    assert column_sum(summary, "total_DJF") == pytest.approx(5 * -0.5 * 3.3, 1e-5)
    for site, row in zip(sites.rows, summary):
        assert site["site_km2"] * site["per_km2_upper_DJF"] == pytest.approx(row["total_upper_DJF"], 1e-4)


def test_sites_stay_within_the_evidence(tmp_path):
    codes = mixed(codes=(CROPS, URBAN, WATER))
    _, sites, summary, _ = searched(tmp_path, codes, Search("Forest", budget_km2=3), largest=0.1)
    assert {row["from_class"] for row in sites.rows} == {"Urban"} and max(row["percent"] for row in sites.rows) <= 10
    assert {(row["supported"], row["unsupported_km2"]) for row in summary} == {(1, 0)}


def test_sites_beyond_the_evidence_must_be_asked_for(tmp_path):
    _, sites, _, warnings = searched(tmp_path, uniform(URBAN), Search("Crops"))
    assert not sites.rows and "EXTRAPOLATE" in warnings
    _, sites, summary, _ = searched(tmp_path, uniform(URBAN), Search("Crops", extrapolate=True))
    assert {row["support"] for row in sites.rows} == {1}
    assert column_sum(summary, "converted_km2") == pytest.approx(0.01 * CELLS**2, 1e-5)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_sites_lie_within_the_mask(tmp_path, crs):
    parts = [ogr.CreateGeometryFromWkt(cells(*sides)) for sides in ((3.5, 3.5, 6.25, 5.5), (4, 4.5, 6.25, 6.5))]
    area = parts[0].Union(parts[1])
    for part in parts:
        part.Segmentize(100)
        part.Transform(osr.CoordinateTransformation(spatial_reference(CRS), spatial_reference(crs)))
    mask = scenario_of([(part.ExportToWkt(),) for part in parts], crs)
    values, sites, summary, warnings = searched(tmp_path, uniform(CROPS), Search("Forest", budget_km2=50, mask=mask))
    assert np.count_nonzero(np.isfinite(values[0])) == 15
    assert column_sum(summary, "converted_km2") == pytest.approx(area.GetArea() / 1e6, 1e-4)
    assert all(ogr.CreateGeometryFromWkb(wkb).Within(area.Buffer(0.1)) for wkb in sites.polygons)
    assert "only 7.75 km², which is 1" in warnings and "No other land" in warnings


def test_weights_draw_the_sites_to_people(tmp_path):
    people = np.zeros((CELLS, CELLS), "f4")
    people[10, 10] = 1000
    search = Search("Forest", budget_km2=2, weights=write_raster(tmp_path / "people.tif", people, 1000))
    values, _, summary, _ = searched(tmp_path, uniform(CROPS), search)
    expected = [-1000 * 2 * (0.6 + 0.4 * 0.3), -1000 * 1.9 * 0.4 * 0.4]
    assert [values[0, 10, 10], values[0, 10, 9]] == pytest.approx(expected, 1e-4)
    assert [row["weighted_JJA"] for row in summary] == pytest.approx([sum(expected)], 1e-4)


def test_sites_that_warm_are_called_so(tmp_path):
    assert "would warm" in searched(tmp_path, uniform(CROPS), Search("Urban"))[3]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (Search("Forest", "Water"), "no evidence.*Crops, Urban"),
        (Search("Forest", "10"), "same class"),
        (Search("Forest", "Urban"), "no land to convert"),
        (Search("Forest", budget_km2=0), "above zero"),
        (Search("Forest", mask=scenario_of([(cells(100, 100, 101, 101),)])), "MASK overlaps"),
        (Search("Forest", mask=scenario_of([])), "MASK overlaps"),
    ],
)
def test_refusals(tmp_path, search, message):
    with pytest.raises(UserError, match=message):
        searched(tmp_path, uniform(CROPS), search)


def test_land_beyond_the_weights_gets_no_number_and_no_site(tmp_path):
    """Building where the people are unknown would otherwise seem to harm nobody."""
    weights = write_raster(tmp_path / "people.tif", np.ones((CELLS, 12), "f4"), 1000)
    values, _, summary, warnings = searched(tmp_path, uniform(CROPS), Search("Urban", budget_km2=3, weights=weights))
    assert np.isfinite(values[:, :, :11]).all() and np.isnan(values[:, :, 11:]).all()
    assert all(row["weighted_JJA"] > 1 for row in summary) and "WEIGHTS does not cover 312 km²" in warnings
    with pytest.raises(UserError, match="WEIGHTS does not cover 4 km²"):
        searched(tmp_path, uniform(CROPS), Search("Urban", mask=scenario_of([(cells(18, 3, 20, 5),)]), weights=weights))


def test_a_speck_does_not_outrank_a_usable_site_that_cools_nearly_as_much(tmp_path):
    grid = replace(GRID, transform=(LEFT, 30, 0, TOP, 0, -30))
    model, codes = known_model(grid, slope=0.001), np.full((3 * CELLS, 3 * CELLS), FOREST, "u1")
    codes[:3, :3] = CROPS
    codes[::3, -3:-1] = CROPS  # two ninths of each cell where the effect is 2% stronger
    baseline = open_baseline(write_raster(tmp_path / "cover.tif", codes, pixel=10), model.legend)
    search = Search("forest", "crops", "JJA", 0.0009)
    (site,) = find_opportunities(model, baseline, search, EffectFiles(tmp_path / "map.tif")).rows
    assert site["site_km2"] == pytest.approx(0.0009, rel=0.01)


def test_neighbouring_cells_are_one_site_and_the_total_is_the_scenarios(tmp_path):
    codes = uniform(FOREST)
    codes[:20, -30:] = codes[20:30, -40:-30] = codes[100:110, -10:] = CROPS  # the second touches the first at a corner
    _, sites, summary, _ = searched(tmp_path, codes, Search("Forest", budget_km2=7.5))
    assert [row["site_km2"] for row in sites.rows] == pytest.approx([1, 6.5], 1e-5)
    assert [row["name"] for row in sites.rows] == ["Site 1", "Site 2"]
    assert sites.whole["total_JJA"] == pytest.approx(column_sum(summary, "total_JJA"))
    assert sites.curve.km2[-1] == pytest.approx(8, 1e-5) and (np.diff(sites.curve.effect) < 0).all()


@pytest.mark.parametrize(
    ("code", "most", "percent"), [(URBAN, None, 25), (CROPS, None, 100), (URBAN, 100, 100), (CROPS, 10, 10)]
)
def test_built_land_is_only_partly_converted_by_default(tmp_path, code, most, percent):
    _, sites, _, _ = searched(tmp_path, uniform(code), Search("Forest", budget_km2=6, max_percent=most))
    assert sites.whole["converted_km2"] / sites.whole["area_km2"] == pytest.approx(percent / 100, 1e-4)


def with_classes(*classes):
    """Each is a name and a role, for the codes of forest, crops, urban land and water."""
    legend = Legend.of((code, name, "") for code, (name, _) in zip((FOREST, CROPS, URBAN, WATER), classes))
    return replace(known_model(), legend=with_roles(legend, dict(classes)))


@pytest.mark.parametrize("role", ["water", "buildings"])
def test_water_and_buildings_are_converted_only_when_asked(tmp_path, role):
    model = with_classes(("Mets", "trees"), ("Niit", "green"), ("Grass", role), ("Jää", "bare"))
    baseline = baseline_of(tmp_path, mixed(), model)
    for old, expected in (None, {"Niit"}), (URBAN, {"Grass"}):
        sites = find_opportunities(model, baseline, Search("Mets", old), EffectFiles())
        assert {row["from_class"] for row in sites.rows} == expected


def test_a_role_that_matters_is_asked_for_and_a_name_changes_nothing(tmp_path):
    def percents(name, role, codes=None, **search):
        model = with_classes(("Forest", ""), ("Crops", ""), (name, role), ("Water", ""))
        baseline = baseline_of(tmp_path, mixed() if codes is None else codes, model)
        sites = find_opportunities(model, baseline, Search("Forest", budget_km2=6, **search), EffectFiles())
        return [row["percent"] for row in sites.rows]

    for search in {}, {"max_percent": 50}, {"from_class": URBAN}:
        with pytest.raises(UserError, match=r"no role: Mobile home park.*ROLES"):
            percents("Mobile home park", "", **search)
    assert percents("Mobile home park", "homes") == percents("Urban", "") and max(percents("Urban", "")) == 25
    assert max(percents("Mobile home park", "", from_class=URBAN, max_percent=40)) == pytest.approx(40)
    assert percents("Mobile home park", "", uniform(CROPS))


def test_money_buys_the_most_cooling_for_its_price(tmp_path):
    price = np.full((CELLS, CELLS), 900, "f4")
    price[:, 0], price[:, 1] = np.nan, 101
    search = Search("Forest", cost=write_raster(tmp_path / "cost.tif", price, 1000), budget_cost=55_550)
    _, sites, summary, _ = searched(tmp_path, uniform(CROPS), search)
    assert sites.whole["cost"] == pytest.approx(55_550, 1e-5) and column_sum(summary, "converted_km2") == pytest.approx(
        5.5, 1e-5
    )
    assert sites.whole["total_JJA"] == pytest.approx(5.5 * -1.1, 1e-4)
    with pytest.raises(UserError, match="BUDGET_COST needs COST"):
        Search("Forest", budget_cost=1).check()


@pytest.mark.parametrize("elsewhere", [20, 0, np.nan])
@pytest.mark.parametrize(
    ("name", "unit", "price"),
    [("cost", "", 200), ("cost_per_ha", "", 200), ("cost", "m2", 0.02), ("cost_m2", "each", 200), ("c", "km2", 2e4)],
)
def test_a_class_is_priced_by_its_own_land(tmp_path, name, unit, price, elsewhere):
    codes = mixed()
    cost = write_raster(tmp_path / f"{name}.tif", np.where(codes == URBAN, price, elsewhere).astype("f4"))
    search = Search("Forest", "Urban", cost=ValueRaster(cost, unit), budget_cost=60_000)
    _, sites, summary, _ = searched(tmp_path, codes, search)
    assert column_sum(summary, "converted_km2") == pytest.approx(3, 1e-4)
    assert not any("cost nothing" in each for each in sites.cautions)


def test_costs_finer_than_the_map(tmp_path):
    codes = mixed()
    price = np.kron(np.where(codes == URBAN, 200, 20), [[0.5, 1.5], [1.5, 0.5]]).astype("f4")
    search = Search("Forest", "Urban", cost=write_raster(tmp_path / "cost.tif", price, 50), budget_cost=60_000)
    assert column_sum(searched(tmp_path, codes, search)[2], "converted_km2") == pytest.approx(3, 1e-4)


def test_land_that_costs_nothing_is_pointed_out(tmp_path):
    price = np.full((CELLS, CELLS), 900, "f4")
    price[:2, 0] = 0
    search = Search("Forest", cost=write_raster(tmp_path / "cost.tif", price, 1000), budget_cost=90_000)
    assert "2 km² of the sites cost nothing" in searched(tmp_path, uniform(CROPS), search)[3]


@pytest.mark.parametrize(("slope", "tied"), [(0, True), (0.1, False)])
def test_sites_that_other_land_equals_are_called_examples(tmp_path, slope, tied):
    model, search = known_model(slope=slope), Search("Forest", budget_km2=2 * CELLS)
    sites = find_opportunities(model, baseline_of(tmp_path, uniform(CROPS), model), search, EffectFiles())
    assert any("only examples" in each for each in sites.cautions) == tied


@pytest.mark.parametrize(
    ("name", "price"), [("cost_eur_m2_2024", 500), ("kosten_qm", 500), ("cost per pixel", 500), ("cost", 5)]
)
def test_a_name_or_a_price_that_suggests_another_unit_is_asked_about(tmp_path, name, price):
    cost = write_raster(tmp_path / f"{name}.tif", np.full((CELLS, CELLS), price, "f4"), 1000)
    with pytest.raises(UserError, match="Set COST_UNIT"):
        searched(tmp_path, uniform(CROPS), Search("Forest", cost=cost, budget_cost=200 * price))
    search = Search("Forest", cost=ValueRaster(cost, "ha"), budget_cost=200 * price)
    assert searched(tmp_path, uniform(CROPS), search)[1].whole["converted_km2"] == pytest.approx(2, 1e-4)


def test_partly_mapped_cells_rank_no_higher_under_even_weights(tmp_path):
    codes = uniform(CROPS)
    codes[:, 200:] = codes[:, 46:50] = 0
    people = write_raster(tmp_path / "people.tif", np.full((CELLS, CELLS), 10, "f4"), 1000)
    plain, *_ = searched(tmp_path, codes, Search("Forest", period="JJA"))
    values, _, summary, _ = searched(tmp_path, codes, Search("Forest", period="JJA", budget_km2=5, weights=people))
    assert values[:, 1:] == pytest.approx(10 * plain[:, 1:], 1e-4, nan_ok=True)
    assert column_sum(summary, "weighted_JJA") == pytest.approx(5 * -29, 1e-4)
