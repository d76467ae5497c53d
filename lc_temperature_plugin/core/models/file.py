"""The .lctm model file: a zip of one JSON document and plain arrays. docs/model-file.md describes it."""

from __future__ import annotations

import json
import math
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..cover.builtin import role_titles
from ..cover.legend import MAX_CLASSES, EndMember, LandClass, Legend
from ..errors import UserError
from ..outputs import PathLike, staged_outputs
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr
from .air import Campaign
from .data import MAX_PERIODS
from .footprint import MOST_BLUR
from .methods.registry import response_type
from .model import FORMAT, Model
from .scores import FOLDS, Scores, TransplantScores
from .site_variation import SiteVariation
from .support import NeighbourhoodSupport, Support
from .support_format1 import ZonalSupport

DOCUMENT = "model.json"
MAX_BYTES = 2**31  # unpacked
MAX_DOCUMENT_BYTES = 2**22
MAX_SIDE = 2**22  # cells
DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
)
Groups = Mapping[str, Mapping[str, np.ndarray]]


def save_model(model: Model, path: PathLike) -> None:
    """A model that came from a file of an earlier format stays in that format."""
    groups: dict[str, Mapping[str, Any]] = {}
    if model.format == 1:
        scales = [support.effect_scale for support in model.supports]
        groups["evidence"] = {**_fields(model.supports[0], "blur"), "effect_scale": scales}
    else:
        groups |= {f"support{index}": _fields(support) for index, support in enumerate(model.supports)}
    groups |= {f"sites{index}": _fields(sites, "cover") for index, sites in enumerate(model.sites)}
    if model.sites:  # all periods were measured on one land
        groups["measured"] = {"cover": max((sites.cover for sites in model.sites), key=np.size)}
    groups |= {f"campaign{index}": campaign.arrays() for index, campaign in enumerate(model.campaigns)}
    if model.scores:
        groups["scores"] = _fields(model.scores, "transplant")
        if model.scores.transplant:
            groups["transplant"] = model.scores.transplant._asdict()
    groups |= {f"period{index}": response.arrays() for index, response in enumerate(model.responses)}
    arrays = {f"{group}/{name}": np.asarray(values) for group in groups for name, values in groups[group].items()}
    _check_size(sum(values.nbytes for values in arrays.values()) + MAX_DOCUMENT_BYTES, path)
    document = {
        "format": model.format,
        "method": model.method,
        "legend": [_class_entry(land_class) for land_class in model.legend.classes],
        "grid": {**_fields(model.grid), "transform": [float(number) for number in model.grid.transform]},
        "periods": model.periods,
        "quantity": model.quantity,
        "two_dates": model.two_dates,
        "responses": [response.kind for response in model.responses],
        "provenance": model.provenance,
        "arrays": {name: {"dtype": values.dtype.str, "shape": values.shape} for name, values in arrays.items()},
    }
    members = {
        DOCUMENT: json.dumps(document, indent=1, ensure_ascii=False, default=lambda value: value.item()).encode()
    }
    with staged_outputs() as outputs, zipfile.ZipFile(outputs.stage(path), "w") as archive:
        for name, content in (members | arrays).items():
            data = content if isinstance(content, bytes) else content.tobytes()
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)


def _fields(record: Any, *left_out: str) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name not in left_out}


