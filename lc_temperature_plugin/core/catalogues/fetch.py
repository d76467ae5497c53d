"""All the layers of an area, from a catalogue."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..climate import seasons
from ..climate.periods import period_name
from ..climate.series import Selection
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..text import tr
from . import cache as block_cache
from .candidates import find_passes
from .data_sets import ELEVATION
from .download import Downloader
from .maps import choose_maps, write_elevation, write_land_cover
from .order import Order
from .record import Fetched, write_record
from .stac import Catalogue
from .temperatures import fetch_scenes

_FILES = {
    "MAP": "land_cover.tif",
    "TEMPERATURE": "temperature.tif",
    "ELEVATION": "elevation.tif",
    "RECORD": "sources.csv",
}
_EARLIER_FILES = {"MAP_BEFORE": "land_cover_before.tif", "TEMPERATURE_CHANGE": "temperature_change.tif"}


def file_names(order: Order) -> dict[str, str]:
    return {**_FILES, **_EARLIER_FILES} if len(order.dates) == 2 else dict(_FILES)


def fetch_area(
    order: Order, paths: Mapping[str, str], catalogue: Catalogue, cache: PathLike, progress: Progress = SILENT
) -> list[Fetched]:
    """Write the layers, and return the scenes and tiles that they are made of.

    Args:
        order: What to fetch.
        paths: A staged path for each key of `file_names`. ELEVATION stays unwritten if the catalogue has none.
        catalogue: Where to search.
        cache: A folder for fetched blocks, which later runs share.
        progress: Takes progress and messages, and may cancel.
    """
    progress.info(tr("{size} Searching {catalogue}.").format(size=order.size_text, catalogue=catalogue.name))
    block_cache.trim(cache)
    maps = choose_maps(catalogue.search(order.cover, order.area, "", progress), order, progress)
    passes = find_passes(catalogue, order, progress.part(0.01, 0.08))
    tiles = catalogue.search(ELEVATION, order.area, "", progress)
    downloader, fetched = Downloader(catalogue, cache, order.area.grid), []
    for date, (key, items) in enumerate(zip(("MAP", "MAP_BEFORE"), reversed(maps))):
        step = progress.part(0.1, 0.25).step(date, len(maps))
        fetched += write_land_cover(paths[key], items, order, downloader, step)
    with tempfile.TemporaryDirectory(dir=Path(paths["TEMPERATURE"]).parent) as folder:
        scenes = fetch_scenes(passes, order, downloader, Path(folder), progress.part(0.25, 0.8))
        dates, months = [Selection(each) for each in scenes.dates], period_name(scenes.months)
        seasons.seasonal_temperature(dates[-1], paths["TEMPERATURE"], months, progress=progress.part(0.8, 0.87))
        if len(dates) == 2:
            change = paths["TEMPERATURE_CHANGE"]
            seasons.temperature_change(dates[0], dates[1], change, months, progress=progress.part(0.87, 0.9))
    fetched += scenes.fetched
    fetched += write_elevation(paths["ELEVATION"], tiles, scenes.grid, downloader, progress.part(0.9, 1))
    write_record(paths["RECORD"], fetched)
    return fetched
