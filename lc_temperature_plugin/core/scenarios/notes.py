"""What must be said about each polygon, and about conversions that were left out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ..cover.builtin import LEAST_MAPPED
from ..cover.legend import Legend
from ..models.evidence import EXTRAPOLATED
from ..models.model import Model
from ..text import tr
from .plan import Plan

NOTICEABLE = 0.02  # of a polygon: less missing land is within the error of areas in coarse cells
LISTED = 5  # conversions in one message


def unskilled_periods(model: Model) -> list[str]:
    """The sentence, if one is needed, about the periods in which a model that has skill has none."""
    names = ", ".join(name for name, skilled in zip(model.periods, model.period_has_skill) if not skilled)
    message = tr("The model has no skill for {periods}: do not quote those numbers.")
    return [message.format(periods=names)] if names and not model.warning else []


def model_warnings(model: Model) -> list[str]:
    return [model.warning] if model.warning else unskilled_periods(model)


def area_text(km2: float) -> str:
    return tr("{area} km²").format(area=f"{km2:,.0f}" if km2 >= 1000 else f"{km2:.3g}")


def left_out_text(legend: Legend, conversions: Iterable[tuple[int, int, float]]) -> str:
    """`conversions` are a source, a target and km²."""
    names, largest = legend.names, sorted(conversions, key=lambda conversion: -conversion[2])
    items = [
        tr("{source} to {target} ({area})").format(source=names[source], target=names[target], area=area_text(area))
        for source, target, area in largest[:LISTED]
    ]
    if len(largest) > LISTED:
        items.append(tr("{count} more").format(count=len(largest) - LISTED))
    return tr("Left out, because the model has no evidence for it: {conversions}.").format(conversions=", ".join(items))


def left_out(plan: Plan, owner: np.ndarray) -> dict[int, str]:
    """For each `owner` of conversions without evidence, the sentence that lists them."""
    _, source, target, _ = plan.change.conversions
    keys, same = np.unique(np.stack([owner, source, target], 1)[~plan.known], axis=0, return_inverse=True)
    found: dict[int, list[tuple[int, int, float]]] = {}
    for (number, old, new), area in zip(keys.tolist(), np.bincount(same.ravel(), plan.converted[~plan.known])):
        found.setdefault(number, []).append((old, new, area))
    return {number: left_out_text(plan.model.legend, conversions) for number, conversions in found.items()}


def plan_warnings(plan: Plan) -> list[str]:
    """What the log says about a whole plan, besides `model_warnings`."""
    warnings = list(left_out(plan, np.zeros_like(plan.owner)).values())
    lost = np.count_nonzero((_per_polygon(plan, plan.piece_area) == 0) & (plan.shapes.overlapped < 1))
    if lost:
        warnings.append(
            tr("Polygons that are empty or off the map, and so have no result: {count}.").format(count=lost)
        )
    if plan.on_map and plan.missing > NOTICEABLE:
        message = tr("{part:.0%} of the polygons' area is off the map or has no land cover, and is not counted.")
        warnings.append(message.format(part=plan.missing))
    if 0 < plan.instructions[:, -1].max() <= 0.01:
        warnings.append(tr("No polygon converts more than 1%. The percent runs from 0 to 100, not from 0 to 1."))
    extrapolated = plan.converted[plan.support == EXTRAPOLATED].sum()
    if extrapolated:
        message = tr("Of the {converted} converted, {area} go beyond the model's evidence and are extrapolated.")
        warnings.append(
            message.format(converted=area_text(plan.converted[plan.known].sum()), area=area_text(extrapolated))
        )
    return warnings


def no_weights_text() -> str:
    return tr("It has no weighted effect, because WEIGHTS does not cover the land that it affects.")


def weights_warnings(lacks_weights: np.ndarray) -> list[str]:
    message = tr(
        "Polygons that have no weighted effect, because WEIGHTS does not cover the land that they affect: {count:,}. "
        "Use a raster that reaches further, with 0 where nobody lives."
    )
    return [message.format(count=np.count_nonzero(lacks_weights))] if lacks_weights.any() else []


def polygon_notes(plan: Plan, lacks_weights: np.ndarray) -> list[str]:
    notes: list[list[str]] = [[] for _ in range(plan.polygon_count)]
    for number, sentence in left_out(plan, plan.owner).items():
        notes[number].append(sentence)
    for applies, sentence in (*_findings(plan), (lacks_weights, no_weights_text())):
        for number in np.flatnonzero(applies).tolist():
            notes[number].append(sentence)
    warning = [plan.model.warning] if plan.model.warning else []
    return [" ".join(warning + sentences) for sentences in notes]


def _per_polygon(plan: Plan, values: np.ndarray) -> np.ndarray:
    return np.bincount(plan.piece_polygon, values, plan.polygon_count)


def _findings(plan: Plan) -> Iterator[tuple[np.ndarray, str]]:
    """Sentences, each with the polygons that it applies to."""
    shapes, evidence = plan.shapes, plan.model.evidence
    size, mapped_size = plan.edges.areas(plan.polygon_count), _per_polygon(plan, plan.piece_size)
    on_map, hidden = mapped_size > 0, shapes.overlapped >= 1
    yield ~shapes.drawn, tr("It has no geometry, or one without an area.")
    yield hidden, tr("Later polygons cover all of it, and count instead.")
    yield shapes.drawn & ~on_map & ~hidden, tr("It is off the map: outside the model's area or the mapped land.")
    yield on_map & (plan.per_polygon(plan.converted) == 0), tr("Nothing in it changes.")

    _, source, target, _ = plan.change.conversions
    beyond, elsewhere = evidence.extrapolation(plan.change)
    for doubtful, sentence in (
        (~evidence.seen[source, target], tr("Extrapolated: the model has seen a conversion here only in reverse.")),
        (beyond > 0, tr("Extrapolated: it converts more of a cell than the model has seen.")),
        (elsewhere, tr("Extrapolated: the model has seen a conversion here only in other places.")),
    ):
        yield plan.per_polygon(doubtful & plan.known) > 0, sentence

    yield (
        on_map & (size < 1 - 1e-4),
        tr("It is smaller than a cell of the model: the effect is the whole cell's mean, and weaker than on the site."),
    )
    yield (
        on_map & (mapped_size * shapes.near < (1 - NOTICEABLE) * size),
        tr("Part of it is off the map or has no land cover, and is not counted."),
    )
    yield (
        _per_polygon(plan, plan.piece_area * (plan.mapped < LEAST_MAPPED)[plan.piece_cell])
        > NOTICEABLE * _per_polygon(plan, plan.piece_area),
        tr("It lies in cells that are mostly unmapped, whose unmapped part is taken to stay as it is."),
    )
    yield on_map & (shapes.overlapped > 1e-4), tr("Later polygons cover part of it, and count there instead.")
    yield shapes.repaired & shapes.drawn, tr("Its geometry was invalid, and was repaired for this run.")
