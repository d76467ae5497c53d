"""What the measured sites come to: a row and a note for each, their pooled change, and the conclusion."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..areas import area_text
from ..climate.periods import Period, period_name
from ..cover.layer import CoverLayer
from ..text import degrees, shortened, tr
from .comparison import RING, Comparison
from .measure import Backdrop, Scenes, Site
from .prediction import LEAST_CHANGED, Predictor

FEW_SCENES, FEW_YEARS = 5, 2  # on either side of the works, at least
TOO_SMALL = 0.3  # of a change, which the sensor shows on a square of its own footprint
MOSTLY_SEEN = 0.9  # of a site: with less, its mean may not be that of the whole
SHARED_ERROR = 0.02  # the correlation of far-apart sites' errors, since they share the scenes and their controls
BY_CHANCE = 0.1  # of many sites: so few may seem to have gone the other way
_LONGEST_NAME = 40
COLUMNS: dict[str, type] = {
    **dict.fromkeys(["dt", "lower", "upper", "predicted", "predicted_lower", "predicted_upper"], float),
    "within_range": int,
    **dict.fromkeys(["area_km2", "seen", "drift"], float),
    **dict.fromkeys(["works_start", "works_end", "scenes_before", "scenes_after"], int),
    **dict.fromkeys(["conversion", "note"], str),
}


class Pooled(NamedTuple):
    """The mean in °C over the land of some sites, with its 95% interval."""

    dt: float
    lower: float
    upper: float
    sites: int
    km2: float


def has_interval(site: Site) -> bool:
    return site.comparison is not None and math.isfinite(site.comparison.half_width)


def is_too_small(site: Site) -> bool:
    return site.seen < TOO_SMALL


def has_few_scenes(site: Site) -> bool:
    return any(len(each) < FEW_SCENES or len(set(each)) < FEW_YEARS for each in (site.years_before, site.years_after))


def within_range(site: Site) -> bool | None:
    """Whether the prediction's range, widened by the error of the measurement, holds what was measured."""
    if not (site.prediction and site.comparison and has_interval(site) and math.isfinite(site.prediction.half_width)):
        return None
    miss, (lower, upper) = site.prediction.dt - site.comparison.dt, site.comparison.interval
    error = upper - site.comparison.dt if miss > 0 else site.comparison.dt - lower
    return abs(miss) <= math.hypot(site.prediction.half_width, error)


