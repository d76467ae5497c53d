"""The table of a scenario's conversions."""

import numpy as np
import pytest
from known_model import applied, cells, known_model, mixed

from lc_temperature_plugin.core.scenarios import summary


def test_leaving_out_the_small_conversions_changes_no_number_of_the_others(tmp_path, monkeypatch):
    """The small ones share cells with the large, and the response is curved, so they still count."""
    polygons = [(cells(2, 2, 12, 9), "Forest"), (cells(11.5, 2, 12.5, 4), "Urban"), (cells(20, 20, 21, 21), "Urban")]
    overlay = applied(tmp_path, mixed(), polygons, known_model(bend=0.8, slope=0.05))[0].overlay
    every = summary.conversion_results(overlay)
    monkeypatch.setattr(summary, "MOST_CONVERSIONS", 1)
    monkeypatch.setattr(summary, "NOTICEABLE", 0.1)
    listed = summary.conversion_results(overlay)
    assert [each[:3] for each in listed] == [each[:3] for each in every]
    assert [len(each.effect) for each in listed] == [2, 2, 0, 0]
    for own, other in zip(listed[:2], every):
        assert own.effect == pytest.approx(other.effect)
        assert np.array_equal(own.verdicts, other.verdicts)
