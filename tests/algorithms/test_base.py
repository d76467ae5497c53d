"""What every algorithm gets from `Algorithm`, tried on a small one that has every kind of output."""

from pathlib import Path

import numpy as np
import pytest
from helpers import CRS, box, read_raster, read_rows, write_polygons, write_raster
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from small_algorithm import copy_algorithm

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.outputs import staged_outputs
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.saving.tables import Geometries, write_table
from lc_temperature_plugin.core.saving.targets import TABLE_DRIVERS


@pytest.fixture
def source(tmp_path):
    return write_raster(tmp_path / "input.tif", np.array([[[0, 0.3]], [[-1.7, 0]]], "f4"))


@pytest.fixture
def copy(plugin, source, tmp_path):
    import processing

    def run(**parameters):
        parameters = {"INPUT": [source], "OUTPUT": tmp_path / "out.tif", **parameters}
        parameters = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
        return processing.run(copy_algorithm(), parameters, feedback=QgsProcessingFeedback())

    return run


def test_optional_outputs_and_values_can_be_left_out(copy, tmp_path):
    results = copy()
    assert not results["NUMBER"] and not results["BAND"] and "TABLE" not in results
    assert {path.name for path in tmp_path.iterdir()} - {"out.tif.aux.xml"} == {"input.tif", "out.qml", "out.tif"}
    results = copy(NUMBER=0.0, BAND=2)
    assert (results["NUMBER"], results["BAND"]) == (0, 2)


@pytest.mark.parametrize(("then", "message"), [("fail", "Cause and remedy."), ("cancel", "Cancelled")])
def test_a_stopped_run_leaves_earlier_files_alone(copy, tmp_path, then, message):
    (tmp_path / "out.tif").write_text("earlier")
    with pytest.raises(QgsProcessingException, match=message) as refusal:
        copy(THEN=then, TABLE=tmp_path / "table.gpkg", REPORT=tmp_path / "report.html")
    assert "Traceback" not in str(refusal.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input.tif", "out.tif"]
    assert (tmp_path / "out.tif").read_text() == "earlier"


def test_an_input_is_never_overwritten(copy, source, tmp_path):
    mosaic, outer = str(tmp_path / "mosaic.vrt"), str(tmp_path / "outer.vrt")
    gdal.BuildVRT(mosaic, [source]).FlushCache()
    gdal.BuildVRT(outer, [mosaic]).FlushCache()
    for given in source, QgsRasterLayer(source), mosaic, outer:
        with pytest.raises(QgsProcessingException, match="also an input"):
            copy(INPUT=[given], OUTPUT=source)
    polygons = write_polygons(tmp_path / "plan.gpkg", [(box(0, 0, 1, 1), {})])
    with pytest.raises(QgsProcessingException, match="also an input"):
        copy(POLYGONS=polygons + "|layername=polygons", TABLE=polygons)


def test_netcdf_is_taken_by_path_or_variable_and_protected(copy, source, tmp_path):
    path = str(tmp_path / "series.nc")
    gdal.Translate(path, source, format="netCDF", bandList=[1])
    for given in path, f'NETCDF:"{path}":Band1':
        assert Path(copy(INPUT=[given])["OUTPUT"]).exists()
        with pytest.raises(QgsProcessingException, match="also an input"):
            copy(INPUT=[given], REPORT=path)


def test_a_geopackage_with_other_layers_is_not_replaced(copy, tmp_path):
    path = copy(TABLE=tmp_path / "all.gpkg")["TABLE"]
    copy(TABLE=path)
    ogr.Open(path, 1).CreateLayer("parcels")
    with pytest.raises(QgsProcessingException, match="parcels"):
        copy(TABLE=path)


def test_text_stays_text(copy, tmp_path):
    rows = read_rows(copy(TABLE=tmp_path / "таблица 1.gpkg")["TABLE"])
    assert rows == [{"name": "=1+1", "value": -2.5}, {"name": "Forêt", "value": None}]
    lines = Path(copy(TABLE=tmp_path / "table.csv")["TABLE"]).read_text("utf-8-sig").splitlines()
    assert [line.rsplit(",", 6)[0] for line in lines[1:]] == ["'=1+1,-2.5", "Forêt,"]


@pytest.mark.parametrize("extension", TABLE_DRIVERS)
def test_every_format_keeps_accents(copy, tmp_path, extension):
    path = copy(TABLE=tmp_path / f"table.{extension}")["TABLE"]
    assert "Forêt" in read_rows(path)[-1].values()


def test_formats_that_cannot_hold_an_output_are_refused(copy, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"ends in \.tif"):
        copy(OUTPUT=tmp_path / "out.png")
    assert copy(OUTPUT=tmp_path / "bare")["OUTPUT"].endswith("bare.tif")
    assert len(read_rows(copy(TABLE="memory:")["TABLE"])) == 2


def test_files_opened_by_hand_are_styled(copy, tmp_path):
    results = copy(TABLE=tmp_path / "table.gpkg")
    assert not list(tmp_path.glob("*-wal"))
    raster, table = QgsRasterLayer(results["OUTPUT"]), QgsVectorLayer(results["TABLE"])
    assert (raster.renderer().classificationMin(), raster.renderer().classificationMax()) == (-2, 2)
    assert raster.renderer().shader().shade(0)[4] == 0
    assert table.renderer().symbol().symbolLayer(0).brushStyle() == Qt.BrushStyle.NoBrush


def test_another_file_keeps_its_style(copy, tmp_path):
    (tmp_path / "out.qml").write_text("<qgis/>")
    copy()
    assert (tmp_path / "out.qml").read_text() == "<qgis/>"


def test_layers_added_to_the_project_are_named_and_styled(project, source):
    import processing

    context = QgsProcessingContext()
    context.setProject(project)
    parameters = {"INPUT": [source], "OUTPUT": QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)}
    processing.runAndLoadResults(copy_algorithm(), parameters, context=context, feedback=QgsProcessingFeedback())
    (layer,) = project.mapLayers().values()
    assert (layer.name(), layer.renderer().classificationMax()) == ("Copied", 2)


