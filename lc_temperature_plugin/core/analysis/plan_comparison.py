"""Alternative plans, ranked, and whether their differences are more than their uncertainty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..cover.legend import name_key
from ..cover.maps import CoverMap
from ..errors import UserError
from ..models.model import Model, split_extrapolation_error
from ..models.response import INTERVAL_WIDTH
from ..progress import SILENT, Progress
from ..scenarios.columns import Row, with_range
from ..scenarios.ground import Ground, means_over, site_ground
from ..scenarios.instructions import instructions_of
from ..scenarios.notes import NOTICEABLE, listed, no_weights_text, overlay_warnings
from ..scenarios.overlay import Overlay, overlay_scenario, require_on_map
from ..scenarios.polygons import NO_CHANGE, Polygon, Scenario, is_blank, period_index, value_text
from ..scenarios.summary import Ledger, area_columns, as_rows, lacks_weights, measure_columns, owner_totals
from ..scenarios.weights import WeightSource, open_weights
from ..text import degrees, tr

MAX_PLANS = 2000
MOST_PAIRED = 20  # plans, of the coolest, whose differences from each other are listed
SAME_SITE = 0.5  # of the ground: plans that each cover so much are variants for one site, and not different sites
DIFFERENCE_COLUMNS = {"plan": str, "against": str, "period": str} | dict.fromkeys(
    ("dt", "site_lower", "site_upper"), float
)
# Parts of a plan that lie off the map.
MOST_MISSING = 0.5  # with more, its numbers are not those of the plan
LITTLE_MISSING = 0.1  # as along a roughly drawn coast: it keeps its rank, and ties with the plans that it might pass


@dataclass(frozen=True)
class PlanComparison:
    rows: list[Row]  # one for each plan, the coolest first
    period: str  # the one that is ranked
    measures: tuple[str, ...]  # "total", "per_km2" and, with weights, "weighted"
    conclusion: str
    clear: bool  # whether the first plan can be told from all the others
    overlays: dict[str, Overlay]  # by name
    differences: list[Row]  # of the mean over the ground: each plan's from the status quo, and from those ranked above
    same_site: bool  # the plans are variants for one site
    headline: str  # what `conclusion` begins with


@one_thread_for_algebra()
def compare_scenarios(
    model: Model,
    baseline: CoverMap,
    scenario: Scenario,
    groups: Sequence[object],
    period: str = "",
    weights: WeightSource | None = None,
    progress: Progress = SILENT,
) -> PlanComparison:
    """`groups` names each polygon's plan. Plans are worked out apart, so they may overlap."""
    ranked = period_index(model.periods, period)
    counts = open_weights(weights, model.grid, baseline) if weights else None
    alternatives = _grouped(scenario.polygons, groups)
    instructions_of(scenario, model.legend)  # refuses all plans' unknown values at once
    ground = _common_ground(model, baseline, scenario, progress.part(0, 0.2))
    names, overlays, sums, means = list(alternatives), [], [], []
    for done, polygons in enumerate(alternatives.values()):
        step = progress.part(0.2, 1).step(done, len(names))
        overlays.append(overlay_scenario(model, baseline, replace(scenario, polygons=polygons), step.part(0, 0.5)))
        sums.append(owner_totals(overlays[-1], np.zeros_like(overlays[-1].owner), 1, counts, step.part(0.5, 1)))
        means.append(means_over(overlays[-1], ground, range(len(model.periods)), progress))
    require_on_map(overlays, baseline, scenario)
    comparison = _compare(names, overlays, sums, _side_by_side(means), float(ground.km2.sum()), ranked)
    for warning in model.diagnostics.warnings:
        progress.warn(warning)
    for name, overlay, own in zip(names, overlays, sums):
        for warning in _warnings(overlay, own):
            progress.warn(f"{name}: {warning}")
    progress.info(comparison.conclusion)
    return comparison


def _common_ground(model: Model, baseline: CoverMap, scenario: Scenario, progress: Progress) -> Ground:
    """The land under any plan."""
    outlines = [Polygon(each.label, each.wkb, NO_CHANGE) for each in scenario.polygons]
    return site_ground(overlay_scenario(model, baseline, replace(scenario, polygons=outlines), progress))


