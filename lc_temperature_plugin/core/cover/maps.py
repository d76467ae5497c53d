"""Opening land-cover maps, on their own or as the baseline of a model."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import credits_in, is_vector_file, stored_type
from ..rasters.georeference import Raster, file_of, open_georeferenced
from ..rasters.grid import Grid, Window
from ..text import tr
from .classes import percentages, refuse_percent
from .codes import NAMED_CODES, NO_CODE, PERCENT_UNITS, buildmap_advice, nodata_codes
from .cover_map import STRAY_PART, CoverMap, Mask, ShareStack, alpha_band, find_stack, mosaic_tiles, sample_windows
from .layer import is_cover_layer, open_cover
from .legend import Legend, parse_code
from .matching import by_colours, by_title, match_classes, match_codes, require_same_ends
from .naming import file_labels, labels_of, merged, named_no_data, names_in, year_clues
from .zero_fill import refuse_zero_fill

__all__ = ["CoverMap", "open_baseline", "open_map", "with_same_sign"]

_MAIN_LAYERS = {
    *("lccs_class", "lu_index", "lc_type1", "land_cover_type_1", "majority_land_cover_type_1"),
    *("label", "landcover", "discrete_classification"),
}


def _preference(name: str, attributes: Mapping[str, object]) -> float:
    """Which of a file's variables is the land cover: a product's own, or else one that declares its classes."""
    return 2 if name.rpartition("/")[2].lower() in _MAIN_LAYERS else "flag_meanings" in attributes


def _open_raster(source: PathLike, variable: str, name: str) -> Raster:
    try:
        return open_georeferenced(source, variable, _preference)
    except UserError:
        if not is_vector_file(file_of(source)):
            raise
    message = tr("{parameter} is a vector layer, and must be a raster. {advice}")
    raise UserError(message.format(parameter=name, advice=buildmap_advice()))


def open_map(
    source: PathLike,
    band: int | None = None,
    legend: Legend | None = None,
    name: str = "BASELINE",
    variable: str = "",
    no_data: Collection[int] = (),
    style: Mapping[int, tuple[str, str]] | None = None,
) -> CoverMap:
    """`band` counts from 1. `no_data` are more codes of no land cover; `style` has the layer's names and colours."""
    raster = _open_raster(source, variable, name)
    dataset, alpha = raster.dataset, alpha_band(raster, sample_windows(raster.grid.whole))
    if is_cover_layer(dataset):
        layer = open_cover(raster.source)
        stack: ShareStack | None = ShareStack.of(layer)
        band, labels, own = 1, labels_of(layer.legend), layer.legend
    else:
        band, stack = _choose_band(raster, band, dataset.RasterCount - bool(alpha), legend, name)
        labels, own = file_labels(raster, dataset.GetRasterBand(band)), Legend(())
        if stack and not any(labels.get(code, ("", ""))[0] for code in stack.codes):
            titles = [dataset.GetRasterBand(index).GetDescription() for index in stack.bands]
            if len(set(titles)) == len(titles):
                labels = {code: (title, "") for code, title in zip(stack.codes, titles)}
    stored = dataset.GetRasterBand(band)
    if not (stack or names_in(merged(style or {}, labels))) and stored.GetUnitType().lower() in PERCENT_UNITS:
        raise percentages(name, tr("its unit is %"))
    dtype, unsigned = _code_type(stored, legend)
    title = " ".join([PurePath(file_of(raster.source)).stem, dataset.GetMetadataItem("title") or ""])
    products = (*by_colours(labels), *by_colours(style or {}), *by_title(title))
    labels = merged({} if stack else style or {}, labels)
    declared = set(named_no_data(labels))
    if not stack and (stored.GetScale() or 1, stored.GetOffset() or 0) == (1, 0):
        missing_values = map(parse_code, re.findall(r"[^{},\s]+", stored.GetMetadataItem("missing_value") or ""))
        # The fill values of signed bytes remain so when the bytes are read as unsigned.
        signed_fills = (-128, -127) if unsigned and dtype == "u1" else ()
        for nodata in stored.GetNoDataValue(), *missing_values, *signed_fills:
            declared |= nodata_codes(nodata, dtype)
    width, height = stored.GetBlockSize()
    return CoverMap(
        name=name,
        source=raster.source,
        variable=raster.variable.name if raster.variable else "",
        placement=raster.placement,
        files=tuple(raster.files),
        block=(height, width),
        band=band,
        stack=stack,
        mask=Mask(alpha, () if stack else mosaic_tiles(stored), raster.no_data),
        unsigned=unsigned,
        signed_bytes=dtype == "i1",
        legend=legend,
        labels=labels,
        no_data=frozenset(declared.difference(legend.by_code if legend else ()).union(no_data)),
        nodata_tags=frozenset(declared),
        marks_gaps=stored.GetNoDataValue() not in (None, 0),
        products=products,
        year_clues=year_clues(raster, stored),
        credits=tuple(credits_in([dataset.GetMetadata()])),
        stored=own,
    )


