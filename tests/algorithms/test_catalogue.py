"""What holds for the whole toolbox."""

import ast
import struct
import subprocess
import sys

import generate
from checkout import ROOT

from lc_temperature_plugin.algorithms.framework.catalogue import GROUP_OF
from lc_temperature_plugin.core import text


def test_every_algorithm_and_parameter_has_help(plugin):
    algorithms = plugin.provider.algorithms()
    assert {algorithm.name() for algorithm in algorithms} == set(GROUP_OF)
    files = {path.stem for path in (ROOT / "lc_temperature_plugin" / "algorithms").glob("[a-z]*.py")}
    assert files == set(GROUP_OF)
    for algorithm in algorithms:
        assert len(algorithm.shortHelpString()) > 80 and not algorithm.icon().isNull()
        assert [each.name() for each in algorithm.parameterDefinitions() if not each.help()] == []


def test_the_reference_is_current(plugin):
    assert generate.REFERENCE.read_text("utf-8") == generate.reference(plugin.provider), "Run: make generated"


def test_loading_the_plugin_imports_nothing_heavy(tmp_path):
    script = (
        "import checkout, sys; checkout.start_qgis(sys.argv[1]);"
        "print({'scipy', 'matplotlib', 'sklearn', 'joblib', 'distributed'} & set(sys.modules)); checkout.leave()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=ROOT / "scripts", capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()", done.stderr


def test_every_text_to_translate_is_a_literal():
    computed = [
        f"{path.name}:{node.lineno}"
        for path in (ROOT / "lc_temperature_plugin").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "tr"
        if not isinstance(node.args[0], ast.Constant)
    ]
    assert computed == []


def test_a_catalogue_translates_the_toolbox(plugin, tmp_path, monkeypatch):
    original, translated = b"Land cover temperature", b"Landbedeckung und Temperatur"
    header = struct.pack("<11I", 0x950412DE, 0, 1, 28, 36, 0, 0, len(original), 44, len(translated), 45 + len(original))
    folder = tmp_path / "translations" / "de" / "LC_MESSAGES"
    folder.mkdir(parents=True)
    (folder / "lctemp.mo").write_bytes(header + original + b"\0" + translated + b"\0")
    monkeypatch.setattr(text, "RESOURCES", tmp_path)
    try:
        text.set_language("de_AT")
        assert plugin.provider.name() == translated.decode()
    finally:
        text.set_language("en")


def test_the_cluster_address_is_a_provider_setting(plugin):
    from processing.core.ProcessingConfig import ProcessingConfig
    from qgis.core import QgsProcessingContext, QgsProcessingFeedback

    from lc_temperature_plugin.algorithms.framework.job import Job
    from lc_temperature_plugin.algorithms.framework.settings import CLUSTER_SETTING

    job = Job(plugin.provider.algorithm("compare"), {}, QgsProcessingContext(), QgsProcessingFeedback())
    assert job.cluster_address == ""
    ProcessingConfig.setSettingValue(CLUSTER_SETTING, "tcp://scheduler.invalid:8786")
    try:
        assert job.cluster_address == "tcp://scheduler.invalid:8786"
    finally:
        ProcessingConfig.setSettingValue(CLUSTER_SETTING, "")
