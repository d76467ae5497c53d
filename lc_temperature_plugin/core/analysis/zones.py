"""Zones to count people in. They may overlap, and all together count each person once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from osgeo import ogr
from scipy import sparse

from ..errors import UserError
from ..geometry.edges import NEIGHBOURHOOD, Edges, coverage, cut_into_tiles, inside
from ..geometry.multipolygons import SLIVER, polygon_through
from ..geometry.shapes import edges_on, stacked, valid_shapes
from ..progress import Progress
from ..rasters.grid import Grid, Window
from ..scenarios.polygons import Polygon, Scenario
from ..text import tr

# Cells. On the model's own grid, round coordinates can make an overlap exactly as large as a gap in the same cell.
_OFF_LATTICE = np.sqrt([[2], [3]])


class Zones(NamedTuple):
    """Shapes are the zones, and then what later zones leave of those that they overlap."""

    shapes: list[ogr.Geometry]
    wkt: str
    edges: Edges  # in the model's cells
    members: sparse.csr_matrix  # (zone, shape), with a last row for all zones together
    inside: np.ndarray  # (zone,): the part in the model's area


def whole_area(grid: Grid) -> Scenario:
    outline = polygon_through(*grid.to_map(np.array([0, 1, 1, 0]) * grid.height, np.array([0, 0, 1, 1]) * grid.width))
    return Scenario([Polygon(tr("The model's area"), bytes(outline.ExportToWkb()))], grid.wkt)


def place_zones(zones: Scenario, grid: Grid, progress: Progress) -> Zones:
    drawn, count = valid_shapes(zones.polygons, zones.wkt, grid, progress.part(0, 0.5)), len(zones.polygons)
    edges = edges_on(drawn.geometries, drawn.wkt, grid, progress)
    in_area = inside_part(edges, grid.whole, count, progress) * drawn.near
    if not (in_area > SLIVER).any():
        message = tr("No polygon of ZONES lies in the model's area ({extent}). Check the layer and its CRS.")
        raise UserError(message.format(extent=grid.extent_text))
    visible = stacked(drawn, zones.polygons, progress.part(0.5, 1), _may_overlap(edges, count, progress))
    overlapped = visible.overlapped > SLIVER
    remains = [visible.geometries[each] for each in np.flatnonzero(overlapped)]
    more = edges_on(remains, drawn.wkt, grid, progress)
    edges = Edges.joined([edges, more._replace(shape=more.shape + count)])
    together = np.append(~overlapped, np.ones(len(remains)))
    members = sparse.vstack([sparse.eye(count, len(together)), sparse.csr_matrix(together)], "csr")
    return Zones([*drawn.geometries, *remains], drawn.wkt, edges, members, in_area)


def _may_overlap(edges: Edges, count: int, progress: Progress) -> np.ndarray:
    """The shapes that share a cell without filling it exactly. Most zones only touch, and need not be cut."""
    found = np.zeros(count, bool)
    for tile, own in cut_into_tiles(edges.moved(_OFF_LATTICE), NEIGHBOURHOOD, progress).items():
        progress.check()
        if own.areas().sum() > NEIGHBOURHOOD**2 + 1:  # more than the tile can hold
            found[own.shape] = True
        else:
            found |= _share_cells(own, tile, count)
    return found


def _share_cells(edges: Edges, window: Window, count: int) -> np.ndarray:
    runs = coverage(edges, window)
    starts = runs.row * window.width + runs.column
    # Stretches of cells lie between the places where some run begins or ends.
    places, index = np.unique(np.append(starts, starts + runs.length), return_inverse=True)
    first, end = np.split(index, 2)
    # A zone that fills no cell could lie on another and make up for a gap beside it.
    thin = np.bincount(runs.shape, runs.coverage > 1 - SLIVER, count) == 0
    shapes, covered, thin_shapes = (
        np.cumsum(np.bincount(first, each, len(places)) - np.bincount(end, each, len(places)))
        for each in (None, runs.coverage, thin[runs.shape])
    )
    doubtful = np.append(0, np.cumsum((shapes > 1) & ((np.abs(covered - 1) > SLIVER) | (thin_shapes > 0))))
    return np.bincount(runs.shape, doubtful[end] > doubtful[first], count) > 0


def inside_part(edges: Edges, window: Window, count: int, progress: Progress) -> np.ndarray:
    """(shape,): the part of each that lies in a window."""
    crossing = np.bincount(edges.shape, ~inside(edges.start[0], edges.start[1], window), count) > 0
    areas, within = edges.areas(count), np.zeros(count)
    for batch in edges.take(np.flatnonzero(crossing[edges.shape])).batches():
        progress.check()
        runs = coverage(batch, window)
        within += np.bincount(runs.shape, runs.coverage * runs.length, count)
    return np.where(crossing, within, areas) / np.maximum(areas, 1e-300)
