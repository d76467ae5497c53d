"""The classes and percent rasters of a built map, and laying its inputs over each other in one tile."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import credits_in
from ...rasters.georeference import Raster, open_georeferenced
from ...rasters.grid import Grid, Window
from ...rasters.resample import average_onto
from ...rasters.zero_margin import refuse_zero_margin
from ...text import tr
from ..codes import FILL_CODES, NAMED_CODES, PERCENT_FILLS, PERCENT_UNITS
from ..cover_map import Mask, alpha_band, mosaic_tiles, sample_windows
from ..layer import Cover, open_cover
from ..legend import MAX_CLASSES, LandClass, Legend, builtin_legend, name_key, parse_code
from ..matching import by_colours, is_building, is_canopy, is_sealing, kinds_of, plain
from ..naming import ClassLabels, file_labels, labels_of, merged, named_no_data
from .polygons import PolygonTiles

_OVERSHOOT = 0.05  # of the whole: what cubic resampling or a regression leaves beyond the range
_LEAST_FILLED = 0.005  # of the pixels: so many of one or two values over 100 are no overshoot
_HUGE = 1e9  # fill values of floats, such as -3.4e38
_READ_SIDE = 2048
REST_COLOUR = "#e4dcc8"
TILE_SIDE = 256  # the output's own blocks
_WHOLE_PERCENT = 0.0051  # what rounding to whole percentages can leave over
_TINY = 1e-5  # of a pixel: less is rounding
_REST_WEIGHT = 1 / 3  # the rest is drawn only where no class has a third of its share


@dataclass(frozen=True)
class PercentLayer:
    """Holds no open file, so that any thread can read it."""

    name: str  # of its class
    source: PathLike
    grid: Grid
    files: tuple[str, ...]
    credits: tuple[str, ...]
    mask: Mask
    fills: tuple[int, ...]
    whole: float = 100  # the value of a pixel that is fully covered

    def values(self, raster: Raster, window: Window) -> np.ndarray:
        """With NaN in the gaps."""
        band = raster.dataset.GetRasterBand(1)
        values, hidden = raster.read_values(band, window), self.mask.read(raster, band, window)
        odd = (values < 0) | (values > 100)
        values[odd] = np.where(np.isin(values[odd], self.fills) | (np.abs(values[odd]) > _HUGE), np.nan, values[odd])
        return values if hidden is None else np.where(hidden, np.float32(np.nan), values)

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The class's share of the part of each pixel that has values, and that part."""
        raster = open_georeferenced(self.source)

        def read(window: Window) -> np.ndarray:
            shares = (self.values(raster, window) / np.float32(self.whole)).clip(0, 1)
            return np.stack([np.nan_to_num(shares), np.isfinite(shares)])

        amount, known = np.nan_to_num(average_onto(read, self.grid, grid, outside=0))
        return np.minimum(amount / np.maximum(known, 1e-9), 1), known


def open_percent(source: PathLike, name: str, no_data: Collection[int]) -> PercentLayer:
    raster = open_georeferenced(source)
    dataset, alpha = raster.dataset, alpha_band(raster, sample_windows(raster.grid.whole))
    band = dataset.GetRasterBand(1)
    if dataset.RasterCount - bool(alpha) > 1:
        message = tr(
            'The percent layer "{name}" has {count} bands. Save the one that you mean with Raster > Conversion > '
            "Rearrange Bands, and give that."
        )
        raise UserError(message.format(name=name, count=dataset.RasterCount))
    if by_colours(file_labels(raster, band)):
        message = tr('The percent layer "{name}" has the colours of a map of land-cover classes. Give it as INPUT.')
        raise UserError(message.format(name=name))
    mask, credits = Mask(alpha, mosaic_tiles(band), raster.no_data), credits_in([dataset.GetMetadata()])
    fills = (*PERCENT_FILLS, *no_data)
    return PercentLayer(name, source, raster.grid, tuple(raster.files), tuple(credits), mask, fills)


