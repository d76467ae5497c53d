import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, GAP, build, counted, named_map
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover.builtin import builtin_legends
from lc_temperature_plugin.core.cover.legend import LandClass, Legend, default_colour
from lc_temperature_plugin.core.cover.legend_files import builtin_legend, read_legend
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.access import thread_options
from lc_temperature_plugin.core.tables.layers import VectorTable

LEGEND = Legend((LandClass("Forêt, dense", (10, 20), "#006400"), LandClass("Prés", (130,), "#ffb432")))
ROWS = '10,"Forêt, dense",#006400\n20,"Forêt, dense",\n130,Prés,#ffb432\n'
SAVED = {
    "plain": "code,name,colour\n" + ROWS,
    "no header": ROWS,
    "header in French": "valeur,nom,couleur\n" + ROWS,
    "mark and line ends": "\ufeffcode,name,colour\r\n" + ROWS.replace("\n", "\r\n"),
    "title and empty rows": "Legend 2020,,\n,,\n\n CODE ,Name,Color\n\n" + ROWS + ",,\nSource: our survey,,\n",
    "semicolons": "sep=;\ncode;name;colour\n10,0;Forêt, dense;#006400\n20;FORÊT,  dense ;\n130.0;Prés;FFB432\n",
    "tabs and other columns": "id\tRGB\tClass_name\tValue\n1\t0,100,0\tForêt, dense\t10\n2\t\tforêt, dense\t20\n"
    "3\t255 180 50\tPrés\t130\n",
    "Finnish, with a title": "Selite;;\nväri;luokka;arvo\n"
    "#006400;Forêt, dense;10\n;Forêt, dense;20\n#ffb432;Prés;130\n",
    "a year in the title": "Legende,2021\nWert,Klasse,Farbe\n" + ROWS,
    "letters as codes": "code;value;name;hex\nF;10;Forêt, dense;#006400\nG;20;Forêt, dense;\nP;130;Prés;#ffb432\n",
    "names as values": "id,value,hex\n" + ROWS,
    "three channels": "Wert;Rot;Grün;Blau;Klasse\n"
    "10;0;100;0;Forêt, dense\n20;0;100;0;Forêt, dense\n130;255;180;50;Prés\n",
    "QGIS colour map": "# QGIS Generated Color Map Export File\nINTERPOLATION:EXACT\n10,0,100,0,255,Forêt, dense\n"
    "20,0,100,0,255,Forêt, dense\n130,255,180,50,255,Prés\n",
    "clr": "10 0 100 0 255 Forêt, dense\n20 0 100 0 255 Forêt, dense\n130 255 180 50 255 Prés\n",
    "repeated rows": "code,name,colour\n" + ROWS + "code,name,colour\n130,prés,\n",
}


def legend_file(folder, text):
    path = folder / "légende 図.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_spreadsheets_save_them(tmp_path, form):
    assert read_legend(legend_file(tmp_path, SAVED[form])).legend == LEGEND


@pytest.mark.parametrize("name", ["map.tif.vat.dbf", "legend.gpkg"])
def test_a_layers_attributes(tmp_path, name):
    text = legend_file(tmp_path, "Value,Class_Name,colour\n" + ROWS)
    options = ["ENCODING=UTF-8"] if name.endswith("dbf") else []
    gdal.VectorTranslate(str(tmp_path / name), str(text), layerName="legend", layerCreationOptions=options)
    assert read_legend(tmp_path / name).legend == LEGEND


@pytest.mark.parametrize("setting", [None, ""])  # QGIS sets the second when it loads a shapefile
def test_a_dbf_is_read_in_the_encoding_that_it_or_the_user_states(tmp_path, setting):
    text, path = legend_file(tmp_path, "Value,Class_Name,colour\n" + ROWS), tmp_path / "legend.dbf"
    with thread_options({"SHAPE_ENCODING": "CP1252"}):
        gdal.VectorTranslate(str(path), str(text), layerCreationOptions=["ENCODING=CP1252"])
    with thread_options({"SHAPE_ENCODING": setting}):
        assert read_legend(path).legend == LEGEND
        assert "Prés" in {name for rows in VectorTable(str(path)).rows([1]) for (name,) in rows}
        path.with_suffix(".cpg").unlink()
        with pytest.raises(UserError, match="LEGEND_ENCODING"):
            read_legend(path)
        assert read_legend(path, encoding="windows-1252").legend == LEGEND


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,name\n1,Forest\n1,Crops\n", 'line 3 names code 1 "Crops"'),
        ("code,name\n1.5,Forest\n", 'line 2 has "1.5"'),
        ("code;name\n1.000;Forest\n", 'line 2 has "1.000"'),
        ("code,name\n1,\n", "no name"),
        ("code,name\n1,Forest, dense\n2,Forest, open\n", "line 2 has more cells"),
        ("code,name,colour\n1,Forest,greeen\n", '"greeen"'),
        ("old,new,what\n10,1,Forest\n", "LEGEND_COLUMNS"),
        ("code,name\n", "no class"),
        ("", "is empty"),
        ("code,name,role\n1,Wald,wooded\n", "one of these roles"),
        ("code,name,role\n1,A,trees\n2,A,green\n", "second role"),
        ("code,name\n1,Forêt\n".encode("cp1252"), "CSV UTF-8"),
        ("1,a\n" * 600_000, "larger than 2 MB"),
    ],
    ids=range(13),
)
def test_unclear_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_legend(legend_file(tmp_path, text))


