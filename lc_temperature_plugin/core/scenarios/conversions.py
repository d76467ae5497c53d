"""What each conversion in a scenario does, and whether that can be quoted."""

from __future__ import annotations

from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from ..cover.legend import Legend
from ..models.verdicts import Verdict
from ..progress import SILENT, Progress
from .notes import NOTICEABLE
from .overlay import Overlay
from .summary import owner_verdicts, with_bounds
from .totals import owner_totals

MOST_CONVERSIONS = 30  # that any table lists


class ConversionResult(NamedTuple):
    """One that is neither among the MOST_CONVERSIONS largest nor noticeable has only its area, and no periods."""

    old: int
    new: int
    area: float  # km²
    effect: np.ndarray  # (period, 3): °C·km² for each km², and its range; NaN without evidence
    verdicts: np.ndarray  # (period,)

    def name(self, legend: Legend) -> str:
        return f"{legend.names[self.old]} → {legend.names[self.new]}"


def conversion_results(overlay: Overlay, progress: Progress = SILENT) -> list[ConversionResult]:
    """The largest first."""
    (_, old, new, _), classes = overlay.change.conversions, len(overlay.model.legend)
    if not len(old):
        return []
    pairs, owner = np.unique(old * classes + new, return_inverse=True)
    areas = np.bincount(owner, overlay.converted)
    order = np.argsort(-areas, kind="stable")
    pairs, areas, owner = pairs[order], areas[order], np.argsort(order)[owner]
    listed = areas[: max(MOST_CONVERSIONS, np.count_nonzero(areas >= NOTICEABLE * sum(areas)))]
    totals = owner_totals(overlay, owner, len(listed), None, progress)["total"]
    verdicts = owner_verdicts(overlay, owner, totals)
    periods = zip(totals.of_sites(overlay.model, listed), verdicts.T != Verdict.NO_EVIDENCE)
    effects = np.array([with_bounds(estimate / listed, given) for estimate, given in periods])
    found = chain(zip(np.moveaxis(effects, -1, 0), verdicts), repeat((np.zeros((0, 3)), np.zeros(0, int))))
    return [
        ConversionResult(pair // classes, pair % classes, area, effect, verdict)
        for pair, area, (effect, verdict) in zip(pairs.tolist(), areas, found)
    ]


def undependable(results: list[ConversionResult], period: int) -> list[ConversionResult]:
    """Those that keep a plan from being dependable in the period. Slivers of other classes do not."""
    least = NOTICEABLE * sum(result.area for result in results)
    return [result for result in results if result.area >= least and result.verdicts[period] < Verdict.DEPENDABLE]
