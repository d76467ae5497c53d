"""What every report says about a model: whether to trust it, and what its numbers cover."""

from __future__ import annotations

from ..climate.options import temperature_name
from ..climate.quantities import Quantity
from ..models.methods.registry import POINTS, method_label
from ..models.model import Model
from ..rasters.earth import transform_points
from ..rasters.grid import Grid, spatial_reference
from ..text import tr
from .page import Html, Tone, number, paragraph, percent, verdict

GOOD_SKILL = 0.1
_UNSTATED = ("", "unspecified")


def judgement(model: Model) -> tuple[Tone, str, list[str]]:
    """A tone, a headline and the sentences that explain it, all as plain text."""
    tone, headline, sentences = _skill_judgement(model)
    return tone, headline, sentences + model.diagnostics.format_warnings


def _skill_judgement(model: Model) -> tuple[Tone, str, list[str]]:
    scores, diagnostics = model.scores, model.diagnostics
    if scores is None:
        return "caution", tr("Do not rely on this model yet: it has not been tested."), [diagnostics.veto]
    if not scores.has_skill:
        remedy = (
            tr(
                "The land may have changed too little between the two dates. Try one date instead: “Land-cover "
                "shares” with “Seasonal temperature”."
            )
            if model.two_dates
            else tr("Check that the map and the temperatures show the same place at about the same time.")
        )
        if model.method == POINTS:
            remedy = tr(
                "The stations may be too few or too alike, or terrain may hide the effect. Give the elevation as "
                "COVARIATES, try the night hours, or add loggers where the training report suggests."
            )
        if diagnostics.background_kept:
            remedy = tr("Unless the temperatures are from paired simulations, train again with the background removed.")
        return (
            "bad",
            tr("Do not use this model: it found no dependable effect of land cover."),
            [diagnostics.veto, *diagnostics.sample_warnings, remedy],
        )
    tested = (
        tr("Tested in places that it had not seen, land cover explained {skill} of what the other readings could not.")
        if model.method == POINTS
        else tr(
            "Tested in places that it had not seen, it explained {skill} of the differences in temperature "
            "between nearby cells."
        )
    )
    sentences = [tested.format(skill=percent(scores.skill, int(scores.skill < 0.01)))]
    sentences += diagnostics.caveats + diagnostics.register_notes
    if diagnostics.location_warnings:
        return "caution", tr("Use this model with care: it may have taken weather for land cover."), sentences
    if diagnostics.background_kept:
        return "caution", tr("Use this model only if its temperatures come from paired simulations."), sentences
    if diagnostics.calibration_warnings:
        return "caution", tr("Use this model with care: it misjudges the size of real differences."), sentences
    if diagnostics.sample_warnings:
        return "caution", tr("Use this model with care: it learned from few places."), sentences
    if scores.skill < GOOD_SKILL:
        sentences.append(tr("That is more than chance, but little. Quote an effect only if its range excludes zero."))
        return "caution", tr("Use this model with care: land cover has a real but faint signal here."), sentences
    sentences.append(tr("That does not vouch for every change: go by each one's own verdict, and quote its range."))
    return "good", tr("This model can be used: land cover clearly shapes temperature here."), sentences


def model_verdict(model: Model, *findings: str) -> Html:
    """The box that says whether to trust the model. `findings` are further sentences for it."""
    tone, headline, sentences = judgement(model)
    return verdict(tone, headline, *sentences, *findings, quantity_note(model))


def quantity_note(model: Model) -> str:
    if model.quantity in _UNSTATED:
        return tr("All effects are in °C. The input did not say whether they are of the air or of the surface.")
    note = tr("Effects are in °C of {quantity}.").format(quantity=temperature_name(model.quantity))
    return f"{note} {simulation_note(model)}".strip()


def quantity_name(model: Model) -> str:
    return (
        tr("temperature (air or surface not stated)")
        if model.quantity in _UNSTATED
        else temperature_name(model.quantity)
    )


def simulation_note(model: Model) -> str:
    simulated = "simulated" in model.quantity.lower()
    return tr("The data is simulated: these numbers are not measurements of any real place.") if simulated else ""


def surface_note(model: Model) -> str:
    surface = Quantity(model.quantity).is_surface
    return tr("Surface temperature is not air temperature, which usually changes much less.") if surface else ""


def range_note(model: Model) -> str:
    """What the numbers beside an effect allow for."""
    if not model.sites:
        return tr("With each number is the 95% interval for a typical place. One site may well fall outside it.")
    note = tr(
        "With each number is its 95% range for this site. It allows for the model's own error, for how much real sites "
        "of that size and cover differ from their class, and for errors in the map."
    )
    new_land = tr("It also allows for new land being unlike established land: young greenery cools less.")
    anomaly = tr("What the site measures today, above or below its class, is taken to go with the land converted.")
    lever = tr("Between two end members it is wider: brightening has cooled up to twice what one date predicted.")
    notes = [(note, True), (new_land, not model.two_dates), (anomaly, any(each.anomaly.size for each in model.sites))]
    notes.append((lever, bool(model.levers.any())))
    return " ".join(text for text, applies in notes if applies)


def scope_note(model: Model) -> Html:
    """What the effects include and leave out."""
    sentences = [
        tr("Effects count what a change does to its own cell and to cells nearby.")
        if model.reach
        else tr("Effects count what a change does locally: this model spreads none of it to cells nearby."),
        tr("Far-reaching effects, through winds, clouds or carbon, are not counted."),
    ]
    return paragraph(" ".join([*sentences, surface_note(model)]).strip())


def describe_model(model: Model, subdivision: int = 1) -> list[tuple[str, str]]:
    """Names and values that say what a model is and where it applies. `subdivision`: its cells along a fitted one."""
    grid, cells = model.grid, model.provenance.get("cells")
    height, width = (f"{float(f'{size:.3g}'):,.10g}" for size in grid.cell_size)
    dates = tr("changes between two dates") if model.two_dates else tr("differences between nearby cells at one date")
    if model.method == POINTS:
        dates = tr("differences between stations, or along rides")
    size = tr("{columns} × {rows} cells of {width} × {height} m").format(
        columns=grid.width, rows=grid.height, width=width, height=height
    )
    if subdivision > 1:
        fitted = tr(
            "It answers on {cells}. It was fitted on cells of about {metres:,.0f} m, which the sensor resolves."
        )
        size = fitted.format(cells=size, metres=subdivision * sum(grid.cell_size) / 2)
    return [
        (tr("Method"), method_label(model.method)),
        (tr("Learned from"), tr("{dates}, in {cells:,} cells").format(dates=dates, cells=cells) if cells else dates),
        (tr("Temperature"), tr("kind not stated") if model.quantity in _UNSTATED else temperature_name(model.quantity)),
        (tr("Periods"), ", ".join(model.periods)),
        (tr("Classes"), model.legend.listing()),
        *([(tr("End members"), "; ".join(ends))] if (ends := model.legend.end_members()) else []),
        (tr("Grid"), size),
        (tr("Area"), grid.extent_text),
        (tr("Centre"), centre_text(grid)),
    ]


def centre_text(grid: Grid) -> str:
    centre = grid.to_map(grid.height / 2, grid.width / 2)
    longitude, latitude = map(float, transform_points(grid.wkt, spatial_reference("EPSG:4326").ExportToWkt(), *centre))
    return tr("latitude {y}°, longitude {x}°").format(x=number(longitude, 3), y=number(latitude, 3))
