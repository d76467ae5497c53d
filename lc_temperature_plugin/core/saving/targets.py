"""A run's outputs from start to end: checked against its inputs, written as drafts, and saved together."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ..errors import UserError
from ..outputs import (
    Outputs,
    also_an_input,
    located,
    named_twice,
    parts_of,
    require_writable,
    same_file,
    staged_outputs,
)
from ..progress import SILENT, Progress
from ..text import tr
from . import containers, seals
from .containers import MARK, OWNER

RASTER_EXTENSIONS = ("tif", "tiff")
TABLE_DRIVERS = {
    "gpkg": "GPKG",
    "csv": "CSV",
    "xlsx": "XLSX",
    "geojson": "GeoJSON",
    "fgb": "FlatGeobuf",
    "shp": "ESRI Shapefile",
}
# Unlike Path's methods, these take any text, such as a source that is too long to be a path.
is_file, _is_folder = os.path.isfile, os.path.isdir
# Files that are no layers, or that keep their style and CRS inside.
_INDEPENDENT = {".qml", ".prj", ".qmd", ".gpkg", ".xlsx", ".html", ".lctm", ".qgz", ".qgs", ".pdf", ".zip", ".tfw"}
_WITH_OWN_CRS = {".tif", ".tiff", ".geojson", ".fgb"}


class Target(NamedTuple):
    """A file or, with `layer`, one layer of a GeoPackage. As text, it is what QGIS opens."""

    path: str
    layer: str = ""

    @classmethod
    def of(cls, source: str) -> Target:
        path, _, layer = source.partition("|layername=")
        return cls(path, layer.partition("|")[0])

    @property
    def file(self) -> Path:
        return located(self.path)

    def __str__(self) -> str:
        return f"{self.path}|layername={self.layer}" if self.layer else self.path

    def check(self, parameter: str, extensions: Collection[str]) -> Target:
        """Refuse what cannot hold the output `parameter`. No `extensions` means a file that is no layer."""
        path, extension = self.path, self.file.suffix[1:].lower()
        if re.match(r"/vsi|\w{2,}:", path):
            shown = path if path.startswith("/") else path.partition(":")[0]  # an address may hold a password
            raise UserError(tr("{path} is not on a disk. Give the output an ordinary file name.").format(path=shown))
        if extensions and extension not in extensions:
            message = tr("{parameter} cannot be saved as {path}. Give it a file name that ends in {extensions}.")
            endings = ", ".join("." + each for each in extensions)
            raise UserError(message.format(parameter=parameter, path=path, extensions=endings))
        if (self.layer and extension != "gpkg") or (extension == "gpkg" and not extensions):
            message = tr(
                "{parameter} cannot be added to {path}: only polygons and tables can be added, and only to a "
                "GeoPackage. Save it in a file of its own."
            )
            raise UserError(message.format(parameter=parameter, path=path))
        return self._replace(path=str(self.file)) if ".." in Path(path).parts else self


@contextmanager
def saving(
    targets: Mapping[str, Target], inputs: Sequence[tuple[str, bool]], progress: Progress = SILENT
) -> Iterator[Saver]:
    """Saves the drafts that exist when the block ends well. Each input is a source, and whether it is a raster."""
    files = [Path(file) for each in inputs for file in files_behind(*each)] if _may_replace(targets) else []
    with ExitStack() as transactions, staged_outputs(files) as outputs:
        saver = Saver(outputs, files, [source for source, raster in inputs if not raster])
        saver.drafts = {name: saver.draft(target) for name, target in targets.items()}
        yield saver
        saver.prepare({targets[name]: draft for name, draft in saver.written().items()}, transactions, progress)


def _may_replace(targets: Mapping[str, Target]) -> bool:
    """Listing a mosaic's files takes time, and is needless if no file has an output's name."""
    files = [target.file for target in targets.values()]
    return any(is_file(file) or glob.glob(glob.escape(str(file.with_suffix(""))) + ".*") for file in files)  # noqa: PTH207


class Saver:
    def __init__(self, outputs: Outputs, files: list[Path], layers: list[str]) -> None:
        self.outputs, self._input_files, self._input_layers = outputs, files, layers
        self.drafts: dict[str, str] = {}  # where to write each output
        self._layers: dict[Target, str] = {}  # the outputs that go into a GeoPackage, and their names there
        self._packages: dict[Path, Path] = {}  # where each such GeoPackage is written
        self.changed_in_place: dict[Target, str] = {}
        self._unmarked: dict[Target, containers.Table] = {}

    def written(self) -> dict[str, str]:
        return {name: draft for name, draft in self.drafts.items() if Path(draft).exists()}

    def draft(self, target: Target) -> str:
        file, tables = target.file, containers.tables_in(target.file)
        if target.layer:
            self._require_free(target, tables)
        elif any(same_file(file, other) for other in self._input_files):
            raise also_an_input(target)
        if file.suffix[1:].lower() in TABLE_DRIVERS and (target.layer or len(tables) < 2):
            containers.protect_drawing(str(file), target.layer)
        if target.layer:
            return self._draft_layer(target, target.layer)
        if [(each.name, each.kind, each.ours) for each in tables] == [(file.stem, "attributes", False)]:
            self._unmarked[target] = tables[0]  # perhaps from version 0.1.0: its columns will tell
        else:
            containers.protect_other_layers(str(file))
        seals.require_unchanged(file)
        return self._draft_layer(target, tables[0].name) if tables else self.outputs.stage(file)

    def _require_free(self, target: Target, tables: list[containers.Table]) -> None:
        """A layer that the user names is replaced, unless it is an input or no vector layer."""
        table = next((each for each in tables if each.name.lower() == target.layer.lower()), None)
        if target.layer.lower() == "layer_styles" or (table and table.kind not in ("features", "attributes")):
            message = tr("{path} already uses the name “{name}” for something else. Choose another layer name.")
            raise UserError(message.format(path=target.file, name=target.layer))
        if table and any(same_file(target.file, other) for other in self._input_files):
            read = {_layer_name(item, target.file) for item in self._input_layers} - {""}
            # Read in an indirect way, as through a VRT, any layer may be the input.
            if table.name.lower() in read or not (read or table.ours):
                raise also_an_input(target)

    def _draft_layer(self, target: Target, name: str) -> str:
        for other, taken in self._layers.items():
            if same_file(other.file, target.file) and (
                taken.lower() == name.lower() or not (other.layer and target.layer)
            ):
                raise named_twice(target)
        self._layers[target] = name
        file = target.file.resolve()
        if file not in self._packages and file.is_file() and file.stat().st_size:
            require_writable(file)
            containers.require_unlocked(file)
            self._packages[file] = file
        elif file not in self._packages:
            self._packages[file] = Path(self.outputs.stage(file))
        return self.outputs.scratch(target.file)

    def prepare(self, drafts: Mapping[Target, str], transactions: ExitStack, progress: Progress) -> None:
        """Do all that can still fail, short of changing what the user sees."""
        claimed: dict[Path, Path] = {}
        for target, draft in drafts.items():
            if target not in self._layers:
                yield_to_others(Path(draft), target.file, claimed)
                seals.require_unchanged(target.file, progress)  # a run takes long enough for an edit
                seals.seal(Path(draft), progress)
            elif target in self._unmarked:
                new = [table.columns for table in containers.tables_in(Path(draft))]
                if new != [self._unmarked[target].columns]:
                    containers.protect_other_layers(str(target.file))
        for file, written in self._packages.items():
            layers = [target for target in drafts if target in self._layers and target.file.resolve() == file]
            if not layers:
                continue
            with ExitStack() as stack:
                transaction = stack.enter_context(closing(containers.Transaction(written)))
                for target in layers:
                    transaction.put(drafts[target], self._layers[target], progress)
                if written == file:
                    self.outputs.finish_with(transaction.commit)
                    self.changed_in_place.update({target: self._layers[target] for target in layers})
                    transactions.push(stack.pop_all())
                else:
                    transaction.commit()


def _layer_name(item: str, file: Path) -> str:
    """In lower case, the layer of `file` that an input names, or "" if it is elsewhere."""
    from osgeo import gdal

    from ..rasters.access import gdal_errors

    path, *rest = item.split("|")
    if not (is_file(path) and same_file(Path(path), file)):
        return ""
    options = dict(option.partition("=")[::2] for option in rest)
    if "layername" in options:
        return options["layername"].lower()
    with gdal_errors(tr("{path} cannot be opened. Check that it is whole.").format(path=path)):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR)
        layer = dataset and dataset.GetLayer(int(options.get("layerid", 0)))
        return "" if layer is None else str(layer.GetName()).lower()


def files_behind(first: str, raster: bool) -> Iterator[str]:
    """The files that an input reads: also a shapefile's parts, an archive, and the sources of a VRT."""
    pending, seen = [first], {first}
    while pending:
        source = pending.pop()
        named = set(_files_named(source))
        for file in named:
            yield from map(str, (file, *parts_of(file)))
        virtual = {str(file) for file in named if file.suffix.lower() == ".vrt"}
        if raster and (source == first or '"' in source):
            virtual.add(source)
        listed = {os.path.normpath(file) if is_file(file) else file for each in virtual for file in _listed(each)}
        pending += listed - seen
        seen |= listed


