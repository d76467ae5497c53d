"""A scenario's brief as a print layout: its own text, around maps that QGIS draws."""

from __future__ import annotations

import html
from itertools import count
from typing import TYPE_CHECKING, Any

from qgis import core as qgs
from qgis.PyQt.QtCore import QSizeF, Qt
from qgis.PyQt.QtGui import QColor, QTextDocument

from ..core.rasters.access import open_raster
from ..core.rasters.grid import Grid
from ..core.reports.brief import LOGO_HEIGHT, Brief, above_map, below_map, styled, titles
from ..core.text import tr
from .layout_layers import SiteLayers, add_site_layers

if TYPE_CHECKING:
    from ..core.reports.site import SiteMap

Box = tuple[float, float, float, float]  # left, top, width and height in millimetres on an upright A4 page
LEFT, WIDTH, TOP, BOTTOM, GAP = 12, 186, 10, 291, 2
MAPS_WIDTH, CAPTION = 153, 6  # of a small and the large map together, and the height of a map's title
LOWEST_MAP = 55  # the large one is lower than its width allows if the text needs the room
PIXEL = 25.4 / 96  # of HTML
_NORTH_ARROW = ":/images/north_arrows/layout_default_north_arrow.svg"


def add_scenario_layout(project: qgs.QgsProject, brief: Brief, site: SiteMap) -> qgs.QgsPrintLayout:
    """The layout has layers of its own, so it stays as it is whatever becomes of the run's files."""
    layout = qgs.QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize("A4")
    names = (brief.title if number == 1 else f"{brief.title} ({number})" for number in count(1))
    layout.setName(next(name for name in names if not project.layoutManager().layoutByName(name)))
    top = _add_letterhead(layout, brief)
    above, below = styled(above_map(brief)), styled(below_map(brief))
    _add_text(layout, above, (LEFT, top, WIDTH, _height_of(above) + GAP))
    top += _height_of(above) + GAP + CAPTION
    highest = (2 * (MAPS_WIDTH - GAP) * site.shape + CAPTION) / 3
    room = max(BOTTOM - top - 2 * GAP - _height_of(below), LOWEST_MAP)
    end = _add_maps(layout, add_site_layers(project, site, layout.name()), site, top, min(room, highest), room)
    _add_text(layout, below, (LEFT, end + 2 * GAP, WIDTH, BOTTOM - end - 2 * GAP))
    project.layoutManager().addLayout(layout)
    return layout


def _add_letterhead(layout: qgs.QgsPrintLayout, brief: Brief) -> float:
    """Returns where it ends."""
    logo, text = brief.letterhead.logo, styled(titles(brief))
    width, height = logo.size(LOGO_HEIGHT * PIXEL) if logo else (0, 0)
    if logo:
        _add_picture(layout, "base64:" + logo.base64, (LEFT + WIDTH - width, TOP, width, height))
    height = max(height, _height_of(text, WIDTH - width - GAP)) + GAP
    _add_text(layout, text, (LEFT, TOP, WIDTH - width - GAP, height))
    return TOP + height