def _code_type(band: gdal.Band, legend: Legend | None) -> tuple[np.dtype, bool]:
    """The type of the codes, and whether it is unsigned although the storage is signed."""
    dtype = stored_type(band)
    tagged = (band.GetMetadataItem("_Unsigned") or "").lower() == "true"
    implied = dtype == "i1" and legend is not None and min(legend.by_code) >= 0 and max(legend.by_code) > 127
    unsigned = dtype.kind == "i" and (tagged or implied)
    return np.dtype(f"u{dtype.itemsize}") if unsigned else dtype, unsigned


def _choose_band(
    raster: Raster, band: int | None, count: int, legend: Legend | None, name: str
) -> tuple[int, ShareStack | None]:
    """Among `count` bands, that of the codes or, for a stack of shares, its first band and the stack."""
    bands = range(1, count + 1)
    parameter = f"{name}_BAND" if name in ("BEFORE", "AFTER") else "BAND"
    if band is not None and band not in bands:
        cause = tr("{parameter} has no band {band}.").format(parameter=name, band=band)
        remedy = tr("Set {parameter} to a number from 1 to {count}.").format(parameter=parameter, count=count)
        raise UserError(f"{cause} {remedy}")
    if band is None and not raster.variable:  # Earth Engine exports all of a product's layers, each by its name
        named = [
            index for index in bands if raster.dataset.GetRasterBand(index).GetDescription().lower() in _MAIN_LAYERS
        ]
        if len(named) == 1:
            return named[0], None
    # A variable may hold one stack for each time step.
    size = raster.variable.shape[-3] if raster.variable and len(raster.variable.shape) > 3 else count
    steps = [bands[start : start + size] for start in range(0, count, size)]
    static = bool(raster.variable and "MMINLU" in raster.variable.file.attributes)  # WRF repeats its land cover
    if band in (None, 1) or len(steps) > 1:
        step = next(step for step in steps if (band or 1) in step)
        stack = find_stack(raster, step, sample_windows(raster.grid.whole), legend)
        if stack and (band or static or len(steps) == 1):
            return stack.bands[0], stack
    if band is None and count > 1 and not static:
        cause = tr("{parameter} has {count} bands, and they are not class shares that add up to 1 or 100.")
        remedy = tr(
            "Set {parameter} to the band that holds the class codes of the date you want. A colour picture of a map "
            "holds none."
        )
        raise UserError(f"{cause.format(parameter=name, count=count)} {remedy.format(parameter=parameter)}")
    return band or 1, None


def with_same_sign(maps: Sequence[CoverMap]) -> list[CoverMap]:
    """Beside a date without negative codes, negative bytes are codes above 127 that lost their `_Unsigned`."""
    signed = [each.signed_bytes for each in maps]
    if sorted(signed) != [False, True] or any(each.stack for each in maps):
        return list(maps)
    codes = [set(each.sampled_codes()[0].tolist()) - each.unmapped for each in maps]
    at = signed.index(True)
    if not {code + 256 for code in codes[at] if code < 0} & codes[1 - at]:
        return list(maps)
    no_data = frozenset(code % 256 if -128 <= code < 0 else code for code in maps[at].no_data | {-128, -127})
    return [
        replace(each, unsigned=True, signed_bytes=False, no_data=no_data) if is_signed else each
        for each, is_signed in zip(maps, signed)
    ]


