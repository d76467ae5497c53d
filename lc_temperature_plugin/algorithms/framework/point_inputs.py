"""The parameters that say how temperatures at points are read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsProcessing, QgsProcessingFeatureSourceDefinition, QgsProcessingParameterFeatureSource

from ...core.climate.options import UNITS
from ...core.climate.readings.options import DATE_ORDERS, PointOptions
from ...core.errors import UserError
from ...core.text import tr
from .base import Algorithm
from .job import Job
from .temperature_inputs import add_units, listed

if TYPE_CHECKING:
    from ...core.climate.readings.table import Table


def add_readings(algorithm: Algorithm) -> None:
    tables, seldom = [QgsProcessing.SourceType.TypeVector], {"optional": True, "advanced": True}
    help = tr(
        "Points in any CRS, a table with columns lon and lat, or a table that names its stations. It may hold one "
        "mean for each station, or every reading."
    )
    algorithm.add(QgsProcessingParameterFeatureSource("POINTS", tr("Readings"), tables), help)
    help = tr("The air temperature. If each station has a column of its own, choose any of those, and give STATIONS.")
    algorithm.add_field("VALUE_FIELD", tr("Temperature field"), help, "POINTS")
    help = tr("The date and time of each reading. Leave it empty for one mean at each station.")
    algorithm.add_field("TIME_FIELD", tr("Time field"), help, "POINTS", optional=True)
    help = tr(
        "For a traverse: each reading's ride. For stations: their names, or groups that may share an error and are "
        "held out together."
    )
    algorithm.add_field("GROUP_FIELD", tr("Ride or station field"), help, "POINTS", optional=True)
    help = tr(
        "On the table's own clock: 22-5 takes 22:00 to 05:59. “10-17, 22-5” gives two periods, and so does "
        "“day, night”, which goes by the sun. Leave it empty for all readings."
    )
    algorithm.add_text("HOURS", tr("Hours"), help, optional=True)
    help = tr("Such as 6-8, May-Sep or JJA. Leave it empty for all readings.")
    algorithm.add_text("MONTHS", tr("Months"), help, optional=True)
    help = tr("The stations' positions, if the readings only name them.")
    algorithm.add(QgsProcessingParameterFeatureSource("STATIONS", tr("Stations"), tables), help, optional=True)
    help = tr("Names each reading's station. Usually it is the one field that both tables have.")
    algorithm.add_field("STATION_FIELD", tr("Station field of the readings"), help, "POINTS", None, **seldom)
    help = tr("Names each station in their own layer. Usually it is the field that holds the readings' names.")
    algorithm.add_field("STATIONS_FIELD", tr("Name field of the stations"), help, "STATIONS", None, **seldom)
    help = tr("The date, if the time field holds only the time of day.")
    algorithm.add_field("DATE_FIELD", tr("Date field"), help, "POINTS", None, **seldom)
    help = tr("For dates such as 01/02/2024, if none of them shows which comes first.")
    orders = [tr("From the dates"), tr("Day first"), tr("Month first")]
    algorithm.add_choice("DATE_ORDER", tr("Order of day and month"), help, orders, **seldom)
    help = tr("Such as Europe/Zurich, UTC or UTC-6: the clock of the hours, and of times that state no zone.")
    algorithm.add_text("TIME_ZONE", tr("Time zone"), help, None, **seldom)
    add_units(algorithm)
    algorithm.parameterDefinition("UNITS").setHelp(
        tr("Without it, a field such as temp_f is read as °F, values around 290 as K, and others as °C if they suit.")
    )


def point_options(job: Job) -> PointOptions:
    texts = "value_field", "time_field", "date_field", "group_field", "station_field", "stations_field", "time_zone"
    return PointOptions(
        **{name: job.text(name.upper()) for name in texts},
        hours=listed(job, "HOURS"),
        months=listed(job, "MONTHS"),
        date_order=DATE_ORDERS[job.choice("DATE_ORDER")],
        units=UNITS[job.choice("UNITS")],
        scale=job.number("SCALE"),
        offset=job.number("OFFSET"),
    )


def readings_table(job: Job, options: PointOptions) -> Table:
    return _table(job, "POINTS", list(options.fields.values()))


def stations_table(job: Job, options: PointOptions) -> Table | None:
    expected = list(filter(None, [options.stations_field or options.station_field]))
    return _table(job, "STATIONS", expected) if job.parameters.get("STATIONS") else None


def _table(job: Job, name: str, expected: list[str]) -> Table:
    from ...qgis_layers.point_tables import FeatureTable, file_table, is_narrowed

    value = job.parameters[name]
    if not is_narrowed(value):
        given = {name: value.source if isinstance(value, QgsProcessingFeatureSourceDefinition) else value}
        layer = job.algorithm.parameterAsVectorLayer(given, name, job.context)
        if layer is not None and (table := file_table(layer, expected)):
            return table
    source = job.algorithm.parameterAsSource(job.parameters, name, job.context)
    if source is None:
        raise UserError(tr("{name} cannot be opened as a layer or a table. Check its path.").format(name=name))
    return FeatureTable(source)
