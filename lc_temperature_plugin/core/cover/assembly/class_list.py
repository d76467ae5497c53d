"""The classes of a built map: their codes, their roles, and which give way to a percent raster."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...text import tr
from ..codes import FILL_CODES, NAMED_CODES
from ..legend import MAX_CLASSES, LandClass, Legend, name_key, parse_code
from ..legend_files import builtin_legend
from ..naming import ClassLabels, labels_of, merged, named_no_data
from ..roles import REST, is_role_name, require_roles, with_roles
from ..words import plain

# Canopy measures all trees, and imperviousness all sealed land. Footprints are more exact, so they stay.
_GIVING_WAY = {"trees": ("trees",), "built": ("built", "homes", "paved")}


class Classes:
    """Gathers the classes input by input. Each method answers with codes; `legend` then gives their order."""

    def __init__(
        self, known: ClassLabels, stored: Sequence[Legend], roles: Mapping[str, str], progress: Progress
    ) -> None:
        """`known` are the codes of the legend or the class raster, also those that do not occur at this date.

        Classes keep the roles and end members that they have in the last of `stored`, unless `roles` give another.
        """
        self._labels, self._stored, self._progress = dict(known), list(stored), progress
        self._given = dict(roles)  # those that no class has taken yet
        self._replaced: dict[int, int] = {}  # the codes of polygons' names that gave way to a percent layer
        self.used: set[int] = set()

    def _name(self, code: int) -> str:
        return self._labels[code][0] or str(code)

    def _namesake(self, name: str) -> int | None:
        """Against a legend's names, accents and punctuation do not count either."""
        if named_no_data({0: (name, "")}):
            raise UserError(tr('A class named "{name}" would count as a gap. Choose another name.').format(name=name))
        codes = sorted(self._labels)
        same = [code for code in codes if name_key(self._name(code)) == name_key(name)]
        alike = [code for code in codes if code not in NAMED_CODES and plain(self._name(code)) == plain(name)]
        return next(iter(same + alike), None)

    def code_of(self, text: str, colour: str = "") -> int:
        """The class with this name or code, which is new if there is none."""
        code = parse_code(text)
        if code is None:
            code = self._namesake(text)
        if code is None:
            code = NAMED_CODES[zlib.crc32(name_key(text).encode()) % len(NAMED_CODES)]
            while code in self._labels:
                code += 1
            self._labels[code] = text, colour
        if abs(code) >= 2**31 - 1:
            raise UserError(tr("{code} is too large for a class's code. Give the class a name.").format(code=code))
        self._labels.setdefault(code, ("", ""))
        self.used.add(code)
        return code

    def polygon_codes(self, values: Collection[str], no_data: Collection[int], strict: bool) -> dict[str, int]:
        """By value of the class field, without those that are no land cover. If `strict`, a number must be known."""
        decimals = (each for each in values if re.fullmatch(r"[+-]?\d*[.,]\d+", each))
        if fraction := next((each for each in decimals if parse_code(each) is None), ""):
            message = tr("CLASS_FIELD holds numbers such as {value}, which are no classes. Choose the class's field.")
            raise UserError(message.format(value=fraction))
        no_data = FILL_CODES.difference(self._labels).union(no_data)
        numbers = {code for code in map(parse_code, values) if code is not None} - set(no_data)
        atlas = builtin_legend("urban_atlas")
        unknown = {code for code in numbers if not self._labels.get(code, ("", ""))[0]}
        if unknown and unknown <= atlas.no_data.union(atlas.legend.by_code):
            self._progress.info(tr("The codes in CLASS_FIELD are those of the Urban Atlas, and take its names."))
            self._labels = merged(self._labels, labels_of(atlas.legend))
            self._stored.insert(0, atlas.legend)
            no_data = atlas.no_data.union(no_data)
        elif unknown and strict:
            message = tr(
                "CLASS_FIELD has codes that are missing from the legend: {codes}. Add them to LEGEND_FILE, list them "
                "in NO_DATA, or choose a field of names."
            )
            raise UserError(message.format(codes=", ".join(map(str, sorted(unknown)[:25]))))
        elif not strict and (shared := sorted(numbers & self._labels.keys() & self.used)):
            message = tr(
                "These codes of POLYGONS are taken to be the same classes as in INPUT: {codes}. If they are not, "
                "choose a field of names."
            )
            self._progress.warn(message.format(codes=", ".join(map(str, shared))))
        kept = [value for value in sorted(values) if value and not named_no_data({0: (value, "")})]
        return {value: self.code_of(value) for value in kept if parse_code(value) not in no_data}

    def percent_codes(self, names: Sequence[str]) -> list[int]:
        """Each raster's class, which takes the place of those that it measures too."""
        earlier = set(self.used)
        codes = [self.code_of(name) for name in names]
        known = self._whole()
        indices = [known.by_code[code] for code in codes]
        roles = [known.classes[index].role for index in indices]
        below = np.array([bool(earlier.intersection(each.codes)) for each in known.classes])
        below[indices] = False
        below &= ~np.isin(known.names, [REST])  # which fills what any raster leaves
        for code, index, role in zip(codes, indices, roles):
            name = known.names[index]
            if indices.count(index) > 1:
                message = tr(
                    'Two rasters give the share of "{name}". Join tiles with Build Virtual Raster, or rename one.'
                )
                raise UserError(message.format(name=name))
            if not below.any() or (code not in NAMED_CODES and not is_role_name(name)):
                continue  # one class of the legend, such as its conifers
            if code not in earlier:
                why = tr('"{name}" takes the place of the classes that it measures too.').format(name=name)
                otherwise = tr("Or put the name or code of the one class that it measures in PERCENT_NAMES.")
                require_roles(known, why, (np.arange(len(known)) == index) | below & (role in _GIVING_WAY), otherwise)
            alike = [each for each in known.classes if each.role in _GIVING_WAY.get(role, [role or None])]
            alike = [each for each in alike if set(codes).isdisjoint(each.codes)]
            listed = "; ".join(each.name for each in alike if earlier.intersection(each.codes))
            if role in _GIVING_WAY and roles.count(role) == 1:
                taken = [other for each in alike for other in each.codes]
                self._labels.update({other: (name, self._labels[other][1]) for other in taken})
                self._replaced.update({other: code for other in taken if other in NAMED_CODES})
                self._stored.append(Legend((replace(known.classes[index], codes=(code, *taken)),)))
                if listed:
                    self._progress.info(tr('"{name}" takes the place of: {classes}.').format(name=name, classes=listed))
            elif listed and code not in earlier:
                message = tr(
                    'These classes have the role of "{name}", and stay: {classes}. If it measures one of them, that '
                    "is counted twice: put its name in PERCENT_NAMES."
                )
                self._progress.warn(message.format(name=name, classes=listed))
        return codes

    def declare(self, code: int, **facts: object) -> None:
        """Give a new class what its source implies. ROLES still outranks it."""
        self._stored.append(Legend((replace(LandClass(self._name(code), (code,), ""), **facts),)))  # type: ignore[arg-type]

    def _whole(self) -> Legend:
        """All known classes, with their roles."""
        labels = {code: label for code, label in self._labels.items() if code not in self._replaced}
        whole = Legend.of((code, name or str(code), colour) for code, (name, colour) in labels.items())
        for stored in self._stored:
            whole = whole.informed_by(stored)
        given = {name: self._given.pop(name) for name in list(self._given) if whole.find(name) is not None}
        whole = with_roles(whole, given)
        self._stored = [whole]
        return whole

    def indices(self) -> dict[int, int]:
        """Each code's class in `legend`."""
        index = self.legend().by_code
        return {**index, **{old: index[new] for old, new in self._replaced.items()}}

    def legend(self) -> Legend:
        used = [each for each in self._whole().classes if self.used.intersection(each.codes)]
        if len(used) > MAX_CLASSES:
            message = tr(
                "There are {count} classes, and the limit is {limit}. Choose a CLASS_FIELD with broader classes, or "
                "group codes by name in a LEGEND_FILE."
            )
            raise UserError(message.format(count=len(used), limit=MAX_CLASSES))
        return Legend(tuple(used))

    def require_roles_used(self) -> None:
        """Refuse a name in ROLES that no class has had."""
        with_roles(self.legend(), self._given)
