"""How many people a scenario would make cooler or warmer, in each zone and in all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any, Callable

import numpy as np
from scipy import sparse, special

from ..algebra import one_thread_for_algebra
from ..climate.hottest import HOTTEST
from ..climate.layer import TemperatureLayer
from ..climate.options import describe_quantity
from ..climate.periods import Period
from ..climate.quantities import Quantity
from ..cover.legend import name_key
from ..cover.maps import CoverMap
from ..errors import UserError
from ..executor import THREADS
from ..geometry.edges import inside, window_around
from ..models.air import USUAL_LIMITS
from ..models.model import Model, split_site_loads
from ..models.response import INTERVAL_WIDTH, half_width
from ..progress import SILENT, Progress
from ..rasters.grid import require_overlap
from ..rasters.resample import average_onto
from ..scenarios.columns import Row
from ..scenarios.notes import NOTICEABLE, overlay_warnings
from ..scenarios.overlay import Overlay, overlay_scenario, require_on_map
from ..scenarios.polygons import Scenario, period_index
from ..scenarios.regions import Patch, in_cells
from ..scenarios.summary import as_rows, with_interval
from ..scenarios.weights import WeightSource
from ..text import degrees, rounded_count, tr
from .census import Census
from .heat.air_map import AFTER, Count, air_map, counts_of
from .residents import Residents, Zones, homes_text, open_population, place_zones, residents_of, whole_area
from .sites import merge_neighbours

THRESHOLD = 0.5  # °C
DRAWS = 200  # of the model's errors, whose 95% quantiles are then within a tenth of the interval
_IN_DOUBT = 2  # half-widths from the threshold: no draw moves a cell further
_CHUNK = 20_000  # cells that are drawn at once
_SIDES = {"cooler": -1, "warmer": 1}
_KINDS = ("", "_site")  # in columns' names: the interval of the expected effect, and the range for these sites
_COUNTED = "_before", *AFTER


@dataclass(frozen=True)
class Question:
    population: WeightSource | Census
    zones: Scenario | None = None  # None: the model's whole area
    period: str = ""
    threshold: float = THRESHOLD
    temperature: TemperatureLayer | None = None  # today's
    day_limits: Mapping[str, float] = field(default_factory=USUAL_LIMITS.copy)  # °C, by kind of day


@dataclass(frozen=True)
class Exposure:
    zones: Scenario
    rows: list[Row]  # one for each zone
    whole: Row
    period: int
    threshold: float
    overlay: Overlay
    warnings: list[str]
    reading: str  # how the population was read
    counts: Sequence[Count] = ()

    @property
    def conclusion(self) -> str:
        whole, period = self.whole, self.overlay.model.periods[self.period]
        if whole["people_cooler"] is None:
            text = tr("the model has no evidence for the change where people live, so it gives no number")
            return f"{period}: {text}."
        forms = (
            tr("about {value} people ({kind} {lower} to {upper}) would be at least {threshold:g} °C cooler"),
            tr("about {value} people ({kind} {lower} to {upper}) would be at least {threshold:g} °C warmer"),
        )
        doubts = (
            tr("Within the {kind}, up to {count} people could be that much cooler."),
            tr("Within the {kind}, up to {count} people could be that much warmer."),
        )
        expected, possible, kind = [], [], self.overlay.model.range_name
        for name, form, doubt in zip(("people_cooler", "people_warmer"), forms, doubts):
            if whole[name] >= 0.5:
                expected.append(
                    form.format(threshold=self.threshold, kind=kind, **_rounded(whole, name, rounded_count))
                )
            elif (most := zone_range(whole, name)[2]) >= 0.5:
                possible.append(doubt.format(kind=kind, count=rounded_count(most)))
        nobody = tr("nobody is expected to be as much as {threshold:g} °C cooler or warmer")
        headline = tr(", and ").join(expected) or nobody.format(threshold=self.threshold)
        return " ".join([f"{period}: {headline}.", *possible])

    @property
    def counts_text(self) -> str:
        message = tr(
            "{days} for the average resident: {before:.1f} today, and {after:.1f} ({lower:.1f} to {upper:.1f}) after."
        )
        texts = []
        for count in self.counts:
            before, after, lower, upper = (self.whole[count.kind + end] for end in _COUNTED)
            if after is not None:
                texts += [
                    message.format(days=count.title, before=before, after=after, lower=lower, upper=upper),
                    count.explanation,
                ]
        return " ".join(texts)

    @property
    def mean_text(self) -> str:
        if self.whole["mean_dt_lower"] is None:
            return ""
        numbers = _rounded(self.whole, "mean_dt", degrees)
        message = tr("Over all {people} people, the mean change is {value} °C ({lower} to {upper}).")
        return message.format(people=rounded_count(self.whole["people"] - self.whole["people_no_evidence"]), **numbers)


def zone_range(row: Row, name: str) -> tuple[Any, Any, Any]:
    """A column's value and its range for these sites or, if the model has none, its interval. Each may be None."""
    kind = "" if row[f"{name}_site_lower"] is None else "_site"
    return row[name], row[f"{name}{kind}_lower"], row[f"{name}{kind}_upper"]


