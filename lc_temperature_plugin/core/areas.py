"""Areas as planners write them."""

from __future__ import annotations

from typing import NamedTuple

from .text import tr

KM2_PER_HECTARE = 0.01


class AreaUnit(NamedTuple):
    name: str
    km2: float


def area_unit(km2: float) -> AreaUnit:
    """Hectares under one km²."""
    return AreaUnit(tr("ha"), KM2_PER_HECTARE) if km2 < 0.9995 else AreaUnit(tr("km²"), 1)


def area_text(km2: float) -> str:
    unit = AreaUnit(tr("m²"), 1e-6) if 0 < km2 < 0.001 else area_unit(km2)
    size = km2 / unit.km2
    return f"{size:,.0f} {unit.name}" if size >= 100 else f"{size:.3g} {unit.name}"
