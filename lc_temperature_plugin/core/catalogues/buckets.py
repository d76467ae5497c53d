"""Open copies of land cover and elevation on Amazon's storage, whose names follow from the place."""

from __future__ import annotations

import datetime
import itertools
import math

from .data_sets import ELEVATION, IMPACT_OBSERVATORY, WORLDCOVER, DataSet
from .items import Asset, Item
from .order import Bounds

ORIGINS = {
    WORLDCOVER: "https://esa-worldcover.s3.eu-central-1.amazonaws.com",
    IMPACT_OBSERVATORY: "https://io-10m-annual-lulc.s3.us-west-2.amazonaws.com",
    ELEVATION: "https://copernicus-dem-30m.s3.amazonaws.com",
}
_WORLDCOVER_VERSIONS = {2020: "v100", 2021: "v200"}
_IMPACT_OBSERVATORY_YEARS = range(2017, 2024)
_LATITUDE_BANDS = "CDEFGHJKLMNPQRSTUVWXX"  # of 8° from 80° south; the last reaches 84°


def bucket_items(data_set: DataSet, degrees: Bounds) -> list[Item]:
    """Every tile that the area may have, of a data set in ORIGINS. Those of the open sea do not exist."""
    if data_set == WORLDCOVER:
        paths = [
            (year, f"{version}/{year}/map/ESA_WorldCover_10m_{year}_{version}_{''.join(_corner(*corner))}_Map.tif")
            for corner in _corners(degrees, 3, 3)
            for year, version in _WORLDCOVER_VERSIONS.items()
        ]
    elif data_set == IMPACT_OBSERVATORY:
        corners = [(x, y) for x, y in _corners(degrees, 6, 8) if abs(y) <= 80]
        tiles = sorted({f"{x // 6 + 31:02}{_LATITUDE_BANDS[y // 8 + 10]}" for x, y in corners})
        paths = [(year, f"{tile}_{year}.tif") for tile in tiles for year in _IMPACT_OBSERVATORY_YEARS]
    else:
        names = ["Copernicus_DSM_COG_10_{}_00_{}_00_DEM".format(*_corner(*each)) for each in _corners(degrees, 1, 1)]
        paths = [(2021, f"{name}/{name}.tif") for name in names]
    return [_item(year, f"{ORIGINS[data_set]}/{path}") for year, path in paths]


def _item(year: int, address: str) -> Item:
    name = address.rpartition("/")[2].removesuffix(".tif")
    return Item(name, datetime.datetime(year, 1, 1), Asset(address, address), None, 0, listed=False)


def _corners(degrees: Bounds, width: int, height: int) -> list[tuple[int, int]]:
    """The south-western ones of the tiles under the area."""
    west, south, east, north = degrees
    longitudes = range(math.floor(west / width) * width, math.ceil(east), width)
    return list(itertools.product(longitudes, range(math.floor(south / height) * height, math.ceil(north), height)))


def _corner(longitude: int, latitude: int) -> tuple[str, str]:
    return f"{'S' if latitude < 0 else 'N'}{abs(latitude):02}", f"{'W' if longitude < 0 else 'E'}{abs(longitude):03}"
