"""Fetching from a real STAC server, with Python's own network stack."""

import csv
import json
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from catalogue_worlds import CLEAR, CODES, LAST_YEAR, Publisher, World, add_tiles, landsat_numbers, southern_region
from helpers import read_raster, write_raster
from osgeo import gdal, osr

from lc_temperature_plugin import api
from lc_temperature_plugin.core.catalogues import download, network
from lc_temperature_plugin.core.catalogues import stac as client
from lc_temperature_plugin.core.catalogues.fetch import fetch_into_folder
from lc_temperature_plugin.core.catalogues.order import Area, make_order
from lc_temperature_plugin.core.climate.screening import ScreenedSeries
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.access import open_raster
from lc_temperature_plugin.core.rasters.grid import Grid


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(network, "WAITS", (0.01,) * 5)


@pytest.fixture
def said():
    return []


@pytest.fixture
def fetch(town, front, tmp_path, said):
    def fetched(extent=town.extent, root=front.root, cancelled=lambda: False, **choices):
        progress = Progress(cancelled=cancelled, info=said.append, warn=said.append)
        return api.fetch_data(extent, tmp_path / "out", tmp_path / "cache", root, progress, **choices)

    return fetched


@pytest.fixture(scope="module")
def direct(town, stac, tmp_path_factory):
    """Straight from the real servers."""
    folder = tmp_path_factory.mktemp("direct")
    return api.fetch_data(town.extent, folder / "out", folder / "cache", stac.root)


def record(files, data_set="Landsat"):
    with Path(files["RECORD"]).open(encoding="utf-8-sig") as file:
        return {row["id"]: row for row in csv.DictReader(file) if row["data_set"] == data_set}


def grid_of(path):
    return Grid.of(open_raster(path))


def assert_same_layers(files, others):
    for key in "MAP", "TEMPERATURE", "ELEVATION":
        np.testing.assert_array_equal(read_raster(files[key]).values, read_raster(others[key]).values)


def test_the_temperature_is_the_summer_mean_on_the_scenes_own_pixels(direct, town):
    layer, window = read_raster(direct["TEMPERATURE"]), town.grid.aligned_window(grid_of(direct["TEMPERATURE"]))
    errors = layer.values[0] - town.truth[window.slices]
    assert layer.names == ["JJA"] and layer.metadata["QUANTITY"] == "daytime surface"
    assert np.isfinite(errors).all() and abs(errors.mean()) < 0.3 and errors.std() < 0.35


def test_scenes_are_judged_inside_the_area_and_spread_over_the_years(direct):
    june = [f"june_{year}_{day}" for year in (LAST_YEAR - 1, LAST_YEAR) for day in (1, 2, 3)]
    others = ["cloud_elsewhere", "north_row", "south_row", "other_zone", "few_clouds", "last_day"]
    assert sorted(record(direct)) == sorted(june + others)


def test_the_map_joins_the_tiles_of_the_nearest_year(direct, town):
    layer = read_raster(direct["MAP"])
    assert np.mean(layer.values[0] == town.world.codes("esa-worldcover", grid_of(direct["MAP"]))) > 0.98
    assert [name for _, name, _ in json.loads(layer.metadata["CLASSES"])][:2] == ["Tree cover", "Grassland"]


def test_the_elevation_joins_its_tiles(direct, town):
    heights = read_raster(direct["ELEVATION"]).values[0]
    above = heights - town.world.on(grid_of(direct["ELEVATION"]), town.world.terrain, "average")
    assert np.isfinite(heights[15:-15, 15:-15]).all() and -1 < np.nanmin(above) < 1 and 18 < np.nanmax(above) < 28


def test_every_layer_has_its_record(direct):
    assert "U.S. Geological Survey" in record(direct)["last_day"]["credit"]
    assert record(direct)["last_day"]["date"] == f"{LAST_YEAR}-08-31"
    assert 75 < int(record(direct)["few_clouds"]["clear_percent"]) < 98
    assert "CC BY 4.0" in read_raster(direct["MAP"]).metadata["CREDIT"]
    assert "last_day" in read_raster(direct["TEMPERATURE"]).metadata["SCENES"]


