"""Widgets: the scenario panel, the menu and the help window."""
