"""A land-cover map from percent rasters, polygons and a class raster."""

from ..core.cover.builtin import LEAST_HEIGHT
from ..core.errors import UserError
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover


def run(job: Job) -> dict[str, float]:
    from ..core.cover.assembly.build import MapSources, build_map
    from ..core.cover.assembly.splitting import Split
    from ..core.cover.assembly.widths import Widths

    split = Split(*(job["SPLIT_" + each] for each in ("CLASS", "LAYER", "NAMES", "LOW", "HIGH", "BAND", "QUANTITY")))
    if bool(split.land_class) != bool(split.source):
        raise UserError(tr("To split a class, give both SPLIT_CLASS and SPLIT_LAYER."))
    widths = Widths(job["WIDTH_FIELD"], job["WIDTH"] or None, job["WIDTH_FACTOR"] or None)
    sources = MapSources(
        classes=cover.map_input(job, "INPUT") if job["INPUT"] else None,
        polygons=job.class_polygons("POLYGONS", job["CLASS_FIELD"], widths.field) if job["POLYGONS"] else None,
        class_field=job["CLASS_FIELD"],
        polygon_class=job["POLYGON_CLASS"],
        percent_layers=job["PERCENT_LAYERS"],
        percent_names=job["PERCENT_NAMES"],
        rest_name=job["REST_NAME"],
        widths=widths if widths.field or widths.metres else None,
        water=job["WATER"],
        percent_bands=job["PERCENT_BANDS"],
        percent_wholes=job["PERCENT_WHOLE"],
        heights=job["HEIGHTS"],
        heights_band=job["HEIGHTS_BAND"],
        least_height=job["LEAST_HEIGHT"],
        gaps=job["GAPS"],
        split=split if split.source else None,
    )
    return build_map(sources, job.main_output, cover.options(job), job.progress)


TOOL = spec.Tool(
    tr("Build a land-cover map"),
    tr(
        "Makes a map that every tool takes from what a city has: a class raster, polygons such as the Urban Atlas "
        "or buildings, trees as points, roads as lines, canopy heights, and percent rasters such as imperviousness. "
        "Give any of them, on any grid and in any CRS. The result can be the class raster of another run.\n"
        "Polygons lie over the class raster. Each other raster then sets the share of its class, canopy first, and "
        "the other classes make room. The result holds each class's share of each pixel, so small buildings keep "
        "their area.\n"
        "For cool roofs and other levers, split a class in two by a raster such as albedo, under Advanced."
    ),
    inputs=(
        spec.Raster(
            "INPUT",
            tr("Class raster"),
            tr("A map of class codes, or a stack of class shares. It lies at the bottom."),
            argument="classes",
        ),
        cover.LEGEND,
        spec.Table(
            "POLYGONS",
            tr("Polygons, lines or points"),
            tr(
                "Land use, buildings, or roads and trees with a width. "
                "Later ones lie on top, but none hides one that is wholly inside it."
            ),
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
        spec.Raster(
            "HEIGHTS",
            tr("Canopy heights"),
            tr("Heights above the ground. What is high enough becomes “Trees”, except where the map has buildings."),
        ),
    ),
    advanced=(
        cover.ROLES,
        cover.LEGEND_FILE,
        spec.Number(
            "PIXEL_SIZE",
            tr("Pixel size"),
            tr("Empty: that of the finest percent raster or else of the class raster; 10 m for polygons alone."),
            "m",
            "cell_size",
            minimum=0,
        ),
        spec.Number(
            "LEAST_HEIGHT",
            tr("Least height of a tree"),
            tr("In the canopy heights."),
            "m",
            default=LEAST_HEIGHT,
            minimum=0,
        ),
        spec.Field(
            "WIDTH_FIELD",
            tr("Field of the width"),
            tr("Holds each line's width, or the diameter of each point's crown, in metres."),
            layer="POLYGONS",
        ),
        spec.Number("WIDTH", tr("Width"), tr("Of the lines and points that have none in the field."), "m", minimum=0),
        spec.Text(
            "SPLIT_CLASS",
            tr("Class to split"),
            tr(
                "A class's name or code. It becomes two end members, such as dark and bright built land, with its role."
            ),
        ),
        spec.Raster("SPLIT_LAYER", tr("Raster to split it by"), tr("Such as albedo, NDVI or height, on any grid.")),
        spec.Names("SPLIT_NAMES", tr("Names of the two classes"), tr("The low one first, such as “Dark, Bright”.")),
        spec.Number(
            "SPLIT_LOW",
            tr("Value of the first class"),
            tr("At or below it, the land is all of the first. Empty: the value that 5% of the class's land is below."),
        ),
        spec.Number(
            "SPLIT_HIGH",
            tr("Value of the second class"),
            tr("From it on, the land is all of the second, and below it a mix. Empty: the value that 5% is above."),
        ),
        spec.Text(
            "SPLIT_QUANTITY", tr("What that raster shows"), tr("For reports, such as “albedo”. Empty: its file's name.")
        ),
        spec.Text(
            "REST_NAME",
            tr("Name of the remaining land"),
            tr(
                "The class of the land that nothing else accounts for, such as that between a forest's crowns. Empty: "
                "“Other land”. Without a class raster, a name also fills the land around the polygons."
            ),
        ),
        spec.Choice(
            "WATER",
            tr("Where polygons cover water"),
            tr("Parcels and districts often run on under a lake, while islands and new quays lie on top of it."),
            options={
                "": tr("Ask, if they hide open water"),
                "water": tr("The water lies on top"),
                "polygons": tr("The polygons lie on top"),
            },
        ),
        spec.Choice(
            "GAPS",
            tr("Nodata in percent rasters and heights"),
            tr("Some canopy maps mark treeless land as nodata. With either choice, every other 0 is a true 0."),
            options={
                "": tr("Is unknown land, but ask if in doubt"),
                "none": tr("Is land without the class"),
                "unknown": tr("Is unknown land"),
            },
        ),
        spec.Names(
            "PERCENT_WHOLE",
            tr("Value of a fully covered pixel"),
            tr(
                "One for all percent rasters, or one for each, such as 255 for a mask. "
                "Empty: 100 or, if none is above 1, 1."
            ),
        ),
        spec.Number(
            "WIDTH_FACTOR",
            tr("Metres for 1 in the field of the width"),
            tr("2 for a radius, 0.01 for centimetres or 0.3048 for feet. Empty: 1."),
            minimum=0,
        ),
        cover.GRID.but(help=tr("A raster whose extent, pixels and CRS the result takes. It outranks the pixel size.")),
        cover.BAND,
        spec.Names("PERCENT_BANDS", tr("Bands of the percent rasters"), tr("One number for all, or one for each.")),
        spec.Band("HEIGHTS_BAND", tr("Band of the heights"), tr("If there are several."), raster="HEIGHTS"),
        spec.Band(
            "SPLIT_BAND", tr("Band of the raster to split by"), tr("If there are several."), raster="SPLIT_LAYER"
        ),
        cover.NO_DATA,
        cover.VARIABLE,
        *cover.LEGEND_DETAILS,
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
