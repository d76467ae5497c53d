"""What the sample folder holds."""

from ..cover.legend import LandClass, Legend

QUANTITY = "simulated daytime surface"
FILES = {
    "COVER_BEFORE": "simulated_cover_2005.tif",
    "COVER_AFTER": "simulated_cover_2020.tif",
    "COVER_FUTURE": "simulated_cover_2035.tif",
    "TEMPERATURE_BEFORE": "simulated_temperature_2005.tif",
    "TEMPERATURE_AFTER": "simulated_temperature_2020.tif",
    "ELEVATION": "simulated_elevation.tif",
    "POPULATION": "simulated_population.tif",
    "PLANS": "simulated_plans.gpkg",
    "SITE_PLAN": "simulated_site_plan.gpkg",
    "DISTRICTS": "simulated_districts.gpkg",
    "LOGGERS": "simulated_loggers.gpkg",
    "LEGEND": "simulated_legend.csv",
    "README": "simulated_README.txt",
}
# Pale, so that effects show on top.
LEGEND = Legend(
    (
        LandClass("Forest", (1,), "#6f9f6b"),
        LandClass("Grassland", (2,), "#c3dba0"),
        LandClass("Cropland", (3,), "#f1e8c0"),
        LandClass("Built-up", (4,), "#8f8b88"),
        LandClass("Water", (5,), "#a5cfd4"),
    )
)
