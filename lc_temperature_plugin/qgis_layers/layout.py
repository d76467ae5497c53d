"""A print layout of a scenario: its map, legend, scale bar and table."""

from __future__ import annotations

from itertools import count
from typing import Any

from qgis.core import (
    QgsColorRampLegendNode,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpression,
    QgsLayerTreeLayer,
    QgsLayoutFrame,
    QgsLayoutItemAttributeTable,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutMultiFrame,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLayoutTable,
    QgsLayoutTableColumn,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsMapLayerStyle,
    QgsPalettedRasterRenderer,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsSimpleLegendNode,
    QgsTextFormat,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSizeF
from qgis.PyQt.QtGui import QColor

from ..core.rasters.access import open_raster
from ..core.rasters.grid import Grid
from ..core.scenarios.polygons import TO_FIELD
from ..core.text import tr
from . import styles
from .scenario_layer import haloed_labels

# Left, top, width and height in millimetres on an A4 page lying on its side.
TITLE, SUBTITLE = (12, 8, 273, 9), (12, 17, 273, 10)
MAP, LEGEND, SCALE_BAR, TABLE = (12, 28, 205, 115), (220, 28, 65, 115), (15, 130, 60, 11), (12, 147, 273, 55)
NOTE_WIDTH = 95
MOST_ROWS = 500


def add_scenario_layout(
    project: QgsProject,
    effect_layer: QgsRasterLayer,
    summary_layer: QgsVectorLayer,
    period: str,
    support_layer: QgsRasterLayer | None = None,
) -> QgsPrintLayout:
    """The layers must be in the project. The layout keeps showing `period`, whatever the map canvas shows later."""
    dataset = open_raster(effect_layer.source())
    periods = [dataset.GetRasterBand(band + 1).GetDescription() for band in range(dataset.RasterCount)]
    title = tr("Change in temperature: {period}").format(period=period)
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    layout.setName(next(name for name in names if not project.layoutManager().layoutByName(name)))
    _add_label(layout, title, TITLE, 18)
    _add_label(layout, _subtitle(dataset.GetMetadata()), SUBTITLE, 9, warning=bool(dataset.GetMetadataItem("WARNING")))
    layers = [layer for layer in (summary_layer, support_layer, effect_layer) if layer is not None]
    map_item = _add_map(layout, layers, periods.index(period) + 1)
    _add_legend(layout, map_item, layers)
    _add_scale_bar(layout, map_item)
    _add_table(layout, summary_layer, period)
    project.layoutManager().addLayout(layout)
    return layout


def _subtitle(metadata: dict[str, str]) -> str:
    quantity = metadata.get("QUANTITY")
    sentences = [
        metadata.get("WARNING"),
        tr("Kind of temperature: {quantity}.").format(quantity=quantity) if quantity else "",
        tr("Expected local and nearby effects in °C. Far-reaching effects are not counted."),
    ]
    return " ".join(filter(None, sentences))


def _place(layout: QgsPrintLayout, item: Any, box: tuple[int, int, int, int]) -> None:
    item.attemptMove(QgsLayoutPoint(*box[:2]))
    item.attemptResize(QgsLayoutSize(*box[2:]))
    if not isinstance(item, QgsLayoutFrame):
        layout.addLayoutItem(item)


def _text_format(size: float) -> QgsTextFormat:
    text = QgsTextFormat()
    text.setSize(size)
    return text


def _add_label(
    layout: QgsPrintLayout, text: str, box: tuple[int, int, int, int], size: int, warning: bool = False
) -> None:
    label, style = QgsLayoutItemLabel(layout), _text_format(size)
    label.setText(text.replace("[%", "[ %"))  # which would start an expression
    style.setColor(QColor("#b8321a" if warning else "black"))
    if hasattr(label, "setTextFormat"):
        label.setTextFormat(style)
    else:
        label.setFont(style.toQFont())
        label.setFontColor(style.color())
    _place(layout, label, box)


def _add_map(layout: QgsPrintLayout, layers: list[QgsMapLayer], band: int) -> QgsLayoutItemMap:
    project, summary, effect = layout.project(), layers[0], layers[-1]
    root = project.layerTreeRoot()
    checked = root.checkedLayers()
    # Results of other runs would show through where the effect is clear.
    background = [
        layer for layer in root.layerOrder() if layer in checked and layer not in layers and not _is_result(layer)
    ]
    item = QgsLayoutItemMap(layout)
    item.setFrameEnabled(True)
    _place(layout, item, MAP)
    item.setCrs(_true_to_scale(effect))
    item.setLayers([*layers, *background])
    item.setKeepLayerSet(True)
    shown, numbered = effect.clone(), summary.clone()
    styles.effect(shown, band)
    styles.outline(numbered)
    numbered.setLabeling(haloed_labels("$id"))
    numbered.setLabelsEnabled(True)
    item.setKeepLayerStyles(True)
    item.setLayerStyleOverrides({effect.id(): _style_of(shown), summary.id(): _style_of(numbered)})
    extent = QgsCoordinateTransform(effect.crs(), item.crs(), project).transformBoundingBox(effect.extent())
    width = max(extent.width(), extent.height() * MAP[2] / MAP[3])
    item.setExtent(QgsRectangle.fromCenterAndSize(extent.center(), width, width * MAP[3] / MAP[2]))
    return item


def _is_result(layer: QgsMapLayer) -> bool:
    """Whether the plugin made the layer, unless it is a map of classes."""
    if not any(key.startswith("lctemp/") for key in layer.customPropertyKeys()):
        return False
    if isinstance(layer, QgsRasterLayer) and isinstance(layer.renderer(), QgsPalettedRasterRenderer):
        return bool(open_raster(layer.source()).GetMetadataItem("KIND"))
    return True


def _true_to_scale(layer: QgsRasterLayer) -> QgsCoordinateReferenceSystem:
    """The layer's CRS if a scale bar holds in it, or else one centred on the layer."""
    grid = Grid.of(open_raster(layer.source()))
    distortion = max(abs(true / nominal - 1) for true, nominal in zip(grid.cell_size, grid.nominal_cell_size))
    if not layer.crs().isGeographic() and distortion < 0.02:
        return layer.crs()
    degrees = QgsCoordinateReferenceSystem("EPSG:4326")
    centre = QgsCoordinateTransform(layer.crs(), degrees, layer.transformContext()).transform(layer.extent().center())
    return QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={centre.y():.3f} +lon_0={centre.x():.3f} +datum=WGS84"
    )


