import numpy as np
import pytest
from scipy import ndimage

from lc_temperature_plugin.core.rasters.convolution import convolve_separable


@pytest.mark.parametrize("shape", [(1, 1), (5, 70), (64, 33), (2, 3, 40, 9), (0, 8, 8)])
@pytest.mark.parametrize(("mode", "scipy_mode"), [("constant", "constant"), ("symmetric", "reflect")])
def test_a_separable_kernel_against_direct_convolution(shape, mode, scipy_mode):
    random = np.random.default_rng(0)
    maps, down, across = random.random(shape), random.random(5), random.random(13)
    expected = ndimage.convolve1d(ndimage.convolve1d(maps, down, -2, mode=scipy_mode), across, -1, mode=scipy_mode)
    np.testing.assert_allclose(convolve_separable(maps, down, across, mode), expected, rtol=1e-12)
