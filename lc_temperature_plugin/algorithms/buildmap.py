"""A land-cover map from percent rasters, polygons and a class raster."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingFeatureSourceDefinition

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers.land_cover_style import land_cover
from ..qgis_layers.sources import given
from .framework.base import Algorithm
from .framework.job import Job
from .framework.landcover_inputs import add_legend, add_no_data, add_variable, legend_options, map_input

if TYPE_CHECKING:
    from ..core.cover.assembly.polygon_source import PolygonSource


class BuildMap(Algorithm):
    def displayName(self) -> str:
        return tr("Build a land-cover map")

    def shortHelpString(self) -> str:
        return tr(
            "Makes a map that every tool takes from what a city has: a class raster, polygons such as the Urban Atlas "
            "or buildings, and percent rasters such as tree canopy or imperviousness. Give any of them, on any grid "
            "and in any CRS.\n"
            "Polygons lie over the class raster, the smaller on top. Each percent raster then sets the share of its "
            "class, canopy first, and the other classes make room. The result holds each class's share of each pixel, "
            "so small buildings keep their area."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        help = tr("A map of class codes, or a stack of class shares. It lies at the bottom.")
        self.add_raster("INPUT", tr("Class raster"), help, optional=True)
        help = tr("Land use, buildings or any other polygons. Where they overlap, the smaller one counts.")
        self.add_polygons("POLYGONS", tr("Polygons"), help, optional=True)
        help = tr("Holds each polygon's class: a name, or a code of the legend or of the Urban Atlas.")
        self.add_field("CLASS_FIELD", tr("Field of the class"), help, "POLYGONS", optional=True)
        help = tr("Such as Buildings. It is the class of all polygons without a value in the field.")
        self.add_text("POLYGON_CLASS", tr("Or one class for the polygons"), help, optional=True)
        help = tr("Such as tree canopy or imperviousness, from 0 to 100 or from 0 to 1. Their gaps stay gaps.")
        self.add_rasters("PERCENT_LAYERS", tr("Percent rasters"), help, optional=True)
        help = tr(
            "One for each percent raster, in their order and separated by commas, such as “Trees, Impervious”. The "
            "name or code of an existing class sets that class's share."
        )
        self.add_text("PERCENT_NAMES", tr("Their class names"), help, optional=True)
        help = tr(
            "The class of the land that nothing else accounts for, such as that between a forest's crowns. Empty: "
            "“Other land”. Without a class raster, a name also fills the land around the polygons."
        )
        self.add_text("REST_NAME", tr("Name of the remaining land"), help, optional=True)
        help = tr("Empty: that of the finest percent raster or else of the class raster; 10 m for polygons alone.")
        self.add_number("PIXEL_SIZE", tr("Pixel size in metres"), help, minimum=0, optional=True)
        add_legend(self)
        help = tr("A raster whose extent, pixels and CRS the result takes. It outranks the pixel size.")
        self.add_raster("GRID", tr("Grid to match"), help, optional=True, advanced=True)
        help = tr("For a class raster with one band for each year: the band to use.")
        self.add_band("BAND", tr("Band"), help, "INPUT", advanced=True)
        add_no_data(self)
        add_variable(self)
        help = tr("Each class's share of each pixel. It is drawn by the class with the largest share.")
        self.add_raster_output("OUTPUT", tr("Land-cover map"), help, land_cover)

    def execute(self, job: Job) -> None:
        from ..core.cover.assembly.build import MapSources, build_map

        sources = MapSources(
            classes=map_input(job, "INPUT", "BAND") if job.raster("INPUT") else None,
            polygons=_polygons(job),
            class_field=job.text("CLASS_FIELD"),
            polygon_class=job.text("POLYGON_CLASS"),
            percent_layers=job.rasters("PERCENT_LAYERS"),
            percent_names=job.text("PERCENT_NAMES"),
            rest_name=job.text("REST_NAME"),
        )
        options = replace(legend_options(job), cell_size=job.number("PIXEL_SIZE") or None)
        build_map(sources, job.main_output, options, job.progress)


def _polygons(job: Job) -> PolygonSource | None:
    from ..qgis_layers.class_polygons import polygon_source

    value = job.parameters.get("POLYGONS")
    item = next(given(value, job.context, rasters=False), None)
    if item is None:
        return None
    features = job.features("POLYGONS")
    if features is None:
        raise UserError(tr("{name} cannot be opened as a layer of polygons. Check its path.").format(name="POLYGONS"))
    layer = job.algorithm.parameterAsVectorLayer({"POLYGONS": item}, "POLYGONS", job.context)
    whole = not isinstance(value, QgsProcessingFeatureSourceDefinition)
    return polygon_source(features, layer, whole, job.text("CLASS_FIELD"))
