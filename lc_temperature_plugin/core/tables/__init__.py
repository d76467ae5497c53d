"""Every table that users bring is read here. Start at `opening.py`."""
