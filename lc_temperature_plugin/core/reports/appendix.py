"""The methods appendix: what a reviewer needs to check a report, from the scenes to the last warning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..about import VERSION
from ..climate.periods import Period
from ..cover.maps import CoverMap
from ..cover.provenance import provenance_of_map
from ..models.methods.registry import LOCAL_EFFECTS, POINTS
from ..models.model import Model
from ..rasters.earth import describe_crs
from ..rasters.provenance import Provenance, Source
from ..text import tr
from .page import MISSING, Html, bullets, element, facts, heading, paragraph, table
from .trust import describe_model, model_verdict, quantity_name, range_note, scope_note

Facts = Iterable[tuple[str, object]]


def methods_appendix(
    model: Model | None,
    baseline: CoverMap | None = None,
    own_facts: Facts = (),
    warnings: Sequence[str] | None = None,
    temperature: Provenance | None = None,
) -> list[Html]:
    """The last parts of a page.

    Parameters:
        model: The one behind the numbers, if any.
        baseline: The land cover today.
        own_facts: Names and values that say what this run was asked, such as its plan.
        warnings: Those of this run (`Progress.raised`).
        temperature: Of temperatures that this run read itself.
    """
    stored = model.provenance if model else {}
    learned, cover = (Provenance.from_json(stored.get(key)) for key in ("temperature", "cover"))
    today = provenance_of_map(baseline) if baseline else None
    parts = [heading(tr("Appendix: methods"))]
    if own := list(own_facts):
        parts += [_title(tr("What was asked")), facts(own)]
    if temperature:
        parts += [_title(tr("Temperatures of this run")), *_scenes(temperature)]
    if model:
        parts += [_title(tr("Temperatures that the model learned from")), *_learned_temperatures(model, learned)]
    if model or baseline:
        parts += [_title(tr("Land cover")), facts(_maps(model, cover, baseline, today))]
    if model:
        parts += [_title(tr("Model")), *_model(model), _title(tr("Validation")), *_validation(model)]
    steps: list[tuple[str, Sequence[str], bool]] = []
    if model:
        raised = stored.get("warnings")
        if model.method != POINTS:  # whose one run reads and trains
            steps += [(tr("Reading the temperatures"), learned.warnings, learned.complete)]
            steps += [(tr("Reading the map"), cover.warnings, cover.complete)]
        steps += [(tr("Training"), [*(raised or ()), *model.diagnostics.warnings], raised is not None)]
    for name, each in (tr("Preparing the land cover today"), today), (tr("Preparing the temperatures"), temperature):
        steps += [(name, each.warnings, each.complete)] if each and (each.warnings or not each.complete) else []
    steps += [] if warnings is None else [(tr("This run"), warnings, True)]
    return [*parts, _title(tr("Warnings raised on the way")), facts(_warnings(steps))]


def learned_from(model: Model) -> str:
    """The data behind a model, in a sentence for a short page."""
    learned, cover = (Provenance.from_json(model.provenance.get(key)) for key in ("temperature", "cover"))
    inputs = model.provenance.get("inputs", {})
    temperatures = str(inputs.get("POINTS") or inputs.get("TEMPERATURE") or inputs.get("TEMPERATURES") or "")
    if any(each.first for each in learned.sources):
        temperatures = tr("temperature maps ({facts})").format(facts="; ".join([_span(learned), *learned.details]))
    maps = _names(cover.sources[: 1 + model.two_dates]) or str(inputs.get("MAP") or inputs.get("COVER") or "")
    text = tr("The model learned from {temperatures} and the land cover {maps}.")
    return text.format(temperatures=temperatures, maps=maps) if temperatures and maps else ""


def earlier_warnings(model: Model) -> list[str]:
    """Those that were raised while its data was read and it was trained."""
    layers = (Provenance.from_json(model.provenance.get(key)).warnings for key in ("temperature", "cover"))
    return list(dict.fromkeys(each for step in (*layers, model.provenance.get("warnings", ())) for each in step))


def _title(text: str) -> Html:
    return element("h3", text)


def _names(sources: Iterable[Source]) -> str:
    return ", ".join(each.name for each in sources)


def _dates(first: str, last: str) -> str:
    return first if first == last else tr("{first} to {last}").format(first=first, last=last)


def _span(provenance: Provenance) -> str:
    dated = [each for each in provenance.sources if each.first]
    if not dated:
        return tr("not known: the files state no date")
    dates = _dates(min(each.first for each in dated), max(each.last for each in dated))
    count = f"{sum(each.maps for each in provenance.sources):,}{'+' * bool(provenance.unlisted)}"
    return tr("{count} in all, {dates}").format(count=count, dates=dates)


def _scenes(provenance: Provenance, *more: tuple[str, object]) -> list[Html]:
    pairs = [*more, (tr("Sensor"), "; ".join(provenance.details) or tr("not known: the files name none"))]
    pairs.append((tr("Maps"), _span(provenance)))
    if provenance.left_out:
        pairs.append((tr("Unmarked clouds left out"), ", ".join(provenance.left_out)))
    rows: list[list[object]] = [
        [_dates(each.first, each.last) or MISSING, each.name, each.maps] for each in provenance.sources
    ]
    if provenance.unlisted:
        rows.append(["", tr("{count:,} more").format(count=provenance.unlisted), None])
    return [facts(pairs), table([tr("Date"), tr("Scene or file"), tr("Maps")], rows)]


def _unrecorded(model: Model, *keys: str) -> str:
    """All that an older model knows is the names of its inputs."""
    inputs = model.provenance.get("inputs", {})
    names = ", ".join(str(inputs[key]) for key in keys if inputs.get(key))
    return " ".join([names + "." * bool(names), tr("More is not known: the model does not record it.")]).strip()


def _learned_temperatures(model: Model, learned: Provenance) -> list[Html]:
    periods = ", ".join(Period(each).label for each in model.periods)
    pairs = [(tr("Quantity"), quantity_name(model)), (tr("Periods"), periods)]
    if model.method == POINTS:
        inputs = model.provenance.get("inputs", {})
        named = {"POINTS": tr("Readings"), "STATIONS": tr("Stations"), "HOURS": tr("Hours"), "MONTHS": tr("Months")}
        return [facts([*pairs, *((name, inputs[key]) for key, name in named.items() if inputs.get(key))])]
    if learned.sources:
        return _scenes(learned, *pairs)
    return [
        facts([*pairs, (tr("Sensor, scenes and dates"), _unrecorded(model, "TEMPERATURE", "TEMPERATURES", "SCENES"))])
    ]


def _described(provenance: Provenance) -> str:
    return "; ".join([_names(provenance.sources), *provenance.details])


def _maps(model: Model | None, cover: Provenance, baseline: CoverMap | None, today: Provenance | None) -> Facts:
    if model:
        yield tr("Learned from"), _described(cover) if cover.sources else _unrecorded(model, "COVER", "MAP")
        yield tr("Classes"), model.legend.listing()
    if baseline and today:
        yield tr("Land cover today"), f"{_described(today)}; {describe_crs(baseline.grid.wkt).name}"


def _model(model: Model) -> list[Html]:
    shown_above = tr("Temperature"), tr("Periods"), tr("Classes")
    pairs = [pair for pair in describe_model(model) if pair[0] not in shown_above]
    stored = model.provenance
    if model.method != POINTS:
        pairs.append((tr("Also allowed for"), stored.get("inputs", {}).get("COVARIATES") or tr("no covariate")))
    versions = ", ".join(f"{name} {version}" for name, version in stored.get("versions", {}).items())
    pairs += [
        (tr("Trained with"), versions or tr("not known")),
        (tr("Applied with"), f"Land Cover Temperature {VERSION}"),
    ]
    method = tr(
        "The model compares each cell with the cells around it, which share its weather, and learns how the "
        "difference in temperature follows the difference in land cover. An effect is what it expects of the land "
        "after a change, less what it expects of the land before."
    )
    parts = [paragraph(method)] if model.method == LOCAL_EFFECTS else []
    notes = [note for note in stored.get("notes", ()) if note not in stored.get("warnings", ())]
    parts += [facts(pairs), scope_note(model), paragraph(range_note(model))]
    return [*parts, paragraph(tr("Notes on the input:")), bullets(notes)] if notes else parts


def _validation(model: Model) -> list[Html]:
    from .model import skill_table  # which needs matplotlib, as a print layout does not

    parts = [model_verdict(model), *(skill_table(model) if model.scores else ())]
    transplant = model.scores.transplant if model.scores else None
    if transplant is not None:
        text = tr(
            "Differences between whole neighbourhoods were held out and predicted too. With a slope of 1, the real "
            "ones are as large as those predicted."
        )
        rows = zip(model.periods, transplant.slope, transplant.slope_error, transplant.rmse)
        parts += [paragraph(text), table([tr("Period"), tr("Slope"), tr("Standard error"), tr("RMSE (°C)")], rows)]
    return parts


def _warnings(steps: Iterable[tuple[str, Sequence[str], bool]]) -> Facts:
    """Each once, at the first step that raised it: one run may hold several steps."""
    told: set[str] = set()
    for name, warnings, complete in steps:
        new = [each for each in dict.fromkeys(warnings) if each not in told]
        told.update(new)
        if not complete:
            new.append(tr("Not all is known: the file does not record its warnings. Make it again to have them."))
        yield name, bullets(new) if new else tr("No further ones.") if warnings else tr("None.")
