"""The margin of zeros that reprojecting or clipping leaves when no nodata value is set."""

from __future__ import annotations

from itertools import product

import numpy as np
from osgeo import gdal
from scipy import ndimage, spatial

from ..errors import UserError
from ..text import tr
from .georeference import Raster
from .grid import Grid, Window

_LEAST_SIDE, _SAMPLES = 100, 512  # pixels along a raster: in fewer, a lone wood looks alike; no more are looked at
_MOST_PIXELS = 10**8  # a larger raster is a whole product, and takes seconds to look through
_LEAST_CORNER = 0.002  # of the raster, in each corner: a turn of a quarter of a degree cuts off so much
_LEAST_VALUED = 0.15  # of the pixels inside the margin: among fewer, empty corners are chance
_BARE_RIM = 0.3  # times the part that has values inside: the most that the outermost pixels have
_ABRUPT = 0.5  # times that part too: the least just inside a cut. A town in a cropped raster thins out.
_STRAYS = 0.01  # of the values: with more beyond their outline, those are a town's farms and roads
_GAP = 0.02  # of a side: zeros twice as wide part a winding outline
_NEAR = 0.03  # of a side: such a raster spans just its content, which therefore nears every side


def refuse_zero_margin(raster: Raster, area: Grid, name: str) -> None:
    """If it reaches into `area`. For a first band in which 0 is also a true value."""
    band, (_, _, height, width) = raster.dataset.GetRasterBand(1), raster.grid.whole
    marks_gaps = raster.no_data or band.GetMaskFlags() != gdal.GMF_ALL_VALID
    if marks_gaps or min(height, width) < _LEAST_SIDE or height * width > _MOST_PIXELS:
        return
    corners = (Window(row, column, 1, 1) for row, column in product((0, height - 1), (0, width - 1)))
    if any(raster.read_raw(band, corner).item() for corner in corners):
        return
    rows, columns = (np.linspace(0, size - 1, min(size, _SAMPLES)).astype(int) for size in (height, width))
    valued = np.array([raster.read_raw(band, Window(row, 0, 1, width))[0, columns] != 0 for row in rows.tolist()])
    raster.dataset.FlushCache()
    spans = zip((rows, columns), raster.grid.covering(area).slices)
    used = np.outer(*((at >= span.start) & (at < span.stop) for at, span in spans))
    if (margin_of(valued) & used).sum() > _LEAST_CORNER * used.sum():
        message = tr(
            "{parameter} has zeros all around its values, as reprojecting or clipping leaves them, and no nodata "
            "value. They would count as a true 0. Give the original raster, which may have any CRS and extent. If "
            "every 0 is true, assign the nodata value 255 or -9999 with Raster > Conversion > Translate."
        )
        raise UserError(message.format(parameter=name))


def margin_of(valued: np.ndarray) -> np.ndarray:
    """What lies around the values (row, column), if their outline nears every side and leaves out every corner."""
    sides = valued, valued[::-1], valued.T, valued.T[::-1]
    (height, width), outside = valued.shape, np.zeros(valued.shape, bool)
    if valued.mean() < _LEAST_VALUED / 2 or not all(each[: round(_NEAR * len(each)) + 1].any() for each in sides):
        return outside
    for down, across, offset in spatial.ConvexHull(np.argwhere(valued)).equations:
        outside |= down * np.arange(height)[:, None] + across * np.arange(width) + offset > 1e-6
    quarters = (each for half in np.array_split(outside, 2) for each in np.array_split(half, 2, 1))
    inside, rim = valued[~outside].mean(), np.concatenate([each[0] for each in sides]).mean()
    cut = all(quarter.sum() >= _LEAST_CORNER * valued.size for quarter in quarters)
    if not (cut and inside >= _LEAST_VALUED and rim <= _BARE_RIM * inside):
        return np.zeros_like(outside)
    border = ndimage.binary_dilation(outside, iterations=max(2, min(height, width) // 100)) & ~outside
    return outside & (valued[border].mean() >= _ABRUPT * inside or _has_winding_cut(valued))


def _has_winding_cut(valued: np.ndarray) -> bool:
    """Whether the values form one patch that ends abruptly, with nothing beyond it."""
    side = 2 * max(2, int(_GAP * min(valued.shape))) + 1
    valued = np.pad(valued, side)
    filled = ndimage.binary_fill_holes(ndimage.grey_closing(valued, side))
    patches, count = ndimage.label(ndimage.grey_opening(filled, side))
    if not count:
        return False
    patch = patches == np.bincount(patches[patches > 0]).argmax()
    beyond, border = ~ndimage.grey_dilation(patch, side), patch & ~ndimage.grey_erosion(patch, side)
    alone = valued[beyond].sum() <= _STRAYS * valued.sum()
    return bool(alone and valued[border].mean() >= _ABRUPT * valued[patch].mean())
