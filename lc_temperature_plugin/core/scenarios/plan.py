"""A scenario worked out on a model's grid: which land turns into what, and by which polygon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cover.maps import CoverMap
from ..errors import UserError
from ..models.change import Change, Conversions
from ..models.evidence import SUPPORTED
from ..models.model import Model
from ..progress import Progress
from ..rasters.earth import describe_crs
from ..rasters.grid import Window, require_overlap
from ..text import tr
from .census import Census, edges_in_cells, take_census
from .edges import Edges
from .patch import cell_support
from .polygons import EVERY_CLASS, Scenario, instructions_of
from .shapes import Shapes, clean_shapes, extent_of

MAX_CELLS = 10_000_000  # under one scenario's polygons


@dataclass(frozen=True)
class Plan:
    """Every cell that a polygon touches. Conversions are in order of cell, and include those without evidence."""

    model: Model
    shapes: Shapes
    edges: Edges  # in cells
    instructions: np.ndarray  # (polygon, field of `Instruction`)
    change: Change
    mapped: np.ndarray  # (cell,): the part that has land cover
    land: np.ndarray  # (cell,): the km² that shares and amounts are parts of
    owner: np.ndarray  # (conversion,): the polygon
    converted: np.ndarray  # (conversion,) km²
    piece_polygon: np.ndarray  # (piece,): one for each polygon in each cell, in order of cell
    piece_cell: np.ndarray
    piece_area: np.ndarray  # km² that have land cover
    piece_size: np.ndarray  # the same as a part of the cell

    @property
    def polygon_count(self) -> int:
        return len(self.shapes.geometries)

    @property
    def on_map(self) -> bool:
        return bool(self.piece_area.any())

    @cached_property
    def missing(self) -> float:
        """The part of the plan that is off the baseline, on its nodata or off the model. Polygons count by percent."""
        shapes, (source, target, part) = self.shapes, self.instructions.T
        near = shapes.areas * shapes.near * (1 - shapes.overlapped)
        mapped_size = np.bincount(self.piece_polygon, self.piece_size, self.polygon_count)
        mapped = near * np.minimum(mapped_size / np.maximum(self.edges.areas(self.polygon_count), 1e-300), 1)
        weight = part * (source != target)
        whole = weight @ (near + shapes.areas * (1 - shapes.near))
        return float(1 - weight @ mapped / whole) if whole else 0.0

    @cached_property
    def known(self) -> np.ndarray:
        """Which conversions have evidence."""
        return self.model.evidence.known[self.change.conversions.source, self.change.conversions.target]

    @cached_property
    def support(self) -> np.ndarray:
        """Each conversion's level of support."""
        return self.model.evidence.support(self.change)

    @cached_property
    def supported(self) -> np.ndarray:
        """Which conversions are counted and lie in cells that the map of support shows as within the evidence."""
        return self.known & (cell_support(self.change, self.support) == SUPPORTED)[self.change.conversions.cell]

    def per_polygon(self, values: np.ndarray) -> np.ndarray:
        """The sum for each polygon of one value for each conversion."""
        return np.bincount(self.owner, values, self.polygon_count)


def common_window(model: Model, baseline: CoverMap) -> Window:
    """The model's cells that the baseline reaches."""
    return require_overlap(model.grid, baseline.grid, "MODEL", "BASELINE")


def make_plan(model: Model, baseline: CoverMap, scenario: Scenario, progress: Progress) -> Plan:
    instructions = np.array(instructions_of(scenario, model.legend)).reshape(-1, 3)
    window = common_window(model, baseline)
    shapes = clean_shapes(scenario, model.grid.part(window), progress.part(0, 0.2))
    edges = edges_in_cells(shapes, scenario, model.grid)
    if min(edges.areas(len(instructions)).sum(), window.height * window.width) > MAX_CELLS:
        message = tr("The polygons cover more than {limit:,} of the model's cells. Run the area in parts.")
        raise UserError(message.format(limit=MAX_CELLS))
    parts, cells = [_part(_no_land(len(model.legend)), instructions, 0)], 0
    for census in take_census(edges, model.grid, window, baseline, progress.part(0.2, 1)):
        parts.append(_part(census, instructions, cells))
        cells += len(census.rows)
    rows, columns, shares, cell, source, target, amount, *rest = map(np.concatenate, zip(*parts))
    change = Change(rows, columns, shares, Conversions(cell, source, target, amount))
    return Plan(model, shapes, edges, instructions, change, *rest)


def require_on_map(plans: Sequence[Plan], baseline: CoverMap, scenario: Scenario) -> None:
    """Refuse a scenario of which no polygon lies on mapped land."""
    if not any(plan.shapes.drawn.any() for plan in plans):
        raise UserError(
            tr("SCENARIO has no polygon with an area. Draw one or, if only selected features count, select one.")
        )
    if not any(plan.on_map for plan in plans):
        left, right, bottom, top = extent_of(scenario)
        message = tr(
            "No polygon of SCENARIO overlaps mapped land within the model's area. The polygons cover x {left:.8g} to "
            "{right:.8g}, y {bottom:.8g} to {top:.8g} in {crs}; BASELINE covers {baseline}; MODEL covers {model}. "
            "Draw on the map, and check that each layer has the right CRS."
        )
        extents = {"baseline": baseline.grid.extent_text, "model": plans[0].model.grid.extent_text}
        crs = describe_crs(scenario.wkt).name
        raise UserError(message.format(left=left, right=right, bottom=bottom, top=top, crs=crs, **extents))


def _no_land(classes: int) -> Census:
    index, values = np.zeros(0, np.intp), np.zeros(0)
    shares = np.zeros((0, classes), "f4")
    return Census(index, index, shares, values, values, index, index, values, shares)


def _part(census: Census, instructions: np.ndarray, first_cell: int) -> tuple[np.ndarray, ...]:
    """One tile's share of a plan's arrays."""
    classes = census.shares.shape[1]
    sources, targets, parts = instructions[census.polygon].T[..., None]
    chosen = ((sources == EVERY_CLASS) | (sources == np.arange(classes))) & (targets != np.arange(classes))
    moved = census.areas * parts * chosen
    piece, source = np.nonzero(moved)
    cell, converted = census.cell[piece], moved[piece, source]
    amount = converted / census.land[cell]
    # Rounding must not take more of a class than a cell has.
    stock = cell * classes + source
    amount *= np.minimum(1, census.shares.take(stock) / np.bincount(stock, amount)[stock])
    area = census.areas.sum(1)
    return (
        *(census.rows, census.columns, census.shares),
        *(cell + first_cell, source, targets[piece, 0].astype(np.intp), amount),
        *(census.mapped, census.land, census.polygon[piece], converted),
        *(census.polygon, census.cell + first_cell, area, area / census.cell_areas[census.cell]),
    )
