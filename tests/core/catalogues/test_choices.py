"""Which scenes, tiles and years are taken, on simulated places that each have one difficulty."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from catalogue_worlds import CLEAR, CLOUD, FILL, GRASS, SINUSOIDAL, WATER, Publisher, World, landsat_numbers
from helpers import read_raster

from lc_temperature_plugin import api
from lc_temperature_plugin.core.catalogues.data_sets import LANDSAT
from lc_temperature_plugin.core.catalogues.download import CachedFile, Header
from lc_temperature_plugin.core.catalogues.items import Asset
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import Progress

PLACES = itertools.count()
SIDE = 80  # pixels of a scene
EAST = np.indices((SIDE, SIDE))[1] >= SIDE // 4


class Place:
    """Grassland of 30 °C, apart from all other places."""

    def __init__(self, stac, folder):
        self.number, self.folder, self.said = next(PLACES), folder, []
        self.world, self.publisher = World(21, 40 + self.number / 10, "EPSG:32634", 30, SIDE), Publisher(stac)

    def map(self, year=2021, sea=False, collection="esa-worldcover"):
        codes = self.world.codes(collection, self.world.grid, np.where(EAST & sea, WATER, GRASS))
        self.publisher.add_map(collection, f"map_{self.number}_{year}", year, self.world.grid, codes)

    def scenes(self, years, days, flags=CLEAR, empty=False, name="LC08_{}_T1", cloud=10, hour="09:00"):
        numbers = np.where(empty, 0, landsat_numbers(np.full((SIDE, SIDE), 30.0))).astype("u2")
        for year, month, day in itertools.product(years, (6, 7, 8), days):
            date, flagged = f"{year}-{month:02}-{day:02}", np.broadcast_to(flags, numbers.shape)
            scene = name.format(f"{self.number}_{date}")
            self.publisher.add_landsat(scene, f"{date}T{hour}:00Z", self.world.grid, numbers, flagged, cloud)

    def fetch(self, km=2, **choices):
        """The temperatures, and the dates that they are made of."""
        self.publisher.publish()
        progress, root = Progress(info=self.said.append, warn=self.said.append), self.publisher.stac.root
        files = api.fetch_data(self.world.extent(km), self.folder / "out", self.folder, root, progress, **choices)
        with Path(files["RECORD"]).open(encoding="utf-8-sig") as file:
            dates = [row["date"] for row in csv.DictReader(file) if row["clear_percent"]]
        return read_raster(files["TEMPERATURE"]).values[0], dates


@pytest.fixture
def place(stac, tmp_path):
    return Place(stac, tmp_path)


def test_cloud_over_the_sea_does_not_count(place):
    place.map(sea=True)
    place.scenes([2021], [3, 19], np.where(EAST, CLOUD, CLEAR))
    values, dates = place.fetch(years=2021)
    assert len(dates) == 6 and values[:, 0] == pytest.approx(30, abs=0.01)
    assert "no temperature" not in "".join(place.said)


def test_a_lake_that_the_first_scenes_miss_gets_others(place):
    place.map(sea=True)
    place.scenes([2021], range(1, 8), np.where(EAST, CLOUD, CLEAR), cloud=0)
    place.scenes([2021], [20])
    assert place.fetch(years=2021)[0] == pytest.approx(30, abs=0.01)


def test_empty_scenes_give_way_to_others(place):
    place.map()
    place.scenes([2021], range(1, 7), empty=True, cloud=0)
    place.scenes([2021], [20, 21])
    values, dates = place.fetch(years=2021)
    assert len(dates) == 6 and {date[-2:] for date in dates} == {"20", "21"} and values == pytest.approx(30, abs=0.01)


def test_land_that_every_scene_lacks_is_named(place):
    place.map()
    place.scenes([2021], [3], empty=EAST)
    missing = np.isnan(place.fetch(years=2021)[0]).mean()
    (warning,) = (each for each in place.said if "of the land has no temperature" in each)
    assert int(warning[:2]) == pytest.approx(100 * missing, abs=3) and "permanent hole" in warning


def test_land_under_cloud_is_no_permanent_hole(place):
    place.map()
    place.scenes([2021], [3], np.where(EAST, CLEAR, CLOUD), empty=~EAST)
    place.fetch(years=2021)
    assert "no scene shows it clear" in "".join(place.said) and "permanent" not in "".join(place.said)


@pytest.mark.parametrize("days", [[3], range(1, 24)], ids=["few", "many"])
def test_an_area_inside_a_permanent_hole_is_not_sent_to_other_years(place, days):
    place.map()
    place.scenes([2021], days, empty=True)
    with pytest.raises(UserError, match=r"100% of the land .* permanent hole"):
        place.fetch(years=2021, months="7")


def test_passes_of_a_drifted_satellite_are_left_out_even_as_the_majority(place):
    place.map()
    place.scenes([2022], [3])
    place.scenes([2022], [5, 7, 9], name="LE07_{}_T1", cloud=0, hour="07:35")
    assert {date[-2:] for date in place.fetch(years=2022)[1]} == {"03"}
    assert "drifted to another hour: 9," in "".join(place.said)


@pytest.mark.parametrize(("years", "kept", "warned"), [("2021-2026", {2021, 2023}, False), (2026, {2026}, True)])
def test_modis_keeps_to_one_hour(place, years, kept, warned):
    place.map()
    grid = place.world.lattice(SINUSOIDAL, 926.625433, 20_000)
    layers = {"LST_Day_1km": np.full((22, 22), 15_000, "u2"), "QC_Day": np.zeros((22, 22), "u1")}
    for year in 2021, 2023, 2025, 2026:
        name = f"MYD11A2.A{year}185.{place.number}"
        place.publisher.add("modis-11A2-061", name, f"{year}-07-04T00:00:00Z", grid, layers)
    dates = place.fetch(years=years, months="7", temperature_source="modis_day")[1]
    assert {int(date[:4]) for date in dates} == kept and ("from its usual hour" in "".join(place.said)) == warned


@pytest.mark.parametrize(
    ("flags", "needed"),
    [(CLEAR, False), (CLOUD, True), (np.where(EAST, FILL, CLEAR), True)],
    ids=["clear", "overcast", "a sliver"],
)
def test_lesser_scenes_serve_where_the_sound_ones_do_not(place, flags, needed):
    place.map()
    place.scenes([2021], [3, 19], flags)
    place.scenes([2021], [11], name="LC08_{}_T2")
    values, dates = place.fetch(years=2021)
    assert values == pytest.approx(30, abs=0.01) and any(date.endswith("11") for date in dates) == needed


def test_scenes_are_spread_over_many_years(place):
    place.map()
    place.scenes(range(2005, 2025), [3])
    years = [int(date[:4]) for date in place.fetch(years="2005-2024")[1]]
    assert len(years) == 18 and np.mean(years) == pytest.approx(2014.5, abs=2) and np.ptp(years) >= 15


def test_no_temperatures_are_taken_from_between_two_maps(place):
    for year in 2017, 2021:
        place.map(year, collection="io-lulc-annual-v02")
    place.scenes(range(2016, 2023), [3])
    choices = {"cover_source": "impact_observatory", "before_years": "2016-2018"}
    assert {date[:4] for date in place.fetch(years="2019-2022", **choices)[1]} == {"2016", "2017", "2021", "2022"}
    place.publisher.items.clear()
    with pytest.raises(UserError, match="`years` 2021 or a later one"):
        place.fetch(years="2019-2020", **choices)


def test_two_years_at_each_date_are_all_used(place):
    for year in 2017, 2018, 2022, 2023:
        place.map(year, collection="io-lulc-annual-v02")
    place.scenes([2017, 2018, 2022, 2023], [3])
    assert len(place.fetch(years="2022-2023", before_years="2017-2018", cover_source="impact_observatory")[1]) == 12


def test_a_map_that_is_as_near_serves_the_second_date(place):
    for year in 2017, 2018:
        place.map(year, collection="io-lulc-annual-v02")
    place.scenes([2016, 2017, 2018], [3])
    assert len(place.fetch(years="2017-2018", before_years=2016, cover_source="impact_observatory")[1]) == 6


def test_a_modis_tile_is_found_beyond_the_straight_sides_of_its_footprint(place):
    place.map()
    grid = place.world.lattice(SINUSOIDAL, 926.625433, 20_000)
    layers = {"LST_Day_1km": np.full((22, 22), 15_000, "u2"), "QC_Day": np.zeros((22, 22), "u1")}
    place.publisher.add("modis-11A2-061", "MYD11A2.A2021185.h19v04", "2021-07-04T00:00:00Z", grid, layers)
    item = place.publisher.items[-1]
    item["geometry"]["coordinates"] = [[[x + 1.2, y] for x, y in item["geometry"]["coordinates"][0]]]
    item["bbox"] = np.add(item["bbox"], [1.2, 0, 1.2, 0]).tolist()
    assert place.fetch(years=2021, months="7", temperature_source="modis_day")[0] == pytest.approx(26.85, abs=0.01)


@pytest.mark.parametrize("stated", [{"scale": 1, "offset": 0}, {"scale": 0.00341802}])
def test_a_scale_that_is_stated_by_half(place, stated):
    place.map()
    place.scenes([2021], [3])
    for item in place.publisher.items[1:]:
        item["assets"]["lwir11"]["raster:bands"] = [stated]
    assert place.fetch(years=2021)[0] == pytest.approx(30, abs=0.01)


def test_elevation_that_cannot_be_followed_is_done_without(place):
    place.map()
    place.scenes([2021], [3])
    heights = {"data": np.ones((SIDE, SIDE), "f4")}
    place.publisher.add("cop-dem-glo-30", "local_DEM", "2021-04-22T00:00:00Z", place.world.grid, heights)
    place.publisher.items[-1]["assets"]["data"]["href"] = (place.folder / "heights.tif").as_uri()
    assert len(place.fetch(years=2021)[1]) == 3 and "The catalogue has no elevation for this area." in place.said


def test_the_blocks_of_a_file_that_was_cut_anew_are_dropped(place):
    grid, asset = place.world.grid, Asset("tile", "")
    header = Header(grid, -1, (SIDE, SIDE), "uint8", np.nan)
    CachedFile(place.folder, asset, 0).begin(header)
    CachedFile(place.folder, asset, 0).store(grid.whole, np.ones((SIDE, SIDE), "u1"))
    for now, missing in (grid, 0), (grid.part(grid.whole._replace(row=1)), 1):
        file = CachedFile(place.folder, asset, 0)
        file.begin(Header(now, -1, (SIDE, SIDE), "uint8", np.nan))
        assert len(file.missing(grid)) == missing


def test_land_under_another_path_has_an_albedo_and_grass_is_not_split(place):
    place.map()
    for day in range(1, 7):
        seen = ~EAST if day == 6 else EAST
        layers = dict.fromkeys(LANDSAT.colours, (seen * round(0.4 / 0.0000275)).astype("u2"))
        layers["lwir11"] = (seen * landsat_numbers(np.full(seen.shape, 30.0))).astype("u2")
        layers["qa_pixel"] = np.where(seen, CLEAR, FILL).astype("u2")
        time = f"2021-07-{day:02}T09:00:00Z"
        place.publisher.add("landsat-c2-l2", f"path_{place.number}_{day}", time, place.world.grid, layers)
    choices = {"years": 2021, "months": "7", "with_albedo": True}
    place.fetch(**choices)
    assert read_raster(place.folder / "out" / "albedo.tif").values == pytest.approx(0.2 * 1.016 - 0.0018, abs=1e-4)
    files = place.folder / "model.lctm", place.folder / "map.tif", place.folder
    with pytest.raises(UserError, match=r"too little built land.*with_albedo"):
        api.area_model(place.world.extent(2), *files, catalogue=place.publisher.stac.root, **choices)
