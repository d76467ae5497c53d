"""A scenario on a model's grid: the land under its polygons, and what that turns into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cover.maps import CoverMap
from ..errors import UserError
from ..geometry.edges import Edges
from ..geometry.faces import Faces, faces_of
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
from .zonal import ZonalTable, tabulate_zones

MAX_CELLS = 10_000_000  # under one scenario's polygons


def edges_in_cells(shapes: Shapes, scenario: Scenario, grid: Grid, progress: Progress) -> Edges:
    """In rows and columns of `grid`, numbered like the scenario's polygons. One that cannot be placed is refused."""
    edges = edges_on(shapes.geometries, shapes.wkt, grid, progress)
    placed = np.bincount(edges.shape, minlength=len(shapes.areas)) > 0
    if len(lost := np.flatnonzero((shapes.areas * shapes.near * (1 - shapes.overlapped) > 0) & ~placed)):
        message = tr("{feature}: It lies off the globe, or beyond what the model's CRS shows. Check the layer's CRS.")
        raise UserError(message.format(feature=scenario.polygons[lost[0]].label))
    return edges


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