@pytest.mark.parametrize(
    ("suffix", "entry"),
    [
        ("qml", '<paletteEntry value="{}" label="{}" color="{}" alpha="255"/>'),
        ("qml", '<item value="{}.000000" label="{}" color="{}"/>'),
        ("sld", '<sld:ColorMapEntry quantity="{}" label="{}" color="{}"/>'),
    ],
)
def test_a_style_is_a_legend(tmp_path, suffix, entry):
    entries = "".join(entry.format(code, each.name, each.colour) for each in LEGEND.classes for code in each.codes)
    path = tmp_path / f"style.{suffix}"
    path.write_text(f"<!DOCTYPE qgis PUBLIC 'qgis.dtd' 'SYSTEM'>\n<qgis><pipe>{entries}</pipe></qgis>", "utf-8")
    assert read_legend(path).legend == LEGEND


@pytest.mark.parametrize("second", ["", "yellow"])
def test_green_among_colours_is_no_role(tmp_path, second):
    wood, _ = read_legend(legend_file(tmp_path, f"Wert,Klasse,Farbe\n1,Wald,green\n2,Acker,{second}\n")).legend.classes
    assert (wood.name, wood.colour, wood.role) == ("Wald", "#008000", "")


def test_a_workbook_with_a_sheet_of_notes(tmp_path):
    book = gdal.GetDriverByName("XLSX").Create(str(tmp_path / "legend.xlsx"), 0, 0, 0, gdal.GDT_Unknown)
    for name, text in ("Notes", "about,by\nour map,us\n"), ("Classes", "valeur,nom,couleur\n" + ROWS):
        table = gdal.OpenEx(str(legend_file(tmp_path, text)), open_options=["HEADERS=YES"])
        book.CopyLayer(table.GetLayer(0), name)
    del book, table
    assert read_legend(tmp_path / "legend.xlsx").legend == LEGEND


def test_parameters_settle_unclear_columns_and_encodings(tmp_path):
    path = legend_file(
        tmp_path, "Nr;Wert;Klasse;Notiz;Rolle\n1;10;Grün;alt;Green\n2;20;See;neu;water\n".encode("cp1252")
    )
    with pytest.raises(UserError, match="LEGEND_COLUMNS"):
        read_legend(path)
    with pytest.raises(UserError, match="LEGEND_ENCODING"):
        read_legend(path, ["wert", "klasse"])
    for columns in ["wert", "klasse"], ["2", "3"]:
        classes = read_legend(path, columns, "windows-1252").legend.classes
        assert [(each.codes, each.name, each.role) for each in classes] == [
            ((10,), "Grün", "green"),
            ((20,), "See", "water"),
        ]


@pytest.mark.parametrize("given", ["prés", " PRÉS ", "Pre\u0301s", 130, 130.0, "130", "130,0"])
def test_a_class_is_found_by_name_or_code(given):
    assert LEGEND.index(given) == 1


def test_an_unknown_class_lists_the_known_ones():
    with pytest.raises(UserError, match=r'"Lake".*Forêt, dense \(10, 20\); Prés \(130\)'):
        LEGEND.index("Lake")


BUILT_IN = {
    "esa_cci": (37, 190, "Urban areas"),
    "esa_cci_7": (7, 61, "Tree-covered"),
    "corine": (44, 312, "Coniferous forest"),
    "corine_grid": (44, 24, "Coniferous forest"),
    "modis_igbp": (17, 17, "Water Bodies"),
    "modis_igbp_0": (17, 0, "Water Bodies"),
    "wrf": (21, 21, "Lake"),
    "nlcd": (20, 82, "Cultivated crops"),
    "worldcover": (11, 95, "Mangroves"),
    "dynamic_world": (9, 0, "water"),
    "esri": (8, 11, "Rangeland"),
}


