"""A trained model, and the effect of a change under it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from ..cover.legend import Legend
from ..rasters.grid import Grid, Window
from ..text import tr
from .change import Change
from .contract import Response, Sources
from .evidence import Evidence
from .validation import Scores


@dataclass(frozen=True)
class Model:
    """Methods take a period's index, and a change without conversions that lack evidence."""

    method: str  # a key of `methods.METHODS`
    legend: Legend
    grid: Grid
    periods: tuple[str, ...]
    quantity: str
    two_dates: bool
    responses: tuple[Response, ...]  # one for each period
    evidence: Evidence
    scores: Scores | None  # None: never validated
    provenance: dict[str, Any]  # JSON values: inputs, settings, versions and notes

    @property
    def reach(self) -> int:
        """How many cells from a change its effect can land."""
        return max(0 if response.spill is None else response.spill.shape[-1] // 2 for response in self.responses)

    @property
    def period_has_skill(self) -> list[bool]:
        """For each period, whether the skill is above zero beyond the folds' spread."""
        return [False] * len(self.periods) if self.scores is None else list(self.scores.period_has_skill)

    @property
    def warning(self) -> str:
        """What must be said wherever the model is applied; empty for a model with skill."""
        if self.scores is None:
            return tr("This model has not been validated, so its skill is unknown. Do not quote its numbers.")
        if not self.scores.has_skill:
            return tr(
                "This model has no skill: in places it had not seen, land cover did not help it to predict "
                "temperature. Do not quote its numbers."
            )
        return ""

    def sources(self, change: Change, period: int, errors: bool = True) -> Sources:
        """The response's sources, with one more error component for going beyond the evidence: see `split_doubt`."""
        response = self.responses[period]
        kept, sent = response.sources(change, errors)
        if not errors:
            return Sources(kept, sent)
        doubt = self.evidence.doubt(change, kept[0] if sent is None else kept[0] + sent[0], period)
        if sent is None:
            return Sources(np.vstack([kept, doubt.astype(kept.dtype)]))
        sent_part = np.abs(sent[0]).sum() / max(np.abs(sent[0]).sum() + np.abs(kept[0]).sum(), 1e-30)
        return Sources(
            np.vstack([kept, (doubt * (1 - sent_part)).astype(kept.dtype)]),
            np.vstack([sent, (doubt * sent_part).astype(kept.dtype)]),
        )

    def effect(self, change: Change, window: Window, period: int, errors: bool = True) -> np.ndarray:
        """The ensemble (member, row, column) in °C on `window`. Each cell is listed once, inside it or not."""
        return self.landed(self.sources(change, period, errors), change, window, period, errors)

    def contributions(self, change: Change, window: Window, period: int) -> np.ndarray:
        """Each class's part (class, row, column) of the effect."""
        return self.landed(self.responses[period].contributions(change), change, window, period, False)

    def totals(
        self, change: Change, period: int, weights: tuple[np.ndarray, Window] | None = None, errors: bool = True
    ) -> np.ndarray:
        """The ensemble (member, cell) of each cell's own effect, summed over all the cells where it lands.

        `weights` are the receiving cells' weights on a window that holds the change, and zero beyond it.
        Without them every cell counts 1.
        """
        return self.summed(self.sources(change, period, errors), change, period, weights)

    def summed(
        self, sources: Sources, change: Change, period: int, weights: tuple[np.ndarray, Window] | None = None
    ) -> np.ndarray:
        """`totals`, from sources that are already known."""
        kept, sent = sources
        spill = self.responses[period].spill
        if weights is None:
            return kept if sent is None else kept + sent
        values, window = weights
        at = (change.rows - window.row, change.columns - window.column)
        totals = kept * values[at]
        if sent is not None and spill is not None:
            kernels = spill[: len(sent), ::-1, ::-1]
            reached = _spread(values[None].astype("f8"), kernels)[:, at[0], at[1]]
            totals += sent * reached[0]
            totals[1 : len(kernels)] += sent[0] * reached[1:]
        return totals

    def landed(self, sources: Sources, change: Change, window: Window, period: int, errors: bool) -> np.ndarray:
        """`effect`, from sources that are already known."""
        kept, sent = sources
        spill = self.responses[period].spill
        effect = _placed(kept, change, window)
        if sent is None or spill is None:
            return effect
        radius = spill.shape[-1] // 2
        canvas = window.grown(radius)
        placed = _placed(sent, change, canvas)
        # Wrapping around reaches only the margin, which is cut off.
        shape = [fft.next_fast_len(size, real=True) for size in placed.shape[1:]]
        spectra = fft.rfft2(placed, shape)
        kernels = fft.rfft2(spill[: len(sent) if errors else 1].astype(placed.dtype), shape)
        kernels[1:] *= spectra[0]
        spectra *= kernels[0]
        spectra[1 : len(kernels)] += kernels[1:]
        landed = fft.irfft2(spectra, shape)[:, 2 * radius : canvas.height, 2 * radius : canvas.width]
        # Cells out of reach stay exactly zero, free of the transform's rounding.
        changed = _placed(np.any(sent != 0, axis=0)[None].astype("f8"), change, canvas)
        reached = _spread(changed, (spill[:1] > 0).astype("f8"))[0][window.within(canvas).slices] > 0.5
        return effect + landed * reached


def split_doubt(ensemble: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A model's ensemble without the doubt about extrapolating, and that doubt, which `Model.sources` puts last.

    The other errors are those of the fit, and are shared by all changes. The doubt is shared only by like ones.
    """
    return ensemble[:-1], ensemble[-1]


def _placed(values: np.ndarray, change: Change, window: Window) -> np.ndarray:
    rows, columns = change.rows - window.row, change.columns - window.column
    inside = (rows >= 0) & (rows < window.height) & (columns >= 0) & (columns < window.width)
    placed = np.zeros((len(values), window.height, window.width), values.dtype)
    placed[:, rows[inside], columns[inside]] = values[:, inside]
    return placed


def _spread(maps: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Maps convolved with centred kernels, taking zero beyond their edges; the first axes broadcast."""
    radius, (height, width) = kernels.shape[-1] // 2, maps.shape[1:]
    shape = [fft.next_fast_len(size + 2 * radius, real=True) for size in (height, width)]
    spread = fft.irfft2(fft.rfft2(maps, shape) * fft.rfft2(kernels.astype(maps.dtype), shape), shape)
    return spread[:, radius : radius + height, radius : radius + width]
