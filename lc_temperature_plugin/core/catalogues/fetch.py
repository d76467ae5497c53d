"""All the layers of an area from a catalogue, and the scenes that its temperatures are averaged from."""

from __future__ import annotations

import hashlib
import itertools
import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from ..climate import seasons
from ..climate.periods import Months, period_name
from ..climate.scene import Scene
from ..climate.series import Selection
from ..errors import UserError
from ..outputs import DATES_SUFFIX, PathLike, parts_of, remove_output, staged_outputs
from ..progress import SILENT, Progress
from ..rasters.access import create_raster
from ..rasters.grid import Grid
from ..text import tr
from .albedo import write_albedo
from .data_sets import ELEVATION, LANDSAT, DataSet
from .download import CachedFile, Downloader, main_grid, placed, trim_cache
from .items import Asset, Item
from .maps import (
    Fetched,
    Land,
    add_record,
    choose_maps,
    outside_maps,
    tags_of,
    write_elevation,
    write_land_cover,
    write_record,
)
from .network import Outage
from .order import Order
from .selection import (
    Judge,
    Pass,
    View,
    find_passes,
    has_value,
    is_clear,
    is_sound,
    keeping,
    no_flags,
    product_of,
    require_most,
)
from .stac import Catalogue, UnknownCollection

MONTH_COVERS = 0.7  # of what is seen in any month. A month that covers less would leave the rest without a mean.
ENOUGH_DATES, ENOUGH_SEEN = 6, 0.9  # clear ones of sound scenes, and the part of the land that they show
MOST_UNSEEN = 0.03  # of the land: more is worth a warning
LEAST_HOLES = 0.005  # of the land: any that rounds to a percent
ROUNDS = 3  # of choosing scenes, and finding some of them broken
Views = dict[int, list[View]]  # by month
_FILES = {
    "MAP": "land_cover.tif",
    "TEMPERATURE": "temperature.tif",
    "ELEVATION": "elevation.tif",
    "RECORD": "sources.csv",
}
_EARLIER_FILES = {"MAP_BEFORE": "land_cover_before.tif", "TEMPERATURE_CHANGE": "temperature_change.tif"}
_ALBEDO_FILE = {"ALBEDO": "albedo.tif"}
_CHECKSUMS = ".lctemp-checksums.json"  # by name, of the files that were fetched into its folder


class Scenes(NamedTuple):
    dates: list[list[Scene]]  # for each of the order's dates
    months: Months
    grid: Grid
    fetched: list[Fetched]
    views: list[View]  # of the last date


def fetch_scenes(
    passes: Sequence[Sequence[Pass]], order: Order, land: Land, downloader: Downloader, folder: Path, progress: Progress
) -> Scenes:
    """Write one mosaic for each clear pass into `folder`, all on one grid."""
    source, judge = order.temperature, Judge(order, land, downloader)
    chosen, files = _fetch_views(passes, order, judge, downloader, progress.part(0, 0.9))
    months, grid = _months_seen(chosen, order), main_grid(list(files.values()), order.area)
    views = [sorted((view for month in months for view in date[month]), key=lambda v: v.scenes.day) for date in chosen]
    scenes = Scenes([[] for _ in views], months, grid, [], views[-1])
    for date, each in enumerate(views):
        for done, view in enumerate(each):
            progress.part(0.9, 1).step(date, len(views)).update(done / len(each))
            rows = [Fetched.of(source, item, view.clear.mean()) for item in view.scenes.items if item.values in files]
            scenes.fetched.extend(rows)
            scenes.dates[date].append(_write_mosaic(view, files, source, grid, folder, tags_of(rows)))
        message = tr("Temperature: {source}. Clear dates: {used} of {found} in {period}.")
        period = order.period_text(date)
        progress.info(message.format(used=len(each), source=source.title, found=len(passes[date]), period=period))
        _report_unseen(each, source, progress)
    if months != order.months:
        message = tr("{lacking} had too few clear scenes, so the temperatures are those of {months}.")
        progress.warn(message.format(lacking=period_name({*order.months} - {*months}), months=period_name(months)))
    return scenes


def _report_unseen(views: Sequence[View], source: DataSet, progress: Progress) -> None:
    unseen = ~np.any([view.clear_land for view in views], 0)
    holes = unseen & np.any([(view.holes & view.land)[view.land] for view in views], 0) & (source is LANDSAT)
    if holes.mean() > LEAST_HOLES:
        progress.warn(_permanent_holes(holes.mean()))
    if (part := (unseen & ~holes).mean()) > MOST_UNSEEN:
        progress.warn(tr("{part:.0%} of the land has no temperature: no scene shows it clear.").format(part=part))


