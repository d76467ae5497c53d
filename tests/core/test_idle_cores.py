"""Work that is shared among idle cores."""

import threading

import pytest

from lc_temperature_plugin.core.algebra import LEAST_SHARED, on_idle_cores, on_one_core
from lc_temperature_plugin.core.executor import THREADS


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(THREADS, "workers", 3)


def test_idle_cores_work_at_once_and_the_results_keep_their_order():
    together = threading.Barrier(3, timeout=30)

    def square(number):
        together.wait()
        return number**2

    assert on_idle_cores(square, range(6), LEAST_SHARED) == [0, 1, 4, 9, 16, 25]


def test_busy_cores_are_left_alone():
    with on_one_core(), on_one_core():
        assert set(on_idle_cores(lambda _: threading.get_ident(), range(50), LEAST_SHARED)) == {threading.get_ident()}


def test_a_failure_on_another_thread_reaches_the_caller():
    together, caller = threading.Barrier(2, timeout=30), threading.get_ident()

    def fail_elsewhere(_):
        together.wait()
        return 1 / (threading.get_ident() == caller)

    with pytest.raises(ZeroDivisionError):
        on_idle_cores(fail_elsewhere, range(2), LEAST_SHARED)
