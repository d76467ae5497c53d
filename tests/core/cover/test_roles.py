"""Water and built land, by the names that maps of land use give them."""

import pytest

from lc_temperature_plugin.core.cover.legend import Legend, builtin_legend
from lc_temperature_plugin.core.cover.roles import built_classes, inhabited_classes, untold_classes, water_classes

NAMES = {
    "water": "canal; Pond; basin; stream; Fluss; Schifffahrtskanal; Teich; Baggersee; Fiume; Lago; riverbank; rivière",
    "homes": "apartments; houses; Gebäude; Wohnbaufläche; Residenziale; Isolated structures; Built-up; "
    "Built-up with trees; Residential (tree-lined); Mixed residential and commercial; Wohn- und Gewerbegebiet; "
    "Tessuto urbano con verde; Wohnbaufläche mit Grün; Sparsely vegetated urban",
    "other built": "retail; Railways and associated land; Port areas; Airports; Car parks; Straßenverkehr; parking; "
    "Business park; Industrial park; Residential roads; Non-residential industry; "
    "Wooded residential; Buildings and trees; Grass in built-up areas; Residential lawn",
    "neither": "Roadside grass; Sports fields; Marsh; Green urban areas; Tree cover, flooded, saline water; Sand; "
    "Urban green; Stadtgrün; Verde urbano; Espaces verts urbains; Urban forest; City park; Developed, Open Space; "
    "Artificial non-agricultural vegetated areas; Städtisches Grün; Public green space; Commercial forest; "
    "Urban greenspace; Urban greenery; Grassland without houses",
    "untold": "Other land; Class 7; Sports and leisure facilities; Waterfront",
}


@pytest.mark.parametrize(
    ("role", "name"), [(role, name) for role, names in NAMES.items() for name in names.split("; ")]
)
def test_a_name_tells_its_role(role, name):
    legend = Legend.of([(1, name, ""), (2, "Urban fabric", "")])
    found = [each(legend)[0] for each in (water_classes, inhabited_classes, built_classes, untold_classes)]
    assert found == [role == "water", role == "homes", role in ("homes", "other built"), role == "untold"]


@pytest.mark.parametrize("key", ["corine", "urban_atlas", "nlcd", "worldcover", "esa_cci", "esri", "dynamic_world"])
def test_each_built_in_legend_has_water_and_homes(key):
    legend = builtin_legend(key).legend
    assert water_classes(legend).any() and inhabited_classes(legend).any()
    assert not (water_classes(legend) & built_classes(legend)).any()
