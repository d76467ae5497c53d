import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from planted import grid

from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.outputs import staged_outputs
from lc_temperature_plugin.core.rasters.access import create_raster

ROOT = Path(__file__).parents[2]


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "résultat 結果.tif"
    path.write_text("earlier")
    return path


def test_outputs_replace_earlier_files_with_their_side_files(earlier):
    Path(f"{earlier}.aux.xml").write_text("old statistics")
    with staged_outputs() as outputs:
        staged = Path(outputs.stage(earlier))
        staged.write_text("new")
        staged.with_suffix(".qml").write_text("style")
        assert earlier.read_text() == "earlier"
    assert {path.suffix: path.read_text() for path in earlier.parent.iterdir()} == {".tif": "new", ".qml": "style"}


def test_a_cancelled_job_leaves_only_the_earlier_file(earlier):
    with pytest.raises(Cancelled), staged_outputs() as outputs:
        Path(outputs.stage(earlier)).write_text("half")
        raise Cancelled
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_a_killed_process_leaves_the_earlier_file(earlier):
    script = (
        "import os, sys\nfrom lc_temperature_plugin.core.outputs import staged_outputs\n"
        "with staged_outputs() as outputs:\n    open(outputs.stage(sys.argv[1]), 'w').write('half')\n    os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier], cwd=ROOT, check=False).returncode == 9
    assert earlier.read_text() == "earlier"


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_leaves_the_earlier_file(earlier):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    values = np.random.default_rng(0).random((1, 600, 600), "f4")
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        with (
            pytest.raises(UserError, match="free space"),
            staged_outputs() as outputs,
            create_raster(outputs.stage(earlier), grid((600, 600)), ["JJA"]) as raster,
        ):
            raster.write(values)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_an_input_is_never_overwritten_under_another_name(earlier):
    os.link(earlier, earlier.with_name("link.tif"))
    with pytest.raises(UserError, match="also an input"), staged_outputs([earlier]) as outputs:
        outputs.stage(earlier.with_name("link.tif"))


def test_two_outputs_cannot_share_a_name(earlier):
    with pytest.raises(UserError, match="Two outputs"), staged_outputs() as outputs:
        outputs.stage(earlier)
        outputs.stage(earlier.parent / "." / earlier.name)


def test_the_next_run_clears_a_killed_runs_folder_but_no_live_one(earlier):
    script = (
        "import sys\nfrom lc_temperature_plugin.core.outputs import staged_outputs\n"
        "with staged_outputs() as outputs:\n    print(outputs.stage(sys.argv[1]), flush=True)\n    input()"
    )

    def another_run():
        with staged_outputs() as outputs:
            outputs.stage(earlier.with_name("other.tif"))

    command = [sys.executable, "-c", script, earlier.with_name("slow.tif")]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        theirs = Path(process.stdout.readline().strip()).parent
        with staged_outputs() as outputs:
            ours = Path(outputs.stage(earlier)).parent
            another_run()
            assert theirs.exists() and ours.exists()
        process.kill()
    another_run()
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_folder_of_unknown_origin_goes_only_when_it_is_old(earlier):
    folder = earlier.with_name(".lctemp-abcd1234")
    folder.mkdir()
    for kept in True, False:
        with staged_outputs() as outputs:
            outputs.stage(earlier)
        assert folder.exists() == kept
        if kept:
            os.utime(folder, (0, 0))


def test_a_run_killed_while_publishing_loses_nothing(earlier):
    script = (
        "import os, sys\nfrom lc_temperature_plugin.core.outputs import staged_outputs\n"
        "with staged_outputs() as outputs:\n    open(outputs.stage(sys.argv[1]), 'w').write('new')\n"
        "    import pathlib; pathlib.Path.replace = lambda old, new: (os.rename(old, new), os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier], cwd=ROOT, check=False).returncode == 9
    with staged_outputs() as outputs:
        outputs.stage(earlier.with_name("other.tif"))
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("failing", range(7))
def test_a_move_that_fails_brings_every_earlier_file_back(earlier, monkeypatch, failing):
    files = [earlier, earlier.with_suffix(".qml"), earlier.with_name("report.html")]
    for file in (*files, Path(f"{earlier}.aux.xml")):
        file.write_text("earlier")
    moves, replace = iter(range(100)), Path.replace

    def locked(old, new):
        if next(moves) == failing:
            raise PermissionError(new)
        replace(old, new)

    with pytest.raises(UserError), staged_outputs() as outputs:
        staged = Path(outputs.stage(earlier))
        for file in staged, staged.with_suffix(".qml"), Path(outputs.stage(files[2])):
            file.write_text("new")
        monkeypatch.setattr(Path, "replace", locked)
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"] * 4


def test_a_replaced_shapefile_leaves_no_old_index(tmp_path):
    for suffix in ".shp", ".qix":
        (tmp_path / "site").with_suffix(suffix).write_text("earlier")
    with staged_outputs() as outputs:
        Path(outputs.stage(tmp_path / "site.shp")).write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]
