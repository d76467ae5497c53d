"""A scenario layer's fields, form, colours and labels."""

from __future__ import annotations

from qgis import core as qgs
from qgis.PyQt.QtGui import QColor

from ..core.cover.legend import Legend
from ..core.scenarios.polygons import FROM_FIELD, MEASURE_FIELD, MEASURES, PERCENT_FIELD, TO_FIELD
from ..core.text import tr

MOST_POLYGONS = 40  # more are the parts of a drawing
HAIRLINE = 0.1  # mm


def set_up_scenario_layer(layer: qgs.QgsVectorLayer, legend: Legend, labels: bool = True) -> None:
    if not layer.isSpatial():
        return
    _set_form(layer, legend)
    _set_colours(layer, legend)
    _set_labels(layer, labels and not is_drawing(layer))
    layer.triggerRepaint()


def is_drawing(layer: qgs.QgsVectorLayer) -> bool:
    """Whether it has so many polygons that bold outlines and labels would hide the map."""
    return bool(layer.featureCount() > MOST_POLYGONS)


def measure_names() -> dict[str, str]:
    return dict(zip(MEASURES, (tr("of that land"), tr("points added"), tr("as a target share"))))


def _set_form(layer: qgs.QgsVectorLayer, legend: Legend) -> None:
    classes = [{name: name} for name in legend.names]
    every_class = {tr("Every class"): qgs.QgsValueMapFieldFormatter.NULL_VALUE}
    slider = {"Style": "Slider", "Min": 0.0, "Max": 100.0, "Step": 1.0, "AllowNull": True, "Suffix": " %"}
    listed = ", ".join(map(qgs.QgsExpression.quotedString, legend.names))
    widgets = {
        TO_FIELD: (tr("Change to"), "ValueMap", {"map": classes}),
        FROM_FIELD: (tr("Change from"), "ValueMap", {"map": [every_class, *classes]}),
        PERCENT_FIELD: (tr("Percent"), "Range", slider),
        MEASURE_FIELD: (
            tr("The percent is"),
            "ValueMap",
            {"map": [{name: key} for key, name in measure_names().items()]},
        ),
        "name": (tr("Name (optional)"), "TextEdit", {}),
        "plan": (tr("Plan (to compare alternatives)"), "TextEdit", {}),
        "fid": ("", "Hidden", {}),
    }
    rules = {
        TO_FIELD: (
            f"{TO_FIELD} IN ({listed}) OR strpos({TO_FIELD}, '%') > 0",
            tr("Choose the class that this land becomes."),
        ),
        FROM_FIELD: (
            f"{FROM_FIELD} IS NULL OR {FROM_FIELD} IS NOT {TO_FIELD}",
            tr("Choose another class than the one that the land becomes."),
        ),
        PERCENT_FIELD: (
            f"{PERCENT_FIELD} IS NULL OR ({PERCENT_FIELD} >= 0 AND {PERCENT_FIELD} <= 100)",
            tr("Give a percent from 0 to 100."),
        ),
    }
    for name, (alias, widget, settings) in widgets.items():
        index = layer.fields().lookupField(name)
        if index < 0:
            continue
        layer.setFieldAlias(index, alias)
        layer.setEditorWidgetSetup(index, qgs.QgsEditorWidgetSetup(widget, settings))
        if name in rules:
            layer.setConstraintExpression(index, *rules[name])
            layer.setFieldConstraint(index, qgs.QgsFieldConstraints.Constraint.ConstraintExpression)
        if name == TO_FIELD:
            layer.setFieldConstraint(index, qgs.QgsFieldConstraints.Constraint.ConstraintNotNull)
        if name == PERCENT_FIELD:
            layer.setDefaultValueDefinition(index, qgs.QgsDefaultValue("100"))


def _symbol(colour: str, millimetres: float) -> qgs.QgsFillSymbol:
    """An outline alone: over the effect, a red or blue fill would read as warming or cooling."""
    symbol = qgs.QgsFillSymbol.createSimple({"outline_width": str(millimetres), "style": "no"})
    symbol.setColor(QColor(colour))
    symbol.symbolLayer(0).setStrokeColor(QColor(colour).darker(130))
    return symbol


def _set_colours(layer: qgs.QgsVectorLayer, legend: Legend) -> None:
    width = HAIRLINE if is_drawing(layer) else 0.8
    categories = [qgs.QgsRendererCategory(each.name, _symbol(each.colour, width), each.name) for each in legend.classes]
    categories.append(qgs.QgsRendererCategory("", _symbol("#808080", width), tr("Other")))
    layer.setRenderer(qgs.QgsCategorizedSymbolRenderer(TO_FIELD, categories))


def _set_labels(layer: qgs.QgsVectorLayer, shown: bool) -> None:
    signs = f"CASE WHEN {MEASURE_FIELD} = 'points' THEN '+' WHEN {MEASURE_FIELD} = 'target' THEN '≥ ' ELSE '' END"
    sign = signs if layer.fields().lookupField(MEASURE_FIELD) >= 0 else "''"
    expression = (
        f"concat({FROM_FIELD} || ' ', '→ ', {TO_FIELD}, "
        f"if({PERCENT_FIELD} < 100, ' (' || {sign} || round({PERCENT_FIELD}, 1) || '%)', ''))"
    )
    layer.setLabeling(haloed_labels(expression))
    layer.setLabelsEnabled(shown)


def haloed_labels(expression: str, above_points: bool = False) -> qgs.QgsVectorLayerSimpleLabeling:
    """Labels that can be read on any background."""
    settings = qgs.QgsPalLayerSettings()
    settings.fieldName, settings.isExpression = expression, True
    if above_points:  # or QGIS sets each to one side, where it may seem to name a neighbour
        placements = getattr(qgs.Qgis, "LabelPlacement", None) or qgs.QgsPalLayerSettings  # the first from QGIS 3.26
        settings.placement, settings.yOffset = placements.OverPoint, -2  # mm
    text = settings.format()
    halo = text.buffer()
    halo.setEnabled(True)
    halo.setSize(0.8)
    text.setBuffer(halo)
    text.setSize(9)
    settings.setFormat(text)
    return qgs.QgsVectorLayerSimpleLabeling(settings)
