"""Drawing a map of land cover in its class colours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsRasterLayer
from qgis.PyQt.QtGui import QColor

from . import styles

if TYPE_CHECKING:
    from ..core.cover.maps import CoverMap


def land_cover(layer: QgsRasterLayer) -> None:
    """A map from `buildmap`. Any other cover layer has no band of classes, and shows its largest class's share."""
    from ..core.cover.layer import open_cover

    cover = open_cover(layer.source())
    if cover.shown_band:
        entries = [(index, each.name, QColor(each.colour)) for index, each in enumerate(cover.legend.classes)]
        styles.paletted(layer, entries, cover.shown_band)
    else:
        styles.cover(layer)


def in_class_colours(layer: QgsRasterLayer, baseline: CoverMap) -> bool:
    """A baseline in its model's colours. False for a stack of shares from elsewhere, which cannot be drawn so."""
    if baseline.stack is None:
        own = {code: each for each in (baseline.legend.classes if baseline.legend else ()) for code in each.codes}
        stored = {code: own.get(baseline.recoded.get(code, code)) for code in (*own, *baseline.recoded)}
        entries = [(code, each.name, QColor(each.colour)) for code, each in stored.items() if each]
        styles.paletted(layer, entries, baseline.band)
    elif baseline.stack.mapped_band:
        land_cover(layer)
    return baseline.stack is None or bool(baseline.stack.mapped_band)


def subdue(layer: QgsRasterLayer) -> None:
    """So that a background shows through a map of classes, and its reds and blues do not pass for an effect."""
    layer.renderer().setOpacity(0.45)
    layer.hueSaturationFilter().setSaturation(-60)
