"""A scenario as users draw it: polygons that each name a conversion."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..cover.legend import name_key, parse_code
from ..errors import UserError
from ..text import tr

TO_FIELD, FROM_FIELD, PERCENT_FIELD = "to_class", "from_class", "percent"
MEASURE_FIELD, MEASURES = "measure", ("part", "points", "target")  # saved models store positions
PLAN_FIELD = "plan"
NO_CHANGE, DRY_LAND = "no change", "dry land"  # stand for a to_class and a from_class, in every language
MAX_POLYGONS = 200_000


@dataclass(frozen=True)
class Polygon:
    """One feature, with its attributes as they were typed."""

    label: str  # names it in messages
    wkb: bytes  # empty: no geometry
    to_class: object = None  # a name or a code
    from_class: object = None  # empty: every class
    percent: object = None  # empty: 100
    measure: object = None  # one of MEASURES, or its position; empty: the first
    name: str = ""  # what readers call it, if not by its label
    ignored_measure: object = None  # from a field of that name that holds other things
    category: str = ""  # the plan's own word for it, which the class map turned into `to_class`
    plan: str = ""  # the project or variant that it belongs to

    @property
    def title(self) -> str:
        return self.name or self.label


@dataclass(frozen=True)
class Scenario:
    """Polygons act in order, each on the land that the earlier ones left: see `geometry.faces`."""

    polygons: Sequence[Polygon]
    wkt: str  # their CRS

    def __post_init__(self) -> None:
        if len(self.polygons) > MAX_POLYGONS:
            message = tr("There are more than {limit:,} polygons. Dissolve those that share their attributes.")
            raise UserError(message.format(limit=MAX_POLYGONS))


class Defaults(NamedTuple):
    """What stands in where a polygon's own field is missing or empty."""

    to_class: object = None
    from_class: object = None
    percent: object = None
    measure: object = None
    ignore_fields: bool = False  # then these hold for every polygon
    class_map: Sequence[tuple[str, str]] = ()  # values of the field of new classes, and the class or design of each


NO_DEFAULTS = Defaults()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or not str(value).strip()


def value_text(value: object) -> str:
    """A field's value as a name: 12.0 is "12", and an empty one is ""."""
    return "" if is_blank(value) else f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def value_key(value: object) -> str:
    """The same for values that differ only in letter case, spacing, or how a whole number is written."""
    text = value_text(value)
    return name_key(text) if (code := parse_code(text)) is None or text.startswith("0") else str(code)


def meanings_of(class_map: Iterable[tuple[str, str]]) -> dict[str, str]:
    """By `value_key`. Rows that give no meaning are left out."""
    meanings: dict[str, str] = {}
    for value, meaning in class_map:
        if not is_blank(meaning) and value_key(meanings.setdefault(value_key(value), meaning)) != value_key(meaning):
            raise UserError(tr('CLASS_MAP gives "{value}" two meanings. Keep one of its rows.').format(value=value))
    return meanings


def find_field(fields: Sequence[str], name: str) -> int:
    """Also finds "From class" and "Percent (%)": to overlook those would convert too much land. -1 if none."""
    wanted, *keys = ("".join(filter(str.isalnum, text.casefold())) for text in (name, *fields))
    return fields.index(name) if name in fields else keys.index(wanted) if wanted in keys else -1


def require_field(fields: Sequence[str], name: str, layer: str, parameter: str) -> int:
    """The index of the field that a parameter names."""
    if (index := find_field(fields, name)) < 0:
        message = tr('{layer} has no field "{name}". Set {parameter} to one of: {fields}.')
        message = message if name else tr("{layer} needs {parameter}. Set it to one of: {fields}.")
        raise UserError(message.format(layer=layer, name=name, parameter=parameter, fields=", ".join(fields)))
    return index


def period_index(periods: Sequence[str], name: str) -> int:
    """The place of a period given by its name in any letter case. No name means the first."""
    keys = [name_key(period) for period in periods]
    if name_key(name) not in (*keys, ""):
        message = tr('The model has no period "{name}". Give one of these as PERIOD: {periods}.')
        raise UserError(message.format(name=name, periods=", ".join(periods)))
    return keys.index(name_key(name)) if name_key(name) else 0
