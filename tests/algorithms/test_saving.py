"""Saving into files that hold the user's own work."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import CRS, box, read_rows, write_polygons, write_raster
from osgeo import gdal, ogr
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from small_algorithm import copy_algorithm, empty_scenario, started

from lc_temperature_plugin.algorithms.algorithm import ProcessingJob
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.sample.contents import LEGEND
from lc_temperature_plugin.core.saving.containers import DESCRIPTION, Transaction
from lc_temperature_plugin.core.saving.seals import seal
from lc_temperature_plugin.core.saving.tables import Geometries, write_table
from lc_temperature_plugin.core.saving.targets import owner_of
from lc_temperature_plugin.core.scenarios.records import read_features
from lc_temperature_plugin.qgis_layers import styles


@pytest.fixture
def source(tmp_path):
    return write_raster(tmp_path / "input.tif", np.array([[0, 0.3]], "f4"))


@pytest.fixture
def save(plugin, source, tmp_path):
    import processing

    def run(load=None, **parameters):
        started.clear()
        parameters = {"INPUT": [source], "OUTPUT": tmp_path / "out.tif", **parameters}
        parameters = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        call = processing.runAndLoadResults if load else processing.run
        return call(copy_algorithm(), parameters, feedback=QgsProcessingFeedback(), context=context)

    return run


@pytest.fixture
def refused(save, tmp_path):
    """Refused before the work starts, and no file has changed."""

    def check(cause, **parameters):
        before = contents(tmp_path)
        with pytest.raises(QgsProcessingException, match=cause):
            save(**parameters)
        assert not started and contents(tmp_path) == before

    return check


@pytest.fixture
def city(plugin, tmp_path):
    return write_polygons(tmp_path / "city.gpkg", [(box(0, 0, 5, 5), {"owner": "the city"})])


def contents(folder):
    files = (file for file in folder.rglob("*") if not file.name.endswith(("-wal", "-shm", ".aux.xml")))
    return {file: file.is_file() and file.read_bytes() for file in files}


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def drop_a_row_unnoticed(path):
    """As if an earlier run had written fewer."""
    query(path, "DELETE FROM result WHERE fid = 1")
    query(path, f"UPDATE gpkg_contents SET description = '{DESCRIPTION}' WHERE table_name = 'result'")


def counts(path):
    dataset = ogr.Open(str(path))
    return {layer.GetName(): layer.GetFeatureCount() for layer in dataset if layer.GetName() != "layer_styles"}


def dialog(path, name):
    return f"ogr:dbname='{path}' table=\"{name}\" (geom)"


@pytest.mark.parametrize("form", [dialog, "{}|layername={}".format])
@pytest.mark.parametrize("exists", [True, False])
def test_two_layers_are_added_to_a_geopackage_and_replaced_by_the_next_run(save, city, tmp_path, form, exists):
    path = city if exists else str(tmp_path / "new folder" / "new.gpkg")
    styles.save_with_file(city, styles.outline)
    for _ in range(2):
        results = save(TABLE=form(path, "Plan 1.5"), SECOND=form(path, "second"))
    assert counts(path) == {"Plan 1.5": 2, "second": 1, **({"polygons": 1} if exists else {})}
    assert query(path, "SELECT f_table_name, useAsDefault FROM layer_styles") == [("polygons", 1)] * exists + [
        ("Plan 1.5", 1)
    ]
    assert query(path, 'SELECT count(*) FROM "rtree_Plan 1.5_geom"') == [(2,)]
    layer = QgsVectorLayer(results["TABLE"])
    assert layer.customProperty(styles.MARK) and layer.crs().authid() == CRS
    assert [feature["name"] for feature in layer.getFeatures()] == ["=1+1", "Forêt"]
    assert not list(Path(path).parent.glob(".*"))


def test_a_layer_joins_the_open_geopackage_of_the_input_and_is_loaded(save, city, project):
    plans = project.addMapLayer(QgsVectorLayer(city + "|layername=polygons", "plans"))
    assert len(list(plans.getFeatures())) == 1
    plans.startEditing()
    plans.changeAttributeValue(1, 1, "edited")
    for _ in range(2):
        save(True, POLYGONS=plans, TABLE=QgsProcessingOutputLayerDefinition(dialog(city, "result"), project))
    assert plans.commitChanges()
    added = [layer for layer in project.mapLayers().values() if "layername=result" in layer.source()]
    assert {
        (len(list(layer.getFeatures())), layer.renderer().symbol().symbolLayer(0).properties()["style"])
        for layer in added
    } == {(2, "no")}
    assert read_rows(city) == [{"owner": "edited"}]


def test_a_next_step_finds_the_layer_while_processing_holds_the_geopackage(save, city):
    context = QgsProcessingContext()
    assert QgsProcessingUtils.mapLayerFromString(city, context).featureCount() == 1
    for output, columns in ("TABLE", ["fid", "name", "value"]), ("SECOND", ["fid", "count"]):
        saved = save(POLYGONS=city, **{output: dialog(city, "result")})[output]
        layer = QgsVectorLayer(saved)
        assert layer.fields().names() == columns and list(layer.getFeatures())


def test_a_loaded_earlier_output_shows_the_new_rows(save, tmp_path, project):
    path = save(TABLE=tmp_path / "result.gpkg")["TABLE"]
    drop_a_row_unnoticed(path)
    layer = project.addMapLayer(QgsVectorLayer(path))
    assert len(list(layer.getFeatures())) == 1
    assert save(TABLE=path)["TABLE"] == path
    assert len(list(layer.getFeatures())) == len(list(QgsVectorLayer(path).getFeatures())) == 2


def test_a_table_of_styles_is_added_only_for_a_form(save, city, tmp_path):
    save(TABLE=dialog(city, "result"))
    assert query(city, "SELECT table_name FROM gpkg_contents ORDER BY 1") == [("polygons",), ("result",)]
    draft = str(tmp_path / "draft.gpkg")
    empty_scenario(draft, LEGEND)
    with closing(Transaction(Path(city))) as transaction:
        transaction.put(draft, "plans")
        transaction.commit()
    layer = QgsVectorLayer(city + "|layername=plans")
    assert layer.editorWidgetSetup(layer.fields().indexOf("to_class")).type() == "ValueMap"


def test_the_users_style_of_a_replaced_layer_stays(save, city):
    styles.save_with_file(city, styles.outline)
    save(TABLE=dialog(city, "result"))
    query(city, "UPDATE layer_styles SET styleName = 'mine'")
    save(TABLE=dialog(city, "result"))
    assert query(city, "SELECT styleName, useAsDefault FROM layer_styles WHERE f_table_name = 'result'") == [
        ("mine", 0),
        ("default", 1),
    ]


def test_a_file_that_cannot_be_moved_takes_the_new_layers_back(save, city, tmp_path, monkeypatch):
    save(TABLE=dialog(city, "result"))
    drop_a_row_unnoticed(city)
    replace = Path.replace

    def locked(old, new):
        if Path(new) == tmp_path / "report.html":
            raise PermissionError(new)
        replace(old, new)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(QgsProcessingException, match="could not be"):
        save(TABLE=dialog(city, "result"), SECOND=dialog(city, "second"), REPORT=tmp_path / "report.html")
    assert counts(city) == {"polygons": 1, "result": 1}


def test_what_a_geopackage_holds_is_not_wiped(save, refused, city, source, tmp_path):
    refused("other layers.*polygons", TABLE=city)
    refused("other layers", TABLE=shutil.copy(city, tmp_path / "polygons.gpkg"))
    refused("only polygons and tables", REPORT=city)
    refused("Two outputs", TABLE=dialog(city, "same"), SECOND=dialog(city, "Same"))
    raster = str(tmp_path / "raster.gpkg")
    gdal.Translate(raster, source, bandList=[1])
    refused("other layers.*raster", TABLE=raster)
    refused("something else", TABLE=dialog(raster, "raster"))
    save(TABLE=dialog(raster, "result"))
    assert gdal.Open(raster).ReadAsArray()[0, 1] == pytest.approx(0.3)
    ours = save(TABLE=tmp_path / "ours.gpkg")["TABLE"]
    assert QgsProject().write(f"geopackage:{ours}?projectName=work")
    refused("qgis_projects", TABLE=ours)


def test_a_table_of_the_first_version_is_known_by_its_columns(save, tmp_path):
    path = save(SECOND=tmp_path / "table.gpkg")["SECOND"]
    query(path, "UPDATE gpkg_contents SET description = ''")
    with pytest.raises(QgsProcessingException, match="other layers"):
        save(TABLE=path)
    assert read_rows(save(SECOND=path)["SECOND"]) == [{"count": 7}]


def test_a_locked_or_read_only_target_is_found_first(refused, city, tmp_path):
    with closing(sqlite3.connect(city)) as other:
        other.execute("BEGIN IMMEDIATE")
        refused("other programs", TABLE=dialog(city, "result"))
    (tmp_path / "report.html").write_text("signed")
    for file in city, tmp_path / "report.html":
        Path(file).chmod(0o444)
    refused("read-only", TABLE=dialog(city, "result"))
    refused("read-only", REPORT=tmp_path / "report.html")


def test_a_workbook_keeps_its_sheets(save, refused, tmp_path):
    path = save(SECOND=tmp_path / "R&D.xlsx")["SECOND"]
    save(SECOND=path)
    refused("other sheets", SECOND=shutil.copy(path, tmp_path / "budget.xlsx"))
    workbook = ogr.Open(path, 1)
    workbook.CreateLayer("costs").CreateField(ogr.FieldDefn("cost"))
    del workbook
    refused("other sheets.*costs", SECOND=path)


def test_an_input_is_kept_however_it_is_reached(refused, city, tmp_path, monkeypatch, project):
    text, shapes, archive = tmp_path / "my plans é.csv", tmp_path / "site.shp", tmp_path / "site.zip"
    text.write_text(f'WKT,name\n"{box(0, 0, 1, 1)}",a\n')
    gdal.VectorTranslate(str(shapes), city)
    with zipfile.ZipFile(archive, "w") as packed:
        packed.write(text, "plans.csv")
    (tmp_path / "link.csv").symlink_to(text)
    os.link(text, tmp_path / "hard.csv")
    virtual = (
        '<OGRVRTDataSource><OGRVRTLayer name="{}"><SrcDataSource>{}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>'
    )
    (tmp_path / "text.vrt").write_text(virtual.format(text.stem, text), "utf-8")
    (tmp_path / "city.vrt").write_text(virtual.format("polygons", city), "utf-8")
    monkeypatch.chdir(tmp_path)
    uri = f"{text.as_uri()}?type=csv&wktField=WKT&crs={CRS}"
    loaded = project.addMapLayer(QgsVectorLayer(uri, "plans", "delimitedtext"))
    queried = QgsVectorLayer("?query=SELECT * FROM plans", "query", "virtual")
    for given in loaded, "plans", queried, "delimitedtext://" + uri, "link.csv", "hard.csv", text.name, "text.vrt":
        refused("also an input", POLYGONS=given, TABLE=text)
    refused("also an input", POLYGONS=str(text), TABLE=text.as_uri())
    refused("also an input", POLYGONS=QgsVectorLayer(f"/vsizip/{archive}/plans.csv"), REPORT=archive)
    refused("also an input", POLYGONS=str(shapes), REPORT="site.dbf")
    for given in "site.dbf", f"{tmp_path}|layername=site":
        refused("also an input", POLYGONS=given, TABLE=shapes)
    refused("also an input", OUTPUT="input")
    for given in city, city + "|layerid=0", city + "|layername=polygons|subset=fid > 0", "city.vrt":
        refused("also an input", POLYGONS=given, TABLE=dialog(city, "Polygons"))


def test_a_shapefile_joins_a_csv_of_its_name_but_takes_no_table(save, refused, tmp_path):
    save(TABLE=tmp_path / "site.csv")
    assert len(read_rows(save(TABLE=tmp_path / "site.shp")["TABLE"])) == 2
    (tmp_path / "census.dbf").write_text("people")
    refused("would replace the table", TABLE=tmp_path / "census.shp")


def test_files_of_one_name_keep_their_own_style_and_crs(save, tmp_path):
    save(TABLE=tmp_path / "site.shp")
    before = {file: data for file, data in contents(tmp_path).items() if file.stem == "site"}
    for _ in range(2):
        save(OUTPUT=tmp_path / "site.tif", TABLE=tmp_path / "site.csv")
    assert before.items() <= contents(tmp_path).items() and tmp_path / "site.qml" in before
    (tmp_path / "site.prj").write_text(QgsCoordinateReferenceSystem("EPSG:4326").toWkt())
    with pytest.raises(QgsProcessingException, match="another CRS"):
        save(TABLE=tmp_path / "site.csv")
    for _ in range(2):
        save(OUTPUT=tmp_path / "both.tif", TABLE=tmp_path / "both.shp")
        assert owner_of(tmp_path / "both.qml") == ".tif"


@pytest.mark.parametrize("name", ["sites.csv", "sites.xlsx", "without prj.csv"])
@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "PROJ:+proj=aea +lat_0=43 +lon_0=-79 +lat_1=29.5 +lat_2=45.5 +datum=WGS84"]
)
def test_polygons_saved_as_a_table_are_read_back(plugin, tmp_path, name, crs):
    path, crs = str(tmp_path / name), QgsCoordinateReferenceSystem(crs).toWkt()
    shapes = [ogr.CreateGeometryFromWkt("POINT(7 50)").Buffer(1, 500), ogr.CreateGeometryFromWkt(box(1, 2, 3, 4))]
    columns = {"WKT": (str, ["stale"] * 2), "percent": (float, [50] * 2)}
    write_table(path, columns, Geometries([shape.ExportToWkb() for shape in shapes], crs))
    (tmp_path / "without prj.prj").unlink(missing_ok=True)
    job = ProcessingJob(copy_algorithm(), {"POLYGONS": path}, QgsProcessingContext(), QgsProcessingFeedback(), {})
    for read in job.features("POLYGONS"), read_features(path):
        assert spatial_reference(read.wkt).IsSame(spatial_reference(crs))
        areas = [ogr.CreateGeometryFromWkb(each.wkb).Area() for each in read.records]
        assert areas == pytest.approx([each.Area() for each in shapes])


def test_the_dialog_takes_a_named_layer(plugin, city):
    algorithm = QgsApplication.processingRegistry().algorithmById("lctemp:scenario")
    summary = algorithm.parameterDefinition("SUMMARY")
    assert summary.supportsNonFileBasedOutput()
    assert algorithm.provider().isSupportedOutputValue(city + "|layername=a", summary, QgsProcessingContext())[0]


def test_a_folder_that_is_yet_to_be_made_hides_no_file(save, refused, source, city, tmp_path):
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "er")
    for way in "new/..", "new/newer/../..", "link/new/../../..":
        refused("also an input", OUTPUT=f"{tmp_path}/{way}/input.tif")
        refused("other layers", TABLE=f"{tmp_path}/{way}/city.gpkg")
        refused("also an input", POLYGONS=city, TABLE=f"{tmp_path}/{way}/city.gpkg|layername=polygons")
    assert Path(save(OUTPUT=f"{tmp_path}/new/../fine.tif")["OUTPUT"]).is_file()


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "fgb", "csv", "xlsx"])
def test_a_scenario_is_never_replaced(refused, tmp_path, extension):
    path, square = tmp_path / f"plan.{extension}", ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()
    columns = {"to_class": (str, ["Water"]), "percent": (float, [50])}
    write_table(str(path), columns, Geometries([square], spatial_reference(CRS).ExportToWkt()))
    refused("already holds polygons", TABLE=path)
    if extension == "gpkg":
        refused("already holds polygons", TABLE=dialog(path, "Plan"))


@pytest.mark.parametrize("edit", ["add", "change", "delete"])
@pytest.mark.parametrize("name", ["sites.gpkg", 'city.gpkg|layername=it\'s "ours"'])
def test_an_output_that_was_edited_is_kept(save, refused, city, tmp_path, name, edit):
    for _ in range(2):
        path = save(TABLE=tmp_path / name)["TABLE"]
    layer = QgsVectorLayer(path)
    layer.startEditing()
    if edit == "add":
        layer.addFeature(QgsFeature(layer.fields()))
    elif edit == "change":
        layer.changeAttributeValue(1, 1, "mine")
    else:
        layer.deleteFeature(1)
    assert layer.commitChanges()
    del layer
    refused("has been edited", TABLE=path)


def test_edited_sites_are_kept_in_other_formats_too(save, refused, tmp_path):
    path, square = tmp_path / "sites.csv", ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()
    write_table(str(path), {"to_class": (str, ["Water"]), "site_km2": (float, [1])}, Geometries([square], ""))
    seal(path)
    written = path.read_bytes()
    path.write_bytes(written.replace(b"Water", b"Trees"))
    refused("has been edited", TABLE=path)
    path.write_bytes(written)
    for _ in range(2):
        assert len(read_rows(save(TABLE=path)["TABLE"])) == 2
