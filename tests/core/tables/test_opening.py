import pytest
from osgeo import gdal, ogr

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import SILENT
from lc_temperature_plugin.core.tables.columns import read_columns
from lc_temperature_plugin.core.tables.opening import open_sheet, open_table

ROWS = [["name", "time", "t"], ["Mühle", "2024-07-01", "21.5"], ["Markt", "2024-07-02", "-3.25"]]


def assert_as_written(table):
    (numbers,), labels = read_columns(table, [table.find("t")], [table.find("name")], SILENT)
    filled = numbers == numbers
    assert table.fields[:3] == ROWS[0]
    assert numbers[filled].tolist() == [21.5, -3.25]
    assert labels[0].of(filled).cells == ["Mühle", "Markt"]


def text(tmp_path, content, encoding="utf-8", name="t.txt"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return tmp_path / name


def joined(separator):
    return "".join(separator.join(row) + "\r\n" for row in ROWS)


@pytest.mark.parametrize("expected", [(), ("t",)])
@pytest.mark.parametrize(
    "content",
    [
        *map(joined, [",", ";", "\t", "|", ", ", "   "]),
        "Loggers, July 1, 2024\nBy us, for you\n\n" + joined(";").replace(".", ",") + ";;\n",
        "\ufeffsep=;\n" + joined(";"),
        "Loggers; 2024,,\n,,\n" + joined(","),
        joined(",").replace("-01", "-01\0") + "\0" * 50,
    ],
)
def test_text_as_people_save_it(tmp_path, content, expected):
    assert_as_written(open_table(text(tmp_path, content), expected))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_declared_or_refused(tmp_path, encoding):
    path = text(tmp_path, joined(";"), encoding)
    assert_as_written(open_table(path, encoding=encoding))
    for declared in "", "no such":
        with pytest.raises(UserError, match=r"t\.txt is not UTF-8.*ENCODING"):
            assert_as_written(open_table(path, (), declared, "ENCODING"))


def workbook(path, **sheets):
    book = ogr.GetDriverByName(path.suffix[1:].upper()).CreateDataSource(str(path))
    for name, rows in sheets.items():
        layer = book.CreateLayer(name)
        for index in range(3):
            layer.CreateField(ogr.FieldDefn(f"Field{index + 1}"))  # such names are not written
        for row in rows:
            feature = ogr.Feature(layer.GetLayerDefn())
            for index, cell in enumerate(row):
                feature.SetField(index, cell)
            layer.CreateFeature(feature)
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbooks_with_titles_and_several_sheets(tmp_path, suffix):
    path = workbook(tmp_path / f"t.{suffix}", Notes=[["By", "us"]], July=[["Loggers"], [], *ROWS], Empty=[])
    assert_as_written(open_table(path, ["t"]))
    sheet = open_sheet(f"{path}|layername=July")
    assert [line.cells[0] for line in sheet.lines()][-4:] == ["Loggers", "name", "Mühle", "Markt"]
    with pytest.raises(UserError, match=r"Notes, July.*layername=Notes"):
        open_table(path)


def test_gpx_gives_what_extensions_nest(tmp_path):
    point = '<trkpt lon="7" lat="47"><extensions><a:Point><a:atemp>{}</a:atemp></a:Point></extensions></trkpt>'
    tracks = "".join(f"<trk><name>x</name><trkseg>{point.format(value)}</trkseg></trk>" for value in (20, 21))
    table = open_table(text(tmp_path, f'<gpx xmlns:a="a"><wpt lon="1" lat="2"/>{tracks}</gpx>', name="t.gpx"))
    fields = [table.find(name) for name in ("lon", "track_fid", "a:atemp")]
    assert list(table.rows(fields)) == [[["7", "0", "20"], ["7", "1", "21"]]]
    with pytest.raises(UserError, match="whole"):
        open_table(text(tmp_path, "<gpx><trk>", name="t.gpx"))


def test_the_content_tells_text_from_a_layer(tmp_path):
    assert_as_written(open_table(text(tmp_path, joined("\t"), name="text.tab")))
    assert_as_written(open_table(text(tmp_path, joined(";"), "utf-16", "t.asc"), encoding="utf-16"))
    source = str(text(tmp_path, joined(","), name="t.csv"))
    gdal.VectorTranslate(str(tmp_path / "mapinfo.tab"), source, format="MapInfo File")
    assert open_table(tmp_path / "mapinfo.tab").fields == ROWS[0]