def with_scale(layer: PercentLayer, area: Grid, progress: Progress) -> PercentLayer:
    """The layer, once all its values in `area`, and samples of the others, show whether 1 or 100 is the whole."""
    raster, low, high, gaps = open_georeferenced(layer.source), np.inf, -np.inf, False
    refuse_zero_margin(raster, area, tr('The percent layer "{name}"').format(name=layer.name))
    windows = [*layer.grid.covering(area).tiles(_READ_SIDE, _READ_SIDE), *sample_windows(layer.grid.whole)]
    least_over, over, seen = np.inf, 0, 0  # of the values over 100
    for window in progress.each(windows):
        values = layer.values(raster, window)
        low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
        beyond = values[values > 100]
        least_over, over, seen = beyond.min(initial=least_over), over + beyond.size, seen + values.size
        gaps = gaps or bool(np.isnan(values).any())
        raster.dataset.FlushCache()  # or GDAL keeps every block in memory
    if gaps and raster.dataset.GetRasterBand(1).GetNoDataValue() == 0:
        message = tr(
            'The percent layer "{name}" has 0 as its nodata value, so land with 0% cannot be told from a gap. If 0 '
            "means 0%, untick the layer's nodata value under Properties > Transparency, or assign it the nodata "
            "value 255 with Raster > Conversion > Translate."
        )
        raise UserError(message.format(name=layer.name))
    if low > high:
        message = tr('The percent layer "{name}" has no values in this area. Check its nodata value and its CRS.')
        raise UserError(message.format(name=layer.name))
    in_percent = raster.dataset.GetRasterBand(1).GetUnitType().lower() in PERCENT_UNITS
    whole = 100 if in_percent or high > 1 + _OVERSHOOT or high == 0 else 1
    filled = high - least_over in (0, 1) and high % 1 == 0 and over > _LEAST_FILLED * seen
    if low < -_OVERSHOOT * whole or high > (1 + _OVERSHOOT) * whole or filled:
        message = tr(
            'The percent layer "{name}" has values from {low:g} to {high:g}, and must run from 0 to 100 or from 0 to '
            "1. Put fill values in NO_DATA, or rescale it with the raster calculator."
        )
        raise UserError(message.format(name=layer.name, low=low, high=high))
    if whole == 1:
        progress.info(tr('"{name}" has no value above 1, so 1 is taken as 100%.').format(name=layer.name))
    return replace(layer, whole=whole)


class PercentClass(NamedTuple):
    layer: int  # among the percent layers
    land_class: int
    parts: tuple[int, ...]  # classes that stay, and count towards its percent: buildings in imperviousness


