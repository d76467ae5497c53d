"""The plugin in the real QGIS desktop, on a virtual screen: how long it takes to load, and to follow an edit."""

from __future__ import annotations

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import council
import numpy as np
import scenarios
import town
from callers import installed
from harness import Case, Inputs, run
from helpers import box, write_polygons
from points_worlds import World, write_stations
from profiles import PLUGIN, Profile

TOWN_POLYGON = 600  # metres along a side
_STARTED = """
import json, os, time, qgis.utils
from qgis.PyQt.QtCore import QTimer

def answer(value):
    with open("answer.json", "w") as file:
        json.dump(value, file)
    os._exit(0)

QTimer.singleShot(0, lambda: main())
"""
_LOAD = """
def main():
    answer(time.time() - float(os.environ["STARTED"]))
"""
_OWN_LOAD = f"""
def main():
    began = time.perf_counter()
    qgis.utils.loadPlugin("{PLUGIN}") and qgis.utils.startPlugin("{PLUGIN}") or os._exit(1)
    answer(time.perf_counter() - began)
"""
# The median over ten moves of the polygon, from the edit until the table and the map are both up to date.
_EDIT = f"""
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QEventLoop
from qgis.PyQt.QtTest import QTest

def main():
    inputs, canvas = json.loads(os.environ["INPUTS"]), qgis.utils.iface.mapCanvas()
    baseline, layer = QgsRasterLayer(inputs["after"]), QgsVectorLayer(inputs["polygons"])
    QgsProject.instance().addMapLayers([layer, baseline])
    desktop = qgis.utils.plugins["{PLUGIN}"].desktop
    desktop.show_panel()
    desktop.panel.choose(inputs["model"], baseline, layer)
    layer.startEditing()
    QTest.qWait(500)
    canvas.setExtent(layer.extent().buffered(5 * layer.extent().width()))
    current, loop, seconds = [], QEventLoop(), []
    canvas.renderStarting.connect(lambda: current.append(not desktop.panel.live.busy))
    canvas.mapCanvasRefreshed.connect(lambda: any(current) and loop.quit())
    for _ in range(11):
        began = time.perf_counter()
        layer.translateFeature(1, 50, 50)
        current.clear()
        loop.exec()
        seconds.append(time.perf_counter() - began)
        desktop.panel.outcome.rows or os._exit(1)
        QTest.qWait(300)
    answer(sorted(seconds[1:])[5])
"""


def in_desktop(profile: Profile, script: str, inputs: Inputs) -> float:
    (profile.folder / "script.py").write_text(_STARTED + script)
    done = profile.desktop(profile.folder / "script.py", INPUTS=json.dumps(inputs))
    if done.returncode:
        sys.exit(done.stderr)
    return float(json.loads((profile.folder / "answer.json").read_text()))


def prepare_profiles(folder: Path, size: str) -> Inputs:
    """A profile with the plugin on and one with it off. Each has been started, so that its caches are made."""
    inputs = {state: str(folder / state) for state in ("on", "off")}
    for state, path in inputs.items():
        shutil.rmtree(path, ignore_errors=True)
        in_desktop(installed(path, state == "on"), _OWN_LOAD if state == "off" else _LOAD, {})
    return inputs


def prepare_edit(folder: Path, size: str) -> Inputs:
    return {**scenarios.prepare(folder, size, 1), **prepare_profiles(folder, size)}


def prepare_town(folder: Path, size: str) -> Inputs:
    """With a model of the surface, or of air that feels the land up to a kilometre away."""
    inputs = {**council.prepare_model(folder), "polygons": council.plots(folder, 1, TOWN_POLYGON)}
    if size == "air":
        warmth = {town.BUILT: 2, town.FOREST: -1}
        pixels, values = World(town.town().maps[1], 10, warmth, "power law", 0).stations(120, 48)
        write_stations(table := folder / "stations.csv", *town.MAP_GRID.to_map(*pixels.T), values)
        given = {"MAP": inputs["after"], "POINTS": str(table), "VALUE_FIELD": "temp", "TIME_FIELD": "time"}
        inputs["model"] = run("trainpoints", **given, OUTPUT=str(folder / "air.lctm"))["OUTPUT"]
    return {**inputs, **prepare_profiles(folder, size)}


def prepare_site_plan(folder: Path, size: str) -> Inputs:
    """An estate of 500 gardens with a house in each, in the middle of the town."""
    inputs, (x, y) = prepare_town(folder, "surface"), town.MAP_GRID.to_map(*np.divide(town.MAP_GRID.whole[2:], 2))
    corners, polygons = [(x + 21 * column, y + 31 * row) for row in range(20) for column in range(25)], []
    for left, bottom in corners:
        polygons.append((box(left, bottom, left + 21, bottom + 31), {"to_class": str(town.FOREST)}))
        polygons.append((box(left + 4, bottom + 9, left + 16, bottom + 21), {"to_class": str(town.BUILT)}))
    (path := folder / "estate.gpkg").unlink(missing_ok=True)
    return {**inputs, "polygons": write_polygons(path, polygons, town.MAP_GRID.wkt)}


def start(inputs: Inputs, state: str) -> float:
    return in_desktop(Profile(inputs[state]), _LOAD, inputs)


def load_alone(inputs: Inputs) -> float:
    return in_desktop(Profile(inputs["off"]), _OWN_LOAD, inputs)


def edit(inputs: Inputs) -> float:
    return in_desktop(Profile(inputs["on"]), _EDIT, inputs)


CASES = [
    Case(
        "panel", scenarios.described("1 polygon moved, until the map is redrawn,"), prepare_edit, edit, target="0.2 s"
    ),
    Case(
        "panel-town",
        {kind: f"1 polygon of {TOWN_POLYGON} m moved on {town.NAME}, {kind} model" for kind in ("surface", "air")},
        prepare_town,
        edit,
        target="0.1 s",
    ),
    Case(
        "panel-site-plan",
        {"small": f"1 of 1,000 polygons of an estate moved on {town.NAME}, until the map is redrawn"},
        prepare_site_plan,
        edit,
        target="0.2 s",
    ),
    Case(
        "loading",
        {"small": "starting the QGIS desktop"},
        prepare_profiles,
        partial(start, state="on"),
        references={"QGIS without the plugin": partial(start, state="off"), "Loading the plugin alone": load_alone},
        target="adds under 5%",
    ),
]
