"""The inputs that make a report or a brief somebody's document."""

from __future__ import annotations

import datetime
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.libraries import require_library
from ...core.saving.targets import Target
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job

if TYPE_CHECKING:
    from ...core.reports.letterhead import Letterhead

PICTURES = tr("Pictures") + " (*.png *.jpg *.jpeg *.PNG *.JPG *.JPEG)"
LETTERHEAD = (
    spec.Text("TITLE", tr("Title"), tr("Of the documents, such as the project's name.")),
    spec.Text("AUTHOR", tr("Author"), tr("The person or the office that hands them in.")),
    spec.Text("DATE", tr("Date"), tr("As it is to be printed. Empty: today's.")),
    spec.File("LOGO", tr("Logo"), tr("A PNG or JPEG picture."), filter=PICTURES),
)


def letterhead(job: Job) -> Letterhead:
    from ...core.reports.letterhead import Letterhead, read_logo

    if job["LOGO"]:
        require_library("matplotlib")
    logo = read_logo(job["LOGO"]) if job["LOGO"] else None
    return Letterhead(job["TITLE"], job["AUTHOR"], job["DATE"] or datetime.date.today().isoformat(), logo)


def files(job: Job) -> list[tuple[str, object]]:
    """For a methods appendix: the title and the file of each layer of polygons."""
    layers = (each for each in job.inputs() if isinstance(each, spec.Polygons) and job[each.name])
    return [(each.label, name) for each in layers if (name := _file_name(job[each.name]))]


def _file_name(source: str) -> str:
    """Of a layer's file, without its folder. Empty for another source, whose address may hold a password."""
    path, layer = Target.of(source)
    file = Path(path.partition("|")[0])
    with suppress(OSError):  # too long for a path
        return ", ".join(filter(None, [file.name, layer])) if file.is_file() else ""
    return ""
