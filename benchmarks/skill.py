"""SKILL, whose folds are downdated, beside that of true refits: python benchmarks/skill.py [WORLD ...]"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import harness  # noqa: F401 (it makes the tests' helpers importable)
from accuracy import trained_on
from osgeo import gdal
from refits import refitted_skill
from worlds import DIFFICULTIES, World

MOST_CELLS = 300  # along a side: larger worlds take minutes to refit

if __name__ == "__main__":
    gdal.UseExceptions()
    print("| Simulated world | SKILL | By refitting |\n|---|--:|--:|")
    for name in sys.argv[1:] or [name for name, each in DIFFICULTIES.items() if each.cells <= MOST_CELLS]:
        with tempfile.TemporaryDirectory() as folder:
            trained = trained_on(World(DIFFICULTIES[name], 301), Path(folder))
        print(f"| {name} | {trained.model.scores.skill:.3f} | {refitted_skill(trained):.3f} |", flush=True)
