"""How many people live in each zone and cell, from a raster or from census polygons."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from osgeo import ogr
from scipy import sparse

from ..cover.maps import CoverMap
from ..cover.roles import inhabited_classes, water_classes
from ..errors import UserError
from ..geometry.edges import Edges, coverage, cut_into_cells, cut_into_tiles, expanded, inside, window_around
from ..geometry.multipolygons import polygons_in
from ..geometry.placing import onto_grid
from ..geometry.shapes import in_crs, valid_shapes
from ..geometry.wkb import edges_of
from ..models.model import Model
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Window
from ..scenarios.overlay import common_window
from ..scenarios.polygons import Polygon, Scenario, is_blank
from ..scenarios.regions import LARGEST
from ..scenarios.tabulation import tabulate_zones
from ..scenarios.weights import Weights
from ..text import tr
from .zones import Zones, inside_part

LEAST_BUILT = 20e-6  # km² a person: a polygon with less built land has homes that the map misses


class Residents(NamedTuple):
    """Of one part of the model's grid. Each matrix is (shape, cell of the window)."""

    window: Window
    people: sparse.csr_matrix
    uncounted: np.ndarray | float = 0.0  # (shape,): the cells whose people are not known


@dataclass(frozen=True)
class Census:
    polygons: Scenario
    counts: Sequence[object]  # as they were typed
    classes: Sequence[object] = ()  # that people live on; empty: the built ones


def _matrix(
    shape: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, window: Window, count: int
) -> sparse.csr_matrix:
    cell = (rows - window.row) * window.width + columns - window.column
    return sparse.csr_matrix((values, (shape, cell)), (count, window.height * window.width))


def from_raster(population: Weights, edges: Edges, count: int, progress: Progress) -> Iterator[Residents]:
    """`edges` are those of `count` shapes, in the model's cells. People are spread evenly over their pixel."""
    grid = population.model_grid
    finer = math.prod(population.grid.cell_size) < 0.99 * math.prod(grid.cell_size)
    tiles = cut_into_tiles(edges, LARGEST)
    for done, (tile, own) in enumerate(tiles.items()):
        progress.update(done / len(tiles))
        if (window := own.window().clipped(tile).clipped(grid.whole)).empty:
            continue
        counts = population.around(window, 0)
        if finer:  # a zone's border then divides a cell's people unevenly
            pieces, shape, rows, columns = cut_into_cells(own)
            keep = inside(rows, columns, window)
            pieces, shape, rows, columns = pieces.only(keep), shape[keep], rows[keep], columns[keep]
            sizes, people = pieces.areas(len(shape)), population.within(pieces, len(shape))
        else:
            runs = coverage(own, window)
            run, step = expanded(runs.length)
            shape, rows, columns = runs.shape[run], runs.row[run] + window.row, runs.column[run] + step + window.column
            sizes = runs.coverage[run]
            people = sizes * counts.values[rows - window.row, columns - window.column]
        unknown = np.maximum(counts.outside, counts.blank)[rows - window.row, columns - window.column]
        yield Residents(
            window, _matrix(shape, rows, columns, people, window, count), np.bincount(shape, sizes * unknown, count)
        )


