"""A layer's own fields and shapes pass through a tool into its table of results."""

from datetime import date, datetime

import pytest
from helpers import CRS, box
from osgeo import ogr

from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.saving.containers import protect_drawing
from lc_temperature_plugin.core.saving.tables import Geometries, write_table
from lc_temperature_plugin.core.scenarios.records import read_features

COLUMNS = {
    "fid": (str, ["A-1", None]),
    "geom": (str, ["text", None]),
    "count": (int, [2**40, None]),
    "built": (bool, [True, None]),
    "day": (date, ["2020-03-04", None]),
    "seen": (datetime, ["2020-03-04T05:06:07.250", None]),
    "photo": (bytes, [b"\0\xff", None]),
}


def shapes(*texts):
    return Geometries(
        [bytes(ogr.CreateGeometryFromWkt(text).ExportToIsoWkb()) for text in texts],
        spatial_reference(CRS).ExportToWkt(),
    )


def read_in_qgis(path, request):
    request.getfixturevalue("plugin")
    from qgis.core import QgsVectorLayer

    from lc_temperature_plugin.qgis_layers.features import features_of

    layer = QgsVectorLayer(path)
    return features_of(layer.getFeatures(), layer.fields(), layer.crs())


@pytest.mark.parametrize("read", [lambda path, _: read_features(path), read_in_qgis])
def test_fields_keep_their_types_and_values(tmp_path, read, request):
    first, second, squares = str(tmp_path / "first.gpkg"), str(tmp_path / "second.gpkg"), shapes(*[box(0, 0, 1, 1)] * 2)
    write_table(first, COLUMNS, squares)
    layer = read(first, request)
    columns = {name: (layer.types[at], layer.column(at)) for at, name in enumerate(layer.names) if name in COLUMNS}
    write_table(second, columns, squares)
    again = read_features(second)
    assert list(again.types) == [kind for kind, _ in COLUMNS.values()]
    filled, empty = zip(*map(again.column, range(len(COLUMNS))))
    assert filled[:5] == ("A-1", "text", 2**40, True, "2020/03/04") and filled[5].startswith("2020/03/04 05:06:07.25")
    assert filled[6] == b"\0\xff" and set(empty) == {None}


def test_any_shape_is_saved_as_flat_polygons(tmp_path):
    given = shapes(
        "CURVEPOLYGON(CIRCULARSTRING(-1 0,1 0,-1 0))",
        "POLYGON Z((0 0 5,2 0 5,2 2 5,0 0 5))",
        f"GEOMETRYCOLLECTION(POINT(0 0),LINESTRING(0 0,1 1),{box(0, 0, 2, 3)})",
    )
    write_table(str(tmp_path / "shapes.gpkg"), {"number": (int, range(3))}, given)
    saved = [ogr.CreateGeometryFromWkb(each.wkb) for each in read_features(tmp_path / "shapes.gpkg").records]
    assert {each.GetGeometryType() for each in saved} == {ogr.wkbMultiPolygon}
    assert [each.Area() for each in saved] == pytest.approx([3.14, 2, 6], 0.01)


def test_cancel_is_answered_between_rows(tmp_path):
    looks = iter(range(1000))
    with pytest.raises(Cancelled):
        write_table(
            str(tmp_path / "t.gpkg"), {"n": (int, range(100_000))}, None, Progress(cancelled=lambda: next(looks) > 20)
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["Forêt", "таблица 1", "it's 1.5"])
def test_a_geopackage_of_any_name_has_its_index_and_extent(tmp_path, name):
    path = str(tmp_path / f"{name}.gpkg")
    write_table(path, {"number": (int, [1, 2])}, shapes(box(0, 0, 1, 1), box(5, 5, 6, 8)))
    dataset, whole = ogr.Open(path), ogr.CreateGeometryFromWkt(f"GEOMETRYCOLLECTION({box(0, 0, 6, 8)})").GetEnvelope()
    layer = dataset.GetLayer(name)
    assert layer.TestCapability(ogr.OLCFastSpatialFilter) and layer.GetExtent(force=False) == pytest.approx(whole)
    layer.SetSpatialFilter(ogr.CreateGeometryFromWkt(box(4, 4, 7, 7)))
    assert [each["number"] for each in layer] == [2]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "geojson", "fgb"])
@pytest.mark.parametrize("column", ["OGC_FID", "ogc_fid", "wkb_geometry"])
def test_a_column_that_is_named_like_one_of_gdals_own_is_kept(tmp_path, extension, column):
    path = str(tmp_path / f"table.{extension}")
    write_table(path, {column: (int, [7]), "name": (str, ["a"])}, shapes(box(0, 0, 1, 1)))
    again = read_features(path)
    assert int(again.column(again.names.index(column))[0]) == 7


@pytest.mark.parametrize("extension", ["gpkg", "csv", "xlsx", "geojson"])
def test_a_table_of_conversions_is_no_drawing(tmp_path, extension):
    path = str(tmp_path / f"table.{extension}")
    write_table(path, {"to_class": (str, ["Water"])})
    protect_drawing(path)
    write_table(path := str(tmp_path / f"plan.{extension}"), {"to_class": (str, ["Water"])}, shapes(box(0, 0, 1, 1)))
    with pytest.raises(UserError, match="already holds polygons"):
        protect_drawing(path)
