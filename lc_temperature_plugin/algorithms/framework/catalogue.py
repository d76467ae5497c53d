"""The toolbox's contents, in the order of the work. Each algorithm is in the module of its name."""

from ...core.about import RESOURCES
from ...core.text import tr

ICON = str(RESOURCES / "icons" / "plugin.svg")
GROUP_OF = {
    "areamodel": "start",
    "sampledata": "start",
    "twodates": "start",
    "onedate": "start",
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
    "newscenario": "apply",
    "scenario": "apply",
    "exposure": "apply",
    "comparescenarios": "apply",
    "opportunity": "apply",
    "predict": "apply",
}


def group_icon(group: str) -> str:
    return ICON if group == "start" else str(RESOURCES / "icons" / f"{group}.svg")


def group_title(group: str) -> str:
    """Numbered, because the toolbox sorts its groups by title."""
    return {
        "start": tr("0. Quick start"),
        "prepare": tr("1. Prepare data"),
        "learn": tr("2. Learn the effects"),
        "apply": tr("3. Try scenarios"),
    }[group]
