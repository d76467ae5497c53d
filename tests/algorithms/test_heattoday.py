"""Today's heat on the simulated sample, as QGIS runs it."""

from pathlib import Path

import pytest
from helpers import read_rows
from qgis.core import QgsProcessingException, QgsVectorLayer


@pytest.fixture(scope="module")
def given(run, sample):
    files = {"MAP": sample["COVER_AFTER"], "TEMPERATURES": [sample["TEMPERATURE_AFTER"]], "MONTHS": "6-8"}
    made = run("filemodel", **files, COVARIATES=[sample["ELEVATION"]], OUTPUT=".lctm", TEMPERATURE=".tif")
    return {"MODEL": made["OUTPUT"], "BASELINE": sample["COVER_AFTER"], "TEMPERATURE": made["TEMPERATURE"]}


def test_the_samples_districts_are_ranked(run, sample, given):
    people = {"ZONES": sample["DISTRICTS"], "POPULATION": sample["POPULATION"]}
    result = run(
        "heattoday",
        **given,
        **people,
        OUTPUT=".tif",
        TABLE=".gpkg",
        REPORT=".html",
        HATCHING=".gpkg",
        AUTHOR="Town & Co",
    )
    rows = sorted(read_rows(result["TABLE"]), key=lambda row: row["rank"])
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1)) and rows[0]["from_built_up"] > 0.1
    assert [row["people_above"] for row in rows] == sorted((row["people_above"] for row in rows), reverse=True)
    assert rows[0]["measure_to"] == "Forest" and rows[0]["measure_site_upper"] < 0
    assert result["CONCLUSION"].startswith("JJA")
    layer = QgsVectorLayer(result["TABLE"])
    assert layer.labelsEnabled() and layer.labeling().settings().fieldName == "rank"
    report = Path(result["REPORT"]).read_text("utf-8")
    assert all(text in report for text in ("simulated", "ranks first", "Appendix", "Town &amp; Co"))


def test_a_model_of_the_surface_has_no_map_of_the_air(run, given):
    with pytest.raises(QgsProcessingException, match="AIR needs"):
        run("heattoday", **given, OUTPUT=".tif", AIR=".tif")
