"""Ground level from a surface model. Left in, the height of trees would take part of their effect as a covariate's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..rasters.access import SURFACE_MODEL_TAG
from ..rasters.georeference import Raster
from ..rasters.grid import Grid
from .methods.contrasts import local_mean
from .reading import Maps

# Metres: heights are compared between these two blurs. The first hides a shift between the layers, the second terrain.
NEAR, FAR = 45.0, 135.0


def class_heights(cells: Maps, covariates: Sequence[Raster], grid: Grid) -> np.ndarray | None:
    """(class, band): the usual step at each class's edges, in the bands that are surface models. None without any."""
    datasets = [raster.dataset for raster in covariates]
    surface = np.array(
        [bool(each.GetMetadataItem(SURFACE_MODEL_TAG)) for each in datasets for _ in range(each.RasterCount)]
    )
    if not surface.any():
        return None
    maps, classes = np.dstack([cells.shares, cells.covariates[..., surface]]), cells.shares.shape[-1]
    known, near = np.isfinite(maps).all(-1), max(NEAR / min(grid.cell_size), 0.5)
    contrasts = (local_mean(maps, known, near) - local_mean(maps, known, near * FAR / NEAR))[known].astype("f8")
    heights = np.zeros((classes, len(surface)), "f4")
    heights[:, surface] = np.linalg.lstsq(contrasts[:, :classes], contrasts[:, classes:], rcond=1e-2)[0]
    return heights
