"""Time each step through Processing beside its peers, and print a Markdown table.

Every contender runs in a process of its own, so that its peak memory is its own. All input is simulated.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from harness import PLUGIN, REPEATS, Case, measure

HEADER = ("Step", "Input", "Run by", "Time (s)", "First run (s)", "CPU (s)", "Peak (MB)", "Time ÷ plugin's", "Target")


def cases_of(module: str) -> dict[str, Case]:
    return {case.name: case for case in importlib.import_module(module).CASES}


def all_cases() -> Iterator[tuple[str, Case]]:
    for path in sorted(Path(__file__).parent.glob("*.py")):
        if re.search(r"^CASES\b", path.read_text(encoding="utf-8"), re.M):
            yield from ((path.stem, case) for case in cases_of(path.stem).values())


def in_child(folder: Path, /, **request: Any) -> dict[str, Any]:
    """The answer to a request from a new process. Its "error" is the last thing that a failed one said."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        answer = Path(scratch) / "answer.json"
        command = [sys.executable, __file__, "--child", json.dumps({**request, "answer": str(answer)})]
        kept = scratch if "contender" in request else request["folder"]
        child = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "TMPDIR": kept})
        if answer.exists():
            return json.loads(answer.read_text())
        print(child.stderr, file=sys.stderr)
        return {"error": (child.stderr.strip().splitlines() or [f"exit status {child.returncode}"])[-1]}


def serve(request: dict[str, Any]) -> None:
    case = cases_of(request["module"])[request["case"]]
    if "contender" in request:
        answer = measure(case.contenders[request["contender"]], request["inputs"])
    else:
        answer = {"inputs": case.prepare(Path(request["folder"]), request["size"])}
    Path(request["answer"]).write_text(json.dumps(answer, default=str))
    os._exit(0)  # QGIS's tear-down can crash


def rows_of(module: str, case: Case, size: str, folder: Path, with_peers: bool) -> Iterator[list[str]]:
    (folder / module).mkdir(exist_ok=True)
    prepared = in_child(folder, module=module, case=case.name, size=size, folder=str(folder / module))
    results = {PLUGIN: prepared}
    if "error" not in prepared:
        results = {
            name: in_child(folder, module=module, case=case.name, contender=name, **prepared)
            for name in (case.contenders if with_peers else [PLUGIN])
        }
    ours = results[PLUGIN].get("seconds")
    rivals = [results[name]["seconds"] for name in case.peers if "seconds" in results.get(name, {})]
    for name, result in results.items():
        row = [case.name, case.sizes[size], name] if name == PLUGIN else ["", "", name]
        if "error" in result:
            yield [*row, f"failed: {result['error']}".replace("|", "/"), *[""] * 5]
            continue
        row[2] += f" ({result['note']})" if result["note"] else ""
        row += [f"{result[key]:.3g}" for key in ("seconds", "first", "cpu")] + [f"{result['megabytes']:.0f}"]
        ratio = f"{result['seconds'] / ours:.2f}" if ours and name != PLUGIN else ""
        fastest = name in case.peers and result["seconds"] == min(rivals)
        shows_target = fastest or (name == PLUGIN and not case.peers)
        yield [*row, f"**{ratio}**" if fastest and ratio else ratio, case.target if shows_target else ""]


def machine() -> str:
    from osgeo import gdal
    from qgis.core import Qgis

    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"{model[1] if model else platform.processor()}, {cores} cores, {platform.system()}, "
        f"QGIS {Qgis.QGIS_VERSION.partition('-')[0]}, GDAL {gdal.__version__}, Python {platform.python_version()}. "
        f"Best of up to {REPEATS} runs; the first includes imports. Peak memory includes QGIS. "
        "The fastest peer is in bold."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="steps or modules to run, with * as a wildcard (default: all)")
    parser.add_argument("--size", action="append", help="only this size, such as small or large")
    parser.add_argument("--no-peers", action="store_true", help="time only the plugin")
    parser.add_argument("--list", action="store_true", help="list the steps and their sizes")
    parser.add_argument("--inputs", type=Path, help="keep the simulated input in this folder, for the next run")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        serve(arguments.child)
    chosen = [
        (module, case, size)
        for module, case in all_cases()
        for size in case.sizes
        if any(fnmatch(case.name, name) or module == name for name in arguments.names or ["*"])
        and size in (arguments.size or [size])
    ]
    if not chosen:
        parser.error("no such step or size: see --list")
    if arguments.list:
        print("\n".join(f"{module}: {case.name} ({size}): {case.sizes[size]}" for module, case, size in chosen))
        return 0
    print(f"{machine()}\n\n| {' | '.join(HEADER)} |\n|---|---|---|{'--:|' * 5}---|", flush=True)
    failed = False
    with tempfile.TemporaryDirectory(prefix="lctemp-bench-") as temporary:
        folder = (arguments.inputs or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for module, case, size in chosen:
            for row in rows_of(module, case, size, folder, not arguments.no_peers):
                failed = failed or row[3].startswith("failed")
                print(f"| {' | '.join(row)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
