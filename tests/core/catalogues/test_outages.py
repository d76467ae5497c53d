"""The service's bad days, on loopback."""

import itertools
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from catalogue_worlds import CLEAR, Publisher, World, add_tiles, landsat_numbers
from helpers import read_raster, write_raster

from lc_temperature_plugin import api
from lc_temperature_plugin.core.catalogues import buckets, network
from lc_temperature_plugin.core.catalogues import stac as client
from lc_temperature_plugin.core.catalogues.data_sets import ELEVATION, IMPACT_OBSERVATORY, WORLDCOVER
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.progress import Progress

DAYS = range(1, 13)


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(network, "WAITS", (0.01,) * 5)
    monkeypatch.setattr(network, "POLL", 0.01)


@pytest.fixture
def impatient(monkeypatch):
    """Once the service has answered, so that a busy machine is no outage."""
    ask = network.ask

    def asked(connection, address, body, progress, patience):
        return ask(connection, address, body, progress, 0 if down(address, body) else patience)

    down = lambda address, body: any(part in f"{address}{body}" for part in parts)  # noqa: E731
    parts = []
    monkeypatch.setattr(client, "ask", asked)
    return parts


@pytest.fixture(scope="module")
def village(stac):
    """On the edge of two tiles of each bucket. The buckets have the western ones: to the east is sea."""
    world, publisher = World(12, 54.5, "EPSG:32633", 10, 300), Publisher(stac)
    add_tiles(publisher, world, "village", 3)
    grid = world.lattice("EPSG:32633", 30, 3000)
    for day in DAYS:
        numbers = landsat_numbers(np.full((100, 100), 30.0))
        publisher.add_landsat(
            f"village_{day}", f"2021-07-{day:02}T10:05:00Z", grid, numbers, np.full((100, 100), CLEAR)
        )
    publisher.publish()
    dem = "Copernicus_DSM_COG_10_N54_00_E011_00_DEM"
    copies = {"v200/2021/map/ESA_WorldCover_10m_2021_v200_N54E009_Map.tif": "u1", f"{dem}/{dem}.tif": "f4"}
    for path, kind in copies.items():
        (stac.folder / path).parent.mkdir(parents=True)
        write_raster(
            stac.folder / path, np.full((400, 400), 30, kind), 0, "EPSG:4326", (11.96, 1e-4, 0, 54.52, 0, -1e-4)
        )
    return world.extent(2)


@pytest.fixture
def said():
    return []


@pytest.fixture
def fetch(village, front, stac, tmp_path, said, monkeypatch):
    monkeypatch.setattr(client, "PLANETARY_COMPUTER", front.root)
    for data_set in buckets.ORIGINS:
        monkeypatch.setitem(buckets.ORIGINS, data_set, stac.files)

    def fetched(root=front.root, cancelled=lambda: False):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        progress = Progress(cancelled=cancelled, info=said.append, warn=said.append)
        return api.fetch_data(village, tmp_path / "out", tmp_path / "cache", root, progress, years=2021, months="7")

    return fetched


def sources(files):
    return Path(files["RECORD"]).read_text("utf-8-sig")


def scenes(files):
    return read_raster(files["TEMPERATURE"]).metadata["SCENES"].count("village")


def about(request, *parts):
    return any(part in f"{request.path}{request.body}" for part in parts)


def test_a_second_run_needs_no_service(fetch, front, impatient, said):
    first = sources(fetch())
    front.fault = lambda _: 503
    impatient.append("/search")
    assert sources(fetch()) == first and "what it found in an earlier run is used" in "".join(said)


def test_a_kept_search_holds_no_token_and_a_damaged_one_is_ignored(fetch, front, impatient, tmp_path):
    def sign(page):
        front.tokens.append("sig=SECRET")
        for asset in (each for feature in page["features"] for each in feature["assets"].values()):
            asset["href"] += "?sig=SECRET"

    front.edit = sign
    fetch()
    kept = list(tmp_path.rglob(client.KEPT_SEARCH))
    assert len(kept) == 3 and not any("SECRET" in file.read_text() for file in kept)
    for file in kept:
        file.write_text("[[1]")
    front.fault = lambda _: 503
    impatient.append("/search")
    with pytest.raises(UserError, match="is down"):
        fetch()


