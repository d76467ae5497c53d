"""From a map and readings at points to a validated model of air temperature and its residuals."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from ....climate.quantities import Quantity, quantity_of
from ....climate.readings.load import Readings, load_readings, with_own_times
from ....climate.readings.network import listing
from ....climate.readings.options import PointOptions
from ....climate.readings.times import DAY
from ....cover.build import DEFAULTS, CoverOptions, MapInput
from ....cover.legend import Legend, parse_code
from ....cover.maps import open_map
from ....cover.provenance import provenance_of_map
from ....cover.roles import require_roles, roles_of
from ....errors import UserError
from ....outputs import PathLike
from ....progress import SILENT, Progress
from ....rasters.georeference import file_of
from ....rasters.grid import Grid
from ....rasters.provenance import MOST_WARNINGS
from ....tables.opening import SeveralSheetsError, open_table, open_tables
from ....tables.table import Table
from ....text import tr
from ...data import MAX_PERIODS, Observations, Predictors, TrainingData
from ...file import save_model
from ...footprint import LEAST_BLUR, MOST_BLUR, cells_per_footprint
from ...model import Model
from ...site_variation import SiteVariation
from ...support import LEAST_AMOUNT, LEAST_EVENTS, Support
from ...training import assemble
from ..registry import POINTS
from . import tuning
from .days import learn_days
from .fit import PointFit, fit_places, scores_of
from .kriging import campaign_of
from .new_sites import NewSite, new_sites
from .prior import Prior
from .response import Factors, PointResponse, factors_of, half_distance
from .rides import find_rides, ride_spots, with_delay
from .spots import Pooled, Spots, Status, averaging, pool, squares
from .stations import has_many_readings, station_spots
from .surroundings import Around, Surroundings

SITE_COLUMNS = {"rank": int, "land": str, "narrowing": float}  # the last in per cent
INDEPENDENT = 150.0  # m along a route, after which its surroundings are new evidence
NEAR_STATIONS = 0.02  # of the land around some point: a rarer class hardly enters the fit
_MEDIAN_RADIUS = 1.177  # of a bell, in standard deviations
Row = dict[str, Any]
RESIDUAL_COLUMNS = {
    "station": str,
    "period": str,
    "status": str,
    "readings": int,
    "discarded": int,
    "measured": float,
    "predicted": float,
    "residual": float,
    "land_cover": float,
    "fold": int,
    "note": str,
}


def _pairs(fit: PointFit, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The position and shares of each independent place, and how another's shares differ; then the reverse."""
    places, kept = fit.places, np.flatnonzero(~fit.outliers)
    if places.mobile:
        kept = np.unique(squares(places.positions, INDEPENDENT, len(places)), return_index=True)[1]
    first = np.random.default_rng(0).permutation(kept)
    first, second = np.append(first, np.roll(first, 1)), np.append(np.roll(first, 1), first)
    shares = np.tensordot(places.shares, weights, (1, 0))
    return places.positions[first], shares[first], shares[second] - shares[first]


