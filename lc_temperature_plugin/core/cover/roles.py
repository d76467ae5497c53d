"""Each class's role: what its land is to the rules that spare water, house people or leave buildings standing.

A role is declared, or is the plain meaning of a whole name. Any other name only gives a suggestion.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ..errors import UserError
from ..text import tr
from .builtin import builtin_legends, role_titles
from .codes import NAMED_CODES
from .legend import LandClass, Legend, parse_code, parse_role
from .legend_files import builtin_legend
from .words import plain, suggested_role

REST = "Other land"  # not translated: it must be the same class for everyone who uses the model
BUILT_ON = ("built", "homes", "buildings", "paved")
INHABITED = ("built", "homes", "buildings")
_PLAIN_NAMES = {
    "water": "water, lake, lakes, river, rivers, sea, ocean, pond, canal",
    "trees": "trees, tree, forest, forests, wood, woods, woodland, canopy, tree canopy, tree cover",
    "green": "green, field, fields, grass, meadow, lawn, pasture, crop, farmland, agriculture, shrub, shrubs, scrub",
    "bare": "bare, bare soil, bare land, sand, rock, snow, ice",
    "built": "built, built up area, built up land, urban, urban area, town, city, village, developed, settlement, "
    "impervious, sealed",
    "homes": "homes, housing, residential",
    "buildings": "buildings, building, roofs",
    "paved": "paved, road, roads, streets, parking, railway, industry, industrial, commercial, retail",
}


@cache
def _plain_roles() -> dict[str, str]:
    """By whole name. The products' own names count too, since their files and styles bear them."""
    products = [builtin_legend(key).legend for key in (*filter(None, builtin_legends()), "urban_atlas")]
    roles = {plain(each.name): each.role for legend in products for each in legend.classes}
    del roles[plain(REST)]  # which says nothing by itself
    return roles | {name: role for role, names in _PLAIN_NAMES.items() for name in names.split(", ")}


def role_of(land_class: LandClass) -> str:
    """Empty if nobody gave one."""
    return land_class.role or _plain_roles().get(plain(land_class.name), "")


def roles_of(legend: Legend) -> list[str]:
    """Each class's role, which is empty if nobody gave one."""
    return [role_of(each) or (_role_of_rest(each, legend) if each.name == REST else "") for each in legend.classes]


def _role_of_rest(rest: LandClass, legend: Legend) -> str:
    """Files of 0.2.0 store no roles, but their codes tell where the class came from."""
    if rest.codes in [each.codes for each in builtin_legend("esa_cci_7").legend.classes if each.name == REST]:
        return "bare"
    # Where canopy or imperviousness took the place of a map's classes, it bears their codes beside its own.
    merged = (each for each in legend.classes if each.codes[0] not in NAMED_CODES and each.codes[-1] in NAMED_CODES)
    left_over = rest.codes[0] in NAMED_CODES and any(role_of(each) in ("trees", "built") for each in merged)
    return "green" if left_over else ""


def has_role(legend: Legend, *roles: str) -> np.ndarray:
    """(class,): those with one of these roles. Where a result depends on it, call `require_roles` first."""
    return np.isin(roles_of(legend), roles)


def is_role_name(name: str) -> bool:
    """Whether it is a plain name for all the land of a role, as "Forest" is and "Mixed forest" is not."""
    return any(plain(name) in names.split(", ") for names in _PLAIN_NAMES.values())


def require_roles(legend: Legend, why: str, among: np.ndarray | None = None, otherwise: str = "") -> None:
    """Ask for the roles that nobody gave.

    Args:
        legend: The classes.
        why: A sentence that says what depends on the roles.
        among: (class,): true for the classes that matter. None: all.
        otherwise: A sentence with another way to settle it.
    """
    missing = has_role(legend, "") & (True if among is None else among)
    if not missing.any():
        return
    names = [name for name, each in zip(legend.names, missing) if each]
    message = tr(
        "{why} These classes have no role: {classes}. Give each one in ROLES, as in “{example}”, or in the legend's "
        "role column. The roles are: {roles}."
    )
    example = "; ".join(f"{name}={suggested_role(name) or '…'}" for name in names[:3])
    roles = ", ".join(f"{role} ({title})" for role, title in role_titles().items())
    raise UserError(
        f"{message.format(why=why, classes='; '.join(names), example=example, roles=roles)} {otherwise}".strip()
    )


def with_roles(legend: Legend, given: Mapping[str, str]) -> Legend:
    """The legend with all its roles written down. Those `given` in ROLES, by name or code, outrank its own."""
    roles = roles_of(legend)
    for name, text in given.items():
        role, index = parse_role(text), legend.find(name)
        if role is None:
            message = tr('ROLES gives "{name}" the role "{role}". Choose one of: {roles}.')
            raise UserError(message.format(name=name, role=text, roles=", ".join(role_titles())))
        if index is not None:
            roles[index] = role or roles[index]
        elif role and parse_code(name) is None:  # a code need not occur in this part of a map
            message = tr('ROLES lists "{name}", which is not one of the classes: {classes}.')
            raise UserError(message.format(name=name, classes=legend.listing()))
    return Legend(tuple(replace(each, role=role) for each, role in zip(legend.classes, roles)))
