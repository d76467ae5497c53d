"""Calling a step from outside QGIS's own process."""

from __future__ import annotations

import shutil
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any, Callable

from harness import ROOT, Contender, scratch, with_paths
from profiles import PLUGIN, Profile


def installed(folder: Path | str, enabled: bool = True) -> Profile:
    profile = Profile(folder, enabled)
    for name in PLUGIN, "resources":
        shutil.copytree(ROOT / name, profile.plugins / PLUGIN / name)
    for name in "__init__.py", "metadata.txt":
        shutil.copy(ROOT / name, profile.plugins / PLUGIN)
    return profile


@cache
def own_profile() -> Profile:
    return installed(scratch("profile"))


def qgis_process(algorithm: str, **parameters: Any) -> None:
    """As `harness.run`."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in with_paths(parameters).items()}
    arguments = (f"{key}={value}" for key, values in lists.items() for value in values)
    done = own_profile().process("run", f"lctemp:{algorithm}", "--", *arguments)
    if done.returncode:
        sys.exit(done.stderr)


def other_ways(step: Callable[..., Any], script: Contender) -> dict[str, Contender]:
    """A case's references. `step` takes what calls an algorithm as `call`."""
    return {"qgis_process": partial(step, call=qgis_process), "A script, through the API": script}