def _grouped(polygons: Sequence[Polygon], groups: Sequence[object]) -> dict[str, list[Polygon]]:
    """Polygons by their plan's name, whose letter case and spacing do not count."""
    names: dict[str, str] = {}
    grouped: dict[str, list[Polygon]] = {}
    for polygon, group in zip(polygons, groups):
        if is_blank(group) and not polygon.wkb:
            continue
        if is_blank(group):
            message = tr("{feature}: It belongs to no plan. Fill in its GROUP_FIELD, or leave the feature out.")
            raise UserError(message.format(feature=polygon.label))
        name = value_text(group)
        grouped.setdefault(names.setdefault(name_key(name), name), []).append(polygon)
    if len(grouped) > MAX_PLANS:
        message = tr("GROUP_FIELD names more than {limit:,} plans. To rank single polygons, sort a scenario's summary.")
        raise UserError(message.format(limit=MAX_PLANS))
    return grouped


def _side_by_side(ledgers: Sequence[Ledger]) -> Ledger:
    """One ledger from each plan's own. A plan that changes nothing has no error components."""
    joined = Ledger(len(ledgers[0].estimates), len(ledgers))
    for period, estimates in enumerate(zip(*(ledger.estimates for ledger in ledgers))):
        size = max(2, *map(len, estimates))
        joined.estimates[period] = np.hstack([np.pad(each, [(0, size - len(each)), (0, 0)]) for each in estimates])
    joined.site_loads = np.concatenate([ledger.site_loads for ledger in ledgers], -1)
    return joined


def _warnings(overlay: Overlay, sums: dict[str, Ledger]) -> list[str]:
    return overlay_warnings(overlay) + ([no_weights_text()] if lacks_weights(sums).any() else [])


