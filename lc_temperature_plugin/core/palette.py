"""Colours and scales shared by map layers and figures. The ramps are ColorBrewer's colour-blind-safe ones."""

from __future__ import annotations

import math

# Cooler to warmer (RdBu).
EFFECT_COLOURS = ("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b")
EFFECT_OPACITY = (255, 255, 255, 235, 0, 235, 255, 255, 255)  # no effect is clear
# Cold to hot (RdYlBu).
TEMPERATURE_COLOURS = ("#4575b4", "#91bfdb", "#e0f3f8", "#ffffbf", "#fee090", "#fc8d59", "#d73027")
# Low to high (YlOrBr).
ELEVATION_COLOURS = ("#ffffe5", "#fee391", "#fe9929", "#cc4c02", "#662506")
# Few to many (Purples).
POPULATION_COLOURS = ("#fcfbfd", "#bcbddc", "#807dba", "#3f007d")
EXTRAPOLATED_COLOUR = "#7b3294"
NO_EVIDENCE_COLOUR = "#404040"


def scale_limit(largest: float) -> float:
    """The round number at or above `largest` that ends a diverging scale; 1 if there is nothing to show."""
    if not 0 < largest < math.inf:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(largest))
    return next(
        float(f"{step * decade:.1e}")
        for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
        if step * decade >= largest * (1 - 1e-6)
    )
