"""What must be said about each polygon, and about conversions that were left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ..areas import area_text
from ..cover.builtin import LEAST_MAPPED
from ..cover.legend import Legend
from ..geometry.edges import centres_inside, index_groups
from ..geometry.intersections import overlapping_boxes
from ..geometry.nesting import WITHIN, edge_boxes, shared_areas
from ..models.model import Model
from ..models.verdicts import verdict_note
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from ..text import tr
from .instructions import kinds_of
from .overlay import Overlay
from .polygons import value_key

NOTICEABLE = 0.02  # of a polygon: less missing land is within the error of areas in coarse cells
LISTED = 5  # conversions or plans in one message
MOST_EXAMINED = 1000  # polygons that lost land: a warning names only a few
SAMPLED_SIDE = 200  # points across a scenario, at which plans are looked for


def listed(items: Sequence[str]) -> str:
    more = [tr("{count} more").format(count=len(items) - LISTED)] if len(items) > LISTED else []
    return ", ".join([*items[:LISTED], *more])


def _listing(legend: Legend, areas: np.ndarray) -> str:
    """The largest conversions in a table (from, to) of km²."""
    names, largest = legend.names, sorted(zip(*np.nonzero(areas)), key=lambda pair: -areas[pair])
    form = tr("{old} to {new} ({area})")
    return listed(
        [form.format(old=names[old], new=names[new], area=area_text(areas[old, new])) for old, new in largest]
    )


def left_out_texts(model: Model, areas: np.ndarray) -> list[str]:
    """Which of the km² (from, to) that are converted lack evidence, in every period or in some, or left no trace."""
    never = _listing(model.legend, areas * ~model.support.known)
    message = tr("Left out, because the model has no evidence for it: {conversions}.")
    texts = [message.format(conversions=never)] if never else []
    periods: dict[str, list[str]] = {}
    for period, hidden in zip(model.periods, model.hidden):
        periods.setdefault(_listing(model.legend, areas * hidden), []).append(period)
    message = tr("No evidence in {periods}, which has no temperatures where the data shows it: {conversions}.")
    texts += [message.format(periods=", ".join(periods[some]), conversions=some) for some in periods if some]
    message = tr(
        "Do not quote the effect of: {conversions}. These classes differ in temperature, yet where the maps show that "
        "change, the temperatures hardly moved. The maps may be wrong there: train on one date instead."
    )
    untraced = _listing(model.legend, areas * model.untraced.any(0))
    return texts + ([message.format(conversions=untraced)] if untraced else [])


def left_out(overlay: Overlay, owner: np.ndarray, progress: Progress = SILENT) -> dict[int, list[str]]:
    """For each `owner` of conversions without evidence, the sentences that list them."""
    _, old, new, _ = overlay.change.conversions
    lacking = np.flatnonzero(~overlay.known | overlay.hidden.any(0) | overlay.untraced.any(0))
    found, classes = {}, len(overlay.model.legend)
    for own in map(lacking.take, progress.each(index_groups(owner[lacking]))):
        areas = np.bincount(old[own] * classes + new[own], overlay.converted[own], classes**2)
        found[int(owner[own[0]])] = left_out_texts(overlay.model, areas.reshape(classes, classes))
    return found


def overlay_warnings(overlay: Overlay) -> list[str]:
    """What the log says about a whole overlay, besides the model's own warnings."""
    warnings = left_out(overlay, np.zeros_like(overlay.owner)).get(0, [])
    lost = np.count_nonzero((overlay.under_polygons(overlay.pieces.area) == 0) & (overlay.shapes.overlapped < 1))
    if lost:
        message = tr("Polygons that are empty or off the map, and so have no result: {count}.")
        warnings.append(message.format(count=lost))
    if erased := _erased(overlay):
        message = tr(
            "These lose most of their land to a later polygon that replaces all land: {polygons}. To keep them, "
            "store them after it, or draw them wholly inside it."
        )
        warnings.append(message.format(polygons=listed(erased)))
    if plans := _overlapping_plans(overlay):
        message = tr(
            "These plans lie on the same land, and are worked out as one: {plans}. If they are alternatives, select "
            "one, or use lctemp:comparescenarios."
        )
        warnings.append(message.format(plans=listed(plans)))
    if overlay.on_map and overlay.missing > NOTICEABLE:
        message = tr("{part:.0%} of the polygons' area is off the map or has no land cover, and is not counted.")
        warnings.append(message.format(part=overlay.missing))
    if 0 < overlay.amounts.asked.max() <= 0.01:
        warnings.append(tr("No polygon converts more than 1%. The percent runs from 0 to 100, not from 0 to 1."))
    if any(each.numbered for each in overlay.instructions):
        message = tr(
            "The field measure holds numbers, and 1 is read as points and 2 as target. If they number your own "
            "measures, rename the field."
        )
        warnings.append(message)
    if (lacking := overlay.amounts.lacking).any():
        message = tr(
            "The land runs out: {area} more are asked for than can be converted. Polygons that fall short: {count:,}."
        )
        warnings.append(message.format(area=area_text(lacking.sum()), count=np.count_nonzero(lacking)))
    extrapolated = overlay.converted[overlay.known & ~overlay.always_supported].sum()
    if extrapolated:
        message = tr("Of the {converted} converted, {area} lie in cells whose change goes beyond the model's evidence.")
        converted = overlay.converted[overlay.known].sum()
        warnings.append(message.format(converted=area_text(converted), area=area_text(extrapolated)))
    return warnings


