"""A scenario's means as the rows of a table, and what must be said beside them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..areas import AreaUnit
from ..models.model import Model
from ..models.verdicts import verdict_name
from ..scenarios.answer import Mean
from ..scenarios.apply import ScenarioResult
from ..scenarios.summary import ConversionResult, undependable
from ..text import tr
from .page import MISSING, Html, Number, number


def mean_header(column: str, model: Model, unit: AreaUnit) -> list[str]:
    areas = (each.format(unit=unit.name) for each in (tr("Area ({unit})"), tr("Converted ({unit})")))
    return [column, *areas, tr("Mean (°C)"), model.range_name, tr("Verdict")]


def mean_cells(mean: Mean, unit: AreaUnit) -> list[str]:
    digits = min(digits_for(mean.dt or 0, mean.lower or 0, mean.upper or 0), 3)
    value, lower, upper = (number(each, max(digits, 2), True) for each in (mean.dt, mean.lower, mean.upper))
    ends = MISSING if mean.lower is None else tr("{lower} to {upper}").format(lower=lower, upper=upper)
    converted = area_cell(mean.converted_km2, unit) if mean.converted_km2 else Number(MISSING)
    return [mean.name, area_cell(mean.area_km2, unit), converted, value, Number(ends), verdict_name(mean.verdict)]


def shared_cells_note(model: Model) -> str:
    text = tr("Categories that are mixed within cells of {metres:,.10g} m get nearly the same mean.")
    return text.format(metres=float(f"{sum(model.grid.cell_size) / 2:.2g}"))


def uneven_note(model: Model) -> str:
    text = tr("Like land need not change alike: where land is converted, its own warmth or coolness goes too.")
    return text if any(each.anomaly.size for each in model.sites) else ""


def area_cell(km2: float, unit: AreaUnit) -> Html:
    return number(km2 / unit.km2, digits_for(km2 / unit.km2))


def digits_for(*values: float) -> int:
    size = max(map(abs, values))
    return next(
        (digits for least, digits in ((100, 0), (10, 1), (0.1, 2), (0.01, 3)) if size >= least), 4 if size else 2
    )


def view_note(result: ScenarioResult) -> str:
    if not result.as_measured:
        return tr("Effects are those on the ground.")
    if not any(response.sensor for response in result.overlay.model.responses):
        return tr("This model does not tell the sensor from the ground, so the effect as measured is the same.")
    return tr(
        "Maps and mean effects are as the sensor would measure them, blurred and shifted. Totals are those on the "
        "ground."
    )


def weak_conversions(model: Model, results: list[ConversionResult], period: int, most: int = 0) -> list[str]:
    """A sentence that names those without a dependable number, if there are any: all, or the `most` largest."""
    names = [
        f"{each.name(model.legend)} ({verdict_name(each.verdicts[period])})" for each in undependable(results, period)
    ]
    if 0 < most < len(names) - 1:
        names[most:] = [tr("{count:,} more").format(count=len(names) - most)]
    message = tr("These changes have no dependable number: {changes}.")
    return [message.format(changes="; ".join(names))] if names and not model.diagnostics.veto else []


def largest(means: Sequence[Mean], most: int) -> list[int]:
    """The places of those that change temperature most in all, in their own order."""
    sizes = [abs((each.dt or 0) * each.area_km2) for each in means]
    return sorted(np.argsort(np.negative(sizes), kind="stable")[:most].tolist())
