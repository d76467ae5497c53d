"""What each polygon and each conversion does, summed over all the cells where it lands, and its verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..algebra import one_thread_for_algebra
from ..cover.legend import Legend
from ..executor import THREADS
from ..geometry.edges import inside
from ..models.model import SITE_LOADS, Model, split_site_loads
from ..models.response import CellEffects, half_width
from ..models.verdicts import Verdict, by_width, judge
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from .columns import Row, column_names
from .notes import NOTICEABLE, polygon_notes
from .overlay import Overlay
from .regions import Region, entries_of, find_regions, regrouped
from .weights import Counts, Weights, too_unknown

MOST_CONVERSIONS = 30  # that any table lists


class Sums(NamedTuple):
    """Estimates (component, polygon) with site loads, for some polygons: one for each period."""

    polygons: np.ndarray
    estimates: list[np.ndarray]


class Ledger:
    """Adds up sums from separate regions. Components are the same everywhere, so their errors stay joint."""

    def __init__(self, periods: int, polygons: int) -> None:
        self.estimates = [np.zeros((1, polygons)) for _ in range(periods)]
        self.site_loads = np.zeros((periods, SITE_LOADS, polygons))

    def add(self, sums: Sums) -> None:
        for period, (estimate, loads) in enumerate(map(split_site_loads, sums.estimates)):
            self.site_loads[period][:, sums.polygons] += loads
            missing = len(estimate) - len(self.estimates[period])
            if missing > 0:
                self.estimates[period] = np.pad(self.estimates[period], [(0, missing), (0, 0)])
            self.estimates[period][: len(estimate), sums.polygons] += estimate

    def together(self, chosen: np.ndarray | slice = slice(None)) -> Ledger:
        """Of one polygon, which is all those `chosen`."""
        total = Ledger(len(self.estimates), 1)
        total.estimates = [estimate[:, chosen].sum(1, keepdims=True) for estimate in self.estimates]
        total.site_loads = self.site_loads[..., chosen].sum(-1, keepdims=True)
        return total

    def grouped(self, weights: sparse.spmatrix) -> Ledger:
        """Of groups that are sums of its polygons, with these `weights` (group, polygon)."""
        sums = Ledger(len(self.estimates), weights.shape[0])
        sums.estimates = [(weights @ estimate.T).T for estimate in self.estimates]
        sums.site_loads = np.array([(weights @ loads.T).T for loads in self.site_loads])
        return sums

    def of_sites(self, model: Model, km2: np.ndarray | float) -> list[np.ndarray]:
        """For each period, the estimate of what each polygon itself will do, which converts so many `km2`."""
        return [
            np.vstack([estimate, model.site_errors(loads, km2, period)])
            for period, (estimate, loads) in enumerate(zip(self.estimates, self.site_loads))
        ]


def measures(weighted: bool) -> list[str]:
    """What `Attribution.totals` gives."""
    return ["total", "weighted", "unknown"] if weighted else ["total"]


def added_up(regions: Iterable[list[Sums]], owners: Mapping[str, int], periods: int) -> dict[str, Ledger]:
    """A ledger for each of the measures that regions have sums of, with its number of `owners`.

    Weighted sums that lack too many counts are NaN.
    """
    ledgers = {name: Ledger(periods, count) for name, count in owners.items()}
    for sums in regions:
        for ledger, each in zip(ledgers.values(), sums):
            ledger.add(each)
    if "unknown" in ledgers:
        lacking = np.any([too_unknown(sums) for sums in ledgers.pop("unknown").estimates], axis=0)
        for estimate in ledgers["weighted"].estimates:
            estimate[0, lacking] = np.nan
    return ledgers


def lacks_weights(ledgers: Mapping[str, Ledger]) -> np.ndarray:
    """For each polygon, whether `added_up` took its weighted sums away."""
    return np.isnan(ledgers.get("weighted", ledgers["total"]).estimates[0][0])


def summing(
    groups: np.ndarray, entries: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The distinct groups, and the matrix that sums weighted `entries` of an axis of `size` into them."""
    distinct, group = np.unique(groups, return_inverse=True)
    return distinct, sparse.csr_matrix((weights, (group, entries)), (len(distinct), size))


