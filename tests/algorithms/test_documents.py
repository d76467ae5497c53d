"""The brief, the report and the print layout of a scenario, on the simulated sample."""

import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import box, read_raster, read_rows, write_polygons
from osgeo import gdal
from PIL import Image
from qgis.core import (
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsProcessingException,
    QgsRenderContext,
)
from qgis.PyQt.QtCore import QSize

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.file import load_model, save_model

needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
CLASS_MAP = ["House", "Built-up", "Street", "Built-up", "Garden", "Grassland", "Park", "Forest"]
PURPLE = 160, 0, 160


@pytest.fixture(scope="module")
def given(run, sample):
    """MODEL and BASELINE."""
    maps = {"MAP": sample["COVER_AFTER"], "TEMPERATURES": [sample["TEMPERATURE_AFTER"]]}
    return {"MODEL": run("filemodel", **maps, MONTHS="JJA", OUTPUT=".lctm")["OUTPUT"], "BASELINE": maps["MAP"]}


@pytest.fixture(scope="module")
def site_plan(given, sample, tmp_path_factory):
    Image.new("RGB", (300, 100), PURPLE).save(logo := tmp_path_factory.mktemp("logo") / "our logo.jpg")
    letterhead = {"TITLE": "Lakeside <i>quarter", "AUTHOR": "An office & co", "DATE": "3 May 2031", "LOGO": str(logo)}
    plan = {"SCENARIO": sample["SITE_PLAN"], "TO_FIELD": "use", "CLASS_MAP": CLASS_MAP}
    return {**given, **plan, **letterhead, "OUTPUT": ".tif"}


@pytest.fixture
def km(sample):
    """A rectangle in km east and south of the sample's corner."""
    left, _, _, top, _, _ = read_raster(sample["COVER_AFTER"]).transform
    return lambda west, north, east, south: box(
        left + west * 1e3, top - south * 1e3, left + east * 1e3, top - north * 1e3
    )


def text_of(pdf):
    pages = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], encoding="utf-8")
    assert pages.count("\f") == 1
    return " ".join(pages.replace("ﬀ", "ff").replace("ﬃ", "ffi").replace("ﬁ", "fi").split())


def signed(value):
    return f"{value:+.2f}".replace("-", "−")


@needs_pdftotext
def test_both_documents_lead_with_the_letterhead_and_the_one_answer(run, site_plan):
    done = run("scenario", **site_plan, BRIEF=".pdf", REPORT=".html", OVERVIEW=".gpkg")
    page = Path(done["REPORT"]).read_text("utf-8")
    report = " ".join(html.unescape(re.sub("<[^>]+>", " ", page.partition("<body>")[2])).split())
    ends = f"{signed(done['MEAN_LOWER'])} to {signed(done['MEAN_UPPER'])} °C"
    for text in text_of(done["BRIEF"]), report:
        assert text.startswith("Lakeside <i>quarter") and "An office & co · 3 May 2031" in text[:200]
        assert f"{done['MEAN_DT']:.2f} °C warmer" in text[:400] and ends in text[:400]
        for row in (each for each in read_rows(done["OVERVIEW"]) if each["kind"] != "site"):
            assert re.search(rf"{row['name']} [\d.,]+ ([\d.,]+|–) {re.escape(signed(row['dt'])[:3])}", text)
    order = [report.index(each) for each in ("By category", "The neighbours", "Appendix", "House: Every class → Built")]
    assert order == sorted(order) and 'class="logo"' in page and "simulated_site_plan.gpkg" in report
    assert "Feature 1" not in report and str(Path(site_plan["SCENARIO"]).parent) not in report


@needs_pdftotext
def test_many_sites_fit_on_one_page_and_keep_their_names(run, given, km, tmp_path):
    names = ["<b>Parco</b> [% 1 %]", *(f"Site {number}" for number in range(11))]
    changes = [{"name": name, "plan": name, "from_class": "Cropland", "to_class": "Forest"} for name in names]
    changes[0] |= {"to_class": "Built-up", "from_class": None}
    squares = [km(2 * at + 6, 16.5, 2 * at + 7.5, 18) for at in range(12)]
    plans = write_polygons(tmp_path / "plans.gpkg", list(zip(squares, changes)))
    text = text_of(run("scenario", **given, SCENARIO=plans, OUTPUT=".tif", BRIEF=".pdf")["BRIEF"])
    assert text.startswith("Effect on simulated") and re.search(r"cooler on average, and .* °C warmer", text)
    assert all(each in text for each in (names[0], "6 more", "dependable", "learned from", "is simulated"))


def test_a_logo_that_is_no_picture_is_refused(run, site_plan, tmp_path):
    (logo := tmp_path / "logo.png").write_text("<svg/>")
    with pytest.raises(QgsProcessingException, match="Give LOGO a PNG or JPEG"):
        run("scenario", **{**site_plan, "LOGO": str(logo)}, BRIEF=".pdf")


def colours_of(layout):
    image = QgsLayoutExporter(layout).renderPageToImage(0, QSize(420, 594))
    return np.array([[image.pixelColor(x, y).getRgb()[:3] for x in range(0, 420, 2)] for y in range(0, 594, 2)])


