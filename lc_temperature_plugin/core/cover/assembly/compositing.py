"""Laying the inputs over each other in one tile."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...rasters.grid import Grid, Window
from ..layer import Cover, open_cover
from .classes import PercentClass
from .percent import PercentLayer
from .polygons import PolygonTiles

TILE_SIDE = 256  # the output's own blocks
_WHOLE_PERCENT = 0.0051  # what rounding to whole percentages can leave over
_TINY = 1e-5  # of a pixel: less is rounding
_REST_WEIGHT = 1 / 3  # the rest is drawn only where no class has a third of its share


class Composite(NamedTuple):
    cover: Cover
    shown: np.ndarray  # (row, column): the index of the class to draw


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


def composite(layers: Layers, window: Window) -> Composite:
    """A tile of the map."""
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
    return Composite(Cover(np.moveaxis(shares, 0, -1), None, mapped), shown)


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
