import sys

import pytest
import sklearn

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.libraries import missing_libraries_explained, require_library, require_scikit_learn


def test_too_old_a_scikit_learn_is_refused_with_the_remedy(monkeypatch):
    assert require_scikit_learn() == sklearn.__version__
    monkeypatch.setattr(sklearn, "__version__", "0.23.1")
    with pytest.raises(UserError, match=r"(?s)0\.24 or later, but QGIS has version 0\.23\.1.*--upgrade scikit-learn"):
        require_scikit_learn()


def test_a_missing_library_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UserError, match=r"(?s)python3-matplotlib.*skip the report"):
        require_library("matplotlib")
    with pytest.raises(UserError, match="python3-matplotlib"), missing_libraries_explained():
        import matplotlib  # noqa: F401


def test_other_failed_imports_are_left_alone():
    with pytest.raises(ImportError), missing_libraries_explained():
        import lc_temperature_plugin.no_such_module  # noqa: F401