@one_thread_for_algebra()
def owner_totals(
    overlay: Overlay, owner: np.ndarray, count: int, weights: Weights | None, progress: Progress
) -> dict[str, Ledger]:
    """The total of each of the first `count` owners and, with weights, its weighted total. `owner` is by conversion."""
    model, wanted = overlay.model, overlay.change.per_cell(owner < count) > 0

    def totals(_: None, region: Region) -> list[Sums]:
        attribution = Attribution(overlay, region.cells[wanted[region.cells]], region.window, owner)
        counts, by_period = weights.around(region.window, model.reach) if weights else None, []
        for period in progress.unreported.each(range(len(model.periods))):
            effects = model.cell_effects(attribution.joint, period, site_loads=True) if len(attribution.joint) else None
            by_period.append(attribution.totals(effects, period, counts))
        kept = attribution.owners < count
        return [Sums(attribution.owners[kept], [each[:, kept] for each in estimates]) for estimates in zip(*by_period)]

    found = THREADS.map(totals, find_regions(overlay.change, 0, model.grid.whole), progress)
    return added_up(found, dict.fromkeys(measures(bool(weights)), count), len(model.periods))


class Attribution:
    """Shares out the totals of the cells in `window` among the owners of their conversions.

    Where owners share a cell, each gets what it would do alone. What they do only together goes by area.
    """

    def __init__(self, overlay: Overlay, cells: np.ndarray, window: Window, owner: np.ndarray) -> None:
        """`cells` are the overlay's cells in `window`, and perhaps more. `owner` has one for each conversion."""
        conversions = entries_of(overlay.change.conversions.cell, cells)[0]
        conversions = conversions[overlay.known[conversions]]
        self.joint = joint = regrouped(overlay.change, conversions)
        counted = inside(joint.rows, joint.columns, window)[joint.conversions.cell]
        cell, amount = joint.conversions.cell[counted], joint.conversions.amount[counted]
        conversions = conversions[counted]
        owner, self._model, self._land = owner[conversions], overlay.model, np.zeros(len(joint))
        self._land[cell] = overlay.land[overlay.change.conversions.cell[conversions]]
        part = amount / np.maximum(np.bincount(cell, amount), 1e-300)[cell]
        self.owners, self._by_area = summing(owner, cell, part, len(joint))

        _, first, piece = np.unique(cell * (owner.max(initial=0) + 1) + owner, return_index=True, return_inverse=True)
        shared = np.bincount(cell[first])[cell[first]] > 1
        self._alone = regrouped(overlay.change, conversions[shared[piece]], piece[shared[piece]])
        first = first[shared]
        ones, entries, self._alone_land = np.ones(len(first)), np.arange(len(first)), self._land[cell[first]]
        self._in_cell = sparse.csr_matrix((ones, (cell[first], entries)), (len(joint), len(first)))
        place = np.searchsorted(self.owners, owner[first])
        self._own = sparse.csr_matrix((ones, (place, entries)), (len(self.owners), len(first)))

    def totals(self, effects: CellEffects | None, period: int, counts: Counts | None) -> list[np.ndarray]:
        """Estimates (component, owner) in °C·km² and in °C times any `counts`, and then their `unknown_effect`.

        `effects` are those of `joint`, with site loads, or None if that is empty.
        """
        if effects is None:
            return [np.zeros((1, 0)) for _ in measures(counts is not None)]
        model, parts = self._model, [(effects, self.joint, self._land)]
        if len(self._alone):
            parts.append((model.cell_effects(self._alone, period, site_loads=True), self._alone, self._alone_land))
        sums = [self._shared_out(*(model.summed(each, change, period) * land for each, change, land in parts))]
        if counts:
            weighted = (counts.weighted(model, each, change, period, land) for each, change, land in parts)
            sums.append(self._shared_out(*weighted))
            unknown = self._shared_out(counts.unknown_effect(model, effects, self.joint, period))
            sums.append(np.pad(unknown, [(0, SITE_LOADS), (0, 0)]))
        return sums

    def _shared_out(self, joint: np.ndarray, alone: np.ndarray | None = None) -> np.ndarray:
        """(component, owner) from the totals of each cell and, in shared cells, of each owner alone."""
        if alone is None:
            return (self._by_area @ joint.T).T
        return (self._own @ alone.T + self._by_area @ (joint.T - self._in_cell @ alone.T)).T


