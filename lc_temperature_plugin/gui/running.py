"""Running the toolbox's algorithms from the panel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

from ..core.progress import SILENT, Progress


class _Feedback(QgsProcessingFeedback):
    """Hands a job's own `Progress` to an algorithm, whose `Job` looks for it."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.job_progress = progress


def run_tool(name: str, progress: Progress = SILENT, /, **parameters: Any) -> dict[str, Any]:
    """Run an algorithm in this thread, whichever it is."""
    algorithm = QgsApplication.processingRegistry().algorithmById("lctemp:" + name)
    values = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
    return dict(algorithm.run(values, QgsProcessingContext(), _Feedback(progress), {}, False)[0])
