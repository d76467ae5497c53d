"""Writing maps of effects, their bounds and their support."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..models.model import Model
from ..outputs import PathLike
from ..rasters.access import RasterWriter, create_raster
from ..rasters.grid import Window
from .patch import UNCHANGED


@dataclass(frozen=True)
class EffectFiles:
    """Staged paths (see `outputs`). None skips a file."""

    effect: PathLike | None = None
    lower: PathLike | None = None
    upper: PathLike | None = None
    support: PathLike | None = None

    @property
    def bounded(self) -> bool:
        return bool(self.lower or self.upper)


class EffectMaps(NamedTuple):
    window: Window  # of the model's grid
    effect: np.ndarray  # (period, row, column)
    half_width: np.ndarray | float
    support: np.ndarray | None  # (period, row, column)


def model_metadata(model: Model, kind: str, as_measured: bool = False) -> dict[str, str]:
    """What every layer that comes from a model says about itself."""
    entries = {"KIND": kind, "QUANTITY": model.quantity, "METHOD": model.method, "WARNING": model.diagnostics.veto}
    entries["VIEW"] = "as measured" if as_measured else "ground"
    return {key: value for key, value in entries.items() if value}


class EffectWriter:
    def __init__(self, rasters: dict[int, RasterWriter], support: RasterWriter | None, extent: Window) -> None:
        self._rasters, self._support, self._extent = rasters, support, extent
        self.limit = 0.0  # the largest effect so far, in size

    def write(self, maps: EffectMaps) -> None:
        row, column, _, _ = maps.window.within(self._extent)
        self.limit = float(np.fmax.reduce(np.abs(maps.effect), None, initial=self.limit))
        for side, raster in self._rasters.items():
            raster.write(maps.effect + side * maps.half_width if side else maps.effect, row, column)
        if self._support is not None and maps.support is not None:
            self._support.write(maps.support, row, column)


@contextmanager
def create_effect_rasters(
    files: EffectFiles,
    model: Model,
    extent: Window,
    periods: Sequence[str] = (),
    unit: str = "°C",
    as_measured: bool = False,
) -> Iterator[EffectWriter]:
    """Rasters on a window of the model's grid, with a band for each of the model's periods or of `periods`."""
    grid = model.grid.part(extent)
    kinds = {0: (files.effect, "effect"), -1: (files.lower, "lower bound"), 1: (files.upper, "upper bound")}
    with ExitStack() as stack:
        rasters = {
            side: stack.enter_context(
                create_raster(path, grid, periods or model.periods, model_metadata(model, kind, as_measured), unit=unit)
            )
            for side, (path, kind) in kinds.items()
            if path
        }
        support = None
        if files.support:
            metadata = model_metadata(model, "support")
            support = stack.enter_context(
                create_raster(files.support, grid, periods or model.periods, metadata, dtype="u1", nodata=UNCHANGED)
            )
        writer = EffectWriter(rasters, support, extent)
        yield writer
        for raster in rasters.values():
            raster.dataset.SetMetadataItem("SCALE", repr(writer.limit))
