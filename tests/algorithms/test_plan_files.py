"""Plans from CAD and Google Earth, and files of several layers, in Processing and in scripts."""

import zipfile

import planted
import pytest
from helpers import CRS, LEFT, TOP, box, write_polygons
from osgeo import gdal, ogr
from qgis.core import QgsProcessingContext, QgsVectorLayer

from lc_temperature_plugin.algorithms.algorithm import Algorithm, ProcessingJob
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.tools.framework.job import Job
from lc_temperature_plugin.tools.scenario import TOOL
from lc_temperature_plugin.tools.shared.scenarios import polygon_layer

SQUARE = [(0, 0), (100, 0), (100, 100), (0, 100)]


@pytest.fixture(params=["script", "path", "layer"])
def read(request, run):
    """A function from a file to its layer, its polygons' areas and the warnings."""

    def read_file(path):
        log, path = planted.recorder(), str(path)
        if request.param == "script":
            job = Job(TOOL, {}, Progress(warn=log.pushWarning), {})
        else:
            (algorithm := Algorithm("scenario", "apply", TOOL)).initAlgorithm()
            given = {"SCENARIO": QgsVectorLayer(path) if request.param == "layer" else path}
            context = QgsProcessingContext()
            algorithm.checkParameterValues(given, context)
            job = ProcessingJob(algorithm, given, context, log, {})
        job._values["SCENARIO"] = path
        layer = polygon_layer(job, "SCENARIO")
        return layer, [ogr.CreateGeometryFromWkb(each.wkb).GetArea() for each in layer.records], " ".join(log.warnings)

    read_file.caller = request.param
    return read_file


def polyline(layer, corners, closed):
    points = "".join(f"10\n{LEFT + x}\n20\n{TOP - y}\n" for x, y in corners)
    return f"0\nLWPOLYLINE\n8\n{layer}\n90\n{len(corners)}\n70\n{int(closed)}\n{points}"


def test_a_drawings_closed_lines_are_its_polygons(tmp_path, read):
    entities = [
        f"0\nTEXT\n8\nLABELS\n10\n{LEFT}\n20\n{TOP}\n40\n2\n1\nPark\n",
        polyline("PARK", SQUARE, True),
        polyline("YARD", [*SQUARE, (0, 0.3)], False),
        f"0\nCIRCLE\n8\nPOND\n10\n{LEFT}\n20\n{TOP}\n40\n10\n",
        polyline("FENCE", SQUARE, False),
        polyline("FRAME\n67\n1", SQUARE, True),
    ]
    (tmp_path / "plan.dxf").write_text(f"0\nSECTION\n2\nENTITIES\n{''.join(entities)}0\nENDSEC\n0\nEOF\n")
    layer, areas, warnings = read(tmp_path / "plan.dxf")
    assert layer.column(layer.names.index("Layer")) == ["PARK", "YARD", "POND"]
    assert areas == pytest.approx([10_000, 10_000, 314], 0.005)
    assert "not closed, which are left out: 1" in warnings and "have no area and are left out: 1" in warnings


def placemark(name, east):
    ring = " ".join(f"{east + x / 100},{50 + y / 100},0" for x, y in (*SQUARE, SQUARE[0]))
    outline = f"<outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs>"
    return f"<Placemark><name>{name}</name><Polygon>{outline}</Polygon></Placemark>"


@pytest.mark.parametrize("folders", [False, True])
def test_all_folders_of_a_kml_file_are_read_and_its_pins_left_out(tmp_path, read, folders):
    pin = "<Placemark><name>Gate</name><Point><coordinates>7,50,0</coordinates></Point></Placemark>"
    parts = [pin, pin + placemark("Wood", 7), placemark("Pond", 9)]
    body = "".join(
        f"<Folder><name>Phase {n}</name>{each}</Folder>" if folders else each for n, each in enumerate(parts)
    )
    (tmp_path / "plan.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>')
    layer, areas, warnings = read(tmp_path / "plan.kml")
    assert [each.name for each in layer.scenario().polygons] == ["Wood", "Pond"] and areas == [1, 1]
    assert "left out: 2" in warnings and "WGS 84" in layer.wkt
    assert not folders or layer.column(layer.names.index("folder")) == ["Phase 1", "Phase 2"]


def test_a_traced_picture_is_no_land_and_a_polygon_with_its_pin_is(tmp_path, read):
    pin = "<Point><coordinates>7,50,0</coordinates></Point>"
    wood = placemark("Wood", 7).replace("<Polygon>", f"<MultiGeometry>{pin}<Polygon>")
    wood = wood.replace("</Polygon>", "</Polygon></MultiGeometry>")
    corners = "<LatLonBox><north>52</north><south>49</south><east>11</east><west>6</west></LatLonBox>"
    body = f"{placemark('Pond', 9)}{wood}<GroundOverlay><Icon><href>scan.png</href></Icon>{corners}</GroundOverlay>"
    (tmp_path / "plan.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>')
    assert read(tmp_path / "plan.kml")[1] == [1, 1]


@pytest.mark.parametrize("file", ["city.gpkg", "city.zip"])
def test_a_file_of_several_layers_is_asked_about(tmp_path, read, file):
    for name, side in ("north", 10), ("south", 20):
        source = write_polygons(tmp_path / f"{name}.gpkg", [(box(0, 0, side, side), {"n": 1})], CRS)
        gdal.VectorTranslate(str(tmp_path / f"{name}.shp"), source)
        gdal.VectorTranslate(
            str(tmp_path / "city.gpkg"), source, layerName=name, accessMode=(side > 10 and "update") or None
        )
    with zipfile.ZipFile(tmp_path / "city.zip", "w") as archive:
        for part in (each for suffix in ("shp", "shx", "dbf", "prj") for each in tmp_path.glob(f"*.{suffix}")):
            archive.write(part, part.name)
    if read.caller != "layer":
        with pytest.raises(UserError, match=r"has the layers (north, south|south, north).*\|layername="):
            read(tmp_path / file)
    if (read.caller, file) != ("path", "city.zip"):  # QGIS 3.22 takes such an address only as a layer
        assert read(f"{'/vsizip/' * file.endswith('zip')}{tmp_path / file}|layername=south")[1] == [400]


def test_a_point_with_a_class_of_its_own_is_not_dropped(tmp_path, read):
    rows = f'WKT,to_class\n"{box(0, 0, 1, 1)}",Forest\nPOINT (3 4),Forest\nPOINT (5 6),\n'
    (tmp_path / "plan.csv").write_text(rows)
    assert read(tmp_path / "plan.csv")[1] == [1, 0]
