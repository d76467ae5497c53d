"""Which periods the series complete, and their averaging block by block into a temperature layer."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby

import numpy as np

from ..errors import UserError
from ..outputs import DATES_SUFFIX
from ..progress import Progress
from ..rasters.access import RasterWriter, credit_tag, credits_in
from ..rasters.grid import Grid, Window, no_overlap
from ..text import tr
from .layer import create_dates, create_temperature
from .levels import Levels, contrast_errors, has_gaps, is_climatology
from .options import CHANGE, MEAN
from .periods import SEASONS, YEAR, Months, Period, period_name, years_text
from .quantities import Quantity
from .scene import Packing
from .screening import Batch, ScreenedSeries
from .series import Series, parameter_of
from .temperature_file import sensor_notes

MOST_CELLS = 4_000_000_000
# The weight of each month, or run of months, in a period's mean.
MonthWeights = dict[Months, float]
Bands = dict[Period, list[MonthWeights]]  # for each series
_FEW_STEPS = 3
_WEIGHT_ROUNDING = 1e-4
_CACHED_VALUES = 2**18  # stay in the processor's cache for three passes


def _groups_within(months: Months, days: dict[Months, float]) -> list[Months]:
    """The single months, or else the longer steps, that cover the most of `months` and nothing else."""
    choices = []
    for candidates in [group for group in days if len(group) == 1], sorted(days, key=len, reverse=True):
        left, groups = set(months), []
        for group in candidates:
            if left.issuperset(group):
                left.difference_update(group)
                groups.append(group)
        choices.append(groups)
    return max(choices, key=lambda groups: (len(months_of(groups)), bool(groups)))


def months_of(groups: Iterable[Months]) -> Months:
    return tuple(sorted({month for group in groups for month in group}))


def _month_weights(months: Months, days: dict[Months, float]) -> MonthWeights:
    """Empty unless the steps make up exactly these months."""
    groups = _groups_within(months, days)
    total = sum(days[group] for group in groups)
    return {group: days[group] / total for group in groups} if months_of(groups) == months else {}


def _coverage(series: Series) -> str:
    if not series.months:
        return tr("{parameter} has no date").format(parameter=series.name)
    single = [group[0] for group in series.days() if len(group) == 1]
    groups = single, *(group for group in series.days() if len(group) > 1)
    months = ", ".join(period_name(group) for group in groups if group)
    return tr("{parameter} has maps of {months}").format(parameter=series.name, months=months)


def _no_period(all_series: Sequence[Series], months: Months) -> UserError:
    if not all(series.months for series in all_series):
        message = tr(
            "The months of some maps are not known ({coverage}). Put each map's date in its file's name, as "
            "2019-07-15 or JJA_2019."
        )
    elif months:
        message = tr(
            "MONTHS asks for {months}, but an input has no map within them ({coverage}). Give maps of those months, "
            "or set MONTHS to {present}."
        )
    else:
        message = tr(
            "The inputs do not cover the same months ({coverage}), so the seasons would pass for a change. Give "
            "maps of the same months or, to compare these all the same, set MONTHS to {present}."
        )
    coverage = "; ".join(map(_coverage, all_series))
    present = period_name({month for series in all_series for month in series.months})
    return UserError(message.format(months=period_name(months), coverage=coverage, present=present))


def complete_periods(all_series: Sequence[Series], months: Months) -> Bands:
    """For each output band, the weights of its months in each series.

    All series are averaged over the same months, unless they share none of the `months` that were asked for.
    """
    days = [series.days() for series in all_series]

    def complete(*periods: Collection[int]) -> Bands:
        weights = {period_name(one): [_month_weights(tuple(sorted(one)), each) for each in days] for one in periods}
        return {period: each for period, each in weights.items() if all(each)}

    if months:
        own = [months_of(_groups_within(months, each)) for each in days]
        if not all(own):
            raise _no_period(all_series, months)
        return complete({*own[0]} & {*own[-1]}) or {period_name(months_of(own)): list(map(_month_weights, own, days))}
    rest = set.intersection(*(series.months for series in all_series))
    if bands := complete(*SEASONS.values()):
        # What there is of the other seasons gets bands of its own, so that no month is lost.
        rest.difference_update(*(period.months for period in bands))
        bands |= complete(*(rest.intersection(season) for season in SEASONS.values() if season != YEAR))
        rest.difference_update(*(period.months for period in bands))
    bands |= complete(rest)
    if not bands:
        raise _no_period(all_series, months)
    return bands


def _extent(base: Grid, grid: Grid) -> Window:
    """The window of `base` that holds `grid`. It may reach outside."""
    aligned = base.aligned_window(grid)
    if aligned is not None:
        return aligned
    rows, columns = base.locate(grid, *np.meshgrid(np.linspace(0, grid.height, 17), np.linspace(0, grid.width, 17)))
    if not np.isfinite(rows + columns).all():
        return base.covering(grid)
    top, left = round(rows.min()), round(columns.min())
    return Window(top, left, max(round(rows.max()) - top, 1), max(round(columns.max()) - left, 1))


def common_grid(all_series: Sequence[Series], progress: Progress) -> Grid:
    """The coarsest input's cells, over the area that every series covers with some file."""
    grids = [list(dict.fromkeys(part.file.stack.grid for part in series.parts)) for series in all_series]
    distinct = list(dict.fromkeys(grid for each in grids for grid in each))
    base = distinct[0]
    if not all(map(base.aligns_with, distinct)):
        areas = [np.prod(grid.cell_size) for grid in distinct]
        base = next(grid for grid, area in zip(distinct, areas) if area > 0.95 * max(areas))
        message = tr("The files lie on different grids. All are averaged onto the coarsest: {extent}.")
        progress.warn(message.format(extent=base.extent_text))
    extents = [Window.enclosing([_extent(base, grid) for grid in each]) for each in grids]
    window = extents[0].clipped(extents[-1])
    if window.empty:
        raise no_overlap(grids[0][0], grids[-1][0], all_series[0].name, all_series[-1].name)
    if window.height * window.width > MOST_CELLS:
        message = tr("The files span {cells:,} cells, and the limit is {limit:,}. Give files of one region at a time.")
        raise UserError(message.format(cells=window.height * window.width, limit=MOST_CELLS))
    return base.part(window)


