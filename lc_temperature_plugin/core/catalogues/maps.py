"""Land cover and elevation, mosaicked from their tiles, and the record of what any layer is made of."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ..cover.legend import default_colour
from ..cover.legend_files import builtin_legend
from ..cover.naming import labels_of
from ..cover.roles import has_role
from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import CREDIT_TAG, SURFACE_MODEL_TAG, create_raster, gdal_errors
from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from ..text import tr
from .data_sets import ELEVATION, DataSet
from .download import CachedFile, Downloader, main_grid, placed
from .items import Item
from .network import without_secrets
from .order import Order

_SCENES_TAG = "SCENES"
OLD_MAP = 5  # years between a map and its temperatures, in which towns visibly grow
COVERED = 0.97  # of the area: less is worth a warning
MOST_UNSHOWN = 0.05  # of the change between two maps, that the temperatures may lack
_TILE, _LAND_BITS = 2048, 9  # the latter keeps `Land` to 512 cells along a side


class Fetched(NamedTuple):
    """One scene or tile that a layer is made of."""

    data_set: str
    id: str
    date: str
    clear_percent: int | None  # of the area
    address: str
    licence: str
    credit: str

    @classmethod
    def of(cls, data_set: DataSet, item: Item, clear: float | None = None) -> Fetched:
        return cls(
            data_set.title,
            item.id,
            item.start.date().isoformat(),
            None if clear is None else round(100 * clear),
            without_secrets(item.values.address),
            data_set.licence,
            data_set.credit.format(year=item.start.year),
        )


def tags_of(fetched: Iterable[Fetched]) -> dict[str, str]:
    """A layer's metadata."""
    rows = list(fetched)
    credits = dict.fromkeys(f"{row.credit} ({row.licence})" for row in rows)
    return {CREDIT_TAG: "\n".join(credits), _SCENES_TAG: ", ".join(row.id for row in rows)}


def write_record(path: PathLike, fetched: Iterable[Fetched]) -> None:
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([Fetched._fields, *fetched])


def add_record(layer: str, fetched: Iterable[Fetched]) -> None:
    with gdal_errors(tr("The output cannot be written. Check the free space.")):
        dataset = gdal.Open(layer, gdal.GA_Update)
        dataset.SetMetadata(dataset.GetMetadata() | tags_of(fetched))
        dataset.FlushCache()


def choose_maps(items: Sequence[Item], order: Order, progress: Progress) -> list[list[Item]]:
    """For each date, the tiles of the year that is nearest to the middle of its temperatures."""
    title, years, chosen = order.cover.title, sorted({item.start.year for item in items}, reverse=True), []
    if not years:
        message = tr("The catalogue has no {source} map of this area. Check EXTENT, or choose another COVER_SOURCE.")
        raise UserError(message.format(source=title))
    for date in range(len(order.dates)):
        middle = mean(order.years(date))
        # Of two that are as near, one that is not taken, and that leaves no temperatures between the maps.
        chosen.append(min(years[::-1] if date else years, key=lambda year: (abs(year - middle), year in chosen)))
        if abs(chosen[-1] - middle) > OLD_MAP:
            message = tr(
                "The nearest {source} map is of {year}, but the temperatures are of {period}. Land that has changed "
                "since makes effects too small. Choose nearer YEARS, or another COVER_SOURCE."
            )
            progress.warn(message.format(source=title, year=chosen[-1], period=order.period_text(date)))
    if len(set(chosen)) < len(chosen):
        message = tr(
            "{source} has maps of {first} to {last}, and both dates are nearest to {year}. Choose other years."
        )
        raise UserError(message.format(source=title, first=years[-1], last=years[0], year=chosen[0]))
    return [[item for item in items if item.start.year == year] for year in chosen]


def outside_maps(order: Order, maps: Sequence[Sequence[Item]], progress: Progress) -> Order:
    """Without the years between two maps, whose temperatures show only a part of the change between them."""
    if len(maps) < 2:
        return order
    first, last = (each[0].start.year for each in maps)
    inside = mean(max(year - first, 0) for year in order.years(0)) + mean(
        max(last - year, 0) for year in order.years(1)
    )
    if inside <= MOST_UNSHOWN * (last - first):
        return order
    earlier, later = order.dates
    dates = (
        frozenset(each for each in earlier if each[0] <= first),
        frozenset(each for each in later if each[0] >= last),
    )
    names = {"source": order.cover.title, "first": first, "last": last}
    if not all(dates):
        message = tr(
            "The nearest {source} maps are of {first} and {last}. BEFORE_YEARS must include {first} or an earlier "
            "year, and YEARS {last} or a later one."
        )
        raise UserError(message.format(**names))
    message = tr(
        "Temperatures from between the maps of {first} and {last} are left out: they show a part of the change."
    )
    progress.info(message.format(**names))
    return replace(order, dates=dates)


class Land(NamedTuple):
    """A map in coarse cells."""

    dry: np.ndarray  # (row, column): 1 where it is mapped and no open water
    grid: Grid


