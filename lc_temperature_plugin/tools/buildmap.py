"""A land-cover map from percent rasters, polygons and a class raster."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover


def run(job: Job) -> dict[str, float]:
    from ..core.cover.assembly.build import MapSources, build_map

    sources = MapSources(
        classes=cover.map_input(job, "INPUT") if job["INPUT"] else None,
        polygons=job.class_polygons("POLYGONS", job["CLASS_FIELD"]) if job["POLYGONS"] else None,
        class_field=job["CLASS_FIELD"],
        polygon_class=job["POLYGON_CLASS"],
        percent_layers=job["PERCENT_LAYERS"],
        percent_names=job["PERCENT_NAMES"],
        rest_name=job["REST_NAME"],
    )
    return build_map(sources, job.main_output, cover.options(job), job.progress)


TOOL = spec.Tool(
    tr("Build a land-cover map"),
    tr(
        "Makes a map that every tool takes from what a city has: a class raster, polygons such as the Urban Atlas "
        "or buildings, and percent rasters such as tree canopy or imperviousness. Give any of them, on any grid "
        "and in any CRS.\n"
        "Polygons lie over the class raster, the smaller on top. Each percent raster then sets the share of its "
        "class, canopy first, and the other classes make room. The result holds each class's share of each pixel, "
        "so small buildings keep their area."
    ),
    inputs=(
        spec.Raster(
            "INPUT",
            tr("Class raster"),
            tr("A map of class codes, or a stack of class shares. It lies at the bottom."),
            argument="classes",
        ),
        cover.LEGEND,
        spec.Polygons(
            "POLYGONS",
            tr("Polygons"),
            tr("Land use, buildings or any other polygons. Where they overlap, the smaller one counts."),
        ),
        spec.Field(
            "CLASS_FIELD",
            tr("Field of the class"),
            tr("Holds each polygon's class: a name, or a code of the legend or of the Urban Atlas."),
            layer="POLYGONS",
        ),
        spec.Text(
            "POLYGON_CLASS",
            tr("One class for the polygons"),
            tr("Such as Buildings. It is the class of all polygons without a value in the field."),
        ),
        spec.Rasters(
            "PERCENT_LAYERS",
            tr("Percent rasters"),
            tr("Such as tree canopy or imperviousness, from 0 to 100 or from 0 to 1. Their gaps stay gaps."),
        ),
        spec.Names(
            "PERCENT_NAMES",
            tr("Classes of the percent rasters"),
            tr(
                "One for each percent raster, in their order and separated by commas, such as “Trees, Impervious”. The "
                "name or code of an existing class sets that class's share."
            ),
        ),
        spec.Number(
            "PIXEL_SIZE",
            tr("Pixel size"),
            tr("Empty: that of the finest percent raster or else of the class raster; 10 m for polygons alone."),
            "m",
            "cell_size",
            minimum=0,
        ),
    ),
    advanced=(
        spec.Text(
            "REST_NAME",
            tr("Name of the remaining land"),
            tr(
                "The class of the land that nothing else accounts for, such as that between a forest's crowns. Empty: "
                "“Other land”. Without a class raster, a name also fills the land around the polygons."
            ),
        ),
        cover.LEGEND_FILE,
        cover.ROLES,
        cover.GRID.but(help=tr("A raster whose extent, pixels and CRS the result takes. It outranks the pixel size.")),
        cover.BAND,
        cover.NO_DATA,
        cover.VARIABLE,
    ),
    outputs=[
        spec.RasterOutput(
            "OUTPUT",
            tr("Land-cover map"),
            tr("Each class's share of each pixel. It is drawn by the class with the largest share."),
            style="land_cover",
        )
    ],
    script=spec.Script("build_map", "output", "classes band progress", tr("Returns each class's km².")),
    run=run,
)
