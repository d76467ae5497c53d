"""The table of what each frequent change does, for the whole area and for regions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..cover.layer import CoverLayer, cover_on, open_cover
from ..cover.matching import merging_matrix
from ..errors import UserError
from ..geometry.edges import Edges, centres_inside
from ..geometry.shapes import edges_on, valid_shapes
from ..models.methods.registry import FREQUENT_EVENTS, LOCAL_EFFECTS
from ..models.model import Model
from ..models.support_gathering import event_masks
from ..models.verdicts import verdict_name
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import require_overlap
from ..scenarios.polygons import Scenario
from ..text import tr
from .marginal_effects import Cells, Intervention, MarginalEffects, average_marginal_effects, frequent_changes

SAMPLE = 250_000  # cells
TILE = 256
HIGH_INFLATION = 10.0
MOST_INFLATION = 1000.0
MOST_REGIONS = 2000
TRIES = 100_000  # cells that a region's changes are tried in, all together
_EFFECT_COLUMNS = ("dt", "lower", "upper", "prediction_lower", "prediction_upper")


@dataclass(frozen=True)
class Occurrence:
    """Classes are the model's."""

    count: int  # cells with land cover
    events: np.ndarray  # (from, to): cells in which one shrank and the other grew, or both occur nearby
    cells: Cells  # the sample, at the only or the earlier date
    features: np.ndarray  # (cell, class): its differences in shares for two dates, its shares for one


def find_occurrence(
    model: Model, cover: CoverLayer, merging: np.ndarray, region: Scenario | None, progress: Progress
) -> Occurrence:
    """Of the model's cells whose centre lies in the region. `merging` comes from `merging_matrix`."""
    classes, window = len(model.legend), model.grid.covering(cover.grid)
    outline = Edges.of_window(window)
    if region:
        shapes = valid_shapes(region.polygons, region.wkt, model.grid, progress.unreported)
        outline = edges_on(shapes.geometries, shapes.wkt, model.grid, progress)
    window = window.clipped(outline.window())
    generator, chance = np.random.default_rng(0), SAMPLE / max(window.height * window.width, 1)
    count, events = 0, np.zeros((classes, classes), int)
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, classes), "f4"), np.zeros((0, classes), "f4"))]
    for tile in progress.each(list(window.tiles(TILE, TILE))):
        inner = tile.within(tile.grown(1)).slices
        shares, change, _ = cover_on(cover, model.grid.part(tile.grown(1)))
        shares, change = shares @ merging[:, :-1], None if change is None else change @ merging[:, :-1]
        inside = (shares[inner].sum(-1) > 0.5) & centres_inside(outline, tile)  # mostly in the model's classes
        first, second = (mask[inner][inside].astype("f4") for mask in event_masks(shares, change))
        count, events = count + len(first), events + (first.T @ second).astype(int)
        kept = inside & (generator.random(inside.shape) < chance)
        features = shares if change is None else change
        rows, columns = np.nonzero(kept)
        parts.append((rows + tile.row, columns + tile.column, shares[inner][kept], features[inner][kept]))
    np.fill_diagonal(events, 0)
    rows, columns, shares, features = map(np.concatenate, zip(*parts))
    return Occurrence(count, events, Cells(rows, columns, shares), features)


class Collinearity(NamedTuple):
    land_class: int
    inflation: float  # the variance inflation factor, up to MOST_INFLATION
    partner: int  # the class that it follows most closely
    correlation: float  # with that class


def collinearity(features: np.ndarray) -> list[Collinearity]:
    """For each class that varies in (cell, class) shares or differences, the worst first.

    The shares' fixed sum ties all classes together and does no harm, so it does not count.
    """
    deviation = features.std(0, dtype="f8")
    varying = np.flatnonzero(deviation > 1e-6)
    if len(varying) < 2:
        return []
    correlation = np.corrcoef(features[:, varying], rowvar=False)
    # Filling in the direction of the fixed sum leaves every other direction as it is.
    fixed = deviation[varying] / np.linalg.norm(deviation[varying])
    inverse = np.linalg.inv(correlation + np.outer(fixed, fixed) + 1e-8 * np.eye(len(varying)))
    inflation = (inverse.diagonal() - fixed**2).clip(1, MOST_INFLATION)
    np.fill_diagonal(correlation, 0)
    partners = np.abs(correlation).argmax(1)
    return [
        Collinearity(int(varying[at]), inflation[at], int(varying[partners[at]]), correlation[at, partners[at]])
        for at in np.argsort(-inflation, kind="stable")
    ]


@dataclass(frozen=True)
class RegionEffects:
    """The changes that are listed, those that convert the most land first."""

    name: str
    cells: int
    interventions: list[Intervention]
    events: np.ndarray  # (intervention,)
    marginal: MarginalEffects
    left_out: int  # changes that occur, but too seldom