class Classes:
    """Gathers the classes input by input. Each method answers with codes; `legend` then gives their order."""

    def __init__(self, known: ClassLabels, progress: Progress) -> None:
        """`known` are the codes of the legend or the class raster, also those that do not occur at this date."""
        self._labels, self._progress = dict(known), progress
        self._replaced: dict[int, int] = {}  # the codes of polygons' names that gave way to a percent layer
        self.used: set[int] = set()

    def _name(self, code: int) -> str:
        return self._labels[code][0] or str(code)

    def _namesake(self, name: str) -> int | None:
        """Against a legend's names, accents and punctuation do not count either."""
        if named_no_data({0: (name, "")}):
            raise UserError(tr('A class named "{name}" would count as a gap. Choose another name.').format(name=name))
        codes = sorted(self._labels)
        same = [code for code in codes if name_key(self._name(code)) == name_key(name)]
        alike = [code for code in codes if code not in NAMED_CODES and plain(self._name(code)) == plain(name)]
        return next(iter(same + alike), None)

    def code_of(self, text: str, colour: str = "") -> int:
        """The class with this name or code, which is new if there is none."""
        code = parse_code(text)
        if code is None:
            code = self._namesake(text)
        if code is None:
            code = NAMED_CODES[zlib.crc32(name_key(text).encode()) % len(NAMED_CODES)]
            while code in self._labels:
                code += 1
            self._labels[code] = text, colour
        if abs(code) >= 2**31 - 1:
            raise UserError(tr("{code} is too large for a class's code. Give the class a name.").format(code=code))
        self._labels.setdefault(code, ("", ""))
        self.used.add(code)
        return code

    def polygon_codes(self, values: Collection[str], no_data: Collection[int], strict: bool) -> dict[str, int]:
        """By value of the class field, without those that are no land cover. If `strict`, a number must be known."""
        decimals = (each for each in values if re.fullmatch(r"[+-]?\d*[.,]\d+", each))
        if fraction := next((each for each in decimals if parse_code(each) is None), ""):
            message = tr("CLASS_FIELD holds numbers such as {value}, which are no classes. Choose the class's field.")
            raise UserError(message.format(value=fraction))
        no_data = FILL_CODES.difference(self._labels).union(no_data)
        numbers = {code for code in map(parse_code, values) if code is not None} - set(no_data)
        atlas = builtin_legend("urban_atlas")
        unknown = {code for code in numbers if not self._labels.get(code, ("", ""))[0]}
        if unknown and unknown <= atlas.no_data.union(atlas.legend.by_code):
            self._progress.info(tr("The codes in CLASS_FIELD are those of the Urban Atlas, and take its names."))
            self._labels = merged(self._labels, labels_of(atlas.legend))
            no_data = atlas.no_data.union(no_data)
        elif unknown and strict:
            message = tr(
                "CLASS_FIELD has codes that are missing from the legend: {codes}. Add them to LEGEND_FILE, list them "
                "in NO_DATA, or choose a field of names."
            )
            raise UserError(message.format(codes=", ".join(map(str, sorted(unknown)[:25]))))
        elif not strict and (shared := sorted(numbers & self._labels.keys() & self.used)):
            message = tr(
                "These codes of POLYGONS are taken to be the same classes as in INPUT: {codes}. If they are not, "
                "choose a field of names."
            )
            self._progress.warn(message.format(codes=", ".join(map(str, shared))))
        kept = [value for value in sorted(values) if value and not named_no_data({0: (value, "")})]
        return {value: self.code_of(value) for value in kept if parse_code(value) not in no_data}

    def percent_codes(self, names: Sequence[str], evident: Mapping[int, str]) -> list[int]:
        """Canopy measures all trees and imperviousness all sealed land, so each takes over the classes of its kind."""
        earlier = set(self.used)
        codes = [self.code_of(name) for name in names]
        kinds = [self._measured_kind(code, evident) for code in codes]
        for code, kind in zip(codes, kinds):
            name = self._name(code)
            if [self._name(each) for each in codes].count(name) > 1:
                message = tr('PERCENT_NAMES has "{name}" twice. Join tiles with Build Virtual Raster, or rename one.')
                raise UserError(message.format(name=name))
            alike = (not kinds_of(name) or kinds_of(name) & kinds_of(self._name(each)) for each in earlier)
            if not kind and code not in earlier and any(alike):
                message = tr(
                    'No class gives way to the percent layer "{name}". If one is the same kind of land, it is counted '
                    "twice: put that class's name in PERCENT_NAMES."
                )
                self._progress.warn(message.format(name=name))
            if not kind or kinds.count(kind) > 1:
                continue
            others = {
                each: self._labels[each][0] or evident.get(each, "") for each in self._labels if each not in codes
            }
            taken = [each for each, other in others.items() if kinds_of(other) == {kind} and not is_building(other)]
            if listed := dict.fromkeys(others[each] for each in sorted(earlier.intersection(taken))):
                message = tr('The percent layer "{name}" takes the place of: {classes}.')
                self._progress.info(message.format(name=name, classes="; ".join(listed)))
            elif code not in earlier and any(not others.get(each, "named") for each in earlier):
                message = tr(
                    'The classes under "{name}" have no names, so none gives way to it. If one is the same kind of '
                    "land, it is counted twice: set LEGEND or LEGEND_FILE, or put its code in PERCENT_NAMES."
                )
                self._progress.warn(message.format(name=name))
            self._labels.update({each: (name, self._labels[each][1]) for each in taken})
            self._replaced.update({each: code for each in taken if each in NAMED_CODES})
        return codes

    def _measured_kind(self, code: int, evident: Mapping[int, str]) -> str:
        name = self._labels[code][0] or evident.get(code, "")
        return "forest" if is_canopy(name) else "built" if is_sealing(name) else ""

    def indices(self) -> dict[int, int]:
        """Each code's class in `legend`."""
        index = self.legend().by_code
        return {**index, **{old: index[new] for old, new in self._replaced.items()}}

    def legend(self) -> Legend:
        labels = {code: label for code, label in self._labels.items() if code not in self._replaced}
        whole = Legend.of((code, name or str(code), colour) for code, (name, colour) in labels.items())
        used: list[LandClass] = [each for each in whole.classes if self.used.intersection(each.codes)]
        if len(used) > MAX_CLASSES:
            message = tr(
                "There are {count} classes, and the limit is {limit}. Choose a CLASS_FIELD with broader classes, or "
                "group codes by name in a LEGEND_FILE."
            )
            raise UserError(message.format(count=len(used), limit=MAX_CLASSES))
        return Legend(tuple(used))


def from_the_top(codes: Sequence[int], legend: Legend) -> list[PercentClass]:
    """The percent layers' classes: trees first, and then as they were given."""
    indices = [legend.by_code[code] for code in codes]
    buildings = tuple(index for index, name in enumerate(legend.names) if is_building(name) and index not in indices)
    classes = [
        PercentClass(layer, index, buildings if is_sealing(legend.names[index]) else ())
        for layer, index in enumerate(indices)
    ]
    return sorted(classes, key=lambda each: "forest" not in kinds_of(legend.names[each.land_class]))


