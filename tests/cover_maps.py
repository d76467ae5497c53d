"""A small pair of land-cover maps with known shares, and ways to run the core on maps."""

from types import SimpleNamespace

import numpy as np
from helpers import write_raster
from osgeo import gdal

from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput, land_cover_change, land_cover_shares
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.progress import Progress

CODES = (10, 20, 130)
_random = np.random.default_rng(7)
BEFORE = _random.choice(np.array(CODES, "u1"), (20, 30))
AFTER = np.where(_random.random(BEFORE.shape) < 0.3, np.uint8(130), BEFORE)
GAP = _random.random(BEFORE.shape) < 0.15  # pixels for tests to leave unmapped


def counted(classes, mapped=True, codes=CODES, side=5):
    """Shares (row, column, class) of cells of side × side pixels, by counting."""
    members = (classes[..., None] == np.array(codes)) & np.broadcast_to(mapped, classes.shape)[..., None]
    counts = members.reshape(len(classes) // side, side, -1, side, len(codes)).sum((1, 3))
    return counts / counts.sum(-1, keepdims=True)


def build(folder, *maps, cell_size=500, **options):
    """The cover layer of one or two maps, with the transitions in km² by codes and all that was said."""
    said = []
    inputs = [each if isinstance(each, MapInput) else MapInput(each) for each in maps]
    path = folder / f"cover{len(list(folder.iterdir()))}.tif"
    settings = {
        "options": CoverOptions(cell_size=cell_size, **options),
        "progress": Progress(info=said.append, warn=said.append),
    }
    rows = (land_cover_shares if len(maps) == 1 else land_cover_change)(*inputs, path, **settings) or []
    layer = open_cover(path)
    return SimpleNamespace(
        **layer.read()._asdict(),
        path=path,
        grid=layer.grid,
        legend=layer.legend,
        codes=tuple(entry.codes[0] for entry in layer.legend.classes),
        areas={(row.from_code, row.to_code): row.area_km2 for row in rows},
        said="\n".join(said),
    )


def named_map(path, values, names, **options):
    """A map with category names, given by code."""
    dataset = gdal.Open(write_raster(path, values, **options), gdal.GA_Update)
    dataset.GetRasterBand(1).SetCategoryNames([names.get(code, "") for code in range(max(names) + 1)])
    return path


def write_netcdf(path, variables, left=10.0, top=50.0, step=0.01):
    """CF variables on longitudes and latitudes, stored south up. Each is (values, attributes)."""
    from scipy.io import netcdf_file

    height, width = next(iter(variables.values()))[0].shape[-2:]
    with netcdf_file(path, "w") as file:
        axes = {"lat": top - step * (np.arange(height)[::-1] + 0.5), "lon": left + step * (np.arange(width) + 0.5)}
        for (name, centres), unit in zip(axes.items(), ("degrees_north", "degrees_east")):
            file.createDimension(name, len(centres))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = centres, unit
        for name, (values, attributes) in variables.items():
            if values.ndim == 3:
                file.createDimension("land_cat", len(values))
            variable = file.createVariable(name, values.dtype, ("land_cat", "lat", "lon")[-values.ndim :])
            variable[:] = values[..., ::-1, :]
            for key, value in attributes.items():
                setattr(variable, key, value)
    return str(path)
