"""A scenario on a model's grid: how much of each class lies in each polygon and cell, and what it turns into."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Callable, NamedTuple

import numpy as np
from scipy import sparse

from ..cover.builtin import LEAST_MAPPED
from ..cover.codes import factorize
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..errors import UserError
from ..executor import THREADS, Executor
from ..geometry.edges import Edges, between_grids, coverage, cut_into_cells, cut_into_tiles, inside, window_around
from ..geometry.faces import Faces, faces_of
from ..geometry.multipolygons import SLIVER
from ..geometry.shapes import Shapes, edges_on, extent_of, valid_shapes
from ..models.change import Change, Conversions
from ..models.model import Model
from ..models.support import SUPPORTED
from ..progress import Progress
from ..rasters.earth import describe_crs
from ..rasters.grid import Grid, Window, require_overlap
from ..text import tr
from .amounts import Amounts, amounts_of
from .instructions import Instruction, instructions_of, kinds_of
from .polygons import Polygon, Scenario
from .regions import LEAST_SUPPORTED, cell_support, with_footprints

TILE_PIXELS = 1024  # along a side
TILE_CELLS = 256
DENSE = 0.02  # of their extent: polygons that cover more are quicker in tiles of twice the side
LEAST_THREADED = 2**18  # pixels to a tile: with fewer, threads mostly wait for Python's lock
BLOCK_VALUES = 4_000_000  # read at once
MOST_HELD = 2**23  # values: enough for the largest tile of class codes
AREA_NODES = 17  # columns of a block at which true pixel areas are worked out
MAX_CELLS = 10_000_000  # under one scenario's polygons


class ZonalTable(NamedTuple):
    """Cells that polygons touch, and pieces: one for each polygon in each cell, in order of cell."""

    rows: np.ndarray  # (cell,)
    columns: np.ndarray
    shares: np.ndarray  # (cell, class); zeros where nothing is mapped
    mapped: np.ndarray  # (cell,): the part that has land cover
    cell_areas: np.ndarray  # (cell,) km²
    polygon: np.ndarray  # (piece,)
    cell: np.ndarray
    size: np.ndarray  # (piece,): the part of its cell
    areas: np.ndarray  # (piece, class) km²

    @classmethod
    def joined(cls, tiles: Iterable[ZonalTable], classes: int) -> ZonalTable:
        index, values, shares = np.zeros(0, np.intp), np.zeros(0), np.zeros((0, classes), "f4")
        parts, cells = [cls(index, index, shares, values, values, index, index, values, shares)], 0
        for tile in tiles:
            parts.append(tile._replace(cell=tile.cell + cells))
            cells += len(tile.rows)
        return cls(*map(np.concatenate, zip(*parts)))

    def by_polygon(self, count: int) -> np.ndarray:
        """The km² (polygon, class)."""
        return np.stack([np.bincount(self.polygon, areas, count) for areas in self.areas.T], 1)

    @property
    def land(self) -> np.ndarray:
        """The km² of each cell that its shares are parts of."""
        return self.cell_areas * counted_part(self.mapped)


def counted_part(mapped: np.ndarray) -> np.ndarray:
    """The part of a cell that shares refer to: its mapped land, as in training.

    Where too little is mapped for training, the rest is taken to stay as it is, and the whole cell counts.
    Otherwise a map cropped to one field would pass that field off as the whole cell.
    """
    return np.where(mapped < LEAST_MAPPED, 1, mapped)


def edges_in_cells(shapes: Shapes, scenario: Scenario, grid: Grid, progress: Progress) -> Edges:
    """In rows and columns of `grid`, numbered like the scenario's polygons. One that cannot be placed is refused."""
    edges = edges_on(shapes.geometries, shapes.wkt, grid, progress)
    placed = np.bincount(edges.shape, minlength=len(shapes.areas)) > 0
    if len(lost := np.flatnonzero((shapes.areas * shapes.near * (1 - shapes.overlapped) > 0) & ~placed)):
        message = tr("{feature}: It lies off the globe, or beyond what the model's CRS shows. Check the layer's CRS.")
        raise UserError(message.format(feature=scenario.polygons[lost[0]].label))
    return edges


@dataclass(frozen=True)
class _Tabulation:
    grid: Grid
    window: Window  # of `grid`: the cells that count
    baseline: CoverMap
    least_size: np.ndarray  # (polygon,): smaller pieces are rounding
    progress: Progress


