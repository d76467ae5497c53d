"""What each mechanism of the default method is worth: the error with it and without, on a world that needs it.

python benchmarks/ablation.py [MECHANISM ...] [--seeds N]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from accuracy import Result, judge, trained_on
from osgeo import gdal
from worlds import DIFFICULTIES, World

from lc_temperature_plugin.core.models.methods.local import tuning

NONE = 1e-8  # of a prior's size


def _sizes(*kinds: str) -> dict[str, Any]:
    return {"PRIOR_SIZES": {**tuning.PRIOR_SIZES, **dict.fromkeys(kinds, NONE)}}


# The world, and the tuning numbers that turn the mechanism off.
MECHANISMS: dict[str, tuple[str, dict[str, Any]]] = {
    "shift": ("sensor out of register", {"MOST_SHIFT": 1e-4}),
    "blur": ("blurred sensor", {"MOST_BLUR": 0.31}),
    "spill-over": ("wide spill-over", {"MOST_ODDS": 0.002}),
    "evidence for wide bells": ("correlated noise", {"WIDE_EVIDENCE": -np.inf}),
    "wind": ("wind", {"DRIFT": 1e-4}),
    "odds for air": ("air, far-reaching", {"AIR_ODDS": tuning.OTHER_ODDS}),
    "patterns": ("gradual sign change", {"VARIATION": NONE}),
    "fronts": ("front", {"MOST_FRONTS": 0}),
    "detail": ("patchy, 90,000 cells", {"DETAIL_SIGNIFICANCE": np.inf}),
    "curves": ("saturating", _sizes("curve", "fine curve")),
    "fine curves": ("threshold", _sizes("fine curve")),
    "interactions": ("interacting classes", _sizes("interaction")),
    "weather that follows land cover": ("no effect, close weather", {"WEATHER_REACHES": (60,)}),
    "local weights": ("uneven noise", {"WEIGHT_REACH": 0}),
    "error threshold": ("mislabelled pixels", {"ERROR_GAIN": np.inf}),
}


def result(world: World) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        return judge(world, trained_on(world, Path(folder)).model, np.nan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanisms", nargs="*", help=", ".join(MECHANISMS))
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    gdal.UseExceptions()
    print("| Mechanism | Simulated world | Error, °C | Without | Coverage | Without |")
    print("|---|---|--:|--:|--:|--:|")
    for name in arguments.mechanisms or MECHANISMS:
        difficulty, off = MECHANISMS[name]
        worlds = [World(DIFFICULTIES[difficulty], 301 + seed) for seed in range(arguments.seeds)]
        whole = Result(*np.mean([result(world) for world in worlds], 0))
        with mock.patch.multiple(tuning, **off):
            less = Result(*np.mean([result(world) for world in worlds], 0))
        figures = f"{whole.error:.3f} | {less.error:.3f} | {whole.coverage:.0%} | {less.coverage:.0%}"
        print(f"| {name} | {difficulty} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