def point_model(
    fits: dict[str, PointFit],
    factors: Sequence[Factors],
    legend: Legend,
    grid: Grid,
    quantity: str,
    about: dict[str, Any],
) -> Model:
    """Positions are metres from the corner of `grid`. `about` is the provenance, with its notes, inputs and credits."""
    pairs = [_pairs(fit, each.weights[0]) for fit, each in zip(fits.values(), factors)]
    positions, shares, change = (np.concatenate(each)[None] for each in zip(*pairs))
    cells = (positions / grid.cell_size).astype(int).clip(0, (grid.height - 1, grid.width - 1))
    period_of = np.repeat(np.arange(len(pairs)), [len(each[0]) for each in pairs])
    measured = np.where(period_of == np.arange(len(pairs))[:, None, None], 0, np.nan)
    # Each pair enters as one cell that changes. Its shares are already those of a footprint, so none is added.
    predictors = Predictors(shares, change, shares[..., :0], cells[..., 0], cells[..., 1])
    observed = Observations(tuple(fits), quantity, measured, footprint=min(grid.cell_size))
    data = TrainingData(legend, grid, predictors, observed, credits=tuple(about.pop("credits")))
    reaches = next(iter(fits.values())).places.reaches
    responses = [PointResponse.of(each, reaches, grid) for each in factors]
    scores = scores_of(list(fits.values()))
    model = assemble(data, POINTS, responses, scores, about)

    reach = np.median([half_distance(each.weights[0], reaches) for each in factors]) / _MEDIAN_RADIUS
    blur = (reach / np.array(grid.cell_size)).clip(0, MOST_BLUR)
    blur[blur < LEAST_BLUR] = 0
    supports = [_by_class(support, each[2], blur) for support, each in zip(model.supports, pairs)]
    provenance = {key: value for key, value in model.provenance.items() if key != "cells"}
    # A station stands for a site as large as its footprint. Its held-out error holds the sensor's too.
    size = np.array([4 * np.pi * reach**2 / 1e6])
    sites = [SiteVariation.of_scatter(np.full(len(legend), error), size, np.ones(1), False) for error in scores.rmse]
    return replace(model, two_dates=False, supports=tuple(supports), provenance=provenance, sites=tuple(sites))


def _by_class(support: Support, differences: np.ndarray, blur: np.ndarray) -> Support:
    """Each class has one slope, so a conversion is known as well as the rarer of its classes is."""
    showing = (differences >= LEAST_AMOUNT).sum(0)
    others = ~np.eye(len(showing), dtype=bool)
    events = np.minimum.outer(showing, showing) * others
    largest = np.minimum.outer(support.largest_change, support.largest_change) * others
    return replace(
        support,
        blur=blur,
        events=np.ceil(events * np.where(events >= LEAST_EVENTS, cells_per_footprint(blur), 1)).astype("i8"),
        largest=largest,
        typical=np.maximum(support.typical, (largest / 2).clip(LEAST_AMOUNT)) * (events > 0),
    )


def residual_rows(period: str, spots: Spots, place_of: np.ndarray, fit: PointFit, grid: Grid) -> Iterator[Row]:
    """With `RESIDUAL_COLUMNS`, and x and y on the map's `grid`. A route has a row for each stretch."""
    key = np.arange(len(place_of))
    if spots.mobile:
        key = np.where(place_of >= 0, place_of, len(fit.places) + key)
    _, first, row_of = np.unique(key, return_index=True, return_inverse=True)
    mean = averaging(row_of, np.maximum(spots.weights, 1e-9))
    x, y = grid.to_map(*(mean @ spots.cells).T)
    values = mean @ spots.values
    readings, discarded = (np.bincount(row_of, each) for each in (spots.readings, spots.discarded))
    predicted, explained = fit.places.values - fit.errors, fit.explained
    for row, (spot, place) in enumerate(zip(first, place_of[first])):
        status = Status.OUTLIER if place >= 0 and fit.outliers[place] else spots.statuses[spot]
        found: Row = dict.fromkeys(RESIDUAL_COLUMNS) | {"x": float(x[row]), "y": float(y[row])}
        found |= {"station": spots.names[spot], "period": period, "status": status.value, "note": status.explanation}
        found |= {"readings": int(readings[row]), "discarded": int(discarded[row])}
        numbers = {"measured": values[row]}
        if place >= 0:
            numbers |= {"predicted": predicted[place], "residual": values[row] - predicted[place]}
            numbers["land_cover"], found["fold"] = explained[place], int(fit.folds[place]) + 1
        yield found | {name: round(float(value), 3) for name, value in numbers.items() if np.isfinite(value)}


@dataclass(frozen=True)
class TrainedPoints:
    model: Model
    fits: dict[str, PointFit]  # by period
    factors: list[Factors]  # for each period
    residuals: list[Row]  # see `residual_rows`
    sites: list[NewSite]
    land: Surroundings
    facts: list[tuple[str, str]]  # how the readings were read
    warnings: Sequence[str]  # on the stations, columns and files that were left out

    @property
    def site_rows(self) -> list[Row]:
        """The suggested sites, the best first, with x and y in the map's CRS."""
        places = (map(float, self.land.map_grid.to_map(*site.point)) for site in self.sites)
        return [
            {"rank": rank, "land": site.land, "narrowing": round(100 * site.narrowing, 1), "x": x, "y": y}
            for rank, (site, (x, y)) in enumerate(zip(self.sites, places), 1)
        ]


