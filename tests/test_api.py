"""The functions for scripts, through the examples in their page of the manual."""

import html
import importlib.util
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from checkout import ROOT
from helpers import read_raster, read_rows
from osgeo import gdal

from lc_temperature_plugin import api

PAGE = (ROOT / "docs" / "scripts.md").read_text("utf-8")
FUNCTIONS = {
    name: each for name, each in inspect.getmembers(api, inspect.isfunction) if each.__module__ == api.__name__
}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The examples' variables, with their folder as the current one."""
    names, earlier = {}, Path.cwd()
    os.chdir(tmp_path_factory.mktemp("script"))
    try:
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.S):
            exec(example, names)
        yield SimpleNamespace(**names)
    finally:
        os.chdir(earlier)


def test_every_function_has_a_docstring_and_an_example():
    for name, function in FUNCTIONS.items():
        assert name.startswith("_") or (function.__doc__ and f"api.{name}(" in PAGE), name


def test_the_examples_find_the_planted_effects(done):
    assert done.model["skill"] > 0.3 and done.model["periods"] == ["JJA"] and not done.model["warnings"]
    assert done.scores[0]["method"] == "Local effects"
    (afforestation,) = [row for row in done.changes if (row["from_class"], row["to_class"]) == ("Cropland", "Forest")][
        :1
    ]
    assert afforestation["dt_JJA"] == pytest.approx(-0.25, abs=0.03)
    assert done.ranked[0]["plan"] == "Green belt" and done.ranked[0]["weighted_JJA"] < 0
    assert sum(site["site_km2"] for site in done.sites) == pytest.approx(2)
    assert (read_raster("past_lower.tif").values <= read_raster("past_effect.tif").values).all()
    assert "Vineyard" in done.refusal and "<img" in Path("scenario.html").read_text("utf-8")


def test_a_scenario_has_the_numbers_of_the_tool(done, run):
    inputs = {"MODEL": "model.lctm", "BASELINE": done.today, "SCENARIO": done.plans}
    inputs = {name: str(Path(path).absolute()) for name, path in inputs.items()}
    summary = read_rows(run("scenario", **inputs, OUTPUT=".tif", SUMMARY=".gpkg")["SUMMARY"])
    assert [{name: row[name] for name in done.polygons[0]} for row in summary] == done.polygons


def test_inputs_are_never_replaced_and_bad_ones_are_named(done):
    with pytest.raises(api.UserError, match="also an input"):
        api.scenario("model.lctm", done.today, done.plans, done.today)
    with pytest.raises(api.UserError, match="one layer of polygons"):
        api.scenario("model.lctm", done.today, "missing.gpkg")
    with pytest.raises(api.UserError, match=r"`method` cannot be “Magic”.* Local effects"):
        api.train("change.tif", "warming.tif", "other.lctm", method="Magic")


@pytest.mark.parametrize(
    ("call", "refusal"),
    [
        (lambda: api.seasonal_temperature("summer.tif", "x.tif", units="celsius"), "`units` .* K, C, F"),
        (lambda: api.seasonal_temperature("summer.tif", "x.tif", unit="C"), "“unit”.* units"),
        (lambda: api.seasonal_temperature("summer.tif", "x.nc"), "ends in .tif"),
        (lambda: api.temperature_change("a.tif", "b.tif", "x.tif", years="2023-2024"), "years takes a pair"),
        (lambda: api.land_cover_shares("a.tif", "x.tif", legend="dynamicworld"), "dynamic_world"),
        (lambda: api.land_cover_shares("a.tif", "x.tif", least_mapped=50), "from 0 to 1"),
        (lambda: api.train("shares.tif", "summer.tif", "x.lctm", quantity="lst"), "`quantity` .* daytime surface"),
        (lambda: api.train("shares.tif", "summer.tif", "x.lctm", options=api.Options(settings={"dept": 3})), "depth"),
        (lambda: api.scenario("model.lctm", "a.tif", "b.gpkg", percent=120), "`percent` .* from 0 to 100"),
        (lambda: api.scenario("model.lctm", "a.tif", None), "`polygons` is missing"),
        (lambda: api.predict("model.lctm", "change.tif", None), "`output` is missing"),
        (lambda: api.seasonal_temperature("summer.tif", "x.tif", months="MONTHS"), "^`months` cannot be “MONTHS”"),
        (lambda: api.scenario("model.lctm", "a.tif", "b.gpkg", lower="x.gpkg"), "ends in .tif"),
        (lambda: api.predict("model.lctm", "change.tif", "x.tif", lowr="y.tif"), "lower, upper"),
    ],
)
def test_what_dialogs_restrict_is_refused(done, call, refusal):
    with pytest.raises(api.UserError, match=refusal):
        call()
    assert not list(Path().glob("x.*"))


def test_lone_paths_generators_and_numbers_are_taken(done):
    before, after = (Path(done.sample[key]) for key in ("TEMPERATURE_BEFORE", "TEMPERATURE_AFTER"))
    api.seasonal_temperature(str(after), "lone.tif", years=2020, months=range(6, 9))
    api.temperature_change(before, after.parent.glob(after.name), "globbed.tif", years=(2005, 2020), months="JJA")
    assert (read_raster("lone.tif").values == read_raster("summer.tif").values).all()
    assert (read_raster("globbed.tif").values == read_raster("warming.tif").values).all()


def test_tables_survive_json(done):
    tables = [done.changes, done.transitions, done.scores, done.polygons, done.ranked, done.model]
    assert json.loads(json.dumps(tables, allow_nan=False)) == tables


