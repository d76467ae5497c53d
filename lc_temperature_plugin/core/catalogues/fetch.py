"""All the layers of an area, from a catalogue."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Callable

from ..climate import seasons
from ..climate.periods import period_name
from ..climate.series import Selection
from ..errors import UserError
from ..outputs import PathLike, remove_output, staged_outputs
from ..progress import SILENT, Progress
from ..text import tr
from . import cache
from .candidates import find_passes
from .data_sets import ELEVATION
from .download import Downloader
from .maps import choose_maps, outside_maps, write_elevation, write_land_cover
from .order import Order
from .record import Fetched, add_record, was_fetched, write_record
from .stac import Catalogue, UnknownCollection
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


def fetch_into_folder(
    order: Order,
    folder: PathLike,
    catalogue: Catalogue,
    progress: Progress = SILENT,
    finish: Callable[[str, str], object] = lambda key, draft: None,
) -> dict[str, str]:
    """`fetch_area`, whose files appear together. Returns them by key. `finish` may add side files to each draft."""
    paths = {key: str(Path(folder) / name) for key, name in file_names(order).items()}
    with staged_outputs() as outputs:
        for path in paths.values():
            if Path(path).exists() and not was_fetched(path):
                raise UserError(tr("{path} is a file of your own. Choose another folder.").format(path=path))
        drafts = {key: outputs.stage(path) for key, path in paths.items()}
        fetch_area(order, drafts, catalogue, progress)
        written = [key for key, draft in drafts.items() if Path(draft).exists()]
        for key in written:
            finish(key, drafts[key])
        progress.check()
    for key, name in {**_FILES, **_EARLIER_FILES}.items():  # what is left of an earlier run would pass for this one's
        if key not in written and (stale := Path(folder) / name).is_file() and was_fetched(str(stale)):
            remove_output(stale)
    return {key: paths[key] for key in written}


def fetch_area(
    order: Order, paths: Mapping[str, str], catalogue: Catalogue, progress: Progress = SILENT
) -> list[Fetched]:
    """Write the layers, and return the scenes and tiles that they are made of.

    Args:
        order: What to fetch.
        paths: A staged path for each key of `file_names`. ELEVATION stays unwritten if the catalogue has none.
        catalogue: Where to search.
        progress: Takes progress and messages, and may cancel.
    """
    progress.info(tr("{size} Searching {catalogue}.").format(size=order.size_text, catalogue=catalogue.name))
    cache.trim(catalogue.cache)
    maps = choose_maps(catalogue.search(order.cover, order.area.degrees, "", progress), order, progress)
    order = outside_maps(order, maps, progress)
    passes = find_passes(catalogue, order, progress.part(0.01, 0.08))
    try:
        tiles = catalogue.search(ELEVATION, order.area.degrees, "", progress)
    except UnknownCollection:
        tiles = []
    downloader, fetched = Downloader(catalogue, order.area.grid), []
    for date, (key, items) in enumerate(zip(("MAP", "MAP_BEFORE"), reversed(maps))):
        step = progress.part(0.1, 0.25).step(date, len(maps))
        rows, land = write_land_cover(paths[key], items, order, downloader, step)
        fetched += rows
    with tempfile.TemporaryDirectory(dir=Path(paths["TEMPERATURE"]).parent) as folder:
        scenes = fetch_scenes(passes, order, land, downloader, Path(folder), progress.part(0.25, 0.8))
        dates, months = [Selection(each) for each in scenes.dates], period_name(scenes.months)
        quiet = replace(progress, info=lambda text: None)  # it would name the mosaics
        seasons.seasonal_temperature(dates[-1], paths["TEMPERATURE"], months, progress=quiet.part(0.8, 0.87))
        if len(dates) == 2:
            change = paths["TEMPERATURE_CHANGE"]
            seasons.temperature_change(dates[0], dates[1], change, months, progress=quiet.part(0.87, 0.9))
    for key in paths.keys() & {"TEMPERATURE", "TEMPERATURE_CHANGE"}:
        add_record(paths[key], scenes.fetched)
    fetched += scenes.fetched
    fetched += write_elevation(paths["ELEVATION"], tiles, scenes.grid, downloader, progress.part(0.9, 1))
    write_record(paths["RECORD"], fetched)
    return fetched
