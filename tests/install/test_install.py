"""The zip, a clone and the wheel, each used away from this checkout."""

import configparser
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import read_rows
from profiles import PLUGIN, ROOT, Profile, program

from lc_temperature_plugin.core.about import VERSION
from lc_temperature_plugin.core.sample.contents import FILES

needs_qgis_process = pytest.mark.skipif(not program("qgis_process"), reason="qgis_process is not installed")


def enabled(profile):
    done = profile.process("plugins", "enable", PLUGIN)
    assert done.returncode == 0, done.stdout + done.stderr
    return profile


def attempt(profile, name, **parameters):
    return profile.process(
        "run", f"lctemp:{name}", "--json", "--", *(f"{key}={value}" for key, value in parameters.items())
    )


def run(profile, name, **parameters):
    done = attempt(profile, name, **parameters)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout[done.stdout.index("{") :])["results"]


def without(profile, *packages):
    """Make packages unimportable, as they are in QGIS for Windows."""
    folder = profile.folder / "blocked"
    folder.mkdir()
    for name in packages:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}', name='{name}')")
    profile.environment["PYTHONPATH"] = str(folder) + os.pathsep + profile.environment["PYTHONPATH"]


def test_the_zip_is_fit_for_the_plugin_repository(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        names = archive.namelist()
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read(f"{PLUGIN}/metadata.txt").decode())
    assert plugin_zip.stat().st_size < 25e6
    assert {name.split("/")[0] for name in names} == {PLUGIN}
    assert {f"{PLUGIN}/{name}" for name in ("LICENSE", "docs/tutorial.md", metadata["general"]["icon"])} <= set(names)
    assert not [name for name in names if name.endswith(".pyc") or "/tests/" in name]
    assert metadata["general"]["version"] == VERSION


@needs_qgis_process
def test_the_zip_runs_the_whole_chain_without_scikit_learn(plugin_zip, tmp_path):
    profile, work = Profile(tmp_path / "profile"), tmp_path / "données 数据"
    shutil.unpack_archive(plugin_zip, profile.plugins)
    enabled(profile)
    run(profile, "sampledata", OUTPUT=work)
    files = {key: work / name for key, name in FILES.items()}
    data = {"COVER": work / "cover.tif", "TEMPERATURE": work / "temperature.tif"}
    plans = {"BASELINE": files["COVER_AFTER"], "SCENARIO": files["PLANS"], "OUTPUT": work / "effect.tif"}
    with_scikit_learn = Profile(tmp_path / "other", enabled=True)
    shutil.unpack_archive(plugin_zip, with_scikit_learn.plugins)
    without(profile, "sklearn", "joblib", "distributed")

    series = {"BEFORE": files["TEMPERATURE_BEFORE"], "AFTER": files["TEMPERATURE_AFTER"]}
    run(profile, "temperaturechange", **series, OUTPUT=data["TEMPERATURE"])
    maps = {"BEFORE": files["COVER_BEFORE"], "AFTER": files["COVER_AFTER"]}
    run(profile, "landcoverchange", **maps, GRID=data["TEMPERATURE"], OUTPUT=data["COVER"])
    assert run(profile, "train", **data, OUTPUT=work / "model.lctm", REPORT=work / "model.html")["SKILL"] > 0.3
    refused = attempt(profile, "train", **data, METHOD=1, OUTPUT=work / "forest.lctm")
    assert refused.returncode != 0 and "scikit-learn" in refused.stderr and "Traceback" not in refused.stderr
    run(with_scikit_learn, "train", **data, METHOD=1, TREES=10, OUTPUT=work / "forest.lctm")

    for model in "model", "forest":
        summary = work / f"{model}.gpkg"
        run(profile, "scenario", MODEL=work / f"{model}.lctm", **plans, SUMMARY=summary, REPORT=work / "report.html")
        effects = {row["plan"]: row["dt_JJA"] for row in read_rows(summary)}
        assert effects["Green belt"] < -0.3 and effects["New suburb"] > 0.3


@needs_qgis_process
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_clone_in_the_plugin_folder_works(tmp_path):
    profile = Profile(tmp_path)
    subprocess.run(["git", "clone", "-q", ROOT, profile.plugins / PLUGIN], check=True)
    run(enabled(profile), "sampledata", OUTPUT=tmp_path / "sample")
    assert (tmp_path / "sample" / FILES["COVER_AFTER"]).exists()


def test_pip_gives_scripts_the_core_with_its_legends(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, ROOT], check=True)
    script = (
        "import sys; from lc_temperature_plugin.core import about;"
        "from lc_temperature_plugin.core.scenarios import apply;"
        "assert 'qgis' not in sys.modules; print(about.RESOURCES)"
    )
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    resources = tmp_path / PLUGIN / "resources"
    assert found.stdout.strip() == str(resources)
    assert list(resources.glob("legends/*.csv")) and (resources / "translations" / "lctemp.pot").exists()


@needs_qgis_process
@pytest.mark.parametrize("library", ["scipy", "matplotlib"])
def test_without_a_library_the_plugin_loads_and_says_how_to_get_it(plugin_zip, sample, tmp_path, library):
    profile = Profile(tmp_path / "profile", enabled=True)
    shutil.unpack_archive(plugin_zip, profile.plugins)
    data = {"COVER": tmp_path / "cover.tif", "TEMPERATURE": tmp_path / "temperature.tif"}
    run(profile, "seasonaltemperature", INPUT=sample["TEMPERATURE_AFTER"], MONTHS="7", OUTPUT=data["TEMPERATURE"])
    run(profile, "landcovershares", INPUT=sample["COVER_AFTER"], GRID=data["TEMPERATURE"], OUTPUT=data["COVER"])
    without(profile, library)
    refused = attempt(profile, "train", **data, OUTPUT=tmp_path / "model.lctm", REPORT=tmp_path / "report.html")
    assert f"pip install --upgrade {library}" in refused.stderr and "Traceback" not in refused.stderr
    assert not (tmp_path / "model.lctm").exists()
