"""Run the main job on the simulated sample, and leave a QGIS project, a map and the reports in a folder."""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path

import checkout
from qgis.core import QgsLayoutExporter, QgsProject, QgsRasterLayer, QgsReferencedRectangle, QgsVectorLayer

from lc_temperature_plugin.gui import running

PERIOD = "JJA"


def main(folder: Path) -> None:
    print("Simulating a region and training a model on it...")
    data = running.train_sample(folder / "data", folder / "model_report.html")
    project = QgsProject.instance()
    baseline, plans = running.add_sample_layers(project, data)
    project.layerTreeRoot().findLayer(plans).setItemVisibilityChecked(False)
    files = {"OUTPUT": "effect.tif", "HATCHING": "hatching.gpkg", "SUMMARY": "summary.gpkg", "REPORT": "report.html"}
    outputs = {key: str(folder / name) for key, name in {**files, "BRIEF": "brief.pdf"}.items()}
    inputs = {"MODEL": str(data / running.MODEL), "BASELINE": baseline, "SCENARIO": plans, "PERIOD": PERIOD}
    importlib.import_module("processing").run("lctemp:scenario", {**inputs, **outputs, "ADD_LAYOUT": True})
    (layout,), summary = project.layoutManager().layouts(), QgsVectorLayer(outputs["SUMMARY"], "Summary")
    hatching = QgsVectorLayer(outputs["HATCHING"], "Beyond the evidence")
    for layer in QgsRasterLayer(outputs["OUTPUT"], "Effect"), hatching, summary:
        project.layerTreeRoot().insertLayer(0, project.addMapLayer(layer, False))
    project.setCrs(baseline.crs())
    project.viewSettings().setDefaultViewExtent(QgsReferencedRectangle(baseline.extent(), baseline.crs()))
    page = QgsLayoutExporter(layout).renderPageToImage(0, dpi=110)
    if not (page.save(str(folder / "map.png")) and project.write(str(folder / "demo.qgz"))):
        sys.exit(f"Cannot write to {folder}")
    print("\nSummer effect over each polygon (simulated data):")
    for row in summary.getFeatures():
        effect, lower, upper = (row[f"{name}_{PERIOD}"] for name in ("dt", "site_lower", "site_upper"))
        print(f"  {row['plan']:12} to {row['to_class']:10} {effect:+.2f} °C ({lower:+.2f} to {upper:+.2f})")
    print(f"\nIn {folder}: demo.qgz (open it in QGIS), map.png, brief.pdf, report.html and model_report.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        checkout.start_qgis(profile)
        main(Path(sys.argv[1]).absolute())
    checkout.leave()