def test_a_yearly_map_joins_two_zones(fetch, town):
    files = fetch(cover_source="impact_observatory", years=LAST_YEAR)
    assert set(record(files, "Impact Observatory")) == {f"31U-{LAST_YEAR}", f"32U-{LAST_YEAR}"}
    codes, truth = read_raster(files["MAP"]).values[0], town.world.codes("io-lulc-annual-v02", grid_of(files["MAP"]))
    assert np.mean(codes == truth) > 0.96 and set(np.unique(codes[np.isfinite(codes)])) == {
        *CODES["io-lulc-annual-v02"]
    }


def test_only_what_is_needed_is_read_and_only_once(fetch, front, direct, town, stac):
    assert_same_layers(fetch(), direct)
    assert not front.file_requests("cloud_over_town_lwir") and not front.file_requests(f"june_{LAST_YEAR}_6")
    assert len(front.tokens) == 1 and not [each for each in front.requests if each.kind == "other"]
    first = sum(each.bytes for each in front.file_requests())
    front.requests.clear()
    assert_same_layers(fetch(), direct)
    assert {each.kind for each in front.requests} == {"search"}
    fetch(town.world.extent(6.1))
    assert sum(each.bytes for each in front.file_requests()) < 0.5 * first


def test_a_small_area_takes_a_small_part_of_each_file(fetch, front, town, stac):
    west, south, *_ = town.extent
    fetch((west + 0.02, south + 0.02, west + 0.03, south + 0.025))
    sent = sum(each.bytes for each in front.file_requests("last_day_lwir"))
    assert 0 < sent < 0.3 * (stac.folder / "last_day_lwir11.tif").stat().st_size


@pytest.mark.parametrize("answer_to_post", [None, 405, 501])
def test_pages_are_followed_and_repeats_dropped(fetch, front, direct, monkeypatch, answer_to_post):
    monkeypatch.setattr(client, "PAGE_SIZE", 3)
    front.fault = lambda request: answer_to_post if request.method == "POST" else None
    front.edit = lambda page: page["features"].extend([*page["features"][:1], {"id": "malformed"}, None])
    assert_same_layers(fetch(), direct)


def test_paging_by_headers_is_not_taken_for_the_last_page(fetch, front):
    link = {"rel": "next", "href": front.root + "/search", "method": "POST", "headers": {"Page": "2"}}
    front.edit = lambda page: page.update(links=[link])
    with pytest.raises(UserError, match="pages by headers"):
        fetch()


def test_a_busy_service_is_asked_again(fetch, front, direct):
    faults = {"search": [429, 504, "cut"], "token": [(429, {"Retry-After": "1"}, b"")], "file": [503, 429, 500] * 2}
    front.fault, start = (
        lambda request: next(iter(faults[request.kind]), None) and faults[request.kind].pop(),
        time.time(),
    )
    assert_same_layers(fetch(), direct)
    assert not any(faults.values()) and time.time() - start > 1


def test_cut_connections_and_expired_tokens_change_nothing(fetch, front, direct, said, tmp_path):
    seen = set()

    def fault(request):
        if request.range and (key := (request.path, request.range.startswith("bytes=0-"))) not in seen:
            seen.add(key)
            if len(seen) % 15 == 0:
                front.expired.add(request.query)
            elif len(seen) % 2:
                return "cut"

    front.fault = fault
    assert_same_layers(fetch(), direct)
    assert len(front.tokens) > 2
    assert "SECRET" not in "".join(said)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize("fault", [503, "cut"])
def test_an_outage_keeps_what_is_done(fetch, front, direct, tmp_path, fault):
    front.fault = lambda request: fault if "lwir" in request.path and "june" not in request.path else None
    with pytest.raises(UserError, match=r"is down or cannot be reached.*kept") as caught:
        fetch()
    assert "SECRET" not in repr([caught.value, caught.value.__context__]) and not list((tmp_path / "out").iterdir())
    front.fault, front.requests[:] = lambda _: None, []
    assert_same_layers(fetch(), direct)
    assert {"lwir" in each.path or "DEM" in each.path for each in front.file_requests()} == {True}
    assert not front.file_requests("june")