def _listed(source: str) -> list[str]:
    from osgeo import gdal

    from ..rasters.access import gdal_errors

    files: list[str] = []
    with suppress(UserError), gdal_errors(""):  # The tool says what is wrong with it.
        dataset = gdal.OpenEx(source)
        files = (dataset and dataset.GetFileList()) or []
    return files


def _files_named(source: str) -> Iterator[Path]:
    """The existing files in a layer's source, in any of the ways that QGIS and GDAL write one."""
    if is_file(source):
        yield Path(source)
        return
    path, _, options = source.partition("|")
    if _is_folder(path):  # a folder of shapefiles or tables
        name = re.search("layername=([^|]+)", options)
        layers = (file for file in Path(path).iterdir() if file.suffix.lower() in (".shp", ".csv"))
        yield from (file for file in layers if not name or file.stem == name[1])
    pieces = [path, *re.findall('"([^"]+)"', source), *re.findall("'([^']+)'", source)]
    pieces += map(unquote, re.findall(r"(?:\b[A-Za-z]:)?[^:?&|{}]+", source))  # GPKG:file:table, virtual layers
    pieces += map(local_file, re.findall("file:[^?]+", source))
    for piece in filter(None, pieces):
        inner = Path(re.sub(r"^(/?/vsi\w+/)+", "", piece))  # the archive is one of its parents
        yield from filter(is_file, (inner, *inner.parents))


