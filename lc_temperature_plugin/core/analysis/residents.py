"""How many people live in each zone and cell, from a raster or from census polygons."""

from __future__ import annotations

import math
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
from ..scenarios.area_labels import closing_area, density_area
from ..scenarios.notes import NOTICEABLE
from ..scenarios.polygons import Scenario, is_blank
from ..scenarios.regions import LARGEST
from ..scenarios.tabulation import ZonalTable, tabulate_zones
from ..scenarios.weights import Weights
from ..text import tr
from .census_counts import read_counts
from .zones import Zones, inside_part

LEAST_BUILT = 20e-6  # km² a person: a polygon with less built land has homes that the map misses
COARSE_PIXEL = 300  # m: over this, and over twice a cell, a pixel mixes quarters with the fields between them


class Residents(NamedTuple):
    """Of one part of the model's grid. Each matrix is (shape, cell of the window)."""

    window: Window
    people: sparse.csr_matrix
    uncounted: np.ndarray | float = 0.0  # (shape,): the cells whose people are not known
    doubt: str = ""  # about where they live


@dataclass(frozen=True)
class Census:
    polygons: Scenario
    counts: Sequence[object]  # as they were typed
    classes: Sequence[object] = ()  # that people live on; empty: the built ones
    field: str = ""  # its name may say that the counts are densities
    mapped_only: bool = False  # nobody lives where the baseline has no land cover, as on a sea that is nodata


def _matrix(
    shape: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, window: Window, count: int
) -> sparse.csr_matrix:
    cell = (rows - window.row) * window.width + columns - window.column
    return sparse.csr_matrix((values, (shape, cell)), (count, window.height * window.width))


def from_raster(population: Weights, edges: Edges, count: int, progress: Progress) -> Iterator[Residents]:
    """`edges` are those of `count` shapes, in the model's cells. People are spread evenly over their pixel."""
    grid = population.model_grid
    finer = math.prod(population.grid.cell_size) < 0.99 * math.prod(grid.cell_size)
    tiles, pixel = cut_into_tiles(edges, LARGEST), math.sqrt(math.prod(population.grid.cell_size))
    doubt = tr(
        "POPULATION has pixels of {size:,.0f} m, and people are spread evenly over each. The ranges leave out that "
        "they may live elsewhere in it. Use a finer raster, or census polygons."
    ).format(size=pixel) * (pixel > max(COARSE_PIXEL, 2 * max(grid.cell_size)))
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
        by_shape = _matrix(shape, rows, columns, people, window, count)
        yield Residents(window, by_shape, np.bincount(shape, sizes * unknown, count), doubt)


def from_census(
    census: Census, zones: Zones, model: Model, baseline: CoverMap, progress: Progress
) -> Iterator[Residents]:
    """Each polygon's people are spread over its built land, and counted in the zones' shapes that hold that land.

    Land that the baseline does not map keeps its part of them by area, since it may be more of the town.
    """
    grid, drawn = model.grid, census.polygons.polygons
    counts, density_km2 = read_counts(census.counts, drawn), _density_area(census.field)
    if blank := sum(is_blank(value) and bool(polygon.wkb) for value, polygon in zip(census.counts, drawn)):
        progress.warn(tr("Polygons of PEOPLE that have no number, and count as empty: {count:,}.").format(count=blank))
    tracts = valid_shapes(drawn, census.polygons.wkt, grid, progress.part(0, 0.1))
    shapes = [in_crs(each, zones.wkt, tracts.wkt) for each in zones.shapes]
    parts, tract, members = _cut(tracts.geometries, shapes, progress)
    edges = onto_grid(edges_of(parts), tracts.wkt, grid)
    kinds = np.stack([_homes(census, model, progress), ~water_classes(model.legend), np.ones(len(model.legend))], 1)
    pieces = [
        (each.polygon, each.rows[each.cell], each.columns[each.cell], _land(each, kinds))
        for each in tabulate_zones(edges, grid, grid.whole, baseline, progress.part(0.2, 0.6))
    ]
    totals = np.zeros((4, len(parts)))
    for part, _, _, land in pieces:
        totals += [np.bincount(part, each, len(parts)) for each in land.T]
    built, dry, mapped, unmapped = totals = totals[:, : len(drawn)]
    if not mapped.any():
        raise UserError(
            tr("PEOPLE does not overlap the map. Choose polygons of the model's area, and check their CRS.")
        )
    in_area = tracts.near * inside_part(edges, grid.whole, len(parts))[: len(drawn)].clip(0, 1)
    even = counts / density_km2 if density_km2 else counts * in_area / np.maximum(mapped + unmapped, 1e-30)  # per km²
    elsewhere = np.where(census.mapped_only & (mapped > 0), 0, even)  # per km² that is not mapped
    on_map = even * mapped + (even - elsewhere) * unmapped
    # Built land if there is enough, or else any land, or else all that is mapped.
    kind = np.select([built > LEAST_BUILT * on_map, dry > 0], [0, 1], 2)
    density = on_map / np.maximum(totals[kind, np.arange(len(kind))], 1e-300)
    uncounted = (zones.edges.areas(len(zones.shapes)) - members @ edges.areas(len(parts))).clip(0)
    counted = np.bincount(tract, members.T @ np.ones(len(shapes)), len(drawn)) > 0
    doubt = tr(
        "BASELINE maps only a part of some polygons of PEOPLE, so their people are divided between the parts by "
        "area. The ranges leave that out. Use a baseline that covers the polygons or, if the rest is water, tick "
        "MAPPED_ONLY."
    ) * bool((elsewhere * unmapped)[counted & (mapped > 0)].sum() > NOTICEABLE * on_map[counted].sum())
    for done, (part, rows, columns, land) in enumerate(pieces):
        progress.part(0.6, 1).update(done / len(pieces))
        own, tile = tract[part], window_around(rows, columns)
        people = land[np.arange(len(part)), kind[own]] * density[own] + land[:, -1] * elsewhere[own]
        by_shape = members @ _matrix(part, rows, columns, people, tile, len(parts))
        yield Residents(tile, by_shape, uncounted * (not done), doubt)


def _density_area(field: str) -> float | None:
    refusal = tr(
        "PEOPLE_FIELD seems to hold densities (“{label}”), but does not say for what area. Choose a field of counts, "
        "or end its name with _per_km2 or _per_ha."
    )
    return closing_area(field) or density_area([field], refusal)


def _land(table: ZonalTable, kinds: np.ndarray) -> np.ndarray:
    """The km² of each piece by `kinds` (class, kind), and last those that are not mapped."""
    unmapped = (table.size * table.cell_areas[table.cell] - table.areas.sum(1)).clip(0)
    return np.column_stack([table.areas @ kinds, unmapped * (table.mapped[table.cell] < 1)])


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
