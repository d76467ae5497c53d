"""Finished projects: their outlines and years, as users give them or as two maps show them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..cover.layer import CoverLayer
from ..errors import UserError
from ..geometry.edges import Edges, coverage, expanded, index_groups
from ..geometry.multipolygons import outlines
from ..geometry.shapes import edges_on, extent_of, valid_shapes
from ..progress import Progress
from ..rasters.earth import describe_crs
from ..rasters.grid import Grid, Window
from ..scenarios.polygons import Polygon, is_blank
from ..text import tr

MOST_SITES = 2000  # about a minute's work
CHANGED = 0.5  # of a cell, for it to belong to a changed patch
_YEAR = re.compile(r"(?<![\d])(?:19|20)\d\d(?=(?:\d{4})?(?!\d))")  # also in 20050301
# As in 1995-99 or 1995 to '99, but also in 2005-07. A year and a month before a day are no span.
_SHORT_END = re.compile(r"(?<!\d)((?:19|20)\d\d)\s*([-/\u2010-\u2015\u2212]|[^\W\d]+(?=\s))\s*['’]?(\d\d?)(?![-/.]?\d)")
_LONGEST_WORKS = 25  # years: 2005-03 is no span
_STRIP_CELLS = 2**19


class Works(NamedTuple):
    """The first and the last calendar year in which the land was changing."""

    start: int
    end: int

    @property
    def text(self) -> str:
        return str(self.start) if self.start == self.end else f"{self.start}–{self.end}"


@dataclass(frozen=True)
class Project:
    polygon: Polygon
    works: Works


def works_of(label: str, start: object, end: object) -> Works:
    """From years, dates or a span such as "2003-2005". One of the two may be blank."""
    years = []
    for value, parameter in (start, "START_FIELD"), (end, "END_FIELD"):
        if is_blank(value):
            continue
        text = _with_full_years(label, str(value), is_blank(start) or is_blank(end))
        if not (found := _YEAR.findall(text)):
            message = tr("{feature}: “{value}” names no year. Write it as 2005 or 2005-03-01, or set {parameter}.")
            raise UserError(message.format(feature=label, value=value, parameter=parameter))
        years.append(list(map(int, found)))
    if not years:
        message = tr("{feature}: The years of its works are not known. Set START_YEAR and END_YEAR, or START_FIELD.")
        raise UserError(message.format(feature=label))
    works = Works(years[0][0], years[-1][-1])
    if works.start > works.end:
        message = tr("{feature}: The works end in {end}, before they start in {start}. Check START_YEAR and END_YEAR.")
        raise UserError(message.format(feature=label, **works._asdict()))
    return works


def _with_full_years(label: str, text: str, alone: bool) -> str:
    """Spells out the end of "1995-99". A doubtful end is asked about if the text stands `alone` for all the works."""

    alone = alone and len(_YEAR.findall(text)) == 1

    def spelled_out(found: re.Match[str]) -> str:
        first, between, short = int(found[1]), found[2], int(found[3])
        last = first + (short - first) % 10 ** len(found[3])
        doubtful = between.isalpha() or (1 <= short <= 12 and between in "-/")  # another number, or a month
        if not first < last <= first + _LONGEST_WORKS or (doubtful and not alone):
            return found[0]
        if doubtful:
            message = tr(
                "{feature}: “{value}” may mean the years {first} to {last}. If so, write {first}-{last}, or set "
                "END_YEAR. If not, as for a month, set both START_FIELD and END_FIELD to its field."
            )
            raise UserError(message.format(feature=label, value=text, first=first, last=last))
        return f"{first}-{last}"

    return _SHORT_END.sub(spelled_out, text)


def no_area() -> UserError:
    return UserError(tr("SITES has no polygon with an area. Draw one or, if only selected features count, select one."))


def require_few(count: int) -> None:
    if not count:
        raise no_area()
    if count > MOST_SITES:
        message = tr("SITES has more than {limit:,} polygons. Dissolve each project into one, or run them in parts.")
        raise UserError(message.format(limit=MOST_SITES))


class Outline(NamedTuple):
    """A site on a grid."""

    edges: Edges  # in cells; none if it has no area or lies far from the grid
    near: float = 1  # the part of the site that they enclose

    @property
    def cells(self) -> float:
        return float(self.edges.areas().sum())

    def on(self, window: Window, step: int) -> Outline:
        """In the cells of a window of its grid, coarsened by `step`."""
        return self._replace(edges=self.edges.moved(-np.array([[window.row], [window.column]])).scaled(1 / step))

    def covered(self, window: Window) -> np.ndarray:
        """(row, column): the part of each cell of a window that it covers."""
        parts = np.zeros((window.height, window.width), "f4")
        if len(self.edges.shape) and not window.empty:
            runs = coverage(self.edges, window)
            run, step = expanded(runs.length)
            parts[runs.row[run], runs.column[run] + step] = runs.coverage[run]
        return np.where(parts > 1e-6, parts, np.float32(0))


def outlines_on(polygons: Sequence[Polygon], wkt: str, grid: Grid, progress: Progress) -> list[Outline]:
    """One for each polygon. Refused if none touches the grid."""
    shapes = valid_shapes(polygons, wkt, grid, progress)
    if not shapes.drawn.any():
        raise no_area()
    edges, found = edges_on(shapes.geometries, shapes.wkt, grid, progress), [Outline(Edges.none())] * len(polygons)
    for own in map(edges.take, progress.watching(index_groups(edges.shape))):
        if not own.window().clipped(grid.whole).empty:
            found[own.shape[0]] = Outline(own._replace(shape=0 * own.shape), shapes.near[own.shape[0]])
    if not any(each.cells for each in found):
        left, right, bottom, top = extent_of(polygons)
        message = tr(
            "No polygon of SITES overlaps the scenes. The polygons cover x {left:.8g} to {right:.8g}, y {bottom:.8g} "
            "to {top:.8g} in {crs}. {scenes} Check that each layer has the right CRS."
        )
        texts = {"crs": describe_crs(shapes.wkt).name, "scenes": grid.extent_of("INPUT")}
        raise UserError(message.format(left=left, right=right, bottom=bottom, top=top, **texts))
    return found


def changed_part(change: np.ndarray) -> np.ndarray:
    """(...): the part of each cell that changed class, from the change of its shares (..., class). 0 if unmapped."""
    return np.abs(np.nan_to_num(change)).sum(-1) / 2


def changed_patches(maps: CoverLayer, least_km2: float, progress: Progress) -> list[Polygon]:
    """The connected patches that became one class, in the maps' CRS, from the largest."""
    grid = maps.grid
    became = np.zeros((grid.height, grid.width), "u2")  # the class, from 1
    for strip in progress.watching(grid.whole.tiles(max(_STRIP_CELLS // grid.width, 1), grid.width)):
        change = np.nan_to_num(np.asarray(maps.read(strip).change))
        became[strip.slices] = (change.argmax(-1) + 1) * (changed_part(change) >= CHANGED)
    patches, count = np.zeros(became.shape, "i4"), 0
    for new in progress.watching(np.flatnonzero(np.bincount(became.ravel())[1:]) + 1):
        found, more = ndimage.label(became == new)
        patches[found > 0] = found[found > 0] + count
        count += more
    km2 = np.bincount(patches.ravel())[1:] * np.prod(grid.cell_size) / 1e6
    largest = np.argsort(-km2, kind="stable")[: np.count_nonzero(km2 >= least_km2 * (1 - 0.01))]
    if not len(largest):
        message = tr(
            "No patch of {size:g} ha or more changed between BEFORE and AFTER. Lower LEAST_AREA, or give SITES."
        )
        raise UserError(message.format(size=100 * least_km2))
    if len(largest) > MOST_SITES:
        message = tr("{count:,} patches changed. The {limit:,} largest are measured.")
        progress.warn(message.format(count=len(largest), limit=MOST_SITES))
    ranks = np.zeros(count + 1, "i4")
    ranks[largest[:MOST_SITES] + 1] = np.arange(min(len(largest), MOST_SITES)) + 1
    patches = ranks[patches]
    shapes = sorted(outlines(patches, patches > 0, grid, progress), key=lambda each: each[0])
    named = ((tr("Patch {number}").format(number=rank), bytes(shape.ExportToIsoWkb())) for rank, shape in shapes)
    return [Polygon(name, wkb, name=name) for name, wkb in named]
