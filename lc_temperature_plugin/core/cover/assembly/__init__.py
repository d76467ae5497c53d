"""A map of shares from what a city has: a class raster, polygons and percent rasters. Start at `build.py`."""
