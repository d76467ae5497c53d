from pathlib import Path

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, box, read_raster, read_rows, write_polygons
from osgeo import gdal
from point_worlds import loggers, long_rows, write_rows, write_town
from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QUrl

from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.sample.simulation import PLANTED_IN_AIR

ROWS = long_rows(*loggers(20, 6)[::2])


@pytest.fixture(scope="module")
def from_sample(run, sample):
    fields = {"VALUE_FIELD": "temperature", "TIME_FIELD": "time", "HOURS": "2-4, 14-16"}
    outputs = {"OUTPUT": ".lctm", "REPORT": ".html", "RESIDUALS": ".gpkg", "NEW_SITES": ".csv"}
    given = {"MAP": sample["COVER_AFTER"], "POINTS": sample["LOGGERS"], "COVARIATES": [sample["ELEVATION"]]}
    return run("trainpoints", **given, **fields, **outputs)


def test_the_samples_effects_and_faults_are_found(from_sample):
    model = load_model(from_sample["OUTPUT"])
    assert model.periods == ("2-4 h", "14-16 h") and from_sample["SKILL"] > 0.7
    for response, planted in zip(model.responses, PLANTED_IN_AIR):
        assert response.slopes[0, :4] - response.slopes[0, 2] == pytest.approx(planted[:4], abs=0.35)
    left_out = {row["station"]: row["status"] for row in read_rows(from_sample["RESIDUALS"]) if row["status"] != "used"}
    assert left_out == {"L01": "stuck", "L02": "wild", "L03": "sun-heated"}
    assert len(read_rows(from_sample["NEW_SITES"])) == 10
    assert len(QgsVectorLayer(from_sample["RESIDUALS"]).renderer().rootRule().children()) == 4
    report = Path(from_sample["REPORT"]).read_text("utf-8")
    assert all(text in report for text in ("This model can be used", "simulated", "L03", "Where new loggers"))


def test_every_tool_applies_the_model(run, sample, from_sample):
    given = {"MODEL": from_sample["OUTPUT"], "BASELINE": sample["COVER_AFTER"]}
    result = run("scenario", **given, SCENARIO=sample["PLANS"], OUTPUT=".tif", SUMMARY=".gpkg", REPORT=".html")
    belt = read_rows(result["SUMMARY"])[0]
    lower, upper = (next(belt[key] for key in belt if key.startswith(bound + "_14")) for bound in ("lower", "upper"))
    assert -1.8 < lower < upper < -0.5
    plans = run(
        "comparescenarios", **given, SCENARIO=sample["PLANS"], GROUP_FIELD="plan", OUTPUT=".gpkg", REPORT=".html"
    )
    assert len(read_rows(plans["OUTPUT"])) >= 3
    sites = run(
        "opportunity", **given, TO_CLASS="Grassland", BUDGET_KM2=0.5, EXTRAPOLATE=True, OUTPUT=".tif", SITES=".gpkg"
    )
    assert np.nanmin(read_raster(sites["OUTPUT"]).values) < 0 and read_rows(sites["SITES"])
    change = run(
        "landcoverchange", BEFORE=sample["COVER_BEFORE"], AFTER=sample["COVER_AFTER"], CELL_SIZE=100, OUTPUT=".tif"
    )
    predicted = run("predict", MODEL=given["MODEL"], COVER=change["OUTPUT"], OUTPUT=".tif")
    assert np.nanmax(read_raster(predicted["OUTPUT"]).values[0]) > 1
    effects = run("effects", MODEL=given["MODEL"], COVER=change["OUTPUT"], OUTPUT=".gpkg", REPORT=".html")
    assert len(read_rows(effects["OUTPUT"])) > 5
    report = run("loadmodel", INPUT=given["MODEL"], OUTPUT=".lctm", REPORT=".html")["REPORT"]
    assert "Stations and traverses" in Path(report).read_text("utf-8")


@pytest.fixture
def measured(run, project, tmp_path):
    """Each station's mean, from any value of POINTS."""
    source, legend = write_town(tmp_path)

    def by_station(points, **more):
        context = QgsProcessingContext()
        context.setProject(project)
        given = {"MAP": source, "LEGEND_FILE": legend, "POINTS": points, "VALUE_FIELD": "temp", "TIME_FIELD": "time"}
        result = run("trainpoints", context=context, **given, **more, HOURS="1-4", OUTPUT=".lctm", RESIDUALS=".gpkg")
        return {row["station"]: row["measured"] for row in read_rows(result["RESIDUALS"])}

    return by_station


