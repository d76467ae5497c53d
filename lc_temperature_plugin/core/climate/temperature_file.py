"""A file of temperatures: what it measures, when and by what, and how its numbers become °C.

Maps of day and night, or of two sensors, differ without any change of land.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePath

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.georeference import Preference, open_georeferenced
from ..text import tr
from . import sun, units
from .calendars import Step, declared_dates, step_at
from .formats import band_stack, netcdf_stack
from .options import MEAN, TemperatureOptions
from .products import DAY, LANDSAT, MONTHLY_MEANS, NIGHT, PRODUCTS, RAW_UNITS, Product
from .quantities import SURFACE_AT, Quantity, quantity_in_file_name, quantity_of, time_of_day_in, unit_of
from .scene import Packing, Scene, Stack, numbers_in

_DAY_HOURS = 7, 19  # solar time; under a summer sun before or after these, the ground is still or already cool
_LARGEST_SHIFT = 2  # hours between two sides' mean solar times; the ground warms by degrees in an hour
_FINEST_SCREENED = 600  # metres; coarser satellite products come with their clouds removed
_FINEST_MODEL = 100  # metres; from here on, a map that names no quantity may be of a model of urban air
# The standard deviation of the strength of fine contrasts from day to day, relative to their mean. Measured on eight
# clear summer scenes of Münster by Landsat 8 and 9.
SCENE_SPREAD = 0.18
FEW_SCENES = 3  # taken to be in a mean that does not say: about what one summer leaves clear of Landsat's passes
_POLAR_LATITUDE = 55
_QUALITY_LAYER = re.compile(
    r"(?<![a-z])(qa_pixel|qa_radsat|st_qa|qc_day|qc_night|qc_doy\d+|sds_cloudmask)(?![a-z])|^qc$|\d_(qc|cloud)\.tif"
)
_LANDSAT_LEVEL_1 = re.compile(r"_l1(tp|gt|gs)_")


@dataclass(frozen=True)
class Overpass:
    """Of one map. What is not known is empty."""

    title: str
    time_of_day: str = ""
    hour: float | None = None  # local solar time, for a sensor that passes at any hour
    platforms: frozenset[str] = frozenset()
    families: frozenset[str] = frozenset()
    hour_missing: bool = False  # it could be of the day or of the night


def overpasses(stack: Stack, product: Product | None, quantity: Quantity) -> list[Overpass]:
    """One for each step. `quantity` is what the file says that it holds."""
    if quantity.is_air:
        return [Overpass(stack.title)] * len(stack.steps)
    stated, prepared = stack.stated, "KIND" in stack.tags
    platforms, families = stated.platforms or stack.guessed.platforms, frozenset([product.family] if product else [])
    if prepared:
        platforms = frozenset(filter(None, stack.tags.get("PLATFORMS", "").split(", "))) or platforms
        families = frozenset(filter(None, stack.tags.get("PRODUCTS", "").split(", "))) or families
    named = quantity.time_of_day or ("" if prepared else DAY if product is LANDSAT else stack.guessed.time_of_day)
    whole = Overpass(stack.title, stated.time_of_day or named, platforms=platforms, families=families)
    any_hour = product is not None and product.any_hour
    if not any_hour and not any(stack.labels):
        return [whole] * len(stack.steps)
    longitude, latitude = stack.middle
    found = []
    for step, label in zip(stack.steps, stack.labels):
        hour, time = sun.solar_hour(step, longitude) if any_hour else None, time_of_day_in(label) or whole.time_of_day
        if hour is not None:
            time = DAY if _DAY_HOURS[0] <= hour <= _DAY_HOURS[1] and sun.is_up(step, hour, latitude) else NIGHT
        missing = any_hour and not time and not prepared and bool(step.day or not step.months)
        found.append(replace(whole, time_of_day=stated.time_of_day or time, hour=hour, hour_missing=missing))
    return found


def refuse_day_with_night(passes: Sequence[Overpass]) -> None:
    titles = {each.time_of_day: each.title for each in passes}
    if DAY in titles and NIGHT in titles:
        message = tr(
            "{day} has a map of the day, but {night} has one of the night. Give only one kind, or set QUANTITY to "
            "daytime or night-time surface temperature, which takes only those maps."
        )
        raise UserError(message.format(day=titles[DAY], night=titles[NIGHT]))


def refuse_unknown_hours(passes: Sequence[Overpass]) -> None:
    if len(passes) > 1 and (titles := [each.title for each in passes if each.hour_missing]):
        message = tr(
            "{title} may be of the day or of the night, as its satellite passes at any hour. Put each scene's UTC "
            "time in its name, as in 20200708T120000, or set QUANTITY to say what all the scenes are."
        )
        raise UserError(message.format(title=titles[0]))


def sensor_notes(passes: Sequence[Overpass]) -> dict[str, str]:
    """Metadata, by which a prepared layer can later be compared with another."""
    names = {
        "PLATFORMS": {name for each in passes for name in each.platforms},
        "PRODUCTS": {name for each in passes for name in each.families},
    }
    return {key: ", ".join(sorted(each)) for key, each in names.items() if each}


def require_comparable(before: Sequence[Overpass], after: Sequence[Overpass]) -> None:
    if len({frozenset(each.time_of_day for each in side) - {""} for side in (before, after)} - {frozenset()}) > 1:
        refuse_day_with_night([*before, *after])
    first, second = sensor_notes(before), sensor_notes(after)
    for key in first:
        if first[key] != second.get(key, first[key]):
            message = tr(
                "BEFORE is from {before}, but AFTER is from {after}. They measure at different times of day or in "
                "different ways, which would pass for a change. Give the same satellite and product for both."
            )
            raise UserError(message.format(before=first[key], after=second[key]))
    hours = [np.array([each.hour for each in side if each.hour is not None]) for side in (before, after)]
    if all(side.size for side in hours):
        early, late = (np.angle(np.exp(2j * np.pi * side / 24).mean()) * 12 / np.pi % 24 for side in hours)
        if abs((late - early + 12) % 24 - 12) > _LARGEST_SHIFT:
            message = tr(
                "BEFORE was measured around {before:.0f}:00 local solar time, but AFTER around {after:.0f}:00, which "
                "would pass for a change. Give scenes of about the same time of day."
            )
            raise UserError(message.format(before=early, after=late))


def open_stack(
    given: Scene | PathLike, options: TemperatureOptions, prefer: Preference, every_band: bool = False
) -> Stack:
    scene = given if isinstance(given, Scene) else Scene(given)
    scale = scene.scale if options.scale is None else options.scale
    options = replace(options, scale=scale, offset=scene.offset if options.offset is None else options.offset)
    if scale == 0:
        raise UserError(tr("SCALE cannot be 0. Leave it empty, or give the degrees that one stored unit stands for."))
    raster = open_georeferenced(scene.address, options.variable, prefer)
    if raster.variable is not None:
        stack = netcdf_stack(raster, raster.variable, options)
    else:
        grib = raster.dataset.GetDriver().ShortName == "GRIB"
        stack = band_stack(raster, options, None if every_band and not grib else prefer)
    if scene.time and len(stack.steps) > 1:
        message = tr("{title} has {count} maps, but its Scene has one time. Leave the time out, or choose one map.")
        raise UserError(message.format(title=stack.title, count=len(stack.steps)))
    steps = [step_at(scene.time)] if scene.time else stack.steps
    if options.band_dates and len(steps) > 1 and not any(step.months for step in steps):
        steps = declared_dates(options.band_dates, len(steps), stack.files[0])
    return replace(stack, stated=scene, steps=steps).without(raster.no_data)


@dataclass(frozen=True, eq=False)
class TemperatureFile:
    stack: Stack
    unit: str  # one of the options' units
    assumed: bool  # neither the file nor the user gave the unit
    celsius: Packing
    quantity: Quantity
    product: Product | None
    overpasses: list[Overpass]  # one for each step

    @cached_property
    def footprint(self) -> float | None:
        """Metres that its sensor resolves, if that is known."""
        tags, product = self.stack.tags, self.product or RAW_UNITS.get(self.unit)
        if self.quantity.is_air:
            return None
        families = str(tags.get("PRODUCTS", "")).split(", ")  # all that the first layers recorded
        recorded = numbers_in(tags.get("FOOTPRINT")) if "KIND" in tags else []
        usual = [each.footprint for each in PRODUCTS if each.family in families]
        sizes = [size for size in recorded if size > 0] or usual
        return max(sizes, default=product.footprint if product else None)

    @cached_property
    def fine_sensor(self) -> bool:
        """Whether it comes from a sensor such as Landsat's, by its product or else by its cells."""
        resolution = self.footprint or max(self.stack.grid.nominal_cell_size)
        return not self.quantity.is_air and resolution < _FINEST_SCREENED

    @cached_property
    def _monthly(self) -> bool:
        """Monthly means that are dated by a day: one to a month, at about the same place in each."""
        steps = self.stack.steps
        regular = len({step[:2] for step in steps}) == len(steps) > 1 and np.ptp([step.day for step in steps]) <= 3
        return bool(regular or MONTHLY_MEANS.search(self.stack.file_name))

    def is_scene(self, index: int) -> bool:
        """Whether a map is a satellite's view of a day or a few, and neither a longer mean nor model output."""
        _, _, day = self.stack.steps[index].instant
        return bool(day and (self.footprint or self.fine_sensor)) and not self._monthly

    def contrast_error(self, index: int) -> float | None:
        """The relative standard error of the strength of one map's fine contrasts, if anything is known of it."""
        stack = self.stack
        if "KIND" in stack.tags:
            recorded = numbers_in(stack.tags.get("CONTRAST_ERRORS"))
            if len(recorded) == len(stack.steps):
                return abs(recorded[index])
        if self.is_scene(index):
            return SCENE_SPREAD
        surface = self.footprint or self.quantity.is_surface or max(stack.grid.nominal_cell_size) < _FINEST_MODEL
        return SCENE_SPREAD / FEW_SCENES**0.5 if surface and self.fine_sensor else None

    def check(self, stored: np.ndarray, steps: list[Step], screened: bool) -> None:
        """Refuse the file if a sample (step, value) of its stored numbers is not ground or air temperatures."""
        stack, celsius = self.stack, self.celsius
        units.check_any_temperature(stack, self.unit, celsius, stored)
        if not screened:
            known = np.where(np.isin(stored, units.USUAL_FILLS), np.nan, stored)
            self.refuse_cloud(known * celsius.scale + celsius.offset, steps)
        if self.assumed and self.unit == "C":
            units.refuse_index(stack, stored, steps)
            units.check_celsius(stack, stored, steps, self.quantity)
        surface, polar = not self.quantity.is_air, not abs(stack.middle[1]) < _POLAR_LATITUDE
        units.check_each_step(stack, self.unit, celsius, stored, surface, polar)

    def refuse_cloud(self, celsius: np.ndarray, steps: list[Step]) -> None:
        """Refuse a fine sensor's file if much of a sample (step, ...) in °C is too cold to be ground."""
        latitude = self.stack.middle[1]
        if self.fine_sensor and units.evidently_cloudy(celsius, steps, latitude, self.product is LANDSAT):
            message = tr(
                "Much of {title} is too cold to be ground: it is cloud. Give the scene's QA_PIXEL or cloud mask as "
                "QUALITY (BEFORE_QUALITY or AFTER_QUALITY for a change) when you prepare the temperature layer."
            )
            raise UserError(message.format(title=self.stack.title))


