"""The toolbox's groups."""

from ..core.about import RESOURCES
from ..core.text import tr

ICON = str(RESOURCES / "icons" / "plugin.svg")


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
