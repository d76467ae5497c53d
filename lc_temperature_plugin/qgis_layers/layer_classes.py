"""The class names and colours in a raster layer's style."""

from __future__ import annotations

import math

from qgis.core import QgsColorRampShader, QgsPalettedRasterRenderer, QgsRasterLayer, QgsSingleBandPseudoColorRenderer


def style_classes(layer: QgsRasterLayer | None) -> dict[int, tuple[str, str]]:
    """Names and colours by code, from a paletted style or from the labelled entries of a pseudocolour one."""
    renderer = layer.renderer() if layer else None
    if isinstance(renderer, QgsPalettedRasterRenderer):
        return {int(each.value): (each.label, each.color.name()) for each in renderer.classes() if each.value % 1 == 0}
    shader = renderer.shader() if isinstance(renderer, QgsSingleBandPseudoColorRenderer) else None
    ramp = shader.rasterShaderFunction() if shader else None
    if not isinstance(ramp, QgsColorRampShader):
        return {}
    discrete = ramp.colorRampType() == QgsColorRampShader.Type.Discrete
    classes: dict[int, tuple[str, str]] = {}
    for item in ramp.colorRampItemList():
        value = item.value
        if discrete and math.isfinite(value):  # the upper end of a range
            value = math.floor(value)
        elif discrete and len(classes) > 1 and max(classes) - min(classes) == len(classes) - 1:
            value = max(classes) + 1  # the open range after consecutive codes
        if value % 1 == 0 and _is_name(item.label):
            classes.setdefault(int(value), (item.label, item.color.name()))
    return classes


def _is_name(label: str) -> bool:
    """QGIS's own labels are numbers and ranges, such as "10.0000" or "<= 20"."""
    return any(map(str.isalpha, label.replace("inf", "")))
