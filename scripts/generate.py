"""Write docs/algorithms.md from the tools' declarations, and the ready-made models as files for the model designer."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import checkout

from lc_temperature_plugin.algorithms.workflows import WORKFLOWS, Workflow
from lc_temperature_plugin.gui.desktop import anchor_of
from lc_temperature_plugin.tools import GROUP_OF
from lc_temperature_plugin.tools.framework import spec

REFERENCE = checkout.ROOT / "docs" / "algorithms.md"
MODELS = checkout.ROOT / "resources" / "models"
Row = tuple[str, str, str]  # name, kind, meaning
_INTRODUCTION = """# Algorithms

<!-- Made from the tools' declarations by `make generated`. -->

They are in the Processing toolbox under **Land cover temperature**. Scripts and models use the ids:

```sh
qgis_process plugins enable lc_temperature_plugin
qgis_process run lctemp:sampledata -- OUTPUT=sample
```

In a [script](scripts.md), a parameter's name is in small letters, unless another stands in brackets.
A choice is given by its number, or in a script also by the key in brackets. Every output but `OUTPUT` can be skipped.
[Saving results](outputs.md) has their formats. An optional input that several tools share is described at the first.
"""


def _text(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", text).replace("\n", " ")


def _link(algorithm: Any) -> str:
    return f"[{algorithm.displayName()}](#{anchor_of(algorithm.displayName())})"


def _row(each: spec.Parameter) -> Row:
    name, kind, help = f"`{each.name}`", each.kind, f"**{_text(each.title)}.** {_text(each.help)}".strip()
    if each.argument:
        name += f" (`{each.argument}`)"
    if isinstance(each, spec.Choice):
        keys = (f" (`{key}`)" if key not in ("", label) else "" for key, label in each.options.items())
        options = (f"{n} {_text(label)}{key}" for n, (label, key) in enumerate(zip(each.options.values(), keys)))
        help += " Options: " + "; ".join(options) + "."
    if isinstance(each, spec.Input):
        kind = each.expected if isinstance(each, spec.Number) else kind
        if each.default is not None:
            kind += f", default {each.default:g}" if isinstance(each.default, float) else f", default {each.default}"
        elif not each.required:
            kind += ", optional"
        name = f"`{each.keyword}`" if each.only_in == "script" else name
        kind += {"": "", "script": ", only in scripts", "qgis": ", only in QGIS"}[each.only_in]
    return name, kind, help


def _rows(listed: Sequence[spec.Parameter], link: str, described_at: dict[Row, str]) -> Iterator[Row]:
    """Notes where each row first stands, and refers there for an optional input that comes again."""
    shared: dict[str, list[str]] = {}
    for each in listed:
        row = _row(each)
        is_optional_input = isinstance(each, spec.Input) and (not each.required or each.default is not None)
        if described_at.setdefault(row, link) == link or not is_optional_input:
            yield row
        else:
            shared.setdefault(described_at[row], []).append(row[0])
    yield from ((", ".join(names), "", f"As in {first}") for first, names in shared.items())


def _section(algorithm: Any, described_at: dict[Row, str]) -> Iterator[str]:
    function = "" if isinstance(algorithm, Workflow) else f", `api.{algorithm.tool.script.function}`"
    yield f"\n## {algorithm.displayName()}\n\n`{algorithm.id()}`{function}\n"
    yield "\n\n".join(_text(paragraph) for paragraph in algorithm.shortHelpString().splitlines() if paragraph)
    if isinstance(algorithm, Workflow):
        steps = ", ".join(f"`{name}`" for name in algorithm.steps)
        yield f"\nIts steps and their parameters are those of {steps}."
        yield f"To change it, open `resources/models/{algorithm.name()}.model3` in the model designer."
        return
    tool = algorithm.tool
    for title, listed in (
        ("Input", tool.inputs),
        ("Advanced", tool.advanced),
        ("Output", [*tool.outputs, *tool.results]),
    ):
        if listed:
            yield f"\n| {title} | Kind | Meaning |\n|---|---|---|"
            rows = _rows(listed, _link(algorithm), described_at)
            yield from (f"| {' | '.join(row)} |" for row in rows)


def reference(provider: Any) -> str:
    listed = map(provider.algorithm, [*GROUP_OF, *(workflow().name() for workflow in WORKFLOWS)])
    algorithms = sorted(listed, key=lambda algorithm: algorithm.group())
    lines = [_INTRODUCTION, "| Group | Algorithm | Id |\n|---|---|---|"]
    lines += (f"| {algorithm.group()} | {_link(algorithm)} | `{algorithm.id()}` |" for algorithm in algorithms)
    described_at: dict[Row, str] = {}
    return "\n".join([*lines, *(line for each in algorithms for line in _section(each, described_at)), ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        provider = checkout.start_qgis(profile).provider
        REFERENCE.write_text(reference(provider), encoding="utf-8")
        MODELS.mkdir(exist_ok=True)
        for workflow in (each() for each in WORKFLOWS):
            workflow.toFile(str(MODELS / f"{workflow.name()}.model3"))
    checkout.leave()