def test_a_press_succeeds_where_seven_searches_in_ten_hang(fetch, front, said, monkeypatch):
    for name, seconds in {"HEDGE": 0.3, "TIMEOUT": 1000}.items():  # only another search beside it can help
        monkeypatch.setattr(network, name, seconds)
    turns, released = itertools.count(), threading.Event()
    front.fault = lambda request: (
        (request.kind == "search" and next(turns) % 10 < 7 and released.wait() and (504, {}, b"")) or None
    )
    try:
        assert scenes(fetch()) == len(DAYS)
    finally:
        released.set()
    assert any("is busy" in line and "unless you cancel" in line for line in said)


def test_it_tries_for_minutes_and_can_be_cancelled(fetch, front):
    front.fault = lambda _: 503
    with pytest.raises(Cancelled):
        fetch(cancelled=lambda: len(front.requests) > 40)
    assert network.PATIENCE >= 120


@pytest.mark.parametrize("status", [200, 400, 403])
def test_a_rate_limit_passes_under_any_status(fetch, front, status):
    left = {"search": 4, "token": 2, "file": 0}

    def fault(request):
        left[request.kind] -= 1
        return (status, {}, b"<p>You have exceeded a Rate Limit.</p>") if left[request.kind] >= 0 else None

    front.fault = fault
    assert scenes(fetch()) == len(DAYS)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_full_page_without_a_link_is_not_the_last(fetch, front, monkeypatch, repeats):
    def edit(page):
        page["links"] = []
        if repeats and len(page["features"]) == 5:
            page["features"][-1] = page["features"][0]

    monkeypatch.setattr(client, "PAGE_SIZE", 5)
    front.edit = edit
    assert scenes(fetch()) == len(DAYS)


@pytest.mark.parametrize("part", ["cop-dem", "_DEM_"], ids=["search", "files"])
def test_a_chosen_catalogue_does_without_its_elevation_and_asks_no_bucket(fetch, front, impatient, said, part):
    front.fault = lambda request: 503 if about(request, part) else None
    impatient.append(part)
    files = fetch()
    assert "ELEVATION" not in files and scenes(files) == len(DAYS) and "elevation's service is down" in "".join(said)


@pytest.mark.parametrize("parts", [("cop-dem", "worldcover"), ("_DEM_", "_map")], ids=["search", "files"])
def test_maps_come_from_their_buckets_unless_a_catalogue_is_set(fetch, front, impatient, said, parts):
    front.fault = lambda request: 503 if about(request, *parts) else None
    impatient.extend(parts)
    with pytest.raises(UserError, match="is down"):
        fetch()
    files = fetch(root="")
    assert "N54E009_Map" in sources(files) and "N54_00_E011_00_DEM" in sources(files)
    assert [np.nanmax(read_raster(files[key]).values) for key in ("MAP", "ELEVATION")] == pytest.approx([30, 30])
    assert "left out" not in "".join(said) and "ESA WorldCover covers 50%" in "".join(said)


@pytest.mark.parametrize(
    ("data_set", "degrees", "last"),
    [
        (WORLDCOVER, (99.5, 3.2, 99.6, 3.3), "v200/2021/map/ESA_WorldCover_10m_2021_v200_N03E099_Map.tif"),
        (WORLDCOVER, (-58.5, -34.7, -58.4, -34.6), "v200/2021/map/ESA_WorldCover_10m_2021_v200_S36W060_Map.tif"),
        (IMPACT_OBSERVATORY, (31, -17.9, 31.1, -17.8), "36K_2023.tif"),
        (IMPACT_OBSERVATORY, (-157.9, 21.3, -157.8, 21.4), "04Q_2023.tif"),
        (ELEVATION, (-0.2, 51.4, -0.1, 51.5), "Copernicus_DSM_COG_10_N51_00_W001_00_DEM.tif"),
    ],
)
def test_a_tile_is_named_by_its_place(data_set, degrees, last):
    items = buckets.bucket_items(data_set, degrees)
    assert items[-1].values.address.endswith("/" + last) and len({item.start for item in items}) == len(items)