def local_file(url: str) -> str:
    """The path in a file: address."""
    from urllib.request import url2pathname

    host, path = urlsplit(url)[1:3]
    return url2pathname(f"//{host}{path}" if host else path)


def _namesakes(file: Path) -> list[Path]:
    own = {file, *parts_of(file)}
    alike = (other for other in file.parent.iterdir() if other.stem == file.stem and other.is_file())
    return [other for other in alike if other not in own and other.suffix.lower() not in _INDEPENDENT]


def owner_of(qml: Path) -> str | None:
    """The extension of the output that a style was stored for: "" if it does not say, None if it is the user's."""
    text = qml.read_text("utf-8", "replace")
    owner = re.search(OWNER + r"(\.\w+)", text)
    return owner[1] if owner else "" if MARK in text else None


def _same_crs(*prjs: Path) -> bool:
    from osgeo import osr

    from ..rasters.access import gdal_errors

    first, second, same = osr.SpatialReference(), osr.SpatialReference(), False
    with suppress(UserError), gdal_errors(""):  # One that cannot be read differs.
        if not any(crs.ImportFromWkt(prj.read_text("utf-8", "replace")) for crs, prj in zip((first, second), prjs)):
            same = first.ExportToProj4() == second.ExportToProj4() != "" or bool(first.IsSame(second))
    return same


def yield_to_others(draft: Path, file: Path, claimed: dict[Path, Path]) -> None:
    """Drop the side files of `draft` that, beside `file`, are another's. `claimed` has the run's own, by target."""
    new, there = draft.with_suffix(".qml"), file.with_suffix(".qml")
    if new.exists():
        owner = owner_of(there) if there.exists() else ""
        if claimed.setdefault(there, new) != new or not (
            owner == file.suffix.lower() or (owner == "" and not _namesakes(file))
        ):
            new.unlink()
    new, there = draft.with_suffix(".prj"), file.with_suffix(".prj")
    if new.exists():
        users = [other for other in _namesakes(file) if other.suffix.lower() not in _WITH_OWN_CRS]
        shared = there.exists() and (users or not file.exists())
        first = claimed.setdefault(there, there if shared else new)
        if first != new:
            if not _same_crs(first, new):
                message = tr("{path} would share {part} with a file in another CRS. Choose another name.")
                raise UserError(message.format(path=file, part=there.name))
            if file.suffix.lower() == ".csv":  # a shapefile brings all its parts
                new.unlink()
