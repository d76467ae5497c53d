"""A role is declared, or is the meaning of a plain whole name."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lc_temperature_plugin.core.cover.builtin import builtin_legends
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.legend_files import builtin_legend
from lc_temperature_plugin.core.cover.roles import INHABITED, has_role, require_roles, roles_of, with_roles
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.file import load_model


def legend_of(*names):
    return Legend.of((code, name, "") for code, name in enumerate(names, 1))


def test_only_a_whole_plain_name_is_a_role():
    plain = legend_of("WATER", "Built-up", "Tree cover", "112 - Discontinuous urban fabric", "roads", "Buildings")
    assert roles_of(plain) == ["water", "built", "trees", "homes", "paved", "buildings"]
    assert not any(roles_of(legend_of("Mobile home park", "Water works", "Other land", "Forest Hills", "7", "Park")))


@pytest.mark.parametrize("key", [*filter(None, builtin_legends()), "urban_atlas"])
def test_a_built_in_legend_gives_every_role(key):
    legend = builtin_legend(key).legend
    assert all(each.role for each in legend.classes)
    assert has_role(legend, "water").any() and has_role(legend, *INHABITED).any()


@pytest.mark.parametrize("key", [*filter(None, builtin_legends()), "urban_atlas"])
def test_a_built_in_legend_that_was_stored_without_roles_has_the_same(key):
    legend = builtin_legend(key).legend
    stored = Legend(tuple(replace(each, role="") for each in legend.classes))
    assert roles_of(stored) == roles_of(legend)


@pytest.mark.parametrize(("woods", "role"), [(10, "green"), (200_000, "")])
def test_the_rest_of_an_older_built_map_is_green_if_canopy_left_it_over(woods, role):
    assert roles_of(Legend.of([(woods, "Trees", ""), (300_000, "Trees", ""), (500_000, "Other land", "")])) == [
        "trees",
        role,
    ]


def test_every_stored_model_has_its_roles():
    paths = list((Path(__file__).parents[1] / "models/fixtures").glob("*.lctm"))
    assert paths and all(all(roles_of(load_model(path).legend)) for path in paths)


def test_the_question_lists_the_classes_that_matter_and_its_answer_settles_it():
    legend = legend_of("Water", "Laubwald", "Hooned")
    require_roles(legend, "Why.", np.array([True, False, False]))
    with pytest.raises(UserError, match=r"no role: Laubwald; Hooned\. .*ROLES.*Laubwald=trees; Hooned=…"):
        require_roles(legend, "Why.")
    settled = with_roles(legend, {"laubwald": "Trees", "3": "buildings", "Water": "", "99": "bare"})
    assert roles_of(settled) == ["water", "trees", "buildings"]
    assert roles_of(with_roles(settled, {"Water": "paved"}))[0] == "paved"


@pytest.mark.parametrize(("given", "words"), [({"Wtaer": "water"}, "not one of"), ({"Water": "wet"}, "Choose one")])
def test_a_slip_in_the_table_is_refused(given, words):
    with pytest.raises(UserError, match=words):
        with_roles(legend_of("Water"), given)
