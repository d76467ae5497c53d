"""Messages name parameters and tools by their ids. Here they get the names that the caller sees.

Only the plugin's own words change: the fixed parts of the sentences in the translation template, and their
placeholder {parameter}. All else that was filled in is the user's, such as a file or a class that is called MAP.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache
from string import Formatter
from typing import Callable

from ...core.about import RESOURCES
from ...core.text import tr
from .. import all_tools
from .spec import Parameter, Tool

_ID = re.compile(r"\b(?:[A-Z][A-Z0-9_]{2,}|lctemp:\w+)\b")
_FILLED_IN = ".*?"


def dialog_names(tool: Tool) -> dict[str, str]:
    return _names(tool, lambda each: f"“{each.title}”", lambda other: f"“{other.title}”")


def script_names(tool: Tool) -> dict[str, str]:
    return _names(tool, lambda each: f"`{each.keyword}`", lambda other: f"`api.{other.script.function}`")


def _names(tool: Tool, of_parameter: Callable[[Parameter], str], of_tool: Callable[[Tool], str]) -> dict[str, str]:
    """A message may send the user to another tool's parameter, which is named too if all tools call it the same."""
    called: dict[str, set[str]] = {}
    for name, other in all_tools().items():
        called["lctemp:" + name] = {of_tool(other)}
        for each in (*other.inputs, *other.advanced, *other.outputs):
            called.setdefault(each.name, set()).add(of_parameter(each))
    own = {each.name: of_parameter(each) for each in (*tool.outputs, *tool.inputs, *tool.advanced)}
    return {**{name: min(names) for name, names in called.items() if len(names) == 1}, **own}


def renamed(message: str, names: Mapping[str, str]) -> str:
    if names.keys().isdisjoint(_ID.findall(message)):
        return message
    spans = list(_own_spans(message))

    def name_of(word: re.Match[str]) -> str:
        own = any(start <= word.start() and word.end() <= end for start, end in spans)
        return names.get(word[0], word[0]) if own else word[0]

    return _ID.sub(name_of, message)


def _own_spans(message: str) -> Iterator[tuple[int, int]]:
    for sentence in map(tr, _sentences()):
        parts = [(fixed, field) for fixed, field, _, _ in Formatter().parse(sentence)]
        # A text with no words of its own around an id, such as a label, would match the user's.
        if " " in sentence and all(fixed in message for fixed, _ in parts):
            pieces = (
                f"({re.escape(fixed)})" + {None: "", "parameter": r"(\w+)"}.get(field, _FILLED_IN)
                for fixed, field in parts
            )
            pattern = "".join(pieces).removeprefix("()" + _FILLED_IN)
            for match in re.finditer(pattern, message, re.S):
                yield from map(match.span, range(1, len(match.groups()) + 1))


@cache
def _sentences() -> list[str]:
    """Those of the plugin that may name a parameter or a tool."""
    template = (RESOURCES / "translations" / "lctemp.pot").read_text("utf-8")
    quoted = re.findall(r'^msgid ((?:".*"\n)+)', template, re.M)
    return [ast.literal_eval(f"({each})") for each in quoted if _ID.search(each) or "{parameter}" in each]
