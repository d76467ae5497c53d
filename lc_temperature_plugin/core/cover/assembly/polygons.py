"""Polygons with a class each: read once, sorted into the tiles of a grid, and measured in each pixel.

Each shape's coverage is exact. Only where the outlines of several pass through one pixel do 64 sample points tell how
much of a shape lies under the others, so shapes that touch or repeat each other stay exact too.
"""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
from osgeo import gdal, ogr

from ...errors import UserError
from ...executor import THREADS
from ...geometry.edges import (
    COLUMN,
    ROW,
    Edges,
    Runs,
    coverage,
    cut_into_tiles,
    expanded,
    index_groups,
    onto_grid,
    sorted_with,
)
from ...geometry.nesting import acting_order
from ...geometry.shapes import polygon_edges
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import credits_in, gdal_errors, open_vector
from ...rasters.earth import wkt_of
from ...rasters.grid import Grid, Window
from ...text import tr
from ..legend import tidy

BATCH = 8192  # features: their arrays then stay in the processor's cache
_BULK_READING = 3_080_000  # the GDAL from which whole columns are read reliably, several times faster than rows

Batch = tuple[Sequence[Any], ...]  # each feature's WKB or None, and its values in the fields of the class and the width
_FULL = 1 - 1e-9
_RUNS_AT_ONCE = 4096  # bounds the memory, however many shapes are stacked
# The samples are 8 rows of 8, one bit each. Each row is shifted, so that all 64 lie in different columns.
_SHIFTS = (np.arange(8) * 3 % 8 + 0.5) / 8
_ROW_BITS = np.uint64(0xFF) << np.arange(0, 64, 8, dtype="u8")
_BITS_FROM = np.array([(0xFF << column & 0xFF) << 8 * row for row in range(8) for column in range(8)], "u8")
_BIT_COUNTS = np.unpackbits(np.arange(256, dtype="u1")[:, None], axis=1).sum(1).astype("u1")
MAX_POLYGONS = 20_000_000  # about 50 bytes of each stay in memory
_MOST_VALUES = 1000  # in the class field, before a legend groups them
_TILE_METRES = 4000  # at most, so that a tile of a dense city holds no more than some 100,000 polygons


class PolygonSource(NamedTuple):
    batches: Iterable[Batch]  # read once
    wkt: str
    size: int  # roughly how many features there are
    credits: Sequence[str] = ()
    files: Sequence[str] = ()


def fields_named(names: Sequence[str], class_field: str, width_field: str) -> list[str]:
    """Their exact names, or "" for one that is not given."""
    wanted = {"CLASS_FIELD": class_field, "WIDTH_FIELD": width_field}
    return [name and _field_named(names, name, parameter) for parameter, name in wanted.items()]


def _field_named(names: Sequence[str], wanted: str, parameter: str) -> str:
    """Letter case and spare spaces do not count."""
    matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if not matches:
        message = tr('POLYGONS has no field "{name}". Set {parameter} to one of: {names}.')
        raise UserError(message.format(name=wanted, parameter=parameter, names=", ".join(names)))
    return wanted if wanted in matches else matches[0]


def open_polygons(source: PathLike, class_field: str = "", width_field: str = "") -> PolygonSource:
    """`source` may end in "|layername=name"."""
    path, _, name = os.fspath(source).partition("|layername=")
    failure = tr("{path} cannot be read as one layer of polygons. Check it, or name one: {path}|layername=name")
    failure = failure.format(path=path)
    with gdal_errors(failure):
        dataset = open_vector(path)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        found = [each for each in layers if name in ("", each.GetName()) and each.GetGeomType() != ogr.wkbNone]
        if dataset is None or len(found) != 1:
            raise UserError(failure)
        layer, names = found[0], [each.name for each in found[0].schema]
        fields = fields_named(names, class_field, width_field)
        crs, credits = layer.GetSpatialRef(), credits_in([dataset.GetMetadata(), layer.GetMetadata()])
        files, size = dataset.GetFileList() or [path], layer.GetFeatureCount()
        in_bulk = int(gdal.VersionInfo()) >= _BULK_READING and layer.TestCapability("FastGetArrowStream")
        if dataset.GetDriver().ShortName != "CSV":  # there, the geometry is one of the fields
            layer.SetIgnoredFields([each for each in names if each not in fields])
    batches = _guarded(dataset, (_columns if in_bulk else _rows)(layer, fields), failure)
    return PolygonSource(batches, wkt_of(crs) if crs else "", size, credits, files)


def _guarded(dataset: gdal.Dataset, batches: Iterator[Batch], failure: str) -> Iterator[Batch]:
    """Holds `dataset` open while its layer is read."""
    while True:
        with gdal_errors(failure):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _columns(layer: ogr.Layer, fields: Sequence[str]) -> Iterator[Batch]:
    for columns in layer.GetArrowStreamAsNumPy(["INCLUDE_FID=NO", f"MAX_FEATURES_IN_BATCH={BATCH}"]):
        geometries = columns[layer.GetGeometryColumn() or "wkb_geometry"].tolist()
        yield (geometries, *(columns[field].tolist() if field else [None] * len(geometries) for field in fields))


