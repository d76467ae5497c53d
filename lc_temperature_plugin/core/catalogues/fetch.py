"""All the layers of an area, from a catalogue."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Callable

from ..climate import seasons
from ..climate.periods import period_name
from ..climate.series import Selection
from ..errors import UserError
from ..outputs import DATES_SUFFIX, PathLike, parts_of, remove_output, staged_outputs
from ..progress import SILENT, Progress
from ..text import tr
from .data_sets import ELEVATION
from .download import Downloader, trim_cache
from .maps import choose_maps, outside_maps, write_elevation, write_land_cover
from .order import Order
from .record import Fetched, add_record, write_record
from .selection import find_passes
from .stac import Catalogue, UnknownCollection
from .temperatures import fetch_scenes

_FILES = {
    "MAP": "land_cover.tif",
    "TEMPERATURE": "temperature.tif",
    "ELEVATION": "elevation.tif",
    "RECORD": "sources.csv",
}
_EARLIER_FILES = {"MAP_BEFORE": "land_cover_before.tif", "TEMPERATURE_CHANGE": "temperature_change.tif"}
_CHECKSUMS = ".lctemp-checksums.json"  # by name, of the files that were fetched into its folder


def file_names(order: Order) -> dict[str, str]:
    return {**_FILES, **_EARLIER_FILES} if len(order.dates) == 2 else dict(_FILES)


def fetch_into_folder(
    order: Order,
    folder: PathLike,
    catalogue: Catalogue,
    progress: Progress = SILENT,
    finish: Callable[[str, str], object] = lambda key, draft: None,
) -> dict[str, str]:
    """`fetch_area`, whose files appear together. Returns them by key. `finish` may add side files to each draft.

    Of the files in the folder, only those that are still as an earlier fetch wrote them are replaced or removed.
    """
    folder = Path(folder)
    paths = {key: folder / name for key, name in file_names(order).items()}
    with staged_outputs() as outputs:
        ours = _stored_checksums(folder)
        _refuse_users_files(paths.values(), ours)
        drafts = {key: outputs.stage(path) for key, path in paths.items()}
        checksums = outputs.stage(folder / _CHECKSUMS)
        fetch_area(order, drafts, catalogue, progress)
        written = {key: Path(draft) for key, draft in drafts.items() if Path(draft).exists()}
        for key, draft in written.items():
            finish(key, str(draft))
            if _is_users(paths[key].with_suffix(".qml"), ours):
                draft.with_suffix(".qml").unlink(missing_ok=True)
        new = {file.name: _checksum(file) for draft in written.values() for file in draft.parent.iterdir()}
        Path(checksums).write_text(json.dumps(ours | new, indent=1), "utf-8")
        stale = [folder / name for key, name in (_FILES | _EARLIER_FILES).items() if key not in written]
        kept = [path for path in stale if _users_files([path], ours)]
        _refuse_users_files(paths.values(), ours)  # a fetch takes long enough for an edit
        progress.check()
    for path in filter(Path.is_file, stale):  # what is left of an earlier run would pass for this one's
        if path in kept:
            progress.warn(tr("{path} is not of this fetch. It is kept, as it may be your own work.").format(path=path))
        else:
            remove_output(path)
    return {key: str(paths[key]) for key in written}


def _checksum(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _stored_checksums(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _CHECKSUMS).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _is_users(file: Path, ours: Mapping[str, str]) -> bool:
    return file.is_file() and ours.get(file.name) != _checksum(file)


def _users_files(outputs: Iterable[Path], ours: Mapping[str, str]) -> list[Path]:
    """Among the outputs, and the side files with data that go with them."""
    files = (file for path in outputs for file in (path, path.with_name(path.name + DATES_SUFFIX), *parts_of(path)))
    return [file for file in files if _is_users(file, ours)]


def _refuse_users_files(outputs: Iterable[Path], ours: Mapping[str, str]) -> None:
    if files := _users_files(outputs, ours):
        message = tr(
            "{path} is a file of your own, or may have been changed since it was fetched. Choose another folder, or "
            "move the file away."
        )
        raise UserError(message.format(path=files[0]))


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
    trim_cache(catalogue.cache)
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
        if len(dates) == 2:
            change = paths["TEMPERATURE_CHANGE"]
            seasons.temperature_change(dates[0], dates[1], change, months, progress=quiet.part(0.8, 0.87))
            quiet = replace(quiet, warn=lambda text: None)  # the later date's warnings have been given
        seasons.seasonal_temperature(dates[-1], paths["TEMPERATURE"], months, progress=quiet.part(0.87, 0.9))
    for key in paths.keys() & {"TEMPERATURE", "TEMPERATURE_CHANGE"}:
        add_record(paths[key], scenes.fetched)
    fetched += scenes.fetched
    fetched += write_elevation(paths["ELEVATION"], tiles, scenes.grid, downloader, progress.part(0.9, 1))
    write_record(paths["RECORD"], fetched)
    return fetched