def _erased(overlay: Overlay) -> list[str]:
    """Some polygons that lie mostly under one as large, as a street that leaves the site. A plot's house is smaller."""
    if not len(losing := np.flatnonzero(overlay.shapes.overlapped > 0.5)):
        return []
    edges, count, kinds = overlay.edges, overlay.polygon_count, np.array(kinds_of(overlay.instructions))
    areas, boxes, rank = edges.areas(count), edge_boxes(edges, count), np.argsort(overlay.faces.order)
    replacing = np.array([each.replaces_all for each in overlay.instructions])
    covers, least = np.flatnonzero(replacing), areas * np.where(replacing, WITHIN, 0.5)
    losing = losing[np.argsort(-overlay.shapes.overlapped[losing], kind="stable")[:MOST_EXAMINED]]
    first, second = overlapping_boxes(boxes[losing], boxes[covers], SILENT)
    own, other = pairs = np.stack([losing[first], covers[second]])
    pairs = pairs[:, (rank[other] > rank[own]) & (areas[other] > least[own]) & (kinds[other] != kinds[own])]
    pairs = pairs[:, : LISTED * MOST_EXAMINED]
    found = np.unique(pairs[0, shared_areas(edges, pairs, SILENT) > areas[pairs[0]] / 2])
    return [overlay.polygons[number].title for number in found.tolist()]


def _overlapping_plans(overlay: Overlay) -> list[str]:
    """Named plans of which one lies mostly on the land of another, as variants do."""
    names = {value_key(plan): plan for plan in sorted({each.plan for each in overlay.polygons}) if plan}
    if not 2 <= len(names) <= LISTED:
        return []
    numbers = {key: number for number, key in enumerate(names)}
    plan = np.array([numbers.get(value_key(each.plan), len(names)) for each in overlay.polygons])
    edges, window = overlay.edges, overlay.edges.window()
    scale = SAMPLED_SIDE / max(window.height, window.width, 1)
    edges = edges.moved(-np.array([[window.row], [window.column]])).scaled(scale)
    own = (edges.take(np.flatnonzero(plan[edges.shape] == number)) for number in range(len(names)))
    lands = np.array([centres_inside(each, Window(0, 0, SAMPLED_SIDE, SAMPLED_SIDE)).ravel() for each in own], "f4")
    shared = lands @ lands.T
    mostly = (shared > shared.diagonal() / 2) & ~np.eye(len(names), dtype=bool)
    return [name for name, found in zip(names.values(), (mostly | mostly.T).any(0)) if found]


def no_weights_text() -> str:
    return tr("It has no weighted effect, because WEIGHTS does not cover the land that it affects.")