def _add_maps(
    layout: qgs.QgsPrintLayout, layers: SiteLayers, site: SiteMap, top: float, height: float, room: float
) -> float:
    """Returns where they end. Their legend may be higher than they are, up to `room`."""
    root, small, width = layout.project().layerTreeRoot(), (height - CAPTION) / 2, height / site.shape
    left = LEFT + small / site.shape + GAP
    checked = root.checkedLayers()
    # Only base maps: other layers would pass for an effect.
    background = [
        layer for layer in root.layerOrder() if layer in checked and layer.providerType() in ("wms", "xyzvectortiles")
    ]
    crs = _true_to_scale(layers.effect)
    to_map = qgs.QgsCoordinateTransform(layers.effect.crs(), crs, layout.project())
    view = crs, to_map.transformBoundingBox(qgs.QgsRectangle(*site.pixels.bounds))
    for land, above in zip(layers.land, (top, top + small + CAPTION)):
        _add_map(layout, land.name(), [layers.boundary, land], *view, (LEFT, above, small / site.shape, small))
    shown = [layers.names, layers.boundary, layers.hatching, layers.effect, *background]
    map_item = _add_map(layout, site.title, shown, *view, (left, top, width, height))
    explained = {
        tr("Change in °C"): layers.effect,
        tr("Beyond the evidence"): layers.hatching,
        tr("Site boundary"): layers.boundary,
        tr("Land cover"): layers.land[0] if layers.land else None,
    }
    legend_box = left + width + 1, top - GAP, LEFT + WIDTH - left - width - 1, room + 2 * GAP
    present = {title: layer for title, layer in explained.items() if layer is not None}
    legend_height = _add_legend(layout, map_item, present, legend_box)
    _add_scale_bar(layout, map_item, (left + 1, top + height - 9, 50, 8))
    arrow = _add_picture(layout, _NORTH_ARROW, (left + width - 10, top + 2, 8, 10))
    arrow.setLinkedMap(map_item)
    arrow.setNorthMode(qgs.QgsLayoutItemPicture.NorthMode.TrueNorth)
    return top + max(height, legend_height - 2 * GAP)


def _place(layout: qgs.QgsPrintLayout, item: Any, box: Box) -> None:
    item.attemptMove(qgs.QgsLayoutPoint(*box[:2]))
    item.attemptResize(qgs.QgsLayoutSize(*box[2:]))
    layout.addLayoutItem(item)


def _text_format(size: float) -> qgs.QgsTextFormat:
    text = qgs.QgsTextFormat()
    text.setSize(size)
    return text


def _height_of(html: str, width: float = WIDTH) -> float:
    document = QTextDocument()
    document.setHtml(html)
    document.setTextWidth(width / PIXEL)
    return float(document.size().height()) * PIXEL


def _add_text(layout: qgs.QgsPrintLayout, html: str, box: Box) -> None:
    label = qgs.QgsLayoutItemLabel(layout)
    label.setMode(qgs.QgsLayoutItemLabel.Mode.ModeHtml)
    label.setText(html)
    _place(layout, label, box)


def _add_picture(layout: qgs.QgsPrintLayout, path: str, box: Box) -> qgs.QgsLayoutItemPicture:
    picture, formats = qgs.QgsLayoutItemPicture(layout), qgs.QgsLayoutItemPicture.Format
    _place(layout, picture, box)
    picture.setPicturePath(path, formats.FormatSVG if path.endswith(".svg") else formats.FormatRaster)
    return picture


def _add_map(
    layout: qgs.QgsPrintLayout,
    title: str,
    layers: list[qgs.QgsMapLayer | None],
    crs: qgs.QgsCoordinateReferenceSystem,
    view: qgs.QgsRectangle,
    box: Box,
) -> qgs.QgsLayoutItemMap:
    left, top, width, height = box
    _add_text(layout, styled(f"<p>{html.escape(title)}</p>"), (left, top - CAPTION, width, CAPTION))
    item = qgs.QgsLayoutItemMap(layout)
    item.setId(title)
    item.setFrameEnabled(True)
    item.setFrameStrokeWidth(qgs.QgsLayoutMeasurement(0.2))
    _place(layout, item, box)
    item.setCrs(crs)
    item.setLayers([layer for layer in layers if layer is not None])
    item.setKeepLayerSet(True)
    across = max(view.width(), view.height() * width / height)
    item.setExtent(qgs.QgsRectangle.fromCenterAndSize(view.center(), across, across * height / width))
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


