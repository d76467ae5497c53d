"""Polygons read once, and then sorted into the tiles of a grid. Their edges wait on disk."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from ...errors import UserError
from ...executor import THREADS
from ...geometry.edges import Edges, cut_into_tiles, index_groups
from ...geometry.placing import onto_grid
from ...geometry.wkb import polygon_edges
from ...progress import Progress
from ...rasters.grid import Grid, Window
from ...text import tr
from ..legend import tidy
from .polygon_source import Batch, PolygonSource
from .rasterize import rasterize

MAX_POLYGONS = 20_000_000  # about 50 bytes of each stay in memory
_MOST_VALUES = 1000  # in the class field, before a legend groups them
_TILE_METRES = 4000  # at most, so that a tile of a dense city holds no more than some 100,000 polygons
_SAME_AREA = 1e-5  # relative


class EdgeStore:
    """Edges in a temporary file, for any thread."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()

    def put(self, edges: Edges) -> tuple[int, int]:
        """Returns what `get` takes."""
        with self._lock:
            offset = self._file.seek(0, 2)
            for array, dtype in zip(edges, ("f8", "f8", "i8")):
                self._file.write(np.ascontiguousarray(array, dtype).data)
        return offset, len(edges.shape)

    def get(self, place: tuple[int, int]) -> Edges:
        with self._lock:
            self._file.seek(place[0])
            data = np.frombuffer(self._file.read(40 * place[1]), "f8").reshape(5, -1)
        return Edges(data[:2], data[2:4], data[4].view("i8"))


class Polygons(NamedTuple):
    """In their own CRS. Each part of a feature is a shape."""

    wkt: str
    store: EdgeStore
    batches: list[tuple[int, tuple[int, int]]]  # the number of each batch's first shape, and its place in the store
    values: list[str]  # those in the class field; "" for none
    value: np.ndarray  # (shape,): an index into `values`
    areas: np.ndarray  # (shape,) in the CRS's units
    corners: np.ndarray  # (2, shape): y and x of a point of each
    bounds: tuple[float, float, float, float]  # least x, least y, greatest x, greatest y


class _Parsed(NamedTuple):
    place: tuple[int, int]
    values: Sequence[object]  # (feature,)
    feature: np.ndarray  # (shape,)
    areas: np.ndarray
    corners: np.ndarray
    bounds: np.ndarray  # (2, 2): y and x, least and greatest


def _parse(store: EdgeStore, batch: Batch) -> _Parsed:
    edges, feature = polygon_edges(batch[0])
    areas = np.abs(edges.areas(len(feature)))
    if not areas.all():
        edges, feature, areas = edges.only(areas > 0), feature[areas > 0], areas[areas > 0]
    corners = edges.start.take(edges.shape.searchsorted(np.arange(len(feature))), 1)
    bounds = np.stack([edges.start.min(1, initial=np.inf), edges.start.max(1, initial=-np.inf)])
    return _Parsed(store.put(edges), batch[1], feature, areas, corners, bounds)


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    if any(letter == "\ufffd" or "\ud800" <= letter <= "\udfff" for letter in text):
        message = tr("Some letters in CLASS_FIELD cannot be read. Set the layer's encoding, or save it as UTF-8.")
        raise UserError(message)
    return tidy(text)


def read_polygons(source: PolygonSource, store: EdgeStore, progress: Progress) -> Polygons:
    values: dict[str, int] = {}
    batches, value, parts, shapes, features, flat = [], [], [], 0, 0, 0
    for parsed in THREADS.map(_parse, source.batches, progress, store):
        raw = list(map(str, parsed.values)) if list in set(map(type, parsed.values)) else parsed.values
        numbers = {each: values.setdefault(_text(each), len(values)) for each in dict.fromkeys(raw)}
        if len(values) > _MOST_VALUES:
            message = tr("CLASS_FIELD has over {limit:,} different values. Choose the field that holds the class.")
            raise UserError(message.format(limit=_MOST_VALUES))
        value.append(np.fromiter(map(numbers.__getitem__, raw), "i2", len(raw))[parsed.feature])
        batches.append((shapes, parsed.place))
        parts.append((parsed.areas, parsed.corners, parsed.bounds))
        shapes, features = shapes + len(parsed.feature), features + len(raw)
        flat += len(raw) - int(np.count_nonzero(np.bincount(parsed.feature)))
        if shapes > MAX_POLYGONS:
            message = tr("POLYGONS has over {limit:,} polygons, which is the limit. Clip it to your area.")
            raise UserError(message.format(limit=MAX_POLYGONS))
        progress.update(features / max(source.size, features))
    if not shapes:
        raise UserError(tr("POLYGONS has no polygon with an area. Check its selection and filter; buffer any lines."))
    if flat:
        progress.warn(tr("{count:,} features of POLYGONS have no area, and are left out.").format(count=flat))
    areas, corners, bounds = zip(*parts)
    (bottom, left), (top, right) = np.min(bounds, 0)[0].tolist(), np.max(bounds, 0)[1].tolist()
    by_shape = np.concatenate(value), np.concatenate(areas), np.concatenate(corners, 1)
    return Polygons(source.wkt, store, batches, list(values), *by_shape, (left, bottom, right, top))