def _permanent_holes(part: float) -> str:
    return tr(
        "{part:.0%} of the land has no temperature: it lies in a permanent hole in Landsat's, where the map of "
        "emissivity that they need has a gap. No other year fills it. MODIS has no such holes."
    ).format(part=part)


def _fetch_views(
    passes: Sequence[Sequence[Pass]], order: Order, judge: Judge, downloader: Downloader, progress: Progress
) -> tuple[list[Views], dict[Asset, CachedFile]]:
    """Each date's views, and their temperatures. Others take the place of scenes that are broken or empty."""
    files: dict[Asset, CachedFile] = {}
    unread: list[Item] = []
    useless: set[Item] = set()
    only_holes = order.temperature is LANDSAT
    for done in range(ROUNDS):
        step = progress.part(1, 1) if done else progress
        left = [keeping(each, lambda it: it not in useless) for each in passes]
        chosen = [_choose(each, judge, step.part(0, 0.3).step(date, len(left))) for date, each in enumerate(left)]
        if done and only_holes and not any(chosen):
            break
        months = _months_seen(chosen, order)
        items = [item for date in chosen for month in months for view in date[month] for item in view.scenes.items]
        files |= downloader.fetch((item.values for item in items), step.part(0.3, 1))
        unread += [item for item in items if item.values not in files]
        require_most(unread, len(files) + len(unread), order.temperature, downloader)
        known = len(useless)
        useless.update(unread)
        for date, month in itertools.product(chosen, months):
            views = [judge.with_values(view, files) for view in date[month]]
            only_holes &= all(np.any(view.holes) and not view.clear.any() for view in views)
            useless.update(item for view in views if not view.clear.any() for item in view.scenes.items)
            date[month] = [view for view in views if view.clear.any()]
        if len(useless) == known:
            break
    if only_holes:
        raise UserError(_permanent_holes(1))
    for item in (*judge.unread, *unread):
        asset = next(each for each in (item.quality, item.values) if each and each in downloader.failures)
        message = tr("The scene {scene} is left out: {cause}.")
        progress.warn(message.format(scene=item.id, cause=downloader.cause(asset)))
    return [{month: date[month] for month in months if date[month]} for date in chosen], files


def _choose(passes: Sequence[Pass], judge: Judge, progress: Progress) -> Views:
    """Without scenes that are badly placed or striped, if the others turn out to be enough."""
    sound = keeping(passes, is_sound)
    views = judge.choose(sound, progress)
    clear = [view.clear_land for each in views.values() for view in each]
    if sound == list(passes) or (len(clear) >= ENOUGH_DATES and np.any(clear, 0).mean() >= ENOUGH_SEEN):
        return views
    return judge.choose(passes, progress.part(1, 1))


def _months_seen(chosen: Sequence[Mapping[int, Sequence[View]]], order: Order) -> Months:
    """Those that cover most of the area at every date."""
    months = set(order.months)
    for date, views in enumerate(chosen):
        seen = {month: np.any([view.clear_land for view in each], 0) for month, each in views.items()}
        least = min(MONTH_COVERS * np.any(list(seen.values()), 0).sum(), max(map(np.sum, seen.values()), default=0))
        months &= {month for month, cells in seen.items() if cells.sum() >= least}
        if not months:
            message = tr("{source} has no clear view of this area in {period}.")
            cause = message.format(source=order.temperature.title, period=order.period_text(date))
            raise UserError(f"{cause} {order.remedy}")
    return tuple(sorted(months))


def _write_mosaic(
    view: View, files: Mapping[Asset, CachedFile], source: DataSet, grid: Grid, folder: Path, tags: dict[str, str]
) -> Scene:
    """Each cell takes its raw number and its flags from the first scene that is clear there."""
    pairs = [(files[item.values], flags) for item, flags in zip(view.scenes.items, view.flags) if item.values in files]
    first, product = pairs[0][0], product_of(source)
    values = np.zeros((grid.height, grid.width), first.header.dtype)
    flags = np.full(values.shape, no_flags(source), "u2")
    for file, quality in pairs:
        own, own_flags = placed(file, grid, 0), placed(quality, grid, no_flags(source))
        better = (values == 0) & has_value(own, file) & is_clear(own_flags, source)
        values[better], flags[better] = own[better], own_flags[better]
    paths = [folder / f"{view.scenes.day}_{name}.tif" for name in (source.assets[0], source.quality)]
    for path, layer, nodata in zip(paths, (values, flags), (0, no_flags(source))):
        with create_raster(path, grid, [""], tags, dtype=layer.dtype.name, nodata=nodata) as raster:
            raster.write(layer[None])
    # Catalogues also state a scale of 1 for raw numbers, or the product's scale without its offset.
    usual = first.asset.scale in (None, product.scale) and not first.asset.offset
    raw = (first.asset.scale, first.asset.offset) == (1, 0) and values.dtype.kind != "f"
    scale, offset = (product.scale, product.offset) if usual or raw else (first.asset.scale, first.asset.offset)
    platforms = frozenset(filter(None, [view.scenes.items[0].satellite])) or frozenset(product.platforms)
    quality_layer = {source.quality: paths[1]}
    return Scene(paths[0], view.scenes.day, product, platforms, source.time_of_day, scale, offset, quality_layer)


