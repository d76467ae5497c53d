import numpy as np
import pytest

from lc_temperature_plugin.core.climate.readings.hours import parse_hours, select
from lc_temperature_plugin.core.climate.readings.times import clock_texts, heading_offset, parse_zone, read_times
from lc_temperature_plugin.core.errors import UserError

ZURICH, CHICAGO = (8.5, 47.4), (-87.6, 41.9)


def shown(seconds):
    return np.datetime_as_string(seconds.astype("i8").astype("M8[s]"), "m").tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-07-31T14:30:00",
            "2024-07-31 14:30",
            "2024/07/31 14:30:00.000",
            " 2024-7-31, 14:30 ",
            "31.07.2024 14:30",
        ),
        *(
            "31/07/24 14:30",
            "7/31/2024 2:30 PM",
            "31-Jul-2024 14:30",
            "July 31, 2024 2:30 pm",
            "Wed, 31 Jul 2024 14:30:00",
        ),
        *("202407311430", 202407311430, "20240731T143000", "2024-07-31T16:30+02:00", "2024-07-31 14:30:00Z"),
        *(
            "2024-07-31 09:30:00 -0500",
            "2024-07-31 14:30 UTC",
            "2024-07-31 16:30 CEST",
            1722436200,
            1722436200000.0,
            45504.604166667,
        ),
    ],
)
def test_a_time_is_read_however_it_is_written(cell):
    assert shown(read_times([cell], "time").instants) == ["2024-07-31T14:30"]


def test_an_hour_without_minutes():
    for cell in "2024073114", "2024-07-31 14", "2024-07-31T14":
        assert shown(read_times([cell], "time").written) == ["2024-07-31T14:00"]


def test_the_order_of_day_and_month_is_never_guessed():
    doubtful = ["01/02/2024", "02/02/2024"]
    with pytest.raises(UserError, match=r"01/02/2024.*DATE_ORDER"):
        read_times(doubtful, "day")
    assert shown(read_times(doubtful, "day", "month").written)[0] == "2024-01-02T00:00"
    assert shown(read_times([*doubtful, "13/02/2024"], "day").written)[0] == "2024-02-01T00:00"
    with pytest.raises(UserError, match="cannot be read as a time"):
        read_times(["13/02/2024", "02/14/2024"], "day")


@pytest.mark.parametrize("cell", ["in 2 days", "2024-02-30", "2024-07-31 25:00", "2024-07-31 14:30 CST"])
def test_what_is_no_time_is_refused(cell):
    with pytest.raises(UserError, match="cannot be read as a time"):
        read_times(["2024-07-31 14:30", cell], "time")


def test_times_with_and_without_a_zone_need_one():
    cells = ["2024-01-15 12:00", "2024-07-15 12:00", "2024-07-15T10:00Z"]
    with pytest.raises(UserError, match="READINGS_ZONE"):
        read_times(cells, "time")
    times = read_times(cells, "time", zone=parse_zone("Europe/Zurich"))
    assert [text[-5:] for text in shown(times.instants)] == ["11:00", "10:00", "10:00"]
    assert {text[-5:] for text in shown(times.written)} == {"12:00"}


def hours_taken(text, suffix="", place=ZURICH, zone=None):
    times = read_times(
        [f"2024-07-01 {hour:02}:00{suffix}" for hour in range(24)], "time", zone=zone and parse_zone(zone)
    )
    return {
        name: np.flatnonzero(each).tolist()
        for name, each in select(times, parse_hours(text), (), place, bool(zone)).items()
    }


@pytest.mark.parametrize(
    ("heading", "hours"),
    [
        *(
            ("time_utc", 0),
            ("timeUTC", 0),
            ("Date Time, GMT+02:00", 2),
            ("Date Time, GMT-05:00", -5),
            ("Time (UTC +5:30)", 5.5),
        ),
        *(("Date-Time (CEST)", 2), ("Date-Time (EDT)", -4), ("Zeit (MEZ/MESZ)", None), ("latest", None)),
    ],
)
def test_the_zone_in_a_heading(heading, hours):
    assert heading_offset(heading) == (hours and hours * 3600)


def test_a_short_year_first_is_asked_about():
    cells = ["24-07-14 12:00", "24-07-15 12:00", "24-07-16 12:00"]
    with pytest.raises(UserError, match="DATE_ORDER"):
        read_times(cells, "time")
    assert shown(read_times(cells, "time", "year").written)[1] == "2024-07-15T12:00"
    assert shown(read_times(["14/07/24", "15/07/24"], "time").written)[1] == "2024-07-15T00:00"


@pytest.mark.parametrize(
    ("cell", "written"),
    [("2024 183 130", "%Y %j %H%M"), ("10724 13000", "%d%m%y %H%M%S"), ("1.7.24 um 1h30", "%d.%m.%y um %Hh%M")],
)
def test_any_other_time_by_its_format(cell, written):
    assert shown(read_times([cell], "time", time_format=written).written) == ["2024-07-01T01:30"]
    with pytest.raises(UserError, match="TIME_FORMAT"):
        read_times([cell], "time", time_format="%H:%M %Q")


def test_hours_form_periods():
    assert len(hours_taken("0-5, 6-11, 12-17, 18-23")) == 4
    assert hours_taken("22 - 1, 13:30-15:00") == {"22-1 h": [0, 1, 22, 23], "13:30-15:00 h": [14, 15]}
    assert [*hours_taken("0-1,22-23").values()] == [*hours_taken("22,23,0,1").values()] == [[0, 1, 22, 23]]
    assert hours_taken("0-24") == {"0-24 h": list(range(24))}
    with pytest.raises(UserError, match="HOURS cannot be"):
        parse_hours("22-30")


def test_day_and_night_go_by_the_sun_and_need_a_zone():
    with pytest.raises(UserError, match="TIME_ZONE"):
        hours_taken("night")
    assert hours_taken("day, night", zone="UTC+2") == {"Day": list(range(7, 21)), "Night": [0, 1, 2, 3, 4, 23]}


def test_hours_in_utc_are_not_taken_for_local_ones():
    with pytest.raises(UserError, match="TIME_ZONE"):
        hours_taken("0-1", "Z", CHICAGO)
    assert hours_taken("0-1", "Z", CHICAGO, "America/Chicago") == {"0-1 h": [5, 6]}
    assert hours_taken("0-1", "-05:00", CHICAGO) == {"0-1 h": [0, 1]}
    assert hours_taken("0-1", "Z") == {"0-1 h UTC": [0, 1]}


@pytest.mark.parametrize(
    ("cells", "clocks"),
    [
        ([0, 30, "NA", 100, 1430], ["00:00", "00:30", "01:00", "14:30"]),
        ([0, 1, 14], ["00:00", "01:00", "14:00"]),
        ([0.0, 0.041667, "0,604167"], ["00:00", "01:00", "14:30"]),
        (["1:00", "2:30 PM"], ["01:00", "14:30"]),
    ],
)
def test_times_of_day_beside_a_date(cells, clocks):
    stamps = [f"2024-07-31 {clock}" for clock in clock_texts(cells).values()]
    assert shown(read_times(stamps, "time").written) == [f"2024-07-31T{clock}" for clock in clocks]
