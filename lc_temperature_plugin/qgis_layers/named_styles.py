"""The styles that a tool's outputs may name."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Callable

from . import point_styles, styles
from .land_cover_style import land_cover
from .scenario_layer import set_up_scenario_layer

STYLES: dict[str, Callable[..., object]] = {
    "classes": styles.classes,
    "cover": styles.cover,
    "effect": styles.effect,
    "elevation": styles.elevation,
    "hatching": styles.hatching,
    "land_cover": land_cover,
    "new_sites": point_styles.new_sites,
    "outline": styles.outline,
    "people_affected": styles.people_affected,
    "population": styles.population,
    "residuals": point_styles.residuals,
    "scenario": set_up_scenario_layer,
    "stations": point_styles.stations,
    "support": styles.support,
    "temperature": styles.temperature,
}


def named_style(name: str, settings: Mapping[str, Any]) -> styles.Style:
    return partial(STYLES[name], **settings)
