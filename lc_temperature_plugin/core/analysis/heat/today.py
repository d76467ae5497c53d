"""Today's heat in each zone: its temperature, what each class adds to it, who lives in it, and what would cool it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable

import numpy as np

from ...algebra import one_thread_for_algebra
from ...climate.options import temperature_name
from ...cover.maps import CoverMap
from ...errors import UserError
from ...models.model import Model
from ...models.response import half_width
from ...models.verdicts import Verdict, by_width, judge, verdict_name, verdict_note
from ...progress import SILENT, Progress
from ...rasters.grid import Window
from ...rasters.resample import average_onto
from ...scenarios.columns import Row
from ...scenarios.notes import NOTICEABLE
from ...scenarios.polygons import Scenario, period_index
from ...scenarios.summary import as_rows
from ...text import degrees, rounded_count, tr
from ..exposure import band_of
from ..residents import Residents, Zones, place_zones, residents_of, whole_area
from .air_map import AFTER, Temperatures, air_map, counts_of
from .measures import best_conversion, of_one_period, try_measure
from .parts import MOST_UNKNOWN
from .question import HeatQuestion, allowed_measures, reference_class
from .survey import HeatFiles, Subject, Survey, survey

MOST_MEASURES = 50  # zones, the first by rank: each takes a scenario of its own
LEAST_MEASURED = 0.5  # of a zone's land, for it to get a temperature
HOTTEST_LAND = 1 / 5  # lies above the limit, unless one is given
ENDS = "", "_lower", "_upper"
Columns = dict[str, Any]  # each (zone,), with a last value for all zones together
Findings = list[tuple[np.ndarray, str]]  # the zones that each note applies to


@dataclass(frozen=True)
class Heat:
    subject: Subject
    question: HeatQuestion
    zones: Scenario
    placed: Zones
    rows: list[Row]  # one for each zone
    whole: Row
    part_columns: dict[int, str]  # by class
    limit: float | None  # °C; None without temperatures or people
    survey: Survey
    warnings: list[str]

    @property
    def columns(self) -> dict[str, type]:
        texts = "verdict", "measure_from", "measure_to", "measure_verdict", "note"
        return {name: str if name in texts else int if name == "rank" else float for name in self.whole}

    @cached_property
    def ranked(self) -> list[int]:
        """The zones that have a rank, from the first."""
        return sorted((at for at, row in enumerate(self.rows) if row["rank"]), key=lambda at: self.rows[at]["rank"])

    @property
    def conclusion(self) -> str:
        model, period, reference, _ = self.subject
        at = self.ranked[0] if self.ranked else 0
        row, names = self.rows[at], {"period": model.periods[period], "zone": self.zones.polygons[at].title}
        first = tr("{period}: {zone} ranks first of {count:,} zones.") if len(self.rows) > 1 else "{period}: {zone}."
        first = first.format(count=len(self.rows), **names)
        if row["land_cover"] is None:
            return f"{first} {tr('The model has no evidence for most of its land, so it gives no number.')}"
        message = tr("Against {reference}, its land cover makes a difference of {value} °C ({lower} to {upper}).")
        if row["land_cover_lower"] is None:
            message = tr("Against {reference}, its land cover makes a difference of {value} °C, with no interval.")
        value, lower, upper = (degrees(np.float64(row[f"land_cover{end}"])) for end in ENDS)
        found = message.format(reference=model.legend.names[reference], value=value, lower=lower, upper=upper)
        verdict = [each for each in Verdict if verdict_name(each) == row["verdict"]]
        return f"{first} {found} {verdict_note([model.periods[period]], verdict)}".strip()

    @property
    def people_text(self) -> str:
        if self.whole["people_above"] is None:
            return ""
        message = tr("Of {people} people, about {above} live where the mean {quantity} is above {limit:g} °C.")
        people, above = (rounded_count(self.whole[name]) for name in ("people", "people_above"))
        if self.whole.get("people_above_lower") is not None:
            lower, upper = (rounded_count(self.whole[f"people_above{end}"]) for end in ENDS[1:])
            above = tr("{value} ({lower} to {upper})").format(value=above, lower=lower, upper=upper)
        chosen = tr("That is the limit of the hottest fifth of the land.") if self.question.limit is None else ""
        quantity = temperature_name(self.subject.model.quantity)
        return f"{message.format(people=people, above=above, quantity=quantity, limit=self.limit)} {chosen}".strip()

    @property
    def counts_text(self) -> str:
        """What the counts of days are, or why a model of the air gives none."""
        none = tr(
            "Tropical nights and hot days are counted only from stations' daily minima or maxima, or in a period of "
            "the night or of the day. To get them, train with QUANTITY if the readings are such extremes, or "
            "else with HOURS such as 22-5, 12-17."
        )
        return " ".join(each.explanation for each in self.subject.counts) or none * bool(self.subject.model.campaigns)


@one_thread_for_algebra()
def heat_today(
    model: Model, baseline: CoverMap, question: HeatQuestion, files: HeatFiles, progress: Progress = SILENT
) -> Heat:
    """Map what land cover adds to the temperature today, and give a row for each zone. docs/people.md lists them.

    `baseline` comes from `open_baseline`. `files` says which rasters to write, on the model's grid.
    """
    period = period_index(model.periods, question.period)
    window = model.campaigns[period].window if model.campaigns and not question.temperature else model.grid.whole
    drawn = question.zones or whole_area(model.grid.part(window.clipped(model.grid.whole)))
    reference, allowed = reference_class(model, period, question.reference), allowed_measures(model.legend, question)
    subject = Subject(model, period, reference, counts_of(model, period, question.day_limits))
    _refuse_unanswerable(model, question, files)
    layer, band = question.temperature, band_of(question.temperature, model, period) if question.temperature else 0

    def measured(window: Window) -> np.ndarray:
        return average_onto(layer.read, layer.grid, model.grid.part(window))[band] if layer else np.zeros(0)

    def today(window: Window) -> Temperatures:
        return Temperatures.exact(measured(window)) if layer else air_map(model, period, baseline, window, progress)

    zones = place_zones(drawn, model.grid, progress.part(0, 0.05))
    found = survey(subject, baseline, zones, measured if layer else None, files, progress.part(0.05, 0.6))
    if not found.sums.get("land", np.zeros(1)).any():
        raise UserError(tr("BASELINE maps no land in ZONES. Choose layers of the same area, and check their CRS."))
    part_columns = _part_columns(model, reference)
    columns, findings = _land_columns(subject, zones, found, part_columns)
    columns["people_above"], limit, doubts = np.nan * columns["land_cover"], None, []
    if question.population:
        limit = _limit(question, found, columns["temperature"]) if "measured" in found.sums else None
        residents = residents_of(question.population, zones, model, baseline, progress.part(0.6, 0.7))
        doubts = _add_people(columns, findings, zones, residents, today, limit, question)
    columns["rank"] = _ranks(columns, question)
    *rows, whole = as_rows(columns | {"note": _notes(findings, model, progress)}, progress.unreported)

    warnings = list(filter(None, [whole["note"].removeprefix(model.diagnostics.veto).strip(), *doubts]))
    result = Heat(subject, question, drawn, zones, rows, whole, part_columns, limit, found, warnings)
    _add_measures(result, baseline, allowed, progress.part(0.7, 1))
    for warning in model.diagnostics.warnings + warnings:
        progress.warn(warning)
    progress.info(f"{result.conclusion} {result.people_text} {result.counts_text}".strip())
    return result


def _refuse_unanswerable(model: Model, question: HeatQuestion, files: HeatFiles) -> None:
    if files.air and not model.campaigns:
        raise UserError(tr("AIR needs a model from lctemp:trainpoints of this release. Train one, or skip AIR."))
    if question.limit is not None and not (question.temperature or model.campaigns):
        raise UserError(tr("LIMIT needs today's temperatures, which this model does not hold. Give TEMPERATURE."))
    if question.vulnerable and not question.population:
        raise UserError(tr("VULNERABLE_FIELD needs all the people too. Give POPULATION or PEOPLE."))


def _part_columns(model: Model, reference: int) -> dict[int, str]:
    """Every class but the reference gets a column whose name no format or expression stumbles over."""
    names: dict[int, str] = {}
    for index, each in enumerate(model.legend.classes):
        name = "from_" + re.sub(r"\W+", "_", each.name.lower()).strip("_")
        while {name + end for end in ENDS} & {other + end for other in names.values() for end in ENDS}:
            name += f"_{abs(each.codes[0])}"
        names[index] = name
    return {index: name for index, name in names.items() if index != reference}


def _mean(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(..., zone) from (zone, ...)."""
    return total.T / np.where(weight > 1e-12, weight, np.nan)


