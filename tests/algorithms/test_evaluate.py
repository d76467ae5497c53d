"""A finished project through Processing, from nothing but its outline and its year."""

from pathlib import Path

import pytest
from catalogue_worlds import wkt
from finished_worlds import FOREST, URBAN, Town, publish
from helpers import box, read_rows, write_polygons
from qgis.core import QgsProcessingException, QgsVectorLayer

from lc_temperature_plugin.core.rasters.grid import Grid

CRS = "EPSG:32634"  # far from the other simulated places


def test_an_outline_and_a_year_are_enough(run, stac, front, tmp_path):
    town = Town(years=range(2008, 2016), per_year=2, grid=Grid((500_010, 30, 0, 5_800_020, 0, -30), 240, 240, wkt(CRS)))
    sites = write_polygons(tmp_path / "park.gpkg", [(town.build(114, 114, 12, 12, -3, 2012), {"name": "Park"})], CRS)
    publish(stac, town)
    done = run("evaluate", SITES=sites, START_YEAR=2012, CATALOGUE=front.root, OUTPUT=".gpkg", REPORT=".html")
    (row,) = read_rows(done["OUTPUT"])
    assert row["lower"] < town.truth()[0] < row["upper"] < -1 and row["dt"] == pytest.approx(done["MEAN_DT"])
    assert (row["scenes_before"], row["scenes_after"]) == (7, 6) and isinstance(row["works_start"], int)
    assert "Park (13 ha) became 2." in done["CONCLUSION"] and "°C cooler" in done["CONCLUSION"]
    report = Path(done["REPORT"]).read_text("utf-8")
    assert all(text in report for text in ("2000 to 2008", "U.S. Geological Survey", "LT05_L2SP", "LC08_L2SP"))
    layer = QgsVectorLayer(done["OUTPUT"])
    assert layer.renderer().rootRule().children()[0].label() == "Clearly cooler"


def test_two_maps_are_enough(run, stac, front, tmp_path):
    grid = Grid((600_000, 30, 0, 5_800_020, 0, -30), 240, 240, wkt(CRS))
    town = Town(years=range(2009, 2015), per_year=1, grid=grid)
    town.build(114, 114, 12, 12, -3, 2012, cover=(URBAN, FOREST))
    publish(stac, town, "187024")
    done = run("evaluate", **town.write_maps(tmp_path, (2011, 2013)), CATALOGUE=front.root, OUTPUT=".gpkg")
    (row,) = read_rows(done["OUTPUT"])
    assert (row["works_start"], row["works_end"]) == (2012, 2012) and row["area_km2"] == pytest.approx(0.13, abs=0.002)
    assert row["lower"] < town.truth()[0] < row["upper"] < -1


@pytest.mark.parametrize(("side", "year", "message"), [(50_000, 2012, "closer together"), (300, 1980, "run from 1984")])
def test_what_landsat_cannot_show_is_refused_before_any_request(run, front, tmp_path, side, year, message):
    sites = write_polygons(
        tmp_path / "sites.gpkg", [(box(500_000, 5_700_000, 500_000 + side, 5_700_000 + side), {})], CRS
    )
    with pytest.raises(QgsProcessingException, match=message):
        run("evaluate", SITES=sites, START_YEAR=year, CATALOGUE=front.root, OUTPUT=".gpkg")
    assert not front.file_requests()


def test_a_place_without_scenes_is_told_of_this_tools_own_inputs(run, front, tmp_path):
    sites = write_polygons(tmp_path / "sites.gpkg", [(box(500_000, 7_000_000, 500_300, 7_000_300), {})], CRS)
    with pytest.raises(
        QgsProcessingException, match=r"no Landsat .* other MONTHS, or give scenes of your own as INPUT"
    ):
        run("evaluate", SITES=sites, START_YEAR=1987, CATALOGUE=front.root, OUTPUT=".gpkg")