@pytest.mark.parametrize("extension", [".csv", ".xlsx"])
def test_a_table_that_a_tool_wrote_is_read_in_its_own_crs(done, run, extension):
    gdal.VectorTranslate("degrees.gpkg", done.plans, dstSRS="EPSG:4326")
    inputs = {"MODEL": "model.lctm", "BASELINE": done.today, "SCENARIO": "degrees.gpkg"}
    inputs = {name: str(Path(path).absolute()) for name, path in inputs.items()}
    table = Path(run("scenario", **inputs, OUTPUT=".tif", SUMMARY=extension)["SUMMARY"])
    table.with_suffix(".prj").unlink(missing_ok=True)
    totals = [row["total_JJA"] for row in api.scenario("model.lctm", done.today, table)]
    assert totals == pytest.approx([row["total_JJA"] for row in done.polygons], rel=1e-3)


def test_a_scripts_tables_are_saved_as_the_tools_are(done):
    gdal.VectorTranslate("city.gpkg", done.plans, layerName="plans")
    given = "model.lctm", done.today, "city.gpkg|layername=plans"
    for summary, refusal in ("city.gpkg", "also an input"), ("city.gpkg|layername=plans", "also an input"):
        with pytest.raises(api.UserError, match=refusal):
            api.scenario(*given, summary=summary)
    rows = api.scenario(*given, summary="city.gpkg|layername=result", hatching="hatching.geojson")
    city = gdal.OpenEx("city.gpkg")
    saved = [feature.items() for feature in city.GetLayer("result")]
    assert [{name: row[name] for name in rows[0]} for row in saved] == rows == done.polygons
    assert [row["plan"] for row in saved] == [feature["plan"] for feature in city.GetLayer("plans")]
    with pytest.raises(api.UserError, match="already holds polygons"):
        api.new_scenario("model.lctm", "city.gpkg|layername=plans")


def test_scripts_have_regions_reports_and_the_other_results(done):
    assert {row["region"] for row in done.changes} >= {"West", "East"} and done.changes.results["LEFT_OUT"] >= 0
    assert "Green belt" in Path("plans.html").read_text("utf-8")
    assert done.own["skill"] > 0.3 and done.own["periods"] == ["JJA"]


def test_a_census_lives_on_the_classes_that_a_script_names(done):
    gdal.VectorTranslate(
        "census.gpkg", done.districts, SQLStatement=f"SELECT *, 1000 AS residents FROM {Path(done.districts).stem}"
    )
    given = "model.lctm", done.today, done.plans, "census.gpkg", "residents"
    town, fields = (api.exposure(*given, threshold=0.2, built_classes=[name])[-1] for name in ("Built-up", "Cropland"))
    assert town["people"] == pytest.approx(fields["people"]) == 2000
    assert town["people_warmer"] < fields["people_warmer"]


def test_a_field_that_a_script_names_must_exist(done):
    with pytest.raises(api.UserError, match=r"`polygons` has no field .share.. Set `percent_field` to one of"):
        api.scenario("model.lctm", done.today, done.plans, percent_field="share")


def test_the_brief_needs_no_qgis_and_keeps_users_text(done):
    name = "<b>[% 1 %] 公园 حديقة"
    gdal.VectorTranslate(
        "named.gpkg", done.plans, SQLStatement=f"SELECT *, '{name}' || plan AS own FROM {Path(done.plans).stem}"
    )
    given = "model.lctm", done.today, "named.gpkg"
    api.scenario(*given, project_field="own", brief="named.html")
    page = Path("named.html").read_text("utf-8")
    assert name in html.unescape(page) and "<b>" not in page and "data:image/png" in page
    if not any(map(importlib.util.find_spec, ("PyQt5", "PyQt6"))):
        with pytest.raises(api.UserError, match=r"`brief` a name that ends in .html"):
            api.scenario(*given, brief="named.pdf")
        return
    script = "import sys; sys.modules['qgis'] = None; from lc_temperature_plugin import api;"
    script += "api.scenario(*sys.argv[1:], project_field='own', brief='named.pdf')"
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    subprocess.run([sys.executable, "-c", script, *given], env={**os.environ, "PYTHONPATH": path}, check=True)
    assert Path("named.pdf").read_bytes().count(b"/Type /Page\n") == 1
    if shutil.which("pdftotext"):
        text = subprocess.run(["pdftotext", "named.pdf", "-"], capture_output=True, encoding="utf-8").stdout
        assert "公园" in text and "<b>[%" in text and re.search("[\u0600-\u06ff\ufe70-\ufeff]", text)


def test_the_sensors_view_can_be_asked_for(done):
    api.scenario("model.lctm", done.today, done.plans, "seen.tif", as_measured=True)
    api.predict("model.lctm", "change.tif", "past_seen.tif", as_measured=True)
    views = [gdal.Open(name).GetMetadataItem("VIEW") for name in ("effect.tif", "seen.tif", "past_seen.tif")]
    assert views == ["ground", "as measured", "as measured"]


def test_a_nearly_whole_cell_is_named_in_plain_digits(done):
    gdal.Translate("cut.tif", done.today, srcWin=[0, 0, 500, 500])
    gdal.Translate("wider.tif", done.today, srcWin=[0, 0, 501, 501], width=1, height=1)
    with pytest.raises(api.UserError, match=r"the most is 99\.6%"):
        api.land_cover_shares("cut.tif", "x.tif", grid="wider.tif", least_mapped=1)
