"""A scenario as users draw it: polygons that each name a conversion."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..cover.legend import Legend, name_key
from ..errors import UserError
from ..text import tr

TO_FIELD, FROM_FIELD, PERCENT_FIELD = "to_class", "from_class", "percent"
EVERY_CLASS = -1
MAX_POLYGONS = 200_000


@dataclass(frozen=True)
class Polygon:
    """One feature, with its attributes as they were typed."""

    label: str  # names it in messages
    wkb: bytes  # empty: no geometry
    to_class: object = None  # a name or a code
    from_class: object = None  # empty: every class
    percent: object = None  # empty: 100


@dataclass(frozen=True)
class Scenario:
    """Where polygons overlap, the later one counts."""

    polygons: Sequence[Polygon]
    wkt: str  # their CRS

    def __post_init__(self) -> None:
        if len(self.polygons) > MAX_POLYGONS:
            message = tr("There are more than {limit:,} polygons. Dissolve those that share their attributes.")
            raise UserError(message.format(limit=MAX_POLYGONS))


class Instruction(NamedTuple):
    """What a polygon does to the land in it."""

    old: int  # a class index, or EVERY_CLASS
    new: int
    part: float  # from 0 to 1


NOTHING = Instruction(0, 0, 0)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or not str(value).strip()


def find_field(fields: Sequence[str], name: str) -> int:
    """Also finds "From class" and "Percent (%)": to overlook those would convert too much land. -1 if none."""
    wanted, *keys = ("".join(filter(str.isalnum, text.casefold())) for text in (name, *fields))
    return fields.index(name) if name in fields else keys.index(wanted) if wanted in keys else -1


def require_field(fields: Sequence[str], name: str, layer: str, parameter: str) -> int:
    """The index of the field that a parameter names."""
    if (index := find_field(fields, name)) < 0:
        message = tr('{layer} has no field "{name}". Set {parameter} to one of: {fields}.')
        raise UserError(message.format(layer=layer, name=name, parameter=parameter, fields=", ".join(fields)))
    return index


def instructions_of(scenario: Scenario, legend: Legend) -> list[Instruction]:
    """A feature without geometry, such as a table's empty row, does nothing, whatever its attributes."""
    known = {"": NOTHING}  # most polygons repeat a few
    keys = [repr((each.to_class, each.from_class, each.percent)) if each.wkb else "" for each in scenario.polygons]
    for key, polygon in zip(keys, scenario.polygons):
        if key not in known:
            known[key] = _instruction(polygon, legend)
    return [known[key] for key in keys]


def _instruction(polygon: Polygon, legend: Legend) -> Instruction:
    try:
        if is_blank(polygon.to_class):
            message = tr(
                "It has no class to change to. Fill in its to_class, or choose TO_FIELD or TO_CLASS. "
                "The classes are: {known}."
            )
            raise UserError(message.format(known=legend.listing()))
        old = EVERY_CLASS if is_blank(polygon.from_class) else legend.index(polygon.from_class)
        return Instruction(old, legend.index(polygon.to_class), _percent(polygon.percent) / 100)
    except UserError as error:
        raise UserError(f"{polygon.label}: {error}") from error


def _percent(value: object) -> float:
    if is_blank(value):
        return 100
    match = re.fullmatch(r"%? ?(\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?%?", name_key(str(value)))
    percent = float(match[1].replace(",", ".")) if match else math.nan
    if not percent <= 100 + 1e-9:
        message = tr('Its percent is "{value}". Give a number from 0 to 100, or leave it empty for 100.')
        raise UserError(message.format(value=value))
    return min(percent, 100)


def period_index(periods: Sequence[str], name: str) -> int:
    """The place of a period given by its name in any letter case. No name means the first."""
    keys = [name_key(period) for period in periods]
    if name_key(name) not in (*keys, ""):
        message = tr('The model has no period "{name}". Give one of these as PERIOD: {periods}.')
        raise UserError(message.format(name=name, periods=", ".join(periods)))
    return keys.index(name_key(name)) if name_key(name) else 0


def describe_instruction(instruction: Sequence[float], legend: Legend) -> str:
    old, new, part = instruction
    if old == new or not part:
        return tr("No change")
    name = tr("Every class") if old == EVERY_CLASS else legend.names[int(old)]
    return f"{name} → {legend.names[int(new)]}" + (f" ({100 * part:.3g}%)" if part < 1 else "")