@dataclass(frozen=True)
class EffectsTable:
    model: Model
    regions: list[RegionEffects]  # the whole area first
    least_events: int
    sample: Cells  # of the whole area
    collinearity: list[Collinearity]

    @property
    def columns(self) -> dict[str, type]:
        """`lower_` and `upper_` are the confidence interval."""
        effects = [f"{name}_{period}" for name in _EFFECT_COLUMNS for period in self.model.periods]
        names = dict.fromkeys(("region", "from_class", "to_class"), str)
        numbers = dict.fromkeys(["event_rate", "percent", *effects, "supported"], float)
        verdicts = {f"verdict_{period}": str for period in self.model.periods}
        return {**names, **numbers, "events": int, **verdicts, "note": str}

    def rows(self) -> list[dict[str, Any]]:
        names, columns, rows = self.model.legend.names, self.columns, []
        note = " ".join(self.model.diagnostics.warnings)
        for region in self.regions:
            marginal, supported = region.marginal, region.marginal.always_supported
            for index, (entry, events) in enumerate(zip(region.interventions, region.events.tolist())):
                change = region.name, names[entry.old], names[entry.new]
                effect, confidence, prediction, _, verdicts = (values[index] for values in marginal)
                ends = [effect, effect - confidence, effect + confidence, effect - prediction, effect + prediction]
                numbers = [events / region.cells, round(100 * entry.amount, 6), *np.concatenate(ends)]
                values = [None if np.isnan(number) else float(number) for number in (*numbers, supported[index])]
                rows.append(dict(zip(columns, (*change, *values, events, *map(verdict_name, verdicts), note))))
        return rows

    @property
    def selection_note(self) -> str:
        return tr(
            "Changes listed for the whole area: {listed}. Left out as too rare: {left_out} (fewer than {least} cells "
            "show them, there or in the model's training data)."
        ).format(listed=len(self.regions[0].interventions), left_out=self.regions[0].left_out, least=self.least_events)

    @property
    def collinearity_warning(self) -> str:
        names = self.model.legend.names
        tied = [names[entry.land_class] for entry in self.collinearity if entry.inflation > HIGH_INFLATION]
        text = tr(
            "Collinearity: these classes vary together so closely that their separate effects are uncertain: "
            "{classes}. Rely only on changes among them that occur as such."
        )
        return text.format(classes=", ".join(tied)) if tied else ""

    @property
    def warnings(self) -> list[str]:
        found = [self.collinearity_warning] if self.collinearity_warning else []
        if empty := [region.name for region in self.regions if not region.interventions]:
            text = tr("No change is frequent enough to list in: {regions}. Use larger regions, or lower LEAST_EVENTS.")
            found.append(text.format(regions=", ".join(empty[:20]) + ("…" if len(empty) > 20 else "")))
        if len(self.regions) > 1 and self.model.method != LOCAL_EFFECTS:
            message = tr(
                "This method learns one response for the whole area, so the table cannot show that a change acts "
                "differently in different regions. Train with Local effects for that."
            )
            found.append(message)
        marginal = self.regions[0].marginal
        if beyond := np.count_nonzero(marginal.always_supported < 0.5):
            text = tr(
                "{count} of the {listed} changes are extrapolated in most cells: the data has not shown that much of "
                "them, or not there. The column “supported” says which."
            )
            found.append(text.format(count=beyond, listed=len(marginal.supported)))
        return found


def tabulate_effects(
    model: Model,
    cover: PathLike,
    percent: float | None = None,
    regions: Mapping[str, Scenario] | None = None,
    least_events: int = FREQUENT_EVENTS,
    progress: Progress = SILENT,
) -> EffectsTable:
    """`percent` of a cell is converted; without it, each change gets an amount that is typical of it."""
    if percent is not None and not 0 < percent <= 100:
        raise UserError(tr("PERCENT must be above 0 and at most 100. Leave it empty for each change's usual amount."))
    regions = regions or {}
    if len(regions) > MOST_REGIONS:
        message = tr("There are more than {limit:,} regions. Choose a REGION_FIELD that groups them.")
        raise UserError(message.format(limit=MOST_REGIONS))
    layer = open_cover(cover)
    merging = merging_matrix(layer.legend, model.legend, progress)
    require_overlap(layer.grid, model.grid, "COVER", "MODEL")
    whole = find_occurrence(model, layer, merging, None, progress.part(0, 0.1))
    if not whole.count:
        message = tr(
            "COVER has no land in the model's classes within the model's area. Choose a layer of the same place, "
            "with these classes and codes: {known}."
        )
        raise UserError(message.format(known=model.legend.listing()))
    share = 0.5 if regions else 1
    tables = [_region(model, tr("Whole area"), whole, percent, least_events, TRIES, progress.part(0.1, share))]
    tries = int(TRIES / max(len(regions), 1) ** 0.5)
    for index, (name, polygons) in enumerate(regions.items()):
        step = progress.part(share, 1).step(index, len(regions))
        found = find_occurrence(model, layer, merging, polygons, step.part(0, 0.3))
        tables.append(_region(model, name, found, percent, least_events, tries, step.part(0.3, 1)))
    if regions and not any(table.cells for table in tables[1:]):
        message = tr(
            "No polygon of REGIONS holds the centre of a cell with land cover. COVER covers {extent}. "
            "Choose regions in that area, and check their CRS."
        )
        raise UserError(message.format(extent=layer.grid.extent_text))
    return EffectsTable(model, tables, least_events, whole.cells, collinearity(whole.features))


def _region(
    model: Model, name: str, found: Occurrence, percent: float | None, least_events: int, tries: int, progress: Progress
) -> RegionEffects:
    interventions = frequent_changes(model, found.events, least_events, percent) if len(found.features) else []
    each = int(np.clip(tries // max(len(interventions), 1), 40, 400))
    marginal = average_marginal_effects(model, found.cells, interventions, each, progress)
    events = np.array([found.events[entry.old, entry.new] for entry in interventions], int)
    left_out = int(np.count_nonzero(found.events)) - len(interventions)
    return RegionEffects(name, found.count, interventions, events, marginal, left_out)
