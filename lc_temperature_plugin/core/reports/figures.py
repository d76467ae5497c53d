"""Figures for reports. They use neither pyplot nor global settings, so any thread may draw them."""

from __future__ import annotations

import base64
import io
import textwrap
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, cast

import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from ..palette import EFFECT_COLOURS
from ..text import shortened
from .page import Html, element, escaped

WIDTH = 9.6  # inches: the page's width
DPI = 150
DIVERGING = LinearSegmentedColormap.from_list("effect", EFFECT_COLOURS)  # as on the map layers
NO_DATA = "#d9d9d9"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
SERIES = ("#000000", "#0072b2", "#009e73", "#d55e00", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442")
LONGEST_LABEL = 32
_OWN_FONT = "DejaVu Sans"  # matplotlib's, which has Latin, Greek and Cyrillic, but no Asian script

_drawing = threading.Lock()  # matplotlib's text layout and fonts are shared between figures


def new_figure(height: float, width: float = WIDTH, constrained: bool = True) -> Figure:
    """An empty figure, sized in inches. Placing the axes by hand (not `constrained`) draws in half the time."""
    figure = Figure(figsize=(width, height), dpi=DPI, constrained_layout=constrained, facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def label(text: object, longest: int = LONGEST_LABEL) -> str:
    """A user's text for a figure: on one line, shortened, and never read as a formula or as a hidden legend entry."""
    line = shortened(text, longest).replace("$", r"\$")
    return f" {line}" if line.startswith("_") else line


def panels(count: int, height: float, across: int = 5, margin: float = 0.5, **shared: bool) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes in rows that are `height` inches high, and `margin` more for labels."""
    across = min(across, count)
    down = -(-count // across)
    figure = new_figure(height * down + margin, min(WIDTH, 1.6 * height * across + 1))
    every = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for axes in every[count:]:
        axes.remove()
    for axes in every[:count]:
        axes.tick_params(labelsize=9)
    return figure, every[:count]


def label_panels(every: list[Any], across: str, up: str = "") -> None:
    """Name the axes that panels share: under those with none below, and beside the first of each row."""
    for index, axes in enumerate(every):
        columns = axes.get_gridspec().ncols
        if index + columns >= len(every):
            axes.set_xlabel(textwrap.fill(across, 24), fontsize=9)
        if index % columns == 0:
            axes.set_ylabel(up, fontsize=9)


def name_ticks(axis: Any, places: Iterable[float], names: Iterable[str], **style: Any) -> None:
    axis.set_ticks(list(places))
    axis.set_ticklabels(list(names), fontsize=9, **style)


def symmetric_limit(values: np.ndarray, quantile: float = 1.0) -> float:
    """The end of a colour scale that is centred on zero."""
    sizes = np.abs(values[np.isfinite(values)])
    return max(float(np.quantile(sizes, quantile)), 1e-6) if sizes.size else 1.0


def draw_map(axes: Any, values: np.ndarray, title: str = "", **style: Any) -> Any:
    """A (row, column) map without axes, grey where it is NaN. `style` goes to `imshow`, whose image is returned."""
    axes.set(xticks=[], yticks=[], facecolor=NO_DATA)
    axes.set_title(label(title), fontsize=10)
    step = -(-max(values.shape[:2]) // 1500)
    return axes.imshow(values[::step, ::step], **{"interpolation": "nearest", **style})


def picture(figure: Figure) -> bytes:
    """A PNG."""
    content = io.BytesIO()
    with _drawing:
        for text in figure.findobj(Text):
            if lacking := _lacking(text.get_text()):
                text.set_fontfamily([*_fonts_with(lacking), _OWN_FONT])
        # `savefig` would draw it twice.
        cast(FigureCanvasAgg, figure.canvas).print_png(content, pil_kwargs={"compress_level": 3})
    return content.getvalue()


@lru_cache(maxsize=1024)
def _lacking(text: str) -> frozenset[str]:
    return frozenset() if text.isascii() else frozenset(text) - _characters(font_manager.findfont(_OWN_FONT)) - {"\n"}


@lru_cache(maxsize=1)
def _characters(font_file: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(font_file).get_charmap()))
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()


@lru_cache(maxsize=64)
def _fonts_with(characters: frozenset[str]) -> list[str]:
    """This computer's fonts that have them. One with Latin too comes first: before 3.6, matplotlib uses only one."""
    listed = font_manager.fontManager.ttflist
    fonts = {font.name: font.fname for font in listed if font.style == "normal" and "Last Resort" not in font.name}
    has = {name: _characters(file) & {*characters, "a"} for name, file in sorted(fonts.items())}
    chosen, left = [], set(characters)
    while has:
        best = max(has, key=lambda name: (len(left & has[name]), "a" in has[name]))
        if not left & has[best]:
            break
        chosen.append(best)
        left -= has[best]
    return chosen


def embedded(figure: Figure, caption: str) -> Html:
    """The figure as a picture inside the page, above its caption."""
    source = "data:image/png;base64," + base64.b64encode(picture(figure)).decode("ascii")
    image = Html(f'<img src="{source}" width="{round(figure.get_figwidth() * 100)}" alt="{escaped(str(caption))}">')
    return element("figure", image, element("figcaption", caption))