def with_interval(estimate: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The value, and the two ends of its interval; NaN where it is not `given`."""
    value, width = estimate[0], half_width(estimate)
    return np.where(given, [value, value - width, value + width], np.nan)


def measure_columns(
    model: Model, measure: str, ledger: Ledger, km2: np.ndarray, given: np.ndarray, divisor: np.ndarray | float = 1
) -> dict[str, np.ndarray]:
    """A measure with its interval and its range, for owners that convert `km2`. `given` is (period, owner)."""
    columns: dict[str, np.ndarray] = {}
    for period, expected, own, has in zip(model.periods, ledger.estimates, ledger.of_sites(model, km2), given):
        numbers = *with_interval(expected / divisor, has), *with_interval(own / divisor, has & bool(model.sites))[1:]
        columns.update(zip(column_names(measure, period), numbers))
    return columns


def as_rows(columns: Mapping[str, Sequence[Any] | np.ndarray], progress: Progress = SILENT) -> list[Row]:
    """Plain Python values, with None for NaN."""
    lists = [
        np.where(values != values, np.array(None), values).tolist() if isinstance(values, np.ndarray) else values
        for values in progress.unreported.each(columns.values())
    ]
    return [dict(zip(columns, row)) for _, row in zip(progress.each(lists[0]), zip(*lists))]


def column_types(rows: Sequence[Row]) -> dict[str, type]:
    """str, int or float for each column. A column that is all None is a measure."""
    return {name: next((type(row[name]) for row in rows if row[name] is not None), float) for name in rows[0]}


def _faces_of(overlay: Overlay, whole: bool) -> sparse.csr_matrix:
    return sparse.csr_matrix(np.ones((1, len(overlay.faces)))) if whole else overlay.faces.members


def mean_effects(overlay: Overlay, by_face: Ledger, faces: sparse.csr_matrix) -> tuple[Ledger, np.ndarray, np.ndarray]:
    """The mean over each group of `faces` (group, face), the size of its site, and whether it has land to average.

    A mean comes from whole cells. So its site is all the km² that are converted in the group's cells, by any polygon:
    a plan of a thousand plots is one large site, and not a thousand small ones that err independently.
    """
    judged, pieces = overlay.judged_faces, overlay.pieces
    area = faces @ (overlay.face_areas * judged)
    weights = sparse.diags(1 / np.maximum(area, 1e-300)) @ faces @ sparse.diags(judged.astype(float))
    cells = sparse.csr_matrix((np.ones(len(pieces.cell)), (pieces.face, pieces.cell)), (len(judged), len(overlay.land)))
    km2 = (faces @ cells).sign() @ overlay.converted_in_cells
    return by_face.grouped(weights), km2, area > 0


def area_columns(overlay: Overlay, whole: bool = False) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The areas of each polygon or of the `whole` plan, and (period, polygon) where an effect can be given."""
    owner, count = (np.zeros_like(overlay.owner), 1) if whole else (overlay.owner, overlay.polygon_count)
    area = _faces_of(overlay, whole) @ overlay.face_areas
    converted, unsupported, *supported = (
        np.bincount(owner, overlay.converted * kind, count).astype(float)
        for kind in (overlay.known, ~overlay.known, overlay.always_supported, *overlay.supported)
    )
    given = (area > 0) & ((converted > 0) | (unsupported == 0))
    parts = np.where(converted > 0, np.array(supported) / np.maximum(converted, 1e-300), given)
    names = ["supported", *(f"supported_{period}" for period in overlay.model.periods)]
    columns = {"area_km2": area, "converted_km2": converted, "unsupported_km2": unsupported, **dict(zip(names, parts))}
    return columns, given & overlay.has_number(owner, count)


def owner_verdicts(overlay: Overlay, owner: np.ndarray, totals: Ledger, km2: np.ndarray | None = None) -> np.ndarray:
    """(owner, period): the `Verdict` on the totals of each conversion's `owner`. Nothing converted is dependable.

    `totals` may hold only the first owners. `km2` are the sizes of their sites, if those are not what they convert.
    """
    wanted = totals.estimates[0].shape[1]
    count, owner = wanted + 1, np.minimum(owner, wanted)
    model, asked = overlay.model, np.bincount(owner, overlay.converted, count)
    counted = overlay.km2_of(overlay.known, owner, count)
    supported, untraced = (
        np.array([overlay.km2_of(kind, owner, count) for kind in kinds]).T / asked.clip(1e-300)[:, None]
        for kinds in (overlay.supported, overlay.untraced)
    )
    effect, *widths = with_widths(model, totals, counted[:-1] if km2 is None else km2)
    effect = np.where((overlay.has_number(owner, count) & (counted > 0)).T[:-1], effect, np.nan)
    verdicts = judge(model.diagnostics, by_width(effect, *widths), supported[:-1], untraced[:-1])
    return np.where(asked[:-1, None] > 0, verdicts, Verdict.DEPENDABLE)


def with_widths(model: Model, ledger: Ledger, km2: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each (owner, period): the value, and half of its interval and of its range."""
    widths = ([half_width(each) for each in kind] for kind in (ledger.estimates, ledger.of_sites(model, km2)))
    return tuple(np.transpose(each) for each in ([estimate[0] for estimate in ledger.estimates], *widths))


def polygon_verdicts(overlay: Overlay, sums: Mapping[str, Ledger]) -> np.ndarray:
    """(polygon, period). Readers quote a polygon's mean as well as its total, so both must be firm to be dependable."""
    verdicts, km2 = owner_verdicts(overlay, overlay.owner, sums["total"]), overlay.per_polygon(overlay.converted)
    means, site_km2, _ = mean_effects(overlay, sums["dt"], overlay.faces.members)
    of_mean = np.maximum(by_width(*with_widths(overlay.model, means, site_km2)), Verdict.ROUGH)
    return np.where(km2[:, None] > 0, np.minimum(verdicts, of_mean), verdicts)


def summary_rows(
    overlay: Overlay, sums: Mapping[str, Ledger], whole: bool = False, progress: Progress = SILENT
) -> list[Row]:
    """A row for each polygon, or one without a note for the `whole` plan.

    `sums` are by measure. That of "dt" is the whole overlay's effect summed over each face's km².
    """
    areas, given = area_columns(overlay, whole)
    supported = {name: areas.pop(name) for name in list(areas) if name.startswith("supported")}
    columns: dict[str, Any] = dict(areas)
    for measure, ledger in progress.unreported.each(sums.items()):
        if measure == "dt":
            means, km2, has_land = mean_effects(overlay, ledger, _faces_of(overlay, whole))
            columns |= measure_columns(overlay.model, measure, means, km2, given & has_land)
        else:
            ledger = ledger.together() if whole else ledger
            columns |= measure_columns(overlay.model, measure, ledger, areas["converted_km2"], given)
    notes = [""]
    if not whole:
        before, after = overlay.amounts.shares
        supported |= {"share_before": before, "share_after": after, "lacking_km2": overlay.amounts.lacking}
        notes = polygon_notes(overlay, lacks_weights(sums), polygon_verdicts(overlay, sums), progress.part(0, 0.5))
    return as_rows({**columns, **supported, "note": notes}, progress.part(0.5, 1))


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
    effects = np.array([with_interval(estimate / listed, given) for estimate, given in periods])
    found = chain(zip(np.moveaxis(effects, -1, 0), verdicts), repeat((np.zeros((0, 3)), np.zeros(0, int))))
    return [
        ConversionResult(pair // classes, pair % classes, area, effect, verdict)
        for pair, area, (effect, verdict) in zip(pairs.tolist(), areas, found)
    ]


def undependable(results: list[ConversionResult], period: int) -> list[ConversionResult]:
    """Those that keep a plan from being dependable in the period. Slivers of other classes do not."""
    least = NOTICEABLE * sum(result.area for result in results)
    return [result for result in results if result.area >= least and result.verdicts[period] < Verdict.DEPENDABLE]
