"""Tropical nights at stations that the model has not seen, on real readings that are not part of this project.

FOLDER holds Biel's landcover_10m.tif, stations.csv and daily.csv, which docs/accuracy.md names. Each station in turn is
left out of the table, and the model is trained again. Counts are over the nights that the station measured.
"""

from __future__ import annotations

import argparse
import csv
import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import harness  # noqa: F401 (it makes the plugin importable)
import numpy as np
from points_real import BIEL_CLASSES, rows_of

from lc_temperature_plugin import api
from lc_temperature_plugin.core.analysis.heat.air_map import air_map
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.models.air import NIGHTS, USUAL_LIMITS, Days
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.models.methods.points.days import LEAST_STATIONS
from lc_temperature_plugin.core.progress import SILENT
from lc_temperature_plugin.core.rasters.grid import Window

LIMIT = USUAL_LIMITS[NIGHTS]
LEAST_NIGHTS = 100  # of a station that is scored


def train(folder: Path, scratch: Path, rows: list[dict[str, str]]) -> list[dict]:
    with (scratch / "daily.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    legend = scratch / "legend.csv"
    legend.write_text("code,name\n" + "".join(f"{code},{name}\n" for code, name in BIEL_CLASSES.items()))
    inputs = folder / "landcover_10m.tif", scratch / "daily.csv", scratch / "model.lctm", "daily_min"
    return api.train_points(*inputs, stations=folder / "stations.csv", time_field="time", legend_file=legend)


def main(folder: Path, scratch: Path) -> None:
    rows = [row for row in rows_of(folder / "daily.csv") if row["daily_min"]]
    minima: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        minima[row["logger"]][row["time"]] = float(row["daily_min"])
    stations = {row["station"]: row for row in train(folder, scratch, rows) if row["predicted"] is not None}
    dates = sorted({row["time"] for row in rows})
    table = np.array([[minima[name].get(date, np.nan) for date in dates] for name in stations])
    places = np.array([(row["x"], row["y"]) for row in stations.values()])
    found = []
    for at, name in enumerate(stations):
        own, others = table[at], np.delete(table, at, 0)
        if np.isfinite(own).sum() < LEAST_NIGHTS:
            continue
        used = train(folder, scratch, [row for row in rows if row["logger"] != name])
        model = load_model(scratch / "model.lctm")
        cell = Window(*(int(each) for each in model.grid.to_cells(*places[at])), 1, 1)
        air = air_map(
            model, 0, open_baseline(folder / "landcover_10m.tif", model.legend), cell, SILENT
        ).with_ends.ravel()
        if np.isnan(air[0]):
            print(f"{name} is off the map of the air")
            continue
        counted = np.isin(list(stations), [row["station"] for row in used if row["status"] == "used"])
        known = np.isfinite(table[counted]).sum(0) >= LEAST_STATIONS  # the model's days
        nights = known & np.isfinite(own)
        days = Days(*(each[nights[known]] for each in model.campaigns[0].days[NIGHTS]))
        by_distance = others[np.argsort(np.hypot(*(np.delete(places, at, 0) - places[at]).T))][:, nights]
        nearest = by_distance[np.isfinite(by_distance).argmax(0), np.arange(nights.sum())]  # that measured that night
        network = ((by_distance >= LIMIT).sum(0) / np.isfinite(by_distance).sum(0)).sum()
        offset = np.nanmean(own - np.nanmean(others, 0))
        mean = offset + np.mean([row["measured"] for row in used if row["status"] == "used"])
        found.append(
            [(own[nights] >= LIMIT).sum(), network, (nearest >= LIMIT).sum(), *days.with_range(air, LIMIT), mean, *air]
        )
    truth, network, nearest, model, fewest, most, mean, air, lower, upper = np.transpose(found)
    print(f"{len(truth)} stations with {truth.min():.0f} to {truth.max():.0f} tropical nights")
    for name, counts in ("the network's mean", network), ("the nearest station", nearest), ("the model", model):
        errors = counts - truth
        print(f"  {name}: RMSE {np.sqrt(np.mean(errors**2)):.1f}, mean error {errors.mean():+.1f}")
    held = (fewest.round() <= truth) & (truth <= most.round())
    print(f"  the range holds {held.sum()}, and is {np.mean(most - fewest):.1f} nights wide")
    held = (lower <= mean) & (mean <= upper)
    error = np.sqrt(np.mean((air - mean) ** 2))
    print(f"Mean minimum: RMSE {error:.2f} °C, spread {mean.std():.2f} °C; the range holds {held.sum()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().folder, Path(scratch))
