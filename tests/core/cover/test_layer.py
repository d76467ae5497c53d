from pathlib import Path

import numpy as np
import pytest
from cover_maps import BEFORE
from helpers import LEFT, TOP, write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.cover.legend import LandClass
from lc_temperature_plugin.core.errors import UserError

FIXTURES = Path(__file__).parent / "fixtures"


def test_format_1_still_opens():
    change, shares = (open_cover(FIXTURES / f"{kind}-format-1.tif") for kind in ("change", "shares"))
    for layer in change, shares:
        assert layer.legend.classes == (LandClass("Forêt", (1, 2), "#006400"), LandClass("Crops", (3,), "#ffff64"))
        assert layer.grid.transform == (LEFT, 200, 0, TOP, 0, -200)
        cover = layer.read()
        np.testing.assert_allclose(cover.shares, [[[0.75, 0.25], [0, 1], [np.nan, np.nan]]])
        np.testing.assert_allclose(cover.mapped, [[1, 0.5, 0]])
    assert (change.two_dates, shares.two_dates) == (True, False)
    np.testing.assert_allclose(change.read().change, [[[-0.5, 0.5], [0, 0], [np.nan, np.nan]]])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bandList": [1, 2, 4, 3, 5]}, "reordered"), ({"metadataOptions": ["LCTEMP_FORMAT=2"]}, "newer format")],
)
def test_altered_layers_are_refused(tmp_path, options, message):
    gdal.Translate(str(tmp_path / "altered.tif"), str(FIXTURES / "change-format-1.tif"), **options).FlushCache()
    with pytest.raises(UserError, match=message):
        open_cover(tmp_path / "altered.tif")


def test_a_plain_map_is_no_cover_layer(tmp_path):
    with pytest.raises(UserError, match="lctemp:landcovershares"):
        open_cover(write_raster(tmp_path / "map.tif", BEFORE))
