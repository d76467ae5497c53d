"""When and by what a map was measured. Maps of day and night, or of two sensors, differ without any change of land."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import UserError
from ..text import tr
from . import sun
from .products import DAY, LANDSAT, NIGHT, Product
from .quantities import Quantity, time_of_day_in
from .stack import Stack

_DAY_HOURS = 7, 19  # solar time; under a summer sun before or after these, the ground is still or already cool
_LARGEST_SHIFT = 2  # hours between two sides' mean solar times; the ground warms by degrees in an hour


@dataclass(frozen=True)
class Overpass:
    """Of one map. What is not known is empty."""

    title: str
    time_of_day: str = ""
    hour: float | None = None  # local solar time, for a sensor that passes at any hour
    platforms: frozenset[str] = frozenset()
    families: frozenset[str] = frozenset()
    hour_missing: bool = False  # it could be of the day or of the night


def overpasses(stack: Stack, product: Product | None, quantity: Quantity) -> list[Overpass]:
    """One for each step. `quantity` is what the file says that it holds."""
    if quantity.is_air:
        return [Overpass(stack.title)] * len(stack.steps)
    stated, prepared = stack.stated, "KIND" in stack.tags
    platforms, families = stated.platforms or stack.guessed.platforms, frozenset([product.family] if product else [])
    if prepared:
        platforms = frozenset(filter(None, stack.tags.get("PLATFORMS", "").split(", "))) or platforms
        families = frozenset(filter(None, stack.tags.get("PRODUCTS", "").split(", "))) or families
    named = quantity.time_of_day or ("" if prepared else DAY if product is LANDSAT else stack.guessed.time_of_day)
    whole = Overpass(stack.title, stated.time_of_day or named, platforms=platforms, families=families)
    any_hour = product is not None and product.any_hour
    if not any_hour and not any(stack.labels):
        return [whole] * len(stack.steps)
    longitude, latitude = stack.middle
    found = []
    for step, label in zip(stack.steps, stack.labels):
        hour, time = sun.solar_hour(step, longitude) if any_hour else None, time_of_day_in(label) or whole.time_of_day
        if hour is not None:
            time = DAY if _DAY_HOURS[0] <= hour <= _DAY_HOURS[1] and sun.is_up(step, hour, latitude) else NIGHT
        missing = any_hour and not time and not prepared and bool(step.day or not step.months)
        found.append(replace(whole, time_of_day=stated.time_of_day or time, hour=hour, hour_missing=missing))
    return found


def refuse_day_with_night(passes: Sequence[Overpass]) -> None:
    titles = {each.time_of_day: each.title for each in passes}
    if DAY in titles and NIGHT in titles:
        message = tr(
            "{day} has a map of the day, but {night} has one of the night. Give only one kind, or set QUANTITY to "
            "daytime or night-time surface temperature, which takes only those maps."
        )
        raise UserError(message.format(day=titles[DAY], night=titles[NIGHT]))


def refuse_unknown_hours(passes: Sequence[Overpass]) -> None:
    if len(passes) > 1 and (titles := [each.title for each in passes if each.hour_missing]):
        message = tr(
            "{title} may be of the day or of the night, as its satellite passes at any hour. Put each scene's UTC "
            "time in its name, as in 20200708T120000, or set QUANTITY to say what all the scenes are."
        )
        raise UserError(message.format(title=titles[0]))


def sensor_notes(passes: Sequence[Overpass]) -> dict[str, str]:
    """Metadata, by which a prepared layer can later be compared with another."""
    names = {
        "PLATFORMS": {name for each in passes for name in each.platforms},
        "PRODUCTS": {name for each in passes for name in each.families},
    }
    return {key: ", ".join(sorted(each)) for key, each in names.items() if each}


def require_comparable(before: Sequence[Overpass], after: Sequence[Overpass]) -> None:
    if len({frozenset(each.time_of_day for each in side) - {""} for side in (before, after)} - {frozenset()}) > 1:
        refuse_day_with_night([*before, *after])
    first, second = sensor_notes(before), sensor_notes(after)
    for key in first:
        if first[key] != second.get(key, first[key]):
            message = tr(
                "BEFORE is from {before}, but AFTER is from {after}. They measure at different times of day or in "
                "different ways, which would pass for a change. Give the same satellite and product for both."
            )
            raise UserError(message.format(before=first[key], after=second[key]))
    hours = [np.array([each.hour for each in side if each.hour is not None]) for side in (before, after)]
    if all(side.size for side in hours):
        early, late = (np.angle(np.exp(2j * np.pi * side / 24).mean()) * 12 / np.pi % 24 for side in hours)
        if abs((late - early + 12) % 24 - 12) > _LARGEST_SHIFT:
            message = tr(
                "BEFORE was measured around {before:.0f}:00 local solar time, but AFTER around {after:.0f}:00, which "
                "would pass for a change. Give scenes of about the same time of day."
            )
            raise UserError(message.format(before=early, after=late))
