"""Polygons as edges, and the exact area that they or pixels have in a grid's cells."""
