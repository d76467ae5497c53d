"""What a scenario does, in a sentence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..areas import area_text
from ..models.model import Model
from ..models.response import half_width
from ..text import degrees, tr
from .apply import ScenarioResult
from .polygons import Polygon
from .summary import area_columns

LONGEST_NAME = 40


class Conclusion(NamedTuple):
    headline: str
    detail: str
    clear: bool  # each number in it excludes zero


def conclude(result: ScenarioResult, polygons: Sequence[Polygon], period: int) -> Conclusion:
    """Polygons that clearly cool and those that clearly warm are never averaged together."""
    overlay, ledger, model = result.overlay, result.sums["dt"], result.overlay.model
    columns, given = area_columns(overlay)
    name, area, given = model.periods[period], columns["area_km2"], given[period]
    converted = columns["converted_km2"].sum()
    if not converted and not columns["unsupported_km2"].any():
        return Conclusion(tr("These polygons change no land, so they change no temperature."), "", True)
    if not (given & (columns["converted_km2"] > 0)).any():
        headline = tr("{period}: the model has no evidence for this change, so it gives no number.")
        return Conclusion(headline.format(period=name), "", False)

    def mean_of(chosen: np.ndarray) -> tuple[float, float]:
        km2 = columns["converted_km2"][chosen].sum()
        mean = ledger.together(chosen).of_sites(model, km2)[period][:, 0] / area[chosen].sum()
        return float(mean[0]), float(half_width(mean))

    estimate = ledger.of_sites(model, columns["converted_km2"])[period]
    certain = given & (np.abs(estimate[0]) > half_width(estimate))
    sides = [each for each in (certain & (estimate[0] < 0), certain & (estimate[0] > 0)) if each.any()]
    value, width = mean_of(given)
    if np.isnan(width):
        headline = tr("{period}: the estimate under the polygons is {value} °C, but the model gives no range for it.")
        return Conclusion(headline.format(period=name, value=degrees(value)), "", False)
    groups = [given] if len(sides) < 2 and abs(value) > width else sides
    amount = tr("Of the polygons' {area}, {converted} would be converted.")
    amount = amount.format(area=area_text(area.sum()), converted=area_text(converted))
    if not groups:
        headline = tr("{period}: the model cannot tell whether the land under the polygons would warm or cool.")
        return Conclusion(headline.format(period=name), f"{_ranges([(value, width)], model)} {amount}", False)
    means = [mean_of(group) for group in groups]
    clauses = [_clause(_subject(group, polygons, area), value) for group, (value, _) in zip(groups, means)]
    unclear = np.count_nonzero(given & ~np.any(groups, 0) & (columns["converted_km2"] > 0))
    rest = tr("Polygons that may warm or cool: {count:,}.").format(count=unclear) if unclear else ""
    detail = " ".join(filter(None, [_ranges(means, model), amount, rest]))
    return Conclusion(f"{name}: {tr(', and ').join(clauses)}.", detail, not unclear)


def _subject(chosen: np.ndarray, polygons: Sequence[Polygon], area: np.ndarray) -> str:
    names = {polygons[number].name for number in np.flatnonzero(chosen).tolist()}
    if len(names) == 1 and 0 < len(name := names.pop()) <= LONGEST_NAME:
        return f"{name} ({area_text(area[chosen].sum())})"
    if chosen[area > 0].all():
        return tr("the land under the polygons")
    count = np.count_nonzero(chosen)
    text = tr("one polygon ({area})") if count == 1 else tr("{count:,} polygons ({area})")
    return text.format(count=count, area=area_text(area[chosen].sum()))


def _clause(subject: str, value: float) -> str:
    form = (
        tr("{land} would be {size} °C cooler on average")
        if value < 0
        else tr("{land} would be {size} °C warmer on average")
    )
    return form.format(land=subject, size=degrees(value)[1:])


def _ranges(means: Sequence[tuple[float, float]], model: Model) -> str:
    texts = [
        tr("{lower} to {upper}").format(lower=degrees(value - width), upper=degrees(value + width))
        for value, width in means
    ]
    if not model.sites:
        return tr("For a typical place, the 95% interval is {intervals} °C.").format(intervals=tr(" and ").join(texts))
    if len(texts) == 1:
        return tr("The 95% range for this site is {range} °C.").format(range=texts[0])
    return tr("The 95% ranges for these sites are {first} °C and {second} °C.").format(first=texts[0], second=texts[1])
