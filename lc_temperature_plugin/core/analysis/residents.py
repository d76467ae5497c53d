"""How many people live in each zone and cell, from a raster or from a census.

Zones may overlap, and all together count each person once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Union

import numpy as np
from osgeo import ogr
from scipy import sparse, spatial

from ..cover.legend import Legend
from ..cover.maps import CoverMap
from ..cover.roles import INHABITED, has_role, require_roles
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
from ..geometry.multipolygons import SLIVER, polygon_through
from ..geometry.shapes import edges_on, in_crs, stacked, valid_shapes
from ..models.model import Model
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid, Window
from ..scenarios.notes import NOTICEABLE
from ..scenarios.polygons import Polygon, Scenario
from ..scenarios.regions import entries_of
from ..scenarios.value_rasters import Parameters
from ..scenarios.value_units import DENSEST_KM2, crowding
from ..scenarios.weights import Weights, WeightSource, open_weights
from ..scenarios.zonal import tabulate_zones
from ..text import rounded_count, tr
from .census import Census, overlap_remedy

# Cells. On the model's own grid, round coordinates can make an overlap exactly as large as a gap in the same cell.
_OFF_LATTICE = np.sqrt([[2], [3]])
_NUDGE = 1e-7 * _OFF_LATTICE  # takes points off the borders of cells and zones
POPULATION = Parameters("POPULATION", "PEOPLE_UNIT", "POPULATION_BANDS")
COARSE_PIXEL = 300  # m: over this, and over twice a cell, a pixel mixes quarters with the fields between them
_SPACED_POINTS = 1000  # whose distances to their neighbours show how fine a table of points is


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


class _Land(NamedTuple):
    pieces: _Pieces  # in order of shape. Their values are km² (piece, kind), and last those that are not mapped
    sizes: np.ndarray  # (piece,): its part of its cell
    present: np.ndarray  # (class,)


Population = Union[Weights, Census]


def open_population(given: WeightSource | Census, model: Model, baseline: CoverMap) -> Population:
    return given if isinstance(given, Census) else open_weights(given, model.grid, baseline, POPULATION)


def residents_of(
    population: Population, zones: Zones, model: Model, baseline: CoverMap, progress: Progress
) -> Iterator[Residents]:
    if isinstance(population, Weights):
        yield _remark(zones, crowding(*population.total, population.unit))
        yield from _from_raster(population, zones, progress)
        return
    yield from (_remark(zones, caution) for caution in population.cautions)
    if population.polygons.polygons:
        yield from _from_polygons(population, zones, model, baseline, progress)
    elif population.points.size:
        yield from _about_points(population, zones, model.grid, progress)
    else:
        raise _off_the_map()
    yield from _from_points(population.points, zones, progress.unreported)


def _off_the_map() -> UserError:
    return UserError(
        tr("PEOPLE does not overlap the map. Check that it covers the model's area, and its CRS or PEOPLE_CRS.")
    )


def _remark(zones: Zones, doubt: str, uncounted: np.ndarray | None = None) -> Residents:
    """Without people."""
    uncounted = np.zeros(len(zones.shapes)) if uncounted is None else uncounted
    return _residents(zones, Window(0, 0, 1, 1), _Pieces(*np.zeros((4, 0), np.intp)), uncounted, doubt)


def _residents(zones: Zones, window: Window, people: _Pieces, uncounted: np.ndarray, doubt: str = "") -> Residents:
    """`people` and `uncounted` are by the zones' shapes."""
    cell = (people.rows - window.row) * window.width + people.columns - window.column
    size = len(zones.shapes), window.height * window.width
    by_zone = zones.members @ sparse.csr_matrix((people.values, (people.shape, cell)), size)
    uncounted = zones.members @ uncounted
    present = np.flatnonzero(np.diff(by_zone.indptr) + uncounted)
    return Residents(window, present, by_zone[present], uncounted[present], doubt)


def _from_raster(population: Weights, zones: Zones, progress: Progress) -> Iterator[Residents]:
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


