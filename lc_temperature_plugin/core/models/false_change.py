"""How much of a mapped change shows in two dates' temperatures, and what to learn from then: see docs/two-dates.md."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize

from ..progress import SILENT, Progress
from ..rasters.convolution import convolve
from ..rasters.grid import Window
from ..text import tr
from .data import Observations, Predictors, Tile, Tiles, TrainingData
from .methods.contrasts import filled, local_mean

SIGNIFICANT = 2.0  # standard errors
CONTRAST_RADIUS = 2.0  # cells: as wide as a sensor's blur, narrower than weather
KERNEL_CONTRAST_RADIUS = 3.0  # cells: wide enough to show a shift before it is known
SMOOTHING = 0.5  # of the sensor's blur
MOST_BLUR, MOST_SHIFT = 3.0, 3.0  # cells: a little beyond those of real sensors
HALO = 2.0  # cells: what spill-over adds to the blur, as far as contrasts can see it
KERNEL_RADIUS = 10  # cells: holds the largest blur and shift
KERNEL_WINDOW = 128  # cells along the square in which the kernel is fitted: plenty for four numbers
MOST_CELLS = 60_000  # in one regression; more would not narrow the errors, which come from whole blocks
BLOCKS = 25  # left out in turn, for standard errors
CELLS_FOR_A_TERM = 50  # with fewer, effects are taken to be proportional and the same everywhere
# Ridge penalties, as parts of a term's own sum of squares. That on false change is the larger, so that a change counts
# as real where no unchanged land can vouch for its classes.
CLASS_PENALTY, CHANGE_PENALTY = 1e-4, 1e-2
CORRELATED_CELLS = 5  # neighbouring contrasts that are together worth about one independent value
LEAST_SIGNAL = 3.0  # the expected change's variance over that of its error, which is 1 where classes do not differ
# Simulated worlds without false change give up to 0.03 for the earlier date and 0.05 for both. Just beyond that,
# comparing places already halves the error.
LEAST_AT_ONE_DATE, LEAST_MISSING = 0.04, 0.06
MOST_MISSING = 0.9  # beyond this, the change counts as having left no trace at all
LEAST_MISSING_OF_SITES = 1 / 3  # new sites are patchy and unlike their class: Staten Island's two dates did best at 0.2
MOST_ALLOWED_FOR = 0.75  # of the change: beyond this the interval includes zero anyway
LEAST_SKILL = 0.005  # less is chance
LEAST_DISPERSION = 0.02  # real change gives up to this much, since no two sites respond alike
# Of p(1 - p), the dispersion if a part p of the cells were wholly false. False change gives 0.3 to 1 of that, and a
# fixed cause that follows land cover less than 0.1.
ALL_OR_NOTHING = 0.2
DOUBTFUL_CELLS = 0.4  # the most that are left out; the rest still gives contrasts everywhere
LEAST_DOUBT = 0.02  # of a cell: less mapped change hardly moves its temperature
LEAST_KEPT = 500  # cells: a period with fewer needs them all


class Estimate(NamedTuple):
    value: float
    error: float  # standard error


class Trace(NamedTuple):
    """Parts of the mapped change, weighted by the square of the temperature change that it should have caused."""

    early: Estimate  # already looked changed at the earlier date
    late: Estimate  # still looked unchanged at the later date
    missing: Estimate  # their sum: left no trace
    dispersion: Estimate  # the variance from cell to cell of the part that did leave one
    skill: float  # the part of the change in contrasts that the mapped change predicts in held-out blocks
    # (period, class, class): the °C by which two classes clearly differ on unchanged land, at the least
    class_contrasts: np.ndarray


def measure_trace(predictors: Predictors, dates: np.ndarray, progress: Progress = SILENT) -> Trace | None:
    """`dates` is (date, period, row, column) in °C. None if the classes that change differ too little to tell."""
    mapped = np.isfinite(predictors.shares + predictors.features).all(-1)
    maps = [filled(shares, mapped) for shares in (predictors.shares, predictors.shares + predictors.features)]
    known = np.isfinite(dates).all(0)
    present = np.flatnonzero(np.ptp(maps[0], axis=(0, 1)) + np.ptp(maps[1], axis=(0, 1)))
    if not known.any() or not predictors.features[known.any(0)].any():
        return None
    maps = [shares[..., present] for shares in maps]
    kernel, blur = _fit_kernel(np.dstack(maps), dates.mean(0), known)
    seen = np.array([_blurred(np.moveaxis(shares, -1, 0), kernel) for shares in maps], "f4")
    blocks, sums = _blocks(known.any(0)), np.zeros((BLOCKS + 1, 5))
    contrasts = np.zeros((len(known), *predictors.shares.shape[-1:] * 2))
    for period, cells in enumerate(known):
        progress.update(period / len(known))
        if cells.any():
            found, levels = _period_sums(seen, blur, predictors, dates[:, period], cells, blocks)
            sums += found
            differences = levels[:, :, None] - levels[:, None]
            errors = np.sqrt((BLOCKS - 1) * differences[1:].var(0))
            contrasts[period][np.ix_(present, present)] = (np.abs(differences[0]) - SIGNIFICANT * errors).clip(0)
    if not sums.any():
        return None
    early, late, dispersion, skill = sums[:, 1:].T / sums[:, 0]
    first, second, missing, patchy = map(_jackknife, (early, late, early + late, dispersion))
    return Trace(first, second, missing, patchy, float(skill[0]), contrasts)


def _jackknife(values: np.ndarray) -> Estimate:
    """From the estimate of all blocks, followed by those without each."""
    return Estimate(float(values[0]), float(np.sqrt((BLOCKS - 1) * values[1:].var())))


def _blocks(known: np.ndarray) -> np.ndarray:
    """A map of compact blocks that hold equally many of the `known` cells."""
    rows, columns = np.nonzero(known)
    strips = np.arange(len(rows)) * round(BLOCKS**0.5) // len(rows)
    order, blocks = np.lexsort((columns, strips)), np.zeros(known.shape, int)
    blocks[rows[order], columns[order]] = np.arange(len(rows)) * BLOCKS // len(rows)
    return blocks


def _contrast(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Maps (row, column, ...) less their surroundings' mean, in the `known` cells."""
    return (values - local_mean(values, known, KERNEL_CONTRAST_RADIUS))[known]


