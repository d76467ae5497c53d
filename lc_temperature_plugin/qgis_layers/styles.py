"""How outputs look. A style takes a layer and reads all that it needs from the layer's own file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from qgis import core as qgs
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from ..core import palette
from ..core.palette import EFFECT_COLOURS
from ..core.saving.containers import MARK, OWNER
from ..core.text import tr
from .scenario_layer import HAIRLINE, is_drawing, set_up_scenario_layer

if TYPE_CHECKING:
    from osgeo import gdal

    from ..core.cover.maps import CoverMap

Style = Callable[[qgs.QgsMapLayer], object]
# A layer connects its renderer by itself. Asking for its provider here is unsafe: PyQt learns late of objects that died
# in a worker thread, and may then take a new provider at the same address for a dead one.
_NO_INPUT = None
_SAMPLED_TILES = 16
_INK = "#202020"
_SHARED_LIMIT = "lctemp/shared_limit"
OF_LAYOUT, OF_TOOL = "lctemp/layout", "lctemp/output"  # custom properties of the layers that the plugin adds
CLOSE = 0.3  # °C: about a logger's own accuracy


def save_with_file(path: str, style: Style) -> None:
    """Store a style where QGIS finds it when the file is opened: inside a GeoPackage, or in a .qml beside it."""
    suffix = Path(path).suffix.lower()
    if suffix in (".tif", ".tiff"):
        # With an empty style to load, QGIS skips the histograms that its default one needs.
        Path(path).with_suffix(".qml").write_text(f'<qgis version="{qgs.Qgis.QGIS_VERSION}"/>', encoding="utf-8")
        layer = qgs.QgsRasterLayer(path, "", "gdal")
    else:
        layer = qgs.QgsVectorLayer(path, "", "ogr")
    style(layer)
    layer.setCustomProperty(MARK, OWNER + suffix)
    if suffix == ".gpkg":
        if hasattr(layer, "saveStyleToDatabaseV2"):  # QGIS 3.44
            error = layer.saveStyleToDatabaseV2("default", "", True, "")[1]
        else:
            error = layer.saveStyleToDatabase("default", "", True, "")
        if error:
            raise OSError(error)
    elif layer.isSpatial():
        document = QDomDocument()
        layer.exportNamedStyle(document)
        Path(path).with_suffix(".qml").write_text(document.toString(2), encoding="utf-8")


def _open(layer: qgs.QgsRasterLayer) -> gdal.Dataset:
    from ..core.rasters.access import open_raster

    return open_raster(layer.source())


def _value_range(dataset: gdal.Dataset, bands: Sequence[int] = ()) -> tuple[float, float]:
    """The lowest and highest value in some or all bands; zeros if they are empty."""
    import numpy as np

    from ..core.rasters.access import read_values
    from ..core.rasters.grid import Grid

    low, high = np.inf, -np.inf
    for band in bands or range(1, dataset.RasterCount + 1):
        for window in Grid.of(dataset).whole.tiles(2048, 2048):
            values = read_values(dataset.GetRasterBand(band), window)
            low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
            dataset.FlushCache()  # or GDAL keeps every block in memory
    return (float(low), float(high)) if low <= high else (0.0, 0.0)


def _ramp(
    layer: qgs.QgsRasterLayer,
    band: int,
    low: float,
    high: float,
    colours: Sequence[QColor],
    unit: str,
    quantity: str = "",
) -> None:
    """Evenly spaced colours from `low` to `high`."""
    positions = [index / (len(colours) - 1) for index in range(len(colours))]
    stops = [qgs.QgsGradientStop(position, colour) for position, colour in zip(positions[1:-1], colours[1:-1])]
    function = qgs.QgsColorRampShader(low, high, qgs.QgsGradientColorRamp(colours[0], colours[-1], False, stops))
    values = [low + (high - low) * position for position in positions]
    function.setColorRampItemList(
        [
            qgs.QgsColorRampShader.ColorRampItem(value, colour, f"{value:g} {unit}")
            for value, colour in zip(values, colours)
        ]
    )
    legend = qgs.QgsColorRampLegendNodeSettings()
    legend.setSuffix(f" {unit} ({quantity})" if quantity else f" {unit}")
    function.setLegendSettings(legend)
    shader = qgs.QgsRasterShader(low, high)
    shader.setRasterShaderFunction(function)
    renderer = qgs.QgsSingleBandPseudoColorRenderer(_NO_INPUT, band, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)
    layer.triggerRepaint()


def paletted(layer: qgs.QgsRasterLayer, entries: Sequence[tuple[int, str, QColor]], band: int = 1) -> None:
    items = [qgs.QgsPalettedRasterRenderer.Class(value, colour, label) for value, label, colour in entries]
    layer.setRenderer(qgs.QgsPalettedRasterRenderer(_NO_INPUT, band, items))
    layer.triggerRepaint()


def _colour(name: str, alpha: int = 255) -> QColor:
    colour = QColor(name)
    colour.setAlpha(alpha)
    return colour


def effect_limit(layer: qgs.QgsRasterLayer) -> float:
    """Where an effect layer's scale ends: at its SCALE, or else just past the largest value of any band."""
    dataset = _open(layer)
    stated = dataset.GetMetadataItem("SCALE")
    return palette.scale_limit(float(stated) if stated else max(map(abs, _value_range(dataset))))