def _rounded(row: Row, name: str, as_text: Callable[[float], str]) -> dict[str, str]:
    return dict(zip(("value", "lower", "upper"), map(as_text, zone_range(row, name))))


@one_thread_for_algebra()
def count_exposure(
    model: Model, baseline: CoverMap, scenario: Scenario, question: Question, progress: Progress = SILENT
) -> Exposure:
    if not 0 < question.threshold < np.inf:
        raise UserError(tr("THRESHOLD must be above zero. It counts both the cooler and the warmer."))
    period, drawn = period_index(model.periods, question.period), question.zones or whole_area(model.grid)
    band = band_of(question.temperature, model, period) if question.temperature else 0
    zones = place_zones(drawn, model.grid, progress.part(0, 0.1))
    population = open_population(question.population, model, baseline)
    residents = residents_of(population, zones, model, baseline, progress.part(0.4, 1))
    overlay = overlay_scenario(model, baseline, scenario, progress.part(0.1, 0.4))
    require_on_map([overlay], baseline, scenario)

    doubts: dict[str, None] = {}

    def with_temperature(each: Residents) -> tuple[Residents, np.ndarray | None, np.ndarray | None]:
        doubts[each.doubt] = None
        layer, part = question.temperature, model.grid.part(each.window)
        air = air_map(model, period, baseline, each.window, progress).values if model.campaigns else None
        return each, average_onto(layer.read, layer.grid, part)[band] if layer else air, air

    sums: dict[str, Any] = defaultdict(lambda: np.zeros((zones.members.shape[0], 1)))
    counts = counts_of(model, period, question.day_limits)
    task = overlay, period, question.threshold, _usual_site(overlay), counts
    for present, found in THREADS.map(_count, map(with_temperature, residents), progress, task):
        for name, values in found.items():
            values = np.column_stack([values])
            if (missing := values.shape[1] - sums[name].shape[1]) > 0:
                sums[name] = np.pad(sums[name], [(0, 0), (0, missing)])
            sums[name][present, : values.shape[1]] += values
    *rows, whole = _rows(sums, zones, bool(question.temperature or model.campaigns), counts, model, progress.unreported)
    if not whole["people"]:
        raise UserError(tr("Nobody lives in the zones, by this population. Check that it covers them, and its CRS."))
    warnings = [*overlay_warnings(overlay), whole["note"].removeprefix(model.diagnostics.veto).strip(), *doubts]
    reading = population.reading
    if isinstance(population, Census) and population.polygons.polygons:
        progress.info(homes := homes_text(model.legend, population.classes))
        reading += " " + homes
    result = Exposure(
        drawn, rows, whole, period, question.threshold, overlay, list(filter(None, warnings)), reading, counts
    )
    for warning in model.diagnostics.warnings + result.warnings:
        progress.warn(warning)
    progress.info(f"{result.conclusion} {result.mean_text} {result.counts_text}".strip())
    return result


