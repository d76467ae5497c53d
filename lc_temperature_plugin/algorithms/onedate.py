"""The whole job in one dialog, from a map and temperatures of one date."""

from ..core.text import tr
from .framework.workflow import READING_PARAMETERS, UNIT_PARAMETERS, Workflow, same_names


class OneDate(Workflow):
    def displayName(self) -> str:
        return tr("From raw files to a scenario map (one date)")

    def shortHelpString(self) -> str:
        return tr(
            "Runs the whole job: compares the temperature of nearby cells that differ in land cover, learns what "
            "each class does, and maps the effect of your polygons.\n"
            "It needs one map and the temperatures of about the same years. Read the model report first: it says "
            "whether to trust the result. Save the model to a file to try more scenarios without training again."
        )

    def build(self) -> None:
        temperatures = {
            "INPUT": ("TEMPERATURE", tr("Temperatures")),
            **same_names("YEARS", *UNIT_PARAMETERS, "QUALITY", *READING_PARAMETERS),
        }
        self.step("seasonaltemperature", temperatures, {}, {})
        self.step(
            "landcovershares",
            same_names("INPUT", "BAND", "LEGEND", "LEGEND_FILE", "NO_DATA"),
            {"GRID": "seasonaltemperature"},
            {},
        )
        self.train_and_apply("landcovershares", "seasonaltemperature", "INPUT", "BAND")
