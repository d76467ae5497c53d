"""How many people live in each zone and cell, from a raster or from census polygons."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..cover.maps import CoverMap
from ..cover.roles import inhabited_classes, water_classes
from ..errors import UserError
from ..geometry.edges import (
    NEIGHBOURHOOD,
    Edges,
    coverage,
    cut_into_cells,
    cut_into_tiles,
    expanded,
    index_groups,
    inside,
    window_around,
)
from ..geometry.intersections import intersections
from ..geometry.shapes import edges_on, in_crs, valid_shapes
from ..models.model import Model
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid, Window
from ..scenarios.area_labels import closing_area, density_area
from ..scenarios.notes import NOTICEABLE
from ..scenarios.polygons import Scenario, is_blank
from ..scenarios.regions import entries_of
from ..scenarios.tabulation import tabulate_zones
from ..scenarios.weights import Weights
from ..text import tr
from .census_counts import read_counts
from .zones import Zones, inside_part

LEAST_BUILT = 20e-6  # km² a person: a polygon with less built land has homes that the map misses
COARSE_PIXEL = 300  # m: over this, and over twice a cell, a pixel mixes quarters with the fields between them


class Residents(NamedTuple):
    """Of some zones in one part of the model's grid. The same part may come again, with other people."""

    window: Window
    zones: np.ndarray  # (zone,): rows of `Zones.members`
    people: sparse.csr_matrix  # (zone, cell of the window)
    uncounted: np.ndarray  # (zone,): the cells whose people are not known
    doubt: str  # about where they live


class _Pieces(NamedTuple):
    """One for each shape in each of the model's cells."""

    shape: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def take(self, index: np.ndarray) -> _Pieces:
        return _Pieces(*(each[index] for each in self))


@dataclass(frozen=True)
class Census:
    polygons: Scenario
    counts: Sequence[object]  # as they were typed
    classes: Sequence[object] = ()  # that people live on; empty: the built ones
    field: str = ""  # its name may say that the counts are densities
    mapped_only: bool = False  # nobody lives where the baseline has no land cover, as on a sea that is nodata


def _residents(zones: Zones, window: Window, people: _Pieces, uncounted: np.ndarray, doubt: str = "") -> Residents:
    """`people` and `uncounted` are by the zones' shapes."""
    cell = (people.rows - window.row) * window.width + people.columns - window.column
    size = len(zones.shapes), window.height * window.width
    by_zone = zones.members @ sparse.csr_matrix((people.values, (people.shape, cell)), size)
    uncounted = zones.members @ uncounted
    present = np.flatnonzero(np.diff(by_zone.indptr) + uncounted)
    return Residents(window, present, by_zone[present], uncounted[present], doubt)