class PolygonTiles:
    """Where polygons overlap, the smaller lies on top, as a pond does in a park; of two alike, the later."""

    def __init__(self, polygons: Polygons, grid: Grid, largest_side: int, progress: Progress) -> None:
        self._polygons, self._grid = polygons, grid
        self._side = int(np.clip(2 ** np.floor(np.log2(_TILE_METRES / max(grid.cell_size))), 1, largest_side))
        self._places: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        self.present = np.zeros(len(polygons.areas), bool)  # (shape,): whether it reaches the grid
        for index, tiles in enumerate(THREADS.map(PolygonTiles._sort, polygons.batches, progress, self)):
            progress.update(index / len(polygons.batches))
            for corner, place in tiles:
                self._places[corner].append(place)

    def _sort(self, batch: tuple[int, tuple[int, int]]) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        (first, place), store, tiles = batch, self._polygons.store, []
        for window, part in self._cut(onto_grid(store.get(place), self._polygons.wkt, self._grid)):
            if not window.clipped(self._grid.whole).empty:
                self.present[part.shape + first] = True
                tiles.append(((window.row, window.column), store.put(part._replace(shape=part.shape + first))))
        return tiles

    def _cut(self, edges: Edges) -> Iterator[tuple[Window, Edges]]:
        if not len(edges.shape):
            return
        side, size = self._side, np.array([[self._grid.height], [self._grid.width]])
        if (np.diff(edges.shape) < 0).any():
            edges = edges.take(np.argsort(edges.shape, kind="stable"))
        starts = np.flatnonzero(np.diff(edges.shape, prepend=-1))
        sizes = np.diff(starts, append=len(edges.shape))
        low, high = (extreme.reduceat(edges.start, starts, 1) for extreme in (np.minimum, np.maximum))
        near, (row, column) = ((high > 0) & (low < size)).all(0), np.floor(low / side)
        whole = near & (np.floor(high / side) == (row, column)).all(0)
        # Sides no longer than a tile can be pressed into a frame of that width, and nothing changes on the grid.
        start, end, shape = edges.take(np.flatnonzero((near & ~whole).repeat(sizes))).densified(side)
        yield from cut_into_tiles(
            Edges(start.clip(-side, size + side), end.clip(-side, size + side), shape), side
        ).items()
        tile = np.where(whole, row * self._grid.width + column, -1).astype(np.intp).repeat(sizes)
        for index in index_groups(tile):
            if tile[index[0]] >= 0:
                down, across = divmod(int(tile[index[0]]), self._grid.width)
                yield Window(down * side, across * side, side, side), edges.take(index)

    def shares(self, window: Window, class_of_value: np.ndarray, count: int) -> np.ndarray:
        """(class, row, column) of one of the grid's tiles. Class `count`, which stands for none, lies lowest."""
        shares = np.zeros((count + 1, window.height, window.width), "f4")
        for tile in window.tiles(self._side, self._side):
            if places := self._places.get((tile.row, tile.column)):
                edges = Edges.joined(map(self._polygons.store.get, places))
                shapes, shape = np.unique(edges.shape, return_inverse=True)
                classes = class_of_value[self._polygons.value[shapes]]
                order = np.lexsort((-np.round(np.log(self._polygons.areas[shapes]) / _SAME_AREA), classes < count))
                edges = edges._replace(shape=np.argsort(order)[shape])
                shares[(slice(None), *tile.within(window).slices)] = rasterize(edges, classes[order], count + 1, tile)
        return shares
