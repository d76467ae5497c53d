"""What a number of people, a weight or a cost is for: its pixel, polygon or point, or a unit of area.

The user's choice answers that, or else the unit that the file states. A name only raises the question.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import UserError
from ..text import tr

EACH, SCORE = "each", "score"  # for its own pixel, polygon or point; and a priority, which counts by its area
KM2 = {"km2": 1.0, "ha": 0.01, "m2": 1e-6, "acre": 0.00404686, "mi2": 2.589988, "ft2": 9.290304e-8}
# The most people in one km², and how that grows with the area. This gives 2.6 million in Manila's 40 km², which
# have 1.8, and 33 million in Delhi's 1,500 km², which have 20.
DENSEST_KM2, CROWDING_EXPONENT = 200_000, 0.7
_SQUARE = r"(?:square|sq) ?(?:{0})|(?:{0}) ?(?:-?2|squared|sq)"
_SPELLINGS = {
    "km2": _SQUARE.format("km|kilomet(?:er|re)s?") + r"|qkm|kmq|\w+km2",
    "ha": r"ha(?:-1)?|\w*he[ck]tare?s?",
    "m2": _SQUARE.format("m|met(?:er|re)s?") + "|qm|mq",
    "acre": "acres?",
    "mi2": _SQUARE.format("mi|miles?"),
    "ft2": _SQUARE.format("ft|foot|feet"),
    EACH: "(?:per|/) (?:grid ?)?(?:pixel|cell)",
}
_DENSITY = r"densi[td]|dens\b|dens\d|dicht(?:e|heid)|\bpd \d{4}\b|\bpph\b"  # the last two are WorldPop's


def area_labels() -> dict[str, str]:
    """By the keys of KM2."""
    labels = tr("Per km²"), tr("Per hectare"), tr("Per m²"), tr("Per acre"), tr("Per square mile")
    return dict(zip(KM2, (*labels, tr("Per square foot"))))


class Unit(NamedTuple):
    key: str  # EACH, SCORE or a key of KM2
    assumed: bool  # neither the user nor the file gave it

    @property
    def km2(self) -> float | None:
        """The area that a value is for. None: its own pixel, polygon or point."""
        return 1.0 if self.key == SCORE else KM2.get(self.key)

    def text(self, each: str) -> str:
        """`each` says it for EACH."""
        return {EACH: each, SCORE: tr("as a score"), **area_labels()}[self.key].lower()


def unit_for(parameter: str, declared: str, usual: str, stated: str, names: Iterable[str]) -> Unit:
    """The unit `declared` in `parameter`, else `stated` by the file, else the `usual` one if no name doubts it."""
    if declared:
        return Unit(declared, False)
    if len(own := _units_in(stated)) == 1 and not re.search(r"(?<![\w-])(?!1(?!\d))\d", _plain(stated)):
        return Unit(own[0], False)  # but not "people / 100 m2"
    for name in (stated, *names):
        if set(_units_in(name)) - {usual} or (usual == EACH and re.search(_DENSITY, _plain(name))):
            message = tr(
                "The name “{name}” suggests a density or another unit than the usual one. Set {parameter} to say what "
                "each value is for."
            )
            raise UserError(message.format(name=name, parameter=parameter))
    return Unit(usual, True)


def crowding(people: float, km2: float, unit: Unit) -> str:
    """A caution if no place has so many people in so little land. That is refused unless the unit was given."""
    if people <= DENSEST_KM2 * max(km2, 1) ** CROWDING_EXPONENT:
        return ""
    message = tr(
        "The population adds up to {people:,.0f} people in {area:,.0f} km², which is more than any city has. It may "
        "be a density, or hold fill values that are not marked as nodata."
    ).format(people=people, area=max(km2, 1))
    if unit.assumed:
        raise UserError(message + " " + tr("Set PEOPLE_UNIT to say what each value is for."))
    return message


def _units_in(text: str) -> Sequence[str]:
    return [key for key, spelled in _SPELLINGS.items() if re.search(rf"(?<![^\W\d])(?:{spelled})\b", _plain(text))]


def _plain(label: str) -> str:
    """Lower-case words, with exponents written as in km2 and km-2."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower().translate(str.maketrans("²¹⁻−", "21--", "^*{}"))
    return " ".join(re.sub(r"[^\w/-]|_|-(?![12]\b)", " ", text.replace("/", " / ")).split())