def file_names(order: Order) -> dict[str, str]:
    return _FILES | (_EARLIER_FILES if len(order.dates) == 2 else {}) | (_ALBEDO_FILE if order.albedo else {})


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
        stale = [folder / name for key, name in (_FILES | _EARLIER_FILES | _ALBEDO_FILE).items() if key not in written]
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
        paths: A staged path for each key of `file_names`. ELEVATION stays unwritten if none can be had.
        catalogue: Where to search.
        progress: Takes progress and messages, and may cancel.
    """
    progress.info(tr("{size} Searching {catalogue}.").format(size=order.size_text, catalogue=catalogue.name))
    trim_cache(catalogue.cache)
    tiles, step = catalogue.search(order.cover, order.area.degrees, "", progress), progress.part(0.01, 0.17)
    try:
        order, fetched, land = _fetch_maps(tiles, order, paths, catalogue, step)
    except Outage:
        if (spare := catalogue.spare_tiles(order.cover, order.area.degrees)) is None or spare == tiles:
            raise
        order, fetched, land = _fetch_maps(spare, order, paths, catalogue, step)
    passes = find_passes(catalogue, order, progress.part(0.17, 0.25))
    downloader = Downloader(catalogue, order.area.grid)
    with tempfile.TemporaryDirectory(dir=Path(paths["TEMPERATURE"]).parent) as folder:
        scenes = fetch_scenes(passes, order, land, downloader, Path(folder), progress.part(0.25, 0.8))
        dates, months = [Selection(each) for each in scenes.dates], period_name(scenes.months)
        quiet = replace(progress, info=lambda text: None)  # it would name the mosaics
        if len(dates) == 2:
            change = paths["TEMPERATURE_CHANGE"]
            seasons.temperature_change(dates[0], dates[1], change, months, progress=quiet.part(0.8, 0.87))
            quiet = replace(quiet, warn=lambda text: None)  # the later date's warnings have been given
        seasons.seasonal_temperature(
            dates[-1], paths["TEMPERATURE"], months, progress=quiet.part(0.87, 0.9), hottest=order.hottest
        )
    for key in paths.keys() & {"TEMPERATURE", "TEMPERATURE_CHANGE"}:
        add_record(paths[key], scenes.fetched)
    fetched += scenes.fetched
    if order.albedo:
        fetched += write_albedo(paths["ALBEDO"], scenes.views, scenes.grid, downloader, progress.part(0.9, 0.96))
    step = progress.part(0.96 if order.albedo else 0.9, 1)
    fetched += _fetch_elevation(paths["ELEVATION"], order, scenes.grid, catalogue, step)
    write_record(paths["RECORD"], fetched)
    return fetched


def _fetch_maps(
    tiles: Sequence[Item], order: Order, paths: Mapping[str, str], catalogue: Catalogue, progress: Progress
) -> tuple[Order, list[Fetched], Land]:
    """Write each date's map. Returns the order without the years between two maps, their tiles, and the land."""
    maps = choose_maps(tiles, order, progress)
    order, downloader, fetched = outside_maps(order, maps, progress), Downloader(catalogue, order.area.grid), []
    for date, (key, items) in enumerate(zip(("MAP", "MAP_BEFORE"), reversed(maps))):
        rows, land = write_land_cover(paths[key], items, order, downloader, progress.step(date, len(maps)))
        fetched += rows
    return order, fetched, land


def _fetch_elevation(path: str, order: Order, grid: Grid, catalogue: Catalogue, progress: Progress) -> list[Fetched]:
    """From the catalogue, or else its open bucket. A run can do without it, so no failure ends one."""

    def write(tiles: Sequence[Item]) -> list[Fetched]:
        return write_elevation(path, tiles, grid, Downloader(catalogue, order.area.grid), progress)

    tiles: list[Item] = []
    try:
        tiles = catalogue.search(ELEVATION, order.area.degrees, "", progress)
        return write(tiles)
    except UnknownCollection:
        return write([])
    except UserError:
        spare = catalogue.spare_tiles(ELEVATION, order.area.degrees)
    if spare and spare != tiles:
        with suppress(UserError):
            return write(spare)
    progress.warn(tr("The elevation's service is down, so there is none. Run again later to get it."))
    return []
