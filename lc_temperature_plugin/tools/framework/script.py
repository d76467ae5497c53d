"""A tool as a function for scripts."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any, Callable

import numpy as np

from ...core.errors import UserError
from ...core.progress import SILENT
from ...core.text import tr
from .job import Job
from .naming import script_names
from .spec import Choice, Input, Tool

_PROGRESS = "progress"


class Rows(list[dict[str, Any]]):
    """A table, with Python's numbers for numpy's and None for NaN. `results` has the tool's other results, by id."""

    def __init__(self, rows: Iterable[Mapping[str, Any]], results: Mapping[str, Any]) -> None:
        super().__init__(map(_plain, rows))
        self.results = _plain(results)


def _plain(row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: None if value != value else value.item() if isinstance(value, np.generic) else value
        for key, value in row.items()
    }


def function_of(tool: Tool, module: str) -> Callable[..., Any]:
    """With a signature and a docstring for `help`. `module` is the one that offers it."""
    script = tool.script
    ids = {each.keyword: each.name for each in (*tool.all_inputs("script"), *tool.outputs)}
    signature = _signature(tool)

    def function(*values: Any, **keywords: Any) -> Any:
        _require_known(keywords, signature.parameters)
        arguments = dict(signature.bind(*values, **keywords).arguments)
        progress = arguments.pop(_PROGRESS, None) or SILENT
        for shorthand in script.shorthands:
            if (value := arguments.pop(shorthand.argument, None)) is not None:
                arguments = {**shorthand.expand(value, arguments), **arguments}
        _require_known(arguments, ids)
        for keyword in {each.keyword for each in tool.outputs}.intersection(script.required.split()):
            if not arguments[keyword]:
                raise UserError(tr("{parameter} is missing. Give it a value.").format(parameter=f"`{keyword}`"))
        job = Job(tool, {ids[keyword]: value for keyword, value in arguments.items()}, progress, script_names(tool))
        answer = job.complete()
        return Rows(answer, job.results) if isinstance(answer, list) else answer

    function.__name__ = function.__qualname__ = script.function
    function.__module__, function.__doc__ = module, _docstring(tool)
    function.__dict__["__signature__"] = signature
    return function


def _require_known(given: Iterable[str], known: Iterable[str]) -> None:
    if unknown := sorted(set(given).difference(known)):
        message = tr("There is no argument “{name}”. Choose from: {names}.")
        raise UserError(message.format(name=unknown[0], names=", ".join(known)))


def _signature(tool: Tool) -> Signature:
    script = tool.script
    defaults: dict[str, Any] = {
        each.keyword: None if each.default is None else each.clean(None) for each in tool.all_inputs("script")
    }
    defaults |= dict.fromkeys([*(each.keyword for each in tool.outputs), *(each[0] for each in script.shorthands)])
    defaults[_PROGRESS] = None
    required, optional = script.required.split(), script.optional.split()
    by_keyword = [name for name in defaults if name not in (*required, *optional)]
    return Signature(
        [
            *(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in required),
            *(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=defaults[name]) for name in optional),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=defaults[name]) for name in by_keyword),
        ]
    )


def _docstring(tool: Tool) -> str:
    lines = []
    for each in (*tool.all_inputs("script"), *tool.outputs):
        kind = each.expected if isinstance(each, Input) else tr("{kind} to write").format(kind=each.kind)
        kind = tr("one of: {keys}").format(keys=kind) if isinstance(each, Choice) else kind
        lines.append(f"{each.keyword} ({kind}): {each.title}. {each.help}")
    lines += [f"{each.argument}: {each.help}" for each in tool.script.shorthands]
    lines.append(f"{_PROGRESS}: " + tr("A Progress, to take the messages, or to follow or cancel the run."))
    arguments = "\n".join(textwrap.fill(line, 110, subsequent_indent="    ") for line in lines)
    paragraphs = [f"{tool.title}. {tool.script.returns}", *filter(None, tool.help.splitlines())]
    return "\n\n".join([*(textwrap.fill(each, 110) for each in paragraphs), arguments])
