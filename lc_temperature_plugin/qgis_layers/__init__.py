"""QGIS without widgets: reading layers, writing tables, styles, the scenario layer and print layouts."""
