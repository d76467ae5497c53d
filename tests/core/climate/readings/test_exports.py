"""Simulated readings, written as loggers, apps and weather services write theirs."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP
from osgeo import ogr
from point_worlds import PIXEL, SIDE, loggers, to_map

from lc_temperature_plugin.core.climate.readings.load import load_readings
from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.methods.points.rides import find_rides
from lc_temperature_plugin.core.models.methods.points.training import offering_files
from lc_temperature_plugin.core.rasters.earth import transform_points
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.tables.opening import open_table, open_tables

GRID = Grid((LEFT, PIXEL, 0, TOP, 0, -PIXEL), SIDE, SIDE, spatial_reference(CRS).ExportToWkt())
PIXELS, _, VALUES = loggers(9, 48)
TIMES = [datetime(2024, 7, 14) + timedelta(hours=hour) for hour in range(48)]
PLACES = list(zip(*transform_points(GRID.wkt, "EPSG:4326", *to_map(PIXELS))))
NUMBERS = range(1, 10)
UTC = timedelta(hours=-2)


@pytest.fixture
def write(tmp_path):
    def written(name, lines, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes("\r\n".join([*lines, ""]).encode(encoding))
        return tmp_path / name

    return written


def stations(write, name="{}".format):
    return write("stations.csv", ["id,lon,lat", *(f"{name(n)},{x},{y}" for n, (x, y) in zip(NUMBERS, PLACES))])


def load(files, places, value, time, **options):
    options = PointOptions(value, time, **options)
    tables = [open_table(file, list(options.fields.values()), options.encoding, "ENCODING") for file in files]
    return load_readings(tables, places and open_table(places), options, GRID)


def assert_as_planted(readings):
    cells = readings.positions.cells[readings.positions.codes]
    station = np.abs(cells[:, None] - PIXELS - 0.5).sum(2).argmin(1)
    hours = (readings.times.written[readings.moments] - (TIMES[0] - datetime(1970, 1, 1)).total_seconds()) / 3600
    assert cells == pytest.approx(PIXELS[station] + 0.5, abs=0.1)
    assert sorted(station * 48 + hours) == list(range(VALUES.size))
    assert readings.values == pytest.approx(VALUES[station, hours.astype(int)], abs=0.01)


def rows(line, numbers=NUMBERS):
    return [line(n, at, t) for n in numbers for at, t in zip(TIMES, VALUES[n - 1])]


def hobo(n):
    """Each has its serial number in the heading, and some have another clock or unit."""
    zone, (unit, factor, offset) = n % 3, ("F", 1.8, 32) if n % 2 else ("C", 1, 0)
    heading = f'"#","Date Time, GMT+0{zone}:00","Temp, °{unit} (LGR S/N: 2045{n}1, SEN S/N: 2045{n}1)","Stopped"'

    def line(_, at, t):
        return f"{at.hour},{at + timedelta(hours=zone - 2):%m/%d/%y %I:%M:%S %p},{t * factor + offset:.3f},"

    return [f'"Plot Title: {n}"', heading, *rows(line, [n]), "49,07/16/24 09:12:31 AM,,Logged"]


def ibutton(n):
    titles = ["1-Wire/iButton Part Number: DS1922L", "Mission Start:  Sun Jul 14", "High Temperature Alarm:  80 °C", ""]
    return [
        *titles,
        "Date/Time,Unit,Value",
        *rows(lambda _, at, t: f"{at:%d/%m/%y %H:%M:%S},F,{t * 1.8 + 32:.3f}", [n]),
    ]


def german_ibutton(n):
    return ["Date/Time,Unit,Value", *rows(lambda _, at, t: f"{at:%d.%m.%y %H:%M},C," + f"{t:g}".replace(".", ","), [n])]


def tinytag(n):
    titles = [",Time,1,2", f"S/N,,8123{n},8123{n}", "Type,,TGP-4500,TGP-4500", "Property,,Temperature,Humidity"]
    return [*titles, *rows(lambda _, at, t: f"{at.hour},{at:%d %b %Y %H:%M:%S},{t * 1.8 + 32:.3f} °F,55.0 %RH", [n])]


def elitech(n):
    def line(_, at, t):
        return f"{TIMES.index(at) + 1}\t{at}\t{t}\t55"

    return ["Model:\tRC-4HC", "Temperature\tMax 31", "", "id\tTime\tTemperature°C\tHumidity%", *rows(line, [n])]


def campbell(n):
    titles = ['"TOA5","x","CR300","1"', '"TIMESTAMP","RECORD","AirT"', '"TS","RN","Deg F"', '"","","Avg"']
    return [*titles, *rows(lambda _, at, t: f'"{at}",0,{t * 1.8 + 32:.3f}', [n])]


@pytest.mark.parametrize(
    ("export", "value", "time", "name", "encoding"),
    [
        (hobo, "Temp", "Date Time", "{}.csv", "utf-8-sig"),
        (hobo, "Temp, °F (LGR S/N: 204511, SEN S/N: 204511)", "Date Time, GMT+01:00", "{:02}_2024-08-03.txt", "cp1252"),
        (ibutton, "Value", "Date/Time", "Logger {} (export).csv", "cp1252"),
        (german_ibutton, "Value", "Date/Time", "{}/data.csv", "utf-8"),
        (tinytag, "Temperature", "Time", "L{}.csv", "cp1252"),
        (elitech, "Temperature", "Time", "20240803_{}.txt", "utf-8"),
        (campbell, "AirT", "TIMESTAMP", "CR300_{}_Table1.dat", "utf-8"),
    ],
)
def test_a_file_for_each_logger(write, export, value, time, name, encoding):
    files = [write(name.format(n), export(n), encoding) for n in NUMBERS]
    assert_as_planted(load(files, stations(write), value, time, time_zone="Europe/Berlin"))


def test_loggers_on_different_clocks_need_a_zone_for_their_hours(write):
    files = [write(f"{n}.csv", hobo(n)) for n in (1, 2, 4)]
    with pytest.raises(UserError, match="TIME_ZONE"):
        load(files, stations(write), "Temp", "Date Time", hours="1-3")


def test_a_file_of_no_station_is_listed(write):
    files = [write(f"L{n}.csv", ibutton(n)) for n in NUMBERS] + [write("L1b.csv", ibutton(2))]
    readings = load(files, stations(write, "L{}".format), "Value", "Date/Time")
    assert_as_planted(readings)
    assert readings.warnings[0].endswith("left out: L1b.")


def test_the_dwds_files_and_its_list_of_stations(write):
    places = [f"{n:05} 19900101 {y:.6f} {x:.6f} Bad Mühle {'am See' * (n % 2)}" for n, (x, y) in zip(NUMBERS, PLACES)]
    places = write("list.txt", ["Stations_id von_datum geoBreite geoLaenge Stationsname", "--- ---", *places], "cp1252")

    def line(n, at, t):
        return f"{n:>11};{at + UTC:%Y%m%d%H};    3;{t:6.2f};eor"

    files = [write(f"produkt_{n:05}.txt", ["STATIONS_ID;MESS_DATUM;QN_9;TT_TU;eor", *rows(line, [n])]) for n in NUMBERS]
    with pytest.raises(UserError, match="READINGS_ZONE"):
        load(files, places, "TT_TU", "MESS_DATUM", time_zone="Europe/Berlin")
    assert_as_planted(load(files, places, "TT_TU", "MESS_DATUM", time_zone="Europe/Berlin", readings_zone="UTC"))


def test_a_date_in_three_fields_and_coordinates_by_any_name(write):
    def line(n, at, t):
        return f"{PLACES[n - 1][0]} {PLACES[n - 1][1]} {at.year} {at.month} {at.day} {at.hour} {t}"

    files, dates = [write("t.txt", ["pituus leveys Y M D H t", *rows(line)])], {"date_field": "Y+M+D"}
    with pytest.raises(UserError, match="X_FIELD"):
        load(files, None, "t", "H", **dates)
    assert_as_planted(load(files, None, "t", "H", x_field="pituus", y_field="leveys", **dates))


def minutes(degrees):
    return f"{degrees // 1:02.0f}{degrees % 1 * 60:07.4f}"


@pytest.mark.parametrize(
    ("headings", "position"),
    [
        ("lat,lon", lambda x, y: f"{minutes(y)}N,0{minutes(x)}E"),
        ("gps_lat,ns,gps_lon,ew", lambda x, y: f"{minutes(y)},N,{minutes(x)},E"),
        ("position_lat,position_long", lambda x, y: f"{y / 180 * 2**31:.0f},{x / 180 * 2**31:.0f}"),
        ("Lat,Lon", lambda x, y: f"N {y // 1:.0f}°{y % 1 * 60 // 1:.0f}'{y * 60 % 1 * 60:.3f}″,{x}°E"),
    ],
)
def test_a_gps_own_times_and_positions(write, headings, position):
    def line(n, at, t):
        return f"{at:%d%m%y},{int(f'{at:%H%M%S}')}.00,{position(*PLACES[n - 1])},{t}"

    files = [write("t.csv", [f"date,time,{headings},t", *rows(line)])]
    assert_as_planted(load(files, None, "t", "time", date_field="date"))


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Site{} - Temperature (°C)", "Site{}"),
        ("T_{}", "{}"),
        ("Temp, °C (LGR S/N: 2045{0}1, LBL: Park {0})", "park {}"),
    ],
)
def test_stations_inside_headings(write, heading, name):
    headings = [*map(heading.format, [*NUMBERS, 77]), *(f"RH {name.format(n)}" for n in NUMBERS)]
    lines = [";".join(map(str, [at, *values, 30, *[40] * 9])) for at, values in zip(TIMES, VALUES.T)]
    files = [write("t.csv", [";".join(["time", *headings]), *lines])]
    readings = load(files, stations(write, name.format), headings[1], "time")
    assert_as_planted(readings)
    assert readings.warnings[0].startswith("10 columns") and f": {headings[9]}, RH" in readings.warnings[0]


@pytest.mark.parametrize("heading", ["Site {}", "Site {} T", "Site {}0", "T ({})"])
def test_a_stations_letter_is_no_unit(write, heading):
    lines = [",".join(map(str, [at, *values])) for at, values in zip(TIMES, VALUES.T)]
    files = [write("t.csv", [",".join(["time", *map(heading.format, "CDEFGHIJK")]), *lines])]
    assert_as_planted(
        load(
            files,
            stations(write, lambda n: "Site " * heading.startswith("Site") + chr(66 + n)),
            heading.format("F"),
            "time",
        )
    )


@pytest.mark.parametrize(("field", "later"), [("Größe", 0), ("Größe", 5), ("parameter", 900)])
def test_two_quantities_in_one_column_are_asked_about(write, field, later):
    others = rows(lambda n, at, t: f"{n},{at + timedelta(seconds=later)},ground,{t + 0.3}", [4])
    files = [write("t.csv", [f"id,time,{field},value", *rows("{},{},air,{}".format), *others])]
    with pytest.raises(UserError, match=f"air, ground. Set KEEP_ROWS.*{field} = air"):
        load(files, stations(write), "value", "time")
    readings = load(files, stations(write), "value", "time", keep_rows=f"{field} = Air")
    assert_as_planted(readings)
    assert not readings.notes


def test_two_quantities_in_two_files_are_refused_and_a_second_download_is_not(write):
    files = [write(f"{n}.csv", ["time,value", *rows("{1},{2}".format, [n])]) for n in NUMBERS]
    again = write("1_b.csv", ["time,value", *rows("{1},{2}".format, [1])])
    assert len(load([*files, again], stations(write), "value", "time").values) == 480
    with pytest.raises(UserError, match=r"1\.csv, 1_b\.csv"):
        load([*files, write("1_b.csv", ["time,value", *(f"{at},9" for at in TIMES)])], stations(write), "value", "time")


def test_names_in_another_encoding(write):
    files = [write("t.csv", ["id;time;t", *rows("Mühle {};{};{}".format)], "cp1252")]
    with pytest.raises(UserError, match="ENCODING"):
        load(files, stations(write, "Mühle {}".format), "t", "time")
    assert_as_planted(load(files, stations(write, "Mühle {}".format), "t", "time", encoding="windows-1252"))


def test_days_are_chosen_and_the_facts_say_so(write):
    files = [write("t.csv", ["id,time,t", *rows("{},{},{}".format)])]
    for days in {"first_day": "2024-07-15"}, {"skip_days": "2024-07-01 to 2024-07-14, 2024-07-20"}:
        facts = dict(load(files, stations(write), "t", "time", hours="22-3", **days).facts)
        assert (facts["Days"], facts["Hours"]) == ("1, from 2024-07-15 to 2024-07-15", "22:00 to 03:00")
        assert facts["Readings"].startswith("54,") and facts["Unit"].startswith("°C")
    for day in "2024-07-13", "15.7.24":
        with pytest.raises(UserError, match="LAST_DAY"):
            load(files, stations(write), "t", "time", last_day=day)


@pytest.mark.parametrize("group", ["", "track_fid"])
def test_rides_at_the_same_time_are_told_apart_by_their_files(write, group):
    point = '<trkpt lon="{}" lat="{}"><time>{}</time><extensions><a:T><a:atemp>20</a:atemp></a:T></extensions></trkpt>'
    times, files = [(TIMES[0] + timedelta(seconds=5 * step)).isoformat() + "Z" for step in range(100)], []
    for name, row in ("north", 50), ("south", 200), ("elsewhere", 9000):
        x, y = transform_points(GRID.wkt, "EPSG:4326", *to_map(np.column_stack([np.full(100, row), np.arange(100)])))
        files.append(
            write(f"{name}.gpx", ["<gpx><trk><trkseg>", *map(point.format, x, y, times), "</trkseg></trk></gpx>"])
        )
    readings = load(files, None, "atemp", "time", group_field=group)
    assert find_rides(readings, np.full(2, PIXEL)).starts.tolist() == [0, 100]
    assert readings.sensors.cells[0].startswith("north") and "elsewhere.gpx" in readings.warnings[0]


@pytest.mark.parametrize(
    "header",
    [
        *(f"id,time ({zone}),t" for zone in ("Europe/London", "BST", "Etc/GMT+2", "CST/CDT", "GMT Summer Time")),
        "Time zone: UTC\nid,time,t",
        "id,time,t\n,GMT+1,°C",
    ],
)
def test_another_zone_that_is_only_mentioned_is_asked_about(write, header):
    files = [write("t.csv", [header, *rows(lambda n, at, t: f"{n},{at - timedelta(hours=1)},{t}")])]
    with pytest.raises(UserError, match="READINGS_ZONE"):
        load(files, stations(write), "t", "time", time_zone="Europe/Berlin")
    assert_as_planted(load(files, stations(write), "t", "time", time_zone="Europe/Berlin", readings_zone="UTC+1"))


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("id,time (Europe/Zurich),t", "{},{},{}".format),
        ("Started at 12:00 GMT+2\nid,time,t", "{},{},{}".format),
        ("id,time (GMT–04:00),t", lambda n, at, t: f"{n},{at - timedelta(hours=6)},{t}"),
        ("id   time   t", "{}   {}   {}".format),
    ],
)
def test_times_that_leave_no_doubt(write, header, line):
    assert_as_planted(load([write("t.log", [header, *rows(line)])], stations(write), "t", "time", time_zone="CET"))


@pytest.mark.parametrize("written", ["%y%m%d%H%M", "%d%m%Y%H", "%d%m%y%H%M"])
def test_ten_digits_of_a_date_are_no_unix_time(write, written):
    files = [write("t.csv", ["id,time,t", *rows(lambda n, at, t: f"{n},{at:{written}},{t}")])]
    with pytest.raises(UserError, match="TIME_FORMAT"):
        load(files, stations(write), "t", "time")
    assert_as_planted(load(files, stations(write), "t", "time", time_format=written))


def test_noaas_quality_codes_are_no_decimals(write):
    cells = "+0215,1", "-0033,A", "+0400,3", "+9999,9"
    files = [write("t.csv", ["id,time,TMP", *(f'1,{at},"{cell}"' for at, cell in zip(TIMES, cells))])]
    assert load(files, stations(write), "TMP", "time", scale=0.1).values == pytest.approx([21.5, -3.3])


def test_files_without_a_header_lose_no_row(write):
    def line(_, at, t):
        return f"0;{at:%Y.%m.%d %H:%M};{t};{'NA' if at.hour == 20 else 1}"

    files = [write(f"logger{n}data.csv", rows(line, [n])) for n in NUMBERS]
    assert_as_planted(load(files, stations(write), "field_3", "field_2"))


def test_stations_on_further_sheets_are_read_and_other_sheets_are_listed(write, tmp_path):
    path = tmp_path / "t.xlsx"
    book = ogr.GetDriverByName("XLSX").CreateDataSource(str(path))
    for name, numbers in ("North", range(1, 6)), ("South", range(6, 10)), ("Rain", []):
        layer = book.CreateLayer(name)
        for heading in "time", *map("L{}".format, numbers), "mm":
            layer.CreateField(ogr.FieldDefn(heading))
        for at, values in zip(TIMES, VALUES.T):
            feature = ogr.Feature(layer.GetLayerDefn())
            for index, cell in enumerate([at, *(values[n - 1] for n in numbers), 0]):
                feature.SetField(index, str(cell))
            layer.CreateFeature(feature)
    del layer, book
    places = open_table(stations(write, "L{}".format))
    readings = load_readings(open_tables(path, ["L1", "time"]), places, PointOptions("L1", "time"), GRID)
    assert_as_planted(readings)
    assert readings.warnings[-1].endswith("fields: Rain.")
    with pytest.raises(UserError, match=r"FILES.*North, South"), offering_files():
        open_table(path, ["time"])


@pytest.mark.parametrize("heading", ["TempL10{}", "TEMPL10{}", "l10{}temp", "T_L10{} (°C)"])
@pytest.mark.parametrize("file", ["wide.csv", "wide.asc", "wide.tab"])
def test_a_stations_name_may_be_joined_to_other_letters(write, heading, file):
    header = ["time", *map(heading.format, NUMBERS), *map("RHL10{}".format, NUMBERS)]
    lines = [header, *([at, *values, *[60] * 9] for at, values in zip(TIMES, VALUES.T))]
    wide = write(file, ["\t".join(map(str, line)) for line in lines])
    assert_as_planted(load([wide], stations(write, "L10{}".format), heading.format(1), "time"))


def packed(degrees):
    minutes, seconds = divmod(3600 * degrees, 60)
    return f"{minutes // 60:.0f}{minutes % 60:02.0f}{seconds:06.3f}"


@pytest.mark.parametrize("form", [packed, lambda degrees: round(degrees * 1e7)])
def test_packed_degrees(write, form):
    readings = write("readings.csv", ["id,time,t", *rows("{},{},{}".format)])
    lines = [f"{n},{form(x)},{form(y)}" for n, (x, y) in zip(NUMBERS, PLACES)]
    assert_as_planted(load([readings], write("stations.csv", ["id,lon,lat", *lines]), "t", "time"))


def test_other_scaled_degrees_are_refused_with_a_remedy(write):
    readings = write("readings.csv", ["id,time,t", *rows("{},{},{}".format)])
    lines = [f"{n},{x * 1e4:.0f},{y * 1e4:.0f}" for n, (x, y) in zip(NUMBERS, PLACES)]
    with pytest.raises(UserError, match=r"decimal degrees.*X_FIELD"):
        load([readings], write("stations.csv", ["id,lon,lat", *lines]), "t", "time")


def test_a_joined_letter_names_a_station_only_if_most_are_named_so(write):
    letters = dict(zip(NUMBERS, "ABCDEFGHI"))
    places = stations(write, letters.get)
    lines = [["time", *map("Temp{}".format, letters.values())], *([at, *each] for at, each in zip(TIMES, VALUES.T))]
    assert_as_planted(load([write("wide.csv", [",".join(map(str, line)) for line in lines])], places, "TempA", "time"))
    both_units = rows(lambda n, at, t: f"{letters[n]},{at},{t},{t * 1.8 + 32}")
    files = [write("long.csv", ["logger,time,TempC,TempF", *both_units])]
    with pytest.raises(UserError, match="Set STATION_FIELD"):
        load(files, places, "TempC", "time")
    assert_as_planted(load(files, places, "TempC", "time", station_field="logger"))
