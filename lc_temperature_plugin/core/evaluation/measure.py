"""From projects and dated scenes to each site's measured change."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from ..algebra import one_thread_for_algebra
from ..catalogues.order import Area
from ..climate.averaging import common_grid
from ..climate.periods import Months, period_name, years_text
from ..climate.products import LANDSAT
from ..climate.screening import ScreenedSeries
from ..climate.series import Series
from ..climate.temperature_file import require_comparable
from ..cover.layer import CoverLayer, cover_on
from ..errors import UserError
from ..geometry.shapes import extent_of
from ..progress import Progress
from ..rasters.grid import Grid, Window
from ..text import tr
from .comparison import BLUR, SEARCH, SPILLOVER, Comparison, Land, Reach, compare, seen_part
from .prediction import Prediction, Predictor
from .projects import Outline, Project, changed_part, no_area
from .record import read_record

WARM_MONTHS = (5, 6, 7, 8, 9), (1, 2, 3, 11, 12)  # north and south of the tropics, when land cover matters most
TROPICS = 23.5  # degrees
CHANGED_NEARBY = 0.1  # of the footprint around a cell: with more, it is no control
MOST_VALUES = 2**24  # cells times years that are held at once: about 150 MB
_CELLS_TO_A_FOOTPRINT = 3  # finer ones tell nothing more
_WIDTHS_FETCHED = 2.5  # around a large site: room for some 25 placebos
_BACKDROP_CELLS = 300  # along a side
_MOST_CLASSES = 8  # the commonest, by which land is matched


class Scenes(NamedTuple):
    series: Series
    grid: Grid
    footprint: float  # metres that the sensor resolves

    @property
    def cell(self) -> float:
        """Metres."""
        return math.sqrt(math.prod(self.grid.cell_size))

    @property
    def is_landsat(self) -> bool:
        return any(part.file.product is LANDSAT for part in self.series.parts)


def choose_scenes(series: Series, months: Months, footprint: float | None, progress: Progress) -> Scenes:
    """Those of `months`, or else of the warm half of the year if there are any."""
    if undated := [part for part in series.parts if any(step.year is None for step in part.steps)]:
        message = tr("{title} has no year. Put each scene's date in its file's name, as in 2019-07-15.")
        raise UserError(message.format(title=undated[0].file.stack.title))
    latitude = series.parts[0].file.stack.middle[1]
    wanted = set(months or (WARM_MONTHS[latitude < 0] if abs(latitude) > TROPICS else series.months))
    chosen = series.where(lambda step, _: wanted.issuperset(step.months))
    if not chosen.parts and months:
        message = tr("MONTHS asks for {months}, but the scenes are of {present}. Change it, or leave it empty.")
        raise UserError(message.format(months=period_name(months), present=period_name(series.months)))
    chosen = chosen if chosen.parts else series
    if not months and (count := len(series.steps) - len(chosen.steps)):
        message = tr(
            "{count} scenes outside {months} are left out, since effects differ over the year. To use them, set MONTHS."
        )
        progress.warn(message.format(count=count, months=period_name(wanted)))
    grid = common_grid([chosen], progress)
    return Scenes(chosen, grid, max(footprint or chosen.footprint or LANDSAT.footprint, *grid.cell_size))


@dataclass(frozen=True)
class Site:
    """A project, and all that was found of it."""

    project: Project
    km2: float = math.nan
    place: tuple[float, float] = (math.nan, math.nan)  # metres south and east of the scenes' corner
    seen: float = math.nan  # see `seen_part`
    years_before: Sequence[int] = ()  # of each scene that shows it
    years_after: Sequence[int] = ()
    comparison: Comparison | None = None
    outline: Outline | None = None  # in the cells that its comparison's map counts
    cell: float = math.nan  # their size in metres
    changed: float = math.nan  # the part of it that changed by the maps
    conversion: tuple[int, int] | None = None  # the classes that lost and gained most
    prediction: Prediction | None = None


class Backdrop(NamedTuple):
    """The usual temperatures around some sites, by which readers find their way on a map."""

    values: np.ndarray  # (row, column) °C above the level; NaN where unseen
    window: Window  # of the scenes' grid


class Measured(NamedTuple):
    sites: list[Site]  # in the projects' order
    clouds: list[str]  # the scenes with unmarked clouds, as `ScreenedSeries.left_out` names them
    backdrops: list[Backdrop]


def surroundings(projects: Sequence[Project], wkt: str, spillover: float) -> Area:
    """The area whose Landsat scenes the projects need. `wkt` is their CRS."""
    if not wkt:
        raise UserError(tr("SITES has no CRS, so its scenes cannot be found. Assign the layer's CRS."))
    left, right, bottom, top = extent_of([each.polygon for each in projects])
    if not (left < right and bottom < top):
        raise no_area()
    area = Area.of(left, bottom, right, top, wkt)
    boxes = np.array([extent_of([each.polygon]) for each in projects])
    widest = np.min(np.diff(boxes)[:, ::2] / (right - left, top - bottom) * area.sides[::-1], 1).max()
    margin = spillover + max((SPILLOVER + SEARCH) * LANDSAT.footprint, _WIDTHS_FETCHED * widest)
    down, across = (margin / side for side in area.sides)
    x, y = (right - left) * across, (top - bottom) * down
    return Area.of(left - x, bottom - y, right + x, top + y, wkt)


def require_both_sides(scenes: Scenes, projects: Sequence[Project]) -> None:
    """Some project needs scenes before and after it, and those must measure alike."""
    series = scenes.series
    first, last = min(series.years), max(series.years)
    if not (inside := [each.works for each in projects if first < each.works.start and each.works.end < last]):
        message = tr(
            "The works are of {works}, and the scenes of {years}. Scenes are needed from before and from after the "
            "years of the works. Add some to INPUT, or check START_YEAR and END_YEAR."
        )
        raise UserError(message.format(works=projects[0].works.text, years=years_text(series.years)))
    dated = list(zip(series.steps, series.overpasses))
    for start, end in set(inside):
        before = [overpass for step, overpass in dated if (step.year or 0) < start]
        after = [overpass for step, overpass in dated if (step.year or 0) > end]
        try:
            require_comparable(before, after)
        except UserError:
            message = tr(
                "The scenes before and after the works come from different sensors or times of day, which would pass "
                "for a change. Give INPUT the same product for both, or leave it empty to fetch Landsat's."
            )
            raise UserError(message) from None


class Placed(NamedTuple):
    """A site on the scenes' grid."""

    number: int
    outline: Outline
    reach: Reach
    window: Window  # with the land of its placebos


