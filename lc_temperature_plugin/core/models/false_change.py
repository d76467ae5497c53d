"""What to learn from when part of the change between two maps never happened. See docs/two-dates.md."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..progress import SILENT, Progress
from ..text import tr
from .data import Predictors, Tile, Tiles, TrainingData
from .trace import SIGNIFICANT, Estimate, Trace, measure_trace

# Simulated worlds without false change give up to 0.03 for the earlier date and 0.05 for both. Just beyond that,
# comparing places already halves the error.
LEAST_AT_ONE_DATE, LEAST_MISSING = 0.04, 0.06
MOST_MISSING = 0.9  # beyond this, the change counts as having left no trace at all
LEAST_SKILL = 0.005  # less is chance
LEAST_DISPERSION = 0.02  # real change gives up to this much, since no two sites respond alike
# Of p(1 - p), the dispersion if a part p of the cells were wholly false. False change gives 0.3 to 1 of that, and a
# fixed cause that follows land cover less than 0.1.
ALL_OR_NOTHING = 0.2
DOUBTFUL_CELLS = 0.4  # the most that are left out; the rest still gives contrasts everywhere
LEAST_DOUBT = 0.02  # of a cell: less mapped change hardly moves its temperature
LEAST_KEPT = 500  # cells: a period with fewer needs them all


def allow_for_false_change(data: TrainingData, dates: np.ndarray, progress: Progress = SILENT) -> TrainingData:
    """Two-date `data` with a note on its trace or, if its change is partly false, data of one date in its place.

    `dates` holds the means (date, period, row, column) in °C whose difference is `data`'s temperature.
    """
    dates = np.where(np.isfinite(data.observed.temperature), dates, np.nan)
    trace = measure_trace(data.predictors, dates, progress)
    if trace is None:
        notes = [
            tr(
                "The mapped change could not be checked against the temperatures of the two dates: too little land "
                "changes between classes that clearly differ in temperature."
            )
        ]
    elif _is_partly_false(trace, data.fine_sensor):
        data, how = _one_date(data, dates, trace)
        why = tr(
            "That part is taken for errors in the maps, which would make the effects too small. So the model compares "
            "nearby places instead of the two dates. Give other causes, such as elevation, as COVARIATES."
        )
        notes = [_finding(max(trace.missing, trace.early)), why, how]
    else:
        notes = [_finding(trace.missing), _why_unaltered(trace, data.fine_sensor)]
        data = replace(data, class_contrasts=trace.class_contrasts)
    return replace(data, notes=(*data.notes, " ".join(notes)))


def _exceeds(estimate: Estimate, least: float) -> bool:
    return estimate.value > max(least, SIGNIFICANT * estimate.error)


def _left_a_trace(trace: Trace) -> bool:
    return _exceeds(Estimate(1 - trace.missing.value, trace.missing.error), 1 - MOST_MISSING)


def _is_partly_false(trace: Trace, fine_sensor: bool) -> bool:
    """A fixed cause, such as hills under woods, also leaves too small a trace, but evenly so in every cell."""
    if not _left_a_trace(trace):
        # A model of the two dates would find nothing, and say so, unless something else lends it skill.
        return _exceeds(trace.missing, 1 / 2) and trace.skill > LEAST_SKILL
    if fine_sensor:  # single sites are patchy and unlike their class anyway: in New York the two dates predicted best
        return trace.missing.value - SIGNIFICANT * trace.missing.error > 1 / 2
    missing, dispersion = trace.missing.value, trace.dispersion
    least = max(LEAST_DISPERSION, ALL_OR_NOTHING * missing * (1 - missing))
    short, patchy = _exceeds(trace.missing, LEAST_MISSING), _exceeds(dispersion, least)
    foretold = _exceeds(trace.early, LEAST_AT_ONE_DATE)  # which a fixed cause seldom does
    even = dispersion.value + SIGNIFICANT * dispersion.error < least
    return not even and short + patchy + foretold >= 2


def _one_date(data: TrainingData, dates: np.ndarray, trace: Trace) -> tuple[TrainingData, str]:
    """From the date whose map is sound or else from the mean of both, and a sentence that says which."""
    early, late = trace.early, trace.late
    sound = 1 if _is_sound(late, early) else 0 if _is_sound(early, late) else None
    # The part of the change that was there, on average over the dates that are used.
    present = min(max((1 + max(early.value, 0) - max(late.value, 0)) / 2, 0), 1) if sound is None else sound

    def convert(predictors: Predictors, changed: np.ndarray, means: np.ndarray) -> tuple[Predictors, np.ndarray]:
        means, change = np.where(np.isfinite(changed), means, np.nan), predictors.features
        temperature = _without_doubtful(means.mean(0), change) if sound is None else means[sound]
        shares = (predictors.shares + present * change).clip(0, 1)
        return replace(predictors, shares=shares, change=None), np.ascontiguousarray(temperature, "f4")

    def tiles(read: Tiles, multiple: int, progress: Progress) -> Iterator[Tile]:
        for tile in read(multiple, progress):
            yield Tile(tile.window, *convert(tile.predictors, tile.temperature, tile.dates), tile.dates)

    predictors, temperature = convert(data.predictors, data.observed.temperature, dates)
    if sound is None:
        how = tr("It uses the mean of both dates in {kept:,} of {total:,} cells, those where the maps agree best.")
        how = how.format(kept=int(np.isfinite(temperature).any(0).sum()), total=int(data.observed.known.sum()))
    elif sound:
        how = tr("It uses the later map and temperatures, since the errors are in the earlier map.")
    else:
        how = tr("It uses the earlier map and temperatures, since the errors are in the later map.")
    observed, whole = replace(data.observed, temperature=temperature), data.tiles and partial(tiles, data.tiles)
    return replace(data, predictors=predictors, observed=observed, tiles=whole), how


def _is_sound(own: Estimate, other: Estimate) -> bool:
    """Whether one map's errors are clearly slight beside the other's."""
    return not _exceeds(own, LEAST_AT_ONE_DATE) and own.value + SIGNIFICANT * own.error < other.value


def _without_doubtful(temperature: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Without the cells where the maps differ most: nothing tells which of the two is right there."""
    doubt, kept = np.nan_to_num(np.abs(change).sum(-1) / 2), temperature.copy()
    for values in kept:
        known = np.isfinite(values)
        if part := min(DOUBTFUL_CELLS, max(1 - LEAST_KEPT / max(known.sum(), 1), 0)):
            values[doubt > max(np.quantile(doubt[known], 1 - part), LEAST_DOUBT)] = np.nan
    return kept


