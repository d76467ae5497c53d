"""Where it is hot today, and why."""
