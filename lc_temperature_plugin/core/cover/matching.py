"""Whether a map's classes are those of a model, a product or another date."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np

from ..errors import UserError
from ..progress import Progress
from ..text import tr
from .builtin import builtin_legends
from .legend import Legend, name_key, parse_code
from .legend_files import builtin_legend
from .naming import ClassLabels, labels_of, names_in
from .words import kinds_of, plain

# Kinds that legends often put in one class.
_RELATED = {
    "wetland": {"water", "forest", "shrub", "grass"},
    "shrub": {"forest", "grass", "bare"},
    "grass": {"crops", "bare"},
    "bare": {"snow", "built"},
    "snow": {"water"},
}
_OPPOSITES = (("needle|conifer|nadel", "broad ?lea|laub|feuillu"), ("evergreen", "deciduous"))
_TITLES = {
    "worldcover": r"world.?cover",
    "esa_cci": r"esa.?cci|c3s.?lc|lccs",
    "nlcd": r"nlcd",
    "corine": r"corine|clc.?\d{4}",
    "dynamic_world": r"dynamic.?world",
    "esri": r"esri|io.lulc",
}
_RECODED = re.compile(r"recl|recod|remap|group|merg|simpl")
_COLOUR_SLACK = 4  # of 255: editions of NLCD round their colours differently
_LEAST_CODES = 4  # fewer codes or colours fit a product by chance
_LEAST_ALIKE = 0.8  # of the colours


def agree(first: str, second: str) -> bool:
    """Whether two names evidently can mean the same land."""
    if not kinds_of(first) & kinds_of(second):
        return False
    for opposites in _OPPOSITES:
        traits = [{each for each in opposites if re.search(each, plain(name))} for name in (first, second)]
        if all(traits) and not traits[0] & traits[1]:
            return False
    return True


def contradict(first: str, second: str, merged: bool) -> bool:
    """Whether two names evidently mean different land. A `merged` class may also hold land of related kinds."""
    pairs = list(product(kinds_of(first), kinds_of(second)))
    if merged and any(a == b or a in _RELATED.get(b, ()) or b in _RELATED.get(a, ()) for a, b in pairs):
        return False
    return bool(pairs) and not agree(first, second)


@cache
def _legend(key: str) -> Legend:
    return builtin_legend(key).legend


def by_colours(labels: Mapping[int, tuple[str, str]]) -> list[str]:
    """The products that give these codes these colours."""
    colours = {code: bytes.fromhex(colour[1:]) for code, (_, colour) in labels.items() if colour not in ("", "#000000")}
    found = []
    for key in filter(None, builtin_legends()):
        alike = [
            max(abs(a - b) for a, b in zip(colours[code], bytes.fromhex(entry.colour[1:]))) <= _COLOUR_SLACK
            for entry in _legend(key).classes
            for code in entry.codes
            if code in colours
        ]
        if sum(alike) >= max(_LEAST_CODES, _LEAST_ALIKE * len(alike)):
            found.append(key)
    return found


def by_title(title: str) -> list[str]:
    """The product that a file's name or title mentions, unless it also speaks of other codes."""
    found = [key for key, pattern in _TITLES.items() if re.search(pattern, title.lower())]
    return found if len(found) == 1 and not _RECODED.search(title.lower()) else []


def _is_cci(codes: Collection[int]) -> bool:
    urban_or_water = {190, 210}.intersection(codes)
    return len(codes) >= _LEAST_CODES and bool(urban_or_water) and set(codes) <= set(_legend("esa_cci").by_code)


def by_codes(codes: Collection[int], others: Collection[int]) -> list[str]:
    """WorldCover's codes are also CCI's. Tells which of the two `codes` are, where `others` are evidently not."""
    if _is_cci(codes):
        return [] if _is_cci(others) else ["esa_cci"]
    # In CCI these would be tropical evergreen forest beside larch.
    return ["worldcover"] if _is_cci(others) and len(codes) >= _LEAST_CODES and {50, 80} <= set(codes) else []


def product_names(products: Iterable[str], codes: Collection[int]) -> dict[int, str]:
    """The names in the first of `products` that has all these codes."""
    for legend in map(_legend, products):
        if set(codes) - {0} <= set(legend.by_code):
            return {code: legend.names[index] for code, index in legend.by_code.items()}
    return {}


def contradictions(names: Mapping[int, str], known: Mapping[int, str]) -> list[int]:
    """The codes whose two names mean different land. A class of several codes may hold a minority of odd ones."""
    shared = sorted(names.keys() & known.keys())
    sizes, known_sizes = (Counter(each.values()) for each in (names, known))
    odd = [
        code
        for code in shared
        if contradict(names[code], known[code], merged=max(sizes[names[code]], known_sizes[known[code]]) > 1)
    ]

    def dominate(side: Mapping[int, str], name: str) -> bool:
        members = [code for code in shared if side[code] == name]
        return 2 * len(set(odd).intersection(members)) >= len(members)

    return [code for code in odd if dominate(names, names[code]) and dominate(known, known[code])]


