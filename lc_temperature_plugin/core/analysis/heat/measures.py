"""The conversion that would cool a zone most."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...cover.maps import CoverMap
from ...models.change import Change, Conversions
from ...models.model import Model
from ...models.response import half_width
from ...models.scores import TransplantScores
from ...models.verdicts import verdict_name
from ...progress import Progress
from ...scenarios.apply import NO_FILES, map_overlay
from ...scenarios.columns import with_range
from ...scenarios.overlay import overlay_scenario
from ...scenarios.polygons import Polygon, Scenario
from ...scenarios.summary import polygon_verdicts, summary_rows

LEAST_SHARE = 0.01  # of a zone: a class with less is no measure
MOST_TAKEN = 0.3  # of a class: a measure thins it out, and does not clear it


class Measure(NamedTuple):
    old: int
    new: int
    percent: float  # of the old class
    km2: float
    # The mean effect over the zone in °C, and its range, as a scenario of it alone gives them.
    dt: float
    lower: float | None
    upper: float | None
    verdict: str


def best_conversion(
    model: Model, period: int, shares: np.ndarray, cell: np.ndarray, allowed: np.ndarray, part: float
) -> tuple[int, int, float] | None:
    """For a zone of these mean `shares` (class,) around a `cell` (row, column), of `allowed` (from, to).

    Each converts the same `part` of the zone, as far as its class has room. Returns both classes, and the percent of
    the first. One that clearly cools comes before any that only may. None if none is expected to cool.
    """
    possible = allowed & model.supports[period].known & ~model.untraced[period] & (shares >= LEAST_SHARE)[:, None]
    old, new = np.nonzero(possible & ~np.eye(len(shares), dtype=bool))
    if not len(old):
        return None
    rows, columns = np.tile(cell.astype(int), (len(old), 1)).T
    taken = np.minimum(part / shares[old], MOST_TAKEN)
    conversions = Conversions(np.arange(len(old)), old, new, taken * shares[old])
    estimate = model.typical.totals(Change(rows, columns, np.tile(shares, (len(old), 1)), conversions), period)
    best = np.lexsort([estimate[0], ~(estimate[0] + half_width(estimate) < 0)])[0]
    return (int(old[best]), int(new[best]), round(100 * float(taken[best]), 2)) if estimate[0, best] < 0 else None


def try_measure(
    model: Model, baseline: CoverMap, zone: Scenario, conversion: tuple[int, int, float], progress: Progress
) -> Measure | None:
    """`model` has one period, and `zone` one polygon."""
    old, new = (model.legend.names[index] for index in conversion[:2])
    polygon = Polygon(zone.polygons[0].label, zone.polygons[0].wkb, new, old, conversion[2])
    quiet = Progress(cancelled=progress.cancelled, info=lambda _: None, warn=lambda _: None)
    overlay = overlay_scenario(model, baseline, Scenario([polygon], zone.wkt), quiet)
    if not overlay.on_map:
        return None
    _, sums = map_overlay(overlay, NO_FILES, True, None, quiet)
    (row,) = summary_rows(overlay, {"dt": sums["dt"]}, whole=True)
    value, lower, upper = with_range(row, "dt", model.periods[0])
    if value is None or value >= 0:
        return None
    verdict = verdict_name(polygon_verdicts(overlay, sums)[0, 0])
    return Measure(*conversion, row["converted_km2"], value, lower, upper, verdict)


def of_one_period(model: Model, period: int) -> Model:
    """A scenario costs as much again for every period."""
    one, scores = slice(period, period + 1), model.scores
    if scores:
        tables = {name: values[one] for name, values in vars(scores).items() if isinstance(values, np.ndarray)}
        transplant = scores.transplant and TransplantScores(*(values[one] for values in scores.transplant))
        scores = replace(scores, transplant=transplant, **tables)
    by_period = "periods", "responses", "supports", "sites", "campaigns"
    return replace(model, scores=scores, **{name: getattr(model, name)[one] for name in by_period})
