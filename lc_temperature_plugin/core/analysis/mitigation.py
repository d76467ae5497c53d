"""How much of one more measure brings a scenario's site to a target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Callable, NamedTuple

import numpy as np
from scipy.special import ndtr

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..cover.legend import name_key
from ..cover.maps import CoverMap
from ..errors import UserError
from ..geometry.edges import index_groups
from ..geometry.intersections import union
from ..geometry.multipolygons import polygons_in
from ..geometry.shapes import in_crs, valid_shapes
from ..models.model import Model
from ..models.response import INTERVAL_WIDTH, half_width
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors
from ..scenarios.answer import projects_of
from ..scenarios.ground import Ground, means_over, site_ground
from ..scenarios.instructions import kinds_of
from ..scenarios.notes import NOTICEABLE, listed, overlay_warnings
from ..scenarios.overlay import Overlay, common_window, lay_out, overlay_scenario, require_on_map
from ..scenarios.polygons import DRY_LAND, MEASURES, Polygon, Scenario
from ..scenarios.regions import LEAST_SUPPORTED
from ..scenarios.summary import area_columns
from ..text import degrees, tr

STEPS = 1000  # from none of the measure to all of it: answers are in tenths of a percent
STRIDE = 100  # steps between the points of the curve
MOST_APART = 50  # projects: more are one programme, such as street trees, whose mean is what counts
SHOWN = 0.005  # °C: a smaller excess over the target is lost in rounding
_UNUSUAL_PERCENT = 100 / np.pi  # lays the measure out as unlike every polygon of the scenario


class Request(NamedTuple):
    add_class: str
    take_class: str = ""  # empty: dry land
    where: Scenario | None = None  # None: the scenario's own polygons
    target: float = 0.0  # °C
    period: int = 0


class Trial(NamedTuple):
    """The site's mean in °C, with its range, when the measure converts this percent of its land."""

    percent: float
    converted_km2: float  # by the measure
    dt: float
    site_lower: float
    site_upper: float

    def chance(self, target: float) -> float:
        """That the site ends at or below it."""
        return float(ndtr(INTERVAL_WIDTH * (target - self.dt) / max(self.site_upper - self.dt, 1e-9)))


@dataclass(frozen=True)
class Mitigation:
    request: Request
    curve: list[Trial]  # from 0 to 100%
    needed: Trial | None  # the least at which the expected mean is at most the target; None: there is none
    likely: Trial | None  # the least at which all of its range is
    chosen: Trial  # `needed` or, without it, the coolest
    measures: list[Polygon]  # at that percent, in the scenario's CRS: one for WHERE, or one for each project
    overlay: Overlay  # of the scenario with that measure
    area_km2: float  # of the site
    beyond_km2: float  # under the measure, outside the site
    projects: list[tuple[str, float]]  # each one's name and its mean with the measure; none if the site is one
    taken: dict[str, float]  # the km² of each class that gives way

    @property
    def measure(self) -> Polygon:
        return self.measures[0]

    @property
    def above(self) -> list[str]:
        """The projects that miss the target."""
        return [f"{name} ({degrees(dt)} °C)" for name, dt in self.projects if dt > self.request.target + SHOWN]

    def conclusion(self) -> list[str]:
        """A headline, and the sentences that follow it."""
        headline, *sentences = self._on_the_mean()
        if self.above:
            apart = tr(
                "That is the mean over {count:,} separate sites, and these stay above the target: {sites}. To find "
                "enough for one, select its polygons."
            )
            headline += " " + apart.format(count=len(self.projects), sites=listed(self.above))
        if len(self.taken) > 1:
            taken = listed([f"{name} ({area_text(km2)})" for name, km2 in self.taken.items()])
            message = tr("It takes from what the plan leaves as {classes}. To spare some, set TAKE_CLASS.")
            sentences.append(message.format(classes=taken))
        return [headline, *sentences]

    def _on_the_mean(self) -> list[str]:
        model, (plan, *_, most), chosen = self.overlay.model, self.curve, self.chosen
        words: dict[str, object] = {
            "period": model.periods[self.request.period],
            "target": degrees(self.request.target),
            "old": tr("dry land") if self.measure.from_class == DRY_LAND else self.measure.from_class,
            "new": self.measure.to_class,
            "kind": model.range_name,
            "site": area_text(self.area_km2),
        }

        def said(form: str, trial: Trial) -> str:
            ends = tr("{lower} to {upper}").format(lower=degrees(trial.site_lower), upper=degrees(trial.site_upper))
            amounts = {
                "area": area_text(trial.converted_km2),
                "more": area_text(trial.converted_km2 - chosen.converted_km2),
            }
            return form.format(percent=f"{trial.percent:g}", value=degrees(trial.dt), range=ends, **amounts, **words)

        alone = tr("Without the measure, the plan changes the site ({site}) by {value} °C ({kind}: {range} °C).")
        then = tr("With it, the site changes by {value} °C ({kind}: {range} °C).")
        if self.needed is None:
            headline = tr("{period}: turning {old} into {new} cannot bring the site to {target} °C.")
            best = tr("The best that it does is {value} °C ({kind}: {range} °C), at {percent}% ({area}).")
            best = best if chosen.percent else tr("No amount of it cools the site.")
            best = best if most.converted_km2 else tr("The plan leaves no such land where the measure lies.")
            advice = tr("Take another class, add another, widen WHERE, or change the plan.")
            return [said(headline, chosen), said(alone, plan), said(best, chosen), advice]
        if chosen.percent:
            headline = tr(
                "{period}: turning {percent}% of the {old} ({area}) into {new} brings the site to {target} °C."
            )
            sentences = [said(headline, chosen), said(alone, plan), said(then, chosen)]
            wider = tr(
                "The measure reaches beyond the site. Run as a scenario, the result's mean is over that land too."
            )
            sentences += [wider] if self.beyond_km2 > NOTICEABLE * self.area_km2 else []
        else:
            headline = tr("{period}: the site is expected to stay at or below {target} °C without the measure.")
            sentences = [said(headline, plan), said(alone, plan)]
        if self.likely is None:
            unsure = tr(
                "No amount brings all of the {kind} down to the target. At 100% ({area}) it is {range} °C, and the "
                "chance of meeting the target is about {chance:.0%}."
            )
            words["chance"] = np.floor(20 * most.chance(self.request.target)) / 20
            return [*sentences, said(unsure, most)] if np.isfinite(most.site_upper) else sentences
        sure = tr(
            "For confidence, with all of the {kind} at or below the target, take {percent}%: {area}, or {more} more."
        )
        sure = sure if chosen.percent else tr("For confidence, with all of the {kind} there, take {percent}%: {area}.")
        return [*sentences, said(sure, self.likely)] if self.likely != chosen else sentences


