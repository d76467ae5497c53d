"""Saving results without loss: tables, layers in GeoPackages, side files, and the inputs that must stay."""
