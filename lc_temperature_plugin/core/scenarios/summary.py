"""The table of what each polygon does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..models.model import Model
from ..models.response import half_width
from ..models.verdicts import Verdict, by_width, judge
from ..progress import SILENT, Progress
from .columns import Row, column_names
from .notes import polygon_notes
from .overlay import Overlay
from .totals import Ledger, lacks_weights


def with_bounds(estimate: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The value, and its lower and upper bound; NaN where it is not `given`."""
    value, width = estimate[0], half_width(estimate)
    return np.where(given, [value, value - width, value + width], np.nan)


def measure_columns(
    model: Model, measure: str, ledger: Ledger, km2: np.ndarray, given: np.ndarray, divisor: np.ndarray | float = 1
) -> dict[str, np.ndarray]:
    """A measure with its interval and its range, for owners that convert `km2`. `given` is (period, owner)."""
    columns: dict[str, np.ndarray] = {}
    for period, expected, own, has in zip(model.periods, ledger.estimates, ledger.of_sites(model, km2), given):
        numbers = *with_bounds(expected / divisor, has), *with_bounds(own / divisor, has & bool(model.sites))[1:]
        columns.update(zip(column_names(measure, period), numbers))
    return columns


def as_rows(columns: Mapping[str, Sequence[Any] | np.ndarray], progress: Progress = SILENT) -> list[Row]:
    """Plain Python values, with None for NaN."""
    lists = [
        np.where(values != values, np.array(None), values).tolist() if isinstance(values, np.ndarray) else values
        for values in progress.unreported.each(columns.values())
    ]
    return [dict(zip(columns, row)) for _, row in zip(progress.each(lists[0]), zip(*lists))]


def column_types(rows: Sequence[Row]) -> dict[str, type]:
    """str, int or float for each column. A column that is all None is a measure."""
    return {name: next((type(row[name]) for row in rows if row[name] is not None), float) for name in rows[0]}


def area_columns(overlay: Overlay, whole: bool = False) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The areas of each polygon or of the `whole` plan, and (period, polygon) where an effect can be given."""
    owner, count = (np.zeros_like(overlay.owner), 1) if whole else (overlay.owner, overlay.polygon_count)
    area = np.bincount(overlay.pieces.polygon.clip(max=count - 1), overlay.pieces.area, count).astype(float)
    converted, unsupported, *supported = (
        np.bincount(owner, overlay.converted * kind, count).astype(float)
        for kind in (overlay.known, ~overlay.known, overlay.always_supported, *overlay.supported)
    )
    given = (area > 0) & ((converted > 0) | (unsupported == 0))
    parts = np.where(converted > 0, np.array(supported) / np.maximum(converted, 1e-300), given)
    names = ["supported", *(f"supported_{period}" for period in overlay.model.periods)]
    columns = {"area_km2": area, "converted_km2": converted, "unsupported_km2": unsupported, **dict(zip(names, parts))}
    return columns, given & overlay.has_number(owner, count)


def owner_verdicts(overlay: Overlay, owner: np.ndarray, totals: Ledger) -> np.ndarray:
    """(owner, period): the `Verdict` on the totals of each conversion's `owner`. Nothing converted is dependable.

    `totals` may hold only the first owners.
    """
    wanted = totals.estimates[0].shape[1]
    count, owner = wanted + 1, np.minimum(owner, wanted)
    model, (_, old, new, _) = overlay.model, overlay.change.conversions
    asked, counted = (np.bincount(owner, km2, count) for km2 in (overlay.converted, overlay.converted * overlay.known))
    supported, untraced = (
        np.array([np.bincount(owner, overlay.converted * kind, count) for kind in kinds]).T
        / asked.clip(1e-300)[:, None]
        for kinds in (overlay.supported, model.untraced[:, old, new])
    )
    effect, *widths = _with_widths(model, totals, counted[:-1])
    effect = np.where((overlay.has_number(owner, count) & (counted > 0)).T[:-1], effect, np.nan)
    verdicts = judge(model.diagnostics, by_width(effect, *widths), supported[:-1], untraced[:-1])
    return np.where(asked[:-1, None] > 0, verdicts, Verdict.DEPENDABLE)


def _with_widths(model: Model, ledger: Ledger, km2: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each (owner, period): the value, and half of its interval and of its range."""
    widths = ([half_width(each) for each in kind] for kind in (ledger.estimates, ledger.of_sites(model, km2)))
    return tuple(np.transpose(each) for each in ([estimate[0] for estimate in ledger.estimates], *widths))


def polygon_verdicts(overlay: Overlay, sums: Mapping[str, Ledger]) -> np.ndarray:
    """(polygon, period). Readers quote a polygon's mean as well as its total, so both must be firm to be dependable."""
    verdicts, km2 = owner_verdicts(overlay, overlay.owner, sums["total"]), overlay.per_polygon(overlay.converted)
    of_mean = np.maximum(by_width(*_with_widths(overlay.model, sums["dt"], km2)), Verdict.ROUGH)
    return np.where(km2[:, None] > 0, np.minimum(verdicts, of_mean), verdicts)


def summary_rows(
    overlay: Overlay, sums: Mapping[str, Ledger], whole: bool = False, progress: Progress = SILENT
) -> list[Row]:
    """A row for each polygon, or one without a note for the `whole` plan.

    `sums` are by measure. That of "dt" is the whole overlay's effect summed over each polygon's km².
    """
    areas, given = area_columns(overlay, whole)
    supported = {name: areas.pop(name) for name in list(areas) if name.startswith("supported")}
    columns: dict[str, Any] = dict(areas)
    for measure, ledger in progress.unreported.each(sums.items()):
        divisor = np.maximum(areas["area_km2"], 1e-300) if measure == "dt" else 1
        ledger = ledger.together() if whole else ledger
        columns |= measure_columns(overlay.model, measure, ledger, areas["converted_km2"], given, divisor)
    notes = [""]
    if not whole:
        before, after = overlay.amounts.shares
        supported |= {"share_before": before, "share_after": after, "lacking_km2": overlay.amounts.lacking}
        notes = polygon_notes(overlay, lacks_weights(sums), polygon_verdicts(overlay, sums), progress.part(0, 0.5))
    return as_rows({**columns, **supported, "note": notes}, progress.part(0.5, 1))