def train_points(
    cover_map: MapInput,
    points: PathLike | Table | Sequence[PathLike],
    output: PathLike,
    options: PointOptions,
    stations: PathLike | Table | None = None,
    covariates: Sequence[PathLike] = (),
    cover: CoverOptions = DEFAULTS,
    seed: int = 0,
    progress: Progress = SILENT,
) -> TrainedPoints:
    """Learn air temperature from readings at points, and save the model.

    Args:
        cover_map: The land-cover map.
        points: The readings: a table or a layer, or a list of files. A path may end in "|layername=name".
        output: The model file to write.
        options: Which fields hold what, and which readings to take.
        stations: The stations' positions, if the readings only name them.
        covariates: Rasters of other causes, such as elevation.
        cover: The map's legend, and the model's `cell_size`.
        seed: The same seed and inputs give the same result.
        progress: Takes progress and messages, and may cancel.
    """
    tables, several = _tables(points, options, progress), isinstance(points, (list, tuple))
    if not (stations is None or isinstance(stations, Table)):
        stations = open_table(stations, options.stations_fields, options.stations_encoding, "STATIONS_ENCODING")
    opened = open_map(cover_map.source, cover_map.band, None, "MAP", cover.variable, cover.no_data, cover_map.style)
    by_period, readings = _spots(tables, stations, options, opened.grid, progress)
    notes, facts, warnings = [*readings.notes], [*readings.facts], readings.warnings
    quantity = _quantity(options, tables[0].name, _several_a_day(readings, by_period))
    del readings
    progress.update(0.3)
    every, index = np.unique(np.vstack([spots.cells for spots in by_period.values()]), axis=0, return_inverse=True)
    land = Surroundings(cover_map, opened, cover, covariates, every, progress.part(0.3, 0.4))
    around, grid = land.around(every, progress.part(0.4, 0.5)), land.model_grid
    roles = _roles(land, around)
    ends = np.cumsum([len(spots.cells) for spots in by_period.values()])

    fits, days, fitting = {}, [], progress.part(0.5, 0.9)
    rows: list[Row] = []
    for step, ((period, spots), own) in enumerate(zip(by_period.items(), np.split(index.ravel(), ends))):
        here = Around(*(each[own] for each in around))
        spots, pooled = _places(period, spots, here, land)
        places = pooled.places
        if spots.track:
            prior = Prior(places.reaches, roles)
            places, delay = with_delay(pooled, spots.track, here.shares, prior, progress)
            notes += delay.notes(period)
        fits[period] = fit_places(places, roles, seed, fitting.step(step, len(by_period)))
        rows += residual_rows(period, spots, pooled.place_of, fits[period], opened.grid)
        used = (pooled.place_of >= 0) & ~fits[period].outliers[pooled.place_of]
        days.append(learn_days(spots.extremes, spots.values, used, quantity))
        notes += spots.notes
    if not any(roles):
        notes.append(tr("No class has a role, so nothing is assumed about how they rank. ROLES helps a small network."))
    notes = list(dict.fromkeys([*notes, *_left_out_notes(rows), *land.notes]))
    facts.insert(1, _places_fact(rows, next(iter(fits.values()))))
    for note in (*(f"{name}: {text}" for name, text in facts), *notes):
        progress.info(note)

    factors = [factors_of(fit) for fit in fits.values()]
    inputs = {"MAP": _name(cover_map.source), "FILES" if several else "POINTS": listing([each.name for each in tables])}
    inputs["STATIONS"] = stations.name if stations else ""
    inputs |= {"COVARIATES": ", ".join(map(_name, covariates))}
    inputs |= {
        key.upper(): str(value) for key, value in asdict(options).items() if value is not None and value is not False
    }
    about = {
        "inputs": {key: value for key, value in inputs.items() if value},
        "notes": [*warnings, *notes],
        "credits": land.credits,
        "cover": provenance_of_map(opened).as_json(),
        **({} if progress.raised is None else {"warnings": list(dict.fromkeys(progress.raised))[:MOST_WARNINGS]}),
        "seed": seed,
        "settings": [_settings(fit, each) for fit, each in zip(fits.values(), factors)],
    }
    model = point_model(fits, factors, land.legend, grid, quantity, about)
    campaigns = (campaign_of(*each, land, progress) for each in zip(fits.values(), factors, days))
    model = replace(model, campaigns=tuple(campaigns))
    sites = new_sites(list(fits.values()), land, progress.part(0.9, 1))
    save_model(model, output)
    return TrainedPoints(model, fits, factors, rows, sites, land, facts, warnings)


