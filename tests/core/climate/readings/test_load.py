import numpy as np
import pytest
from helpers import CRS, LEFT, TOP
from osgeo import gdal
from point_worlds import PIXEL, SIDE, loggers, long_rows, write_rows

from lc_temperature_plugin.core.climate.readings.load import load_readings
from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.earth import transform_points
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.tables.opening import open_table
from lc_temperature_plugin.core.tables.table import number_in

GRID = Grid((LEFT, PIXEL, 0, TOP, 0, -PIXEL), SIDE, SIDE, spatial_reference(CRS).ExportToWkt())
PIXELS, _, VALUES = loggers(4, 5)
ROWS = long_rows(PIXELS, VALUES)
STATIONS = [{"id": row["logger"].lower(), "x": row["x"], "y": row["y"]} for row in ROWS[::5]]


def load(path, stations=None, value="temp", time="time", **options):
    return load_readings(
        [open_table(path, [value])], stations and open_table(stations), PointOptions(value, time, **options), GRID
    )


def assert_as_planted(readings):
    assert readings.values == pytest.approx(VALUES.ravel(), abs=0.01)
    assert readings.positions.cells[readings.positions.codes] == pytest.approx(PIXELS.repeat(5, 0) + 0.5, abs=0.01)
    assert (readings.times.written[readings.moments] % 86400 / 3600).tolist() == [0, 1, 2, 3, 4] * 4


def changed(**columns):
    return [row | {name: change(row) for name, change in columns.items()} for row in ROWS]


def test_a_spreadsheets_table_with_a_title_and_decimal_commas(tmp_path):
    path = tmp_path / "t.csv"
    write_rows(
        path,
        changed(**{name: lambda row, name=name: str(row[name]).replace(".", ",") for name in ("x", "temp")}),
        delimiter=";",
    )
    text = path.read_text()
    path.write_text("\ufeffLoggers, July 2024\n\n" + text + "\n;;;;\n" + text.splitlines()[0], "utf-8")
    assert_as_planted(load(path))


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
def test_any_format_and_crs(tmp_path, suffix):
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "KEEP_GEOM_COLUMNS=NO"]
    table, path = gdal.OpenEx(write_rows(tmp_path / "t.csv", ROWS), open_options=options), tmp_path / f"a #b.{suffix}"
    unindexed = ["SPATIAL_INDEX=NO"] * (suffix == "fgb")
    gdal.VectorTranslate(str(path), table, srcSRS=CRS, dstSRS="EPSG:4326", layerCreationOptions=unindexed)
    assert_as_planted(load(path))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_german_positions_and_a_loggers_header(tmp_path, encoding):
    path, value, lines = tmp_path / "t.csv", "Temp, °F (LGR S/N: 123)", []
    for row in ROWS:
        x, y = transform_points(GRID.wkt, spatial_reference("EPSG:4326").ExportToWkt(), row["x"], row["y"])
        lines.append(f"{x};{y};{row['time']};{float(row['temp']) * 1.8 + 32}")
    path.write_text("\n".join([f"Länge;Breite;time;{value}", *lines]), encoding)
    assert_as_planted(load(path, value=open_table(path).fields[-1]))


def test_differences_in_kelvin(tmp_path):
    path = write_rows(tmp_path / "t.csv", changed(uhi_K=lambda row: row["temp"] - 14))
    assert load(path, value="uhi_K", units="K").values == pytest.approx(VALUES.ravel() - 14)


def test_columns_of_degrees_and_swapped_ones(tmp_path):
    def degrees(row):
        return transform_points(GRID.wkt, spatial_reference("EPSG:4326").ExportToWkt(), row["x"], row["y"])

    assert_as_planted(
        load(
            write_rows(
                tmp_path / "t.csv", changed(Longitude=lambda row: degrees(row)[0], LAT=lambda row: degrees(row)[1])
            )
        )
    )
    with pytest.raises(UserError, match="swapped"):
        load(write_rows(tmp_path / "t.csv", changed(lon=lambda row: degrees(row)[1], lat=lambda row: degrees(row)[0])))


@pytest.mark.parametrize(
    ("field", "factor", "offset", "options"),
    [
        ("t [K]", 1, 273.15, {}),
        ("Temp (°F)", 1.8, 32, {}),
        ("temp_degF", 1.8, 32, {}),
        ("tempF", 1.8, 32, {"units": "F"}),
        ("temp_f", 1, 0, {"units": "C"}),
        ("temp_c", 1, 0, {}),
        ("t", 1.8, 32, {"units": "F"}),
        ("t", 100, 0, {"scale": 0.01}),
    ],
)
def test_units(tmp_path, field, factor, offset, options):
    path = write_rows(tmp_path / "t.csv", changed(**{field: lambda row: row["temp"] * factor + offset}))
    assert_as_planted(load(path, value=field, **options))


