"""Land-cover classes."""

from __future__ import annotations

import colorsys
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..errors import UserError
from ..text import tr

MAX_CLASSES = 150
_FITTING_COLOURS = {
    r"wetland|marsh|swamp|bog|peat|mangrove|flooded": "#4fa7a0",
    r"water|lake|river|seas?\b|ocean": "#3f7fc4",
    r"snow|ice\b|glacier": "#cfe3ee",
    r"urban|built|building|settlement|developed|artificial|impervious|sealed|residential|industr|city|town"
    r"|road": "#c8463c",
    r"crop|agricultur|arable|farm|cultivat|orchard|vineyard": "#e6c84f",
    r"forest|canopy|trees?\b|wood(s|land)|conifer": "#2b7a3b",
    r"shrub|scrub|heath|savanna|range": "#a89445",
    r"grass|pasture|meadow|herbaceous|park": "#a6cf6a",
    r"bare|barren|sparse|desert|rock|sand": "#b8aa98",
}
_SHADES = (0, 0.12, -0.1, 0.22, 0.06, -0.16, 0.17, -0.05)


@dataclass(frozen=True)
class LandClass:
    name: str
    codes: tuple[int, ...]  # ascending; the first identifies the class in tables
    colour: str  # "#rrggbb"


@dataclass(frozen=True)
class Legend:
    """Classes in the order of the class axis of every array."""

    classes: tuple[LandClass, ...]

    @classmethod
    def of(cls, entries: Iterable[tuple[int, str, str]]) -> Legend:
        """From (code, name, colour or ""). Codes that share a name form one class; the lowest code comes first."""
        groups: dict[str, list[tuple[int, str, str]]] = {}
        for entry in sorted(entries):
            groups.setdefault(name_key(entry[1]), []).append(entry)
        classes = []
        used: Counter[str] = Counter()
        for group in groups.values():
            codes, names, colours = zip(*group)
            colour = next(filter(None, colours), "") or _fitting_colour(names[0], used) or default_colour(codes[0])
            classes.append(LandClass(names[0], codes, colour))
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


def hex_colour(channels: Iterable[float]) -> str:
    """Red, green and blue from 0 to 255 as "#rrggbb"."""
    return "#" + bytes([min(max(round(channel), 0), 255) for channel in channels]).hex()


def _fitting_colour(name: str, used: Counter[str]) -> str:
    """The usual colour of the first kind of land that a name mentions, in a new shade each time; else empty."""
    found = (
        (re.search(rf"(?<!non.)\b(?:{words})", name_key(name)), usual) for words, usual in _FITTING_COLOURS.items()
    )
    _, colour = min(((match.start(), usual) for match, usual in found if match), default=(0, ""))
    if not colour:
        return ""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in bytes.fromhex(colour[1:])))
    rounds, shade = divmod(used[colour], len(_SHADES))
    used[colour] += 1
    channels = colorsys.hls_to_rgb(hue + 0.03 * rounds, min(lightness + _SHADES[shade], 0.95), saturation)
    return hex_colour(255 * channel for channel in channels)


def default_colour(code: int) -> str:
    """A colour that depends on the code alone and differs from those of nearby codes."""
    channels = colorsys.hls_to_rgb(code * 0.381966 % 1, 0.4 + 0.12 * (code % 3), 0.55)
    return hex_colour(255 * channel for channel in channels)