def _quantity(stack: Stack, unit: str, product: Product | None) -> str:
    if stack.stated.product:
        return "surface"
    if "QUANTITY" in stack.tags:
        return str(stack.tags["QUANTITY"]).replace("unspecified", "")
    found = quantity_of(stack.name, stack.tags) or quantity_in_file_name(PurePath(stack.file_name).stem)
    return found or ("surface" if product or unit in RAW_UNITS else "")


def _refuse_other_layers(stack: Stack, options: TemperatureOptions, product: Product | None) -> None:
    """Their numbers could pass for temperatures, and they lie in the same folder."""
    name = (stack.name or ("" if stack.stated.product else stack.file_name)).lower()
    if _QUALITY_LAYER.search(name):
        message = tr("{title} holds quality flags, not temperatures. Give it as QUALITY, beside its temperatures.")
        raise UserError(message.format(title=stack.title))
    other = product is not None and re.search(product.other_layers, name)
    if product is LANDSAT and (other or (options.units == "landsat" and _LANDSAT_LEVEL_1.search(name))):
        message = tr("{title} is not Landsat's surface temperature. Use ST_B10 or ST_B6 of the Level-2 product.")
        raise UserError(message.format(title=stack.title))
    if other:
        message = tr("{title} is not its product's temperature. Give only the LST layers.")
        raise UserError(message.format(title=stack.title))


