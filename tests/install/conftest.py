import fcntl
import subprocess

import pytest
from profiles import ROOT


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    with (ROOT / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pb_tool builds the zip in the checkout, which all test processes share
        subprocess.run(["make", "-s", "package", f"DIST={folder}"], cwd=ROOT, check=True)
    (path,) = folder.glob("*.zip")
    return path
