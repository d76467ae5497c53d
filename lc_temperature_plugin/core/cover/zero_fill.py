"""Gaps that an export filled with 0, in a map where 0 is also a class, such as Dynamic World's water.

No pixel says which it is, and water that touches a gap cannot be told from it. So a map is refused where its
zeros have a shape, or come and go, as water does not.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..errors import UserError
from ..progress import Progress
from ..rasters.grid import Grid, Window
from ..text import tr
from .codes import NO_CODE
from .cover_map import CoverMap

_SIDE = 512  # the most pixels along an overview
_READ_SIDE = 2048
_SOLID = np.ones((5, 5), bool)  # what is thinner is a river, a canal or a shifting shore
_LEAST_GAP = 0.002  # of the map
_LEAST_FLOODED = 0.015  # of the land, in solid patches; few real lakes come or go on that scale
_OUTLINE_RIM = 0.6  # the part of the rim that lies outside a clipped outline, at least
_OUTLINE_MARGIN = 8, 0.03  # the most that an export leaves around an outline, in pixels and as a part of its side
# Real shores are often nearly straight, but seldom to the pixel.
# The shortest ruled edges that count, in pixels and as a part of the map's side.
_SHORTEST = 30, 0.08  # one that runs along the grid, or that cuts off all land beyond it
_SHORTEST_OTHER = 90, 0.3
_QUAY_PART = 0.5  # of the side: a quay is straight too, but is shorter and of one class
_ONE_CLASS = 0.85
_CANAL_WIDTH = 15  # pixels: a canal has another bank within this
_SLACK = 0.15  # pixels, for the steps between the angles tried
_NEAR = 4  # pixels: how far beside a line the shore is compared with it
_EXACT = 0.9  # the least part of that shore that lies on the line
_MOST = 0.6  # of a line across the map that must be edge; lakes may interrupt the rest


class _Overview(NamedTuple):
    """Evenly spaced pixels of a window, with NO_CODE where they are unmapped."""

    codes: np.ndarray
    grid: Grid  # of the whole window
    step: int


def refuse_zero_fill(maps: Sequence[CoverMap], area: Grid | None, progress: Progress) -> None:
    """Check one map, or two dates, where they cover `area`."""
    masks = [each.legend and len(each.legend.by_code) == 2 for each in maps]  # in which 0 is all other land
    suspects = [
        not (each.stack or each.marks_gaps or mask) and 0 in each.class_codes({0}) for each, mask in zip(maps, masks)
    ]
    windows = [each.grid.covering(area) if area else each.grid.whole for each in maps]
    if not any(suspects) or any(window.empty for window in windows):
        return
    views = [None if each.stack else _overview(each, window, progress) for each, window in zip(maps, windows)]
    for cover_map, suspect, view, other in zip(maps, suspects, views, views[::-1]):
        if not (suspect and view):
            continue
        zeros = ndimage.binary_opening(view.codes == 0, _SOLID)
        if zeros.mean() < _LEAST_GAP:
            continue
        if other and other is not view and _flooded_part(view, other) >= _LEAST_FLOODED:
            raise _ambiguous(cover_map, tr("it covers wide areas that are land at the other date"))
        if _has_straight_edge(view.codes, zeros):
            raise _ambiguous(cover_map, tr("it ends along a straight line"))
        if _is_clipped(cover_map, progress):
            raise _ambiguous(cover_map, tr("it surrounds the land as if the map were clipped to an outline"))


def _ambiguous(cover_map: CoverMap, evidence: str) -> UserError:
    message = tr(
        "In {parameter}, code 0 seems to fill a gap as well as to be a class such as water: {evidence}. Earth Engine "
        "writes 0 where a map is masked: export it again with unmask(255, false) and 255 as its nodata value. If "
        "every 0 really is that class, assign the nodata value 255 with Raster > Conversion > Translate. If none "
        "is, put 0 in NO_DATA when you make a cover layer."
    )
    return UserError(message.format(parameter=cover_map.name, evidence=evidence))


def _overview(cover_map: CoverMap, window: Window, progress: Progress) -> _Overview:
    step = -(-max(window.height, window.width) // _SIDE)
    codes = np.empty((-(-window.height // step), -(-window.width // step)), "i4")
    side = step * max(_READ_SIDE // step, 1)
    for tile in Window(0, 0, window.height, window.width).tiles(side, side):
        progress.check()
        part = cover_map.read(tile._replace(row=tile.row + window.row, column=tile.column + window.column))
        part = part[::step, ::step]
        codes[Window(tile.row // step, tile.column // step, *part.shape).slices] = part
    codes[np.isin(codes, list(cover_map.unmapped))] = NO_CODE
    return _Overview(codes, cover_map.grid.part(window), step)


def _flooded_part(view: _Overview, other: _Overview) -> float:
    """The part of the mapped land that is solid 0 in `view` and another class in `other`."""
    rows, columns = np.indices(view.codes.shape) * view.step + 0.5
    places = np.nan_to_num(np.array(other.grid.locate(view.grid, rows, columns)), nan=-1, posinf=-1, neginf=-1)
    there = ndimage.map_coordinates(other.codes, places // other.step, order=0, cval=NO_CODE)
    mapped = (there != NO_CODE) & (view.codes != NO_CODE)
    flooded = ndimage.binary_opening(mapped & (view.codes == 0) & (there != 0), _SOLID)
    return float(flooded.sum() / max(mapped.sum(), 1))


def _is_clipped(cover_map: CoverMap, progress: Progress) -> bool:
    """An export spans just its outline, so the land nears every side. A map of an island has sea to spare."""
    whole = cover_map.grid.whole
    corners = product((0, whole.height - 1), (0, whole.width - 1))
    if sum(cover_map.read(Window(row, column, 1, 1))[0, 0] == 0 for row, column in corners) < 3:
        return False
    codes = _overview(cover_map, whole, progress).codes
    sides = codes, codes[::-1], codes.T, codes.T[::-1]
    outside = np.concatenate([ndimage.binary_opening(each[: len(_SOLID)] == 0, _SOLID[:1])[0] for each in sides])
    pixels, part = _OUTLINE_MARGIN
    nears = (each[: max(pixels, round(part * len(each))) + 1].any() for each in sides)
    return bool(outside.mean() >= _OUTLINE_RIM) and all(nears)


def _has_straight_edge(codes: np.ndarray, zeros: np.ndarray) -> bool:
    """Whether the land in `codes` meets the solid `zeros` along a ruled line, by a Hough transform."""
    land = (codes != 0) & (codes != NO_CODE)
    shore = np.array(np.nonzero(ndimage.binary_dilation(zeros) & land))
    shortest = _length(_SHORTEST, codes)
    if shore.shape[1] < shortest:
        return False
    for angle in np.linspace(0, np.pi, 8 * max(codes.shape), endpoint=False):
        normal = np.array([np.sin(angle), np.cos(angle)])
        distances = normal @ shore
        ordered = np.sort(distances)
        width = np.abs(normal).max() + _SLACK  # of a line drawn in pixels
        if np.abs(normal).min() < 1e-9:
            width = _SLACK
        counts = np.searchsorted(ordered, ordered + width) - np.arange(len(ordered))
        if counts.max() >= shortest:
            offsets = distances - ordered[counts.argmax()] - width / 2 + 1e-6
            if _is_cut(codes, land, shore, np.abs(offsets) <= width / 2, np.abs(offsets) <= _NEAR, normal):
                return True
    return False


def _length(least: tuple[int, float], codes: np.ndarray) -> float:
    return float(max(least[0], least[1] * np.sqrt(codes.size)))


def _is_cut(
    codes: np.ndarray, land: np.ndarray, shore: np.ndarray, on: np.ndarray, near: np.ndarray, normal: np.ndarray
) -> bool:
    """`on` and `near` choose the pixels of `shore` (rows and columns) that lie on a line and around it."""
    edge, along = shore[:, on], np.array([normal[1], -normal[0]]) @ shore
    # Lakes that touch a gap interrupt its edge, so only the shore beside the edge's own pixels counts.
    beside = near & np.isin(np.rint(along), np.rint(along[on]))
    if on.sum() < _EXACT * beside.sum():
        return False
    across = _CANAL_WIDTH * normal[:, None]
    if all(ndimage.map_coordinates(land, edge + way * across, order=0).mean() > 0.5 for way in (1, -1)):
        return False
    if on.sum() >= _MOST * near.sum() or on.sum() >= _length(_SHORTEST_OTHER, codes):
        offsets = np.tensordot(normal, np.indices(codes.shape), 1) - (normal @ edge).mean()
        crosses = on.sum() >= _MOST * np.count_nonzero(np.abs(offsets) <= np.abs(normal).max() / 2)
        if crosses and not (land[offsets > 1].any() and land[offsets < -1].any()):
            return True
    counts = np.unique(codes[tuple(edge)], return_counts=True)[1]
    like_quay = counts.max() >= _ONE_CLASS * on.sum() and on.sum() < _QUAY_PART * np.sqrt(codes.size)
    if like_quay and not _has_corner(along, normal @ shore, on, _length(_SHORTEST, codes)):
        return False
    # Scattered stretches of shore line up by chance.
    unbroken = max(map(len, np.split(np.sort(along[on]), np.flatnonzero(np.diff(np.sort(along[on])) > 2) + 1)))
    return bool(unbroken >= _length(_SHORTEST if np.abs(normal).min() < 1e-9 else _SHORTEST_OTHER, codes))


def _has_corner(along: np.ndarray, across: np.ndarray, on: np.ndarray, shortest: float) -> bool:
    """Whether another ruled edge meets that of the shore's pixels `on` at a right angle."""
    beside = np.abs(across - across[on].mean()) <= 2 * shortest
    beside &= (along >= along[on].min() - _NEAR) & (along <= along[on].max() + _NEAR)
    places = np.sort(along[beside])
    return bool((np.searchsorted(places, places + 1 - 1e-6) - np.arange(len(places))).max() >= shortest)
