"""The search for unmarked clouds on real scenes, which are not part of this project. docs/accuracy.md has the table.

FOLDER holds Landsat 5's summer scenes of Staten Island, 1984 to 2011, in °C and named as LT05_BT_19840719.tif.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from harness import scratch

from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.climate.options import TemperatureOptions
from lc_temperature_plugin.core.climate.seasons import Selection, screen_series, seasonal_temperature
from lc_temperature_plugin.core.progress import Progress

# Model-labelled, from pictures of the scenes and of their differences from the median. Unsure ones are not drawn.
CLOUDY = """19840719 19850823 19850917 19880831 19880916 19890701 19900704 19910902 19930728 19940708 19960627 19960720
19980703 19980912 20020806 20050823 20060716 20060918 20070703 20070905 20070921 20090825 20110707 20110831"""
UNSURE = "19930626 19940809 19940910 19960805 19980905 19990706 20000708 20000816 20010702 20070626"
SERIES = (5, 0), (5, 2), (9, 0), (9, 4), (16, 6)  # scenes, and the cloudy ones among them
DRAWS = 20
READING, QUIET = TemperatureOptions("C", "daytime surface"), Progress(warn=lambda text: None)


def layer_mean(files: list[Path]) -> np.ndarray:
    path = scratch("mean.tif")
    seasonal_temperature(Selection(files), path, "6-9", READING, QUIET)
    values = open_temperature(path).read()[0]
    Path(path).unlink()
    return values


def plain_mean(files: list[Path]) -> np.ndarray:
    """Each month counts alike, as in the layer."""
    months: dict[str, list[np.ndarray]] = {}
    for file in files:
        months.setdefault(file.stem[-4:-2], []).append(open_temperature(file, "C").read()[0])
    return np.mean([np.mean(maps, 0) for maps in months.values()], 0)


def part_left_out(files: list[Path], clear: list[Path]) -> float:
    series = screen_series(Selection(files), "6-9", READING, QUIET)
    dates = {series.sample.steps[scene].date_text.replace("-", ""): part for scene, part in series.cloud_cover.items()}
    return float(np.mean([dates.get(file.stem[-8:], 0) for file in clear]))


def main(folder: Path) -> None:
    files, random = sorted(folder.glob("*.tif")), np.random.default_rng(1)
    cloudy = [file for file in files if file.stem[-8:] in CLOUDY]
    clear = [file for file in files if file.stem[-8:] not in CLOUDY + UNSURE]
    print("| Scenes | Cloudy | Plain mean | With the search | Of the clear scenes, left out |\n|--:|--:|--:|--:|--:|")
    for count, spoilt in SERIES:
        rows = []
        for _ in range(DRAWS):
            good = list(random.choice(clear, count - spoilt, False))
            drawn, truth = good + list(random.choice(cloudy, spoilt, False)), plain_mean(good)
            errors = [np.nanstd(mean(drawn) - truth) for mean in (plain_mean, layer_mean)]
            rows.append([*errors, part_left_out(drawn, good)])
        (plain, searched, lost), worst = np.mean(rows, 0), np.max(rows, 0)
        print(f"| {count} | {spoilt} | {plain:.2f} ({worst[0]:.2f}) | {searched:.2f} ({worst[1]:.2f}) | {lost:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