def from_raster(population: Weights, zones: Zones, progress: Progress) -> Iterator[Residents]:
    """People are spread evenly over their pixel."""
    grid, pixel = population.model_grid, math.sqrt(math.prod(population.grid.cell_size))
    finer, doubt = pixel**2 < 0.99 * math.prod(grid.cell_size), ""
    if pixel > max(COARSE_PIXEL, 2 * max(grid.cell_size)):
        doubt = tr(
            "POPULATION has pixels of {size:,.0f} m, and people are spread evenly over each. The ranges leave out that "
            "they may live elsewhere in it. Use a finer raster, or census polygons."
        ).format(size=pixel)
    tiles = cut_into_tiles(zones.edges, NEIGHBOURHOOD, progress)
    for done, (tile, edges) in enumerate(tiles.items()):
        if (window := edges.window().clipped(tile).clipped(grid.whole)).empty:
            continue
        counts = population.around(window, 0)
        for batch in edges.batches():
            progress.update(done / len(tiles))
            if finer:  # a zone's border then divides a cell's people unevenly
                outlines, shape, rows, columns = cut_into_cells(batch)
                keep = inside(rows, columns, window)
                outlines, shape, rows, columns = outlines.only(keep), shape[keep], rows[keep], columns[keep]
                sizes, people = outlines.areas(len(shape)), population.within(outlines, len(shape), progress)
            else:
                runs = coverage(batch, window)
                run, step = expanded(runs.length)
                shape, sizes = runs.shape[run], runs.coverage[run]
                rows, columns = runs.row[run] + window.row, runs.column[run] + step + window.column
                people = sizes * counts.values[rows - window.row, columns - window.column]
            unknown = np.maximum(counts.outside, counts.blank)[rows - window.row, columns - window.column]
            uncounted = np.bincount(shape, sizes * unknown, len(zones.shapes))
            yield _residents(zones, window, _Pieces(shape, rows, columns, people), uncounted, doubt)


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
    kinds = np.stack([_homes(census, model, progress), ~water_classes(model.legend), np.ones(len(model.legend))], 1)
    edges = edges_on(tracts.geometries, tracts.wkt, grid, progress)
    whole = _land_in(edges, grid, baseline, kinds, progress.part(0.1, 0.3))
    built, dry, mapped, unmapped = totals = np.array([np.bincount(whole.shape, e, len(drawn)) for e in whole.values.T])
    if not mapped.any():
        raise UserError(
            tr("PEOPLE does not overlap the map. Choose polygons of the model's area, and check their CRS.")
        )
    in_area = tracts.near * inside_part(edges, grid.whole, len(drawn), progress).clip(0, 1)
    even = counts / density_km2 if density_km2 else counts * in_area / np.maximum(mapped + unmapped, 1e-30)  # per km²
    elsewhere = np.where(census.mapped_only & (mapped > 0), 0, even)  # per km² that is not mapped
    on_map = even * mapped + (even - elsewhere) * unmapped
    # Built land if there is enough, or else any land, or else all that is mapped.
    kind = np.select([built > LEAST_BUILT * on_map, dry > 0], [0, 1], 2)
    density = on_map / np.maximum(totals[kind, np.arange(len(kind))], 1e-300)
    shapes = in_crs(zones.shapes, zones.wkt, tracts.wkt, progress)
    sizes, uncounted = edges.areas(len(drawn)), zones.edges.areas(len(shapes))
    counted, none = np.zeros(len(drawn), bool), np.zeros(len(shapes))
    batches = [np.unique(each.shape) for each in zones.edges.batches()]
    for done, numbers in enumerate(batches):
        step = progress.part(0.3, 1).step(done, len(batches))
        with gdal_errors(tr("PEOPLE cannot be cut by ZONES. Run Fix geometries on both.")):
            found = list(intersections([shapes[each] for each in numbers], tracts.geometries, tracts.boxes, step))
        shape, tract = np.array([each[:2] for each in found], np.intp).reshape(-1, 2).T
        is_cut = np.array([part is not tracts.geometries[index] for _, index, part in found], bool)
        held, cut = np.flatnonzero(~is_cut), np.flatnonzero(is_cut)
        edges = edges_on([found[each][2] for each in cut], tracts.wkt, grid, step)
        shape, counted[tract] = numbers[shape], True
        uncounted -= np.bincount(shape[held], sizes[tract[held]], len(shapes))
        uncounted -= np.bincount(shape[cut], edges.areas(len(cut)), len(shapes))
        # A tract that a shape holds whole is tabulated already.
        entries, place = entries_of(whole.shape, tract[held])
        parts = _land_in(edges, grid, baseline, kinds, step)
        pair = np.append(held[place], cut[parts.shape])
        rows, columns, land = (np.concatenate(both) for both in zip(whole.take(entries)[1:], parts[1:]))
        own = tract[pair]
        people = land[np.arange(len(own)), kind[own]] * density[own] + land[:, -1] * elsewhere[own]
        tile = rows // NEIGHBOURHOOD * grid.width + columns // NEIGHBOURHOOD
        for here in map(_Pieces(shape[pair], rows, columns, people).take, index_groups(tile)):
            yield _residents(zones, window_around(here.rows, here.columns), here, none)
    doubt = ""
    if (elsewhere * unmapped)[counted & (mapped > 0)].sum() > NOTICEABLE * on_map[counted].sum():
        doubt = tr(
            "BASELINE maps only a part of some polygons of PEOPLE, so their people are divided between the parts by "
            "area. The ranges leave that out. Use a baseline that covers the polygons or, if the rest is water, tick "
            "MAPPED_ONLY."
        )
    yield _residents(zones, Window(0, 0, 1, 1), _Pieces(*np.zeros((4, 0), np.intp)), uncounted.clip(0), doubt)


def _density_area(field: str) -> float | None:
    refusal = tr(
        "PEOPLE_FIELD seems to hold densities (“{label}”), but does not say for what area. Choose a field of counts, "
        "or end its name with _per_km2 or _per_ha."
    )
    return closing_area(field) or density_area([field], refusal)


def _land_in(edges: Edges, grid: Grid, baseline: CoverMap, kinds: np.ndarray, progress: Progress) -> _Pieces:
    """In order of shape. The values are km² (piece, kind) by `kinds` (class, kind), and last those not mapped."""
    none = np.zeros(0, np.intp)
    found = [(none, none, none, np.zeros((0, kinds.shape[1] + 1)))]
    for table in tabulate_zones(edges, grid, grid.whole, baseline, progress):
        unmapped = (table.size * table.cell_areas[table.cell] - table.areas.sum(1)).clip(0)
        land = np.column_stack([table.areas @ kinds, unmapped * (table.mapped[table.cell] < 1)])
        found.append((table.polygon, table.rows[table.cell], table.columns[table.cell], land))
    pieces = _Pieces(*map(np.concatenate, zip(*found)))
    return pieces.take(np.argsort(pieces.shape, kind="stable"))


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