def place(scenes: Scenes, outlines: Sequence[Outline], spillover: float) -> list[Placed]:
    """Those that lie on the scenes. `spillover` is the least distance in metres of their controls."""
    placed = []
    for number, outline in enumerate(outlines):
        if outline.cells:
            reach = Reach.of(outline, scenes.footprint / scenes.cell, spillover / scenes.cell)
            window = outline.edges.window().grown(math.ceil(reach.search)).clipped(scenes.grid.whole)
            placed.append(Placed(number, outline, reach, window))
    return placed


def least_step(scenes: Scenes) -> int:
    """How many of the scenes' cells are averaged along each side."""
    return max(int(scenes.footprint / scenes.cell / _CELLS_TO_A_FOOTPRINT), 1)


@one_thread_for_algebra()
def measure_sites(
    scenes: Scenes,
    projects: Sequence[Project],
    placed: Sequence[Placed],
    maps: CoverLayer | None,
    predictor: Predictor | None,
    progress: Progress,
) -> Measured:
    """`maps` is the change of land cover, if known. Sites that lie near each other share one reading of the scenes."""
    sites, clouds = [Site(each) for each in projects], dict[str, str]()
    backdrops, most_cells = [], MOST_VALUES // len(scenes.series.years)
    first = min(scenes.series.years)
    groups = list(_neighbours(list(placed), most_cells * least_step(scenes) ** 2))
    for done, (window, group) in enumerate(groups):
        part = progress.step(done, len(groups))
        step = max(least_step(scenes), math.ceil(math.sqrt(window.height * window.width / most_cells)))
        grid = scenes.grid.part(window).coarsened(step)
        nearby = [each for each in placed if not each.window.clipped(window).empty]
        local = {each.number: _on_tile(each, window, step) for each in nearby}
        tile = _Tile(grid, list(local.values()), projects, maps, part)
        screened = ScreenedSeries(scenes.series, grid, tile.changes)
        own = [local[each.number] for each in group]
        # Every tile would repeat the same warnings.
        reading = replace(part, warn=lambda text: None) if done else part
        start = min(
            (projects[each.number].works.start for each in own if projects[each.number].works.start > first), default=0
        )
        record = read_record(
            screened, tile.land.controls, tile.parts(own), own[0].reach.footprint, start, reading.part(0, 0.5)
        )
        backdrops.append(Backdrop(record.overview(_BACKDROP_CELLS), window))
        clouds |= {text.partition(" ")[0]: text for text in screened.left_out}
        for each, whole, shows in zip(part.part(0.5, 1).each(own), group, record.shows):
            project, years = projects[each.number], record.scene_years[shows].tolist()
            before = [year for year in years if year < project.works.start]
            after = [year for year in years if year > project.works.end]
            found = (
                compare(record, tile.land, each.outline, project.works, each.reach, shows) if before and after else None
            )
            sites[each.number] = Site(
                project,
                whole.outline.cells / whole.outline.near * scenes.cell**2 / 1e6,
                tuple(whole.outline.edges.start.mean(1) * scenes.grid.cell_size),
                seen_part(each.outline, each.reach.footprint),
                before,
                after,
                found,
                each.outline,
                scenes.cell * step,
                *tile.mapped_change(each.outline),
                predictor.predict(whole.outline, scenes.grid) if predictor else None,
            )
    return Measured(sites, sorted(clouds.values()), backdrops)


