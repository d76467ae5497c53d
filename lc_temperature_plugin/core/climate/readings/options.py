"""The choices that users have about a table of readings. Lists of options are only ever appended to."""

from __future__ import annotations

from dataclasses import dataclass

DATE_ORDERS = ("", "day", "month", "year")  # which comes first; the empty one leaves it to the dates
AIR_QUANTITIES = ("", "air", "daily maximum air", "daily minimum air")


@dataclass(frozen=True)
class PointOptions:
    """How a table of readings is read. The names are those of `trainpoints`, in lower case.

    Attributes:
        value_field: The temperature. With `stations` and a column for each of them: any of those columns.
        time_field: The date and time, or the time of day beside `date_field`.
        group_field: Each reading's ride, sensor or group of stations.
        station_field, stations_field: The station's name in the readings and in the layer of stations.
        hours: Such as "22-5", or "day, night" for two periods.
        months: Such as "6-8".
        time_zone: Such as "Europe/Zurich" or "UTC+2": the clock of `hours`, and of times that state none.
        readings_zone: That of times that state none, if it is not `time_zone`.
        date_order: "day", "month" or "year": which comes first in a date such as 01/02/24.
        time_format: As for `datetime.strptime`, if the times are not read without it.
        first_day, last_day: Such as "2024-07-31". Both are taken.
        skip_days: Such as "2024-07-20, 2024-08-01 to 2024-08-03".
        keep_rows: Such as "parameter = temperature; height = 2".
        x_field, y_field: The coordinates, in `stations` if that is given.
        encoding, stations_encoding: Of text files. Empty: that of their layer, or else UTF-8.
        units: "C", "F" or "K". A temperature is number × `scale` + `offset`.
        quantity: One of `AIR_QUANTITIES`: what each reading is, if the field's name does not say.
        hottest: Adds a period for the hottest fifth of each period's days.
    """

    value_field: str
    time_field: str = ""
    date_field: str = ""
    group_field: str = ""
    station_field: str = ""
    stations_field: str = ""
    hours: str = ""
    months: str = ""
    time_zone: str = ""
    date_order: str = ""
    units: str = ""
    scale: float | None = None
    offset: float | None = None
    quantity: str = ""
    hottest: bool = False
    readings_zone: str = ""
    time_format: str = ""
    first_day: str = ""
    last_day: str = ""
    skip_days: str = ""
    keep_rows: str = ""
    x_field: str = ""
    y_field: str = ""
    encoding: str = ""
    stations_encoding: str = ""

    @property
    def fields(self) -> dict[str, str]:
        """Those of the readings that are named, by parameter."""
        names = "value_field", "time_field", "date_field", "group_field", "station_field"
        return {name.upper(): getattr(self, name) for name in names if getattr(self, name)}

    @property
    def stations_fields(self) -> list[str]:
        """Those of the layer of stations that are named."""
        return list(filter(None, (self.stations_field or self.station_field, self.x_field, self.y_field)))

    @property
    def selects(self) -> bool:
        """Whether only the readings of some times are taken."""
        return any((self.hours, self.months, self.first_day, self.last_day, self.skip_days))
