"""Canopy targets, people and sites, through Processing on the simulated sample."""

import warnings
from pathlib import Path

import numpy as np
import planted
import pytest
from helpers import box, read_raster, read_rows, write_polygons
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsVectorLayer

from lc_temperature_plugin import api
from lc_temperature_plugin.core.reports import figures
from lc_temperature_plugin.gui.running import MODEL, train_sample


@pytest.fixture(scope="module")
def given(plugin, sample, tmp_path_factory):
    model = train_sample(tmp_path_factory.mktemp("council")) / MODEL
    return {"MODEL": str(model), "BASELINE": sample["COVER_AFTER"], "PERIOD": "JJA"}


@pytest.fixture(scope="module")
def canopy(given, sample):
    return {**given, "SCENARIO": sample["DISTRICTS"], "TO_CLASS": "Forest", "PERCENT": 10, "MEASURE": 1}


def test_any_polygons_gain_their_points(run, canopy):
    done = run(
        "scenario",
        log := planted.recorder(),
        **canopy,
        OUTPUT=".tif",
        SUMMARY=".gpkg",
        SUPPORT=".tif",
        HATCHING=".gpkg",
    )
    for row in read_rows(done["SUMMARY"]):
        assert row["converted_km2"] + row["unsupported_km2"] == pytest.approx(0.1 * row["area_km2"], 1e-5)
    assert not any("field measure" in warning for warning in log.warnings)
    support = read_raster(done["SUPPORT"])
    hatched = [
        each.geometry().area() for each in QgsVectorLayer(done["HATCHING"]).getFeatures() if each["period"] == "JJA"
    ]
    assert sum(hatched) == pytest.approx((support.bands["JJA"] < 2).sum() * support.transform[1] ** 2) != 0


def test_people_are_those_under_the_effect(run, canopy, sample):
    effect = read_raster(run("scenario", **canopy, OUTPUT=".tif")["OUTPUT"]).bands["JJA"]
    people = read_raster(sample["POPULATION"]).values[0]
    asked = {"POPULATION": sample["POPULATION"], "ZONES": sample["DISTRICTS"], "THRESHOLD": 0.3}
    done = run("exposure", **canopy, **asked, OUTPUT=".gpkg", REPORT=".html")
    rows = read_rows(done["OUTPUT"])
    assert [row["name"] for row in rows] == ["West", "East"]
    assert done["PEOPLE_COOLER"] == pytest.approx(people[effect <= -0.3].sum(), 1e-4) != 0
    assert sum(row["people"] for row in rows) == pytest.approx(done["PEOPLE"]) == pytest.approx(people.sum(), 1e-4)
    assert QgsVectorLayer(done["OUTPUT"]).renderer().type() == "RuleRenderer"


def test_census_polygons_keep_their_counts(run, canopy, sample, tmp_path):
    left, _, _, top, _, _ = (people := read_raster(sample["POPULATION"])).transform
    halves = [(box(left + x, top - 30_000, left + x + 20_100, top - 5000), {"Residents": x}) for x in (3000, 23_100)]
    census = write_polygons(tmp_path / "census.gpkg", halves, people.wkt)
    done = run("exposure", **canopy, PEOPLE=census, PEOPLE_FIELD="residents", ZONES=census, OUTPUT=".gpkg")
    assert [row["people"] for row in read_rows(done["OUTPUT"])] == pytest.approx([3000, 23_100], 1e-5)
    (everyone,) = read_rows(
        run("exposure", **canopy, PEOPLE=census, PEOPLE_FIELD="Residents", OUTPUT=".gpkg")["OUTPUT"]
    )
    assert everyone["people"] == pytest.approx(26_100, 1e-5)
    with pytest.raises(QgsProcessingException, match="population in one way"):
        run("exposure", **canopy, OUTPUT=".gpkg")


