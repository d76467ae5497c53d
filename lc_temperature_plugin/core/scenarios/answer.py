"""A scenario's one answer: the mean over its site, then its projects, its categories and its neighbours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..geometry.nesting import MEASURE_WITHIN
from ..models.model import Model
from ..models.verdicts import Verdict, by_width, verdict_name
from ..progress import SILENT, Progress
from ..text import degrees, shortened, tr
from .columns import Row
from .ground import ground_around, means_over
from .overlay import Overlay
from .polygons import value_key
from .summary import Ledger, mean_effects, owner_verdicts, with_widths

PROJECT_GAP = 100  # m: polygons this close are one project, as across a street. Thrice as far apart, they are two
DISTANCES = 100, 300, 1000  # m
LEAST_RESOLVED = 0.6  # of a cell: a narrower belt of neighbours lies mostly in the site's own cells
MOST_NAMED = 3  # projects that get a clause and neighbours of their own
MOST_LOGGED = 12  # projects or categories
LONGEST_NAME = 40
OVERVIEW_COLUMNS = (
    {"kind": str, "name": str, "period": str, "polygons": int}
    | dict.fromkeys(("area_km2", "converted_km2", "dt", "site_lower", "site_upper", "total"), float)
    | {"verdict": str}
)


class Result(Protocol):
    @property
    def overlay(self) -> Overlay: ...
    @property
    def sums(self) -> Mapping[str, Ledger]: ...


class Mean(NamedTuple):
    """The mean effect over some land in °C, with its site range. A number that cannot be given is None."""

    name: str
    polygons: int
    area_km2: float
    converted_km2: float
    dt: float | None
    lower: float | None
    upper: float | None
    total: float | None  # °C·km²: what its own polygons do, wherever that lands
    verdict: int

    @property
    def is_clear(self) -> bool:
        return self.lower is not None and self.upper is not None and (self.lower > 0 or self.upper < 0)

    @property
    def range_text(self) -> str:
        if self.lower is None or self.upper is None:
            return "–"
        return tr("{lower} to {upper}").format(lower=degrees(self.lower), upper=degrees(self.upper))


class Answer(NamedTuple):
    site: Mean  # of all the land under the polygons
    projects: list[Mean]  # the largest first; none if the layer is one project
    categories: list[Mean]  # the largest first
    neighbours: list[Mean]  # the land outside the polygons, within each of DISTANCES that the model resolves
    headline: str
    detail: str
    clear: bool  # each number in the headline excludes zero
    project: np.ndarray  # (polygon,): its place in `projects`, or 0 if there are none; -1 without land, or over several

    def _parts(self) -> dict[str, list[Mean]]:
        return {
            "site": [self.site],
            "project": self.projects,
            "category": self.categories,
            "neighbours": self.neighbours,
        }

    def rows(self, period: str) -> list[Row]:
        """With OVERVIEW_COLUMNS."""
        return [
            dict(zip(OVERVIEW_COLUMNS, (kind, mean.name, period, *mean[1:-1], verdict_name(mean.verdict))))
            for kind, means in self._parts().items()
            for mean in means
        ]

    def lines(self) -> list[str]:
        """For a log."""
        lines, form = [f"{self.headline} {self.detail}".strip()], "{name} ({area}): {value} °C ({range}; {verdict})"
        for means in self.projects, self.categories if self.categories[1:] else [], self.neighbours:
            for mean in means[:MOST_LOGGED]:
                value = degrees(np.nan if mean.dt is None else mean.dt)
                words = {
                    "area": area_text(mean.area_km2),
                    "range": mean.range_text,
                    "verdict": verdict_name(mean.verdict),
                }
                lines.append(form.format(name=mean.name, value=value, **words))
            lines += [tr("{count} more").format(count=len(means) - MOST_LOGGED)] if means[MOST_LOGGED:] else []
        return lines


@one_thread_for_algebra()
def answer_of(result: Result, period: int, progress: Progress = SILENT, neighbours: bool = True) -> Answer:
    """For a result of `apply_scenario`. The `neighbours` take one more evaluation of the model."""
    overlay = result.overlay
    (site,) = _means(result, period, np.zeros(overlay.polygon_count, np.intp), [tr("Whole site")])
    project, names = projects_of(overlay)
    projects = _means(result, period, project, names, site.verdict) if names[1:] else []
    progress.check()
    categories = _means(result, period, *_categories(overlay), site.verdict)
    categories = sorted((each for each in categories if each.area_km2), key=lambda each: -each.area_km2)
    around = []
    if neighbours and 0 < len(projects) <= MOST_NAMED:
        for number, each in enumerate(projects):
            found = _neighbours(overlay, period, project == number, each, progress)
            around += [mean._replace(name=f"{each.name}: {mean.name}") for mean in found]
    elif neighbours:
        around = _neighbours(overlay, period, project >= 0, site, progress)
    conclusion = _conclusion(result, period, site, projects, project)
    return Answer(site, projects, categories, around, *conclusion, project)


def _means(
    result: Result, period: int, group: np.ndarray, names: Sequence[str], best: int = Verdict.DEPENDABLE
) -> list[Mean]:
    """`group` (polygon,) is a place in `names`, or -1. `best` is the whole site's verdict."""
    overlay, model, count = result.overlay, result.overlay.model, len(names)
    grouped = np.flatnonzero(group >= 0)
    polygons = sparse.csr_matrix((np.ones(len(grouped)), (group[grouped], grouped)), (count, len(group)))
    faces, owner = (polygons @ overlay.faces.members).sign(), np.where(group < 0, count, group)[overlay.owner]
    means, site_km2, has_land = mean_effects(overlay, result.sums["dt"], faces)
    converted, asked = (np.bincount(owner, overlay.converted * each, count + 1)[:-1] for each in (overlay.known, 1))
    given = has_land & ((converted > 0) | (asked == 0)) & overlay.has_number(owner, count + 1)[period, :-1]
    value, interval, width = (each[:, period] for each in with_widths(model, means, site_km2))
    value = np.where(given, value, np.nan)
    # Land that its own polygons leave alone has only what the others do to it, and is no surer than they are.
    borrowed = np.where(value == 0, Verdict.DEPENDABLE, np.minimum(by_width(value, interval, width), best))
    verdicts = np.where(asked > 0, owner_verdicts(overlay, owner, means, site_km2)[:, period], borrowed)
    totals = polygons @ result.sums["total"].estimates[period][0] if "total" in result.sums else np.nan
    numbers = np.array([value, value - width, value + width, np.where(given, totals, np.nan)])
    columns = (
        polygons.getnnz(1),
        faces @ overlay.face_areas,
        converted,
        *np.where(np.isnan(numbers), np.array(None), numbers),
    )
    return [Mean(*row) for row in zip(names, *(each.tolist() for each in (*columns, verdicts)))]