@pytest.mark.parametrize("suffix", [".qgz", ".qgs"])
def test_a_saved_layout_keeps_its_maps_in_a_moved_folder(run, site_plan, project, tmp_path, suffix):
    temporary = {name: shutil.copy(site_plan[name], tmp_path) for name in ("BASELINE", "SCENARIO", "MODEL", "LOGO")}
    done = run("scenario", **{**site_plan, **temporary}, ADD_LAYOUT=True)
    (layout,) = project.layoutManager().layouts()
    before = colours_of(layout)
    (folder := tmp_path / "office").mkdir()
    assert project.write(str(folder / f"project{suffix}"))
    project.clear()
    for file in done["OUTPUT"], *temporary.values():
        Path(file).unlink()
    assert project.read(str(folder.rename(tmp_path / "authority") / f"project{suffix}"))
    (layout,) = project.layoutManager().layouts()
    assert all(layer.isValid() for layer in project.mapLayers().values())
    assert np.abs(colours_of(layout) - before).mean() < 0.2 and layout.name() == site_plan["TITLE"]

    def shown(item):
        left, top, width, height = map(round, item.sceneBoundingRect().getRect())
        return before[top : top + height, left : left + width].reshape(-1, 3)

    maps = {item.id(): shown(item) for item in layout.items() if isinstance(item, QgsLayoutItemMap)}
    built = {name: np.mean(np.abs(maps[name] - (143, 139, 136)).max(1) < 12) for name in ("Land before", "Land after")}
    (effect,) = (each for name, each in maps.items() if name.startswith("Effect"))
    assert built["Land after"] > built["Land before"] + 0.05 and np.mean(effect[:, 0] > effect[:, 2] + 60) > 0.1
    arrow, logo = sorted(
        (each for each in layout.items() if isinstance(each, QgsLayoutItemPicture)), key=lambda each: -each.pos().y()
    )
    assert arrow.linkedMap() is not None and shown(arrow).min() < 150
    assert np.abs(np.median(shown(logo), 0) - PURPLE).max() < 10


@needs_pdftotext
def test_the_print_layout_evaluates_no_name(given, km, project, tmp_path):
    import processing

    name, model = "[% 40+2 %]", load_model(given["MODEL"])
    classes = [replace(each, name=name) if each.name == "Forest" else each for each in model.legend.classes]
    save_model(replace(model, legend=Legend(tuple(classes))), tmp_path / "model.lctm")
    today, original = str(tmp_path / "today.tif"), gdal.Open(given["BASELINE"])
    unnamed = gdal.GetDriverByName("GTiff").Create(today, original.RasterXSize, original.RasterYSize)
    unnamed.SetGeoTransform(original.GetGeoTransform())
    unnamed.SetProjection(original.GetProjection())
    unnamed.GetRasterBand(1).WriteArray(original.ReadAsArray())
    del unnamed
    plan = {"to_class": name, "name": "[%6*7%]$CURRENT_DATE"}
    values = {"MODEL": str(tmp_path / "model.lctm"), "BASELINE": today, "ADD_LAYOUT": True}
    values["SCENARIO"] = write_polygons(tmp_path / "plan.gpkg", [(km(18, 12, 22, 17), plan)], "EPSG:3035")
    processing.runAndLoadResults("lctemp:scenario", values | dict.fromkeys(("OUTPUT", "SUMMARY"), "TEMPORARY_OUTPUT"))
    (layout,) = project.layoutManager().layouts()
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.textRenderFormat = QgsRenderContext.TextFormatAlwaysText
    for item in layout.items():
        if isinstance(item, QgsLayoutItemLabel):
            assert item.currentText() == item.text()
            item.setVisibility(False)
    QgsLayoutExporter(layout).exportToPdf(str(tmp_path / "page.pdf"), settings)
    text = "".join(subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True).split())
    assert "[%40+2%]" in text and "42" not in text


@pytest.mark.parametrize("sites", [1, 12])
def test_the_print_layouts_legend_covers_no_text(given, km, project, tmp_path, sites):
    import processing

    squares = [
        (km(2 * at + 6, 16.5, 2 * at + 7.5, 18), {"plan": f"Site {at}", "to_class": ("Forest", "Built-up")[at % 2]})
        for at in range(sites)
    ]
    values = {**given, "SCENARIO": write_polygons(tmp_path / "plan.gpkg", squares), "ADD_LAYOUT": True}
    processing.runAndLoadResults("lctemp:scenario", values | {"OUTPUT": "TEMPORARY_OUTPUT"})
    (layout,) = project.layoutManager().layouts()
    colours_of(layout)  # a legend takes its size when it is drawn
    (legend,) = (each for each in layout.items() if isinstance(each, QgsLayoutItemLegend))
    text = max((each for each in layout.items() if isinstance(each, QgsLayoutItemLabel)), key=lambda each: each.y())
    assert legend.y() + legend.rect().height() <= text.y()
    listed = legend.model().layerLegendNodes(legend.model().rootGroup().findLayers()[-1])
    assert {"Cropland", "Forest"} <= {each.data(0) for each in listed}


@needs_pdftotext
def test_the_brief_says_when_its_numbers_are_the_sensors(run, site_plan):
    ground, sensed = (text_of(run("scenario", **site_plan, AS_MEASURED=each, BRIEF=".pdf")["BRIEF"]) for each in (0, 1))
    assert "sensor" in sensed[:600] and "sensor" not in ground


def test_a_temporary_table_follows_the_saved_project(given, sample, project, tmp_path):
    import processing

    from lc_temperature_plugin.gui.project_files import Gathering

    values = {**given, "SCENARIO": sample["PLANS"], "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("lctemp:comparescenarios", values)
    project.setFileName(str(tmp_path / "job.qgz"))
    Gathering(project).layers([])
    (ranked,) = project.mapLayers().values()
    assert tmp_path in Path(ranked.source()).parents and ranked.featureCount() == 3
