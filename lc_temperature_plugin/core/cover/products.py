"""Recognising a known product, whose names then serve to check a map that has none. They never name a result."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from .builtin import builtin_legends
from .legend import Legend
from .legend_table import builtin_legend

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
