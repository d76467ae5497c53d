"""Codes that were renumbered between two dates, as the land itself shows it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from ..text import tr
from .cover_map import CoverMap
from .legend import Legend

# Real maps of the same land differ on a tenth of it, and on more of a rare class.
_MOSTLY = 0.5
_LEFT_BEHIND = 0.2  # the land that keeps its code, as a part of the land that takes the new one
_LEAST_PART = 0.005  # of the land: a rarer class may be one patch, which really can change whole
_LEAST_SWAPPED = 0.0002  # two classes hardly ever take each other's place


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
