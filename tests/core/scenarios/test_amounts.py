"""Points, targets and mixed designs, against counting pixels."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import read_raster
from known_model import (
    CROPS,
    FOREST,
    LEVELS,
    URBAN,
    WATER,
    applied,
    baseline_of,
    cells,
    known_model,
    landed,
    mixed,
    scenario_of,
)

from lc_temperature_plugin.core.areas import area_text
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.roles import with_roles
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.scenarios.answer import answer_of
from lc_temperature_plugin.core.scenarios.instructions import are_measures
from lc_temperature_plugin.core.scenarios.overlay import overlay_scenario
from lc_temperature_plugin.core.scenarios.polygons import NO_DEFAULTS, Defaults, Scenario
from lc_temperature_plugin.core.scenarios.records import USUAL_FIELDS, Record, polygons_of

CODES = mixed(codes=(FOREST, CROPS, CROPS, URBAN, URBAN, URBAN, WATER))
PLACE, INSIDE = cells(2, 3, 6.5, 7), CODES[30:70, 20:65]


def km2(*codes):
    return np.isin(INSIDE, codes).sum() / 100


@pytest.mark.parametrize(
    ("old", "percent", "measure", "converted"),
    [
        ("Urban", 10, "part", 0.1 * km2(URBAN)),
        ("Urban", 10, "points", 1.8),
        (None, 10, " Points", 1.8),
        (None, 30, 2, 5.4 - km2(FOREST)),
        (None, 5, "target", 0),
    ],
)
def test_each_measure_converts_its_amount(tmp_path, old, percent, measure, converted):
    (row,) = applied(tmp_path, CODES, [(PLACE, "Forest", old, percent, measure)])[0].rows
    assert (row["converted_km2"], row["unsupported_km2"]) == pytest.approx((converted, 0), 1e-5)
    assert (row["share_before"], row["share_after"]) == pytest.approx(
        (km2(FOREST) / 18, (km2(FOREST) + converted) / 18), 1e-5
    )
    assert ("target share already" in row["note"]) == (not converted) and not row["lacking_km2"]


def test_points_come_from_all_land_but_water_in_proportion(tmp_path):
    _, effect, _ = applied(tmp_path, CODES, [(PLACE, "Forest", None, 10, "points")])
    change, part = np.zeros(CODES.shape), 1.8 / km2(CROPS, URBAN)
    change[30:70, 20:65] = part * (
        (INSIDE == CROPS) * (LEVELS[0] - LEVELS[1]) + (INSIDE == URBAN) * (LEVELS[0] - LEVELS[2])
    )
    assert effect[0] == pytest.approx(landed(change.reshape(24, 10, 24, 10).mean((1, 3))), abs=1e-5)


def test_land_that_runs_out_is_named(tmp_path):
    result = applied(tmp_path, CODES, [(PLACE, "Forest", "Crops", 50, "points")])[0]
    (row,) = result.rows
    assert (row["converted_km2"], row["lacking_km2"]) == pytest.approx((km2(CROPS), 9 - km2(CROPS)), 1e-5)
    assert area_text(row["lacking_km2"]) in row["note"] and "runs out" in " ".join(result.warnings)


@pytest.mark.parametrize(
    "design", ["Forest 40%, Urban 10%", "40% forest and 10 % urban", "Forest (40%) + Urban (10,0%)"]
)
def test_a_mixed_design_makes_both_classes(tmp_path, design):
    result, _, files = applied(tmp_path, CODES, [(PLACE, design, "Crops", 100)], land_cover=tmp_path / "after.tif")
    assert result.rows[0]["converted_km2"] == pytest.approx(0.5 * km2(CROPS), 1e-5)
    assert result.rows[0]["total_JJA"] == pytest.approx(km2(CROPS) * (0.4 * LEVELS[0] + 0.1 * LEVELS[2]), 1e-4)
    after = read_raster(files.land_cover).values[0]
    gained = [(after == code).sum() - (CODES[: len(after), : after.shape[1]] == code).sum() for code in (FOREST, URBAN)]
    assert gained == pytest.approx([40 * km2(CROPS), 10 * km2(CROPS)], 0.2)


@pytest.mark.parametrize(
    ("polygon", "message"),
    [
        (("Forest 70%, Urban 40%",), "at most 100"),
        (("Jungle 5%",), "no class"),
        (("Forest", None, 5, "pionts"), "part, points or"),
    ],
)
def test_refusals(tmp_path, polygon, message):
    with pytest.raises(UserError, match=f"Feature 1: .*{message}"):
        applied(tmp_path, CODES, [(PLACE, *polygon)])


def test_a_planners_own_list_of_measures_is_not_taken_for_ours():
    assert not are_measures(["Street trees", "PP", None]) and not are_measures([1, 2, 3, 4])
    assert are_measures(["pionts"]) and are_measures([0, 1.0, None]) and are_measures(["target", "?"])


@pytest.mark.parametrize(("measure", "warned"), [(1, True), ("2", True), (0, False), ("Points", False), (None, False)])
def test_a_measure_that_is_a_number_is_pointed_out(tmp_path, measure, warned):
    result = applied(tmp_path, CODES, [(PLACE, "Forest", None, 10, measure)])[0]
    assert any("measure holds numbers" in warning for warning in result.warnings) == warned


@pytest.mark.parametrize(
    ("word", "ours"),
    [
        ("Target share", "target"),
        ("as a target share", "target"),
        ("points added", "points"),
        ("percentage points", "points"),
        ("pp", "points"),
        ("of that land", "part"),
    ],
)
def test_a_measure_may_be_worded_as_in_the_panel(tmp_path, word, ours):
    rows = [applied(tmp_path, CODES, [(PLACE, "Forest", None, 60, each)])[0].rows for each in (word, ours)]
    assert are_measures([word]) and rows[0] == rows[1]


def test_the_log_says_when_a_field_of_measures_is_ignored(tmp_path):
    wkb, model, log = scenario_of([(PLACE,)]).polygons[0].wkb, known_model(), []
    record = Record(1, wkb, ["Forest", 30, "Ziel"].__getitem__)
    polygons = polygons_of([record], ["to_class", "percent", "measure"], USUAL_FIELDS, NO_DEFAULTS)
    overlay_scenario(
        model, baseline_of(tmp_path, CODES, model), Scenario(polygons, model.grid.wkt), Progress(warn=log.append)
    )
    assert polygons[0].measure is None and 'ignored, since it holds "Ziel"' in log[0]


def test_a_parks_cooling_is_not_averaged_with_an_estates_warming(tmp_path):
    named = (cells(2, 2, 6, 4), "Forest", "Park"), (cells(12, 12, 14, 14), "Urban", "Estate")
    polygons = [(wkt, new, None, None, None, name) for wkt, new, name in named]
    result = applied(tmp_path, mixed(codes=[CROPS]), polygons, known_model())[0]
    cooler, warmer = (f"{abs(row['dt_JJA']):.2f}" for row in result.rows)
    assert answer_of(result, 0).headline == (
        f"JJA: Park (8 km²) would be {cooler} °C cooler on average, "
        f"and Estate (4 km²) would be {warmer} °C warmer on average."
    )


def test_small_areas_are_in_hectares():
    assert list(map(area_text, (0.0004, 0.2, 0.0123, 12.34, 1234))) == [
        "400 m²",
        "20 ha",
        "1.23 ha",
        "12.3 km²",
        "1,234 km²",
    ]


def test_dry_land_is_known_by_declared_roles(tmp_path):
    legend = Legend.of([(FOREST, "Forest", ""), (CROPS, "Acker", ""), (URBAN, "Haus", ""), (WATER, "Teich", "")])
    polygons = [(PLACE, "Forest", "Dry land", 50)]
    with pytest.raises(UserError, match=r"no role: Acker; Haus; Teich.*ROLES"):
        applied(tmp_path, CODES, polygons, replace(known_model(), legend=legend))
    legend = with_roles(legend, {"Acker": "green", "Haus": "buildings", "Teich": "water"})
    (row,) = applied(tmp_path, CODES, polygons, replace(known_model(), legend=legend))[0].rows
    assert (row["converted_km2"], row["unsupported_km2"]) == pytest.approx((km2(CROPS) / 2, 0), 1e-5)
    for percent, taken in (50, km2(CROPS) / 2), (100, km2(CROPS, URBAN)):
        (row,) = applied(tmp_path, CODES, [(PLACE, "Forest", None, percent)], replace(known_model(), legend=legend))[
            0
        ].rows
        assert row["converted_km2"] == pytest.approx(taken, 1e-5)


def test_a_change_can_hold_whatever_the_fields_say():
    rows, change = [Record(1, b"", [130, 2].__getitem__)], Defaults("Forest", None, 10, "points")
    own, given = (
        polygons_of(rows, ["Percent (%)", "measure"], USUAL_FIELDS, change._replace(ignore_fields=each))[0]
        for each in (False, True)
    )
    assert (own.percent, own.measure, given.percent, given.measure) == (130, 2, 10, "points")