def weights_warnings(lacks_weights: np.ndarray) -> list[str]:
    message = tr(
        "Polygons that have no weighted effect, because WEIGHTS does not cover the land that they affect: {count:,}. "
        "Use a raster that reaches further, with 0 where nobody lives."
    )
    return [message.format(count=np.count_nonzero(lacks_weights))] if lacks_weights.any() else []


def polygon_notes(overlay: Overlay, lacks_weights: np.ndarray, verdicts: np.ndarray, progress: Progress) -> list[str]:
    """`verdicts` are (polygon, period)."""
    notes: list[list[str]] = [[] for _ in range(overlay.polygon_count)]
    for number, sentences in left_out(overlay, overlay.owner, progress).items():
        notes[number] += sentences
    for number in progress.unreported.each(np.flatnonzero(overlay.amounts.lacking).tolist()):
        message = tr("The land runs out: all that may be converted is, and {area} are still lacking.")
        notes[number].append(message.format(area=area_text(overlay.amounts.lacking[number])))
    if not overlay.model.diagnostics.veto:
        kinds, kind = np.unique(verdicts, axis=0, return_inverse=True)
        texts = [verdict_note(overlay.model.periods, each) for each in progress.unreported.each(kinds)]
        for note, index in zip(notes, kind.ravel().tolist()):
            note += [texts[index]] if texts[index] else []
    for applies, sentence in chain(_findings(overlay), [(lacks_weights, no_weights_text())]):
        progress.check()
        for number in np.flatnonzero(applies).tolist():
            notes[number].append(sentence)
    warning = [overlay.model.diagnostics.veto] if overlay.model.diagnostics.veto else []
    return [" ".join(warning + sentences) for sentences in notes]


def _findings(overlay: Overlay) -> Iterator[tuple[np.ndarray, str]]:
    """Sentences, each with the polygons that it applies to."""
    shapes = overlay.shapes
    size, mapped_size = overlay.sizes, overlay.under_polygons(overlay.pieces.size)
    on_map, hidden = mapped_size > 0, shapes.overlapped >= 1
    yield ~shapes.drawn, tr("It has no geometry, or one without an area.")
    yield hidden, tr("Later polygons cover all of it, and count instead.")
    yield shapes.drawn & ~on_map & ~hidden, tr("It is off the map: outside the model's area or the mapped land.")
    yield overlay.amounts.reached, tr("It has its target share already.")
    yield on_map & (overlay.amounts.moved == 0), tr("Nothing in it changes.")
    again = overlay.amounts.converted_again > NOTICEABLE * overlay.amounts.moved
    yield again, tr("Later polygons convert some of its new land again, and that land counts for them.")

    _, old, new, _ = overlay.change.conversions
    reasons = np.zeros((3, len(old)), bool)
    for support, extrapolations in zip(overlay.model.supports, overlay.extrapolations):
        reasons |= extrapolations & support.known[old, new]
    sentences = (
        tr("Extrapolated: the model has seen a conversion here only in reverse."),
        tr("Extrapolated: it converts more of a neighbourhood than the model has seen.")
        if overlay.model.blur.any()
        else tr("Extrapolated: it converts more of a cell than the model has seen."),
        tr("Extrapolated: the model has seen a conversion here only in other places."),
    )
    for applies, sentence in zip(reasons, sentences):
        yield overlay.per_polygon(applies) > 0, sentence

    yield (
        on_map & (size < 1 - 1e-4),
        tr("It is smaller than a cell of the model: the effect is the whole cell's mean, and weaker than on the site."),
    )
    partly_mapped = on_map & (mapped_size * shapes.near < (1 - NOTICEABLE) * size)
    yield partly_mapped, tr("Part of it is off the map or has no land cover, and is not counted.")
    sparse = overlay.under_polygons(overlay.pieces.area * (overlay.mapped < LEAST_MAPPED)[overlay.pieces.cell])
    text = tr("It lies in cells that are mostly unmapped, whose unmapped part is taken to stay as it is.")
    yield sparse > NOTICEABLE * overlay.under_polygons(overlay.pieces.area), text
    yield on_map & (shapes.overlapped > 1e-3), tr("Later polygons cover part of it, and count there instead.")
    yield shapes.repaired & shapes.drawn, tr("Its geometry was invalid, and was repaired for this run.")
