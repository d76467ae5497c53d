"""What a column's heading says beside its name: a unit, a time zone, a serial number or a station."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement

from ...tables.table import Table, field_key
from .times import ZONE_IN_HEADING

_UNIT = re.compile(
    r"(?:[°º˚\ufffd]\s?|(?<![a-z])deg(?:rees?)?[\s_.]*)([cfk])(?![a-z])|[(\[]\s*[o*]?([cfk])\s*[)\]]"
    r"|(?:degrees?[\s_]*)?(celsius|fahrenheit|kelvin)|([℃℉])",
    re.I,
)
_SERIAL_NUMBER = r"\d{5,}"
_ABOUT_A_LOGGER = re.compile(rf"\([^()]*{_SERIAL_NUMBER}[^()]*\)")
_WORD = re.compile(r"\d+|[^\W\d_]+")
Words = tuple[str, ...]
Pattern = tuple[Words, Words]  # what stands before and after a station's name


def stated_unit(text: str) -> str:
    """C, F or K, as in "T (°F)". Empty if none is spelled out: a last letter is no unit."""
    found = _UNIT.search(text)
    return unicodedata.normalize("NFKC", found[found.lastindex or 0]).lstrip("°")[0].upper() if found else ""


def bare_name(heading: str) -> str:
    """As a key, without what differs from one logger's file to the next."""
    return field_key(ZONE_IN_HEADING.sub("", _UNIT.sub("", _ABOUT_A_LOGGER.sub("", heading))))


def find_column(table: Table, name: str) -> int | None:
    """Also the only one with that bare name, or with that label: "air" for "Temp (S/N: 12345, LBL: air)"."""
    if (index := table.find(name)) is not None or not field_key(name):
        return index
    for wanted, keys_of in (bare_name(name), lambda heading: [bare_name(heading)]), (field_key(name), _labels):
        found = [index for index, heading in enumerate(table.fields) if wanted and wanted in keys_of(heading)]
        if len(found) == 1:
            return found[0]
    return None


def require_column(table: Table, name: str, parameter: str) -> int:
    index = find_column(table, name)
    return table.require(name, parameter) if index is None else index


def _labels(heading: str) -> list[str]:
    return [field_key(part) for about in _ABOUT_A_LOGGER.findall(heading) for part in re.split("[,:]", about)]


def words_of(text: str) -> Words:
    return tuple(map(_plain, _WORD.findall(unicodedata.normalize("NFC", text))))


def _plain(word: str) -> str:
    return word.lstrip("0") or "0" if word.isdecimal() else word.casefold()


def _stations_in(text: str, stations: Mapping[Words, str], glued: bool = False) -> Iterator[tuple[Words, str, Words]]:
    """Each station's name in a text, between the other words, the longest first. "L1b" has L1 only if `glued`."""
    text = unicodedata.normalize("NFC", text)
    spans, words = list(_WORD.finditer(text)), words_of(text)
    for end in range(len(words), 0, -1):
        if glued or not text[spans[end - 1].end() :][:1].isalnum():
            for start in range(end):
                if words[start:end] in stations:
                    yield words[:start], stations[words[start:end]], words[end:]


def _masked(words: Words, pattern: str) -> Words:
    return tuple("0" if re.fullmatch(pattern, word) else word for word in words)


def heading_patterns(heading: str, stations: Mapping[Words, str]) -> dict[Pattern, str]:
    """The stations that a heading may name. Columns of one quantity share a pattern, whatever their units."""
    if words_of(heading) in stations:
        return {((), ()): stations[words_of(heading)]}
    found = {}
    for text in dict.fromkeys(" ".join(words_of(each)) for each in (heading, _UNIT.sub(" ", heading))):
        # A name may start or end within a word, as in TempL101, but not within a number.
        spans = [each.span() for each in re.finditer(r"\d+|\S", text)]
        for (start, _), (_, end) in combinations_with_replacement(spans, 2):
            if (name := tuple(text[start:end].split())) in stations:
                before, after = (_masked(tuple(each.split()), _SERIAL_NUMBER) for each in (text[:start], text[end:]))
                found[before, after] = stations[name]
    return found


def named_by_chance(named: Mapping[str, str], stations: int) -> bool:
    """Whether headings hold only a few of so many stations, as single letters of a word: TempC and TempF."""
    joined = (len(name) == 1 and words_of(name)[0] not in words_of(heading) for heading, name in named.items())
    return all(joined) and len(set(named.values())) <= stations / 2


def stations_of_files(names: Sequence[str], stations: Mapping[Words, str]) -> dict[str, str]:
    """By file's name. A station's name is all of it, or stands where it does in most: the 7 of "7_2024-08-01"."""
    by_place: dict[Words, dict[str, str]] = defaultdict(dict)
    glued = not any(any(_stations_in(name, stations)) for name in names)  # as in "logger7data"
    for name in names:
        for before, station, _ in _stations_in(name, stations, glued):
            by_place[_masked(before, r"\d+")].setdefault(name, station)
    ranked = sorted(by_place.values(), key=lambda found: -len(set(found.values())))
    found: dict[str, str] = {}
    if ranked and not any(
        len(set(other.values())) == len(set(ranked[0].values())) and _differ(other, ranked[0]) for other in ranked
    ):
        found = ranked[0]
    return found | {name: stations[words_of(name)] for name in names if words_of(name) in stations}


def _differ(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return any(second.get(name, station) != station for name, station in first.items())
