"""The menu, the toolbar button and the help window. The panel is built only when it is first needed."""

from __future__ import annotations

import html
import re
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices, QIcon, QImage
from qgis.PyQt.QtWidgets import QAction, QDialog, QDialogButtonBox, QTextBrowser, QVBoxLayout, QWidget

from ..algorithms.settings import ICON
from ..core.about import RESOURCES
from ..core.text import tr
from .project_files import Gathering

if TYPE_CHECKING:
    from .panel.dock import ScenarioPanel

PROJECT_SCOPE = "lctemp"
_PAGE_WIDTH = 860


class Desktop:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.panel: ScenarioPanel | None = None
        self.help: HelpWindow | None = None
        self._menu = tr("Land cover temperature")
        self.panel_action = self._action(QIcon(ICON), tr("Scenario panel"), self.show_panel)
        self.panel_action.setToolTip(tr("Land cover temperature: draw a scenario"))
        self.panel_action.setCheckable(True)
        self.help_action = self._action(
            QgsApplication.getThemeIcon("/mActionHelpContents.svg"), tr("Help"), self.show_help
        )
        self._plugin_help_action = self._action(QIcon(ICON), self._menu, self.show_help)
        iface.addToolBarIcon(self.panel_action)
        iface.addPluginToMenu(self._menu, self.panel_action)
        iface.addPluginToMenu(self._menu, self.help_action)
        iface.pluginHelpMenu().addAction(self._plugin_help_action)
        iface.projectRead.connect(self._restore)
        QgsProject.instance().writeProject.connect(self._gather)  # before the panel notes where its model is
        self._restore()

    def _action(self, icon: QIcon, text: str, slot: Callable[[bool], None]) -> QAction:
        action = QAction(icon, text, self.iface.mainWindow())
        action.triggered.connect(slot)
        return action

    def show_panel(self, shown: bool = True) -> None:
        if self.panel is None:
            from .panel.dock import ScenarioPanel

            self.panel = ScenarioPanel(self.iface, PROJECT_SCOPE)
            self.panel.visibilityChanged.connect(self.panel_action.setChecked)
            self.iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel, [], True)
            width = 29 * self.panel.fontMetrics().height()  # enough for the table
            self.iface.mainWindow().resizeDocks([self.panel], [width], Qt.Orientation.Horizontal)
        self.panel.setUserVisible(shown)

    def show_help(self, _: bool = False) -> None:
        self.help = self.help or HelpWindow(self.iface.mainWindow())
        self.help.show()
        self.help.raise_()

    def _restore(self) -> None:
        if QgsProject.instance().readEntry(PROJECT_SCOPE, "model")[0]:
            self.show_panel()
        if self.panel is not None:
            self.panel.restore()

    def _gather(self, *_: object) -> None:
        gathering, bar = Gathering(QgsProject.instance()), self.iface.messageBar()
        gathering.layers(self.panel.gather(gathering) if self.panel else [])
        if gathering.copied:
            text = tr("Results that were in temporary folders are now in {folder}. Keep it beside the project.")
            bar.pushSuccess(self._menu, html.escape(text.format(folder=gathering.folder)))
        if gathering.problems:
            bar.pushWarning(self._menu, html.escape(" ".join(gathering.problems)))

    def close(self) -> None:
        self.iface.projectRead.disconnect(self._restore)
        QgsProject.instance().writeProject.disconnect(self._gather)
        if self.panel is not None:
            self.panel.shut_down()
            self.iface.removeDockWidget(self.panel)
        self.iface.removeToolBarIcon(self.panel_action)
        self.iface.removePluginMenu(self._menu, self.panel_action)
        self.iface.removePluginMenu(self._menu, self.help_action)
        self.iface.pluginHelpMenu().removeAction(self._plugin_help_action)
        for part in self.panel, self.help, self.panel_action, self.help_action, self._plugin_help_action:
            if part is not None:
                part.deleteLater()


class _Pages(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl) -> Any:
        if not name.path().endswith(".png"):
            return super().loadResource(kind, name)
        image = QImage(self.source().resolved(name).toLocalFile())
        return image.scaledToWidth(min(image.width(), _PAGE_WIDTH), Qt.TransformationMode.SmoothTransformation)

    def scroll_to_heading(self, anchor: str) -> None:
        """Qt gives Markdown's headings no anchors."""
        block = self.document().begin()
        while block.isValid():
            if block.blockFormat().headingLevel() and anchor_of(block.text()) == anchor:
                self.verticalScrollBar().setValue(
                    round(self.document().documentLayout().blockBoundingRect(block).top())
                )
                return
            block = block.next()


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


class HelpWindow(QDialog):
    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Land cover temperature: help"))
        self.resize(_PAGE_WIDTH + 80, 720)
        self.pages = _Pages()
        self.pages.setOpenLinks(False)
        self.pages.anchorClicked.connect(self._follow)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.close)
        for title, action in (
            (tr("Back"), self.pages.backward),
            (tr("Tutorial"), lambda: self.open_page("docs/tutorial.md")),
            (tr("All pages"), lambda: self.open_page("README.md")),
        ):
            buttons.addButton(title, QDialogButtonBox.ButtonRole.ResetRole).clicked.connect(action)
        layout = QVBoxLayout(self)
        layout.addWidget(self.pages)
        layout.addWidget(buttons)
        self.open_page("docs/tutorial.md")

    def open_page(self, name: str) -> None:
        self.pages.setSource(QUrl.fromLocalFile(str(RESOURCES.parent / name)))

    def _follow(self, link: QUrl) -> None:
        address = self.pages.source().resolved(link)
        if address.isLocalFile() and address.path().endswith(".md"):
            self.pages.setSource(address)
            self.pages.scroll_to_heading(address.fragment())
        else:
            QDesktopServices.openUrl(address)