def load_model(path: PathLike) -> Model:
    """Read and check a model file. Nothing in it is ever run."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        message = tr("The model file {path} cannot be opened: {reason}.")
        raise UserError(message.format(path=path, reason=error.strerror)) from error
    except _DAMAGE as error:
        raise UserError(
            tr(
                "{path} is not a model file, or it is damaged or cut short ({reason}). Copy it again or train it "
                "again. A scikit-learn estimator must first be imported with lctemp:loadmodel."
            ).format(path=path, reason=str(error)[:200])
        ) from error


def _check_size(size: int, path: PathLike) -> None:
    if size > MAX_BYTES:
        raise UserError(
            tr(
                "The model {path} holds {size:.1f} GiB, and the limit is {limit:.0f} GiB. Train it with fewer or "
                "smaller trees, or with Local effects."
            ).format(path=path, size=size / 2**30, limit=MAX_BYTES / 2**30)
        )


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    entry = archive.getinfo(name)
    _require(entry.file_size <= most_bytes, f"{name} is too large")
    _require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "unknown compression")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)  # to the end, where the checksum is compared


def _read(archive: zipfile.ZipFile, path: PathLike) -> Model:
    document = json.loads(_member(archive, DOCUMENT, MAX_DOCUMENT_BYTES))
    if isinstance(document["format"], int) and document["format"] > FORMAT:
        raise UserError(
            tr(
                "{path} was saved by a newer release, in format {format}. Update Land Cover Temperature to open it."
            ).format(path=path, format=document["format"])
        )
    _require(document["format"] in (1, 2, FORMAT), "unknown format")
    _check_size(sum(entry.file_size for entry in archive.infolist()), path)
    legend, grid = _legend(document["legend"]), _grid(**document["grid"])
    periods, kinds = document["periods"], document["responses"]
    _require(
        isinstance(periods, list) and 0 < len(set(periods)) == len(periods) == len(kinds) <= MAX_PERIODS, "periods"
    )
    _require(all(isinstance(text, str) for text in (*periods, document["method"], document["quantity"])), "names")
    _require(isinstance(document["two_dates"], bool), "two_dates")

    groups: dict[str, dict[str, np.ndarray]] = {}
    for name, layout in document["arrays"].items():
        _require(layout["dtype"] in DTYPES and len(layout["shape"]) <= 8, f"the type of {name}")
        _require(
            all(isinstance(size, int) and 0 <= size <= MAX_BYTES for size in layout["shape"]), f"the shape of {name}"
        )
        content = _member(archive, name, math.prod(layout["shape"]) * np.dtype(layout["dtype"]).itemsize)
        group, key = name.split("/")
        groups.setdefault(group, {})[key] = np.frombuffer(content, layout["dtype"]).reshape(layout["shape"])
    responses = [
        response_type(kind).from_arrays(groups[f"period{index}"], len(legend), grid) for index, kind in enumerate(kinds)
    ]
    campaigns = range(len(periods)) if "campaign0" in groups else ()
    _require(all(kinds[index] == "points" for index in campaigns), "a campaign without stations")
    read_supports = _zonal_supports if document["format"] == 1 else _supports
    return Model(
        document["method"],
        legend,
        grid,
        tuple(periods),
        document["quantity"],
        document["two_dates"],
        tuple(responses),
        read_supports(groups, len(legend), len(periods)),
        _scores(groups, len(periods)) if "scores" in groups else None,
        _provenance(document["provenance"], len(periods)),
        tuple(_sites(groups, index, len(legend)) for index in range(len(periods)) if document["format"] > 2),
        tuple(Campaign.from_arrays(groups[f"campaign{index}"], len(legend)) for index in campaigns),
    )


def _class_entry(land_class: LandClass) -> dict[str, Any]:
    return {key: value for key, value in asdict(land_class).items() if value or key == "name"}


def _legend(entries: list[dict[str, Any]]) -> Legend:
    classes = tuple(
        LandClass(
            each["name"],
            tuple(each["codes"]),
            each["colour"],
            each.get("role", ""),
            EndMember.from_json(each.get("end_member")),
        )
        for each in entries
    )
    codes = [code for land_class in classes for code in land_class.codes]
    _require(0 < len(classes) <= MAX_CLASSES and len(set(codes)) == len(codes), "the legend")
    _require(all(isinstance(code, int) and abs(code) < 2**53 for code in codes), "class codes")
    for land_class in classes:
        _require(isinstance(land_class.name, str) and land_class.codes, "a class")
        _require(re.fullmatch("#[0-9a-fA-F]{6}", land_class.colour), "a colour")
        _require(land_class.role in ("", *role_titles()), "a role")
    return Legend(classes)


def _grid(transform: list[float], height: int, width: int, wkt: str) -> Grid:
    _require(all(isinstance(size, int) and 0 < size <= MAX_SIDE for size in (height, width)), "the grid's size")
    grid = Grid(tuple(map(float, transform)), height, width, wkt)
    _, dx, row_dx, _, column_dy, dy = grid.transform
    _require(np.all(np.abs(grid.transform) < 1e12) and abs(dx * dy - row_dx * column_dy) > 1e-24, "the grid's position")
    # Only the definition itself: GDAL would also take a file's name or a web address.
    _require(re.match(r"[A-Z_]+\[", wkt), "the CRS")
    with gdal_errors(tr("The model's CRS cannot be read. Copy the file again or train it again.")):
        _require(grid.crs.ExportToWkt(["FORMAT=WKT2"]), "the CRS")
    return grid


def _checked(values: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    _require(values.shape == shape and np.all((values >= 0) & (values < 1e30)), name)
    return values


def _tables(arrays: Mapping[str, np.ndarray], classes: int, **more: tuple[int, ...]) -> dict[str, Any]:
    """Those of `SeenConversions`, and `more` arrays with their shapes."""
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("events", "event_rate", "typical", "largest"), (classes,) * 2)
    shapes |= {"largest_change": (classes,), **more}
    return {name: _checked(arrays[name], shape, name) for name, shape in shapes.items()}


def _supports(groups: Groups, classes: int, periods: int) -> tuple[Support, ...]:
    supports = []
    for arrays in (groups[f"support{index}"] for index in range(periods)):
        _, _, down, across = arrays["distances"].shape
        pairs = classes, classes
        arrays = {"untraced": np.zeros(pairs), **arrays}  # new in format 3
        tables = _tables(arrays, classes, blur=(2,), distances=(*pairs, down, across), untraced=pairs)
        scale, noise = (float(_checked(arrays[name], (), name)) for name in ("effect_scale", "noise"))
        spacing = int(arrays["knot_spacing"].item())
        _require(0 < spacing <= MAX_SIDE and down and across and tables["distances"].dtype == "u1", "knots")
        _require(tables["blur"].max() <= MOST_BLUR and tables["blur"].dtype == "f8", "the footprint")
        supports.append(NeighbourhoodSupport(effect_scale=scale, noise=noise, knot_spacing=spacing, **tables))
    return tuple(supports)


def _zonal_supports(groups: Groups, classes: int, periods: int) -> tuple[Support, ...]:
    arrays = groups["evidence"]
    _, _, down, across = arrays["places"].shape
    tables = _tables(arrays, classes, effect_scale=(periods,), places=(classes, classes, down, across))
    zone_size, scales = int(arrays["zone_size"].item()), tables.pop("effect_scale")
    _require(0 < zone_size <= MAX_SIDE and down and across and tables["places"].dtype == bool, "zones")
    return tuple(ZonalSupport(effect_scale=scale, blur=np.zeros(2), zone_size=zone_size, **tables) for scale in scales)


def _sites(groups: Groups, period: int, classes: int) -> SiteVariation:
    arrays, cover = groups[f"sites{period}"], groups["measured"]["cover"]
    count, anomaly, frame = len(arrays["sizes"]), arrays["anomaly"], arrays["frame"].astype("i8")
    shapes = {"scatter": (classes,), "sizes": (count,), "decay": (count,), "relative_error": ()}
    tables = {name: _checked(arrays[name], shape, name).astype("f8") for name, shape in shapes.items()}
    _require(count and np.all(np.diff(tables["sizes"], prepend=0) > 0), "the sizes of sites")
    _require(anomaly.ndim == 2 and anomaly.dtype == "f2" and not np.isinf(anomaly).any(), "anomalies")
    _require(_checked(frame, (3,), "frame")[2] and frame.max() <= MAX_SIDE, "the anomalies' frame")
    _require(cover.shape[2:] == (classes,) and cover.dtype == "u1" and (cover.size or not anomaly.size), "the land")
    return SiteVariation(anomaly=anomaly, frame=frame, cover=cover, **tables)


def _scores(groups: Groups, periods: int) -> Scores:
    names = [field.name for field in fields(Scores) if field.name != "transplant"]
    errors = {name: _checked(groups["scores"][name], (periods, FOLDS), name).astype("f8") for name in names}
    transplant = None
    if "transplant" in groups:
        transplant = TransplantScores(*(groups["transplant"][name].astype("f8") for name in TransplantScores._fields))
        _require(all(values.shape == (periods,) for values in transplant), "the transplant test")
    return Scores(**errors, transplant=transplant)


def _provenance(provenance: dict[str, Any], periods: int) -> dict[str, Any]:
    kinds = {
        "cells": int,
        "seed": int,
        "notes": list,
        "credits": list,
        "warnings": list,
        "settings": list,
        "inputs": dict,
        "versions": dict,
    }
    _require(all(isinstance(provenance[key], kinds[key]) for key in provenance.keys() & kinds), "provenance")
    texts = (text for key in ("notes", "credits", "warnings") for text in provenance.get(key, ()))
    _require(all(isinstance(text, str) for text in texts), "notes")
    settings = provenance.get("settings", [{}] * periods)
    _require(len(settings) == periods and all(isinstance(entry, dict) for entry in settings), "settings")
    return provenance
