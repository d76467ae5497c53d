"""Cover layers: each cell's class shares at one date, or their change between two."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import RasterWriter, create_raster, credit_tag, is_vector_file, open_raster, read_values
from ..rasters.georeference import CRS_TAG
from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from ..text import tr
from .codes import buildmap_advice
from .legend import EndMember, LandClass, Legend, default_colour, parse_role
from .roles import role_of

FORMAT_KEY = "LCTEMP_FORMAT"
FORMAT = 1
_YEAR_KEYS = ("BEFORE_YEAR", "AFTER_YEAR")


class Cover(NamedTuple):
    """Float32 maps of a window. Shares are parts of a cell's mapped land, and NaN where it has none."""

    shares: np.ndarray  # (row, column, class) at the only or the earlier date
    change: np.ndarray | None  # (row, column, class): the later shares minus the earlier
    mapped: np.ndarray  # (row, column): the mapped part of each cell, from 0 to 1


@dataclass(frozen=True)
class CoverLayer:
    """An open cover layer. Use it from one thread at a time."""

    dataset: gdal.Dataset
    legend: Legend
    grid: Grid
    two_dates: bool
    shown_band: int = 0  # if any: holds the index of the class to draw

    @property
    def years(self) -> list[int] | None:
        """Of the maps given as BEFORE and AFTER, if they told."""
        texts = [self.dataset.GetMetadataItem(key) or "" for key in _YEAR_KEYS]
        return list(map(int, texts)) if all(map(str.isdecimal, texts)) else None

    def read(self, window: Window | None = None) -> Cover:
        """The whole layer or a window, which may reach outside it."""
        window, count = window or self.grid.whole, len(self.legend)
        first = self._bands(0, count, window)
        mapped = np.nan_to_num(self._bands(count * (1 + self.two_dates), 1, window)[..., 0])
        return Cover(self._bands(count, count, window), first, mapped) if self.two_dates else Cover(first, None, mapped)

    def _bands(self, first: int, count: int, window: Window) -> np.ndarray:
        values = np.full((count, window.height, window.width), np.nan, "f4")
        inside = window.clipped(self.grid.whole)
        if not inside.empty:
            for index, plane in enumerate(values, first + 1):
                plane[inside.within(window).slices] = read_values(self.dataset.GetRasterBand(index), inside)
        return np.ascontiguousarray(np.moveaxis(values, 0, -1))


def is_cover_layer(dataset: gdal.Dataset) -> bool:
    ours = dataset.GetMetadataItem(FORMAT_KEY) and dataset.RasterCount
    return bool(ours and dataset.GetRasterBand(1).GetMetadataItem("ROLE"))