@one_thread_for_algebra()
def mitigate(
    model: Model, baseline: CoverMap, scenario: Scenario, request: Request, progress: Progress = SILENT
) -> Mitigation:
    """The measure comes last, and converts a part of the land that the scenario leaves.

    The site is the land under the scenario's own polygons, wherever the measure lies.
    """
    alone = overlay_scenario(model, baseline, scenario, progress.part(0, 0.1))
    require_on_map([alone], baseline, scenario)
    (project, names), period = projects_of(alone), request.period
    measures = _measures(alone, project, baseline, scenario, request, progress.unreported)
    whole, count = replace(scenario, polygons=[*scenario.polygons, *measures]), len(scenario.polygons)
    layout = lay_out(model, baseline, whole, progress.part(0.1, 0.3))
    planned, added = layout.instructions[:count], layout.instructions[-1]

    def overlay_at(step: int) -> Overlay:
        tried = [added._replace(amounts=(step / STEPS,))] * len(measures)
        return replace(layout, instructions=[*planned, *tried]).overlay(progress.unreported)

    plan = overlay_at(0)
    own = np.array([min(stack) < count for stack in layout.faces.stacks], bool)
    _require_evidence(plan, overlay_at(STEPS), count, period)
    ground = site_ground(plan, own & plan.judged_faces)

    @cache
    def trial(step: int) -> Trial:
        overlay = overlay_at(step)
        means = means_over(overlay, ground, range(period, period + 1), progress)
        estimate = means.of_sites(model, overlay.converted[overlay.known].sum())[period][:, 0]
        value, width = float(estimate[0]), float(half_width(estimate))
        return Trial(
            100 * step / STEPS, float(overlay.amounts.moved[count:].sum()), value, value - width, value + width
        )

    def least(enough: Callable[[Trial], bool]) -> Trial | None:
        step = _first(lambda each: enough(trial(each)))
        if step is None:
            return None
        # A polygon with the same instruction as the measure would count only once with it.
        while (
            step < STEPS
            and (kinds := kinds_of([*planned, added._replace(amounts=(step / STEPS,))])).count(kinds[-1]) > 1
        ):
            step += 1
        return trial(step)

    curve = [trial(step) for step in progress.part(0.3, 0.7).each(range(0, STEPS + 1, STRIDE))]
    needed = least(lambda each: each.dt <= request.target)
    likely = least(lambda each: each.site_upper <= request.target)
    chosen = needed or min(curve, key=lambda each: each.dt)
    overlay = overlay_at(round(chosen.percent * STEPS / 100))
    for warning in [*model.diagnostics.warnings, *overlay_warnings(overlay)]:
        progress.warn(warning)
    projects = []
    if 1 < len(names) <= MOST_APART:
        means = means_over(overlay, _grounds(alone, project), range(period, period + 1), progress)
        projects = list(zip(names, means.estimates[period][0].tolist()))
    name = tr("Mitigation") if needed else tr("Mitigation (not enough)")
    return Mitigation(
        request,
        curve,
        needed,
        likely,
        chosen,
        [replace(each, percent=chosen.percent, name=name) for each in measures],
        overlay,
        float(ground.km2.sum()),
        float(plan.face_areas[~own].sum()),
        projects,
        _taken(plan, overlay),
    )