def _rows(layer: ogr.Layer, fields: Sequence[str]) -> Iterator[Batch]:
    indices = [layer.GetLayerDefn().GetFieldIndex(field) if field else -1 for field in fields]
    features = iter(layer.GetNextFeature, None)
    while batch := list(islice(features, BATCH)):
        geometries = (feature.GetGeometryRef() for feature in batch)
        wkbs = [None if each is None else each.ExportToIsoWkb(ogr.wkbNDR) for each in geometries]
        yield (
            wkbs,
            *([each.GetFieldAsString(at) for each in batch] if at >= 0 else [None] * len(batch) for at in indices),
        )


def rasterize(edges: Edges, classes: np.ndarray, count: int, window: Window) -> np.ndarray:
    """Float32 (class, row, column). Shapes are numbered from the bottom up, and `classes` has each one's class."""
    size = window.height * window.width
    runs = coverage(edges, window)
    amounts = np.abs(runs.coverage)
    top = np.full(size, -1)  # the highest shape that fills each pixel
    full = np.flatnonzero(amounts >= _FULL)
    for start in range(0, len(full), _RUNS_AT_ONCE):
        run, pixel = _pixels(runs, full[start : start + _RUNS_AT_ONCE], window.width)
        top[pixel] = runs.shape[run]
    run, pixel = _pixels(runs, np.flatnonzero(amounts < _FULL), window.width)
    above = np.flatnonzero(runs.shape[run] > top[pixel])
    shape, pixel, amounts = runs.shape[run[above]], pixel[above], amounts[run[above]]
    shared = np.flatnonzero(np.bincount(pixel, minlength=size)[pixel] > 1)
    if len(shared):
        shared = shared[np.argsort(pixel[shared] * len(classes) - shape[shared])]
        masks = _sample_masks(edges, len(classes), shape[shared], pixel[shared], window)
        amounts[shared] = _visible(amounts[shared], masks, pixel[shared])
    shares = np.bincount(classes[shape] * size + pixel, amounts, count * size).astype("f4")
    filled = np.flatnonzero(top >= 0)
    shares[classes[top[filled]] * size + filled] += np.maximum(1 - np.bincount(pixel, amounts, size)[filled], 0)
    return shares.reshape(count, window.height, window.width)