def from_census(
    census: Census, zones: Zones, model: Model, baseline: CoverMap, progress: Progress
) -> Iterator[Residents]:
    """Each polygon's people are spread over its built land, and counted in the zones' shapes that hold that land."""
    window, drawn = common_window(model, baseline), census.polygons.polygons
    counts = np.array([_count(value, polygon) for value, polygon in zip(census.counts, drawn)])
    if blank := sum(is_blank(value) and bool(polygon.wkb) for value, polygon in zip(census.counts, drawn)):
        progress.warn(tr("Polygons of PEOPLE that have no number, and count as empty: {count:,}.").format(count=blank))
    tracts = valid_shapes(drawn, census.polygons.wkt, model.grid.part(window), progress.part(0, 0.1))
    parts, tract, members = _cut(
        tracts.geometries, [in_crs(each, zones.wkt, tracts.wkt) for each in zones.shapes], progress
    )
    edges = onto_grid(edges_of(parts), tracts.wkt, model.grid)
    counts = counts * tracts.near * inside_part(edges, window, len(parts))[: len(drawn)].clip(0, 1)
    kinds = np.stack([_homes(census, model, progress), ~water_classes(model.legend)], 1)
    pieces = [
        (each.polygon, each.rows[each.cell], each.columns[each.cell], np.column_stack([each.areas @ kinds, each.size]))
        for each in tabulate_zones(edges, model.grid, window, baseline, progress.part(0.2, 0.6))
    ]
    if not pieces:
        raise UserError(
            tr("PEOPLE does not overlap the map. Choose polygons of the model's area, and check their CRS.")
        )
    # Built land if there is enough, or else any land, or else all of the polygon.
    totals = sum(np.stack([np.bincount(part, each, len(parts)) for each in land.T], 1) for part, _, _, land in pieces)
    totals = np.asarray(totals)[: len(drawn)]
    kind = np.select([totals[:, 0] > LEAST_BUILT * counts, totals[:, 1] > 0], [0, 1], 2)
    density = counts / np.maximum(totals[np.arange(len(kind)), kind], 1e-300)
    uncounted = (zones.edges.areas(len(zones.shapes)) - members @ edges.areas(len(parts))).clip(0)
    for done, (part, rows, columns, land) in enumerate(pieces):
        progress.part(0.6, 1).update(done / len(pieces))
        people, tile = (
            land[np.arange(len(part)), kind[tract[part]]] * density[tract[part]],
            window_around(rows, columns),
        )
        yield Residents(tile, members @ _matrix(part, rows, columns, people, tile, len(parts)), uncounted * (not done))


def _cut(
    tracts: Sequence[ogr.Geometry], shapes: Sequence[ogr.Geometry], progress: Progress
) -> tuple[list[ogr.Geometry], np.ndarray, sparse.csr_matrix]:
    """The tracts and then their parts in shapes that cut them, each one's tract, and which (shape, part) holds."""
    parts, tract, pairs = list(tracts), list(range(len(tracts))), []
    left, right, bottom, top = np.array([each.GetEnvelope() for each in tracts]).reshape(-1, 4).T
    with gdal_errors(tr("PEOPLE cannot be cut by ZONES. Run Fix geometries on both.")):
        for number, shape in enumerate(shapes):
            progress.check()
            (least_x, most_x, least_y, most_y), prepared = shape.GetEnvelope(), shape.CreatePreparedGeometry()
            boxed = (left < most_x) & (right > least_x) & (bottom < most_y) & (top > least_y)
            for near in np.flatnonzero(boxed).tolist():
                if prepared.Contains(tracts[near]):
                    pairs.append((number, near))
                elif prepared.Intersects(tracts[near]):
                    pairs.append((number, len(parts)))
                    parts.append(polygons_in(shape.Intersection(tracts[near])))
                    tract.append(near)
    places = tuple(np.array(pairs, int).reshape(-1, 2).T)
    return parts, np.array(tract, int), sparse.csr_matrix((np.ones(len(pairs)), places), (len(shapes), len(parts)))


def _homes(census: Census, model: Model, progress: Progress) -> np.ndarray:
    legend = model.legend
    homes = (
        np.isin(range(len(legend)), list(map(legend.index, census.classes)))
        if census.classes
        else inhabited_classes(legend)
    )
    if homes.any():
        names = ", ".join(name for name, chosen in zip(legend.names, homes) if chosen)
        progress.info(tr("Each polygon's people are spread over: {classes}.").format(classes=names))
    else:
        progress.warn(tr("No class is named as built land, so people are spread over all land. Set BUILT_CLASSES."))
    return homes


def _count(value: object, polygon: Polygon) -> float:
    if is_blank(value):
        return 0
    number = value
    if isinstance(value, str):
        text = re.sub(r"[\s']", "", value)
        if re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", text):  # nobody counts people to three decimals
            text = re.sub(r"[.,]", "", text)
        number = float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?", text) else None
    if not (isinstance(number, (int, float)) and 0 <= number < math.inf):
        message = tr(
            'PEOPLE, {feature}: "{value}" is not a number of people. Correct or empty it, or set PEOPLE_FIELD.'
        )
        raise UserError(message.format(feature=polygon.label, value=value))
    return number