def tabulate_zones(
    edges: Edges, grid: Grid, window: Window, baseline: CoverMap, progress: Progress
) -> Iterator[ZonalTable]:
    """Tile by tile, the land inside `edges`, which are in cells of `grid`. Only cells in `window` count."""
    pixels = math.sqrt(math.prod(grid.nominal_cell_size) / math.prod(baseline.grid.nominal_cell_size))
    sizes, extent = edges.areas(), edges.window()
    tile_pixels = TILE_PIXELS * (2 if sizes.sum() > DENSE * extent.height * extent.width else 1)
    side = 2 ** round(math.log2(np.clip(tile_pixels / pixels, 1, TILE_CELLS)))
    wanted = [part for tile, part in cut_into_tiles(edges, side, progress).items() if not tile.clipped(window).empty]
    least_size = SLIVER * sizes.clip(1e-9, 1)
    job = _Tabulation(grid, window, baseline, least_size, progress.unreported)
    read = pixels**2 * sum(math.prod(part.window()[2:]) for part in wanted)
    executor = THREADS if read > LEAST_THREADED * len(wanted) else Executor(1)
    for done, table in enumerate(executor.map(_count, wanted, progress, job), 1):
        progress.update(done / len(wanted))
        if table is not None:
            yield table


def _count(job: _Tabulation, edges: Edges) -> ZonalTable | None:
    pieces, polygon, rows, columns = cut_into_cells(edges)
    size = pieces.areas(len(polygon))
    keep = inside(rows, columns, job.window) & (size > job.least_size[polygon])
    if not keep.any():
        return None
    pieces, polygon, rows, columns, size = pieces.only(keep), polygon[keep], rows[keep], columns[keep], size[keep]
    window = window_around(rows, columns)
    places, cell = np.unique((rows - window.row) * window.width + columns - window.column, return_inverse=True)
    at = np.divmod(places, window.width)
    partial = size < 1 - 1e-9
    if partial.any():
        job = replace(job, baseline=_held(job.baseline, job.grid.part(window)))
    cover = shares_on(job.baseline, job.grid, window, job.progress)
    shares, mapped, cell_areas = np.nan_to_num(cover.shares[at]), cover.mapped[at], job.grid.cell_areas(window)[at]
    areas = shares[cell] * (mapped * cell_areas)[cell, None]
    partial &= mapped[cell] > 0
    if partial.any():
        areas[partial] = _class_areas(job, pieces.only(partial), (size * cell_areas[cell])[partial])
        areas[areas < (job.least_size[polygon] * cell_areas[cell])[:, None]] = 0
    order = np.argsort(cell, kind="stable")
    cells = at[0] + window.row, at[1] + window.column, shares, mapped, cell_areas
    return ZonalTable(*cells, polygon[order], cell[order], size[order], areas[order])


def _held(baseline: CoverMap, cells: Grid) -> CoverMap:
    """The pixels under cells that polygons cut are counted twice: by cell, and by piece."""
    window = baseline.grid.covering(cells).grown(1).clipped(baseline.grid.whole)
    values = window.height * window.width * (len(baseline.stack.codes) if baseline.stack else 1)
    return baseline.holding(window) if 0 < values <= MOST_HELD else baseline