def test_a_catalogue_that_is_down_gets_a_plain_message(fetch, front, monkeypatch):
    monkeypatch.setattr(network, "PATIENCE", 0)
    monkeypatch.setattr(network, "HEDGE", 60)  # however late the first answer comes
    front.fault = lambda _: 502
    with pytest.raises(UserError, match=r"127.0.0.1 is down or cannot be reached \(error 502\)"):
        fetch()


@pytest.mark.parametrize("fault", [404, 500])
def test_one_broken_scene_is_left_out(fetch, front, said, fault):
    front.fault = lambda request: fault if "other_zone_lwir" in request.path else None
    assert "other_zone" not in record(fetch())
    assert f"The scene other_zone is left out: 127.0.0.1 answers with error {fault}." in said


def test_mostly_missing_scenes_end_the_run(fetch, front):
    front.fault = lambda request: 404 if "lwir" in request.path and "last_day" not in request.path else None
    with pytest.raises(UserError, match=r"files of Landsat cannot be read.*404"):
        fetch()


def test_a_refused_token_is_named(fetch, front):
    front.fault = lambda request: 403 if request.kind == "token" else None
    with pytest.raises(UserError, match="gave no token"):
        fetch()


def test_an_earlier_runs_layer_does_not_pass_for_this_ones(fetch, front):
    earlier = fetch()["ELEVATION"]
    front.fault = lambda request: 404 if "cop-dem" in f"{request.body}{request.query}" else None
    assert "ELEVATION" not in fetch() and not Path(earlier).exists()


def test_missing_months_and_ground_are_named(fetch, town, said):
    west, south, east, north = town.extent
    files = fetch((west, south, east + 0.1, north), months="5-7")
    assert read_raster(files["TEMPERATURE"]).names == ["Jun-Jul"]
    assert "May had too few clear scenes" in "".join(said)
    assert "ESA WorldCover covers" in "".join(said)


def test_nothing_there_is_said_so(fetch):
    with pytest.raises(UserError, match="no ESA WorldCover map of this area"):
        fetch((100, 10, 100.1, 10.1))
    with pytest.raises(UserError, match="no Landsat temperatures of this area in JJA 1999"):
        fetch(years=1999)


def test_cancelling_does_not_wait_for_a_stalled_read(fetch, front):
    stalled, released = threading.Event(), threading.Event()
    front.fault = lambda request: (stalled.set() or (released.wait(60) and 503)) if request.kind == "file" else None
    with pytest.raises(Cancelled):
        fetch(cancelled=stalled.is_set)
    assert not [each for each in front.file_requests() if each.bytes]
    released.set()


def _readdress(address):
    def edit(page):
        for asset in (each for feature in page["features"] for each in feature["assets"].values()):
            asset["href"] = address(asset["href"].rpartition("/")[2])

    return edit


@pytest.mark.parametrize("scheme", ["file://", "s3:/"])
def test_only_web_addresses_are_followed(fetch, front, stac, scheme):
    front.edit = _readdress(lambda name: f"{scheme}{stac.folder}/{name}")
    with pytest.raises(UserError, match="not http or https"):
        fetch()


def test_a_file_is_opened_only_as_geotiff(fetch, front, stac):
    source = f"<SourceFilename>/vsicurl/{front.origin}/elsewhere.tif</SourceFilename>"
    band = f'<VRTRasterBand dataType="Byte" band="1"><SimpleSource>{source}</SimpleSource></VRTRasterBand>'
    place = "<SRS>EPSG:4326</SRS><GeoTransform>5,1,0,51,0,-1</GeoTransform>"
    (stac.folder / "virtual.tif").write_text(f'<VRTDataset rasterXSize="2" rasterYSize="2">{place}{band}</VRTDataset>')
    front.edit = _readdress(lambda _: f"{front.storage}/virtual.tif")
    with pytest.raises(UserError, match="it is not a GeoTIFF"):
        fetch()
    assert not [each for each in front.requests if each.kind == "other"]