def match_codes(
    name: str, labels: ClassLabels, present: Collection[int], legend: Legend, products: Sequence[str] = ()
) -> dict[int, int | None]:
    """For each code that must not be taken as it is, the model's code of that name, or None if it has none.

    `present` are the codes seen in the map, and `products` those that it may be. A map is refused if its names
    contradict the model's and do not say which class is which.
    """
    own, model = names_in(labels), labels_of(legend)
    inferred = product_names([*products, *by_codes(present, model)], present) if own.keys().isdisjoint(present) else {}
    names = own or inferred
    known = names_in(model) or product_names([*by_colours(model), *by_codes(model, present)], model)
    known = {code: known[code] for code in model if code in known}
    namesakes = _namesakes(own, known)
    moved = {code: codes[0] for code, codes in namesakes.items() if code not in codes}
    clashes = [code for code in contradictions(names, known) if code not in namesakes]
    staying = {legend.by_code[code] for code in namesakes if code not in moved}
    if not clashes and all(code not in model and legend.by_code[new] in staying for code, new in moved.items()):
        return dict(moved)  # at most some further codes for a class

    # The numbering differs, so a code alone proves nothing.
    claimed = {legend.by_code[codes[0]] for codes in namesakes.values()}
    unmatched = [
        code
        for code in sorted(model.keys() - namesakes.keys())
        if legend.by_code[code] in claimed
        or ((code in names or code in known) and not agree(names.get(code, ""), known.get(code, "")))
    ]
    doubtful = [code for code in unmatched if code in present]
    if doubtful or (clashes and len(claimed) <= len(legend) / 2):
        code = min(doubtful or clashes, key=lambda each: each not in clashes)
        message = tr(
            'The codes of {parameter} do not fit the model: {code} is "{own}" in the map and "{known}" in the model. '
            "Use a map of the product that the model was trained on, or give its classes the model's names or codes: "
            "{classes}."
        )
        if name == "BASELINE":
            message += " " + tr("If the codes do mean the same, switch on SAME_CODES.")
        raise UserError(
            message.format(
                parameter=name,
                code=code,
                own=names.get(code, code),
                known=known.get(code, code),
                classes=legend.listing(),
            )
        )
    return {**dict.fromkeys(unmatched), **moved}


def _namesakes(names: Mapping[int, str], known: Mapping[int, str]) -> dict[int, list[int]]:
    """For each code whose name is that of one known class, the codes of that class."""
    found = {}
    for code, name in names.items():
        codes = sorted(other for other, each in known.items() if plain(each) == plain(name))
        # A merged class may bear the name of one of its members.
        member = code in known and any(names.get(each) == name for each in codes)
        if code in codes or (
            len({known[each] for each in codes}) == 1 and not (member and not contradict(name, known[code], True))
        ):
            found[code] = codes
    return found


def require_same_ends(name: str, given: Legend, known: Legend) -> None:
    """Refuse end members that have the same names and stand for other values."""
    ends = {name_key(each.name): each.end_member for each in known.classes}
    for each in given.classes:
        own, other = each.end_member, ends.get(name_key(each.name))
        if own and other and (own.low, own.high, own.is_high) != (other.low, other.high, other.is_high):
            message = tr(
                '"{name}" means other land in {parameter}: it was split from {own[0]:g} to {own[1]:g}, and not from '
                "{other[0]:g} to {other[1]:g}. Build that map with the same SPLIT_NAMES, SPLIT_LOW and SPLIT_HIGH."
            )
            ranges = {"own": (own.low, own.high), "other": (other.low, other.high)}
            raise UserError(message.format(name=each.name, parameter=name, **ranges))


def match_classes(name: str, given: Legend, known: Legend) -> list[int | None]:
    """For each class of a cover layer, the index of the model's class that it belongs to, if any."""
    require_same_ends(name, given, known)
    labels = labels_of(given)
    recoded = match_codes(name, labels, given.by_code, known, by_colours(labels))
    indices = []
    for land_class in given.classes:
        codes = (recoded.get(code, code) for code in land_class.codes)
        matches = sorted({known.by_code[code] for code in codes if code is not None and code in known.by_code})
        if len(matches) > 1:
            message = tr(
                'The class "{joined}" of {parameter} joins classes that the model keeps apart ({classes}). '
                "Make {parameter} with the legend that the model was trained with."
            )
            classes = ", ".join(known.names[index] for index in matches)
            raise UserError(message.format(joined=land_class.name, parameter=name, classes=classes))
        indices.append(matches[0] if matches else None)
    return indices


def merging_matrix(given: Legend, known: Legend, progress: Progress) -> np.ndarray:
    """(given class, known class + 1): merges the given classes into the model's, and the rest into one more."""
    indices = match_classes("COVER", given, known)
    pairs = [(name, known.names[index]) for name, index in zip(given.names, indices) if index is not None]
    if renamed := [pair for pair in pairs if len({name_key(name) for name in pair if parse_code(name) is None}) > 1]:
        message = tr("These classes of COVER have another name in the model: {classes}.")
        progress.warn(message.format(classes="; ".join(map(" → ".join, renamed))))
    return np.eye(len(known) + 1, dtype="f4")[[len(known) if index is None else index for index in indices]]