def _finding(missing: Estimate) -> str:
    part, lower, upper = (missing.value + SIGNIFICANT * missing.error * np.array([0, -1, 1])).clip(0, 1)
    return tr(
        "About {part:.0%} of the mapped change left no trace in the temperatures (between {lower:.0%} and "
        "{upper:.0%}), counting each change by the effect that it should have had."
    ).format(part=part, lower=lower, upper=upper)


def _why_unaltered(trace: Trace, fine_sensor: bool) -> str:
    if not _exceeds(trace.missing, LEAST_MISSING):
        return tr("That is no clear sign of errors in the maps, so the model compares the two dates.")
    if not _left_a_trace(trace):
        return tr(
            "The two maps may differ by little but their errors, and then the two dates can show no effect. Train on "
            "one date instead: “Land-cover shares” with “Seasonal temperature”."
        )
    if fine_sensor:
        return tr(
            "New land differs from old, and real sites from their class, by as much. So the model compares the two "
            "dates. If the two maps were not made alike, the effects are too small: train on one date instead."
        )
    return tr(
        "The shortfall is not clearly patchy, as errors in a map would be, so the model compares the two dates. "
        "Perhaps new land cover is not yet like the old, or places differ for another reason, such as height. If the "
        "two maps were not made alike, the effects are too small: train on one date instead."
    )
