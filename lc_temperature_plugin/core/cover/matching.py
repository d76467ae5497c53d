"""Whether a map's codes mean what a legend's do, judged by the names on both sides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..errors import UserError
from ..progress import Progress
from ..text import tr
from .kinds import agree, contradict, plain
from .legend import Legend, name_key, parse_code
from .naming import Labels, labels_of, names_in
from .products import by_codes, by_colours, product_names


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
    name: str, labels: Labels, present: Collection[int], legend: Legend, products: Sequence[str] = ()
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
            'The codes of {name} do not fit the model: {code} is "{own}" in the map and "{known}" in the model. Use a '
            "map of the product that the model was trained on, or give its classes the model's names or codes: "
            "{classes}."
        )
        raise UserError(
            message.format(
                name=name, code=code, own=names.get(code, code), known=known.get(code, code), classes=legend.listing()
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


def match_classes(name: str, given: Legend, known: Legend) -> list[int | None]:
    """For each class of a cover layer, the index of the model's class that it belongs to, if any."""
    labels = labels_of(given)
    recoded = match_codes(name, labels, given.by_code, known, by_colours(labels))
    indices = []
    for land_class in given.classes:
        codes = (recoded.get(code, code) for code in land_class.codes)
        matches = sorted({known.by_code[code] for code in codes if code is not None and code in known.by_code})
        if len(matches) > 1:
            message = tr(
                'The class "{joined}" of {name} joins classes that the model keeps apart ({classes}). '
                "Make {name} with the legend that the model was trained with."
            )
            classes = ", ".join(known.names[index] for index in matches)
            raise UserError(message.format(joined=land_class.name, name=name, classes=classes))
        indices.append(matches[0] if matches else None)
    return indices


def merging_matrix(given: Legend, known: Legend, progress: Progress) -> np.ndarray:
    """The matrix that merges the given classes into the model's, and the rest into one more."""
    indices = match_classes("COVER", given, known)
    pairs = [(name, known.names[index]) for name, index in zip(given.names, indices) if index is not None]
    if renamed := [pair for pair in pairs if len({name_key(name) for name in pair if parse_code(name) is None}) > 1]:
        message = tr("These classes of COVER have another name in the model: {classes}.")
        progress.warn(message.format(classes="; ".join(map(" → ".join, renamed))))
    return np.eye(len(known) + 1, dtype="f4")[[len(known) if index is None else index for index in indices]]
