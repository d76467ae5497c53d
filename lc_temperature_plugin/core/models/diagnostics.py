"""How far a model can be trusted, and all that must be said about it wherever it is applied."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..text import tr
from .scores import FEW_CELLS, Scores

DISPLACED_CELLS = 0.75  # a smaller shift between two layers is usual
FEW_PLACES = 60  # stations: with fewer, the assumptions about reach and classes weigh as much as the readings


@dataclass(frozen=True)
class Diagnostics:
    periods: tuple[str, ...]
    scores: Scores | None  # None: never validated
    displacements: np.ndarray  # (period, 2): each period's `Response.displacement`
    cell_size: tuple[float, float]  # metres
    background_kept: bool
    residual_error: np.ndarray  # (period,): the °C by which a cell departs from the model; NaN if never measured
    sensor_shifts: np.ndarray  # (period, 2): each period's `Sensor.shift`, or zero
    unlocated: np.ndarray  # (period,): each period's `Response.unlocated`
    format: int  # of the model file
    from_stations: bool

    @property
    def period_has_skill(self) -> list[bool]:
        """For each period, whether the skill is above its standard deviation over the folds."""
        return [False] * len(self.periods) if self.scores is None else list(self.scores.period_has_skill)

    @property
    def quotable(self) -> np.ndarray:
        """For each period, whether any of its numbers may be quoted."""
        return np.array(self.period_has_skill) & ~self.unlocated & (not self.veto)

    @property
    def miscalibrated(self) -> np.ndarray:
        """For each period, whether it is quotable but clearly misses the size of held-out differences."""
        transplant = self.scores.transplant if self.scores else None
        return self.quotable & (transplant.miscalibrated if transplant else False)

    @property
    def warnings(self) -> list[str]:
        return ([self.veto] if self.veto else self.caveats) + self.format_warnings

    @property
    def caveats(self) -> list[str]:
        """What limits a model that has skill."""
        fit = self.location_warnings + self.calibration_warnings + self.register_warnings
        return self.period_warnings + fit + self.background_warnings + self.sample_warnings

    @property
    def veto(self) -> str:
        """Why none of the model's numbers may be quoted; empty for a model with skill."""
        if self.scores is None:
            return tr("This model has not been validated, so its skill is unknown. Do not quote its numbers.")
        if not self.scores.has_skill:
            return tr(
                "This model has no skill: in places it had not seen, land cover did not help it to predict "
                "temperature. Do not quote its numbers."
            )
        return ""

    @property
    def period_warnings(self) -> list[str]:
        message = tr("The model has no skill for {periods}: do not quote those numbers.")
        return [] if self.veto else self._naming(message, ~np.array(self.period_has_skill))

    @property
    def location_warnings(self) -> list[str]:
        message = tr(
            "In {periods}, the effect is found as far from the land that causes it as the model can look. Either "
            "weather happens to follow the land cover, or the map and the temperatures are far out of register: do "
            "not quote those numbers."
        )
        return self._naming(message, self.unlocated & self.period_has_skill)

    @property
    def calibration_warnings(self) -> list[str]:
        if self.scores is None or self.scores.transplant is None:
            return []
        message = tr(
            "In {period}, real differences between places that it had not seen were {slope:.2f} times as large as it "
            "predicted. Its effects may be wrong by as much."
        )
        failed = zip(self.periods, self.scores.transplant.slope, self.miscalibrated)
        return [message.format(period=period, slope=slope) for period, slope, wrong in failed if wrong]

    @property
    def background_warnings(self) -> list[str]:
        message = tr(
            "The background was kept, which is right only for paired simulations. With measured temperatures, "
            "weather and trend pass for effects of land cover: train again with the background removed."
        )
        return [message] if self.background_kept else []

    @property
    def sample_warnings(self) -> list[str]:
        count = 0 if self.scores is None else int(self.scores.cells.sum(1).min())
        message = tr(
            "It learned from only {count} places, which is too few to settle how large effects are and how far they "
            "reach. Quote the ranges, and never the numbers alone."
        )
        return [message.format(count=count)] if 0 < count < (FEW_PLACES if self.from_stations else FEW_CELLS) else []

    @property
    def format_warnings(self) -> list[str]:
        earlier = tr("This model was trained by an earlier release, and gives the numbers that it always gave.")
        too_large = tr("They can be too large and too certain for whole lakes, woods and estates.")
        no_range = tr(
            "It has no range for one site: what is shown is the interval for a typical place, and most real sites fall "
            "outside it. Train it again."
        )
        if self.format == 1:
            return [f"{earlier} {too_large} {no_range}"]
        return [f"{earlier} {no_range}"] if self.format == 2 and self.scores else []

    @property
    def register_warnings(self) -> list[str]:
        message = tr(
            "Nearly all of an effect lands about {distance:.2g} km to one side of its cause. Unless wind explains "
            "that, the map and the temperatures are out of register: the totals hold, but the effect maps are shifted."
        )
        metres = self._metres_off(self.displacements)
        return [message.format(distance=metres / 1000)] if metres else []

    @property
    def register_notes(self) -> list[str]:
        """Information, not a warning."""
        message = tr(
            "The map and the temperatures are out of register by about {metres:,.0f} m. The model allowed for that: "
            "its effects lie where the land changes."
        )
        metres = self._metres_off(self.sensor_shifts)
        return [message.format(metres=float(f"{metres:.2g}"))] if metres else []

    def _metres_off(self, shifts: np.ndarray) -> float:
        """The usual length of the shifts (period, 2) in periods with skill, or zero if it is small."""
        found = shifts[shifts.any(1) & np.array(self.period_has_skill) & ~self.unlocated]
        shift = np.median(found, axis=0) if len(found) else np.zeros(2)
        return float(np.hypot(*(shift * self.cell_size))) if np.hypot(*shift) > DISPLACED_CELLS else 0.0

    def _naming(self, message: str, chosen: np.ndarray) -> list[str]:
        names = ", ".join(name for name, named in zip(self.periods, chosen) if named)
        return [message.format(periods=names)] if names else []
