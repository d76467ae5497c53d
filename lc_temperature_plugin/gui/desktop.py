"""The menu, the toolbar button, and the panel, which is built only when it is first needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from ..algorithms.groups import ICON
from ..core.text import tr

if TYPE_CHECKING:
    from .help import HelpWindow
    from .panel.dock import ScenarioPanel

PROJECT_SCOPE = "lctemp"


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
        from .help import HelpWindow

        self.help = self.help or HelpWindow(self.iface.mainWindow())
        self.help.show()
        self.help.raise_()

    def _restore(self) -> None:
        if QgsProject.instance().readEntry(PROJECT_SCOPE, "model")[0]:
            self.show_panel()
        if self.panel is not None:
            self.panel.restore()

    def close(self) -> None:
        self.iface.projectRead.disconnect(self._restore)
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