def open_baseline(
    source: PathLike,
    legend: Legend,
    band: int | None = None,
    progress: Progress = SILENT,
    within: Grid | None = None,
    style: Mapping[int, tuple[str, str]] | None = None,
    same_codes: bool = False,
) -> CoverMap:
    """A map read in a model's codes, and refused if a sample of it does not fit.

    Args:
        source: What GDAL opens: a map of class codes, a stack of shares or a cover layer, on any grid.
        legend: The model's classes.
        band: Counted from 1. Needed if there are several bands and they are not shares.
        progress: Takes warnings, and may cancel.
        within: The model's grid. Only land on it is checked.
        style: Name and "#rrggbb" colour by code, from the layer's style.
        same_codes: The map has the model's codes, whatever it calls them.
    """
    baseline = open_map(source, band, legend, style=style)
    window = baseline.grid.covering(within) if within else baseline.grid.whole
    if window.empty:
        return baseline
    if not baseline.stack:
        refuse_percent(baseline, baseline.samples(window))
    elif baseline.stack.change_bands:
        progress.warn(tr("BASELINE is a change between two maps, so the land is taken as it is at the later date."))
    if same_codes:
        require_same_ends(baseline.name, baseline.stored, legend)
    else:
        baseline = _in_codes_of(legend, baseline, window, progress)
    # Beyond the model's area, other classes are to be expected.
    codes, amounts = baseline.sampled_codes(window)
    try:
        strays = baseline.check_fit(codes, amounts, STRAY_PART if within else 0.5)
    except UserError as error:
        retrain = tr("A map with other classes needs a model that is trained on it.")
        raise UserError(f"{error} {retrain} {'' if baseline.stack else buildmap_advice()}".strip()) from error
    if strays:
        message = tr("BASELINE has some land with codes that the model does not know ({codes}). It counts as unmapped.")
        progress.warn(message.format(codes=", ".join(map(str, strays[:20]))))
    from_buildmap = [each.name for each in legend.classes if max(each.codes) in NAMED_CODES]
    if from_buildmap and not (baseline.stack or any(code in NAMED_CODES for code in codes.tolist())):
        message = tr(
            "The model was trained on a map from “Build a land-cover map”, with {classes}, and BASELINE is a plain "
            "map of classes. Its shares differ from those that the model learned: use the built map."
        )
        progress.warn(message.format(classes=", ".join(from_buildmap)))
    refuse_zero_fill([baseline], within, progress)
    return baseline


def _in_codes_of(legend: Legend, baseline: CoverMap, window: Window, progress: Progress) -> CoverMap:
    """The map, read so that each class has the code that its name has in the model's legend."""
    stack, labels = baseline.stack, baseline.labels
    matches: dict[int, int | None]
    if stack and stack.mapped_band:
        indices = match_classes(baseline.name, baseline.stored, legend)
        matches = {
            code: None if index is None else legend.classes[index].codes[0]
            for code, index in zip(stack.codes, indices)
            if legend.by_code.get(code) != index
        }
    else:
        baseline = replace(baseline, no_data=baseline.no_data | named_no_data(labels))
        codes, amounts = baseline.sampled_codes(window)
        present = baseline.class_codes(codes[amounts > 0].tolist())
        # A tagged code that the map does not name is a class only if the numbering is the model's.
        tagged = {code for code in baseline.nodata_tags if not labels.get(code, ("", ""))[0]}
        matches = match_codes(baseline.name, labels, present - tagged, legend, baseline.products)
        matches.update({code: NO_CODE for code in baseline.no_data | tagged if matches and code in matches})
    if not matches:
        return baseline
    progress.info(tr("BASELINE numbers its classes differently from the model, so they are matched by name."))
    spare = max(*legend.by_code, *labels, 2**16) + 1  # for classes that the model lacks
    recoded = {old: spare + rank if new is None else new for rank, (old, new) in enumerate(matches.items())}
    if stack:
        return replace(baseline, stack=replace(stack, codes=tuple(recoded.get(code, code) for code in stack.codes)))
    recoded = {**dict.fromkeys(baseline.no_data, NO_CODE), **recoded}
    return replace(baseline, recoded=recoded, no_data=frozenset())
