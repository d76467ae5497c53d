"""Brings what the plugin wrote into temporary folders and the profile to the project's own folder, when it is saved."""

from __future__ import annotations

import itertools
import shutil
from pathlib import Path

from qgis import core as qgs

from ..algorithms.settings import profile_folder
from ..core.text import tr
from ..qgis_layers.styles import OF_TOOL


def new_folder(stem: Path) -> Path:
    """A new one each time, so that polygons drawn on an earlier model are kept."""
    return next(each for number in itertools.count(1) if not (each := Path(f"{stem}-{number}")).exists())


def home_folder(project: qgs.QgsProject) -> Path:
    return Path(project.homePath()) if project.homePath() else profile_folder()


class Gathering:
    """One saving of a project. The user's own files stay where they are."""

    def __init__(self, project: qgs.QgsProject) -> None:
        self._project = project
        self._copies: dict[Path, Path] = {}
        self.folder = Path(project.absolutePath()) / f"{project.baseName()}_files"
        self.problems: list[str] = []

    @property
    def copied(self) -> bool:
        return bool(self._copies)

    def _is_stray(self, file: Path) -> bool:
        roots = profile_folder(), Path(qgs.QgsProcessingUtils.tempFolder())
        holding = [root for root in roots if root in file.parent.parents and root not in self.folder.parents]
        return bool(holding and self._project.absolutePath() and file.is_file())

    def path(self, file: str) -> str:
        """Where the project is to find a file. Its whole folder is copied, as each result has one of its own."""
        source = Path(file).parent
        if not self._is_stray(Path(file)):
            return file
        if source not in self._copies:
            copy = new_folder(self.folder / (source.name.rpartition("-")[0] or Path(file).stem))
            try:
                shutil.copytree(source, copy, ignore=shutil.ignore_patterns("*-shm"))
            except OSError as error:
                shutil.rmtree(copy, ignore_errors=True)
                message = tr("{file} cannot be copied to the project's folder: {reason}")
                self.problems.append(message.format(file=file, reason=error))
                return file
            self._copies[source] = copy
        return str(self._copies[source] / Path(file).name)

    def layers(self, in_use: list[qgs.QgsMapLayer | None]) -> None:
        """Those that the tools made, those in the profile, and those `in_use`."""
        registry = qgs.QgsProviderRegistry.instance()
        for layer in self._project.mapLayers().values():
            parts = registry.decodeUri(layer.providerType(), layer.source())
            file = parts.get("path") or ""
            if not (layer in in_use or layer.customProperty(OF_TOOL) or profile_folder() in Path(file).parents):
                continue
            if layer.isModified() and self._is_stray(Path(file)):
                message = tr("“{layer}” has unsaved edits, so it stays in {folder}. Save them, and the project again.")
                self.problems.append(message.format(layer=layer.name(), folder=Path(file).parent))
            elif (copy := self.path(file)) != file:
                _point_to(layer, registry.encodeUri(layer.providerType(), {**parts, "path": copy}))


def _point_to(layer: qgs.QgsMapLayer, source: str) -> None:
    crs, editing = layer.crs(), layer.isEditable()
    if editing:
        layer.rollBack()
    layer.setDataSource(source, layer.name(), layer.providerType(), qgs.QgsDataProvider.ProviderOptions())
    layer.setCrs(crs)
    if editing:
        layer.startEditing()