def test_a_crs_and_nodata_given_in_qgis_are_used(copy, tmp_path):
    layer = QgsRasterLayer(write_raster(tmp_path / "bare.tif", np.array([[-99, 1]], "f4"), crs=None))
    layer.setCrs(QgsCoordinateReferenceSystem(CRS))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-99, -99)])
    result = read_raster(copy(INPUT=[layer])["OUTPUT"])
    assert "LAEA" in result.wkt
    np.testing.assert_array_equal(result.values, [[[np.nan, 1]]])


@pytest.mark.parametrize("extension", ["gpkg", "geojson", "fgb", "shp"])
def test_polygons_in_a_crs_without_a_code_reopen_in_their_place(plugin, tmp_path, extension):
    crs = QgsCoordinateReferenceSystem.fromProj("+proj=aea +lat_0=43 +lon_0=-79 +lat_1=29.5 +lat_2=45.5 +datum=WGS84")
    path, square = str(tmp_path / f"sites.{extension}"), ogr.CreateGeometryFromWkt(box(-500, -500, 500, 500))
    write_table(path, {"name": (str, [None])}, Geometries([square.ExportToWkb()], crs.toWkt()))
    source = ogr.Open(path)
    stored = source.GetLayer(0).GetNextFeature()
    centre = stored.geometry().Centroid()
    centre.AssignSpatialReference(spatial_reference(source.GetLayer(0).GetSpatialRef().ExportToWkt()))
    centre.TransformTo(spatial_reference("EPSG:4326"))
    assert centre.GetPoint_2D() == pytest.approx((-79, 43), abs=1e-5)


@pytest.mark.parametrize("extension", TABLE_DRIVERS)
def test_a_table_that_does_not_fit_on_the_disk_is_an_error(plugin, tmp_path, extension):
    resource = pytest.importorskip("resource")
    squares = Geometries([ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()] * 500, "")

    def write(name):
        write_table(
            str(tmp_path / f"{name}.{extension}"), {"name": (str, [f"{n**9:200}" for n in range(500)])}, squares
        )

    write("whole")
    size, limits = max(path.stat().st_size for path in tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in 0, size // 2, size - 100:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(UserError, match="free space"), staged_outputs():
                write(room)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_another_crs_given_to_a_netcdf_layer_is_not_ignored(copy, source, tmp_path):
    gdal.Translate(str(tmp_path / "map.nc"), source, format="netCDF", bandList=[1], width=4, height=4)
    layer = QgsRasterLayer(str(tmp_path / "map.nc"))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    with pytest.raises(QgsProcessingException, match="CRS that differs"):
        copy(INPUT=[layer])


@pytest.mark.parametrize("extension", ["gpkg", "csv", "xlsx", "geojson", "fgb", "shp"])
def test_a_table_without_geometry_is_saved_whole_or_refused(plugin, tmp_path, extension):
    path = tmp_path / f"table.{extension}"
    try:
        write_table(str(path), {"name": (str, ["Oak"]), "kind": (str, ["Tree"])})
    except UserError as error:
        assert extension == "fgb" and "Save it as a GeoPackage" in str(error) and not path.exists()
    else:
        source = ogr.Open(str(path.with_suffix(".dbf") if extension == "shp" else path))
        assert [row.GetField(0) for row in source.GetLayer(0)][-1] == "Oak"