def _grounds(plan: Overlay, project: np.ndarray) -> Ground:
    """The land of each project."""
    pieces, members = plan.pieces, plan.faces.members.T
    lands = ((members @ (project == number) > 0) & plan.judged_faces for number in range(project.max() + 1))
    km2 = [np.bincount(pieces.cell, pieces.area * each[pieces.face], len(plan.change)) for each in lands]
    return Ground(plan.change.rows, plan.change.columns, np.array(km2))


def _taken(plan: Overlay, mitigated: Overlay) -> dict[str, float]:
    """The km² that each class has less with the measure."""
    names = plan.model.legend.names

    def gained(overlay: Overlay) -> np.ndarray:
        _, old, new, _ = overlay.change.conversions
        return np.bincount(new, overlay.converted, len(names)) - np.bincount(old, overlay.converted, len(names))

    lost = (gained(plan) - gained(mitigated)).clip(0)
    return {names[each]: float(lost[each]) for each in np.argsort(-lost) if lost[each] > NOTICEABLE * lost.sum()}


def _first(holds: Callable[[int], bool]) -> int | None:
    """The least step at which it holds. More of a measure need not always cool, so the curve is read from its start."""
    high = next(filter(holds, range(0, STEPS + 1, STRIDE)), None)
    low = (high or 0) - STRIDE
    while high and high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _measures(
    plan: Overlay, project: np.ndarray, baseline: CoverMap, scenario: Scenario, request: Request, progress: Progress
) -> list[Polygon]:
    """One polygon over several projects would join them."""
    model, legend = plan.model, plan.model.legend

    def class_name(given: str, parameter: str) -> str:
        if (index := legend.find(given)) is None:
            message = tr('There is no class "{name}". Set {parameter} to one of these, by name or by code: {known}.')
            raise UserError(message.format(name=given, parameter=parameter, known=legend.listing()))
        return legend.names[index]

    new = class_name(request.add_class, "ADD_CLASS")
    old = DRY_LAND if name_key(request.take_class) in ("", DRY_LAND) else class_name(request.take_class, "TAKE_CLASS")
    if old == new:
        raise UserError(tr("ADD_CLASS and TAKE_CLASS are the same class. Change one of them."))
    shapes, lands = plan.shapes, []
    if where := request.where:
        shapes = valid_shapes(where.polygons, where.wkt, model.grid.part(common_window(model, baseline)), progress)
        project = np.zeros(len(where.polygons), int)
    elif not 0 < project.max() < MOST_APART:
        project = np.zeros_like(project)
    else:
        project = np.where(plan.sizes > 0, project, -2)  # those that others cover add no land
    with gdal_errors(tr("The polygons cannot be merged. Run Fix geometries on them.")):
        for group in index_groups(project):
            drawn = [shapes.geometries[each] for each in group.tolist() if project[each] > -2]
            drawn = in_crs(
                [each for each in drawn if not each.IsEmpty()], shapes.wkt, scenario.wkt or model.grid.wkt, progress
            )
            lands.append(polygons_in(union(drawn, progress)))
    if not (wkbs := [bytes(each.ExportToWkb()) for each in lands if not each.IsEmpty()]):
        raise UserError(tr("WHERE has no polygon on the map. Check its CRS, or leave it empty."))
    return [Polygon(tr("Mitigation"), wkb, new, old, _UNUSUAL_PERCENT, MEASURES[0]) for wkb in wkbs]


def _require_evidence(plan: Overlay, most: Overlay, planned: int, period: int) -> None:
    """Land without evidence counts as unchanged, so converting the plan's land into it would pass for cooling."""
    model, (_, old, new, _) = plan.model, most.change.conversions
    if not area_columns(plan, whole=True)[1][period, 0]:
        message = tr("The model has no evidence for this scenario in {period}, so there is no number to bring down.")
        raise UserError(message.format(period=model.periods[period]))
    own = most.owner >= planned
    lacking = own & (~most.known | most.hidden[period])
    if most.converted[lacking].sum() > (1 - LEAST_SUPPORTED) * most.converted[own].sum():
        message = tr(
            "The model has no evidence in {period} for turning what is now {classes} into {new}. Choose another "
            "ADD_CLASS or TAKE_CLASS, or keep WHERE off that land."
        )
        names: Sequence[str] = model.legend.names
        classes = ", ".join(names[each] for each in np.unique(old[lacking]))
        raise UserError(message.format(period=model.periods[period], classes=classes, new=names[new[lacking][0]]))
