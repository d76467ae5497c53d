import numpy as np
import pytest
from point_worlds import loggers

from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.methods.points.indoors import ask_about_indoor_days, blank_indoors

HOURS = np.arange(24 * 10)
DAYS = HOURS // 24


def ask(values, **options):
    ask_about_indoor_days(values, HOURS % 24, DAYS, PointOptions("t", **options))


def campaign(count=70, calibration=0.0, seed=0):
    """Each logger's contrast, its readings outdoors, and those in a room without its warmth."""
    _, own, values = loggers(count, len(HOURS), seed=seed)
    random = np.random.default_rng(seed)
    errors = random.normal(0, calibration, (count, 1))
    values += np.outer(own, 0.8 * np.cos(HOURS * np.pi / 12))
    return own, values + errors, random.normal(0, 0.04, values.shape) + errors


@pytest.mark.parametrize("count", [12, 70])
@pytest.mark.parametrize("calibration", [0, 0.3])
@pytest.mark.parametrize(("warmth", "swing"), [(22, 0), (8, 1), (33, 10)])
def test_a_room_is_found_whatever_its_temperature(count, calibration, warmth, swing):
    _, values, room = campaign(count, calibration)
    ask(values)
    values[:, :34] = (warmth + swing / 2 * np.cos(HOURS * np.pi / 12) + room)[:, :34]
    with pytest.raises(UserError, match=r"FIRST_DAY .* 1970-01-03 leaves those days out, and 1970-01-01 keeps"):
        ask(values)
    ask(values, first_day="1970-01-01")


def test_a_room_is_found_where_the_days_contrasts_are_as_faint_as_its_own():
    own, _, room = campaign(14)
    values = 20 - 5 * np.cos(HOURS * np.pi / 12) + room
    values[:, 24:] += np.outer(own, np.isin(HOURS % 24, [*range(6), *range(18, 24)]))[:, 24:]
    with pytest.raises(UserError, match="FIRST_DAY"):
        ask(values)


def test_a_first_night_indoors():
    _, values, room = campaign()
    values[:, :8] = 22 + room[:, :8]
    with pytest.raises(UserError, match="FIRST_DAY"):
        ask(values)


def test_a_large_part_of_the_campaign_is_judged_as_its_ends_are():
    _, values, room = campaign()
    values[:, 96:168] = 22 + 3 * room[:, 96:168]
    with pytest.raises(UserError, match="SKIP_DAYS to 1970-01-05 to 1970-01-07"):
        ask(values)


def test_days_in_between():
    _, values, room = campaign()
    values[:, 105:135] = 22 + room[:, 105:135]
    with pytest.raises(UserError, match="SKIP_DAYS to 1970-01-05 to 1970-01-06"):
        ask(values)
    ask(values, first_day="1970-01-01", last_day="1970-01-10")


@pytest.mark.parametrize("calibration", [0, 0.2])
def test_rainy_first_days_are_no_office(calibration):
    own, values, room = campaign(70, calibration)
    values[:, :48] = (22 + 0.15 * own[:, None] + room + np.random.default_rng(1).normal(0, 0.15, room.shape))[:, :48]
    ask(values)
    assert blank_indoors(values, DAYS) == 0


def test_loggers_that_go_out_late_lose_only_their_own_days():
    _, values, room = campaign()
    values[:20, :58] = 33 + room[:20, :58]
    assert blank_indoors(values, DAYS) == 20
    ask(values)
    assert np.isnan(values[:20, :72]).all() and np.isnan(values).sum() == 20 * 72
