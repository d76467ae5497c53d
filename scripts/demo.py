"""Run the main job on the simulated sample, and leave a QGIS project, a map and the reports in a folder."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import checkout
from qgis.core import QgsLayoutExporter, QgsProject, QgsRasterLayer, QgsReferencedRectangle, QgsVectorLayer

from lc_temperature_plugin.core.sample.contents import FILES
from lc_temperature_plugin.gui import sample
from lc_temperature_plugin.qgis_layers.layout import add_scenario_layout

PERIOD = "JJA"


def main(folder: Path) -> None:
    print("Simulating a region and training a model on it...")
    data = sample.train_sample(folder / "data", folder / "model_report.html")
    results = sample.run_tool(
        "scenario",
        MODEL=data / sample.MODEL,
        BASELINE=data / FILES["COVER_AFTER"],
        SCENARIO=data / FILES["PLANS"],
        PERIOD=PERIOD,
        OUTPUT=folder / "effect.tif",
        SUPPORT=folder / "support.tif",
        SUMMARY=folder / "summary.gpkg",
        REPORT=folder / "report.html",
    )
    project = QgsProject.instance()
    baseline, plans = sample.add_sample_layers(project, data)
    project.layerTreeRoot().findLayer(plans).setItemVisibilityChecked(False)
    effect = project.addMapLayer(QgsRasterLayer(results["OUTPUT"], f"Temperature effect, {PERIOD}"))
    support = project.addMapLayer(QgsRasterLayer(results["SUPPORT"], "Support"))
    summary = project.addMapLayer(QgsVectorLayer(results["SUMMARY"], "Summary"))
    project.setCrs(baseline.crs())
    project.viewSettings().setDefaultViewExtent(QgsReferencedRectangle(baseline.extent(), baseline.crs()))
    layout = add_scenario_layout(project, effect, summary, PERIOD, support)
    page = QgsLayoutExporter(layout).renderPageToImage(0, dpi=110)
    if not (page.save(str(folder / "map.png")) and project.write(str(folder / "demo.qgz"))):
        sys.exit(f"Cannot write to {folder}")
    print("\nSummer effect over each polygon (simulated data):")
    for row in summary.getFeatures():
        effect, lower, upper = (row[f"{name}_{PERIOD}"] for name in ("dt", "lower", "upper"))
        print(f"  {row['plan']:12} to {row['to_class']:10} {effect:+.2f} °C ({lower:+.2f} to {upper:+.2f})")
    print(f"\nIn {folder}: demo.qgz (open it in QGIS), map.png, report.html and model_report.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        checkout.start_qgis(profile)
        main(Path(sys.argv[1]).absolute())
    checkout.leave()
