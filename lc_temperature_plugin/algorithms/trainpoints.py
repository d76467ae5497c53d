"""Train a model of air temperature from stations or traverses."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessing, QgsProcessingParameterFeatureSink

from ..core.text import tr
from ..qgis_layers import point_outputs
from .framework import point_inputs, training_inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.landcover_inputs import add_cover_options, cover_options, map_input


class TrainPoints(Algorithm):
    def displayName(self) -> str:
        return tr("Train a model from stations (air temperature)")

    def shortHelpString(self) -> str:
        return tr(
            "Learns what land cover does to the temperature of the air, and how far that reaches, from loggers, "
            "weather stations or rides by bicycle or car.\n"
            "Give one mean for each station, a long table with times, or a traverse with a field for each ride. Each "
            "time's or ride's own level is removed, and stuck, wild and sun-heated sensors are left out. In hilly "
            "places, give the elevation too.\n"
            "The model is tested on stations or routes that it has not seen. The report's first lines say whether to "
            "trust it. Apply it like any other model."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        help = tr("A map of class codes, or a stack of class shares, that reaches about 2 km beyond the points.")
        self.add_raster("MAP", tr("Land-cover map"), help)
        point_inputs.add_readings(self)
        help = tr(
            "Rasters such as elevation, which shape temperature and may go together with land cover. They are not "
            "needed when the model is applied."
        )
        self.add_rasters("COVARIATES", tr("Other causes to allow for"), help, optional=True)
        add_cover_options(self)
        for name, help in (
            ("GRID", tr("A raster whose cells and CRS the model and its effect maps take.")),
            (
                "CELL_SIZE",
                tr("Of the model and its effect maps. Usually about 30. Smaller cells make scenarios slower."),
            ),
        ):
            parameter = self.parameterDefinition(name)
            parameter.setHelp(help)
            parameter.setFlags(parameter.flags() | parameter.Flag.FlagAdvanced)
        help = tr("For a map with one band for each year: the band to use.")
        self.add_band("BAND", tr("Band"), help, "MAP", advanced=True)
        self.add_seed()
        self.add_model_output("OUTPUT", tr("Model"), tr("The trained model, which the other tools apply."))
        self.add_report_output(tr("Whether to trust the model, what it found, and where to put new loggers."))
        points = QgsProcessing.SourceType.TypeVectorPoint
        help = tr(
            "Each station, or each stretch of a route, in each period: its temperature, what was predicted without "
            "it, and why it was left out if it was."
        )
        sink = QgsProcessingParameterFeatureSink("RESIDUALS", tr("Stations and their errors"), points)
        self.add_output(sink, help, point_outputs.residuals)
        help = tr("Where new loggers would narrow the intervals most, the best first.")
        sink = QgsProcessingParameterFeatureSink("NEW_SITES", tr("Sites for new loggers"), points)
        self.add_output(sink, help, point_outputs.new_sites, by_default=False)
        training_inputs.add_skill_output(self)

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.models.methods.points import new_sites, residuals
        from ..core.models.methods.points.training import train_points

        options, report = point_inputs.point_options(job), job.output("REPORT")
        trained = train_points(
            map_input(job, "MAP", "BAND"),
            point_inputs.readings_table(job, options),
            job.main_output,
            options,
            point_inputs.stations_table(job, options),
            job.rasters("COVARIATES"),
            cover_options(job),
            job.seed,
            job.progress.part(0, 0.9),
        )
        for name, columns, rows in (
            ("RESIDUALS", residuals.COLUMNS, trained.residuals),
            ("NEW_SITES", new_sites.COLUMNS, trained.site_rows),
        ):
            if path := job.output(name):
                point_outputs.write_points(path, columns, rows, trained.model.grid.wkt)
        if report:
            from ..core.reports.points import write_points_report

            write_points_report(trained, report)
        return training_inputs.announce(job, trained.model)
