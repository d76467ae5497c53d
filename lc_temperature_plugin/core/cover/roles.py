"""Which classes of a legend are water, and which are built on."""

from __future__ import annotations

import re
import textwrap
from functools import lru_cache

import numpy as np

from ..text import tr
from .legend import Legend
from .matching import affirmed, by_colours, kinds_of, plain, product_names
from .naming import labels_of, names_in

# Beginnings of words, beyond those that tell a class's kind: what maps of land use call water and built land.
_WATER = (
    r"\w*[ck]ana+l|ponds?\b|basins?\b|streams?\b|creek|bays?\b|harbou?r bas|docks?\b|fjord|loch|hydro|marine\b"
    r"|\w*fluss|\w*teich|\w*see(n\b|\b)|bach\b|\w*becken|meer|rivier|fleuve|lacs?\b|etang|mer\b|fium[ei]|lag[oh]"
    r"|mare?\b|rios?\b|embalse|idric|jezior|rzek|\w*sjo\b|vatten|vesi"
)
_WORK = r"industr|commerc|retail|office|warehous|gewerb"
_TRAFFIC = (
    r"garage|parking|road|street\b|highway|motorway|rail|(air|aero)?ports?\b|transport|paved|pavement|asphalt|concrete"
    r"|construction|\w*strass|\w*verkehr|\w*bahn|\w*hafen|parkpl|strad|ferrovi|route|voirie|carreter|wegen"
)
_DWELLINGS = r"(?<!non )\b(residen|wohn|housing|dwelling|mixed use|wonen)"
_BUILDINGS = r"\b(built up|buildings|residential|houses|urban fabric)"
_QUALIFIER = r" (with|mit|con|avec|met) .*| tree lined\b"
_HOMES = (
    r"apartment|hous(e|ing)|homes?\b|dwelling|detached|structures|village|roof|residen|\w*gebaude|wohn|\w*haus"
    r"|\w*bauflache|maison|habitat\w* (dense|collectif|individuel)|logement|abitat|vivienda|woning|gebouw"
)
_VEGETATED = {"forest", "grass"}
_ON_LAND = {*_VEGETATED, "crops", "shrub", "built"}


@lru_cache(maxsize=8)
def _names(legend: Legend) -> list[str]:
    """In plain words: its own, or else those of the product whose colours it has. Empty where there is none."""
    labels = labels_of(legend)
    names = names_in(labels) or product_names(by_colours(labels), labels)
    words = (re.sub(r"car parks?\b", "parking", plain(names.get(each.codes[0], ""))) for each in legend.classes)
    return [
        re.sub(r"(business|industrial|retail|office|science|technology) parks?\b", "commercial", each) for each in words
    ]


def _kinds(name: str) -> frozenset[str]:
    """A name that tells a kind outright is not searched further: "roadside grass" is not built."""
    more = {"water": _WATER, "built": f"{_WORK}|{_TRAFFIC}|{_HOMES}"}
    return kinds_of(name) or frozenset(kind for kind, each in more.items() if re.search(rf"\b(?:{each})", name))


def untold_classes(legend: Legend) -> np.ndarray:
    """Those whose names do not say what land they are. They may be water or built on."""
    return np.array([not _kinds(name) for name in _names(legend)])


def water_classes(legend: Legend) -> np.ndarray:
    """Open water, and not "tree cover, flooded, saline water"."""
    return np.array(["water" in kinds and not kinds & _ON_LAND for kinds in map(_kinds, _names(legend))])


def built_classes(legend: Legend) -> np.ndarray:
    """Also "wooded residential", but not the parks and open spaces that legends count as urban."""
    return np.array([_is_plainly_built(name) or bool(re.search(_BUILDINGS, affirmed(name))) for name in _names(legend)])


def _is_plainly_built(name: str) -> bool:
    """Without any green, or only with some."""
    kinds = _kinds(re.sub(_QUALIFIER, "", name)) or _kinds(name)
    return "built" in kinds and not kinds & _VEGETATED


def inhabited_classes(legend: Legend) -> np.ndarray:
    """Built land, without its green, its roads and its industry if the legend tells those apart."""
    homes = np.array([_is_plainly_built(name) and not _is_uninhabited(name) for name in _names(legend)])
    return homes if homes.any() else built_classes(legend)


def _is_uninhabited(name: str) -> bool:
    return bool(re.search(_TRAFFIC, name) or (re.search(_WORK, name) and not re.search(_DWELLINGS, name)))


def water_warning(legend: Legend, taken: np.ndarray) -> str:
    """Says which of the classes that are `taken` as dry land may be the map's water."""
    doubtful = [name for name, each in zip(legend.names, taken & untold_classes(legend)) if each]
    if not doubtful or water_classes(legend).any():
        return ""
    message = tr(
        "No class is named as water, so any water in these is converted too: {classes}. Choose the class to convert, "
        "or give the map a class named Water."
    )
    return message.format(classes=textwrap.shorten(", ".join(doubtful), 120, placeholder="…"))