def band_of(layer: TemperatureLayer, model: Model, period: int) -> int:
    """An effect may be added only to temperatures of its own kind and period."""
    require_overlap(model.grid, layer.grid, "MODEL", "TEMPERATURE")
    own, other = Quantity(layer.quantity), Quantity(model.quantity)
    other_kind = (own.is_air and other.is_surface) or (own.is_surface and other.is_air)
    other_kind |= own.is_air and other.is_air and own.extreme != other.extreme
    if other_kind or (own.time_of_day and other.time_of_day and own.time_of_day != other.time_of_day):
        message = tr("TEMPERATURE holds {own}, but the model's effects are of {other}. Give the model's kind.")
        raise UserError(message.format(own=describe_quantity(own), other=describe_quantity(other)))
    names, wanted = list(map(name_key, layer.periods)), name_key(model.periods[period])
    # A lone band may stand for any period, unless both names say when they hold.
    dated = (Period(name).months or name_key(HOTTEST) in name for name in (names[0], wanted))
    if wanted not in names and (len(names) > 1 or all(dated)):
        message = tr(
            "TEMPERATURE has {own}, but not {period}. Make it with lctemp:seasonaltemperature, or change PERIOD."
        )
        raise UserError(message.format(own=", ".join(layer.periods), period=model.periods[period]))
    return names.index(wanted) if wanted in names else 0


def _usual_site(overlay: Overlay) -> float:
    """The km² converted in the patch of neighbouring cells that the average converted km² lies in."""
    km2 = overlay.change.per_cell(overlay.converted)
    if not km2.any():
        return 0.0
    rows, columns, km2 = (each[km2 > 0] for each in (overlay.change.rows, overlay.change.columns, km2))
    sites = np.bincount(merge_neighbours(rows, columns, np.zeros_like(rows), corners=False), km2)
    return float(sites @ sites / sites.sum())


@lru_cache(maxsize=4)
def _draws(components: int) -> np.ndarray:
    """(component, draw): each component takes evenly spaced normal quantiles, in an order of its own."""
    quantiles = special.ndtri((np.arange(DRAWS) + 0.5) / DRAWS) * INTERVAL_WIDTH / special.ndtri(0.975)
    random = np.random.default_rng(0)
    return np.array([random.permutation(quantiles) for _ in range(components)], "f4").reshape(components, DRAWS)