def planted(rows=ROWS):
    taken = [row for row in rows if row["time"][11:13] in ("01", "02", "03", "04")]
    names = {row["logger"] for row in taken}
    return pytest.approx(
        {name: np.mean([row["temp"] for row in taken if row["logger"] == name]) for name in names}, abs=1e-3
    )


@pytest.fixture
def layer(project, tmp_path):
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "AUTODETECT_TYPE=YES"]
    table = gdal.OpenEx(
        write_rows(tmp_path / "t.csv", [row | {"time": row["time"] + ":00"} for row in ROWS]), open_options=options
    )
    gdal.VectorTranslate(str(tmp_path / "t.gpkg"), table, dstSRS=CRS, reproject=False)
    return project.addMapLayer(QgsVectorLayer(str(tmp_path / "t.gpkg")))


def test_files_and_layers_of_every_kind_agree(measured, layer, tmp_path):
    text = QUrl.fromLocalFile(str(tmp_path / "t.csv")).toString() + f"?type=csv&xField=x&yField=y&crs={CRS}"
    in_memory = layer.materialize(QgsFeatureRequest())
    for points in layer, layer.source(), str(tmp_path / "t.csv"), QgsVectorLayer(text, "t", "delimitedtext"), in_memory:
        assert measured(points) == planted()


def test_filters_selections_and_unsaved_edits_count(measured, layer):
    without = planted([row for row in ROWS if row["logger"] != "L3"])
    for subset in "logger <> 'L3'", "logger <> 'L3' AND ST_MinX(geom) > 0":
        assert layer.setSubsetString(subset)
        assert measured(layer) == without
    layer.setSubsetString("")
    layer.selectByExpression("logger <> 'L3'")
    assert measured(QgsProcessingFeatureSourceDefinition(layer.id(), True)) == without
    assert measured(QgsProcessingFeatureSourceDefinition(layer.id(), False)) == planted()
    layer.startEditing()
    layer.invertSelection()
    layer.deleteSelectedFeatures()
    assert measured(layer) == without
    layer.rollBack()


def test_a_wrong_field_and_polygons_are_refused(run, tmp_path):
    source, _ = write_town(tmp_path)
    with pytest.raises(QgsProcessingException, match="VALUE_FIELD to one of: logger, x"):
        run("trainpoints", MAP=source, POINTS=write_rows(tmp_path / "t.csv", ROWS), VALUE_FIELD="t", OUTPUT=".lctm")
    polygons = write_polygons(tmp_path / "p.gpkg", [(box(LEFT, TOP - 90, LEFT + 90, TOP), {"t": 20})])
    with pytest.raises(QgsProcessingException, match="one point for each"):
        run("trainpoints", MAP=source, POINTS=polygons, VALUE_FIELD="t", OUTPUT=".lctm")


def test_text_in_its_layers_encoding_and_a_workbooks_sheet(measured, tmp_path):
    rows = [row | {"logger": "Mühle " + row["logger"]} for row in ROWS]
    table = Path(write_rows(tmp_path / "t.csv", rows))
    gdal.VectorTranslate(str(book := tmp_path / "t.xlsx"), str(table), format="XLSX", layerName="July")
    assert measured(QgsVectorLayer(f"{book}|layername=July")) == planted(rows)
    (text := tmp_path / "t.txt").write_text("Summer 2024\n" + table.read_text("utf-8"), "cp1252")
    with pytest.raises(QgsProcessingException, match=r"t\.txt is not UTF-8.*ENCODING"):
        measured(str(text), GROUP_FIELD="logger")
    uri = QUrl.fromLocalFile(str(text)).toString() + "?type=csv&skipLines=1&geomType=none&encoding=windows-1252"
    assert measured(QgsVectorLayer(uri, "t", "delimitedtext"), GROUP_FIELD="logger") == planted(rows)


def test_a_file_for_each_logger_and_how_they_were_read(measured, tmp_path):
    names, report = {row["logger"] for row in ROWS}, tmp_path / "report.html"
    files = [
        write_rows(
            tmp_path / f"{name}.csv",
            [{key: row[key] for key in ("time", "temp")} for row in ROWS if row["logger"] == name],
        )
        for name in names
    ]
    stations = write_rows(
        tmp_path / "stations.csv", [{key: row[key] for key in ("logger", "x", "y")} for row in ROWS[6::6]]
    )
    assert len(measured(None, FILES=files, STATIONS=stations, REPORT=str(report))) == 19
    opening = report.read_text("utf-8").partition("What each change does")[0]
    assert all(text in opening for text in ("19 used", "°C, since", "01:00 to 04:00", "2024-07-01", "left out: L0."))
    with pytest.raises(QgsProcessingException, match="either as POINTS or as FILES"):
        measured(None)
