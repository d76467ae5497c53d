"""A GPX file's points, with whatever a device has nested in their extensions. GDAL leaves that as XML."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.parsers import expat

from ..errors import UserError
from ..rasters.earth import spatial_reference
from ..text import tr
from .table import CHUNK, Rows, Table

TRACK = "track_fid"  # as QGIS calls a track's number
_POINTS = ("trkpt", "rtept", "wpt")  # in order of preference


class GpxTable(Table):
    """The points of its tracks, or else those of its routes, or else its waypoints.

    Fields are named without a prefix: Garmin's gpxtpx:atemp is "atemp".
    """

    spatial, own_groups = False, True
    coordinates = ("lon", "lat")

    def __init__(self, path: str, waypoints: bool = False) -> None:
        self.path, self.name, self.crs = path, Path(path).name, spatial_reference("EPSG:4326").ExportToWkt()
        try:
            points = _points(path)
        except (OSError, ValueError, LookupError, expat.ExpatError) as error:
            message = tr("{path} cannot be read as GPX ({reason}). Check its path, and that it is whole.")
            raise UserError(message.format(path=path, reason=error)) from error
        self._points = points["wpt"] if waypoints else next(filter(None, points.values()), [])
        if not self._points:
            raise UserError(tr("{name} is empty.").format(name=self.name))
        self.fields = list(dict.fromkeys(name for point in self._points for name in point))

    def find(self, name: str) -> int | None:
        """Also with a prefix, as in gpxtpx:atemp, or in osmand_speed from QGIS."""
        found = map(super().find, (name, name.partition(":")[2], name.partition("_")[2]))
        return next((index for index in found if index is not None), None)

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        names = [self.fields[field] for field in fields]
        for start in range(0, len(self._points), CHUNK):
            yield [[point.get(name, "") for name in names] for point in self._points[start : start + CHUNK]]


def _points(path: str) -> dict[str, list[dict[str, str]]]:
    points: dict[str, list[dict[str, str]]] = {kind: [] for kind in _POINTS}
    point: dict[str, str] | None = None
    texts: list[str] = []
    track = -1

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal point, track
        name = tag.rpartition(":")[2]
        texts.clear()
        track += name in ("trk", "rte")
        if name in points:
            point = {"lon": attributes.get("lon", ""), "lat": attributes.get("lat", ""), TRACK: str(max(track, 0))}
            points[name].append(point)

    def end(tag: str) -> None:
        nonlocal point
        name, text = tag.rpartition(":")[2], "".join(texts).strip()
        texts.clear()
        if name in points:
            point = None
        elif point is not None and text:
            point.setdefault(name, text)

    def refuse_entity(*_: object) -> None:
        raise ValueError("<!ENTITY>")  # no GPX has one, and they can swell without limit

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = texts.append, refuse_entity
    with Path(path).open("rb") as file:
        parser.ParseFile(file)
    return points