def _style_of(layer: QgsMapLayer) -> str:
    style = QgsMapLayerStyle()
    style.readFromLayer(layer)
    return str(style.xmlData())


def _add_legend(layout: QgsPrintLayout, map_item: QgsLayoutItemMap, layers: list[QgsMapLayer]) -> None:
    legend = QgsLayoutItemLegend(layout)
    legend.setLinkedMap(map_item)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.removeAllChildren()
    titles = [*(tr("Effect"), tr("Support"))[: len(layers) - 1], tr("Polygons")]
    for layer, title in zip(reversed(layers), titles):
        node = root.addLayer(layer)
        node.setCustomProperty("legend/title-label", title)
        _tidy(legend, node)
    _place(layout, legend, LEGEND)


def _tidy(legend: QgsLayoutItemLegend, node: QgsLayerTreeLayer) -> None:
    """Leave out a raster's band name, and all but the unit after a ramp's ends: the titles say the rest."""
    entries = legend.model().layerOriginalLegendNodes(node)
    for index, entry in enumerate(entries):
        if isinstance(entry, QgsColorRampLegendNode):
            settings = entry.settings()
            settings.setSuffix(" °C")
            QgsMapLayerLegendUtils.setLegendNodeColorRampSettings(node, index, settings)
            QgsMapLayerLegendUtils.setLegendNodeSymbolSize(node, index, QSizeF(7, 35))
    kept = [index for index, entry in enumerate(entries) if not isinstance(entry, QgsSimpleLegendNode)]
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, kept)
    legend.model().refreshLayerLegend(node)


def _add_scale_bar(layout: QgsPrintLayout, map_item: QgsLayoutItemMap) -> None:
    bar = QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(map_item)
    bar.applyDefaultSize(bar.guessUnits())
    bar.setNumberOfSegmentsLeft(0)
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setTextFormat(_text_format(9))
    bar.setBackgroundEnabled(True)
    bar.setBackgroundColor(QColor(255, 255, 255, 200))
    _place(layout, bar, SCALE_BAR)
    bar.resizeToMinimumWidth()


def _add_table(layout: QgsPrintLayout, summary: QgsVectorLayer, period: str) -> None:
    def rounded(name: str) -> str:
        field = QgsExpression.quotedColumnRef(name)
        return f"coalesce(format_number({field}, if(abs({field}) < 0.1 AND {field} != 0, 3, 2)), '–')"

    columns = [
        ("$id", tr("No."), 0),
        *([(TO_FIELD, tr("Becomes"), 0)] if summary.fields().lookupField(TO_FIELD) >= 0 else []),
        (rounded("area_km2"), tr("Area, km²"), 0),
        (rounded("converted_km2"), tr("Converted, km²"), 0),
        (rounded(f"dt_{period}"), tr("Effect, °C"), 0),
        (f"{rounded(f'lower_{period}')} || ' … ' || {rounded(f'upper_{period}')}", tr("95% range"), 0),
        (rounded(f"total_{period}"), tr("Total, °C·km²"), 0),
        ("round(100 * supported) || '%'", tr("Supported"), 0),
        ("note", tr("Note"), NOTE_WIDTH),
    ]
    table = QgsLayoutItemAttributeTable.create(layout)
    table.setVectorLayer(summary)
    table.setColumns([_column(*column) for column in columns])
    table.setMaximumNumberOfFeatures(MOST_ROWS)
    table.setWrapBehavior(QgsLayoutTable.WrapBehavior.WrapText)
    table.setHeaderMode(QgsLayoutTable.HeaderMode.AllFrames)
    table.setContentTextFormat(_text_format(8))
    table.setHeaderTextFormat(_text_format(8))
    table.setVerticalGrid(False)
    table.setGridStrokeWidth(0.1)
    layout.addMultiFrame(table)
    frame = QgsLayoutFrame(layout, table)
    _place(layout, frame, TABLE)
    table.addFrame(frame)
    table.setResizeMode(QgsLayoutMultiFrame.ResizeMode.ExtendToNextPage)


def _column(expression: str, heading: str, width: int) -> QgsLayoutTableColumn:
    column = QgsLayoutTableColumn(heading)
    column.setAttribute(expression)
    column.setWidth(width)
    return column
