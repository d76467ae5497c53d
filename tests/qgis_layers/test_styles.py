import numpy as np
import pytest
from helpers import write_raster
from qgis.core import QgsMapRendererSequentialJob, QgsMapSettings, QgsRasterLayer
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

from lc_temperature_plugin.core.palette import scale_limit
from lc_temperature_plugin.qgis_layers import styles


def drawn(layer):
    """The colour of each cell of a one-row layer, as QGIS draws it on nothing."""
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(10 * layer.width(), 10))
    settings.setBackgroundColor(QColor(0, 0, 0, 0))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return [job.renderedImage().pixelColor(10 * cell + 5, 5) for cell in range(layer.width())]


def effect_layer(path, values, quantity="air"):
    layer = QgsRasterLayer(
        write_raster(path, np.array(values, "f4"), metadata={"KIND": "effect", "QUANTITY": quantity})
    )
    styles.effect(layer)
    return layer


@pytest.mark.parametrize(("largest", "limit"), [(0, 1), (np.nan, 1), (0.0031, 0.004), (2, 2), (2.2, 2.5), (9, 10)])
def test_scales_end_on_round_numbers(largest, limit):
    assert scale_limit(largest) == limit


def test_cooler_is_blue_warmer_is_red_and_zero_is_clear(plugin, tmp_path):
    cooler, zero, warmer = drawn(effect_layer(tmp_path / "effect.tif", [[-1, 0, 1]]))
    assert cooler.blue() > 2 * cooler.red() and warmer.red() > 2 * warmer.blue()
    assert (cooler.alpha(), zero.alpha()) == (255, 0)


def test_seasons_share_one_scale(plugin, tmp_path):
    layer = effect_layer(tmp_path / "effect.tif", [[[0.1, 0]], [[0, -2.8]]])
    renderer = layer.renderer()
    assert (renderer.classificationMin(), renderer.classificationMax()) == (-3, 3)


def test_only_cells_beyond_the_evidence_are_veiled(plugin, tmp_path):
    layer = QgsRasterLayer(write_raster(tmp_path / "support.tif", np.array([[2, 1, 0]], "u1")))
    styles.support(layer)
    within, extrapolated, unknown = drawn(layer)
    assert within.alpha() == 0 and extrapolated.alpha() > 100 and extrapolated.rgb() != unknown.rgb()


def test_alternatives_share_a_scale_unless_restyled_or_of_another_quantity(project, tmp_path):
    layers = []
    for name, largest, quantity in ("own", 1, "air"), ("small", 0.5, "air"), ("other", 8, "surface"), ("big", 4, "air"):
        layers.append(project.addMapLayer(effect_layer(tmp_path / f"{name}.tif", [[0, largest]], quantity)))
        styles.share_scale(layers[-1], project)
        if name == "own":
            styles.effect(layers[0], limit=20)
    assert [layer.renderer().classificationMax() for layer in layers] == [20, 4, 8, 4]
