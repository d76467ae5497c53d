"""Albedo from Landsat's surface reflectance, by which built land can be split into dark and bright."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import create_raster
from ..rasters.grid import Grid
from ..text import tr
from .data_sets import LANDSAT, LANDSAT_ALBEDO
from .download import Downloader, placed
from .maps import Fetched, tags_of
from .order import ALBEDO_VIEWS
from .selection import LEAST_GAP, View, is_clear, no_flags

# Of blue, red, near infrared and the two shortwave infrareds: Liang 2001, doi:10.1016/S0034-4257(00)00205-4.
_WEIGHTS, _INTERCEPT = (0.356, 0.130, 0.373, 0.085, 0.072), -0.0018
_SCALE, _OFFSET = 0.0000275, -0.2  # from Collection 2's stored numbers to reflectance


def _clearest(views: Sequence[View]) -> list[View]:
    """Until all the land has enough: a pass may show only a part of the area."""
    chosen, seen = [], np.zeros(1, int)
    for view in sorted(views, key=lambda view: -view.clear_land.mean()):
        if np.mean(view.clear_land & (seen < ALBEDO_VIEWS)) > LEAST_GAP:
            chosen.append(view)
            seen = seen + view.clear_land
    return chosen


def write_albedo(
    path: PathLike, views: Sequence[View], grid: Grid, downloader: Downloader, progress: Progress
) -> list[Fetched]:
    """The median of each place's clearest views, as a fraction."""
    chosen = _clearest([view for view in views if all(item.colours for item in view.scenes.items)])
    if not chosen:
        raise UserError(tr("The catalogue has no reflectance for these scenes. Switch WITH_ALBEDO off."))
    assets = [asset for view in chosen for item in view.scenes.items for asset in item.colours]
    files = downloader.fetch(assets, progress.part(0, 0.8))
    if missing := [asset for asset in assets if asset not in files]:
        message = tr("Landsat's reflectance cannot be read: {cause}. Try again later, or switch WITH_ALBEDO off.")
        raise UserError(message.format(cause=downloader.why_missing(missing[0])))
    albedo = np.full((len(chosen), grid.height, grid.width), np.nan, "f4")
    for layer, view in zip(albedo, progress.part(0.8, 1).each(chosen)):
        for item, flags in zip(view.scenes.items, view.flags):
            stored = [placed(files[asset], grid, 0) for asset in item.colours]
            own = _INTERCEPT + sum(weight * (_SCALE * band + _OFFSET) for weight, band in zip(_WEIGHTS, stored))
            usable = np.all(stored, 0) & is_clear(placed(flags, grid, no_flags(LANDSAT)), LANDSAT)
            np.copyto(layer, np.clip(own, 0, 1), where=usable & np.isnan(layer))
    fetched = [Fetched.of(LANDSAT_ALBEDO, item, view.clear.mean()) for view in chosen for item in view.scenes.items]
    with create_raster(path, grid, [tr("Albedo")], tags_of(fetched)) as raster:
        seen = np.isfinite(albedo).any(0)
        albedo[0, seen] = np.nanmedian(albedo[:, seen], 0)
        raster.write(albedo[:1])
    return fetched