def _count(
    task: tuple[Overlay, int, float, float, Sequence[Count]],
    part: tuple[Residents, np.ndarray | None, np.ndarray | None],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Some zones, and sums over their people in one window, each (zone, ...)."""
    (overlay, period, threshold, site_km2, counts), ((window, present, people, uncounted, _), temperature, air) = (
        task,
        part,
    )
    model, change = overlay.model, overlay.change
    sums = {"people": people @ np.ones(people.shape[1]), "uncounted": uncounted}
    (effect, width), blank = np.zeros((2, *window[2:]), "f4"), np.zeros(window[2:], bool)
    reaching = np.flatnonzero(inside(change.rows, change.columns, window.grown(model.reach)))
    if len(reaching):
        near = window_around(change.rows[reaching], change.columns[reaching]).grown(model.reach).clipped(window)
        patch, at = Patch(model, in_cells(change, reaching), near), near.within(window)
        blank[at.slices] = patch.blank(period)
        estimate = patch.effect(patch.cell_effects(period, True, True), period) * ~blank[at.slices]
        effect[at.slices] = estimate[0]
        reached = people[:, np.arange(effect.size).reshape(effect.shape)[at.slices].ravel()].tocsc()
        estimate, loads = split_site_loads(estimate.reshape(len(estimate), -1))
        sums["no_evidence"] = people @ blank.ravel()
        for side, sign in _SIDES.items():
            beyond = sign * estimate[0] >= np.float32(threshold)
            sums[side], sums[f"{side} change"] = reached @ beyond, reached @ (beyond * estimate[0])
        for kind, each in zip(_KINDS, (estimate, np.vstack([estimate, model.site_errors(loads, site_km2, period)]))):
            sums[f"change{kind}"] = reached @ each.T
            for side, sign in _SIDES.items():
                sums[f"{side}{kind} draws"] = _count_errors(reached, sign * each, threshold)
        width[at.slices] = half_width(each).reshape(near[2:])  # of the last kind, the range
    if temperature is not None:
        known = np.isfinite(temperature) & ~blank
        maps = np.stack([known, np.where(known, temperature, 0), known * effect])
        sums["temperature"] = people @ maps.reshape(3, -1).T
    for count in counts:
        days = count.at(np.where(blank, np.nan, air + np.stack([0 * effect, effect, effect - width, effect + width])))
        sums[count.kind] = people @ np.vstack([np.isfinite(days[:1]), np.nan_to_num(days)]).reshape(len(days) + 1, -1).T
    return present, sums


def _count_errors(people: sparse.csc_matrix, estimate: np.ndarray, threshold: float) -> np.ndarray:
    """(zone, draw): how many more of the `people` (zone, cell) reach the threshold than by the expected effect."""
    doubtful = np.flatnonzero(np.abs(estimate[0] - threshold) < _IN_DOUBT * half_width(estimate))
    errors, beyond = np.zeros((people.shape[0], DRAWS)), estimate[0] >= np.float32(threshold)
    for cells in np.array_split(doubtful, len(doubtful) // _CHUNK + 1):
        drawn = estimate[0, cells, None] + estimate[1:, cells].T @ _draws(len(estimate) - 1)
        errors += people[:, cells] @ ((drawn >= threshold) - 1.0 * beyond[cells, None])
    return errors


def _rows(
    sums: dict[str, np.ndarray],
    zones: Zones,
    temperatures: bool,
    counts: Sequence[Count],
    model: Model,
    progress: Progress,
) -> list[Row]:
    """One for each zone, and last one for all."""

    def mean(total: np.ndarray, people: np.ndarray) -> np.ndarray:
        return total / np.where(people > 1e-9, people, np.nan)

    people, no_evidence = sums["people"][:, 0], sums["no_evidence"][:, 0]
    cells = zones.members @ zones.edges.areas(len(zones.shapes))
    uncounted = sums["uncounted"][:, 0] / np.maximum(cells, 1e-300)
    outside = 1 - np.append(zones.inside, zones.inside.min())
    columns: dict[str, Any] = {"people": people}
    for side, kind in product(_SIDES, _KINDS):
        progress.check()
        count, (lower, upper) = sums[side][:, 0], np.quantile(sums[f"{side}{kind} draws"], [0.025, 0.975], axis=1)
        columns[f"people_{side}"] = count
        columns[f"people_{side}{kind}_lower"] = (count + np.minimum(lower, 0)).clip(0)
        columns[f"people_{side}{kind}_upper"] = count + np.maximum(upper, 0)
    for kind in _KINDS:
        change = with_interval(mean(sums[f"change{kind}"].T, people - no_evidence), people > 0)
        columns |= dict(zip(("mean_dt", f"mean_dt{kind}_lower", f"mean_dt{kind}_upper"), change))
    columns |= {name: np.nan * people for name in columns if "_site_" in name and not model.sites}
    columns |= {f"mean_dt_{side}": mean(sums[f"{side} change"][:, 0], sums[side][:, 0]) for side in _SIDES}
    unanswered = (no_evidence >= 0.5) & ~sums["change"].any(1)  # no change that has evidence reaches anybody
    columns |= {name: np.where(unanswered, np.nan, values) for name, values in columns.items() if name != "people"}
    columns["people_no_evidence"] = no_evidence
    findings = [
        (outside > NOTICEABLE, tr("People outside the model's area are not counted.")),
        (uncounted > NOTICEABLE, tr("The population does not cover all of the land, so some people may be missing.")),
        (no_evidence >= 0.5, tr("Some people live where a change has no evidence. They count in no effect.")),
    ]
    if temperatures:
        known, before, added = np.pad(sums["temperature"], [(0, 0), (0, 2)])[:, :3].T
        columns["temperature_before"], columns["temperature_after"] = mean(before, known), mean(before + added, known)
        text = tr("Some people live where there is no temperature, so the values before and after are for the others.")
        findings.append((known < (1 - NOTICEABLE) * (people - no_evidence), text))
    for each in counts:
        known, *days = sums[each.kind].T
        columns |= {
            each.kind + end: np.where(unanswered & (end != "_before"), np.nan, mean(total, known))
            for end, total in zip(_COUNTED, days)
        }
    unknown = np.append(zones.inside < 1e-6, False) | ((uncounted > 1 - NOTICEABLE) & (people == 0))
    notes = [
        " ".join([model.diagnostics.veto, *(text for applies, text in findings if applies[zone])]).strip()
        for zone in progress.each(range(len(people)))
    ]
    columns = {name: np.where(unknown, np.nan, values) for name, values in columns.items()}
    return as_rows({**columns, "note": notes}, progress)