def _compare(
    names: list[str],
    overlays: list[Overlay],
    sums: list[dict[str, Ledger]],
    means: Ledger,
    ground_km2: float,
    ranked: int,
) -> PlanComparison:
    model, missing = overlays[0].model, np.array([overlay.missing for overlay in overlays])
    each, given_each = zip(*(area_columns(overlay, whole=True) for overlay in overlays))
    areas = {name: np.concatenate([columns[name] for columns in each]) for name in each[0]}
    has_number, converted = np.hstack(given_each), areas["converted_km2"]
    given = has_number[ranked] & (missing <= MOST_MISSING)
    ones = np.ones(len(overlays))
    totals = {measure: _side_by_side([own[measure] for own in sums]) for measure in sums[0]}
    # Each measure's sums and their divisor, the plans that have a value, and the part of each value that is missing.
    measured = {
        "total": (totals["total"], ones, given, missing),
        "per_km2": (totals["total"], np.where(converted > 0, converted, 1), given & (converted > 0), 0 * missing),
    }
    if "weighted" in totals:
        uncovered = np.concatenate([*map(lacks_weights, sums)])
        measured["weighted"] = (totals["weighted"], ones, given & ~uncovered, missing)
    ranks: dict[str, Any] = {}
    values: dict[str, Any] = {}
    notes = [[model.diagnostics.veto] if model.diagnostics.veto else [] for _ in overlays]
    ties, likeness, incomplete = {}, Likeness.of(overlays), missing > MOST_MISSING
    for measure, (ledger, divisor, has_value, lacking) in measured.items():
        estimate = ledger.estimates[ranked]
        site_errors = model.site_errors(ledger.site_loads[ranked], converted, ranked)
        within = within_errors(estimate / divisor, site_errors / divisor, likeness)
        has_rank, tied = rankable(estimate[0] / divisor, has_value, lacking, within)
        incomplete |= has_value & ~has_rank
        # A plan without evidence in the ranked period keeps its numbers for the others.
        unranked = ~has_number[ranked] & (missing <= NOTICEABLE) & (converted > 0)
        values |= measure_columns(model, measure, ledger, converted, has_number & (has_rank | unranked), divisor)
        order = np.argsort(np.where(has_rank, estimate[0] / divisor, np.inf), kind="stable")
        places = [place + 1 if has else None for place, has in zip(np.argsort(order).tolist(), has_rank)]
        ranks["rank" if measure == "total" else f"rank_{measure}"] = places
        ties[measure] = [[names[other] for other in order[others[order]]] for others in tied]
        for note, others in zip(notes, ties[measure]):
            note += [_tie_text(measure).format(plans=listed(others))] if others else []
    # Land off the map is no part of the ground, so a plan that lacks some is compared only where it is ranked.
    compared = has_number & np.where(
        has_number[ranked], [rank is not None for rank in ranks["rank"]], missing <= NOTICEABLE
    )
    on_ground = measure_columns(model, "dt", means, converted, compared)
    site_errors = model.site_errors(means.site_loads[ranked], converted, ranked)
    coolest = sorted(np.flatnonzero(compared[ranked]).tolist(), key=ranks["rank"].__getitem__)
    apart = means.estimates[ranked][0][:, None] - means.estimates[ranked][0]
    widths = difference_widths(means.estimates[ranked], site_errors, likeness)
    ends = np.where(compared[ranked][:, None], [apart, apart - widths, apart + widths], np.nan)
    on_ground |= zip(("vs_first", "vs_first_site_lower", "vs_first_site_upper"), ends[..., (coolest or [0])[0]])
    advice = tr(
        "Too much of it is off the map for every rank to be given. Use a BASELINE and a MODEL that cover it, or cut "
        "it to the mapped land."
    )
    for index in np.flatnonzero(incomplete):
        notes[index].append(advice)
    off_map = [names[index] for index in np.flatnonzero(incomplete) if ranks["rank"][index] is None]
    columns = {
        "plan": names,
        **ranks,
        "tied_with": [listed(others) for others in ties["total"]],
        "ground_km2": ground_km2 * ones,
        **on_ground,
        **areas,
        "missing": missing.round(6),
        **values,
        "note": [" ".join(note + _warnings(overlay, own)) for note, overlay, own in zip(notes, overlays, sums)],
    }
    rows = sorted(as_rows(columns), key=lambda row: row["rank"] or len(overlays) + 1)
    period = model.periods[ranked]
    differences: list[tuple[Any, ...]] = [
        (row["plan"], tr("Status quo"), *with_range(row, "dt", period)) for row in rows if row["rank"]
    ]
    for place, plan in enumerate(coolest[:MOST_PAIRED]):
        differences += [(names[plan], names[other], *ends[:, plan, other].tolist()) for other in coolest[:place]]
    pairs = [dict(zip(DIFFERENCE_COLUMNS, (*each[:2], period, *each[2:]))) for each in differences]
    same_site = bool(coolest) and bool((areas["area_km2"][coolest] >= SAME_SITE * ground_km2).all())
    headline, clear = _conclusion(rows, period)
    conclusion = headline
    if same_site and coolest[1:]:
        conclusion += " " + _in_degrees(pairs[0], pairs[len(coolest)], ground_km2, model)
    if sum(map(bool, ranks.get("rank_weighted", ()))) > 1:
        first = ranks["rank_weighted"].index(1)
        conclusion += " " + _weighted_conclusion(names[first], ties["weighted"][first], [*compress(names, uncovered)])
    if off_map:
        message = tr("These plans lie too far off the map to be ranked, and might do better: {plans}.")
        conclusion += " " + message.format(plans=listed(off_map))
    by_name, clear = dict(zip(names, overlays)), clear and not off_map
    return PlanComparison(rows, period, tuple(measured), conclusion, clear, by_name, pairs, same_site, headline)


def _in_degrees(first: Row, second: Row, ground_km2: float, model: Model) -> str:
    """From the first plan's difference from the status quo, and the second's from the first."""
    form = tr("{value} °C ({kind}: {lower} to {upper} °C)")
    own, other = (
        form.format(value=degrees(value), kind=model.range_name, lower=degrees(lower), upper=degrees(upper))
        for value, lower, upper in np.array([list(row.values())[3:] for row in (first, second)], float)
    )
    message = tr("It changes the site ({area}) by {own} from the status quo, and “{plan}” differs from it by {other}.")
    return message.format(area=area_text(ground_km2), own=own, plan=second["plan"], other=other)


def _tie_text(measure: str) -> str:
    return {
        "total": tr("Its total effect cannot be told apart from that of: {plans}."),
        "per_km2": tr("Its effect per km² cannot be told apart from that of: {plans}."),
        "weighted": tr("Its weighted effect cannot be told apart from that of: {plans}."),
    }[measure]


def _weighted_conclusion(plan: str, tied: Sequence[str], uncovered: Sequence[str]) -> str:
    if tied:
        message = tr("For people, or other weights, “{plan}” does best, but it cannot be told apart from: {others}.")
    else:
        message = tr("For people, or other weights, “{plan}” does best.")
    if uncovered:
        message += " " + tr("The weights do not cover these plans, which might do better: {plans}.")
    return message.format(plan=plan, others=listed(tied), plans=listed(uncovered))