def _land_columns(subject: Subject, zones: Zones, found: Survey, names: dict[int, str]) -> tuple[Columns, Findings]:
    model, period, reference, counts = subject
    sums, km2 = found.sums, found.sums["land"][:, 0]
    measured = sums.get("measured", np.zeros((len(km2), 4)))
    # The parts add up to the temperature only if they are means over the same land.
    has_temperature = measured[:, 0] > LEAST_MEASURED * km2
    temperature = _mean(measured[:, 1:], measured[:, 0] * has_temperature)
    columns: Columns = {"temperature": temperature[0]}
    if (temperature[1] < temperature[0]).any():
        columns |= {"temperature_lower": temperature[1], "temperature_upper": temperature[2]}
    shares, (converted, extrapolated, untraced, unknown) = _mean(sums["shares"], km2), _mean(sums["doubts"], km2)
    known, total = model.supports[period].known[:, reference], np.zeros((1, len(km2)))
    parts: Columns = {}
    for index, name in names.items():
        estimate = _mean(sums.get(f"part {index}", np.zeros((len(km2), 1))), km2)
        if f"part {index}" in sums:
            own = _mean(sums[f"measured part {index}"][:, 0], measured[:, 0])
            estimate[0] = np.where(has_temperature, own, estimate[0])
            total = total + estimate if len(total) == len(estimate) else np.vstack([total + estimate[:1], estimate[1:]])
        parts |= _with_interval(name, estimate, known[index] | (shares[index] == 0))
    answered = unknown <= MOST_UNKNOWN
    columns |= _with_interval("land_cover", total, answered & (km2 > 0)) | parts
    columns["unexplained"] = temperature[0] - total[0]
    columns["unexplained_local"] = columns["unexplained"] - columns["unexplained"][-1]
    for place, count in enumerate(counts, 1):
        air = _mean(sums["air"][:, 1:], sums["air"][:, 0] * (sums["air"][:, 0] > LEAST_MEASURED * km2))
        columns |= {count.kind + end: air[len(ENDS) * place + at] for at, end in enumerate(ENDS)}
    width, amount = half_width(total), np.maximum(converted, 1e-12)
    doubts = (
        each[:, None]
        for each in (by_width(columns["land_cover"], width, width), 1 - extrapolated / amount, untraced / amount)
    )
    columns["verdict"] = list(map(verdict_name, judge(model.diagnostics, *doubts)[:, period]))

    lacking = ", ".join(model.legend.names[index] for index in names if not known[index] and shares[index, -1] > 0)
    area = zones.members @ zones.edges.areas(len(zones.shapes)) / np.maximum(sums["land"][:, 3], 1e-12)
    without = tr("No evidence for how these differ from {reference}, so their part is in the unexplained: {names}.")
    gaps = measured[:, 0] < (1 - NOTICEABLE) * km2
    findings = [
        (area > 1 + NOTICEABLE, tr("Land outside the map or the model's area is left out.")),
        (unknown > NOTICEABLE, without.format(reference=model.legend.names[reference], names=lacking)),
        (gaps & has_temperature, tr("Some land has no temperature, so the means are of the rest.")),
        (gaps & ~has_temperature & ("measured" in sums), tr("Most of the land has no temperature.")),
    ]
    return columns, findings


