"""Train a model of air temperature from stations or traverses."""

import struct
from dataclasses import fields
from typing import Any

from ..core.climate.readings.options import AIR_QUANTITIES, DATE_ORDERS, PointOptions
from ..core.errors import UserError
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, running, temperature, training


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.models.methods.points.training import RESIDUAL_COLUMNS, SITE_COLUMNS, offering_files, train_points

    options = PointOptions(**{each.name: job[each.name.upper()] for each in fields(PointOptions)})
    if bool(job["POINTS"]) == bool(job["FILES"]):
        raise UserError(tr("Give the readings either as POINTS or as FILES."))
    with offering_files():
        points = job["FILES"] or job.table("POINTS", list(options.fields.values()), "ENCODING")
    trained = train_points(
        cover.map_input(job, "MAP"),
        points,
        job.main_output,
        options,
        job.table("STATIONS", options.stations_fields, "STATIONS_ENCODING") if job["STATIONS"] else None,
        job["COVARIATES"],
        cover.options(job),
        job["SEED"],
        job.progress.part(0, 0.9),
    )
    for name, columns, rows in (
        ("RESIDUALS", RESIDUAL_COLUMNS, trained.residuals),
        ("NEW_SITES", SITE_COLUMNS, trained.site_rows),
    ):
        wkb = [struct.pack("<BIdd", 1, 1, row["x"], row["y"]) for row in rows]  # little-endian, and a point
        job.write_table(name, columns, rows, wkb, trained.model.grid.wkt)
    if report := job.output("REPORT"):
        from ..core.reports.points import write_points_report

        write_points_report(trained, report)
    training.announce(job, trained.model)
    return list(trained.residuals)


def _field(name: str, label: str, help: str, layer: str = "POINTS") -> spec.Field:
    return spec.Field(name, label, help, layer=layer, offers="fields")