def _categories(overlay: Overlay) -> tuple[np.ndarray, list[str]]:
    """The plan's own or, without a class map, the changes that it asks for."""
    legend = overlay.model.legend
    described = {
        each: legend.names[each.new[0]] if each.replaces_all and each.amounts == (1,) else each.describe(legend)
        for each in set(overlay.instructions)
    }
    return _numbered([each.category or described[asked] for each, asked in zip(overlay.polygons, overlay.instructions)])


def _numbered(texts: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each text's place among the distinct ones, and those. Letter case and spacing do not count."""
    firsts: dict[str, tuple[int, str]] = {}
    numbers = {text: firsts.setdefault(value_key(text), (len(firsts), text))[0] for text in dict.fromkeys(texts)}
    return np.array([numbers[text] for text in texts], np.intp), [text for _, text in firsts.values()]


def projects_of(overlay: Overlay) -> tuple[np.ndarray, list[str]]:
    """Each polygon's project, the largest first, and their names. Plans with names are projects, if there are two."""
    polygons, areas = overlay.polygons, overlay.under_polygons(overlay.pieces.area)
    plan, plans = _numbered([each.plan for each in polygons])
    named = np.array([bool(each.plan) for each in polygons]) & (sum(map(bool, plans)) > 1)
    label = np.where(named, plan, len(plans) + _patches(overlay))
    counted = areas > 0
    if named.any() and not named.all():
        # A measure drawn over a plan is part of it. Drawn over several, it acts on each and is no project of its own.
        members, others = overlay.faces.members, np.flatnonzero(~named)
        lands = (sparse.csr_matrix((named * 1.0, (plan, np.arange(len(plan))))) @ members).sign()
        shared = members[others] @ sparse.diags(overlay.face_areas) @ lands.T
        most, total = shared.max(1).toarray().ravel(), np.asarray(shared.sum(1)).ravel()
        over = total > areas[others] / 2
        label[others[over]] = np.asarray(shared.argmax(1)).ravel()[over]
        counted[others[over & (most < MEASURE_WITHIN * total)]] = False
    placed = np.flatnonzero(counted)
    placed = placed[np.argsort(-areas[placed], kind="stable")]
    _, first, same, counts = np.unique(label[placed], return_index=True, return_inverse=True, return_counts=True)
    order, project = np.argsort(-np.bincount(same, areas[placed]), kind="stable"), np.full(len(polygons), -1)
    project[placed] = np.argsort(order)[same]
    names: list[str] = []
    with_names = np.bincount(same, [bool(polygons[each].name) for each in placed.tolist()]) > counts / 2
    for largest, count, has_names in zip(*(each[order].tolist() for each in (placed[first], counts, with_names))):
        polygon, is_plan = polygons[largest], label[largest] < len(plans)
        form = tr("{polygon} and {more:,} more") if has_names and polygon.name else tr("Site {number}")
        several = form.format(polygon=polygon.name, more=count - 1, number=len(names) + 1)
        names.append(plans[label[largest]] if is_plan else polygon.title if count == 1 else several)
    return project, names


def _patches(overlay: Overlay) -> np.ndarray:
    """(polygon,): the same number for those that lie in the same or in touching squares of PROJECT_GAP."""
    change, pieces, members = overlay.change, overlay.pieces, overlay.faces.members.tocoo()
    down, across = np.ceil(PROJECT_GAP / np.array(overlay.model.grid.cell_size) - 1e-6).astype(int)
    stride = overlay.model.grid.width + 2
    squares, square = np.unique(
        change.rows.astype("i8") // down * stride + change.columns // across, return_inverse=True
    )
    first_face, first_square = overlay.polygon_count, overlay.polygon_count + len(overlay.faces)
    links = [(members.row, first_face + members.col), (first_face + pieces.face, first_square + square[pieces.cell])]
    for step in 1, stride - 1, stride, stride + 1:
        beside = np.searchsorted(squares, squares + step).clip(max=len(squares) - 1)
        touching = np.flatnonzero(squares[beside] == squares + step)
        links.append((first_square + touching, first_square + beside[touching]))
    ends, count = np.concatenate(links, 1), first_square + len(squares)
    graph = sparse.csr_matrix((np.ones(ends.shape[1]), tuple(ends)), (count, count))
    return connected_components(graph, directed=False)[1][:first_face]


def _neighbours(overlay: Overlay, period: int, polygons: np.ndarray, site: Mean, progress: Progress) -> list[Mean]:
    """Around the `polygons` (polygon,), whose own mean is that of `site`."""
    model = overlay.model
    distances = np.array([each for each in DISTANCES if each >= LEAST_RESOLVED * max(model.grid.cell_size)])
    if site.dt is None or not len(distances) or not site.converted_km2:
        return []
    ground = ground_around(overlay, overlay.faces.members.T @ polygons > 0, distances, progress)
    means = means_over(overlay, ground, range(period, period + 1), progress)
    values, intervals, widths = (each[:, period] for each in with_widths(model, means, np.array(site.converted_km2)))
    verdicts = np.minimum(by_width(values, intervals, widths), site.verdict).tolist()
    found = []
    for metres, km2, value, width, verdict in zip(
        distances, ground.km2.sum(1).tolist(), values.tolist(), widths, verdicts
    ):
        lower, upper = (None, None) if np.isnan(width) else (value - float(width), value + float(width))
        name = tr("Within {distance:,} m").format(distance=metres)
        found += [Mean(name, 0, km2, 0.0, value, lower, upper, None, verdict)] if km2 else []
    return found


def _conclusion(
    result: Result, period: int, site: Mean, projects: list[Mean], project: np.ndarray
) -> tuple[str, str, bool]:
    """Projects that clearly cool and those that clearly warm are never averaged together."""
    overlay, model, name = result.overlay, result.overlay.model, result.overlay.model.periods[period]
    if not overlay.converted.any():
        return tr("These polygons change no land, so they change no temperature."), "", True
    changing = [each for each in projects or [site] if each.dt is not None and each.converted_km2]
    if not changing:
        headline = tr("{period}: the model has no evidence for this change, so it gives no number.")
        return headline.format(period=name), "", False
    if changing[0].lower is None:
        headline = tr("{period}: the estimate under the polygons is {value} °C, but the model gives no range for it.")
        return headline.format(period=name, value=degrees(np.nan if site.dt is None else site.dt)), "", False
    amount = tr("Of the polygons' {area}, {converted} would be converted.")
    sentences = [amount.format(area=area_text(site.area_km2), converted=area_text(site.converted_km2))]
    if not projects:
        names = {each.name for each, number in zip(overlay.polygons, project.tolist()) if number >= 0}
        own = names.pop() if len(names) == 1 else ""
        means = [site._replace(name=own if 0 < len(own) <= LONGEST_NAME else tr("the site"))]
    elif len(projects) <= MOST_NAMED:
        means = changing
    else:
        sides = np.array([int(each.dt > 0) if each.is_clear and each.dt else -1 for each in projects])
        if len(set(sides.tolist()) - {-1}) == 2 or site.dt is None:
            counts = np.bincount(sides + 1, minlength=3)[1:].tolist()
            means = _means(result, period, np.append(sides, -1)[project], [_sites(count) for count in counts])
            means = [each for each in means if each.dt is not None] or changing[:1]
        else:
            means = [site._replace(name=_sites(len(projects)))]
        if unclear := sum(not each.is_clear for each in changing):
            sentences.append(tr("Sites that may warm or cool: {count:,}.").format(count=unclear))
    if means[1:] and site.dt is not None:
        together = tr("Over all of their land, the mean is {value} °C ({range}).")
        sentences.insert(0, together.format(value=degrees(site.dt), range=site.range_text))
    headline = f"{name}: {tr(', and ').join(map(_clause, means))}."
    return (
        headline,
        " ".join([_ranges(means, model, bool(projects)), *sentences]),
        all(each.is_clear for each in [*means, *changing]),
    )


def _sites(count: int) -> str:
    return tr("one site") if count == 1 else tr("{count:,} separate sites").format(count=count)


def _clause(mean: Mean) -> str:
    value = mean.dt or 0.0
    if not mean.is_clear:
        form = tr("the model cannot tell whether {land} would warm or cool (its estimate is {value} °C)")
    elif value < 0:
        form = tr("{land} would be {size} °C cooler on average")
    else:
        form = tr("{land} would be {size} °C warmer on average")
    return form.format(
        land=f"{shortened(mean.name, 2 * LONGEST_NAME)} ({area_text(mean.area_km2)})",
        size=degrees(value)[1:],
        value=degrees(value),
    )


def _ranges(means: Sequence[Mean], model: Model, several_sites: bool) -> str:
    texts = tr(" and ").join(each.range_text for each in means)
    if not model.sites:
        return tr("For a typical place, the 95% interval is {intervals} °C.").format(intervals=texts)
    if len(means) == 1:
        form = tr("The 95% range is {range} °C.") if several_sites else tr("The 95% range for this site is {range} °C.")
        return form.format(range=texts)
    return tr("The 95% ranges for these sites are {ranges} °C.").format(ranges=texts)
