"""Two land-cover maps to the change in each cell's class shares."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework.base import Algorithm
from .framework.job import Job
from .framework.landcover_inputs import add_cover_options, cover_options, map_input

_COLUMNS = {"from_code": int, "to_code": int, "from_class": str, "to_class": str, "area_km2": float, "map_value": int}


class LandCoverChange(Algorithm):
    def displayName(self) -> str:
        return tr("Land-cover change")

    def shortHelpString(self) -> str:
        return tr(
            "Compares two land-cover maps and gives, for each cell of a grid, how much each class grew or shrank. "
            "Train a model on the result together with the temperature change between the same dates.\n"
            "The maps may have any size, grid and CRS, and hold class codes or one band of shares for each class. "
            "Each pixel counts by its true area in each cell, codes are never interpolated, and only land that is "
            "mapped at both dates counts."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        band_help = tr("For a file with one band for each year: the band of this date.")
        self.add_raster("BEFORE", tr("Earlier map"), tr("The land cover at the earlier date."))
        self.add_band("BEFORE_BAND", tr("Band of the earlier map"), band_help, "BEFORE")
        self.add_raster("AFTER", tr("Later map"), tr("The land cover at the later date, with the same class codes."))
        self.add_band("AFTER_BAND", tr("Band of the later map"), band_help, "AFTER")
        add_cover_options(self)
        self.add_boolean(
            "SAME_CODES",
            tr("Whole classes really were replaced"),
            tr("Accept maps in which one class takes another's place everywhere, which looks like renumbered codes."),
            advanced=True,
        )
        self.add_raster_output(
            "OUTPUT",
            tr("Land-cover change"),
            tr("A cover layer: each class's change in share, then its earlier share, and last the mapped part."),
            styles.cover,
        )
        self.add_table_output(
            "TRANSITIONS",
            tr("Transitions"),
            tr("The km² that went from each class to each other, or stayed, over all mapped land on the grid."),
        )
        self.add_raster_output(
            "TRANSITION_MAP",
            tr("Main change"),
            tr("The conversion that covers most of each cell. Its values are the table's map_value."),
            styles.classes,
        )

    def execute(self, job: Job) -> None:
        from ..core.cover.build import land_cover_change
        from ..core.executor import open_executor

        before, after = map_input(job, "BEFORE", "BEFORE_BAND"), map_input(job, "AFTER", "AFTER_BAND")
        options = replace(cover_options(job), same_codes=job.boolean("SAME_CODES"))
        with open_executor(job.cluster_address) as executor:
            transitions = land_cover_change(
                before, after, job.main_output, job.output("TRANSITION_MAP"), options, executor, job.progress
            )
        job.write_table("TRANSITIONS", _COLUMNS, (row._asdict() for row in transitions))
