"""A .qml or .prj serves every file of its name, whatever the extension. An output leaves those of others alone."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem

from ...core.errors import UserError
from ...core.outputs import parts_of
from ...core.text import tr
from ...qgis_layers import styles

# Files that are no layers, or that keep their style and CRS inside.
_INDEPENDENT = {".qml", ".prj", ".qmd", ".gpkg", ".xlsx", ".html", ".lctm", ".qgz", ".qgs", ".pdf", ".zip", ".tfw"}
_WITH_OWN_CRS = {".tif", ".tiff", ".geojson", ".fgb"}


def _namesakes(file: Path) -> list[Path]:
    own = {file, *parts_of(file)}
    alike = (other for other in file.parent.iterdir() if other.stem == file.stem and other.is_file())
    return [other for other in alike if other not in own and other.suffix.lower() not in _INDEPENDENT]


def _crs(prj: Path) -> QgsCoordinateReferenceSystem:
    return QgsCoordinateReferenceSystem.fromWkt(prj.read_text("utf-8", "replace"))


def yield_to_others(draft: Path, file: Path, claimed: dict[Path, Path]) -> None:
    """Drop the side files of `draft` that, beside `file`, are another's. `claimed` has the run's own, by target."""
    new, there = draft.with_suffix(".qml"), file.with_suffix(".qml")
    if new.exists():
        owner = styles.owner_of(there) if there.exists() else ""
        if claimed.setdefault(there, new) != new or not (
            owner == file.suffix.lower() or (owner == "" and not _namesakes(file))
        ):
            new.unlink()
    new, there = draft.with_suffix(".prj"), file.with_suffix(".prj")
    if new.exists():
        users = [other for other in _namesakes(file) if other.suffix.lower() not in _WITH_OWN_CRS]
        shared = there.exists() and (users or not file.exists())
        first = claimed.setdefault(there, there if shared else new)
        if first != new:
            if _crs(first) != _crs(new):
                message = tr("{path} would share {part} with a file in another CRS. Choose another name.")
                raise UserError(message.format(path=file, part=there.name))
            if file.suffix.lower() == ".csv":  # a shapefile brings all its parts
                new.unlink()
