"""Drawing a map of land cover in its class colours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsPalettedRasterRenderer, QgsRasterLayer
from qgis.PyQt.QtGui import QColor

from . import styles

if TYPE_CHECKING:
    from ..core.cover.legend import Legend


def land_cover(layer: QgsRasterLayer, legend: Legend | None = None, band: int | None = None) -> None:
    """A class raster, or a map from `buildmap`. `legend` and `band` are a class raster's, if its file lacks them.

    Any other stack of shares has no band of classes to draw. A cover layer then shows its largest class's share, and
    the rest keep their style.
    """
    from ..core.cover.layer import open_cover
    from ..core.cover.legend import Legend
    from ..core.cover.maps import open_map

    cover_map = open_map(layer.source(), band, legend)
    if cover_map.stack is None:
        present = cover_map.class_codes(cover_map.sampled_codes()[0].tolist()) | cover_map.named - cover_map.unmapped
        labels = {code: cover_map.labels.get(code, ("", "")) for code in present}
        legend = legend or Legend.of((code, name or str(code), colour) for code, (name, colour) in labels.items())
        band, entries = cover_map.band, [(code, each) for each in legend.classes for code in each.codes]
    elif not cover_map.stack.mapped_band:
        return
    elif (cover := open_cover(layer.source())).shown_band:
        band, entries = cover.shown_band, list(enumerate(cover.legend.classes))
    else:
        styles.cover(layer)
        return
    classes = [QgsPalettedRasterRenderer.Class(value, QColor(each.colour), each.name) for value, each in entries]
    layer.setRenderer(QgsPalettedRasterRenderer(None, band, classes))
    layer.triggerRepaint()
