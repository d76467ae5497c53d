"""How many people live in each zone and cell, from a raster or from census polygons.

Zones may overlap, and all together count each person once.
"""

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
from ..scenarios.overlay import tabulate_zones
from ..scenarios.polygons import Polygon, Scenario, is_blank
from ..scenarios.regions import entries_of
from ..scenarios.weights import Weights, closing_area, density_area
from ..text import tr

# Cells. On the model's own grid, round coordinates can make an overlap exactly as large as a gap in the same cell.
_OFF_LATTICE = np.sqrt([[2], [3]])
LEAST_BUILT = 20e-6  # km² a person: a polygon with less built land has homes that the map misses
COARSE_PIXEL = 300  # m: over this, and over twice a cell, a pixel mixes quarters with the fields between them
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"  # thousands, or three decimals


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
        message = tr("PEOPLE does not overlap the map. Choose polygons of the model's area, and check their CRS.")
        raise UserError(message)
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
            "area. The ranges leave that out. Use a map that covers the polygons or, if the rest is water, tick "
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


def read_counts(values: Sequence[object], polygons: Sequence[Polygon]) -> np.ndarray:
    """0 where there is none. Text has the same decimal mark in the whole column."""
    cells = [re.sub(r"[\s'’]", "", each) if isinstance(each, str) else each for each in values]
    mark = _decimal_mark([each for each in cells if isinstance(each, str)])
    grouping, counts = "," if mark == "." else ".", np.zeros(len(cells))
    written = re.compile(rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?")
    for index, (number, polygon) in enumerate(zip(cells, polygons)):
        if is_blank(number):
            continue
        if isinstance(number, str) and written.fullmatch(number):
            number = float(number.replace(grouping, "").replace(mark, "."))
        if not (isinstance(number, (int, float)) and 0 <= number < math.inf):
            message = tr(
                'PEOPLE, {feature}: "{value}" is not a number of people. Correct or empty it, or set PEOPLE_FIELD.'
            )
            raise UserError(message.format(feature=polygon.label, value=values[index]))
        counts[index] = number
    return counts


def _decimal_mark(texts: Sequence[str]) -> str:
    other = {".": ",", ",": "."}
    doubtful = [text for text in texts if re.fullmatch(_EITHER, text)]
    for text in texts:
        marks = re.findall("[.,]", text)
        if marks and not re.fullmatch(_EITHER, text):
            return other[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]
    if not doubtful:
        return "."
    mark = doubtful[0][-4]
    if any(re.fullmatch(r"[1-9]\d*", text) for text in texts):  # with three decimals, one in a thousand is whole
        return other[mark]
    message = tr(
        'PEOPLE_FIELD holds text such as "{text}", in which the mark could set apart thousands or decimals. Make it a '
        "field of numbers, or write the counts without that mark."
    )
    raise UserError(message.format(text=doubtful[0]))
