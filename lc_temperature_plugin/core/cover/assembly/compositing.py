"""Laying the inputs of a built map over each other in one tile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...rasters.grid import Grid, Window
from ...text import tr
from ..layer import Cover, open_cover
from ..legend import Legend
from ..roles import has_role
from .percents import PercentLayer
from .polygons import PolygonTiles
from .splitting import Splitter

TILE_SIDE = 256  # the output's own blocks
_WHOLE_PERCENT = 0.0051  # what rounding to whole percentages can leave over
_TINY = 1e-5  # of a pixel: less is rounding
_REST_WEIGHT = 1 / 3  # the rest is drawn only where no class has a third of its share
_LAKE_SIDE = 70  # metres: wider than a bridge, a pier or the disagreement of two maps along a shore


class PercentClass(NamedTuple):
    layer: int  # among the percent layers
    land_class: int
    parts: tuple[int, ...]  # classes that stay, and count towards its percent: buildings, which are sealed and high


def from_the_top(layers: Sequence[PercentLayer], codes: Sequence[int], legend: Legend) -> list[PercentClass]:
    """The percent layers' classes: trees first, and then as they were given."""
    indices, trees, sealed = (
        [legend.by_code[code] for code in codes],
        has_role(legend, "trees"),
        has_role(legend, "built"),
    )
    buildings = tuple(index for index in np.flatnonzero(has_role(legend, "buildings")).tolist() if index not in indices)
    classes = [
        PercentClass(at, index, buildings if sealed[index] or layer.least_height is not None else ())
        for at, (layer, index) in enumerate(zip(layers, indices))
    ]
    return sorted(classes, key=lambda each: not trees[each.land_class])


@dataclass(frozen=True)
class Layers:
    """From the bottom up. Classes are indices into the legend as it is before a class is split."""

    grid: Grid  # the map's, with each pixel divided
    subdivision: int  # into so many parts along each side
    count: int  # of classes
    rest: int | None
    rest_is_ground: bool  # whether the land that nothing else covers is of the class `rest`, and no gap
    base: str  # a cover layer on `grid`, or empty
    base_classes: list[int]
    polygons: PolygonTiles | None
    polygon_classes: np.ndarray  # by value of the class field; `count` for none
    percent_layers: list[PercentLayer]
    percent_classes: list[PercentClass]
    water: tuple[int, ...] = ()  # the classes that polygons must not hide
    water_on_top: bool = False  # or else hiding them is refused
    splitter: Splitter | None = None


def composite(layers: Layers, window: Window) -> tuple[Cover, np.ndarray]:
    """A tile of the map, and the index (row, column) of the class to draw."""
    shares = _parts(layers, window) if layers.subdivision == 1 else _averaged_parts(layers, window)
    mapped = shares.sum(0)
    shares /= np.maximum(mapped, _TINY)
    weights = np.where(np.arange(layers.count) == layers.rest, _REST_WEIGHT, 1).astype("f4")
    weights = weights[layers.splitter.sources] if layers.splitter else weights
    shown, largest = np.zeros(mapped.shape, "f4"), np.zeros(mapped.shape, "f4")
    for index, plane in enumerate(shares):
        weighted = plane * weights[index]
        np.copyto(shown, index, where=weighted > largest)
        np.maximum(largest, weighted, out=largest)
    shares[:, mapped < _TINY] = np.nan
    mapped[mapped > 1 - _TINY] = 1
    return Cover(np.moveaxis(shares, 0, -1), None, mapped), shown


def _averaged_parts(layers: Layers, window: Window) -> np.ndarray:
    sums, split = (
        np.zeros((layers.count + bool(layers.splitter), window.height, window.width), "f4"),
        layers.subdivision,
    )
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
    parts = unsplit_parts(layers, window)
    return layers.splitter.divided(parts, layers.grid.part(window)) if layers.splitter else parts


def unsplit_parts(layers: Layers, window: Window) -> np.ndarray:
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
    water = np.zeros((len(layers.water), window.height, window.width), "f4")  # as if nothing lay on it
    if layers.polygons and layers.water:
        ranks = np.full(layers.count + 1, -1)
        ranks[list(layers.water)] = range(len(water))
        water = layers.polygons.shares(window, ranks[layers.polygon_classes], len(water))[:-1]
    dry = _remainder(1 - water.sum(0))
    if layers.base:
        cover = open_cover(layers.base).read(window)
        for band, index in enumerate(layers.base_classes):
            part = np.nan_to_num(cover.shares[..., band]) * cover.mapped
            shares[index] += part * free
            if index in layers.water:
                water[layers.water.index(index)] += part * dry
    elif layers.rest_is_ground:
        shares[layers.rest] += _remainder(free - unknown)
    return _with_water(layers, shares, water, window) if water.any() else shares


def _with_water(layers: Layers, shares: np.ndarray, water: np.ndarray, window: Window) -> np.ndarray:
    wet = list(layers.water)
    if layers.water_on_top:
        shares[wet] = 0
        shares *= np.minimum(_remainder(1 - water.sum(0)) / np.maximum(shares.sum(0), _TINY), 1)
        shares[wet] = water
        return shares
    hidden = water.sum(0) - shares[wet].sum(0) > 0.5
    if hidden.any():
        from scipy import ndimage

        side = [min(math.ceil(_LAKE_SIDE / size), TILE_SIDE // 2) for size in layers.grid.cell_size]
        if len(inside := np.argwhere(ndimage.minimum_filter(hidden, side, mode="constant"))):
            x, y = layers.grid.part(window).to_map(*inside[len(inside) // 2] + 0.5)
            message = tr(
                "Polygons cover open water, or a class without a role that may be, as at {x:.7g}, {y:.7g} in the map's "
                "CRS. Parcels and districts often run on under a lake. Say in WATER which lies on top, or give ROLES."
            )
            raise UserError(message.format(x=float(x), y=float(y)))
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
