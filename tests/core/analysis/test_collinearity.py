import numpy as np
import planted
import pytest

from lc_temperature_plugin.core.analysis.effects import HIGH_INFLATION, collinearity

NAMES = list("abcdef")


def tied(conversions):
    features = planted.world(levels=0, names=NAMES, conversions=conversions).predictors.change.reshape(-1, 6)
    return {entry.land_class: entry for entry in collinearity(features) if entry.inflation > HIGH_INFLATION}


def test_the_fixed_sum_alone_is_no_collinearity():
    assert not tied([(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)])
    assert not tied([(0, 1)])
    assert max(entry.inflation for entry in collinearity(planted.world(False).predictors.shares.reshape(-1, 4))) < 1.1


def test_classes_that_only_ever_swap_with_each_other_are_named():
    found = tied([(0, 1), (1, 2), (2, 3), (3, 0), (4, 5)])
    assert found[4].partner == 5 and found[4].correlation == pytest.approx(-1)


def test_two_classes_that_always_come_together_are_the_only_ones_named():
    shares = planted.world(False).predictors.shares.reshape(-1, 4)
    half = shares[:, 3] * np.random.default_rng(0).normal(0.5, 0.01, len(shares))
    found = collinearity(np.c_[shares[:, :3], half, shares[:, 3] - half])
    assert {entry.land_class for entry in found if entry.inflation > HIGH_INFLATION} == {3, 4}


def test_nothing_varies():
    assert collinearity(np.zeros((50, 3))) == []
