"""Polygons that scripts read without QGIS."""

import json

import pytest
from osgeo import ogr, osr

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.scenarios.records import ConversionFields, read_features

SQUARE = "POLYGON ((7 51,8 51,8 52,7 52,7 51))"
ROW = f'"{SQUARE}",EPSG:4326,Forest'


def table(folder, rows, encoding="utf-8", header="WKT,WKT_CRS,to_class,name,percent"):
    (folder / "plan.csv").write_text(f"{header}\n{rows}\n", encoding)
    return folder / "plan.csv"


def test_the_higher_id_comes_later_and_mixed_fields_are_read(tmp_path):
    geometry = json.loads(ogr.CreateGeometryFromWkt(SQUARE).ExportToJson())
    features = [
        {"type": "Feature", "id": number, "geometry": geometry, "properties": {"to_class": new, "plan": plan}}
        for number, new, plan in ((2, "Forest", "B"), (1, 3, "A"))
    ]
    (tmp_path / "plan.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    layer = read_features(tmp_path / "plan.geojson")
    scenario, groups = layer.scenario(), layer.column(layer.names.index("plan"))
    assert [each.to_class for each in scenario.polygons] == ["3", "Forest"] and groups == ["A", "B"]


@pytest.mark.parametrize("column", ["WKT_CRS", "wkt_crs", "Wkt Crs"])
def test_a_table_keeps_its_names_and_crs_and_loses_blank_rows(tmp_path, column):
    header = f"WKT,{column},to_class,name,percent"
    scenario = read_features(table(tmp_path, f'{ROW},"Münster, Nord",12.5\n,,,,\n', header=header)).scenario()
    assert [(each.label, each.percent) for each in scenario.polygons] == [("Feature 1 (Münster, Nord)", "12.5")]
    assert osr.SpatialReference(scenario.wkt).GetAuthorityCode(None) == "4326"


@pytest.mark.parametrize(
    ("rows", "encoding", "refusal"),
    [
        (f"{ROW},Park,12,5", "utf-8", "Row 2 .* more cells"),
        (f"{ROW},Park\0,12", "utf-8", "Save it as CSV UTF-8"),
        (f"{ROW},Münster,12", "cp1252", "Save it as CSV UTF-8"),
        (f'"{SQUARE[:-9]}",EPSG:4326,Forest,Park,12', "utf-8", r"Feature 1 \(Park\): Its WKT"),
        (f"{ROW},A,1\n{ROW.replace('4326', '3035')},B,1", "utf-8", "differ in WKT_CRS"),
        (f"{ROW.replace('EPSG:4326', 'local')},A,1", "utf-8", "no known CRS"),
    ],
)
def test_a_misread_table_is_refused(tmp_path, rows, encoding, refusal):
    with pytest.raises(UserError, match=refusal):
        read_features(table(tmp_path, rows, encoding)).scenario()


def test_fields_may_have_other_names(tmp_path):
    layer = read_features(table(tmp_path, f'"{SQUARE}",Forest,Grass,40', header="WKT,new,old,part"))
    (polygon,) = layer.scenario(ConversionFields("new", "old", "part")).polygons
    assert (polygon.to_class, polygon.from_class, polygon.percent, layer.wkt) == ("Forest", "Grass", "40", "")
