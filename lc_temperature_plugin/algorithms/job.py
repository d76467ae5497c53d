"""A tool's run in QGIS, which reads layers as QGIS shows them, and styles and loads the outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.errors import UserError
from ..core.outputs import located
from ..core.progress import Progress
from ..core.saving.targets import Saver, Target
from ..core.scenarios.polygons import MAX_POLYGONS, find_field
from ..core.scenarios.records import CRS, Features
from ..core.text import tr
from ..qgis_layers import sources
from ..qgis_layers.features import features_of, plain_features
from ..qgis_layers.json_fields import SavedLayer, json_as_text
from ..qgis_layers.layer_classes import style_classes
from ..qgis_layers.named_styles import named_style
from ..qgis_layers.styles import Style, save_with_file
from ..tools.framework.job import Job
from . import destinations, parameters
from .settings import setting_for

if TYPE_CHECKING:
    from ..core.catalogues.network import Network
    from ..core.cover.maps import CoverMap
    from ..core.reports.brief import Brief


class ProcessingJob(Job):
    returns_answer = False

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        given: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        names: Mapping[str, str],
    ) -> None:
        progress = getattr(feedback, "job_progress", None) or Progress(
            lambda fraction: feedback.setProgress(100 * fraction),
            feedback.isCanceled,
            feedback.pushInfo,
            feedback.pushWarning,
        )
        super().__init__(algorithm.tool, given, progress, names)
        self.algorithm, self.parameters, self.context = algorithm, given, context
        self.layout: tuple[Brief, CoverMap] | None = None
        self._styles: dict[str, Style | None] = {}  # of the files to load, from the bottom up

    def complete(self) -> dict[str, Any]:
        """Returns Processing's results."""
        super().complete()
        for target, layer in self.saver.changed_in_place.items():
            destinations.announce_change(target.path, layer)
        for name in self.targets.keys() - self.results.keys():
            destinations.load_instead(self.context, str(self.targets[name]), None)
        destinations.prepare_loading(self.context, self._styles)
        return self.results

    def finish(self, saver: Saver) -> None:
        written = saver.written()
        for each in self.tool.outputs:
            if each.name in written:
                source = self.results[each.name] = str(self.targets[each.name])
                self._styles[source] = None
                if each.style:
                    style = self._styles[source] = named_style(each.style, self.style_settings.get(each.name, {}))
                    save_with_file(written[each.name], style)

    def inputs(self) -> list[Any]:
        return [*self.tool.inputs, *self.tool.advanced]

    def value_of(self, parameter: Any) -> Any:
        if parameter.only_in == "script":
            return setting_for(parameter.name)
        value = parameters.value_of(parameter, self.algorithm, self.parameters, self.context)
        return setting_for(parameter.name) if value == "" else value

    def chosen_targets(self) -> dict[str, Target]:
        return destinations.chosen_targets(self.algorithm, self.parameters, self.context)

    def sources(self) -> Iterator[tuple[str, bool]]:
        return sources.all_sources(self.algorithm, self.parameters, self.context)

    def folder(self, name: str) -> Path:
        if name not in self.results:  # a temporary one is new each time
            self.results[name] = str(located(self.algorithm.parameterAsFileOutput(self.parameters, name, self.context)))
        return Path(self.results[name])

    def _source(self, name: str) -> QgsProcessingFeatureSource:
        """With unsaved edits, and only the selected features if the user said so."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise UserError(tr("{parameter} cannot be opened as a layer. Check its path.").format(parameter=name))
        return source

    def _item(self, name: str, rasters: bool = False) -> Any:
        return next(sources.given(self.parameters.get(name), self.context, rasters))

    def _layer(self, name: str) -> QgsVectorLayer | None:
        return self.algorithm.parameterAsVectorLayer({name: self._item(name)}, name, self.context)

    def features(self, name: str, limit: int = MAX_POLYGONS + 1) -> Features:
        """One more than a scenario may hold is enough."""
        from ..core.scenarios.records import with_text_geometry

        source, unchecked = self._source(name), QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        given = source.getFeatures(QgsFeatureRequest().setLimit(limit), unchecked)
        read = plain_features(given, SavedLayer.of(self._item(name)), self.progress)
        layer = features_of(read, json_as_text(source.fields()), source.sourceCrs(), self.progress)
        layer = with_text_geometry(layer, source.sourceName())
        flat = source.wkbType() == QgsWkbTypes.Type.NoGeometry
        if flat and source.featureCount() and all(record.wkb is None for record in layer.records):
            message = tr(
                "{parameter} is a table without polygons. In a CSV file, the first row must name the columns, and one "
                "must be WKT: delete any title above that row. The columns found are: {fields}."
            )
            raise UserError(message.format(parameter=name, fields=", ".join(layer.names)))
        return layer

    def class_polygons(self, name: str, class_field: str) -> Any:
        from ..qgis_layers.class_polygons import held_source, polygon_source

        source = self._source(name)
        if source.wkbType() == QgsWkbTypes.Type.NoGeometry or find_field(source.fields().names(), CRS) >= 0:
            return held_source(self.features(name, limit=-1), class_field)
        whole = not isinstance(self.parameters[name], QgsProcessingFeatureSourceDefinition)
        return polygon_source(source, self._layer(name), whole, class_field)

    def table(self, name: str, expected: Sequence[str]) -> Any:
        from ..qgis_layers.point_tables import FeatureTable, file_table, is_narrowed

        layer = None if is_narrowed(self.parameters[name]) else self._layer(name)
        return (None if layer is None else file_table(layer, expected)) or FeatureTable(self._source(name))

    def styled_classes(self, name: str) -> dict[int, tuple[str, str]]:
        """From the style of a loaded layer, or from the one that QGIS would load with a file."""
        layer = self._item(name, rasters=True)
        if not isinstance(layer, QgsRasterLayer):
            path, options = Path(self[name]), QgsRasterLayer.LayerOptions(True)
            options.skipCrsValidation = True
            styled = path.is_file() and path.with_suffix(".qml").is_file()
            layer = QgsRasterLayer(str(path), name, "gdal", options) if styled else None
        return style_classes(layer)

    def network(self) -> Network:
        from ..qgis_layers.network import QgisNetwork

        return QgisNetwork()

    def store_style(self, path: str, style: str, **settings: Any) -> None:
        save_with_file(path, named_style(style, settings))

    def show(self, path: str, style: str, **settings: Any) -> None:
        if project := self.context.project():
            self.context.addLayerToLoadOnCompletion(path, QgsProcessingContext.LayerDetails(Path(path).stem, project))
            self._styles[path] = named_style(style, settings)

    def add_layout(self, brief: Brief, baseline: CoverMap) -> None:
        self.layout = brief, baseline