def _may_be_masked_with_zero(stack: Stack, unit: str) -> bool:
    """Our own layers and producers' files declare their fills, and in K a zero is no temperature anyway."""
    produced = bool(stack.packing.fills) and ("_FillValue" in stack.tags or "missing_value" in stack.tags)
    declared = unit_of(stack.unit) and (produced or "KIND" in stack.tags or "GRIB_UNIT" in stack.tags)
    return not declared and bool(units.to_celsius(stack.packing, unit, MEAN).valid(np.zeros(1))[0])


def interpret(
    stack: Stack, options: TemperatureOptions, kind: str = MEAN, stored: np.ndarray | None = None
) -> TemperatureFile:
    """`stored` is a sample of the stack, if one is at hand."""
    product = stack.stated.product or (LANDSAT if options.units == "landsat" else stack.guessed.product)
    _refuse_other_layers(stack, options, product)
    if not (1e-12 < abs(stack.packing.scale) < 1e6 and abs(stack.packing.offset) < 1e6):
        message = tr("{title} has an impossible scale or offset. Set SCALE and OFFSET, or fetch the file again.")
        raise UserError(message.format(title=stack.title))
    # A layer of ours is in °C, whatever was said of the files that it came from.
    stated = "C" if "KIND" in stack.tags and unit_of(stack.unit) == "C" else units.stated_unit(stack, options.units)
    if not (stated or stack.stated.product):
        units.refuse_named_fahrenheit(stack)
    unit, sample = stated or "C", cache(lambda: units.sample(stack) if stored is None else stored)
    if kind == MEAN and not stated:
        unit = units.evident_unit(stack, sample(), product)
    elif kind == MEAN and stated == "C" and "GRIB_UNIT" in stack.tags and not options.units:
        # GDAL tags GRIB's temperatures as °C, but leaves some centres' values in K, such as ERA5's.
        unit = units.evident_unit(stack, units.sample(stack, 1) if stored is None else stored, product)
    zero_fill = kind == MEAN and _may_be_masked_with_zero(stack, unit) and units.zero_is_fill(stack, sample())
    celsius = units.to_celsius(stack.packing, unit, kind, zero_fill)
    quantity = _quantity(stack, unit, product)
    passes = overpasses(stack, product, Quantity(quantity))
    if quantity == "surface" and len(times := {each.time_of_day for each in passes}) == 1:
        quantity = SURFACE_AT[times.pop()]
    return TemperatureFile(stack, unit, not stated, celsius, Quantity(options.quantity or quantity), product, passes)


