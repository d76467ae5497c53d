"""A trained model, and the effect of a change under it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..cover.legend import Legend
from ..rasters.convolution import convolve
from ..rasters.grid import Grid, Window
from ..text import tr
from .air import Campaign
from .change import Change
from .diagnostics import Diagnostics
from .methods.registry import POINTS
from .response import CellEffects, Response, low_rank
from .scores import Scores
from .site_variation import ANOMALY_ERROR, SiteVariation
from .support import SeenConversions, Support, in_any_period
from .support_format1 import ZonalSupport

FORMAT = 3  # of new model files
SITE_LOADS = 2


@dataclass(frozen=True)
class Model:
    """Methods take a period's index, and a change without conversions that lack evidence in every period.

    Those that are `hidden` in the period have no effect: callers must not pass that off as a number.
    """

    method: str  # a key of `methods.METHODS`
    legend: Legend
    grid: Grid
    periods: tuple[str, ...]
    quantity: str
    two_dates: bool
    responses: tuple[Response, ...]  # one for each period
    supports: tuple[Support, ...]  # one for each period
    scores: Scores | None  # None: never validated
    provenance: dict[str, Any]  # JSON values: inputs, settings, versions and notes
    sites: tuple[SiteVariation, ...] = ()  # one for each period; none before format 3, or if never validated
    campaigns: tuple[Campaign, ...] = ()  # one for each period, if it learned from stations or rides in format 3

    @property
    def reach(self) -> int:
        """How many cells from a change its effect can land."""
        return max(0 if response.kernel is None else response.kernel.shape[-1] // 2 for response in self.responses)

    @cached_property
    def support(self) -> SeenConversions:
        """What it has seen in any period."""
        return in_any_period(self.supports)

    @cached_property
    def hidden(self) -> np.ndarray:
        """(period, from, to): conversions that have evidence only in other periods, as under a season's clouds."""
        return self.support.known & ~np.array([support.known for support in self.supports])

    @cached_property
    def untraced(self) -> np.ndarray:
        """(period, from, to): conversions that left no trace in the temperatures, though their classes differ."""
        return np.array([support.missing_effects > 0 for support in self.supports])

    @cached_property
    def levers(self) -> np.ndarray:
        """(from, to): conversions between the two end members of a class, unless it has seen them happen."""
        parents = np.array([each.end_member.parent if each.end_member else "" for each in self.legend.classes])
        return (parents[:, None] == parents) & (parents != "") & (not self.two_dates)

    @property
    def blur(self) -> np.ndarray:
        """The footprint that amounts are judged over: see `Support`."""
        return self.supports[0].blur

    @property
    def credits(self) -> list[str]:
        """Of the data that it learned from."""
        return list(self.provenance.get("credits", ()))

    @property
    def format(self) -> int:
        """That of the model file which holds it."""
        return 1 if isinstance(self.supports[0], ZonalSupport) else FORMAT if self.sites else 2

    @property
    def range_name(self) -> str:
        """What the numbers beside a site's effect are."""
        return tr("95% range") if self.sites else tr("95% interval")

    @cached_property
    def typical(self) -> Model:
        """For changes that are tried in no real place: it knows nothing of single sites."""
        return replace(self, sites=())

    def sensor_radius(self, as_measured: bool = True) -> int:
        """How many cells further an effect shows `as_measured` than it lands on the ground."""
        return max(response.sensor.radius if as_measured and response.sensor else 0 for response in self.responses)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        stored = self.provenance.get("residual_error")  # of an imported estimator
        unscored = np.full(len(self.periods), stored if isinstance(stored, float) else np.nan)
        return Diagnostics(
            self.periods,
            self.scores,
            np.array([response.displacement for response in self.responses]),
            self.grid.cell_size,
            self.provenance.get("remove_background") is False,
            self.scores.rmse if self.scores else unscored,
            np.array([response.sensor.shift if response.sensor else (0, 0) for response in self.responses]),
            np.array([response.unlocated for response in self.responses]),
            self.format,
            self.method == POINTS,
        )

    def cell_effects(self, change: Change, period: int, errors: bool = True, site_loads: bool = False) -> CellEffects:
        """The response's own, less the anomaly of the land that is converted.

        The `errors` end with that of extrapolating: see `split_extrapolation_error`. Any `site_loads` follow them: see
        `split_site_loads`.
        """
        change, sites = self.shown(change, period), self.sites[period] if self.sites else None
        direct, spillover = self.responses[period].cell_effects(change, errors)
        effect = direct[0] if spillover is None else direct[0] + spillover[0]
        lost = sites.anomaly_effects(change).sum(1) if sites else np.zeros(len(change))
        if errors:
            added = [self.supports[period].extrapolation_error(change, effect)]
            if site_loads:
                added += [*sites.loads(change, effect, self.levers)] if sites else [0 * lost] * SITE_LOADS
            leaving, anomaly_error = 0.0, [ANOMALY_ERROR * lost] if sites else []
            if spillover is not None:
                leaving = np.abs(spillover[0]).sum() / max(np.abs([spillover[0], direct[0]]).sum(), 1e-30)
                spillover = _extended(spillover, *np.zeros_like(anomaly_error), *np.multiply(added, leaving))
            direct = _extended(direct, *anomaly_error, *np.multiply(added, 1 - leaving))
        direct[0] += lost
        return CellEffects(direct, spillover)

    def site_errors(self, loads: np.ndarray, km2: np.ndarray | float, period: int) -> np.ndarray:
        """The error components (2, ...) that turn an interval into the range of one site, which converts `km2`.

        The first is the site's own. The second is shared by like conversions. Without `sites`, they are zero.
        """
        return np.stack([loads[0] * self.sites[period].decay_at(km2), loads[1]]) if self.sites else loads

    def shown(self, change: Change, period: int) -> Change:
        """The same cells, without the conversions that are `hidden` in the period."""
        hidden = self.hidden[period, change.conversions.old, change.conversions.new]
        return change.only(~hidden) if hidden.any() else change

    def effect(self, change: Change, window: Window, period: int, errors: bool = True) -> np.ndarray:
        """The estimate (component, row, column) in °C on `window`. Each cell is listed once, inside it or not."""
        return self.landed(self.cell_effects(change, period, errors), change, window, period, errors)

    def contributions(self, change: Change, window: Window, period: int) -> np.ndarray:
        """Each class's part (class, row, column) of the effect."""
        change = self.shown(change, period)
        parts = self.responses[period].contributions(change)
        if self.sites:
            parts.direct[:] += self.sites[period].anomaly_effects(change).T
        return self.landed(parts, change, window, period, False)

    def totals(
        self, change: Change, period: int, weights: tuple[np.ndarray, Window] | None = None, errors: bool = True
    ) -> np.ndarray:
        """The estimate (component, cell) of each cell's own effect, summed over all the cells where it lands.

        `weights` are the receiving cells' weights on a window that holds the change, and zero beyond it.
        Without them every cell counts 1.
        """
        return self.summed(self.cell_effects(change, period, errors), change, period, weights)

    def summed(
        self, effects: CellEffects, change: Change, period: int, weights: tuple[np.ndarray, Window] | None = None
    ) -> np.ndarray:
        """`totals`, from cell effects that are already known."""
        direct, spillover = effects
        kernel = self.responses[period].kernel
        if weights is None:
            return direct if spillover is None else direct + spillover
        values, window = weights
        at = (change.rows - window.row, change.columns - window.column)
        totals = direct * values[at]
        if spillover is not None and kernel is not None:
            kernels = kernel[: len(spillover), ::-1, ::-1]
            reached = convolve(np.pad(values.astype("f8"), kernel.shape[-1] // 2), kernels)[:, at[0], at[1]]
            totals += spillover * reached[0]
            totals[1 : len(kernels)] += spillover[0] * reached[1:]
        return totals

    def landed(self, effects: CellEffects, change: Change, window: Window, period: int, errors: bool) -> np.ndarray:
        """`effect`, from cell effects that are already known."""
        direct, spillover = effects
        kernel = self.responses[period].kernel
        effect = change.placed(direct, window)
        if spillover is None or kernel is None:
            return effect
        canvas = window.grown(kernel.shape[-1] // 2)
        # An estimate's many error components are mixtures of a few maps, and only those need be convolved.
        mixing, basis = low_rank(spillover[1:]) if errors else (np.zeros((0, 0)), spillover[1:])
        maps = change.placed(np.vstack([spillover[:1], basis]), canvas)
        # Cells out of reach stay exactly zero, free of the transform's rounding.
        reached = convolve(maps.any(0).astype("f4"), kernel[0] > 0) > 0.5
        landed = convolve(maps, kernel[0]) * reached
        if not errors:
            return effect + landed
        own_mixing, kernels = self._kernel_errors[period]
        parts = [landed[1:], convolve(maps[0], kernels) * reached] if len(kernels) else [landed[1:]]
        own_mixing = np.pad(own_mixing, [(0, max(len(mixing) - len(own_mixing), 0)), (0, 0)])[: len(mixing)]
        effect[0] += landed[0]
        effect[1:] += np.tensordot(np.hstack([mixing, own_mixing]).astype(maps.dtype), np.concatenate(parts), 1)
        return effect

    @cached_property
    def _kernel_errors(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        kernels = {period: response.kernel for period, response in enumerate(self.responses)}
        return {period: low_rank(kernel[1:]) for period, kernel in kernels.items() if kernel is not None}


def _extended(estimate: np.ndarray, *components: np.ndarray) -> np.ndarray:
    """Each cell's components stay together in memory, as responses give them and as sparse sums take them."""
    return np.concatenate([estimate.T, np.stack(components, 1)], 1, dtype=estimate.dtype).T


def split_site_loads(estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An estimate without the site loads that end it, and those loads (2, ...). A lone value has loads of zero.

    Loads add up as error components do, but become errors only by `Model.site_errors`, given the site's size.
    """
    if len(estimate) == 1:
        return estimate, np.zeros((SITE_LOADS, *estimate.shape[1:]), estimate.dtype)
    return estimate[:-SITE_LOADS], estimate[-SITE_LOADS:]


def split_extrapolation_error(estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A model's estimate without the extrapolation error, and that error, which `Model.cell_effects` puts last.

    The other errors are those of the fit, and are shared by all changes. That one is shared only by like ones.
    """
    return estimate[:-1], estimate[-1]