def _masked_sum(stored: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = np.where(valid, stored, stored.dtype.type(0)) if stored.dtype.kind == "f" else stored * valid
    if len(stored) == 1:
        return total[0].astype("f4", copy=False), valid[0].astype("f4")
    return total.sum(0, dtype="f4"), valid.sum(0, dtype="f4")


def _reduce(stored: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's least value (NaN if any is), greatest value (NaN if all are) and sum."""
    lowest, highest, total = (np.empty(stored.shape[1:], dtype) for dtype in (stored.dtype, stored.dtype, "f4"))
    rows = max(_CACHED_VALUES // stored[:, 0].size, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, len(total), rows):
            part = slice(top, top + rows)
            stored[:, part].min(0, out=lowest[part])
            stored[:, part].sum(0, dtype="f4", out=total[part])
            (np.fmax if np.isnan(lowest[part]).any() else np.maximum).reduce(stored[:, part], 0, out=highest[part])
    return lowest, highest, total


def _sum_valid(stored: np.ndarray, packing: Packing, clear: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the valid stored numbers along the first axis, and their count, as float32."""
    if clear is not None or len(stored) <= _FEW_STEPS:
        return _masked_sum(stored, packing.valid(stored) if clear is None else packing.valid(stored) & clear)
    if stored.strides[1] < 0:  # numpy is much faster in stored order
        total, count = _sum_valid(stored[:, ::-1], packing, None)
        return total[::-1], count[::-1]
    # Most cells are valid at every step or at none, which their extremes show without a mask.
    lowest, highest, total = _reduce(stored)
    complete = (lowest >= packing.low) & (highest <= packing.high)
    for fill in packing.fills:
        if packing.low <= fill <= packing.high:
            complete &= (fill < lowest) | (fill > highest)
    count = complete * np.float32(len(stored))
    if not complete.all():
        incomplete = ~complete
        np.copyto(total, 0, where=incomplete)
        mixed = incomplete & (highest >= packing.low) & (lowest != highest)
        if np.count_nonzero(mixed) > mixed.size / 4:
            return _masked_sum(stored, packing.valid(stored))
        if mixed.any():
            some = stored[:, mixed]
            total[mixed], count[mixed] = _masked_sum(some, packing.valid(some))
    return total, count


class _Totals:
    def __init__(self, block: Window) -> None:
        self._block = block
        self.groups: dict[Months, np.ndarray] = {}  # (2, row, column): the weighted sum in °C, and the weight

    def of(self, months: Months) -> np.ndarray:
        if months not in self.groups:
            self.groups[months] = np.zeros((2, self._block.height, self._block.width), "f4")
        return self.groups[months]

    def add(
        self, months: Months, at: Window, stored: np.ndarray, celsius: Packing, weight: float, clear: np.ndarray | None
    ) -> None:
        total, count = _sum_valid(stored, celsius, clear)
        total *= np.float32(celsius.scale * weight)
        total += count * np.float32(celsius.offset * weight)
        sums, weights = (each[at.within(self._block).slices] for each in self.of(months))
        sums += total
        weights += count if weight == 1 else count * np.float32(weight)

    def has_gaps(self) -> bool:
        """Whether some cells have fewer of a month's maps than others."""
        return any(
            np.count_nonzero(weights > weights.max() * (1 - _WEIGHT_ROUNDING)) < np.count_nonzero(weights > 0)
            for _, weights in self.groups.values()
        )

    def means(self) -> dict[Months, np.ndarray]:
        """Each month's mean, with NaN in cells that have none. It uses up the totals."""
        groups, self.groups = self.groups, {}
        with np.errstate(invalid="ignore"):
            return {months: sums / weights for months, (sums, weights) in groups.items()}


def _period_mean(means: Mapping[Months, np.ndarray], weights: Mapping[Months, float]) -> np.ndarray | float:
    """NaN wherever one of the months is missing."""
    return sum(means.get(months, np.nan) * weight for months, weight in weights.items())


@contextmanager
def _background() -> Iterator[Callable[..., None]]:
    """Run tasks in order on a second thread, while this one reads. NetCDF and HDF allow only one reader."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as pool:

        def run(task: Callable[..., None], *arguments: object) -> None:
            pending.append(pool.submit(task, *arguments))
            if len(pending) > 2:
                pending.popleft().result()

        yield run
        for future in pending:
            future.result()


class Averaging:
    """Writes the mean of one series, or the change between two, and notes what the data turned out to hold."""

    def __init__(self, sides: Sequence[ScreenedSeries], bands: Bands) -> None:
        self.bands, self._sides, self._grid = bands, sides, sides[0].grid
        self.needed = [{group for weights in each for group in weights} for each in zip(*bands.values())]
        self.all_series = [side.series.only(groups) for side, groups in zip(sides, self.needed)]
        self.present: list[set[Months]] = []  # for each series, the months with a value somewhere
        self.cells = np.zeros(len(bands), int)  # for each period, those with a result
        self.observed = 0  # cells with a value in some month of every series
        self.has_gaps = False  # some cells have fewer of a month's maps than others
        self.levels: list[Levels] = []  # of each series, if they were removed
        self._blocks = max(sides, key=lambda side: max(part.used.size for part in side.series.parts)).blocks()

    def write(self, path: str, quantity: Quantity, progress: Progress) -> None:
        """Satellite scenes are surveyed first. Other maps are averaged at once, and again only if they have gaps."""
        sides = self._sides
        plain = all(is_climatology(side.series) for side in sides)  # both dates of a change are treated alike
        surveyed = not plain and any(side.series.has_scenes and len(side.sample.steps) > 1 for side in sides)
        first = 1 if plain else 0.5 if surveyed else 0.9
        if surveyed:
            for index, side in enumerate(sides):
                side.survey(progress.part(0, first).step(index, len(sides)), self._blocks)
        else:
            self._write_pass(path, quantity, progress.part(0, first))
            if plain or not (self.has_gaps or any(has_gaps(side.sample) for side in sides)):
                return
        self.levels = [Levels(side.sample, periods) for side, periods in zip(sides, zip(*self.bands.values()))]
        self._write_pass(path, quantity, progress.part(first, 1))

    def _notes(self) -> dict[str, str]:
        sides = self.all_series
        notes = {parameter_of(series.name, "YEARS"): years_text(series.years) for series in sides if series.years}
        for side in self._sides:
            if side.cloud_cover:
                notes[parameter_of(side.series.name, "CLOUDS_LEFT_OUT")] = ", ".join(side.left_out)
        if footprint := max(series.footprint or 0 for series in sides):
            notes["FOOTPRINT"] = f"{footprint:g}"
        if len(sides) == 2:
            notes["DATES_FILE"] = "*" + DATES_SUFFIX
        notes |= credit_tag(credits_in(part.file.stack.tags for series in sides for part in series.parts))
        return notes | sensor_notes([overpass for series in sides for overpass in series.overpasses])

    def _write_pass(self, path: str, quantity: Quantity, progress: Progress) -> None:
        sides, grid, periods = self._sides, self._grid, list(self.bands)
        self.present, self.observed, self.cells[:] = [set() for _ in sides], 0, 0
        layer = create_temperature(path, grid, periods, CHANGE if len(sides) == 2 else MEAN, quantity, self._notes())
        with layer as writer, create_dates(path, grid, periods) if len(sides) == 2 else nullcontext() as dates:
            with _background() as run:
                for number, block in enumerate(self._blocks):
                    totals = [_Totals(block) for _ in sides]
                    for index, side in enumerate(sides):
                        step = progress.step(number, len(self._blocks)).step(index, len(sides))
                        for batch in side.batches(block, step):
                            run(self._add, index, totals[index], batch)
                    run(self._finish_block, writer, dates, block, totals)
            for side in sides:
                side.conclude(progress)
            samples = [side.sample for side in sides]
            if not quantity.is_air and (errors := contrast_errors(samples, list(self.bands.values()))):
                writer.dataset.SetMetadataItem("CONTRAST_ERRORS", ", ".join(f"{error:.4f}" for error in errors))

    def _add(self, side: int, totals: _Totals, batch: Batch) -> None:
        sample, start = self._sides[side].sample, 0
        scenes, weights = sample.scenes[batch.part][batch.used], batch.part.weights[batch.used]
        offsets = np.zeros(len(scenes))
        if self.levels:
            weights, offsets = weights * self.levels[side].factors[scenes], self.levels[side].offsets[scenes]
        for (months, weight, offset), alike in groupby(zip((sample.steps[n].months for n in scenes), weights, offsets)):
            steps = slice(start, start + len(list(alike)))
            packing = replace(batch.packing, offset=batch.packing.offset - offset)
            clear = None if batch.clear is None else batch.clear[steps]
            totals.add(months, batch.window, batch.stored[steps], packing, weight, clear)
            start = steps.stop

    def _finish_block(
        self, writer: RasterWriter, dates: RasterWriter | None, block: Window, totals: list[_Totals]
    ) -> None:
        self.has_gaps = self.has_gaps or any(each.has_gaps() for each in totals)
        for side, levels in zip(totals, self.levels):
            for season in levels.stand_ins:
                season.fill({months: side.of(months) for months in season.levels})
        means = [each.means() for each in totals]
        observed = np.ones((block.height, block.width), bool)
        for present, each in zip(self.present, means):
            known = {months: np.isfinite(values) for months, values in each.items()}
            present.update(months for months, cells in known.items() if cells.any())
            observed &= np.logical_or.reduce(list(known.values()), initial=False)
        self.observed += int(np.count_nonzero(observed))
        for band, weights in enumerate(self.bands.values() if observed.any() else ()):
            periods = [_period_mean(*pair) for pair in zip(means, weights)]
            values = periods[1] - periods[0] if len(periods) == 2 else periods[0]
            if cells := np.count_nonzero(np.isfinite(values)):
                self.cells[band] += cells
                writer.write(np.asarray(values, "f4")[None], block.row, block.column, band)
                if dates:
                    for mean, place in zip(periods, (band, band + len(self.bands))):
                        dates.write(np.asarray(mean, "f4")[None], block.row, block.column, place)
        if block.column + block.width == self._grid.width:
            for output in filter(None, (writer, dates)):
                output.flush()
