import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lc_temperature_plugin.core.rasters.earth import on_proj_thread, transform_points

whose = on_proj_thread(threading.current_thread)


def centre_of_zone(zone):
    (x,), (y,) = transform_points(f"EPSG:{32600 + zone}", "EPSG:4326", np.array([500_000.0]), np.array([0.0]))
    return round(float(x), 6), round(float(y), 6)


def test_threads_that_come_and_go_share_one_that_stays():
    seen = set()
    for zone in range(1, 61):
        with ThreadPoolExecutor(2) as pool:
            assert set(pool.map(centre_of_zone, [zone] * 4)) == {(6 * zone - 183, 0)}
            seen.add(pool.submit(whose).result())
    (thread,) = seen
    assert thread.is_alive()


def test_calls_may_nest_and_errors_reach_the_caller():
    assert on_proj_thread(whose)() is whose()
    with pytest.raises(ZeroDivisionError):
        on_proj_thread(divmod)(1, 0)
    assert whose().is_alive()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system does not fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_its_own():
    whose()
    child = multiprocessing.get_context("fork").Process(target=whose, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
