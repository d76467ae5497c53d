"""The form, colours and labels that a scenario layer keeps in its GeoPackage."""

import pytest
from qgis.core import (
    QgsExpression,
    QgsExpressionContext,
    QgsRenderContext,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from small_algorithm import empty_scenario

from lc_temperature_plugin.core.cover.legend import Legend

AWKWARD = 'Forêt d\'été \\ <b>"old"</b> [% 1+1 %]'
LEGEND = Legend.of([(1, AWKWARD, "#207020"), (2, "Crops", "#e0d060")])


@pytest.fixture
def layer(qgis_app, tmp_path):
    """Opened by hand, with nothing but the file."""
    empty_scenario(str(tmp_path / "plan.gpkg"), LEGEND)
    assert not list(tmp_path.glob("*.qml"))
    return QgsVectorLayer(str(tmp_path / "plan.gpkg"))


def drawn(layer, **attributes):
    feature = QgsVectorLayerUtils.createFeature(layer)
    for name, value in attributes.items():
        feature[name] = value
    return feature


def test_the_form_lists_the_classes_and_starts_at_100_percent(layer):
    widgets = {field.name(): field.editorWidgetSetup().config() for field in layer.fields()}
    assert widgets["to_class"]["map"] == [{AWKWARD: AWKWARD}, {"Crops": "Crops"}]
    assert widgets["from_class"]["map"][1:] == widgets["to_class"]["map"]
    assert widgets["percent"]["Style"] == "Slider" and drawn(layer)["percent"] == 100


@pytest.mark.parametrize(
    ("attributes", "wrong"),
    [
        ({"to_class": AWKWARD}, []),
        ({"to_class": AWKWARD, "from_class": "Crops", "percent": 0}, []),
        ({}, ["to_class"]),
        ({"to_class": "Jungle"}, ["to_class"]),
        ({"to_class": "Crops", "from_class": "Crops", "percent": 101}, ["from_class", "percent"]),
    ],
)
def test_constraints(layer, attributes, wrong):
    feature, names = drawn(layer, **attributes), ("to_class", "from_class", "percent")
    valid = [
        QgsVectorLayerUtils.validateAttribute(layer, feature, layer.fields().lookupField(name))[0] for name in names
    ]
    assert [name for name, ok in zip(names, valid) if not ok] == wrong


@pytest.mark.parametrize(
    ("attributes", "label"),
    [({}, f"→ {AWKWARD}"), ({"from_class": "Crops", "percent": 40}, f"Crops → {AWKWARD} (40%)")],
)
def test_colour_and_label_follow_the_target_class(layer, attributes, label):
    feature, context, rendering = (
        drawn(layer, to_class=AWKWARD, **attributes),
        QgsExpressionContext(),
        QgsRenderContext(),
    )
    context.setFeature(feature)
    assert QgsExpression(layer.labeling().settings().fieldName).evaluate(context) == label
    layer.renderer().startRender(rendering, layer.fields())
    assert layer.renderer().symbolForFeature(feature, rendering).color().name() == "#207020"
    layer.renderer().stopRender(rendering)
