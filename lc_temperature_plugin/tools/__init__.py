"""The tools, each declared once and without QGIS. The toolbox, the functions for scripts and the reference follow."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .framework.spec import Tool

# Each tool is in the module of its id. They stand in the order of the work, with their group in the toolbox.
GROUP_OF = {
    "areamodel": "start",
    "filemodel": "start",
    "sampledata": "start",
    "fetchdata": "prepare",
    "seasonaltemperature": "prepare",
    "temperaturechange": "prepare",
    "buildmap": "prepare",
    "landcovershares": "prepare",
    "landcoverchange": "prepare",
    "train": "learn",
    "trainpoints": "learn",
    "compare": "learn",
    "effects": "learn",
    "loadmodel": "learn",
    "heattoday": "apply",
    "newscenario": "apply",
    "scenario": "apply",
    "mitigate": "apply",
    "exposure": "apply",
    "comparescenarios": "apply",
    "opportunity": "apply",
    "predict": "apply",
    "evaluate": "apply",
}


def all_tools() -> dict[str, Tool]:
    """By id. Their texts are translated when this is first called."""
    # QGIS unloads only the modules that it saw go through `__import__`, which importlib bypasses.
    return {name: __import__(f"{__name__}.{name}", fromlist=["TOOL"]).TOOL for name in GROUP_OF}
