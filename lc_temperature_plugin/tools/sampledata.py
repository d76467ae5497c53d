"""Create the sample data."""

from pathlib import Path

from ..core.outputs import staged_outputs
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import running

_SHOWN = {  # from the bottom up
    "TEMPERATURE_BEFORE": "temperature",
    "TEMPERATURE_AFTER": "temperature",
    "COVER_BEFORE": "classes",
    "COVER_AFTER": "classes",
    "PLANS": "scenario",
}
_OTHERS = {
    "COVER_FUTURE": "classes",
    "DISTRICTS": "outline",
    "SITE_PLAN": "outline",
    "LOGGERS": "stations",
    "POPULATION": "population",
}


def run(job: Job) -> dict[str, str]:
    from ..core.sample.contents import FILES, LEGEND
    from ..core.sample.files import write_sample
    from ..core.saving import seals
    from ..core.saving.containers import protect_other_layers

    paths, settings = (
        {key: str(job.folder("OUTPUT") / name) for key, name in FILES.items()},
        {"PLANS": {"legend": LEGEND}},
    )
    for path in paths.values():
        protect_other_layers(path)
        seals.require_unchanged(Path(path))
    with staged_outputs() as outputs:
        drafts = {key: outputs.stage(path) for key, path in paths.items()}
        write_sample(drafts, job["SEED"], job.progress)
        for key, style in {**_SHOWN, **_OTHERS}.items():
            job.store_style(drafts[key], style, **settings.get(key, {}))
        for draft in drafts.values():
            seals.seal(Path(draft))
        job.progress.check()
    for key, style in _SHOWN.items() if job.get("LOAD") else ():
        job.show(paths[key], style, **settings.get(key, {}))
    return paths


TOOL = spec.Tool(
    tr("Create sample data (simulated)"),
    tr(
        "Writes a small simulated region, 48 by 36 km, with a town, fields, forests and a lake. None of it is "
        "real.\n"
        "It has all that the other tools need: land-cover maps for 2005 and 2020 and a projected one for 2035, "
        "monthly temperatures for 2005 and 2020, a legend, elevation, population, two districts, a week of air "
        "temperatures from loggers, a site plan, and three plans to try as scenarios.\n"
        "The temperatures hold a known effect of each class, listed in the folder's README, so that you can see "
        "how well a model finds it."
    ),
    inputs=[
        running.LOAD.but(help=tr("Adds the maps, the temperatures and the plans. The other files are in the folder."))
    ],
    advanced=[running.SEED],
    outputs=[
        spec.FolderOutput(
            "OUTPUT",
            tr("Sample folder"),
            tr("Where to write the files. An earlier sample there is replaced, unless you have edited its polygons."),
            argument="folder",
        )
    ],
    script=spec.Script(
        "sample_data", "folder", "seed", tr('Returns the files by keys such as "COVER_AFTER" and "PLANS".')
    ),
    run=run,
)