def _with_interval(name: str, estimate: np.ndarray, given: np.ndarray) -> Columns:
    value, width = np.where(given, estimate[0], np.nan), half_width(estimate)
    return {name: value, f"{name}_lower": value - width, f"{name}_upper": value + width}


def _limit(question: HeatQuestion, found: Survey, by_zone: np.ndarray) -> float | None:
    if question.limit is not None:
        return question.limit
    temperatures = found.pictures["temperature"][found.pictures["covered"] > 0]
    known = temperatures[np.isfinite(temperatures)]
    known = known if known.size else by_zone[np.isfinite(by_zone)]  # tiny zones may fall between a picture's values
    return round(float(np.quantile(known, 1 - HOTTEST_LAND)), 1) if known.size else None


def _add_people(
    columns: Columns,
    findings: Findings,
    zones: Zones,
    residents: Iterator[Residents],
    today: Callable[[Window], Temperatures],
    limit: float | None,
    question: HeatQuestion,
) -> list[str]:
    """Returns doubts about where they live."""
    sums, doubts = np.zeros((7, zones.members.shape[0])), []
    for each in residents:
        maps = np.zeros((6, each.window.height, each.window.width))
        if limit is not None and each.people.nnz:
            ends = today(each.window).with_ends
            maps[1:] = [np.isfinite(ends[0]), np.nan_to_num(ends[0]), *(ends > limit)]
        maps[0] = 1
        sums[:, each.zones] += np.vstack([(each.people @ maps.reshape(len(maps), -1).T).T, each.uncounted])
        doubts.append(each.doubt)
    (people, known, degrees_sum), above, uncounted = sums[:3], sums[3:-1], sums[-1]
    if not people[-1]:
        raise UserError(tr("Nobody lives in the zones, by this population. Check that it covers them, and its CRS."))
    uncounted = uncounted / np.maximum(zones.members @ zones.edges.areas(len(zones.shapes)), 1e-300)
    outside = np.append(zones.inside < 1e-6, False) | ((uncounted > 1 - NOTICEABLE) & (people == 0))
    columns["people"] = people = np.where(outside, np.nan, people)
    findings.append(
        (uncounted > NOTICEABLE, tr("The population does not cover all of the land, so some people may be missing."))
    )
    if limit is not None:
        # Nobody is above any limit where nobody lives.
        above = np.where((known > LEAST_MEASURED * people) | (people == 0), above, np.nan)
        columns["temperature_people"] = _mean(degrees_sum, known)
        columns |= dict(
            zip((f"people_above{end}" for end in ENDS[: 3 if "temperature_lower" in columns else 1]), above)
        )
        text = tr("Some people live where there is no temperature. They are not counted as above the limit.")
        findings.append((known < (1 - NOTICEABLE) * people, text))
    if question.vulnerable:
        vulnerable = question.vulnerable.among(people[:-1])
        columns["vulnerable"] = np.append(vulnerable, np.nan)  # zones may overlap, so they are not added up
        columns["vulnerable_above"] = columns["people_above"] * columns["vulnerable"] / np.maximum(people, 1e-12)
    return list(dict.fromkeys(doubts))


