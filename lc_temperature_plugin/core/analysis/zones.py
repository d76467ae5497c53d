"""Zones to count people in. They may overlap, and all together count each person once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from osgeo import ogr
from scipy import sparse

from ..errors import UserError
from ..geometry.edges import Edges, coverage
from ..geometry.multipolygons import SLIVER, polygon_through
from ..geometry.placing import onto_grid
from ..geometry.shapes import clean_shapes
from ..geometry.wkb import edges_of
from ..progress import Progress
from ..rasters.grid import Grid, Window
from ..scenarios.polygons import Polygon, Scenario
from ..text import tr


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
    cleaned, count = clean_shapes(zones.polygons, zones.wkt, grid, progress), len(zones.polygons)
    overlapped = cleaned.overlapped > SLIVER
    shapes = [*cleaned.uncut, *(cleaned.geometries[each] for each in np.flatnonzero(overlapped))]
    edges = onto_grid(edges_of(shapes), cleaned.wkt, grid)
    inside = inside_part(edges, grid.whole, len(shapes))[:count] * cleaned.near if len(edges.shape) else np.zeros(count)
    if not (inside > SLIVER).any():
        message = tr("No polygon of ZONES lies in the model's area ({extent}). Check the layer and its CRS.")
        raise UserError(message.format(extent=grid.extent_text))
    together = np.append(~overlapped, np.ones(len(shapes) - count))
    members = sparse.vstack([sparse.eye(count, len(shapes)), sparse.csr_matrix(together)], "csr")
    return Zones(shapes, cleaned.wkt, edges, members, inside)


def inside_part(edges: Edges, window: Window, count: int) -> np.ndarray:
    """The part of each shape that lies in a window."""
    runs = coverage(edges, window)
    return np.bincount(runs.shape, runs.coverage * runs.length, count) / np.maximum(edges.areas(count), 1e-300)
