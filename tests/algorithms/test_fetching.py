"""The fetching tools through Processing and QGIS's network stack."""

import itertools
import os
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from catalogue_worlds import CLEAR, Publisher, landsat_numbers, wkt
from helpers import box, read_raster, read_rows, write_polygons
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsAuthCertUtils,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsSettings,
)
from qgis.PyQt.QtCore import QUrl
from servers import HOST, STORAGE_PATH, TOKEN_PATH

from lc_temperature_plugin.algorithms.settings import profile_folder
from lc_temperature_plugin.core.catalogues import network
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.earth import transform_points
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.qgis_layers.network import QgisNetwork


def as_text(extent, crs="EPSG:4326"):
    west, south, east, north = extent
    return f"{west},{east},{south},{north} [{crs}]"


@pytest.fixture(autouse=True)
def empty_cache(plugin):
    shutil.rmtree(profile_folder(), ignore_errors=True)


def per_km2(run, model, baseline, square, crs, old, new):
    """°C for a whole conversion, with its bounds."""
    path = Path(model).with_name(f"{old}-{new}.gpkg")
    scenario = write_polygons(path, [(square, {"from_class": old, "to_class": new})], crs)
    summary = run("scenario", MODEL=model, BASELINE=baseline, SCENARIO=scenario, OUTPUT=".tif", SUMMARY=".gpkg")[
        "SUMMARY"
    ]
    (row,) = read_rows(summary)
    period = next(name for name in row if name.startswith("dt_"))[3:]
    return np.array([row[f"total_{part}{period}"] for part in ("", "lower_", "upper_")]) / row["converted_km2"]


def test_an_area_becomes_a_model_with_the_planted_effects_and_the_credits(run, town, front):
    feedback, outputs = QgsProcessingFeedback(), {"BASELINE": ".tif", "TEMPERATURE": ".tif", "REPORT": ".html"}
    done = run("areamodel", feedback, EXTENT=as_text(town.extent), CATALOGUE=front.root, OUTPUT=".lctm", **outputs)
    square = box(*town.world.extent(2))
    for new, planted in ("Tree cover", -6), ("Built-up", 5):
        effect = per_km2(run, done["OUTPUT"], done["BASELINE"], square, "EPSG:4326", "Grassland", new)
        assert effect[0] == pytest.approx(planted, rel=0.05)
    report = Path(done["REPORT"]).read_text("utf-8")
    assert all(name in report for name in ("U.S. Geological Survey", "WorldCover consortium", "Airbus", "last_day"))
    assert done["SKILL"] > 0.8 and "× 6 km: Landsat and ESA WorldCover, about" in feedback.textLog()
    assert QgsRasterLayer(done["BASELINE"]).renderer().type() == "paletted"
    with zipfile.ZipFile(done["OUTPUT"]) as model:
        kept = [report.encode(), feedback.textLog().encode(), model.read("model.json")]
    kept += [path.read_bytes() for path in Path(QgsApplication.qgisSettingsDirPath()).rglob("*") if path.is_file()]
    assert QgsNetworkAccessManager.instance().cache().data(QUrl(front.origin + TOKEN_PATH + STORAGE_PATH)) is None
    assert not any(b"SECRET" in content for content in kept)


def test_fetched_layers_are_styled_and_feed_the_other_tools(run, town, front, tmp_path):
    faults = {"search": [503, "cut"], "token": [(429, {}, b"Rate limit is exceeded. Try again in 1 seconds.")]}
    front.fault = lambda request: faults[request.kind].pop() if faults.get(request.kind) else None
    x, y = transform_points(wkt("EPSG:4326"), wkt("EPSG:3857"), *np.reshape(town.extent, (2, 2)).T)
    extent = as_text((x[0], y[0], x[1], y[1]), "EPSG:3857")
    done = run("fetchdata", EXTENT=extent, CATALOGUE=front.root + "/", OUTPUT=str(tmp_path / "new"))
    layers = [QgsRasterLayer(done[key]) for key in ("MAP", "TEMPERATURE", "ELEVATION")]
    assert [layer.renderer().type() for layer in layers] == ["paletted", *["singlebandpseudocolor"] * 2]
    Path(done["MAP"]).with_suffix(".qml").unlink()
    cover = read_raster(run("landcovershares", INPUT=done["MAP"], GRID=done["TEMPERATURE"], OUTPUT=".tif")["OUTPUT"])
    assert cover.names[0] == "Tree cover: share" and "WorldCover" in cover.metadata["CREDIT"]
    assert not any(faults.values())