@dataclass(frozen=True)
class Evaluation:
    scenes: Scenes
    sites: Sequence[Site]
    clouds: Sequence[str]
    backdrops: Sequence[Backdrop]
    maps: CoverLayer | None
    predictor: Predictor | None

    @property
    def period(self) -> Period:
        return period_name(self.scenes.series.months)

    @cached_property
    def measured(self) -> list[tuple[Site, Comparison]]:
        """The sites that have an interval."""
        return [(site, site.comparison) for site in self.sites if site.comparison and has_interval(site)]

    @cached_property
    def classes(self) -> list[str]:
        """The names of the maps' classes: the model's, where it has them."""
        own = list(self.maps.legend.names) if self.maps else []
        if not self.predictor:
            return own
        known = self.predictor.model.legend.names
        return [known[at] if at < len(known) else name for name, at in zip(own, self.predictor.merging.argmax(1))]

    def conversion(self, site: Site) -> str:
        shown = site.conversion and site.changed >= LEAST_CHANGED
        names = [self.classes[index] for index in site.conversion or ()] if shown else []
        return " → ".join(tr("Class {code}").format(code=name) if name.isdecimal() else name for name in names)

    def cautions(self, site: Site) -> Iterator[str]:
        """What keeps its number from being quoted as it stands."""
        found, counts = site.comparison, {"before": len(site.years_before), "after": len(site.years_after)}
        if site.outline is None:
            yield tr("It has no area, or lies outside the scenes.")
            return
        if not all(counts.values()):
            yield tr("Too few scenes show most of it: {before} before the works, and {after} after.").format(**counts)
        elif not has_interval(site):
            yield tr("Too little unchanged land lies around it to tell its change from chance. Give larger scenes.")
        elif has_few_scenes(site):
            text = tr("Few scenes: {before} before the works and {after} after. Each side should have {scenes}.")
            if min(counts.values()) >= FEW_SCENES:
                text = tr("Few years: the scenes before the works, and those after, should each span {years} or more.")
            yield text.format(scenes=FEW_SCENES, years=FEW_YEARS, **counts)
        if found and found.covered < MOSTLY_SEEN:
            yield tr("Only {part:.0%} of it was seen. The rest lies in a gap of the scenes.").format(part=found.covered)
        if is_too_small(site):
            text = tr("Too small for the sensor, which shows {part:.0%} of its change, mixed with its neighbours'.")
            yield text.format(part=site.seen)
        if found and found.drift:
            text = tr(
                "It was already drifting before the works, by {drift} °C in ten years. The interval allows for that "
                "going on. Check the year in which the works began."
            )
            yield text.format(drift=degrees(10 * found.drift))

    def note(self, site: Site) -> str:
        notes = list(self.cautions(site))
        if site.changed < LEAST_CHANGED:
            notes.append(tr("The maps show no change here."))
        elif self.predictor and site.outline and not site.prediction:
            notes.append(tr("No prediction: the model has no evidence for this change, or does not cover the site."))
        return " ".join(notes)

    def row(self, site: Site) -> dict[str, Any]:
        """Of COLUMNS. A change without an interval is left out, since nobody could judge it."""
        row: dict[str, Any] = dict.fromkeys(COLUMNS)
        if site.comparison and has_interval(site):
            row |= dict(zip(("dt", "lower", "upper"), (site.comparison.dt, *site.comparison.interval)))
            row["drift"] = 10 * site.comparison.drift or None
        if site.prediction:
            dt, half = site.prediction
            row |= {"predicted": dt, "predicted_lower": dt - half, "predicted_upper": dt + half}
        held = within_range(site)
        return row | {
            "within_range": None if held is None else int(held),
            "area_km2": site.km2,
            "seen": site.seen,
            "works_start": site.project.works.start,
            "works_end": site.project.works.end,
            "scenes_before": len(site.years_before),
            "scenes_after": len(site.years_after),
            "conversion": self.conversion(site) or None,
            "note": self.note(site),
        }

    @cached_property
    def _correlation(self) -> np.ndarray:
        """(site, site) of the errors of those `measured`. Neighbours share their land's drift and their controls."""
        south, east = np.transpose([site.place for site, _ in self.measured])
        side = np.sqrt([site.km2 for site, _ in self.measured]) * 1000
        apart = np.hypot(south - south[:, None], east - east[:, None])
        length = RING * self.scenes.footprint + (side + side[:, None]) / 4
        return np.asarray(SHARED_ERROR + (1 - SHARED_ERROR) * np.exp(-apart / length))

    def _pool(self, chosen: Sequence[int], dt: np.ndarray, half_width: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The mean by area, half of its interval, and the weights."""
        weights = np.array([self.measured[index][0].km2 for index in chosen])
        weights /= weights.sum()
        errors = weights * half_width
        return float(weights @ dt), math.sqrt(errors @ self._correlation[np.ix_(chosen, chosen)] @ errors), weights

    def pooled(self, chosen: Sequence[int] | None = None) -> Pooled:
        """Of all those `measured`, or of some by their place in that list."""
        chosen = range(len(self.measured)) if chosen is None else chosen
        sites, found = zip(*(self.measured[index] for index in chosen))
        dt, half, weather, drifted = np.transpose([(c.dt, c.half_width, c.weather, c.drifted) for c in found])
        mean, error, weights = self._pool(chosen, dt, half)
        error, drifted = math.hypot(error, weights @ (weather * np.sign(dt))), weights @ drifted
        lower, upper = mean - error - max(drifted, 0), mean + error - min(drifted, 0)
        return Pooled(mean, float(lower), float(upper), len(sites), sum(site.km2 for site in sites))

    def course(self, chosen: Sequence[int]) -> dict[int, Pooled]:
        """By the years since the works ended, or (negative) until they began."""
        by_time = defaultdict(list)
        for index in chosen:
            site, found = self.measured[index]
            start, end = site.project.works
            for year, measured, expected, half in zip(*found.course):
                if math.isfinite(measured) and not start <= year <= end:
                    by_time[int(year - (end if year > end else start))].append((index, measured - expected, half))
        course = {}
        for time, entries in sorted(by_time.items()):
            indices, dt, half = zip(*entries)
            mean, error, _ = self._pool(indices, np.array(dt), np.array(half))
            km2 = sum(self.measured[index][0].km2 for index in indices)
            course[time] = Pooled(mean, mean - error, mean + error, len(indices), km2)
        return course

    @cached_property
    def by_conversion(self) -> dict[str, list[int]]:
        """The places in `measured` by what the maps show, from the largest area. Unlike `dt`, that is not chance."""
        groups = defaultdict(list)
        for index, (site, _) in enumerate(self.measured):
            groups[self.conversion(site)].append(index)
        return dict(sorted(groups.items(), key=lambda group: -sum(self.measured[at][0].km2 for at in group[1])))

    @property
    def _clear_counts(self) -> tuple[int, int]:
        """Of the sites whose interval lies below zero, and above it."""
        lower, upper = np.reshape([found.interval for _, found in self.measured], (-1, 2)).T
        return int(np.sum(upper < 0)), int(np.sum(lower > 0))

    @property
    def both_ways(self) -> bool:
        return min(self._clear_counts) > BY_CHANCE * len(self.measured)

    @property
    def headline(self) -> str:
        """Sites that clearly cooled and those that clearly warmed are not averaged together."""
        if not self.measured:
            return tr("The change cannot be measured.")
        if self.both_ways:
            text = tr(
                "After the works, {cooler:,} of the {count:,} sites had clearly cooled, and {warmer:,} had warmed."
            )
            cooler, warmer = self._clear_counts
            return text.format(cooler=cooler, warmer=warmer, count=len(self.measured))
        mean, (site, _) = self.pooled(), self.measured[0]
        if mean.sites > 1:
            land = tr("the {count:,} sites ({area})").format(count=mean.sites, area=area_text(mean.km2))
        else:
            name = site.project.polygon.name if len(self.sites) == 1 else site.project.polygon.title
            land = f"{shortened(name, _LONGEST_NAME) or tr('the site')} ({area_text(mean.km2)})"
        if mean.lower <= 0 <= mean.upper:
            text = tr("After the works, {land} showed no clear change: {dt} °C (95% interval {lower} to {upper}).")
        elif mean.dt < 0:
            text = tr("After the works, {land} became {size} °C cooler on average (95% interval {lower} to {upper}).")
        else:
            text = tr("After the works, {land} became {size} °C warmer on average (95% interval {lower} to {upper}).")
        numbers = {name: degrees(value) for name, value in zip(Pooled._fields[:3], mean)}
        return text.format(land=land, size=numbers["dt"].lstrip("+−"), **numbers)

    @property
    def details(self) -> list[str]:
        """What must be read with the headline: one site's note, or the tally of several."""
        if len(self.sites) == 1:
            return [*filter(None, [self.note(self.sites[0])])]
        cooler, warmer = (0, 0) if self.both_ways else self._clear_counts
        counts = {
            tr("Clearly cooler: {count:,}."): cooler,
            tr("Clearly warmer: {count:,}."): warmer,
            tr("No clear change: {count:,}."): len(self.measured) - sum(self._clear_counts),
            tr("Not measured: {count:,}."): len(self.sites) - len(self.measured),
            tr("Sites with a caution in their note: {count:,}."): len(self.doubted),
        }
        return [text.format(count=count) for text, count in counts.items() if count]

    @cached_property
    def doubted(self) -> list[Site]:
        return [site for site in self.sites if any(self.cautions(site))]

    @property
    def held(self) -> list[bool]:
        """For each site that has both: see `within_range`."""
        return [each for each in map(within_range, self.sites) if each is not None]

    @property
    def hindcast(self) -> str:
        if not self.predictor:
            return ""
        if not self.held:
            return tr("No site has both a measurement and a prediction with a range.")
        text = tr("Sites that fell within the model's {range}: {held:,} of {count:,}.")
        text = text.format(range=self.predictor.model.range_name, held=sum(self.held), count=len(self.held))
        if len(self.sites) == 1 and (prediction := self.sites[0].prediction):
            dt, half = prediction
            first = tr("The model predicted {dt} °C ({lower} to {upper}).")
            return f"{first.format(dt=degrees(dt), lower=degrees(dt - half), upper=degrees(dt + half))} {text}"
        return text


def emissivity_note() -> str:
    return tr(
        "Landsat's surface temperature takes each place's emissivity from the years 2000 to 2008, and adjusts it only "
        "for greenness. Land that has changed is thus read with the wrong surface's emissivity on one side of the "
        "works. Each 0.01 of emissivity is worth about 0.6 °C, which the interval does not include. New metal or "
        "coated roofs, glass and solar panels can read several degrees too cool."
    )
