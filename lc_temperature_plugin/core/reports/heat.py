"""The report on where it is hot today, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..analysis.heat.air_map import AFTER
from ..analysis.heat.measures import MOST_TAKEN
from ..analysis.heat.today import ENDS, MOST_MEASURES, Heat
from ..areas import area_text
from ..climate.hottest import HOTTEST
from ..cover.maps import CoverMap
from ..models.verdicts import Verdict, verdict_name
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.provenance import Provenance
from ..scenarios.columns import Row
from ..text import rounded_count, tr
from . import page
from .appendix import methods_appendix
from .figures import embedded
from .heat_figures import added_map, air_maps, count_map, parts_chart, ranked_title, temperature_map
from .letterhead import NO_LETTERHEAD, Letterhead
from .scenario import finding
from .trust import quantity_name, range_note, surface_note

MOST_BARS = 25


def write_heat_report(
    path: PathLike,
    heat: Heat,
    baseline: CoverMap,
    progress: Progress = SILENT,
    letterhead: Letterhead = NO_LETTERHEAD,
    files: Iterable[tuple[str, object]] = (),
) -> None:
    """`files` name the layers, for the appendix."""
    model, period, reference, _ = heat.subject
    listed = (heat.ranked + [at for at, row in enumerate(heat.rows) if not row["rank"]])[:MOST_MEASURES]
    named = [(heat.zones.polygons[at].title, heat.rows[at]) for at in listed]
    sure = not heat.warnings and named[0][1]["verdict"] == verdict_name(Verdict.DEPENDABLE)
    sentences = heat.people_text, _first_measure(named[0][1]), *heat.warnings, *_on_hottest(heat), surface_note(model)
    parts = [finding(model, sure, heat.conclusion, *sentences), *progress.watching(_maps(heat)), *_zones(heat, named)]
    parts += _measures(heat, named)
    asked = [(tr("Period"), model.periods[period]), (tr("Compared with"), model.legend.names[reference])]
    asked += [(tr("Population"), heat.question.population.reading)] if heat.question.population else []
    parts += methods_appendix(model, baseline, [*files, *asked], progress.raised)
    page.write_page(path, tr("Where it is hot today, and why"), parts, [*model.credits, *baseline.credits], letterhead)


def _on_hottest(heat: Heat) -> list[str]:
    """What was said of such a period when it was made, such as that its days are few."""
    stored, name = heat.subject.model.provenance, heat.subject.model.periods[heat.subject.period]
    said = *Provenance.from_json(stored.get("temperature")).warnings, *stored.get("notes", ())
    return [text for text in dict.fromkeys(said) if HOTTEST.lower() in name.lower() and name in text]


def _maps(heat: Heat) -> Iterator[page.Html]:
    model, _, reference, counts = heat.subject
    ranks = tr("The numbers are the zones' ranks.") if len(heat.rows) > 1 else ""
    yield page.heading(tr("The maps"))
    if heat.question.temperature:
        caption = tr("The mean {quantity}, as measured.").format(quantity=quantity_name(model))
        yield embedded(temperature_map(heat), f"{caption} {ranks}")
    if "air" in heat.survey.pictures:
        caption = tr(
            "The mean {quantity} during the campaign, from the readings and the land cover between them. Grey land is "
            "not mapped, or too far from every reading."
        )
        air, doubt = air_maps(heat)
        yield embedded(air, f"{caption.format(quantity=quantity_name(model))} {ranks}")
        yield embedded(doubt, tr("Half the 95% range for one spot. With few stations, it is somewhat too narrow."))
        yield from (embedded(count_map(heat, place), count.explanation) for place, count in enumerate(counts))
    caption = tr(
        "How much warmer (red) or cooler (blue) each place is than it would be if all the mapped land were "
        "{reference}. Grey land is not mapped, or has no evidence."
    )
    yield embedded(added_map(heat), f"{caption.format(reference=model.legend.names[reference])} {ranks}")


def _with_ends(row: Row, name: str, as_text: Any) -> page.Html | None:
    if row[name] is None or row.get(f"{name}_lower") is None:
        return None if row[name] is None else page.Number(as_text(row[name]))
    value, lower, upper = (as_text(row[name + end]) for end in ENDS)
    return page.Number(f"{value}<br>{page.element('small', tr('{lower} to {upper}').format(lower=lower, upper=upper))}")


def _zones(heat: Heat, named: list[tuple[str, Row]]) -> list[page.Html]:
    model, _, reference, counts = heat.subject
    several = len(named) > 1
    rows = [*named, (tr("All zones"), heat.whole | {"unexplained_local": None})] if several else named

    def tenths(value: float) -> str:
        return page.number(value, 1)

    def signed(value: float) -> str:
        return page.number(value, 1, True)

    columns = {
        "temperature": (tr("Temperature (°C)"), tenths),
        "land_cover": (tr("From land cover (°C)"), signed),
        **({"unexplained_local": (tr("Unexplained difference (°C)"), signed)} if several else {}),
        **{count.kind: (count.title, lambda value: page.number(value, 0)) for count in counts},
        "people": (tr("People"), rounded_count),
        "people_above": (tr("Above {limit:g} °C").format(limit=heat.limit or 0), rounded_count),
        "vulnerable_above": (tr("Vulnerable among them"), rounded_count),
    }
    columns = {name: each for name, each in columns.items() if any(row.get(name) is not None for _, row in named)}
    cells = (
        [
            ranked_title(title, row),
            *(_with_ends(row, name, text) for name, (_, text) in columns.items()),
            row["verdict"],
        ]
        for title, row in rows
    )
    caption = tr(
        "What each class adds to a zone's mean, against {reference}. The dot is their sum, with its 95% interval."
    )
    parts = [
        page.heading(tr("Each zone")),
        embedded(parts_chart(heat, named[:MOST_BARS]), caption.format(reference=model.legend.names[reference])),
        page.table([tr("Zone"), *(title for title, _ in columns.values()), tr("Verdict")], cells),
        page.paragraph(_ranking(heat), " ", _reading(heat)),
    ]
    if len(heat.rows) > len(named):
        message = tr("These are the first {shown} of {count:,} zones. The layer has all.")
        parts.append(page.paragraph(message.format(shown=len(named), count=len(heat.rows))))
    notes: dict[str, list[str]] = {}
    for title, row in named:
        notes.setdefault(row["note"].removeprefix(model.diagnostics.veto).strip(), []).append(title)
    return [*parts, page.bullets(f"{', '.join(titles)}: {note}" for note, titles in notes.items() if note)]


def _ranking(heat: Heat) -> str:
    measured, question = (
        any(row[name] is not None for row in heat.rows for name in ("temperature", "people_above")),
        heat.question,
    )
    if question.population:
        above = tr("Zones are ranked by their people above the limit, and then by their temperature.")
        text = above if measured else tr("Zones are ranked by what land cover adds, times their people.")
    else:
        text = (
            tr("Zones are ranked by their temperature.")
            if measured
            else tr("Zones are ranked by what land cover adds.")
        )
    if question.vulnerable:
        text += " " + tr("A vulnerable resident counts {weight:g} times.").format(weight=question.vulnerable.weight)
    return text


def _reading(heat: Heat) -> str:
    sentences = [tr("Under what land cover adds is its 95% interval, and the verdict is on that number.")]
    if heat.whole["unexplained"] is not None:
        message = tr(
            "Less what land cover adds, {common} °C are left on the whole. That is a remainder, and no forecast: it "
            "holds the weather and all else that the land shares, such as a city's own warmth."
        )
        sentences.append(message.format(common=page.number(heat.whole["unexplained"], 1)))
        difference = tr(
            "The unexplained difference is how much more or less is left in a zone. It may be terrain, waste heat or "
            "the model's own error, and does not say which."
        )
        sentences += [difference] * (len(heat.rows) > 1)
    if "air" in heat.survey.pictures:
        sentences.append(tr("Under the air's temperature and its counts is the 95% range for one spot in the zone."))
    return " ".join([*sentences, heat.counts_text]).strip()


def _measure_text(row: Row) -> str:
    classes = {"old": row["measure_from"], "new": row["measure_to"]}
    message = tr("{area} of {old} ({percent:.2g}% of it) into {new}")
    return message.format(area=area_text(row["measure_km2"]), percent=row["measure_percent"], **classes)


def _first_measure(row: Row) -> str:
    if row["measure_verdict"] not in map(verdict_name, (Verdict.ROUGH, Verdict.DEPENDABLE)) or row["measure_dt"] > 0:
        return ""
    message = tr("Turning {measure} would cool it most: by {value} °C ({least} to {most}).")
    value, most, least = (page.number(-row[f"measure_{name}"]) for name in ("dt", "site_lower", "site_upper"))
    return message.format(measure=_measure_text(row), value=value, least=least, most=most)


def _measures(heat: Heat, named: list[tuple[str, Row]]) -> list[page.Html]:
    model, _, _, counts = heat.subject
    header = [tr("Zone"), tr("What changes"), tr("Mean effect (°C)"), tr("Verdict")]
    header += [tr("{days}, before and after").format(days=count.title) for count in counts]
    rows = [
        [
            ranked_title(title, row),
            _measure_text(row) if row["measure_to"] else tr("No conversion with evidence cools it"),
            page.interval(row["measure_dt"], row["measure_site_lower"], row["measure_site_upper"]),
            row["measure_verdict"],
            *(before_and_after(row[count.kind], row, count.kind) for count in counts),
        ]
        for title, row in named
        if row["rank"]
    ]
    explanation = tr(
        "Each allowed conversion with evidence was tried on {percent:g}% of the zone, and on at most {most:.0%} of a "
        "class. One that clearly cools comes before one that only may. The effect is the mean over all the zone's "
        "land, with or without homes, if it is made there alone and spread evenly. Cost and ownership are not "
        "considered."
    )
    return [
        page.heading(tr("What would cool each zone most")),
        page.table(header, rows),
        page.paragraph(explanation.format(percent=heat.question.percent, most=MOST_TAKEN), " ", range_note(model)),
    ]


def before_and_after(before: float | None, row: Row, kind: str) -> page.Html:
    """A count of days, above the range of the count after."""
    after, lower, upper = (page.number(row[kind + end], 1) for end in AFTER)
    ends = page.element("small", tr("{lower} to {upper}").format(lower=lower, upper=upper))
    return page.Number(f"{page.number(before, 1)} → {after}<br>{ends}")
