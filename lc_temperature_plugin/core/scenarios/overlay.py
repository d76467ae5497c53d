"""A scenario worked out on a model's grid: which land turns into what, and by which polygon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cover.maps import CoverMap
from ..errors import UserError
from ..geometry.edges import Edges
from ..geometry.shapes import Shapes, clean_shapes, extent_of
from ..models.change import Change, Conversions
from ..models.model import Model
from ..models.support import SUPPORTED
from ..progress import Progress
from ..rasters.earth import describe_crs
from ..rasters.grid import Window, require_overlap
from ..text import tr
from .amounts import Amounts, amounts_of
from .instructions import Instruction, instructions_of
from .patch import LEAST_SUPPORTED, cell_support
from .polygons import Scenario
from .regions import with_footprints
from .tabulation import ZonalTable, edges_in_cells, tabulate_zones

MAX_CELLS = 10_000_000  # under one scenario's polygons


class Pieces(NamedTuple):
    """One for each polygon in each cell, in order of cell."""

    polygon: np.ndarray
    cell: np.ndarray
    area: np.ndarray  # km² that have land cover
    size: np.ndarray  # the same as a part of the cell


@dataclass(frozen=True)
class Overlay:
    """Every cell that a polygon touches. Conversions are in order of cell, and include those without evidence."""

    model: Model
    shapes: Shapes
    edges: Edges  # in cells
    instructions: list[Instruction]  # one for each polygon
    amounts: Amounts
    change: Change
    mapped: np.ndarray  # (cell,): the part that has land cover
    land: np.ndarray  # (cell,): the km² that shares and amounts are parts of
    owner: np.ndarray  # (conversion,): the polygon
    converted: np.ndarray  # (conversion,) km²
    pieces: Pieces

    @property
    def polygon_count(self) -> int:
        return len(self.shapes.geometries)

    @property
    def on_map(self) -> bool:
        return bool(self.pieces.area.any())

    @cached_property
    def missing(self) -> float:
        """The part that is off the baseline, on its nodata or off the model. Polygons count by percent."""
        shapes, weight = self.shapes, self.amounts.asked
        near = shapes.areas * shapes.near * (1 - shapes.overlapped)
        mapped_size = np.bincount(self.pieces.polygon, self.pieces.size, self.polygon_count)
        mapped = near * np.minimum(mapped_size / np.maximum(self.edges.areas(self.polygon_count), 1e-300), 1)
        whole = weight @ (near + shapes.areas * (1 - shapes.near))
        return float(1 - weight @ mapped / whole) if whole else 0.0

    @cached_property
    def known(self) -> np.ndarray:
        """Which conversions have evidence in some period."""
        return self.model.support.known[self.change.conversions.old, self.change.conversions.new]

    @cached_property
    def hidden(self) -> np.ndarray:
        """(period, conversion): those that have evidence only in other periods."""
        return self.model.hidden[:, self.change.conversions.old, self.change.conversions.new]

    @cached_property
    def extrapolations(self) -> np.ndarray:
        """(period, reason, conversion): see `Support.extrapolations`."""
        return np.array([support.extrapolations(self.change) for support in self.model.supports])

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
        counted = np.bincount(owner, self.converted * self.known, count)
        hidden = np.array([np.bincount(owner, self.converted * each, count) for each in self.hidden])
        return hidden <= (1 - LEAST_SUPPORTED) * counted

    def per_polygon(self, values: np.ndarray) -> np.ndarray:
        """The sum for each polygon of one value for each conversion."""
        return np.bincount(self.owner, values, self.polygon_count)


def common_window(model: Model, baseline: CoverMap) -> Window:
    """The model's cells that the baseline reaches."""
    return require_overlap(model.grid, baseline.grid, "MODEL", "BASELINE")


def overlay_scenario(model: Model, baseline: CoverMap, scenario: Scenario, progress: Progress) -> Overlay:
    """The exact km² that each polygon converts in each of the model's cells. No effect is worked out yet."""
    instructions = instructions_of(scenario, model.legend)
    if word := next((each.ignored_measure for each in scenario.polygons if each.ignored_measure), ""):
        message = tr('The field measure is ignored, since it holds "{word}" and not part, points or target.')
        progress.warn(message.format(word=word))
    window = common_window(model, baseline)
    shapes = clean_shapes(scenario.polygons, scenario.wkt, model.grid.part(window), progress.part(0, 0.2))
    edges = edges_in_cells(shapes, scenario, model.grid, progress)
    if min(edges.areas(len(instructions)).sum(), window.height * window.width) > MAX_CELLS:
        message = tr("The polygons cover more than {limit:,} of the model's cells. Run the area in parts.")
        raise UserError(message.format(limit=MAX_CELLS))
    table = ZonalTable.joined(
        tabulate_zones(edges, model.grid, window, baseline, progress.part(0.2, 1)), len(model.legend)
    )
    amounts = amounts_of(instructions, table.by_polygon(len(instructions)), model.legend)
    piece, conversions, converted = _conversions(table, amounts)
    area = table.areas.sum(1)
    return Overlay(
        model=model,
        shapes=shapes,
        edges=edges,
        instructions=instructions,
        amounts=amounts,
        change=with_footprints(Change(table.rows, table.columns, table.shares, conversions), model.blur),
        mapped=table.mapped,
        land=table.land,
        owner=table.polygon[piece],
        converted=converted,
        pieces=Pieces(table.polygon, table.cell, area, area / table.cell_areas[table.cell]),
    )


def require_on_map(overlays: Sequence[Overlay], baseline: CoverMap, scenario: Scenario) -> None:
    """Refuse a scenario of which no polygon lies on mapped land."""
    if not any(overlay.shapes.drawn.any() for overlay in overlays):
        raise UserError(
            tr("SCENARIO has no polygon with an area. Draw one or, if only selected features count, select one.")
        )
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
    """The piece of each conversion, the conversions, and their km²."""
    land = amounts.sources[table.polygon] & (table.areas > 0)
    piece, old, slot = np.nonzero(land[:, :, None] & (amounts.part > 0)[table.polygon, None])
    cell, polygon = table.cell[piece], table.polygon[piece]
    converted = table.areas[piece, old] * amounts.part[polygon, slot]
    amount = converted / table.land[cell]
    # Rounding must not take more of a class than a cell has.
    stock = cell * table.shares.shape[1] + old
    amount *= np.minimum(1, table.shares.take(stock) / np.bincount(stock, amount)[stock])
    return piece, Conversions(cell, old, amounts.new[polygon, slot], amount), converted