def _blurred(maps: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return np.array([convolve(np.pad(values, KERNEL_RADIUS, "symmetric"), kernel) for values in maps])


def _kernel(blur: float, halo: float, down: float, across: float) -> np.ndarray:
    """A shifted Gaussian, of which the part `halo` is spread more widely."""
    rows, columns = np.indices((2 * KERNEL_RADIUS + 1,) * 2) - KERNEL_RADIUS
    squares = (rows - down) ** 2 + (columns - across) ** 2
    core, wide = (np.exp(-squares / (2 * variance)) for variance in (blur**2, blur**2 + HALO**2))
    return (1 - halo) * core / core.sum() + halo * wide / wide.sum()


def _fit_kernel(shares: np.ndarray, temperature: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, float]:
    """The kernel through which `shares` (row, column, class) best explain the periods' contrasts, and its blur."""
    density = ndimage.uniform_filter(known.sum(0, dtype="f4"), KERNEL_WINDOW, mode="constant")
    top, left = (int(at) - KERNEL_WINDOW // 2 for at in np.unravel_index(density.argmax(), density.shape))
    window = Window(top, left, KERNEL_WINDOW, KERNEL_WINDOW).clipped(Window(0, 0, *density.shape)).slices
    shares = np.moveaxis(shares[window], -1, 0).astype("f8")
    periods = [(values[window].astype("f8"), cells[window]) for values, cells in zip(temperature, known)]
    periods = [(_contrast(values, cells), cells) for values, cells in periods if cells.any()]

    def residuals(parameters: np.ndarray, effects: np.ndarray) -> np.ndarray:
        seen = _blurred(effects, _kernel(*parameters[:4]))
        return np.concatenate(
            [target - parameters[4] * _contrast(values, cells) for values, (target, cells) in zip(seen, periods)]
        )

    # Blur, halo, shift down, shift across and gain. A Gaussian of 0.3 cells leaves a map as it is.
    bounds = (0.3, 0, -MOST_SHIFT, -MOST_SHIFT, 0), (MOST_BLUR, 1, MOST_SHIFT, MOST_SHIFT, np.inf)
    parameters = np.array([1.0, 0.2, 0, 0, 1])
    for _ in range(2):  # class temperatures and kernel in turn
        seen, effects = np.moveaxis(_blurred(shares, _kernel(*parameters[:4])), 0, -1), []
        for target, cells in periods:
            design = _contrast(seen, cells)
            effects.append(np.tensordot(_ridge(design.T @ design, design.T @ target, CLASS_PENALTY), shares, 1))
        start = [*parameters[:4], 1]
        parameters = optimize.least_squares(residuals, start, bounds=bounds, ftol=1e-3, args=(np.array(effects),)).x
    return _kernel(*parameters[:4]), float(parameters[0])


def _ridge(gram: np.ndarray, moment: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    return np.linalg.solve(gram + np.diag(penalty * gram.diagonal() + 1e-6), moment)


def _terms(seen: np.ndarray, predictors: Predictors, cells: int) -> Iterator[np.ndarray]:
    """Maps (row, column, date): each class's share and, given enough cells, its curvature and its trends in space."""
    trends = [(place - place.mean()) / max(np.ptp(place), 1) for place in (predictors.rows, predictors.columns)]
    for shares in np.moveaxis(seen, 0, -1):
        yield shares
        if cells >= CELLS_FOR_A_TERM * 4 * seen.shape[1]:
            yield shares * (1 - shares)
            yield from (shares * trend[..., None].astype("f4") for trend in trends)


def _period_sums(
    seen: np.ndarray, blur: float, predictors: Predictors, dates: np.ndarray, known: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For all blocks, then without each: the information and that times each measure, and each class's °C."""
    stride = 1 + int(known.sum()) // MOST_CELLS

    def contrast(values: np.ndarray) -> np.ndarray:
        # Taking contrasts twice leaves less of the weather; detail that the sensor cannot see is only noise.
        for _ in range(2):
            values = values - local_mean(values, known, CONTRAST_RADIUS)
        return local_mean(values, known, SMOOTHING * blur)[known][::stride].astype("f8")

    terms = np.stack([contrast(term) for term in _terms(seen, predictors, int(known.sum()))], -1)
    change, others, block = terms[:, 1] - terms[:, 0], contrast(predictors.covariates), blocks[known][::stride]
    count, targets = change.shape[1], contrast(np.moveaxis(dates, 0, -1).astype("f8"))
    penalty = np.repeat([CLASS_PENALTY, CHANGE_PENALTY, CLASS_PENALTY], [count, count, others.shape[1]])
    moments, residuals, expected, levels = [], [], [], np.zeros((BLOCKS + 1, seen.shape[1]))
    for date, sign in enumerate((1, -1)):
        design = np.hstack([terms[:, date], sign * change, others])
        grams = _without_each_block(np.column_stack([design, targets[:, date]]), block)
        prior = np.diag(_shrinkage(grams[0], count, len(design)) * (np.arange(len(penalty)) < count))
        slopes = np.array([_ridge(gram[:-1, :-1] + prior, gram[:-1, -1], penalty) for gram in grams])
        classes, false = slopes[:, :count], slopes[:, count : 2 * count]
        metric = grams[:, count : 2 * count, count : 2 * count]
        signal, overlap = (np.einsum("bi,bij,bj->b", classes, metric, other) for other in (classes, false))
        errors = classes[1:] - classes[1:].mean(0)
        if signal.min() <= LEAST_SIGNAL * (BLOCKS - 1) / BLOCKS * np.sum(errors @ metric[0] * errors):
            return np.zeros((BLOCKS + 1, 5)), 0 * levels
        levels += classes[:, :: count // seen.shape[1]] / 2
        moments.append((signal, overlap))
        residuals.append(targets[:, date] - design @ slopes[0])
        expected.append(change @ classes[0])
    (first, early), (second, late) = moments
    squares, unexplained = np.mean(expected, 0) ** 2, (residuals[1] - residuals[0]) ** 2
    information = np.sqrt(first * second) / (unexplained.mean() + 1e-6)
    dispersion, skill = _dispersion(squares, unexplained, block), _skill(change, targets[:, 1] - targets[:, 0], block)
    measures = np.column_stack(np.broadcast_arrays(1, early / first, late / second, dispersion, skill))
    return information[:, None] * measures, levels


def _skill(change: np.ndarray, target: np.ndarray, block: np.ndarray) -> float:
    grams = _without_each_block(np.column_stack([change, target]), block)[1:]
    slopes = np.array([_ridge(gram[:-1, :-1], gram[:-1, -1], CHANGE_PENALTY) for gram in grams])
    errors = target - (change * slopes[block]).sum(1)
    return float(1 - (errors @ errors + 1e-12) / (target @ target + 1e-12))


def _shrinkage(gram: np.ndarray, count: int, cells: int) -> float:
    """The penalty that keeps rare classes' slopes to the size of the others': noise over their prior variance.

    `gram` holds the sums of products of `count` class terms, any others, and last the temperature.
    """
    terms, moment = gram[:count, :count], gram[:count, -1]
    explained = _ridge(terms, moment, CLASS_PENALTY) @ moment + 1e-12
    return float(CORRELATED_CELLS * (gram[-1, -1] - explained) / cells * terms.trace() / explained)


def _dispersion(squares: np.ndarray, unexplained: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The slope of the squared residual on the squared expected change: for all blocks, then without each."""
    # Weights that fall with the change keep a few large ones from deciding it.
    weight = 1 / (squares + np.average(squares, weights=np.sqrt(squares)))
    grams = _without_each_block(weight[:, None] * np.column_stack([np.ones_like(squares), squares, unexplained]), block)
    return np.array([(np.linalg.pinv(gram[:2, :2]) @ gram[:2, 2])[1] for gram in grams])


def _without_each_block(columns: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The sums of products of `columns` (cell, column): for all blocks, then without each."""
    grams = np.array([part.T @ part for part in (columns[block == index] for index in range(BLOCKS))])
    return grams.sum(0) - np.concatenate([np.zeros_like(grams[:1]), grams])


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
        data = replace(data, observed=_with_shortfall(data.observed, trace), class_contrasts=trace.class_contrasts)
    return replace(data, notes=(*data.notes, " ".join(notes)))


def _with_shortfall(observed: Observations, trace: Trace) -> Observations:
    """With an error so large that intervals reach the effect of a change whose missing part were all false."""
    if not _exceeds(trace.missing, LEAST_MISSING):
        return observed
    missing = min(trace.missing.value, MOST_ALLOWED_FOR)
    errors = np.hypot(observed.contrast_errors or np.zeros(len(observed.periods)), missing / (1 - missing) / 2)
    return replace(observed, contrast_errors=tuple(errors.tolist()))


def _exceeds(estimate: Estimate, least: float) -> bool:
    return estimate.value > max(least, SIGNIFICANT * estimate.error)


def _left_a_trace(trace: Trace) -> bool:
    return _exceeds(Estimate(1 - trace.missing.value, trace.missing.error), 1 - MOST_MISSING)


def _is_partly_false(trace: Trace, fine_sensor: bool) -> bool:
    """A fixed cause, such as hills under woods, also leaves too small a trace, but evenly so in every cell."""
    if not _left_a_trace(trace):
        # A model of the two dates would find nothing, and say so, unless something else lends it skill.
        return _exceeds(trace.missing, 1 / 2) and trace.skill > LEAST_SKILL
    if fine_sensor and not _exceeds(trace.missing, LEAST_MISSING_OF_SITES):
        return False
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
    if fine_sensor and not _exceeds(trace.missing, LEAST_MISSING_OF_SITES):
        return tr(
            "New land differs from old, and real sites from their class, by as much. So the model compares the two "
            "dates. If the two maps were not made alike, the effects are too small: train on one date instead."
        )
    return tr(
        "The shortfall is not clearly patchy, as errors in a map would be, so the model compares the two dates. "
        "Perhaps new land cover is not yet like the old, or places differ for another reason, such as height. If the "
        "two maps were not made alike, the effects are too small: train on one date instead."
    )