@pytest.mark.parametrize("key", list(builtin_legends())[1:])
def test_built_in_legends(key):
    legend, (count, code, name) = builtin_legend(key).legend, BUILT_IN[key]
    assert (len(legend), legend.names[legend.index(code)]) == (count, name)


def test_codes_that_share_a_name_form_one_class(tmp_path):
    maps = [write_raster(tmp_path / f"{n}.tif", values) for n, values in enumerate((BEFORE, AFTER))]
    result = build(tmp_path, *maps, legend_file=legend_file(tmp_path, SAVED["plain"] + "7,Absent,\n"))
    assert result.legend == LEGEND
    np.testing.assert_allclose(result.shares[..., 0], counted(BEFORE)[..., :2].sum(-1), atol=1e-6)
    assert result.areas[10, 130] == pytest.approx(np.sum(BEFORE != AFTER) / 100)


def test_codes_missing_from_the_legend_are_listed_with_their_area(tmp_path):
    source = write_raster(tmp_path / "map.tif", BEFORE)
    with pytest.raises(UserError, match=rf"legend: 130 \({np.sum(BEFORE == 130) / 100:g} km²\).*NO_DATA"):
        build(tmp_path, source, legend="worldcover")
    result = build(tmp_path, source, legend="worldcover", no_data=[130], least_mapped=0)
    np.testing.assert_allclose(result.shares, counted(BEFORE, codes=(10, 20)), atol=1e-6)


