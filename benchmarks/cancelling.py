"""How long Cancel can go unanswered with large layers. The time shown is the longest gap between two checks."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import council
import numpy as np
import town
import training
from harness import NOTES, Case, Inputs, run
from osgeo import ogr

from lc_temperature_plugin.core.geometry.multipolygons import polygon_through
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.grid import Grid

PARCELS_ACROSS, TRACTS_ACROSS, BUFFERS, VERTICES = 200, 40, 1000, 40_000
BUFFER_RADIUS, FINE_PIXEL = 800, 10  # metres


def lattice(across: int, filled: float) -> list[ogr.Geometry]:
    """Rectangles all over the town, which take up `filled` of each side of their place."""
    left, bottom, right, top = town.SCENE_GRID.bounds
    xs, ys = (np.linspace(low + 7, high - 7, across + 1) for low, high in ((left, right), (bottom, top)))
    x, y = filled * (xs[1] - xs[0]) * np.array([0, 1, 1, 0]), filled * (ys[1] - ys[0]) * np.array([0, 0, 1, 1])
    return [polygon_through(x + east, y + north) for north in ys[:-1] for east in xs[:-1]]


def coastline() -> ogr.Geometry:
    left, bottom, right, top = town.SCENE_GRID.bounds
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    radii = 6000 + 900 * np.sin(9 * angles) + np.random.default_rng(0).normal(0, 60, VERTICES)
    x, y = (left + right) / 2 + radii * np.cos(angles), (bottom + top) / 2 + radii * np.sin(angles)
    return polygon_through(x, y)


def prepare(folder: Path, size: str) -> Inputs:
    inputs = {**council.prepare_zones(folder, "small"), "cover": str(training.prepare_town(folder, size)["COVER"])}
    points = (ogr.CreateGeometryFromWkt(f"POINT ({x} {y})") for x, y in council.scattered(BUFFERS, 3, BUFFER_RADIUS))
    people = np.random.default_rng(2).gamma(0.5, 0.2, (town.MAP_GRID.height, town.MAP_GRID.width)).astype("f4")
    left, _, _, top = town.SCENE_GRID.bounds
    fine = Grid((left, FINE_PIXEL, 0, top, 0, -FINE_PIXEL), *people.shape, town.UTM)
    polygons = {
        "parcels": lattice(PARCELS_ACROSS, 1),
        "holes": [coastline(), *lattice(PARCELS_ACROSS, 0.8)],
        "tracts": lattice(TRACTS_ACROSS, 1),
        "coastline": [coastline()],
        "buffers": [each.Buffer(BUFFER_RADIUS, 8) for each in points],
    }
    layers = {name: council.write(folder / f"{name}.gpkg", each) for name, each in polygons.items()}
    layers["fine people"] = str(town.write(folder / "fine-people.tif", fine, people))
    degrees = run("native:reprojectlayer", INPUT=layers["parcels"], TARGET_CRS="EPSG:4326", OUTPUT=".gpkg")["OUTPUT"]
    return {**inputs, **layers, "parcels": degrees}


def longest_gap(tool: str, parameters: dict[str, Any], inputs: Inputs) -> float:
    """A parameter whose value is a key of `inputs` gets that input."""
    given = {key: inputs.get(value, value) for key, value in parameters.items()}
    checks, check = [time.perf_counter()], Progress.check
    with mock.patch.object(Progress, "check", lambda self: checks.append(time.perf_counter()) or check(self)):
        run(tool, **given)
    checks.append(time.perf_counter())
    NOTES.append(f"{checks[-1] - checks[0]:.1f} s in all")
    return float(np.diff(checks).max())


ROLES = f"{town.BUILT}=built; {town.WATER}=water; {town.FOREST}=trees; {town.FIELDS}=green"
APPLIED = {"MODEL": "model", "BASELINE": "after", "ROLES": ROLES}
EXPOSED = {**APPLIED, "SCENARIO": "polygons", "OUTPUT": ".gpkg"}
CENSUS = {**EXPOSED, "PEOPLE": "tracts", "PEOPLE_FIELD": "to_class", "ADD_OVERLAPS": True}
SITES = {**APPLIED, "TO_CLASS": str(town.FOREST), "BUDGET_KM2": 5, "OUTPUT": ".tif", "SITES": ".gpkg"}
PAGES = {**APPLIED, "OUTPUT": ".tif", "SUMMARY": ".gpkg", "REPORT": ".html", "LAND_COVER": ".tif"}
PLANS = {**APPLIED, "GROUP_FIELD": "to_class", "OUTPUT": ".gpkg"}
REGIONS = {"MODEL": "model", "COVER": "cover", "REGION_FIELD": "to_class", "OUTPUT": ".gpkg"}
MAPPED = {"CLASS_FIELD": "to_class", "PIXEL_SIZE": 10, "OUTPUT": ".tif"}
LAYERS = {
    "parcels": f"{PARCELS_ACROSS**2:,} parcels that touch, in degrees",
    "holes": f"{PARCELS_ACROSS**2:,} parcels on top of one large polygon",
    "coastline": f"a polygon of {VERTICES:,} vertices",
    "buffers": f"{BUFFERS:,} overlapping buffers of {BUFFER_RADIUS} m",
}
JOBS = {  # the tool, the parameter that takes the layer, and the others
    "scenario": ("scenario", "SCENARIO", PAGES),
    "comparescenarios": ("comparescenarios", "SCENARIO", PLANS),
    "exposure": ("exposure", "ZONES", {**EXPOSED, "POPULATION": "fine people"}),
    "heattoday": ("heattoday", "ZONES", {**APPLIED, "POPULATION": "fine people", "OUTPUT": ".tif", "TABLE": ".gpkg"}),
    "census": ("exposure", "ZONES", CENSUS),
    "tracts": ("exposure", "PEOPLE", {**CENSUS, "ZONES": "zones"}),
    "opportunity": ("opportunity", "MASK", SITES),
    "buildmap": ("buildmap", "POLYGONS", MAPPED),
    "effects": ("effects", "REGIONS", REGIONS),
}
CASES = [
    Case(
        f"cancel-{name}-{layer}",
        {"large": f"{parameter}: {description}"},
        prepare,
        partial(longest_gap, tool, {**others, parameter: layer}),
        target="1 s",
    )
    for name, (tool, parameter, others) in JOBS.items()
    for layer, description in LAYERS.items()
]