def open_cover(source: PathLike) -> CoverLayer:
    dataset = None if is_vector_file(os.fspath(source)) else open_raster(source)
    if dataset is None or not is_cover_layer(dataset):
        message = tr(
            "{source} is not a cover layer. Make one from your maps with lctemp:landcoverchange (two dates) "
            "or lctemp:landcovershares (one date). {advice}"
        )
        raise UserError(message.format(source=os.fspath(source), advice=buildmap_advice()))
    if dataset.GetMetadataItem(FORMAT_KEY) != str(FORMAT):
        message = tr("{source} is a cover layer of a newer format. Update the plugin to read it.")
        raise UserError(message.format(source=os.fspath(source)))
    tags = [dataset.GetRasterBand(index + 1).GetMetadata() for index in range(dataset.RasterCount)]
    shown_band = len(tags) if len(tags) > 1 and tags[-1].get("ROLE") == "shown" else 0
    tags = tags[:-1] if shown_band else tags
    two_dates = tags[0]["ROLE"] == "change"
    roles = _roles(two_dates)
    classes = tags[: (len(tags) - 1) // len(roles)]
    expected = [(role, band.get("CODES")) for role in roles for band in classes] + [("mapped", None)]
    listed = all(re.fullmatch(r"-?\d+(,-?\d+)*", band.get("CODES", "")) for band in classes)
    if not (classes and listed) or [(band.get("ROLE"), band.get("CODES")) for band in tags] != expected:
        message = tr("The cover layer {source} has lost or reordered some of its bands. Make it again from the maps.")
        raise UserError(message.format(source=os.fspath(source)))
    grid = Grid.of(dataset)
    grid = replace(grid, wkt=grid.wkt or dataset.GetMetadataItem(CRS_TAG) or "")
    return CoverLayer(dataset, Legend(tuple(map(_land_class, classes))), grid, two_dates, shown_band)


def _roles(two_dates: bool) -> tuple[str, ...]:
    return ("change", "before") if two_dates else ("share",)


def _land_class(tags: Mapping[str, str]) -> LandClass:
    codes = tuple(sorted(map(int, tags["CODES"].split(","))))
    colour = tags.get("COLOUR", "")
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
        colour = default_colour(codes[0])
    try:
        end_member = EndMember.from_json(json.loads(tags.get("END_MEMBER", "null")))
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(tr("A cover layer's metadata is damaged. Make it again from the maps.")) from error
    role = parse_role(tags.get("CLASS_ROLE", "")) or ""
    return LandClass(tags.get("NAME") or str(codes[0]), codes, colour, role, end_member)


def _class_tags(entry: LandClass) -> dict[str, str]:
    tags = {"NAME": entry.name, "COLOUR": entry.colour, "CODES": ",".join(map(str, entry.codes))}
    tags |= {"CLASS_ROLE": role} if (role := role_of(entry)) else {}
    return tags | ({"END_MEMBER": json.dumps(asdict(entry.end_member))} if entry.end_member else {})


class CoverWriter(NamedTuple):
    raster: RasterWriter

    def write(self, cover: Cover, row: int = 0, column: int = 0, shown: np.ndarray | None = None) -> None:
        """Write a window with its corner at `row`, `column`. Cells without shares are nodata in every band."""
        mapped = np.where(np.isnan(cover.shares[..., 0]), np.nan, cover.mapped)[..., None]
        drawn = None if shown is None else np.where(np.isnan(mapped), np.nan, shown[..., None])
        band = 0
        for values in cover.change, cover.shares, mapped, drawn:
            if values is not None:
                self.raster.write(np.moveaxis(values, -1, 0), row, column, band)
                band += values.shape[-1]


@contextmanager
def create_cover(
    path: PathLike,
    grid: Grid,
    legend: Legend,
    two_dates: bool,
    years: tuple[int, int] | None = None,
    credits: Iterable[str] = (),
    with_shown: bool = False,
) -> Iterator[CoverWriter]:
    """A new cover layer. Give it a staged path (see `outputs`). `with_shown` adds a band of the class to draw."""
    titles = {"change": tr("{name}: change"), "before": tr("{name}: share before"), "share": tr("{name}: share")}
    bands = [(role, land_class) for role in _roles(two_dates) for land_class in legend.classes]
    descriptions = [titles[role].format(name=land_class.name) for role, land_class in bands] + [tr("Mapped part")]
    tags = [{"ROLE": role, **_class_tags(entry)} for role, entry in bands]
    tags.append({"ROLE": "mapped"})
    if with_shown:
        descriptions.append(tr("Main class"))
        tags.append({"ROLE": "shown"})
    metadata = {FORMAT_KEY: str(FORMAT), CRS_TAG: grid.wkt, **dict(zip(_YEAR_KEYS, map(str, years or ())))}
    with create_raster(path, grid, descriptions, metadata | credit_tag(credits), tags) as raster:
        yield CoverWriter(raster)


def cover_on(layer: CoverLayer, grid: Grid, progress: Progress = SILENT) -> Cover:
    """A cover layer averaged onto any grid, each cell counting by its mapped land."""
    if (window := layer.grid.aligned_window(grid)) is not None:
        return layer.read(window)

    def read(window: Window) -> np.ndarray:
        cover = layer.read(window)
        parts = [part * cover.mapped[..., None] for part in (cover.shares, cover.change) if part is not None]
        return np.moveaxis(np.nan_to_num(np.concatenate([*parts, cover.mapped[..., None]], axis=-1)), -1, 0)

    values = np.moveaxis(average_onto(read, layer.grid, grid, outside=0, progress=progress), 0, -1)
    mapped, classes = np.nan_to_num(values[..., -1]), len(layer.legend)
    values = values[..., :-1] / np.where(mapped > 0, mapped, np.nan)[..., None]
    return Cover(values[..., :classes], values[..., classes:] if layer.two_dates else None, mapped)