TOOL = spec.Tool(
    tr("Train a model from stations (air temperature)"),
    tr(
        "Learns what land cover does to the temperature of the air, and how far that reaches, from loggers, "
        "weather stations or rides by bicycle or car.\n"
        "Give one mean for each station, a table with times, or each logger's or ride's own file. Each "
        "time's or ride's own level is removed, and stuck, wild and sun-heated sensors are left out. In hilly "
        "places, give the elevation too, among the advanced parameters.\n"
        "The model is tested on stations or routes that it has not seen. The report's first lines say whether to "
        "trust it. Apply it like any other model."
    ),
    inputs=(
        cover.MAP.but(
            name="MAP",
            help=tr("A map of class codes, or a stack of class shares, that reaches about 2 km beyond the points."),
        ),
        spec.Table(
            "POINTS",
            tr("Readings"),
            tr(
                "Points in any CRS, a table with columns lon and lat, or a table that names its stations. It may hold "
                "one mean for each station, or every reading."
            ),
        ),
        spec.Files(
            "FILES",
            tr("Or a file for each logger or ride"),
            tr(
                "Text files, workbooks or GPX, as the loggers wrote them. Where a file has no station field, its name "
                "is the station's or the ride's."
            ),
        ),
        spec.Table("STATIONS", tr("Stations"), tr("The stations' positions, if the readings only name them.")),
        spec.Field(
            "VALUE_FIELD",
            tr("Temperature field"),
            tr("The air temperature. If each station has a column of its own, choose any, and give the stations."),
            layer="POINTS",
            offers="fields",
            required=True,
        ),
        temperature.UNITS.but(
            help=tr("A table states its unit as in “Temp (°F)”, in its cells, or in a column named Unit."),
            options={"": tr("°C, unless the table states another")}
            | {key: temperature.UNITS.options[key] for key in "KCF"},
        ),
        _field(
            "TIME_FIELD",
            tr("Time field"),
            tr("The date and time of each reading. Leave it empty for one mean at each station."),
        ),
        spec.Text(
            "HOURS",
            tr("Hours"),
            tr(
                "On the table's own clock: 22-5 takes 22:00 to 05:59. “10-17, 22-5” gives two periods, and so does "
                "“day, night”, which goes by the sun. Leave it empty for all readings."
            ),
        ),
    ),
    advanced=(
        training.COVARIATES,
        _field(
            "GROUP_FIELD",
            tr("Ride or station field"),
            tr(
                "For a traverse: each reading's ride. For stations: their names, or groups that may share an error and "
                "are held out together."
            ),
        ),
        temperature.MONTHS.but(help=tr("Such as 6-8, May-Sep or JJA. Leave it empty for all readings.")),
        cover.LEGEND,
        cover.LEGEND_FILE,
        cover.ROLES,
        _field(
            "STATION_FIELD",
            tr("Station field of the readings"),
            tr("Names each reading's station. Usually it is the one field that both tables have."),
        ),
        _field(
            "STATIONS_FIELD",
            tr("Name field of the stations"),
            tr("Names each station in their own layer. Usually it is the field that holds the readings' names."),
            "STATIONS",
        ),
        _field("DATE_FIELD", tr("Date field"), tr("The date, if the time field holds only the time of day.")),
        spec.Choice(
            "DATE_ORDER",
            tr("Order of day and month"),
            tr("For dates such as 01/02/2024, if none of them shows which comes first."),
            options=dict(
                zip(DATE_ORDERS, (tr("From the dates"), tr("Day first"), tr("Month first"), tr("Year first")))
            ),
        ),
        spec.Text(
            "TIME_ZONE",
            tr("Time zone"),
            tr("Such as Europe/Zurich, UTC or UTC-6: the clock of the hours, and of times that state no zone."),
        ),
        spec.Text(
            "READINGS_ZONE",
            tr("Time zone of the readings"),
            tr("For times that state no zone and are on another clock than the hours, as a GPS's UTC."),
        ),
        spec.Text(
            "TIME_FORMAT",
            tr("Format of the times"),
            tr("For unusual times, such as %Y %j %H%M. With a date field: the date, a space, and the time."),
        ),
        spec.Text(
            "FIRST_DAY", tr("First day"), tr("Such as 2024-07-01: the first whole day that the loggers were outdoors.")
        ),
        spec.Text("LAST_DAY", tr("Last day"), tr("The last whole day that they were outdoors.")),
        spec.Text("SKIP_DAYS", tr("Days to leave out"), tr("Such as 2024-07-20, 2024-08-01 to 2024-08-03.")),
        spec.Text(
            "KEEP_ROWS",
            tr("Rows to keep"),
            tr("If one column holds several quantities: a field and its value, as in “parameter = temperature”."),
        ),
        spec.Text("X_FIELD", tr("Field of x or longitude"), tr("In the stations' table, or else in the readings.")),
        spec.Text("Y_FIELD", tr("Field of y or latitude"), tr("In the same table.")),
        spec.Text(
            "ENCODING",
            tr("Encoding of the readings"),
            tr("Such as windows-1252 or UTF-16, for text files that are not UTF-8."),
        ),
        spec.Text("STATIONS_ENCODING", tr("Encoding of the stations"), tr("The same, for the stations' own file.")),
        temperature.SCALE,
        temperature.OFFSET,
        temperature.QUANTITY.but(
            help=tr("Of one value a day: minima give counts of tropical nights, and maxima of hot days."),
            options={key: temperature.QUANTITY.options[key] for key in AIR_QUANTITIES},
        ),
        temperature.HOTTEST,
        cover.GRID.but(help=tr("A raster whose cells and CRS the model and its effect maps take.")),
        cover.CELL_SIZE.but(
            help=tr("Of the model and its effect maps. Usually about 30. Smaller cells make scenarios slower.")
        ),
        *cover.ADVANCED,
        cover.BAND.but(raster="MAP"),
        running.SEED,
    ),
    outputs=(
        training.OUTPUT,
        spec.report(tr("Whether to trust the model, what it found, and where to put new loggers.")),
        spec.PointOutput(
            "RESIDUALS",
            tr("Stations and their errors"),
            tr(
                "Each station, or each stretch of a route, in each period: its temperature, what was predicted without "
                "it, and why it was left out if it was."
            ),
            style="residuals",
        ),
        spec.PointOutput(
            "NEW_SITES",
            tr("Sites for new loggers"),
            tr("Where new loggers would narrow the intervals most, the best first."),
            style="new_sites",
            by_default=False,
        ),
    ),
    results=[training.SKILL],
    script=spec.Script(
        "train_points",
        "cover_map points output value_field",
        "stations covariates report seed progress",
        tr("Returns the stations and their errors."),
        [cover.LEAST_MAPPED_PART],
    ),
    run=run,
)