def _add_legend(
    layout: qgs.QgsPrintLayout, map_item: qgs.QgsLayoutItemMap, layers: dict[str, qgs.QgsMapLayer], box: Box
) -> float:
    """Returns its height. The rarest classes are left out if they do not fit into `box`, and its title says so."""
    legend = qgs.QgsLayoutItemLegend(layout)
    legend.setLinkedMap(map_item)
    if hasattr(legend, "setSyncMode"):  # QGIS 4
        legend.setSyncMode(qgs.Qgis.LegendSyncMode.Manual)
    else:
        legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    if root is layout.project().layerTreeRoot():  # it still follows the project, whose layers must stay
        _place(layout, legend, box)
        return box[3]
    root.removeAllChildren()
    legend.setSymbolWidth(5)
    legend.setSymbolHeight(3)
    legend.setStyleMargin(qgs.QgsLegendStyle.Style.Symbol, qgs.QgsLegendStyle.Side.Top, 1)
    for component, size in (qgs.QgsLegendStyle.Style.Subgroup, 8), (qgs.QgsLegendStyle.Style.SymbolLabel, 7):
        style = legend.style(component)
        if hasattr(style, "setTextFormat"):  # QGIS 3.30
            style.setTextFormat(_text_format(size))
        else:
            style.setFont(_text_format(size).toQFont())
        legend.setStyle(component, style)
    for title, layer in layers.items():
        _list_entries(legend, root.addLayer(layer), title, box[3])
    height = _legend_height(legend)
    _place(layout, legend, (*box[:3], height))
    return height


def _list_entries(legend: qgs.QgsLayoutItemLegend, node: qgs.QgsLayerTreeLayer, title: str, room: float) -> None:
    """As many of a layer's as keep the legend within a height of `room`."""
    node.setCustomProperty("legend/title-label", title)
    entries = _tidied(legend, node)
    for shown in range(len(entries), 0, -1):
        qgs.QgsMapLayerLegendUtils.setLegendNodeOrder(node, entries[:shown])
        legend.model().refreshLayerLegend(node)
        if _legend_height(legend) <= room:
            return
        fewer = tr("{title} ({shown} of {count})").format(title=title, shown=shown - 1, count=len(entries))
        node.setCustomProperty("legend/title-label", fewer)


def _legend_height(legend: qgs.QgsLayoutItemLegend) -> float:
    return float(qgs.QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize().height())


def _tidied(legend: qgs.QgsLayoutItemLegend, node: qgs.QgsLayerTreeLayer) -> list[int]:
    """The entries to show. The titles say a raster's band name, and all but the unit after a ramp's ends."""
    entries = legend.model().layerOriginalLegendNodes(node)
    for index, entry in enumerate(entries):
        if isinstance(entry, qgs.QgsColorRampLegendNode):
            settings = entry.settings()
            settings.setSuffix(" °C")
            qgs.QgsMapLayerLegendUtils.setLegendNodeColorRampSettings(node, index, settings)
            qgs.QgsMapLayerLegendUtils.setLegendNodeSymbolSize(node, index, QSizeF(5, 16))
    labels = [entry.data(Qt.ItemDataRole.DisplayRole) for entry in entries]  # a class may have several codes
    for index, label in enumerate(labels):
        if "[%" in (label or ""):  # which would begin an expression
            qgs.QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, index, label.replace("[%", "[% '[' %]%"))
    return [
        index
        for index, entry in enumerate(entries)
        if not isinstance(entry, qgs.QgsSimpleLegendNode)
        and (not labels[index] or labels.index(labels[index]) == index)
    ]


def _add_scale_bar(layout: qgs.QgsPrintLayout, map_item: qgs.QgsLayoutItemMap, box: Box) -> None:
    bar = qgs.QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(map_item)
    bar.applyDefaultSize(bar.guessUnits())
    bar.setNumberOfSegmentsLeft(0)
    bar.setHeight(1.2)
    bar.setBoxContentSpace(0.5)
    bar.setLabelBarSpace(1)
    bar.setTextFormat(_text_format(8))
    bar.setBackgroundEnabled(True)
    bar.setBackgroundColor(QColor(255, 255, 255, 200))
    _place(layout, bar, box)
    bar.resizeToMinimumWidth()
