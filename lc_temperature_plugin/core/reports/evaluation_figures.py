"""The plots and maps of finished projects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from ..evaluation.comparison import Comparison
from ..evaluation.findings import Evaluation, Pooled, within_range
from ..evaluation.measure import Site
from ..palette import scale_limit
from ..rasters.grid import Window
from ..text import tr
from .figures import DIVERGING, SERIES, WIDTH, draw_map, label, new_figure
from .page import Html

_GREY, _WORKS, _INK = "#6b747d", "#f5d98b", "#202020"
_SPARKLINE = 130, 40  # pixels
_LEAST_SPAN = 1.0  # °C: a narrower scale would make noise look like change


def site_figure(site: Site, found: Comparison) -> Any:
    """Its years beside its controls', and the map of its change."""
    figure = new_figure(3.3, constrained=False)
    _draw_years(figure.add_axes((0.075, 0.09, 0.53, 0.8)), site, found)
    _draw_change(figure.add_axes((0.63, 0.04, 0.285, 0.92)), figure.add_axes((0.925, 0.15, 0.012, 0.7)), site, found)
    return figure


def sparkline(site: Site, found: Comparison) -> Html:
    """The plot of `site_figure` for a table's cell. It holds only numbers, and costs a thousandth of a figure."""
    years, measured, expected, _ = (each[np.isfinite(found.course.site)] for each in found.course)
    (width, height), (start, end) = _SPARKLINE, site.project.works
    both = np.concatenate([measured, expected])
    middle, span = (both.min() + both.max()) / 2, max(np.ptp(both), 2 * _LEAST_SPAN)
    *x, left, right = np.interp([*years, start - 0.5, end + 0.5], (years[0], years[-1]), (0, width))
    marks = [f'<rect x="{left:.0f}" width="{right - left:.0f}" height="{height}" fill="{_WORKS}" opacity=".6"/>']
    for values, colour in (expected, _GREY), (measured, SERIES[1]):
        y = height / 2 - (values - middle) / span * (height - 4)
        points = " ".join(f"{across:.0f},{down:.1f}" for across, down in zip(x, y))
        marks.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.3"/>')
    return Html(f'<svg width="{width}" height="{height}">{"".join(marks)}</svg>')


def _draw_years(axes: Any, site: Site, found: Comparison) -> None:
    shown, (start, end) = np.isfinite(found.course.site), site.project.works
    years, measured, expected, half = (each[shown] for each in found.course)
    axes.axvspan(start - 0.5, end + 0.5, color=_WORKS, alpha=0.6, linewidth=0, label=tr("Works"))
    if len(years) > 2:
        axes.fill_between(years, expected - half, expected + half, color=_GREY, alpha=0.2, linewidth=0)
    else:
        axes.errorbar(years, expected, half, fmt="none", color=_GREY, alpha=0.4)
    axes.plot(years, expected, ".--", color=_GREY, linewidth=1.2, label=tr("Similar land that did not change"))
    axes.plot(years, measured, "o-", color=SERIES[1], markersize=3.5, linewidth=1.5, label=tr("The site"))
    axes.set_ylabel(tr("°C above the controls around it"), fontsize=9)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=3, frameon=False, fontsize=9)
    _finish_years(axes)


