"""One land-cover map to each cell's class shares."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework.base import Algorithm
from .framework.job import Job
from .framework.landcover_inputs import add_cover_options, cover_options, map_input


class LandCoverShares(Algorithm):
    def displayName(self) -> str:
        return tr("Land-cover shares")

    def shortHelpString(self) -> str:
        return tr(
            "Gives the share of each land-cover class in each cell of a grid. Train a model on the result together "
            "with the mean temperature of the same years: this works with one map, and where little has changed.\n"
            "The map may have any size, grid and CRS, and hold class codes or one band of shares for each class. "
            "Each pixel counts by its true area in each cell, and codes are never interpolated."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        self.add_raster("INPUT", tr("Land-cover map"), tr("A map of class codes, or a stack of class shares."))
        self.add_band("BAND", tr("Band"), tr("For a file with one band for each year: the band to use."), "INPUT")
        add_cover_options(self)
        self.add_raster_output(
            "OUTPUT",
            tr("Land-cover shares"),
            tr("A cover layer: each class's share of the cell's mapped land, and last the mapped part."),
            styles.cover,
        )

    def execute(self, job: Job) -> None:
        from ..core.cover.build import land_cover_shares
        from ..core.executor import open_executor

        cover_map = map_input(job, "INPUT", "BAND")
        with open_executor(job.cluster_address) as executor:
            land_cover_shares(cover_map, job.main_output, cover_options(job), executor, job.progress)
