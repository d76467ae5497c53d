"""Which classes of a legend are water, and which are built on."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np

from .kinds import kinds_of, plain
from .legend import Legend
from .naming import labels_of, names_in
from .products import by_colours, product_names

_UNINHABITED = r"industr|commerc|road|rail|port\b|paved|gewerbe|strass|verkehr"
_ON_LAND = {"forest", "crops", "grass", "shrub", "built"}


@lru_cache(maxsize=8)
def _names(legend: Legend) -> list[str]:
    """Its own, or else those of the product whose colours it has. Empty where there is none."""
    labels = labels_of(legend)
    names = names_in(labels) or product_names(by_colours(labels), labels)
    return [names.get(each.codes[0], "") for each in legend.classes]


def names_its_kinds(legend: Legend) -> bool:
    return any(map(kinds_of, _names(legend)))


def water_classes(legend: Legend) -> np.ndarray:
    """Open water, and not "tree cover, flooded, saline water"."""
    return np.array(["water" in kinds and not kinds & _ON_LAND for kinds in map(kinds_of, _names(legend))])


def built_classes(legend: Legend) -> np.ndarray:
    """Not the parks and open spaces that legends count as urban."""
    return np.array(["built" in kinds and not kinds & {"forest", "grass"} for kinds in map(kinds_of, _names(legend))])


def inhabited_classes(legend: Legend) -> np.ndarray:
    """Built land, without roads and industry if the legend tells those apart."""
    built = built_classes(legend)
    homes = built & np.array([not re.search(_UNINHABITED, plain(name)) for name in _names(legend)])
    return homes if homes.any() else built
