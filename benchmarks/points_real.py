"""Held-out errors and distance curves on real readings. They are not part of this project: see docs/accuracy.md.

FOLDER holds biel/ (landcover_10m.tif, stations.csv, daily.csv), bern/ (stations.csv, daily.csv, class_counts.csv) and
madison/ (Ziter_UrbanTemp_Dataset_S3.csv). The last two have shares within radii and no map, so they enter the fit
directly, with a disc standing for a bell of half its radius.
"""

from __future__ import annotations

import argparse
import csv
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import harness  # noqa: F401 (it makes the plugin importable)
import numpy as np
from scipy import spatial

from lc_temperature_plugin.core.climate.readings.load import load_readings
from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput
from lc_temperature_plugin.core.models.methods.points.fit import PointFit, fit_places, scores_of
from lc_temperature_plugin.core.models.methods.points.response import factors_of
from lc_temperature_plugin.core.models.methods.points.rides import find_rides, ride_spots
from lc_temperature_plugin.core.models.methods.points.spots import Spots, Status, pool
from lc_temperature_plugin.core.models.methods.points.stations import station_spots
from lc_temperature_plugin.core.models.methods.points.training import train_points
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.tables.opening import open_table

DAILY = PointOptions("daily_min", "time")
BIEL_CLASSES = {9: "grass", 14: "water", 20: "buildings", 22: "paved", 24: "developed", 25: "forest"}
BERN_CLASSES = ["rails", "grass", "water", "vines", "rock", "buildings", "paved", "developed", "forest", "barren"]
ROLES = {"grass": "green", "vines": "green", "rock": "bare", "barren": "bare", "forest": "trees", "canopy": "trees"}
ROLES |= {"rails": "paved", "developed": "built", "impervious": "built"}
METRES = np.ones(2)  # the cell size of the grids below


def show(place: str, fit: PointFit, names: list[str], pair: tuple[str, str]) -> None:
    """Errors are those of all places, outliers included."""
    factors, scores = factors_of(fit), scores_of([fit])
    effect = factors.effects[:, names.index(pair[1])] - factors.effects[:, names.index(pair[0])]
    errors = (np.sqrt(np.mean(each**2)) for each in (fit.errors, fit.baseline_errors))
    print(f"{place}: {len(fit.places)} places ({fit.outliers.sum()} outliers), spread {fit.places.values.std():.2f} °C")
    print(
        "  held out {:.2f} °C, without land cover {:.2f} °C".format(*errors),
        f"skill {scores.skill:.2f} ± {scores.skill_sd:.2f}",
    )
    print(f"  {pair[0]} to {pair[1]}: {effect[0]:+.2f} ± {half_width(effect):.2f} °C")
    print("  weights", dict(zip(fit.places.reaches.round().tolist(), factors.weights[0].round(2).tolist())))


def fitted(spots: Spots, shares: np.ndarray, radii: list[int], names: list[str]) -> PointFit:
    used = np.isfinite(shares).all((1, 2)) & [status is Status.USED for status in spots.statuses]
    print(
        "Left out:",
        {name: status.value for name, status in zip(spots.names, spots.statuses) if status is not Status.USED},
    )
    places = pool(spots, used, spots.cells, shares, np.zeros((len(used), 0))).places
    return fit_places(replace(places, reaches=np.divide(radii, 2)), [ROLES.get(name, name) for name in names])


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def biel(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        legend, model = Path(scratch) / "legend.csv", Path(scratch) / "model.lctm"
        legend.write_text("code,name\n" + "".join(f"{code},{name}\n" for code, name in BIEL_CLASSES.items()))
        given = MapInput(folder / "landcover_10m.tif"), folder / "daily.csv", model, DAILY, folder / "stations.csv"
        trained = train_points(*given, cover=CoverOptions(legend_file=legend))
    show("Biel", trained.fits["Mean"], list(trained.model.legend.names), ("grass", "buildings"))


def bern(folder: Path) -> None:
    grid = Grid((2_500_000, 1, 0, 1_300_000, 0, -1), 200_000, 200_000, spatial_reference("EPSG:2056").ExportToWkt())
    readings = load_readings([open_table(folder / "daily.csv")], open_table(folder / "stations.csv"), DAILY, grid)
    spots, radii = station_spots(readings, METRES)["Mean"], [10, 50, 100, 500]
    table = {(row["logger"], int(row["buffer"])): row for row in rows_of(folder / "class_counts.csv")}
    counts = np.array(
        [
            [[table.get((name, radius), {}).get(each, 0) for each in BERN_CLASSES] for radius in radii]
            for name in spots.names
        ],
        float,
    )
    totals = counts.sum(2, keepdims=True)
    fit = fitted(spots, counts / np.where(totals > 0, totals, np.nan), radii, BERN_CLASSES)
    show("Bern", fit, BERN_CLASSES, ("grass", "buildings"))


def madison(folder: Path) -> None:
    grid = Grid((250_000, 1, 0, 4_820_000, 0, -1), 100_000, 100_000, spatial_reference("EPSG:32616").ExportToWkt())
    path, radii, names = folder / "Ziter_UrbanTemp_Dataset_S3.csv", [10, 30, 60, 90], ["canopy", "impervious", "grass"]
    readings = load_readings([open_table(path)], None, PointOptions("TEMP_C", "TIME", "DATE", "ROUTE_ID"), grid)
    spots = ride_spots(readings, find_rides(readings, METRES), METRES)["Mean"]
    print(*spots.notes)
    columns = [(f"CanopyCover_{radius}m", f"ImpTot_{radius}m") for radius in radii]
    shares = np.array([[[row[name] for name in pair] for pair in columns] for row in rows_of(path)], float)
    shares = np.concatenate([shares, 1 - shares.sum(2, keepdims=True)], 2)
    nearest = spatial.cKDTree(readings.positions.cells[readings.positions.codes]).query(spots.cells)[1]
    show("Madison", fitted(spots, shares[nearest], radii, names), names, ("grass", "impervious"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    logging.disable(logging.WARNING)
    for check in biel, bern, madison:
        check(parser.parse_args().folder / check.__name__)
