"""Many geometries at once from WKB to edges. OGR sees only the few that are curved, mixed or twisted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..errors import UserError
from ..rasters.access import gdal_errors
from ..text import tr
from .edges import Edges, expanded
from .multipolygons import SLIVER, flattened, repair

_HEADER = 9  # bytes: the byte order, the type, and the number of parts or rings
_OLD_Z = 0x80000000  # marks heights in the types from before ISO's
_NOTHING = b"\x01\x06" + bytes(7)  # an empty multipolygon


class _Rings(NamedTuple):
    points: np.ndarray  # x + iy, ring after ring
    sizes: np.ndarray  # (ring,)
    outer: np.ndarray  # (ring,): whether it starts a polygon
    feature: np.ndarray  # (ring,)


def polygon_edges(geometries: Sequence[bytes | None]) -> tuple[Edges, np.ndarray]:
    """Edges in y and x, in order of shape, and each shape's index among `geometries`. Each part is a shape."""
    wkbs = [wkb or _NOTHING for wkb in geometries]
    rings = _rings(wkbs)
    start, end, ring = _sides(rings)
    if invalid := _invalid(wkbs, rings, start, end, ring):
        for index in invalid:
            wkbs[index] = _plain(wkbs[index], invalid=True)
        rings = _rings(wkbs)
        start, end, ring = _sides(rings)
    return _oriented(rings, start, end, ring, np.cumsum(rings.outer) - 1), rings.feature[rings.outer]


def edges_of(wkbs: Sequence[bytes]) -> Edges:
    """In y and x, of valid polygons and multipolygons. Each is a shape."""
    rings = _rings(list(wkbs))
    return _oriented(rings, *_sides(rings), rings.feature)


def _oriented(rings: _Rings, start: np.ndarray, end: np.ndarray, ring: np.ndarray, shape: np.ndarray) -> Edges:
    """With holes running backwards. `shape` is by ring."""
    edges = Edges(np.stack([start.imag, start.real]), np.stack([end.imag, end.real]), ring)
    return edges.turned(((edges.areas(len(rings.sizes)) > 0) != rings.outer)[ring])._replace(shape=shape[ring])


def _unusable() -> str:
    return tr("POLYGONS has a geometry that cannot be read. Find it with Check validity, and remove or redraw it.")


def _plain(wkb: bytes, invalid: bool = False) -> bytes:
    """A flat multipolygon with straight edges."""
    with gdal_errors(_unusable()):
        try:
            geometry = flattened(ogr.CreateGeometryFromWkb(bytes(wkb)))
            return bytes((repair(geometry) if invalid else geometry).ExportToWkb(ogr.wkbNDR))
        except AttributeError as error:  # without its exceptions, OGR returns None
            raise UserError(_unusable()) from error


def _at_each_byte(data: bytes, dtype: str) -> np.ndarray:
    return np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, strides=(1,))


def _rings(wkbs: list[bytes]) -> _Rings:
    """Replaces what is no polygon or multipolygon in `wkbs`."""
    data, lengths = b"".join([*wkbs, bytes(32)]), np.fromiter(map(len, wkbs), np.intp, len(wkbs))
    words, ends = _at_each_byte(data, "<u4"), np.cumsum(lengths)
    starts = ends - lengths
    types = words[starts + 1].astype(np.int64)
    extra, kind = np.divmod(np.where(types >= _OLD_Z, types - _OLD_Z + 1000, types), 1000)
    multi = kind == ogr.wkbMultiPolygon
    odd = (_at_each_byte(data, "u1")[starts] != 1) | ~(multi | (kind == ogr.wkbPolygon)) | (extra > 3)
    if odd.any():
        for index in np.flatnonzero(odd).tolist():
            wkbs[index] = _plain(wkbs[index])
        return _rings(wkbs)
    stride = 16 + 8 * ((extra + 1) // 2)  # bytes to a point, with Z, M or both
    first, feature, sizes, outer = _walk(
        words, starts + _HEADER * multi, ends, np.where(multi, words[starts + 5], 1), stride
    )
    ring, step = expanded(sizes)
    points = _at_each_byte(data, "<c16")[first[ring] + step * stride[feature][ring]]
    if not np.isfinite(points).all():
        raise UserError(_unusable())
    return _Rings(points, sizes, outer.astype(bool), feature)


def _walk(words: np.ndarray, at: np.ndarray, ends: np.ndarray, parts: np.ndarray, stride: np.ndarray) -> np.ndarray:
    """(4, ring): its first byte, feature, size and whether it is outer. `at` is each feature's first polygon."""
    single, more = (parts == 1) & (words[at + 5] == 1), []
    for feature in np.flatnonzero(~single).tolist():  # most have one ring, and need no loop
        place, end, step = int(at[feature]), int(ends[feature]), int(stride[feature])
        for _ in range(parts[feature]):
            if (place := place + _HEADER) > end:
                raise UserError(_unusable())
            for ring in range(words.item(place - 4)):
                more.append((place + 4, feature, words.item(place), ring == 0))
                if (place := place + 4 + step * words.item(place)) > end:
                    raise UserError(_unusable())
    table = np.stack([at + _HEADER + 4, np.arange(len(at)), words[at + _HEADER], single])[:, single]
    if (table[0] + table[2] * stride[single] > ends[single]).any():
        raise UserError(_unusable())
    table = np.hstack([table, np.array(more, np.intp).reshape(-1, 4).T])
    return table[:, np.argsort(table[0], kind="stable")]


def _following(sizes: np.ndarray) -> np.ndarray:
    """For items that come ring after ring, the next one around each ring."""
    sizes = sizes[sizes > 0]
    following = np.arange(1, sizes.sum() + 1)
    following[np.cumsum(sizes) - 1] -= sizes
    return following


def _sides(rings: _Rings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, end and ring of each side that has a length. Open rings are closed."""
    end = rings.points[_following(rings.sizes)]
    kept = np.flatnonzero(end != rings.points)
    return rings.points[kept], end[kept], np.arange(len(rings.sizes)).repeat(rings.sizes)[kept]


def _invalid(wkbs: list[bytes], rings: _Rings, start: np.ndarray, end: np.ndarray, ring: np.ndarray) -> list[int]:
    """Features to repair. OGR is asked only about those with holes, or with lobes that cancel."""
    count = len(rings.sizes)
    twisted = set(rings.feature[_twisted(end - start, ring, count)].tolist())
    origin = rings.points[(np.cumsum(rings.sizes) - rings.sizes)[ring]]
    areas = np.bincount(ring, ((start - origin).conj() * (end - origin)).imag, count)
    flat = np.abs(areas) <= SLIVER * np.bincount(ring, np.abs(end - start), count) ** 2
    doubtful = set(rings.feature[flat | ~rings.outer].tolist()) - twisted
    with gdal_errors(_unusable()):
        return [*twisted, *(index for index in doubtful if not _is_valid(wkbs[index]))]


def _is_valid(wkb: bytes) -> bool:
    geometry = ogr.CreateGeometryFromWkb(bytes(wkb))
    geometry.CloseRings()
    return bool(geometry.IsValid())


def _twisted(steps: np.ndarray, ring: np.ndarray, count: int) -> np.ndarray:
    """The rings that do not turn exactly once, such as a bow tie, whose halves would cancel."""
    sizes = np.bincount(ring, minlength=count)
    turns = np.bincount(ring, np.angle(steps[_following(sizes)] * steps.conj()), count) / (2 * np.pi)
    return (np.abs(np.abs(turns) - 1) > 0.25) & (sizes > 3)