def _neighbours(sites: list[Placed], most_cells: int) -> Iterator[tuple[Window, list[Placed]]]:
    """Groups whose window has no more cells, unless one site alone needs them."""
    window = Window.enclosing([each.window for each in sites])
    cells, largest = window.height * window.width, max(each.window.height * each.window.width for each in sites)
    if cells <= max(most_cells, largest):
        yield window, sites
        return
    axis = int(window.width > window.height)
    middles = np.array([each.window[axis] + each.window[axis + 2] / 2 for each in sites])
    order = np.argsort(middles, kind="stable")
    cut = min(max(int(np.sum(middles < (middles.min() + middles.max()) / 2)), 1), len(sites) - 1)
    for half in order[:cut], order[cut:]:
        yield from _neighbours([sites[index] for index in half], most_cells)


def _on_tile(site: Placed, window: Window, step: int) -> Placed:
    return site._replace(outline=site.outline.on(window, step), reach=Reach(*(each / step for each in site.reach)))


class _Tile:
    """The land around some sites."""

    def __init__(
        self,
        grid: Grid,
        sites: Sequence[Placed],
        projects: Sequence[Project],
        maps: CoverLayer | None,
        progress: Progress,
    ) -> None:
        self._whole, self._change = grid.whole, None
        controls, shares = np.ones((grid.height, grid.width), bool), np.zeros((grid.height, grid.width, 0), "f4")
        self.changes = np.zeros((2, *controls.shape), "i2")  # the first years of the works, and after them
        nearest = np.full(controls.shape, np.inf, "f4")
        for site in progress.watching(sites):
            window = site.outline.edges.window().grown(math.ceil(site.reach.spillover)).clipped(grid.whole)
            if (covered := site.outline.covered(window)).any():
                distance, (start, end) = ndimage.distance_transform_edt(covered == 0), projects[site.number].works
                controls[window.slices] &= distance > site.reach.spillover
                own = distance <= np.minimum(site.reach.spillover, nearest[window.slices])
                nearest[window.slices][own] = distance[own]
                self.changes[(slice(None), *window.slices)][:, own] = [[start], [end + 1]]
        if maps:
            cover, blur = cover_on(maps, grid, progress.unreported), BLUR * sites[0].reach.footprint
            self._change, shares = np.asarray(cover.change), np.nan_to_num(cover.shares)
            controls &= ndimage.gaussian_filter(changed_part(self._change), blur) < CHANGED_NEARBY
            commonest = np.argsort(-shares.sum((0, 1)), kind="stable")[:_MOST_CLASSES]
            shares = ndimage.gaussian_filter(shares[..., commonest], (blur, blur, 0))
        self.land = Land(controls, shares)

    def parts(self, sites: Sequence[Placed]) -> sparse.csr_matrix:
        """(site, cell): the part of each site that lies in each cell."""
        cells, parts = [], []
        for site in sites:
            window = site.outline.edges.window().clipped(self._whole)
            covered = site.outline.covered(window)
            rows, columns = np.nonzero(covered)
            cells.append((rows + window.row) * self._whole.width + columns + window.column)
            parts.append(covered[rows, columns] * site.outline.near / site.outline.cells)
        pointers, shape = np.cumsum([0, *map(len, cells)]), (len(sites), self._whole.height * self._whole.width)
        return sparse.csr_matrix((np.concatenate(parts), np.concatenate(cells), pointers), shape)

    def mapped_change(self, outline: Outline) -> tuple[float, tuple[int, int] | None]:
        """The part of a site's mapped land that changed, and the classes that lost and gained most."""
        if self._change is None:
            return math.nan, None
        window = outline.edges.window().clipped(self._whole)
        change = self._change[window.slices]
        covered = outline.covered(window) * np.isfinite(change[..., 0])
        if not covered.any():
            return math.nan, None
        net, changed = np.tensordot(covered, np.nan_to_num(change), 2), np.vdot(covered, changed_part(change))
        return float(changed / covered.sum()), (int(net.argmin()), int(net.argmax())) if net.any() else None
