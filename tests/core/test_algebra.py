"""Limiting the algebra library's threads."""

import pytest

from lc_temperature_plugin.core.algebra import one_thread_for_algebra

threadpoolctl = pytest.importorskip("threadpoolctl", "3.0")  # earlier ones are not used


def threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}


def test_the_last_of_two_overlapping_runs_lifts_the_limit():
    first, second = one_thread_for_algebra(), one_thread_for_algebra()
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