def effect(layer: qgs.QgsRasterLayer, band: int = 1, limit: float | None = None) -> None:
    """Blue for cooler and red for warmer, fading to transparent at zero. All bands share one scale."""
    dataset = _open(layer)
    limit = limit or effect_limit(layer)
    colours = [_colour(*pair) for pair in zip(palette.EFFECT_COLOURS, palette.EFFECT_OPACITY)]
    unit = dataset.GetRasterBand(band).GetUnitType() or "°C"
    _ramp(layer, band, -limit, limit, colours, unit, dataset.GetMetadataItem("QUANTITY") or "")


def share_scale(layer: qgs.QgsMapLayer, project: qgs.QgsProject) -> None:
    """Put a new effect layer on one scale with its like in the project, except those that the user has restyled."""
    kind = _effect_kind(layer)
    if kind is None:
        return
    layer.setCustomProperty(_SHARED_LIMIT, layer.renderer().classificationMax())
    alike = [
        other
        for other in {**project.mapLayers(), layer.id(): layer}.values()
        if other.customProperty(_SHARED_LIMIT)
        and _effect_kind(other) == kind
        and other.renderer().classificationMax() == float(other.customProperty(_SHARED_LIMIT))
    ]
    limit = max(map(effect_limit, alike))
    for other in alike:
        if other.renderer().classificationMax() != limit:
            effect(other, other.renderer().usesBands()[0], limit)
            other.setCustomProperty(_SHARED_LIMIT, limit)


def _effect_kind(layer: qgs.QgsMapLayer) -> tuple[str, str] | None:
    """The quantity and unit of a layer of effects."""
    ramped = isinstance(layer, qgs.QgsRasterLayer) and isinstance(
        layer.renderer(), qgs.QgsSingleBandPseudoColorRenderer
    )
    if not (ramped and Path(layer.source()).is_file()):
        return None
    dataset = _open(layer)
    if dataset.GetMetadataItem("KIND") != "effect":
        return None
    return dataset.GetMetadataItem("QUANTITY"), dataset.GetRasterBand(1).GetUnitType()


