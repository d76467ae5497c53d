"""What holds for the whole toolbox."""

import ast
import inspect
import re
import struct
import subprocess
import sys

import generate
from checkout import ROOT

from lc_temperature_plugin.core import text
from lc_temperature_plugin.tools import GROUP_OF


def test_every_algorithm_and_parameter_has_help(plugin):
    algorithms = plugin.provider.algorithms()
    assert {algorithm.name() for algorithm in algorithms} == {*GROUP_OF, "onedate", "twodates"}
    files = {path.stem for path in (ROOT / "lc_temperature_plugin" / "tools").glob("[a-z]*.py")}
    assert files == set(GROUP_OF)
    for algorithm in algorithms:
        assert len(algorithm.shortHelpString()) > 80 and not algorithm.icon().isNull()
        assert [each.name() for each in algorithm.parameterDefinitions() if not each.help()] == []


def test_a_dialog_shows_at_most_eight_inputs(plugin):
    for algorithm in plugin.provider.algorithms():
        inputs = [each for each in algorithm.parameterDefinitions() if not each.isDestination()]
        hidden = [each for each in inputs if each.flags() & each.Flag.FlagAdvanced]
        assert len(inputs) - len(hidden) <= 8, algorithm.name()
        assert all(each.defaultValue() is not None or each.checkValueIsAcceptable(None) for each in hidden)


def test_every_script_function_takes_what_its_algorithm_does(plugin):
    from lc_temperature_plugin import api

    for algorithm in map(plugin.provider.algorithm, GROUP_OF):
        tool = algorithm.tool
        arguments = inspect.signature(getattr(api, tool.script.function)).parameters
        keywords = {each.name: each.keyword for each in (*tool.inputs, *tool.advanced, *tool.outputs)}
        taken = {each.name(): arguments.get(keywords[each.name()]) for each in algorithm.parameterDefinitions()}
        assert {name for name, argument in taken.items() if argument is None} <= {"LOAD", "ADD_LAYOUT"}
        extra = {"progress", "cache", "cluster", *(each.argument for each in tool.script.shorthands)}
        assert set(arguments) - extra <= {keywords[name] for name in taken}
        assert len(set(keywords.values())) == len(tool.inputs) + len(tool.advanced) + len(tool.outputs)
        for each in algorithm.parameterDefinitions():
            if not (each.isDestination() or each.checkValueIsAcceptable(None) or each.defaultValue() is not None):
                assert taken[each.name()].default is inspect.Parameter.empty, (algorithm.name(), each.name())


def test_labels_and_help_keep_to_the_glossary(plugin):
    for algorithm in plugin.provider.algorithms():
        texts = [algorithm.displayName(), algorithm.shortHelpString()]
        texts += [text for each in algorithm.parameterDefinitions() for text in (each.description(), each.help())]
        assert not re.findall(r"\b(?:baseline|bounds?|support(?! vector))\b", " ".join(texts), re.I), algorithm.name()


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

    from lc_temperature_plugin.algorithms.settings import CLUSTER_SETTING, setting_for

    assert setting_for("CLUSTER") == ""
    ProcessingConfig.setSettingValue(CLUSTER_SETTING, "tcp://scheduler.invalid:8786")
    try:
        assert setting_for("CLUSTER") == "tcp://scheduler.invalid:8786"
    finally:
        ProcessingConfig.setSettingValue(CLUSTER_SETTING, "")
