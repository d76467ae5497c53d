"""The real QGIS desktop on a virtual screen. `desktop_user.py` plays the user and notes what it sees."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from finished_worlds import CRS, Town, publish
from profiles import Profile, program
from servers import Front

from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

pytestmark = pytest.mark.skipif(
    not (shutil.which("xvfb-run") and program("qgis")), reason="needs Xvfb and the QGIS desktop"
)


@pytest.fixture(scope="module")
def finished():
    """A simulated town, and the outline of a park that was built there in 2012."""
    grid = Grid((600_000, 30, 0, 5_500_020, 0, -30), 240, 240, spatial_reference(CRS).ExportToWkt())
    town = Town(years=range(2008, 2016), per_year=2, grid=grid)
    return town, town.build(114, 114, 12, 12, -3, 2012)


@pytest.fixture(scope="module")
def seen(plugin_zip, finished, tmp_path_factory, request):
    profile = Profile(tmp_path_factory.mktemp("desktop"))
    variables = {"LCTEMP_ZIP": str(plugin_zip), "LCTEMP_CATALOGUE": "none"}
    scenes = finished[0].write_scenes(tmp_path_factory.mktemp("scenes"))
    variables["LCTEMP_FINISHED"] = json.dumps({"scenes": list(map(str, scenes)), "site": finished[1]})
    if os.environ.get("LCTEMP_STAC_SERVERS"):
        stac, _ = map(request.getfixturevalue, ("stac", "town"))
        publish(stac, finished[0], "191025")
        variables["LCTEMP_CATALOGUE"] = stac.enter_context(Front(stac, latency=0.05)).root
        variables["LCTEMP_BACKGROUND"] = str(stac.folder / "last_day_lwir11.tif")
    done = profile.desktop(Path(__file__).with_name("desktop_user.py"), **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((profile.folder / "seen.json").read_text())


def test_one_button_leads_from_an_area_to_a_drawn_effect(stac, seen):
    assert "zoom to your town" in seen["without a map"] and "km: Landsat and ESA WorldCover, about" in seen["size"]
    assert seen["cancelled"].startswith("Cancelled") and seen["area opened"] == [] and seen["area report"]
    (row,) = seen["area drawn"]
    assert row["total_JJA"] / row["converted_km2"] == pytest.approx(-11, rel=0.05)
    assert seen["area layers"][:4] == ["Scenario", "Beyond the evidence", "Temperature effect, JJA", "Land cover today"]


def test_own_files_lead_to_a_drawn_effect(seen):
    (row,) = seen["own files drawn"]
    assert row["dt_JJA"] == pytest.approx(seen["drawn"][-1]["dt_JJA"], rel=0.25) and seen["own files report"]


def test_the_heat_of_today_starts_from_the_temperatures_that_the_model_was_made_of(seen):
    assert seen["own files heat"] == pytest.approx(24.5, abs=0.5)


def test_a_dialog_names_an_input_by_its_label_and_keeps_what_was_typed(seen):
    assert "“Months” cannot be “Summer of MONTHS”" in seen["own files refused"]


def test_a_drawn_polygon_gets_the_numbers_of_the_algorithm(seen):
    assert len(seen["drawn"]) == len(seen["opened"]) + 1
    assert seen["drawn"][-1]["dt_JJA"] < -0.5
    for shown, computed in zip(seen["drawn"], seen["algorithm"]):
        assert shown == pytest.approx({name: computed[name] for name in shown})
    assert seen["table"][-1][:3:2] == ["Cropland → Forest", f"−{-seen['drawn'][-1]['dt_JJA']:.2f}"]
    assert seen["largest map difference"] < 1e-6


def test_undo_and_redo_are_followed(seen):
    assert seen["undone"] == seen["opened"]
    assert seen["redone"] == seen["drawn"]


def test_a_change_applied_to_the_selection_gets_no_number_without_evidence(seen):
    assert seen["without evidence"]["dt_JJA"] is None and seen["without evidence"]["unsupported_km2"] > 5


def test_the_set_up_comes_back_with_the_project(seen):
    assert seen["after closing"] == []
    assert seen["reopened"] == seen["drawn"]
    assert seen["reopened layers"] == [
        "Plans (simulated)",
        "Beyond the evidence",
        "Temperature effect, JJA",
        "Land cover 2020 (simulated)",
    ]


def test_districts_get_ten_points_of_canopy_as_they_are(seen):
    assert len(seen["canopy"]) == 2 and seen["canopy table"][0] == "West\nDry land → Forest (+10 points)"
    for row in seen["canopy"]:
        assert row["share_after"] - row["share_before"] == pytest.approx(0.1) and row["upper_JJA"] < 0


def test_residents_are_counted_in_each_district(seen):
    assert [name for name, _, _ in seen["people"]] == ["West", "East"]
    assert all(0 < cooler < people for _, people, cooler in seen["people"])


def test_twenty_hectares_get_sites_on_dry_land(seen):
    assert sum(km2 for _, _, km2 in seen["sites"]) == pytest.approx(0.2, 1e-4)
    assert all(name != "Water" and (name != "Built-up" or percent <= 25) for name, percent, _ in seen["sites"])


def warming_in(headline):
    return float(re.search(r"the site \(.*\) would be ([\d.]+) °C warmer", headline)[1])


def test_a_site_plan_gets_one_answer_and_a_row_for_each_of_its_categories(seen):
    headline, detail, table = seen["site plan"]
    assert seen["categories offered"] == dict.fromkeys(("Garden", "House", "Park", "Street"), "")
    assert 0.3 < warming_in(headline) < 3 and "95% range" in detail
    assert sorted(row[0].split()[0] for row in table) == [*seen["categories offered"]]
    assert seen["streets selected"] == ["Street"] * 6


def test_trees_drawn_over_a_site_plan_add_to_it(seen):
    headline, table = seen["trees drawn over it"]
    assert 0 < warming_in(headline) < warming_in(seen["site plan"][0]) - 0.1 and len(table) == 5


def test_the_mitigation_meets_its_target(seen):
    assert seen["mitigated"] == pytest.approx(0.5, abs=0.03) and "%" in seen["mitigation"]


def test_the_documents_are_saved_and_opened(seen):
    (brief,), (report,) = seen["brief"], seen["report"]
    assert Path(brief).read_bytes().count(b"/Type /Page\n") == 1
    page = Path(report).read_text("utf-8")
    assert all(each in page for each in ("Lakeside quarter", "An office", 'class="logo"', seen["site plan"][0]))


def test_the_projects_folder_opens_whole_elsewhere(seen):
    moved = seen["moved"]
    assert moved["lost"] == [] and moved["model inside"] and moved["layouts"] == ["Lakeside quarter"]
    assert moved["answer"] == seen["site plan"] and 'class="logo"' in Path(*moved["report"]).read_text("utf-8")


def test_one_button_maps_the_heat_of_today(seen):
    assert "What land cover adds" in seen["heat"] and "°C" in seen["heat"][-1]


def test_a_drawn_finished_site_is_measured(seen, finished):
    answer, lower, upper = seen["finished"]
    assert lower < finished[0].truth()[0] < upper < -1 and re.search(r"became 2\.\d+ °C cooler", answer)
    assert "give the years" in seen["nothing to measure"]


def test_a_finished_site_needs_no_files(stac, seen):
    answer, has_report = seen["finished, fetched"]
    assert re.search(r"became 2\.\d+ °C cooler", answer) and has_report


def test_dialogs_start_from_the_panels_model_and_list_its_classes(seen):
    classes, periods = seen["lists"]
    assert seen["dialog's model"] and "Cropland" in classes and periods == ["Year", "DJF", "MAM", "JJA", "SON"]
    assert seen["designer"] == "QgsProcessingModelerParameterWidget"


def test_a_refused_layer_clears_the_map(seen):
    assert seen["refused"][0].startswith("No polygon of “Scenario” overlaps") and seen["refused"][1] == 0


def test_a_model_run_from_its_dialog_arrives_styled(seen):
    assert seen["model dialog"] == [
        ["Summary", "singleSymbol"],
        ["Beyond the evidence", "RuleRenderer"],
        ["Effect", "singlebandpseudocolor"],
    ]


def test_alternatives_from_a_batch_share_one_scale(seen):
    first, second = seen["batch scales"]
    assert first == second


def test_unloading_leaves_nothing_and_reloading_works(seen):
    assert seen["left behind"] == []
    assert seen["reloaded"] == seen["drawn"]


def test_nothing_raised(seen):
    assert seen["exceptions"] == []
