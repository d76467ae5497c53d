"""Where a raster's cells lie."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from osgeo import gdal, osr

from ..errors import UserError
from ..text import tr
from .earth import areas_from_equator, describe_crs, ground_steps, same_crs, spatial_reference, transform_points

__all__ = ["Grid", "Window", "interpolate", "no_overlap", "require_overlap", "spatial_reference"]

# Positions that differ by less than this part of a cell are the same.
TOLERANCE = 1e-4
# Metres between the places where a projection's scale is measured.
_SCALE_SPACING = 25_000


class Window(NamedTuple):
    """A rectangle of cells."""

    row: int
    column: int
    height: int
    width: int

    @classmethod
    def enclosing(cls, windows: Sequence[Window]) -> Window:
        top, left = min(window.row for window in windows), min(window.column for window in windows)
        bottom = max(window.row + window.height for window in windows)
        right = max(window.column + window.width for window in windows)
        return cls(int(top), int(left), int(bottom - top), int(right - left))

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.column, self.column + self.width)

    @property
    def empty(self) -> bool:
        return self.height <= 0 or self.width <= 0

    def grown(self, margin: int) -> Window:
        return Window(self.row - margin, self.column - margin, self.height + 2 * margin, self.width + 2 * margin)

    def clipped(self, limit: Window) -> Window:
        row, column = max(self.row, limit.row), max(self.column, limit.column)
        bottom = min(self.row + self.height, limit.row + limit.height)
        right = min(self.column + self.width, limit.column + limit.width)
        return Window(row, column, max(bottom - row, 0), max(right - column, 0))

    def within(self, outer: Window) -> Window:
        """This window counted from the corner of `outer`."""
        return Window(self.row - outer.row, self.column - outer.column, self.height, self.width)

    def tiles(self, height: int, width: int) -> Iterator[Window]:
        """Row by row. Those along the bottom and the right may be smaller."""
        for row in range(self.row, self.row + self.height, height):
            for column in range(self.column, self.column + self.width, width):
                yield Window(row, column, height, width).clipped(self)


@dataclass(frozen=True)
class Grid:
    """`height` rows of `width` cells. Rows and columns count from the corner, so a cell's centre is at 0.5."""

    transform: tuple[float, ...]  # GDAL's six numbers
    height: int
    width: int
    wkt: str

    @classmethod
    def of(cls, dataset: gdal.Dataset) -> Grid:
        """The grid exactly as GDAL reports it."""
        return cls(tuple(dataset.GetGeoTransform()), dataset.RasterYSize, dataset.RasterXSize, dataset.GetProjection())

    def apply_to(self, dataset: gdal.Dataset) -> None:
        dataset.SetGeoTransform(self.transform)
        dataset.SetSpatialRef(self.crs)

    @property
    def crs(self) -> osr.SpatialReference:
        return spatial_reference(self.wkt)

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def to_map(self, rows: np.ndarray | float, columns: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Map x and y, in the CRS's unit and the arguments' shape, of positions in cells from the corner."""
        left, dx, row_dx, top, column_dy, dy = self.transform
        return np.asarray(left + dx * columns + row_dx * rows), np.asarray(top + column_dy * columns + dy * rows)

    def to_cells(self, x: np.ndarray | float, y: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Fractional rows and columns of map positions, in the shape of `x` and `y`."""
        a, b, c, d, e, f = gdal.InvGeoTransform(self.transform)
        return np.asarray(d + e * x + f * y), np.asarray(a + b * x + c * y)

    def part(self, window: Window) -> Grid:
        """The grid of a window, which may reach outside this one."""
        left, top = self.to_map(window.row, window.column)
        _, dx, row_dx, _, column_dy, dy = self.transform
        return Grid((float(left), dx, row_dx, float(top), column_dy, dy), window.height, window.width, self.wkt)

    def coarsened(self, step: int) -> Grid:
        """With cells of `step` × `step` of these, from the same corner."""
        transform = tuple(np.multiply(self.transform, (1, step, step, 1, step, step)).tolist())
        return Grid(transform, -(-self.height // step), -(-self.width // step), self.wkt)

    def resized(self, height: int, width: int) -> Grid:
        """The same ground in so many rows and columns."""
        down, across = height / self.height, width / self.width
        transform = np.divide(self.transform, (1, across, down, 1, across, down))
        return Grid(tuple(transform.tolist()), height, width, self.wkt)

    def subdivided(self, parts: int) -> Grid:
        """With each cell divided into `parts` × `parts`."""
        return self.resized(self.height * parts, self.width * parts)

    def same_crs(self, other: Grid) -> bool:
        return same_crs(self.wkt, other.wkt)

    def parallel_to(self, other: Grid) -> bool:
        """Whether both grids' rows and columns run along the axes of one CRS."""
        return not any(grid.transform[2] or grid.transform[4] for grid in (self, other)) and self.same_crs(other)

    def locate(self, other: Grid, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fractional rows and columns here of positions on `other`; NaN where this CRS cannot show them."""
        x, y = other.to_map(rows, columns)
        if not self.same_crs(other):
            x, y = transform_points(other.wkt, self.wkt, x, y)
            crs = describe_crs(self.wkt)
            if crs.geographic:
                middle, _ = self.to_map(self.height / 2, self.width / 2)
                x = x - crs.turn * np.round((x - middle) / crs.turn)
        return self.to_cells(x, y)

    def aligned_window(self, other: Grid) -> Window | None:
        """Where `other` lies here if its cells are this grid's, else None. The window may reach outside."""
        if bool(self.wkt) != bool(other.wkt):
            return None
        # Positions are compared, not definitions, since one CRS can be spelled in many ways.
        points = np.reshape(other._samples(3), (2, -1))
        offsets = np.array(self.locate(other, *points)) - points
        shift = np.round(offsets[:, :1])
        if not np.abs(offsets - shift).max() <= 10 * TOLERANCE:
            return None
        return Window(int(shift[0, 0]), int(shift[1, 0]), other.height, other.width)

    def aligns_with(self, other: Grid) -> bool:
        """Whether the grids have the same cells, whatever their extents."""
        return self.aligned_window(other) is not None

    def covering(self, other: Grid) -> Window:
        """The window of this grid that covers `other`; empty if they do not overlap."""
        if self.same_crs(other):
            return self._bounding(*self.locate(other, *other._samples(2)), margin=-TOLERANCE)
        if aligned := self.aligned_window(other):
            return aligned.clipped(self.whole)
        rows, columns = self.locate(other, *other._samples(17))
        if np.isfinite(rows).all() and other.size_metres < 3e6:
            # Edges bulge between the points by less than they bend at them.
            bend = max(np.abs(np.diff(at, 2, axis)).max() for at in (rows, columns) for axis in (0, 1))
            return self._bounding(rows, columns, margin=bend)
        # Points of each grid that fall in the other, since a projection may fail far from its centre.
        own_rows, own_columns = self._samples(65)
        inside = other._holds(*other.locate(self, own_rows, own_columns))
        rows, columns = self.locate(other, *other._samples(65))
        held = self._holds(rows, columns)
        rows, columns = np.append(rows[held], own_rows[inside]), np.append(columns[held], own_columns[inside])
        return self._bounding(rows, columns, margin=max(self.height, self.width) / 32)

    def _samples(self, count: int) -> list[np.ndarray]:
        axes = np.linspace(0, self.height, count), np.linspace(0, self.width, count)
        return list(np.meshgrid(*axes, indexing="ij"))

    def _holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (rows >= 0) & (rows <= self.height) & (columns >= 0) & (columns <= self.width)

    def _bounding(self, rows: np.ndarray, columns: np.ndarray, margin: float) -> Window:
        if not rows.size:
            return Window(0, 0, 0, 0)
        top, left = math.floor(rows.min() - margin), math.floor(columns.min() - margin)
        bottom, right = math.ceil(rows.max() + margin), math.ceil(columns.max() + margin)
        return Window(top, left, max(bottom - top, 1), max(right - left, 1)).clipped(self.whole)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Least x, least y, greatest x and greatest y."""
        x, y = self.to_map(*self._samples(2))
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def extent_text(self) -> str:
        left, bottom, right, top = self.bounds
        return tr("x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g} in {crs}").format(
            left=left, right=right, bottom=bottom, top=top, crs=describe_crs(self.wkt).name
        )

    def extent_of(self, parameter: str) -> str:
        """A sentence on the layer that has this grid."""
        return tr("{parameter} covers {extent}.").format(parameter=parameter, extent=self.extent_text)

    @property
    def nominal_cell_size(self) -> tuple[float, float]:
        """A cell's height and width in metres, ignoring the projection's scale; for degrees, at the equator."""
        metres = describe_crs(self.wkt).metres
        _, dx, row_dx, _, column_dy, dy = self.transform
        return math.hypot(row_dx, dy) * metres, math.hypot(dx, column_dy) * metres

    @property
    def size_metres(self) -> float:
        """Roughly, the longer side."""
        height, width = self.nominal_cell_size
        return max(height * self.height, width * self.width)

    @cached_property
    def cell_size(self) -> tuple[float, float]:
        """The true height and width in metres of the cell at the centre."""
        steps = self._steps(np.array(self.height / 2), np.array(self.width / 2))
        height, width = np.linalg.norm(steps, axis=-1)
        return (float(height), float(width)) if height * width > 0 else self.nominal_cell_size

    def cell_areas(self, window: Window | None = None) -> np.ndarray:
        """True areas in km², (row, column), of the whole grid or of a window."""
        row, column, height, width = window or self.whole
        return self.areas_at(np.arange(row, row + height), np.arange(column, column + width))

    def areas_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """True areas in km², (row, column), of the cells in each of `rows` and each of `columns`."""
        _, dx, row_dx, top, column_dy, dy = self.transform
        if not (rows.size and columns.size):
            return np.zeros((rows.size, columns.size))
        if describe_crs(self.wkt).geographic and not (row_dx or column_dy):
            zones = areas_from_equator(self.wkt, top + dy * (rows + 1)) - areas_from_equator(self.wkt, top + dy * rows)
            return np.outer(np.abs(zones * dx) / 1e6, np.ones(columns.size))
        nominal = self.nominal_cell_size
        step = max(_SCALE_SPACING // max(nominal), 1)
        nodes = [np.union1d(at // step, at // step + 1) * step for at in (rows, columns)]
        down, across = self._steps(*np.meshgrid(nodes[0] + 0.5, nodes[1] + 0.5, indexing="ij"))
        areas = np.linalg.norm(np.cross(down, across), axis=-1)
        areas = np.where(areas > 0, areas, nominal[0] * nominal[1])
        return interpolate(areas / 1e6, nodes[0], nodes[1], rows, columns)

    def _steps(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Vectors in metres, (2, ..., 3), of one cell down and one across; NaN off the globe."""
        reach = min(500 / max(self.nominal_cell_size), 50)
        x, y = self.to_map(
            np.stack([rows - reach, rows + reach, rows, rows]),
            np.stack([columns, columns, columns - reach, columns + reach]),
        )
        return ground_steps(self.wkt, x, y) / (2 * reach)


def interpolate(
    values: np.ndarray, node_rows: np.ndarray, node_columns: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(row, column): `values` (node row, node column) at ascending nodes, bilinearly at `rows` and `columns`."""
    for nodes, wanted in (node_columns, columns), (node_rows, rows):
        values = values.T
        lower = np.clip(np.searchsorted(nodes, wanted, "right") - 1, 0, len(nodes) - 2)
        part = (wanted - nodes[lower]) / (nodes[lower + 1] - nodes[lower])
        values = values[lower] + np.diff(values, axis=0)[lower] * part[:, None]
    return values


def require_overlap(first: Grid, second: Grid, first_name: str, second_name: str) -> Window:
    """The window of `first` that covers `second`, or a refusal that shows both extents."""
    window = first.covering(second)
    if window.empty:
        raise no_overlap(first, second, first_name, second_name)
    return window


def no_overlap(first: Grid, second: Grid, first_name: str, second_name: str) -> UserError:
    message = tr("The layers do not overlap. {extents} Choose layers of the same area, and check each one's CRS.")
    return UserError(message.format(extents=f"{first.extent_of(first_name)} {second.extent_of(second_name)}"))