def write_land_cover(
    path: PathLike, items: Sequence[Item], order: Order, downloader: Downloader, progress: Progress
) -> tuple[list[Fetched], Land]:
    """A map of codes, which carries its classes' names and colours."""
    source, year = order.cover, items[0].start.year
    files = downloader.fetch((item.values for item in items), progress.part(0, 0.7))
    for item in items:
        if item.values not in files and not (_is_sea(item, downloader) and files):
            message = tr("The {source} tile {tile} cannot be read: {cause}. Choose another COVER_SOURCE or CATALOGUE.")
            raise UserError(
                message.format(source=source.title, tile=item.id, cause=downloader.why_missing(item.values))
            )
    fetched = [
        Fetched.of(source, item) for item in items if item.values in files and not files[item.values].window.empty
    ]
    table, grid = builtin_legend(source.legend), main_grid(list(files.values()), order.area)
    labels, counts = labels_of(table.legend), np.zeros(256, "i8")
    kept = np.where(np.isin(np.arange(256), list(table.no_data)), 0, np.arange(256)).astype("u1")
    tiles, writing = list(grid.whole.tiles(_TILE, _TILE)), progress.part(0.7, 1)
    step = min(2 ** max(max(grid.height, grid.width).bit_length() - _LAND_BITS, 0), _TILE)
    coarse = grid.coarsened(step)
    sample = np.zeros((coarse.height, coarse.width), "u1")
    tags = {**tags_of(fetched), "year": str(year)}
    with create_raster(path, grid, [f"{source.title} {year}"], tags, dtype="u1", nodata=0) as raster:
        raster.dataset.GetRasterBand(1).SetColorTable(_palette(labels))
        for done, tile in enumerate(tiles):
            writing.update(done / len(tiles))
            codes = np.zeros(tile[2:], "u1")
            for file in files.values():
                np.copyto(codes, kept[placed(file, grid.part(tile), 0).astype("u1", copy=False)], where=codes == 0)
            picked = codes[::step, ::step]
            sample[Window(tile.row // step, tile.column // step, *picked.shape).slices] = picked
            counts += np.bincount(codes.ravel(), minlength=256)
            raster.write(codes[None], tile.row, tile.column)
        present = (np.flatnonzero(counts[1:]) + 1).tolist()
        classes = [[code, *labels.get(code, (str(code), default_colour(code)))] for code in present]
        raster.dataset.SetMetadataItem("CLASSES", json.dumps(classes))
        raster.dataset.SetMetadataItem("legend", "\n".join(f"{code} {name}" for code, (name, _) in labels.items()))
    _report_coverage(counts[1:].sum() * np.prod(grid.cell_size) / 1e6 / order.area.km2, source.title, progress)
    progress.info(tr("Land cover: {source} of {year}.").format(source=source.title, year=year))
    water = [
        code for each, wet in zip(table.legend.classes, has_role(table.legend, "water")) if wet for code in each.codes
    ]
    return fetched, Land((~np.isin(sample, [0, *water])).astype("u1"), coarse)


def _is_sea(item: Item, downloader: Downloader) -> bool:
    """Of a tile that could not be read. Amazon's storage answers 403 or 404 for a file that does not exist."""
    return not item.listed and downloader.failures[item.values].status in (403, 404)


def _palette(labels: dict[int, tuple[str, str]]) -> gdal.ColorTable:
    palette = gdal.ColorTable()
    for code, (_, colour) in labels.items():
        palette.SetColorEntry(code, tuple(bytes.fromhex(colour[1:])))
    return palette


def _report_coverage(part: float, source: str, progress: Progress) -> None:
    if not part:
        message = tr("{source} maps no land in this area. Check EXTENT, or choose another COVER_SOURCE.")
        raise UserError(message.format(source=source))
    if part < COVERED:
        message = tr("{source} covers {part:.0%} of the area. The rest, such as open sea, is nodata.")
        progress.warn(message.format(source=source, part=part))


def write_elevation(
    path: PathLike, items: Sequence[Item], grid: Grid, downloader: Downloader, progress: Progress
) -> list[Fetched]:
    """The mean height in each cell of `grid`. Without any tile, nothing is written."""
    # A few pixels to a cell give its mean.
    files = downloader.fetch((item.values for item in items), progress.part(0, 0.8), min(grid.cell_size) / 2)
    heights, fetched = np.full((grid.height, grid.width), np.nan, "f4"), []
    for item in items:
        if item.values not in files:
            if not _is_sea(item, downloader):
                message = tr("The elevation tile {tile} is left out: {cause}.")
                progress.warn(message.format(tile=item.id, cause=downloader.why_missing(item.values)))
        elif not (file := files[item.values]).window.empty:
            source = file.grid.part(file.window)
            window = grid.covering(source)
            means = average_onto(partial(_heights, file), source, grid.part(window), progress=progress)[0]
            np.copyto(heights[window.slices], means, where=np.isnan(heights[window.slices]))
            fetched.append(Fetched.of(ELEVATION, item))
    if not fetched:
        progress.warn(tr("The catalogue has no elevation for this area."))
        return []
    with create_raster(
        path, grid, [tr("Elevation")], {**tags_of(fetched), SURFACE_MODEL_TAG: "yes"}, unit="m"
    ) as raster:
        raster.write(heights[None])
    return fetched


def _heights(file: CachedFile, window: Window) -> np.ndarray:
    stored = file.read(window._replace(row=window.row + file.window.row, column=window.column + file.window.column))
    return np.where(stored == file.header.nodata, np.float32(np.nan), stored)[None]