def refuse_one_scale_for_two(files: list[TemperatureFile], options: TemperatureOptions) -> None:
    """SCALE applies to every file, so one that is in degrees already would shrink to a plausible near-zero."""
    stacks = [file.stack for file in files if "KIND" not in file.stack.tags]
    whole = next((stack for stack in stacks if stack.packing.dtype.kind != "f"), None)
    if options.scale in (None, 1) or whole is None:
        return
    for stack in stacks:
        if stack.packing.dtype.kind == "f" and (units.measured(units.sample(stack, 1)) % 1).any():
            message = tr(
                "SCALE applies to every file, but {first} holds whole numbers and {second} does not. Prepare each "
                "kind with “Seasonal temperature” first."
            )
            raise UserError(message.format(first=whole.title, second=stack.title))


def report_assumptions(files: list[TemperatureFile], progress: Progress) -> None:
    """Say once what was taken for granted, however many files it applies to."""
    if assumed := [file for file in files if file.assumed and file.unit == "C"]:
        message = tr("{title} states no unit and is read as °C. If it is in °F, set UNITS.")
        progress.warn(message.format(title=assumed[0].stack.title))
    if zeros := [file for file in files if len(file.celsius.fills) > len(file.stack.packing.fills)]:
        message = tr("{title} holds exact zeros that stand out from its other values. They are read as missing.")
        progress.info(message.format(title=zeros[0].stack.title))
