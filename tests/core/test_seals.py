"""A result that was changed after it was saved is never replaced."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import CRS, box, read_raster, write_raster
from osgeo import gdal, ogr

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.outputs import remove_output
from lc_temperature_plugin.core.rasters.grid import spatial_reference
from lc_temperature_plugin.core.saving.tables import Geometries, write_table
from lc_temperature_plugin.core.saving.targets import Target, saving

PDF = b"%%PDF-1.4\n(%d)\nxref\ntrailer\n<< >>\nstartxref\n13\n%%%%EOF\n"


def save(path, value):
    with saving({"OUTPUT": Target(str(path))}, []) as saver:
        if path.suffix == ".tif":
            write_raster(saver.drafts["OUTPUT"], np.full((9, 9), value, "f4"))
        elif path.suffix == ".html":
            Path(saver.drafts["OUTPUT"]).write_text(f"<p>{value}</p>")
        elif path.suffix == ".pdf":
            Path(saver.drafts["OUTPUT"]).write_bytes(PDF % value)
        else:
            shapes = Geometries(
                [ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb()], spatial_reference(CRS).ExportToWkt()
            )
            write_table(saver.drafts["OUTPUT"], {"people": (float, [value]), "n": (int, [1])}, shapes)


@pytest.mark.parametrize("change", ["pixels", "nodata"])
def test_a_changed_map_is_kept_also_in_another_folder(tmp_path, change):
    for value in 1, 2:
        save(tmp_path / "first" / "map.tif", value)
    shutil.copytree(tmp_path / "first", tmp_path / "moved")
    save(path := tmp_path / "moved" / "map.tif", 3)
    assert (read_raster(path).values == 3).all() and list(path.parent.iterdir()) == [path]
    band = (dataset := gdal.Open(str(path), gdal.GA_Update)).GetRasterBand(1)
    band.WriteArray(np.arange(9.0)[None]) if change == "pixels" else band.SetNoDataValue(5)
    del band, dataset
    edited = path.read_bytes()
    with pytest.raises(UserError, match="has been edited"):
        save(path, 4)
    assert path.read_bytes() == edited
    path.unlink()
    save(path, 4)


def test_statistics_and_pyramids_are_no_change_but_cropping_is(tmp_path):
    save(path := tmp_path / "map.tif", 1)
    (dataset := gdal.Open(str(path), gdal.GA_Update)).GetRasterBand(1).ComputeStatistics(False)
    dataset.BuildOverviews("NEAREST", [2])
    del dataset
    save(path, 2)
    assert (read_raster(path).values == 2).all()
    gdal.Translate(str(tmp_path / "part.tif"), str(path), srcWin=[0, 0, 4, 4])
    (tmp_path / "part.tif").replace(path)
    with pytest.raises(UserError, match="has been edited"):
        save(path, 3)


@pytest.mark.parametrize("edit", [lambda page: page.replace("<p>", "<p>About "), lambda page: page + "Checked."])
def test_a_report_that_is_changed_even_during_a_run_is_kept(tmp_path, edit):
    for value in 1, 2:
        save(path := tmp_path / "report.html", value)
    with pytest.raises(UserError, match="has been edited"), saving({"OUTPUT": Target(str(path))}, []) as saver:
        path.write_text(edited := edit(path.read_text()))
        Path(saver.drafts["OUTPUT"]).write_text("new")
    assert path.read_text() == edited


@pytest.mark.parametrize("extension", ["csv", "geojson", "shp", "xlsx"])
def test_a_changed_table_is_kept(tmp_path, extension):
    for value in 1, 2:
        save(path := tmp_path / f"zones.{extension}", value)
    row = (layer := (dataset := ogr.Open(str(path), 1)).GetLayer(0)).GetNextFeature()
    row["people"] = 7
    layer.SetFeature(row)
    del row, layer, dataset
    with pytest.raises(UserError, match="has been edited"):
        save(path, 3)
    remove_output(path)
    save(path, 3)
    save(path, 4)


@pytest.mark.parametrize(
    "edit",
    [lambda pdf: pdf + b"(signed)\nstartxref\n99\n%%EOF\n", lambda pdf: pdf.replace(b"(2)", b"(7)"), lambda _: PDF % 2],
    ids=["added to", "changed", "saved anew"],
)
def test_only_a_pdf_as_we_wrote_it_is_replaced(tmp_path, edit):
    for value in 1, 2:
        save(path := tmp_path / "brief.pdf", value)
    written = path.read_bytes()
    assert written.startswith(b"%PDF-1.4\n(2)\nxref") and written.endswith(b"\nstartxref\n13\n%%EOF\n")
    path.write_bytes(edit(written))
    with pytest.raises(UserError, match="Choose another name"):
        save(path, 3)
    assert path.read_bytes() == edit(written) and list(tmp_path.iterdir()) == [path]
