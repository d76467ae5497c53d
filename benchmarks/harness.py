"""What a benchmark is, and how one contender is timed. `run.py` gathers every module's `CASES`."""

from __future__ import annotations

import importlib
import resource
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Callable

ROOT = Path(__file__).resolve().parent.parent
PLUGIN = "Plugin"
REPEATS = 3
REPEAT_SECONDS = 10  # no further run is started after so long
NOTES: list[str] = []  # what a contender measured besides time, for the table

Inputs = dict[str, Any]  # JSON values, such as paths
# Does the step once. One that has set-up of its own returns, as a float, the seconds that count.
Contender = Callable[[Inputs], Any]

sys.path += [str(ROOT / "scripts"), str(ROOT / "tests")]  # simulators and writers of files are shared with the tests
checkout = importlib.import_module("checkout")  # makes the plugin importable


@dataclass(frozen=True)
class Case:
    name: str
    sizes: Mapping[str, str]  # a description of the input for each size, such as "small" and "large"
    prepare: Callable[[Path, str], Inputs]  # writes simulated input of a size into a folder that its module shares
    plugin: Contender
    peers: Mapping[str, Contender] = field(default_factory=dict)  # other ways to do the same job
    references: Mapping[str, Contender] = field(default_factory=dict)  # shown, but no rivals: decoding alone, say
    target: str = ""  # such as "10x"

    @property
    def contenders(self) -> dict[str, Contender]:
        return {PLUGIN: self.plugin, **self.peers, **self.references}


def scratch(name: str) -> str:
    """A fresh path that ends in `name`. `run.py` removes it."""
    return str(Path(tempfile.mkdtemp()) / name)


@cache
def start_qgis() -> Any:
    """QGIS with Processing, started once. Returns the plugin."""
    return checkout.start_qgis(scratch("profile"))


def with_paths(parameters: dict[str, Any]) -> dict[str, Any]:
    """An output given as ".ext" goes to a scratch file."""
    return {
        key: scratch(key.lower() + value)
        if isinstance(value, str) and value[:1] == "." and value[1:].isalnum()
        else value
        for key, value in parameters.items()
    }


def run(algorithm: str, **parameters: Any) -> dict[str, Any]:
    """Run one of the plugin's algorithms, or any by its full id."""
    start_qgis()
    name = algorithm if ":" in algorithm else f"lctemp:{algorithm}"
    return importlib.import_module("processing").run(name, with_paths(parameters))


def _usage() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def _cpu_seconds() -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in _usage())


def measure(contender: Contender, inputs: Inputs) -> dict[str, Any]:
    """The best of a few runs in a QGIS that has already started, and the peak memory of the process or a child."""
    start_qgis()
    runs, began = [], time.perf_counter()
    while len(runs) < REPEATS and time.perf_counter() - began < REPEAT_SECONDS:
        wall, cpu = time.perf_counter(), _cpu_seconds()
        own = contender(inputs)
        runs.append((own if isinstance(own, float) else time.perf_counter() - wall, _cpu_seconds() - cpu))
    seconds, cpu = min(runs)
    peak = max(usage.ru_maxrss for usage in _usage()) * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": seconds, "first": runs[0][0], "cpu": cpu, "megabytes": peak / 1e6, "note": "".join(NOTES[-1:])}
