"""Shapes moved from one CRS or grid onto another grid."""

from __future__ import annotations

import numpy as np

from ..rasters.earth import describe_crs, same_crs, transform_points
from ..rasters.grid import Grid
from .edges import COLUMN, Edges, cut_into_strips

# Metres. In another CRS, an edge this short stays straight to about a centimetre.
LONGEST_EDGE = 500


def onto_grid(edges: Edges, wkt: str, grid: Grid) -> Edges:
    """Edges in y and x of a CRS as rows and columns of `grid`, with positive areas.

    Shapes that the grid's CRS cannot show are dropped.
    """
    if len(edges.shape) and not same_crs(wkt, grid.wkt):
        edges = _transformed(edges.densified(LONGEST_EDGE / describe_crs(wkt).metres), wkt, grid.wkt).finite()
    if describe_crs(grid.wkt).geographic:
        edges = _around_the_globe(edges, grid)
    start, end = (np.stack(grid.to_cells(x, y)) for y, x in (edges.start, edges.end))
    placed = Edges(start, end, edges.shape)
    return placed.turned((placed.areas() < 0)[edges.shape])


def between_grids(edges: Edges, source: Grid, target: Grid) -> Edges:
    """Edges in rows and columns of `source`, as `onto_grid` gives them for `target`."""
    start, end = (np.stack(source.to_map(*points)[::-1]) for points in (edges.start, edges.end))
    return onto_grid(Edges(start, end, edges.shape), source.wkt, target)


def _transformed(edges: Edges, from_wkt: str, to_wkt: str) -> Edges:
    y, x = np.concatenate(edges[:2], axis=1)
    points, index = np.unique(x + 1j * y, return_inverse=True)
    start, end = np.split(np.stack(transform_points(from_wkt, to_wkt, points.real, points.imag)[::-1])[:, index], 2, 1)
    if describe_crs(to_wkt).geographic:
        # Shapes that were torn at the date line are joined again on its far side.
        turn = describe_crs(to_wkt).turn
        torn = np.isin(edges.shape, edges.shape[np.abs(end[COLUMN] - start[COLUMN]) > turn / 2])
        for longitude in start[COLUMN], end[COLUMN]:
            longitude += turn * (torn & (longitude < 0))
    return Edges(start, end, edges.shape)


def _around_the_globe(edges: Edges, grid: Grid) -> Edges:
    """Shapes within half a turn of the grid's middle, cut in two where they cross to the other side."""
    left, _, right, _ = grid.bounds
    turn = describe_crs(grid.wkt).turn
    seam = np.array([[0], [(left + right - turn) / 2]])
    in_turns = edges.moved(-seam).scaled(np.array([[1], [1 / turn]]))
    if np.all(np.abs(in_turns.start[COLUMN] - 0.5) <= 0.5):
        return edges
    parts, shape, turns = cut_into_strips(in_turns, COLUMN)
    parts = parts.moved(np.outer([0, -1], turns[parts.shape]))._replace(shape=shape[parts.shape])
    return parts.scaled(np.array([[1], [turn]])).moved(seam)