@pytest.mark.parametrize(
    ("factor", "offset", "units"), [(1.8, 32, ""), (1, 273.15, ""), (10, 120, ""), (1, 0, "K"), (1, 273.15, "C")]
)
def test_an_unstated_or_wrong_unit_is_refused(tmp_path, factor, offset, units):
    path = write_rows(tmp_path / "t.csv", changed(temp=lambda row: round(row["temp"] * factor + offset)))
    with pytest.raises(UserError, match="UNITS"):
        load(path, units=units)


@pytest.mark.parametrize("field", ["temp_f", "TempF", "tmpf", "Site F", "uhi_K"])
def test_a_name_that_suggests_a_unit_is_asked_about(tmp_path, field):
    with pytest.raises(UserError, match=r"suggests.*UNITS"):
        load(write_rows(tmp_path / "t.csv", changed(**{field: lambda row: row["temp"]})), value=field)


def test_fills_and_rows_without_a_place_or_time_are_left_out(tmp_path):
    extra = [ROWS[0] | {"temp": fill} for fill in (-9999, "NA", "", -99.9, 85, "inf", "#N/A")]
    extra += [
        ROWS[0] | {"x": "", "y": ""},
        ROWS[0] | {"x": 0, "y": 0},
        *(ROWS[0] | {"time": at} for at in ("", "Mean")),
    ]
    readings = load(write_rows(tmp_path / "t.csv", extra + ROWS))
    assert_as_planted(readings)
    assert readings.notes[0].startswith("11 of 31 rows")


@pytest.mark.parametrize("cell", ["-1,5", "−1.5 °C", "(1.5)", "1.5-", "-１.５℃", "'-1.5"])
def test_a_frost_is_read_however_it_is_written(cell):
    assert number_in(cell) == -1.5


def test_unquoted_decimal_commas_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text(f"x,y,time,temp\n{LEFT + 50},{TOP - 50},2024-07-01,21,5\n")
    with pytest.raises(UserError, match=r"Row 2 .* more cells"):
        load(tmp_path / "t.csv")


def test_an_unclosed_quote_is_refused_and_a_cell_of_two_lines_is_not(tmp_path):
    assert_as_planted(load(write_rows(tmp_path / "t.csv", changed(note=lambda row: "two\nlines"))))
    (tmp_path / "t.csv").write_text(f'x,y,time,temp,note\n{LEFT + 50},{TOP - 50},2024-07-01,21,"open\n1,2,3,4,5\n')
    with pytest.raises(UserError, match="quotation marks"):
        load(tmp_path / "t.csv")


def test_date_and_time_in_two_fields(tmp_path):
    rows = changed(day=lambda row: row["time"][:10], clock=lambda row: int(row["time"][11:13]))
    assert_as_planted(load(write_rows(tmp_path / "t.csv", rows), time="clock", date_field="day"))


def test_readings_join_their_stations_in_long_and_wide_tables(tmp_path):
    stations = write_rows(tmp_path / "stations.csv", STATIONS[::-1])
    long = write_rows(tmp_path / "long.csv", [{key: row[key] for key in ("logger", "time", "temp")} for row in ROWS])
    assert_as_planted(load(long, stations, station_field="logger"))
    with pytest.raises(UserError, match="STATION_FIELD"):
        load(long, stations)
    with pytest.raises(UserError, match="STATIONS"):
        load(long)
    wide = [
        {"time": row["time"], **{f"L{at}": each for at, each in enumerate(values)}}
        for row, values in zip(ROWS, VALUES.T)
    ]
    assert_as_planted(load(write_rows(tmp_path / "wide.csv", wide), stations, "L2"))
    twice = write_rows(tmp_path / "twice.csv", [*STATIONS, STATIONS[0] | {"x": LEFT + 10}])
    with pytest.raises(UserError, match="twice"):
        load(long, twice, station_field="logger")


def test_a_separator_at_the_end_of_each_line_makes_no_field(tmp_path):
    stations = write_rows(tmp_path / "stations.csv", [{"logger": row["id"], **row, "": ""} for row in STATIONS])
    rows = [{key: row.get(key) for key in ("logger", "time", "temp", "")} for row in ROWS]
    assert_as_planted(load(write_rows(tmp_path / "long.csv", rows), stations))


def test_months_select_and_an_empty_period_is_refused(tmp_path):
    path = write_rows(tmp_path / "t.csv", changed(time=lambda row: row["time"].replace("07-01T00", "01-01T00")))
    readings = load(path, months="JJA", units="C")
    assert np.count_nonzero(readings.periods["JJA"][readings.moments]) == 16
    with pytest.raises(UserError, match="No reading falls"):
        load(path, months="4")
