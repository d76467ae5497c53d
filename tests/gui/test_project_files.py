"""What the plugin wrote into temporary folders follows a saved project."""

import shutil
from pathlib import Path

import pytest
from qgis.core import QgsProcessingUtils, QgsVectorLayer

from lc_temperature_plugin.gui.project_files import Gathering
from lc_temperature_plugin.qgis_layers.styles import OF_TOOL


@pytest.fixture
def temporary(project, sample, tmp_path):
    """Adds a copy of the sample's plans, as a temporary result."""
    project.setFileName(str(tmp_path / "job.qgz"))

    def add(ours=True):
        layer = QgsVectorLayer(
            str(shutil.copy(sample["PLANS"], QgsProcessingUtils.generateTempFilename("OUTPUT.gpkg")))
        )
        layer.setCustomProperty(OF_TOOL, ours)
        return project.addMapLayer(layer)

    return add


def test_only_the_plugins_temporary_results_are_copied_and_only_once(project, temporary, sample, tmp_path):
    first, second, other = temporary(), temporary(), temporary(ours=False)
    own, before = project.addMapLayer(QgsVectorLayer(sample["PLANS"])), other.source()
    first.setSubsetString("plan = 'Green belt'")
    for _ in range(2):
        Gathering(project).layers([own])
    assert (own.source(), other.source()) == (sample["PLANS"], before)
    assert len(list((tmp_path / "job_files").iterdir())) == 2 and (first.featureCount(), second.featureCount()) == (
        2,
        4,
    )
    assert all(tmp_path / "job_files" in Path(each.source()).parents for each in (first, second))


def test_unsaved_edits_are_kept_and_follow_once_they_are_saved(project, temporary, tmp_path):
    layer = temporary()
    layer.startEditing()
    layer.deleteFeature(1)
    (gathering := Gathering(project)).layers([])
    assert layer.isModified() and "unsaved edits" in gathering.problems[0] and not gathering.copied
    layer.commitChanges(False)
    Gathering(project).layers([])
    assert tmp_path in Path(layer.source()).parents and layer.isEditable() and layer.featureCount() == 3
