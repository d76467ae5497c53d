"""One run of an algorithm: its parameter values, its progress, and its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsWkbTypes,
)

from ...core.errors import UserError
from ...core.progress import Progress
from ...core.text import tr
from ...qgis_layers import sources, tables, text_geometry
from ...qgis_layers.styles import Style, save_with_file
from . import destinations
from .saving import saving
from .settings import CLUSTER_SETTING, setting

if TYPE_CHECKING:
    from .base import Algorithm


class Job:
    """Getters take a parameter's name. What was left empty is None, "" or []."""

    def __init__(
        self,
        algorithm: Algorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm, self.parameters, self.context, self.feedback = algorithm, parameters, context, feedback
        self.progress: Progress = getattr(feedback, "job_progress", None) or Progress(
            lambda fraction: feedback.setProgress(100 * fraction),
            feedback.isCanceled,
            feedback.pushInfo,
            feedback.pushWarning,
        )
        self.styles: dict[str, Style | None] = dict(algorithm.styles)  # `execute` may replace any
        self.targets: dict[str, destinations.Target] = {}  # where the outputs end up
        self._staged: dict[str, str] = {}

    def complete(self) -> dict[str, Any]:
        """Run the algorithm. Its files appear together, styled, or not at all."""
        targets = self.targets = destinations.chosen_targets(self.algorithm, self.parameters, self.context)
        with saving(targets, self.algorithm, self.parameters, self.context) as self._staged:
            results = self.algorithm.execute(self) or {}
            written = {name: str(targets[name]) for name, draft in self._staged.items() if Path(draft).exists()}
            for name in written:
                if style := self.styles[name]:
                    save_with_file(self._staged[name], style)
            self.progress.update(1)
        for name in targets.keys() - written.keys():
            destinations.load_instead(self.context, str(targets[name]), None)
        destinations.prepare_loading(self.context, {source: self.styles[name] for name, source in written.items()})
        return {**results, **written}

    def load(self, layers: Mapping[str, Style]) -> None:
        """Add files that are no declared outputs to the project, styled, with the first at the bottom."""
        if project := self.context.project():
            for path in layers:
                self.context.addLayerToLoadOnCompletion(
                    path, QgsProcessingContext.LayerDetails(Path(path).stem, project)
                )
            destinations.prepare_loading(self.context, layers)

    def output(self, name: str) -> str | None:
        """Where to write an output, or None if it is skipped."""
        return self._staged.get(name)

    def scratch(self, name: str) -> str:
        """A file that is no output, and is removed with the drafts."""
        folder = Path(self.main_output).parent / "scratch"
        folder.mkdir(exist_ok=True)
        return str(folder / name)

    @property
    def main_output(self) -> str:
        """Where to write OUTPUT, which is never skipped."""
        return self._staged["OUTPUT"]

    def rasters(self, name: str) -> list[str]:
        """Sources that GDAL opens."""
        given = sources.given(self.parameters.get(name), self.context)
        found = [sources.raster_source(item) for item in given]
        definition = self.algorithm.parameterDefinition(name)
        if not found and not definition.checkValueIsAcceptable(None):
            raise UserError(
                tr("Choose a raster for “{label}” ({name}).").format(label=definition.description(), name=name)
            )
        return found

    def raster(self, name: str) -> str:
        return next(iter(self.rasters(name)), "")

    def raster_layer(self, name: str) -> QgsRasterLayer | None:
        """The layer, if the raster is loaded in QGIS and so may have a style of its own."""
        item = next(sources.given(self.parameters.get(name), self.context), None)
        return item if isinstance(item, QgsRasterLayer) else None

    def features(self, name: str) -> QgsProcessingFeatureSource | None:
        """With unsaved edits, and only the selected features if the user said so."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        restored = None if source is None else text_geometry.restore(source)
        if restored is None:
            return source
        self.context.temporaryLayerStore().addMapLayer(restored)
        return self.algorithm.parameterAsSource({name: restored.id()}, name, self.context)

    def file(self, name: str) -> str:
        return str(self.algorithm.parameterAsFile(self.parameters, name, self.context))

    def text(self, name: str) -> str:
        """A string or a field's name."""
        return str(self.algorithm.parameterAsString(self.parameters, name, self.context)).strip()

    def boolean(self, name: str) -> bool:
        return bool(self.algorithm.parameterAsBoolean(self.parameters, name, self.context))

    def choice(self, name: str) -> int:
        return int(self.algorithm.parameterAsEnum(self.parameters, name, self.context))

    def choices(self, name: str) -> list[int]:
        return list(self.algorithm.parameterAsEnums(self.parameters, name, self.context))

    def number(self, name: str) -> float | None:
        return self.algorithm.parameterAsDouble(self.parameters, name, self.context) if self.text(name) else None

    def integer(self, name: str) -> int | None:
        return self.algorithm.parameterAsInt(self.parameters, name, self.context) if self.text(name) else None

    def band(self, name: str) -> int | None:
        """Counted from 1."""
        band = self.integer(name)
        return band if band and band > 0 else None

    @property
    def seed(self) -> int:
        return self.integer("SEED") or 0

    @property
    def cluster_address(self) -> str:
        """The Dask scheduler in the provider's settings, for `executor.open_executor`."""
        return setting(CLUSTER_SETTING)

    def write_table(
        self,
        name: str,
        columns: Mapping[str, type],
        rows: Iterable[Mapping[str, Any]],
        polygons: Sequence[bytes] | None = None,
        crs: str = "",
    ) -> None:
        """Write an output unless it is skipped. `columns` are str, int or float; `polygons` are WKB, one to a row."""
        path = self.output(name)
        if path is None:
            return
        fields = tables.make_fields(columns)

        def features() -> Iterator[QgsFeature]:
            for index, row in enumerate(rows):
                feature = QgsFeature(fields)
                feature.setAttributes([tables.attribute(row.get(key), kind) for key, kind in columns.items()])
                if polygons is not None:
                    geometry = QgsGeometry()
                    geometry.fromWkb(bytes(polygons[index]))
                    geometry.convertToMultiType()
                    feature.setGeometry(geometry)
                yield feature

        kind = QgsWkbTypes.Type.NoGeometry if polygons is None else QgsWkbTypes.Type.MultiPolygon
        tables.write_features(path, fields, features(), kind, QgsCoordinateReferenceSystem.fromWkt(crs))
