"""The whole job in one dialog, from maps and temperatures of two dates."""

from ..core.text import tr
from .framework.workflow import READING_PARAMETERS, UNIT_PARAMETERS, Workflow, same_names


class TwoDates(Workflow):
    def displayName(self) -> str:
        return tr("From raw files to a scenario map (two dates)")

    def shortHelpString(self) -> str:
        return tr(
            "Runs the whole job: works out how temperature and land cover changed between two dates, learns what "
            "each change does, and maps the effect of your polygons on the later map.\n"
            "Use it where the land has clearly changed between the dates. Read the model report first: it says "
            "whether to trust the result. Save the model to a file to try more scenarios without training again."
        )

    def build(self) -> None:
        temperatures = {
            "BEFORE": ("TEMPERATURE_BEFORE", tr("Earlier temperatures")),
            "AFTER": ("TEMPERATURE_AFTER", tr("Later temperatures")),
            **same_names(
                "BEFORE_YEARS", "AFTER_YEARS", *UNIT_PARAMETERS, "BEFORE_QUALITY", "AFTER_QUALITY", *READING_PARAMETERS
            ),
        }
        self.step("temperaturechange", temperatures, {}, {})
        maps = same_names("BEFORE", "BEFORE_BAND", "AFTER", "AFTER_BAND", "LEGEND", "LEGEND_FILE", "NO_DATA")
        self.step("landcoverchange", maps, {"GRID": "temperaturechange"}, {})
        self.train_and_apply("landcoverchange", "temperaturechange", "AFTER", "AFTER_BAND")
