"""From a map and readings at points to a validated model of air temperature."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from ....climate.quantities import quantity_of
from ....climate.readings.files import open_table
from ....climate.readings.load import load_readings, with_own_times
from ....climate.readings.options import PointOptions
from ....climate.readings.table import Table
from ....cover.build import DEFAULTS, CoverOptions, MapInput
from ....cover.maps import open_map
from ....errors import UserError
from ....outputs import PathLike
from ....progress import SILENT, Progress
from ....rasters.georeference import file_of
from ....rasters.grid import Grid
from ....text import tr
from ...data import MAX_PERIODS
from ...file import save_model
from ...model import Model
from . import tuning
from .evidence import point_model
from .fit import PointFit, fit_places
from .lag import with_delay
from .network import has_many_readings
from .new_sites import NewSite, new_sites
from .prior import Prior
from .residuals import Row, residual_rows
from .response import Factors, factors_of, half_distance
from .rides import find_rides, ride_spots
from .spots import Pooled, Spots, Status, pool
from .stations import station_spots
from .surroundings import Around, Surroundings


@dataclass(frozen=True)
class TrainedPoints:
    model: Model
    fits: dict[str, PointFit]  # by period
    factors: list[Factors]  # for each period
    residuals: list[Row]  # see `residual_rows`
    sites: list[NewSite]
    land: Surroundings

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
    points: PathLike | Table,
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
        points: The readings: a vector file or a CSV table. A path may end in "|layername=name".
        output: The model file to write.
        options: Which fields hold what, and which readings to take.
        stations: The stations' positions, if the readings only name them.
        covariates: Rasters of other causes, such as elevation.
        cover: The map's legend, and the model's `cell_size`.
        seed: The same seed and inputs give the same result.
        progress: Takes progress and messages, and may cancel.
    """
    table = points if isinstance(points, Table) else open_table(points, list(options.fields.values()))
    if not (stations is None or isinstance(stations, Table)):
        stations = open_table(stations, [options.stations_field or options.station_field])
    opened = open_map(cover_map.source, cover_map.band, None, "MAP", cover.variable, cover.no_data, cover_map.style)
    by_period, notes = _spots(table, stations, options, opened.grid, progress)
    progress.update(0.3)
    every, index = np.unique(np.vstack([spots.cells for spots in by_period.values()]), axis=0, return_inverse=True)
    land = Surroundings(cover_map, opened, cover, covariates, every, progress.part(0.3, 0.4))
    around, grid = land.around(every, progress.part(0.4, 0.5)), land.model_grid
    ends = np.cumsum([len(spots.cells) for spots in by_period.values()])

    fits, fitting = {}, progress.part(0.5, 0.9)
    rows: list[Row] = []
    for step, ((period, spots), own) in enumerate(zip(by_period.items(), np.split(index.ravel(), ends))):
        here = Around(*(each[own] for each in around))
        spots, pooled = _places(period, spots, here, land)
        places = pooled.places
        if spots.track:
            prior = Prior(places.reaches, land.legend.names)
            places, delay = with_delay(pooled, spots.track, here.shares, prior, progress)
            notes += delay.notes(period)
        fits[period] = fit_places(places, land.legend.names, seed, fitting.step(step, len(by_period)))
        rows += residual_rows(period, spots, pooled.place_of, fits[period], opened.grid)
        notes += spots.notes
    notes = list(dict.fromkeys([*notes, *_left_out_notes(rows), *land.notes]))
    for note in notes:
        progress.info(note)

    factors = [factors_of(fit) for fit in fits.values()]
    inputs = {"MAP": _name(cover_map.source), "POINTS": table.name, "STATIONS": stations.name if stations else ""}
    inputs |= {"COVARIATES": ", ".join(map(_name, covariates))}
    inputs |= {key.upper(): str(value) for key, value in asdict(options).items() if value is not None}
    about = {
        "inputs": {key: value for key, value in inputs.items() if value},
        "notes": notes,
        "credits": land.credits,
        "seed": seed,
        "settings": [_settings(fit, each) for fit, each in zip(fits.values(), factors)],
    }
    model = point_model(fits, factors, land.legend, grid, _quantity(options.value_field, table.name), about)
    sites = new_sites(list(fits.values()), land, progress.part(0.9, 1))
    save_model(model, output)
    return TrainedPoints(model, fits, factors, rows, sites, land)


def _spots(
    table: Table, stations: Table | None, options: PointOptions, grid: Grid, progress: Progress
) -> tuple[dict[str, Spots], list[str]]:
    """By period, with notes on the readings."""

    def with_times(timed: PointOptions) -> tuple[dict[str, Spots], list[str]]:
        spots, notes = _spots(table, stations, timed, grid, progress)
        fields = ", ".join(filter(None, [timed.date_field, timed.time_field]))
        return spots, [tr("TIME_FIELD is empty, so the times are taken from: {fields}.").format(fields=fields), *notes]

    selects_unseen = (options.hours or options.months) and not (options.time_field or options.date_field)
    if selects_unseen and (timed := with_own_times(table, options)) != options:
        return with_times(timed)
    readings, cell_size = load_readings(table, stations, options, grid, progress), np.array(grid.cell_size)
    if len(readings.periods) > MAX_PERIODS:
        raise UserError(tr("HOURS may name {limit} periods. Use fewer, longer ones.").format(limit=MAX_PERIODS))
    progress.update(0.2)
    rides = None if stations else find_rides(readings, cell_size)
    # Without their times, the weather of each station's own days would pass for land cover.
    repeated = not (rides or readings.times) and has_many_readings(readings, cell_size)
    if repeated and (timed := with_own_times(table, options)) != options:
        return with_times(timed)
    return ride_spots(readings, rides, cell_size) if rides else station_spots(readings, cell_size), [*readings.notes]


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
            listed = ", ".join(names[:10]) + "…" * (len(names) > 10)
            notes.append(tr("Left out: {names}. {reason}").format(names=listed, reason=status.explanation))
    if discarded := sum(row["discarded"] for row in rows):
        notes.append(
            tr("{count:,} single readings were stuck, wild or indoors, and are left out.").format(count=discarded)
        )
    return notes


def _name(source: PathLike) -> str:
    return PurePath(file_of(source)).name


def _quantity(field: str, table: str) -> str:
    named = quantity_of(re.sub(r"(?<![a-z])(min|max)(?![a-z])", r"\1imum", field.lower()) + " temperature", {})
    quantity = named if named.endswith(" air") else "air"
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
