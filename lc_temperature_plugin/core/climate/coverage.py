"""Which periods the series complete, and on which grid they meet."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ..errors import UserError
from ..progress import Progress
from ..rasters.grid import Grid, Window, no_overlap
from ..text import tr
from .periods import SEASONS, YEAR, Months, Period, period_name
from .series import Series

MOST_CELLS = 4_000_000_000
# The weight of each month, or run of months, in a period's mean.
MonthWeights = dict[Months, float]
Bands = dict[Period, list[MonthWeights]]  # for each series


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


def _coverage(all_series: Sequence[Series]) -> str:
    undated = tr("{name}: no date")
    return "; ".join(
        f"{each.name}: {', '.join(_group_names(each.days()))}" if each.months else undated.format(name=each.name)
        for each in all_series
    )


def _group_names(groups: Collection[Months]) -> list[str]:
    single = [group[0] for group in groups if len(group) == 1]
    return [period_name(months) for months in (single, *(group for group in groups if len(group) > 1)) if months]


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
    present = period_name({month for series in all_series for month in series.months})
    return UserError(message.format(months=period_name(months), coverage=_coverage(all_series), present=present))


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