def test_a_server_without_ranges_is_named(fetch, front, stac):
    whole = stac.without_ranges()
    write_raster(stac.folder / "large.tif", np.ones((3000, 3000), "u1"), 0, "EPSG:4326", (5.9, 1e-4, 0, 50.6, 0, -1e-4))
    front.edit = _readdress(lambda _: f"{whole}/large.tif")
    with pytest.raises(UserError, match="cannot send parts of files"):
        fetch()


def test_a_wrong_catalogue_is_explained(fetch, front):
    with pytest.raises(UserError, match="did not answer the search as a STAC API does") as caught:
        fetch(root=front.origin + "/portal?key=SECRET")
    assert "SECRET" not in str(caught.value)
    with pytest.raises(UserError, match="beginning with https"):
        fetch(root="catalogue.json")


def test_files_of_the_users_own_are_not_replaced(fetch, front, tmp_path):
    (tmp_path / "out").mkdir()
    write_raster(tmp_path / "out" / "temperature.tif", np.ones((2, 2), "f4"))
    with pytest.raises(UserError, match="a file of your own"):
        fetch()
    assert front.requests == []


def edit(path):
    """As a user would, which keeps the layer's tags. Returns the new content."""
    if path.suffix == ".csv":
        path.write_bytes(path.read_bytes() + b"my note")
    else:
        dataset = gdal.Open(str(path), gdal.GA_Update)
        dataset.GetRasterBand(1).WriteArray(np.full((2, 2), 7))
        del dataset
    return path.read_bytes()


@pytest.mark.parametrize("key", ["MAP", "RECORD"])
def test_a_fetched_file_that_was_edited_is_not_replaced(fetch, key):
    path = Path(fetch()[key])
    edited = edit(path)
    with pytest.raises(UserError, match=rf"{path.name} is a file of your own"):
        fetch()
    assert path.read_bytes() == edited


def test_an_edit_during_the_fetch_is_not_replaced(fetch, front):
    path, edits = Path(fetch()["MAP"]), []
    front.edit = lambda page: edits or edits.append(edit(path))
    with pytest.raises(UserError, match="a file of your own"):
        fetch()
    assert [path.read_bytes()] == edits


def test_an_edited_copy_under_the_name_of_another_layer_is_not_deleted(fetch, tmp_path, said):
    copy = Path(shutil.copy(fetch()["MAP"], tmp_path / "out" / "land_cover_before.tif"))
    edited = edit(copy)
    fetch()
    assert copy.read_bytes() == edited and "land_cover_before.tif is not of this fetch" in " ".join(said)


def test_a_style_is_replaced_only_while_it_is_as_written(town, stac, tmp_path):
    def fetch_with(style):
        catalogue = client.Catalogue(stac.root, tmp_path / "cache")
        fetch_into_folder(
            order, tmp_path, catalogue, finish=lambda key, draft: Path(draft).with_suffix(".qml").write_text(style)
        )

    order = make_order(Area.of(*town.extent, osr.SRS_WKT_WGS84_LAT_LONG))
    fetch_with("first")
    (tmp_path / "land_cover.qml").write_text("mine")
    fetch_with("second")
    assert [(tmp_path / f"{name}.qml").read_text() for name in ("land_cover", "temperature")] == ["mine", "second"]