def _pixels(runs: Runs, chosen: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The run and the pixel, counted row by row, of each pixel in the chosen runs."""
    index, step = expanded(runs.length[chosen])
    return chosen[index], (runs.row[chosen] * width + runs.column[chosen])[index] + step


def _sample_masks(edges: Edges, count: int, shape: np.ndarray, pixel: np.ndarray, window: Window) -> np.ndarray:
    """The samples of each pixel that lie in each shape: those with an odd number of its edges to their left."""
    edges = edges.take(np.flatnonzero(np.bincount(shape, minlength=count)[edges.shape]))
    edges = edges.turned(edges.start[ROW] > edges.end[ROW]).moved(-np.array([[window.row], [window.column]])).scaled(8)
    first, last = (np.ceil(at[ROW] - 0.5).clip(0, 8 * window.height).astype(np.intp) for at in edges[:2])
    edge, line = expanded(last - first)
    line += first[edge]
    rise, run = edges.end - edges.start
    slope = run / np.where(last > first, rise, 1)
    across = (edges.start[COLUMN] + (0.5 - edges.start[ROW]) * slope)[edge] + line * slope[edge]
    column = np.ceil(across - _SHIFTS[line & 7]).clip(0, 8 * window.width).astype(np.intp)
    keys = (edges.shape[edge] * window.height + (line >> 3)) * (window.width + 1) + (column >> 3)
    keys, place = sorted_with(keys, (line & 7) * 8 + (column & 7), 64)
    passed, crossing = (
        np.bitwise_xor.accumulate(np.append(np.uint64(0), bits)) for bits in (_ROW_BITS[place >> 3], _BITS_FROM[place])
    )
    wanted = (shape * window.height + pixel // window.width) * (window.width + 1) + pixel % window.width
    low, high = keys.searchsorted(wanted), keys.searchsorted(wanted, "right")
    return passed[low] ^ crossing[low] ^ crossing[high]


def _bit_count(masks: np.ndarray) -> np.ndarray:
    return _BIT_COUNTS[masks.view("u1")].reshape(-1, 8).sum(1)


def _visible(amounts: np.ndarray, masks: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """What shows of each piece. They come pixel by pixel, from the top down."""
    begins = np.diff(pixel, prepend=-1) != 0
    group = np.cumsum(begins) - 1
    taken, reach = masks.copy(), 1  # by each piece and all above it
    while (same := group[reach:] == group[:-reach]).any():
        taken[reach:] |= taken[:-reach] * same
        reach *= 2
    hidden = masks & np.roll(taken, 1) * ~begins
    cut = np.flatnonzero(hidden)
    shown, estimated = amounts.copy(), np.zeros(len(amounts))
    shown[cut] = 0
    estimated[cut] = amounts[cut] * (1 - _bit_count(hidden[cut]) / _bit_count(masks[cut]))
    # Estimates must neither overfill a pixel nor open a gap in one that is covered.
    room, wanted = np.maximum(1 - np.bincount(group, shown), 0), np.bincount(group, estimated)
    covered = ~taken[np.roll(begins, -1)] == 0
    shown += estimated * np.where(covered | (wanted > room), room / np.maximum(wanted, 1e-12), 1)[group]
    return shown / np.maximum(np.bincount(group, shown), 1)[group]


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
    advice = tr("Points and lines get an area from WIDTH or WIDTH_FIELD.")
    if not shapes:
        raise UserError(f"{tr('POLYGONS has no polygon with an area. Check its selection and filter.')} {advice}")
    if flat:
        message = tr("{count:,} features of POLYGONS have no area, and are left out.")
        progress.warn(f"{message.format(count=flat)} {advice}")
    areas, corners, bounds = zip(*parts)
    (bottom, left), (top, right) = np.min(bounds, 0)[0].tolist(), np.max(bounds, 0)[1].tolist()
    by_shape = np.concatenate(value), np.concatenate(areas), np.concatenate(corners, 1)
    return Polygons(source.wkt, store, batches, list(values), *by_shape, (left, bottom, right, top))


def _ranks(polygons: Polygons, present: np.ndarray, progress: Progress) -> np.ndarray:
    """(shape,): the place from the bottom of each that is `present`."""
    ranks, shapes = np.arange(len(present)), np.flatnonzero(present)
    if len(np.unique(polygons.value[shapes])) > 1:
        stored = ((first, polygons.store.get(place)) for first, place in progress.watching(polygons.batches))
        parts = (
            each._replace(shape=each.shape + first).take(np.flatnonzero(present[each.shape + first]))
            for first, each in stored
        )
        edges = Edges.joined(parts)
        edges = edges._replace(shape=(np.cumsum(present) - 1)[edges.shape])
        edges = edges.turned(edges.areas()[edges.shape] < 0)
        ranks[shapes[acting_order(edges, np.ones(len(shapes), bool), progress, polygons.value[shapes])]] = shapes
    return ranks


class PolygonTiles:
    """Later polygons lie on top, but none hides one that is wholly inside it, such as a pond in a park."""

    def __init__(self, polygons: Polygons, grid: Grid, largest_side: int, progress: Progress) -> None:
        self._polygons, self._grid = polygons, grid
        self._side = int(np.clip(2 ** np.floor(np.log2(_TILE_METRES / max(grid.cell_size))), 1, largest_side))
        self._places: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        self.present = np.zeros(len(polygons.areas), bool)  # (shape,): whether it reaches the grid
        for index, tiles in enumerate(THREADS.map(PolygonTiles._sort, polygons.batches, progress, self)):
            progress.update(index / len(polygons.batches))
            for corner, place in tiles:
                self._places[corner].append(place)
        self._ranks = _ranks(polygons, self.present, progress.unreported)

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
        framed = Edges(start.clip(-side, size + side), end.clip(-side, size + side), shape)
        yield from cut_into_tiles(framed, side).items()
        tile = np.where(whole, row * self._grid.width + column, -1).astype(np.intp).repeat(sizes)
        for index in index_groups(tile):
            if tile[index[0]] >= 0:
                down, across = divmod(int(tile[index[0]]), self._grid.width)
                yield Window(down * side, across * side, side, side), edges.take(index)

    def shares(self, window: Window, class_of_value: np.ndarray, count: int) -> np.ndarray:
        """(class, row, column) of a tile. Class `count` stands for none and lies lowest, and -1 is left out."""
        shares = np.zeros((count + 1, window.height, window.width), "f4")
        for tile in window.tiles(self._side, self._side):
            if places := self._places.get((tile.row, tile.column)):
                edges = Edges.joined(map(self._polygons.store.get, places))
                if (class_of_value < 0).any():
                    edges = edges.take(np.flatnonzero(class_of_value[self._polygons.value[edges.shape]] >= 0))
                if not len(edges.shape):
                    continue
                shapes, shape = np.unique(edges.shape, return_inverse=True)
                classes = class_of_value[self._polygons.value[shapes]]
                order = np.lexsort((self._ranks[shapes], classes < count))
                edges = edges._replace(shape=np.argsort(order)[shape])
                shares[(slice(None), *tile.within(window).slices)] = rasterize(edges, classes[order], count + 1, tile)
        return shares