def temperature(layer: qgs.QgsRasterLayer) -> None:
    """A temperature layer: as an effect if its KIND is a change, or else from cold to hot."""
    dataset = _open(layer)
    if dataset.GetMetadataItem("KIND") == "change":
        effect(layer)
        return
    low, high = _value_range(dataset, [1])
    colours = [QColor(name) for name in palette.TEMPERATURE_COLOURS]
    _ramp(layer, 1, low // 1, high // 1 + 1, colours, "°C", dataset.GetMetadataItem("QUANTITY") or "")


def elevation(layer: qgs.QgsRasterLayer) -> None:
    low, high = _value_range(_open(layer), [1])
    _ramp(layer, 1, low // 1, high // 1 + 1, [QColor(name) for name in palette.ELEVATION_COLOURS], "m")


def albedo(layer: qgs.QgsRasterLayer) -> None:
    """Few towns have much land that reflects more than 0.4."""
    _ramp(layer, 1, 0, 0.4, [QColor("black"), QColor("white")], "")


def population(layer: qgs.QgsRasterLayer) -> None:
    """Clear where nobody lives."""
    clear, *others = palette.POPULATION_COLOURS
    _ramp(
        layer,
        1,
        0,
        _value_range(_open(layer), [1])[1] // 1 + 1,
        [_colour(clear, 0), *map(QColor, others)],
        tr("people"),
    )


def support(layer: qgs.QgsRasterLayer, band: int = 1) -> None:
    """A veil to lay over the effect: clear within the evidence, and tinted beyond it."""
    paletted(
        layer,
        [
            (2, tr("Within the evidence"), _colour("#ffffff", 0)),
            (1, tr("Extrapolated"), _colour(palette.EXTRAPOLATED_COLOUR, 120)),
            (0, tr("No evidence"), _colour(palette.NO_EVIDENCE_COLOUR, 200)),
        ],
        band,
    )


def hatching(layer: qgs.QgsVectorLayer, period: str) -> None:
    """Lines over the land beyond the evidence in one period, which leave the effect's colours as they are."""
    root = qgs.QgsRuleBasedRenderer.Rule(None)
    for level, label, pattern in (1, tr("Extrapolated"), "b_diagonal"), (0, tr("No evidence"), "diagonal_x"):
        symbol = qgs.QgsFillSymbol.createSimple(
            {"style": pattern, "color": _INK, "outline_color": _INK, "outline_width": "0.1"}
        )
        rule = f"support = {level} AND period = {qgs.QgsExpression.quotedString(period)}"
        root.appendChild(qgs.QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    if layer.isSpatial():
        layer.setRenderer(qgs.QgsRuleBasedRenderer(root))
        layer.triggerRepaint()


def people_affected(layer: qgs.QgsVectorLayer) -> None:
    """Zones by the part of their people that is cooler or, if more are, warmer."""
    colours = palette.EFFECT_COLOURS
    part = "if(people_cooler >= people_warmer, -people_cooler, people_warmer) / people"
    _fill_by_rules(
        layer,
        (f"{part} <= -0.5", colours[0], tr("Over half of the people cooler")),
        (f"{part} > -0.5 AND {part} <= -0.1", colours[2], tr("10 to 50% cooler")),
        (f"{part} > -0.1 AND {part} < 0", colours[3], tr("Under 10% cooler")),
        (f"{part} > 0 AND {part} < 0.1", colours[-4], tr("Under 10% warmer")),
        (f"{part} >= 0.1 AND {part} < 0.5", colours[-3], tr("10 to 50% warmer")),
        (f"{part} >= 0.5", colours[-1], tr("Over half warmer")),
        ("ELSE", "transparent", tr("Nobody, or not known")),
    )


def measured_change(layer: qgs.QgsVectorLayer) -> None:
    """Finished projects by what their intervals say."""
    _fill_by_rules(
        layer,
        ('"upper" < 0', palette.EFFECT_COLOURS[1], tr("Clearly cooler")),
        ('"lower" <= 0 AND "upper" >= 0', palette.EFFECT_COLOURS[4], tr("No clear change")),
        ('"lower" > 0', palette.EFFECT_COLOURS[-2], tr("Clearly warmer")),
        ("ELSE", "transparent", tr("Not measured")),
    )


def _fill_by_rules(layer: qgs.QgsVectorLayer, *rules: tuple[str, str, str]) -> None:
    """Each has its expression, its colour and its label."""
    root = qgs.QgsRuleBasedRenderer.Rule(None)
    for rule, colour, label in rules:
        symbol = qgs.QgsFillSymbol.createSimple({"color": colour, "outline_color": _INK, "outline_width": "0.3"})
        symbol.setOpacity(0.8)
        root.appendChild(qgs.QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    if layer.isSpatial():
        layer.setRenderer(qgs.QgsRuleBasedRenderer(root))


def heat_rank(layer: qgs.QgsVectorLayer) -> None:
    """Clear zones, which show the heat beneath, with their ranks."""
    if not layer.isSpatial():
        return
    symbol = qgs.QgsFillSymbol.createSimple({"style": "no", "outline_color": _INK, "outline_width": "0.4"})
    layer.setRenderer(qgs.QgsSingleSymbolRenderer(symbol))
    halo, text, labels = qgs.QgsTextBufferSettings(), qgs.QgsTextFormat(), qgs.QgsPalLayerSettings()
    halo.setEnabled(True)
    text.setBuffer(halo)
    text.setSize(12)
    labels.fieldName = "rank"
    labels.setFormat(text)
    layer.setLabeling(qgs.QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def classes(layer: qgs.QgsRasterLayer) -> None:
    """A map of classes or transitions. Its metadata CLASSES is a JSON list of [value, name, colour]."""
    entries = json.loads(_open(layer).GetMetadataItem("CLASSES"))
    paletted(layer, [(value, name, QColor(colour)) for value, name, colour in entries])


def cover(layer: qgs.QgsRasterLayer) -> None:
    """A cover layer: the share, or the gain and loss, of the class that has most of it."""
    import numpy as np

    from ..core.rasters.access import read_raw
    from ..core.rasters.grid import Grid

    dataset = _open(layer)
    bands = [dataset.GetRasterBand(index + 1) for index in range(dataset.RasterCount)]
    role = bands[0].GetMetadataItem("ROLE")
    tiles = list(Grid.of(dataset).whole.tiles(256, 256))
    tiles = [tiles[index] for index in np.random.default_rng(0).permutation(len(tiles))[:_SAMPLED_TILES]]
    band, sizes = max(
        (
            (band, np.abs(np.concatenate([read_raw(band, tile).ravel() for tile in tiles])))
            for band in bands
            if band.GetMetadataItem("ROLE") == role
        ),
        key=lambda pair: np.nansum(pair[1]),
    )
    unit, name = tr("of the cell"), band.GetMetadataItem("NAME")
    if role == "change":
        colours = [_colour("#762a83"), _colour("#f7f7f7", 0), _colour("#1b7837")]
        changed = sizes[sizes > 0]
        limit = palette.scale_limit(float(np.quantile(changed, 0.95)) if changed.size else 1)
        _ramp(layer, band.GetBand(), -limit, limit, colours, unit, name)
    else:
        _ramp(layer, band.GetBand(), 0, 1, [QColor("#ffffff"), QColor(band.GetMetadataItem("COLOUR"))], unit, name)


def outline(layer: qgs.QgsVectorLayer, millimetres: float = 0.5) -> None:
    """Polygons that leave the map below them visible."""
    if layer.isSpatial():
        symbol = qgs.QgsFillSymbol.createSimple(
            {"style": "no", "outline_color": _INK, "outline_width": str(HAIRLINE if is_drawing(layer) else millimetres)}
        )
        layer.setRenderer(qgs.QgsSingleSymbolRenderer(symbol))


def _marker(shape: str, colour: str, size: float) -> qgs.QgsMarkerSymbol:
    return qgs.QgsMarkerSymbol.createSimple(
        {"name": shape, "color": colour, "outline_color": "#202020", "size": str(size)}
    )


def residuals(layer: qgs.QgsVectorLayer) -> None:
    """Blue where it is cooler than predicted, red where it is warmer, and a cross for what was left out."""
    if not layer.isSpatial():
        return
    root, used = qgs.QgsRuleBasedRenderer.Rule(None), "\"status\" = 'used' AND "
    for label, rule, symbol in (
        (tr("Cooler than predicted"), f'{used}"residual" < -{CLOSE}', _marker("circle", EFFECT_COLOURS[1], 2.6)),
        (tr("About as predicted"), f'{used}abs("residual") <= {CLOSE}', _marker("circle", "#ffffff", 2.2)),
        (tr("Warmer than predicted"), f'{used}"residual" > {CLOSE}', _marker("circle", EFFECT_COLOURS[-2], 2.6)),
        (tr("Left out"), "\"status\" <> 'used'", _marker("cross2", "#202020", 3)),
    ):
        root.appendChild(qgs.QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    layer.setRenderer(qgs.QgsRuleBasedRenderer(root))


def stations(layer: qgs.QgsVectorLayer) -> None:
    layer.setRenderer(qgs.QgsSingleSymbolRenderer(_marker("circle", "#ffffff", 2.2)))


def new_sites(layer: qgs.QgsVectorLayer) -> None:
    if layer.isSpatial():
        layer.setRenderer(qgs.QgsSingleSymbolRenderer(_marker("star", "#f0e442", 5)))


def land_cover(layer: qgs.QgsRasterLayer) -> None:
    """A map from `buildmap`. Any other cover layer has no band of classes, and shows its largest class's share."""
    from ..core.cover.layer import open_cover

    opened = open_cover(layer.source())
    if opened.shown_band:
        entries = [(index, each.name, QColor(each.colour)) for index, each in enumerate(opened.legend.classes)]
        paletted(layer, entries, opened.shown_band)
    else:
        cover(layer)


def baseline(layer: qgs.QgsRasterLayer) -> None:
    """A fetched map: of classes, or of shares if a class was split."""
    (classes if _open(layer).GetMetadataItem("CLASSES") else land_cover)(layer)


def in_class_colours(layer: qgs.QgsRasterLayer, baseline: CoverMap) -> bool:
    """A baseline in its model's colours. False for a stack of shares from elsewhere, which cannot be drawn so."""
    if baseline.stack is None:
        own = {code: each for each in (baseline.legend.classes if baseline.legend else ()) for code in each.codes}
        stored = {code: own.get(baseline.recoded.get(code, code)) for code in (*own, *baseline.recoded)}
        entries = [(code, each.name, QColor(each.colour)) for code, each in stored.items() if each]
        paletted(layer, entries, baseline.band)
    elif baseline.stack.mapped_band:
        land_cover(layer)
    return baseline.stack is None or bool(baseline.stack.mapped_band)


def subdue(layer: qgs.QgsRasterLayer) -> None:
    """So that a background shows through a map of classes, and its reds and blues do not pass for an effect."""
    layer.renderer().setOpacity(0.45)
    layer.hueSaturationFilter().setSaturation(-60)


STYLES: dict[str, Callable[..., object]] = {
    "albedo": albedo,
    "baseline": baseline,
    "classes": classes,
    "cover": cover,
    "effect": effect,
    "elevation": elevation,
    "hatching": hatching,
    "land_cover": land_cover,
    "measured_change": measured_change,
    "new_sites": new_sites,
    "heat_rank": heat_rank,
    "outline": outline,
    "people_affected": people_affected,
    "population": population,
    "residuals": residuals,
    "scenario": set_up_scenario_layer,
    "stations": stations,
    "support": support,
    "temperature": temperature,
}


def named_style(name: str, settings: Mapping[str, Any]) -> Style:
    return partial(STYLES[name], **settings)