def _ranks(columns: Columns, question: HeatQuestion) -> list[int | None]:
    """By the people in the heat, and then by the heat: the temperature or, without one, what land cover adds."""
    measured = np.isfinite([columns["temperature"][:-1], columns["people_above"][:-1]]).any()
    heat = need = columns["temperature" if measured else "land_cover"]
    if question.population:
        need = columns["people_above"] if measured else columns["people"] * heat.clip(0)
    if question.vulnerable:
        need = need * (
            1 + (question.vulnerable.weight - 1) * columns["vulnerable"] / np.maximum(columns["people"], 1e-12)
        )
    ranks: list[int | None] = [None] * len(heat)
    order = np.lexsort([-heat[:-1], -need[:-1]])
    for rank, zone in enumerate(order[np.isfinite(need[order])].tolist(), 1):
        ranks[zone] = rank
    return ranks


def _notes(findings: Findings, model: Model, progress: Progress) -> list[str]:
    return [
        " ".join([model.diagnostics.veto, *(text for applies, text in findings if applies[zone])]).strip()
        for zone in progress.watching(range(len(findings[0][0])))
    ]


def _add_measures(heat: Heat, baseline: CoverMap, allowed: np.ndarray, progress: Progress) -> None:
    (model, period, _, counts), sums, percent = heat.subject, heat.survey.sums, heat.question.percent
    columns = [
        "measure_from",
        "measure_to",
        "measure_percent",
        "measure_km2",
        "measure_dt",
        "measure_site_lower",
        "measure_site_upper",
        "measure_verdict",
    ]
    for row in (*heat.rows, heat.whole):
        row |= dict.fromkeys([*columns, *(count.kind + end for count in counts for end in AFTER)]) | {
            "note": row.pop("note")
        }
    single = of_one_period(model, period)
    for zone in progress.each(heat.ranked[:MOST_MEASURES]):
        row, land = heat.rows[zone], sums["land"][zone]
        if not land[0]:
            continue
        conversion = best_conversion(
            model, period, sums["shares"][zone] / land[0], land[1:3] / land[0], allowed, percent / 100
        )
        alone = Scenario([heat.zones.polygons[zone]], heat.zones.wkt)
        if conversion and (measure := try_measure(single, baseline, alone, conversion, progress)):
            row |= dict(zip(columns, [*(model.legend.names[index] for index in measure[:2]), *measure[2:]]))
            for count in counts:
                if row[count.kind] is not None:
                    effects = np.array([0, measure.dt, measure.lower, measure.upper], float)
                    days = count.at(sums["air"][zone, 1] / sums["air"][zone, 0] + effects)
                    for end, after in zip(AFTER, (row[count.kind] + days[1:] - days[0]).clip(0).tolist()):
                        row[count.kind + end] = after if np.isfinite(after) else None
