"""The hour of a satellite's pass. Old satellites drift, and the land is cooler or warmer at another hour."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..progress import Progress
from ..text import tr
from .data_sets import LANDSAT
from .items import Item
from .order import Order

MOST_MINUTES = 40  # Landsat 5 to 9 in their own orbits, and neighbouring paths, lie within that of each other
_LANDSAT_HOUR, _LANDSAT_TILT = 10.1, math.radians(8.2)  # solar time at the equator; the orbit's angle to a meridian
# MODIS's composites state no hour. The drift grows with the square of the years since the last correction of the orbit.
# From NASA LP DAAC's acquisition plans: that year, a later one, and the minutes by then.
_MODIS_DRIFT = {"Terra": (2020.15, 2025.95, -90), "Aqua": (2021.2, 2026.6, 140)}


def minutes_late(item: Item, order: Order) -> float:
    """Against the satellite's usual solar time over the area. An item that states no time counts as usual."""
    start = item.start
    if order.temperature is not LANDSAT:
        since, by, minutes = _MODIS_DRIFT.get(item.satellite, (0, 1, 0))
        return minutes * (max(start.year + start.timetuple().tm_yday / 365 - since, 0) / (by - since)) ** 2
    if not item.timed:
        return 0
    west, south, east, north = order.area.degrees
    ahead = math.tan(math.radians((south + north) / 2)) * math.tan(_LANDSAT_TILT)
    usual = _LANDSAT_HOUR + math.degrees(math.asin(max(min(ahead, 1), -1))) / 15
    return 60 * ((start.hour + start.minute / 60 + (west + east) / 2 / 15 - usual + 12) % 24 - 12)


def at_one_hour(items: Sequence[Item], order: Order, progress: Progress) -> list[Item]:
    """Those near in hour to the one that is nearest to the usual."""
    late = [minutes_late(item, order) for item in items]
    nearest = min(late, key=abs)
    kept = [item for item, minutes in zip(items, late) if abs(minutes - nearest) <= MOST_MINUTES]
    if dropped := {item.start.date() for item in items} - {item.start.date() for item in kept}:
        message = tr("Dates left out, since the satellite had drifted to another hour: {count}, of {first} to {last}.")
        progress.info(message.format(count=len(dropped), first=min(dropped), last=max(dropped)))
    if abs(nearest) > MOST_MINUTES:
        message = tr(
            "{source} passed {minutes:.0f} minutes or more from its usual hour in these years, so its temperatures "
            "cannot be compared with those of other years."
        )
        progress.warn(message.format(source=order.temperature.title, minutes=abs(nearest)))
    return kept