def _finish_years(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
    axes.tick_params(labelsize=9)
    axes.grid(alpha=0.25)


def _draw_change(axes: Any, bar: Any, site: Site, found: Comparison) -> None:
    values, controls, (top, left, height, width), step = found.map
    values = values.astype("f4")
    limit = scale_limit(max(float(np.nanquantile(np.abs(values), 0.995)), abs(found.dt), _LEAST_SPAN))
    extent = left, left + values.shape[1] * step, top + values.shape[0] * step, top
    image = draw_map(axes, values, cmap=DIVERGING, vmin=-limit, vmax=limit, extent=extent)
    rows, columns = np.nonzero(controls[1::3, 1::3])
    axes.plot(left + (3 * columns + 1.5) * step, top + (3 * rows + 1.5) * step, ".", color=_GREY, markersize=0.9)
    if site.outline:
        start, end, _ = site.outline.edges
        axes.plot(*np.stack([start, end, start * np.nan], -1).reshape(2, -1)[::-1], color=_INK, linewidth=1)
    axes.set(xlim=(left, left + width), ylim=(top + height, top))
    _state_width(axes, width * site.cell / 1000)
    axes.figure.colorbar(image, cax=bar).set_label(tr("Change (°C)"), fontsize=9)
    bar.tick_params(labelsize=8)


def _state_width(axes: Any, km: float) -> None:
    box = {"color": "white", "alpha": 0.8, "pad": 1}
    axes.text(
        0.02, 0.02, tr("{length:,.1f} km across").format(length=km), transform=axes.transAxes, fontsize=8, bbox=box
    )


def overview_figure(evaluation: Evaluation, numbered: Sequence[Site]) -> Any:
    """All measured sites in their places."""
    sites, found = zip(*evaluation.measured)
    south, east = np.transpose([site.place for site in sites]) / 1000
    km2, dt = np.array([site.km2 for site in sites]), np.array([each.dt for each in found])
    limit = scale_limit(max(float(np.quantile(np.abs(dt), 0.95)), _LEAST_SPAN))
    figure = new_figure(6, 7.2)
    axes = figure.subplots()
    for values, window in evaluation.backdrops:
        top, left, height, width = np.multiply(window, evaluation.scenes.grid.cell_size * 2) / 1000
        draw_map(axes, values, cmap="Greys", alpha=0.4, extent=(left, left + width, top + height, top))
    top, left, height, width = (
        np.multiply(
            Window.enclosing([each.window for each in evaluation.backdrops]), evaluation.scenes.grid.cell_size * 2
        )
        / 1000
    )
    style = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit, "edgecolors": _INK, "linewidths": 0.4}
    sizes = 12 + 700 * km2 / max(km2.max(), km2.sum() / 10)
    dots = axes.scatter(east, south, sizes, dt, **style)
    for number, site in enumerate(numbered, 1):
        text = axes.text(site.place[1] / 1000, site.place[0] / 1000, str(number), ha="center", va="center", fontsize=8)
        text.set_path_effects([withStroke(linewidth=2, foreground="white")])
    axes.set(xlim=(left, left + width), ylim=(top + height, top), aspect="equal", facecolor="white")
    _state_width(axes, width)
    figure.colorbar(dots, ax=axes, shrink=0.8, label=tr("Change (°C)"))
    return figure


def course_figure(courses: Mapping[str, Mapping[int, Pooled]]) -> Any:
    """A line for each group of sites, by the years before and since the works."""
    figure = new_figure(3.9, WIDTH)
    axes = figure.subplots()
    axes.axvspan(-0.5, 0.5, color=_WORKS, alpha=0.6, linewidth=0, label=tr("Works"))
    axes.axhline(0, color=_INK, linewidth=0.8)
    for (name, course), colour in zip(courses.items(), SERIES[1:]):
        times = np.array(sorted({0, *course}))  # the lines break at the works
        dt, lower, upper = np.transpose([course[time][:3] if time else [np.nan] * 3 for time in times])
        axes.vlines(times, lower, upper, colour, alpha=0.35, linewidth=3)
        axes.plot(times, dt, "o-", color=colour, markersize=3.5, label=label(name, 48))
    axes.set(xlabel=tr("Years before the works began (−), and since they ended (+)"), ylabel=tr("Change (°C)"))
    axes.legend(fontsize=9, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    _finish_years(axes)
    return figure


def hindcast_figure(evaluation: Evaluation) -> Any:
    """Each site's measurement against its prediction."""
    figure = new_figure(4.8, 5.4)
    axes = figure.subplots()
    for held, colour, name in (True, SERIES[1], tr("Within the range")), (False, SERIES[3], tr("Outside it")):
        chosen = [(s.prediction, found) for s, found in evaluation.measured if s.prediction and within_range(s) is held]
        if chosen:
            predicted, half, dt = np.transpose([(*prediction, found.dt) for prediction, found in chosen])
            axes.hlines(
                dt, predicted - half, predicted + half, colour, alpha=min(3 / len(dt) ** 0.5, 1) / 2, linewidth=0.8
            )
            axes.plot(predicted, dt, "o", color=colour, markersize=4, label=name)
    ends = min(*axes.get_xlim(), *axes.get_ylim(), 0), max(*axes.get_xlim(), *axes.get_ylim(), 0)
    axes.plot(ends, ends, color=_INK, linewidth=0.8)
    axes.set(xlim=ends, ylim=ends, aspect="equal", xlabel=tr("Predicted (°C)"), ylabel=tr("Measured (°C)"))
    axes.legend(fontsize=9, loc="upper left")
    axes.grid(alpha=0.25)
    return figure
