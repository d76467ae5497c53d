"""A scenario's brief as a print layout: its own text, around a map that QGIS draws."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from qgis import core as qgs
from qgis.PyQt.QtCore import QSizeF, Qt
from qgis.PyQt.QtGui import QColor, QTextDocument

from ..core.rasters.access import open_raster
from ..core.rasters.grid import Grid
from ..core.reports.brief import Brief, above_map, below_map, styled
from ..core.text import tr
from . import styles
from .scenario_layer import haloed_labels
from .styles import in_class_colours, subdue

if TYPE_CHECKING:
    from ..core.cover.maps import CoverMap

Box = tuple[float, float, float, float]  # left, top, width and height in millimetres on an upright A4 page
LEFT, WIDTH, TOP, BOTTOM, GAP = 12, 186, 10, 291, 2
MAP_WIDTH, LOWEST_MAP, HIGHEST_MAP = 142, 60, 120  # its height is what the text leaves
PIXEL = 25.4 / 96  # of HTML
CONTEXT = 1.15  # the map's size, as a multiple of the effect's
MOST_CLASSES = 11  # in the legend


def add_scenario_layout(
    project: qgs.QgsProject,
    effect: qgs.QgsRasterLayer,
    hatching: qgs.QgsVectorLayer,
    summary: qgs.QgsVectorLayer,
    brief: Brief,
    baseline: CoverMap,
) -> qgs.QgsPrintLayout:
    """The layers must be in the project. The layout keeps its period, whatever the map canvas shows later."""
    layout = qgs.QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize("A4")
    titles = (brief.title if number == 1 else f"{brief.title} ({number})" for number in count(1))
    layout.setName(next(title for title in titles if not project.layoutManager().layoutByName(title)))
    above, below = styled(above_map(brief)), styled(below_map(brief))
    top = TOP + _height_of(above) + GAP
    height = min(max(BOTTOM - top - GAP - _height_of(below), LOWEST_MAP), HIGHEST_MAP)
    _add_text(layout, above, (LEFT, TOP, WIDTH, top - TOP))
    _add_text(layout, below, (LEFT, top + height + GAP, WIDTH, BOTTOM - top - height - GAP))
    layers = [summary, hatching, effect, _baseline_layer(project, baseline)]
    map_item = _add_map(layout, layers, brief.period, brief.names, (LEFT, top, MAP_WIDTH, height))
    _add_legend(
        layout,
        map_item,
        {tr("Effect"): effect, tr("Beyond the evidence"): hatching, tr("Land cover today"): layers[-1]},
        (LEFT + MAP_WIDTH + GAP, top - GAP, WIDTH - MAP_WIDTH - GAP, height),
    )
    _add_scale_bar(layout, map_item, (LEFT + 3, top + height - 12, 60, 11))
    project.layoutManager().addLayout(layout)
    return layout


def _baseline_layer(project: qgs.QgsProject, baseline: CoverMap) -> qgs.QgsRasterLayer:
    """One of the layout's own, outside the Layers panel: the user's may be grey, like land without evidence."""
    layer = qgs.QgsRasterLayer(baseline.source, tr("Land cover today"), "gdal")
    layer.setCrs(qgs.QgsCoordinateReferenceSystem.fromWkt(baseline.grid.wkt))
    if in_class_colours(layer, baseline):
        subdue(layer)
        layer.dataProvider().setUseSourceNoDataValue(baseline.band, False)  # it may be a class, such as water
    else:
        styles.paletted(layer, [])
    return project.addMapLayer(layer, False)


def _place(layout: qgs.QgsPrintLayout, item: Any, box: Box) -> None:
    item.attemptMove(qgs.QgsLayoutPoint(*box[:2]))
    item.attemptResize(qgs.QgsLayoutSize(*box[2:]))
    layout.addLayoutItem(item)


def _text_format(size: float) -> qgs.QgsTextFormat:
    text = qgs.QgsTextFormat()
    text.setSize(size)
    return text


def _height_of(html: str) -> float:
    document = QTextDocument()
    document.setHtml(html)
    document.setTextWidth(WIDTH / PIXEL)
    return float(document.size().height()) * PIXEL


def _add_text(layout: qgs.QgsPrintLayout, html: str, box: Box) -> None:
    label = qgs.QgsLayoutItemLabel(layout)
    label.setMode(qgs.QgsLayoutItemLabel.Mode.ModeHtml)
    label.setText(html)
    _place(layout, label, box)


def _add_map(
    layout: qgs.QgsPrintLayout, layers: list[qgs.QgsMapLayer], period: str, names: Sequence[str], box: Box
) -> qgs.QgsLayoutItemMap:
    project, (summary, _, effect, _) = layout.project(), layers
    root = project.layerTreeRoot()
    checked = root.checkedLayers()
    # Only base maps: other layers would show through the land cover, or pass for an effect.
    background = [
        layer for layer in root.layerOrder() if layer in checked and layer.providerType() in ("wms", "xyzvectortiles")
    ]
    item = qgs.QgsLayoutItemMap(layout)
    item.setFrameEnabled(True)
    _place(layout, item, box)
    item.setCrs(_true_to_scale(effect))
    item.setLayers([*layers, *background])
    item.setKeepLayerSet(True)
    shown, outlined = effect.clone(), summary.clone()
    dataset = open_raster(effect.source())
    periods = [dataset.GetRasterBand(band + 1).GetDescription() for band in range(dataset.RasterCount)]
    styles.effect(shown, periods.index(period) + 1)
    styles.outline(outlined)
    numbered = zip(sorted(summary.allFeatureIds()), names)
    named = (f"{number}, {qgs.QgsExpression.quotedString(name)}" for number, name in numbered if name)
    outlined.setLabeling(haloed_labels(f"map_get(map({', '.join(named)}), $id)"))
    outlined.setLabelsEnabled(True)
    item.setKeepLayerStyles(True)
    item.setLayerStyleOverrides({effect.id(): _style_of(shown), summary.id(): _style_of(outlined)})
    extent = qgs.QgsCoordinateTransform(effect.crs(), item.crs(), project).transformBoundingBox(effect.extent())
    width = CONTEXT * max(extent.width(), extent.height() * box[2] / box[3])
    item.setExtent(qgs.QgsRectangle.fromCenterAndSize(extent.center(), width, width * box[3] / box[2]))
    return item


def _true_to_scale(layer: qgs.QgsRasterLayer) -> qgs.QgsCoordinateReferenceSystem:
    """The layer's CRS if a scale bar holds in it, or else one centred on the layer."""
    grid = Grid.of(open_raster(layer.source()))
    distortion = max(abs(true / nominal - 1) for true, nominal in zip(grid.cell_size, grid.nominal_cell_size))
    if not layer.crs().isGeographic() and distortion < 0.02:
        return layer.crs()
    degrees = qgs.QgsCoordinateReferenceSystem("EPSG:4326")
    centre = qgs.QgsCoordinateTransform(layer.crs(), degrees, layer.transformContext()).transform(
        layer.extent().center()
    )
    return qgs.QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={centre.y():.3f} +lon_0={centre.x():.3f} +datum=WGS84"
    )


