"""Censuses as they are published, and where their people are put."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, write_raster
from known_model import CELLS, CROPS, FOREST, GRID, URBAN, WATER, baseline_of, cells, known_model, mixed, scenario_of
from osgeo import gdal, osr

from lc_temperature_plugin.core.analysis.census import Census, CensusOptions, read_census
from lc_temperature_plugin.core.analysis.exposure import Question, count_exposure
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.roles import with_roles
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.scenarios.value_rasters import ValueRaster
from lc_temperature_plugin.core.tables.opening import open_table

PLAN = scenario_of([(cells(2, 2, 12, 9), "Forest", CROPS)])
TRACTS = [cells(1 + 3 * n, 1, 3 + 3 * n, 4) for n in range(7)]  # of 6 km² each


def census(folder, header, body, field="n", **options):
    lines = (";".join(map(str, row)) for row in body)
    (folder / "census.csv").write_text("\n".join(["Census of 2022", "", header, *lines]), "utf-8")
    return read_census(open_table(folder / "census.csv", [field]), CensusOptions(field, **options), GRID)


def tracts(folder, counts, field="n", **options):
    return census(folder, f"WKT;{field}", zip(TRACTS, counts), field, **options)


def counted(folder, population, zones=(), codes=None, model=None):
    model = model or known_model()
    baseline = baseline_of(folder, mixed() if codes is None else codes, model)
    drawn = scenario_of([(each,) for each in zones]) if zones else None
    return count_exposure(model, baseline, PLAN, Question(population, drawn))


@pytest.mark.parametrize(
    ("texts", "total"),
    [
        (["127.356", "29.7"], 157.056),
        (["127,356", "0,704"], 128.06),
        (["12.500", "8300"], 20_800),
        (["12,500", "1,200,000"], 1_212_500),
        (["12.500", "1.200,5"], 13_700.5),
        (["12 500", "1'200"], 13_700),
        (["1e+05", "2.5e2"], 100_250),
    ],
)
def test_counts_as_text_have_one_decimal_mark(tmp_path, texts, total):
    assert sum(tracts(tmp_path, texts).counts) == pytest.approx(total)


def test_a_mark_that_is_in_doubt_is_asked_about(tmp_path):
    with pytest.raises(UserError, match=r"thousands or decimals\. Set PEOPLE_DECIMALS"):
        tracts(tmp_path, ["127.356", "29.704"])
    assert list(tracts(tmp_path, ["127.356", "29.704"], decimal_mark=",").counts) == [127_356, 29_704]


@pytest.mark.parametrize("texts", [["1.5", "2,5"], ["North", "South"], ["12 or 13", "5"]])
def test_what_is_no_number_is_refused(tmp_path, texts):
    with pytest.raises(UserError, match="PEOPLE_FIELD holds"):
        tracts(tmp_path, texts)


def test_marks_for_missing_numbers_count_as_nobody_and_are_named(tmp_path):
    result = counted(tmp_path, tracts(tmp_path, [100, -666666666, "–", "<5", 99999999, "", 50]))
    assert result.whole["people"] == pytest.approx(150)
    assert any("nobody: 5. (-666666666, –, <5, 99999999)" in each for each in result.warnings)


@pytest.mark.parametrize("field", ["pop_per_km2", "Einwohner pro ha", "POP20_SQMI", "POP_DENS", "popkm2", "perhectare"])
def test_a_fields_name_does_not_give_its_unit(tmp_path, field):
    with pytest.raises(UserError, match="Set PEOPLE_UNIT"):
        tracts(tmp_path, [50], field)
    for unit, people in ("km2", 300), ("each", 50):
        result = counted(tmp_path, tracts(tmp_path, [50], field, unit=unit))
        assert result.whole["people"] == pytest.approx(people, 1e-3)
    assert "in each polygon" in result.reading and "add up to 50" in result.reading


def test_a_total_that_cannot_be_true_is_asked_about(tmp_path):
    path = write_raster(tmp_path / "people.tif", np.full((10 * CELLS,) * 2, 2000, "f4"))
    with pytest.raises(UserError, match=r"115,200,000 people in 576 km².*Set PEOPLE_UNIT"):
        counted(tmp_path, path)
    assert counted(tmp_path, ValueRaster(path, "km2")).whole["people"] == pytest.approx(576 * 2000, 1e-4)
    assert any("more than any city" in each for each in counted(tmp_path, ValueRaster(path, "each")).warnings)
    with pytest.raises(UserError, match="Set PEOPLE_UNIT"):
        counted(tmp_path, tracts(tmp_path, [4e7]))


@pytest.mark.parametrize("places", [TRACTS[:3], [f"POINT ({LEFT + 700 * n} {TOP - 900})" for n in (1, 2, 3)]])
def test_a_census_in_long_form_is_asked_about(tmp_path, places):
    rows = [(place, *each) for place in places for each in (("Total", 1000), ("over 65", 200))]
    with pytest.raises(UserError, match=r"Rows 1 and 2 .* variable = Total.*PEOPLE_ROWS.*ADD_OVERLAPS"):
        census(tmp_path, "WKT;variable;n", rows)
    for options, people in (
        ({"rows": "Variable = total"}, 3000),
        ({"rows": "variable=over 65; n=200"}, 600),
        ({"add_overlaps": True}, 3600),
    ):
        found = census(tmp_path, "WKT;variable;n", rows, **options)
        assert counted(tmp_path, found).whole["people"] == pytest.approx(people)


def test_a_variable_that_few_cells_have_is_asked_about_but_a_shared_address_is_not(tmp_path):
    totals = [(LEFT + 100 * n, TOP - 900, "total", 10) for n in range(20)]
    with pytest.raises(UserError, match="variable = total"):
        census(tmp_path, "x;y;variable;n", totals + [(*each[:2], "over 65", 4) for each in totals[:8]])
    assert census(tmp_path, "x;y;variable;n", [*totals, (*totals[0][:3], 2)]).points[2].sum() == 202


def test_people_along_a_line_get_a_caution(tmp_path):
    x, y = LEFT + 500, TOP - 500
    found = census(tmp_path, "WKT;n", [(f"LINESTRING ({x} {y},{x + 4000} {y})", 7), (f"MULTIPOINT (({x} {y}))", 1)])
    assert found.points[2].sum() == 8 and found.cautions[0].endswith("at their middle: 1.")


def test_a_district_over_its_tracts_is_asked_about_but_a_sliver_is_not(tmp_path):
    nested = census(tmp_path, "WKT;n", [(TRACTS[0], 100), (TRACTS[1], 100), (cells(1, 1, 6, 4), 200)])
    with pytest.raises(UserError, match=r"overlap.*ADD_OVERLAPS"):
        counted(tmp_path, nested)
    assert counted(tmp_path, replace(nested, add_overlaps=True)).whole["people"] == pytest.approx(400)
    untidy = census(tmp_path, "WKT;n", [(cells(1, 1, 3.52, 4), 100), (cells(3.5, 1, 6, 4), 100)])
    assert counted(tmp_path, untidy).whole["people"] == pytest.approx(200)


def test_a_polygon_that_has_collapsed_keeps_its_people(tmp_path):
    x, y = LEFT + 500, TOP - 500
    stump, bow_tie = (
        f"POLYGON (({x} {y},{x} {y}))",
        f"POLYGON (({x} {y},{x + 9} {y - 9},{x + 9} {y},{x} {y - 9},{x} {y}))",
    )
    found = census(tmp_path, "WKT;n", [(TRACTS[0], 100), (stump, 7), (bow_tie, 1), ("", 108)])
    result = counted(tmp_path, found)
    assert result.whole["people"] == pytest.approx(108) and "no place are left out, with 108" in result.warnings[-1]


@pytest.mark.parametrize("form", ["x and y", "lon and lat", "declared", "layer"])
def test_points_count_in_the_zone_and_the_cell_that_hold_them(tmp_path, form):
    random = np.random.default_rng(0)
    across, down, people = *random.uniform(0, CELLS, (2, 3000)), random.integers(1, 9, 3000)
    x, y, options = LEFT + 1000 * across, TOP - 1000 * down, {}
    if form in ("lon and lat", "declared"):
        target = spatial_reference("EPSG:4326" if form == "lon and lat" else "EPSG:3857")
        moved = osr.CoordinateTransformation(spatial_reference(CRS), target).TransformPoints(list(zip(x, y)))
        x, y, _ = np.transpose(moved)
    header = {"lon and lat": "lon;lat;n", "declared": "E;N_;people"}.get(form, "x_mp_100m;y_mp_100m;n")
    if form == "declared":
        options = {"field": "people", "coordinates": ["E", "N_"], "crs": "EPSG:3857"}
    found = census(tmp_path, header, zip(x, y, people), **options)
    if form == "layer":
        (tmp_path / "a.csv").write_text("WKT,n\n" + "".join(f"POINT ({a} {b}),{n}\n" for a, b, n in zip(x, y, people)))
        gdal.VectorTranslate(str(tmp_path / "a.gpkg"), str(tmp_path / "a.csv"), dstSRS=CRS, reproject=False)
        found = read_census(open_table(tmp_path / "a.gpkg"), CensusOptions("n"), GRID)
    triangle = f"POLYGON (({LEFT} {TOP},{LEFT + 20_500} {TOP},{LEFT} {TOP - 20_500},{LEFT} {TOP}))"
    result = counted(tmp_path, found, [triangle, cells(7.5, 3.2, 24, 15.2)])
    inside = across + down < 20.5, (across > 7.5) & (down > 3.2) & (down < 15.2)
    assert [row["people"] for row in result.rows] == pytest.approx([people[each].sum() for each in inside])
    grid = np.histogram2d(down, across, CELLS, [(0, CELLS)] * 2, weights=people)[0].astype("f4")
    as_raster = counted(tmp_path, write_raster(tmp_path / "people.tif", grid, 1000)).whole
    assert counted(tmp_path, found).whole["mean_dt"] == pytest.approx(as_raster["mean_dt"], 1e-5)


def test_a_point_on_a_border_counts_once(tmp_path):
    rows = [(LEFT + 500 * i, TOP - 500 * j, 1) for i in range(1, 20) for j in range(1, 20)]
    result = counted(tmp_path, census(tmp_path, "x;y;n", rows), [cells(0, 0, 4.5, 24), cells(4.5, 0, 24, 24)])
    assert sum(row["people"] for row in result.rows) == result.whole["people"] == 19 * 19
    assert "does not cover" in result.whole["note"]


def test_more_people_do_not_move_a_town_into_its_fields(tmp_path):
    codes = np.full((10 * CELLS,) * 2, CROPS, "u1")
    codes[0, 0] = URBAN  # a hectare, which holds 2,000
    tract, town = scenario_of([(cells(0, 0, 5, 5),)]), [cells(0, 0, 0.1, 0.1)]
    found = [counted(tmp_path, Census(tract, [n]), town, codes).whole["people"] for n in (499, 501, 1995, 2005, 4500)]
    assert found == pytest.approx([499, 501, 1995, 2000, 2001], 1e-3)


def test_people_live_by_the_roles_and_never_on_roads(tmp_path):
    codes = np.full((10 * CELLS,) * 2, FOREST, "u1")
    codes[:, :10], codes[:, 10:20] = URBAN, CROPS
    names = Legend.of(
        [(FOREST, "Forest", ""), (CROPS, "Mobile home park", ""), (URBAN, "Urban", ""), (WATER, "Meri", "")]
    )
    tract, strips = Census(scenario_of([(cells(0, 0, 4, 5),)]), [900]), [cells(n, 0, n + 1, 5) for n in range(3)]

    def people(population=tract, **roles):
        model = replace(
            known_model(), legend=with_roles(names, {str(globals()[key]): role for key, role in roles.items()})
        )
        return [row["people"] for row in counted(tmp_path, population, strips, codes, model).rows]

    with pytest.raises(UserError, match=r"no role: Mobile home park\. .*ROLES.*BUILT_CLASSES"):
        people()
    assert people(CROPS="homes") == pytest.approx([450, 450, 0], 1e-4)
    assert people(CROPS="homes", URBAN="paved") == pytest.approx([0, 900, 0], 1e-4)
    assert people(CROPS="green", URBAN="paved") == pytest.approx([0, 300, 300], 1e-4)
    assert people(replace(tract, classes=[CROPS])) == pytest.approx([0, 900, 0], 1e-4)
