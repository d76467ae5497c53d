"""A .qml or .prj serves every file of its name, whatever the extension. An output leaves those of others alone."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from ..errors import UserError
from ..outputs import parts_of
from ..text import tr

MARK, OWNER = "styled_by_lctemp", "lctemp_style_of"  # in our styles; the output's extension follows the second
# Files that are no layers, or that keep their style and CRS inside.
_INDEPENDENT = {".qml", ".prj", ".qmd", ".gpkg", ".xlsx", ".html", ".lctm", ".qgz", ".qgs", ".pdf", ".zip", ".tfw"}
_WITH_OWN_CRS = {".tif", ".tiff", ".geojson", ".fgb"}


def _namesakes(file: Path) -> list[Path]:
    own = {file, *parts_of(file)}
    alike = (other for other in file.parent.iterdir() if other.stem == file.stem and other.is_file())
    return [other for other in alike if other not in own and other.suffix.lower() not in _INDEPENDENT]


def owner_of(qml: Path) -> str | None:
    """The extension of the output that a style was stored for: "" if it does not say, None if it is the user's."""
    text = qml.read_text("utf-8", "replace")
    owner = re.search(OWNER + r"(\.\w+)", text)
    return owner[1] if owner else "" if MARK in text else None


def _same_crs(*prjs: Path) -> bool:
    from osgeo import osr

    from ..rasters.access import gdal_errors

    first, second, same = osr.SpatialReference(), osr.SpatialReference(), False
    with suppress(UserError), gdal_errors(""):  # One that cannot be read differs.
        if not any(crs.ImportFromWkt(prj.read_text("utf-8", "replace")) for crs, prj in zip((first, second), prjs)):
            same = first.ExportToProj4() == second.ExportToProj4() != "" or bool(first.IsSame(second))
    return same


def yield_to_others(draft: Path, file: Path, claimed: dict[Path, Path]) -> None:
    """Drop the side files of `draft` that, beside `file`, are another's. `claimed` has the run's own, by target."""
    new, there = draft.with_suffix(".qml"), file.with_suffix(".qml")
    if new.exists():
        owner = owner_of(there) if there.exists() else ""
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
            if not _same_crs(first, new):
                message = tr("{path} would share {part} with a file in another CRS. Choose another name.")
                raise UserError(message.format(path=file, part=there.name))
            if file.suffix.lower() == ".csv":  # a shapefile brings all its parts
                new.unlink()