def _class_areas(job: _Tabulation, pieces: Edges, piece_areas: np.ndarray) -> np.ndarray:
    """The km² (piece, class) inside pieces of cells, whose whole areas are about `piece_areas`."""
    baseline, edges = job.baseline, between_grids(pieces, job.grid, job.baseline.grid)
    areas = np.zeros((len(piece_areas), len(baseline.legend or ())))
    coarse = math.prod(baseline.grid.nominal_cell_size) >= math.prod(job.grid.nominal_cell_size)
    if (extent := edges.window().clipped(baseline.grid.whole)).empty:
        return areas
    pixel_areas = None if coarse else _pixel_areas(baseline.grid, extent)
    for batch in edges.batches():
        if (window := batch.window().clipped(baseline.grid.whole)).empty:
            continue
        runs = coverage(batch, window)
        # The finer grid tells true areas better.
        if pixel_areas is None:
            weights = runs.coverage * piece_areas[runs.shape] / batch.areas()[runs.shape]
        else:
            weights = runs.coverage * pixel_areas(
                runs.row + window.row, runs.column + window.column + (runs.length - 1) / 2
            )
        depth = areas.shape[1] if baseline.is_stack else 1
        for block in window.tiles(max(BLOCK_VALUES // (window.width * depth), 1), window.width):
            job.progress.check()
            row = runs.row - (block.row - window.row)
            if len(here := np.flatnonzero((row >= 0) & (row < block.height))):
                piece, start = runs.shape[here], row[here] * window.width + runs.column[here]
                firsts = np.flatnonzero(np.diff(piece, prepend=-1))
                areas[piece[firsts]] += _tally(baseline, block, firsts, start, runs.length[here], weights[here])
    return areas


def _pixel_areas(grid: Grid, window: Window) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function from rows and columns of `grid`, within `window`, to the true km² of the pixels there."""
    step = -(-window.width // (AREA_NODES - 1))
    rows = np.arange(window.row, window.row + window.height)
    nodes = grid.areas_at(rows, window.column + step * np.arange(AREA_NODES))
    if np.ptp(nodes) <= SLIVER * nodes.mean():  # as on equal-area maps
        return lambda rows, columns: nodes.mean()

    def at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        position = (columns - window.column) / step
        node = position.astype(np.intp)
        place = (rows - window.row) * AREA_NODES + node
        return nodes.take(place) + (nodes.take(place + 1) - nodes.take(place)) * (position - node)

    return at


def _tally(
    baseline: CoverMap, block: Window, firsts: np.ndarray, start: np.ndarray, length: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The weighted pixels (piece, class) of runs that begin at `start` in the flattened block.

    `firsts` (piece,) are where each piece's runs begin.
    """
    offsets = np.concatenate([[0], np.cumsum(length)]).astype("i4")
    pixel = np.ones(offsets[-1], np.intp)  # steps from each pixel to the next
    pixel[offsets[:-1]] = start - np.concatenate([[0], (start + length - 1)[:-1]])
    np.cumsum(pixel, out=pixel)
    count, bounds = len(firsts), offsets[np.append(firsts, len(start))]
    values, weights, classes = baseline.read(block), weight.repeat(length), len(baseline.legend or ())
    if baseline.stack:
        shares = values.reshape(-1, values.shape[-1])
        by_band = sparse.csr_matrix((weights, pixel, bounds), (count, len(shares))) @ shares
        return by_band @ (baseline.classes_of(np.array(baseline.stack.codes))[:, None] == np.arange(classes))
    codes, places = factorize(values.take(pixel))
    column = np.maximum(baseline.classes_of(codes) + 1, 0).astype("i4")  # the first is for no class
    return sparse.csr_matrix((weights, column.take(places), bounds), (count, classes + 1)).toarray()[:, 1:]


class Pieces(NamedTuple):
    """One for each face in each cell, in order of cell."""

    face: np.ndarray
    cell: np.ndarray
    area: np.ndarray  # km² that have land cover
    size: np.ndarray  # the same as a part of the cell


@dataclass(frozen=True)
class Overlay:
    """Every cell that a polygon touches. Conversions are in order of cell, and include those without evidence."""

    model: Model
    polygons: Sequence[Polygon]
    shapes: Shapes  # as drawn
    edges: Edges  # the same in cells
    faces: Faces
    instructions: list[Instruction]  # one for each polygon
    amounts: Amounts
    change: Change
    mapped: np.ndarray  # (cell,): the part that has land cover
    land: np.ndarray  # (cell,): the km² that shares and amounts are parts of
    owner: np.ndarray  # (conversion,): the last polygon that converts this land
    face: np.ndarray  # (conversion,)
    converted: np.ndarray  # (conversion,) km²
    pieces: Pieces

    @property
    def polygon_count(self) -> int:
        return len(self.shapes.geometries)

    @property
    def on_map(self) -> bool:
        return bool(self.pieces.area.any())

    @cached_property
    def sizes(self) -> np.ndarray:
        """(polygon,): the cells' worth of land on which it acts, mapped or not."""
        return self.faces.members @ self.faces.sizes

    @cached_property
    def face_areas(self) -> np.ndarray:
        """(face,): the km² that have land cover."""
        return np.bincount(self.pieces.face, self.pieces.area, len(self.faces)).astype(float)

    @cached_property
    def judged_faces(self) -> np.ndarray:
        """(face,): false where land is converted, and none of it with evidence. Means leave those out."""
        known, unknown = (self.km2_of(each, self.face, len(self.faces)) for each in (self.known, ~self.known))
        return (known > 0) | (unknown == 0)

    @cached_property
    def converted_in_cells(self) -> np.ndarray:
        """(cell,): the km² that have evidence."""
        return self.km2_of(self.known, self.change.conversions.cell, len(self.change))

    @cached_property
    def untraced(self) -> np.ndarray:
        """(period, conversion): those that left no trace in the data."""
        return self._of_conversions(self.model.untraced)

    def _of_conversions(self, table: np.ndarray) -> np.ndarray:
        """(..., conversion) from (..., from, to)."""
        _, old, new, _ = self.change.conversions
        return table.reshape(*table.shape[:-2], -1).take(old * table.shape[-1] + new, -1)

    @cached_property
    def missing(self) -> float:
        """The part that is off the baseline, on its nodata or off the model. Polygons count by percent."""
        shapes, weight = self.shapes, self.amounts.asked
        near = shapes.areas * shapes.near * (1 - shapes.overlapped)
        mapped = near * np.minimum(self.under_polygons(self.pieces.size) / np.maximum(self.sizes, 1e-300), 1)
        whole = weight @ (near + shapes.areas * (1 - shapes.near))
        return float(1 - weight @ mapped / whole) if whole else 0.0

    @cached_property
    def known(self) -> np.ndarray:
        """Which conversions have evidence in some period."""
        return self._of_conversions(self.model.support.known)

    @cached_property
    def hidden(self) -> np.ndarray:
        """(period, conversion): those that have evidence only in other periods."""
        return self._of_conversions(self.model.hidden)

    @cached_property
    def extrapolations(self) -> np.ndarray:
        """(period, reason, conversion): see `Support.extrapolations`."""
        found: list[np.ndarray] = []
        for support in self.model.supports:
            alike = (known for known, other in zip(found, self.model.supports) if support.judges_like(other))
            same = next(alike, None)
            found.append(support.extrapolations(self.change) if same is None else same)
        return np.array(found)

    @cached_property
    def support_levels(self) -> np.ndarray:
        """(period, conversion): the level of support."""
        return np.array([each.levels(self.change, why) for each, why in zip(self.model.supports, self.extrapolations)])

    @cached_property
    def supported(self) -> np.ndarray:
        """(period, conversion): those that count, in cells that the map of support shows as within the evidence."""
        cells = np.array([cell_support(self.change, levels) == SUPPORTED for levels in self.support_levels])
        return self.known & ~self.hidden & cells[:, self.change.conversions.cell]

    @cached_property
    def always_supported(self) -> np.ndarray:
        """Which conversions are `supported` in every period that has evidence for them."""
        return self.supported.any(0) & (self.supported | self.hidden).all(0)

    def has_number(self, owner: np.ndarray, count: int) -> np.ndarray:
        """(period, owner): whether the period has evidence for nearly all of the land that is counted as converted."""
        hidden = np.array([self.km2_of(each, owner, count) for each in self.hidden])
        return hidden <= (1 - LEAST_SUPPORTED) * (self.km2_of(self.known, owner, count) if hidden.any() else 0)

    def km2_of(self, chosen: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
        """(owner,): the km² of the `chosen` conversions. Most kinds that are asked for have none."""
        return np.bincount(owner, self.converted * chosen, count).astype(float) if chosen.any() else np.zeros(count)

    def per_polygon(self, values: np.ndarray) -> np.ndarray:
        """The sum for each polygon of one value for each conversion."""
        return np.bincount(self.owner, values, self.polygon_count)

    def under_polygons(self, values: np.ndarray) -> np.ndarray:
        """The sum for each polygon of one value for each piece. Land counts for all the polygons that act on it."""
        return self.faces.members @ np.bincount(self.pieces.face, values, len(self.faces))


def common_window(model: Model, baseline: CoverMap) -> Window:
    """The model's cells that the baseline reaches."""
    return require_overlap(model.grid, baseline.grid, "MODEL", "BASELINE")


@dataclass(frozen=True)
class Layout:
    """Where a scenario's polygons act, and the land there today. The `table`'s polygons are the faces."""

    model: Model
    polygons: Sequence[Polygon]
    shapes: Shapes
    edges: Edges
    faces: Faces
    table: ZonalTable
    instructions: list[Instruction]

    def overlay(self, progress: Progress) -> Overlay:
        """Other `instructions` may be tried on the same layout, if they replace all land and are alike as before."""
        model, table = self.model, self.table
        amounts = amounts_of(self.instructions, self.faces, table.by_polygon(len(self.faces)), model.legend, progress)
        flow, conversions, converted = _conversions(table, amounts)
        area, owners = table.areas.sum(1), (amounts.flows.owner[flow], amounts.flows.face[flow])
        change = with_footprints(Change(table.rows, table.columns, table.shares, conversions), model.blur)
        pieces = Pieces(table.polygon, table.cell, area, area / table.cell_areas[table.cell])
        drawing = self.polygons, self.shapes, self.edges, self.faces, self.instructions
        return Overlay(model, *drawing, amounts, change, table.mapped, table.land, *owners, converted, pieces)


def overlay_scenario(model: Model, baseline: CoverMap, scenario: Scenario, progress: Progress) -> Overlay:
    """The exact km² that each polygon converts in each of the model's cells. No effect is worked out yet."""
    return lay_out(model, baseline, scenario, progress).overlay(progress.unreported)


def lay_out(model: Model, baseline: CoverMap, scenario: Scenario, progress: Progress) -> Layout:
    instructions = instructions_of(scenario, model.legend)
    if word := next((each.ignored_measure for each in scenario.polygons if each.ignored_measure), ""):
        message = tr('The field measure is ignored, since it holds "{word}" and not part, points or target.')
        progress.warn(message.format(word=word))
    window = common_window(model, baseline)
    shapes = valid_shapes(scenario.polygons, scenario.wkt, model.grid.part(window), progress.part(0, 0.1))
    edges = edges_in_cells(shapes, scenario, model.grid, progress)
    replacing = np.array([each.replaces_all for each in instructions], bool)
    faces = faces_of(
        shapes, edges, replacing, np.array(kinds_of(instructions), int), model.grid, progress.part(0.1, 0.2)
    )
    if min(faces.sizes.sum(), window.height * window.width) > MAX_CELLS:
        message = tr("The polygons cover more than {limit:,} of the model's cells. Run the area in parts.")
        raise UserError(message.format(limit=MAX_CELLS))
    table = ZonalTable.joined(
        tabulate_zones(faces.edges, model.grid, window, baseline, progress.part(0.2, 1)), len(model.legend)
    )
    drawn = edges.areas(len(instructions))
    overlapped = ((drawn - faces.members @ faces.sizes) / np.maximum(drawn, 1e-300)).clip(0)
    return Layout(model, scenario.polygons, replace(shapes, overlapped=overlapped), edges, faces, table, instructions)


def require_on_map(overlays: Sequence[Overlay], baseline: CoverMap, scenario: Scenario) -> None:
    """Refuse a scenario of which no polygon lies on mapped land."""
    if not any(overlay.shapes.drawn.any() for overlay in overlays):
        message = tr("SCENARIO has no polygon with an area. Draw one or, if only selected features count, select one.")
        raise UserError(message)
    if not any(overlay.on_map for overlay in overlays):
        left, right, bottom, top = extent_of(scenario.polygons)
        message = tr(
            "No polygon of SCENARIO overlaps mapped land within the model's area. The polygons cover x {left:.8g} to "
            "{right:.8g}, y {bottom:.8g} to {top:.8g} in {crs}; BASELINE covers {baseline}; MODEL covers {model}. "
            "Draw on the map, and check that each layer has the right CRS."
        )
        extents = {"baseline": baseline.grid.extent_text, "model": overlays[0].model.grid.extent_text}
        crs = describe_crs(scenario.wkt).name
        raise UserError(message.format(left=left, right=right, bottom=bottom, top=top, crs=crs, **extents))


def _conversions(table: ZonalTable, amounts: Amounts) -> tuple[np.ndarray, Conversions, np.ndarray]:
    """The flow of each conversion, the conversions, and their km²."""
    flows = amounts.flows
    piece, old = np.nonzero((flows.counts > 0)[table.polygon] & (table.areas > 0))
    entry, flow = flows.of(table.polygon[piece], old)
    piece, old = piece[entry], old[entry]
    cell, converted = table.cell[piece], table.areas[piece, old] * flows.part[flow]
    amount = converted / table.land[cell]
    # Rounding must not take more of a class than a cell has.
    stock = cell * table.shares.shape[1] + old
    amount *= np.minimum(1, table.shares.take(stock) / np.bincount(stock, amount)[stock])
    return flow, Conversions(cell, old, flows.new[flow], amount), converted
