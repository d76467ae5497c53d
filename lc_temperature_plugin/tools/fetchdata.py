"""Land cover, temperature and elevation from an open catalogue."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import area, running

_STYLES = {  # from the bottom up
    "ELEVATION": "elevation",
    "ALBEDO": "albedo",
    "TEMPERATURE_CHANGE": "temperature",
    "TEMPERATURE": "temperature",
    "MAP_BEFORE": "classes",
    "MAP": "classes",
}


def run(job: Job) -> dict[str, str]:
    from ..core.catalogues.fetch import fetch_into_folder

    def style(name: str, draft: str) -> None:
        if name in _STYLES:
            job.store_style(draft, _STYLES[name])

    files = fetch_into_folder(area.order(job), job.folder("OUTPUT"), area.catalogue(job), job.progress, style)
    for name in _STYLES:
        if job.get("LOAD") and name in files:
            job.show(files[name], _STYLES[name])
    job.results.update({**dict.fromkeys(_STYLES), **files})
    return files


TOOL = spec.Tool(
    tr("Get data for an area"),
    tr(
        "Fetches a land-cover map, the mean surface temperature and the elevation of an area, ready for the other "
        "tools. It reads only the area's part of each file, and only the scenes that are clear there. A town is "
        "about 30 MB.\n"
        "What was fetched is kept, so a second or interrupted run asks only for what is missing."
    )
    + "\n"
    + area.WHAT_IS_SENT,
    inputs=(*area.INPUTS, *area.EXTRAS, running.LOAD),
    advanced=area.ADVANCED,
    outputs=[
        spec.FolderOutput(
            "OUTPUT",
            tr("Folder"),
            tr(
                "Where to write the layers and their record, sources.csv. Fetched ones are replaced, unless you "
                "changed them."
            ),
            argument="folder",
        )
    ],
    results=(
        spec.Result("MAP", tr("Land-cover map"), type="raster"),
        spec.Result("TEMPERATURE", tr("Mean surface temperature"), type="raster"),
        spec.Result("ELEVATION", tr("Elevation, if the catalogue has it"), type="raster"),
        spec.Result("MAP_BEFORE", tr("Earlier land-cover map, for two dates"), type="raster"),
        spec.Result("TEMPERATURE_CHANGE", tr("Temperature change, for two dates"), type="raster"),
        spec.Result("ALBEDO", tr("Albedo, if it was asked for"), type="raster"),
        spec.Result("RECORD", tr("Every scene and tile, with its licence and credit"), type="file"),
    ),
    script=spec.Script(
        "fetch_data", "extent folder cache", "catalogue progress", tr('Returns the files by keys such as "MAP".')
    ),
    run=run,
)
