"""What each conversion in a scenario does, and whether that can be quoted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..cover.legend import Legend
from ..models.verdicts import Verdict
from ..progress import SILENT, Progress
from .notes import NOTICEABLE
from .overlay import Overlay
from .summary import owner_verdicts, with_bounds
from .totals import owner_totals


class ConversionResult(NamedTuple):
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
    totals = owner_totals(overlay, owner, len(pairs), None, progress)["total"]
    areas, verdicts = np.bincount(owner, overlay.converted), owner_verdicts(overlay, owner, totals)
    periods = zip(totals.of_sites(overlay.model, areas), verdicts.T != Verdict.NO_EVIDENCE)
    effects = np.array([with_bounds(estimate / areas, given) for estimate, given in periods])
    return [
        ConversionResult(*divmod(int(pairs[index]), classes), areas[index], effects[..., index], verdicts[index])
        for index in np.argsort(-areas, kind="stable")
    ]


def undependable(results: list[ConversionResult], period: int) -> list[ConversionResult]:
    """Those that keep a plan from being dependable in the period. Slivers of other classes do not."""
    least = NOTICEABLE * sum(result.area for result in results)
    return [result for result in results if result.area >= least and result.verdicts[period] < Verdict.DEPENDABLE]
