"""Telling the ruled edge of a gap from a shore. Real shores are often nearly straight, but seldom to the pixel."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from .codes import NO_CODE

# The shortest edges that count, in pixels and as a part of the map's side.
_SHORTEST = 30, 0.08  # one that runs along the grid, or that cuts off all land beyond it
_SHORTEST_OTHER = 90, 0.3
_QUAY_PART = 0.5  # of the side: a quay is straight too, but is shorter and of one class
_ONE_CLASS = 0.85
_CANAL_WIDTH = 15  # pixels: a canal has another bank within this
_SLACK = 0.15  # pixels, for the steps between the angles tried
_NEAR = 4  # pixels: how far beside a line the shore is compared with it
_EXACT = 0.9  # the least part of that shore that lies on the line
_MOST = 0.6  # of a line across the map that must be edge; lakes may interrupt the rest


def has_straight_edge(codes: np.ndarray, zeros: np.ndarray) -> bool:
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