def _conclusion(rows: Sequence[Row], period: str) -> tuple[str, bool]:
    first = rows[0]
    if len(rows) < 2 or rows[1]["rank"] is None:
        return tr("Fewer than two plans have a result, so there is nothing to rank."), False
    if first["tied_with"]:
        message = tr("“{plan}” comes out coolest in {period}, but it cannot be told apart from: {others}.")
    elif first[f"total_{period}"] < 0:
        message = tr("“{plan}” cools most in {period}, by more than the uncertainty of the comparison.")
    else:
        message = tr("“{plan}” warms least in {period}, by more than the uncertainty of the comparison.")
    return message.format(plan=first["plan"], period=period, others=first["tied_with"]), not first["tied_with"]


def _correlations(overlays: Sequence[Overlay], keys: Sequence[np.ndarray]) -> np.ndarray:
    """(plan, plan): the cosine between the areas that plans convert, added up by each conversion's key."""
    _, column = np.unique(np.concatenate(keys), return_inverse=True)
    plan = np.repeat(np.arange(len(keys)), [len(each) for each in keys])
    km2 = np.concatenate([overlay.converted * overlay.known for overlay in overlays])
    areas = sparse.csr_matrix((km2, (plan, column)), (len(keys), column.max(initial=0) + 1))
    products = (areas @ areas.T).toarray()
    lengths = np.sqrt(products.diagonal()).clip(1e-150)
    return products / lengths / lengths[:, None]


class Likeness(NamedTuple):
    """(plan, plan), from 0 to 1: how far they make the same conversions, and how far they do so in the same cells."""

    in_kind: np.ndarray
    in_place: np.ndarray

    @classmethod
    def of(cls, overlays: Sequence[Overlay]) -> Likeness:
        classes, width = len(overlays[0].model.legend), overlays[0].model.grid.width
        kinds, places = [], []
        for change in (overlay.change for overlay in overlays):
            cell, old, new, _ = change.conversions
            kinds.append(old.astype("i8") * classes + new)
            places.append((change.rows.astype("i8") * width + change.columns)[cell] * classes**2 + kinds[-1])
        return cls(_correlations(overlays, kinds), _correlations(overlays, places))


def difference_widths(estimate: np.ndarray, site_errors: np.ndarray, likeness: Likeness) -> np.ndarray:
    """(plan, plan): half the 95% range of the difference. The arguments are (component, plan).

    Errors that plans share cancel. Those of the fit are shared by all, and the others as far as the plans are alike.
    """
    (fitted, extrapolation), (own, by_kind) = split_extrapolation_error(estimate), site_errors
    covariance = fitted[1:].T @ fitted[1:] + np.outer(own, own) * likeness.in_place
    covariance += (np.outer(extrapolation, extrapolation) + np.outer(by_kind, by_kind)) * likeness.in_kind
    variance = (covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance).clip(0)
    return INTERVAL_WIDTH * np.sqrt(variance)


def within_errors(estimate: np.ndarray, site_errors: np.ndarray, likeness: Likeness) -> np.ndarray:
    """(plan, plan): whether the 95% range of the difference holds zero."""
    rounding = 1e-5 * np.maximum.outer(np.abs(estimate[0]), np.abs(estimate[0]))
    return ~(np.abs(estimate[0] - estimate[0, :, None]) > difference_widths(estimate, site_errors, likeness) + rounding)


def within_missing(totals: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """(plan, other): whether the plan might pass the other, if its `missing` part did as much as the rest."""
    completed = np.where(missing > NOTICEABLE, totals / (1 - np.minimum(missing, MOST_MISSING)), totals)
    own, complete = totals[:, None], completed[:, None]
    return ((own > totals) & (complete < totals)) | ((own < totals) & (complete > totals))


def rankable(
    values: np.ndarray, given: np.ndarray, missing: np.ndarray, within: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which plans get a rank, and (plan, plan) which of those tie.

    `missing` is the part that each value lacks, and `within` comes from `within_errors`.
    """
    passes = within_missing(values, missing)
    ranked = given & ~((missing > LITTLE_MISSING) & (passes & given).any(1))
    tied = (within | passes | passes.T) & ranked & ranked[:, None]
    np.fill_diagonal(tied, False)
    return ranked, tied
