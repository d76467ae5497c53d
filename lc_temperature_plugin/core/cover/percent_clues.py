"""Telling a raster of percentages, such as tree canopy, from a map of classes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from ..errors import UserError
from ..rasters.georeference import file_of
from ..text import tr
from .codes import PERCENT_FILLS, buildmap_advice
from .cover_map import CoverMap

_TITLE = re.compile(r"canopy|imperv|percent|pct|density|sealing|tree.?cover|(?<![a-z])(tcd|tcc|imd)(?![a-z])")
_PERCENT_NAME = re.compile(r"%|percent", re.I)
MANY_VALUES = 20  # few legends have so many codes in one place
_MOST_CONSECUTIVE = 45  # CORINE's 44 grid codes and a background
_GRADUAL = 0.5  # neighbours that differ do so by less than this part of what any two pixels do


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
        "{name} is a continuous or interpolated raster of percentages, not a map of classes: {evidence}. {advice} If "
        "its values really are classes, name them with LEGEND, a LEGEND_FILE or the layer's style."
    )
    return UserError(message.format(name=name, evidence=evidence, advice=buildmap_advice()))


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
