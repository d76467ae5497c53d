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
from .straight_edges import has_straight_edge

_SIDE = 512  # the most pixels along an overview
_READ_SIDE = 2048
_SOLID = np.ones((5, 5), bool)  # what is thinner is a river, a canal or a shifting shore
_LEAST_GAP = 0.002  # of the map
_LEAST_FLOODED = 0.015  # of the land, in solid patches; few real lakes come or go on that scale
_OUTLINE_RIM = 0.6  # the part of the rim that lies outside a clipped outline, at least
_OUTLINE_MARGIN = 8, 0.03  # the most that an export leaves around an outline, in pixels and as a part of its side


class _Overview(NamedTuple):
    """Evenly spaced pixels of a window, with NO_CODE where they are unmapped."""

    codes: np.ndarray
    grid: Grid  # of the whole window
    step: int


def refuse_zero_fill(maps: Sequence[CoverMap], area: Grid | None, progress: Progress) -> None:
    """Check one map, or two dates, where they cover `area`."""
    suspects = [not (each.stack or each.marks_gaps) and 0 in each.class_codes({0}) for each in maps]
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
        if has_straight_edge(view.codes, zeros):
            raise _ambiguous(cover_map, tr("it ends along a straight line"))
        if _is_clipped(cover_map, progress):
            raise _ambiguous(cover_map, tr("it surrounds the land as if the map were clipped to an outline"))


def _ambiguous(cover_map: CoverMap, evidence: str) -> UserError:
    return UserError(
        tr(
            "In {name}, code 0 seems to fill a gap as well as to be a class such as water: {evidence}. Earth Engine "
            "writes 0 where a map is masked: export it again with unmask(255, false) and 255 as its nodata value. If "
            "every 0 really is that class, assign the nodata value 255 with Raster > Conversion > Translate. If none "
            "is, put 0 in NO_DATA when you make a cover layer."
        ).format(name=cover_map.name, evidence=evidence)
    )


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