def test_the_proxy_of_qgis_carries_searches_and_files(run, town, front, tmp_path, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    settings = QgsSettings()
    for key, value in {"Enabled": True, "Host": HOST, "Port": front.server_port, "Type": "HttpProxy"}.items():
        settings.setValue(f"proxy/proxy{key}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    try:
        run("fetchdata", EXTENT=as_text(town.extent), CATALOGUE=front.root, OUTPUT=str(tmp_path))
    finally:
        settings.remove("proxy")
        gdal.SetConfigOption("GDAL_HTTP_PROXY", None)  # QGIS sets it for good when it opens a raster
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    assert {(each.kind, each.proxied) for each in front.requests} == {("search", True), ("token", True), ("file", True)}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_files_trust_the_authorities_that_qgis_trusts(run, town, front, tmp_path, monkeypatch):
    manager, asked = QgsApplication.authManager(), {"EXTENT": as_text(town.world.extent(1)), "MONTHS": "8"}
    (authority,) = QgsAuthCertUtils.certsFromFile(front.use_tls(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
    assert manager.storeCertAuthority(authority) and manager.rebuildCaCertsCache()
    assert manager.rebuildTrustedCaCertsCache()
    try:
        with monkeypatch.context() as patch, pytest.raises(QgsProcessingException, match="cannot be reached"):
            patch.setattr(network, "WAITS", (0.01,))
            patch.setattr(QgisNetwork, "gdal_options", lambda *_: {})
            run("fetchdata", **asked, CATALOGUE=front.root, OUTPUT=str(tmp_path / "out"))
        assert {each.kind for each in front.requests} == {"search", "token"}
        done = run("fetchdata", **asked, CATALOGUE=front.root, OUTPUT=str(tmp_path / "out"))
    finally:
        manager.removeCertAuthority(authority)
    assert np.isfinite(read_raster(done["TEMPERATURE"]).values).any()


def test_a_search_that_hangs_gets_another_beside_it(run, town, front, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "HEDGE", 0.5)
    monkeypatch.setattr(network, "TIMEOUT", 1000)  # only another search beside it can help
    released, asked = threading.Event(), {"EXTENT": as_text(town.world.extent(1)), "MONTHS": "8"}
    turns = itertools.count()
    front.fault = lambda _: released.wait() and 504 if next(turns) < 3 else None
    try:
        assert run("fetchdata", **asked, CATALOGUE=front.root, OUTPUT=str(tmp_path))["TEMPERATURE"]
    finally:
        released.set()


def test_a_search_that_hangs_can_be_cancelled(run, town, front, tmp_path):
    feedback, released = QgsProcessingFeedback(), threading.Event()
    front.fault = lambda _: feedback.cancel() or (released.wait(60) and 503)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("fetchdata", feedback, EXTENT=as_text(town.extent), CATALOGUE=front.root, OUTPUT=str(tmp_path))
    released.set()
    assert len(front.requests) == 1 and not list(tmp_path.iterdir())


def test_too_large_an_area_is_refused_before_any_request(run, front):
    with pytest.raises(QgsProcessingException, match=r"limit .* Zoom in"):
        run("areamodel", EXTENT=as_text((-10, 35, 30, 70)), CATALOGUE=front.root, OUTPUT=".lctm")
    assert front.requests == []


@pytest.mark.skipif(not os.environ.get("LCTEMP_REAL_DATA"), reason="needs Münster's files in LCTEMP_REAL_DATA")
def test_muenster_served_as_raw_numbers_gives_the_effects_of_its_files(run, stac):
    folder, publisher = Path(os.environ["LCTEMP_REAL_DATA"]) / "muenster-landsat", Publisher(stac, 256)
    scenes, own_map = sorted(map(str, folder.glob("LC*"))), str(folder / "Klassifikation_rf.tif")
    grid, map_grid = (Grid.of(open_raster(path)) for path in (scenes[0], own_map))
    for path in scenes:
        name, numbers = Path(path).stem.removesuffix("_ST_B10"), landsat_numbers(read_raster(path).values[0])
        time = f"{name[17:21]}-{name[21:23]}-{name[23:25]}T10:25:00Z"
        publisher.add_landsat(name, time, grid, numbers, np.where(numbers, CLEAR, 1))
    as_worldcover = 0, 50, 80, 10, 40  # nodata, built, water, forest and fields
    codes = np.array(as_worldcover, "u1")[np.nan_to_num(read_raster(own_map).values[0]).astype(int)]
    publisher.add_map("esa-worldcover", "muenster", 2021, map_grid, codes)
    publisher.publish()
    asked = {"EXTENT": as_text(grid.bounds, "EPSG:32632"), "YEARS": "2023-2025", "CATALOGUE": stac.root}
    fetched = run("areamodel", **asked, OUTPUT=".lctm", BASELINE=".tif", TEMPERATURE=".tif")

    mean = run("seasonaltemperature", INPUT=scenes, OUTPUT=".tif")["OUTPUT"]
    cover = run("landcovershares", INPUT=own_map, GRID=mean, OUTPUT=".tif")["OUTPUT"]
    model = run("train", COVER=cover, TEMPERATURE=mean, OUTPUT=".lctm")["OUTPUT"]
    np.testing.assert_allclose(read_raster(fetched["TEMPERATURE"]).values, read_raster(mean).values, atol=0.005)
    x, y = grid.to_map(grid.height / 2, grid.width / 2)
    square = box(x - 300, y - 300, x + 300, y + 300)
    for new in 2, 3, 4:
        served = per_km2(run, fetched["OUTPUT"], fetched["BASELINE"], square, grid.wkt, "50", str(as_worldcover[new]))
        from_files = per_km2(run, model, own_map, square, grid.wkt, "1", str(new))
        print(served, from_files)
        np.testing.assert_allclose(served, from_files, atol=0.05)