def _style_of(layer: qgs.QgsMapLayer) -> str:
    style = qgs.QgsMapLayerStyle()
    style.readFromLayer(layer)
    return str(style.xmlData())


def _add_legend(
    layout: qgs.QgsPrintLayout, map_item: qgs.QgsLayoutItemMap, layers: dict[str, qgs.QgsMapLayer], box: Box
) -> None:
    legend = qgs.QgsLayoutItemLegend(layout)
    legend.setLinkedMap(map_item)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.removeAllChildren()
    legend.setSymbolWidth(5)
    legend.setSymbolHeight(3)
    for component, size in (qgs.QgsLegendStyle.Subgroup, 9), (qgs.QgsLegendStyle.SymbolLabel, 7):
        style = legend.style(component)
        if hasattr(style, "setTextFormat"):  # QGIS 3.30
            style.setTextFormat(_text_format(size))
        else:
            style.setFont(_text_format(size).toQFont())
        legend.setStyle(component, style)
    for title, layer in layers.items():
        node = root.addLayer(layer)
        node.setCustomProperty("legend/title-label", title)
        _tidy(legend, node)
    _place(layout, legend, box)


def _tidy(legend: qgs.QgsLayoutItemLegend, node: qgs.QgsLayerTreeLayer) -> None:
    """Leave out a raster's band name, and all but the unit after a ramp's ends: the titles say the rest."""
    entries = legend.model().layerOriginalLegendNodes(node)
    for index, entry in enumerate(entries):
        if isinstance(entry, qgs.QgsColorRampLegendNode):
            settings = entry.settings()
            settings.setSuffix(" °C")
            qgs.QgsMapLayerLegendUtils.setLegendNodeColorRampSettings(node, index, settings)
            qgs.QgsMapLayerLegendUtils.setLegendNodeSymbolSize(node, index, QSizeF(5, 24))
    labels = [entry.data(Qt.ItemDataRole.DisplayRole) for entry in entries]  # a class may have several codes
    for index, label in enumerate(labels):
        if "[%" in (label or ""):  # which would begin an expression
            qgs.QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, index, label.replace("[%", "[% '[' %]%"))
    kept = [
        index
        for index, entry in enumerate(entries)
        if not isinstance(entry, qgs.QgsSimpleLegendNode)
        and (not labels[index] or labels.index(labels[index]) == index)
    ][:MOST_CLASSES]
    qgs.QgsMapLayerLegendUtils.setLegendNodeOrder(node, kept)
    legend.model().refreshLayerLegend(node)


def _add_scale_bar(layout: qgs.QgsPrintLayout, map_item: qgs.QgsLayoutItemMap, box: Box) -> None:
    bar = qgs.QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(map_item)
    bar.applyDefaultSize(bar.guessUnits())
    bar.setNumberOfSegmentsLeft(0)
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setTextFormat(_text_format(9))
    bar.setBackgroundEnabled(True)
    bar.setBackgroundColor(QColor(255, 255, 255, 200))
    _place(layout, bar, box)
    bar.resizeToMinimumWidth()
