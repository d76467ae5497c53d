"""What a method is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...executor import THREADS, Executor
from ..response import Response


@dataclass(frozen=True)
class Options:
    remove_background: bool = True
    tune: bool = False
    seed: int = 0
    settings: Mapping[str, float] = field(default_factory=dict)  # given by hand, by name
    executor: Executor = THREADS  # runs the folds of methods that refit for each


@dataclass(frozen=True)
class Fit:
    """What a method learned for one period. Maps are shaped like the training data's temperature."""

    response: Response
    held_out: np.ndarray  # °C due to land cover, each cell predicted without its fold
    background: np.ndarray | None  # °C that was removed, if any
    settings: dict[str, Any]  # JSON values that were given or chosen, for the report