def _about_points(census: Census, zones: Zones, grid: Grid, progress: Progress) -> Iterator[Residents]:
    places, people = census.points[:2].T, census.points[2]
    window, size = window_around(*places.T), math.sqrt(math.prod(grid.cell_size))
    yield _remark(zones, crowding(people.sum(), window.height * window.width * size**2 / 1e6, census.unit))
    sample = places[:: len(places) // _SPACED_POINTS + 1]
    spacing = np.median(spatial.cKDTree(places).query(sample, 2)[0][:, 1]) if len(places) > 1 else 0.0
    if spacing * size > max(COARSE_PIXEL, 2 * size):
        message = tr(
            "The points of PEOPLE lie about {size:,.0f} m apart, and all people count at their point. The ranges leave "
            "out that they may live elsewhere. Use finer points, or census polygons."
        )
        yield _remark(zones, message.format(size=spacing * size))
    # Between the points nobody lives, but beyond them the table may have been cut.
    count, windows = len(zones.shapes), (grid.whole, window.grown(math.ceil(spacing)).clipped(grid.whole))
    modelled, covered = (inside_part(zones.edges, each, count, progress) for each in windows)
    beyond = np.where(covered > SLIVER, modelled - covered, 1)
    yield _remark(zones, "", zones.edges.areas(count) * beyond)


def _from_points(points: np.ndarray, zones: Zones, progress: Progress) -> Iterator[Residents]:
    """A point on a border lies in one of its zones."""
    (rows, columns), people, none = points[:2] + _NUDGE, points[2], np.zeros(len(zones.shapes))
    tiles = cut_into_tiles(zones.edges, NEIGHBOURHOOD, progress) if len(people) else {}
    for tile, edges in tiles.items():
        here = np.flatnonzero(inside(rows, columns, tile))
        cell = (rows[here].astype(np.intp) << 32) + columns[here].astype(np.intp)
        here, cell = here[np.argsort(cell)], np.sort(cell)
        for batch in edges.batches() if len(here) else ():
            progress.check()
            outlines, shape, row, column = cut_into_cells(batch)
            first, end = (
                np.searchsorted(cell, (row << 32) + column, side)[outlines.shape] for side in ("left", "right")
            )
            edge, step = expanded(end - first)
            point, (start, stop, piece) = here[first[edge] + step], outlines.take(edge)
            # Each edge that passes east of a point adds to its winding number, which is 1 inside and 0 outside.
            down, across = stop - start
            passing = (start[0] <= rows[point]) != (stop[0] <= rows[point])
            east = ((start[1] - columns[point]) * down + (rows[point] - start[0]) * across) * down > 0
            sums = np.bincount(piece, np.sign(down) * (passing & east) * people[point], len(shape))
            found = _Pieces(shape, row, column, sums).take(np.flatnonzero(sums > 1e-9))
            if len(found.shape):
                yield _residents(zones, window_around(found.rows, found.columns), found, none)


def _from_polygons(
    census: Census, zones: Zones, model: Model, baseline: CoverMap, progress: Progress
) -> Iterator[Residents]:
    """Each polygon's people are spread over its homes, and counted in the zones' shapes that hold that land.

    Land that the baseline does not map keeps its part of them by area, since it may be more of the town.
    """
    grid, drawn, counts = model.grid, census.polygons.polygons, np.asarray(census.counts, float)
    tracts = valid_shapes(drawn, census.polygons.wkt, grid, progress.part(0, 0.1))
    kinds = land_to_live_on(model.legend, census.classes)
    edges = edges_on(tracts.geometries, tracts.wkt, grid, progress)
    tabulated = _land_in(edges, grid, baseline, kinds, progress.part(0.1, 0.3))
    whole = tabulated.pieces
    *lands, unmapped = (np.bincount(whole.shape, each, len(drawn)) for each in whole.values.T)
    if not (mapped := lands[-1]).any():
        raise _off_the_map()
    if not census.classes:
        why = tr("People are spread over the land that is lived on.")
        require_roles(model.legend, why, tabulated.present, tr("Or name that land in BUILT_CLASSES."))
    in_area = tracts.near * inside_part(edges, grid.whole, len(drawn), progress).clip(0, 1)
    km2 = census.unit.km2
    even = counts / km2 if km2 else counts * in_area / np.maximum(mapped + unmapped, 1e-30)  # per km²
    if not census.add_overlaps:
        _refuse_overlaps(tabulated, even, grid)
    around = window_around(whole.rows, whole.columns)
    extent = around.height * around.width * math.prod(grid.cell_size) / 1e6
    yield _remark(zones, crowding(even @ (mapped + unmapped), extent, census.unit))
    elsewhere = np.where(census.mapped_only & (mapped > 0), 0, even)  # per km² that is not mapped
    on_map = even * mapped + (even - elsewhere) * unmapped
    density = np.column_stack([*_densities(on_map, lands), elsewhere])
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
        parts = _land_in(edges, grid, baseline, kinds, step).pieces
        pair = np.append(held[place], cut[parts.shape])
        rows, columns, land = (np.concatenate(both) for both in zip(whole.take(entries)[1:], parts[1:]))
        people = (land * density[tract[pair]]).sum(1)
        tile = rows // NEIGHBOURHOOD * grid.width + columns // NEIGHBOURHOOD
        for here in map(_Pieces(shape[pair], rows, columns, people).take, index_groups(tile)):
            yield _residents(zones, window_around(here.rows, here.columns), here, none)
    doubt = ""
    if (elsewhere * unmapped)[counted & (mapped > 0)].sum() > NOTICEABLE * on_map[counted].sum():
        doubt = tr(
            "BASELINE maps only a part of some polygons of PEOPLE, so their people are divided between the parts by "
            "area. The ranges leave that out. Use a map that covers the polygons or, if the rest is water, tick "
            "MAPPED_ONLY."
        )
    yield _remark(zones, doubt, uncounted.clip(0))


def _densities(people: np.ndarray, lands: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """People per km² of each kind of land in each polygon. Only those that one kind cannot hold go on to the next."""
    for land in lands:
        held = people if land is lands[-1] else np.minimum(people, DENSEST_KM2 * land)
        people = people - held
        yield held / np.maximum(land, 1e-300) * (land > 0)


def _refuse_overlaps(land: _Land, density: np.ndarray, grid: Grid) -> None:
    """As where districts lie on their own tracts. Borders that were drawn a little apart pass."""
    shape, rows, columns, areas = land.pieces
    people = areas[:, -2:].sum(1) * density[shape]
    _, cell = np.unique(rows * grid.width + columns, return_inverse=True)
    twice = people @ (1 - 1 / np.bincount(cell, land.sizes * (people > 0)).clip(1)[cell])
    if twice > NOTICEABLE * people.sum():
        message = tr("Polygons of PEOPLE overlap, so about {people} people may be counted twice.")
        raise UserError(f"{message.format(people=rounded_count(twice))} {overlap_remedy()}")


def _land_in(edges: Edges, grid: Grid, baseline: CoverMap, kinds: np.ndarray, progress: Progress) -> _Land:
    """`kinds` is (class, kind)."""
    none, present = np.zeros(0, np.intp), np.zeros(len(kinds), bool)
    found = [(none, none, none, np.zeros((0, kinds.shape[1] + 1)), np.zeros(0))]
    for table in tabulate_zones(edges, grid, grid.whole, baseline, progress):
        unmapped = (table.size * table.cell_areas[table.cell] - table.areas.sum(1)).clip(0)
        land = np.column_stack([table.areas @ kinds, unmapped * (table.mapped[table.cell] < 1)])
        present |= table.areas.any(0)
        found.append((table.polygon, table.rows[table.cell], table.columns[table.cell], land, table.size))
    *pieces, sizes = map(np.concatenate, zip(*found))
    order = np.argsort(pieces[0], kind="stable")
    return _Land(_Pieces(*pieces).take(order), sizes[order], present)


def land_to_live_on(legend: Legend, classes: Sequence[object]) -> np.ndarray:
    """(class, kind): homes, then these with the open land around them, then dry land, and last all land."""
    homes = np.isin(range(len(legend)), list(map(legend.index, classes))) if classes else has_role(legend, *INHABITED)
    others = ~has_role(legend, "water", "paved"), ~has_role(legend, "water"), np.ones(len(legend), bool)
    return np.column_stack([homes, *(homes | each for each in others)]).astype(float)


def homes_text(legend: Legend, classes: Sequence[object]) -> str:
    names = ", ".join(name for name, home in zip(legend.names, land_to_live_on(legend, classes)[:, 0]) if home)
    return tr("Each polygon's people are spread over: {classes}.").format(
        classes=names or tr("all land but water and paving")
    )