@contextmanager
def offering_files() -> Iterator[None]:
    """Around the opening of POINTS."""
    try:
        yield
    except SeveralSheetsError as error:
        raise UserError(tr("To read all sheets, give the workbook as FILES.") + f" {error}") from error


def _tables(points: PathLike | Table | Sequence[PathLike], options: PointOptions, progress: Progress) -> list[Table]:
    if isinstance(points, Table):
        return [points]
    reading = list(options.fields.values()), options.encoding, "ENCODING"
    if isinstance(points, (str, os.PathLike)):
        with offering_files():
            return [open_table(points, *reading)]
    return [table for file in progress.watching(dict.fromkeys(points)) for table in open_tables(file, *reading)]


def _roles(land: Surroundings, around: Around) -> list[str]:
    """Asks for those of the classes that the readings can show, unless the map has only codes."""
    legend = land.legend
    named = np.array([parse_code(name) not in each.codes for name, each in zip(legend.names, legend.classes)])
    why = tr("A small network is helped by how trees, grass, water and built land usually rank in the air.")
    require_roles(legend, why, named & (around.shares.max((0, 1)) >= NEAR_STATIONS))
    return roles_of(legend)


def _places_fact(rows: Sequence[Row], fit: PointFit) -> tuple[str, str]:
    if fit.places.mobile:
        text = tr("{routes:,}, in {count:,} stretches")
        return tr("Routes"), text.format(routes=int(fit.places.groups.max()) + 1, count=len(fit.places))
    every = {(row["station"], row["x"], row["y"]) for row in rows}
    used = {(row["station"], row["x"], row["y"]) for row in rows if row["status"] == Status.USED.value}
    return tr("Stations"), tr("{used:,} used, of {count:,} with a position").format(used=len(used), count=len(every))