def test_a_legends_class_outranks_a_nodata_tag(tmp_path):
    source = write_raster(tmp_path / "map.tif", BEFORE // 20, nodata=0)
    result = build(tmp_path, source, legend="dynamic_world")
    assert result.legend.names == ["water", "trees", "built"]
    np.testing.assert_allclose(result.shares, counted(BEFORE), atol=1e-6)
    assert "taken as no data: 0" in build(tmp_path, source).said


def test_a_products_background_is_left_out_and_no_legend_is_guessed(tmp_path):
    source = write_raster(tmp_path / "map.tif", BEFORE * ~GAP)
    np.testing.assert_allclose(build(tmp_path, source, legend="esa_cci").shares, counted(BEFORE, ~GAP), atol=1e-6)
    unnamed = build(tmp_path, source)
    assert unnamed.legend.names == ["0", "10", "20", "130"]
    assert "put 0 in NO_DATA" in unnamed.said


def test_a_mask_is_asked_about(tmp_path):
    source = write_raster(tmp_path / "map.tif", (GAP * 255).astype("u1"))
    with pytest.raises(UserError, match="only 0 and 255"):
        build(tmp_path, source)
    named = build(tmp_path, source, legend_file=legend_file(tmp_path, "0,Open\n255,Trees\n"))
    assert named.legend.names == ["Open", "Trees"]


def test_of_several_layers_none_is_chosen_for_its_name(tmp_path):
    for name, values in ("land_use_2010", BEFORE), ("map_2020", AFTER):
        options = [f"RASTER_TABLE={name}", "APPEND_SUBDATASET=YES"]
        source = write_raster(tmp_path / f"{name}.tif", values.astype("f4"))
        gdal.Translate(str(tmp_path / "maps.gpkg"), source, format="GPKG", creationOptions=options).FlushCache()
    with pytest.raises(UserError, match="VARIABLE"):
        build(tmp_path, str(tmp_path / "maps.gpkg"))
    np.testing.assert_allclose(
        build(tmp_path, str(tmp_path / "maps.gpkg"), variable="map_2020").shares, counted(AFTER), atol=1e-6
    )


def test_a_frame_of_zeros(tmp_path):
    classes = np.where(GAP, np.uint8(40), np.maximum(BEFORE, AFTER // 130 * 30))
    source = write_raster(tmp_path / "map.tif", np.pad(classes, 5))
    with pytest.raises(UserError, match=r"framed by code 0.*NO_DATA"):
        build(tmp_path, source)
    expected = np.pad(counted(classes, codes=(10, 20, 30, 40, 130)), [(1, 1), (1, 1), (0, 0)], constant_values=np.nan)
    np.testing.assert_allclose(build(tmp_path, source, no_data=[0]).shares, expected, atol=1e-6)
    palette, dataset = gdal.ColorTable(), gdal.Open(source, gdal.GA_Update)
    palette.CreateColorRamp(0, (0, 0, 0), 130, (130, 0, 0))
    dataset.GetRasterBand(1).SetColorTable(palette)
    del dataset
    blank = build(tmp_path, source)
    np.testing.assert_allclose(blank.shares, expected, atol=1e-6)
    assert blank.legend.classes[-1] == LandClass("130", (130,), "#820000")


def test_names_from_categories(tmp_path):
    source = named_map(tmp_path / "map.tif", BEFORE * ~GAP, {0: "Unclassified", 10: "Wood", 130: "<b>Grass"})
    result = build(tmp_path, source)
    assert result.legend.names == ["Wood", "20", "<b>Grass"]
    np.testing.assert_allclose(result.shares, counted(BEFORE, ~GAP), atol=1e-6)


def test_maps_that_number_their_classes_differently_are_refused(tmp_path):
    before = named_map(tmp_path / "before.tif", BEFORE, {10: "Wood", 20: "Crops"})
    after = named_map(tmp_path / "after.tif", AFTER, {10: "Crops", 20: "Wood"})
    with pytest.raises(UserError, match='code 10 is "Wood" in BEFORE and "Crops" in AFTER'):
        build(tmp_path, before, after)


def test_names_and_colours_from_an_attribute_table(tmp_path):
    source = write_raster(tmp_path / "map.tif", BEFORE)
    table = gdal.RasterAttributeTable()
    rows = [
        (10, "Plants", "Wood", 0, 100, 0),
        (20, "Plants", "Crops", 255, 255, 0),
        (130, "Plants", "Grass", 0, 255, 0),
    ]
    for column, title in enumerate(("Value", "LABEL1", "LABEL2", "Red", "Green", "Blue")):
        table.CreateColumn(title, gdal.GFT_String if "LABEL" in title else gdal.GFT_Integer, gdal.GFU_Generic)
        for row, values in enumerate(rows):
            table.SetValueAsString(row, column, str(values[column]))
    dataset = gdal.Open(source, gdal.GA_Update)
    dataset.GetRasterBand(1).SetDefaultRAT(table)
    del dataset
    assert build(tmp_path, source).legend.classes[:2] == (
        LandClass("Wood", (10,), "#006400", "trees"),
        LandClass("Crops", (20,), "#ffff00", "green"),
    )


def test_names_from_a_dbase_table_beside_the_file(tmp_path):
    source, table = write_raster(tmp_path / "map.tif", BEFORE), tmp_path / "table.csv"
    table.write_text("Value,Count,Class,Text\n130,5,Land,Grass\n10,7,Land,Wood\n20,9,Land,Crops\n")
    rows = gdal.OpenEx(str(table), open_options=["AUTODETECT_TYPE=YES"])
    gdal.VectorTranslate(f"{source}.vat.dbf", rows, format="ESRI Shapefile").FlushCache()
    assert build(tmp_path, source).legend.names == ["Wood", "Crops", "Grass"]


def test_too_many_classes_are_refused(tmp_path):
    table = legend_file(tmp_path, "".join(f"{code},class {code}\n" for code in range(200)))
    with pytest.raises(UserError, match="200 classes, and the limit is 150"):
        build(
            tmp_path, write_raster(tmp_path / "map.tif", np.arange(200, dtype="u1").reshape(10, 20)), legend_file=table
        )


def test_plainly_named_classes_get_fitting_colours():
    names = ["Water", "Evergreen_forest", "Mixed forest", "Urban and built-up", "Cropland", "Non-forest", "Lake"]
    legend = Legend.of((code, name, "#123456" * (name == "Lake")) for code, name in enumerate(names))
    water, forest, mixed, urban, crops, _, _ = (list(bytes.fromhex(entry.colour[1:])) for entry in legend.classes)
    assert [np.argmax(colour) for colour in (water, forest, mixed, urban)] == [2, 1, 1, 0]
    assert forest != mixed
    assert min(crops[:2]) > 2 * crops[2]
    assert [entry.colour for entry in legend.classes[-2:]] == [default_colour(5), "#123456"]


def test_corines_own_names_for_no_data(tmp_path):
    table = tmp_path / "legend.csv"
    table.write_text("code,name\n1,111 - Urban\n48,999 - NODATA\n49,UNCLASSIFIED LAND SURFACE\n")
    assert read_legend(table).no_data == {48, 49}
