"""Threads, and a real Dask scheduler with two workers on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import planted
import pytest
from cover_maps import AFTER, BEFORE
from helpers import read_raster, read_rows, write_raster

from lc_temperature_plugin.core.cover import shares
from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput, land_cover_change
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.executor import THREADS, Executor, open_executor
from lc_temperature_plugin.core.progress import Progress

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_threads_keep_the_order_and_run_only_a_little_ahead():
    started = []
    results = Executor(2).map(lambda base, power: started.append(power) or base**power, range(100), shared=2)
    assert [next(results) for _ in range(5)] == [1, 2, 4, 8, 16]
    results.close()
    assert len(started) <= 10


def test_threads_can_be_cancelled():
    with pytest.raises(Cancelled):
        list(THREADS.map(pow, range(100), Progress(cancelled=lambda: True), 2))


@contextmanager
def started_cluster(folder, workers):
    """The scheduler's address and the workers' processes."""
    distributed = pytest.importorskip("distributed")
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parents[2])}
    listing, processes = folder / "scheduler.json", []

    def start(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", listing, *LOOPBACK]
        processes.append(subprocess.Popen([*command, *options], cwd=folder, env=environment))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
        deadline = time.monotonic() + 60
        while not (listing.exists() and listing.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        address = json.loads(listing.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster"), 2) as (address, _):
        yield address


@pytest.fixture
def maps(tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "BLOCK_PIXELS", 2000)
    return [write_raster(tmp_path / f"{n}.tif", np.tile(values, (10, 10))) for n, values in enumerate((BEFORE, AFTER))]


def change(maps, output, executor, report=lambda fraction: None):
    options = CoverOptions(cell_size=730)
    rows = land_cover_change(*map(MapInput, maps), output, None, options, executor, Progress(report))
    return rows, read_raster(output).values.tobytes()


@contextmanager
def cluster_setting(address):
    from processing.core.ProcessingConfig import ProcessingConfig

    from lc_temperature_plugin.algorithms.settings import CLUSTER_SETTING

    ProcessingConfig.setSettingValue(CLUSTER_SETTING, address)
    try:
        yield
    finally:
        ProcessingConfig.setSettingValue(CLUSTER_SETTING, "")


def test_the_providers_setting_sends_the_work_to_a_cluster(run, maps, cluster):
    from distributed import Client, get_task_stream

    def result():
        files = run("landcoverchange", BEFORE=maps[0], AFTER=maps[1], CELL_SIZE=730, OUTPUT=".tif", TRANSITIONS=".gpkg")
        return read_raster(files["OUTPUT"]).values.tobytes(), read_rows(files["TRANSITIONS"])

    with Client(cluster, set_as_default=False) as client, get_task_stream(client) as stream, cluster_setting(cluster):
        from_cluster = result()
    assert from_cluster == result()
    assert len({task["worker"] for task in stream.data}) == 2


def test_the_folds_of_a_comparison_score_the_same_on_a_cluster(run, tmp_path, cluster):
    from distributed import Client, get_task_stream

    layers = planted.write_world(planted.world(periods=("JJA",), noise=0.1), tmp_path)

    def errors():
        scores = run("compare", **layers, METHODS=[4, 5], OUTPUT=".lctm", SCORES=".gpkg")["SCORES"]
        return {row["method"]: row["rmse"] for row in read_rows(scores)}

    with Client(cluster, set_as_default=False) as client, get_task_stream(client) as stream, cluster_setting(cluster):
        from_cluster = errors()
    assert from_cluster == pytest.approx(errors(), rel=1e-9)
    assert len(stream.data) >= 10


def test_bad_input_found_by_a_worker_is_reported_as_such(tmp_path, maps, cluster):
    values = np.tile(AFTER, (20, 20)).astype("f4")
    values[0, 0] = 0.5
    with open_executor(cluster) as executor, pytest.raises(UserError, match=r"fractions such as 0\.5"):
        change([maps[0], write_raster(tmp_path / "blurred.tif", values)], tmp_path / "out.tif", executor)


def test_a_worker_that_is_killed_changes_nothing(tmp_path, maps):
    with started_cluster(tmp_path, 2) as (address, (scheduler, _, worker)), open_executor(address) as executor:
        killed_at = []

        def kill_worker(fraction):
            if fraction > 0.2 and not killed_at:
                killed_at.append(fraction)
                worker.kill()

        expected = change(maps, tmp_path / "threads.tif", THREADS)
        assert change(maps, tmp_path / "cluster.tif", executor, kill_worker) == expected
        assert killed_at[0] < 0.5

        with pytest.raises(UserError, match="stopped before the work was done"):
            change(maps, tmp_path / "lost.tif", executor, lambda fraction: scheduler.kill())
        assert not (tmp_path / "lost.tif").exists()


def test_a_cluster_without_workers(tmp_path):
    with started_cluster(tmp_path, 0) as (address, _), pytest.raises(UserError, match="no workers"):
        open_executor(address).__enter__()


def test_a_cluster_that_cannot_be_reached(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("lc_temperature_plugin.core.executor._CONNECT_SECONDS", 1)
    with socket.socket() as closed:  # bound, so that nothing else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UserError, match=f"{address} cannot be used: it cannot be reached.*clear the cluster's"):
            open_executor(address).__enter__()


def test_dask_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with open_executor(" ") as executor:
        assert list(executor.map(pow, [3], shared=2)) == [8]
    with pytest.raises(UserError, match='"distributed" is not installed'):
        open_executor("tcp://127.0.0.1:0").__enter__()