@pytest.mark.parametrize(("mapped_only", "people"), [(False, 500), (True, 1000)])
def test_a_coastal_tracts_people_can_be_kept_on_land(run, canopy, sample, tmp_path, mapped_only, people):
    left, _, _, top, _, _ = (land := read_raster(sample["COVER_AFTER"])).transform
    coast, baseline = left + 15_000, str(tmp_path / "land.tif")
    gdal.Translate(baseline, sample["COVER_AFTER"], projWin=(left, top, coast, top - 30_000))
    census, zones = (
        write_polygons(tmp_path / name, [(box(coast - 6000, top - 18_000, east, top - 12_000), {"n": 1000})], land.wkt)
        for name, east in (("census.gpkg", coast + 6000), ("zones.gpkg", coast))
    )
    asked = {**canopy, "BASELINE": baseline, "PEOPLE": census, "PEOPLE_FIELD": "n", "ZONES": zones}
    assert run("exposure", **asked, MAPPED_ONLY=mapped_only, OUTPUT=".gpkg")["PEOPLE"] == pytest.approx(people, 1e-3)
    given = canopy["MODEL"], baseline, zones, census, "n", zones
    assert api.exposure(*given, mapped_only=mapped_only, to_class="Forest")[-1]["people"] == pytest.approx(people, 1e-3)


def test_sites_for_twenty_hectares_have_a_report(run, given):
    done = run("opportunity", **given, TO_CLASS="Forest", BUDGET_HA=20, OUTPUT=".tif", SITES=".gpkg", REPORT=".html")
    assert sum(row["site_km2"] for row in read_rows(done["SITES"])) == pytest.approx(0.2, 1e-4)
    page = Path(done["REPORT"]).read_text("utf-8")
    assert "converting 20 ha to Forest" in page and "Cooling against budget" in page


def test_a_districts_own_percent_can_be_ignored(run, canopy, sample, tmp_path):
    left, _, _, top, _, _ = (land := read_raster(sample["COVER_AFTER"])).transform
    district = box(left + 6000, top - 18_000, left + 9000, top - 15_000), {"Percent (%)": 30}
    given = {**canopy, "SCENARIO": write_polygons(tmp_path / "d.gpkg", [district], land.wkt), "SUMMARY": ".gpkg"}
    for ignored, gain in (False, 0.3), (True, 0.1):
        (row,) = read_rows(run("scenario", **given, IGNORE_FIELDS=ignored, OUTPUT=".tif")["SUMMARY"])
        assert row["share_after"] - row["share_before"] == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"TO_CLASS": "Grassland"}, "TO_CLASS is not used"),
        ({"TO_CLASS": "Forest"}, "TO_CLASS is not used"),
        ({"TO_CLASS": "Forest", "IGNORE_FIELDS": True}, "own class is not used: 4"),
    ],
)
def test_the_log_says_whether_the_plans_or_the_settings_count(run, given, sample, settings, said):
    run("scenario", log := planted.recorder(), **given, SCENARIO=sample["PLANS"], **settings, OUTPUT=".tif")
    assert [said in each for each in log.warnings if "not used" in each] == [True]


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ("COVER_AFTER", "land-cover map"),
        ("COVER_BEFORE", "land-cover map"),
        ("TEMPERATURE_AFTER", "values in degC"),
        ("ELEVATION", "values in m"),
    ],
)
def test_other_layers_do_not_pass_for_people(run, canopy, sample, layer, cause):
    with pytest.raises(QgsProcessingException, match=f"POPULATION .* {cause}"):
        run("exposure", **canopy, POPULATION=sample[layer], OUTPUT=".gpkg")
    with pytest.raises(QgsProcessingException, match=f"WEIGHTS .* {cause}"):
        run("scenario", **canopy, WEIGHTS=sample[layer], OUTPUT=".tif")


def test_a_change_layer_says_which_date_is_the_baseline(run, canopy):
    change = str(Path(canopy["MODEL"]).with_name("simulated_cover_change.tif"))
    run("scenario", log := planted.recorder(), **{**canopy, "BASELINE": change}, OUTPUT=".tif")
    assert any("at the later date" in each for each in log.warnings)


