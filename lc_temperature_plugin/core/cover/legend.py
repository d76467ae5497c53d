"""Land-cover classes and their legends."""

from __future__ import annotations

import colorsys
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..errors import UserError
from ..text import tr
from .builtin import role_titles
from .words import kinds_of

MAX_CLASSES = 150
_USUAL_COLOURS = {  # by kind of land: the first that a name hints at counts
    "wetland": "#4fa7a0",
    "built": "#c8463c",
    "crops": "#e6c84f",
    "shrub": "#a89445",
    "grass": "#a6cf6a",
    "forest": "#2b7a3b",
    "water": "#3f7fc4",
    "snow": "#cfe3ee",
    "bare": "#b8aa98",
}
_SHADES = (0, 0.12, -0.1, 0.22, 0.06, -0.16, 0.17, -0.05)
_NO_DATA = re.compile(
    r"(\d+\W+)?"  # CORINE's styles put a code before each name
    r"(no ?data( \(.*\))?|clouds?|unclassified( land surface| water bodies)?|background|fill( value)?"
    r"|missing( data)?|not classified|unmapped)"
)


@dataclass(frozen=True)
class EndMember:
    """What one of the two classes stands for into which a class was split."""

    parent: str  # that class's name
    quantity: str  # what it was split by
    unit: str
    low: float  # in that unit: the land is all of the one class up to here
    high: float  # and all of the other from here
    is_high: bool

    @classmethod
    def from_json(cls, stored: Any) -> EndMember | None:
        """Raises LookupError, TypeError or ValueError if it is damaged."""
        if stored is None:
            return None
        parent, quantity, unit = (str(stored[key]) for key in ("parent", "quantity", "unit"))
        return cls(parent, quantity, unit, float(stored["low"]), float(stored["high"]), stored["is_high"] is True)

    @property
    def meaning(self) -> str:
        text = (
            tr("{parent} where {quantity} is {value} or more")
            if self.is_high
            else tr("{parent} where {quantity} is {value} or less")
        )
        value = f"{self.high if self.is_high else self.low:g} {self.unit}".strip()
        return text.format(parent=self.parent, quantity=self.quantity, value=value)


@dataclass(frozen=True)
class LandClass:
    name: str
    codes: tuple[int, ...]  # ascending; the first identifies the class in tables
    colour: str  # "#rrggbb"
    role: str = ""  # as declared: ask `roles.role_of`, which also knows plain names
    end_member: EndMember | None = None


@dataclass(frozen=True)
class Legend:
    """Classes in the order of the class axis of every array."""

    classes: tuple[LandClass, ...]

    @classmethod
    def of(cls, entries: Iterable[tuple[int, str, str]], roles: Mapping[int, str] | None = None) -> Legend:
        """From (code, name, colour or ""), and roles by code. Codes that share a name form one class."""
        groups: dict[str, list[tuple[int, str, str]]] = {}
        for entry in sorted(entries):
            groups.setdefault(name_key(entry[1]), []).append(entry)
        classes = []
        used: Counter[str] = Counter()
        for group in groups.values():
            codes, names, colours = zip(*group)
            colour = next(filter(None, colours), "") or _fitting_colour(names[0], used) or default_colour(codes[0])
            role = next(filter(None, map((roles or {}).get, codes)), "")
            classes.append(LandClass(names[0], codes, colour, role))
        return cls(tuple(classes))

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> list[str]:
        return [land_class.name for land_class in self.classes]

    @cached_property
    def by_code(self) -> dict[int, int]:
        """Each code's class index."""
        return {code: index for index, land_class in enumerate(self.classes) for code in land_class.codes}

    def informed_by(self, other: Legend) -> Legend:
        """With the roles and end members that `other` has for the same codes."""

        def informed(own: LandClass) -> LandClass:
            for index in sorted({other.by_code[code] for code in own.codes if code in other.by_code}, reverse=True):
                known = other.classes[index]
                own = replace(own, role=known.role or own.role, end_member=known.end_member or own.end_member)
            return own

        return Legend(tuple(map(informed, self.classes)))

    def end_members(self) -> list[str]:
        """What each stands for, in words."""
        return [f"{each.name}: {each.end_member.meaning}" for each in self.classes if each.end_member]

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def find(self, name_or_code: object) -> int | None:
        """The index of a class given by its name, in any letter case, or by any of its codes."""
        code = parse_code(str(name_or_code))
        return self._by_name.get(name_key(str(name_or_code)), None if code is None else self.by_code.get(code))

    def index(self, name_or_code: object) -> int:
        """Like `find`, but an unknown class is refused."""
        index = self.find(name_or_code)
        if index is None:
            message = tr('There is no class "{name}". Give one of these, by name or by code: {known}.')
            raise UserError(message.format(name=name_or_code, known=self.listing()))
        return index

    def listing(self) -> str:
        """The classes and their codes, for a message."""
        codes = (", ".join(map(str, land_class.codes)) for land_class in self.classes)
        return "; ".join(name if name == listed else f"{name} ({listed})" for name, listed in zip(self.names, codes))


def tidy(text: str) -> str:
    """Text on one line, without control characters or spare spaces."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff]", " ", text).split())


def name_key(name: str) -> str:
    """What is left of a name when letter case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def parse_code(text: str) -> int | None:
    """The whole number in `12`, `12.0` or `12,00`. None for anything else, such as the ambiguous `12.000`."""
    match = re.fullmatch(r"([+-]?\d{1,10})(?:[.,](?!000$)0*)?", name_key(text).replace("−", "-"))
    return int(match[1]) if match else None


def parse_role(text: str) -> str | None:
    """A role in any letter case. Empty stays empty, and anything else is None."""
    role = name_key(text)
    return role if role in ("", *role_titles()) else None


def hex_colour(channels: Iterable[float]) -> str:
    """Red, green and blue from 0 to 255 as "#rrggbb"."""
    return "#" + bytes([min(max(round(channel), 0), 255) for channel in channels]).hex()


def _fitting_colour(name: str, used: Counter[str]) -> str:
    """The usual colour of the land that a name hints at, in a new shade each time; else empty."""
    colour = next((usual for kind, usual in _USUAL_COLOURS.items() if kind in kinds_of(name)), "")
    if not colour:
        return ""
    rounds, shade = divmod(used[colour], len(_SHADES))
    used[colour] += 1
    return shaded(colour, _SHADES[shade], 0.03 * rounds)


def shaded(colour: str, lighter: float, turn: float = 0) -> str:
    """With more lightness and another hue, both on a scale from 0 to 1."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in bytes.fromhex(colour[1:])))
    channels = colorsys.hls_to_rgb(hue + turn, min(lightness + lighter, 0.95), saturation)
    return hex_colour(255 * channel for channel in channels)


def default_colour(code: int) -> str:
    """A colour that depends on the code alone and differs from those of nearby codes."""
    channels = colorsys.hls_to_rgb(code * 0.381966 % 1, 0.4 + 0.12 * (code % 3), 0.55)
    return hex_colour(255 * channel for channel in channels)


@dataclass(frozen=True)
class LegendTable:
    """Classes, and the codes that are declared to be no land cover."""

    legend: Legend
    no_data: frozenset[int] = frozenset()

    @classmethod
    def of(cls, entries: Iterable[tuple[int, str, str]], roles: Mapping[int, str] | None = None) -> LegendTable:
        entries = list(entries)
        no_data = frozenset(code for code, name, _ in entries if _NO_DATA.fullmatch(_words(name)))
        return cls(Legend.of((entry for entry in entries if entry[0] not in no_data), roles), no_data)


def _words(text: str) -> str:
    return name_key(text.replace("-", " "))
