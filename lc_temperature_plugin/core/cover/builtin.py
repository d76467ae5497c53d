"""The legends that come with the plugin, and defaults. Light enough for dialogs to import."""

from __future__ import annotations

from ..text import tr

LEAST_MAPPED = 0.5  # by default, a cell with a smaller mapped part is nodata
LEAST_HEIGHT = 3.0  # metres: by default, what is lower is hedges and shrubs


def role_titles() -> dict[str, str]:
    """What each role stands for, by the word that is stored."""
    return {
        "water": tr("open water"),
        "trees": tr("woods and canopy"),
        "green": tr("grass, crops, shrubs and wetland"),
        "bare": tr("soil, sand, rock and ice"),
        "built": tr("mixed land where people may live"),
        "homes": tr("residential land"),
        "buildings": tr("footprints"),
        "paved": tr("roads and industry"),
    }


def builtin_legends() -> dict[str, str]:
    """Titles by the name of the table in resources/legends. Saved models store positions: only ever append."""
    return {
        "": tr("From the file"),
        "esa_cci": tr("ESA CCI / C3S (37 classes)"),
        "esa_cci_7": tr("ESA CCI / C3S, grouped into seven"),
        "corine": tr("CORINE (codes 111 to 523)"),
        "corine_grid": tr("CORINE (grid codes 1 to 44)"),
        "modis_igbp": tr("MODIS IGBP, MCD12Q1 (water is 17)"),
        "modis_igbp_0": tr("MODIS IGBP, MCD12C1 and collection 5 (water is 0)"),
        "wrf": tr("WRF, modified IGBP MODIS Noah (21 classes)"),
        "nlcd": tr("NLCD"),
        "worldcover": tr("ESA WorldCover"),
        "dynamic_world": tr("Dynamic World"),
        "esri": tr("Esri / Impact Observatory"),
    }
