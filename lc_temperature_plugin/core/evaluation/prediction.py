"""What a model would have predicted for a site, from the maps before and after it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..climate.options import describe_quantity
from ..climate.periods import Period, period_name
from ..climate.quantities import Quantity
from ..climate.series import Series, common_quantity
from ..cover.layer import CoverLayer
from ..cover.matching import merging_matrix
from ..errors import UserError
from ..geometry.edges import between_grids
from ..models.model import Model, split_site_loads
from ..models.response import half_width
from ..progress import Progress
from ..rasters.grid import Grid, require_overlap
from ..scenarios.predict import changed_patch
from ..scenarios.regions import LEAST_SUPPORTED
from ..text import tr
from .projects import Outline

LEAST_CHANGED = 0.01  # of a site: with less, the maps do not show the project


class Prediction(NamedTuple):
    """°C over the site, as the sensor would see it."""

    dt: float
    half_width: float  # of the site's 95% range; NaN if the model gives none


def nearest_period(model: Model, series: Series) -> int:
    """That whose months are most like the scenes'. One that names none may be of any."""
    scenes = [set(step.months) for step in series.steps]

    def likeness(period: str) -> float:
        months = set(Period(period).months)
        inside = sum(not months.isdisjoint(each) for each in scenes) / len(scenes)
        return inside * len(months & series.months) / len(months) if months and series.months else 1e-6

    best = max(model.periods, key=likeness)
    if not likeness(best):
        message = tr("MODEL is of {periods}, and the scenes of {months}. To compare them all the same, set PERIOD.")
        raise UserError(message.format(periods=", ".join(model.periods), months=period_name(series.months)))
    return model.periods.index(best)


def require_same_quantity(model: Model, series: Series) -> None:
    """Effects on the air and on the surface, or by day and by night, differ several times over."""
    learned, given = Quantity(model.quantity), common_quantity([part.file for part in series.parts])
    times = {learned.time_of_day, given.time_of_day, *(each.time_of_day for each in series.overpasses)} - {""}
    if len(times) > 1 or (learned.is_air and given.is_surface) or (learned.is_surface and given.is_air):
        message = tr(
            "MODEL predicts {learned}, but the scenes hold {given}. Give a model of the same, or set QUANTITY if the "
            "scenes are misread."
        )
        raise UserError(message.format(learned=describe_quantity(learned), given=describe_quantity(given)))


class Predictor:
    def __init__(self, model: Model, period: int, maps: CoverLayer, progress: Progress) -> None:
        require_overlap(model.grid, maps.grid, "MODEL", "BEFORE")
        self.model, self.period, self._maps = model, period, maps
        self.merging = merging_matrix(maps.legend, model.legend, progress)

    def predict(self, outline: Outline, grid: Grid) -> Prediction | None:
        """It includes the changes next door, as the measurement does. None without a mapped change with evidence."""
        model, period = self.model, self.period
        outline = outline._replace(edges=between_grids(outline.edges, grid, model.grid))
        window = outline.edges.window().clipped(model.grid.whole)
        if window.empty:
            return None
        patch, land = changed_patch(model, self._maps, self.merging, window)
        covered = outline.covered(window) * np.isfinite(land)
        change, (_, old, new, amount) = patch.change, patch.change.conversions
        known = change.per_cell(amount * model.supports[period].known[old, new])
        changed, counted = (
            change.placed(each, window) * covered for each in (change.per_cell(amount) + patch.foreign, known)
        )
        if covered.sum() < LEAST_SUPPORTED * outline.cells or changed.sum() < LEAST_CHANGED * covered.sum():
            return None
        if counted.sum() < LEAST_SUPPORTED * changed.sum():
            return None
        effect = patch.effect(patch.cell_effects(period, True, True), period)
        estimate, loads = split_site_loads(np.tensordot(effect, covered / covered.sum(), 2))
        errors = model.site_errors(loads, float(np.nansum(counted * land)), period)
        return Prediction(float(estimate[0]), float(half_width(np.concatenate([estimate, errors]))))
