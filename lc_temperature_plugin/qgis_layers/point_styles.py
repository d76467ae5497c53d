"""How layers of stations look."""

from __future__ import annotations

from qgis.core import QgsMarkerSymbol, QgsRuleBasedRenderer, QgsSingleSymbolRenderer, QgsVectorLayer

from ..core.palette import EFFECT_COLOURS
from ..core.text import tr

CLOSE = 0.3  # °C: about a logger's own accuracy


def _marker(shape: str, colour: str, size: float) -> QgsMarkerSymbol:
    return QgsMarkerSymbol.createSimple({"name": shape, "color": colour, "outline_color": "#202020", "size": str(size)})


def residuals(layer: QgsVectorLayer) -> None:
    """Blue where it is cooler than predicted, red where it is warmer, and a cross for what was left out."""
    if not layer.isSpatial():
        return
    root, used = QgsRuleBasedRenderer.Rule(None), "\"status\" = 'used' AND "
    for label, rule, symbol in (
        (tr("Cooler than predicted"), f'{used}"residual" < -{CLOSE}', _marker("circle", EFFECT_COLOURS[1], 2.6)),
        (tr("About as predicted"), f'{used}abs("residual") <= {CLOSE}', _marker("circle", "#ffffff", 2.2)),
        (tr("Warmer than predicted"), f'{used}"residual" > {CLOSE}', _marker("circle", EFFECT_COLOURS[-2], 2.6)),
        (tr("Left out"), "\"status\" <> 'used'", _marker("cross2", "#202020", 3)),
    ):
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    layer.setRenderer(QgsRuleBasedRenderer(root))


def stations(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_marker("circle", "#ffffff", 2.2)))


def new_sites(layer: QgsVectorLayer) -> None:
    if layer.isSpatial():
        layer.setRenderer(QgsSingleSymbolRenderer(_marker("star", "#f0e442", 5)))