def test_the_cache_drops_what_was_used_longest_ago(fetch, tmp_path, monkeypatch):
    fetch()
    sizes = lambda: sum(path.stat().st_size for path in (tmp_path / "cache").glob("*/*"))  # noqa: E731
    monkeypatch.setattr(download, "MOST_BYTES", sizes() // 2)
    download.trim_cache(tmp_path / "cache")
    assert 0 < sizes() <= download.MOST_BYTES


@pytest.fixture(scope="module")
def region(stac):
    return southern_region(stac)


@pytest.mark.parametrize(("source", "quantity", "level"), [("", "daytime", 33), ("modis_night", "night-time", 15)])
def test_a_southern_region_gets_one_satellites_summer(fetch, region, source, quantity, level):
    files = fetch(region.extent, years=2020, cover_source="esa_cci", temperature_source=source)
    layer = read_raster(files["TEMPERATURE"])
    assert layer.names == ["DJF"] and layer.metadata["QUANTITY"] == f"{quantity} surface"
    assert layer.metadata["PLATFORMS"] == "Aqua" and abs(np.nanmean(layer.values) - level) < 1
    assert len(record(files, "MODIS")) == 12


def test_two_dates_give_the_effect_of_what_changed(region, stac, tmp_path):
    model, choices = tmp_path / "model.lctm", {"years": 2020, "before_years": 2005, "cover_source": "esa_cci"}
    facts = api.area_model(region.extent, model, tmp_path / "map.tif", tmp_path, catalogue=stac.root, **choices)
    files = api.fetch_data(region.extent, tmp_path / "out", tmp_path, stac.root, **choices)
    api.land_cover_change(files["MAP_BEFORE"], files["MAP"], tmp_path / "cover.tif", grid=files["TEMPERATURE_CHANGE"])
    (row,) = api.effects(model, tmp_path / "cover.tif", percent=50)
    assert facts["skill"] > 0.5 and row["dt_DJF"] == pytest.approx(3, abs=0.3)


def test_two_dates_warn_once_and_only_their_unchanged_layers_go_afterwards(fetch, region, tmp_path, said, monkeypatch):
    survey = ScreenedSeries.survey

    def cloudy(series, progress, *more):
        progress.warn(f"clouds in {series.series.years}")
        return survey(series, progress, *more)

    monkeypatch.setattr(ScreenedSeries, "survey", cloudy)
    files = fetch(region.extent, years=2020, before_years=2005, cover_source="esa_cci")
    assert len([text for text in said if text.startswith("clouds in")]) == 2
    edited = edit(Path(files["MAP_BEFORE"]))
    fetch(region.extent, years=2020, cover_source="esa_cci")
    assert Path(files["MAP_BEFORE"]).read_bytes() == edited and not list((tmp_path / "out").glob("*change.tif*"))


def test_an_island_in_a_wide_area_gets_all_its_views(fetch, region):
    west, south, east, north = region.extent
    files = fetch((west - 4, south - 2, east + 4, north + 2), years=2020, cover_source="esa_cci")
    assert len(record(files, "MODIS")) == 12


def test_a_slanted_grid_keeps_its_elevation(region, stac, tmp_path, said):
    grid, publisher = region.world.lattice("EPSG:4326", 1 / 360, 1.4), Publisher(stac)
    heights = region.world.on(grid, region.world.terrain, fill=200)
    publisher.add("cop-dem-glo-30", "southern_DEM", "2021-04-22T00:00:00Z", grid, {"data": heights})
    publisher.publish()
    files, choices = (tmp_path / "model.lctm", tmp_path / "map.tif"), {"years": 2020, "cover_source": "esa_cci"}
    api.area_model(region.extent, *files, tmp_path, catalogue=stac.root, **choices)
    assert "Airbus" in "".join(load_model(files[0]).credits)


def test_a_cloud_that_the_flags_miss_is_left_out(stac, fetch, said):
    world, publisher = World(20, 45, "EPSG:32634", 10, 800), Publisher(stac)
    add_tiles(publisher, world, "unflagged", 8)
    grid = world.lattice("EPSG:32634", 30, 8000)
    pattern = world.measured(grid, 60)
    for day in range(1, 7):
        celsius = world.scene(pattern, 28 + day)
        if day == 3:
            celsius[100:140, 100:140] -= 18
        time, flags = f"{LAST_YEAR}-07-{day:02}T10:00:00Z", np.full(pattern.shape, CLEAR)
        publisher.add_landsat(f"unflagged_{day}", time, grid, landsat_numbers(celsius), flags)
    publisher.publish()
    path = fetch(world.extent(6), months="7")["TEMPERATURE"]
    layer = read_raster(path)
    errors = layer.values[0] - pattern[grid.aligned_window(grid_of(path)).slices]
    assert np.abs(errors - errors.mean()).max() < 1.5  # the cloud would take 3 °C off the mean
    assert layer.metadata["CLOUDS_LEFT_OUT"].startswith(f"{LAST_YEAR}-07-03") and "unmarked clouds" in " ".join(said)
