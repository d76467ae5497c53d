"""Write docs/algorithms.md from the algorithms' help, and the ready-made models as files for the model designer."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from typing import Any

import checkout
from qgis.core import QgsProcessing

from lc_temperature_plugin.algorithms.framework.catalogue import GROUP_OF, group_title
from lc_temperature_plugin.algorithms.framework.workflow import Workflow
from lc_temperature_plugin.gui.help import anchor_of

REFERENCE = checkout.ROOT / "docs" / "algorithms.md"
MODELS = checkout.ROOT / "resources" / "models"
_KINDS = {
    "multilayer": "rasters",
    "source": "polygons",
    "string": "text",
    "enum": "choice",
    "boolean": "yes or no",
    "rasterDestination": "raster",
    "sink": "table or layer",
    "fileDestination": "file",
    "folderDestination": "folder",
}
_INTRODUCTION = """# Algorithms

<!-- Made from the algorithms' help by `make generated`. -->

They are in the Processing toolbox under **Land cover temperature**. Scripts and models use the ids:

```sh
qgis_process plugins enable lc_temperature_plugin
qgis_process run lctemp:sampledata -- OUTPUT=sample
```

A choice is given by its number. Every output but `OUTPUT` can be skipped. A run's files appear together or not at all,
and never replace an input. Rasters are saved as GeoTIFF, and tables as GeoPackage, CSV, XLSX, GeoJSON or FlatGeobuf.
"""


def _text(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", text).replace("\n", " ")


def _row(parameter: Any) -> str:
    kind, default = _KINDS.get(parameter.type(), parameter.type()), parameter.defaultValue()
    if kind == "polygons" and QgsProcessing.SourceType.TypeVector in parameter.dataTypes():
        kind = "table or layer"
    help = f"**{_text(parameter.description())}.** {_text(parameter.help())}"
    if parameter.type() == "enum":
        help += " Options: " + "; ".join(f"{n} {_text(option)}" for n, option in enumerate(parameter.options())) + "."
    if default not in (None, ""):
        kind += f", default {default:g}" if isinstance(default, float) else f", default {default}"
    elif parameter.flags() & parameter.Flag.FlagOptional and not parameter.isDestination():
        kind += ", optional"
    return f"| `{parameter.name()}` | {kind} | {help} |"


def _section(algorithm: Any) -> Iterator[str]:
    yield f"\n## {algorithm.displayName()}\n\n`{algorithm.id()}`\n"
    yield from (f"{_text(paragraph)}\n" for paragraph in algorithm.shortHelpString().splitlines() if paragraph)
    if isinstance(algorithm, Workflow):
        steps = ", ".join(f"`{name}`" for name in algorithm.steps)
        yield f"Its steps and their parameters are those of {steps}."
        yield f"To change it, open `resources/models/{algorithm.name()}.model3` in the model designer."
        return
    for title, outputs in ("Input", False), ("Output", True):
        yield "\n" * outputs + f"| {title} | Kind | Meaning |\n|---|---|---|"
        yield from (_row(each) for each in algorithm.parameterDefinitions() if each.isDestination() == outputs)
    for output in algorithm.outputDefinitions():
        if not algorithm.parameterDefinition(output.name()):
            yield f"| `{output.name()}` | result | {_text(output.description())}. |"


def reference(provider: Any) -> str:
    algorithms = [provider.algorithm(name) for name in GROUP_OF]
    lines = [_INTRODUCTION, "| Group | Algorithm | Id |\n|---|---|---|"]
    for algorithm in algorithms:
        anchor = anchor_of(algorithm.displayName())
        lines.append(
            f"| {group_title(algorithm.groupId())} | [{algorithm.displayName()}](#{anchor}) | `{algorithm.id()}` |"
        )
    return "\n".join([*lines, *(line for algorithm in algorithms for line in _section(algorithm)), ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        provider = checkout.start_qgis(profile).provider
        REFERENCE.write_text(reference(provider), encoding="utf-8")
        MODELS.mkdir(exist_ok=True)
        for name in GROUP_OF:
            if isinstance(workflow := provider.algorithm(name), Workflow):
                workflow.toFile(str(MODELS / f"{name}.model3"))
    checkout.leave()
