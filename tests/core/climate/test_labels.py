import datetime
import itertools
import random

import pytest

from lc_temperature_plugin.core.climate.calendars import date_bands, read_label
from lc_temperature_plugin.core.climate.periods import Period, parse_months, parse_years, period_name, years_text
from lc_temperature_plugin.core.climate.quantities import Quantity
from lc_temperature_plugin.core.errors import UserError

YEAR = tuple(range(1, 13))


@pytest.mark.parametrize(
    ("label", "year", "months", "day"),
    [
        ("LC08_L2SP_201012_20191201_20200825_02_T1_ST_B10", 2019, (12,), 1),
        ("LC08_CU_003008_20190701_20210504_02_ST_B10", 2019, (7,), 1),
        ("LC08_044034_20140318_ST_B10", 2014, (3,), 18),
        ("LC80440342014077LGN00_lst", 2014, (3,), 18),
        ("MOD11A2.A2012185.h12v04.061.2021210051234", 2012, (7,), 3),
        ("MOD11A2.061_LST_Day_1km_doy2012361_aid0001", 2012, (12,), 26),
        ("MOD11A1.061_LST_Day_1km_20200714T000000_aid0001", 2020, (7,), 14),
        ("ECO2LSTE.001_SDS_LST_doy2019213184512_aid0001", 2019, (8,), 1),
        ("2012_01_09_LST_Day_1km", 2012, (1,), 9),
        ("X2012.01.09", 2012, (1,), 9),
        ("lst_2012-7-4", 2012, (7,), 4),
        ("lst_2012_185", 2012, (7,), 3),
        ("0005-09-20_12:00:00", 5, (9,), 20),
        ("PRISM_tmean_stable_4kmM3_201907_bil", 2019, (7,), 0),
        ("45.2010_12.4690_2019_08_temp", 2019, (8,), 0),
        ("lst_2019_8", 2019, (8,), 0),
        ("CHELSA_tas_07_2018_V.2.1", 2018, (7,), 0),
        ("CHELSA_tas_07_1981-2010_V.2.1", None, (7,), 0),
        ("wc2.1_10m_tavg_07", None, (7,), 0),
        ("15 July 2019", 2019, (7,), 15),
        ("July 15, 2019", 2019, (7,), 15),
        ("lst_04.07.2019", 2019, (7,), 4),
        ("lst_15-07-2019", 2019, (7,), 15),
        ("lst_07_15_2019", 2019, (7,), 15),
        ("lst_04-07-2019", 2019, (), 0),
        ("Sept2019", 2019, (9,), 0),
        ("lst_2019-06-01_2019-09-01", 2019, (6, 7, 8), 0),
        ("tas_201901-201912", 2019, YEAR, 0),
        ("lst_JJA_2019", 2019, (6, 7, 8), 0),
        ("annual_2019", 2019, YEAR, 0),
        ("year_2019", 2019, (), 0),
        ("lst_2019_30m", 2019, (), 0),
        ("lst_2019_100m", 2019, (), 0),
        ("lst_2019_10m", 2019, (), 0),
        ("lst_2001_2010", None, (), 0),
        ("madison_marsh_2000m", None, (), 0),
        ("Band 12", None, (), 0),
    ],
)
def test_labels(label, year, months, day):
    step = read_label(label)[0]
    assert (step.year, step.months, int(step.day)) == (year, months, day)


def test_any_date_is_found_in_any_usual_form():
    generator = random.Random(4)
    for _ in range(2000):
        date = datetime.date(1950, 1, 1) + datetime.timedelta(generator.randrange(55_000))
        form = generator.choice(["%Y-%m-%d", "%Y%m%d", "%Y_%m_%d", "%Y.%m.%d", "A%Y%j", "%d.%m.%Y", "%Y%m%dT1030"])
        label = generator.choice(["", "lst_", "t2m 1km ", "v6_"]) + f"{date:{form}}" + generator.choice(["", "_30m"])
        step = read_label(label)[0]
        assert (step.year, *step.months, int(step.day)) == date.timetuple()[:3], label


def test_any_text_gives_a_sound_step_or_a_refusal():
    generator = random.Random(5)
    pieces = [*"0123456789-_./: +,٣²İ", "2019", "02", "30", "366", "jan", "may", "to", "doy", "jja", "T", "9" * 5000]
    for _ in range(4000):
        text = "".join(generator.choices(pieces, k=generator.randrange(9)))
        step = read_label(text)[0]
        assert set(step.months) <= set(YEAR) and 0 <= step.day < 32
        try:
            assert set(parse_months(text)) <= set(YEAR) and len(parse_years(text, "YEARS")) <= 10_000
        except UserError as error:
            assert "cannot be" in str(error)


def test_every_period_name_is_read_back():
    for size in range(1, 13):
        for months in itertools.combinations(YEAR, size):
            assert parse_months(period_name(months)) == read_label(period_name(months))[0].months == months


def test_bands_take_what_they_lack_from_the_file_name():
    assert [step[:2] for step in date_bands(["Jan", "Feb"], "t_2010.tif")] == [(2010, (1,)), (2010, (2,))]
    assert date_bands([""] * 366, "t_2012.tif")[59][:3] == (2012, (2,), 29)
    assert date_bands(["2001-05-01"], "export_2024-01-01.tif")[0][:2] == (2001, (5,))
    assert not any(step.months for step in date_bands([""] * 12, "t_2010.tif"))


@pytest.mark.parametrize("text", ["6-9", "6,7,8,9", "6; 7 8,09", "jun–SEP", "June to September", "JJAS", "JJA, 9"])
def test_months(text):
    assert parse_months(text) == (6, 7, 8, 9)


def test_years_and_months_over_the_new_year():
    assert parse_months("11-2") == (1, 2, 11, 12) and period_name((1, 2, 11, 12)) == "Nov-Feb"
    assert years_text(parse_years(" 2005 – 2007; 2001", "YEARS")) == "2001, 2005-2007"
    for text in "2014-2012", "2012-14", "2012-", "last":
        with pytest.raises(UserError, match="BEFORE_YEARS"):
            parse_years(text, "BEFORE_YEARS")
    for text in "0", "13", "summer", "1-2-3":
        with pytest.raises(UserError, match="MONTHS"):
            parse_months(text)


def test_a_period_knows_its_months():
    assert [period_name(months).months for months in ((1, 2, 12), (1, 7, 8), ())] == [(1, 2, 12), (1, 7, 8), ()]
    assert (Period("Band1").months, Period("Band1").label, Period("JJA").label) == ((), "Band1", "JJA (June to August)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("daily minimum air", (True, False, "")),
        ("Near-Surface Air", (True, False, "")),
        ("night-time surface", (False, True, "night")),
        ("", (False, False, "")),
    ],
)
def test_a_quantity_knows_its_kind(text, expected):
    quantity = Quantity(text)
    assert quantity == text and (quantity.is_air, quantity.is_surface, quantity.time_of_day) == expected
