"""Whether a map holds classes and not percentages, which classes a new layer has, and what to say of its codes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import PurePath

import numpy as np

from ..errors import UserError
from ..progress import Progress
from ..rasters.georeference import file_of
from ..rasters.grid import Window
from ..text import tr
from .codes import NO_CODE, PERCENT_FILLS, buildmap_advice, looks_interpolated, looks_measured, not_classes
from .cover_map import CoverMap
from .legend import MAX_CLASSES, Legend, name_key
from .matching import contradictions, product_names, require_same_ends
from .naming import labels_of, merged, names_in
from .roles import with_roles

_TITLE = re.compile(r"canopy|imperv|percent|pct|density|sealing|tree.?cover|(?<![a-z])(tcd|tcc|imd)(?![a-z])")
_PERCENT_NAME = re.compile(r"%|percent", re.I)
MANY_VALUES = 20  # few legends have so many codes in one place
_MOST_CONSECUTIVE = 45  # CORINE's 44 grid codes and a background
_GRADUAL = 0.5  # neighbours that differ do so by less than this part of what any two pixels do
MAX_UNNAMED = 64
_LISTED = 25
# Real maps of the same land differ on a tenth of it, and on more of a rare class.
_MOSTLY = 0.5
_LEFT_BEHIND = 0.2  # the land that keeps its code, as a part of the land that takes the new one
_LEAST_PART = 0.005  # of the land: a rarer class may be one patch, which really can change whole
_LEAST_SWAPPED = 0.0002  # two classes hardly ever take each other's place


def refuse_percent(cover_map: CoverMap, samples: Sequence[np.ndarray]) -> None:
    """`samples` are windows of a map of codes."""
    gaps = list((cover_map.unmapped | PERCENT_FILLS) - {0})
    values = np.concatenate([sample.ravel() for sample in samples])
    values = values[~np.isin(values, gaps)].astype("i8")
    codes = np.unique(values)
    if not len(codes) or codes[0] < 0 or codes[-1] > 100:
        return
    if evidence := _evidence(cover_map, values, codes):
        raise percentages(cover_map.name, evidence)


def percentages(name: str, evidence: str) -> UserError:
    message = tr(
        "{parameter} is a continuous or interpolated raster of percentages, not a map of classes: {evidence}. {advice} "
        "If its values really are classes, name them with LEGEND, a LEGEND_FILE or the layer's style."
    )
    return UserError(message.format(parameter=name, evidence=evidence, advice=buildmap_advice()))


def _evidence(cover_map: CoverMap, values: np.ndarray, codes: np.ndarray) -> str:
    names = [cover_map.labels.get(code, ("", ""))[0] for code in codes.tolist()]
    if len(codes) >= MANY_VALUES and sum(bool(_PERCENT_NAME.search(name)) for name in names) > 0.8 * len(codes):
        return tr("its values are labelled as percentages")
    if sum(bool(name) and not _PERCENT_NAME.search(name) for name in names) > len(codes) / 2:
        return ""
    strangers = set(codes.tolist()) - (cover_map.named if cover_map.legend else set())
    fits, zero = strangers <= {0}, codes[0] == 0 and 0 not in cover_map.no_data
    if not strangers or (fits and not zero):
        return ""
    titled = bool(_TITLE.search(PurePath(file_of(cover_map.source)).stem.lower()))
    if titled and codes[-1] > 10 and not cover_map.products:
        return tr("its name says so, and its values lie between 0 and 100")
    if len(codes) < 2:
        return ""
    steps = np.diff(codes)
    even = np.mean(steps == steps.min()) >= 0.8
    if zero and np.abs(codes - np.linspace(0, 100, len(codes))).max() < 1:
        return tr("its values run from 0 to 100 in equal steps")
    if zero and even and steps.min() >= 5 and len(codes) >= 7 and _is_gradual(values, codes):
        return tr("its values rise and fall smoothly")
    if fits or len(codes) < MANY_VALUES:
        return ""
    if len(codes) > _MOST_CONSECUTIVE and (codes[0] == 0 or codes[-1] == 100 or _is_gradual(values, codes)):
        return tr("it holds {count} different values between 0 and 100").format(count=len(codes))
    grainy = np.mean(np.diff(values[values > 0]) != 0) > 0.5
    return tr("its values rise and fall smoothly") if codes[0] == 0 and grainy and _is_gradual(values, codes) else ""


def _is_gradual(values: np.ndarray, codes: np.ndarray) -> bool:
    """Zeros are left out: canopy ends abruptly."""
    ranks = codes.searchsorted(values[values > 0])
    near, far = np.abs(np.diff(ranks)), np.abs(np.diff(np.random.default_rng(0).permutation(ranks)))
    return bool(near.any() and near[near > 0].mean() < _GRADUAL * far[far > 0].mean())


def checked_by_samples(cover_map: CoverMap) -> CoverMap:
    """The map, once samples of it show that it holds classes and what its code 0 means."""
    if cover_map.stack:
        return cover_map
    samples = cover_map.samples()
    if not (cover_map.legend and cover_map.class_codes(cover_map.sampled_codes()[0].tolist()) <= cover_map.named):
        refuse_percent(cover_map, samples)
    codes = set(np.unique(np.concatenate([sample.ravel() for sample in samples])).tolist()) - cover_map.unmapped
    unnamed = codes - cover_map.named
    if unnamed == codes == {0} and 255 not in cover_map.no_data and any((sample == 255).any() for sample in samples):
        message = tr(
            "{parameter} holds only 0 and 255, as a mask does. If 255 is a class, name both in a LEGEND_FILE. If it "
            "marks gaps, put it in NO_DATA."
        )
        raise UserError(message.format(parameter=cover_map.name))
    _check_count(cover_map, unnamed)
    if len(unnamed) > len(codes) / 3 and looks_interpolated(samples, cover_map.unmapped):
        raise not_classes(cover_map.name, tr("in-between values line the borders of its classes"))
    if len(unnamed) > len(codes) / 3 and looks_measured(samples, cover_map.unmapped):
        evidence = tr("its values rise and fall smoothly (if they are classes, give a LEGEND_FILE)")
        raise not_classes(cover_map.name, evidence)
    nameless_zero = not cover_map.legend and 0 not in cover_map.unmapped | cover_map.named
    if not (nameless_zero and len(codes - {0}) >= 4 and _framed_by_zero(cover_map)):
        return cover_map
    if cover_map.labels.get(0, ("", ""))[1] not in ("#000000", "#ffffff") and not cover_map.named:
        message = tr(
            "{parameter} is framed by code 0, which may be its background or a class such as the sea. If it is "
            "background, put 0 in NO_DATA. If it is a class, name it with LEGEND or LEGEND_FILE."
        )
        raise UserError(message.format(parameter=cover_map.name))
    # The file names or colours its classes, and leaves 0 blank.
    return replace(cover_map, no_data=cover_map.no_data | {0})


def _framed_by_zero(cover_map: CoverMap) -> bool:
    """Whether most of the map's rim is 0 towards each of its corners."""
    height, width = cover_map.grid.height, cover_map.grid.width
    rows, columns = (min(max(size // 8, 2), 64) for size in (height, width))
    for row, column in product((0, -1), repeat=2):
        corner = cover_map.read(Window(row * (rows - height), column * (columns - width), rows, columns))
        if np.mean(np.append(corner[row], corner[:, column]) == 0) < 0.7:
            return False
    return True


def _names(cover_map: CoverMap) -> dict[int, str]:
    return {code: name_key(name) for code, (name, _) in cover_map.labels.items() if name}


def _check_count(cover_map: CoverMap, unnamed: Collection[int]) -> None:
    if len(unnamed) > MAX_UNNAMED:
        evidence = tr("it holds {count} or more values without a name (if they are classes, give a LEGEND_FILE)")
        raise not_classes(cover_map.name, evidence.format(count=len(unnamed)))


def in_same_codes(before: CoverMap, after: CoverMap) -> CoverMap:
    """The later map, once it is clear that a code means the same at both dates."""
    require_same_ends("AFTER", after.stored, before.stored)
    earlier, later = _names(before), _names(after)
    code_of = {name: code for code, name in earlier.items()}
    clashes = [code for code, name in later.items() if name in code_of and earlier.get(code, name) != name]
    if before.legend:
        return after
    by_name = clashes or (before.stack and set(code_of) & set(later.values()))
    if by_name and after.stack and all(code in later for code in after.stack.codes):
        # Its bands are named, and their order means nothing.
        spare = max(*earlier, *later) + 1
        codes = tuple(code_of.get(later[code], code + spare * (code in earlier)) for code in after.stack.codes)
        labels = {new: after.labels[old] for new, old in zip(codes, after.stack.codes)}
        stored = (replace(each, codes=(code,)) for code, each in zip(codes, after.stored.classes))
        return replace(after, stack=replace(after.stack, codes=codes), labels=labels, stored=Legend(tuple(stored)))
    names = evident_names(before), evident_names(after)
    clashes = [code for code in clashes if code in names[0] and code in names[1]] or contradictions(*names)
    if not clashes:
        return after
    message = tr(
        'The maps number their classes differently: code {code} is "{earlier}" in BEFORE and "{later}" in AFTER. '
        "Reclassify one to the other's codes or, if only the names are wrong, set LEGEND or LEGEND_FILE."
    )
    raise UserError(message.format(code=clashes[0], earlier=names[0][clashes[0]], later=names[1][clashes[0]]))


def evident_names(cover_map: CoverMap) -> dict[int, str]:
    """The map's own names or else those of the product that it evidently is."""
    names = names_in(cover_map.labels)
    if names or cover_map.stack or not cover_map.products:
        return names
    return product_names(cover_map.products, cover_map.class_codes(cover_map.sampled_codes()[0].tolist()))


def require_product(cover_map: CoverMap, legend: Legend) -> None:
    """Refuse a built-in legend for a map that says it is something else."""
    names, known = evident_names(cover_map), names_in(labels_of(legend))
    if clashes := contradictions(names, known):
        message = tr(
            'LEGEND does not fit {parameter}: code {code} is "{own}" in the map and "{known}" in the legend. Choose '
            "the map's own product or, if its names are wrong, give a LEGEND_FILE."
        )
        code = clashes[0]
        raise UserError(message.format(parameter=cover_map.name, code=code, own=names[code], known=known[code]))


def found_classes(
    maps: Sequence[CoverMap], seen: Sequence[Mapping[int, float]], roles: Mapping[str, str], progress: Progress
) -> Legend:
    """The classes that occur at either date, given each map's km² by code and the `roles` of ROLES."""
    present: set[int] = set()
    for cover_map, areas in zip(maps, seen):
        land = {code: area for code, area in areas.items() if code not in cover_map.unmapped}
        _check_codes(cover_map, land, progress)
        _report_left_out(cover_map, areas, progress)
        present.update(land)
    legend = maps[0].legend
    if legend is None:
        labels = merged(*(each.labels for each in maps), dict.fromkeys(present, ("", "")))
        no_data = frozenset.union(*(each.no_data for each in maps)) - present
        entries = [(code, name or str(code), colour) for code, (name, colour) in labels.items() if code not in no_data]
        legend = Legend.of(entries)
        for each in reversed(maps):
            legend = legend.informed_by(each.stored)
    legend = Legend(tuple(entry for entry in with_roles(legend, roles).classes if present.intersection(entry.codes)))
    if len(legend) > MAX_CLASSES:
        message = tr("There are {count} classes, and the limit is {limit}. Group them by name in a LEGEND_FILE.")
        raise UserError(message.format(count=len(legend), limit=MAX_CLASSES))
    return legend


def _check_codes(cover_map: CoverMap, land: Mapping[int, float], progress: Progress) -> None:
    unnamed = {code: area for code, area in land.items() if code not in cover_map.named}
    _check_count(cover_map, unnamed)
    if cover_map.legend and unnamed:
        message = tr(
            "{parameter} has codes that are missing from the legend: {codes}. Check that LEGEND fits this map, add "
            "them to LEGEND_FILE or, if they are no land cover, list them in NO_DATA. {advice}"
        )
        raise UserError(message.format(parameter=cover_map.name, codes=_with_areas(unnamed), advice=buildmap_advice()))
    if 0 in unnamed:
        message = tr("{parameter}: code {code} counts as a class. If it is only background, put 0 in NO_DATA.")
        progress.warn(message.format(parameter=cover_map.name, code=_with_areas({0: unnamed[0]})))
    in_range = unnamed and min(unnamed) >= 0 and max(unnamed) <= 100
    if in_range and (len(unnamed) >= MANY_VALUES or (0 in unnamed and max(unnamed) >= MANY_VALUES)):
        message = tr(
            "{parameter}: each of its {count} values counts as a class, although they could be percentages. {advice}"
        )
        progress.warn(message.format(parameter=cover_map.name, count=len(unnamed), advice=buildmap_advice()))


def _report_left_out(cover_map: CoverMap, areas: Mapping[int, float], progress: Progress) -> None:
    fills = sorted(cover_map.unmapped.intersection(areas) - cover_map.no_data - {NO_CODE})
    if not cover_map.named and 0 in areas and 0 in cover_map.no_data:
        fills.insert(0, 0)
    if fills:
        message = tr(
            "{parameter}: taken as no data: {codes}. To count such a code as a class, set LEGEND or LEGEND_FILE."
        )
        progress.info(message.format(parameter=cover_map.name, codes=", ".join(map(str, fills))))


def _with_areas(areas: Mapping[int, float]) -> str:
    largest = sorted(areas, key=lambda code: -areas[code])[:_LISTED]
    listed = ", ".join(f"{code} ({float(f'{areas[code]:.6g}'):.12g} km²)" for code in sorted(largest))
    return listed + (", …" if len(areas) > _LISTED else "")


def refuse_renumbered(maps: Sequence[CoverMap], legend: Legend, areas: np.ndarray) -> None:
    """`areas` are km² by (earlier class, later class).

    Where land really changes, the class that gains keeps the land that it had. A renumbered class instead passes
    whole to a code whose own land has gone elsewhere, or to a new code that nothing names.
    """
    earlier, later, stayed = areas.sum(1), areas.sum(0), areas.diagonal()
    if np.count_nonzero(earlier) < 2:
        return
    passed = (areas > _MOSTLY * np.maximum(earlier[:, None], later)) & (stayed[:, None] < _LEFT_BEHIND * areas)
    passed &= areas >= areas.sum() * np.where(passed & passed.T, _LEAST_SWAPPED, _LEAST_PART)
    for old_index, new_index in sorted(np.argwhere(passed).tolist(), key=lambda pair: -areas[pair[0], pair[1]]):
        old, new = legend.classes[old_index], legend.classes[new_index]
        named = old.codes[0] in maps[0].named and new.codes[0] in maps[1].named
        if stayed[new_index] < _MOSTLY * earlier[new_index] or not (named or earlier[new_index] or later[old_index]):
            message = tr(
                "The maps seem to number their classes differently: {part:.0%} of the land with code {old} in BEFORE "
                "has code {new} in AFTER, and takes the place of that class. Reclassify one map to the other's codes. "
                "If whole classes really were replaced, as in an experiment, switch on SAME_CODES."
            )
            part = areas[old_index, new_index] / earlier[old_index]
            raise UserError(message.format(part=part, old=old.codes[0], new=new.codes[0]))
