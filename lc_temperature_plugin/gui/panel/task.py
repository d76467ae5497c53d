"""Work that runs behind the canvas."""

from __future__ import annotations

import traceback
from typing import Any, Callable

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsProcessingException, QgsTask

from ...core.errors import Cancelled, UserError
from ...core.libraries import missing_libraries_explained
from ...core.progress import Progress
from ...core.text import tr


class Task(QgsTask):
    """Runs `work(progress)` in a thread, then calls `done(task)` in the main one."""

    def __init__(self, title: str, work: Callable[[Progress], Any], done: Callable[[Task], None]) -> None:
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.CancelWithoutPrompt
        if hasattr(QgsTask.Flag, "Silent"):  # QGIS 3.26
            flags |= QgsTask.Flag.Silent
        super().__init__(title, flags)
        self._work = work
        self._done: Callable[[Task], None] | None = done
        self.result: Any = None
        self.error = ""

    def start(self) -> None:
        QgsApplication.taskManager().addTask(self)

    def abandon(self) -> None:
        """Stop, and never call `done`."""
        self._done = None
        self.cancel()
        self.waitForFinished()

    def run(self) -> bool:
        # Warnings come back with the result.
        progress = Progress(lambda part: self.setProgress(100 * part), self.isCanceled, warn=lambda text: None)
        try:
            with missing_libraries_explained():
                self.result = self._work(progress)
        except Cancelled:
            self.error = tr("Cancelled.")
        except (UserError, QgsProcessingException) as error:
            self.error = str(error)
        except Exception as error:
            QgsMessageLog.logMessage(traceback.format_exc(), tr("Land cover temperature"), Qgis.MessageLevel.Critical)
            self.error = tr("Something went wrong ({error}). The log has the details.").format(error=error)
        return True

    def finished(self, result: bool) -> None:
        if self.result is None and not self.error:
            self.error = tr("Cancelled.")
        if self._done is not None:
            self._done(self)