def _spots(
    tables: Sequence[Table], stations: Table | None, options: PointOptions, grid: Grid, progress: Progress
) -> tuple[dict[str, Spots], Readings]:
    """By period, and the readings that they are made of."""

    def with_times(timed: PointOptions) -> tuple[dict[str, Spots], Readings]:
        spots, readings = _spots(tables, stations, timed, grid, progress)
        fields = ", ".join(filter(None, [timed.date_field, timed.time_field]))
        note = tr("TIME_FIELD is empty, so the times are taken from: {fields}.").format(fields=fields)
        return spots, replace(readings, notes=(note, *readings.notes))

    selects_unseen = options.selects and not (options.time_field or options.date_field)
    if selects_unseen and (timed := with_own_times(tables[0], options)) != options:
        return with_times(timed)
    readings, cell_size = load_readings(tables, stations, options, grid, progress), np.array(grid.cell_size)
    if len(readings.periods) > (most := MAX_PERIODS // (1 + options.hottest)):
        raise UserError(tr("HOURS may name {limit} periods. Use fewer, longer ones.").format(limit=most))
    progress.update(0.2)
    rides = None if stations else find_rides(readings, cell_size)
    # Without their times, the weather of each station's own days would pass for land cover.
    repeated = not (rides or readings.times) and has_many_readings(readings, cell_size)
    if repeated and (timed := with_own_times(tables[0], options)) != options:
        return with_times(timed)
    if not rides:
        return station_spots(readings, cell_size, options.hottest), readings
    if options.hottest:
        raise UserError(tr("Rides have no hottest days, since each one's level is removed. Untick HOTTEST."))
    return ride_spots(readings, rides, cell_size), readings


def _places(period: str, spots: Spots, around: Around, land: Surroundings) -> tuple[Spots, Pooled]:
    statuses = [
        Status.OFF_MAP if not mapped else Status.NO_COVARIATE if status is Status.USED and lacking else status
        for status, mapped, lacking in zip(spots.statuses, around.mapped, np.isnan(around.covariates).any(1))
    ]
    used = np.array([status is Status.USED for status in statuses])
    metres = land.on(land.model_grid, spots.cells) * land.model_grid.cell_size
    pooled = pool(spots, used, metres, around.shares, around.covariates) if used.any() else None
    least = tuning.LEAST_PLACES + around.covariates.shape[1]
    if pooled is None or len(pooled.places) < least:
        counts = Counter(status for status in statuses if status is not Status.USED)
        message = tr(
            "Only {count} places have a sound temperature and land cover for “{period}”. At least {least} are needed, "
            "and 60 or more are advisable. Add stations, or use a map and covariates that cover more of them."
        ).format(count=len(pooled.places) if pooled else 0, period=period, least=least)
        raise UserError(" ".join([message, *(f"{count} × {status.explanation}" for status, count in counts.items())]))
    if np.ptp(pooled.places.shares, axis=0).max() < 1e-4:
        raise UserError(tr("The land cover is the same around every point: there is nothing to learn."))
    if np.ptp(pooled.places.values) < 1e-6:
        raise UserError(tr("The temperature is the same at every point. Check VALUE_FIELD."))
    return replace(spots, statuses=statuses), pooled


def _left_out_notes(rows: Sequence[Row]) -> list[str]:
    notes = []
    for status in list(Status)[1:]:
        if names := list(dict.fromkeys(row["station"] for row in rows if row["status"] == status.value)):
            listed = ", ".join(names[:10]) + ("…" if names[10:] else "")
            notes.append(tr("Left out: {names}. {reason}").format(names=listed, reason=status.explanation))
    if discarded := sum(row["discarded"] for row in rows):
        note = tr("{count:,} single readings were stuck, wild or indoors, and are left out.")
        notes.append(note.format(count=discarded))
    return notes


def _name(source: PathLike) -> str:
    return PurePath(file_of(source)).name


def _several_a_day(readings: Readings, by_period: dict[str, Spots]) -> bool:
    """Whether the usual place has more readings in a day of some period than a row and its copy."""
    if not (readings.times and readings.times.dated):
        return False
    days = {name: len(np.unique(readings.times.written[own] // DAY)) for name, own in readings.periods.items()}
    return any(np.median(spots.readings) > 2 * days[name] for name, spots in by_period.items() if name in days)


def _quantity(options: PointOptions, table: str, several_a_day: bool) -> str:
    if several_a_day and Quantity(options.quantity).extreme:
        message = tr(
            "QUANTITY says that each reading is a day's lowest or highest, but the stations have several a day. Leave "
            "it unset, and set HOURS to 22-5 for tropical nights, or to 12-17 for hot days."
        )
        raise UserError(message)
    field = "" if several_a_day else options.value_field
    named = quantity_of(re.sub(r"(?<![a-z])(min|max)(?![a-z])", r"\1imum", field.lower()) + " temperature", {})
    quantity = options.quantity or (named if named.endswith(" air") else "air")
    return "simulated " + quantity if table.startswith("simulated") else quantity


def _settings(fit: PointFit, factors: Factors) -> dict[str, Any]:
    """For the report."""
    return {
        "stretches of route" if fit.places.mobile else "stations": int((~fit.outliers).sum()),
        "groups held out": int(fit.places.groups.max()) + 1,
        "half of an effect within (m)": round(half_distance(factors.weights[0], fit.places.reaches)),
        "a place's own error (°C)": round(fit.posterior.nugget**0.5, 2),
        "background (°C)": round(float(fit.background[0]), 2),
        "length of the background (m)": round(fit.background[1]),
    }
