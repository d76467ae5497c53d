"""One run of a tool: its values, its progress and its outputs. QGIS's subclass reads layers, and styles the files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import UserError
from ...core.libraries import missing_libraries_explained, require_library
from ...core.outputs import located
from ...core.progress import Progress
from ...core.saving.targets import Saver, Target, saving
from .naming import renamed
from .spec import FolderOutput, PointOutput, Raster, Rasters, Source, Tool, listed

if TYPE_CHECKING:
    from ...core.catalogues.network import Network
    from ...core.reports.brief import Brief
    from ...core.reports.site import SiteMap
    from ...core.scenarios.records import Features


class Job:
    """`job["NAME"]` is an input's checked value. One that was left empty is its default, or else None, "" or ()."""

    returns_answer = True  # whether anybody takes what the tool returns

    def __init__(self, tool: Tool, given: Mapping[str, Any], progress: Progress, names: Mapping[str, str]) -> None:
        """`given` has the inputs and outputs by id. `names` says what messages call each id."""
        self.tool, self.given, self.names = tool, given, {**names}
        self.names |= {core: names.get(own, own) for core, own in tool.aliases.items()}
        self.progress = replace(
            progress,
            info=lambda text: progress.info(renamed(text, self.names)),
            warn=lambda text: progress.warn(renamed(text, self.names)),
        ).recording(self._without_folders)
        self.results: dict[str, Any] = {}
        self.targets: dict[str, Target] = {}  # where the outputs end up
        self.style_settings: dict[str, dict[str, Any]] = {}  # by output: what its style takes besides the layer
        self._values: dict[str, Any] = {}
        self._folders: list[str] = []  # of its files, the longest first

    def complete(self) -> Any:
        """Run the tool, and return what it does. Its files appear together, or not at all."""
        with self._explained_errors():
            self._values = {each.name: each.clean(self.value_of(each)) for each in self.inputs()}
            self.targets = self.chosen_targets()
            for output in self.tool.outputs:
                if output.needs and output.name in self.targets:
                    require_library(output.needs)
            sources = list(self.sources())
            paths = [*(source for source, _ in sources), *(each.path for each in self.targets.values())]
            self._folders = sorted({os.path.split(path)[0] for path in paths} - {"", "/"}, key=len, reverse=True)
            with saving(self.targets, sources, self.progress) as self.saver:
                answer = self.tool.run(self)
                self.progress.check()
                self.finish(self.saver)
                self.progress.update(1)
        return answer

    def _without_folders(self, text: str) -> str:
        """Layers, models and reports are passed on, and should not tell where their maker keeps files."""
        for folder in self._folders:
            text = text.replace(folder + os.sep, "").replace(folder + "/", "")
        return text

    @contextmanager
    def _explained_errors(self) -> Iterator[None]:
        try:
            with missing_libraries_explained():
                yield
        except UserError as error:
            error.args = (renamed(str(error), self.names),)
            raise

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def get(self, name: str, default: Any = None) -> Any:
        """For an input that not every tool or caller has."""
        return self._values.get(name, default)

    def output(self, name: str) -> str | None:
        """Where to write an output, or None if it is skipped."""
        return self.saver.drafts.get(name)

    @property
    def main_output(self) -> str:
        """Where to write OUTPUT, for a tool whose script cannot skip it either."""
        return self.saver.drafts["OUTPUT"]

    def scratch(self, name: str) -> str:
        """A file that some output is made from. It is removed with the drafts."""
        return self.saver.outputs.scratch(next(iter(self.targets.values())).file.with_name(name))

    def write_table(
        self,
        name: str,
        types: Mapping[str, type],
        rows: Iterable[Mapping[str, Any]],
        wkb: Sequence[bytes] | None = None,
        crs: str = "",
    ) -> None:
        """Write an output unless it is skipped. `types` are its columns', and `wkb` has a geometry for each row."""
        from ...core.saving.tables import Geometries, columns_of, write_table

        if path := self.output(name):
            points = any(each.name == name and isinstance(each, PointOutput) for each in self.tool.outputs)
            geometries = None if wkb is None else Geometries(wkb, crs, points)
            write_table(path, columns_of(types, rows, self.progress), geometries, self.progress)

    # What differs in QGIS.

    def inputs(self) -> list[Any]:
        return self.tool.all_inputs("script")

    def value_of(self, parameter: Any) -> Any:
        return self.given.get(parameter.name)

    def chosen_targets(self) -> dict[str, Target]:
        files = [each for each in self.tool.outputs if self.given.get(each.name) and not isinstance(each, FolderOutput)]
        return {
            each.name: Target.of(os.fspath(self.given[each.name])).check(each.name, each.extensions) for each in files
        }

    def sources(self) -> Iterator[tuple[str, bool]]:
        """Each input that is read from files, and whether it is a raster."""
        for each in self.inputs():
            for item in listed(self[each.name]) if isinstance(each, Source) else ():
                yield os.fspath(getattr(item, "address", item)), isinstance(each, (Raster, Rasters))

    def folder(self, name: str) -> Path:
        """That of a `FolderOutput`."""
        return located(self.given[name])

    def features(self, name: str) -> Features:
        """Those of a `Polygons` input, also with invalid geometry."""
        from ...core.scenarios.records import read_features

        return read_features(self[name], self.progress)

    def class_polygons(self, name: str, *fields: str) -> Any:
        """A `Polygons` input as `MapSources` takes it, since there may be too many to hold."""
        from ...core.scenarios.records import require_sound_csv

        require_sound_csv(self[name], ["WKT", *fields], ())
        return self[name]

    def table(self, name: str, expected: Sequence[str], encoding_parameter: str = "") -> Any:
        """A `Table` input as `train_points` takes it. `expected` are fields that will be read."""
        return self[name]

    def styled_classes(self, name: str) -> dict[int, tuple[str, str]]:
        """The names and colours, by code, in the style of a `Raster` input."""
        return {}

    def network(self) -> Network | None:
        """None: Python's own."""
        return None

    def store_style(self, path: str, style: str, **settings: Any) -> None:
        """For a file that is no declared output."""

    def show(self, path: str, style: str, **settings: Any) -> None:
        """Add such a file to the project, above those that were shown before."""

    def add_layout(self, brief: Brief, site: SiteMap) -> None:
        """Add the brief to the project as a print layout."""

    def finish(self, saver: Saver) -> None:
        """Called when the drafts are written, before they are saved."""