def test_a_figure_finds_a_font_for_other_scripts():
    if not figures._fonts_with(frozenset("公园")):
        pytest.skip("needs a font with Chinese")
    pictures = []
    for name in "公园", "森林":
        figure = figures.new_figure(1, 1)
        figure.text(0.1, 0.5, figures.label(name))
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*[Gg]lyph")
            pictures.append(np.frombuffer(figures.picture(figure), "u1"))
    assert not np.array_equal(*pictures)


def test_the_report_says_how_the_weights_were_read(run, canopy, sample):
    report = run("scenario", **canopy, WEIGHTS=sample["POPULATION"], OUTPUT=".tif", REPORT=".html")["REPORT"]
    answer = Path(report).read_text("utf-8").partition("Appendix: methods")[0]
    assert "simulated_population.tif: read in each pixel of" in answer


@pytest.mark.parametrize(
    ("word", "encoding", "stated"), [("서울", "CP949", "949"), ("東京①", "CP932", "932"), ("Süd", "CP1252", "")]
)
def test_a_shapefiles_rows_are_chosen_in_its_own_encoding_or_the_given_one(
    run, canopy, sample, tmp_path, word, encoding, stated
):
    left, _, _, top, _, _ = (land := read_raster(sample["COVER_AFTER"])).transform
    tract, census = box(left + 3000, top - 9000, left + 9000, top - 3000), tmp_path / "census.shp"
    rows = [(tract, {"n": 700, "part": "@" * 8}), (tract, {"n": 50, "part": "other"})]
    gdal.VectorTranslate(str(census), str(write_polygons(tmp_path / "census.gpkg", rows, land.wkt))).FlushCache()
    table = bytearray(census.with_suffix(".dbf").read_bytes().replace(b"@" * 8, word.encode(encoding).ljust(8)))
    table[29] = 0  # the code page in the header
    census.with_suffix(".dbf").write_bytes(table)
    census.with_suffix(".cpg").write_text(stated)
    asked = {**canopy, "PEOPLE": str(census), "PEOPLE_FIELD": "n", "PEOPLE_ROWS": f"part = {word}", "OUTPUT": ".gpkg"}
    if not stated:
        with pytest.raises(QgsProcessingException, match="PEOPLE_ENCODING"):
            run("exposure", **asked)
    assert run("exposure", **asked, PEOPLE_ENCODING="" if stated else encoding)["PEOPLE"] == pytest.approx(700)


@pytest.mark.parametrize("narrowed", ["filter", "selection"])
def test_a_text_layers_thousands_are_read_alike_in_some_of_its_rows(run, canopy, sample, project, tmp_path, narrowed):
    from qgis.core import QgsProcessingFeatureSourceDefinition, QgsVectorLayer

    left, _, _, top, _, _ = read_raster(sample["COVER_AFTER"]).transform
    rows = ("2011", "9.999"), ("2022", "1.467"), ("2022", "830"), ("2022", "2.000")
    lines = [f"{left + 3000 + 900 * at};{top - 5000};{year};{count}" for at, (year, count) in enumerate(rows)]
    (path := tmp_path / "census ü.csv").write_text("\n".join(["x;y;year;n", *lines]))
    source = f"{path.as_uri()}?type=csv&delimiter=;&xField=x&yField=y&crs=EPSG:3035&detectTypes=yes"
    people = layer = project.addMapLayer(QgsVectorLayer(source, "census", "delimitedtext"))
    if narrowed == "filter":
        layer.setSubsetString("year = 2022")
    else:
        layer.selectByExpression("year = 2022")
        people = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    assert run("exposure", **canopy, PEOPLE=people, PEOPLE_FIELD="n", OUTPUT=".gpkg")["PEOPLE"] == pytest.approx(4297)
