"""From chosen passes to scenes that "Seasonal temperature" averages."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..climate.periods import Months, period_name
from ..climate.scene import Scene
from ..errors import UserError
from ..progress import Progress
from ..rasters.access import create_raster
from ..rasters.grid import Grid
from ..text import tr
from .data_sets import DataSet
from .download import CachedFile, Downloader, main_grid, placed
from .maps import Land
from .order import Order
from .record import Fetched, tags_of
from .selection import (
    Judge,
    Pass,
    View,
    has_value,
    is_clear,
    is_sound,
    keeping,
    no_flags,
    product_of,
    require_most,
    satellite_of,
)
from .stac import Asset, Item

MONTH_COVERS = 0.7  # of what is seen in any month. A month that covers less would leave the rest without a mean.
ENOUGH_DATES, ENOUGH_SEEN = 6, 0.9  # clear ones of sound scenes, and the part of the land that they show
ROUNDS = 3  # of choosing scenes, and finding some of them broken
Views = dict[int, list[View]]  # by month


class Scenes(NamedTuple):
    dates: list[list[Scene]]  # for each of the order's dates
    months: Months
    grid: Grid
    fetched: list[Fetched]


def fetch_scenes(
    passes: Sequence[Sequence[Pass]], order: Order, land: Land, downloader: Downloader, folder: Path, progress: Progress
) -> Scenes:
    """Write one mosaic for each clear pass into `folder`, all on one grid."""
    source, judge = order.temperature, Judge(order, land, downloader)
    chosen, files = _fetch_views(passes, order, judge, downloader, progress.part(0, 0.9))
    months, grid = _months_seen(chosen, order), main_grid(list(files.values()), order.area)
    views = [sorted((view for month in months for view in date[month]), key=lambda v: v.scenes.day) for date in chosen]
    scenes = Scenes([[] for _ in views], months, grid, [])
    for date, each in enumerate(views):
        for done, view in enumerate(each):
            progress.part(0.9, 1).step(date, len(views)).update(done / len(each))
            rows = [Fetched.of(source, item, view.clear.mean()) for item in view.scenes.items if item.values in files]
            scenes.fetched.extend(rows)
            scenes.dates[date].append(_write_mosaic(view, files, source, grid, folder, tags_of(rows)))
        message = tr("Temperature: {source}. Clear dates: {used} of {found} in {period}.")
        period = order.period_text(date)
        progress.info(message.format(used=len(each), source=source.title, found=len(passes[date]), period=period))
        _report_gaps(each, progress)
    if months != order.months:
        message = tr("{lacking} had too few clear scenes, so the temperatures are those of {months}.")
        progress.warn(message.format(lacking=period_name({*order.months} - {*months}), months=period_name(months)))
    return scenes


def _fetch_views(
    passes: Sequence[Sequence[Pass]], order: Order, judge: Judge, downloader: Downloader, progress: Progress
) -> tuple[list[Views], dict[Asset, CachedFile]]:
    """Each date's views, and their temperatures. Others take the place of scenes that are broken or empty."""
    files: dict[Asset, CachedFile] = {}
    unread: list[Item] = []
    useless: set[Item] = set()
    for done in range(ROUNDS):
        step, left = (
            progress.part(1, 1) if done else progress,
            [keeping(each, lambda it: it not in useless) for each in passes],
        )
        chosen = [_choose(each, judge, step.part(0, 0.3).step(date, len(left))) for date, each in enumerate(left)]
        months = _months_seen(chosen, order)
        items = [item for date in chosen for month in months for view in date[month] for item in view.scenes.items]
        files |= downloader.fetch((item.values for item in items), step.part(0.3, 1))
        unread += [item for item in items if item.values not in files]
        require_most(unread, len(files) + len(unread), order.temperature, downloader)
        known = len(useless)
        useless.update(unread)
        for date, month in itertools.product(chosen, months):
            views = [judge.with_values(view, files) for view in date[month]]
            useless.update(item for view in views if not view.clear.any() for item in view.scenes.items)
            date[month] = [view for view in views if view.clear.any()]
        if len(useless) == known:
            break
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
            message = tr(
                "{source} has no clear view of this area in {period}. Choose more YEARS or MONTHS, or another "
                "TEMPERATURE_SOURCE."
            )
            raise UserError(message.format(source=order.temperature.title, period=order.period_text(date)))
    return tuple(sorted(months))


def _report_gaps(views: Sequence[View], progress: Progress) -> None:
    unseen = 1 - np.any([view.clear_land for view in views], 0).mean()
    if unseen > 0.03:
        message = tr("{part:.0%} of the land has no temperature: it was never clear, or the scenes have none there.")
        progress.warn(message.format(part=unseen))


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
    platforms = frozenset(filter(None, [satellite_of(view.scenes.items[0])])) or frozenset(product.platforms)
    quality_layer = {source.quality: paths[1]}
    return Scene(paths[0], view.scenes.day, product, platforms, source.time_of_day, scale, offset, quality_layer)