@dataclass(frozen=True)
class Layers:
    """From the bottom up. Classes are indices into the new legend."""

    grid: Grid  # the map's, with each pixel divided
    split: int  # into so many parts along each side
    count: int  # of classes
    rest: int | None
    rest_is_ground: bool  # whether the land that nothing else covers is of the class `rest`, and no gap
    base: str  # a cover layer on `grid`, or empty
    base_classes: list[int]
    polygons: PolygonTiles | None
    polygon_classes: np.ndarray  # by value of the class field; `count` for none
    percent_layers: list[PercentLayer]
    percent_classes: list[PercentClass]


def composite(layers: Layers, window: Window) -> tuple[Cover, np.ndarray]:
    """A tile of the map, and the index (row, column) of the class to draw."""
    shares = _parts(layers, window) if layers.split == 1 else _averaged_parts(layers, window)
    mapped = shares.sum(0)
    shares /= np.maximum(mapped, _TINY)
    shown, largest = np.zeros(mapped.shape, "f4"), np.zeros(mapped.shape, "f4")
    for index, plane in enumerate(shares):
        weighted = plane * _REST_WEIGHT if index == layers.rest else plane
        np.copyto(shown, index, where=weighted > largest)
        np.maximum(largest, weighted, out=largest)
    shares[:, mapped < _TINY] = np.nan
    mapped[mapped > 1 - _TINY] = 1
    return Cover(np.moveaxis(shares, 0, -1), None, mapped), shown


def _averaged_parts(layers: Layers, window: Window) -> np.ndarray:
    sums, split = np.zeros((layers.count, window.height, window.width), "f4"), layers.split
    divided = Window(*(split * each for each in window))
    for tile in divided.tiles(TILE_SIDE, TILE_SIDE):
        parts, pixels = _parts(layers, tile), []
        for axis, span in enumerate(tile.within(divided).slices, 1):
            pixel = np.arange(span.start, span.stop) // split
            parts = np.add.reduceat(parts, np.flatnonzero(np.diff(pixel, prepend=-1)), axis)
            pixels.append(slice(pixel[0], pixel[-1] + 1))
        sums[:, pixels[0], pixels[1]] += parts
    return sums / np.float32(split**2)


def _parts(layers: Layers, window: Window) -> np.ndarray:
    """(class, row, column) on the layers' grid. A pixel's values add up to its mapped part."""
    parts = _ground(layers, window)
    if not layers.percent_classes:
        return parts
    mapped = parts.sum(0)
    shares, known = _under_percents(layers, parts / np.maximum(mapped, _TINY), window)
    return shares * np.minimum(mapped, known)


def _ground(layers: Layers, window: Window) -> np.ndarray:
    """(class, row, column): the part of each pixel that the polygons and the class raster give each class."""
    if layers.polygons:
        drawn = layers.polygons.shares(window, layers.polygon_classes, layers.count)
    else:
        drawn = np.zeros((layers.count + 1, window.height, window.width), "f4")
    shares, unknown = drawn[:-1], drawn[-1]
    free = _remainder(1 - shares.sum(0))
    if layers.base:
        cover = open_cover(layers.base).read(window)
        for band, index in enumerate(layers.base_classes):
            shares[index] += np.nan_to_num(cover.shares[..., band]) * cover.mapped * free
    elif layers.rest_is_ground:
        shares[layers.rest] += _remainder(free - unknown)
    return shares


def _remainder(values: np.ndarray) -> np.ndarray:
    return values * (values > _TINY)


def _under_percents(layers: Layers, below: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Each percent layer sets its class's share, as far as there is room. Also returns the part that all map."""
    shares, free, known = np.zeros_like(below), np.ones_like(below[0]), np.ones_like(below[0])
    for layer, index, parts in layers.percent_classes:
        percent, valid = layers.percent_layers[layer].on(layers.grid.part(window))
        kept = below[list(parts)] * free
        shares[list(parts)] += kept
        free = _remainder(free - kept.sum(0))
        shares[index] = (percent - kept.sum(0)).clip(0, free)
        below[[index, *parts]] = 0
        free, known = _remainder(free - shares[index]), np.minimum(known, valid)
    # The other classes shrink in proportion. They never grow: nothing says what lies between a forest's crowns.
    others = below.sum(0)
    if layers.rest is not None:
        spare = (free - others) * ((free - others > _WHOLE_PERCENT) | (others < _TINY))
        shares[layers.rest] += _remainder(spare)
        free = free - spare
    shares += below * (free / np.maximum(others, _TINY))
    return shares, known
